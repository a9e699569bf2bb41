"""What all samplers share: a query's factors in flat arrays, and ancestral sampling from them.

A batch of samples is an array of states with shape (variables, samples).
"""

from collections.abc import Iterable, Sequence
from functools import cached_property

import numpy as np

from bnet.arrays import Array
from bnet.inference.factor_graph import FactorGraph
from bnet.inference.factors import Factor, folded
from bnet.kernels.loading import SAMPLING
from bnet.kernels.scopes import Scopes, flat_scopes, flat_values

# A batch has about this many states, which fit in a core's cache.
_STATES_IN_A_BATCH = 2**19
_SMALLEST_BATCH = 64
_LARGEST_BATCH = 2**15
# What NumPy takes for each axis of each table: for a batch, and for each of its samples.
_SECONDS_PER_AXIS = 4e-6
_SECONDS_PER_STATE = 5e-9


def seconds_in_numpy(scopes: Scopes, count: float) -> float:
    """Return about how long a pass over some tables takes for `count` samples, without the kernels."""
    return (len(scopes.members) + 1) * (_SECONDS_PER_AXIS + count * _SECONDS_PER_STATE)


class AncestralSampler:
    """Draws from CPTs in turn. Each draws the last variable of its scope given the others."""

    def __init__(self, tables: Sequence[Factor], sizes: Sequence[int]) -> None:
        self.tables = tables
        self.sizes = sizes
        self.scopes = flat_scopes([table.scope for table in tables], sizes)
        self._cumulative = flat_values([_cumulative_rows(table.values) for table in tables])

    @property
    def batch_size(self) -> int:
        """The number of samples that are best drawn at once."""
        samples_that_fit = _STATES_IN_A_BATCH // (len(self.sizes) + 1)
        return max(_SMALLEST_BATCH, min(samples_that_fit, _LARGEST_BATCH))

    def draw(self, count: int, rng: np.random.Generator) -> Array:
        """Return a batch of samples. A variable that no table draws is left in state 0."""
        return self.complete(np.zeros((len(self.sizes), count), np.int32), rng)

    def complete(self, states: Array, rng: np.random.Generator) -> Array:
        """Draw the tables' variables into a batch that has the states of the others, and return the batch."""
        sampling = SAMPLING.functions(seconds_in_numpy(self.scopes, states.shape[1]))
        sampling.draw(self.scopes, np.arange(len(self.tables)), self._cumulative, states, rng)
        return states


class LogFactors:
    """The logarithms of some factors, in one flat array."""

    def __init__(self, factors: Sequence[Factor], sizes: Sequence[int]) -> None:
        self.scopes = flat_scopes([factor.scope for factor in factors], sizes)
        self.logs = flat_values([factor.logarithms() for factor in factors])
        self._count = len(factors)

    def log_product(self, states: Array) -> Array:
        """Return the logarithm of the factors' product at each sample of a batch."""
        sampling = SAMPLING.functions(seconds_in_numpy(self.scopes, states.shape[1]))
        return np.asarray(sampling.weigh(self.scopes, np.arange(self._count), self.logs, states))


class SplitNetwork:
    """The factors of a query, split by how the evidence bears on them.

    `upstream` has the CPTs of the evidence's unobserved ancestors, and `downstream` those of the other unobserved
    variables, which can simply be drawn afterwards. Both list parents first. `likelihoods` has the factors that the
    evidence contributes, among them the CPTs of the observed variables.
    """

    def __init__(self, factor_graph: FactorGraph) -> None:
        self.factor_graph = factor_graph
        self.sizes = factor_graph.sizes
        factors = factor_graph.factors()
        unobserved = [variable for variable in range(len(self.sizes)) if variable not in factor_graph.known]
        tables = {variable: factors[variable] for variable in unobserved}
        self.likelihoods = folded([factor for number, factor in enumerate(factors) if number not in tables])

        ancestors = {variable for likelihood in self.likelihoods for variable in likelihood.scope}
        for variable in reversed(unobserved):
            if variable in ancestors:
                ancestors.update(tables[variable].scope)
        self.upstream = [table for variable, table in tables.items() if variable in ancestors]
        self.downstream = [table for variable, table in tables.items() if variable not in ancestors]

    @property
    def posterior_factors(self) -> list[Factor]:
        """The factors whose product is proportional to the posterior of the upstream variables."""
        return [*self.upstream, *self.likelihoods]

    def log_likelihood(self, states: Array) -> Array:
        """Return the logarithm of the probability of the evidence given each sample of a batch."""
        return self._log_likelihoods.log_product(states)

    def ancestral_sampler(self, upstream: Iterable[Factor]) -> AncestralSampler:
        """Return a sampler that draws from these CPTs in place of the upstream ones, and then from the rest."""
        return AncestralSampler([table.in_floats() for table in (*upstream, *self.downstream)], self.sizes)

    @cached_property
    def _log_likelihoods(self) -> LogFactors:
        return LogFactors(self.likelihoods, self.sizes)


def _cumulative_rows(table: Array) -> Array:
    """Return each row's cumulative sums. They end in exactly 1, so a last state of probability 0 is never drawn."""
    sums = table.cumsum(axis=-1)
    totals = sums[..., -1:]
    return np.asarray(sums / np.where(totals > 0, totals, 1))
