"""Checks on a model, whatever it was read from."""

from collections.abc import Sequence

import networkx as nx
import numpy as np

from bnet.arrays import Array, configuration_at
from bnet.diagnostics import SourceError, Span
from bnet.errors import ModelError
from bnet.model.dag import Cycle, Model
from bnet.notation import listing
from bnet.variables import STEPS

MAX_TABLE_ENTRIES = 50_000_000


def find_cycle(model: Model, *, among_members: bool) -> list[str]:
    """Return a cycle of single variables, from parent to child and ending where it begins, or nothing.

    A plate may depend on itself as long as no member does. That is only looked into `among_members`, for which every
    variable needs its family.
    """
    if nx.is_directed_acyclic_graph(model.graph):
        return []
    single = model.graph.subgraph(model.graph.nodes - model.graph.graph["plates"])
    starts = [name for name in model.families if name in single]
    if cycle := first_cycle(single, starts):
        return cycle
    if among_members and not _only_looks_back(model):
        try:
            model.ancestry(model.names)
        except Cycle as found:
            return found.path
    return []


def _only_looks_back(model: Model) -> bool:
    """Return whether each cycle of the graph leads to earlier members. That rules one out without unrolling a plate."""
    component_of = {node: each for each in nx.strongly_connected_components(model.graph) for node in each}
    same_position: nx.DiGraph[str] = nx.DiGraph()
    for name, family in model.families.items():
        child = model.declared_name(name)
        for parent, lag in family.lagged_parents:
            if model.declared_name(parent) not in component_of[child]:
                continue
            if lag is None:
                child_position = None if name == child else model.locate(name)[1]
                parent_position = model.locate(parent)[1]
                if child_position is None or parent_position is None or parent_position > child_position:
                    return False
                lag = child_position - parent_position
            if lag == 0:
                same_position.add_edge(model.declared_name(parent), child)
    return nx.is_directed_acyclic_graph(same_position)


def first_cycle(graph: "nx.DiGraph[str]", starts: Sequence[str]) -> list[str]:
    """Return the first cycle that lies on one of these nodes, as a path that ends where it begins, or nothing."""
    # From a node on no cycle, `nx.find_cycle` would search all its descendants, and again for the next such node.
    component_of = {node: component for component in nx.strongly_connected_components(graph) for node in component}
    for start in starts:
        if len(component_of[start]) > 1 or graph.has_edge(start, start):
            component = nx.subgraph_view(graph, filter_node=component_of[start].__contains__)
            edges = nx.find_cycle(component, start)
            return [edges[0][0], *(edge[1] for edge in edges)]
    return []


def require_families(model: Model) -> None:
    """Refuse a single variable that has no family. The members of a plate can have theirs in several ways."""
    is_template = any(variable.index == STEPS for variable in model.variables.values())
    if is_template:
        # Its single variables are declared outside it, and have their tables there.
        return
    for name, variable in model.variables.items():
        if variable.index is None and name not in model.families:
            raise ModelError(f"no table for '{name}'")


def require_matching_parents(model: Model) -> None:
    """Refuse a CPD that does not have an axis for the states of each parent."""
    for name, family in model.families.items():
        sizes = [len(model.declaration(parent).states) for parent in family.parents]
        if family.index_axis is not None:
            index = model.variables[name].index
            sizes.insert(family.index_axis, index.size if index else 0)
        if tuple(sizes) != family.distribution.sizes:
            raise ModelError(f"the table of '{name}' does not fit the states of its parents")


class MissingRows(SourceError):
    """Some configurations of a table match no row. `parents` has the name and states of each."""

    def __init__(self, span: Span, configurations: Array, parents: Sequence[tuple[str, Sequence[str]]]) -> None:
        self._configurations, self.count, self.parents = configurations, len(configurations), parents
        names = [name for name, _ in parents]
        texts = [listing(map("{} = {}".format, names, states)) for states in self.states(3)]
        if self.count > len(texts):
            texts.append(f"{self.count - len(texts):,} more")
        super().__init__(span, "no row for " + "; nor for ".join(texts))

    def states(self, limit: int) -> list[list[str]]:
        """Return the state of each parent, for the first of the missing rows."""
        sizes = [len(states) for _, states in self.parents]
        positions = [configuration_at(each, sizes) for each in self._configurations[:limit].tolist()]
        return [[states[at] for (_, states), at in zip(self.parents, each, strict=True)] for each in positions]


def require_covered(row_of: Array, parents: Sequence[tuple[str, Sequence[str]]], span: Span) -> None:
    """Refuse a table in which a configuration has -1 for its row. `parents` has the name and states of each."""
    missing = np.flatnonzero(row_of < 0)
    if len(missing):
        raise MissingRows(span, missing, parents)


class SizeBudget:
    """A limit on the entries of a model's tables, since a short text can describe a vast one."""

    def __init__(self) -> None:
        self.spent = 0

    def spend(self, entries: int, span: Span) -> None:
        """Count the entries of one more table, or refuse it at its place."""
        if self.spent + entries > MAX_TABLE_ENTRIES:
            raise SourceError(span, f"this table takes the model over its limit of {MAX_TABLE_ENTRIES:,} entries")
        self.spent += entries
