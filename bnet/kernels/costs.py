"""Tables of costs, which are negative log-probabilities. The likeliest states are those of least total cost.

An impossible entry costs infinity. Each table is shifted so that its least cost is 0, and the shifts add up to a
constant. A variable that has one state left, or that plays no part, has size 1 and no axis.
"""

from typing import NamedTuple

import numpy as np

from bnet.arrays import Array
from bnet.kernels.compiling import kernel
from bnet.kernels.narrowing import Domains, Supports, prune_states, relevant_tables
from bnet.kernels.scopes import Scopes

# A search looks only for states that cost less than the best so far by more than this, or it would visit every tie.
TIE = 1e-10


class Costs(NamedTuple):
    """A function to minimise: `constant` plus one entry from each table.

    Attributes:
        values: (entries,) The tables, laid out as `scopes` says.
        is_summed: (variables,) Whether probabilities are summed over a variable, before any is maximised.
    """

    scopes: Scopes
    values: Array
    is_summed: Array
    constant: float


class Incidence(NamedTuple):
    """The tables that have variable `v` are `tables[starts[v]:starts[v + 1]]`."""

    starts: Array
    tables: Array


@kernel(allocates=True)
def query_costs(
    network: Scopes,
    supports: Supports,
    probabilities: Array,
    likelihood_costs: Array,
    observed: Array,
    observed_states: Array,
    targets: Array,
) -> tuple[Costs, Domains]:
    """Return the costs of a MAP query over the states that the evidence leaves possible, and those states.

    The tables of `network` are the CPTs, whose entries are `probabilities`, and then the likelihoods, whose entries
    are `likelihood_costs`.
    """
    variable_count = len(network.sizes)
    tables = relevant_tables(network, (observed, targets))
    cpts = tables[: len(tables) - (len(network.offsets) - 1 - variable_count)]
    domains = prune_states(network, supports, cpts, observed, observed_states)
    sizes = np.empty(variable_count, np.int64)
    is_summed = np.zeros(variable_count, np.int64)
    for variable in range(variable_count):
        sizes[variable] = 1
    for variable in cpts:
        sizes[variable] = domains.counts[variable]
        is_summed[variable] = sizes[variable] > 1
    for variable in targets:
        is_summed[variable] = False

    scopes = selected(network, tables, sizes)
    values = np.empty(scopes.offsets[-1])
    sources = np.empty(most_entries(scopes), np.int64)
    constant = 0.0
    for number, table in enumerate(tables):
        costs = values[scopes.offsets[number] : scopes.offsets[number + 1]]
        _list_possible_entries(network, domains, table, sources)
        for entry in range(len(costs)):
            if table >= variable_count:
                costs[entry] = likelihood_costs[sources[entry] - len(probabilities)]
            else:
                probability = probabilities[sources[entry]]
                costs[entry] = -np.log(probability) if probability > 0 else np.inf
        constant += subtract_least(costs)
        if table < variable_count and is_summed[table] and _is_determined(scopes, costs, is_summed, number):
            is_summed[table] = False
    return Costs(scopes, values, is_summed, constant), domains


@kernel(allocates=True, internal=True)
def selected(scopes: Scopes, tables: Array, sizes: Array) -> Scopes:
    """Return the layout of some of the tables, when the variables have these sizes."""
    starts = np.zeros(len(tables) + 1, np.int64)
    members = np.empty(len(scopes.members), np.int64)
    axes = 0
    for number, table in enumerate(tables):
        for axis in range(scopes.starts[table], scopes.starts[table + 1]):
            if sizes[scopes.members[axis]] > 1:
                members[axes] = scopes.members[axis]
                axes += 1
        starts[number + 1] = axes
    return laid_out(sizes, starts, members[:axes])


@kernel(allocates=True, internal=True)
def laid_out(sizes: Array, starts: Array, members: Array) -> Scopes:
    """Return the layout of tables with these scopes. Strides and offsets beyond the range of integers wrap around."""
    strides = np.empty(len(members), np.int64)
    offsets = np.zeros(len(starts), np.int64)
    for table in range(len(starts) - 1):
        entries = 1
        for axis in range(starts[table + 1] - 1, starts[table] - 1, -1):
            strides[axis] = entries
            entries *= sizes[members[axis]]
        offsets[table + 1] = offsets[table] + entries
    return Scopes(sizes, starts, members, strides, offsets)


@kernel(allocates=True, internal=True)
def incidence_of(scopes: Scopes, tables: Array) -> Incidence:
    """Return, for each variable, those of `tables` that have it, in the same order."""
    starts = np.zeros(len(scopes.sizes) + 2, np.int64)
    for table in tables:
        for axis in range(scopes.starts[table], scopes.starts[table + 1]):
            starts[scopes.members[axis] + 2] += 1
    for variable in range(len(scopes.sizes)):
        starts[variable + 2] += starts[variable + 1]
    # This is a counting sort, in which each start moves down one place as its list fills.
    incident = np.empty(starts[-1], np.int64)
    for table in tables:
        for axis in range(scopes.starts[table], scopes.starts[table + 1]):
            incident[starts[scopes.members[axis] + 1]] = table
            starts[scopes.members[axis] + 1] += 1
    return Incidence(starts[:-1], incident)


@kernel(allocates=False, internal=True)
def most_entries(scopes: Scopes) -> int:
    """Return the size of the largest table, or 1 if there is none."""
    most = 1
    for table in range(len(scopes.offsets) - 1):
        most = max(most, scopes.offsets[table + 1] - scopes.offsets[table])
    return most


@kernel(allocates=False, internal=True)
def subtract_least(costs: Array) -> float:
    """Subtract the least of some costs from them all, unless it is infinite, and return it."""
    least = np.inf
    for entry in range(len(costs)):
        least = min(least, costs[entry])
    if least < np.inf:
        for entry in range(len(costs)):
            costs[entry] -= least
    return least


@kernel(allocates=False, internal=True)
def _list_possible_entries(network: Scopes, domains: Domains, table: int, entries: Array) -> None:
    """Write, in C order, the places of those entries of a table whose states are all in the domains."""
    entries[0] = network.offsets[table]
    count = 1
    for axis in range(network.starts[table + 1] - 1, network.starts[table] - 1, -1):
        variable = network.members[axis]
        # The entries so far are repeated for each state. The first state comes last, as it overwrites them.
        for position in range(domains.counts[variable] - 1, -1, -1):
            step = domains.states[domains.starts[variable] + position] * network.strides[axis]
            for entry in range(count):
                entries[position * count + entry] = entries[entry] + step
        count *= domains.counts[variable]


@kernel(allocates=False, internal=True)
def _is_determined(scopes: Scopes, costs: Array, is_summed: Array, cpt: int) -> bool:
    """Return whether the child of a CPT is a function of parents that are all maximised.

    Its sum then has one term, so it can be maximised too. Summing it first would join its parents in one table.
    """
    child_axis = scopes.starts[cpt + 1] - 1
    for axis in range(scopes.starts[cpt], child_axis):
        if is_summed[scopes.members[axis]]:
            return False
    size = scopes.sizes[scopes.members[child_axis]]
    for row_start in range(0, len(costs), size):
        possible = 0
        for state in range(size):
            possible += costs[row_start + state] < np.inf
        if possible > 1:
            return False
    return True
