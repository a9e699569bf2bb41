"""Depth-first branch and bound that maintains soft arc consistency, with a dynamic order of the variables.

Costs are shifted between the tables and their variables, as in MPLP (Globerson and Jaakkola, 2007), so that the cost of
an assignment is always a lower bound, plus the unary costs of its states, plus a rest in each table. Neither of those
is ever negative. A state is removed, by making its unary cost infinite, once it would take the bound to the ceiling.
On tables of zeros and ones this is unit propagation.

The search branches by dom/wdeg (Boussemart and others, 2004), combined with the pseudo-costs of integer programming.
"""

from typing import NamedTuple

import numpy as np

from bnet.arrays import Array
from bnet.kernels.compiling import inlined, kernel
from bnet.kernels.costs import TIE, Costs, Incidence, incidence_of, most_entries
from bnet.kernels.scopes import Scopes

_NONE = -1
# The place in `Shifts.cells` of the lower bound.
BOUND = 0
# A rise in a unary cost is passed on if it is over this share of the gap between the bound and the ceiling.
_NOTABLE_SHARE = 0.025
_WIDEST_GAP = 2.0
# After this many updates for each table, a node passes on only the removal of states.
_UPDATES_PER_TABLE = 4
# A pseudo-cost moves this share of the way to each new value, of which none counts as less than the least.
_PSEUDO_COST_RATE, _LEAST_PSEUDO_COST = 0.2, 0.01
# In the size of a domain, a state whose unary cost is this share of the gap counts as a half.
_HALF_STATE_SHARE = 0.125
# Work is in operations of about a nanosecond: to update a table, and to weigh a variable for branching.
_WORK_PER_AXIS, _WORK_PER_ENTRY, _WORK_PER_VARIABLE = 30, 5, 3
_CHOSEN, _REFUTED = range(2)

PROGRESS = np.dtype(
    [
        ("ceiling", np.float64),  # Only assignments that cost less are of use.
        ("least_cut", np.float64),  # The least bound at which anything was cut off.
        ("best_cost", np.float64),
        ("work", np.int64),
        ("depth", np.int64),
        ("trail_length", np.int64),
        ("node_start", np.int64),  # The length of the trail after the last decision.
        ("queue_start", np.int64),
        ("queue_length", np.int64),
        ("variable", np.int64),  # That of the last branch, or _NONE at the root.
        ("branch", np.int64),  # _CHOSEN or _REFUTED.
        ("last_conflict", np.int64),  # The variable whose decision failed last, until one for it succeeds.
    ]
)
DECISION = np.dtype([("variable", np.int64), ("state", np.int64), ("trail_length", np.int64)])
CHANGE = np.dtype([("cell", np.int64), ("value", np.float64), ("saved_at", np.int64)])


class Shifts(NamedTuple):
    """The costs that have been shifted, all in one array so that one trail can restore them.

    Attributes:
        cells: The bound; what each table has given to it; the unary costs; and what each axis has given to those.
        unary_starts: (variables,) Where the unary costs of each variable's states begin.
        axis_starts: (axes,) Where the costs begin that a table has given to the states of each of its axes.
        saved_at: For each cell, its last place on the trail, or -1.
    """

    cells: Array
    unary_starts: Array
    axis_starts: Array
    saved_at: Array


class BranchingSearch(NamedTuple):
    """The state of a search.

    Attributes:
        progress: (1,) A record of PROGRESS.
        decisions: (variables,) A stack of DECISION.
        trail: A stack of CHANGE.
        queue: (tables,) A ring of the tables to update.
        weights: (variables,) The number of each variable's tables, plus the shares of the gap that they have closed.
        pseudo_costs: (variables, 2) The share of the gap that each branch on a variable has lately closed.
        best_states: (variables,) The best assignment so far.
        totals, entries: (entries of the largest table,) Scratch space.
        marginals: Scratch space, laid out as the cells are.
    """

    scopes: Scopes
    values: Array
    incidence: Incidence
    shifts: Shifts
    progress: Array
    decisions: Array
    trail: Array
    queue: Array
    is_queued: Array
    weights: Array
    pseudo_costs: Array
    best_states: Array
    totals: Array
    entries: Array
    marginals: Array


