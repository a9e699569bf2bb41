"""Sifting (Rudell, 1993), which shrinks a decision diagram by moving one variable at a time to its best level.

A variable moves by swaps with its neighbours. A swap rewrites nodes in place, so every edge keeps its meaning.
"""

from typing import NamedTuple

from bnet.arrays import Array
from bnet.kernels.compiling import inlined, kernel
from bnet.kernels.diagrams import HIGH, LEVEL, LOW, NEXT, cofactor, mixed

# A variable turns back once the diagram has grown by this factor.
_MOST_GROWTH = 1.1
# A swap makes at most two nodes for each that there is, so this many times the first size is always enough.
ROOM = 4
# The entries of `Levels.counters`.
_SIZE, _FIRST_FREE, _STEPS = range(3)


class Levels(NamedTuple):
    """A diagram whose nodes are chained by level. The arrays are int32, but for the counters.

    Attributes:
        nodes: (capacity, 4) The diagram, with `ROOM` for its swaps.
        references: (capacity,) The number of edges and roots that lead to each node.
        firsts: (levels,) The first node of each level.
        widths: (levels,) The number of nodes at each level.
        variables: (levels,) The variable at each level.
        table: (a power of 2, at least the capacity,) Scratch space for the unique table of one level.
        counters: (3,) The nodes in use, the first of those that are free, and the steps of the last call.
    """

    nodes: Array
    references: Array
    firsts: Array
    widths: Array
    variables: Array
    table: Array
    counters: Array


@kernel(allocates=False)
def chain(levels: Levels, size: int, roots: Array) -> None:
    """Fill in the lists and the counts, which are zeros, for the first `size` nodes. The roots reach all of those."""
    nodes, references = levels.nodes, levels.references
    for root in roots:
        references[root >> 1] += 1
    for node in range(size - 1, 0, -1):
        references[nodes[node, LOW] >> 1] += 1
        references[nodes[node, HIGH] >> 1] += 1
        _put(levels, node, nodes[node, LEVEL])
    for node in range(len(nodes) - 1, size - 1, -1):
        nodes[node, NEXT], levels.counters[_FIRST_FREE] = levels.counters[_FIRST_FREE], node
    levels.counters[_SIZE] = size


@kernel(allocates=False)
def sift(levels: Levels, start: int) -> int:
    """Move the variable at a level to where the diagram is smallest, and return the number of nodes visited."""
    counters, last = levels.counters, len(levels.firsts) - 1
    counters[_STEPS] = 0
    level, best_level, best_size = start, start, counters[_SIZE]
    nearer_end = 0 if 2 * start < last else last
    for leg in range(3):
        goal = nearer_end if leg == 0 else last - nearer_end if leg == 1 else best_level
        while level != goal:
            step = 1 if goal > level else -1
            is_exploring = leg < 2 and (level - start) * step >= 0
            if is_exploring and counters[_SIZE] > _MOST_GROWTH * best_size:
                break
            _swap(levels, min(level, level + step))
            level += step
            if counters[_SIZE] < best_size:
                best_level, best_size = level, counters[_SIZE]
    return int(counters[_STEPS])


@kernel(allocates=False, internal=True)
def _swap(levels: Levels, upper: int) -> None:
    """Exchange the variables of a level and the next."""
    nodes, references, table, lower = levels.nodes, levels.references, levels.table, upper + 1
    levels.counters[_STEPS] += 1 + levels.widths[upper] + levels.widths[lower]
    slots = 1
    while slots <= 3 * levels.widths[upper] and slots < len(table):
        slots *= 2
    for slot in range(slots):
        table[slot] = 0
    sinking, rising = levels.firsts[upper], levels.firsts[lower]
    levels.firsts[upper] = levels.firsts[lower] = levels.widths[upper] = levels.widths[lower] = 0
    levels.variables[upper], levels.variables[lower] = levels.variables[lower], levels.variables[upper]

    # A node that does not lead to the lower level only moves there. The others stay, to test the other variable.
    while sinking:
        node, sinking = sinking, nodes[sinking, NEXT]
        low, high = nodes[node, LOW], nodes[node, HIGH]
        if nodes[low >> 1, LEVEL] == lower or nodes[high >> 1, LEVEL] == lower:
            _put(levels, node, upper)
        else:
            table[_slot(levels, slots, low, high)] = node
            _put(levels, node, lower)
    node = levels.firsts[upper]
    while node:
        low, high = nodes[node, LOW], nodes[node, HIGH]
        for branch in range(LOW, HIGH + 1):
            if_false, if_true = cofactor(nodes, low, lower, branch), cofactor(nodes, high, lower, branch)
            nodes[node, branch] = _new_edge(levels, slots, lower, if_false, if_true)
        references[low >> 1] -= 1
        references[high >> 1] -= 1
        node = nodes[node, NEXT]

    while rising:
        node, rising = rising, nodes[rising, NEXT]
        if references[node]:
            _put(levels, node, upper)
        else:
            references[nodes[node, LOW] >> 1] -= 1
            references[nodes[node, HIGH] >> 1] -= 1
            nodes[node, NEXT], levels.counters[_FIRST_FREE] = levels.counters[_FIRST_FREE], node
            levels.counters[_SIZE] -= 1


@inlined
def _new_edge(levels: Levels, slots: int, level: int, low: int, high: int) -> int:
    """Return the edge that has these branches, after adding its node if that is new, and count the reference."""
    nodes, references = levels.nodes, levels.references
    if low == high:
        references[low >> 1] += 1
        return low
    complement = low & 1
    low, high = low ^ complement, high ^ complement
    slot = _slot(levels, slots, low, high)
    node = int(levels.table[slot])
    if not node:
        node = levels.table[slot] = levels.counters[_FIRST_FREE]
        levels.counters[_FIRST_FREE] = nodes[node, NEXT]
        levels.counters[_SIZE] += 1
        nodes[node, LOW], nodes[node, HIGH] = low, high
        references[low >> 1] += 1
        references[high >> 1] += 1
        _put(levels, node, level)
    references[node] += 1
    return 2 * node + complement


@inlined
def _slot(levels: Levels, slots: int, low: int, high: int) -> int:
    """Return where the table has the node with these branches, or else has room for it, by linear probing."""
    nodes, table = levels.nodes, levels.table
    slot = mixed(low, high) & (slots - 1)
    while table[slot] and (nodes[table[slot], LOW] != low or nodes[table[slot], HIGH] != high):
        slot = (slot + 1) & (slots - 1)
    return slot


@inlined
def _put(levels: Levels, node: int, level: int) -> None:
    levels.nodes[node, LEVEL], levels.nodes[node, NEXT] = level, levels.firsts[level]
    levels.firsts[level] = node
    levels.widths[level] += 1
