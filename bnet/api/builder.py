"""Building a network from Python values.

They become `.bn` statements, so that a built network has the checks, exact fractions and saved text of a written one.
"""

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
from bnet.pickling import Pickled
from bnet.variables import BOOLEAN, Variable


class Builder(Pickled):
    """Builds a network from Python values. Variables are added one by one, parents first, and checked by `build`.

    Args:
        name: The name of the network.

    Example:
        >>> builder = bnet.Builder().add("Rain", 0.2)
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
        """Add a variable with its CPT, and return this builder.

        Args:
            name: The name of the variable.
            table: Without parents, a distribution: P(true), a sequence in the order of the states, or a mapping from
                states. With parents, a mapping from their states to distributions, in which `...` matches any state;
                or an array with an axis for each parent and one for the variable. A table or a distribution that is
                None is left to `Network.fit`.
            states: The variable's states. The default is the keys of the distributions, or else true and false.
            parents: The names of variables that were added before.

        Raises:
            ModelError: A parent is unknown, the table has the wrong shape, or a probability is not a number.

        Example:
            >>> builder = bnet.Builder().add("Sky", {"clear": 0.7, "grey": 0.3})
            >>> builder.add("Wet", {"grey": 0.6, ...: 0.1}, parents=["Sky"]).build().ask("P(Wet)", exact=True)
            Fraction(1, 4)
        """
        parents = [parents] if isinstance(parents, str) else list(parents)
        if unknown := [parent for parent in parents if parent not in self._states]:
            raise ModelError(f"add '{unknown[0]}' before its child '{name}'")
        rows = self._rows(name, table, parents)
        names = _state_names(states, [entry for _, entry in rows])
        texts = [(["*" if state is None else spell(state) for state in key], _entry_text(entry)) for key, entry in rows]
        heading = heading_text(spell(name), [*map(spell, parents)])
        self._statements.append(declaration_text(Variable.discrete(name, names)) + "\n" + heading + rows_text(texts))
        self._states[name] = names
        return self

    def build(self) -> Network:
        """Check the variables and CPTs as those of a `.bn` file are checked, and return the network.

        Raises:
            ModelError: They do not make a valid network.

        Example:
            >>> bnet.Builder("Coin").add("Heads", 0.5).build()
            <Network Coin with 1 variable>
        """
        return loads("\n\n".join(self._statements))

    def _rows(self, name: str, table: Any, parents: Sequence[str]) -> list[tuple[Sequence[str | None], Any]]:
        """Return each row's parent states, with None for any state, and its distribution."""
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


def _state_names(states: Sequence[Any] | None, entries: Sequence[Any]) -> tuple[str, ...]:
    """Return the given states, or else those that the distributions name, or else true and false."""
    if states is not None:
        return tuple(map(_state_name, states)) or BOOLEAN
    named = [_state_name(state) for entry in entries if isinstance(entry, Mapping) for state in entry]
    return tuple(dict.fromkeys(named)) or BOOLEAN


def _state_name(state: object) -> str:
    return str(state).lower() if isinstance(state, bool | np.bool_) else str(state)


def _entry_text(entry: Any) -> str:
    if isinstance(entry, Mapping):
        cells = [f"{spell(_state_name(state))}: {_number_text(value)}" for state, value in entry.items()]
        return "{" + ", ".join(cells) + "}"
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
