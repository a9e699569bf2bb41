"""Planning variable elimination for one row of data, in about the time that it takes to read the row.

Where most values are observed, the missing ones fall into small connected components. The planner takes the tables that
`row_selection` chose, rules out states by their zeros, and orders the variables greedily. It allocates nothing: each
row's plan overwrites the last in a `Plan`. `row_elimination` runs it.
"""

from typing import NamedTuple

import numpy as np

from bnet.arrays import Array
from bnet.kernels.compiling import kernel
from bnet.kernels.row_selection import NONE, Tables
from bnet.kernels.scopes import Scopes

# No clique has more axes than this, since each has two states or more.
_MOST_AXES = 32
_LONGEST_FULL_SEARCH = 512

# A variable is open if it has several possible states. The times are those of counters that only rise.
_VARIABLE = np.dtype(
    [
        ("score", np.float64),  # The variable with the least is eliminated next.
        ("first_state", np.int64),  # Its possible states are `states[first_state : first_state + count]`.
        ("count", np.int64),
        ("last_axis", np.int64),  # This begins a linked list of the axes that it has in factors.
        ("stride", np.int64),  # It is 0 outside `find_places`.
        ("visited_at", np.int64),  # When it was last met in a clique, so that it is counted there once.
        ("narrowed_at", np.int64),  # When it last lost a state.
        ("checked_at", np.int64),  # When the zeros of its own table were last traced.
        ("is_queued", np.bool_),
        ("is_eliminated", np.bool_),
    ],
    align=True,
)
# A factor is a table, cut down to the possible states, or a message.
_FACTOR = np.dtype(
    [
        ("base", np.int64),  # The place of its first entry, among the tables' values or the messages.
        ("entries", np.int64),
        ("first_axis", np.int64),
        ("end_axis", np.int64),
        ("span", np.int64),  # The size of its bucket's message, if it were the bucket's last factor.
        ("first_operand", np.int64),  # A message sums their product over the axis before its `first_axis`.
        ("end_operand", np.int64),
        ("is_message", np.bool_),
        ("is_used", np.bool_),
    ],
    align=True,
)
_AXIS = np.dtype(
    [
        ("variable", np.int64),
        ("stride", np.int64),
        ("factor", np.int64),
        ("previous", np.int64),  # The same variable's axis in an earlier factor, or NONE.
    ]
)


class Plan(NamedTuple):
    """The plan for one row, as arrays of the records above, with the scratch space for making it.

    `places` receives the result of `find_places`, and its length limits the size of a clique. `steps` receives that of
    `find_steps`.
    """

    variables: Array
    factors: Array
    axes: Array
    operands: Array
    states: Array
    queue: Array
    remaining: Array
    places: Array
    steps: Array


def empty_plan(scopes: Scopes, most_products: int) -> Plan:
    """Return the space for any plan of up to so many products."""
    count = len(scopes.sizes)
    variables = np.zeros(count, _VARIABLE)
    variables["first_state"] = np.cumsum(scopes.sizes) - scopes.sizes
    return Plan(
        variables,
        factors=np.empty(2 * count, _FACTOR),
        axes=np.empty(len(scopes.members) + _MOST_AXES * count, _AXIS),
        operands=np.empty(2 * count, np.int64),
        states=np.zeros(scopes.sizes.sum(), np.int64),
        queue=np.empty(count + 1, np.int64),
        remaining=np.empty(count, np.int64),
        places=np.empty(most_products, np.uint32),
        steps=np.empty(scopes.sizes.max(initial=0), np.uint64),
    )


@kernel(allocates=False, internal=True)
def observe(scopes: Scopes, missing: Array, plan: Plan) -> None:
    """Begin a plan in which all states of some `missing` variables are possible."""
    for number in missing:
        variable = plan.variables[number]
        variable.count, variable.narrowed_at = scopes.sizes[number], 0
        for state in range(variable.count):
            plan.states[variable.first_state + state] = state


