"""The likelihoods of continuous emissions, for `scans`. A job turns to these once it has turned to those."""

import math

import numpy as np

from bnet.arrays import Array
from bnet.kernels import lanes
from bnet.kernels.compiling import inlined, kernel

# So many steps are worked on side by side, which fills the vector registers.
_BLOCK = 4 * lanes.WIDTH
# The readings and beliefs of so many steps stay in a core's cache while each state takes its turn.
_RUN = 8 * _BLOCK
# log(2) in two parts, of which the first has so few digits that its whole multiples are exact.
_LOG_TWO_HIGH, _LOG_TWO_LOW = 6.93147180369123816490e-01, 1.90821492927058770002e-10
_LOG2_E = 1 / math.log(2)
_TAYLOR = np.array([1 / math.factorial(power) for power in range(14)])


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
    whitened, squares, densities = np.empty(_BLOCK), np.empty(_BLOCK), np.empty(_BLOCK)
    for first in range(0, steps, _BLOCK):
        count = min(_BLOCK, steps - first)
        for dimension in range(dimensions):
            for step in range(count):
                block[dimension, step] = values[np.uint64(first + step), dimension]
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
            log_peak = log_peaks[normal]
            for step in range(_BLOCK):
                relative = -squares[step] / 2
                # NaN, which comes of terms that have overflowed with both signs, fails this test too.
                densities[step] = log_peak + (relative if relative > lowest else lowest)
            for step in range(count):
                logs[np.uint64(first + step), normal] = densities[step]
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
    # With a constant, the compiler unrolls the loops, which for two states cost more than their arithmetic.
    if size == 2:
        _subtract_peaks(2, raw, lowest_peak, logs, peaks)
    else:
        _subtract_peaks(size, raw, lowest_peak, logs, peaks)
    # One long loop can be vectorised, however few the states are.
    for place in range(steps * size):
        relative = lanes.entry(logs, place)
        value = _exp(max(relative, floor))
        lanes.set_entry(values, place, value if relative > -np.inf else 0.0)


@inlined
def _subtract_peaks(size: int, raw: Array, lowest_peak: float, logs: Array, peaks: Array) -> None:
    for step in range(len(raw)):
        peak = lowest_peak
        for state in range(size):
            peak = max(peak, raw[step, state])
        peaks[step] = peak
        for state in range(size):
            logs[step, state] = raw[step, state] - peak


@kernel(allocates=True)
def weighted_products(values: Array, beliefs: Array, centres: Array) -> Array:
    """Return, for each state, the sums over the steps of its belief times the products of a reading's numbers.

    `values` has the shape (steps, dimensions), `beliefs` (steps, states) and `centres` (states, dimensions). The
    numbers are a 1 and then the offsets from the state's centre. The result has the lower triangles, as (states,
    numbers, numbers).
    """
    (steps, dimensions), size = values.shape, beliefs.shape[1]
    sums = np.zeros((size, dimensions + 1, dimensions + 1))
    readings, numbers = np.zeros((dimensions, _RUN)), np.ones((dimensions + 1, _RUN))
    weights, weighted = np.empty(_RUN), np.empty(_RUN)
    for first in range(0, steps, _RUN):
        count = min(_RUN, steps - first)
        for dimension in range(dimensions):
            for step in range(count):
                readings[dimension, step] = values[np.uint64(first + step), dimension]
        weights.fill(0)
        for state in range(size):
            for step in range(count):
                weights[step] = beliefs[np.uint64(first + step), state]
            for dimension in range(dimensions):
                centre = centres[state, dimension]
                for step in range(count):
                    numbers[dimension + 1, step] = readings[dimension, step] - centre
            for row in range(dimensions + 1):
                for step in range(_RUN):
                    weighted[step] = weights[step] * numbers[row, step]
                for column in range(row + 1):
                    sums[state, row, column] += _dot(weighted, numbers, column)
    return sums


@inlined
def _dot(vector: Array, matrix: Array, row: int) -> float:
    """Return the dot product of a vector and a row of a matrix, both of the length `_RUN`."""
    even, odd = lanes.zeros(), lanes.zeros()
    for step in range(0, _RUN, 2 * lanes.WIDTH):
        even = lanes.add_products(even, lanes.load(vector, step), lanes.load(matrix, row * _RUN + step))
        later = step + lanes.WIDTH
        odd = lanes.add_products(odd, lanes.load(vector, later), lanes.load(matrix, row * _RUN + later))
    return float(lanes.sum_of(even) + lanes.sum_of(odd))


@inlined
def _exp(power: float) -> float:
    """Return `exp` of a number from -700 to 0, as a power of 2 times Taylor's series. Unlike NumPy's, it vectorises."""
    halvings = np.int32(0.5 - power * _LOG2_E)
    rest = lanes.add_products(lanes.add_products(power, halvings, _LOG_TWO_HIGH), halvings, _LOG_TWO_LOW)
    # The even and the odd terms are summed side by side, each by Horner's rule.
    square, even, odd = rest * rest, _TAYLOR[12], _TAYLOR[13]
    for term in range(10, -1, -2):
        even = lanes.add_products(_TAYLOR[term], even, square)
        odd = lanes.add_products(_TAYLOR[term + 1], odd, square)
    return float(lanes.add_products(even, odd, rest) * lanes.power_of_two(-halvings))
