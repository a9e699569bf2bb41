"""Elimination orders by the greedy min-fill heuristic, with randomised restarts.

This is the compiled counterpart of `bnet.graph.orders`, fast enough to run for every query. The fill of a vertex is
the total weight of the edges that eliminating it would add, where an edge weighs the product of the weights of its
ends. It is updated as edges come and go, and never counted afresh.
"""

from typing import NamedTuple

import numpy as np

from bnet.arrays import Array
from bnet.kernels.compiling import kernel
from bnet.kernels.scopes import Scopes

# An order that needs this many multiplications is abandoned.
_INTRACTABLE_WORK = 1e18
# Handling one edge in the search takes about as long as this many multiplications in inference.
_PRODUCTS_PER_EDGE = 1000
# The search may take this fraction of the time that inference would take with the best order so far.
_SEARCH_SHARE = 0.15
# Past this, annealing the tree gains more than further orders would.
_MAX_EDGES_SEARCHED = 30_000

# The columns of `_Graph.vertices`.
_FIRST_LINK = 0  # The row of `links` where the vertex's adjacency list begins, or 0 if that is empty.
_DEGREE = 1
_WEIGHT = 2  # Its number of states, or 1 in unweighted min-fill. It is 0 for a vertex that is not in the graph.
_NEIGHBOUR_WEIGHT = 3  # The sum of its neighbours' weights.
_FILL = 4
_LOG_CLIQUE_SIZE = 5  # The sum of _LOG_SIZE over the vertex and its neighbours.
_JITTER = 6  # A random factor on its fill.
_GOES_LAST = 7
_LOG_SIZE = 8  # The `_fixed_point_log` of its own number of states.
_VERTEX_COLUMNS = 9

# The columns of `_Graph.links`.
_NEIGHBOUR, _NEXT_LINK = range(2)

# The score of a vertex that is not in the graph, and what is added for one which must wait for the others.
_ABSENT_SCORE = 2**62
_LAST_SCORE = 2**61


class Order(NamedTuple):
    """An elimination order and its cost.

    Attributes:
        variables: The variables, in the order of their elimination.
        work: The sum of the numbers of entries of the cliques.
        width: The number of variables in the largest clique, or -1 if no tractable order was found.
    """

    variables: Array
    work: float
    width: int


class _Graph(NamedTuple):
    """The moral graph during elimination, and a priority queue of its vertices.

    Attributes:
        vertices: (variables, _VERTEX_COLUMNS) What is known of each vertex.
        links: (capacity, 2) Linked adjacency lists, from which eliminated vertices are not removed. Row 0 is no link:
            `links[0, 0]` is the number of rows in use.
        edges: (capacity,) A hash set of `_edge_key`, with linear probing. An empty slot holds 0.
        winners: (2 * variables,) A tournament tree. Node `i` holds the vertex with the lower score of those in nodes
            `2i` and `2i + 1`, so node 1 holds the next to eliminate. The second half are the leaves.
        scores: (variables,) The priority of each vertex, lowest first.
    """

    vertices: Array
    links: Array
    edges: Array
    winners: Array
    scores: Array


@kernel(allocates=True, internal=True)
def min_fill_order(scopes: Scopes, tables: Array, sizes: Array, last: Array, passes: int) -> Order:
    """Return the best elimination order found while searching costs much less than inference would.

    Args:
        scopes: The layout of the network's tables.
        tables: The tables whose variables are to be ordered.
        sizes: (variables,) The number of possible states of each variable. Those with only one are left out.
        last: The variables that must come at the end of the order.
        passes: The cost of inference, as a multiple of the order's work.
    """
    best = Order(np.empty(0, np.int64), _INTRACTABLE_WORK, -1)
    attempt, links, edges_searched = 0, 0, 0
    while True:
        order, links = greedy_order(scopes, tables, sizes, last, attempt, best.work, links)
        if order.work < best.work:
            best = order
        attempt += 1
        # An edge has two links, and a vertex costs about an eighth as much as an edge.
        edges_searched += links // 2 + len(sizes) // 8 + 1
        budget = min(passes * best.work * _SEARCH_SHARE / _PRODUCTS_PER_EDGE, _MAX_EDGES_SEARCHED)
        if edges_searched > budget or best.work == _INTRACTABLE_WORK:
            return best


