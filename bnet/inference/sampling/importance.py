"""The samplers whose samples are independent: rejection, likelihood weighting and adaptive importance."""

import math
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import TypeVar

import numpy as np

from bnet.arrays import Array
from bnet.inference.sampling.network import SplitNetwork
from bnet.inference.sampling.proposal import Proposal
from bnet.inference.sampling.seeds import Seeds
from bnet.inference.sampling.tallies import UNSEEN, Summary, Tally
from bnet.kernels.scopes import Scopes
from bnet.kernels.threads import in_threads

_Result = TypeVar("_Result")

_FIRST_BATCH = 100
_PILOT_SAMPLES = 500
_TRIALS = (2000, 4000)


class IndependentSampler:
    def __init__(self, network: SplitNetwork, seeds: Seeds) -> None:
        self.network, self.seeds, self.drawer = network, seeds, network.drawer(network.upstream)

    def draw(self, count: int, rng: np.random.Generator) -> tuple[Array, Array]:
        """Samples, and the logarithms of their weights."""
        states = self.drawer.draw(count, rng)
        return states, self.network.scorer.score(states)

    def judge(self, tally: Tally) -> Summary:
        return Summary.of(tally, tally.variances, tally.ess)

    def batches(self, reduce: Callable[[Array, Array], _Result], limit: float) -> Iterator[_Result]:
        jobs = self.seeds.child().batches(limit, _FIRST_BATCH, self.drawer.batch_size)
        return in_threads(lambda job: reduce(*self.draw(*job)), jobs)

    def summaries(self, outcomes: Scopes, limit: float) -> Iterator[Summary]:
        tally = None
        for batch in self.batches(lambda states, logs: Tally.of(outcomes, states, logs), limit):
            tally = tally.plus(batch) if tally else batch
            yield self.judge(tally) if tally.ess else Summary.empty(len(tally.sums) - 1, tally.samples)


class Rejection(IndependentSampler):
    """A sample is kept with the probability that drawing the observed variables too would give the findings."""

    def __init__(self, network: SplitNetwork, seeds: Seeds) -> None:
        super().__init__(network, seeds)
        peaks = [float(factor.values.max()) for factor in network.factor_graph.likelihoods]
        self._log_peak = sum(peak for peak in peaks if peak > -math.inf)

    def draw(self, count: int, rng: np.random.Generator) -> tuple[Array, Array]:
        states, logs = super().draw(count, rng)
        return states, np.where(rng.random(count) < np.exp(logs - self._log_peak), self._log_peak, -np.inf)


class LikelihoodWeighting(IndependentSampler):
    """The weights that were seen cannot tell of large ones that were not, but a guided pilot finds them."""

    def judge(self, tally: Tally) -> Summary:
        if self._pilot is None:
            return super().judge(tally)
        shares, weights = self._pilot
        ess = min(tally.ess, tally.samples / float(shares @ weights))
        # What the run may have missed of the heaviest samples: a few of them, but no more than there are.
        missed = np.minimum(shares.cumsum(), UNSEEN * weights / tally.samples).max()
        return Summary.of(tally, tally.variances * tally.ess / max(ess, 1) + missed**2, ess)

    @cached_property
    def _pilot(self) -> tuple[Array, Array] | None:
        """Samples' shares of the posterior, and their weights over the mean weight. The heaviest are first."""
        if not self.network.upstream:
            return None
        states, logs = Proposal(self.network).draw(_PILOT_SAMPLES, self.seeds.next())
        total = np.logaddexp.reduce(logs)
        if total == -math.inf:
            return None
        weights = self.network.scorer.score(states) - total + math.log(_PILOT_SAMPLES)
        order = weights.argsort()[::-1]
        return np.exp(logs - total)[order], np.exp(np.minimum(weights[order], 300))


class AdaptiveImportance(IndependentSampler):
    def __init__(self, network: SplitNetwork, seeds: Seeds) -> None:
        self.network, self.seeds, self.guide = network, seeds, Proposal(network)
        for count in _TRIALS if network.upstream else ():
            self.guide = self.guide.adapted(min(count, 4 * self.guide.drawer.batch_size), seeds)
        self.drawer = self.guide.drawer

    def draw(self, count: int, rng: np.random.Generator) -> tuple[Array, Array]:
        return self.guide.draw(count, rng)
