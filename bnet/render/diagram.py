"""The diagram of a network: its DAG alone, or with its CPTs, its posteriors or its policies."""

import textwrap
from collections import Counter
from collections.abc import Collection, Sequence
from typing import TYPE_CHECKING

from bnet.errors import QueryError, TooLarge
from bnet.inference import densities
from bnet.inference.engine import Engine
from bnet.inference.hybrid.passes import as_far_as_exact
from bnet.inference.identification import warn_if_unidentified
from bnet.inference.options import AUTO
from bnet.model.dag import Family, require_variables
from bnet.model.evidence import Evidence
from bnet.model.findings import StateObservation, VirtualEvidence
from bnet.model.views import within_radius
from bnet.notation import as_fractions, listing, number_text
from bnet.render import distributions, labels
from bnet.render.colours import BLUE, GREY, INK, ORANGE, PALE_BLUE, PALE_GREEN, PALE_ORANGE, PALE_PINK
from bnet.render.densities import curve_markup
from bnet.render.digraphs import (
    caption_label,
    given_sentences,
    links_not_shown,
    node_ids,
    styled_digraph,
    template_sentences,
)
from bnet.render.edges import edge_attributes, legend
from bnet.render.layouts import MAX_NODES
from bnet.variables import Index, Role, Variable

if TYPE_CHECKING:
    from graphviz import Digraph

_FILLS = {Role.DECISION: PALE_GREEN, Role.UTILITY: PALE_PINK}

# A box around some nodes: the instance of a component, by its name, or a plate, by its index.
_Cluster = str | Index


