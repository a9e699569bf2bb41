"""The steps of Friedman's structural EM between two searches, with a Monte Carlo E-step."""

import functools
import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from bnet.arrays import Array
from bnet.data.partitions import Partitions
from bnet.kernels.families import END, START
from bnet.structure import draws
from bnet.structure.cases import Batch, Cases, Families, row_count
from bnet.structure.completion import MAX_COPIES, Completion, Sampler, first_completions
from bnet.structure.tables import Tables

# A short table is completed several times, to make about so many rows, unless its gaps are too few to matter.
_COMPLETED_ROWS = 16_000
# The sampler needs a prior, since a probability of 0 would trap it.
_ESS = 1.0
# This keeps the estimates defined for a continuous variable of which a sample of the rows has no value.
_LEAST_COUNT = 1e-9
_SWEEPS_BETWEEN_SEARCHES = 4
# The final estimates are averaged over blocks of sweeps, until those of two blocks in a row agree.
_SWEEPS_IN_BLOCKS = (8, 16, 32, 64, 128, 256)
# They agree if the log-likelihood of each family differs by no more than noise, or by so little for each case.
_NEGLIGIBLE_DIVERGENCE = 1e-4


class StructuralEM:
    """The current completion of a table with gaps. At first each gap is drawn from its own column.

    `gap_share` is the greatest share of a variable's values that is missing.

    Attributes:
        cases: The completed rows.
        unsettled: The variables whose estimates were still changing at the end of `estimates`.
    """

    def __init__(
        self, batches: Partitions[list[Batch]], sizes: Array, real_count: int, gap_share: float, seed: int
    ) -> None:
        self._rng = np.random.default_rng(seed)
        self._sizes, self._real_count, self._rows = sizes, real_count, batches.sum(row_count)
        self._copies = max(1, min(_COMPLETED_ROWS // self._rows, math.ceil(MAX_COPIES * gap_share)))
        self._batches = batches
        self._completions = batches.map(functools.partial(first_completions, self._copies))
        self.cases = self._completed_cases()
        self.unsettled: list[int] = []
        # Without edges every gap is barren, so what stands in the gaps is not counted.
        self._sweep(self.tables(np.zeros((len(sizes) + real_count,) * 2, bool)))

    @cached_property
    def observed_shares(self) -> Array:
        """For each pair of variables, the share of the rows that have both."""
        return self._batches.sum(functools.partial(_pairs_observed, self.cases.variable_count)) / self._rows

    def tables(self, are_parents: Array) -> Tables:
        """Return the statistics of a graph's families in the current completion."""
        layout = self.cases.layout(Families(np.arange(len(are_parents)), are_parents), most_entries=0)
        statistics = np.zeros(layout[-1, END])
        statistics[layout[len(self._sizes) :, START]] = _LEAST_COUNT
        empty = Tables(are_parents.copy(), self._sizes, layout, statistics)
        return replace(
            empty, statistics=statistics + self._completions.sum(Sampler(empty, _ESS).statistics) / self._copies
        )

    def steps(self, are_parents: Array) -> Iterator[None]:
        """Take a few steps of stochastic EM for the numbers of a graph, and yield after each."""
        for _ in range(_SWEEPS_BETWEEN_SEARCHES):
            self._sweep(self.tables(are_parents))
            yield

    def estimates(self, are_parents: Array) -> Iterator[Tables]:
        """Take steps until the numbers settle, and yield the best estimate of the statistics after each."""
        tables = earlier = self.tables(are_parents)
        noise = 1 + tables.parameter_counts() / self._copies
        for block, sweeps in enumerate(_SWEEPS_IN_BLOCKS):
            total = np.zeros(len(tables.statistics))
            for sweep in range(1, sweeps + 1):
                self._sweep(tables)
                tables = self.tables(are_parents)
                total += tables.statistics
                average = replace(tables, statistics=total / sweep)
                yield average
            divergences = average.divergences(earlier, _ESS)
            self.unsettled = np.flatnonzero(divergences > noise + _NEGLIGIBLE_DIVERGENCE * self._rows).tolist()
            if block > 0 and not self.unsettled:
                return
            earlier = average

    def _sweep(self, tables: Tables) -> None:
        keys = draws.new_keys(self._rng, len(tables.are_parents))
        self._completions = self._completions.map(functools.partial(Sampler(tables, _ESS).sweep, keys))
        self.cases = self._completed_cases()

    def _completed_cases(self) -> Cases:
        return Cases(self._completions.map(_batches), self._sizes, self._real_count, 1 / self._copies)


def _batches(completions: Sequence[Completion]) -> list[Batch]:
    return [completion.batch for completion in completions]


def _pairs_observed(count: int, batches: Sequence[Batch]) -> Array:
    total = np.zeros((count, count))
    for batch in batches:
        # The counts of one batch are exact in single precision.
        is_observed = (~batch.gaps).astype(np.float32)
        total += is_observed @ is_observed.T
    return total
