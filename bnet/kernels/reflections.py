"""Householder reflections and products of small matrices, for the kernels in `kalman`.

A matrix has a row for each of some independent standard normals, and a column of loadings for each quantity. Columns
are taken a vector register at a time, so a row must have room for a whole number of those, and whatever lies between
the last column and the end of its register is overwritten.
"""

import math

import numpy as np

from bnet.arrays import Array
from bnet.kernels import lanes
from bnet.kernels.compiling import inlined, kernel
from bnet.kernels.linear_systems import SMALLEST_VARIANCE

# A square root is steady once a step changes no entry by more than this share.
_STEADY = 1e-14


@inlined
def padded(columns: int) -> int:
    """Return the length of a row that has room for so many columns."""
    return (columns // lanes.WIDTH + 1) * lanes.WIDTH


@kernel(allocates=False, internal=True)
def reflect(work: Array, first: int, end: int, column: int, rounding: float, loadings: Array, places: Array) -> float:
    """Reflect the rows from `first` to `end` so that a column loads on the first alone, and return that loading.

    Only the columns up to this one are changed. If its deviation is no more than `rounding`, it is set to 0 instead.
    The pivot is the largest loading, as Powell and Reid choose it, so that small rows keep their precision beside
    large ones. `loadings` and `places` are scratch space, with an entry for each row.
    """
    width = work.shape[1]
    count, pivot, largest, variance = 0, 0, 0.0, 0.0
    for row in range(first, end):
        loading = work[row, column]
        if loading != 0:
            loadings[count], places[count] = loading, row * width
            variance += loading * loading
            if abs(loading) > largest:
                pivot, largest = count, abs(loading)
            count += 1
    deviation = math.sqrt(variance)
    if variance < SMALLEST_VARIANCE or deviation <= rounding:
        for row in range(first, end):
            work[row, column] = 0
        return 0.0

    scale, mirror_scale = 1 / deviation, -1 / (deviation + largest)
    pivot_scale = mirror_scale if loadings[pivot] > 0 else -mirror_scale
    for lane in range(0, column + 1, lanes.WIDTH):
        total = lanes.zeros()
        for each in range(count):
            total = lanes.add_product(total, lanes.load(work, places[each] + lane), loadings[each])
        projection = lanes.add_product(lanes.zeros(), total, scale)
        mirror = lanes.add_product(lanes.zeros(), lanes.load(work, places[pivot] + lane), pivot_scale)
        mirror = lanes.add_product(mirror, projection, mirror_scale)
        for each in range(count):
            place = places[each] + lane
            lanes.store(work, place, lanes.add_product(lanes.load(work, place), mirror, loadings[each]))
        lanes.store(work, places[pivot] + lane, lanes.load(work, first * width + lane))
        lanes.store(work, first * width + lane, projection)
    for row in range(first + 1, end):
        work[row, column] = 0
    return deviation


@kernel(allocates=False, internal=True)
def triangularise(
    work: Array, first: int, end: int, columns: Array, targets: Array, root: Array, loadings: Array, places: Array
) -> bool:
    """Make some columns, in falling order, triangular from the row `first` on, and store them as `root[:, targets]`.

    A column of -1 stands for zeros. Return whether `root` is as it was, but for rounding.
    """
    used, is_steady = first, True
    for position in range(len(columns)):
        column, target, deviation = columns[position], targets[position], 0.0
        if column >= 0:
            deviation = reflect(work, used, end, column, 0.0, loadings, places)
        if deviation != 0:
            used += 1
        for row in range(len(root)):
            entry = work[first + row, column] if column >= 0 and first + row < used else 0.0
            is_steady &= abs(entry - root[row, target]) <= _STEADY * max(abs(entry), deviation)
            root[row, target] = entry
    return is_steady


@inlined
def combine(weights: Array, count: int, matrix: Array, start: int, stride: int, columns: int, result: Array) -> None:
    """Set the first `count` rows of `result` to `weights @ matrix`, for a matrix that begins at a flat position."""
    for row in range(count):
        for lane in range(0, columns, lanes.WIDTH):
            total = lanes.zeros()
            for inner in range(weights.shape[1]):
                total = lanes.add_product(total, lanes.load(matrix, start + inner * stride + lane), weights[row, inner])
            lanes.store(result, row * result.shape[1] + lane, total)


@inlined
def copy_row(source: Array, start: int, target: Array, place: int, columns: int) -> None:
    """Copy so many numbers from one flat position to another."""
    for lane in range(0, columns, lanes.WIDTH):
        lanes.store(target, place + lane, lanes.load(source, start + lane))


@inlined
def column_norms(work: Array, first: int, end: int, first_column: int, end_column: int, norms: Array) -> None:
    """Set `norms` to the deviation that some rows give each of some columns."""
    for column in range(first_column, end_column):
        variance = 0.0
        for row in range(first, end):
            variance += work[row, column] * work[row, column]
        norms[column] = np.sqrt(variance)


@inlined
def cross_products(work: Array, rows: int, first_column: int, end_column: int, products: Array) -> None:
    """Set `products`, whose rows are as long as those of `work`, to the covariances of some columns."""
    width = work.shape[1]
    for column in range(first_column, end_column):
        for lane in range(0, end_column, lanes.WIDTH):
            total = lanes.zeros()
            for row in range(rows):
                total = lanes.add_product(total, lanes.load(work, row * width + lane), work[row, column])
            lanes.store(products, column * width + lane, total)
