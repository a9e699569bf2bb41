"""Large neighbourhood search over DAGs whose families have been scored already.

Each step takes a *window* of related variables, and gives them the best parents that they can have together while all
other families stay as they are. That is exact, by dynamic programming over subsets (Silander and Myllymäki, 2006).

The scored families come in groups. A group has a set of parents, and each of its families adds or removes one variable,
or names the child itself for no change. A group lists its additions last, in descending order of their scores.
"""

from typing import NamedTuple

import numpy as np

from bnet.arrays import Array
from bnet.kernels import lanes
from bnet.kernels.compiling import inlined, kernel

# The most variables in a window. Larger ones take far longer, and find no better graphs.
WINDOW = lanes.WIDTH
# Ties are broken by a random bonus, of up to so many steps of twice the tolerance.
_BONUS_STEPS = 16
_MODULUS = 2**31 - 1


class Scored(NamedTuple):
    """The scored families. Each array of `starts` has one more entry than there are children or groups."""

    # The groups of each child.
    group_starts: Array
    groups: Array
    # The child of each group, its parents, and its families.
    children: Array
    parent_starts: Array
    parents: Array
    family_starts: Array
    # For each family: its group, the variable that it adds or removes, and its score.
    group_of: Array
    changes: Array
    scores: Array


@inlined
def _random_below(state: Array, bound: int) -> int:
    """Return a random whole number by Lehmer's generator, whose state is `state[0]`."""
    state[0] = state[0] * 48271 % _MODULUS
    return int(state[0] * bound >> 31)


@kernel(allocates=False, internal=True)
def _write_parents(scored: Scored, child: int, family: int, row: Array) -> None:
    """Write the number of a family's parents to `row[0]`, and the parents after it."""
    group, change, count = scored.group_of[family], scored.changes[family], 0
    is_addition = change != child
    for position in range(scored.parent_starts[group], scored.parent_starts[group + 1]):
        if scored.parents[position] == change:
            is_addition = False
        else:
            count += 1
            row[count] = scored.parents[position]
    if is_addition:
        count += 1
        row[count] = change
    row[0] = count


@kernel(allocates=False, internal=True)
def _choose_window(scored: Scored, graph: Array, state: Array, window: Array, masks: Array, near: Array) -> int:
    """Grow the window from its first variable, give each member its bit in `masks`, and return its size.

    A new member is a neighbour of an earlier one in the graph, or one of its parents in some scored family.
    """
    for variable in range(len(masks)):
        masks[variable] = -1
    masks[window[0]], size = 1, 1
    for _ in range(6 * len(window)):
        if size == len(window):
            break
        member = window[_random_below(state, size)]
        count = 0
        if _random_below(state, 2):
            for position in range(graph[member, 0]):
                near[count] = graph[member, 1 + position]
                count += 1
            for child in range(len(graph)):
                for position in range(graph[child, 0]):
                    if graph[child, 1 + position] == member:
                        near[count] = child
                        count += 1
        else:
            first = scored.group_starts[member]
            group = scored.groups[first + _random_below(state, scored.group_starts[member + 1] - first)]
            parent_count = scored.parent_starts[group + 1] - scored.parent_starts[group]
            # These are the group's parents, and its two best additions.
            first = scored.family_starts[group]
            for family in range(first, min(first + parent_count + 3, scored.family_starts[group + 1])):
                near[count] = scored.changes[family]
                count += 1
        start = _random_below(state, count)
        for position in range(count):
            variable = near[(start + position) % count]
            if masks[variable] < 0:
                window[size], masks[variable] = variable, 1 << size
                size += 1
                break
    return size


@kernel(allocates=False, internal=True)
def _find_ancestors(graph: Array, masks: Array, stack: Array) -> None:
    """Give each variable outside the window the bits of the members from which a path outside it leads there."""
    for root in range(len(graph)):
        if masks[root] >= 0:
            continue
        stack[0], depth = root, 1
        while depth:
            child, mask = stack[depth - 1], 0
            for position in range(graph[child, 0]):
                parent = graph[child, 1 + position]
                mask |= masks[parent]
                if mask < 0:
                    stack[depth] = parent
                    depth += 1
                    break
            if mask >= 0:
                masks[child] = mask
                depth -= 1


@kernel(allocates=False, internal=True)
def _best_families(
    scored: Scored, child: int, masks: Array, edge_cost: float, tolerance: float, best: Array, families: Array
) -> None:
    """Find for each subset of the window the child's best family that needs exactly those members to come before it."""
    own = masks[child]
    for subset in range(len(best)):
        best[subset] = -np.inf
    for index in range(scored.group_starts[child], scored.group_starts[child + 1]):
        group = scored.groups[index]
        first, end = scored.parent_starts[group], scored.parent_starts[group + 1]
        # The members that some parent needs, and those that stay needed whichever parent is removed.
        needed = needed_twice = 0
        for position in range(first, end):
            mask = masks[scored.parents[position]]
            needed_twice |= needed & mask
            needed |= mask
        if needed_twice & own:
            continue
        cost, first_addition = edge_cost * (end - first), scored.family_starts[group] + 1 + end - first
        # If the parents close a cycle, only a removal can help.
        end_of_families = first_addition if needed & own else scored.family_starts[group + 1]
        for family in range(scored.family_starts[group], end_of_families):
            change, score = scored.changes[family], scored.scores[family] - cost
            if family >= first_addition:
                subset, score = needed | masks[change], score - edge_cost
            elif change == child:
                subset = needed
            else:
                subset, score = (needed & ~masks[change]) | needed_twice, score + edge_cost
            if score > best[subset] + tolerance and not subset & own:
                best[subset], families[subset] = score, family
            if family >= first_addition and subset == needed:
                break  # The later additions score less, and need no fewer members.


