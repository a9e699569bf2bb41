"""A junction tree for one query, as a list of steps that each multiply two tables and sum into a third.

The collect pass evaluates a contraction tree, and leaves the probability of the evidence in its root. The distribute
pass is reverse-mode differentiation of the collect pass. A node's value times the root's derivative by it is the joint
probability of its variables and the evidence, so summing that product gives a marginal.

As in lazy propagation, a node that is known to hold only ones is not computed, and a table has no axis for a variable
on which it cannot depend.
"""

from typing import NamedTuple

import numpy as np

from bnet.arrays import Array
from bnet.kernels.compiling import kernel
from bnet.kernels.memory import assign_memory
from bnet.kernels.narrowing import Domains
from bnet.kernels.ordering import Order
from bnet.kernels.scopes import Scopes
from bnet.kernels.tables import (
    END_AXIS,
    ENTRIES,
    FIRST_AXIS,
    INPUT,
    INTERMEDIATE,
    LEFT,
    OFFSET,
    ONE,
    OUTPUT,
    PRODUCTS,
    RIGHT,
    SUMMED_AXES,
    TABLE_COLUMNS,
    Schedule,
    Variables,
    set_full_table,
    set_table,
)
from bnet.kernels.trees import add_buckets, add_pairs

# The columns of `notes`, which has a row for each node of the tree.
_UNSUMMED = 0  # The number of CPTs below it whose variable is not yet summed out. If there is none, it holds only ones.
_NEEDS_VALUE, _NEEDS_DERIVATIVE = 1, 2
_VALUE, _DERIVATIVE = 3, 4  # The tables of the schedule that hold them.
_FIRST_MARGINAL = 5  # The head of a linked list of the marginals that it gives. They count from 1, and 0 ends a list.
_NOTE_COLUMNS = 6


class Plan(NamedTuple):
    """A junction tree for one query, and its cost.

    Attributes:
        schedule: The steps to run.
        nodes: (nodes, TABLE_COLUMNS) The contraction tree, root last. Its axes are in `schedule.ranks`.
        order: The elimination order.
        inputs: The network's tables that the schedule reads.
        domains: The possible states of each variable.
        products: The number of multiplications in a run.
        entries: The number of entries that a run writes.
        room: The number of floats of working memory that a run needs. They hold a 1, the joint posterior, each marginal
            posterior in turn, and then the intermediate tables. It is 0 if the query is intractable, in which case
            the counts are lower bounds, and of the arrays only `inputs` and `domains` mean anything.
    """

    schedule: Schedule
    nodes: Array
    order: Array
    inputs: Array
    domains: Domains
    products: float
    entries: float
    room: int


