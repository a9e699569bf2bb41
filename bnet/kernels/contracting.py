"""One step of a schedule, as a blocked tensor contraction: two tables are multiplied, and summed into a third.

The fastest-changing variables are grouped into blocks, and the offsets of a block's entries in each table are listed
once. The remaining, outer variables only shift the blocks. So tables of any layout are read in place, without
transposing them, and in pieces that fit in the cache. `bnet.kernels.blocks` has the loops over the blocks.
"""

from typing import NamedTuple

import numpy as np

from bnet.arrays import Array
from bnet.kernels import lanes
from bnet.kernels.blocks import BLOCK_ROWS, COLUMNS, KEPT, SUMMED, TILE_HEIGHT, multiply, multiply_matrices
from bnet.kernels.compiling import inlined, kernel
from bnet.kernels.narrowing import Domains
from bnet.kernels.tables import (
    END_AXIS,
    ENTRIES,
    FIRST_AXIS,
    INPUT,
    INTERMEDIATE,
    KIND,
    LEFT,
    OFFSET,
    PRODUCTS,
    RIGHT,
    Schedule,
)

# The most entries in each block, unless its first variable alone has more states.
_MAX_KEPT, _MAX_SUMMED, _MAX_COLUMNS = 256, 128, 128
# After the rows for the blocks, `Workspace.offsets` has these, with a column for each outer variable.
_OUTER_LEFT_STRIDE, _OUTER_RIGHT_STRIDE, _OUTER_RESULT_STRIDE, _OUTER_RANK = range(BLOCK_ROWS, BLOCK_ROWS + 4)
_MIN_MATRIX_PRODUCTS = 100


class Workspace(NamedTuple):
    """One thread's scratch space: the `offsets` that describe a step, and the `panel` for `multiply_matrices`."""

    offsets: Array
    panel: Array


class _Blocking(NamedTuple):
    """How a step's variables are divided. Their offsets and strides are in the workspace.

    Attributes:
        kept, summed, columns: The number of entries in each block.
        outer_axes: The number of outer variables.
        outer_kept: The number of configurations of the outer variables that the result has.
        outer_summed: The number of configurations of the outer variables that are summed out.
    """

    kept: int
    summed: int
    columns: int
    outer_axes: int
    outer_kept: int
    outer_summed: int


@kernel(allocates=True, internal=True)
def new_workspace(schedule: Schedule) -> Workspace:
    """Return a workspace that is large enough for every step of a schedule."""
    longest_block = _MAX_KEPT
    for count in schedule.domains.counts:
        longest_block = max(longest_block, count)
    # The padding keeps the rows from being a power of two apart, which would make them compete for cache lines.
    offsets = np.empty((_OUTER_RANK + 1, longest_block + 8), np.int64)
    panel = np.empty((longest_block + TILE_HEIGHT) * lanes.WIDTH)
    return Workspace(offsets, panel)


@kernel(allocates=False, internal=True)
def contract(
    schedule: Schedule, values: Array, memory: Array, workspace: Workspace, table: int, chunk: int, chunks: int
) -> None:
    """Compute one of `chunks` equal parts of a table from its operands. Different chunks write different entries.

    INPUT tables are in `values`, and all others are in `memory`. Both are flat.
    """
    tables, domains, offsets = schedule.tables, schedule.domains, workspace.offsets
    left, right = tables[table, LEFT], tables[table, RIGHT]
    if tables[left, ENTRIES] < tables[right, ENTRIES]:
        left, right = right, left
    left_values = values if tables[left, KIND] == INPUT else memory
    right_values = values if tables[right, KIND] == INPUT else memory
    # A full table is indexed by state, and an intermediate one by position among the possible states.
    is_left_full = tables[left, KIND] != INTERMEDIATE
    is_right_full = tables[right, KIND] != INTERMEDIATE
    is_result_full = tables[table, KIND] != INTERMEDIATE
    is_full = is_left_full, is_right_full, is_result_full
    is_matrix = _is_matrix_product(tables, table, left, right)
    kept, summed, columns, outer_axes, outer_kept, outer_summed = _choose_blocks(
        schedule, offsets, left, right, table, is_full, is_matrix
    )

    # The chunk is a range of the pairs of an outer configuration and an entry of the kept block.
    configuration, first, remaining = 0, 0, outer_kept * kept
    if chunks > 1:
        chunk_start = remaining * chunk // chunks
        chunk_end = remaining * (chunk + 1) // chunks
        configuration, first = divmod(chunk_start, kept)
        remaining = chunk_end - chunk_start
    while remaining > 0:
        end = min(kept, first + remaining)
        for term in range(outer_summed):
            left_at, right_at, result_at = tables[left, OFFSET], tables[right, OFFSET], tables[table, OFFSET]
            # `configuration` and `term` are mixed-radix numbers, whose digits give the outer variables' states.
            kept_digits, summed_digits = configuration, term
            for axis in range(outer_axes):
                rank = offsets[_OUTER_RANK, axis]
                if offsets[_OUTER_RESULT_STRIDE, axis] != 0:
                    kept_digits, position = divmod(kept_digits, domains.counts[rank])
                else:
                    summed_digits, position = divmod(summed_digits, domains.counts[rank])
                states_passed = _states_passed(domains, rank, position)
                left_at += offsets[_OUTER_LEFT_STRIDE, axis] * (states_passed if is_left_full else position)
                right_at += offsets[_OUTER_RIGHT_STRIDE, axis] * (states_passed if is_right_full else position)
                result_at += offsets[_OUTER_RESULT_STRIDE, axis] * (states_passed if is_result_full else position)
            a, b, c = left_values[left_at:], right_values[right_at:], memory[result_at:]
            accumulate = term > 0
            if is_matrix:
                multiply_matrices(a, b, c, offsets, workspace.panel, first, end, summed, columns, accumulate)
            else:
                multiply(a, b, c, offsets, first, end, summed, accumulate)
        remaining -= end - first
        configuration += 1
        first = 0


