"""Pruning a network for one query: barren variables go, and arc consistency removes impossible states.

Table `v` is the CPT of variable `v`, and parents are numbered before their children. Any further tables are
likelihoods, which are always relevant.
"""

from typing import NamedTuple

import numpy as np

from bnet.arrays import Array
from bnet.kernels.compiling import kernel
from bnet.kernels.scopes import MAX_AXES, Scopes

# Stopping before arc consistency is reached is safe: it only keeps some states that have probability 0.
_MAX_SWEEPS = 6


class Domains(NamedTuple):
    """The states that are still possible: those of variable `v` are `states[starts[v]:starts[v] + counts[v]]`."""

    starts: Array
    counts: Array
    states: Array


class Supports(NamedTuple):
    """Where the tables have positive entries.

    Attributes:
        starts: (tables + 1,) The rows of table `t` are `rows[starts[t]:starts[t + 1]]`. A table without zeros can
            rule nothing out, and has none.
        rows: (rows,) For each row, a bit set of the states of the table's last variable whose entries are positive.
    """

    starts: Array
    rows: Array


@kernel(allocates=True)
def survey(scopes: Scopes, values: Array) -> tuple[Supports, Array]:
    """Return the supports of the tables, and each table's smallest positive entry (at most 1), of shape (tables,)."""
    table_count = len(scopes.offsets) - 1
    smallest_entries = np.zeros(table_count)
    starts = np.zeros(table_count + 1, np.int64)
    rows = np.zeros(len(values) // 2, np.int64)
    row_count = 0
    for table in range(table_count):
        first, end = scopes.offsets[table], scopes.offsets[table + 1]
        smallest, has_zero = 1.0, False
        for entry in range(first, end):
            value = values[entry]
            if value < smallest:
                if value == 0:
                    has_zero = True
                else:
                    smallest = value
        smallest_entries[table] = smallest
        if has_zero and end - first > 1:
            child = scopes.members[scopes.starts[table + 1] - 1]
            row_length = scopes.sizes[child]
            for row_start in range(first, end, row_length):
                support = 0
                for state in range(row_length):
                    if values[row_start + state] != 0:
                        support |= _bit(state)
                rows[row_count] = support
                row_count += 1
        starts[table + 1] = row_count
    return Supports(starts, rows[:row_count]), smallest_entries


@kernel(allocates=True, internal=True)
def relevant_tables(scopes: Scopes, variable_groups: tuple[Array, ...]) -> Array:
    """Return, in rising order, the likelihoods and the CPTs of all but the barren variables.

    A variable is barren unless it is in one of the groups or in a likelihood, or is an ancestor of one that is.
    """
    table_count = len(scopes.offsets) - 1
    is_needed = np.zeros(table_count, np.int64)
    for group in variable_groups:
        for variable in group:
            is_needed[variable] = True
    # Children are visited before their parents, so the result is filled from its end.
    relevant = np.empty(table_count, np.int64)
    first = table_count
    for table in range(table_count - 1, -1, -1):
        is_likelihood = table >= len(scopes.sizes)
        if is_likelihood or is_needed[table]:
            first -= 1
            relevant[first] = table
            for axis in range(scopes.starts[table], scopes.starts[table + 1]):
                is_needed[scopes.members[axis]] = True
    return relevant[first:]


@kernel(allocates=True, internal=True)
def prune_states(scopes: Scopes, supports: Supports, tables: Array, observed: Array, observed_states: Array) -> Domains:
    """Return the states that the evidence and the zeros in `tables` leave possible, by generalised arc consistency.

    No domain is left empty. If the evidence is impossible, any states will do, since every product is then 0.
    """
    variable_count = len(scopes.sizes)
    starts = np.empty(variable_count, np.int64)
    counts = np.empty(variable_count, np.int64)
    state_count = 0
    for variable in range(variable_count):
        starts[variable] = state_count
        counts[variable] = scopes.sizes[variable]
        state_count += counts[variable]
    states = np.empty(state_count, np.int64)
    for variable in range(variable_count):
        for state in range(counts[variable]):
            states[starts[variable] + state] = state
    for number, variable in enumerate(observed):
        counts[variable] = 1
        states[starts[variable]] = observed_states[number]
    domains = Domains(starts, counts, states)
    narrow(scopes, supports, tables, domains)
    return domains


@kernel(allocates=True, internal=True)
def narrow(scopes: Scopes, supports: Supports, tables: Array, domains: Domains) -> None:
    """Remove the states that the zeros in `tables` rule out, in sweeps up and down the network."""
    # Domains only shrink, so a table needs another revision only if its number of possible entries has changed.
    entries_when_revised = np.zeros(len(tables), np.int64)
    positions = np.empty(MAX_AXES, np.int64)
    supported = np.empty(MAX_AXES, np.int64)
    for sweep in range(_MAX_SWEEPS):
        is_upwards = sweep % 2 == 0
        has_revised = False
        for turn in range(len(tables)):
            number = len(tables) - 1 - turn if is_upwards else turn
            table = tables[number]
            has_zeros = supports.starts[table] < supports.starts[table + 1]
            # The CPT of an unrestricted variable says nothing of its parents, so it waits for the way down.
            is_unrestricted = table < len(scopes.sizes) and domains.counts[table] == scopes.sizes[table]
            if not has_zeros or (is_upwards and is_unrestricted):
                continue
            if entries_when_revised[number] != _possible_entries(scopes, domains, table):
                _revise(scopes, supports, domains, table, positions, supported)
                entries_when_revised[number] = _possible_entries(scopes, domains, table)
                has_revised = True
        if not has_revised and not is_upwards:
            return


@kernel(allocates=True, internal=True)
def without_certain_tables(domains: Domains, tables: Array, above_evidence: Array) -> Array:
    """Return the tables but for the CPTs that are 1 wherever they are possible. Both lists of tables rise.

    Such is the CPT of a variable that has one possible state and no evidence at or below it.
    """
    kept = np.empty(len(tables), np.int64)
    kept_count = next_above = 0
    for table in tables:
        is_above_evidence = next_above < len(above_evidence) and above_evidence[next_above] == table
        if is_above_evidence:
            next_above += 1
        if is_above_evidence or domains.counts[table] > 1:
            kept[kept_count] = table
            kept_count += 1
    return kept[:kept_count]


@kernel(allocates=False, internal=True)
def _bit(state: int) -> int:
    """Return the bit that stands for a state in a bit set. States from 63 on share the last bit."""
    return 1 << min(state, 63)


@kernel(allocates=False, internal=True)
def _possible_entries(scopes: Scopes, domains: Domains, table: int) -> int:
    """Return the product of the sizes of the domains of a table's variables."""
    entries = 1
    for axis in range(scopes.starts[table], scopes.starts[table + 1]):
        entries *= domains.counts[scopes.members[axis]]
    return entries


@kernel(allocates=False, internal=True)
def _revise(
    scopes: Scopes, supports: Supports, domains: Domains, table: int, positions: Array, supported: Array
) -> None:
    """Remove from the domains of a table's variables each state that no possible, positive entry supports.

    `positions` and `supported` are scratch space, of shape (MAX_AXES,). For each axis they hold the place in
    `domains.states` of the current state, and a bit set of the states for which support has been found.
    """
    starts, counts, states = domains
    scope = scopes.members[scopes.starts[table] : scopes.starts[table + 1]]
    child_axis = len(scope) - 1
    child = scope[child_axis]
    for axis, variable in enumerate(scope):
        positions[axis] = starts[variable]
        supported[axis] = 0
    child_domain = 0
    for position in range(starts[child], starts[child] + counts[child]):
        child_domain |= _bit(states[position])
    is_child_unrestricted = counts[child] == scopes.sizes[child]

    # Visit each possible configuration of the parents, the last of which changes in the inner loop.
    last_axis = max(child_axis - 1, 0)
    first_of_last = starts[scope[last_axis]]
    count_of_last = counts[scope[last_axis]] if child_axis > 0 else 1
    carry_axis = 0
    while carry_axis >= 0:
        first_row = 0
        for axis in range(last_axis):
            first_row = (first_row + states[positions[axis]]) * scopes.sizes[scope[axis + 1]]
        first_row += supports.starts[table]
        positive = supported_of_last = 0
        for position in range(first_of_last, first_of_last + count_of_last):
            state = states[np.uint64(position)] if child_axis > 0 else 0
            in_row = supports.rows[np.uint64(first_row + state)] & child_domain
            positive |= in_row
            supported_of_last |= _bit(state) if in_row else 0
        if positive:
            supported[child_axis] |= positive
            # Every row of a CPT has a positive entry, so an unrestricted child rules out no state of a parent.
            if is_child_unrestricted and supported[child_axis] == child_domain:
                return
            for axis in range(child_axis):
                supported[axis] |= supported_of_last if axis == last_axis else _bit(states[positions[axis]])
        # Count on to the next configuration. After the last, the carry runs off the first axis.
        carry_axis = last_axis - 1
        while carry_axis >= 0:
            parent = scope[carry_axis]
            positions[carry_axis] += 1
            if positions[carry_axis] < starts[parent] + counts[parent]:
                break
            positions[carry_axis] = starts[parent]
            carry_axis -= 1

    for axis, variable in enumerate(scope):
        kept = 0
        for position in range(starts[variable], starts[variable] + counts[variable]):
            if supported[axis] & _bit(states[position]):
                states[starts[variable] + kept] = states[position]
                kept += 1
        if kept > 0:
            counts[variable] = kept
