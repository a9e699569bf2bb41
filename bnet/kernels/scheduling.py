"""A junction tree for one question, as steps that each multiply two tables and sum the product into a third.

The steps towards the root eliminate the variables. The steps back give each table's derivative, and a table
times its derivative is a posterior. Variables are known here by their ranks in the order of elimination.
"""

from typing import NamedTuple

import numpy as np

from bnet.arrays import Array
from bnet.kernels.compiling import part, stage
from bnet.kernels.narrowing import States
from bnet.kernels.ordering import Order
from bnet.kernels.scopes import Scopes

# The columns of `Schedule.tables`. A step's result has its operands as LEFT and RIGHT.
KIND, FIRST_AXIS, END_AXIS, ENTRIES, OFFSET, LEFT, RIGHT, PRODUCTS, NEXT = range(9)
# A GIVEN table is read where the network keeps it. Like an OUTPUT, it has room for impossible states too.
GIVEN, OUTPUT, INTERMEDIATE = range(3)
# The table that holds just a 1. The given tables follow it, and then the results of the steps in their order.
ONE = 0
_PARTNERS_TRIED = 6
_SMALLEST_RECYCLED, _HOLES_TRIED = 64, 24


class Schedule(NamedTuple):
    tables: Array
    # Each table's variables by rising rank, and their strides unless it is INTERMEDIATE: then the last is fastest.
    ranks: Array
    strides: Array
    # By rank.
    states: States


@stage
def schedule_steps(
    scopes: Scopes, given: Array, states: States, order: Order, joint: Array, apart: Array
) -> tuple[Schedule, int]:
    """The schedule, and the numbers that it needs room for: first a 1, the joint posterior, and those apart."""
    variables = len(order.variables)
    forward = 2 + 2 * len(given) + variables
    axes = (forward + 1) * order.width + len(apart)
    by_rank = States(np.empty(variables, np.int64), np.empty(variables, np.int64), states.members)
    rank_of = np.empty(len(states.counts), np.int64)
    for rank, variable in enumerate(order.variables):
        rank_of[variable] = rank
        by_rank.starts[rank], by_rank.counts[rank] = states.starts[variable], states.counts[variable]
    tables = np.empty((2 * forward + len(apart), 9), np.int64)
    schedule = Schedule(tables, np.empty(axes, np.int64), np.empty(axes, np.int64), by_rank)

    _put(tables, ONE, INTERMEDIATE, 0, 0, 1, ONE, ONE)
    tables[ONE, OFFSET] = 0
    for number, table in enumerate(given):
        scope, axis = scopes.members[scopes.starts[table] : scopes.starts[table + 1]], tables[number, END_AXIS]
        _put_whole(schedule, number + 1, GIVEN, axis, scopes.offsets[table], scope, scopes.sizes, states, rank_of)
    summed = variables
    for variable in joint:
        summed -= states.counts[variable] > 1
    buckets, holders = np.zeros(summed + 1, np.int64), np.zeros(variables, np.int64)
    root, count = _collect(schedule, len(given) + 1, buckets, holders)
    axis = tables[count - 1, END_AXIS]
    room = _put_whole(schedule, count, OUTPUT, axis, 1, joint, scopes.sizes, states, rank_of)
    tables[count, LEFT], axis, count = root, tables[count, END_AXIS], count + 1

    # A posterior comes from the smallest table that has its variable, as soon as that table has its derivative.
    readers, derivatives = np.zeros(variables, np.int64), np.zeros(count, np.int64)
    first_waiting, waiting = np.zeros(count, np.int64), np.empty((len(apart) + 1, 2), np.int64)
    _find_smallest(schedule, count - 1, readers)
    for number, variable in enumerate(apart):
        reader = readers[rank_of[variable]] if states.counts[variable] > 1 else root
        waiting[number + 1, 0], waiting[number + 1, 1] = first_waiting[reader], room
        first_waiting[reader], derivatives[reader], room = number + 1, True, room + scopes.sizes[variable]
    for table in range(len(given) + 1, root + 1):
        derivatives[table] |= derivatives[tables[table, LEFT]] | derivatives[tables[table, RIGHT]]
    derivatives[root] = ONE
    for table in range(root, -1, -1):
        if table != root and not derivatives[table]:
            continue
        number = first_waiting[table]
        while number:
            scope = apart[number - 1 : number]
            _put_whole(schedule, count, OUTPUT, axis, waiting[number, 1], scope, scopes.sizes, states, rank_of)
            tables[count, LEFT], tables[count, RIGHT] = table, derivatives[table]
            tables[count, PRODUCTS] = tables[table, ENTRIES]
            axis, count, number = tables[count, END_AXIS], count + 1, waiting[number, 0]
        for side in range(2):
            operand, other = tables[table, LEFT + side], tables[table, RIGHT - side]
            if operand != ONE and derivatives[operand]:
                first, end, entries = tables[operand, FIRST_AXIS], tables[operand, END_AXIS], tables[operand, ENTRIES]
                _put(tables, count, INTERMEDIATE, first, end, entries, derivatives[table], other)
                tables[count, PRODUCTS] = tables[table, PRODUCTS]
                derivatives[operand], count = count, count + 1
    room = _place(tables[:count], room, np.zeros(count, np.int64), np.empty((count, 2), np.int64))
    return Schedule(tables[:count], schedule.ranks, schedule.strides, by_rank), room


