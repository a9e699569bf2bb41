"""Building a network from Python values."""

import math
from collections.abc import Mapping, Sequence
from fractions import Fraction
from itertools import product
from numbers import Real
from typing import Any

import numpy as np

from bnet.api.loading import loads
from bnet.api.static import Network
from bnet.errors import ModelError
from bnet.language.printer import declaration_text, heading_text, rows_text
from bnet.notation import fraction_text, spell
from bnet.variables import BOOLEAN, Variable


class Builder:
    """Variables are added one by one, parents first, and checked by `build` as a `.bn` file is.

    >>> builder = Builder().add("Rain", 0.2)
    >>> builder = builder.add("Wet", {True: 0.9, False: 0.1}, parents=["Rain"])
    >>> builder.build().ask("P(Rain | Wet)", exact=True)
    Fraction(9, 13)
    """

    def __init__(self, name: str = "") -> None:
        self._statements = [f"network {spell(name)}"] if name else []
        self._states: dict[str, tuple[str, ...]] = {}

    def add(
        self, name: str, table: Any, *, states: Sequence[Any] | None = None, parents: Sequence[str] = ()
    ) -> "Builder":
        """Add a variable and return this builder.

        A distribution is P(true), a sequence in the order of the states, or a mapping from states. With
        parents, `table` maps their states to distributions, and `...` matches any state; or it is an array
        with an axis for each parent and one for the variable. The states are those given, else the keys of
        the distributions, else true and false. A table or a distribution that is None is left to `fit`.
        """
        parents = [parents] if isinstance(parents, str) else list(parents)
        if unknown := [parent for parent in parents if parent not in self._states]:
            raise ModelError(f"add '{unknown[0]}' before its child '{name}'")
        rows = self._rows(name, table, parents)
        keys = [state for _, entry in rows if isinstance(entry, Mapping) for state in entry]
        names = (
            tuple(map(_state_name, states) if states is not None else dict.fromkeys(map(_state_name, keys))) or BOOLEAN
        )
        texts = [(["*" if state is None else spell(state) for state in key], _entry_text(entry)) for key, entry in rows]
        heading = heading_text(spell(name), [*map(spell, parents)])
        self._statements.append(declaration_text(Variable(name, names)) + "\n" + heading + rows_text(texts))
        self._states[name] = names
        return self

    def build(self) -> Network:
        return loads("\n\n".join(self._statements))

    def _rows(self, name: str, table: Any, parents: Sequence[str]) -> list[tuple[Sequence[str | None], Any]]:
        if not parents or table is None:
            return [((), table)]
        if isinstance(table, Mapping):
            keys = [key if isinstance(key, tuple) else (key,) for key in table]
            if not keys or any(len(key) != len(parents) for key in keys):
                raise ModelError(f"each key in the table of '{name}' needs a state for each parent")
            patterns = [[None if state is ... else _state_name(state) for state in key] for key in keys]
            return list(zip(patterns, table.values(), strict=True))
        shape, array = tuple(len(self._states[parent]) for parent in parents), np.array(table, object)
        if array.ndim != len(shape) + 1 or array.shape[:-1] != shape:
            sizes = ", ".join(map(str, shape))
            raise ModelError(f"the table of '{name}' needs the shape ({sizes}, states), not {array.shape}")
        cases = product(*(self._states[parent] for parent in parents))
        return list(zip(cases, array.reshape(math.prod(shape), -1), strict=True))


def _state_name(state: object) -> str:
    return str(state).lower() if isinstance(state, bool | np.bool_) else str(state)


def _entry_text(entry: Any) -> str:
    if isinstance(entry, Mapping):
        return (
            "{"
            + ", ".join(f"{spell(_state_name(state))}: {_number_text(value)}" for state, value in entry.items())
            + "}"
        )
    if isinstance(entry, list | tuple | np.ndarray):
        return "[" + ", ".join(map(_number_text, entry)) + "]"
    return _number_text(entry)


def _number_text(value: object) -> str:
    if value is None:
        return "?"
    if isinstance(value, Fraction):
        return fraction_text(value)
    if not isinstance(value, Real) or not math.isfinite(value):
        raise ModelError(f"a probability is a number, not {value!r}")
    return repr(float(value))
