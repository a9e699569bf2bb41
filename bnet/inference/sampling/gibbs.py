"""Blocked Gibbs sampling in several chains, with errors by the method of batch means."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, partial
from typing import NamedTuple, TypeVar

import numpy as np

from bnet.arrays import Array
from bnet.errors import TooLarge
from bnet.inference.outliers import warn_if_imprecise
from bnet.inference.sampling.blocks import SweepBuilder, choose_blocks
from bnet.inference.sampling.importance import AdaptiveImportance, IndependentSampler
from bnet.inference.sampling.network import LogFactors, SplitNetwork
from bnet.inference.sampling.posterior import posterior_draws
from bnet.inference.sampling.seeds import Seeds
from bnet.inference.sampling.tallies import Summary, Tally, outcome_scopes, total
from bnet.kernels.loading import GIBBS, imported
from bnet.kernels.numpy_gibbs import MemoisedSweep
from bnet.kernels.scopes import Scopes
from bnet.kernels.threads import in_threads, one_ahead

_Result = TypeVar("_Result")

_CHAINS = 4
_BURN_IN_SWEEPS = 100
# The chains start from the most scattered of this many possible states, if these are found in so many tries.
_CANDIDATE_STARTS = 100
_MOST_TRIES_TO_START = 200_000
# Each chain is cut into at most this many batches.
_MOST_BATCHES = 16
# The first rounds are sized for a chain of this many sweeps. Later ones grow with the chain.
_FIRST_CHAIN_LENGTH = 256
# The most entries that one round visits, so that it ends soon.
_ENTRIES_IN_A_ROUND = 2**22


class _Chain(NamedTuple):
    """What one Markov chain changes as it runs."""

    # The logarithms of the factors, and then room for the kernel to work in.
    workspace: Array
    state: Array
    rng: np.random.Generator


class SingleBlock(IndependentSampler):
    """Gibbs sampling with all the evidence's ancestors in one block, which makes its samples exact and independent."""

    def __init__(self, network: SplitNetwork, seeds: Seeds, memory_limit: int) -> None:
        self.network = network
        self.seeds = seeds
        self.sampler = network.sampler_after(posterior_draws(network, memory_limit))

    def draw(self, count: int, rng: np.random.Generator) -> tuple[Array, Array]:
        states = self.sampler.draw(count, rng)
        # Only impossible evidence gives samples that disagree with it.
        return states, np.where(self.network.log_likelihood(states) > -np.inf, 0, -np.inf)


def gibbs_sampler(network: SplitNetwork, seeds: Seeds, memory_limit: int) -> "Gibbs | SingleBlock":
    """Return a Gibbs sampler. Small blocks could not move a partial sum, so with functions it tries a single one."""
    if not network.upstream_functions:
        return Gibbs(network, seeds)
    try:
        return SingleBlock(network, seeds, memory_limit)
    except TooLarge:
        if network.factor_graph.needs_functions:
            raise
    return Gibbs(SplitNetwork(network.factor_graph, in_full=True), seeds)


