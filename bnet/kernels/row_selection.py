"""Choosing the tables that bear on the answer for one row of data.

Barren variables are dropped, and a table whose variables are all observed is only looked up. The posterior of a target
needs only the target's component: the missing variables that are connected to it through tables. Of any other
component it matters only that it is possible, and a greedy choice of states usually shows that.
"""

from typing import NamedTuple

import numpy as np

from bnet.arrays import Array
from bnet.kernels.compiling import kernel
from bnet.kernels.scopes import Scopes

NONE = -1


class Tables(NamedTuple):
    """The tables of a network. Table `v` belongs to variable `v`, which is its last axis, and parents come first.

    The CPTs are followed by likelihoods, which differ from row to row. The variable of a likelihood has one state.

    Attributes:
        scopes: The layout of the tables, with the likelihoods of the first row.
        first_links: (variables + 1,) Variable `v` has the links `first_links[v]:first_links[v + 1]`.
        links: (axes, 2) A table that has the variable, and the variable's stride in it. Its own table comes first.
        cpt_count: The number of CPTs.
        row_stride: The distance from one row's likelihoods to those of the next.
        has_zeros: (tables,) Whether each table can have a zero.
        is_kept: (tables,) Whether each variable takes part even in a row where it is barren.
    """

    scopes: Scopes
    first_links: Array
    links: Array
    cpt_count: int
    row_stride: int
    has_zeros: Array
    is_kept: Array


def linked_tables(scopes: Scopes, values: Array, cpt_count: int) -> Tables:
    """Return the `Tables` whose CPTs have these values. No likelihood has zeros, and no variable is kept."""
    count = len(scopes.sizes)
    by_variable = np.argsort(scopes.members, kind="stable")
    table_of_axis = np.repeat(np.arange(count), np.diff(scopes.starts))
    links = np.column_stack([table_of_axis[by_variable], scopes.strides[by_variable]])
    first_links = np.searchsorted(scopes.members[by_variable], np.arange(count + 1))
    has_zeros, is_kept = np.zeros((2, count), bool)
    has_zeros[:cpt_count] = np.minimum.reduceat(values, scopes.offsets[:cpt_count]) == 0
    return Tables(scopes, first_links, links, cpt_count, int(scopes.offsets[-1]) - len(values), has_zeros, is_kept)


class Selection(NamedTuple):
    """The choice for one row. Each array has an element for each variable, and `select` says how many are in use.

    Attributes:
        tables: The chosen tables.
        variables: Their missing variables.
        lookups: The places, among the values, of the entries that are looked up.
        missing: The row's missing variables that are not barren.
        marks: For each variable and its table, a sum of the flags below.
        places: For each table, the place of its entry for the states so far, and state 0 of its other variables.
        unknowns: For each table, the number of those other variables.
        guesses: For each variable, the state that was last chosen for it, which is the first to be tried.
    """

    tables: Array
    variables: Array
    lookups: Array
    missing: Array
    marks: Array
    places: Array
    unknowns: Array
    guesses: Array


_NEEDED, _TABLE_CHOSEN, _VARIABLE_CHOSEN = 1, 2, 4


def empty_selection(variable_count: int) -> Selection:
    """Return the space for any selection."""
    return Selection(*np.zeros((len(Selection._fields), variable_count), np.int64))


