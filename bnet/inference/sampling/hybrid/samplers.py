"""Rejection sampling, likelihood weighting and adaptive importance sampling of a hybrid network."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import TypeVar

import numpy as np

from bnet.arrays import Array
from bnet.errors import QueryError
from bnet.inference.sampling.hybrid.network import HybridNetwork
from bnet.inference.sampling.hybrid.passes import Batch, Guide, Pass
from bnet.inference.sampling.hybrid.peaks import Peaks
from bnet.inference.sampling.hybrid.proposal import Adaptation
from bnet.inference.sampling.hybrid.rare import PILOT_SAMPLES, RareCases, guides_to_rare_cases
from bnet.inference.sampling.importance import FIRST_BATCH, Pilot, WeightingSampler
from bnet.inference.sampling.seeds import Seeds
from bnet.kernels.threads import in_threads

_Result = TypeVar("_Result")

_ROUNDS_FOR_A_PILOT, _ROUNDS_TO_ADAPT = 6, 60
# The work on each node takes about as long for one sample as for this many.
_SAMPLES_FOR_FREE = 1000
_FEWEST_NODES_FOR_LONG_BATCHES = 100
# A proposal is poor if it leaves a smaller share of its samples effective.
_POOR_SHARE = 0.1


class HybridSampler(WeightingSampler):
    """Samples by one of those three methods. The rows of its states are those of the `discrete` targets, in order."""

    def __init__(
        self, network: HybridNetwork, discrete: Sequence[str], continuous: Sequence[str], method: str, seeds: Seeds
    ) -> None:
        self.network, self.seeds, self._method = network, seeds, method
        self._seeds_to_adapt = seeds.child()
        self._seeds_to_check = self._seeds_to_adapt.child()
        self._discrete, self._continuous = ([network.numbers[name] for name in each] for each in (discrete, continuous))
        if method == "rejection" and (name := network.unbounded_reading):
            raise QueryError(
                f"rejection sampling cannot take the reading of '{name}', whose density has no known bound; "
                "use the method 'likelihood-weighting'"
            )
        self._adapted = self._adaptation.best if method == "adaptive-importance" else {}
        self._guides: Mapping[int, Guide] = self._adapted
        if method == "adaptive-importance" and continuous and self.rare_cases and self.rare_cases.are_worth_favouring:
            self._guides = self._guides_of_rare_cases
            del self.rare_cases  # Their weights were those of the former proposal.
        self._peaks = Peaks(network)
        kept = [*self._discrete, *self._continuous, *self._peaks.inputs]
        self._pass = Pass(network, kept, self._guides, rejecting=method == "rejection")

    @cached_property
    def batch_size(self) -> int:
        inputs = [each for guide in self._guides.values() for each in guide.inputs]
        return self.network.batch_size([*self._pass.kept, *inputs])

    def reduced(self, reduce: Callable[[Batch], _Result], limit: float) -> Iterator[_Result]:
        """Draw up to `limit` samples in threads, and yield what `reduce` makes of each batch, in order."""

        def draw_and_reduce(job: tuple[int, np.random.Generator]) -> tuple[Batch, _Result]:
            batch = self._pass.draw(*job)
            return batch, reduce(batch)

        for batch, result in in_threads(draw_and_reduce, self._jobs(limit)):
            self._peaks.add(batch)
            yield result

    def batches(self, reduce: Callable[[Array, Array], _Result], limit: float) -> Iterator[_Result]:
        def of_states(batch: Batch) -> _Result:
            states, log_weights = np.zeros((len(self._discrete), batch.drawn), np.int32), np.full(batch.drawn, -np.inf)
            if agreeing := len(batch.log_ratios):
                log_weights[:agreeing] = batch.log_weights
                for row, number in zip(states, self._discrete, strict=True):
                    row[:agreeing] = batch.values[number]
            return reduce(states, log_weights)

        return self.reduced(of_states, limit)

    def numbers_in(self, batch: Batch) -> Array:
        """Return the values of the continuous targets in a batch that has samples, as (numbers, samples)."""
        return np.vstack([batch.values[number].T for number in self._continuous])

    def missed_peaks(self, ess: float) -> list[str]:
        """Return the names of the readings that have a narrow peak which the samples so far have missed."""
        return self._peaks.missed(ess, self._seeds_to_check.next())

    def has_poor_proposal(self) -> bool:
        """Return whether a trial batch has few effective samples, or misses a peak."""
        peaks, rng = Peaks(self.network), self._seeds_to_check.next()
        trial = Pass(self.network, peaks.inputs, self._adapted, only_upstream=True)
        batch = trial.draw(min(PILOT_SAMPLES, self.batch_size), rng)
        peaks.add(batch)
        return batch.ess < _POOR_SHARE * batch.drawn or bool(peaks.missed(batch.ess, rng))

    @cached_property
    def rare_cases(self) -> RareCases | None:
        """Samples of the continuous targets among which rare cases are common, unless they could not be drawn."""
        rng = self._seeds_to_check.next()
        cases = RareCases.of(self.network, self._continuous, self._guides_of_rare_cases, self._guides, rng)
        if cases and not self.has_weights:
            return cases._replace(relative_weights=np.ones(len(cases.shares)))
        return cases

    @property
    def has_weights(self) -> bool:
        """Whether the samples that agree with the evidence differ in weight."""
        return self._method not in ("rejection", "gibbs")

    @cached_property
    def _guides_of_rare_cases(self) -> dict[int, Guide]:
        return {**guides_to_rare_cases(self.network), **self._adaptation.best}

    def _jobs(self, limit: float) -> Iterator[tuple[int, np.random.Generator]]:
        first = FIRST_BATCH if len(self.network.nodes) < _FEWEST_NODES_FOR_LONG_BATCHES else _SAMPLES_FOR_FREE
        return self.seeds.child().batches(limit, first, self.batch_size)

    @cached_property
    def pilot(self) -> Pilot | None:
        return None if self._method == "rejection" else self._adaptation.pilot(self._adapted)

    @cached_property
    def _adaptation(self) -> Adaptation:
        rounds = _ROUNDS_TO_ADAPT if self._method in ("adaptive-importance", "gibbs") else _ROUNDS_FOR_A_PILOT
        return Adaptation(self.network, self._seeds_to_adapt, rounds)
