"""A junction tree for one query, as a list of contractions: steps that multiply two tables and sum into a third.

The collect pass is bucket elimination, and leaves the probability of the evidence in a root table. The distribute
pass is reverse-mode differentiation of the collect pass. A table times the root's derivative by it is the joint
probability of its variables and the evidence, so summing that product gives a marginal.

A variable is known here by its rank, which is its position in the elimination order. Variables with only one
possible state have no rank and no axis.
"""

from typing import NamedTuple

import numpy as np

from bnet.arrays import Array
from bnet.kernels.compiling import kernel
from bnet.kernels.narrowing import Domains
from bnet.kernels.ordering import Order
from bnet.kernels.scopes import Scopes

# The columns of `Schedule.tables`.
KIND = 0
FIRST_AXIS, END_AXIS = 1, 2  # The table's range in `Schedule.ranks` and `Schedule.strides`.
ENTRIES = 3  # The product of the numbers of possible states of its variables.
OFFSET = 4  # Where it begins: in the network's values for an INPUT, and otherwise in the working memory.
LEFT, RIGHT = 5, 6  # The operands of the step that computes it.
PRODUCTS = 7  # The number of multiplications in that step.
_NEXT_IN_BUCKET = 8
_TABLE_COLUMNS = 9

# The kinds of table. An INPUT is one of the network's tables, read in place, and an OUTPUT is a posterior. Both have
# entries for impossible states too. An INTERMEDIATE table has entries only for possible states, in C order.
INPUT, OUTPUT, INTERMEDIATE = range(3)

# Table 0 holds the scalar 1. It is the second operand of a step that needs only one, and it ends each bucket's list.
ONE = 0

_MAX_PARTNERS_TRIED = 6
# Memory is reused only for tables with at least this many entries, and only from the most recently freed blocks.
_MIN_REUSED_ENTRIES = 64
_MAX_FREE_BLOCKS_TRIED = 24
# The columns of the list of free blocks.
_BLOCK_OFFSET, _BLOCK_SIZE = range(2)


class Schedule(NamedTuple):
    """The tables of a junction tree, and the steps that compute them.

    Attributes:
        tables: (tables, _TABLE_COLUMNS) First ONE, then the inputs, then the result of each step in running order.
        ranks: (axes,) The variable of each axis. Within a table, ranks rise.
        strides: (axes,) The stride of each axis of an INPUT or OUTPUT table.
        domains: The possible states of each variable, by rank.
    """

    tables: Array
    ranks: Array
    strides: Array
    domains: Domains


class _Variables(NamedTuple):
    """The number of states, the possible states and the rank of each variable, by its number in the network."""

    sizes: Array
    domains: Domains
    ranks: Array


@kernel(allocates=True, internal=True)
def schedule_steps(
    scopes: Scopes, inputs: Array, domains: Domains, order: Order, joint: Array, marginals: Array
) -> tuple[Schedule, int]:
    """Return the schedule for a query, and the number of floats of working memory that it needs.

    The memory holds a 1, the joint posterior, each marginal posterior in turn, and then the intermediate tables.

    Args:
        scopes: The layout of the network's tables.
        inputs: The tables to multiply.
        domains: The possible states of each variable.
        order: An elimination order that ends with the variables of `joint`.
        joint: The variables of the joint posterior. If there are none, it is a scalar.
        marginals: The variables that each get a posterior of their own.
    """
    rank_count = len(order.variables)
    variables = _Variables(scopes.sizes, domains, np.empty(len(scopes.sizes), np.int64))
    domains_by_rank = Domains(np.empty(rank_count, np.int64), np.empty(rank_count, np.int64), domains.states)
    for rank, variable in enumerate(order.variables):
        variables.ranks[variable] = rank
        domains_by_rank.starts[rank] = domains.starts[variable]
        domains_by_rank.counts[rank] = domains.counts[variable]

    # Each step of the collect pass uses up a table or a variable. The distribute pass adds a derivative for each table.
    max_collect_tables = 2 + 2 * len(inputs) + rank_count
    max_axes = (max_collect_tables + 1) * order.width + len(marginals)
    tables = np.empty((2 * max_collect_tables + len(marginals), _TABLE_COLUMNS), np.int64)
    schedule = Schedule(tables, np.empty(max_axes, np.int64), np.empty(max_axes, np.int64), domains_by_rank)

    _set_table(tables, ONE, INTERMEDIATE, 0, 0, 1, ONE, ONE)
    tables[ONE, OFFSET] = 0
    count = 1
    for table in inputs:
        scope = scopes.members[scopes.starts[table] : scopes.starts[table + 1]]
        _set_full_table(schedule, variables, count, INPUT, tables[count - 1, END_AXIS], scope, scopes.offsets[table])
        count += 1

    summed_count = rank_count
    for variable in joint:
        if domains.counts[variable] > 1:
            summed_count -= 1
    buckets = np.zeros(summed_count + 1, np.int64)
    root, count = _collect(schedule, count, buckets, np.zeros(rank_count, np.int64))
    memory_size = _set_full_table(schedule, variables, count, OUTPUT, tables[count - 1, END_AXIS], joint, 1)
    tables[count, LEFT] = root
    count += 1

    if len(marginals) > 0:
        count, memory_size = _distribute(schedule, variables, count, root, marginals, memory_size)

    last_uses = np.zeros(count, np.int64)
    block_sizes = np.empty(count, np.int64)
    free_blocks = np.empty((count, 2), np.int64)
    memory_size = _assign_memory(tables[:count], memory_size, last_uses, block_sizes, free_blocks)
    return Schedule(tables[:count], schedule.ranks, schedule.strides, domains_by_rank), memory_size