@kernel(allocates=True, internal=True)
def schedule_steps(
    scopes: Scopes, inputs: Array, domains: Domains, order: Order, pairs: Array, joint: Array, marginals: Array
) -> Plan:
    """Return the plan for a query.

    Args:
        scopes: The layout of the network's tables.
        inputs: The tables to multiply.
        domains: The possible states of each variable.
        order: An elimination order that ends with the variables of `joint`.
        pairs: (inner nodes, 2) The operands of each inner node of a contraction tree. If there are none, the tree is
            that of bucket elimination in the order.
        joint: The variables of the joint posterior. If there are none, it is a scalar.
        marginals: The variables that each get a posterior of their own.
    """
    rank_count = len(order.variables)
    variables = Variables(scopes.sizes, domains, np.empty(len(scopes.sizes), np.int64))
    domains_by_rank = Domains(np.empty(rank_count, np.int64), np.empty(rank_count, np.int64), domains.states)
    for rank, variable in enumerate(order.variables):
        variables.ranks[variable] = rank
        domains_by_rank.starts[rank] = domains.starts[variable]
        domains_by_rank.counts[rank] = domains.counts[variable]

    # Each inner node of the buckets uses up a table or a variable. A node has at most a value and a derivative.
    first_inner = 1 + len(inputs)
    max_nodes = first_inner + max(len(inputs) + rank_count, len(pairs))
    max_tables = 2 * max_nodes + 1 + len(marginals)
    max_axes = (3 * max_nodes + 1) * order.width + len(marginals)
    # Given many large blocks, malloc would return them to the system after each query, and fault them in again.
    axes, rows = np.empty(2 * max_axes, np.int64), np.empty((max_nodes + max_tables, TABLE_COLUMNS), np.int64)
    ranks, strides = axes[:max_axes], axes[max_axes:]
    tree = Schedule(rows[:max_nodes], ranks, strides, domains_by_rank)
    schedule = Schedule(rows[max_nodes:], ranks, strides, domains_by_rank)

    occurrences = np.zeros(rank_count, np.int64)
    _add_inputs(tree, variables, scopes, inputs, occurrences)
    summed_count = rank_count
    for variable in joint:
        if domains.counts[variable] > 1:
            # It also occurs in the output, so it is never summed out.
            occurrences[variables.ranks[variable]] += 1
            summed_count -= 1
    if len(pairs) > 0:
        root = add_pairs(tree, first_inner, occurrences, pairs)
    else:
        buckets, links = np.zeros(summed_count + 1, np.int64), np.empty(max_nodes, np.int64)
        root = add_buckets(tree, first_inner, occurrences, buckets, links)
    nodes = tree.tables[: root + 1]
    tree = Schedule(nodes, ranks, strides, domains_by_rank)

    notes = np.zeros((len(nodes), _NOTE_COLUMNS), np.int64)
    next_marginal = np.empty(len(marginals) + 1, np.int64)
    _count_unsummed(nodes, first_inner, notes)
    _choose_sources(tree, variables, marginals, notes, next_marginal, np.zeros(rank_count, np.int64))
    _mark_needs(nodes, notes)
    count, free_axis = _collect(schedule, nodes, first_inner, notes)

    room = set_full_table(schedule, variables, count, OUTPUT, free_axis, joint, 1)
    schedule.tables[count, LEFT] = notes[root, _VALUE]
    offsets = np.empty(len(marginals), np.int64)
    for position, variable in enumerate(marginals):
        offsets[position] = room
        room += scopes.sizes[variable]
    count = _distribute(schedule, variables, count + 1, nodes, notes, marginals, next_marginal, offsets)

    tables = schedule.tables[:count]
    last_uses, block_sizes = np.zeros(count, np.int64), np.empty(count, np.int64)
    room = assign_memory(tables, room, last_uses, block_sizes, np.empty((count, 2), np.int64))
    products = entries = 0.0
    for table in range(first_inner, count):
        products += tables[table, PRODUCTS]
        entries += tables[table, ENTRIES]
    schedule = Schedule(tables, ranks, strides, domains_by_rank)
    return Plan(schedule, nodes, order.variables, inputs, domains, products, entries, room)


@kernel(allocates=False, internal=True)
def _add_inputs(tree: Schedule, variables: Variables, scopes: Scopes, inputs: Array, occurrences: Array) -> None:
    """Begin a tree with ONE and its leaves, and count in `occurrences` (ranks,) the leaves that have each variable."""
    nodes = tree.tables
    set_table(nodes, ONE, INTERMEDIATE, 0, 0, 1, ONE, ONE)
    nodes[ONE, OFFSET] = 0
    for position, table in enumerate(inputs):
        leaf, first_axis = position + 1, nodes[position, END_AXIS]
        scope = scopes.members[scopes.starts[table] : scopes.starts[table + 1]]
        set_full_table(tree, variables, leaf, INPUT, first_axis, scope, scopes.offsets[table])
        for axis in range(first_axis, nodes[leaf, END_AXIS]):
            occurrences[tree.ranks[axis]] += 1