@kernel(allocates=True)
def new_search(costs: Costs, progress: Array, decisions: Array, trail: Array) -> BranchingSearch:
    """Return a search in which no cost has been shifted yet."""
    scopes = costs.scopes
    variable_count, table_count = len(scopes.sizes), len(scopes.offsets) - 1
    tables = np.empty(table_count, np.int64)
    for table in range(table_count):
        tables[table] = table
    incidence = incidence_of(scopes, tables)
    unary_starts = np.empty(variable_count, np.int64)
    weights = np.empty(variable_count)
    pseudo_costs = np.empty((variable_count, 2))
    cell_count = 1 + table_count
    for variable in range(variable_count):
        pseudo_costs[variable, _CHOSEN] = pseudo_costs[variable, _REFUTED] = 1.0
        weights[variable] = incidence.starts[variable + 1] - incidence.starts[variable]
        unary_starts[variable] = cell_count
        cell_count += scopes.sizes[variable]
    axis_starts = np.empty(len(scopes.members), np.int64)
    for axis in range(len(scopes.members)):
        axis_starts[axis] = cell_count
        cell_count += scopes.sizes[scopes.members[axis]]
    shifts = Shifts(np.zeros(cell_count), unary_starts, axis_starts, np.empty(cell_count, np.int64))
    return BranchingSearch(
        scopes,
        costs.values,
        incidence,
        shifts,
        progress,
        decisions,
        trail,
        tables,
        np.zeros(table_count, np.int64),
        weights,
        pseudo_costs,
        np.zeros(variable_count, np.int64),
        np.empty(most_entries(scopes)),
        np.empty(most_entries(scopes), np.int64),
        np.empty(cell_count),
    )


@kernel(allocates=False)
def restart(search: BranchingSearch, ceiling: float) -> None:
    """Begin a search from the shifts as they are, for assignments that cost less than `ceiling`."""
    progress = search.progress[0]
    progress.ceiling, progress.least_cut = ceiling, np.inf
    progress.variable, progress.last_conflict = _NONE, _NONE
    progress.depth, progress.trail_length, progress.node_start = 0, 0, 0
    progress.queue_start, progress.queue_length = 0, len(search.queue)
    for table in range(len(search.queue)):
        search.queue[table], search.is_queued[table] = table, True
    for cell in range(len(search.shifts.cells)):
        search.shifts.saved_at[cell] = _NONE


@kernel(allocates=False)
def advance(search: BranchingSearch, effort: int) -> bool:
    """Search until the work reaches `effort` or the trail is full, and return whether the search is complete."""
    progress, shifts = search.progress[0], search.shifts
    progress.work = 0
    while progress.work < effort and progress.trail_length + len(shifts.cells) <= len(search.trail):
        before = shifts.cells[BOUND]
        is_consistent = propagate(search)
        if progress.variable != _NONE:
            closed = (shifts.cells[BOUND] - before) / (progress.ceiling - before) if is_consistent else 1.0
            change = max(closed, _LEAST_PSEUDO_COST) - search.pseudo_costs[progress.variable, progress.branch]
            search.pseudo_costs[progress.variable, progress.branch] += _PSEUDO_COST_RATE * change
        if is_consistent:
            variable = _choose_variable(search)
            if variable != _NONE:
                _decide(search, variable)
                continue
            _record_solution(search)
        if progress.depth == 0:
            return True
        _refute_last_decision(search)
    return False


@kernel(allocates=False)
def propagate(search: BranchingSearch) -> bool:
    """Update the tables in the queue until it is empty, and return whether the bound has stayed below the ceiling."""
    progress = search.progress[0]
    is_consistent = True
    updates = 0
    while progress.queue_length > 0:
        table = search.queue[progress.queue_start]
        progress.queue_start = progress.queue_start + 1 if progress.queue_start + 1 < len(search.queue) else 0
        progress.queue_length -= 1
        updates += 1
        if is_consistent:
            is_consistent = _update(search, table, updates <= _UPDATES_PER_TABLE * len(search.queue))
        search.is_queued[table] = False
    return is_consistent


@kernel(allocates=False)
def write_shifted_values(search: BranchingSearch, values: Array) -> None:
    """Write tables that add up to the costs less the bound: each has its rest, and a share of the unary costs."""
    scopes, shifts, incidence = search.scopes, search.shifts, search.incidence
    for table in range(len(search.queue)):
        first, end = scopes.offsets[table], scopes.offsets[table + 1]
        for entry in range(first, end):
            values[entry] = search.values[entry] - shifts.cells[1 + table]
        for axis in range(scopes.starts[table], scopes.starts[table + 1]):
            variable, stride = scopes.members[axis], scopes.strides[axis]
            degree = incidence.starts[variable + 1] - incidence.starts[variable]
            for run, start in enumerate(range(first, end, stride)):
                state = run % scopes.sizes[variable]
                unary = shifts.cells[shifts.unary_starts[variable] + state]
                shift = unary / degree - shifts.cells[shifts.axis_starts[axis] + state]
                for entry in range(start, start + stride):
                    values[entry] += shift


