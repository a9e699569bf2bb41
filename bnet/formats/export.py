"""Flattens a model into what other tools know: full CPTs, a normal for each configuration, and no plates."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import cast

import networkx as nx
import numpy as np

from bnet.arrays import Array, configuration_at
from bnet.cpds.base import CPD, TabularCPD
from bnet.diagnostics import SourceError, Span, error_text
from bnet.errors import ModelError, warn
from bnet.expressions.affine import floats
from bnet.expressions.tree import Quantity
from bnet.formats.full_tables import require_within_limits, warn_of_underflow
from bnet.formats.naming import NAMES_PROPERTY, Rule, fitting, record
from bnet.formats.properties import properties_of
from bnet.formats.regressions import NoRegressions, Regressions, regressions_of
from bnet.model.dag import Family, Model
from bnet.notation import as_float, counted, listing
from bnet.variables import LARGEST_REAL, About, Role, Variable


@dataclass(frozen=True, eq=False)
class Node:
    """A variable and its distribution, under names that the target format can hold."""

    name: str
    # A continuous variable has none, and a utility has one dummy.
    states: Sequence[str]
    parents: Sequence["Node"]
    distribution: CPD
    about: About
    # The original names, as `naming.record` writes them, or empty if none was changed.
    originals: str
    # What the model calls it, and where its distribution was written.
    original_name: str
    span: Span | None
    variable: Variable

    @property
    def role(self) -> Role:
        return self.variable.role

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
        """Return the CPT or the utilities, with shape (parent configurations, states). The last parent is fastest."""
        if self.role is Role.UTILITY:
            return self.utilities[:, None]
        return self.table.rows.floats[self.table.row_of]

    @cached_property
    def utilities(self) -> Array:
        """The value of a utility in each configuration of its parents. Its formula may raise SourceError."""
        if self.variable.is_discrete:
            values: Array = np.array([as_float(number) for number in self.variable.domain.numbers])[self.table.row_of]
            return values
        formula, count = cast(Quantity, self.distribution.definition), self.distribution.configurations
        states = configuration_at(np.arange(count), self.distribution.sizes)
        return floats(formula, dict(zip(formula.variables, states, strict=True)), count)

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


def nodes_of(
    model: Model,
    target: str,
    holds_name: Rule = bool,
    holds_state: Rule = bool,
    *,
    is_compact: Callable[[Node], bool] = lambda _: False,
    is_file: bool = True,
    holds_normals: bool = False,
    holds_decisions: bool = False,
) -> list[Node]:
    """Return a node for each variable, in the order of declaration, or raise TooLarge.

    `holds_name` and `holds_state` say which names the `target` format allows. Any other is changed, with a warning.
    `is_compact` says which nodes it holds without a full table. With `holds_normals`, a node may be continuous,
    and with `holds_decisions` it may be a decision or a utility.
    """
    if model.templates:
        raise ModelError(f"{target} cannot hold an hmm template; unroll it, or save it as .bn")
    if not holds_decisions:
        refuse_decisions(model, target)
    written_names = dict(zip(model.names, fitting(model.names, holds_name), strict=True))
    nodes: dict[str, Node] = {}
    changes = []
    for name, family in model.ancestry(model.names).items():
        variable = model.variable(name)
        distribution = family.learned(name)
        _require_held(model, name, family, target, holds_normals=holds_normals)

        is_utility = variable.role is Role.UTILITY
        states = () if is_utility else variable.states
        written_name = written_names[name]
        written_states = fitting(states, holds_state)
        originals = [name, *states]
        written = [written_name, *written_states]
        changes += [f"'{old}' is {new}" for old, new in zip(originals, written, strict=True) if old != new]
        names_record = record(written, originals) if written != originals else ""

        about = variable.about
        if written_name != name and not about.label:
            about = replace(about, label=name)
        parents = [nodes[parent] for parent in family.parents]
        outcomes = ["0"] if is_utility else written_states
        nodes[name] = Node(
            written_name, outcomes, parents, distribution, about, names_record, name, family.span, variable
        )

    with_tables = [name for name in model.names if nodes[name].role is not Role.DECISION]
    in_full = {name: nodes[name].distribution for name in with_tables if not is_compact(nodes[name])}
    utilities = set(model.utilities)
    require_within_limits(in_full, {name: nodes[name].entries for name in in_full}, utilities, is_file=is_file)
    for name in model.utilities:
        _require_plain_utilities(nodes[name], target)
    cpts = {name: cpd for name, cpd in in_full.items() if nodes[name].states and name not in utilities}
    warn_of_underflow(cpts, target)
    if changes := list(dict.fromkeys(changes)):
        warn(f"{target} cannot hold {counted(len(changes), 'name')}, so for other tools {listing(changes)}")
    _warn_of_lost_marks(model, target)
    return [nodes[name] for name in model.names]


def refuse_decisions(model: Model, target: str) -> None:
    """Raise ModelError if the model has a decision or a utility, which the `target` cannot hold."""
    if name := next(iter(model.decisions or model.utilities), None):
        reason = f"which is a {model.variable(name).role.value}"
        raise _refusal(target, name, reason, model.family(name).span, ".bn, .xmlbif, .net or .xdsl")


def _require_held(model: Model, name: str, family: Family, target: str, *, holds_normals: bool) -> None:
    """Refuse a continuous variable, or a child of one, that the target has no node for."""
    variable = model.variable(name)
    is_chance = variable.role is Role.CHANCE
    if is_chance and not (variable.is_discrete or holds_normals):
        raise ModelError(f"{target} cannot hold the continuous variable '{name}'; save it as .bn")
    if variable.dimensions:
        raise _refusal(target, name, "which is a vector", family.span)
    if (variable.is_discrete or not is_chance) and (axes := family.distribution.continuous_axes):
        kind = "discrete" if is_chance else f"a {variable.role.value}"
        reason = f"which is {kind} but has the continuous parent '{family.parents[axes[0]]}'"
        raise _refusal(target, name, reason, family.span)


def _require_plain_utilities(node: Node, target: str) -> None:
    try:
        is_in_range = (abs(node.utilities) <= LARGEST_REAL).all()
    except SourceError as fault:
        raise _refusal(target, node.original_name, f"whose formula fails: {fault}", fault.span) from None
    if not is_in_range:
        raise _refusal(target, node.original_name, "which has a utility over the limit of 1e150", node.span)


def _warn_of_lost_marks(model: Model, target: str) -> None:
    losses = []
    if model.undirected:
        losses.append("which edges have a direction that the data did not determine")
    if model.strengths:
        losses.append("how strong the edges are")
    if losses:
        warn(f"{target} cannot record {', or '.join(losses)}; only a .bn file keeps that")


def _refusal(target: str, name: str, reason: str, span: Span | None, formats: str = ".bn") -> ModelError:
    message = f"{target} cannot hold '{name}', {reason}; save it as {formats}"
    return ModelError(error_text(span, message) if span else message)


def parents_first(nodes: Sequence[Node]) -> list[Node]:
    """Return the nodes in a topological order."""
    graph: nx.DiGraph[Node] = nx.DiGraph()
    for node in nodes:
        graph.add_node(node)
        graph.add_edges_from((parent, node) for parent in node.parents)
    return list(nx.topological_sort(graph))
