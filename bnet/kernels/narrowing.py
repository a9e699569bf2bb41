"""What one question leaves of a network: the tables that matter, and the states that are still possible.

Table `v` is that of variable `v`, and parents come before their children. Any further tables are likelihoods.
"""

from typing import NamedTuple

import numpy as np

from bnet.arrays import Array
from bnet.kernels.compiling import kernel, part, stage
from bnet.kernels.scopes import Scopes

# Stopping early only keeps states that have probability 0.
_MOST_SWEEPS = 6


class States(NamedTuple):
    """Variable `v` can be in `members[starts[v]:starts[v] + counts[v]]`."""

    starts: Array
    counts: Array
    members: Array


class Supports(NamedTuple):
    """From `starts[t]`, each row of table `t` as a set of bits for its positive entries. Without zeros, no rows."""

    starts: Array
    rows: Array


@kernel
def survey(scopes: Scopes, values: Array) -> tuple[Supports, Array]:
    """Where the zeros are, and each table's smallest positive entry."""
    tables = len(scopes.offsets) - 1
    starts, floors = np.zeros(tables + 1, np.int64), np.zeros(tables)
    rows = np.zeros(len(values) // 2, np.int64)
    for table in range(tables):
        first, end = scopes.offsets[table], scopes.offsets[table + 1]
        floor, has_zero = 1.0, False
        for entry in range(first, end):
            floor, has_zero = min(floor, values[entry] or 1.0), has_zero or values[entry] == 0
        floors[table], row = floor, starts[table]
        if has_zero and end - first > 1:
            width = scopes.sizes[scopes.members[scopes.starts[table + 1] - 1]]
            for entry in range(first, end, width):
                for state in range(width):
                    rows[row] |= _bit(state) if values[entry + state] else 0
                row += 1
        starts[table + 1] = row
    return Supports(starts, rows[: starts[tables]]), floors


@stage
def relevant_tables(scopes: Scopes, named: tuple[Array, ...]) -> Array:
    """The likelihoods, and the tables of the ancestors of them and of the named variables."""
    count = len(scopes.offsets) - 1
    is_needed, tables, first = np.zeros(count, np.int64), np.empty(count, np.int64), count
    for group in named:
        for variable in group:
            is_needed[variable] = True
    for table in range(count - 1, -1, -1):
        if is_needed[table] or table >= len(scopes.sizes):
            first -= 1
            tables[first] = table
            for axis in range(scopes.starts[table], scopes.starts[table + 1]):
                is_needed[scopes.members[axis]] = True
    return tables[first:]


@stage
def possible_states(scopes: Scopes, supports: Supports, tables: Array, observed: Array, seen: Array) -> States:
    """Arc consistency. If the findings prove impossible, any states will do, since every product is then 0."""
    variables, total = len(scopes.sizes), 0
    starts, counts = np.empty(variables, np.int64), np.empty(variables, np.int64)
    for variable in range(variables):
        starts[variable], counts[variable] = total, scopes.sizes[variable]
        total += counts[variable]
    states = States(starts, counts, np.empty(total, np.int64))
    for variable in range(variables):
        for state in range(counts[variable]):
            states.members[starts[variable] + state] = state
    for number, variable in enumerate(observed):
        counts[variable], states.members[starts[variable]] = 1, seen[number]

    # The product of the counts in each table when it was last looked at.
    revised = np.zeros(len(tables), np.int64)
    positions, supported = np.empty(64, np.int64), np.empty(64, np.int64)
    for sweep in range(_MOST_SWEEPS):
        for turn in range(len(tables)):
            number = turn if sweep % 2 else len(tables) - 1 - turn
            table = tables[number]
            if supports.starts[table] < supports.starts[table + 1] and revised[number] != _box(scopes, states, table):
                _revise(scopes, supports, states, table, positions, supported)
                revised[number] = _box(scopes, states, table)
    return states


@part
def _bit(state: int) -> int:
    """The last bit stands for all states from there on."""
    return 1 << min(state, 63)


@part
def _box(scopes: Scopes, states: States, table: int) -> int:
    entries = 1
    for axis in range(scopes.starts[table], scopes.starts[table + 1]):
        entries *= states.counts[scopes.members[axis]]
    return entries


@part
def _revise(scopes: Scopes, supports: Supports, states: States, table: int, positions: Array, supported: Array) -> None:
    """Drop the states that no positive entry of the table agrees with."""
    scope = scopes.members[scopes.starts[table] : scopes.starts[table + 1]]
    (starts, counts, members), last, allowed = states, len(scope) - 1, 0
    for axis, variable in enumerate(scope):
        positions[axis], supported[axis] = starts[variable], 0
    for position in range(positions[last], positions[last] + counts[scope[last]]):
        allowed |= _bit(members[position])
    # Every row has a positive entry, so a child that may be in any state rules out no state of a parent.
    moving, is_free = 0, counts[scope[last]] == scopes.sizes[scope[last]]
    while moving >= 0:
        row = 0
        for axis in range(last):
            row = row * scopes.sizes[scope[axis]] + members[positions[axis]]
        positive = supports.rows[supports.starts[table] + row] & allowed
        if positive:
            supported[last] |= positive
            if is_free and supported[last] == allowed:
                return
            for axis in range(last):
                supported[axis] |= _bit(members[positions[axis]])
        moving = last - 1
        while moving >= 0:
            positions[moving] += 1
            if positions[moving] < starts[scope[moving]] + counts[scope[moving]]:
                break
            positions[moving] = starts[scope[moving]]
            moving -= 1
    for axis, variable in enumerate(scope):
        kept = 0
        for position in range(starts[variable], starts[variable] + counts[variable]):
            if supported[axis] & _bit(members[position]):
                members[starts[variable] + kept] = members[position]
                kept += 1
        counts[variable] = kept or counts[variable]
