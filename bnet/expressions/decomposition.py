"""A function of many discrete variables, as a series of small tables."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from bnet.arrays import Array
from bnet.expressions.reachability import Reachability

# A step that would keep more states is left whole, so that other thresholds on the same sum can share it.
_MOST_STATES_AFTER_MERGING = 8


class Step(NamedTuple):
    """A new variable with `size` states. `results` has an axis for each of its `inputs`, and holds its state.

    For worked solutions, `values` may say what each state stands for: a value, or a list of those that were merged.
    """

    inputs: tuple[int, ...]
    results: Array
    size: int
    values: Sequence[Any] = ()


@dataclass(frozen=True, eq=False)
class Decomposition:
    """The arguments, which have these `sizes`, are numbered from 0, and the variable of each step follows in turn.

    The last step gives the result, as a position in `values`.
    """

    sizes: tuple[int, ...]
    steps: Sequence[Step]
    values: Sequence[Any]

    @property
    def entries(self) -> int:
        """The number of entries in its distinct tables."""
        return sum({id(step.results): step.results.size for step in self.steps}.values())

    def run(self, arguments: Sequence[Array], count: int) -> Array:
        """Return the result in each of `count` cases, from an array of states for each argument."""
        states = list(arguments)
        for step in self.steps:
            states.append(step.results[tuple(states[variable] for variable in step.inputs)])
        return np.broadcast_to(states[-1], count)

    def with_results(self, codes: Sequence[int], values: Sequence[Any]) -> "Decomposition":
        """Return the same function with other values. `codes` has the new position of each old one."""
        last = self.steps[-1]
        results = np.asarray(np.array(codes, np.int32)[last.results])
        return replace(self, steps=[*self.steps[:-1], Step(last.inputs, results, len(values))], values=values)

    def among(self, sizes: tuple[int, ...], positions: Sequence[int]) -> "Decomposition":
        """Return it as a function of more arguments, among which its own have these positions."""
        numbers = [*positions, *range(len(sizes), len(sizes) + len(self.steps))]
        steps = [step._replace(inputs=tuple(numbers[each] for each in step.inputs)) for step in self.steps]
        return Decomposition(sizes, steps, self.values)

    def possible_results(self) -> list[int]:
        """Return the positions of the values that can occur, in ascending order. A large function may keep others."""
        return self._reachability.results()

    def example(self, code: int) -> list[int] | None:
        """Return a state of each argument under which the result has this code, or None if none is found."""
        arguments = self._reachability.arguments_for(code)
        (result,) = self.run([np.array(state) for state in arguments], 1)
        return arguments if result == code else None

    def with_states_merged(self) -> "Decomposition":
        """Merge the states of a step that its one user treats alike, as "at least 2" does all counts from 2 up."""
        steps = list(self.steps)
        uses = Counter(variable for step in steps for variable in step.inputs)
        # Equal steps share their table, and so share this work. Each old table is kept so that its `id` stays unique.
        merged: dict[tuple[int, int], tuple[Array, Array, Array]] = {}
        recoded: dict[tuple[int, bytes], tuple[Array, Array]] = {}
        for position in reversed(range(len(steps))):
            for axis, variable in enumerate(steps[position].inputs):
                results, source = steps[position].results, variable - len(self.sizes)
                if source < 0 or uses[variable] > 1 or results.shape[axis] <= 2:
                    continue
                if (id(results), axis) not in merged:
                    merged[id(results), axis] = results, *_distinct_slices(results, axis)
                _, smaller, new_states = merged[id(results), axis]
                if smaller is results or smaller.shape[axis] > _MOST_STATES_AFTER_MERGING:
                    continue
                steps[position] = steps[position]._replace(results=smaller)
                old = steps[source].results
                key = (id(old), new_states.tobytes())
                if key not in recoded:
                    recoded[key] = old, new_states[old]
                groups: list[list[Any]] = [[] for _ in range(smaller.shape[axis])]
                for value, state in zip(steps[source].values, new_states.tolist(), strict=True):
                    groups[state].append(value)
                steps[source] = Step(steps[source].inputs, recoded[key][1], len(groups), groups)
        return replace(self, steps=steps)

    @cached_property
    def _reachability(self) -> Reachability:
        return Reachability(self.sizes, self.steps)


def _distinct_slices(table: Array, axis: int) -> tuple[Array, Array]:
    """Return the table with only the first of any equal slices along an axis, and the new position of each slice."""
    position_of: dict[bytes, int] = {}
    slices = np.ascontiguousarray(np.moveaxis(table, axis, 0))
    positions = np.array([position_of.setdefault(each.tobytes(), len(position_of)) for each in slices], np.int32)
    if len(position_of) == len(slices):
        return table, positions
    _, firsts = np.unique(positions, return_index=True)
    return table.take(firsts, axis=axis), positions
