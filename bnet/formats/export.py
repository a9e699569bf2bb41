"""Flattens a model into what other tools know: full CPTs, a normal for each configuration, and no plates."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import networkx as nx

from bnet.arrays import Array
from bnet.cpds.base import CPD, TabularCPD
from bnet.diagnostics import SourceError, Span, error_text
from bnet.errors import ModelError, warn
from bnet.formats.full_tables import require_within_limits, warn_of_underflow
from bnet.formats.naming import NAMES_PROPERTY, Rule, fitting, record
from bnet.formats.regressions import NoRegressions, Regressions, regressions_of
from bnet.model.dag import Model
from bnet.notation import counted, decimal_text, listing
from bnet.variables import About


@dataclass(frozen=True, eq=False)
class Node:
    """A variable and its distribution, under names that the target format can hold."""

    name: str
    # A continuous variable has none.
    states: Sequence[str]
    parents: Sequence["Node"]
    distribution: CPD
    about: About
    # The original names, as `naming.record` writes them, or empty if none was changed.
    originals: str
    # What the model calls it, and where its distribution was written.
    original_name: str
    span: Span | None

    @property
    def entries(self) -> int:
        """Return how many numbers the distribution has when it is written in full."""
        in_a_row = len(self.states) or 2 + len(self.distribution.continuous_axes)
        return self.distribution.configurations * in_a_row

    @property
    def table(self) -> TabularCPD:
        """Return the distribution as a full CPT."""
        return self.distribution.cpt

    @property
    def rows(self) -> Array:
        """Return the CPT with shape (parent configurations, states). The last parent changes fastest."""
        return self.table.rows.floats[self.table.row_of]

    def regressions(self, target: str) -> Regressions:
        """Return the distribution of a continuous variable, or raise ModelError if the `target` cannot hold it."""
        try:
            return regressions_of(self.distribution)
        except NoRegressions as kind:
            raise _refusal(target, self.original_name, f"whose distribution is {kind}", self.span) from None
        except SourceError as fault:
            raise _refusal(target, self.original_name, f"whose formula fails: {fault}", fault.span) from None

    @property
    def properties(self) -> dict[str, str]:
        """Return the label, comment, position and original names, as far as the node has them."""
        properties = properties_of(self.about)
        if self.originals:
            properties[NAMES_PROPERTY] = self.originals
        return properties


def properties_of(about: About) -> dict[str, str]:
    """Return the label, comment and position as text, leaving out those that are empty."""
    properties = {}
    if about.label:
        properties["label"] = about.label
    if about.comment:
        properties["comment"] = about.comment
    if about.position:
        properties["position"] = f"({', '.join(map(decimal_text, about.position))})"
    return properties


def row_texts(rows: Array, separator: str = " ") -> Iterator[str]:
    """Yield each row of a matrix as text that reads back as the same floats."""
    without_negative_zeros = rows + 0.0
    return (separator.join(map(repr, row)) for row in without_negative_zeros.tolist())


def nodes_of(
    model: Model,
    target: str,
    holds_name: Rule = bool,
    holds_state: Rule = bool,
    *,
    is_compact: Callable[[Node], bool] = lambda _: False,
    is_file: bool = True,
    holds_normals: bool = False,
) -> list[Node]:
    """Return a node for each variable, in the order of declaration, or raise TooLarge.

    `holds_name` and `holds_state` say which names the `target` format allows. Any other is changed, with a warning.
    `is_compact` says which nodes it holds without a full table. With `holds_normals`, a node may be continuous.
    """
    if model.templates:
        raise ModelError(f"{target} cannot hold an hmm template; unroll it, or save it as .bn")
    written_names = dict(zip(model.names, fitting(model.names, holds_name), strict=True))
    nodes: dict[str, Node] = {}
    changes = []
    for name, family in model.ancestry(model.names).items():
        variable = model.variable(name)
        distribution = family.learned(name)
        if not (variable.is_discrete or holds_normals):
            raise ModelError(f"{target} cannot hold the continuous variable '{name}'; save it as .bn")
        if variable.dimensions:
            raise _refusal(target, name, "which is a vector", family.span)
        if variable.is_discrete and distribution.is_hybrid:
            parent = next(parent for parent in family.parents if not nodes[parent].states)
            raise _refusal(target, name, f"which is discrete but has the continuous parent '{parent}'", family.span)

        written_name = written_names[name]
        written_states = fitting(variable.states, holds_state)
        originals = [name, *variable.states]
        written = [written_name, *written_states]
        changes += [f"'{old}' is {new}" for old, new in zip(originals, written, strict=True) if old != new]
        names_record = record(written, originals) if written != originals else ""

        about = variable.about
        if written_name != name and not about.label:
            about = replace(about, label=name)
        parents = [nodes[parent] for parent in family.parents]
        nodes[name] = Node(written_name, written_states, parents, distribution, about, names_record, name, family.span)

    in_full = {name: nodes[name].distribution for name in model.names if not is_compact(nodes[name])}
    require_within_limits(in_full, {name: nodes[name].entries for name in in_full}, is_file=is_file)
    warn_of_underflow({name: cpd for name, cpd in in_full.items() if nodes[name].states}, target)
    if changes := list(dict.fromkeys(changes)):
        warn(f"{target} cannot hold {counted(len(changes), 'name')}, so for other tools {listing(changes)}")
    _warn_of_lost_marks(model, target)
    return [nodes[name] for name in model.names]


def _warn_of_lost_marks(model: Model, target: str) -> None:
    losses = []
    if model.undirected:
        losses.append("which edges have a direction that the data did not determine")
    if model.strengths:
        losses.append("how strong the edges are")
    if losses:
        warn(f"{target} cannot record {', or '.join(losses)}; only a .bn file keeps that")


def _refusal(target: str, name: str, reason: str, span: Span | None) -> ModelError:
    message = f"{target} cannot hold '{name}', {reason}; save it as .bn"
    return ModelError(error_text(span, message) if span else message)


def parents_first(nodes: Sequence[Node]) -> list[Node]:
    """Return the nodes in a topological order."""
    graph: nx.DiGraph[Node] = nx.DiGraph()
    for node in nodes:
        graph.add_node(node)
        graph.add_edges_from((parent, node) for parent in node.parents)
    return list(nx.topological_sort(graph))
