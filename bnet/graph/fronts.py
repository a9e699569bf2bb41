"""The cliques in which Gaussian elimination works, by the minimum degree heuristic with mass elimination."""

import heapq
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple


class Front(NamedTuple):
    """Vertices that are eliminated together, and their neighbours at that time."""

    pivots: list[int]
    separator: list[int]


def minimum_degree_fronts(count: int, cliques: Iterable[Sequence[int]]) -> Iterator[Front]:
    """Yield the fronts of a graph on `count` vertices in order. Of equal degrees, the highest vertex goes first.

    A chain or a tree takes about linear time.
    """
    neighbours: list[set[int]] = [set() for _ in range(count)]
    for clique in cliques:
        for vertex in clique:
            neighbours[vertex].update(clique)
    for vertex in range(count):
        neighbours[vertex].discard(vertex)
    is_eliminated = [False] * count
    heap = [(len(neighbours[vertex]), -vertex) for vertex in range(count)]
    heapq.heapify(heap)
    while heap:
        degree, negated = heapq.heappop(heap)
        vertex = -negated
        clique_mates = neighbours[vertex]
        if is_eliminated[vertex] or degree != len(clique_mates):
            continue
        pivots, separator = [vertex], list[int]()
        for other in clique_mates:
            own = neighbours[other]
            own |= clique_mates
            own.discard(other)
            has_other_neighbours = len(own) > degree
            (separator if has_other_neighbours else pivots).append(other)
        for pivot in pivots:
            is_eliminated[pivot] = True
            neighbours[pivot] = set()
        for other in separator:
            neighbours[other].difference_update(pivots)
            heapq.heappush(heap, (len(neighbours[other]), -other))
        yield Front(sorted(pivots, reverse=True), sorted(separator, reverse=True))
