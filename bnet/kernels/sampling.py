"""Drawing, weighing and counting samples. `states` has a row for each variable and a column for each sample."""

import numpy as np

from bnet.arrays import Array
from bnet.kernels.compiling import bare, kernel
from bnet.kernels.scopes import Scopes

_LONGEST_SCANNED = 12


@kernel
def draw(scopes: Scopes, tables: Array, reach: Array, states: Array, rng: np.random.Generator) -> None:
    """Each of these tables in turn draws its last variable. `reach` holds the running sums of their rows."""
    rows, numbers = np.empty(states.shape[1], np.uint32), np.empty(states.shape[1])
    for table in tables:
        last = scopes.starts[table + 1] - 1
        size, drawn = scopes.sizes[scopes.members[last]], states[scopes.members[last]]
        _locate(scopes, table, last, states, rows)
        for sample in range(len(rows)):
            numbers[sample], drawn[sample] = rng.random(), 0
        if size > _LONGEST_SCANNED:
            for sample in range(len(rows)):
                drawn[sample] = pick(reach, rows[sample], size, numbers[sample])
            continue
        for state in range(size - 1):
            sums = reach[state:]
            for sample in range(len(rows)):
                drawn[sample] += sums[rows[sample]] <= numbers[sample]


@kernel
def weigh(scopes: Scopes, tables: Array, logs: Array, states: Array) -> Array:
    """For each sample, the sum of its entries in these tables."""
    entries, totals = np.empty(states.shape[1], np.uint32), np.zeros(states.shape[1])
    for table in tables:
        _locate(scopes, table, scopes.starts[table + 1], states, entries)
        for sample in range(len(entries)):
            totals[sample] += logs[entries[sample]]
    return totals


@kernel
def count(scopes: Scopes, states: Array, weights: Array) -> Array:
    """For each entry of each table, the sum of the weights of the samples at it, and of their squares."""
    entries, sums = np.empty(states.shape[1], np.uint32), np.zeros((scopes.offsets[-1], 2))
    for table in range(len(scopes.starts) - 1):
        _locate(scopes, table, scopes.starts[table + 1], states, entries)
        for sample in range(len(entries)):
            sums[entries[sample], 0] += weights[sample]
            sums[entries[sample], 1] += weights[sample] * weights[sample]
    return sums


@bare
def pick(reach: Array, first: int, size: int, number: float) -> int:
    """How many of the running sums from `first` are at most the number."""
    state = 0
    while size > 1:
        half = size >> 1
        state += half if reach[first + state + half - 1] <= number else 0
        size -= half
    return state


@bare
def _locate(scopes: Scopes, table: int, end: int, states: Array, entries: Array) -> None:
    """Each sample's entry, by the table's members before `end`."""
    offset = scopes.offsets[table]
    for sample in range(len(entries)):
        entries[sample] = offset
    for member in range(scopes.starts[table], end):
        values, stride = states[scopes.members[member]], np.uint32(scopes.strides[member])
        for sample in range(len(entries)):
            entries[sample] += np.uint32(values[sample]) * stride
