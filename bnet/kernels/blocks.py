"""The micro-kernels of a tensor contraction, which compute `c = a * b` summed over one block of entries.

`a`, `b` and `c` are flat. An entry of one is found by adding an offset from each block, so any layout will do:

- The KEPT block runs over variables that the result has. In a matrix product, these are the rows.
- The SUMMED block runs over variables that are summed out.
- The COLUMNS block runs over the columns of a matrix product.

Exact inference on a large network spends nearly all its time here. The loops are unrolled by hand, so that four
independent sums stay in registers and no addition waits for the one before it.
"""

import numpy as np

from bnet.arrays import Array
from bnet.kernels import lanes
from bnet.kernels.compiling import inlined, kernel

# The rows of `offsets`. Each block has three, which list the offsets of its entries in `a`, `b` and `c`.
BLOCK_ROWS = 9
_KEPT_A, _KEPT_B, _KEPT_C, _SUMMED_A, _SUMMED_B, _SUMMED_C, _COLUMNS_A, _COLUMNS_B, _COLUMNS_C = range(BLOCK_ROWS)
KEPT, SUMMED, COLUMNS = _KEPT_A, _SUMMED_A, _COLUMNS_A

# The number of rows that `multiply_matrices` computes at once.
TILE_HEIGHT = 4

# Numba tests every signed index for being negative. An unsigned one spares the test.
_at = np.uint64


@inlined
def multiply(a: Array, b: Array, c: Array, offsets: Array, first: int, end: int, summed: int, accumulate: bool) -> None:
    """Compute the entries `first:end` of the kept block, each a dot product of `summed` terms.

    With `accumulate`, the results are added to `c`. Otherwise they replace what is there.
    """
    while first + 4 <= end:
        i0, i1, i2, i3 = _at(first), _at(first + 1), _at(first + 2), _at(first + 3)
        a0, a1, a2, a3 = offsets[_KEPT_A, i0], offsets[_KEPT_A, i1], offsets[_KEPT_A, i2], offsets[_KEPT_A, i3]
        b0, b1, b2, b3 = offsets[_KEPT_B, i0], offsets[_KEPT_B, i1], offsets[_KEPT_B, i2], offsets[_KEPT_B, i3]
        c0, c1, c2, c3 = offsets[_KEPT_C, i0], offsets[_KEPT_C, i1], offsets[_KEPT_C, i2], offsets[_KEPT_C, i3]
        if accumulate:
            sum0, sum1, sum2, sum3 = c[_at(c0)], c[_at(c1)], c[_at(c2)], c[_at(c3)]
        else:
            sum0 = sum1 = sum2 = sum3 = 0.0
        for term in range(summed):
            a_term, b_term = offsets[_SUMMED_A, term], offsets[_SUMMED_B, term]
            sum0 += a[_at(a0 + a_term)] * b[_at(b0 + b_term)]
            sum1 += a[_at(a1 + a_term)] * b[_at(b1 + b_term)]
            sum2 += a[_at(a2 + a_term)] * b[_at(b2 + b_term)]
            sum3 += a[_at(a3 + a_term)] * b[_at(b3 + b_term)]
        c[_at(c0)], c[_at(c1)], c[_at(c2)], c[_at(c3)] = sum0, sum1, sum2, sum3
        first += 4
    for entry in range(first, end):
        i0 = _at(entry)
        a0, b0, c0 = offsets[_KEPT_A, i0], offsets[_KEPT_B, i0], offsets[_KEPT_C, i0]
        sum0 = c[_at(c0)] if accumulate else 0.0
        for term in range(summed):
            sum0 += a[_at(a0 + offsets[_SUMMED_A, term])] * b[_at(b0 + offsets[_SUMMED_B, term])]
        c[_at(c0)] = sum0


@kernel(allocates=False, internal=True)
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
    accumulate: bool,
) -> None:
    """Compute the rows `first:end` of a matrix product, by packing and register tiling as BLAS libraries do.

    `a` stands for a matrix of shape (kept, summed), and `b` for one of shape (summed, columns). `panel` is flat scratch
    space for `summed + TILE_HEIGHT` vectors: a strip of `b` that is one vector wide, and then a tile of results.
    With `accumulate`, the results are added to `c`. Otherwise they replace what is there.
    """
    tile = summed * lanes.WIDTH
    last_row = end - 1
    for column in range(0, columns, lanes.WIDTH):
        # Loops over lanes have a constant length and test the width inside, so that the compiler unrolls them.
        width = min(lanes.WIDTH, columns - column)

        # Pack the strip, padded with zeros.
        for term in range(summed):
            lanes.store(panel, term * lanes.WIDTH, lanes.zeros())
            b_term = offsets[_SUMMED_B, term]
            for lane in range(lanes.WIDTH):
                if lane < width:
                    panel[_at(term * lanes.WIDTH + lane)] = b[_at(b_term + offsets[_COLUMNS_B, _at(column + lane)])]

        for row in range(first, end, TILE_HEIGHT):
            # A tile that would pass the last row repeats it.
            a0 = offsets[_KEPT_A, _at(row)]
            a1 = offsets[_KEPT_A, _at(min(row + 1, last_row))]
            a2 = offsets[_KEPT_A, _at(min(row + 2, last_row))]
            a3 = offsets[_KEPT_A, _at(min(row + 3, last_row))]
            sum0 = sum1 = sum2 = sum3 = lanes.zeros()
            for term in range(summed):
                a_term = offsets[_SUMMED_A, term]
                b_vector = lanes.load(panel, term * lanes.WIDTH)
                sum0 = lanes.add_product(sum0, b_vector, a[_at(a0 + a_term)])
                sum1 = lanes.add_product(sum1, b_vector, a[_at(a1 + a_term)])
                sum2 = lanes.add_product(sum2, b_vector, a[_at(a2 + a_term)])
                sum3 = lanes.add_product(sum3, b_vector, a[_at(a3 + a_term)])
            lanes.store(panel, tile, sum0)
            lanes.store(panel, tile + lanes.WIDTH, sum1)
            lanes.store(panel, tile + 2 * lanes.WIDTH, sum2)
            lanes.store(panel, tile + 3 * lanes.WIDTH, sum3)

            # Scatter the tile into the result.
            for tile_row in range(min(TILE_HEIGHT, end - row)):
                c_row = offsets[_KEPT_C, _at(row + tile_row)]
                for lane in range(lanes.WIDTH):
                    if lane < width:
                        entry = _at(c_row + offsets[_COLUMNS_C, _at(column + lane)])
                        earlier_sum = c[entry] if accumulate else 0.0
                        c[entry] = panel[_at(tile + tile_row * lanes.WIDTH + lane)] + earlier_sum