@kernel(allocates=False, internal=True)
def _count_unsummed(nodes: Array, first_inner: int, notes: Array) -> None:
    """Fill the column _UNSUMMED of `notes`.

    Each leaf counts 1, and each variable that is summed out takes away the 1 of its own CPT. A likelihood, or the CPT
    of a variable with only one possible state, is never taken away. So a count of 0 means that a node is a product of
    CPTs summed over all their variables, which is 1. If evidence has ruled out a state of one of them, then the table
    of that evidence is below the node too.
    """
    for leaf in range(1, first_inner):
        notes[leaf, _UNSUMMED] = 1
    for node in range(first_inner, len(nodes)):
        left, right = nodes[node, LEFT], nodes[node, RIGHT]
        notes[node, _UNSUMMED] = notes[left, _UNSUMMED] + notes[right, _UNSUMMED] - nodes[node, SUMMED_AXES]


@kernel(allocates=False, internal=True)
def _choose_sources(
    tree: Schedule, variables: Variables, marginals: Array, notes: Array, next_marginal: Array, smallest_nodes: Array
) -> None:
    """Put each marginal on the list of the smallest node that has its variable, or of the root if none does.

    `next_marginal` (marginals + 1,) receives the links of the lists. `smallest_nodes` (ranks,) begins as zeros.
    """
    if len(marginals) == 0:
        return
    nodes = tree.tables
    for node in range(1, len(nodes)):
        for axis in range(nodes[node, FIRST_AXIS], nodes[node, END_AXIS]):
            rank = tree.ranks[axis]
            smallest = smallest_nodes[rank]
            if smallest == ONE or nodes[node, ENTRIES] <= nodes[smallest, ENTRIES]:
                smallest_nodes[rank] = node
    for position, variable in enumerate(marginals):
        has_axis = variables.domains.counts[variable] > 1
        source = smallest_nodes[variables.ranks[variable]] if has_axis else len(nodes) - 1
        next_marginal[position + 1] = notes[source, _FIRST_MARGINAL]
        notes[source, _FIRST_MARGINAL] = position + 1
        notes[source, _NEEDS_VALUE] = True
        notes[source, _NEEDS_DERIVATIVE] = True


@kernel(allocates=False, internal=True)
def _mark_needs(nodes: Array, notes: Array) -> None:
    """Mark the derivatives on the way from the root to the sources of marginals, and the values that anything uses."""
    root = len(nodes) - 1
    notes[root, _NEEDS_VALUE] = True
    for node in range(1, len(nodes)):
        if notes[nodes[node, LEFT], _NEEDS_DERIVATIVE] or notes[nodes[node, RIGHT], _NEEDS_DERIVATIVE]:
            notes[node, _NEEDS_DERIVATIVE] = True
    for node in range(root, 0, -1):
        left, right = nodes[node, LEFT], nodes[node, RIGHT]
        is_computed = notes[node, _NEEDS_VALUE] != 0 and notes[node, _UNSUMMED] > 0
        if is_computed or notes[right, _NEEDS_DERIVATIVE]:
            notes[left, _NEEDS_VALUE] = True
        if is_computed or notes[left, _NEEDS_DERIVATIVE]:
            notes[right, _NEEDS_VALUE] = True


@kernel(allocates=False, internal=True)
def _collect(schedule: Schedule, nodes: Array, first_inner: int, notes: Array) -> tuple[int, int]:
    """Begin a schedule with the leaves and the values of the inner nodes. Return the counts of tables and of axes."""
    tables = schedule.tables
    for leaf in range(first_inner):
        notes[leaf, _VALUE] = leaf
        for column in range(TABLE_COLUMNS):
            tables[leaf, column] = nodes[leaf, column]
    count, free_axis = first_inner, nodes[len(nodes) - 1, END_AXIS]
    for node in range(first_inner, len(nodes)):
        if notes[node, _NEEDS_VALUE] and notes[node, _UNSUMMED] > 0:
            left, right = notes[nodes[node, LEFT], _VALUE], notes[nodes[node, RIGHT], _VALUE]
            value = _set_step(schedule, count, free_axis, left, right, nodes[node, FIRST_AXIS], nodes[node, END_AXIS])
            notes[node, _VALUE] = value
            if value == count:
                free_axis = tables[count, END_AXIS]
                count += 1
    return count, free_axis


