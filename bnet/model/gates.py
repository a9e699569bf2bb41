"""Boolean variables that are defined by an event."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property

import numpy as np

from bnet.arrays import Array, configuration_at
from bnet.model.events import And, Event, InStates, Not, Or, holds, truths, variables_of
from bnet.model.tables import AddVariable, CategoricalRows, TabularCPD

TRUE, FALSE = 0, 1

# A variable, and for each of its states whether an event holds.
_Test = tuple[int, Array]


@dataclass(frozen=True, eq=False)
class DeterministicCPD:
    """True exactly when the event holds. Its parents are the event's variables, in order of mention."""

    event: Event
    sizes: tuple[int, ...]

    @cached_property
    def inputs(self) -> tuple[str, ...]:
        return variables_of(self.event)

    def row(self, parent_states: Sequence[int]) -> Sequence[Fraction]:
        outcome = holds(self.event, dict(zip(self.inputs, parent_states, strict=True)))
        return Fraction(outcome), Fraction(not outcome)

    @cached_property
    def table(self) -> TabularCPD:
        cases = configuration_at(np.arange(math.prod(self.sizes)), self.sizes)
        truth = truths(self.event, dict(zip(self.inputs, cases, strict=True)))
        return TabularCPD(self.sizes, np.where(truth, TRUE, FALSE), CategoricalRows(np.eye(2)))

    @property
    def entries(self) -> int:
        """Of the full table."""
        return 2 * math.prod(self.sizes)

    def expand(self, parents: Sequence[int], add: AddVariable) -> int:
        """A chain of two-input gates, so that the cost is linear in the length of the event."""
        inputs = dict(zip(self.inputs, zip(parents, self.sizes, strict=True), strict=True))
        variable, truth = _reduce(self.event, inputs, add)
        return add(_boolean_table(truth), [variable])


def _reduce(event: Event, inputs: Mapping[str, tuple[int, int]], add: AddVariable) -> _Test:
    match event:
        case InStates():
            variable, size = inputs[event.variable]
            return variable, np.array([state in event.states for state in range(size)])
        case Not():
            variable, truth = _reduce(event.operand, inputs, add)
            return variable, ~truth
        case And() | Or():
            connective = np.logical_and if isinstance(event, And) else np.logical_or
            variable, truth = _reduce(event.operands[0], inputs, add)
            for operand in event.operands[1:]:
                other, other_truth = _reduce(operand, inputs, add)
                if other == variable:
                    truth = connective(truth, other_truth)
                else:
                    variable = add(_boolean_table(connective.outer(truth, other_truth)), [variable, other])
                    truth = np.array([True, False])
            return variable, truth


def _boolean_table(truth: Array) -> TabularCPD:
    return TabularCPD.function(np.where(truth, TRUE, FALSE), 2)
