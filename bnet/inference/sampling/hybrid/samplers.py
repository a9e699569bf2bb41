"""Rejection sampling, likelihood weighting and adaptive importance sampling of a hybrid network."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import TypeVar

import numpy as np

from bnet.arrays import Array
from bnet.errors import QueryError
from bnet.inference.sampling.hybrid.network import HybridNetwork
from bnet.inference.sampling.hybrid.passes import Batch, Pass
from bnet.inference.sampling.hybrid.proposal import Adaptation
from bnet.inference.sampling.importance import FIRST_BATCH, Pilot, WeightingSampler
from bnet.inference.sampling.seeds import Seeds
from bnet.kernels.threads import in_threads

_Result = TypeVar("_Result")

_ROUNDS_FOR_A_PILOT, ROUNDS_TO_ADAPT = 6, 60
# The work on each node takes about as long for one sample as for this many.
_SAMPLES_FOR_FREE = 1000
_FEWEST_NODES_FOR_LONG_BATCHES = 100


class HybridSampler(WeightingSampler):
    """Samples by one of those three methods. The rows of its states are those of the `discrete` targets, in order."""

    def __init__(
        self, network: HybridNetwork, discrete: Sequence[str], continuous: Sequence[str], method: str, seeds: Seeds
    ) -> None:
        self.network, self.seeds, self._method = network, seeds, method
        self._seeds_to_adapt = seeds.child()
        self._discrete, self._continuous = ([network.numbers[name] for name in each] for each in (discrete, continuous))
        if method == "rejection" and (name := network.unbounded_reading):
            raise QueryError(
                f"rejection sampling cannot take the reading of '{name}', whose density has no known bound; "
                "use the method 'likelihood-weighting'"
            )
        self._guides = self._adaptation.best() if method == "adaptive-importance" else {}
        self._pass = Pass(network, [*self._discrete, *self._continuous], self._guides, rejecting=method == "rejection")

    @cached_property
    def batch_size(self) -> int:
        inputs = [each for guide in self._guides.values() for each in guide.inputs]
        return self.network.batch_size([*self._pass.kept, *inputs])

    def reduced(self, reduce: Callable[[Batch], _Result], limit: float) -> Iterator[_Result]:
        """Draw up to `limit` samples in threads, and yield what `reduce` makes of each batch, in order."""
        return in_threads(lambda job: reduce(self._pass.draw(*job)), self._jobs(limit))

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

    def _jobs(self, limit: float) -> Iterator[tuple[int, np.random.Generator]]:
        first = FIRST_BATCH if len(self.network.nodes) < _FEWEST_NODES_FOR_LONG_BATCHES else _SAMPLES_FOR_FREE
        return self.seeds.child().batches(limit, first, self.batch_size)

    @cached_property
    def pilot(self) -> Pilot | None:
        return None if self._method == "rejection" else self._adaptation.pilot(self._guides)

    @cached_property
    def _adaptation(self) -> Adaptation:
        rounds = ROUNDS_TO_ADAPT if self._method == "adaptive-importance" else _ROUNDS_FOR_A_PILOT
        return Adaptation(self.network, self._seeds_to_adapt, rounds)
