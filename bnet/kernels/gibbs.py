"""Gibbs sampling in blocks: each is eliminated given the rest, and then drawn exactly in reverse order."""

from typing import NamedTuple

import numpy as np

from bnet.arrays import Array
from bnet.kernels.compiling import bare, kernel
from bnet.kernels.sampling import pick

# The columns of `buckets` and of `inputs`. Both have a last row that only ends the one before it.
VARIABLE, SIZE, ROWS, MESSAGE, REACH, FIRST_INPUT, FIRST_LATER = range(7)
OFFSET, MAP, FIRST_FIXED = range(3)


class Sweep(NamedTuple):
    """A bucket sums its inputs, tables or earlier messages, over its later variables and then its own.

    `maps` says where in an input each of the bucket's entries is. `fixed` and `later` hold pairs of a
    variable and its stride: in an input, for one outside the block; in the bucket's rows, for one inside.
    """

    blocks: Array
    buckets: Array
    inputs: Array
    fixed: Array
    later: Array
    maps: Array


@kernel
def run_chain(sweep: Sweep, logs: Array, state: Array, states: Array, rng: np.random.Generator) -> None:
    """Fill each column of `states` with one more sweep. `logs` has the tables, and then room to work in."""
    buckets = sweep.buckets
    for sample in range(states.shape[1]):
        for block in range(len(sweep.blocks) - 1):
            for bucket in range(sweep.blocks[block], sweep.blocks[block + 1]):
                _eliminate(sweep, bucket, logs, state)
            for bucket in range(sweep.blocks[block + 1] - 1, sweep.blocks[block] - 1, -1):
                row, size = 0, buckets[bucket, SIZE]
                for pair in range(buckets[bucket, FIRST_LATER], buckets[bucket + 1, FIRST_LATER]):
                    row += state[sweep.later[pair, 0]] * sweep.later[pair, 1]
                first = buckets[bucket, REACH] + row * size
                number = rng.random() * logs[first + size - 1]
                state[buckets[bucket, VARIABLE]] = pick(logs, first, size, number)
        for variable in range(len(state)):
            states[variable, sample] = state[variable]


@bare
def _eliminate(sweep: Sweep, bucket: int, logs: Array, state: Array) -> None:
    buckets, inputs = sweep.buckets, sweep.inputs
    size, rows, first = buckets[bucket, SIZE], buckets[bucket, ROWS], buckets[bucket, REACH]
    for entry in range(rows * size):
        logs[first + entry] = 0
    for number in range(buckets[bucket, FIRST_INPUT], buckets[bucket + 1, FIRST_INPUT]):
        base, places = inputs[number, OFFSET], inputs[number, MAP]
        for pair in range(inputs[number, FIRST_FIXED], inputs[number + 1, FIRST_FIXED]):
            base += state[sweep.fixed[pair, 0]] * sweep.fixed[pair, 1]
        for entry in range(rows * size):
            logs[first + entry] += logs[base + sweep.maps[places + entry]]
    for row in range(rows):
        largest, total = -np.inf, 0.0
        for entry in range(first + row * size, first + (row + 1) * size):
            largest = max(largest, logs[entry])
        for entry in range(first + row * size, first + (row + 1) * size):
            if logs[entry] > -np.inf:
                total += np.exp(logs[entry] - largest) if logs[entry] < largest else 1.0
            logs[entry] = total
        logs[buckets[bucket, MESSAGE] + row] = largest + np.log(total)