@kernel(allocates=False, internal=True)
def _set_table(
    tables: Array, table: int, kind: int, first_axis: int, end_axis: int, entries: int, left: int, right: int
) -> None:
    """Fill in a table's row but for its offset. PRODUCTS is set as for a step that sums nothing out."""
    tables[table, KIND] = kind
    tables[table, FIRST_AXIS] = first_axis
    tables[table, END_AXIS] = end_axis
    tables[table, ENTRIES] = entries
    tables[table, LEFT] = left
    tables[table, RIGHT] = right
    tables[table, PRODUCTS] = entries


@kernel(allocates=False, internal=True)
def _set_full_table(
    schedule: Schedule, variables: _Variables, table: int, kind: int, first_axis: int, scope: Array, offset: int
) -> int:
    """Describe an INPUT or OUTPUT table, which lies at `offset` in C order, and return the offset of its end.

    A variable with only one possible state gets no axis: the table's offset moves to the slice for that state.
    """
    ranks, strides, domains = schedule.ranks, schedule.strides, variables.domains
    end_axis = first_axis
    entries, stride, slice_offset = 1, 1, 0
    for position in range(len(scope) - 1, -1, -1):
        variable = scope[position]
        if domains.counts[variable] == 1:
            slice_offset += stride * domains.states[domains.starts[variable]]
        else:
            # An insertion sort keeps the axes in order of rank.
            rank = variables.ranks[variable]
            axis = end_axis
            while axis > first_axis and ranks[axis - 1] > rank:
                ranks[axis] = ranks[axis - 1]
                strides[axis] = strides[axis - 1]
                axis -= 1
            ranks[axis] = rank
            strides[axis] = stride
            end_axis += 1
            entries *= domains.counts[variable]
        stride *= variables.sizes[variable]
    _set_table(schedule.tables, table, kind, first_axis, end_axis, entries, ONE, ONE)
    schedule.tables[table, OFFSET] = offset + slice_offset
    return offset + stride


@kernel(allocates=False, internal=True)
def _collect(schedule: Schedule, count: int, buckets: Array, occurrences: Array) -> tuple[int, int]:
    """Add the steps of bucket elimination after the first `count` tables. Return the root, and the new count.

    Both arrays begin as zeros. `buckets` holds the head of a linked list of tables for each variable to be summed
    out, and of a last list for the tables that have no such variable. `occurrences`, of shape (ranks,), counts the
    unused tables that have each variable.
    """
    tables = schedule.tables
    last_bucket = len(buckets) - 1
    # The variables of the joint posterior also occur in the output, so they are never summed out.
    for rank in range(last_bucket, len(occurrences)):
        occurrences[rank] = 1
    for table in range(1, count):
        _add_to_bucket(schedule, buckets, table)
        for axis in range(tables[table, FIRST_AXIS], tables[table, END_AXIS]):
            occurrences[schedule.ranks[axis]] += 1

    for bucket in range(len(buckets)):
        while buckets[bucket] != ONE:
            is_root = bucket == last_bucket and tables[buckets[bucket], _NEXT_IN_BUCKET] == ONE
            if is_root:
                break
            left = _take_from_bucket(schedule, buckets, bucket, ONE)
            right = _take_from_bucket(schedule, buckets, bucket, left) if buckets[bucket] != ONE else ONE
            _set_product(schedule, occurrences, count, left, right)
            _add_to_bucket(schedule, buckets, count)
            count += 1
    return buckets[last_bucket], count


