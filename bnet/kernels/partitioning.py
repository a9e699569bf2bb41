"""Plans of bucket elimination, and of mini-bucket elimination (Dechter and Rish, 2003), for tables of costs.

A variable's bucket has the tables in which it is the first to be eliminated. A bucket that is too large is split into
mini-buckets. Each of them sends a message, which is the sum of its tables with the variable minimised out.
"""

from typing import NamedTuple

import numpy as np

from bnet.arrays import Array
from bnet.kernels.compiling import kernel
from bnet.kernels.costs import Costs, laid_out
from bnet.kernels.ordering import Order, greedy_order
from bnet.kernels.scopes import Scopes

# Adding two probabilities in logarithms takes about as long as this many additions of costs.
_WORK_OF_SUM = 20
# A message is not much larger than the tables that it replaces if it has at most this many times their entries.
_SMALL_GROWTH = 2
_END = -1


class Buckets(NamedTuple):
    """A plan of elimination.

    Attributes:
        scopes: The layout of the input tables, and then of each bucket's messages. A bucket that is split into `k`
            has `k` more tables after its `k` messages, for moment matching.
        variables: (buckets,) The variable of each bucket, in the order of elimination.
        first_minis: (buckets + 1,) Bucket `b` has the mini-buckets `first_minis[b]:first_minis[b + 1]`.
        messages: (mini-buckets,) The table that each sends.
        first_operands: (mini-buckets + 1,) Mini-bucket `m` has `operands[first_operands[m]:first_operands[m + 1]]`.
        operands: The tables in the mini-buckets.
        remaining: The tables that are in no bucket.
        entries: The total size of the tables.
        work: About how many additions the elimination takes.
    """

    scopes: Scopes
    variables: Array
    first_minis: Array
    messages: Array
    first_operands: Array
    operands: Array
    remaining: Array
    entries: float
    work: float


class _Tables(NamedTuple):
    """The scopes of a plan that is still growing, as in `Scopes`. `marks`, of shape (variables,), is 0 between uses."""

    sizes: Array
    starts: Array
    members: Array
    marks: Array


@kernel(allocates=True)
def summed_first_order(costs: Costs, attempt: int, work_limit: float) -> tuple[Order, int]:
    """Return `greedy_order` for all the tables, with the variables that are summed before those that are maximised."""
    scopes = costs.scopes
    tables = np.empty(len(scopes.offsets) - 1, np.int64)
    for table in range(len(tables)):
        tables[table] = table
    maximised = np.empty(len(scopes.sizes), np.int64)
    count = 0
    for variable in range(len(scopes.sizes)):
        if not costs.is_summed[variable]:
            maximised[count] = variable
            count += 1
    return greedy_order(scopes, tables, scopes.sizes, maximised[:count], attempt, work_limit, 0)


