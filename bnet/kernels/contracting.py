"""One step of a schedule: two tables multiplied, and summed into a third.

The fastest-changing variables form blocks, whose offsets in each table are listed once. The other variables only
move the blocks about. So any layout is read in place, and in pieces that fit a cache.
"""

from typing import NamedTuple

import numpy as np

from bnet.arrays import Array
from bnet.kernels import lanes
from bnet.kernels.blocks import COLUMNS, KEPT, SUMMED, multiply, multiply_matrices
from bnet.kernels.compiling import part, stage
from bnet.kernels.scheduling import (
    END_AXIS,
    ENTRIES,
    FIRST_AXIS,
    GIVEN,
    INTERMEDIATE,
    KIND,
    LEFT,
    OFFSET,
    PRODUCTS,
    RIGHT,
    Schedule,
)

_KEPT_BLOCK, _SUMMED_BLOCK, _COLUMNS_BLOCK = 256, 128, 128
# Rows of the offsets that describe the variables outside the blocks.
_OUTER_STRIDES, _OUTER_RANKS = 9, 12
_FEWEST_MATRIX_PRODUCTS = 100


class Workspace(NamedTuple):
    offsets: Array
    panel: Array


@stage
def workspace(schedule: Schedule) -> Workspace:
    longest = _KEPT_BLOCK
    for count in schedule.states.counts:
        longest = max(longest, count)
    return Workspace(np.empty((_OUTER_RANKS + 1, longest + 8), np.int64), np.empty((longest + 4) * lanes.WIDTH))


@part
def contract(
    schedule: Schedule, values: Array, memory: Array, work: Workspace, table: int, share: int, shares: int
) -> None:
    """Compute one of several shares of a table."""
    tables, ranks, (starts, counts, members), offsets = schedule.tables, schedule.ranks, schedule.states, work.offsets
    left, right = tables[table, LEFT], tables[table, RIGHT]
    if tables[left, ENTRIES] < tables[right, ENTRIES]:
        left, right = right, left
    is_matrix = _is_matrix_product(tables, table, left, right)
    a, b, c = tables[left, END_AXIS], tables[right, END_AXIS], tables[table, END_AXIS]
    whole = tables[left, KIND] != INTERMEDIATE, tables[right, KIND] != INTERMEDIATE, tables[table, KIND] != INTERMEDIATE
    a_run = b_run = c_run = kept = summed = columns = kept_outside = summed_outside = 1
    outer = 0
    for row in range(_OUTER_STRIDES):
        offsets[row, 0] = 0
    while True:
        a_rank = ranks[a - 1] if a > tables[left, FIRST_AXIS] else -1
        b_rank = ranks[b - 1] if b > tables[right, FIRST_AXIS] else -1
        c_rank = ranks[c - 1] if c > tables[table, FIRST_AXIS] else -1
        rank = max(a_rank, b_rank, c_rank)
        if rank < 0:
            break
        count, states = counts[rank], members[starts[rank] :]
        a, a_run, a_stride = _advance(schedule, a, a_run, a_rank == rank, whole[0], count)
        b, b_run, b_stride = _advance(schedule, b, b_run, b_rank == rank, whole[1], count)
        c, c_run, c_stride = _advance(schedule, c, c_run, c_rank == rank, whole[2], count)
        strides = a_stride, b_stride, c_stride
        if not c_stride and _fits(summed, count, _SUMMED_BLOCK):
            summed = _extend(offsets, SUMMED, summed, states, count, strides, whole)
        elif c_stride and not (is_matrix and b_stride) and _fits(kept, count, _KEPT_BLOCK):
            kept = _extend(offsets, KEPT, kept, states, count, strides, whole)
        elif c_stride and is_matrix and not a_stride and _fits(columns, count, _COLUMNS_BLOCK):
            columns = _extend(offsets, COLUMNS, columns, states, count, strides, whole)
        else:
            offsets[_OUTER_STRIDES, outer], offsets[_OUTER_STRIDES + 1, outer] = a_stride, b_stride
            offsets[_OUTER_STRIDES + 2, outer], offsets[_OUTER_RANKS, outer] = c_stride, rank
            outer += 1
            kept_outside *= count if c_stride else 1
            summed_outside *= 1 if c_stride else count

    a_values = values if tables[left, KIND] == GIVEN else memory
    b_values = values if tables[right, KIND] == GIVEN else memory
    block, first, remaining = 0, 0, kept_outside * kept
    if shares > 1:
        block, first = divmod(remaining * share // shares, kept)
        remaining = remaining * (share + 1) // shares - remaining * share // shares
    while remaining:
        end = min(kept, first + remaining)
        for term in range(summed_outside):
            a, b, c = tables[left, OFFSET], tables[right, OFFSET], tables[table, OFFSET]
            block_rest, term_rest = block, term
            for axis in range(outer):
                rank = offsets[_OUTER_RANKS, axis]
                if offsets[_OUTER_STRIDES + 2, axis]:
                    block_rest, position = divmod(block_rest, counts[rank])
                else:
                    term_rest, position = divmod(term_rest, counts[rank])
                state = members[starts[rank] + position]
                a += offsets[_OUTER_STRIDES, axis] * (state if whole[0] else position)
                b += offsets[_OUTER_STRIDES + 1, axis] * (state if whole[1] else position)
                c += offsets[_OUTER_STRIDES + 2, axis] * (state if whole[2] else position)
            x, y, z = a_values[a:], b_values[b:], memory[c:]
            if is_matrix:
                multiply_matrices(x, y, z, offsets, work.panel, first, end, summed, columns, term > 0)
            else:
                multiply(x, y, z, offsets, first, end, summed, term > 0)
        block, first, remaining = block + 1, 0, remaining - (end - first)


@part
def _is_matrix_product(tables: Array, table: int, larger: int, smaller: int) -> bool:
    """Whether the entries of both operands are used often enough to pay for a copy."""
    products = float(tables[table, PRODUCTS])
    if products < _FEWEST_MATRIX_PRODUCTS:
        return False
    rows, columns = products / tables[smaller, ENTRIES], products / tables[larger, ENTRIES]
    panel = columns * products / tables[table, ENTRIES]
    return bool(rows >= 4 and columns >= 2 and panel >= 8 and rows * panel >= _FEWEST_MATRIX_PRODUCTS)


@part
def _advance(schedule: Schedule, axis: int, run: int, has: bool, is_whole: bool, count: int) -> tuple[int, int, int]:
    """Pass a variable in a table: the axes left, the entries passed, and its stride, or 0 if the table lacks it."""
    if not has:
        return axis, run, 0
    return axis - 1, run * count, schedule.strides[axis - 1] if is_whole else run


@part
def _fits(size: int, count: int, limit: int) -> bool:
    return size == 1 or size * count <= limit


@part
def _extend(
    offsets: Array, block: int, size: int, states: Array, count: int, strides: tuple[int, ...], whole: tuple[bool, ...]
) -> int:
    """Add a variable to a block as its slowest, and return the new size."""
    for position in range(count - 1, -1, -1):
        a = strides[0] * (states[position] if whole[0] else position)
        b = strides[1] * (states[position] if whole[1] else position)
        c = strides[2] * (states[position] if whole[2] else position)
        for old in range(size):
            new = np.uint64(position * size + old)
            offsets[block, new] = offsets[block, old] + a
            offsets[block + 1, new] = offsets[block + 1, old] + b
            offsets[block + 2, new] = offsets[block + 2, old] + c
    return size * count
