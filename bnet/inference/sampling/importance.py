"""The samplers whose samples are independent: rejection, likelihood weighting and adaptive importance sampling."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import NamedTuple, TypeVar

import numpy as np

from bnet.arrays import Array
from bnet.inference.sampling.network import SplitNetwork, seconds_in_numpy
from bnet.inference.sampling.proposal import Proposal
from bnet.inference.sampling.seeds import Seeds
from bnet.inference.sampling.tallies import UNSEEN_COUNT, Summary, Tally
from bnet.kernels.loading import SAMPLING
from bnet.kernels.scopes import Scopes
from bnet.kernels.threads import in_threads

_Result = TypeVar("_Result")

FIRST_BATCH = 100
_PILOT_SAMPLES = 500
# Larger weights are capped, so that their squares stay within the range of floats.
_LARGEST_LOG_WEIGHT = 300
# The numbers of samples from which a proposal learns, round by round.
_ADAPTATION_ROUNDS = (2000, 4000)
_MOST_BATCHES_IN_A_ROUND = 4


class Pilot(NamedTuple):
    """Samples from near the posterior, with those that a sampler would weigh most coming first."""

    # Each sample's share of the posterior.
    shares: Array
    # The weight that the sampler would give each sample, divided by its mean weight.
    relative_weights: Array

    @classmethod
    def of(cls, shares: Array, log_relative_weights: Array) -> "Pilot":
        """Return the pilot of samples in any order."""
        heaviest_first = log_relative_weights.argsort()[::-1]
        relative_weights = np.exp(np.minimum(log_relative_weights[heaviest_first], _LARGEST_LOG_WEIGHT))
        return cls(shares[heaviest_first], relative_weights)


class WeightingSampler(ABC):
    """A sampler whose samples have weights. Unless a subclass summarises them otherwise, they are independent."""

    @abstractmethod
    def batches(self, reduce: Callable[[Array, Array], _Result], limit: float) -> Iterator[_Result]:
        """Draw up to `limit` samples, and yield `reduce(states, log_weights)` for each batch in order."""

    @cached_property
    def pilot(self) -> Pilot | None:
        """A run that shows what large weights its own samples may have missed, if it has one."""
        return None

    def summarise(self, tally: Tally) -> Summary:
        """Return the estimates and errors of a tally in which some sample has weight."""
        if self.pilot is None:
            return Summary.of(tally, tally.variances, tally.variance_of_mean, tally.ess)
        shares, relative_weights = self.pilot
        ess = min(tally.ess, tally.samples / float(shares @ relative_weights))
        # What the run may have missed of the heaviest samples: a few of them, but no more than there are.
        missed = np.minimum(shares.cumsum(), UNSEEN_COUNT * relative_weights / tally.samples).max()
        inflation = tally.ess / max(ess, 1)

        def variance_of_mean(values: Array) -> float:
            return tally.variance_of_mean(values) * inflation

        return Summary.of(tally, tally.variances * inflation, variance_of_mean, ess, missed=missed)

    def summaries(self, outcomes: Scopes, limit: float) -> Iterator[Summary]:
        """Yield the estimates from all the samples so far, after each batch."""
        tally = None
        for batch in self.batches(lambda states, log_weights: Tally.of(outcomes, states, log_weights), limit):
            tally = batch if tally is None else tally.plus(batch)
            if tally.ess > 0:
                yield self.summarise(tally)
            else:
                yield Summary.empty(len(tally.sums) - 1, tally.samples)


class IndependentSampler(WeightingSampler):
    """Importance sampling of discrete variables. By default, it draws from the prior and weighs by the likelihood."""

    def __init__(self, network: SplitNetwork, seeds: Seeds) -> None:
        self.network = network
        self.seeds = seeds
        self.sampler = network.ancestral_sampler(network.upstream)

    def draw(self, count: int, rng: np.random.Generator) -> tuple[Array, Array]:
        """Return states of shape (variables, count), and the logarithm of each sample's weight."""
        states = self.sampler.draw(count, rng)
        return states, self.network.log_likelihood(states)

    def batches(self, reduce: Callable[[Array, Array], _Result], limit: float) -> Iterator[_Result]:
        def draw_and_reduce(job: tuple[int, np.random.Generator]) -> _Result:
            count, rng = job
            return reduce(*self.draw(count, rng))

        jobs = self.seeds.child().batches(limit, FIRST_BATCH, self.sampler.batch_size)
        return in_threads(draw_and_reduce, jobs)

    def expect(self, samples: float) -> None:
        """Turn to the kernels at once if so many samples repay them."""
        SAMPLING.expect(seconds_in_numpy(self.sampler.scopes, samples))


class Rejection(IndependentSampler):
    """Rejection sampling draws every variable, and keeps the samples that agree with the evidence."""

    def __init__(self, network: SplitNetwork, seeds: Seeds) -> None:
        super().__init__(network, seeds)
        log_peaks = [float(factor.values.max()) for factor in network.factor_graph.likelihoods]
        self._log_bound = sum(peak for peak in log_peaks if peak > -math.inf)

    def draw(self, count: int, rng: np.random.Generator) -> tuple[Array, Array]:
        states, log_likelihoods = super().draw(count, rng)
        is_accepted = rng.random(count) < np.exp(log_likelihoods - self._log_bound)
        return states, np.where(is_accepted, self._log_bound, -np.inf)


class LikelihoodWeighting(IndependentSampler):
    """Likelihood weighting draws the unobserved variables, and weights each sample by the evidence."""

    @cached_property
    def pilot(self) -> Pilot | None:
        """The pilot run, unless all weights are equal or none of its samples agreed with the evidence."""
        if not self.network.upstream:
            return None
        states, log_weights = Proposal(self.network).draw(_PILOT_SAMPLES, self.seeds.next())
        log_total = np.logaddexp.reduce(log_weights)
        if log_total == -math.inf:
            return None
        log_relative = self.network.log_likelihood(states) - log_total + math.log(_PILOT_SAMPLES)
        return Pilot.of(np.exp(log_weights - log_total), log_relative)


class AdaptiveImportance(IndependentSampler):
    """Importance sampling from a proposal that first learns from samples of its own, which are then discarded."""

    def __init__(self, network: SplitNetwork, seeds: Seeds) -> None:
        self.network = network
        self.seeds = seeds
        self.proposal = Proposal(network)
        if network.upstream:
            most_samples = _MOST_BATCHES_IN_A_ROUND * self.proposal.sampler.batch_size
            for count in _ADAPTATION_ROUNDS:
                self.proposal = self.proposal.adapted(min(count, most_samples), seeds)
        self.sampler = self.proposal.sampler

    def draw(self, count: int, rng: np.random.Generator) -> tuple[Array, Array]:
        return self.proposal.draw(count, rng)