@kernel(allocates=False, internal=True)
def narrow(tables: Tables, values: Array, zero: float, codes: Array, chosen: Array, plan: Plan, fully: bool) -> bool:
    """Rule out the states for which a `chosen` CPT has only zeros. Return False if that leaves a variable with none.

    One sweep reads the CPTs with one open variable. To do it `fully`, sweeps in alternate directions read all of them
    until nothing changes, which is generalised arc consistency.
    """
    scopes, variables, factor = tables.scopes, plan.variables, plan.factors[0]
    clock, sweep = 0, 0
    while True:
        clock_before = clock
        for position in range(len(chosen)):
            table = chosen[position if sweep % 2 == 0 else len(chosen) - 1 - position]
            if not tables.has_zeros[table] or table >= tables.cpt_count:
                continue
            _cut_table(scopes, codes, table, plan, 0, 0)
            is_due = factor.end_axis == 1 or fully
            if sweep > 0:
                is_due = False
                for axis in range(scopes.starts[table], scopes.starts[table + 1]):
                    member = scopes.members[axis]
                    is_due |= codes[member] < 0 and variables[member].narrowed_at > variables[table].checked_at
            if is_due and factor.entries <= len(plan.places):
                clock = _drop_unsupported(values, zero, plan, clock)
                if clock == NONE:
                    return False
                variables[table].checked_at = clock
        if not fully or clock == clock_before:
            return True
        sweep += 1


@kernel(allocates=False, internal=True)
def _drop_unsupported(values: Array, zero: float, plan: Plan, clock: int) -> int:
    """Drop the states for which factor 0 has only zeros. Return the clock, advanced at each change, or NONE."""
    factor = plan.factors[0]
    find_places(plan, 0, 0, factor.entries)
    inner = 1
    for axis in range(factor.end_axis):
        variable = plan.variables[plan.axes[axis].variable]
        count, kept = variable.count, 0
        for position in range(count):
            is_supported, first = False, position * inner
            while first < factor.entries and not is_supported:
                for entry in range(first, first + inner):
                    if values[plan.places[entry]] != zero:
                        is_supported = True
                        break
                first += inner * count
            plan.states[variable.first_state + kept] = plan.states[variable.first_state + position]
            kept += is_supported
        if kept == 0:
            return NONE
        if kept < count:
            clock += 1
            variable.count, variable.narrowed_at = kept, clock
        inner *= count
    return clock


@kernel(allocates=False, internal=True)
def _cut_table(scopes: Scopes, codes: Array, table: int, plan: Plan, number: int, first_axis: int) -> None:
    """Make factor `number` from a table, with an axis for each open variable."""
    base, entries, end_axis = scopes.offsets[table], 1, first_axis
    for position in range(np.uint64(scopes.starts[table]), np.uint64(scopes.starts[table + 1])):
        member, stride = scopes.members[position], scopes.strides[position]
        variable, code = plan.variables[np.uint64(member)], codes[np.uint64(member)]
        # Doing the same for observed and missing variables saves branches that could not be predicted.
        first_possible, possible = plan.states[np.uint64(variable.first_state)], variable.count
        base += (first_possible if code < 0 else code) * stride
        count = possible if code < 0 else 1
        axis = plan.axes[np.uint64(end_axis)]
        axis.variable, axis.stride = member, stride
        entries, end_axis = entries * count, end_axis + (count > 1)
    factor = plan.factors[number]
    factor.base, factor.entries, factor.first_axis, factor.end_axis = base, entries, first_axis, end_axis
    factor.is_message, factor.is_used = False, False


@kernel(allocates=False, internal=True)
def find_places(plan: Plan, number: int, first_axis: int, span: int) -> None:
    """Set `places[:span]` to where a factor has its value for each joint state of the axes from `first_axis` on.

    The first axis changes fastest.
    """
    factor, places = plan.factors[number], plan.places
    for axis in range(factor.first_axis, factor.end_axis):
        plan.variables[plan.axes[axis].variable].stride = plan.axes[axis].stride
    places[0] = factor.base
    filled, axis = 1, first_axis
    while filled < span:
        variable = plan.variables[plan.axes[axis].variable]
        first = variable.first_state
        for position in range(1, variable.count):
            distance = position if factor.is_message else plan.states[first + position] - plan.states[first]
            shift, copy = distance * variable.stride, position * filled
            for entry in range(filled):
                places[np.uint64(copy + entry)] = places[entry] + shift
        variable.stride = 0
        filled *= variable.count
        axis += 1


