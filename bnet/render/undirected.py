"""The diagrams on the way to a junction tree: the moral graph, its triangulation, and the tree of its cliques."""

from collections.abc import Collection, Iterable, Sequence
from typing import TYPE_CHECKING

import networkx as nx

from bnet.analysis.sizes import count_text
from bnet.analysis.undirected import MAX_EDGES, Edge, MoralGraph
from bnet.errors import TooLarge
from bnet.graph.triangulation import Triangulation
from bnet.model.dag import Model
from bnet.model.evidence import Evidence
from bnet.model.views import within_radius
from bnet.notation import counted, listing
from bnet.render import labels
from bnet.render.colours import BLUE, GREY, PALE_BLUE, PALE_GREY, PALE_ORANGE, VERMILION
from bnet.render.digraphs import (
    caption_label,
    given_sentences,
    links_not_shown,
    plain_label,
    styled_digraph,
    template_sentences,
)

if TYPE_CHECKING:
    from graphviz import Digraph

# An added edge leaves the layers as the DAG has them, so that the three diagrams can be set side by side.
_MARRIAGE = {"style": "dashed", "color": BLUE, "penwidth": "1.6", "constraint": "false"}
_FILL_IN = {"style": "dotted", "color": VERMILION, "penwidth": "2.6", "constraint": "false"}
_MOST_NAMED_IN_A_CLIQUE = 30


