"""Probabilities on a decision diagram whose variables are independent, as sums of products with no subtraction.

The nodes are sorted by level, the lowest first. `weights` (levels, 2) has the probability that each variable is true,
and that it is false. All numbers are plain floats or, `in_logs`, their logarithms. A plain product is never less than
`FLOOR`, so 0 means impossible, and a result that is far above the floor has lost nothing.
"""

import math
from typing import NamedTuple

from bnet.arrays import Array
from bnet.graph.gates import FALSE, TRUE
from bnet.kernels.compiling import inlined, kernel
from bnet.kernels.diagrams import HIGH, LEVEL, LOW, cofactor, mixed, top_level

FLOOR = 1e-300
# Pairs are stored in blocks of so many. A list of single pairs would wait for memory at every step.
BLOCK = 64
# The entries of `Pairs.counters`.
USED, FIRST_FREE, WAITING, STEPS = range(4)


class Weighted(NamedTuple):
    """A diagram with the `weights` of its variables, and the `probabilities` (edges,) that its edges are true."""

    nodes: Array
    weights: Array
    probabilities: Array
    in_logs: bool


class Pairs(NamedTuple):
    """Pairs of edges, one below the evidence and one below an event, that wait at the first level that they test.

    Attributes:
        keys: (capacity,) The two edges of each pair, as the halves of an int64.
        masses: (capacity,) The probability of the paths that have led to each pair.
        links: (capacity / BLOCK,) For each block, the next of its level or of the free ones. Block 0 ends a list.
        firsts: (levels,) The first block of each level, which alone may have room left.
        widths: (levels,) The number of pairs at each level.
        merged_keys, merged_masses: (capacity,) Scratch space for the distinct pairs of one level.
        table: (twice the capacity, a power of 2,) Scratch space for a hash table of those.
        counters: (4,) The last block ever used, the first free one, the pairs that wait, and the last call's steps.
        totals: (2,) The probability so far of the evidence with the event, and of the evidence without it.
    """

    keys: Array
    masses: Array
    links: Array
    firsts: Array
    widths: Array
    merged_keys: Array
    merged_masses: Array
    table: Array
    counters: Array
    totals: Array


def room_for(pairs: int, levels: int) -> int:
    """Return the capacity that so many pairs need, since each level may have a block that is almost empty."""
    return pairs + BLOCK * (levels + 1)


_room_for = inlined(room_for)


@inlined
def _times(first: float, second: float, in_logs: bool) -> float:
    if in_logs:
        return first + second
    return max(first * second, FLOOR) if second else 0.0


@inlined
def _plus(first: float, second: float, in_logs: bool) -> float:
    if not in_logs:
        return first + second
    larger, smaller = max(first, second), min(first, second)
    return larger if smaller == -math.inf else larger + math.log1p(math.exp(smaller - larger))


@kernel(allocates=False)
def sum_upwards(diagram: Weighted) -> None:
    """Fill in the probability of every edge."""
    nodes, weights, probabilities, in_logs = diagram
    probabilities[TRUE], probabilities[FALSE] = (0.0, -math.inf) if in_logs else (1.0, 0.0)
    for edge in range(2, len(probabilities)):
        level = nodes[edge >> 1, LEVEL]
        if_true = _times(weights[level, TRUE], probabilities[cofactor(nodes, edge, level, HIGH)], in_logs)
        if_false = _times(weights[level, FALSE], probabilities[cofactor(nodes, edge, level, LOW)], in_logs)
        probabilities[edge] = _plus(if_true, if_false, in_logs)


@kernel(allocates=False)
def lower_cut(diagram: Weighted, masses: Array, cut: Array, width: int, start: int, end: int) -> int:
    """Move a cut through the paths from the evidence down past the nodes `start:end`, and return its new width.

    `cut[:width]` lists the edges that cross it, and `masses` (edges,) has the probability of reaching each of those.
    """
    nodes, weights, _, in_logs = diagram
    zero = diagram.probabilities[FALSE]
    for edge in range(2 * end - 1, 2 * start - 1, -1):
        if masses[edge] == zero:
            continue
        level = nodes[edge >> 1, LEVEL]
        for branch in range(LOW, HIGH + 1):
            child = cofactor(nodes, edge, level, branch)
            if masses[child] == zero:
                cut[width] = child
                width += 1
            mass = _times(masses[edge], weights[level, TRUE if branch == HIGH else FALSE], in_logs)
            masses[child] = _plus(masses[child], mass, in_logs)
    kept = 0
    for position in range(width):
        if cut[position] < 2 * start:
            cut[kept] = cut[position]
            kept += 1
    return kept


