"""The innermost loops of a contraction. They read and write through lists of offsets, so any layout will do."""

import numpy as np

from bnet.arrays import Array
from bnet.kernels import lanes
from bnet.kernels.compiling import inlined, part

# Each list of offsets is three rows of an array: for the left operand, the right, and the result.
KEPT, SUMMED, COLUMNS = 0, 3, 6
# Unsigned indices spare a test for negatives.
_at = np.uint64


@inlined
def multiply(a: Array, b: Array, c: Array, offsets: Array, first: int, end: int, summed: int, is_adding: bool) -> None:
    """A sum of products for each kept entry. Four at a time, so that none waits for the last addition."""
    while first + 4 <= end:
        i, j, k, m = _at(first), _at(first + 1), _at(first + 2), _at(first + 3)
        a0, a1, a2, a3 = offsets[KEPT, i], offsets[KEPT, j], offsets[KEPT, k], offsets[KEPT, m]
        b0, b1, b2, b3 = offsets[KEPT + 1, i], offsets[KEPT + 1, j], offsets[KEPT + 1, k], offsets[KEPT + 1, m]
        c0, c1, c2, c3 = offsets[KEPT + 2, i], offsets[KEPT + 2, j], offsets[KEPT + 2, k], offsets[KEPT + 2, m]
        s0, s1, s2, s3 = (c[_at(c0)], c[_at(c1)], c[_at(c2)], c[_at(c3)]) if is_adding else (0.0, 0.0, 0.0, 0.0)
        for term in range(summed):
            x, y = offsets[SUMMED, term], offsets[SUMMED + 1, term]
            s0 += a[_at(a0 + x)] * b[_at(b0 + y)]
            s1 += a[_at(a1 + x)] * b[_at(b1 + y)]
            s2 += a[_at(a2 + x)] * b[_at(b2 + y)]
            s3 += a[_at(a3 + x)] * b[_at(b3 + y)]
        c[_at(c0)], c[_at(c1)], c[_at(c2)], c[_at(c3)] = s0, s1, s2, s3
        first += 4
    for rest in range(first, end):
        a0, b0, c0 = offsets[KEPT, _at(rest)], offsets[KEPT + 1, _at(rest)], offsets[KEPT + 2, _at(rest)]
        s0 = c[_at(c0)] if is_adding else 0.0
        for term in range(summed):
            s0 += a[_at(a0 + offsets[SUMMED, term])] * b[_at(b0 + offsets[SUMMED + 1, term])]
        c[_at(c0)] = s0


@part
def multiply_matrices(
    a: Array,
    b: Array,
    c: Array,
    offsets: Array,
    panel: Array,
    first: int,
    end: int,
    summed: int,
    columns: int,
    is_adding: bool,
) -> None:
    """Where the kept entries are rows of `a`. Columns of `b` are copied side by side, and meet four rows at a time."""
    tile = summed * lanes.WIDTH
    for column in range(0, columns, lanes.WIDTH):
        width = min(lanes.WIDTH, columns - column)
        for term in range(summed):
            lanes.store(panel, term * lanes.WIDTH, lanes.zeros())
            y = offsets[SUMMED + 1, term]
            for lane in range(lanes.WIDTH):
                if lane < width:
                    panel[_at(term * lanes.WIDTH + lane)] = b[_at(y + offsets[COLUMNS + 1, _at(column + lane)])]
        for row in range(first, end, 4):
            a0, a1 = offsets[KEPT, _at(row)], offsets[KEPT, _at(min(row + 1, end - 1))]
            a2, a3 = offsets[KEPT, _at(min(row + 2, end - 1))], offsets[KEPT, _at(min(row + 3, end - 1))]
            s0 = s1 = s2 = s3 = lanes.zeros()
            for term in range(summed):
                x, factors = offsets[SUMMED, term], lanes.load(panel, term * lanes.WIDTH)
                s0 = lanes.add_product(s0, factors, a[_at(a0 + x)])
                s1 = lanes.add_product(s1, factors, a[_at(a1 + x)])
                s2 = lanes.add_product(s2, factors, a[_at(a2 + x)])
                s3 = lanes.add_product(s3, factors, a[_at(a3 + x)])
            lanes.store(panel, tile, s0)
            lanes.store(panel, tile + lanes.WIDTH, s1)
            lanes.store(panel, tile + 2 * lanes.WIDTH, s2)
            lanes.store(panel, tile + 3 * lanes.WIDTH, s3)
            for done in range(min(4, end - row)):
                z = offsets[KEPT + 2, _at(row + done)]
                for lane in range(lanes.WIDTH):
                    if lane < width:
                        entry = _at(z + offsets[COLUMNS + 2, _at(column + lane)])
                        c[entry] = panel[_at(tile + done * lanes.WIDTH + lane)] + (c[entry] if is_adding else 0.0)
