"""Reduced ordered binary decision diagrams (Bryant, 1986) with complement edges: conjunction and garbage collection.

A diagram is an int32 array of the shape (nodes, 4). A node tests the variable at its LEVEL, and leads by its LOW edge
if that is false and by its HIGH edge if it is true. An edge is twice the number of a node, plus 1 if it stands for the
node's complement, which a LOW edge never does. Node 0 is the constant true, and its level is below all the variables.
"""

from typing import NamedTuple

from bnet.arrays import Array
from bnet.graph.gates import FALSE, TRUE
from bnet.kernels.compiling import inlined, kernel

# NEXT chains nodes into lists, which end in 0.
LEVEL, LOW, HIGH, NEXT = range(4)
# The columns of the stack and of the cache. The result in a frame of the stack is that of its LOW branch.
LEFT, RIGHT, RESULT = range(3)
# The entries of `Store.counters`.
USED, DEPTH, STEPS = range(3)
# These stand in the place of an edge.
UNFINISHED, FULL = -1, -2


class Store(NamedTuple):
    """A diagram with room to grow, and the state of a conjunction. The arrays are int32, but for the counters.

    Attributes:
        nodes: (capacity, 4) The diagram.
        buckets: (a power of 2,) The unique table, which has the first node of each chain.
        cache: (a power of 2, 3) The computed table, in which a conjunction overwrites any other with the same hash.
        stack: (levels + 1, 3) The conjunctions that are under way. The one to begin next is at DEPTH.
        counters: (3,) The nodes in use, the depth of the stack, and the steps that the last call took.
    """

    nodes: Array
    buckets: Array
    cache: Array
    stack: Array
    counters: Array


@inlined
def mixed(first: int, second: int) -> int:
    """Return a hash of two numbers, whose low bits depend on all of theirs."""
    product = first * 0x2545F4914F6CDD1D + second * 0x1B03738712FAD5C9
    return product ^ (product >> 32)


@inlined
def top_level(nodes: Array, left: int, right: int) -> int:
    """Return the first level that either of two edges tests."""
    return int(min(nodes[left >> 1, LEVEL], nodes[right >> 1, LEVEL]))


@inlined
def cofactor(nodes: Array, edge: int, level: int, branch: int) -> int:
    """Return what remains of an edge on the LOW or the HIGH branch of a level that is not below its own."""
    if nodes[edge >> 1, LEVEL] != level:
        return edge
    return int(nodes[edge >> 1, branch] ^ (edge & 1))


@kernel(allocates=False)
def conjoin(store: Store, most_steps: int) -> int:
    """Go on with the conjunction on the stack, by Shannon expansion, and return its edge.

    Return UNFINISHED after `most_steps`, to be called again, or FULL if there is no room for a node.
    """
    nodes, cache, stack, counters = store.nodes, store.cache, store.stack, store.counters
    depth, counters[STEPS] = counters[DEPTH], 0
    left, right = stack[depth, LEFT], stack[depth, RIGHT]
    while True:
        left, right = min(left, right), max(left, right)
        result = _known_conjunction(cache, left, right)
        if result == UNFINISHED:
            stack[depth, LEFT], stack[depth, RIGHT], stack[depth, RESULT] = left, right, UNFINISHED
            if counters[STEPS] >= most_steps:
                counters[DEPTH] = depth
                return UNFINISHED
            counters[STEPS] += 1
            depth += 1
            branch = LOW
        else:
            while depth > 0 and stack[depth - 1, RESULT] != UNFINISHED:
                depth -= 1
                left, right = stack[depth, LEFT], stack[depth, RIGHT]
                result = _edge_to(store, top_level(nodes, left, right), stack[depth, RESULT], result)
                if result == FULL:
                    counters[DEPTH] = depth + 1
                    return FULL
                slot = mixed(left, right) & (len(cache) - 1)
                cache[slot, LEFT], cache[slot, RIGHT], cache[slot, RESULT] = left, right, result
            if depth == 0:
                return result
            stack[depth - 1, RESULT] = result
            left, right, branch = stack[depth - 1, LEFT], stack[depth - 1, RIGHT], HIGH
        level = top_level(nodes, left, right)
        left, right = cofactor(nodes, left, level, branch), cofactor(nodes, right, level, branch)


