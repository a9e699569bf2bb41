"""The triangulation and the junction tree that follow from an elimination order, as a textbook builds them."""

from collections.abc import Collection, Iterable, Sequence
from itertools import combinations
from typing import NamedTuple

from bnet.graph.bucket_tree import BucketTree


class JunctionTree(NamedTuple):
    """The maximal cliques, and the pairs of their positions that are joined. A graph in parts gives a forest."""

    cliques: list[frozenset[int]]
    edges: list[tuple[int, int]]


def scopes_after(scopes: Sequence[Collection[int]], start: Sequence[int]) -> list[Collection[int]]:
    """Return the scopes of the factors that are left once some variables have been eliminated in turn."""
    tree = BucketTree(scopes, start)
    messages: dict[int, set[int]] = {}
    for vertex, bucket in tree.buckets.items():
        held = [*(scopes[factor] for factor in bucket.factors), *map(messages.pop, bucket.children)]
        messages[vertex] = set[int]().union(*held) - {vertex}
    return [*(scopes[factor] for factor in tree.root.factors), *messages.values()]


class Triangulation:
    """The graph in which each scope is a clique, with the edges that eliminating all its vertices in turn adds."""

    def __init__(self, scopes: Iterable[Collection[int]], order: Sequence[int]) -> None:
        self._buckets = BucketTree(scopes, order).buckets

    @property
    def width(self) -> int:
        """The induced width of the order: the most neighbours that a vertex has when it is eliminated."""
        return max(len(bucket.separator) for bucket in self._buckets.values())

    @property
    def edge_count(self) -> int:
        """The number of edges, with the fill-in edges."""
        return sum(len(bucket.separator) for bucket in self._buckets.values())

    def fill_in(self, edges: Iterable[tuple[int, int]]) -> dict[tuple[int, int], int]:
        """Return each edge that is added to the graph's own `edges`, with the vertex whose elimination adds it."""
        own = {(min(edge), max(edge)) for edge in edges}
        added: dict[tuple[int, int], int] = {}
        for vertex, bucket in self._buckets.items():
            if self._child_with_clique(vertex) is None:
                for pair in combinations(sorted(bucket.separator), 2):
                    if pair not in own:
                        added.setdefault(pair, vertex)
        return added

    def junction_tree(self) -> JunctionTree:
        """Return the bucket tree, with each clique that is not maximal merged into a child that contains it."""
        tree = JunctionTree([], [])
        clique_of: dict[int, int] = {}
        for vertex, bucket in self._buckets.items():
            container = self._child_with_clique(vertex)
            if container is None:
                clique_of[vertex] = len(tree.cliques)
                tree.cliques.append(frozenset({vertex, *bucket.separator}))
            else:
                clique_of[vertex] = clique_of[container]
            tree.edges.extend((clique_of[vertex], clique_of[child]) for child in bucket.children if child != container)
        return tree

    def _child_with_clique(self, vertex: int) -> int | None:
        """Return an earlier vertex whose clique contains this one's, if there is one."""
        bucket = self._buckets[vertex]
        # A child's separator always lies within the clique, so one that is as large is the whole clique.
        whole = (child for child in bucket.children if len(self._buckets[child].separator) > len(bucket.separator))
        return next(whole, None)
