"""Gibbs sampling in several chains, with errors from the means of long stretches."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

import numpy as np

from bnet.arrays import Array
from bnet.inference.sampling.blocks import SweepBuilder, choose_blocks
from bnet.inference.sampling.importance import AdaptiveImportance
from bnet.inference.sampling.network import Scorer, SplitNetwork
from bnet.inference.sampling.seeds import Seeds
from bnet.inference.sampling.tallies import Summary, Tally, total
from bnet.kernels.gibbs import run_chain
from bnet.kernels.scopes import Scopes, flat_scopes
from bnet.kernels.threads import in_threads

_Result = TypeVar("_Result")

CHAINS = 4
_WARM_UP = 100
_MOST_TRIES_TO_START = 200_000
# Each chain is cut into between this many stretches and twice as many.
_STRETCHES = 8
# The most entries that one round visits, so that it ends soon.
_ENTRIES_IN_A_ROUND = 2**22


class Gibbs:
    """Only the findings' ancestors are in the chains. The other variables are drawn from them afresh."""

    def __init__(self, network: SplitNetwork, seeds: Seeds) -> None:
        factors = [*network.upstream, *network.weights]
        tables = Scorer(factors, network.sizes)
        blocks = choose_blocks(factors, network.sizes)
        builder = SweepBuilder([factor.scope for factor in factors], tables.scopes, blocks)
        self.network, self._sweep, self._downstream = network, builder.sweep, network.drawer([])
        self._chains = [
            (np.resize(tables.logs, builder.room), state, seeds.next()) for state in _starts(network, seeds)
        ]
        sweeps = _ENTRIES_IN_A_ROUND // (len(builder.sweep.maps) + 1)
        self._longest_round = max(1, min(sweeps, self._downstream.batch_size))

    def batches(self, reduce: Callable[[Array, Array], _Result], limit: float) -> Iterator[_Result]:
        """From each chain in turn."""

        def advance(job: tuple[tuple[Array, Array, np.random.Generator], int]) -> _Result:
            (logs, state, rng), count = job
            states = np.zeros((len(state), count), np.int32)
            run_chain(self._sweep, logs, state, states, rng)
            return reduce(self._downstream.complete(states, rng), np.zeros(count))

        done = -_WARM_UP
        while self._chains and (left := max(limit / CHAINS, 2) - done) > 0:
            wanted = -done if done < 0 else max(1, min(limit / CHAINS, max(done, 256)) // (2 * _STRETCHES))
            count = math.ceil(min(wanted, left, self._longest_round))
            results = list(in_threads(advance, [(chain, count) for chain in self._chains]))
            yield from results if done >= 0 else ()
            done += count

    def summaries(self, outcomes: Scopes, limit: float) -> Iterator[Summary]:
        if not self._chains:
            yield Summary.empty(outcomes.offsets[-1] - 1, _MOST_TRIES_TO_START)
        # A chain may be stuck in a variable that nobody asked about, so R-hat looks at them all.
        watched = flat_scopes([*(table.scope[-1:] for table in self.network.upstream), ()], self.network.sizes)
        asked, others = BatchMeans(), BatchMeans()
        batches = self.batches(lambda *batch: (Tally.of(outcomes, *batch), Tally.of(watched, *batch)), limit)
        for round in zip(*[batches] * CHAINS, strict=True):
            asked.add([tallies[0] for tallies in round])
            others.add([tallies[1] for tallies in round])
            if len(asked.stretches) > 1:
                yield asked.summary(max(asked.rhat(), others.rhat()))


def _starts(network: SplitNetwork, seeds: Seeds) -> list[Array]:
    """Possible states that are far apart, so that chains which cannot meet will disagree. There may be none."""
    sampler = AdaptiveImportance(network, seeds)
    batches = sampler.batches(lambda states, logs: states.T[logs > -np.inf], _MOST_TRIES_TO_START)
    found = np.zeros((0, len(network.sizes)), np.int32)
    for batch in batches:
        if len(found := np.concatenate([found, batch])) >= 100:
            break
    upstream = found[:, [table.scope[-1] for table in network.upstream]]
    starts, nearest = [], np.full(len(found), np.inf)
    for _ in range(CHAINS if len(found) else 0):
        starts.append(found[nearest.argmax()].copy())
        nearest = np.minimum(nearest, (upstream != upstream[nearest.argmax()]).sum(axis=1))
    return starts


class BatchMeans:
    """Consecutive stretches, each with a tally for every chain."""

    def __init__(self) -> None:
        self.stretches: list[Sequence[Tally]] = []

    def add(self, round: Sequence[Tally]) -> None:
        self.stretches.append(round)
        if len(self.stretches) > 2 * _STRETCHES:
            lengths = [stretch[0].samples for stretch in self.stretches]
            at = int(np.add(lengths[:-1], lengths[1:]).argmin())
            self.stretches[at : at + 2] = [[*map(Tally.plus, *self.stretches[at : at + 2])]]

    def summary(self, rhat: float) -> Summary:
        whole, sums = total([tally for stretch in self.stretches for tally in stretch]), self._sums()
        units = sums.reshape(-1, sums.shape[-1])
        misses = units[:, :-1] - units[:, -1:] * whole.shares
        variances = np.maximum(
            (misses**2).sum(axis=0) * len(units) / (len(units) - 1) / whole.samples**2, whole.variances
        )
        varied = variances > 0
        ess = whole.samples * (whole.variances[varied] / variances[varied]).min(initial=1)
        return Summary.of(whole, variances, float(ess), rhat)

    def rhat(self) -> float:
        """The largest over the outcomes, with each chain split in halves (Gelman and Rubin)."""
        sums, middle = self._sums(), len(self.stretches) // 2
        halves = np.concatenate([sums[:middle].sum(axis=0), sums[middle:].sum(axis=0)])
        means = halves[:, :-1] / halves[:, -1:]
        within, between = (means * (1 - means)).mean(axis=0), means.var(axis=0, ddof=1)
        with np.errstate(divide="ignore"):
            return math.sqrt(1 + (between[between > 0] / within[between > 0]).max(initial=0))

    def _sums(self) -> Array:
        return np.array([[tally.sums[:, 0] for tally in stretch] for stretch in self.stretches])
