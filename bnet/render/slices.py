"""The diagram of a template's first time slices, with a column for each step and a row for each variable."""

from typing import TYPE_CHECKING

from bnet.errors import TooLarge
from bnet.model.dag import Model, Template
from bnet.model.templates import unrolled
from bnet.render import labels
from bnet.render.colours import PALE_BLUE, PALE_GREY
from bnet.render.digraphs import node_ids, styled_digraph
from bnet.render.layouts import MAX_NODES

if TYPE_CHECKING:
    from graphviz import Digraph


def slices_digraph(template: Template) -> "Digraph":
    """Return a template's DAG, unrolled for enough steps to show every lag twice. Leaves are grey."""
    steps = range(_longest_lag(template.model) + 2)
    model = unrolled(template, len(steps), frozenset()) if template.outside else template.model
    plates = [variable for variable in model.variables.values() if variable.index]
    node_count = len(steps) * len(plates) + len(template.outside)
    if node_count > MAX_NODES:
        raise TooLarge(
            f"a diagram can have {MAX_NODES:,} nodes, and {len(steps):,} slices of this template have {node_count:,}; "
            "unroll it, and draw a part with --around"
        )
    ids = node_ids([*template.outside, *(plate.member(step) for step in steps for plate in plates)])
    families = model.ancestry(ids)
    with_children = {model.declared_name(parent) for family in families.values() for parent in family.parents}

    digraph = styled_digraph()
    digraph.attr(rankdir="LR")
    for name in template.outside:
        outlines = None if model.variables[name].states else "2"
        digraph.node(ids[name], labels.node_label(name), fillcolor=PALE_BLUE, peripheries=outlines)
        for parent in families[name].parents:
            digraph.edge(ids[parent], ids[name])
    for step in steps:
        with digraph.subgraph(graph_attr={"rank": "same"}) as column:
            for plate in plates:
                name = plate.member(step)
                fill = PALE_BLUE if plate.name in with_children else PALE_GREY
                outlines = None if plate.states else "2"
                column.node(ids[name], labels.node_label(name), fillcolor=fill, peripheries=outlines)

    for step in steps:
        for plate in plates:
            name = plate.member(step)
            parents = families[name].parents
            previous = plate.member(step - 1) if step > 0 else None
            if previous is not None:
                # A heavy edge from the step before keeps a variable in its row. It is hidden if the model lacks it.
                style = "solid" if previous in parents else "invis"
                digraph.edge(ids[previous], ids[name], weight="100", style=style)
            for parent in parents:
                if parent != previous:
                    digraph.edge(ids[parent], ids[name])
    return digraph


def _longest_lag(model: Model) -> int:
    """Return how many steps back the furthest parent is, or 1 if no parent is in an earlier step."""
    lags = [lag for family in model.families.values() for lag in family.lags if lag]
    return max(lags, default=1)
