"""A model as a DOT graph: its structure alone, with its tables, or with posteriors."""

import textwrap
from collections import Counter
from collections.abc import Iterator, Sequence
from fractions import Fraction

from bnet.errors import QueryError, TooLarge, did_you_mean
from bnet.inference.engine import Engine
from bnet.inference.options import AUTO
from bnet.language.printer import causes
from bnet.model.blocks import is_unlearned
from bnet.model.dag import Family, require_variables
from bnet.model.densities import DensityCPD
from bnet.model.events import And, Or
from bnet.model.evidence import Evidence
from bnet.model.gates import DeterministicCPD
from bnet.model.noisy import NoisyMaxCPD
from bnet.model.tables import TabularCPD
from bnet.notation import as_fractions, counted, listing
from bnet.render import labels
from bnet.render.labels import BLUE, GREY, INK, ORANGE, PALE_BLUE, PALE_ORANGE
from bnet.render.text import table_cells
from bnet.variables import Index, Variable

VIEWS = ("structure", "tables", "posteriors")
MAX_NODES = 2000
STYLE = (
    f'graph [fontname="Helvetica" fontsize=11 fontcolor="{GREY}" pad=0.15 nodesep=0.35 ranksep=0.45]',
    f'node [fontname="Helvetica" fontsize=11 color="{INK}"]',
    'node [shape=box style="rounded,filled" margin="0.1,0.05" height=0.4]',
    f'edge [fontname="Helvetica" fontsize=9 color="{INK}" arrowsize=0.75]',
)

# The boxes around a node, outermost first: instances of components, and then perhaps a plate.
_Boxes = tuple[str | Index, ...]


