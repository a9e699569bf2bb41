"""What all samplers share: a query's factors in flat arrays, and ancestral sampling from them.

A batch of samples is an array of states with shape (variables, samples).
"""

from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import groupby
from typing import Protocol

import numpy as np

from bnet.arrays import Array
from bnet.inference.factor_graph import FactorGraph
from bnet.inference.factors import Factor, folded
from bnet.inference.functions import Function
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


class Draw(Protocol):
    """A way to sample some variables that is not a plain CPT."""

    def fill(self, states: Array, rng: np.random.Generator) -> None:
        """Set its variables in a batch that has the states of those on which they depend."""


class AncestralSampler:
    """Draws from CPTs in turn, and from any other draws among them. A CPT draws the last variable of its scope."""

    def __init__(self, draws: Sequence[Factor | Draw], sizes: Sequence[int]) -> None:
        self.tables: list[Factor] = []
        # The numbers of each run of tables, which one call of the kernel draws, and the other draws between them.
        self._stages: list[Array | Draw] = []
        for _, group in groupby(draws, lambda draw: isinstance(draw, Factor)):
            first = len(self.tables)
            for draw in group:
                if isinstance(draw, Factor):
                    self.tables.append(draw.in_floats())
                else:
                    self._stages.append(draw)
            if len(self.tables) > first:
                self._stages.append(np.arange(first, len(self.tables)))
        self.sizes = sizes
        self.scopes = flat_scopes([table.scope for table in self.tables], sizes)
        self._cumulative = flat_values([cumulative_rows(table.values) for table in self.tables])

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
        for stage in self._stages:
            if isinstance(stage, np.ndarray):
                sampling.draw(self.scopes, stage, self._cumulative, states, rng)
            else:
                stage.fill(states, rng)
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

    Unless they are wanted `in_full`, the large deterministic CPTs are functions. Those of the evidence's ancestors are
    kept apart from `upstream`, as the `upstream_functions`.
    """

    def __init__(self, factor_graph: FactorGraph, *, in_full: bool = False) -> None:
        self.factor_graph = factor_graph
        self.sizes = factor_graph.sizes
        factors, functions = (factor_graph.factors(), []) if in_full else factor_graph.factors_and_functions()
        unobserved = [variable for variable in range(len(self.sizes)) if variable not in factor_graph.known]
        tables: dict[int, Factor | Function] = {variable: factors[variable] for variable in unobserved}
        tables.update((function.child, function) for function in functions)
        self.likelihoods = folded([factor for number, factor in enumerate(factors) if number not in tables])

        ancestors = {variable for likelihood in self.likelihoods for variable in likelihood.scope}
        for variable in reversed(unobserved):
            if variable in ancestors:
                ancestors.update(tables[variable].scope)
        upstream = [table for variable, table in tables.items() if variable in ancestors]
        self.upstream = [table for table in upstream if isinstance(table, Factor)]
        self.upstream_functions = [table for table in upstream if isinstance(table, Function)]
        self.has_functions = bool(functions) or factor_graph.needs_functions
        self.downstream = [table for variable, table in tables.items() if variable not in ancestors]

    @property
    def posterior_factors(self) -> list[Factor]:
        """The factors whose product, with the functions, is proportional to the posterior of the upstream variables."""
        return [*self.upstream, *self.likelihoods]

    def log_likelihood(self, states: Array) -> Array:
        """Return the logarithm of the probability of the evidence given each sample of a batch."""
        return self._log_likelihoods.log_product(states)

    def ancestral_sampler(self, upstream: Iterable[Factor]) -> AncestralSampler:
        """Return a sampler that draws from these CPTs in place of the upstream ones, and then from the rest."""
        return self.sampler_after(self.with_functions(upstream))

    def with_functions(self, upstream: Iterable[Factor]) -> list[Factor | Function]:
        """Return some CPTs of the upstream variables together with the upstream functions, parents first."""
        tables: list[Factor | Function] = [*upstream, *self.upstream_functions]
        return sorted(tables, key=lambda table: table.scope[-1])

    def sampler_after(self, draws: Iterable[Factor | Draw]) -> AncestralSampler:
        """Return a sampler that makes some draws, and then draws the downstream variables."""
        return AncestralSampler([*draws, *self.downstream], self.sizes)

    @cached_property
    def _log_likelihoods(self) -> LogFactors:
        return LogFactors(self.likelihoods, self.sizes)


def cumulative_rows(table: Array) -> Array:
    """Return each row's cumulative sums. They end in exactly 1, so a last state of probability 0 is never drawn."""
    sums = table.cumsum(axis=-1)
    totals = sums[..., -1:]
    return np.asarray(sums / np.where(totals > 0, totals, 1))