@kernel(allocates=False, internal=True)
def select(
    tables: Tables, values: Array, zero: float, codes: Array, row: int, target: int, chosen: Selection
) -> tuple[int, int, int]:
    """Make the choice for a row's `codes` (variables,), and return the numbers of tables, variables and lookups.

    In the loops over all variables, each is written to a list in any case, and counted only if it belongs there. That
    saves a branch that could not be predicted.
    """
    scopes, marks = tables.scopes, chosen.marks
    first_missing = _find_needed(tables, codes, target, chosen)
    table_count, variable_count, lookup_count = 0, 0, 0
    for table in range(len(codes)):
        if target != NONE and not tables.has_zeros[table]:
            continue
        place, unknowns = scopes.offsets[table] + (row * tables.row_stride if table >= tables.cpt_count else 0), 0
        for axis in range(np.uint64(scopes.starts[table]), np.uint64(scopes.starts[table + 1])):
            code = codes[np.uint64(scopes.members[axis])]
            place += max(code, 0) * scopes.strides[axis]
            unknowns += code < 0
        chosen.places[table], chosen.unknowns[table] = place, unknowns
        chosen.lookups[np.uint64(lookup_count)] = place
        lookup_count += unknowns == 0
        if target == NONE:
            chosen.tables[np.uint64(table_count)] = table
            table_count += (unknowns > 0) & (marks[table] == _NEEDED)

    if target != NONE:
        table_count, variable_count = _choose_component(tables, codes, target, chosen, 0, 0)
    for position in range(first_missing, len(codes)):
        variable = chosen.missing[position]
        if target == NONE:
            chosen.variables[variable_count] = variable
            variable_count += 1
        elif not marks[variable] & _VARIABLE_CHOSEN and not _guess_state(tables, values, zero, variable, chosen):
            table_count, variable_count = _choose_component(
                tables, codes, variable, chosen, table_count, variable_count
            )
    return table_count, variable_count, lookup_count


@kernel(allocates=False, internal=True)
def _find_needed(tables: Tables, codes: Array, target: int, chosen: Selection) -> int:
    """Mark the variables that are not barren. List the missing ones at the end of `missing`, and return their start."""
    marks, missing = chosen.marks, chosen.missing
    count = 0
    for variable in range(len(codes)):
        marks[variable] = codes[variable] >= 0
        missing[np.uint64(count)] = variable
        count += codes[variable] < 0
    first = len(codes)
    for position in range(count - 1, -1, -1):
        variable = missing[position]
        mark = _NEEDED if tables.is_kept[variable] or variable == target else 0
        for link in range(np.uint64(tables.first_links[variable] + 1), np.uint64(tables.first_links[variable + 1])):
            mark |= marks[np.uint64(tables.links[link, 0])]
        marks[variable] = mark
        missing[first - 1] = variable
        first -= mark
    return first


@kernel(allocates=False, internal=True)
def _choose_component(
    tables: Tables, codes: Array, start: int, chosen: Selection, table_count: int, variable_count: int
) -> tuple[int, int]:
    """Add a missing variable's component to the selection, in a breadth-first search, and return the new counts."""
    scopes, marks = tables.scopes, chosen.marks
    position = variable_count
    chosen.variables[position] = start
    marks[start] |= _VARIABLE_CHOSEN
    variable_count += 1
    while position < variable_count:
        variable = chosen.variables[position]
        position += 1
        for link in range(tables.first_links[variable], tables.first_links[variable + 1]):
            table = tables.links[link, 0]
            if marks[table] & (_NEEDED | _TABLE_CHOSEN) != _NEEDED:
                continue
            marks[table] |= _TABLE_CHOSEN
            chosen.tables[table_count] = table
            table_count += 1
            for axis in range(scopes.starts[table], scopes.starts[table + 1]):
                member = scopes.members[axis]
                if (codes[member] < 0) & (marks[member] & _VARIABLE_CHOSEN == 0):
                    marks[member] |= _VARIABLE_CHOSEN
                    chosen.variables[variable_count] = member
                    variable_count += 1
    return table_count, variable_count


@kernel(allocates=False, internal=True)
def _guess_state(tables: Tables, values: Array, zero: float, variable: int, chosen: Selection) -> bool:
    """Give a variable a state that meets no zero in the tables that it completes. Return whether there is one."""
    first, end = np.uint64(tables.first_links[variable]), np.uint64(tables.first_links[variable + 1])
    size, state = tables.scopes.sizes[variable], chosen.guesses[variable]
    for _ in range(size):
        meets_zero = False
        for link in range(first, end):
            table = np.uint64(tables.links[link, 0])
            if tables.has_zeros[table]:
                value = values[np.uint64(chosen.places[table] + state * tables.links[link, 1])]
                meets_zero |= (chosen.unknowns[table] == 1) & (value == zero) & (chosen.marks[table] != 0)
        if not meets_zero:
            for link in range(first, end):
                table = np.uint64(tables.links[link, 0])
                chosen.places[table] += state * tables.links[link, 1]
                chosen.unknowns[table] -= 1
            chosen.guesses[variable] = state
            return True
        state = state + 1 if state + 1 < size else 0
    return False
