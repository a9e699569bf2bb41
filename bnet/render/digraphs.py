"""What all diagrams share: a styled `graphviz.Digraph`, and safe identifiers for its nodes.

The `graphviz` package only writes DOT here. `bnet.render.images` lays it out.
"""

from collections.abc import Iterable
from typing import TYPE_CHECKING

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


def plain_label(text: str) -> str:
    """Return a label in which neither backslashes nor `<...>` are special."""
    import graphviz

    label: str = graphviz.escape(text)
    return label