class Diagram:
    def __init__(
        self, engine: Engine, given: Evidence, show: str | None = None, around: Sequence[str] = (), radius: int = 1
    ) -> None:
        self.model, self.given = require_variables(engine.model), given
        self.view = show or ("posteriors" if given else "structure")
        if self.view not in VIEWS:
            raise QueryError(f"a diagram can show {listing(VIEWS)}, but not '{show}'{did_you_mean(self.view, VIEWS)}")
        self.graph = self.model.graph()
        near = self._neighbourhood(around, radius) if around else self.model.variables
        self.nodes = {name: f"n{number}" for number, name in enumerate(self.model.variables) if name in near}
        if len(self.nodes) > MAX_NODES:
            raise TooLarge(f"a diagram can have {MAX_NODES:,} nodes; draw the part around some variables")
        self.observed = Counter(map(self.model.declared_name, [*given.findings, *given.interventions]))
        self.examples = {name: self._example(self.model.variables[name]) for name in self.nodes}
        self.posteriors = self._posteriors(engine) if self.view == "posteriors" else {}

    def dot(self) -> str:
        caption = textwrap.wrap("Given " + listing(self.given.texts(self.model), 12), 90) if self.given else []
        lines = [
            *STYLE,
            *self._boxed([(self._boxes(name), name) for name in self.nodes]),
            *self._edges(),
            *([f"label=<<br/>{'<br/>'.join(map(labels.escaped, caption))}>"] if caption else []),
        ]
        return "digraph {\n" + "".join(f"  {line}\n" for line in lines) + "}\n"

    def _neighbourhood(self, names: Sequence[str], radius: int) -> set[str]:
        import networkx as nx

        if radius < 0:
            raise QueryError("the radius cannot be negative")
        centres = set(map(self.model.declared_name, names))
        return set(nx.multi_source_dijkstra_path_length(self.graph.to_undirected(), centres, cutoff=radius))

    def _example(self, variable: Variable) -> str:
        """The single variable whose numbers a node shows: for a plate, an ordinary, unobserved member."""
        if variable.index is None:
            return variable.name
        if self.view == "posteriors":
            ordinary = (name for name in variable.members() if name not in self.given.findings)
        else:
            ordinary = (name for name in variable.members() if name not in self.model.families)
        return next(ordinary, variable.member(0))

    def _posteriors(self, engine: Engine) -> dict[str, list[Fraction]]:
        engine, findings = engine.under(self.given)
        names = [name for name in self.examples.values() if self.model.states(name)]
        posteriors = engine.posteriors(names, findings, AUTO)
        return {name: as_fractions(values.tolist()) for name, values in posteriors.items()}

    def _boxes(self, name: str) -> _Boxes:
        parts, index = name.split("."), self.model.variables[name].index
        prefixes = [".".join(parts[:length]) for length in range(1, len(parts))]
        return (*(prefix for prefix in prefixes if prefix in self.model.instances), *filter(None, [index]))

    def _boxed(self, nodes: Sequence[tuple[_Boxes, str]], depth: int = 0) -> Iterator[str]:
        groups: dict[str | Index, list[tuple[_Boxes, str]]] = {}
        for boxes, name in nodes:
            if len(boxes) == depth:
                yield self._node(name, boxes)
            else:
                groups.setdefault(boxes[depth], []).append((boxes, name))
        for box, members in groups.items():
            if isinstance(box, Index):
                title, style = f"{box.size:,} ×", f'style=solid color="{INK}" labelloc=b labeljust=r'
            else:
                title = f"{box.rpartition('.')[2]}: {self.model.instances[box]}"
                style = f'style="rounded,dashed" color="{GREY}" labelloc=t labeljust=l'
            yield f"subgraph cluster_{self.nodes[members[0][1]]}_{depth} {{"
            yield f"  graph [label=<{labels.escaped(title)}> {style}]"
            yield from ("  " + line for line in self._boxed(members, depth + 1))
            yield "}"

    def _node(self, name: str, boxes: _Boxes) -> str:
        variable, example = self.model.variables[name], self.examples[name]
        family = self.model.family(example)
        instances = [box for box in boxes if isinstance(box, str)]
        title = (name[len(instances[-1]) + 1 :] if instances else name) + ("[i]" if variable.index else "")
        label = textwrap.wrap(variable.about.label * (variable.about.label != name), 30, max_lines=3)
        notes = [note for note in (*label, _kind(family), self._status(variable), self._beyond(name)) if note]
        body = ""
        if example in self.posteriors:
            colour = ORANGE if example in self.given.findings or example in self.given.interventions else BLUE
            body = labels.bars(variable.states, self.posteriors[example], colour)
        elif self.view == "tables":
            body = self._table(example, family, notes)
        if variable.index and body:
            notes.append(f"for {example}:")
        fill = PALE_ORANGE if self.observed[name] else "white" if body else PALE_BLUE
        style = f'fillcolor="{fill}"' + (" penwidth=2.5" if self.observed[name] else "")
        if isinstance(family.distribution, DeterministicCPD):
            style += (
                ' style="filled,diagonals" margin="0.2,0.08"' if body else ' shape=hexagon style=filled margin="0.02,0"'
            )
        elif not variable.states:
            style += " peripheries=2"
        return f"{self.nodes[name]} [label={labels.label(title, notes, body)} {style}]"

    def _table(self, name: str, family: Family, notes: list[str]) -> str:
        if isinstance(family.distribution, TabularCPD | DensityCPD):
            if (rows := len(family.distribution.row_of)) > labels.MAX_ROWS:
                notes.append(f"first {labels.MAX_ROWS} of {rows:,} rows")
            return labels.grid(table_cells(self.model, name, labels.MAX_ROWS), len(family.parents))
        if isinstance(family.distribution, NoisyMaxCPD):
            lines = causes(self.model, name, family)
        else:
            assert family.span
            lines = textwrap.wrap("= " + (family.body or family.span).text.partition("=")[2].strip(), 30)
        shown = [" ".join(line.split()) for line in lines[: labels.MAX_ROWS]] + ["..."][: len(lines) > labels.MAX_ROWS]
        return "<br/>".join(map(labels.escaped, shown))

    def _status(self, variable: Variable) -> str:
        finding = self.given.findings.get(variable.name)
        if variable.index and self.observed[variable.name]:
            return f"{self.observed[variable.name]:,} observed"
        if variable.name in self.given.interventions:
            return f"set to {variable.states[self.given.interventions[variable.name]]}"
        if isinstance(finding, tuple):
            return "likelihood given"
        if finding is None:
            return ""
        return f"observed: {variable.states[finding] if isinstance(finding, int) else finding}"

    def _beyond(self, name: str) -> str:
        neighbours = {*self.graph.predecessors(name), *self.graph.successors(name)}
        hidden = len(neighbours - self.nodes.keys())
        return f"{counted(hidden, 'link')} not shown" if hidden else ""

    def _edges(self) -> Iterator[str]:
        for parent, child in self.graph.edges:
            if parent in self.nodes and child in self.nodes:
                lag = self.graph.edges[parent, child]["lag"]
                style = f' [label=" i-{lag}"]' if lag else ""
                if child in self.given.interventions:
                    style = f' [style=dashed color="{GREY}" arrowhead=tee]'
                yield f"{self.nodes[parent]} -> {self.nodes[child]}{style}"


def _kind(family: Family) -> str:
    if is_unlearned(family.distribution):
        return "to be learned"
    match family.distribution:
        case DeterministicCPD(event=event):
            return "AND gate" if isinstance(event, And) else "OR gate" if isinstance(event, Or) else "gate"
        case NoisyMaxCPD(weakest_first=states):
            return "noisy-OR" if len(states) == 2 else "noisy-MAX"
        case DensityCPD():
            return "continuous"
        case _:
            return "joint table" if family.joint_with else ""
