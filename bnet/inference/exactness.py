"""Whether an answer that was asked for in fractions can be given in them, in a model with irrational numbers."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from fractions import Fraction
from typing import TypeVar

from bnet.diagnostics import SourceError
from bnet.errors import QueryError, TooLarge
from bnet.expressions.arithmetic import INEXACT_DIGITS, digit_count
from bnet.inference.engine import Engine
from bnet.model.dag import Model

_Result = TypeVar("_Result")

# Within these, an answer in fractions takes well under a second.
_MOST_VARIABLES_IN_FRACTIONS, _MEMORY_FOR_FRACTIONS = 200, 5_000_000


def inexact_tables(model: Model, names: Iterable[str]) -> list[str]:
    """Return the declarations among the ancestors of these variables whose probabilities are only approximations."""
    families = model.ancestry(names).items()
    return list(dict.fromkeys(model.declared_name(name) for name, each in families if each.distribution.is_inexact))


def is_free_of_approximations(value: Fraction) -> bool:
    """Return whether a result that was computed from approximations is too short for any of them to be left in it."""
    return digit_count(value) < INEXACT_DIGITS / 2


def if_cheap(engine: Engine, names: Iterable[str], compute: Callable[[Engine], _Result]) -> _Result | None:
    """Return an answer about these variables in exact fractions, or None if there is none or it would take long."""
    if len(engine.model.ancestry(names)) <= _MOST_VARIABLES_IN_FRACTIONS:
        with suppress(TooLarge, QueryError, SourceError):
            return compute(Engine(engine.model, _MEMORY_FOR_FRACTIONS))
    return None
