"""Bucket elimination on tables of costs, and the trace back to the best states.

Where buckets are split, the result is a lower bound. Moment matching tightens it (Ihler, Flerova, Dechter and Otten,
2012), and the parts of a sum are weighted as in Hölder's inequality (Liu and Ihler, 2011).
"""

import numpy as np

from bnet.arrays import Array
from bnet.kernels import atomics
from bnet.kernels.compiling import inlined, kernel
from bnet.kernels.costs import Costs, Incidence, incidence_of, selected, subtract_least
from bnet.kernels.partitioning import Buckets
from bnet.kernels.scopes import Scopes

# Tables are added up in blocks of at most this many entries, which stay in the processor's first cache.
_BLOCK_ENTRIES = 256
# A probability that is smaller than another by this logarithm does not change their sum.
_NEGLIGIBLE_LOG = 40.0


@kernel(allocates=True)
def eliminate(costs: Costs, buckets: Buckets, stopped: Array) -> Array:
    """Return the entries of all the tables of a plan. Another thread may set `stopped[0]`, to abandon the work."""
    scopes = buckets.scopes
    values = np.empty(scopes.offsets[-1])
    for entry in range(len(costs.values)):
        values[entry] = costs.values[entry]
    cluster = np.empty(len(scopes.sizes), np.int64)
    tables = np.empty(len(scopes.offsets) + 1, np.int64)
    for bucket, variable in enumerate(buckets.variables):
        first_mini = buckets.first_minis[bucket]
        parts = buckets.first_minis[bucket + 1] - first_mini
        weight = costs.is_summed[variable] / parts
        # A split bucket takes two passes: one for the marginals that are matched, and one for the messages.
        for passes_left in range(min(parts, 2), 0, -1):
            for mini in range(first_mini, first_mini + parts):
                message = buckets.messages[mini]
                width = _copy(scopes.members[scopes.starts[message] : scopes.starts[message + 1]], cluster)
                cluster[width] = variable
                count = _copy(buckets.operands[buckets.first_operands[mini] : buckets.first_operands[mini + 1]], tables)
                if parts > 1:
                    tables[count] = message + parts
                    count += 1
                if passes_left == 1:
                    tables[count] = message
                    count += 1
                _combine(scopes, values, cluster[: width + 1], tables[:count], weight, stopped)
            if atomics.load(stopped, 0):
                return values
            if passes_left == 2:
                _match_moments(scopes, values, buckets.messages[first_mini] + parts, parts)
    return values


@kernel(allocates=True)
def trace_back(costs: Costs, buckets: Buckets, values: Array, states: Array) -> None:
    """Give each maximised variable of an exact elimination its best state, given the `states` of those that remain."""
    totals = np.empty(most_states(buckets.scopes))
    for bucket in range(len(buckets.variables) - 1, -1, -1):
        variable = buckets.variables[bucket]
        if not costs.is_summed[variable]:
            states[variable] = best_state(buckets, values, bucket, states, totals)


@kernel(allocates=True)
def remaining_costs(costs: Costs, buckets: Buckets, values: Array) -> Costs:
    """Return what an exact elimination leaves to minimise. Each table is added to one that has all its variables."""
    scopes = buckets.scopes
    sizes = np.empty(len(scopes.sizes), np.int64)
    is_summed = np.empty(len(sizes), np.int64)
    _copy(scopes.sizes, sizes)
    _copy(costs.is_summed, is_summed)
    for variable in buckets.variables:
        sizes[variable], is_summed[variable] = 1, False

    incidence = incidence_of(scopes, buckets.remaining)
    hosts = np.empty(len(scopes.offsets), np.int64)
    numbers = np.empty(len(scopes.offsets), np.int64)
    kept = np.empty(len(buckets.remaining), np.int64)
    kept_count = 0
    for table in buckets.remaining:
        hosts[table] = _wider_table(scopes, incidence, table)
        if hosts[table] == table:
            kept[kept_count], numbers[table] = table, kept_count
            kept_count += 1

    merged = selected(scopes, kept[:kept_count], sizes)
    merged_values = np.zeros(merged.offsets[-1])
    sources = np.empty(len(merged_values), np.uint64)
    constant = costs.constant
    for table in buckets.remaining:
        if hosts[table] < 0:
            constant += values[scopes.offsets[table]]
            continue
        host = table
        while hosts[host] != host:
            host = hosts[host]
        cluster = scopes.members[scopes.starts[host] : scopes.starts[host + 1]]
        source, first = values[scopes.offsets[table] :], merged.offsets[numbers[host]]
        for entry in range(_list_entries(scopes, table, cluster, sources)):
            merged_values[first + entry] += source[sources[entry]]
    for table in range(kept_count):
        constant += subtract_least(merged_values[merged.offsets[table] : merged.offsets[table + 1]])
    return Costs(merged, merged_values, is_summed, constant)


