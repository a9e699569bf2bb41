"""Ancestral sampling, and the weighting and counting of samples.

A batch of samples is an int32 array of shape (variables, samples). Each loop takes one table through the whole batch,
so that the table stays in the cache and the loop can be vectorised.
"""

import numpy as np

from bnet.arrays import Array
from bnet.kernels.compiling import kernel
from bnet.kernels.scopes import Scopes

# A variable with more states than this is drawn by binary search.
_MAX_LINEAR_SEARCH = 12


@kernel(allocates=True)
def draw(scopes: Scopes, tables: Array, cumulative: Array, samples: Array, rng: np.random.Generator) -> None:
    """Draw the last variable of each of `tables` in turn, given its others, by inverse transform sampling.

    `cumulative` is laid out as `scopes` says, and holds the cumulative probabilities along each row of each table.
    The states are written to `samples`.
    """
    sample_count = samples.shape[1]
    row_starts = np.empty(sample_count, np.uint32)
    uniforms = np.empty(sample_count)
    for table in tables:
        child_axis = scopes.starts[table + 1] - 1
        child = scopes.members[child_axis]
        size, drawn = scopes.sizes[child], samples[child]
        _find_entries(scopes, table, child_axis, samples, row_starts)
        for sample in range(sample_count):
            uniforms[sample] = rng.random()
            drawn[sample] = 0
        if size > _MAX_LINEAR_SEARCH:
            for sample in range(sample_count):
                drawn[sample] = search_cumulative(cumulative, row_starts[sample], size, uniforms[sample])
        else:
            # Count the thresholds that each number has passed. A branch here would be unpredictable.
            for state in range(size - 1):
                thresholds = cumulative[state:]
                for sample in range(sample_count):
                    has_passed = thresholds[row_starts[sample]] <= uniforms[sample]
                    drawn[sample] += 1 if has_passed else 0


@kernel(allocates=True)
def weigh(scopes: Scopes, tables: Array, logs: Array, samples: Array) -> Array:
    """Return each sample's log-weight, of shape (samples,): the sum of its entries of `logs` in these tables."""
    entries = np.empty(samples.shape[1], np.uint32)
    log_weights = np.zeros(samples.shape[1])
    for table in tables:
        _find_entries(scopes, table, scopes.starts[table + 1], samples, entries)
        for sample in range(len(entries)):
            log_weights[sample] += logs[entries[sample]]
    return log_weights


@kernel(allocates=True)
def count(scopes: Scopes, samples: Array, weights: Array) -> Array:
    """Return a weighted histogram of the samples over every table, of shape (entries, 2).

    For each entry, it has the sum of the weights of the samples that fall there, and the sum of their squares.
    """
    entries = np.empty(samples.shape[1], np.uint32)
    sums = np.zeros((scopes.offsets[-1], 2))
    for table in range(len(scopes.starts) - 1):
        _find_entries(scopes, table, scopes.starts[table + 1], samples, entries)
        for sample in range(len(entries)):
            sums[entries[sample], 0] += weights[sample]
            sums[entries[sample], 1] += weights[sample] * weights[sample]
    return sums


@kernel(allocates=False, internal=True)
def search_cumulative(cumulative: Array, first: int, size: int, value: float) -> int:
    """Return the first state whose entry in `cumulative[first : first + size]` is over `value`, or else the last.

    This is a binary search whose steps do not depend on the data, so it has no branch to mispredict.
    """
    state = 0
    while size > 1:
        half = size >> 1
        state += half if cumulative[first + state + half - 1] <= value else 0
        size -= half
    return state


@kernel(allocates=False, internal=True)
def _find_entries(scopes: Scopes, table: int, end_axis: int, samples: Array, entries: Array) -> None:
    """Fill `entries` (samples,) with each sample's index in the flat values, by the table's axes before `end_axis`."""
    offset = scopes.offsets[table]
    for sample in range(len(entries)):
        entries[sample] = offset
    for axis in range(scopes.starts[table], end_axis):
        states = samples[scopes.members[axis]]
        stride = np.uint32(scopes.strides[axis])
        for sample in range(len(entries)):
            entries[sample] += np.uint32(states[sample]) * stride