@kernel(allocates=True, internal=True)
def greedy_order(
    scopes: Scopes, tables: Array, sizes: Array, last: Array, attempt: int, work_limit: float, expected_links: int
) -> tuple[Order, int]:
    """Return the order of one numbered attempt of `min_fill_order`, and the number of links that its graph came to.

    The order is left unfinished once its work reaches `work_limit`. Any guess will do for `expected_links`.
    """
    count = len(sizes)
    capacity = 64
    for table in tables:
        axes = scopes.starts[table + 1] - scopes.starts[table]
        capacity += 2 * axes * axes
    capacity = max(capacity, 2 * expected_links)
    while True:
        graph = _Graph(
            np.zeros((count, _VERTEX_COLUMNS), np.int64),
            np.empty((capacity, 2), np.int64),
            np.zeros(capacity, np.int64),
            np.zeros(2 * count, np.int64),
            np.empty(count, np.int64),
        )
        _build_moral_graph(graph, scopes, tables, sizes, last, attempt)
        variables = np.empty(count, np.int64)
        neighbours = np.empty(count, np.int64)
        eliminated, work, width = _eliminate_greedily(graph, sizes, variables, neighbours, work_limit)
        if eliminated >= 0:
            return Order(variables[:eliminated], work, width), graph.links[0, 0]
        capacity *= 4


