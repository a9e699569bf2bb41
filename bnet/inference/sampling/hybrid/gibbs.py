"""Gibbs sampling of a hybrid network, with errors from how far its many chains differ."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

import numpy as np

from bnet.arrays import Array
from bnet.inference.sampling.hybrid.chains import Chains
from bnet.inference.sampling.hybrid.network import HybridNetwork
from bnet.inference.sampling.hybrid.passes import Batch, Pass
from bnet.inference.sampling.hybrid.samplers import HybridSampler
from bnet.inference.sampling.seeds import Seeds
from bnet.inference.sampling.tallies import Summary, Tally

_Result = TypeVar("_Result")

_CHAINS = 32
_BURN_IN_SWEEPS = 300
# The chains start from the heaviest of this many samples.
_CANDIDATE_STARTS = 4000
# The first round has so many sweeps, and no round moves more nodes than the second number.
_FIRST_ROUND, _MOVES_IN_A_ROUND = 4, 2000
# Each chain is cut into at most this many batches.
_MOST_BATCHES = 16


class HybridGibbs(HybridSampler):
    """The chains run over the evidence's ancestors, and the other variables are drawn afresh for each sample.

    Every estimate gets the effective sample size of the variable that mixes worst, whether it was asked about or not.
    """

    def __init__(
        self,
        network: HybridNetwork,
        discrete: Sequence[str],
        continuous: Sequence[str],
        seeds: Seeds,
        is_out_of_time: Callable[[], bool],
    ) -> None:
        super().__init__(network, discrete, continuous, "gibbs", seeds)
        self._is_out_of_time = is_out_of_time
        # For each batch of sweeps: their count, and the sums of what is monitored, as (2, chains, numbers).
        self._batches: list[tuple[int, Array]] = []
        self._centres: Array | None = None
        self._log_likelihood = math.nan

    def reduced(self, reduce: Callable[[Batch], _Result], limit: float) -> Iterator[_Result]:
        rng = self.seeds.next()
        starts = self._starts(rng)
        if not len(starts.log_ratios):
            yield reduce(starts)
            return
        heaviest_first = starts.log_weights.argsort()[::-1]
        chains = Chains(self.network, starts.take(np.resize(heaviest_first, _CHAINS)))
        if chains.random:
            self._burn_in(chains, rng)
        longest_round = max(1, min(_MOVES_IN_A_ROUND // (len(chains.random) + 1), self.batch_size // _CHAINS))
        done, length = 0, max(limit / _CHAINS, 2)
        while done < length:
            sweeps = math.ceil(min(max(_FIRST_ROUND, done // 4), longest_round, length - done))
            yield reduce(self._round(chains, sweeps, rng))
            done += sweeps

    def summarise(self, tally: Tally) -> Summary:
        lengths, sums = zip(*self._batches, strict=True)
        middle = max(len(lengths) // 2, 1)
        halves = [
            sum(sums[part]) / sum(lengths[part]) for part in (slice(middle), slice(middle, None)) if lengths[part]
        ]
        means, squares = np.concatenate(halves, axis=1)
        # Gelman and Rubin's split R-hat.
        within, between = np.maximum(squares - means**2, 0).mean(axis=0), means.var(axis=0, ddof=1)
        differs = between > 1e-20 * squares.mean(axis=0)
        with np.errstate(divide="ignore"):
            rhat = math.sqrt(1 + (between[differs] / within[differs]).max(initial=0))
        of_whole_chains = (np.sum(sums, axis=0)[0] / sum(lengths)).var(axis=0, ddof=1)
        inflation = float((sum(lengths) * of_whole_chains[differs] / (within + between)[differs]).max(initial=1))

        def variance_of_mean(values: Array) -> float:
            return tally.variance_of_mean(values) * inflation

        summary = Summary.of(tally, tally.variances * inflation, variance_of_mean, tally.ess / inflation, rhat=rhat)
        # Chains cannot tell how probable their evidence is, but its likelihood shows whether floats can hold it.
        return summary._replace(log_evidence=self._log_likelihood)

    def _burn_in(self, chains: Chains, rng: np.random.Generator) -> None:
        for _ in range(_BURN_IN_SWEEPS):
            chains.sweep(rng, is_tuning=True)
            if self._is_out_of_time():
                return

    def _starts(self, rng: np.random.Generator) -> Batch:
        """Return samples that agree with the evidence: from the prior, so that they lie far apart, if enough do."""
        nodes = self.network.nodes
        needed = {*self._pass.kept, *(parent for node in nodes for parent in node.parents)}
        upstream = [each for each in range(self.network.upstream_count) if each in needed or nodes[each].likelihood]
        count = max(min(_CANDIDATE_STARTS, self.network.batch_size(upstream)), _CHAINS)
        starts = Pass(self.network, upstream, only_upstream=True).draw(count, rng)
        if len(starts.log_ratios) >= _CHAINS:
            return starts
        guides = self._adaptation.best
        guided = Pass(self.network, upstream, guides, only_upstream=True).draw(count, rng)
        return max(starts, guided, key=lambda batch: len(batch.log_ratios))

    def _round(self, chains: Chains, sweeps: int, rng: np.random.Generator) -> Batch:
        """Return the samples of some sweeps, and note how the chains fared in them."""
        states = []
        for _ in range(sweeps):
            chains.sweep(rng)
            states.append(dict(chains.values))
        self._log_likelihood = float(chains.log_likelihoods.max())
        upstream = {number: np.concatenate([each[number] for each in states]) for number in chains.values}
        monitored = [upstream[number] for number in chains.random]
        batch = self._pass.complete(upstream, sweeps * _CHAINS, rng)
        monitored += [batch.values[number].T for number in [*self._discrete, *self._continuous]]
        self._peaks.add(batch)
        self._note(np.vstack([np.zeros(batch.drawn), *monitored]).T.reshape(sweeps, _CHAINS, -1))
        return batch

    def _note(self, values: Array) -> None:
        """Add a batch of values, as (sweeps, chains, numbers). Their distances from the middle are monitored too."""
        if self._centres is None:
            self._centres = np.median(values, axis=(0, 1))
        offsets = values - self._centres
        monitored = np.concatenate([offsets, abs(offsets)], axis=2)
        self._batches.append((len(values), np.stack([monitored.sum(axis=0), np.square(monitored).sum(axis=0)])))
        if len(self._batches) > _MOST_BATCHES:
            lengths = [length for length, _ in self._batches]
            first = int(np.add(lengths[:-1], lengths[1:]).argmin())
            (_, earlier), (_, later) = self._batches[first], self._batches.pop(first + 1)
            self._batches[first] = lengths[first] + lengths[first + 1], earlier + later