@kernel(allocates=False)
def begin_pairs(diagram: Weighted, pairs: Pairs, masses: Array, cut: Array, event: int) -> None:
    """Pair an event with each edge of a cut that lies above it. There must be room for them all."""
    pairs.totals[TRUE] = pairs.totals[FALSE] = diagram.probabilities[FALSE]
    pairs.counters[USED], pairs.counters[FIRST_FREE] = 0, 0
    for edge in cut:
        _add_pair(diagram, pairs, edge, event, masses[edge])


@kernel(allocates=False)
def lower_pairs(diagram: Weighted, pairs: Pairs, start: int, most_steps: int) -> bool:
    """Pass the pairs down from the level `start` until none waits, or for about `most_steps`.

    This walks the conjunction of the evidence and the event breadth first, without building it. Return False if it
    stops for lack of room.
    """
    nodes, weights, _, in_logs = diagram
    counters = pairs.counters
    counters[STEPS] = 0
    for level in range(start, len(weights)):
        if not counters[WAITING] or counters[STEPS] >= most_steps:
            break
        if _room_for(counters[WAITING] + pairs.widths[level], len(weights)) > len(pairs.keys):
            return False
        counters[STEPS] += pairs.widths[level]
        for pair in range(_merge_level(pairs, level, in_logs)):
            left, right = pairs.merged_keys[pair] >> 32, pairs.merged_keys[pair] & 0xFFFFFFFF
            for branch in range(LOW, HIGH + 1):
                mass = _times(pairs.merged_masses[pair], weights[level, TRUE if branch == HIGH else FALSE], in_logs)
                evidence, event = cofactor(nodes, left, level, branch), cofactor(nodes, right, level, branch)
                _add_pair(diagram, pairs, evidence, event, mass)
    return True


@inlined
def _merge_level(pairs: Pairs, level: int, in_logs: bool) -> int:
    """Move the pairs of a level to the merged ones, adding up those that are equal, and return their number."""
    keys, masses, table, counters = pairs.merged_keys, pairs.merged_masses, pairs.table, pairs.counters
    block, width = pairs.firsts[level], pairs.widths[level]
    pairs.firsts[level] = pairs.widths[level] = 0
    counters[WAITING] -= width
    slots = 1
    while slots < 2 * width:
        slots *= 2
    for slot in range(slots):
        table[slot] = -1
    count, filled = 0, (width - 1) % BLOCK + 1
    while block:
        for pair in range(block * BLOCK, block * BLOCK + filled):
            key = pairs.keys[pair]
            slot = mixed(key >> 32, key & 0xFFFFFFFF) & (slots - 1)
            while table[slot] >= 0 and keys[table[slot]] != key:
                slot = (slot + 1) & (slots - 1)
            if table[slot] >= 0:
                masses[table[slot]] = _plus(masses[table[slot]], pairs.masses[pair], in_logs)
            else:
                table[slot], keys[count], masses[count] = count, key, pairs.masses[pair]
                count += 1
        following = pairs.links[block]
        pairs.links[block], counters[FIRST_FREE] = counters[FIRST_FREE], block
        block, filled = following, BLOCK
    return count


@inlined
def _add_pair(diagram: Weighted, pairs: Pairs, evidence: int, event: int, mass: float) -> None:
    """Add a pair to the totals if one of its edges settles the other, and otherwise make it wait at its level."""
    nodes, _, probabilities, in_logs = diagram
    totals = pairs.totals
    if evidence == FALSE:
        return
    if evidence == TRUE:
        totals[TRUE] = _plus(totals[TRUE], _times(mass, probabilities[event], in_logs), in_logs)
        totals[FALSE] = _plus(totals[FALSE], _times(mass, probabilities[event ^ 1], in_logs), in_logs)
    elif event >> 1 == 0 or event >> 1 == evidence >> 1:
        # The event is a constant, or else the evidence or its negation. Their xor is then TRUE or FALSE.
        outcome = event if event >> 1 == 0 else event ^ evidence
        totals[outcome] = _plus(totals[outcome], _times(mass, probabilities[evidence], in_logs), in_logs)
    else:
        level = top_level(nodes, evidence, event)
        filled = pairs.widths[level] % BLOCK
        if not filled:
            _add_block(pairs, level)
        pair = pairs.firsts[level] * BLOCK + filled
        pairs.keys[pair], pairs.masses[pair] = evidence << 32 | event, mass
        pairs.widths[level] += 1
        pairs.counters[WAITING] += 1


@inlined
def _add_block(pairs: Pairs, level: int) -> None:
    counters = pairs.counters
    block = counters[FIRST_FREE]
    if block:
        counters[FIRST_FREE] = pairs.links[block]
    else:
        counters[USED] += 1
        block = counters[USED]
    pairs.links[block], pairs.firsts[level] = pairs.firsts[level], block
