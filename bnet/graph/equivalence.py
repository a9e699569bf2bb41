"""Markov equivalence: which edges of a DAG point the other way in some DAG with the same independences."""

from collections import defaultdict
from collections.abc import Collection, Hashable, Iterator, Set
from typing import Generic, TypeVar

import networkx as nx

Node = TypeVar("Node", bound=Hashable)


def undirected_edges(dag: "nx.DiGraph[Node]", known: Collection[tuple[Node, Node]] = ()) -> set[tuple[Node, Node]]:
    """Return the (parent, child) edges that are undirected in the DAG's maximal PDAG.

    That is its CPDAG with the `known` edges oriented, and all that Meek's four rules then orient. A pair in `known`
    that is not an edge of the DAG is ignored.
    """
    parents = {node: set(before) for node, before in dag.pred.items()}
    reversible = _reversible_edges(dag, parents)
    waiting = list(reversible.intersection(known))
    if not waiting:
        return reversible

    rules = _MeekRules(reversible)
    while waiting:
        edge = waiting.pop()
        if edge in reversible:
            reversible.remove(edge)
            rules.orient(*edge)
            waiting.extend(rules.consequences(*edge))
    return reversible


def settled(dag: "nx.DiGraph[Node]", marked: Set[tuple[Node, Node]]) -> set[tuple[Node, Node]] | None:
    """Return the marked edges that stay undirected once the direction of every other edge is known.

    Return None if the DAG's v-structures alone fix a marked edge, since the marks are then not those of its class.
    """
    if not marked <= undirected_edges(dag):
        return None
    return undirected_edges(dag, [edge for edge in dag.edges if edge not in marked])


def _reversible_edges(dag: "nx.DiGraph[Node]", parents: dict[Node, set[Node]]) -> set[tuple[Node, Node]]:
    """Return the edges that are undirected in the CPDAG, by Chickering's (1995) labelling of compelled edges."""
    position = {node: index for index, node in enumerate(nx.topological_sort(dag))}
    compelled: dict[Node, set[Node]] = {}
    reversible: set[tuple[Node, Node]] = set()
    for child in position:
        compelled[child] = parents[child]
        if not parents[child]:
            continue
        last = max(parents[child], key=position.__getitem__)
        is_collider = not parents[child] - {last} <= parents[last]
        if not is_collider and compelled[last] <= parents[child]:
            compelled[child] = compelled[last]
            reversible.update((parent, child) for parent in parents[child] - compelled[last])
    return reversible


class _MeekRules(Generic[Node]):
    """The undirected part of a CPDAG, as its edges are oriented one by one.

    The rules are sound, so they can only orient an edge as the DAG does. They never need a compelled edge, since each
    chain component of a CPDAG is oriented independently. The third rule needs a v-structure, and none is ever added.
    """

    def __init__(self, reversible: Collection[tuple[Node, Node]]) -> None:
        self._neighbours: dict[Node, set[Node]] = defaultdict(set)
        self._oriented_children: dict[Node, set[Node]] = defaultdict(set)
        self._oriented_parents: dict[Node, set[Node]] = defaultdict(set)
        self._open_children: dict[Node, set[Node]] = defaultdict(set)
        self._open_parents: dict[Node, set[Node]] = defaultdict(set)
        for parent, child in reversible:
            self._neighbours[parent].add(child)
            self._neighbours[child].add(parent)
            self._open_children[parent].add(child)
            self._open_parents[child].add(parent)

    def orient(self, parent: Node, child: Node) -> None:
        self._open_children[parent].remove(child)
        self._open_parents[child].remove(parent)
        self._oriented_children[parent].add(child)
        self._oriented_parents[child].add(parent)

    def consequences(self, parent: Node, child: Node) -> Iterator[tuple[Node, Node]]:
        """Yield the undirected edges that a rule orients because of this newly oriented edge."""
        neighbours = self._neighbours
        # Rule 1: parent -> child - next, where the reverse would make a new v-structure.
        for following in self._open_children[child] - neighbours[parent]:
            yield child, following
        # Rule 2: the edge is half of a directed path, and the reverse of its shortcut would close a cycle.
        for following in self._open_children[parent] & self._oriented_children[child]:
            yield parent, following
        for earlier in self._open_parents[child] & self._oriented_parents[parent]:
            yield earlier, child
        # Rule 4: the edge is half of first -> middle -> last, whose ends are not adjacent, and `side` joins all three.
        for side in neighbours[parent] & neighbours[child]:
            lasts = self._open_children[side] & self._oriented_children[child]
            for last in lasts - neighbours[parent]:
                yield side, last
            if side in self._open_parents[child]:
                firsts = self._oriented_parents[parent] & neighbours[side]
                if not firsts <= neighbours[child]:
                    yield side, child
