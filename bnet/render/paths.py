"""The diagram of a d-separation query: the DAG with its open and blocked paths, above a table that explains each."""

from collections.abc import Collection, Sequence
from itertools import pairwise

from bnet.analysis.independence import judge
from bnet.analysis.paths import Path, Paths
from bnet.errors import TooLarge
from bnet.inference.engine import Engine
from bnet.model.findings import is_observed
from bnet.model.queries import Independent
from bnet.model.views import within_radius
from bnet.notation import counted, listing
from bnet.render import labels
from bnet.render.colours import BLUE, GREY, INK, LIGHT_GREY, PALE_BLUE, PALE_ORANGE, VERMILION
from bnet.render.digraphs import node_ids, styled_digraph
from bnet.render.layouts import MAX_NODES

# In a larger model, only the variables that the listed paths depend on are drawn.
_MOST_DRAWN_WHOLE = 30

_OPEN = {"color": BLUE, "penwidth": "3"}
_BLOCKED = {"color": VERMILION, "penwidth": "1.5", "style": "dashed"}
_OPENING = {"color": BLUE, "penwidth": "2", "style": "dotted"}
_OTHER = {"color": LIGHT_GREY}
_KEYS = [
    (_OPEN, "Bold: on an open path."),
    (_BLOCKED, "Dashed: only on blocked paths."),
    (_OPENING, "Dotted: from a collider to what opens it."),
]


class PathDiagram:
    """A drawing of the paths between two variables. `around` adds those within `radius` edges of some others."""

    def __init__(self, engine: Engine, query: Independent, around: Sequence[str], radius: int) -> None:
        self._query, self._found = query, Paths(engine.model, query)
        self._model, self._graph = self._found.model, self._found.graph
        self._judgement = judge(engine, query)
        paths = self._found.paths
        self._junctions = [junction for path in paths for junction in path.junctions]
        # The colliders that matter are those of the open paths.
        self._opened = [each for path in paths if path.is_open for each in path.junctions if each.opened_by]
        drawn = self._drawn(self._model.members(around), radius)
        if len(drawn) > MAX_NODES:
            raise TooLarge(f"a diagram can have {MAX_NODES:,} nodes, and these paths need {len(drawn):,}")
        self._ids = node_ids(name for name in self._graph if name in drawn)

    def dot(self) -> str:
        """Return the diagram in the DOT language."""
        digraph = styled_digraph()
        notes = self._notes()
        on_paths = {name for path in self._found.paths for name in path.variables}
        for name, node in self._ids.items():
            label = labels.node_label(self._model.label(name), list(notes.get(name, ())))
            digraph.node(node, label, **self._node_attributes(name, is_on_path=name in on_paths))
        looks = self._edge_looks()
        for parent, child in self._graph.subgraph(self._ids).edges:
            digraph.edge(self._ids[parent], self._ids[child], **looks.get(frozenset([parent, child]), _OTHER))
        rows = [self._row(path) for path in self._found.paths]
        digraph.attr(
            label=labels.explained_table(self._verdict(), rows, self._footnotes(looks.values())), fontcolor=INK
        )
        return str(digraph.source)

    def _drawn(self, around: Sequence[str], radius: int) -> Collection[str]:
        if not around and len(self._graph) <= _MOST_DRAWN_WHOLE:
            return self._graph.nodes
        drawn = {*self._query.targets, *(name for path in self._found.paths for name in path.variables)}
        drawn.update(name for junction in self._opened for name in junction.opened_by)
        return drawn | within_radius(self._graph, [name for name in around if name in self._graph], radius)

    def _notes(self) -> dict[str, dict[str, None]]:
        """Return the small print of each node: what is known of it, and what it does to paths."""
        notes: dict[str, dict[str, None]] = {}
        for name, finding in self._found.findings.items():
            known = "observed" if is_observed(finding) else "likelihood given"
            notes[name] = {"set" if name in self._query.evidence.interventions else known: None}
        for junction in self._junctions:
            if junction.blocks:
                notes.setdefault(junction.variable, {})[f"× blocks as a {junction.kind}"] = None
        for junction in self._opened:
            notes.setdefault(junction.variable, {})["open collider"] = None
        return notes

    def _node_attributes(self, name: str, *, is_on_path: bool) -> dict[str, str]:
        if name in self._query.targets:
            return {"shape": "ellipse", "style": "filled", "fillcolor": PALE_BLUE, "penwidth": "2", "margin": "0.04,0"}
        if name in self._found.findings:
            return {"fillcolor": PALE_ORANGE, "penwidth": "2.5"}
        return {"fillcolor": "white"} if is_on_path else {"fillcolor": "white", "color": LIGHT_GREY, "fontcolor": GREY}

    def _edge_looks(self) -> dict[frozenset[str], dict[str, str]]:
        """Return the look of each edge that matters. One that is on both kinds of path is drawn as open."""
        blocked = [(path.variables, _BLOCKED) for path in self._found.paths if not path.is_open]
        opening = [(junction.opened_by, _OPENING) for junction in self._opened]
        open_ = [(path.variables, _OPEN) for path in self._found.paths if path.is_open]
        return {frozenset(edge): look for names, look in [*blocked, *opening, *open_] for edge in pairwise(names)}

    def _verdict(self) -> list[str]:
        conditions = listing(map(self._condition, self._found.findings), 12)
        given = f" given {conditions}" if conditions else ""
        pair = f"{self._query.first} and {self._query.second}"
        if any(path.is_open for path in self._found.paths):
            return [*labels.wrapped(f"{pair} are not d-separated{given},", 80), "so they may be dependent"]
        return [*labels.wrapped(f"{pair} are d-separated{given},", 80), "so they are independent"]

    def _condition(self, name: str) -> str:
        """Return a variable that is given without its state, on which d-separation does not depend."""
        if name in self._query.evidence.interventions:
            return f"do({name})"
        return self._model.label(name) if is_observed(self._found.findings[name]) else f"a likelihood on {name}"

    def _row(self, path: Path) -> list[list[str]]:
        """Return the lines of each cell of a path's row: whether it is open, its variables, and why."""
        variables = labels.wrapped(self._found.text(path, "→", "←"), 60)
        return [[path.status], variables, self._found.reasons(path)]

    def _footnotes(self, looks: Collection[dict[str, str]]) -> list[str]:
        """Return the sentences that explain the edges, and say what is left out."""
        keys = [key for look, key in _KEYS if look in looks]
        sentences = [" ".join(keys) or "No path joins them.", *self._found.omissions()]
        if hidden := len(self._graph) - len(self._ids):
            sentences.append(f"Not drawn: {counted(hidden, 'other variable')}.")
        if self._query.evidence.interventions or self._query.evidence.imposed(self._model):
            sentences.append("The arrows into a variable that is set are cut.")
        if self._query.evidence.leaves_open(self._model):
            sentences.append("A decision has an arrow from all that is known when it is made.")
        if reason := self._judgement.reason:
            sentences.append(f"A joint table is drawn as a chain of conditionals. The answer is: {reason}.")
        return [line for sentence in sentences for line in labels.wrapped(sentence, 100)]