@kernel(allocates=False, internal=True)
def best_state(buckets: Buckets, values: Array, bucket: int, states: Array, totals: Array) -> int:
    """Return the first state of a bucket's variable at which its tables add up to the least. `totals` is scratch."""
    add_up_bucket(buckets, values, bucket, states, totals)
    best = 0
    for state in range(buckets.scopes.sizes[buckets.variables[bucket]]):
        if totals[state] < totals[best]:
            best = state
    return best


@inlined
def add_up_bucket(buckets: Buckets, values: Array, bucket: int, states: Array, totals: Array) -> None:
    """Write the sum of a bucket's tables for each state of its variable, with the other variables in `states`."""
    sizes, starts, members, strides, offsets = buckets.scopes
    variable = buckets.variables[bucket]
    for state in range(sizes[variable]):
        totals[state] = 0.0
    first = buckets.first_operands[buckets.first_minis[bucket]]
    end = buckets.first_operands[buckets.first_minis[bucket + 1]]
    for operand in range(first, end):
        table = buckets.operands[operand]
        entry, stride = offsets[table], 0
        for axis in range(starts[table], starts[table + 1]):
            if members[axis] == variable:
                stride = strides[axis]
            else:
                entry += strides[axis] * states[members[axis]]
        for state in range(sizes[variable]):
            totals[state] += values[entry + state * stride]


@kernel(allocates=False, internal=True)
def soft_minimum(a: float, b: float, weight: float) -> float:
    """Return `-weight * log(exp(-a / weight) + exp(-b / weight))`. With weight 1, this adds two probabilities."""
    least, distance = min(a, b), abs(a - b)
    if distance < _NEGLIGIBLE_LOG * weight:
        return float(least - weight * np.log1p(np.exp(-distance / weight)))
    return least


@kernel(allocates=False, internal=True)
def most_states(scopes: Scopes) -> int:
    """Return the size of the largest variable, or 1 if there is none."""
    most = 1
    for size in scopes.sizes:
        most = max(most, size)
    return most


@kernel(allocates=True, internal=True)
def _combine(scopes: Scopes, values: Array, cluster: Array, tables: Array, weight: float, stopped: Array) -> None:
    """Set the last of `tables` to the sum of the others, minimised over the variables of the cluster that it lacks.

    With a positive weight, the minimum is the `soft_minimum`.
    """
    sizes, result = scopes.sizes, len(tables) - 1
    # A block spans the last variables of the cluster, and the outer variables count through the blocks.
    outer = len(cluster) - 1
    block_size = sizes[cluster[outer]]
    while outer > 0 and block_size * sizes[cluster[outer - 1]] <= _BLOCK_ENTRIES:
        outer -= 1
        block_size *= sizes[cluster[outer]]
    # Indices without a sign need no test for being negative.
    within_block = np.empty((len(tables), block_size), np.uint64)
    block_starts = np.empty(len(tables), np.int64)
    outer_strides = np.empty((outer, len(tables)), np.int64)
    for number, table in enumerate(tables):
        _list_entries(scopes, table, cluster[outer:], within_block[number])
        block_starts[number] = scopes.offsets[table]
        for place in range(outer):
            outer_strides[place, number] = _stride(scopes, table, cluster[place])
    for entry in range(scopes.offsets[tables[result]], scopes.offsets[tables[result] + 1]):
        values[entry] = np.inf

    block = np.empty(block_size)
    outer_states = np.zeros(outer, np.int64)
    place = 0
    while place >= 0 and not atomics.load(stopped, 0):
        _combine_block(values, block_starts, within_block, weight, block)
        # Count on to the next block. After the last, the carry runs off the first place.
        place = outer - 1
        while place >= 0:
            has_carry = outer_states[place] == sizes[cluster[place]] - 1
            change = -outer_states[place] if has_carry else 1
            outer_states[place] += change
            for number in range(len(tables)):
                block_starts[number] += change * outer_strides[place, number]
            if not has_carry:
                break
            place -= 1