class Diagram:
    """A drawing of a model's DAG, in which a plate is one node.

    `show` is `structure`, `tables`, `posteriors` or `policy`. By default it is `posteriors` if there is evidence, and
    else `structure`. If `around` names variables, only those within `radius` edges of them are drawn.
    """

    def __init__(
        self, engine: Engine, evidence: Evidence, show: str | None = None, around: Sequence[str] = (), radius: int = 1
    ) -> None:
        self._model = require_variables(engine.model)
        self._evidence = evidence
        self._view = show or ("posteriors" if evidence else "structure")

        self._dag, self._is_influence_diagram = self._model.graph, self._model.is_influence_diagram
        drawn = self._neighbourhood(around, radius) if around else self._model.variables
        self._ids = {name: node for name, node in node_ids(self._model.variables).items() if name in drawn}
        if len(self._ids) > MAX_NODES:
            raise TooLarge(f"a diagram can have {MAX_NODES:,} nodes; draw the part around some variables (--around)")
        self._edges = [
            (parent, child) for parent, child in self._dag.edges if parent in self._ids and child in self._ids
        ]

        # For each node, how many of its variables have a finding or an intervention.
        self._evidence_counts = Counter(
            self._model.declared_name(name) for name in [*evidence.findings, *evidence.interventions]
        )
        self._representatives = {name: self._representative(self._model.variables[name]) for name in self._ids}
        self._posteriors: dict[str, str] = {}
        self._need_a_sampler: Collection[str] = ()
        if self._view == "posteriors":
            self._posteriors, self._need_a_sampler = self._infer_posteriors(engine)
        self._policies: dict[str, str] = {}
        self._value_of_policy = ""
        if self._view == "policy":
            from bnet.render.decisions import policy_markup  # Few diagrams need it.

            self._policies, self._value_of_policy = policy_markup(engine, evidence)

    def dot(self) -> str:
        """Return the diagram in the DOT language."""
        digraph = styled_digraph()
        self._add_nodes(digraph, list(self._ids), depth=0)
        cut = {*self._evidence.interventions, *self._evidence.imposed(self._model)}
        for parent, child in self._edges:
            is_cut = child in cut
            attributes = edge_attributes(self._model, (parent, child), is_cut=is_cut, edge_count=len(self._edges))
            digraph.edge(self._ids[parent], self._ids[child], **attributes)
        if caption := self._caption():
            digraph.attr(label=caption_label(caption))
        return str(digraph.source)

    def _caption(self) -> list[str]:
        """Return the sentences under the diagram, which name the evidence and any templates, and explain the edges."""
        sentences = given_sentences(self._model, self._evidence)
        if self._view == "posteriors" and (decisions := self._evidence.leaves_open(self._model)):
            sentences.append(f"Assuming the best policy for {listing(decisions)}")
        if self._value_of_policy:
            sentences.append(self._value_of_policy)
        return [*sentences, *template_sentences(self._model), *legend(self._model, self._edges)]

    def _neighbourhood(self, names: Sequence[str], radius: int) -> Collection[str]:
        """Return the nodes within `radius` edges of these variables, whichever way the edges point."""
        centres = {self._model.declared_name(name) for name in names}
        if timed := sorted(centres - self._model.variables.keys()):
            raise QueryError(f"'{timed[0]}' belongs to a template; use hmm() to draw it, or the hmm commands")
        return within_radius(self._dag, centres, radius)

    def _representative(self, variable: Variable) -> str:
        """Return the single variable whose numbers a node shows.

        For a plate, it is the first member that is unobserved or, where CPTs are shown, has no CPT of its own.
        """
        if variable.index is None:
            return variable.name
        atypical = self._evidence.findings if self._view == "posteriors" else self._model.families
        typical = (name for name in variable.members() if name not in atypical)
        return next(typical, variable.member(0))

    def _infer_posteriors(self, engine: Engine) -> tuple[dict[str, str], list[str]]:
        """Return the markup for the posterior of each representative that has an exact one, and the others."""
        model, evidence = self._model, self._evidence
        scalars = [name for name in self._representatives.values() if not model.variable(name).dimensions]
        names = [name for name in scalars if model.states(name) or evidence.unobserved([name])]
        warn_if_unidentified(self._model, ([name] for name in names), self._evidence)
        engine, findings = engine.under(self._evidence)

        def markup(targets: Sequence[str]) -> dict[str, str]:
            found = engine.posteriors([name for name in targets if model.states(name)], findings, AUTO)
            bodies = {
                name: labels.bars(model.states(name), as_fractions(values.tolist()), self._colour(name))
                for name, values in found.items()
            }
            for name in filter(found.__contains__, model.utilities):
                outcomes = zip(model.variable(name).domain.numbers, as_fractions(found[name].tolist()), strict=True)
                bodies[name] = labels.lines(
                    [f"expected {number_text(sum(value * share for value, share in outcomes))}"]
                )
            if continuous := [name for name in targets if name not in found]:
                posteriors = densities.posteriors(engine, list(zip(continuous)), findings, AUTO)
                curves = (curve_markup(densities.as_posterior(posterior)) for posterior in posteriors)
                bodies.update(zip(continuous, curves, strict=True))
            return bodies

        return as_far_as_exact(engine.model, names, markup)

    def _colour(self, name: str) -> str:
        return ORANGE if name in self._evidence.findings or name in self._evidence.interventions else BLUE

    def _instances_around(self, name: str) -> list[str]:
        """Return the instances of components that contain a variable, outermost first."""
        parts = name.split(".")
        prefixes = [".".join(parts[:length]) for length in range(1, len(parts))]
        return [prefix for prefix in prefixes if prefix in self._model.instances]

    def _clusters_around(self, name: str) -> list[_Cluster]:
        """Return the boxes around a node, outermost first: its instances, and then its plate."""
        clusters: list[_Cluster] = list(self._instances_around(name))
        index = self._model.variables[name].index
        if index is not None:
            clusters.append(index)
        return clusters

    def _add_nodes(self, digraph: "Digraph", names: Sequence[str], depth: int) -> None:
        """Add nodes that share their outermost `depth` clusters, with a subgraph for each cluster further in."""
        members_of: dict[_Cluster, list[str]] = {}
        for name in names:
            clusters = self._clusters_around(name)
            if len(clusters) == depth:
                self._add_node(digraph, name)
            else:
                members_of.setdefault(clusters[depth], []).append(name)

        for cluster, members in members_of.items():
            # Graphviz draws a box around a subgraph whose name starts with "cluster".
            cluster_id = f"cluster_{self._ids[members[0]]}_{depth}"
            with digraph.subgraph(name=cluster_id, graph_attr=self._cluster_attributes(cluster)) as subgraph:
                self._add_nodes(subgraph, members, depth + 1)

    def _cluster_attributes(self, cluster: _Cluster) -> dict[str, str]:
        """Return the look of a box: solid with its size for a plate, and dashed with its name for an instance."""
        if isinstance(cluster, Index):
            label = labels.text_label([f"{cluster.size:,} ×"])
            return {"label": label, "style": "solid", "color": INK, "labelloc": "b", "labeljust": "r"}
        _, _, instance = cluster.rpartition(".")
        label = labels.text_label([f"{instance}: {self._model.instances[cluster]}"])
        return {"label": label, "style": "rounded,dashed", "color": GREY, "labelloc": "t", "labeljust": "l"}

    def _add_node(self, digraph: "Digraph", name: str) -> None:
        """Add one node, with its title, its notes and the numbers that the view asks for."""
        variable = self._model.variables[name]
        representative = self._representatives[name]
        family = self._model.family(representative)
        body = self._body(representative, family)
        notes = self._notes(variable, family)
        if variable.index and body:
            notes.append(f"for {representative}:")
        label = labels.node_label(self._title(variable), notes, body)
        digraph.node(self._ids[name], label, **self._node_attributes(variable, family, has_body=bool(body)))

    def _title(self, variable: Variable) -> str:
        """Return a node's name, without the prefix that the boxes around it already show."""
        title = variable.name
        if instances := self._instances_around(variable.name):
            title = title.removeprefix(instances[-1] + ".")
        return f"{title}[i]" if variable.index else title

    def _notes(self, variable: Variable, family: Family) -> list[str]:
        """Return the lines of small print under a node's title."""
        notes = []
        if variable.about.label != variable.name:
            notes += textwrap.wrap(variable.about.label, 30, max_lines=3)
        if kind := distributions.kind_text(self._model, variable, family):
            notes.append(kind)
        if evidence := self._evidence_text(variable):
            notes.append(evidence)
        if self._representatives[variable.name] in self._need_a_sampler:
            notes.append("needs a sampler")
        notes += links_not_shown(self._dag, variable.name, self._ids)

        table = distributions.table_of(family)
        if self._view == "tables" and table is not None and table.configurations > labels.MAX_ROWS:
            notes.append(f"first {labels.MAX_ROWS} of {table.configurations:,} rows")
        return notes

    def _evidence_text(self, variable: Variable) -> str:
        """Return what the evidence says about a variable, or "" if it says nothing."""
        name = variable.name
        if variable.index and self._evidence_counts[name]:
            return f"{self._evidence_counts[name]:,} observed"
        verb = "set to" if name in self._evidence.interventions or variable.role is Role.DECISION else "observed:"
        match self._evidence.settings.get(name) or self._evidence.findings.get(name):
            case None:
                return ""
            case VirtualEvidence():
                return "likelihood given"
            case StateObservation(state=state):
                return f"{verb} {variable.states[state]}"
            case observation:
                return f"{verb} {observation.text}"

    def _body(self, name: str, family: Family) -> str:
        """Return the markup for a single variable's posterior or CPD, or "" if the view shows neither."""
        if name in self._posteriors:
            return self._posteriors[name]
        if name in self._policies:
            return self._policies[name]
        if self._view != "tables":
            return ""
        if distributions.table_of(family) is not None:
            cells = distributions.table_cells(self._model, name, labels.MAX_ROWS)
            return labels.table(cells, len(family.parents))
        lines = distributions.definition_lines(self._model, name)
        shown = [" ".join(line.split()) for line in lines[: labels.MAX_ROWS]]
        if len(lines) > labels.MAX_ROWS:
            shown.append("...")
        return labels.lines(shown)

    def _node_attributes(self, variable: Variable, family: Family, *, has_body: bool) -> dict[str, str]:
        """Return the fill and outline that mark evidence, decisions, utilities, gates and continuous variables."""
        if self._evidence_counts[variable.name]:
            attributes = {"fillcolor": PALE_ORANGE, "penwidth": "2.5"}
        else:
            attributes = {"fillcolor": _FILLS.get(variable.role, "white" if has_body else PALE_BLUE)}

        if variable.role is Role.DECISION:
            attributes.update(style="filled")
        elif variable.role is Role.UTILITY:
            # A diamond around a table would be mostly corners.
            is_large = has_body and (self._view == "tables" or not variable.is_discrete)
            attributes.update(shape="octagon" if is_large else "diamond", style="filled", margin="0")
        elif distributions.is_gate(family):
            if has_body:
                attributes.update(style="filled,diagonals", margin="0.2,0.08")
            else:
                attributes.update(shape="hexagon", style="filled", margin="0.02,0")
        else:
            if self._is_influence_diagram and not has_body:
                attributes.update(shape="ellipse", style="filled", margin="0.02,0")
            if not variable.states:
                attributes.update(peripheries="2")
        return attributes
