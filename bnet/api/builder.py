"""Building a network from Python values.

They become `.bn` statements, so that a built network has the checks, exact fractions and saved text of a written one.
Every query imports this module, so the rule for values is imported only where it is used.
"""

import math
from collections.abc import Iterable, Mapping, Sequence
from fractions import Fraction
from itertools import product
from numbers import Real
from typing import Any

import numpy as np

from bnet.api.arrays import is_unordered
from bnet.api.loading import loads
from bnet.api.static import Network
from bnet.arrays import Array
from bnet.errors import ModelError
from bnet.language.printer import declaration_text, rows_text
from bnet.notation import fraction_text, heading_text, spell
from bnet.pickling import Pickled
from bnet.variables import BOOLEAN, Variable

_LISTS = (list, tuple, np.ndarray)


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
                or an array with an axis for each parent and one for the variable. A pandas data frame is read by its
                labels. A table or a distribution that is None is left to `Network.fit`.
            states: A list of the variable's states, from which gaps such as NaN are left out. The default is the keys
                of the distributions, or else true and false.
            parents: The names of variables that were added before.

        Raises:
            ModelError: A parent is unknown, the states are not a list, the table has the wrong shape, or a probability
                is not a number.

        Example:
            >>> builder = bnet.Builder().add("Sky", {"clear": 0.7, "grey": 0.3})
            >>> builder.add("Wet", {"grey": 0.6, ...: 0.1}, parents=["Sky"]).build().ask("P(Wet)", exact=True)
            Fraction(1, 4)
        """
        parents = [parents] if isinstance(parents, str) else list(parents)
        if unknown := [parent for parent in parents if parent not in self._states]:
            raise ModelError(f"add '{unknown[0]}' before its child '{name}'")
        rows = self._rows(name, table, parents)
        variable = Variable.discrete(name, _state_names(name, states, [entry for _, entry in rows]))
        if parents and not isinstance(table, Mapping | np.ndarray | None):
            from bnet.data.series import in_order_of_names

            axes = [*(self._states[parent] for parent in parents), variable.states]
            rows = self._rows(name, in_order_of_names(table, axes, f"'{name}'"), parents)
        texts = [
            (["*" if state is None else spell(state) for state in key], _entry_text(variable, entry))
            for key, entry in rows
        ]
        heading = heading_text(spell(name), [*map(spell, parents)])
        self._statements.append(declaration_text(variable) + "\n" + heading + rows_text(texts))
        self._states[name] = variable.states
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
            declared = [Variable.discrete(parent, self._states[parent]) for parent in parents]
            patterns = [
                [
                    None if state is ... else _key_name(parent, state)
                    for parent, state in zip(declared, key, strict=True)
                ]
                for key in keys
            ]
            return list(zip(patterns, table.values(), strict=True))
        shape, array = tuple(len(self._states[parent]) for parent in parents), _as_array(table)
        if array.ndim != len(shape) + 1 or array.shape[:-1] != shape:
            sizes = ", ".join(map(str, shape))
            raise ModelError(f"the table of '{name}' needs the shape ({sizes}, states), not {array.shape}")
        cases = product(*(self._states[parent] for parent in parents))
        return list(zip(cases, array.reshape(math.prod(shape), -1), strict=True))


def _as_array(table: Any) -> Array:
    """Return a table as an array whose numbers keep their types."""
    is_array_of_floats = isinstance(table, np.ndarray) and table.dtype.kind == "f"
    return np.asarray(table) if is_array_of_floats else np.array(table, object)


def _state_names(name: str, states: Sequence[Any] | None, entries: Sequence[Any]) -> tuple[str, ...]:
    """Return the given states, or else those that the distributions name, or else true and false."""
    from bnet.data.spelling import is_gap
    from bnet.data.values import cells_of

    keys = [state for entry in entries if isinstance(entry, Mapping) for state in entry]
    named = tuple(dict.fromkeys(_state_name(name, key) for key in keys))
    if states is None:
        return named or BOOLEAN
    lengths = {len(entry) for entry in entries if isinstance(entry, _LISTS)}
    if not isinstance(states, Iterable) or (isinstance(states, str) and not _are_letters(states, named, lengths)):
        raise ModelError(
            f"the states of '{name}' are a list, such as ['low', 'high'], and not {states!r}; "
            "for a continuous or binned variable, write the model as text and use bnet.loads"
        )
    if is_unordered(states) and lengths:
        raise ModelError(f"a set has no order to match the probabilities of '{name}' by; give its states as a list")
    cells = cells_of(states)
    # Where the table has a probability for a gap, leaving the gap out would not do.
    kept = cells if len(cells) in lengths else [cell for cell in cells if not is_gap(cell)]
    if cells and not kept:
        raise ModelError(f"the states of '{name}' are all gaps")
    return tuple(_state_name(name, cell) for cell in kept) or BOOLEAN


def _are_letters(text: str, named: Sequence[str], lengths: set[int]) -> bool:
    """Return whether each letter of a text such as `"HT"` is a state, as the table or else its capitals show."""
    if not named and not lengths:
        return text.isalnum() and not any(map(str.islower, text))
    return lengths == {len(text)} or (len(named) > 0 and set(named) <= set(text))


def _state_name(name: str, state: object) -> str:
    if isinstance(state, str):
        return str(state)

    from bnet.data.spelling import is_gap

    if is_gap(state):
        raise ModelError(f"{state!r} is a gap, and no state of '{name}'; leave it out, or give it a name as text")
    return str(state).lower() if isinstance(state, bool | np.bool_) else str(state)


def _key_name(variable: Variable, key: object) -> str:
    """Return the name of the state that a key of a table spells. `build` reports one that spells none."""
    text = _state_name(variable.name, key)
    if text in variable.positions:
        return text

    from bnet.data.values import state_index

    index = state_index(variable, key)
    return variable.states[index] if index >= 0 else text


def _entry_text(variable: Variable, entry: Any) -> str:
    if isinstance(entry, Mapping):
        cells = [f"{spell(_key_name(variable, state))}: {_number_text(value)}" for state, value in entry.items()]
        return "{" + ", ".join(cells) + "}"
    if isinstance(entry, _LISTS):
        return "[" + ", ".join(map(_number_text, entry)) + "]"
    return _number_text(entry)


def _number_text(value: object) -> str:
    if value is None:
        return "?"
    if isinstance(value, Fraction):
        return fraction_text(value)
    if not isinstance(value, Real) or not math.isfinite(value):
        raise ModelError(f"a probability is a number, not {value!r}")
    # The digits that a float32 prints are the ones that were meant.
    return repr(float(str(value) if isinstance(value, np.floating) else value))