@kernel(allocates=False, internal=True)
def _combine_block(values: Array, block_starts: Array, within_block: Array, weight: float, block: Array) -> None:
    """Do the work of `_combine` for one block. `within_block` has the shape (tables, entries of a block)."""
    result = len(block_starts) - 1
    for entry in range(len(block)):
        block[entry] = 0.0
    for number in range(result):
        operand, places = values[block_starts[number] :], within_block[number]
        for entry in range(len(block)):
            block[entry] += operand[places[entry]]
    least, places = values[block_starts[result] :], within_block[result]
    if weight == 0:
        for entry in range(len(block)):
            least[places[entry]] = min(least[places[entry]], block[entry])
    else:
        for entry in range(len(block)):
            least[places[entry]] = soft_minimum(least[places[entry]], block[entry], weight)


@kernel(allocates=False, internal=True)
def _match_moments(scopes: Scopes, values: Array, first_table: int, parts: int) -> None:
    """Replace the marginal of each mini-bucket by what it lacks of their mean. These shifts add up to 0."""
    first = scopes.offsets[first_table]
    size = scopes.offsets[first_table + 1] - first
    for entry in range(first, first + size):
        total = 0.0
        for part in range(parts):
            total += values[entry + part * size]
        for part in range(parts):
            place = entry + part * size
            # States that one mini-bucket rules out are ruled out in all.
            values[place] = total / parts - values[place] if total < np.inf else np.inf


@kernel(allocates=False, internal=True)
def _list_entries(scopes: Scopes, table: int, variables: Array, entries: Array) -> int:
    """Write the place in a table of each joint state of some variables, in C order, and return their number."""
    entries[0] = 0
    count = 1
    for place in range(len(variables) - 1, -1, -1):
        stride = np.uint64(_stride(scopes, table, variables[place]))
        size = scopes.sizes[variables[place]]
        later = entries[count:]
        for entry in range(count * (size - 1)):
            later[entry] = entries[entry] + stride
        count *= size
    return count


@kernel(allocates=False, internal=True)
def _stride(scopes: Scopes, table: int, variable: int) -> int:
    """Return a variable's stride in a table, which is 0 if it has no axis there."""
    for axis in range(scopes.starts[table], scopes.starts[table + 1]):
        if scopes.members[axis] == variable:
            return int(scopes.strides[axis])
    return 0


@kernel(allocates=False, internal=True)
def _wider_table(scopes: Scopes, incidence: Incidence, table: int) -> int:
    """Return a table that has this one's variables and more, or else the first with just those. A scalar gets -1."""
    scope = scopes.members[scopes.starts[table] : scopes.starts[table + 1]]
    if len(scope) == 0:
        return -1
    candidates = incidence.tables
    for variable in scope:
        incident = incidence.tables[incidence.starts[variable] : incidence.starts[variable + 1]]
        if len(incident) < len(candidates):
            candidates = incident
    has_passed_table = False
    for other in candidates:
        has_passed_table |= other == table
        shared = 0
        for variable in scope:
            shared += _stride(scopes, other, variable) > 0
        is_wider = scopes.starts[other + 1] - scopes.starts[other] > len(scope)
        if shared == len(scope) and (is_wider or not has_passed_table):
            return int(other)
    return table


@kernel(allocates=False, internal=True)
def _copy(source: Array, target: Array) -> int:
    """Copy integers to the start of `target`, and return their number."""
    for place in range(len(source)):
        target[place] = source[place]
    return len(source)
