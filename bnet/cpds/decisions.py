"""What stands in the place of a CPD for the two other kinds of node in an influence diagram."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property
from typing import Self

import numpy as np

from bnet.arrays import Array, read_only
from bnet.cpds.base import CPD, RowCPD, TabularCPD
from bnet.cpds.deterministic import numeric_domain
from bnet.errors import QueryError
from bnet.expressions.arithmetic import ascending, is_inexact
from bnet.notation import as_float
from bnet.variables import Domain

NO_PROBABILITIES = "a decision has no probabilities, so data can be used to fit its model, but not to predict or score"


@dataclass(frozen=True, eq=False)
class DecisionCPD(CPD):
    """A decision, whose parents are what is known when it is made. It has no table until a policy replaces it."""

    @property
    def table(self) -> RowCPD:
        raise QueryError(NO_PROBABILITIES)

    @property
    def is_hybrid(self) -> bool:
        return False


@dataclass(frozen=True, eq=False)
class UtilityCPD(CPD):
    """A table of utilities. Its variable has a state for each of the distinct `values`, which are in ascending order.

    `results` has the position among them of the value of each configuration. The members of a plate share their
    `values`, so each may use only a few.
    """

    results: Array
    values: tuple[Fraction, ...]

    @classmethod
    def of(cls, sizes: tuple[int, ...], numbers: Sequence[Fraction], row_of: Array) -> Self:
        """Return the table in which each configuration has the one of the `numbers` that `row_of` gives it."""
        used = np.unique(row_of).tolist()
        # Of two equal numbers, the one that is only an approximation comes last, and so keeps its mark.
        distinct = {numbers[row]: numbers[row] for row in sorted(used, key=lambda row: is_inexact(numbers[row]))}
        values = tuple(ascending(distinct.values()))
        positions = {value: position for position, value in enumerate(values)}
        position_of_row = np.array([positions.get(number, 0) for number in numbers], np.intp)
        return cls(sizes, position_of_row[row_of], values)

    @cached_property
    def domain(self) -> Domain:
        """The states of its variable."""
        return numeric_domain(self.values)

    @cached_property
    def floats(self) -> Array:
        """The utility of each configuration, as a flat array."""
        used, positions = np.unique(self.results, return_inverse=True)
        return read_only(np.array([as_float(self.values[each]) for each in used.tolist()])[positions])

    @property
    def fractions(self) -> Array:
        """The same, exactly."""
        return np.array([self.values[each] for each in self.results.tolist()], object)

    @cached_property
    def table(self) -> TabularCPD:
        return replace(TabularCPD.of_function(self.results, len(self.values)), sizes=self.sizes)

    def most_possible_states(self, size: int) -> int:
        return 1
