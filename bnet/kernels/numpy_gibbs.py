"""The sweeps of `bnet.kernels.gibbs` without numba, for small jobs. The same random numbers give the same samples.

A block's tables depend only on the states of its Markov blanket. They are memoised, so most draws are a few look-ups.
"""

import functools
import math
from bisect import bisect_right
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from bnet.arrays import Array
from bnet.kernels.sweeps import FIRST_FIXED, FIRST_INPUT, FIRST_LATER, MESSAGE, ROWS, STATES, TABLE, VARIABLE, Sweep

_SECONDS_TO_DRAW = 1e-6
_SECONDS_TO_ELIMINATE = 3e-5
_MOST_MEMOISED_ENTRIES = 2**19


class MemoisedSweep:
    """A sweep and the logarithms that it reads, for all the chains of a run. It serves one thread."""

    def __init__(self, sweep: Sweep, logs: Array, sizes: Sequence[int]) -> None:
        entries = int(sweep.buckets[:, STATES] @ sweep.buckets[:, ROWS])
        capacity = _MOST_MEMOISED_ENTRIES // max(entries, 1) + 1
        workspace = logs.copy()
        self._blocks = [_Block(sweep, range(*bounds), workspace, capacity) for bounds in pairwise(sweep.blocks)]
        self._draws = len(sweep.buckets) - 1
        self._sizes = sizes

    def seconds(self, sweeps: float) -> float:
        """Return about how long the first so many sweeps take, if each meets new states of the blankets."""
        eliminations = 0.0
        for block in self._blocks:
            configurations = math.prod(self._sizes[variable] for variable in block.blanket)
            eliminations += min(configurations, sweeps) * len(block.draws)
        return sweeps * self._draws * _SECONDS_TO_DRAW + eliminations * _SECONDS_TO_ELIMINATE

    def run_chain(self, state: Array, samples: Array, rng: np.random.Generator) -> None:
        """Advance `state` (variables,) by one sweep for each column of `samples`, and record it there."""
        current = state.tolist()
        for sample in range(samples.shape[1]):
            uniforms = iter(rng.random(self._draws).tolist())
            for block in self._blocks:
                tables = block.tables(*[current[variable] for variable in block.blanket])
                for (variable, size, later), cumulative in zip(block.draws, tables, strict=True):
                    first = 0
                    for other, stride in later:
                        first += current[other] * stride
                    last = first + size - 1
                    current[variable] = bisect_right(cumulative, next(uniforms) * cumulative[last], first, last) - first
            samples[:, sample] = current
        state[:] = current


class _Block:
    """The buckets of one block.

    Attributes:
        blanket: The variables outside the block that its factors mention.
        draws: In the order of drawing, each variable, its size, and the strides in its table of those drawn before it.
        tables: A memoised function from the states of the blanket to the table of each draw.
    """

    def __init__(self, sweep: Sweep, buckets: range, logs: Array, capacity: int) -> None:
        self._sweep, self._buckets, self._logs = sweep, buckets, logs
        first_fixed, end_fixed = sweep.inputs[sweep.buckets[[buckets.start, buckets.stop], FIRST_INPUT], FIRST_FIXED]
        self.blanket = sorted(set(sweep.fixed[first_fixed:end_fixed, 0].tolist()))
        self.draws = []
        for bucket in reversed(buckets):
            row, following = sweep.buckets[bucket : bucket + 2].tolist()
            later = sweep.later[row[FIRST_LATER] : following[FIRST_LATER]].tolist()
            self.draws.append((row[VARIABLE], row[STATES], [(other, stride * row[STATES]) for other, stride in later]))
        self.tables = functools.lru_cache(capacity)(self._tables)

    def _tables(self, *states: int) -> list[list[float]]:
        state_of = dict(zip(self.blanket, states, strict=True))
        with np.errstate(divide="ignore"):
            return [self._eliminate(bucket, state_of) for bucket in self._buckets][::-1]

    def _eliminate(self, bucket: int, state_of: dict[int, int]) -> list[float]:
        """Write a bucket's message, and return its table, flat, as unnormalised cumulative probabilities by rows."""
        sweep, logs = self._sweep, self._logs
        row, following = sweep.buckets[bucket : bucket + 2].tolist()
        product = logs[row[TABLE] : row[TABLE] + row[ROWS] * row[STATES]]
        product.fill(0)
        inputs = sweep.inputs[row[FIRST_INPUT] : following[FIRST_INPUT] + 1].tolist()
        for (offset, first_map, first_fixed), (_, _, end_fixed) in pairwise(inputs):
            shift = sum(state_of[variable] * stride for variable, stride in sweep.fixed[first_fixed:end_fixed].tolist())
            product += logs[offset + shift :].take(sweep.maps[first_map : first_map + len(product)])

        table = product.reshape(row[ROWS], row[STATES])
        largest = table.max(axis=1, initial=np.finfo(float).min)
        cumulative = np.exp(table - largest[:, None]).cumsum(axis=1)
        logs[row[MESSAGE] : row[MESSAGE] + row[ROWS]] = largest + np.log(cumulative[:, -1])
        flat: list[float] = cumulative.ravel().tolist()
        return flat