@part
def _put(tables: Array, table: int, kind: int, first: int, end: int, entries: int, left: int, right: int) -> None:
    tables[table, KIND], tables[table, FIRST_AXIS], tables[table, END_AXIS] = kind, first, end
    tables[table, ENTRIES], tables[table, LEFT], tables[table, RIGHT] = entries, left, right
    tables[table, PRODUCTS] = entries


@part
def _put_whole(
    schedule: Schedule,
    table: int,
    kind: int,
    first: int,
    offset: int,
    scope: Array,
    sizes: Array,
    states: States,
    rank_of: Array,
) -> int:
    """Describe a table that lies whole at an offset, and return where it ends."""
    ranks, strides = schedule.ranks, schedule.strides
    end, entries, stride, shift = first, 1, 1, 0
    for position in range(len(scope) - 1, -1, -1):
        variable = scope[position]
        if states.counts[variable] == 1:
            shift += stride * states.members[states.starts[variable]]
        else:
            axis = end
            while axis > first and ranks[axis - 1] > rank_of[variable]:
                ranks[axis], strides[axis] = ranks[axis - 1], strides[axis - 1]
                axis -= 1
            ranks[axis], strides[axis] = rank_of[variable], stride
            end, entries = end + 1, entries * states.counts[variable]
        stride *= sizes[variable]
    _put(schedule.tables, table, kind, first, end, entries, ONE, ONE)
    schedule.tables[table, OFFSET] = offset + shift
    return offset + stride


@part
def _collect(schedule: Schedule, count: int, buckets: Array, holders: Array) -> tuple[int, int]:
    """Bucket elimination. Returns the table that is left, and the new number of tables."""
    tables, ranks, last = schedule.tables, schedule.ranks, len(buckets) - 1
    for rank in range(last, len(holders)):
        holders[rank] = 1  # As if the output held it, so that it is never summed out.
    for table in range(1, count):
        _shelve(schedule, buckets, table)
        for axis in range(tables[table, FIRST_AXIS], tables[table, END_AXIS]):
            holders[ranks[axis]] += 1
    for bucket in range(len(buckets)):
        while buckets[bucket] and (bucket < last or tables[buckets[bucket], NEXT]):
            left = _take(schedule, buckets, bucket, ONE)
            right = _take(schedule, buckets, bucket, left) if buckets[bucket] else ONE
            _join(schedule, holders, count, left, right)
            _shelve(schedule, buckets, count)
            count += 1
    return buckets[last], count


@part
def _shelve(schedule: Schedule, buckets: Array, table: int) -> None:
    tables, bucket = schedule.tables, len(buckets) - 1
    if tables[table, FIRST_AXIS] < tables[table, END_AXIS]:
        bucket = min(bucket, schedule.ranks[tables[table, FIRST_AXIS]])
    tables[table, NEXT], buckets[bucket] = buckets[bucket], table