@kernel(allocates=False, internal=True)
def _is_matrix_product(tables: Array, table: int, larger: int, smaller: int) -> bool:
    """Return whether a step uses the entries of both operands often enough to pay for packing the smaller one."""
    products = float(tables[table, PRODUCTS])
    if products < _MIN_MATRIX_PRODUCTS:
        return False
    rows = products / tables[smaller, ENTRIES]
    columns = products / tables[larger, ENTRIES]
    panel_entries = columns * products / tables[table, ENTRIES]
    return bool(rows >= 4 and columns >= 2 and panel_entries >= 8 and rows * panel_entries >= _MIN_MATRIX_PRODUCTS)


@inlined
def _choose_blocks(
    schedule: Schedule, offsets: Array, left: int, right: int, result: int, is_full: tuple[bool, ...], is_matrix: bool
) -> _Blocking:
    """Put each variable of a step, fastest first, in the block for its role or, if that is full, among the outer ones.

    This fills `offsets`. `is_full` says of the left operand, the right one and the result whether it is a full table.
    It is inlined because most steps are tiny, and a call would add a tenth to their time.
    """
    tables, ranks, domains = schedule.tables, schedule.ranks, schedule.domains
    kept = summed = columns = outer_kept = outer_summed = 1
    outer_axes = 0
    for row in range(BLOCK_ROWS):
        offsets[row, 0] = 0
    # For each table: the end of the axes still to visit, and the product of the lengths of those visited.
    left_end, right_end, result_end = tables[left, END_AXIS], tables[right, END_AXIS], tables[result, END_AXIS]
    left_size = right_size = result_size = 1
    while True:
        left_rank = ranks[left_end - 1] if left_end > tables[left, FIRST_AXIS] else -1
        right_rank = ranks[right_end - 1] if right_end > tables[right, FIRST_AXIS] else -1
        result_rank = ranks[result_end - 1] if result_end > tables[result, FIRST_AXIS] else -1
        rank = max(left_rank, right_rank, result_rank)
        if rank < 0:
            return _Blocking(kept, summed, columns, outer_axes, outer_kept, outer_summed)
        count = domains.counts[rank]

        # The stride is 0 in a table that lacks the variable.
        in_left, in_right, in_result = left_rank == rank, right_rank == rank, result_rank == rank
        left_stride = right_stride = result_stride = 0
        if in_left:
            left_end -= 1
            left_stride = schedule.strides[left_end] if is_full[0] else left_size
            left_size *= count
        if in_right:
            right_end -= 1
            right_stride = schedule.strides[right_end] if is_full[1] else right_size
            right_size *= count
        if in_result:
            result_end -= 1
            result_stride = schedule.strides[result_end] if is_full[2] else result_size
            result_size *= count

        # In a matrix product, a row belongs to the left operand alone, and a column to the right one alone.
        if not in_result and _fits(summed, count, _MAX_SUMMED):
            block, block_size = SUMMED, summed
            summed *= count
        elif in_result and not (is_matrix and in_right) and _fits(kept, count, _MAX_KEPT):
            block, block_size = KEPT, kept
            kept *= count
        elif in_result and is_matrix and not in_left and _fits(columns, count, _MAX_COLUMNS):
            block, block_size = COLUMNS, columns
            columns *= count
        else:
            offsets[_OUTER_LEFT_STRIDE, outer_axes] = left_stride
            offsets[_OUTER_RIGHT_STRIDE, outer_axes] = right_stride
            offsets[_OUTER_RESULT_STRIDE, outer_axes] = result_stride
            offsets[_OUTER_RANK, outer_axes] = rank
            outer_axes += 1
            if in_result:
                outer_kept *= count
            else:
                outer_summed *= count
            continue
        _extend_block(offsets, block, block_size, domains, rank, (left_stride, right_stride, result_stride), is_full)


@kernel(allocates=False, internal=True)
def _fits(size: int, count: int, limit: int) -> bool:
    """Return whether a block of `size` entries can take a variable with `count` states. Its first always fits."""
    return size == 1 or size * count <= limit


@inlined
def _extend_block(
    offsets: Array,
    block: int,
    size: int,
    domains: Domains,
    rank: int,
    strides: tuple[int, ...],
    is_full: tuple[bool, ...],
) -> None:
    """Add a variable to a block of `size` entries, as its slowest.

    `strides` and `is_full` describe the left operand, the right one and the result, as do the block's three rows.
    """
    new = np.uint64(size)
    # The old offsets are those of the variable's first state.
    for position in range(1, domains.counts[rank]):
        states_passed = _states_passed(domains, rank, position)
        left_shift = strides[0] * (states_passed if is_full[0] else position)
        right_shift = strides[1] * (states_passed if is_full[1] else position)
        result_shift = strides[2] * (states_passed if is_full[2] else position)
        for old in range(size):
            offsets[block, new] = offsets[block, old] + left_shift
            offsets[block + 1, new] = offsets[block + 1, old] + right_shift
            offsets[block + 2, new] = offsets[block + 2, old] + result_shift
            new += np.uint64(1)


@kernel(allocates=False, internal=True)
def _states_passed(domains: Domains, rank: int, position: int) -> int:
    """Return how far a possible state of a variable is from the first, counting the impossible ones between them."""
    first = np.uint64(domains.starts[np.uint64(rank)])
    return int(domains.states[first + np.uint64(position)] - domains.states[first])