@kernel(allocates=False, internal=True)
def _build_moral_graph(graph: _Graph, scopes: Scopes, tables: Array, sizes: Array, last: Array, attempt: int) -> None:
    """Fill an empty graph with a clique for each table, and score its vertices.

    Attempts alternate between weighted and unweighted min-fill. Each pair of attempts has more jitter than the pair
    before, in a cycle of five that starts with none.
    """
    vertices = graph.vertices
    count = len(sizes)
    is_weighted = attempt % 2 == 0
    max_jitter = 16 * (attempt // 2 % 5)
    random = attempt
    for table in tables:
        for axis in range(scopes.starts[table], scopes.starts[table + 1]):
            vertex = scopes.members[axis]
            if sizes[vertex] > 1 and vertices[vertex, _WEIGHT] == 0:
                # A linear congruential generator, so that a query always gets the same order.
                random = (random * 48271 + 12345) % 2147483647
                vertices[vertex, _WEIGHT] = sizes[vertex] if is_weighted else 1
                vertices[vertex, _LOG_SIZE] = _fixed_point_log(sizes[vertex])
                vertices[vertex, _LOG_CLIQUE_SIZE] = vertices[vertex, _LOG_SIZE]
                vertices[vertex, _JITTER] = 64 + random % (1 + max_jitter)
    for vertex in last:
        vertices[vertex, _GOES_LAST] = True

    graph.links[0, 0] = 1
    for table in tables:
        scope = scopes.members[scopes.starts[table] : scopes.starts[table + 1]]
        _add_clique(graph, sizes, scope, False)

    for vertex in range(count):
        is_present = vertices[vertex, _WEIGHT] > 0
        graph.scores[vertex] = _score(vertices, vertex) if is_present else _ABSENT_SCORE
        graph.winners[count + vertex] = vertex
    for node in range(count - 1, 0, -1):
        graph.winners[node] = _winner(graph, node)


@kernel(allocates=False, internal=True)
def _eliminate_greedily(
    graph: _Graph, sizes: Array, order: Array, neighbours: Array, work_limit: float
) -> tuple[int, float, int]:
    """Eliminate the vertex with the lowest score until none is left, or until the work reaches `work_limit`.

    The vertices are written to `order`, and `neighbours` is scratch space. Both have shape (variables,).

    Returns:
        The number of vertices eliminated, or -1 if the graph ran out of capacity; the work; and the width.
    """
    vertices, links = graph.vertices, graph.links
    eliminated, work, width = 0, 0.0, 0
    # The variables that go last end up in one table, whether or not they are neighbours.
    last_count = 0
    while len(sizes) > 0 and graph.scores[graph.winners[1]] != _ABSENT_SCORE:
        vertex = graph.winners[1]
        degree = 0
        clique_entries = float(sizes[vertex])
        link = vertices[vertex, _FIRST_LINK]
        while link != 0:
            neighbour = links[link, _NEIGHBOUR]
            if vertices[neighbour, _WEIGHT] != 0:
                neighbours[degree] = neighbour
                degree += 1
                clique_entries *= sizes[neighbour]
            link = links[link, _NEXT_LINK]

        order[eliminated] = vertex
        eliminated += 1
        if vertices[vertex, _GOES_LAST]:
            last_count += 1
        work += clique_entries
        width = max(width, degree + 1, last_count)
        if work >= work_limit:
            break

        if vertices[vertex, _FILL] != 0:
            if links[0, 0] + degree * degree > len(links):
                return -1, work, width
            _add_clique(graph, sizes, neighbours[:degree], True)

        weight = vertices[vertex, _WEIGHT]
        vertices[vertex, _WEIGHT] = 0
        _set_score(graph, vertex, _ABSENT_SCORE)
        for neighbour in neighbours[:degree]:
            # The neighbour's fill loses the missing edges from the vertex to its neighbours outside the clique.
            vertices[neighbour, _NEIGHBOUR_WEIGHT] -= weight
            weight_inside = vertices[vertex, _NEIGHBOUR_WEIGHT] - vertices[neighbour, _WEIGHT]
            weight_outside = vertices[neighbour, _NEIGHBOUR_WEIGHT] - weight_inside
            vertices[neighbour, _FILL] -= weight * weight_outside
            vertices[neighbour, _LOG_CLIQUE_SIZE] -= vertices[vertex, _LOG_SIZE]
            vertices[neighbour, _DEGREE] -= 1
            _set_score(graph, neighbour, _score(vertices, neighbour))
    return eliminated, work, width


@kernel(allocates=False, internal=True)
def _add_clique(graph: _Graph, sizes: Array, members: Array, rescore: bool) -> None:
    """Add the missing edges among the members, and update the fill of every vertex that they affect.

    With `rescore`, the common neighbours of each new edge's ends get new scores. Scoring the members is left to the
    caller.
    """
    vertices, links, edges = graph.vertices, graph.links, graph.edges
    for later in range(len(members)):
        for earlier in range(later):
            a, b = members[later], members[earlier]
            if sizes[a] == 1 or sizes[b] == 1 or edges[_edge_slot(edges, a, b)] != 0:
                continue

            # The edge was part of the fill of each common neighbour. Look for those in the shorter adjacency list.
            if vertices[a, _DEGREE] > vertices[b, _DEGREE]:
                a, b = b, a
            common_weight = 0
            link = vertices[a, _FIRST_LINK]
            while link != 0:
                neighbour = links[link, _NEIGHBOUR]
                link = links[link, _NEXT_LINK]
                if vertices[neighbour, _WEIGHT] != 0 and edges[_edge_slot(edges, neighbour, b)] != 0:
                    common_weight += vertices[neighbour, _WEIGHT]
                    vertices[neighbour, _FILL] -= vertices[a, _WEIGHT] * vertices[b, _WEIGHT]
                    if rescore:
                        _set_score(graph, neighbour, _score(vertices, neighbour))

            edges[_edge_slot(edges, a, b)] = _edge_key(a, b)
            for end, other_end in (a, b), (b, a):
                # The new neighbour lacks an edge to each old one that the two ends do not have in common.
                unshared_weight = vertices[end, _NEIGHBOUR_WEIGHT] - common_weight
                vertices[end, _FILL] += vertices[other_end, _WEIGHT] * unshared_weight
                vertices[end, _NEIGHBOUR_WEIGHT] += vertices[other_end, _WEIGHT]
                vertices[end, _LOG_CLIQUE_SIZE] += vertices[other_end, _LOG_SIZE]
                vertices[end, _DEGREE] += 1
                new_link = links[0, 0]
                links[0, 0] = new_link + 1
                links[new_link, _NEIGHBOUR] = other_end
                links[new_link, _NEXT_LINK] = vertices[end, _FIRST_LINK]
                vertices[end, _FIRST_LINK] = new_link


@kernel(allocates=False, internal=True)
def _fixed_point_log(size: int) -> int:
    """Return log2(size) in sixteenths, as an integer, so that adding and subtracting it leaves no rounding error."""
    return int(16 * np.log2(np.float32(size)))


@kernel(allocates=False, internal=True)
def _score(vertices: Array, vertex: int) -> int:
    """Return a vertex's priority: its jittered fill, with the size of its clique in the low ten bits to break ties."""
    delay = _LAST_SCORE if vertices[vertex, _GOES_LAST] else 0
    fill = min(vertices[vertex, _FILL], 2**40) * vertices[vertex, _JITTER]
    return int(delay + fill * 1024 + min(vertices[vertex, _LOG_CLIQUE_SIZE], 1023))


@kernel(allocates=False, internal=True)
def _set_score(graph: _Graph, vertex: int, score: int) -> None:
    """Change a vertex's score, and update the tournament tree from its leaf up to where that makes no difference."""
    graph.scores[vertex] = score
    leaf = len(graph.scores) + vertex
    node = leaf >> 1
    while node != 0:
        winner = _winner(graph, node)
        if winner == graph.winners[node] and winner != vertex:
            break
        graph.winners[node] = winner
        node >>= 1


@kernel(allocates=False, internal=True)
def _winner(graph: _Graph, node: int) -> int:
    """Return the vertex with the lower score of those in a node's two children."""
    left, right = graph.winners[2 * node], graph.winners[2 * node + 1]
    return int(left if graph.scores[left] <= graph.scores[right] else right)


@kernel(allocates=False, internal=True)
def _edge_key(a: int, b: int) -> int:
    """Return a positive integer that identifies the undirected edge between two vertices."""
    return (max(a, b) << 32) | min(a, b)


@kernel(allocates=False, internal=True)
def _edge_slot(edges: Array, a: int, b: int) -> int:
    """Return the slot of the hash set that holds an edge, or the empty slot where it would go."""
    key = _edge_key(a, b)
    # Multiplicative hashing gives 31 bits, which are scaled to the number of slots without a division.
    hashed = ((key * 0x1E3779B97F4A7C15) >> 32) & 0x7FFFFFFF
    slot = (hashed * len(edges)) >> 31
    while edges[slot] != 0 and edges[slot] != key:
        slot = slot + 1 if slot + 1 < len(edges) else 0
    return slot
