"""Models in memory, to and from pgmpy and pyAgrum."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from bnet.arrays import Array
from bnet.diagnostics import Source, Span
from bnet.errors import ModelError
from bnet.formats.assembly import Assembly
from bnet.formats.export import nodes_of
from bnet.language.document import Document
from bnet.language.syntax import Name
from bnet.model.dag import Model
from bnet.notation import printable


class _Entry(NamedTuple):
    """The last parent changes fastest in `rows`."""

    name: str
    states: Sequence[str]
    parents: Sequence[str]
    rows: Array
    label: str = ""


def from_pgmpy(model: Any) -> Document:
    if not (hasattr(model, "get_cpds") and hasattr(model, "nodes")):
        raise ModelError(f"expected a DiscreteBayesianNetwork of pgmpy, not a {type(model).__name__}")
    tables = {cpd.variable: cpd for cpd in model.get_cpds()}
    for node in model.nodes:
        if not hasattr(tables.get(node), "state_names") or set(tables[node].variables[1:]) != set(
            model.get_parents(node)
        ):
            raise ModelError(f"'{node}' needs a TabularCPD over just its parents")
    entries = []
    for node in model.nodes:
        cpd, values = tables[node], np.array(tables[node].values, float)
        for axis, parent in enumerate(cpd.variables[1:], 1):
            # Each table has its own list of a parent's states, perhaps in another order.
            listed, own = cpd.state_names[parent], tables[parent].state_names[parent]
            if set(listed) != set(own):
                raise ModelError(f"the tables of '{node}' and of '{parent}' give '{parent}' different states")
            values = values.take([*map(listed.index, own)], axis)
        parents, states = [*map(str, cpd.variables[1:])], [*map(str, cpd.state_names[node])]
        entries.append(_Entry(str(node), states, parents, values.reshape(len(states), -1).T))
    return _document("pgmpy", str(model.name), entries)


def to_pgmpy(model: Model) -> Any:
    from pgmpy.factors.discrete import TabularCPD
    from pgmpy.models import DiscreteBayesianNetwork

    nodes, network = nodes_of(model, "pgmpy"), DiscreteBayesianNetwork()
    network.name = model.name
    network.add_nodes_from([node.name for node in nodes])
    network.add_edges_from([(parent.name, node.name) for node in nodes for parent in node.parents])
    for node in nodes:
        parents, sizes = [each.name for each in node.parents], [len(each.states) for each in node.parents]
        states = {each.name: list(each.states) for each in (node, *node.parents)}
        network.add_cpds(TabularCPD(node.name, len(node.states), node.rows.T, parents or None, sizes or None, states))
    return network


def from_pyagrum(network: Any) -> Document:
    if not (hasattr(network, "cpt") and hasattr(network, "nodes")) or hasattr(network, "utility"):
        raise ModelError(f"expected a BayesNet of pyAgrum, not a {type(network).__name__}")
    entries = []
    for node in sorted(network.nodes()):
        # pyAgrum lists a table's variables from the fastest, which is the child.
        variable, table = network.variable(node), network.cpt(node)
        name, rows = variable.name(), np.array(table.toarray()).reshape(-1, variable.domainSize())
        entries.append(
            _Entry(
                name,
                variable.labels(),
                table.names[:0:-1],
                rows,
                variable.description() * (variable.description() != name),
            )
        )
    return _document("pyAgrum", network.propertyWithDefault("name", ""), entries)


def to_pyagrum(model: Model) -> Any:
    import pyagrum

    nodes, network = nodes_of(model, "pyAgrum"), pyagrum.BayesNet(model.name)
    for node in nodes:
        network.add(pyagrum.LabelizedVariable(node.name, node.about.label, list(node.states)))
    for node in nodes:
        for parent in reversed(node.parents):
            network.addArc(parent.name, node.name)
        network.cpt(node.name).fillWith(node.rows.ravel().tolist())
    return network


def _document(library: str, name: str, entries: Iterable[_Entry]) -> Document:
    """Messages point into a list of the variables."""
    entries = list(entries)
    assembly = Assembly(Source(f"<{library}>", "\n".join(printable(entry.name) for entry in entries)))
    starts = assembly.source.line_starts
    spans = [
        Span(assembly.source, start, start + len(entry.name)) for start, entry in zip(starts, entries, strict=False)
    ]
    assembly.name = name
    for entry, span in zip(entries, spans, strict=True):
        with assembly.diagnostics.gathering():
            assembly.declare(Name(span, entry.name), entry.states, {"label": entry.label})
    for entry, span in zip(entries, spans, strict=True):
        with assembly.diagnostics.gathering():
            variables = assembly.heading(Name(span, entry.name), [Name(span, parent) for parent in entry.parents])
            assembly.add_table(variables, entry.rows, [span] * len(entry.rows), np.arange(len(entry.rows)), span)
    return assembly.document()