@part
def _take(schedule: Schedule, buckets: Array, bucket: int, partner: int) -> int:
    """Remove the table whose product with the partner is smallest, so that the largest product is never stored."""
    tables, ranks = schedule.tables, schedule.ranks
    best, before_best, least = ONE, ONE, np.inf
    table, before = buckets[bucket], ONE
    for _ in range(_PARTNERS_TRIED):
        entries, axis, end = float(tables[table, ENTRIES]), tables[table, FIRST_AXIS], tables[table, END_AXIS]
        for other in range(tables[partner, FIRST_AXIS], tables[partner, END_AXIS]):
            while axis < end and ranks[axis] < ranks[other]:
                axis += 1
            if axis == end or ranks[axis] != ranks[other]:
                entries *= schedule.states.counts[ranks[other]]
        if entries < least:
            best, before_best, least = table, before, entries
        table, before = tables[table, NEXT], table
        if not table:
            break
    if before_best:
        tables[before_best, NEXT] = tables[best, NEXT]
    else:
        buckets[bucket] = tables[best, NEXT]
    return best


@part
def _join(schedule: Schedule, holders: Array, table: int, left: int, right: int) -> None:
    """The product of two tables, without the variables that no other table has."""
    tables, ranks, beyond = schedule.tables, schedule.ranks, len(holders)
    a, a_end, b, b_end = (
        tables[left, FIRST_AXIS],
        tables[left, END_AXIS],
        tables[right, FIRST_AXIS],
        tables[right, END_AXIS],
    )
    first = end = tables[table - 1, END_AXIS]
    entries = products = 1
    while a < a_end or b < b_end:
        a_rank, b_rank = ranks[a] if a < a_end else beyond, ranks[b] if b < b_end else beyond
        rank = min(a_rank, b_rank)
        a, b = a + (a_rank == rank), b + (b_rank == rank)
        holders[rank] -= a_rank == b_rank
        products *= schedule.states.counts[rank]
        if holders[rank] > 1:
            ranks[end] = rank
            end, entries = end + 1, entries * schedule.states.counts[rank]
    _put(tables, table, INTERMEDIATE, first, end, entries, left, right)
    tables[table, PRODUCTS] = products


@part
def _find_smallest(schedule: Schedule, count: int, smallest: Array) -> None:
    tables = schedule.tables
    for table in range(1, count):
        for axis in range(tables[table, FIRST_AXIS], tables[table, END_AXIS]):
            rank = schedule.ranks[axis]
            if not smallest[rank] or tables[table, ENTRIES] <= tables[smallest[rank], ENTRIES]:
                smallest[rank] = table


@part
def _place(tables: Array, room: int, last_uses: Array, holes: Array) -> int:
    """Give each intermediate table its offset, in the place of one that is no longer needed if it can."""
    for table in range(len(tables)):
        last_uses[tables[table, LEFT]] = last_uses[tables[table, RIGHT]] = table
    count = 0
    for table in range(1, len(tables)):
        entries = tables[table, ENTRIES]
        if tables[table, KIND] == INTERMEDIATE:
            best = -1
            for hole in range(max(count - _HOLES_TRIED, 0), count if entries >= _SMALLEST_RECYCLED else 0):
                if entries <= holes[hole, 1] and (best < 0 or holes[hole, 1] <= holes[best, 1]):
                    best = hole
            # NEXT now holds the room that the table takes.
            if best < 0:
                tables[table, OFFSET], tables[table, NEXT], room = room, entries, room + entries
            else:
                tables[table, OFFSET], tables[table, NEXT], count = holes[best, 0], holes[best, 1], count - 1
                holes[best, 0], holes[best, 1] = holes[count, 0], holes[count, 1]
        for operand in tables[table, LEFT], tables[table, RIGHT]:
            is_large = tables[operand, KIND] == INTERMEDIATE and tables[operand, ENTRIES] >= _SMALLEST_RECYCLED
            if is_large and last_uses[operand] == table:
                holes[count, 0], holes[count, 1] = tables[operand, OFFSET], tables[operand, NEXT]
                count += 1
    return room
