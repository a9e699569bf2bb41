"""The results that a series of tables can give, by variable elimination on sparse relations.

Where a variable is used twice, not every entry of the last table can occur. A relation lists the joint states that can,
for variables that depend on each other.
"""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from bnet.arrays import Array, configuration_at

# The most rows of one relation, and the most cells of all. Past these, a step is taken to be free of its inputs.
_MOST_ROWS = 2**20
_MOST_CELLS = 2**26
_ROWS_ALWAYS_AFFORDABLE = 2**10


class Table(Protocol):
    """A variable with `size` states. `results` has an axis for each of its `inputs`, and holds its state."""

    @property
    def inputs(self) -> tuple[int, ...]: ...

    @property
    def results(self) -> Array: ...

    @property
    def size(self) -> int: ...


class _Source(NamedTuple):
    """A relation that another was made from, and its row for each row of the other."""

    relation: "_Relation"
    rows: Array


@dataclass(eq=False)
class _Relation:
    """An array of states for each variable that is still needed. A `free` variable has all its states, in order."""

    count: int
    columns: dict[int, Array]
    sources: Sequence[_Source] = ()
    free: int | None = None


class Reachability:
    """The arguments have these `sizes`, and are numbered from 0. The variable of each step follows in turn.

    It finds every result that can occur and, if the relations grow too large, some that cannot.
    """

    def __init__(self, sizes: Sequence[int], steps: Sequence[Table]) -> None:
        self._first, self._steps = len(sizes), steps
        self._sizes = [*sizes, *(step.size for step in steps)]
        self._uses_left = Counter(variable for step in steps for variable in step.inputs)
        self._relations: dict[int, _Relation] = {}
        self._cells = 0
        self._last = len(self._sizes) - 1
        if max(self._uses_left.values(), default=0) > 1:
            for variable in self._in_step_with_the_arguments():
                self._add(variable)

    def results(self) -> list[int]:
        """Return the states of the last step that can occur, in ascending order."""
        relation = self._relation_of(self._last)
        states = relation.columns[self._last] if relation.free is None else self._steps[-1].results
        return np.flatnonzero(np.bincount(states.ravel())).tolist()

    def arguments_for(self, result: int) -> list[int]:
        """Return a state of each argument that gives this result, unless it is one of those that cannot occur."""
        relation = self._relation_of(self._last)
        waiting = [(relation, int(np.argmax(relation.columns[self._last] == result)))]
        states: dict[int, int] = {}
        while waiting:
            relation, row = waiting.pop()
            if relation.free is not None:
                states[relation.free] = row
            waiting += [(source.relation, int(source.rows[row])) for source in relation.sources]
        for variable in reversed(range(self._first, self._last + 1)):
            if variable in states:
                step = self._steps[variable - self._first]
                entry = int(np.argmax(step.results == states[variable]))
                states = dict(zip(step.inputs, configuration_at(entry, step.results.shape), strict=True)) | states
        return [states.get(variable, 0) for variable in range(self._first)]

    def _in_step_with_the_arguments(self) -> list[int]:
        """Order the steps by the last argument that they need, so that two sums of one plate advance together."""
        # For each variable, that argument and how many steps lie between them.
        places = [(argument, 0) for argument in range(self._first)]
        for step in self._steps:
            inputs = [places[variable] for variable in step.inputs] or [(0, 0)]
            places.append((max(last for last, _ in inputs), 1 + max(depth for _, depth in inputs)))
        return sorted(range(self._first, self._last + 1), key=places.__getitem__)

    def _add(self, variable: int) -> None:
        """Join the relations of a step's inputs, add its column, and drop those that no later step needs."""
        step = self._steps[variable - self._first]
        parts = list(dict.fromkeys(map(self._relation_of, step.inputs)))
        self._uses_left.subtract(step.inputs)
        count = math.prod(part.count for part in parts)
        if count > (_MOST_ROWS if self._cells < _MOST_CELLS else _ROWS_ALWAYS_AFFORDABLE):
            return
        rows = configuration_at(np.arange(count), [part.count for part in parts])
        columns = {
            each: column[own]
            for part, own in zip(parts, rows, strict=True)
            for each, column in part.columns.items()
            if self._uses_left[each] > 0 or each in step.inputs
        }
        self._cells += count * len(columns)
        results = np.broadcast_to(step.results[tuple(columns[each] for each in step.inputs)], count)
        columns = {each: column for each, column in columns.items() if self._uses_left[each] > 0} | {variable: results}
        kept = self._distinct_rows(columns, count)
        sources = [_Source(part, own[kept]) for part, own in zip(parts, rows, strict=True)]
        joined = _Relation(len(kept), {each: column[kept] for each, column in columns.items()}, sources)
        self._relations.update(dict.fromkeys(columns, joined))
        for part in parts:
            part.columns = {}

    def _distinct_rows(self, columns: dict[int, Array], count: int) -> Array:
        """Return the first row with each joint state."""
        codes, bound = np.zeros(count, np.int64), 1
        for variable, column in columns.items():
            if bound * self._sizes[variable] >= 2**63:
                codes, bound = np.unique(codes, return_inverse=True)[1], count
            codes, bound = codes * self._sizes[variable] + column, bound * self._sizes[variable]
        return np.unique(codes, return_index=True)[1]

    def _relation_of(self, variable: int) -> _Relation:
        if variable not in self._relations:
            size = self._sizes[variable]
            self._relations[variable] = _Relation(size, {variable: np.arange(size)}, free=variable)
        return self._relations[variable]
