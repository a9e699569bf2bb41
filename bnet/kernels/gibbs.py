"""Blocked Gibbs sampling.

Each block of variables is drawn exactly, given the states of all the others. Bucket elimination sums its variables
out one by one, and they are then sampled in the reverse order.
"""

from typing import NamedTuple

import numpy as np

from bnet.arrays import Array
from bnet.kernels.compiling import kernel
from bnet.kernels.sampling import search_cumulative

# The columns of `Sweep.buckets`. A bucket's table has a row for each configuration of its later variables, which are
# those of the block that are eliminated after it, and a column for each state of its own variable.
_VARIABLE = 0
_STATES, _ROWS = 1, 2  # The numbers of columns and rows of the table.
_MESSAGE = 3  # The offset in `logs` of the message that the bucket sends, which has an entry for each row.
_TABLE = 4  # The offset in `logs` of the table.
_FIRST_INPUT, _FIRST_LATER = 5, 6  # Where its rows of `inputs` and of `later` begin.

# The columns of `Sweep.inputs`.
_OFFSET = 0  # Where the input begins in `logs`.
_FIRST_MAP, _FIRST_FIXED = 1, 2  # Where its part of `maps` and its rows of `fixed` begin.


class Sweep(NamedTuple):
    """The plan for resampling every block once. The last row of `buckets` and of `inputs` only ends the one before.

    Attributes:
        blocks: (blocks + 1,) Block `b` has the buckets `blocks[b]:blocks[b + 1]`, in elimination order.
        buckets: (buckets + 1, 7) A bucket for each variable of each block.
        inputs: (inputs + 1, 3) The factors that the buckets multiply: the network's tables, and earlier messages.
        fixed: (pairs, 2) A variable outside the block, and its stride in an input.
        later: (pairs, 2) A later variable of a bucket, and its stride among the bucket's rows.
        maps: For each input, and each entry of its bucket's table, the offset of the matching entry in the input.
    """

    blocks: Array
    buckets: Array
    inputs: Array
    fixed: Array
    later: Array
    maps: Array


@kernel(allocates=True)
def run_chain(sweep: Sweep, logs: Array, state: Array, samples: Array, rng: np.random.Generator) -> None:
    """Advance a Markov chain by one sweep for each column of `samples`, and record its state there.

    Args:
        sweep: The plan of a sweep.
        logs: The logarithms of the network's tables, flat, followed by scratch space for the buckets.
        state: (variables,) The chain's current state, which is updated in place.
        samples: (variables, samples) Receives the state after each sweep.
        rng: The source of random numbers.
    """
    buckets = sweep.buckets
    for sample in range(samples.shape[1]):
        for block in range(len(sweep.blocks) - 1):
            first_bucket, end_bucket = sweep.blocks[block], sweep.blocks[block + 1]
            for bucket in range(first_bucket, end_bucket):
                _eliminate(sweep, bucket, logs, state)
            for bucket in range(end_bucket - 1, first_bucket - 1, -1):
                row = 0
                for pair in range(buckets[bucket, _FIRST_LATER], buckets[bucket + 1, _FIRST_LATER]):
                    row += state[sweep.later[pair, 0]] * sweep.later[pair, 1]
                size = buckets[bucket, _STATES]
                row_start = buckets[bucket, _TABLE] + row * size
                row_total = logs[row_start + size - 1]
                state[buckets[bucket, _VARIABLE]] = search_cumulative(logs, row_start, size, rng.random() * row_total)
        for variable in range(len(state)):
            samples[variable, sample] = state[variable]


@kernel(allocates=False, internal=True)
def _eliminate(sweep: Sweep, bucket: int, logs: Array, state: Array) -> None:
    """Multiply a bucket's inputs, and sum its variable out to give its message.

    Each row of the bucket's table is left as unnormalised cumulative probabilities, from which to sample.
    """
    buckets, inputs = sweep.buckets, sweep.inputs
    size, rows, table = buckets[bucket, _STATES], buckets[bucket, _ROWS], buckets[bucket, _TABLE]
    for entry in range(rows * size):
        logs[table + entry] = 0
    for factor in range(buckets[bucket, _FIRST_INPUT], buckets[bucket + 1, _FIRST_INPUT]):
        offset, first_map = inputs[factor, _OFFSET], inputs[factor, _FIRST_MAP]
        for pair in range(inputs[factor, _FIRST_FIXED], inputs[factor + 1, _FIRST_FIXED]):
            offset += state[sweep.fixed[pair, 0]] * sweep.fixed[pair, 1]
        for entry in range(rows * size):
            logs[table + entry] += logs[offset + sweep.maps[first_map + entry]]

    for row in range(rows):
        row_start = table + row * size
        largest = -np.inf
        for entry in range(row_start, row_start + size):
            largest = max(largest, logs[entry])
        total = 0.0
        for entry in range(row_start, row_start + size):
            # Neither the largest entry nor an impossible one needs a call of `exp`.
            if logs[entry] > -np.inf:
                total += np.exp(logs[entry] - largest) if logs[entry] < largest else 1.0
            logs[entry] = total
        logs[buckets[bucket, _MESSAGE] + row] = largest + np.log(total)