class UndirectedViews:
    """The three diagrams, in the DOT language. An intervention cuts arrows, and other evidence only marks a node.

    If `around` names variables, only what lies within `radius` edges of them is drawn, but it is still a part of the
    whole model's graph or tree.
    """

    def __init__(self, model: Model, evidence: Evidence, around: Sequence[str], radius: int) -> None:
        cut, _ = Evidence(interventions=evidence.interventions).apply(model)
        self._moral = MoralGraph(cut)
        self._names, self._evidence, self._radius = self._moral.names, evidence, radius
        self._centres = {number for name in around for number in self._moral.numbers([name])}
        self._context = [*given_sentences(model, evidence), *template_sentences(model)]

    def moral(self) -> str:
        """Return the moral graph, in which the edges that marry parents are dashed."""
        sentences = [f"Moral graph. {self._marriages_text()}"]
        return self._graph_dot({}, {}, sentences)

    def triangulated(self, start: Sequence[str]) -> str:
        """Return the moral graph with the fill-in edges of an order that has this start, which are dotted."""
        order, triangulation, order_text = self._triangulate(start)
        if triangulation.edge_count > MAX_EDGES:
            raise TooLarge(
                f"a triangulation can have {MAX_EDGES:,} edges, and this has {triangulation.edge_count:,}; "
                "draw its junction tree"
            )
        fill_in = triangulation.fill_in([*self._moral.arrows, *self._moral.marriages])
        filling = f"Dotted: {counted(len(fill_in), 'fill-in edge')}." if fill_in else "No fill-in edge is needed."
        sentences = [
            f"Triangulated graph, of induced width {triangulation.width}.",
            order_text,
            f"{self._marriages_text()} {filling}",
        ]
        return self._graph_dot(fill_in, {number: step for step, number in enumerate(order, 1)}, sentences)

    def junction_tree(self, start: Sequence[str]) -> str:
        """Return the tree of the maximal cliques of that triangulation, with a separator on each edge."""
        _, triangulation, order_text = self._triangulate(start)
        cliques, edges = triangulation.junction_tree()
        centres = [number for number, clique in enumerate(cliques) if not clique.isdisjoint(self._centres)]
        drawn = self._near(centres, len(cliques), edges)
        digraph = _undirected_graph()
        digraph.graph_attr.update(ranksep="0.25")
        for number in drawn:
            title, size = self._set_text(cliques[number])
            label = labels.node_label(title, [size, *drawn[number]])
            digraph.node(f"n{number}", label, fillcolor=PALE_BLUE, margin="0.14,0.06", penwidth="1.4")
        for number, (parent, child) in enumerate(_hung_from_centre(edges)):
            if parent in drawn and child in drawn:
                title, size = self._set_text(cliques[parent] & cliques[child])
                label = labels.node_label(title, [size], is_bold=False)
                digraph.node(f"s{number}", label, style="filled", fillcolor=PALE_GREY, color=GREY, margin="0.05,0")
                digraph.edge(f"n{parent}", f"s{number}")
                digraph.edge(f"s{number}", f"n{child}")

        sizes = [self._moral.size(clique) for clique in cliques]
        heading = f"Junction tree of {counted(len(cliques), 'clique')}"
        if not any(reals for _, reals in sizes):
            entries = [states for states, _ in sizes]
            heading += f", with {_entries_text(sum(entries))} in all and {count_text(max(entries))} in the largest"
        sentences = [f"{heading}.", order_text, *(["Rounded: a clique. Square: a separator."] if edges else [])]
        digraph.attr(label=caption_label([*sentences, *self._context]))
        return str(digraph.source)

    def _triangulate(self, start: Sequence[str]) -> tuple[list[int], Triangulation, str]:
        """Return the whole order that has a start, its triangulation, and the sentence that states it."""
        chosen = self._moral.numbers(start)
        order = self._moral.completed(chosen)
        names = [self._names[number] for number in order]
        first, rest = listing(names[: len(chosen)], 20), listing(names[len(chosen) :], 20)
        if not chosen:
            text = f"Elimination order, by min-fill: {rest}."
        elif len(order) - len(chosen) > 1:
            text = f"Elimination order: {first}, and then by min-fill {rest}."
        else:
            text = f"Elimination order: {listing(names, 20)}."
        return order, self._moral.triangulated(order), text

    def _marriages_text(self) -> str:
        if not self._moral.marriages:
            return "No parents need to be married."
        return f"Dashed: {counted(len(self._moral.marriages), 'edge')} added to marry parents."

    def _graph_dot(self, fill_in: dict[Edge, int], steps: dict[int, int], sentences: Sequence[str]) -> str:
        """Return the moral graph with some fill-in edges, and with the step at which each variable is eliminated."""
        edges: dict[Edge, dict[str, str]] = {arrow: {} for arrow in self._moral.arrows}
        for edge, child in self._moral.marriages.items():
            edges[edge] = {**_MARRIAGE, "tooltip": plain_label(f"Both are parents of {self._names[child]}.")}
        for edge, eliminated in fill_in.items():
            edges[edge] = {**_FILL_IN, "tooltip": plain_label(f"Eliminating {self._names[eliminated]} adds this edge.")}
        drawn = self._near(self._centres, len(self._names), edges)

        digraph = _undirected_graph()
        digraph.graph_attr.update(nodesep="0.5")
        for number in drawn:
            notes = [f"step {steps[number]:,}"] if steps else []
            name = self._names[number]
            label = labels.node_label(name, [*notes, *drawn[number]])
            digraph.node(f"n{number}", label, **self._node_attributes(name))
        for (first, second), attributes in edges.items():
            if first in drawn and second in drawn:
                digraph.edge(f"n{first}", f"n{second}", **attributes)
        digraph.attr(label=caption_label([*sentences, *self._context]))
        return str(digraph.source)

    def _near(self, centres: Collection[int], count: int, edges: Iterable[Edge]) -> dict[int, list[str]]:
        """Return the nodes to draw among so many, each with a note if it has links to others that are not drawn."""
        if not centres:
            return {number: [] for number in range(count)}
        graph = nx.empty_graph(map(str, range(count)), nx.DiGraph)
        graph.add_edges_from((str(first), str(second)) for first, second in edges)
        near = within_radius(graph, list(map(str, centres)), self._radius)
        return {int(node): links_not_shown(graph, node, near) for node in graph if node in near}

    def _node_attributes(self, name: str) -> dict[str, str]:
        attributes = {"fillcolor": PALE_BLUE}
        if name in self._evidence.findings or name in self._evidence.interventions:
            attributes.update(fillcolor=PALE_ORANGE, penwidth="2.5")
        if not self._moral.model.states(name):
            attributes.update(peripheries="2")
        return attributes

    def _set_text(self, variables: Collection[int]) -> tuple[list[str], str]:
        """Return the lines that name the variables of a clique or a separator, and its size in words."""
        names = listing((self._names[number] for number in sorted(variables)), _MOST_NAMED_IN_A_CLIQUE)
        states, reals = self._moral.size(variables)
        size = _entries_text(states)
        if reals:
            size = f"{reals:,} continuous" + (f", in {count_text(states)} cases" if states > 1 else "")
        return labels.wrapped(names, 32), size


def _undirected_graph() -> "Digraph":
    digraph = styled_digraph()
    digraph.edge_attr.update(dir="none")
    return digraph


def _hung_from_centre(edges: Sequence[Edge]) -> list[Edge]:
    """Return the edges of a forest, pointing away from the centre of each tree so that its drawing is not tall."""
    forest: nx.Graph[int] = nx.Graph(edges)
    trees = [forest.subgraph(nodes).copy() for nodes in nx.connected_components(forest)]
    return [
        edge
        for tree in trees
        for edge in nx.bfs_edges(tree, min(nx.center(tree, usebounds=True)), sort_neighbors=sorted)
    ]


def _entries_text(count: int) -> str:
    return "1 entry" if count == 1 else f"{count_text(count)} entries"
