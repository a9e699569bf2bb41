"""A junction tree made for one question, planned and run by the kernels."""

import math
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import accumulate, pairwise, starmap

import numpy as np

from bnet.arrays import Array
from bnet.inference.factor_graph import FactorGraph
from bnet.inference.factors import Factor, folded
from bnet.inference.semirings import SCALED, EvidenceProbability, Underflow
from bnet.kernels import propagation
from bnet.kernels.narrowing import survey
from bnet.kernels.scopes import Scopes, flat_scopes, flat_values, joined_scopes
from bnet.kernels.threads import thread_count

_PRODUCTS_PER_THREAD, _MOST_THREADS = 1_000_000, 8
# A longer run leaves the calling thread free to hear Ctrl-C.
_LONGEST_UNINTERRUPTED = 200_000_000
_NO_VARIABLES = np.zeros(0, np.int64)


class FlatNetwork:
    """A problem's tables in flat arrays, whatever is observed. Their products count `exp(scale)` times."""

    def __init__(self, factor_graph: FactorGraph, scopes: Scopes, values: Array, scale: float = 0) -> None:
        self.factor_graph, self.scopes, self.values, self.scale = factor_graph, scopes, values, scale
        self.supports, self.floors = survey(scopes, values)

    @classmethod
    def of(cls, factor_graph: FactorGraph) -> "FlatNetwork":
        scopes = [factor_graph.scope([*parents, child]) for child, parents in enumerate(factor_graph.parents)]
        values = flat_values([table.floats for table in factor_graph.tables])
        return cls(factor_graph, flat_scopes(scopes, factor_graph.sizes), values)

    def weighed(self, likelihoods: Sequence[Factor]) -> "FlatNetwork":
        """May raise `Underflow`."""
        if not likelihoods:
            return self
        added = [SCALED.load(factor) for factor in folded(likelihoods)]
        scopes = joined_scopes(self.scopes, flat_scopes([each.scope for each in added], self.factor_graph.sizes))
        values = flat_values([self.values, *(each.values for each in added)])
        return FlatNetwork(self.factor_graph, scopes, values, math.fsum(each.scale for each in added))


class JunctionTree:
    """Planned, with nothing large allocated. It gives the targets' joint posterior, or each one's `marginals`."""

    def __init__(self, network: FlatNetwork, known: Mapping[int, int], targets: Sequence[str], marginals: bool) -> None:
        self.network, self.factor_graph, self.marginals = network, network.factor_graph, marginals
        observed, seen = np.array([[*known], [*known.values()]], np.int64)
        self.targets = numbers = [*map(self.factor_graph.numbers.__getitem__, targets)]
        sizes, variables = [*map(self.factor_graph.sizes.__getitem__, numbers)], np.array(numbers, np.int64)
        self.sizes = [1, *sizes] if marginals else [math.prod(sizes)]
        groups = (_NO_VARIABLES, variables) if marginals else (variables, _NO_VARIABLES)
        self.plan = propagation.plan(network.scopes, network.supports, observed, seen, *groups)
        self.work = int(self.plan.products)

    @property
    def order(self) -> list[int]:
        """The variables that are summed out."""
        return [variable for variable in self.plan.order.tolist() if self.marginals or variable not in self.targets]

    @property
    def memory(self) -> int:
        held = self.network.values.nbytes + self.plan.schedule.tables.nbytes
        return held + 8 * (self.plan.room + sum(self.sizes) if self.plan.room else self.work)

    def answer(self) -> tuple[list[Array], EvidenceProbability]:
        """May raise `Underflow`."""
        network, plan, ends = self.network, self.plan, [*accumulate(self.sizes, initial=1)]
        memory, board = np.empty(plan.room), np.zeros(propagation.BOARD_SIZE, np.int64)
        job = plan.schedule, network.values, network.floors[plan.given], np.array(self.sizes), memory, board
        threads = min(self.work // _PRODUCTS_PER_THREAD, thread_count(), _MOST_THREADS)
        if threads < 2 and self.work < _LONGEST_UNINTERRUPTED:
            log_probability = propagation.propagate(*job, 1)
        else:
            pool = ThreadPoolExecutor(threads)
            try:
                for _ in range(threads - 1):
                    pool.submit(propagation.propagate, *job, 0)
                if self.work < _LONGEST_UNINTERRUPTED:
                    log_probability = propagation.propagate(*job, threads)
                else:
                    log_probability = pool.submit(propagation.propagate, *job, threads).result()
            finally:
                board[propagation.STOPPED] = True
                pool.shutdown(wait=False)
        if math.isnan(log_probability):
            raise Underflow
        posteriors = memory[: ends[-1]].copy()
        parts = starmap(slice, pairwise(ends[self.marginals :]))
        return [*map(posteriors.__getitem__, parts)], EvidenceProbability(log_probability + network.scale)