@kernel(allocates=True)
def plan_buckets(costs: Costs, order: Array, limit: float, higher_limit: float, splits: bool) -> Buckets:
    """Return a plan to eliminate the variables in `order`.

    A bucket is too large if its variables have more than `limit` joint states. It may have up to `higher_limit` if its
    variable is summed, or if its message is not much larger than its tables. With `splits`, a bucket that is too large
    is split. Without, its variable is left, and the elimination stays exact.
    """
    inputs, is_summed = costs.scopes, costs.is_summed
    sizes = inputs.sizes
    table_count, axis_count = len(inputs.offsets) - 1, len(inputs.members)
    # A message has fewer axes than its operands have together, so there are no more messages than axes.
    most_tables = table_count + 2 * axis_count
    starts = _enlarged(inputs.starts, most_tables + 1)
    tables = _Tables(sizes, starts, _enlarged(inputs.members, 4 * axis_count), np.zeros(len(sizes), np.int64))
    variables = np.empty(len(order), np.int64)
    first_minis = np.zeros(len(order) + 1, np.int64)
    messages = np.empty(axis_count, np.int64)
    first_operands = np.zeros(axis_count + 1, np.int64)
    operands = np.empty(most_tables, np.int64)

    # The tables that wait for each turn are in a linked list. Those of the turn after the last remain.
    never = len(order)
    turns = np.empty(len(sizes), np.int64)
    first_waiting = np.empty(never + 1, np.int64)
    next_waiting = np.empty(most_tables, np.int64)
    for variable in range(len(sizes)):
        turns[variable] = never
    first_waiting[never] = _END
    for turn in range(never):
        turns[order[turn]] = turn
        first_waiting[turn] = _END
    for table in range(table_count):
        _enqueue(tables, table, turns, first_waiting, next_waiting)

    cluster = np.empty(len(sizes), np.int64)
    bucket_count, mini_count = 0, 0
    entries, work = float(inputs.offsets[-1]), 0.0
    for turn in range(never):
        variable = order[turn]
        first = first_operands[mini_count]
        end = first + _list_waiting(first_waiting[turn], next_waiting, operands[first:])
        width = _union(tables, operands[first:end], cluster)
        size, held = _joint_size(sizes, cluster[:width]), 0.0
        for table in operands[first:end]:
            held += _joint_size(sizes, tables.members[starts[table] : starts[table + 1]])
        grows_little = size <= _SMALL_GROWTH * held * sizes[variable]
        fits = size <= (higher_limit if is_summed[variable] or grows_little else limit)
        precedes_sum = False
        for other in cluster[:width]:
            precedes_sum |= is_summed[other] > is_summed[variable]
        if precedes_sum or not (fits or splits):
            turns[variable] = never
            for table in operands[first:end]:
                _enqueue(tables, table, turns, first_waiting, next_waiting)
            continue

        most_axes = starts[table_count] + 2 * (end - first) * width
        if most_axes > len(tables.members):
            tables = _Tables(sizes, starts, _enlarged(tables.members, 2 * most_axes), tables.marks)
        first_message, bucket_work = table_count, 0.0
        while first < end:
            count = end - first if fits else _gather_mini_bucket(tables, operands[first:end], limit)
            width = _union(tables, operands[first : first + count], cluster)
            _add_message(tables, table_count, cluster[:width], turns)
            _enqueue(tables, table_count, turns, first_waiting, next_waiting)
            size = _joint_size(sizes, cluster[:width])
            entries += size / sizes[variable]
            bucket_work += size * (count + (_WORK_OF_SUM if is_summed[variable] else 2))
            first += count
            messages[mini_count] = table_count
            first_operands[mini_count + 1] = first
            mini_count += 1
            table_count += 1

        parts = table_count - first_message
        if parts > 1:
            entries += parts * _add_matching_tables(tables, first_message, parts, variable)
            table_count += parts
            bucket_work *= 2
        work += bucket_work
        variables[bucket_count] = variable
        bucket_count += 1
        first_minis[bucket_count] = mini_count

    remaining = operands[first_operands[mini_count] :]
    return Buckets(
        laid_out(sizes, starts[: table_count + 1], tables.members[: starts[table_count]]),
        variables[:bucket_count],
        first_minis[: bucket_count + 1],
        messages[:mini_count],
        first_operands[: mini_count + 1],
        operands,
        remaining[: _list_waiting(first_waiting[never], next_waiting, remaining)],
        entries,
        work,
    )


@kernel(allocates=True, internal=True)
def _enlarged(array: Array, length: int) -> Array:
    """Return a longer array that begins with the same integers."""
    larger = np.empty(length, np.int64)
    for place in range(len(array)):
        larger[place] = array[place]
    return larger


@kernel(allocates=False, internal=True)
def _enqueue(tables: _Tables, table: int, turns: Array, first_waiting: Array, next_waiting: Array) -> None:
    """Let a table wait for the earliest turn of its variables."""
    turn = len(first_waiting) - 1
    for axis in range(tables.starts[table], tables.starts[table + 1]):
        turn = min(turn, turns[tables.members[axis]])
    next_waiting[table] = first_waiting[turn]
    first_waiting[turn] = table


