"""Conditional probability tables, and the protocol that every discrete distribution follows."""

import math
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property
from typing import Protocol, Self

import numpy as np

from bnet.arrays import Array, read_only
from bnet.diagnostics import Span

AddVariable = Callable[["TabularCPD", Sequence[int]], int]

ROW_TOLERANCE = Fraction(1, 10**6)
SMALLEST_PROBABILITY = 1e-300


class Conditional(Protocol):
    """The distribution of a discrete variable given its parents."""

    def row(self, parent_states: Sequence[int]) -> Sequence[Fraction]:
        """The exact probability of each state, straight from the definition."""

    def expand(self, parents: Sequence[int], add: AddVariable) -> int:
        """Add the variable as plain tables, after any helper variables, and return its number."""


@dataclass(frozen=True, eq=False)
class Origin:
    """Where the rows of a distribution came from."""

    # The place of each row and of its numbers in the text, as far as they have one.
    spans: Sequence[Span | None] = ()
    entries: Sequence[Span | None] = ()
    # The rows that are written as `?`, and those that have been learned since the text was read.
    unknown: Collection[int] = ()
    fitted: Collection[int] = ()
    # How many cases each row is worth, or NaN if that is not stated.
    worth: Array | None = None


@dataclass(frozen=True, eq=False)
class CategoricalRows:
    """Distributions before they are divided by their sums: fractions, or floats for their shortest decimals."""

    written: Array
    origin: Origin = Origin()

    def __len__(self) -> int:
        return len(self.written)

    @cached_property
    def floats(self) -> Array:
        values = self.written.astype(np.float64)
        totals = values.sum(axis=1, keepdims=True)
        # A row that is 1 but for rounding keeps the very floats that were written.
        return read_only(values / np.where(abs(totals - 1) < 1e-15, 1, totals))

    @cached_property
    def fractions(self) -> Array:
        values = self.written
        if values.dtype != object:
            values = np.array([[Fraction(repr(number)) for number in row] for row in values.tolist()])
        return read_only(values / values.sum(axis=1, keepdims=True))

    @cached_property
    def smallest(self) -> float:
        return float(self.floats[self.floats > 0].min())


@dataclass(frozen=True, eq=False)
class RowIndex:
    """Which row serves each combination of the parents' states. The last parent changes fastest."""

    sizes: tuple[int, ...]
    row_of: Array

    def row_for(self, parent_states: Sequence[int]) -> int:
        position = 0
        for size, state in zip(self.sizes, parent_states, strict=True):
            position = position * size + state
        return int(self.row_of[position])

    def rows_for(self, parent_states: Sequence[Array], count: int) -> Array:
        """The row of each of many cases."""
        positions = np.zeros(count, np.intp)
        for size, states in zip(self.sizes, parent_states, strict=True):
            positions = positions * size + states
        return np.asarray(self.row_of[positions])

    def fixing(self, axis: int, state: int) -> Self:
        """The cases for one state of one parent, without that parent."""
        before, after = self.sizes[:axis], self.sizes[axis + 1 :]
        row_of = self.row_of.reshape(math.prod(before), -1, math.prod(after))[:, state].ravel()
        return replace(self, sizes=before + after, row_of=row_of)


@dataclass(frozen=True, eq=False)
class TabularCPD(RowIndex):
    rows: CategoricalRows

    @classmethod
    def function(cls, results: Array, size: int) -> "TabularCPD":
        """The table of a variable whose state is `results[parent states]`."""
        return cls(results.shape, results.astype(np.intp).ravel(), CategoricalRows(np.eye(size)))

    @classmethod
    def uniform(cls, size: int) -> "TabularCPD":
        return cls((), np.zeros(1, np.intp), CategoricalRows(np.ones((1, size))))

    @property
    def size(self) -> int:
        return int(self.rows.written.shape[1])

    @cached_property
    def is_deterministic(self) -> bool:
        return bool((np.count_nonzero(self.rows.floats, axis=1) == 1).all())

    @cached_property
    def floats(self) -> Array:
        """One axis for each parent and one for the variable, but none for those with a single state."""
        return read_only(self._spread(self.rows.floats))

    @cached_property
    def fractions(self) -> Array:
        return read_only(self._spread(self.rows.fractions))

    def row(self, parent_states: Sequence[int]) -> Sequence[Fraction]:
        return tuple(self.rows.fractions[self.row_for(parent_states)])

    def expand(self, parents: Sequence[int], add: AddVariable) -> int:
        return add(self, parents)

    def _spread(self, rows: Array) -> Array:
        return rows.take(self.row_of, axis=0).reshape([size for size in (*self.sizes, self.size) if size > 1])


@dataclass(frozen=True, eq=False)
class UnknownCPD:
    """A whole table that is written as `?`. It takes no room until it is learned."""

    sizes: tuple[int, ...]
