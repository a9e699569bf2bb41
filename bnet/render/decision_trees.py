"""The drawing of a decision tree: squares for decisions, circles for chance, and the best branches in bold."""

from itertools import count

from bnet.analysis.decision_tree import Branch, Node, decision_tree
from bnet.inference.engine import Engine
from bnet.model.evidence import Evidence
from bnet.notation import as_float, number_text
from bnet.render import labels
from bnet.render.colours import BLUE, GREY, PALE_BLUE, PALE_GREEN, PALE_PINK
from bnet.render.digraphs import caption_label, given_sentences, styled_digraph
from bnet.render.text import utility_text


def decision_tree_dot(engine: Engine, evidence: Evidence) -> str:
    """Return the tree in the DOT language. Each node shows the expected total utility from there."""
    digraph = styled_digraph()
    digraph.graph_attr.update(rankdir="LR", nodesep="0.25", ranksep="0.3", ordering="out")
    ids = (f"n{number}" for number in count())

    def add(node: Node) -> str:
        own_id = next(ids)
        utility = utility_text(as_float(node.utility.settled().value))
        label = (
            labels.node_label(node.variable, body=labels.lines([utility]))
            if node.branches
            else labels.text_label([utility])
        )
        digraph.node(own_id, label, **_node_attributes(node))
        for branch in node.branches:
            digraph.edge(own_id, add(branch.child), **_edge_attributes(node, branch))
        return own_id

    add(decision_tree(engine, evidence))
    key = "Each node shows the expected total utility. A bold branch is a best option."
    digraph.attr(label=caption_label([key, *given_sentences(engine.model, evidence)]))
    return str(digraph.source)


def _node_attributes(node: Node) -> dict[str, str]:
    if not node.branches:
        return {"shape": "diamond", "style": "filled", "fillcolor": PALE_PINK, "margin": "0", "height": "0.3"}
    if node.branches[0].probability is None:
        return {"shape": "box", "style": "filled", "fillcolor": PALE_GREEN}
    return {"shape": "ellipse", "style": "filled", "fillcolor": PALE_BLUE, "margin": "0"}


def _edge_attributes(node: Node, branch: Branch) -> dict[str, str]:
    if branch.probability is not None:
        return {"label": labels.text_label([f"{branch.state}  {number_text(branch.probability)}"]), "dir": "none"}
    attributes = {"label": labels.text_label([branch.state]), "dir": "none"}
    if branch.child.is_worth_as_much_as(node):
        return attributes | {"color": BLUE, "fontcolor": BLUE, "penwidth": "3"}
    return attributes | {"color": GREY, "fontcolor": GREY, "style": "dotted"}