@inlined
def _known_conjunction(cache: Array, left: int, right: int) -> int:
    """Return the conjunction of two edges, the smaller first, if it is trivial or cached, and otherwise UNFINISHED."""
    if left in (TRUE, right):
        return right
    if left in (FALSE, right ^ 1):
        return FALSE
    slot = mixed(left, right) & (len(cache) - 1)
    if cache[slot, LEFT] == left and cache[slot, RIGHT] == right:
        return int(cache[slot, RESULT])
    return UNFINISHED


@inlined
def _edge_to(store: Store, level: int, low: int, high: int) -> int:
    """Return the edge that has these branches, after adding its node if that is new, or else FULL."""
    if low == high:
        return low
    nodes, complement = store.nodes, low & 1
    low, high = low ^ complement, high ^ complement
    bucket = _bucket(store.buckets, level, low, high)
    node = int(store.buckets[bucket])
    while node and (nodes[node, LOW] != low or nodes[node, HIGH] != high or nodes[node, LEVEL] != level):
        node = nodes[node, NEXT]
    if not node:
        node = store.counters[USED]
        if node == len(nodes):
            return FULL
        store.counters[USED] += 1
        nodes[node, LEVEL], nodes[node, LOW], nodes[node, HIGH] = level, low, high
        nodes[node, NEXT], store.buckets[bucket] = store.buckets[bucket], node
    return 2 * node + complement


@inlined
def _bucket(buckets: Array, level: int, low: int, high: int) -> int:
    return (mixed(low, high) + level) & (len(buckets) - 1)


@kernel(allocates=False)
def index(nodes: Array, buckets: Array) -> None:
    """Enter all the nodes in an empty unique table."""
    for node in range(1, len(nodes)):
        bucket = _bucket(buckets, nodes[node, LEVEL], nodes[node, LOW], nodes[node, HIGH])
        nodes[node, NEXT], buckets[bucket] = buckets[bucket], node


@kernel(allocates=False)
def mark(nodes: Array, roots: Array, widths: Array, stack: Array) -> None:
    """Set NEXT to 1 in the nodes that the edges `roots` reach, and to 0 in the others.

    `widths` (levels,) is zeros, and gets the number of marked nodes at each level. `stack` (levels + 2,) is scratch.
    """
    for node in range(len(nodes)):
        nodes[node, NEXT] = node == 0
    for root in roots:
        stack[0], depth = root >> 1, 1
        while depth:
            depth -= 1
            node = stack[depth]
            if not nodes[node, NEXT]:
                nodes[node, NEXT] = 1
                widths[nodes[node, LEVEL]] += 1
                stack[depth], stack[depth + 1] = nodes[node, LOW] >> 1, nodes[node, HIGH] >> 1
                depth += 2


@kernel(allocates=False)
def compact(nodes: Array, roots: Array, places: Array, kept: Array) -> None:
    """Copy the marked nodes to `kept`, those of each level from its entry in `places` on, and renumber the `roots`."""
    nodes[0, NEXT] = 0
    kept[0, LEVEL], kept[0, LOW], kept[0, HIGH] = nodes[0, LEVEL], TRUE, TRUE
    for node in range(1, len(nodes)):
        if nodes[node, NEXT]:
            nodes[node, NEXT] = places[nodes[node, LEVEL]]
            places[nodes[node, LEVEL]] += 1
    for node in range(1, len(nodes)):
        place = nodes[node, NEXT]
        if place:
            kept[place, LEVEL] = nodes[node, LEVEL]
            kept[place, LOW], kept[place, HIGH] = _moved(nodes, nodes[node, LOW]), _moved(nodes, nodes[node, HIGH])
    for position in range(len(roots)):
        roots[position] = _moved(nodes, roots[position])


@inlined
def _moved(nodes: Array, edge: int) -> int:
    return int(2 * nodes[edge >> 1, NEXT] + (edge & 1))
