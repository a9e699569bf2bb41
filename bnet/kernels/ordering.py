"""Elimination orders by least fill, as `bnet.graph.orders` finds them, but in microseconds."""

from typing import NamedTuple

import numpy as np

from bnet.arrays import Array
from bnet.kernels.compiling import part, stage
from bnet.kernels.scopes import Scopes

HOPELESS_WORK = 1e15
# Handling one edge takes about as long as this many products. The search may take a fraction of the whole time.
_PRODUCTS_PER_EDGE, _SEARCH_SHARE = 1000, 0.15
_MOST_EDGES_SEARCHED = 2_000_000
# The columns of `_Graph.vertices`. A vertex has a weight of 0 once it is eliminated.
_FIRST_LINK, _DEGREE, _WEIGHT, _NEIGHBOUR_WEIGHT, _FILL, _LOG_SIZE, _JITTER = range(7)
_ABSENT = 2**62


class Order(NamedTuple):
    """The variables in turn, the sum of the cliques' sizes, and the most variables in a clique: -1 if hopeless."""

    variables: Array
    work: float
    width: int


class _Graph(NamedTuple):
    vertices: Array
    # Lists of neighbours, as rows of a neighbour and the next row. Row 0 holds the number of rows in use.
    links: Array
    # An open hash table.
    edges: Array
    # A tournament for the least score: node `i` holds the winner of nodes `2i` and `2i + 1`.
    winners: Array
    scores: Array


@stage
def good_order(scopes: Scopes, tables: Array, sizes: Array, last: Array, passes: int) -> Order:
    """For the variables of these tables that have several states, ending in `last`. Searches on while that pays."""
    count, room = len(sizes), 64
    for table in tables:
        room += 2 * (scopes.starts[table + 1] - scopes.starts[table]) ** 2
    best, attempt, spent = Order(np.empty(0, np.int64), HOPELESS_WORK, -1), 0, 0
    while True:
        graph = _Graph(
            np.zeros((count, 7), np.int64),
            np.empty((room, 2), np.int64),
            np.zeros(room, np.int64),
            np.zeros(2 * count, np.int64),
            np.empty(count, np.int64),
        )
        _fill_in(graph, scopes, tables, sizes, last, attempt)
        variables = np.empty(count, np.int64)
        ordered, work, width = _eliminate(graph, sizes, variables, np.empty(count, np.int64), best.work)
        if ordered < 0:
            room *= 4
            continue
        if work < best.work:
            best = Order(variables[:ordered], work, width)
        attempt, spent = attempt + 1, spent + graph.links[0, 0] // 2 + count // 8 + 1
        affordable = min(passes * best.work * _SEARCH_SHARE / _PRODUCTS_PER_EDGE, _MOST_EDGES_SEARCHED)
        if spent > affordable or best.work == HOPELESS_WORK:
            return best


