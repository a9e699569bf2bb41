"""Friedman's structural EM, with a Monte Carlo E-step: complete the rows, search, and repeat."""

import functools
import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from bnet.arrays import Array
from bnet.data.partitions import Partitions
from bnet.kernels import families
from bnet.structure import draws
from bnet.structure.cases import Batch, Cases, row_count
from bnet.structure.completion import MAX_COPIES, Completion, Sampler, first_completions
from bnet.structure.tables import Tables

# A short table is completed several times, to make about so many rows, unless its gaps are too few to matter.
_COMPLETED_ROWS = 16_000
# The sampler needs a prior, since a probability of 0 would trap it.
_ESS = 1.0
# This keeps the first draws defined for a variable of which a sample of the rows has no value.
_LEAST_COUNT = 1e-3
_SWEEPS_BETWEEN_SEARCHES = 4
_SWEEPS_TO_SETTLE, _SWEEPS_AVERAGED = 8, 16


class StructuralEM:
    """The current completion of a table with gaps, as `cases`. At first each gap is drawn from its own column.

    `gap_share` is the greatest share of a variable's values that is missing.
    """

    def __init__(
        self, batches: Partitions[list[Batch]], sizes: Array, real_count: int, gap_share: float, seed: int
    ) -> None:
        self._rng = np.random.default_rng(seed)
        self._sizes, self._real_count = sizes, real_count
        self._copies = max(1, min(_COMPLETED_ROWS // batches.sum(row_count), math.ceil(MAX_COPIES * gap_share)))
        self._completions = batches.map(functools.partial(first_completions, self._copies))
        self.cases = self._completed_cases()

        no_edges = np.zeros((len(sizes) + real_count,) * 2, bool)
        filled = Tables.counted(no_edges, self.cases)
        self._sweep(_without_first_fillings(filled, self._completions.sum(_gap_counts) / self._copies))

    def completions(self, are_parents: Array) -> Iterator[Cases]:
        """Take a few steps of stochastic EM for the numbers of a graph, and yield the completed rows after each."""
        for _ in range(_SWEEPS_BETWEEN_SEARCHES):
            self._sweep(Tables.counted(are_parents, self.cases))
            yield self.cases

    def averages(self, are_parents: Array) -> Iterator[Tables]:
        """Take many more steps, and yield after each the statistics of a graph, averaged over the later steps."""
        tables = Tables.counted(are_parents, self.cases)
        total = np.zeros(len(tables.statistics))
        for averaged in range(1 - _SWEEPS_TO_SETTLE, 1 + _SWEEPS_AVERAGED):
            self._sweep(tables)
            tables = Tables.counted(are_parents, self.cases)
            if averaged > 0:
                total += tables.statistics
            yield replace(tables, statistics=total / averaged) if averaged > 0 else tables

    def _sweep(self, tables: Tables) -> None:
        keys = draws.new_keys(self._rng, len(tables.are_parents))
        self._completions = self._completions.map(functools.partial(Sampler(tables, _ESS).sweep, keys))
        self.cases = self._completed_cases()

    def _completed_cases(self) -> Cases:
        return Cases(self._completions.map(_batches), self._sizes, self._real_count, 1 / self._copies)


def _without_first_fillings(filled: Tables, gap_counts: Array) -> Tables:
    """Return the statistics of variables without parents, less their gaps.

    A gap was filled with the first state or with 0, so either way it has added only to the family's first statistic.
    """
    statistics = filled.statistics.copy()
    starts = filled.layout[:, families.START]
    statistics[starts] = (statistics[starts] - gap_counts).clip(_LEAST_COUNT)
    return replace(filled, statistics=statistics)


def _batches(completions: Sequence[Completion]) -> list[Batch]:
    return [completion.batch for completion in completions]


def _gap_counts(completions: Sequence[Completion]) -> Array:
    return np.asarray(sum(completion.gaps.sum(axis=1) for completion in completions))