@inlined
def _update(search: BranchingSearch, table: int, passes_on_rises: bool) -> bool:
    """Pool a table with the unary costs of its variables, give their least sum to the bound, and share out the rest.

    Return whether the bound has stayed below the ceiling.
    """
    progress, scopes, shifts = search.progress[0], search.scopes, search.shifts
    cells = shifts.cells
    least, free_count = _min_marginals(search, table)
    bound = cells[BOUND] + least
    if least > TIE:
        closed = least / (progress.ceiling - cells[BOUND]) if bound < progress.ceiling else 1.0
        for axis in range(scopes.starts[table], scopes.starts[table + 1]):
            search.weights[scopes.members[axis]] += closed
    if bound >= progress.ceiling:
        progress.least_cut = min(progress.least_cut, bound)
        return False
    _set(search, BOUND, bound)
    _set(search, 1 + table, cells[1 + table] + least)

    gap = progress.ceiling - bound
    notable_rise = _NOTABLE_SHARE * min(gap, _WIDEST_GAP) if passes_on_rises else gap
    share = 1 / max(free_count, 1)
    for axis in range(scopes.starts[table], scopes.starts[table + 1]):
        variable = scopes.members[axis]
        has_risen = False
        for state in range(scopes.sizes[variable]):
            unary, given = shifts.unary_starts[variable] + state, shifts.axis_starts[axis] + state
            if cells[unary] == np.inf:
                continue
            excess = search.marginals[given] - least
            if excess >= gap:
                progress.least_cut = min(progress.least_cut, bound + excess)
                _set(search, unary, np.inf)
                has_risen = True
            elif excess * share != cells[unary]:
                rise = excess * share - cells[unary]
                _set(search, given, cells[given] + rise)
                _set(search, unary, excess * share)
                has_risen |= rise > notable_rise
        if has_risen:
            _enqueue_tables(search, variable)
    return True


@inlined
def _min_marginals(search: BranchingSearch, table: int) -> tuple[float, int]:
    """Minimise the rest in a table plus the unary costs of its variables, for each state that is left of each.

    Write those to `marginals`. Return the least of them, and the number of variables that have several states left.
    """
    scopes, shifts, totals, entries = search.scopes, search.shifts, search.totals, search.entries
    cells = shifts.cells
    first_axis, end_axis = scopes.starts[table], scopes.starts[table + 1]

    # List the entries that are left, an axis at a time. The list so far is repeated for each state of the next.
    totals[0], entries[0] = -cells[1 + table], scopes.offsets[table]
    count, free_count = 1, 0
    for axis in range(end_axis - 1, first_axis - 1, -1):
        variable = scopes.members[axis]
        first_unary = shifts.unary_starts[variable]
        left = _states_left(cells, first_unary, scopes.sizes[variable])
        end = left * count
        for state in range(scopes.sizes[variable] - 1, -1, -1):
            if cells[first_unary + state] < np.inf:
                from_others = cells[first_unary + state] - cells[shifts.axis_starts[axis] + state]
                step = state * scopes.strides[axis]
                end -= count
                for place in range(count):
                    totals[_unsigned(end + place)] = totals[_unsigned(place)] + from_others
                    entries[_unsigned(end + place)] = entries[_unsigned(place)] + step
        count *= left
        free_count += left > 1
    for place in range(count):
        totals[place] += search.values[_unsigned(entries[place])]
    search.progress[0].work += _WORK_PER_AXIS * (end_axis - first_axis) + _WORK_PER_ENTRY * count

    # Minimise out one axis after another, and read off its marginal on the way.
    for axis in range(first_axis, end_axis):
        variable = scopes.members[axis]
        first_unary = shifts.unary_starts[variable]
        count //= _states_left(cells, first_unary, scopes.sizes[variable])
        start = 0
        for state in range(scopes.sizes[variable]):
            if cells[first_unary + state] < np.inf:
                least = np.inf
                for place in range(count):
                    total = totals[_unsigned(start + place)]
                    least = min(least, total)
                    totals[_unsigned(place)] = min(totals[_unsigned(place)], total)
                search.marginals[shifts.axis_starts[axis] + state] = least
                start += count
    return totals[0], free_count


