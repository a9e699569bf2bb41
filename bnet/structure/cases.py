"""The rows of a table in the form in which families are counted."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from bnet.arrays import Array
from bnet.data.partitions import Partitions
from bnet.kernels import families
from bnet.kernels.family_counts import LANES

# A batch fits in the processor's cache, and its counts in 16 bits.
ROWS_IN_A_BATCH = 2**14
_MOST_STATES_WITH_INDICATORS = 32


class Families(NamedTuple):
    """Some children, of shape (families,), and a Boolean row for each that marks its parents among all variables."""

    children: Array
    are_parents: Array


@dataclass(frozen=True, eq=False)
class Batch:
    """Some rows. The discrete variables are numbered first, in ascending order of their numbers of states.

    `codes` (discrete variables, rows) has the states, with -1 for a gap. `reals` (rows, 1 + continuous variables) has
    ones and then the standardised values, with NaN for a gap. `numbers` (rows,) says which rows of the table they are.
    """

    codes: Array
    reals: Array
    numbers: Array
    sizes: Array

    def __len__(self) -> int:
        return len(self.numbers)

    def take(self, rows: Array | slice) -> "Batch":
        """Return some of the rows."""
        return Batch(np.ascontiguousarray(self.codes[:, rows]), self.reals[rows], self.numbers[rows], self.sizes)

    def split(self) -> list["Batch"]:
        """Return the rows in batches that are short enough to count."""
        if len(self) <= ROWS_IN_A_BATCH:
            return [self]
        return [self.take(slice(first, first + ROWS_IN_A_BATCH)) for first in range(0, len(self), ROWS_IN_A_BATCH)]

    @property
    def gaps(self) -> Array:
        """Which cells are missing, as (variables, rows)."""
        return np.concatenate([self.codes < 0, np.isnan(self.reals[:, 1:].T)])

    @cached_property
    def indicators(self) -> Array:
        """For each row, a byte for each of the first columns of a family's counts, which is 1 if it counts there."""
        narrow = int(np.count_nonzero(self.sizes <= _MOST_STATES_WITH_INDICATORS))
        offsets = state_offsets(self.sizes)
        indicators = np.zeros((len(self), -(-offsets[narrow] // LANES) * LANES), np.uint8)
        families.set_indicators(self.codes, offsets, indicators)
        return indicators

    @cached_property
    def gram(self) -> Array:
        """The sums of the products of the columns of `reals`."""
        return np.asarray(self.reals.T @ self.reals)


def state_offsets(sizes: Array) -> Array:
    """Return where the columns of each discrete variable begin in a family's counts, and where the last ones end."""
    return np.concatenate([[1], 1 + np.cumsum(sizes - 1)])


class Cases:
    """All the rows, without gaps. Each stands for `weight` cases, which is less than 1 if rows were copied."""

    def __init__(self, batches: Partitions[list[Batch]], sizes: Array, real_count: int, weight: float = 1) -> None:
        self.batches = batches
        self.sizes = sizes
        self.offsets = state_offsets(sizes)
        self.variable_count = len(sizes) + real_count
        self.weight = weight

    @cached_property
    def gram(self) -> Array:
        """The sums of the products of the constant 1 and the continuous variables."""
        return self.batches.sum(functools.partial(_gram, 1 + self.variable_count - len(self.sizes)))

    @cached_property
    def rows(self) -> int:
        return int(self.gram[0, 0])

    @cached_property
    def count(self) -> float:
        """The number of cases."""
        return self.rows * self.weight

    def layout(self, asked: Families, most_entries: int) -> Array:
        """Return the places of the families' statistics, as `kernels.families` describes them."""
        return families.lay_out(self.sizes, self.offsets, *asked, most_entries)

    def statistics(self, asked: Families, layout: Array) -> Array:
        """Return the sufficient statistics of the families, each partition's from where it lies."""
        return self.batches.sum(functools.partial(_statistics, self.offsets, asked, layout))


def row_count(batches: Sequence[Batch]) -> int:
    """Return the number of rows in all the batches."""
    return sum(map(len, batches))


def _gram(size: int, batches: Sequence[Batch]) -> Array:
    return sum((batch.gram for batch in batches), np.zeros((size, size)))


def _statistics(offsets: Array, asked: Families, layout: Array, batches: Sequence[Batch]) -> Array:
    total = families.no_statistics(layout)
    for batch in batches:
        families.add_statistics(
            batch.codes, batch.indicators, batch.reals, batch.gram, batch.sizes, offsets, *asked, layout, total
        )
    return total