@kernel(allocates=False, internal=True)
def _add_to_bucket(schedule: Schedule, buckets: Array, table: int) -> None:
    """Put a table in the bucket of the first of its variables to be summed out, or else in the last bucket."""
    tables = schedule.tables
    bucket = len(buckets) - 1
    if tables[table, FIRST_AXIS] < tables[table, END_AXIS]:
        bucket = min(bucket, schedule.ranks[tables[table, FIRST_AXIS]])
    tables[table, _NEXT_IN_BUCKET] = buckets[bucket]
    buckets[bucket] = table


@kernel(allocates=False, internal=True)
def _take_from_bucket(schedule: Schedule, buckets: Array, bucket: int, partner: int) -> int:
    """Remove and return the table, among the first few of a bucket, whose product with `partner` is smallest.

    The largest product then comes in the step that sums the bucket's variable out, and so is never stored.
    """
    tables, ranks = schedule.tables, schedule.ranks
    best, before_best, fewest_entries = ONE, ONE, np.inf
    table, before = buckets[bucket], ONE
    for _ in range(_MAX_PARTNERS_TRIED):
        entries = float(tables[table, ENTRIES])
        axis, end_axis = tables[table, FIRST_AXIS], tables[table, END_AXIS]
        for partner_axis in range(tables[partner, FIRST_AXIS], tables[partner, END_AXIS]):
            rank = ranks[partner_axis]
            while axis < end_axis and ranks[axis] < rank:
                axis += 1
            if axis == end_axis or ranks[axis] != rank:
                entries *= schedule.domains.counts[rank]
        if entries < fewest_entries:
            best, before_best, fewest_entries = table, before, entries
        before = table
        table = tables[table, _NEXT_IN_BUCKET]
        if table == ONE:
            break
    if before_best == ONE:
        buckets[bucket] = tables[best, _NEXT_IN_BUCKET]
    else:
        tables[before_best, _NEXT_IN_BUCKET] = tables[best, _NEXT_IN_BUCKET]
    return best


@kernel(allocates=False, internal=True)
def _set_product(schedule: Schedule, occurrences: Array, table: int, left: int, right: int) -> None:
    """Describe `table` as the product of two others, summed over the variables that occur in no other table."""
    tables, ranks = schedule.tables, schedule.ranks
    left_axis, left_end = tables[left, FIRST_AXIS], tables[left, END_AXIS]
    right_axis, right_end = tables[right, FIRST_AXIS], tables[right, END_AXIS]
    first_axis = end_axis = tables[table - 1, END_AXIS]
    entries = products = 1
    # Merge the two sorted lists of ranks.
    past_last_rank = len(occurrences)
    while left_axis < left_end or right_axis < right_end:
        left_rank = ranks[left_axis] if left_axis < left_end else past_last_rank
        right_rank = ranks[right_axis] if right_axis < right_end else past_last_rank
        rank = min(left_rank, right_rank)
        if left_rank == rank:
            left_axis += 1
        if right_rank == rank:
            right_axis += 1
        if left_rank == right_rank:
            occurrences[rank] -= 1
        products *= schedule.domains.counts[rank]
        if occurrences[rank] > 1:
            ranks[end_axis] = rank
            end_axis += 1
            entries *= schedule.domains.counts[rank]
    _set_table(tables, table, INTERMEDIATE, first_axis, end_axis, entries, left, right)
    tables[table, PRODUCTS] = products