@kernel(allocates=False, internal=True)
def find_steps(plan: Plan, number: int, axis: int) -> None:
    """Set `steps` to the distance in a factor from the first possible state of an axis to each."""
    factor, variable = plan.factors[number], plan.variables[plan.axes[axis].variable]
    first = variable.first_state
    for position in range(variable.count):
        distance = position if factor.is_message else plan.states[first + position] - plan.states[first]
        plan.steps[position] = distance * variable.stride
    variable.stride = 0


@kernel(allocates=False, internal=True)
def list_factors(tables: Tables, codes: Array, row: int, chosen: Array, missing: Array, plan: Plan) -> None:
    """Make a factor of each `chosen` table, for the row at this position."""
    for variable in missing:
        plan.variables[variable].last_axis, plan.variables[variable].visited_at = NONE, NONE
    end_axis = 0
    for number in range(len(chosen)):
        _cut_table(tables.scopes, codes, chosen[number], plan, number, end_axis)
        if chosen[number] >= tables.cpt_count:
            plan.factors[number].base += row * tables.row_stride
        _link(plan, number)
        end_axis = plan.factors[number].end_axis


@kernel(allocates=False, internal=True)
def _link(plan: Plan, number: int) -> None:
    """Add each axis of a factor to its variable's list."""
    for position in range(plan.factors[number].first_axis, plan.factors[number].end_axis):
        axis = plan.axes[position]
        variable = plan.variables[axis.variable]
        axis.factor, axis.previous = number, variable.last_axis
        variable.last_axis = position


@kernel(allocates=False, internal=True)
def add_messages(plan: Plan, missing: Array, table_count: int, target: int) -> tuple[int, float]:
    """Add a message for each open variable, the target's last. Return the number of factors, and of products.

    A variable whose clique lies within one factor is eliminated at once. When there is none, the one goes whose
    message is smallest beside its largest factor. Planning stops as soon as there are more products than `places`.
    """
    variables, queue, remaining = plan.variables, plan.queue, plan.remaining
    # The variables whose scores are out of date wait in a circular queue.
    head, tail = 0, 0
    for number in missing:
        if variables[number].last_axis != NONE and number != target:
            variables[number].is_queued, variables[number].is_eliminated = True, False
            queue[tail], remaining[tail] = number, number
            tail += 1
    remaining_count, count, clock, products = tail, table_count, 0, 0.0
    is_target_left = target != NONE and variables[target].count > 1
    end_operand, end_entry, last_score = 0, 0, 0.0
    while True:
        is_forced = head == tail
        if is_forced:
            chosen, remaining_count = _best_remaining(plan, remaining_count, last_score)
            if chosen != NONE:
                last_score = variables[chosen].score
            elif is_target_left:
                chosen, is_target_left = target, False
            else:
                return count, products
        else:
            chosen = queue[head]
            head = head + 1 if head + 1 < len(queue) else 0
            variables[chosen].is_queued = False

        end = _gather_bucket(plan, chosen, end_operand)
        if end == end_operand:
            variables[chosen].is_eliminated = True
            continue
        clock += 1
        clique, largest = _measure_clique(plan, chosen, end_operand, end, clock)
        if clique > largest and not is_forced:
            variables[chosen].score = clique / variables[chosen].count / largest
            continue
        if products + clique > len(plan.places):
            return count, products + clique
        clock += 1
        products += _add_message(plan, chosen, count, end_operand, end, end_entry, clock)
        message = plan.factors[count]
        count, end_operand, end_entry = count + 1, end, end_entry + message.entries
        for axis in range(message.first_axis, message.end_axis):
            neighbour = plan.axes[axis].variable
            if neighbour != target and not variables[neighbour].is_queued:
                variables[neighbour].is_queued = True
                queue[tail] = neighbour
                tail = tail + 1 if tail + 1 < len(queue) else 0


