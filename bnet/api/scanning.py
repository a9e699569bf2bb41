"""What scans return. Importing this loads the kernels."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np

from bnet.api.sequences import whole_sequence
from bnet.arrays import Array
from bnet.data.records import Records
from bnet.errors import QueryError, did_you_mean
from bnet.inference.temporal.chain import Chain
from bnet.inference.temporal.forward_backward import Filter, of_variable
from bnet.model.templates import Template
from bnet.notation import columns, listing

_Value = TypeVar("_Value")


class _NoSuchVariable(QueryError, KeyError):
    __str__ = Exception.__str__


class ByVariable(Mapping[str, _Value]):
    """Each value is made when it is first asked for, since a long sequence makes it large."""

    def __init__(self, names: list[str], make: Callable[[str], _Value]) -> None:
        self._names, self._make, self._made = names, make, dict[str, _Value]()

    def __getitem__(self, name: str) -> _Value:
        if name not in self._names:
            hint = did_you_mean(str(name), self._names) or f"; it has {listing(self._names)}"
            raise _NoSuchVariable(f"the result has no variable '{name}'{hint}")
        if name not in self._made:
            self._made[name] = self._make(name)
        return self._made[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)

    def __repr__(self) -> str:
        return repr(dict(self))

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (list(self.items()),)


def beliefs_by_variable(chain: Chain, beliefs: Array, records: Records) -> Mapping[str, Array]:
    names = [name for name, variable in chain.state_space.variables.items() if variable.states]
    return ByVariable(names, lambda name: of_variable(chain, name, beliefs, records.columns.get(name)))


def at_one_step(beliefs: Mapping[str, Array]) -> Mapping[str, Array]:
    return ByVariable(list(beliefs), lambda name: beliefs[name][0])


@dataclass(frozen=True, repr=False)
class StatePath:
    """The `states` of each hidden variable at each step, and their `positions` as arrays.

    `log_probability` is that of the path and the observations together.
    """

    states: Mapping[str, list[str]]
    positions: Mapping[str, Array]
    log_probability: float

    @classmethod
    def through(cls, chain: Chain, path: Array, log_probability: float) -> "StatePath":
        hidden, variables = chain.state_space.hidden, chain.state_space.variables
        positions = ByVariable(list(hidden), lambda name: hidden[name][path])
        states = ByVariable(
            list(hidden), lambda name: np.array(variables[name].states, object)[positions[name]].tolist()
        )
        return cls(states, positions, log_probability)

    def __repr__(self) -> str:
        lines = columns([[name, listing(states, 40)] for name, states in self.states.items()])
        return "\n".join([*lines, f"with a joint log-probability of {self.log_probability:.7g}"])


class Tracker:
    """Filtering, one step at a time."""

    def __init__(self, template: Template, chain: Chain) -> None:
        self._template, self._filter = template, Filter(chain)

    @property
    def log_likelihood(self) -> float:
        """Of the steps so far."""
        return self._filter.log_likelihood

    def update(self, observation: Mapping[str, Any] | None = None) -> Mapping[str, Array]:
        """The belief about each discrete variable after one more step. An impossible step changes nothing."""
        step = whole_sequence(self._template, {name: [value] for name, value in (observation or {}).items()})
        records = Records(1, step.columns)
        return at_one_step(beliefs_by_variable(self._filter.chain, self._filter.beliefs(records), records))
