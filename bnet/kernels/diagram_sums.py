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
from bnet.kernels.diagrams import HIGH, LEFT, LEVEL, LOW, RIGHT, cofactor, mixed, top_level

FLOOR = 1e-300
# The third column of `Pairs.edges` chains the pairs into lists, which end in 0.
_NEXT = 2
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
        edges: (capacity, 3) The two edges of each pair, and the next pair of its list. Pair 0 is not used.
        masses: (capacity,) The probability of the paths that have led to each pair.
        firsts: (levels,) The first pair of each level.
        widths: (levels,) The number of pairs at each level.
        table: (twice the capacity, a power of 2,) Scratch space for a hash table of one level.
        counters: (4,) The pairs ever used, the first that is free again, those that wait, and the last call's steps.
        totals: (2,) The probability so far of the evidence with the event, and of the evidence without it.
    """

    edges: Array
    masses: Array
    firsts: Array
    widths: Array
    table: Array
    counters: Array
    totals: Array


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
    pairs.counters[USED], pairs.counters[FIRST_FREE] = 1, 0
    for edge in cut:
        _add_pair(diagram, pairs, edge, event, masses[edge])


@kernel(allocates=False)
def lower_pairs(diagram: Weighted, pairs: Pairs, start: int, most_steps: int) -> bool:
    """Pass the pairs down from the level `start` until none waits, or for about `most_steps`.

    This walks the conjunction of the evidence and the event breadth first, without building it. Return False if it
    stops for lack of room.
    """
    nodes, weights, _, in_logs = diagram
    edges, counters = pairs.edges, pairs.counters
    counters[STEPS] = 0
    for level in range(start, len(weights)):
        if not counters[WAITING] or counters[STEPS] >= most_steps:
            break
        if counters[WAITING] + pairs.widths[level] + 1 >= len(edges):
            return False
        counters[STEPS] += pairs.widths[level]
        following = _merge_level(pairs, level, in_logs)
        while following:
            pair, following = following, edges[following, _NEXT]
            left, right, mass = edges[pair, LEFT], edges[pair, RIGHT], pairs.masses[pair]
            _free(pairs, pair)
            for branch in range(LOW, HIGH + 1):
                share = _times(mass, weights[level, TRUE if branch == HIGH else FALSE], in_logs)
                evidence, event = cofactor(nodes, left, level, branch), cofactor(nodes, right, level, branch)
                _add_pair(diagram, pairs, evidence, event, share)
    return True


@inlined
def _merge_level(pairs: Pairs, level: int, in_logs: bool) -> int:
    """Take the pairs off a level, add up those that are equal, and return the first of the list that remains."""
    edges, masses, table = pairs.edges, pairs.masses, pairs.table
    slots = 1
    while slots < 2 * pairs.widths[level]:
        slots *= 2
    for slot in range(slots):
        table[slot] = 0
    following, first = pairs.firsts[level], 0
    pairs.firsts[level] = pairs.widths[level] = 0
    while following:
        pair, following = following, edges[following, _NEXT]
        left, right = edges[pair, LEFT], edges[pair, RIGHT]
        slot = mixed(left, right) & (slots - 1)
        while table[slot] and (edges[table[slot], LEFT] != left or edges[table[slot], RIGHT] != right):
            slot = (slot + 1) & (slots - 1)
        equal = table[slot]
        if equal:
            masses[equal] = _plus(masses[equal], masses[pair], in_logs)
            _free(pairs, pair)
        else:
            table[slot], edges[pair, _NEXT], first = pair, first, pair
    return first


@inlined
def _add_pair(diagram: Weighted, pairs: Pairs, evidence: int, event: int, mass: float) -> None:
    """Add a pair to the totals if one of its edges settles the other, and otherwise make it wait at its level."""
    nodes, _, probabilities, in_logs = diagram
    totals, counters = pairs.totals, pairs.counters
    if evidence == FALSE:
        return
    if evidence == TRUE:
        totals[TRUE] = _plus(totals[TRUE], _times(mass, probabilities[event], in_logs), in_logs)
        totals[FALSE] = _plus(totals[FALSE], _times(mass, probabilities[event ^ 1], in_logs), in_logs)
    elif event >> 1 == 0 or event >> 1 == evidence >> 1:
        outcome = event if event >> 1 == 0 else event ^ evidence
        totals[outcome] = _plus(totals[outcome], _times(mass, probabilities[evidence], in_logs), in_logs)
    else:
        pair = counters[FIRST_FREE]
        if pair:
            counters[FIRST_FREE] = pairs.edges[pair, _NEXT]
        else:
            pair = counters[USED]
            counters[USED] += 1
        level = top_level(nodes, evidence, event)
        pairs.edges[pair, LEFT], pairs.edges[pair, RIGHT], pairs.masses[pair] = evidence, event, mass
        pairs.edges[pair, _NEXT], pairs.firsts[level] = pairs.firsts[level], pair
        pairs.widths[level] += 1
        counters[WAITING] += 1


@inlined
def _free(pairs: Pairs, pair: int) -> None:
    pairs.edges[pair, _NEXT], pairs.counters[FIRST_FREE] = pairs.counters[FIRST_FREE], pair
    pairs.counters[WAITING] -= 1