@kernel(allocates=False, internal=True)
def _spread_to_supersets(best: Array, size: int) -> None:
    """Replace the row of each subset with the greatest values in the rows of all its subsets."""
    for member in range(size):
        step = 1 << member
        for first in range(0, 1 << size, 2 * step):
            for subset in range(first, first + step):
                position = (subset + step) * WINDOW
                greater = lanes.maximum(lanes.load(best, subset * WINDOW), lanes.load(best, position))
                lanes.store(best, position, greater)


@kernel(allocates=False, internal=True)
def _score_orders(best: Array, size: int, totals: Array) -> None:
    """Find for each subset the best total score of its members if they come first."""
    totals[0] = 0
    for subset in range(1, 1 << size):
        total = -np.inf
        for member in range(WINDOW):
            before = subset & ~(1 << member)
            earlier = totals[before] if before != subset else -np.inf
            total = max(total, earlier + best[before, member])
        totals[subset] = total


@kernel(allocates=True)
def improve(
    scored: Scored, chosen: Array, starts: Array, edge_cost: float, seed: int, tolerance: float, uses: Array
) -> float:
    """Solve a window around each variable of `starts`, and return the graph's score less a cost for each edge.

    `chosen` has the family of each variable, and is updated. `uses` counts for each family the windows in which it
    is the best for some order of the members.
    """
    count, subsets = len(chosen), 1 << WINDOW
    graph, state = _graph_of(scored, chosen), np.empty(1, np.int64)
    state[0] = 1 + seed % (_MODULUS - 1)
    window, masks = np.empty(min(WINDOW, count), np.int64), np.empty(count, np.int64)
    scratch, totals = np.empty(count + 3, np.int64), np.empty(subsets)
    exact, families = np.empty((WINDOW, subsets)), np.empty((WINDOW, subsets), np.int64)
    best = np.zeros((subsets, WINDOW))

    for step in range(len(starts)):
        window[0] = starts[step]
        size = _choose_window(scored, graph, state, window, masks, scratch)
        _find_ancestors(graph, masks, scratch)
        for member in range(size):
            own = exact[member, : 1 << size]
            _best_families(scored, window[member], masks, edge_cost, tolerance, own, families[member])
            for subset in range(1 << size):
                if own[subset] > -np.inf:
                    own[subset] += 2 * tolerance * _random_below(state, _BONUS_STEPS)
                best[subset, member] = own[subset]
        _spread_to_supersets(best, size)
        for member in range(size):
            for subset in range(1 << size):
                if exact[member, subset] > best[subset, member] - tolerance:
                    uses[families[member, subset]] += 1
        _score_orders(best, size, totals)

        # The best order is traced back from its last member.
        subset = (1 << size) - 1
        while subset:
            member = _last_member(subset, best, totals, tolerance)
            subset ^= 1 << member
            needed = subset
            while needed and exact[member, needed] < best[subset, member] - tolerance:
                needed = (needed - 1) & subset  # This is the next smaller subset of it.
            chosen[window[member]] = families[member, needed]
            _write_parents(scored, window[member], families[member, needed], graph[window[member]])

    score = 0.0
    for child in range(count):
        score += scored.scores[chosen[child]] - edge_cost * graph[child, 0]
    return score


@inlined
def _last_member(subset: int, best: Array, totals: Array, tolerance: float) -> int:
    """Return the first member that is last in some best order of a subset."""
    last = 0
    for member in range(WINDOW):
        before = subset & ~(1 << member)
        if before != subset:
            last = member
            if totals[before] + best[before, member] >= totals[subset] - tolerance:
                break
    return last


@kernel(allocates=True, internal=True)
def _graph_of(scored: Scored, families: Array) -> Array:
    """Return a row for each of the families, as `_write_parents` writes it, with room for any other family."""
    most_parents = 0
    for group in range(len(scored.children)):
        most_parents = max(most_parents, 1 + scored.parent_starts[group + 1] - scored.parent_starts[group])
    graph = np.empty((len(families), 1 + most_parents), np.int64)
    for row in range(len(families)):
        _write_parents(scored, scored.children[scored.group_of[families[row]]], families[row], graph[row])
    return graph


@kernel(allocates=True)
def parents_of(scored: Scored, families: Array) -> Array:
    """Return a Boolean row for each of the families that marks its parents."""
    graph = _graph_of(scored, families)
    are_parents = np.zeros((len(families), len(scored.group_starts) - 1), np.bool_)
    for row in range(len(families)):
        for position in range(graph[row, 0]):
            are_parents[row, graph[row, 1 + position]] = True
    return are_parents
