"""The likelihoods of continuous emissions, for `scans`. A job turns to these once it has turned to those."""

import numpy as np

from bnet.arrays import Array
from bnet.kernels import lanes
from bnet.kernels.compiling import inlined, kernel

# So many steps are worked on side by side, which fills the vector registers.
_BLOCK = 4 * lanes.WIDTH
# The readings and beliefs of so many steps stay in a core's cache while each state takes its turn.
_RUN = 64 * _BLOCK
_TABLE_STEPS = 16
_EXPONENTIALS = np.exp(-np.arange(600 * _TABLE_STEPS) / _TABLE_STEPS)


@kernel(allocates=True)
def normal_logs(values: Array, means: Array, whitening: Array, log_peaks: Array, lowest: float, logs: Array) -> None:
    """Fill `logs`, of shape (steps, normals), with the log-densities of normals that have full covariances.

    Args:
        values: (steps, dimensions) The readings. A step with NaN gets 0 under every normal.
        means: (normals, dimensions)
        whitening: (normals, dimensions, dimensions) The inverses of the lower Cholesky factors.
        log_peaks: (normals,) The logarithm of each normal's highest density.
        lowest: How far below its peak a log-density can lie.
    """
    steps, dimensions = values.shape
    block, centred = np.zeros((dimensions, _BLOCK)), np.empty((dimensions, _BLOCK))
    whitened, squares = np.empty(_BLOCK), np.empty(_BLOCK)
    for first in range(0, steps, _BLOCK):
        count = min(_BLOCK, steps - first)
        for step in range(count):
            for dimension in range(dimensions):
                block[dimension, step] = values[first + step, dimension]
        for normal in range(len(means)):
            for step in range(_BLOCK):
                squares[step] = 0
            for dimension in range(dimensions):
                mean = means[normal, dimension]
                for step in range(_BLOCK):
                    centred[dimension, step] = block[dimension, step] - mean
                _whiten(whitening, normal, dimension, centred, whitened)
                for step in range(_BLOCK):
                    squares[step] += whitened[step] * whitened[step]
            for step in range(count):
                relative = -squares[step] / 2
                # NaN, which comes of terms that have overflowed with both signs, fails this test too.
                logs[first + step, normal] = log_peaks[normal] + (relative if relative > lowest else lowest)
        for step in range(count):
            if np.isnan(block[0, step]):
                for normal in range(len(means)):
                    logs[first + step, normal] = 0


@inlined
def _whiten(whitening: Array, normal: int, dimension: int, centred: Array, whitened: Array) -> None:
    """Multiply a block of centred readings by one row of a lower triangular matrix."""
    first, second, third, fourth = lanes.zeros(), lanes.zeros(), lanes.zeros(), lanes.zeros()
    for column in range(dimension + 1):
        factor, place = whitening[normal, dimension, column], column * _BLOCK
        first = lanes.add_product(first, lanes.load(centred, place), factor)
        second = lanes.add_product(second, lanes.load(centred, place + lanes.WIDTH), factor)
        third = lanes.add_product(third, lanes.load(centred, place + 2 * lanes.WIDTH), factor)
        fourth = lanes.add_product(fourth, lanes.load(centred, place + 3 * lanes.WIDTH), factor)
    lanes.store(whitened, 0, first)
    lanes.store(whitened, lanes.WIDTH, second)
    lanes.store(whitened, 2 * lanes.WIDTH, third)
    lanes.store(whitened, 3 * lanes.WIDTH, fourth)


@kernel(allocates=False)
def scale_rows(raw: Array, lowest_peak: float, floor: float, logs: Array, peaks: Array, values: Array) -> None:
    """Split log-likelihoods, of shape (steps, states), into each step's largest and the `logs` that are relative to it.

    `values` receives `exp(logs)`, but no less than `exp(floor)` unless it is 0.
    """
    steps, size = raw.shape
    for step in range(steps):
        peak = lowest_peak
        for state in range(size):
            peak = max(peak, raw[step, state])
        peaks[step] = peak
        for state in range(size):
            relative = logs[step, state] = raw[step, state] - peak
            values[step, state] = _exp(max(relative, floor)) if relative > -np.inf else 0.0


@kernel(allocates=True)
def weighted_products(values: Array, beliefs: Array, centres: Array) -> Array:
    """Return, for each state, the sums over the steps of its belief times the products of a reading's numbers.

    `values` has the shape (steps, dimensions), `beliefs` (steps, states) and `centres` (states, dimensions). The
    numbers are a 1 and then the offsets from the state's centre. The result has the lower triangles, as (states,
    numbers, numbers).
    """
    (steps, dimensions), size = values.shape, beliefs.shape[1]
    sums = np.zeros((size, dimensions + 1, dimensions + 1))
    numbers, weights, weighted = np.ones((dimensions + 1, _BLOCK)), np.empty(_BLOCK), np.empty(_BLOCK)
    partial_sums = np.empty((dimensions + 1, dimensions + 1, _BLOCK))
    for run in range(0, steps, _RUN):
        for state in range(size):
            partial_sums.fill(0)
            for first in range(run, min(run + _RUN, steps), _BLOCK):
                count = min(_BLOCK, steps - first)
                for step in range(count):
                    weights[step] = beliefs[first + step, state]
                    for dimension in range(dimensions):
                        numbers[dimension + 1, step] = values[first + step, dimension] - centres[state, dimension]
                for step in range(count, _BLOCK):
                    weights[step] = 0
                for row in range(dimensions + 1):
                    for step in range(_BLOCK):
                        weighted[step] = weights[step] * numbers[row, step]
                    for column in range(row + 1):
                        for step in range(_BLOCK):
                            partial_sums[row, column, step] += weighted[step] * numbers[column, step]
            for row in range(dimensions + 1):
                for column in range(row + 1):
                    for step in range(_BLOCK):
                        sums[state, row, column] += partial_sums[row, column, step]
    return sums


@inlined
def _exp(power: float) -> float:
    """Return `exp` of a number from -599 to 0, from a table and Taylor's series. That is quicker than NumPy's."""
    position = np.uint32(0.5 - power * _TABLE_STEPS)
    rest = power + position / _TABLE_STEPS
    square = rest * rest
    later = (1 / 24 + rest * (1 / 120)) + square * (1 / 720 + rest * (1 / 5040))
    return float(_EXPONENTIALS[position] * (1 + (rest + square * ((1 / 2 + rest * (1 / 6)) + square * later))))