@kernel(allocates=False, internal=True)
def _best_remaining(plan: Plan, count: int, good_enough: float) -> tuple[int, int]:
    """Return the variable of `remaining[:count]` with the least score, and the count without some eliminated ones.

    A long list is searched only until a score is `good_enough`, or else a large plan would take quadratic time.
    """
    best, least, remaining = NONE, np.inf, plan.remaining
    for position in range(count - 1, -1, -1):
        variable = plan.variables[remaining[position]]
        if variable.is_eliminated:
            count -= 1
            remaining[position] = remaining[count]
        elif best == NONE or variable.score <= least:
            best, least = remaining[position], variable.score
            if least <= good_enough and count > _LONGEST_FULL_SEARCH:
                break
    return best, count


@kernel(allocates=False, internal=True)
def _gather_bucket(plan: Plan, number: int, first: int) -> int:
    """Put a variable's unused factors in `operands` from `first` on, and return their end. Unlink the used ones."""
    variable = plan.variables[number]
    end, link, later = first, variable.last_axis, NONE
    while link != NONE:
        axis = plan.axes[link]
        if not plan.factors[axis.factor].is_used:
            plan.operands[end] = axis.factor
            end, later = end + 1, link
        elif later == NONE:
            variable.last_axis = axis.previous
        else:
            plan.axes[later].previous = axis.previous
        link = axis.previous
    return end


@kernel(allocates=False, internal=True)
def _measure_clique(plan: Plan, number: int, first: int, end: int, clock: int) -> tuple[float, int]:
    """Return the entries of the product of `operands[first:end]`, and of the largest of them."""
    clique, largest = 1.0, 0
    for operand in range(first, end):
        factor = plan.factors[plan.operands[operand]]
        largest = max(largest, factor.entries)
        for axis in range(factor.first_axis, factor.end_axis):
            variable = plan.variables[plan.axes[axis].variable]
            clique *= variable.count if variable.visited_at != clock else 1
            variable.visited_at = clock
    return clique, largest


@kernel(allocates=False, internal=True)
def _add_message(plan: Plan, number: int, result: int, first: int, end: int, base: int, clock: int) -> int:
    """Make factor `result` the message that sums a variable out of `operands[first:end]`. Return its products.

    The operands are sorted smallest first, and the product gains axes only as they call for them.
    """
    factors, operands, eliminated = plan.factors, plan.operands, plan.variables[number]
    # A variable with thousands of children has mostly factors of its own size, and they go first in linear time.
    smallest_end = first
    for position in range(first, end):
        if factors[operands[position]].entries == eliminated.count:
            operands[smallest_end], operands[position] = operands[position], operands[smallest_end]
            smallest_end += 1
    for unsorted in range(smallest_end + 1, end):
        operand, position = operands[unsorted], unsorted
        while position > first and factors[operands[position - 1]].entries > factors[operand].entries:
            operands[position] = operands[position - 1]
            position -= 1
        operands[position] = operand

    first_axis = factors[result - 1].end_axis + 1
    plan.axes[first_axis - 1].variable = number
    eliminated.visited_at, eliminated.is_eliminated = clock, True
    end_axis, entries, products = first_axis, 1, 0
    for position in range(first, end):
        factor = factors[operands[position]]
        for axis in range(factor.first_axis, factor.end_axis):
            variable = plan.variables[plan.axes[axis].variable]
            if variable.visited_at != clock:
                variable.visited_at = clock
                plan.axes[end_axis].variable, plan.axes[end_axis].stride = plan.axes[axis].variable, entries
                end_axis, entries = end_axis + 1, entries * variable.count
        factor.span, factor.is_used = entries, True
        products += entries * eliminated.count
    message = factors[result]
    message.base, message.entries, message.first_axis, message.end_axis = base, entries, first_axis, end_axis
    message.first_operand, message.end_operand, message.is_message, message.is_used = first, end, True, False
    _link(plan, result)
    return products
