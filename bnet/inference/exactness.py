"""Whether an answer that was asked for in fractions can be given in them, in a model with irrational numbers."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from fractions import Fraction
from typing import TypeVar

from bnet.cpds.categorical import CategoricalRows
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


def are_free_of_approximations(results: Iterable[Fraction], model: Model, names: Iterable[str]) -> bool:
    """Return whether some results about these variables are too short for any approximation to be left in them.

    That shows nothing if an approximation is itself short, as is a probability that was too small to keep.
    """
    if not all(map(_is_short, results)):
        return False
    parameters = {each for family in model.ancestry(names).values() for each in family.distribution.parameters}
    tables = [each for each in parameters if isinstance(each, CategoricalRows)]
    return not any(all(map(_is_short, table.fractions[row])) for table in tables for row in table.origin.inexact)


def _is_short(value: Fraction) -> bool:
    return digit_count(value) < INEXACT_DIGITS / 2


def if_cheap(engine: Engine, names: Iterable[str], compute: Callable[[Engine], _Result]) -> _Result | None:
    """Return an answer about these variables in exact fractions, or None if there is none or it would take long."""
    if len(engine.model.ancestry(names)) <= _MOST_VARIABLES_IN_FRACTIONS:
        with suppress(TooLarge, QueryError, SourceError):
            return compute(Engine(engine.model, _MEMORY_FOR_FRACTIONS))
    return None