@kernel(allocates=False, internal=True)
def _list_waiting(table: int, next_waiting: Array, listed: Array) -> int:
    """Write out the linked list that begins with a table, and return its length."""
    count = 0
    while table != _END:
        listed[count] = table
        count += 1
        table = next_waiting[table]
    return count


@kernel(allocates=False, internal=True)
def _union(tables: _Tables, chosen: Array, cluster: Array) -> int:
    """Write the variables of the chosen tables to `cluster`, and return their number."""
    width = 0
    for table in chosen:
        for axis in range(tables.starts[table], tables.starts[table + 1]):
            variable = tables.members[axis]
            if not tables.marks[variable]:
                tables.marks[variable] = True
                cluster[width] = variable
                width += 1
    for place in range(width):
        tables.marks[cluster[place]] = False
    return width


@kernel(allocates=False, internal=True)
def _joint_size(sizes: Array, variables: Array) -> float:
    """Return the number of joint states of some variables, as a float, since it may be beyond the range of integers."""
    size = 1.0
    for variable in variables:
        size *= sizes[variable]
    return size


@kernel(allocates=False, internal=True)
def _gather_mini_bucket(tables: _Tables, waiting: Array, limit: float) -> int:
    """Move the tables of one mini-bucket to the front of `waiting`, and return their number.

    It begins with the largest table, and grows by the one that shares the most with it, while any fits the limit.
    """
    sizes, starts, members, is_inside = tables
    count, size = 0, 1.0
    while True:
        best, best_shared, best_growth = _END, 0.0, 0.0
        for place in range(count, len(waiting)):
            table = waiting[place]
            shared, growth = 1.0, 1.0
            for axis in range(starts[table], starts[table + 1]):
                if is_inside[members[axis]]:
                    shared *= sizes[members[axis]]
                else:
                    growth *= sizes[members[axis]]
            if growth == 1:
                if best == count:
                    best = place
                waiting[place], waiting[count] = waiting[count], table
                count += 1
                continue
            fits = count == 0 or size * growth <= limit
            if fits and (shared > best_shared or (shared == best_shared and growth > best_growth)):
                best, best_shared, best_growth = place, shared, growth
        if best == _END:
            break
        table = waiting[best]
        waiting[best], waiting[count] = waiting[count], table
        count += 1
        size *= best_growth
        for axis in range(starts[table], starts[table + 1]):
            is_inside[members[axis]] = True
    for table in waiting[:count]:
        for axis in range(starts[table], starts[table + 1]):
            is_inside[members[axis]] = False
    return count


@kernel(allocates=False, internal=True)
def _add_message(tables: _Tables, message: int, cluster: Array, turns: Array) -> None:
    """Give a new table the variables of a cluster but the first to be eliminated.

    The sooner a variable is eliminated, the later its axis, so that a bucket reads its messages nearly in sequence.
    """
    for count in range(1, len(cluster)):
        place = count
        while place > 0 and turns[cluster[place - 1]] < turns[cluster[place]]:
            cluster[place - 1], cluster[place] = cluster[place], cluster[place - 1]
            place -= 1
    first = tables.starts[message]
    for place in range(len(cluster) - 1):
        tables.members[first + place] = cluster[place]
    tables.starts[message + 1] = first + len(cluster) - 1


@kernel(allocates=False, internal=True)
def _add_matching_tables(tables: _Tables, first_message: int, parts: int, variable: int) -> float:
    """Add a table for each part of a split bucket, over the variables that all parts have. Return the size of one."""
    sizes, starts, members, counts = tables
    first_added = first_message + parts
    first_axis = starts[first_added]
    for axis in range(starts[first_message], first_axis):
        counts[members[axis]] += 1
    end = first_axis
    for axis in range(starts[first_message], first_axis):
        if counts[members[axis]] == parts:
            members[end] = members[axis]
            end += 1
        counts[members[axis]] = 0
    members[end] = variable
    width = end + 1 - first_axis
    for axis in range(first_axis + width, first_axis + parts * width):
        members[axis] = members[axis - width]
    for table in range(first_added, first_added + parts):
        starts[table + 1] = starts[table] + width
    return _joint_size(sizes, members[first_axis : first_axis + width])
