"""A question's tables in flat arrays, and drawing from them in order."""

from collections.abc import Iterable, Sequence
from functools import cached_property

import numpy as np

from bnet.arrays import Array
from bnet.inference.factor_graph import FactorGraph
from bnet.inference.factors import Factor, folded
from bnet.kernels import sampling
from bnet.kernels.scopes import flat_scopes, flat_values

# A batch has about this many states, which fit in a core's cache.
_STATES_IN_A_BATCH = 2**19


class AncestralSampler:
    """Each table, in turn, draws the last variable of its scope given the others."""

    def __init__(self, tables: Sequence[Factor], sizes: Sequence[int]) -> None:
        self.tables, self.sizes = tables, sizes
        self.scopes = flat_scopes([table.scope for table in tables], sizes)
        self._reach = flat_values([_running_shares(table.values) for table in tables])

    @property
    def batch_size(self) -> int:
        return max(64, min(_STATES_IN_A_BATCH // (len(self.sizes) + 1), 2**15))

    def draw(self, count: int, rng: np.random.Generator) -> Array:
        return self.complete(np.zeros((len(self.sizes), count), np.int32), rng)

    def complete(self, states: Array, rng: np.random.Generator) -> Array:
        sampling.draw(self.scopes, np.arange(len(self.tables)), self._reach, states, rng)
        return states


class Scorer:
    """The sum of the logarithms that some factors give each sample."""

    def __init__(self, factors: Sequence[Factor], sizes: Sequence[int]) -> None:
        self.scopes = flat_scopes([factor.scope for factor in factors], sizes)
        self.logs = flat_values([factor.logarithms() for factor in factors])

    def score(self, states: Array) -> Array:
        return sampling.weigh(self.scopes, np.arange(len(self.scopes.starts) - 1), self.logs, states)


class SplitNetwork:
    """The tables of the unobserved variables, split by whether the findings bear on them.

    `upstream` are those of the findings' ancestors. The others, `downstream`, can simply be drawn after them.
    `weights` are what the findings say.
    """

    def __init__(self, factor_graph: FactorGraph) -> None:
        self.factor_graph, self.sizes, factors = factor_graph, factor_graph.sizes, factor_graph.factors()
        tables = {v: factors[v] for v in range(len(factor_graph.tables)) if v not in factor_graph.known}
        self.weights = folded([factor for number, factor in enumerate(factors) if number not in tables])
        above = {variable for weight in self.weights for variable in weight.scope}
        for variable in reversed(tables):
            above.update(tables[variable].scope if variable in above else ())
        self.upstream = [table for variable, table in tables.items() if variable in above]
        self.downstream = [table for variable, table in tables.items() if variable not in above]

    @cached_property
    def scorer(self) -> Scorer:
        return Scorer(self.weights, self.sizes)

    def drawer(self, upstream: Iterable[Factor]) -> AncestralSampler:
        return AncestralSampler([*upstream, *self.downstream], self.sizes)


def _running_shares(table: Array) -> Array:
    """Each row ends in exactly 1, so that a last state of probability 0 is never drawn."""
    sums = table.cumsum(axis=-1)
    return np.asarray(sums / np.where(sums[..., -1:] > 0, sums[..., -1:], 1))