class Gibbs:
    """Gibbs sampling of the evidence's ancestors. The other variables are drawn afresh for each sample.

    The chains advance side by side, in rounds of some sweeps each. Each sweep gives one sample.
    """

    def __init__(self, network: SplitNetwork, seeds: Seeds) -> None:
        self.network = network
        factors = network.posterior_factors
        flat = LogFactors(factors, network.sizes)
        blocks = choose_blocks(factors, network.sizes)
        builder = SweepBuilder([factor.scope for factor in factors], flat.scopes, blocks)
        self._sweep = builder.sweep
        self._logs = np.resize(flat.logs, builder.array_size)
        self._sweeps_without_kernels = 0
        self._downstream = network.sampler_after([])
        self._chains = [_Chain(self._logs.copy(), state, seeds.next()) for state in _starting_states(network, seeds)]
        sweeps_in_a_round = _ENTRIES_IN_A_ROUND // (len(self._sweep.maps) + 1)
        self._longest_round = max(1, min(sweeps_in_a_round, self._downstream.batch_size))

    def expect(self, samples: float) -> None:
        """Turn to the kernels at once if so many samples repay them."""
        if not GIBBS.is_due:
            GIBBS.expect(self._memoised.seconds(_CHAINS * _BURN_IN_SWEEPS + samples))

    def batches(self, reduce: Callable[[Array, Array], _Result], limit: float) -> Iterator[_Result]:
        """Draw about `limit` samples, and yield `reduce(states, log_weights)` for each chain in each round."""
        for results in self._rounds(reduce, limit):
            yield from results

    def summaries(self, outcomes: Scopes, limit: float) -> Iterator[Summary]:
        """Yield the estimates from all the samples so far, after each round but the first."""
        if not self._chains:
            yield Summary.empty(outcomes.offsets[-1] - 1, _MOST_TRIES_TO_START)
            return
        # A chain may be stuck in a variable that nobody asked about, so R-hat looks at them all.
        monitored = outcome_scopes([table.scope[-1:] for table in self.network.upstream], self.network.sizes)

        def tally(states: Array, log_weights: Array) -> tuple[Tally, Tally]:
            return Tally.of(outcomes, states, log_weights), Tally.of(monitored, states, log_weights)

        outcome_means, monitored_means = BatchMeans(), BatchMeans()
        # The kernel runs the next round while this one is summarised.
        for results in one_ahead(self._rounds(tally, limit), lambda _: GIBBS.is_due):
            outcome_tallies, monitored_tallies = zip(*results, strict=True)
            outcome_means.add(outcome_tallies)
            monitored_means.add(monitored_tallies)
            if len(outcome_means.batches) > 1:
                yield outcome_means.summary(max(outcome_means.rhat(), monitored_means.rhat()))

    def _rounds(self, reduce: Callable[[Array, Array], _Result], limit: float) -> Iterator[list[_Result]]:
        """Burn the chains in, and then yield for each round what `reduce` makes of each chain's samples."""
        if not self._chains:
            return

        def advance(chain: _Chain, sweeps: int, uses_kernel: bool) -> _Result:
            states = np.zeros((len(chain.state), sweeps), np.int32)
            if uses_kernel:
                imported("gibbs").run_chain(self._sweep, chain.workspace, chain.state, states, chain.rng)
            else:
                self._memoised.run_chain(chain.state, states, chain.rng)
            return reduce(self._downstream.complete(states, chain.rng), np.zeros(sweeps))

        def run_round(sweeps: int) -> list[_Result]:
            uses_kernel = self._chooses_kernel(_CHAINS * sweeps)
            job = partial(advance, sweeps=sweeps, uses_kernel=uses_kernel)
            return list(in_threads(job, self._chains) if uses_kernel else map(job, self._chains))

        for done in range(0, _BURN_IN_SWEEPS, self._longest_round):
            run_round(min(_BURN_IN_SWEEPS - done, self._longest_round))
        burnt_in = np.stack([chain.state for chain in self._chains], axis=1)
        warn_if_imprecise(float(self.network.log_likelihood(burnt_in).max()))

        # R-hat splits each chain in two, so it needs two sweeps.
        chain_length = max(limit / _CHAINS, 2)
        done = 0
        while done < chain_length:
            planned_length = min(chain_length, max(done, _FIRST_CHAIN_LENGTH))
            batch_length = max(1, planned_length // _MOST_BATCHES)
            sweeps = math.ceil(min(batch_length, chain_length - done, self._longest_round))
            yield run_round(sweeps)
            done += sweeps

    def _chooses_kernel(self, sweeps: int) -> bool:
        """Return whether the next so many sweeps are to run in the kernel."""
        if GIBBS.expect(0):
            return True
        done = self._sweeps_without_kernels
        self._sweeps_without_kernels += sweeps
        return GIBBS.choose(self._memoised.seconds(done + sweeps) - self._memoised.seconds(done))

    @cached_property
    def _memoised(self) -> MemoisedSweep:
        return MemoisedSweep(self._sweep, self._logs, self.network.sizes)


def _starting_states(network: SplitNetwork, seeds: Seeds) -> list[Array]:
    """Return a possible state for each chain, or none at all if importance sampling finds none.

    They are far apart, by farthest-first traversal, so that chains which cannot meet will disagree.
    """

    def possible_samples(states: Array, log_weights: Array) -> Array:
        return np.asarray(states.T[log_weights > -np.inf])

    candidates = np.zeros((0, len(network.sizes)), np.int32)
    for batch in AdaptiveImportance(network, seeds).batches(possible_samples, _MOST_TRIES_TO_START):
        candidates = np.concatenate([candidates, batch])
        if len(candidates) >= _CANDIDATE_STARTS:
            break
    if len(candidates) == 0:
        return []

    upstream_states = candidates[:, [table.scope[-1] for table in network.upstream]]
    distance_to_starts = np.full(len(candidates), np.inf)
    starts = []
    for _ in range(_CHAINS):
        farthest = distance_to_starts.argmax()
        starts.append(candidates[farthest].copy())
        hamming_distances = (upstream_states != upstream_states[farthest]).sum(axis=1)
        distance_to_starts = np.minimum(distance_to_starts, hamming_distances)
    return starts


class BatchMeans:
    """The chains, cut into consecutive batches that are long enough to be nearly independent.

    Each of the `batches` has a tally for every chain.
    """

    def __init__(self) -> None:
        self.batches: list[Sequence[Tally]] = []

    def add(self, tallies: Sequence[Tally]) -> None:
        """Add a batch. If there are then too many, merge the two neighbours that are shortest together."""
        self.batches.append(tallies)
        if len(self.batches) > _MOST_BATCHES:
            lengths = [batch[0].samples for batch in self.batches]
            first = int(np.add(lengths[:-1], lengths[1:]).argmin())
            earlier, later = self.batches[first], self.batches.pop(first + 1)
            self.batches[first] = [a.plus(b) for a, b in zip(earlier, later, strict=True)]

    def summary(self, rhat: float) -> Summary:
        """Return the estimates, with errors from the spread of the batches.

        No error is smaller than independent samples would give. The effective sample size is the worst outcome's.
        """
        whole = total([tally for batch in self.batches for tally in batch])
        counts = self._counts().reshape(-1, len(whole.sums))
        outcome_counts, lengths = counts[:, :-1], counts[:, -1:]
        residuals = outcome_counts - lengths * whole.probabilities

        def of_batches(residuals: Array) -> Array:
            return np.asarray((residuals**2).sum(axis=0) * len(residuals) / (len(residuals) - 1) / whole.samples**2)

        independent_variances = whole.variances
        variances = np.maximum(of_batches(residuals), independent_variances)
        varies = variances > 0
        efficiency = (independent_variances[varies] / variances[varies]).min(initial=1)

        def variance_of_mean(values: Array) -> float:
            deviations = values - whole.probabilities @ values
            return max(float(of_batches(residuals @ deviations)), whole.variance_of_mean(values))

        return Summary.of(whole, variances, variance_of_mean, float(whole.samples * efficiency), rhat=rhat)

    def rhat(self) -> float:
        """Return the largest split R-hat (Gelman and Rubin) of any outcome."""
        counts = self._counts()
        middle = len(self.batches) // 2
        half_chains = np.concatenate([counts[:middle].sum(axis=0), counts[middle:].sum(axis=0)])
        means = half_chains[:, :-1] / half_chains[:, -1:]
        within = (means * (1 - means)).mean(axis=0)
        between = means.var(axis=0, ddof=1)
        differs = between > 0
        with np.errstate(divide="ignore"):
            return math.sqrt(1 + (between[differs] / within[differs]).max(initial=0))

    def _counts(self) -> Array:
        """Return counts of shape (batches, chains, outcomes + 1). The last of each row is the number of samples."""
        return np.array([[tally.sums[:, 0] for tally in batch] for batch in self.batches])
