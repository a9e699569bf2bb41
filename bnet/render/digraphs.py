"""What all diagrams share: a styled `graphviz.Digraph`, safe identifiers for its nodes, and captions.

The `graphviz` package only writes DOT here. `bnet.render.images` lays it out.
"""

from collections.abc import Container, Iterable
from typing import TYPE_CHECKING

import networkx as nx

from bnet.model.dag import Model
from bnet.model.evidence import Evidence
from bnet.notation import counted, listing
from bnet.render import labels
from bnet.render.colours import GREY, INK

if TYPE_CHECKING:
    from graphviz import Digraph


def styled_digraph() -> "Digraph":
    """Return an empty graph with the fonts, colours and spacing of every diagram."""
    import graphviz  # It is slow to import, and only drawing needs it.

    digraph = graphviz.Digraph()
    digraph.graph_attr.update(
        fontname="Helvetica", fontsize="11", fontcolor=GREY, pad="0.15", nodesep="0.35", ranksep="0.45"
    )
    digraph.node_attr.update(
        fontname="Helvetica",
        fontsize="11",
        color=INK,
        shape="box",
        style="rounded,filled",
        margin="0.1,0.05",
        height="0.4",
    )
    digraph.edge_attr.update(fontname="Helvetica", fontsize="9", color=INK, arrowsize="0.75")
    return digraph


def node_ids(names: Iterable[str]) -> dict[str, str]:
    """Return the DOT identifiers `n0`, `n1`, ... for these names.

    A name cannot be its own identifier: `Digraph.edge` takes what follows a colon for a port, and backslashes and
    `<...>` are special too. So users' text appears only in labels.
    """
    return {name: f"n{number}" for number, name in enumerate(names)}


def links_not_shown(graph: "nx.DiGraph[str]", node: str, drawn: Container[str]) -> list[str]:
    """Return the note that counts a node's neighbours which are not drawn, or none if all are."""
    left_out = {neighbour for neighbour in nx.all_neighbors(graph, node) if neighbour not in drawn}
    return [f"{counted(len(left_out), 'link')} not shown"] if left_out else []


def caption_label(sentences: Iterable[str]) -> str:
    """Return the label that shows some sentences under a diagram, each from the start of a line."""
    # The empty line sets the caption apart from the nodes above it.
    return labels.text_label(["", *(line for sentence in sentences for line in labels.wrapped(sentence, 90))])


def given_sentences(model: Model, evidence: Evidence) -> list[str]:
    """Return the sentence of a caption that names the evidence, or none if there is no evidence."""
    return ["Given " + listing(evidence.texts(model), 12)] if evidence else []


def template_sentences(model: Model) -> list[str]:
    """Return the sentence of a caption that names the templates, which are not drawn, or none if there are none."""
    return [f"Templates not shown: {listing(model.templates)} (see hmm draw)"] if model.templates else []


def plain_label(text: str) -> str:
    """Return a label in which neither backslashes nor `<...>` are special."""
    import graphviz

    label: str = graphviz.escape(text)
    return label
