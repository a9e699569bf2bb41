"""Householder reflections and products of small matrices, for the kernels in `kalman`.

A matrix has a row for each of some independent standard normals, and a column of loadings for each quantity. Columns
are taken a vector register at a time, so a row must have room for a whole number of those, and whatever lies between
the last column and the end of its register is overwritten. The last row of `work` is scratch space.

The inner loops step through flat positions. LLVM would unroll a `range` eightfold, which is slow for so few rows.
"""

import math

from bnet.arrays import Array
from bnet.kernels import lanes
from bnet.kernels.compiling import inlined, kernel
from bnet.kernels.linear_systems import SMALLEST_VARIANCE

# A square root is steady once a step changes no entry by more than this share.
_STEADY = 1e-14
# Up to three registers of a row are taken in one loop, so that their additions overlap in time.
_SECOND, _THIRD, _GROUP = lanes.WIDTH, 2 * lanes.WIDTH, 3 * lanes.WIDTH
# The first loading serves as the pivot unless it is less than this share of the deviation.
_SMALLEST_PIVOT = 1 / 100


@inlined
def padded(columns: int) -> int:
    """Return the length of a row that has room for so many columns."""
    return (columns // lanes.WIDTH + 1) * lanes.WIDTH


@kernel(allocates=False, internal=True)
def reflect(work: Array, first: int, end: int, column: int, rounding: float) -> float:
    """Reflect the rows from `first` to `end` so that a column loads on the first alone, and return that loading.

    Only the columns up to this one are changed. If its deviation is no more than `rounding`, it is cleared instead.
    """
    while end > first and work[end - 1, column] == 0:
        end -= 1
    width = work.shape[1]
    top, bottom, spare = first * width, end * width, (len(work) - 1) * width
    _weighted_sum(work, top + column, width, work, top, bottom, width, column + 1, work, spare)
    variance = lanes.entry(work, spare + column)
    deviation = math.sqrt(variance)
    if variance < SMALLEST_VARIANCE or deviation <= rounding:
        for row in range(first, end):
            work[row, column] = 0
        return 0.0
    if lanes.entry(work, top + column) ** 2 < _SMALLEST_PIVOT**2 * variance:
        _pivot(work, first, end, column)

    pivot = lanes.entry(work, top + column)
    scale, mirror_scale = 1 / deviation, -1 / (deviation + abs(pivot))
    pivot_scale = mirror_scale * math.copysign(1.0, pivot)
    for lane in range(0, column + 1, lanes.WIDTH):
        projection = lanes.add_product(lanes.zeros(), lanes.load(work, spare + lane), scale)
        mirror = lanes.add_product(lanes.zeros(), lanes.load(work, top + lane), pivot_scale)
        lanes.store(work, spare + lane, lanes.add_product(mirror, projection, mirror_scale))
        lanes.store(work, top + lane, projection)
    # It is this but for rounding, and exactly this leaves exact zeros.
    lanes.set_entry(work, spare + column, -1.0)
    _add_to_rows(work, spare, top + width, bottom, column)
    return deviation


@inlined
def _weighted_sum(
    weights: Array,
    weight: int,
    weight_stride: int,
    matrix: Array,
    top: int,
    bottom: int,
    stride: int,
    columns: int,
    result: Array,
    target: int,
) -> None:
    """Add up the rows between two flat positions of a matrix, with the weights from the flat position `weight` on."""
    for lane in range(0, columns, _GROUP):
        has_second, has_third = lane + _SECOND < columns, lane + _THIRD < columns
        first = second = third = lanes.zeros()
        place, position = top, weight
        while place < bottom:
            factor = lanes.entry(weights, position)
            first = lanes.add_product(first, lanes.load(matrix, place + lane), factor)
            if has_second:
                second = lanes.add_product(second, lanes.load(matrix, place + lane + _SECOND), factor)
            if has_third:
                third = lanes.add_product(third, lanes.load(matrix, place + lane + _THIRD), factor)
            place, position = place + stride, position + weight_stride
        lanes.store(result, target + lane, first)
        if has_second:
            lanes.store(result, target + lane + _SECOND, second)
        if has_third:
            lanes.store(result, target + lane + _THIRD, third)


@inlined
def _add_to_rows(work: Array, source: int, top: int, bottom: int, column: int) -> None:
    """Add the row at the flat position `source` to some rows, times their entry in the last column."""
    for lane in range(0, column + 1, _GROUP):
        has_second, has_third = lane + _SECOND <= column, lane + _THIRD <= column
        first = lanes.load(work, source + lane)
        second = lanes.load(work, source + lane + _SECOND) if has_second else first
        third = lanes.load(work, source + lane + _THIRD) if has_third else first
        place = top
        while place < bottom:
            factor, at = lanes.entry(work, place + column), place + lane
            lanes.store(work, at, lanes.add_product(lanes.load(work, at), first, factor))
            if has_second:
                lanes.store(work, at + _SECOND, lanes.add_product(lanes.load(work, at + _SECOND), second, factor))
            if has_third:
                lanes.store(work, at + _THIRD, lanes.add_product(lanes.load(work, at + _THIRD), third, factor))
            place += work.shape[1]


@inlined
def _pivot(work: Array, first: int, end: int, column: int) -> None:
    """Bring the row with the largest loading to the top. Small rows then keep their precision (Powell and Reid)."""
    pivot, largest, width = first, 0.0, work.shape[1]
    for row in range(first, end):
        if abs(work[row, column]) > largest:
            pivot, largest = row, abs(work[row, column])
    for lane in range(0, column + 1, lanes.WIDTH):
        of_first = lanes.load(work, first * width + lane)
        lanes.store(work, first * width + lane, lanes.load(work, pivot * width + lane))
        lanes.store(work, pivot * width + lane, of_first)


@kernel(allocates=False, internal=True)
def triangularise(work: Array, first: int, end: int, columns: Array, targets: Array, root: Array) -> bool:
    """Make some columns, in falling order, triangular from the row `first` on, and store them as `root[:, targets]`.

    A column of -1 stands for zeros. Return whether `root` is as it was, but for rounding.
    """
    size, width = len(root), work.shape[1]
    used, is_steady = first, True
    for position in range(size):
        column, target = columns[position], targets[position]
        if column < 0:
            for row in range(size):
                is_steady &= root[row, target] == 0
                root[row, target] = 0
            continue
        diagonal = reflect(work, used, end, column, 0.0)
        if diagonal != 0:
            used += 1
        place, in_root = first * width + column, target
        while in_root < size * size:
            entry = lanes.entry(work, place)
            if is_steady and abs(entry - lanes.entry(root, in_root)) > _STEADY * max(abs(entry), diagonal):
                is_steady = False
            lanes.set_entry(root, in_root, entry)
            place, in_root = place + width, in_root + size
    return is_steady


@inlined
def combine(weights: Array, count: int, matrix: Array, start: int, stride: int, columns: int, result: Array) -> None:
    """Set the first `count` rows of `result` to `weights @ matrix`, for a matrix that begins at a flat position."""
    size, width = weights.shape[1], result.shape[1]
    for row in range(count):
        _weighted_sum(
            weights, row * size, 1, matrix, start, start + size * stride, stride, columns, result, row * width
        )


@inlined
def copy_row(source: Array, start: int, target: Array, place: int, columns: int) -> None:
    """Copy so many numbers from one flat position to another."""
    for lane in range(0, columns, lanes.WIDTH):
        lanes.store(target, place + lane, lanes.load(source, start + lane))


@inlined
def column_norms(work: Array, first: int, end: int, first_column: int, end_column: int, norms: Array) -> None:
    """Set `norms` to the deviation that some rows give each of some columns."""
    width = work.shape[1]
    for lane in range(first_column - first_column % lanes.WIDTH, end_column, lanes.WIDTH):
        total, place = lanes.zeros(), first * width
        while place < end * width:
            loadings = lanes.load(work, place + lane)
            total = lanes.add_products(total, loadings, loadings)
            place += width
        lanes.store(work, (len(work) - 1) * width + lane, total)
    for column in range(first_column, end_column):
        norms[column] = math.sqrt(work[len(work) - 1, column])


@inlined
def cross_products(work: Array, rows: int, first_column: int, end_column: int, products: Array) -> None:
    """Set `products`, whose rows are as long as those of `work`, to the covariances of some columns."""
    width = work.shape[1]
    for column in range(first_column, end_column):
        _weighted_sum(work, column, width, work, 0, rows * width, width, end_column, products, column * width)