@part
def _fill_in(graph: _Graph, scopes: Scopes, tables: Array, sizes: Array, last: Array, attempt: int) -> None:
    """Attempts take turns at weighing edges by their states or not, and all but the first two add noise."""
    vertices, noise = graph.vertices, attempt
    graph.links[0, 0] = 1
    for vertex in range(len(sizes)):
        graph.scores[vertex], graph.winners[len(sizes) + vertex] = _ABSENT, vertex
    for table in tables:
        for axis in range(scopes.starts[table], scopes.starts[table + 1]):
            vertex = scopes.members[axis]
            if sizes[vertex] > 1 and not vertices[vertex, _WEIGHT]:
                noise = (noise * 48271 + 12345) % 2147483647
                vertices[vertex, _WEIGHT] = 1 if attempt % 2 else sizes[vertex]
                vertices[vertex, _LOG_SIZE] = _logarithm(sizes[vertex])
                vertices[vertex, _JITTER] = 64 + noise % (1 + 16 * (attempt // 2 % 5))
    for table in tables:
        _complete(graph, sizes, scopes.members[scopes.starts[table] : scopes.starts[table + 1]], False)
    for vertex in last:
        vertices[vertex, _JITTER] = 0
    for vertex in range(len(sizes)):
        if vertices[vertex, _WEIGHT]:
            graph.scores[vertex] = _score(vertices, vertex)
    for node in range(len(sizes) - 1, 0, -1):
        graph.winners[node] = _match(graph, node)


@part
def _eliminate(
    graph: _Graph, sizes: Array, order: Array, neighbours: Array, give_up_at: float
) -> tuple[int, float, int]:
    """How many variables were ordered, or -1 if the graph needs more room; the work; and the width."""
    vertices, links = graph.vertices, graph.links
    ordered, work, width, kept = 0, 0.0, 0, 0
    while len(sizes) and graph.scores[graph.winners[1]] != _ABSENT:
        vertex = graph.winners[1]
        degree, entries, link = 0, float(sizes[vertex]), vertices[vertex, _FIRST_LINK]
        while link:
            if vertices[links[link, 0], _WEIGHT]:
                neighbours[degree] = links[link, 0]
                degree, entries = degree + 1, entries * sizes[links[link, 0]]
            link = links[link, 1]
        order[ordered], kept = vertex, kept + (not vertices[vertex, _JITTER])
        ordered, work, width = ordered + 1, work + entries, max(width, degree + 1, kept)
        if work >= give_up_at:
            break
        if vertices[vertex, _FILL]:
            if links[0, 0] + degree * degree > len(links):
                return -1, work, width
            _complete(graph, sizes, neighbours[:degree], True)
        weight, log_size = vertices[vertex, _WEIGHT], _logarithm(sizes[vertex])
        vertices[vertex, _WEIGHT] = 0
        _rescore(graph, vertex, _ABSENT)
        for other in neighbours[:degree]:
            shared = vertices[vertex, _NEIGHBOUR_WEIGHT] - vertices[other, _WEIGHT]
            vertices[other, _NEIGHBOUR_WEIGHT] -= weight
            vertices[other, _FILL] -= weight * (vertices[other, _NEIGHBOUR_WEIGHT] - shared)
            vertices[other, _LOG_SIZE] -= log_size
            vertices[other, _DEGREE] -= 1
            _rescore(graph, other, _score(vertices, other))
    return ordered, work, width


@part
def _complete(graph: _Graph, sizes: Array, members: Array, is_scored: bool) -> None:
    """Join the members to each other, and keep each vertex's fill: the weight of the edges that it would add."""
    vertices, links = graph.vertices, graph.links
    for number in range(len(members)):
        for partner in range(number):
            a, b = members[number], members[partner]
            if sizes[a] == 1 or sizes[b] == 1 or graph.edges[_slot(graph.edges, a, b)]:
                continue
            if vertices[a, _DEGREE] > vertices[b, _DEGREE]:
                a, b = b, a
            common_weight, link = 0, vertices[a, _FIRST_LINK]
            while link:
                vertex, link = links[link, 0], links[link, 1]
                if vertices[vertex, _WEIGHT] and graph.edges[_slot(graph.edges, vertex, b)]:
                    common_weight += vertices[vertex, _WEIGHT]
                    vertices[vertex, _FILL] -= vertices[a, _WEIGHT] * vertices[b, _WEIGHT]
                    if is_scored:
                        _rescore(graph, vertex, _score(vertices, vertex))
            graph.edges[_slot(graph.edges, a, b)] = _key(a, b)
            for end, other in (a, b), (b, a):
                vertices[end, _FILL] += vertices[other, _WEIGHT] * (vertices[end, _NEIGHBOUR_WEIGHT] - common_weight)
                vertices[end, _NEIGHBOUR_WEIGHT] += vertices[other, _WEIGHT]
                vertices[end, _LOG_SIZE] += _logarithm(sizes[other])
                vertices[end, _DEGREE] += 1
                link = links[0, 0]
                links[link, 0], links[link, 1] = other, vertices[end, _FIRST_LINK]
                links[0, 0], vertices[end, _FIRST_LINK] = link + 1, link


@part
def _logarithm(size: int) -> int:
    return int(16 * np.log2(np.float32(size)))


@part
def _score(vertices: Array, vertex: int) -> int:
    """Least fill first, then the smallest clique. A jitter of 0 marks the vertices that go last."""
    if not vertices[vertex, _JITTER]:
        return _ABSENT - 1
    fill = min(vertices[vertex, _FILL], 2**40) * vertices[vertex, _JITTER]
    return int(fill * 1024 + min(vertices[vertex, _LOG_SIZE], 1023))


@part
def _rescore(graph: _Graph, vertex: int, score: int) -> None:
    graph.scores[vertex], node = score, (len(graph.scores) + vertex) >> 1
    while node:
        winner = _match(graph, node)
        if winner == graph.winners[node] != vertex:
            break
        graph.winners[node], node = winner, node >> 1


@part
def _match(graph: _Graph, node: int) -> int:
    left, right = graph.winners[2 * node], graph.winners[2 * node + 1]
    return int(left if graph.scores[left] <= graph.scores[right] else right)


@part
def _key(a: int, b: int) -> int:
    return max(a, b) << 32 | min(a, b)


@part
def _slot(edges: Array, a: int, b: int) -> int:
    """Where an edge is, or the empty place where it would go."""
    key = _key(a, b)
    slot = (key * 0x1E3779B97F4A7C15 >> 32 & 0x7FFFFFFF) * len(edges) >> 31
    while edges[slot] and edges[slot] != key:
        slot = slot + 1 if slot + 1 < len(edges) else 0
    return slot