@kernel(allocates=False, internal=True)
def _choose_variable(search: BranchingSearch) -> int:
    """Return the variable of the last conflict, or else the one with the most weight and pseudo-cost for its domain.

    Return _NONE if no variable has several states left.
    """
    sizes, shifts, progress = search.scopes.sizes, search.shifts, search.progress[0]
    half_state_cost = _HALF_STATE_SHARE * (progress.ceiling - shifts.cells[BOUND])
    best, best_score = _NONE, 0.0
    for variable in range(len(sizes)):
        pseudo_cost = search.pseudo_costs[variable, _CHOSEN] * search.pseudo_costs[variable, _REFUTED]
        merit, first = search.weights[variable] * pseudo_cost, shifts.unary_starts[variable]
        if merit > best_score and _states_left(shifts.cells, first, sizes[variable]) > 1:
            domain = 0.0
            for cell in range(first, first + sizes[variable]):
                domain += half_state_cost / (half_state_cost + shifts.cells[cell])
            if merit > max(domain, 1.0) * best_score:
                best, best_score = variable, merit / max(domain, 1.0)
    progress.work += _WORK_PER_VARIABLE * len(sizes)
    last = progress.last_conflict
    if last != _NONE and _states_left(shifts.cells, shifts.unary_starts[last], sizes[last]) > 1:
        return int(last)
    progress.last_conflict = _NONE
    return best


@kernel(allocates=False, internal=True)
def _decide(search: BranchingSearch, variable: int) -> None:
    """Remove all the states of a variable but its cheapest."""
    progress = search.progress[0]
    decision = search.decisions[progress.depth]
    decision.variable, decision.state = variable, _cheapest_state(search, variable)
    decision.trail_length = progress.node_start = progress.trail_length
    progress.depth += 1
    progress.variable, progress.branch = variable, _CHOSEN
    for state in range(search.scopes.sizes[variable]):
        if state != decision.state:
            _set(search, search.shifts.unary_starts[variable] + state, np.inf)
    _enqueue_tables(search, variable)


@kernel(allocates=False, internal=True)
def _refute_last_decision(search: BranchingSearch) -> None:
    """Undo all since the last decision, and remove the state that it chose."""
    progress, shifts = search.progress[0], search.shifts
    progress.depth -= 1
    decision = search.decisions[progress.depth]
    while progress.trail_length > decision.trail_length:
        progress.trail_length -= 1
        change = search.trail[progress.trail_length]
        shifts.cells[change.cell], shifts.saved_at[change.cell] = change.value, change.saved_at
    progress.node_start = search.decisions[progress.depth - 1].trail_length if progress.depth > 0 else 0
    progress.variable, progress.branch = decision.variable, _REFUTED
    if progress.last_conflict == _NONE:
        progress.last_conflict = decision.variable
    _set(search, shifts.unary_starts[decision.variable] + decision.state, np.inf)
    _enqueue_tables(search, decision.variable)


@kernel(allocates=False, internal=True)
def _record_solution(search: BranchingSearch) -> None:
    """Keep the one assignment that is left, whose cost is the bound, and look only for better ones from now on."""
    progress = search.progress[0]
    for variable in range(len(search.best_states)):
        search.best_states[variable] = _cheapest_state(search, variable)
    progress.best_cost = search.shifts.cells[BOUND]
    progress.ceiling = progress.best_cost - TIE


@kernel(allocates=False, internal=True)
def _cheapest_state(search: BranchingSearch, variable: int) -> int:
    unary_costs = search.shifts.cells[search.shifts.unary_starts[variable] :]
    best = 0
    for state in range(search.scopes.sizes[variable]):
        if unary_costs[state] < unary_costs[best]:
            best = state
    return best


@kernel(allocates=False, internal=True)
def _states_left(cells: Array, first_unary: int, size: int) -> int:
    left = 0
    for cell in range(first_unary, first_unary + size):
        left += cells[_unsigned(cell)] < np.inf
    return left


@inlined
def _set(search: BranchingSearch, cell: int, value: float) -> None:
    """Change a cell, and put its old value on the trail if this is its first change since the last decision."""
    progress, shifts = search.progress[0], search.shifts
    if shifts.saved_at[cell] < progress.node_start:
        change = search.trail[progress.trail_length]
        change.cell, change.value, change.saved_at = cell, shifts.cells[cell], shifts.saved_at[cell]
        shifts.saved_at[cell] = progress.trail_length
        progress.trail_length += 1
    shifts.cells[cell] = value


@inlined
def _enqueue_tables(search: BranchingSearch, variable: int) -> None:
    progress, incidence = search.progress[0], search.incidence
    for place in range(incidence.starts[variable], incidence.starts[variable + 1]):
        table = incidence.tables[place]
        if not search.is_queued[table]:
            search.is_queued[table] = True
            end = progress.queue_start + progress.queue_length
            search.queue[end if end < len(search.queue) else end - len(search.queue)] = table
            progress.queue_length += 1


@kernel(allocates=False, internal=True)
def _unsigned(index: int) -> np.uint64:
    """Return an index for which numba need not test whether it counts from the end."""
    return np.uint64(index)