@kernel(allocates=True, internal=True)
def _distribute(
    schedule: Schedule, variables: _Variables, count: int, root: int, marginals: Array, memory_size: int
) -> tuple[int, int]:
    """Add the steps that compute the marginals after the first `count` tables. Return the new count and memory size.

    Each marginal is summed from the smallest table that has its variable, as soon as that table's derivative is known.
    Only the derivatives on the way from the root to those tables are computed.
    """
    tables = schedule.tables
    smallest_tables = np.zeros(len(schedule.domains.counts), np.int64)
    for table in range(1, root + 1):
        for axis in range(tables[table, FIRST_AXIS], tables[table, END_AXIS]):
            rank = schedule.ranks[axis]
            smallest = smallest_tables[rank]
            if smallest == ONE or tables[table, ENTRIES] <= tables[smallest, ENTRIES]:
                smallest_tables[rank] = table

    # Each table has a linked list of the marginals that it gives. They are numbered from 1, and 0 ends a list.
    first_marginal = np.zeros(count, np.int64)
    next_marginal = np.empty(len(marginals) + 1, np.int64)
    offsets = np.empty(len(marginals) + 1, np.int64)
    needs_derivative = np.zeros(count, np.int64)
    for position, variable in enumerate(marginals):
        has_axis = variables.domains.counts[variable] > 1
        source = smallest_tables[variables.ranks[variable]] if has_axis else root
        needs_derivative[source] = True
        marginal = position + 1
        next_marginal[marginal] = first_marginal[source]
        first_marginal[source] = marginal
        offsets[marginal] = memory_size
        memory_size += variables.sizes[variable]
    for table in range(1, root + 1):
        if needs_derivative[tables[table, LEFT]] or needs_derivative[tables[table, RIGHT]]:
            needs_derivative[table] = True

    # The table that holds each table's derivative.
    derivatives = np.empty(count, np.int64)
    derivatives[root] = ONE
    free_axis = tables[count - 1, END_AXIS]
    for table in range(root, -1, -1):
        if not needs_derivative[table]:
            continue
        marginal = first_marginal[table]
        while marginal != 0:
            scope = marginals[marginal - 1 : marginal]
            _set_full_table(schedule, variables, count, OUTPUT, free_axis, scope, offsets[marginal])
            tables[count, LEFT] = table
            tables[count, RIGHT] = derivatives[table]
            tables[count, PRODUCTS] = tables[table, ENTRIES]
            free_axis = tables[count, END_AXIS]
            count += 1
            marginal = next_marginal[marginal]
        # By the chain rule, an operand's derivative is that of the result times the other operand.
        left, right = tables[table, LEFT], tables[table, RIGHT]
        for operand, other in (left, right), (right, left):
            if operand != ONE and needs_derivative[operand]:
                first_axis, end_axis = tables[operand, FIRST_AXIS], tables[operand, END_AXIS]
                entries = tables[operand, ENTRIES]
                _set_table(tables, count, INTERMEDIATE, first_axis, end_axis, entries, derivatives[table], other)
                tables[count, PRODUCTS] = tables[table, PRODUCTS]
                derivatives[operand] = count
                count += 1
    return count, memory_size


@kernel(allocates=False, internal=True)
def _assign_memory(tables: Array, memory_size: int, last_uses: Array, block_sizes: Array, free_blocks: Array) -> int:
    """Give each intermediate table an offset, and return the new memory size.

    A table takes the best fit among the blocks of tables that are no longer needed, or else a new block at the end.
    The last three arguments are scratch space, with a row for each table.
    """
    for table in range(len(tables)):
        last_uses[tables[table, LEFT]] = table
        last_uses[tables[table, RIGHT]] = table
    free_count = 0
    for table in range(1, len(tables)):
        if tables[table, KIND] == INTERMEDIATE:
            entries = tables[table, ENTRIES]
            best = -1
            if entries >= _MIN_REUSED_ENTRIES:
                for block in range(max(free_count - _MAX_FREE_BLOCKS_TRIED, 0), free_count):
                    size = free_blocks[block, _BLOCK_SIZE]
                    if size >= entries and (best < 0 or size <= free_blocks[best, _BLOCK_SIZE]):
                        best = block
            if best < 0:
                tables[table, OFFSET] = memory_size
                block_sizes[table] = entries
                memory_size += entries
            else:
                tables[table, OFFSET] = free_blocks[best, _BLOCK_OFFSET]
                block_sizes[table] = free_blocks[best, _BLOCK_SIZE]
                # The last free block fills the gap in the list.
                free_count -= 1
                free_blocks[best, _BLOCK_OFFSET] = free_blocks[free_count, _BLOCK_OFFSET]
                free_blocks[best, _BLOCK_SIZE] = free_blocks[free_count, _BLOCK_SIZE]
        for operand in tables[table, LEFT], tables[table, RIGHT]:
            is_reusable = tables[operand, KIND] == INTERMEDIATE and tables[operand, ENTRIES] >= _MIN_REUSED_ENTRIES
            if is_reusable and last_uses[operand] == table:
                free_blocks[free_count, _BLOCK_OFFSET] = tables[operand, OFFSET]
                free_blocks[free_count, _BLOCK_SIZE] = block_sizes[operand]
                free_count += 1
    return memory_size
