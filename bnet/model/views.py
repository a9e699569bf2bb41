"""Copies of a model's graph, in the form that `Network.graph` and `HMM.graph` hand out."""

from collections.abc import Collection, Container

import networkx as nx

from bnet.errors import QueryError
from bnet.model.dag import Model, Template
from bnet.notation import lagged_text


def network_graph(model: Model) -> "nx.DiGraph[str]":
    """Return a node for each declaration outside the templates, and then the nodes of `template_graph`.

    The `lag` of an edge is how far back in a plate it reaches. If any edge is `undirected`, every edge says
    whether it is. An edge has a `strength` if the model gives it one.
    """
    graph: nx.DiGraph[str] = nx.DiGraph(name=model.name)
    for name, variable in model.variables.items():
        graph.add_node(name, states=variable.states)
    # The order of the families is that in which the edges were declared.
    for child in dict.fromkeys(map(model.declared_name, model.families)):
        for parent, lags in model.lags_into(child).items():
            graph.add_edge(parent, child, lag=max(lags, default=0))
    for name, (template, _, local_name) in model.template_variables.items():
        graph.add_node(lagged_text(name, "t", 0), states=template.variables[local_name].states, variable=name, lag=0)
    _add_time_edges(graph, model, list(model.template_variables), model.variables)
    if model.undirected:
        nx.set_edge_attributes(graph, {edge: edge in model.undirected for edge in graph.edges}, "undirected")
    nx.set_edge_attributes(graph, dict(model.strengths), "strength")
    return graph


def template_graph(template: Template) -> "nx.DiGraph[str]":
    """Return the DAG of one time step: a node `X[t]` for each variable, and one such as `X[t-1]` for each lag.

    A variable outside the template has its plain name.
    """
    graph: nx.DiGraph[str] = nx.DiGraph(name=template.name)
    for name, variable in template.variables.items():
        node = name if name in template.outside else lagged_text(name, "t", 0)
        graph.add_node(node, states=variable.states, variable=name, lag=0)
    _add_time_edges(graph, template.model, list(template.variables), template.outside)
    return graph


def _add_time_edges(graph: "nx.DiGraph[str]", model: Model, names: list[str], outside: Container[str]) -> None:
    for child in names:
        for parent, lags in model.lags_into(child).items():
            if parent in outside:
                if parent != child:
                    graph.add_edge(parent, child if child in outside else lagged_text(child, "t", 0), lag=0)
                continue
            states = graph.nodes[lagged_text(parent, "t", 0)]["states"]
            for lag in sorted(lags):
                graph.add_node(lagged_text(parent, "t", lag), states=states, variable=parent, lag=lag)
                graph.add_edge(lagged_text(parent, "t", lag), lagged_text(child, "t", 0), lag=lag)


def within_radius(graph: "nx.DiGraph[str]", centres: Collection[str], radius: int) -> set[str]:
    """Return the nodes within `radius` edges of some centres, whichever way the edges point."""
    if radius < 0:
        raise QueryError("the radius cannot be negative")
    if not centres:
        return set()
    return set(nx.multi_source_dijkstra_path_length(graph.to_undirected(as_view=True), set(centres), cutoff=radius))
