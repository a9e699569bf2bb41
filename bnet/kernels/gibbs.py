"""Blocked Gibbs sampling.

Each block of variables is drawn exactly, given the states of all the others. Bucket elimination sums its variables
out one by one, and they are then sampled in the reverse order.
"""

import numpy as np

from bnet.arrays import Array
from bnet.kernels.compiling import kernel
from bnet.kernels.sampling import search_cumulative
from bnet.kernels.sweeps import (
    FIRST_FIXED,
    FIRST_INPUT,
    FIRST_LATER,
    FIRST_MAP,
    MESSAGE,
    OFFSET,
    ROWS,
    STATES,
    TABLE,
    VARIABLE,
    Sweep,
)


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
                for pair in range(buckets[bucket, FIRST_LATER], buckets[bucket + 1, FIRST_LATER]):
                    row += state[sweep.later[pair, 0]] * sweep.later[pair, 1]
                size = buckets[bucket, STATES]
                row_start = buckets[bucket, TABLE] + row * size
                row_total = logs[row_start + size - 1]
                state[buckets[bucket, VARIABLE]] = search_cumulative(logs, row_start, size, rng.random() * row_total)
        for variable in range(len(state)):
            samples[variable, sample] = state[variable]


@kernel(allocates=False, internal=True)
def _eliminate(sweep: Sweep, bucket: int, logs: Array, state: Array) -> None:
    """Multiply a bucket's inputs, and sum its variable out to give its message.

    Each row of the bucket's table is left as unnormalised cumulative probabilities, from which to sample.
    """
    buckets, inputs = sweep.buckets, sweep.inputs
    size, rows, table = buckets[bucket, STATES], buckets[bucket, ROWS], buckets[bucket, TABLE]
    for entry in range(rows * size):
        logs[table + entry] = 0
    for factor in range(buckets[bucket, FIRST_INPUT], buckets[bucket + 1, FIRST_INPUT]):
        offset, first_map = inputs[factor, OFFSET], inputs[factor, FIRST_MAP]
        for pair in range(inputs[factor, FIRST_FIXED], inputs[factor + 1, FIRST_FIXED]):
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
        logs[buckets[bucket, MESSAGE] + row] = largest + np.log(total)