@kernel(allocates=False, internal=True)
def _distribute(
    schedule: Schedule,
    variables: Variables,
    count: int,
    nodes: Array,
    notes: Array,
    marginals: Array,
    next_marginal: Array,
    offsets: Array,
) -> int:
    """Add the steps for the derivatives and the marginals after the first `count` tables, and return the new count.

    `offsets` (marginals,) has the place of each marginal in the working memory.
    """
    tables = schedule.tables
    free_axis = tables[count - 1, END_AXIS]
    for node in range(len(nodes) - 1, -1, -1):
        if not notes[node, _NEEDS_DERIVATIVE]:
            continue
        value, derivative = notes[node, _VALUE], notes[node, _DERIVATIVE]
        marginal = notes[node, _FIRST_MARGINAL]
        while marginal != 0:
            scope = marginals[marginal - 1 : marginal]
            set_full_table(schedule, variables, count, OUTPUT, free_axis, scope, offsets[marginal - 1])
            tables[count, LEFT] = value
            tables[count, RIGHT] = derivative
            tables[count, PRODUCTS] = nodes[node, ENTRIES]
            free_axis = tables[count, END_AXIS]
            count += 1
            marginal = next_marginal[marginal]

        # By the chain rule, an operand's derivative is that of the result times the other operand.
        left, right = nodes[node, LEFT], nodes[node, RIGHT]
        for operand, other in (left, right), (right, left):
            if operand != ONE and notes[operand, _NEEDS_DERIVATIVE]:
                first_kept, end_kept = nodes[operand, FIRST_AXIS], nodes[operand, END_AXIS]
                table = _set_step(schedule, count, free_axis, derivative, notes[other, _VALUE], first_kept, end_kept)
                notes[operand, _DERIVATIVE] = table
                if table == count:
                    free_axis = tables[count, END_AXIS]
                    count += 1
    return count


@kernel(allocates=False, internal=True)
def _set_step(
    schedule: Schedule, table: int, first_axis: int, left: int, right: int, first_kept: int, end_kept: int
) -> int:
    """Describe `table` as the product of two others, summed over the variables not in `ranks[first_kept:end_kept]`.

    Return the table that holds the result. That is one of the operands if the step would only copy it.
    """
    tables, ranks, counts = schedule.tables, schedule.ranks, schedule.domains.counts
    left_axis, left_end = tables[left, FIRST_AXIS], tables[left, END_AXIS]
    right_axis, right_end = tables[right, FIRST_AXIS], tables[right, END_AXIS]
    kept_axis, end_axis = first_kept, first_axis
    entries = products = 1
    # Merge the three sorted lists of ranks.
    past_last_rank = len(counts)
    while left_axis < left_end or right_axis < right_end:
        left_rank = ranks[left_axis] if left_axis < left_end else past_last_rank
        right_rank = ranks[right_axis] if right_axis < right_end else past_last_rank
        rank = min(left_rank, right_rank)
        if left_rank == rank:
            left_axis += 1
        if right_rank == rank:
            right_axis += 1
        products *= counts[rank]
        while kept_axis < end_kept and ranks[kept_axis] < rank:
            kept_axis += 1
        if kept_axis < end_kept and ranks[kept_axis] == rank:
            ranks[end_axis] = rank
            end_axis += 1
            entries *= counts[rank]
    if products == entries and (left == ONE or right == ONE):
        return max(left, right)
    set_table(tables, table, INTERMEDIATE, first_axis, end_axis, entries, left, right)
    tables[table, PRODUCTS] = products
    return table
