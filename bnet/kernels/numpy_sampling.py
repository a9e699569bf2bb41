"""The functions of `bnet.kernels.sampling` in NumPy, for small jobs. They give the same results to the last bit."""

import numpy as np

from bnet.arrays import Array
from bnet.kernels.scopes import Scopes


def draw(scopes: Scopes, tables: Array, cumulative: Array, samples: Array, rng: np.random.Generator) -> None:
    """Draw the last variable of each of `tables` in turn, by a binary search for all the samples at once."""
    for table in tables:
        child_axis = scopes.starts[table + 1] - 1
        child = scopes.members[child_axis]
        row_starts = _entries(scopes, table, child_axis, samples)
        uniforms = rng.random(samples.shape[1])
        found, size = row_starts.copy(), int(scopes.sizes[child])
        while size > 1:
            half = size // 2
            found += half * (cumulative[half - 1 :][found] <= uniforms)
            size -= half
        samples[child] = found - row_starts


def weigh(scopes: Scopes, tables: Array, logs: Array, samples: Array) -> Array:
    """Return each sample's log-weight, of shape (samples,)."""
    log_weights = np.zeros(samples.shape[1])
    for table in tables:
        log_weights += logs[_entries(scopes, table, scopes.starts[table + 1], samples)]
    return log_weights


def count(scopes: Scopes, samples: Array, weights: Array) -> Array:
    """Return the sums of the weights and of their squares at each entry of every table, of shape (entries, 2)."""
    sums = np.zeros((scopes.offsets[-1], 2))
    squares = weights * weights
    for table in range(len(scopes.starts) - 1):
        entries = _entries(scopes, table, scopes.starts[table + 1], samples)
        np.add.at(sums[:, 0], entries, weights)
        np.add.at(sums[:, 1], entries, squares)
    return sums


def _entries(scopes: Scopes, table: int, end_axis: int, samples: Array) -> Array:
    """Return each sample's index in the flat values, by the table's axes before `end_axis`."""
    entries = np.full(samples.shape[1], scopes.offsets[table])
    for axis in range(scopes.starts[table], end_axis):
        entries += samples[scopes.members[axis]] * scopes.strides[axis]
    return entries
