"""The paths between two variables, each with the reason why the evidence blocks it or leaves it open."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import networkx as nx

from bnet.errors import TooLarge
from bnet.inference.separation import graph_under, open_path, trail_word
from bnet.model.dag import Model
from bnet.model.findings import is_observed
from bnet.model.queries import Independent

MAX_PATHS = 12
# Finding the next path takes a search for each variable on the last one, so their total is limited too.
_MOST_VARIABLES_ON_PATHS = 300
_MOST_VARIABLES_SEARCHED = 10_000
_NAMED_AT_EACH_END, _MOST_REASONS = 10, 3


class Junction(NamedTuple):
    """What a path does at one of its inner variables: it forms a `chain`, a `fork` or a `collider`.

    For an open collider, `opened_by` is a directed path from it to the nearest finding, and is otherwise empty.
    """

    variable: str
    kind: str
    blocks: bool
    opened_by: Sequence[str] = ()


class Path(NamedTuple):
    """The variables of a path from one end to the other, and what it does at each of the inner ones."""

    variables: Sequence[str]
    junctions: Sequence[Junction]

    @property
    def is_open(self) -> bool:
        return not any(junction.blocks for junction in self.junctions)

    @property
    def status(self) -> str:
        return "open" if self.is_open else "blocked"


class Paths:
    """The shortest paths of a d-separation query, by Yen's algorithm. If any path at all is open, so is one of these.

    Attributes:
        model, findings: Those that `graph_under` gives.
        graph: The DAG of single variables that was searched.
        is_ancestral: Whether that has only the query's variables and their ancestors, as it does where the model is
            large or has no end. A path through any other variable is blocked at a collider.
        are_all: Whether `paths` has every path in it.
    """

    def __init__(self, model: Model, query: Independent) -> None:
        witness = open_path(model, query)
        self.model, self.findings = graph_under(model, query)
        self._set = query.evidence.interventions
        named = [*query.targets, *self.findings]
        is_timed = any(self.model.declared_name(name) in model.template_variables for name in named)
        self.is_ancestral = is_timed or len(model.names) > _MOST_VARIABLES_SEARCHED
        self.graph = self.model.ancestral_graph(named if self.is_ancestral else [*model.names, *named])
        if len(self.graph) > _MOST_VARIABLES_SEARCHED:
            raise TooLarge(
                f"paths are traced among {_MOST_VARIABLES_SEARCHED:,} variables, and these have {len(self.graph):,} "
                "ancestors; independent(...) on its own still gives the verdict"
            )
        self._next_towards_finding = self._ways_to_findings()
        found, self.are_all = self._shortest(query.first, query.second)
        self.paths = list(map(self._judged, found))
        if witness and not any(path.is_open for path in self.paths):
            self.paths[MAX_PATHS - 1 :] = [self._judged(witness.variables)]

    def text(self, path: Path, right: str = "->", left: str = "<-") -> str:
        """Return a path with these signs for its arrows. A long one loses its middle."""
        words = [self._word(path.variables[0])]
        for before, name in pairwise(path.variables):
            words.append(f"{right if self.graph.has_edge(before, name) else left} {self._word(name)}")
        if len(words) > 2 * _NAMED_AT_EACH_END:
            words[_NAMED_AT_EACH_END:-_NAMED_AT_EACH_END] = ["..."]
        return " ".join(words)

    def reasons(self, path: Path) -> list[str]:
        """Return why a path is blocked at each place where it is, or else why it is open at each of its colliders."""
        if path.is_open:
            reasons = [self._why_open(junction) for junction in path.junctions if junction.kind == "collider"]
        else:
            reasons = [self._why_blocked(junction) for junction in path.junctions if junction.blocks]
        if len(reasons) > _MOST_REASONS:
            reasons[_MOST_REASONS:] = [f"and {len(reasons) - _MOST_REASONS:,} more"]
        return reasons or ["it has no collider, and nothing on it is observed" if path.junctions else "it is one arrow"]

    def omissions(self) -> list[str]:
        """Return a sentence for each way in which the list of paths falls short of them all."""
        sentences = []
        if not self.are_all:
            sentences.append(
                f"Only the shortest paths are listed, at most {MAX_PATHS}, with an open one if any is open."
            )
        if self.is_ancestral:
            sentences.append("Paths beyond the ancestors of these variables are left out, since colliders block them.")
        return sentences

    def _word(self, name: str) -> str:
        return trail_word(self.model, name)

    def _why_blocked(self, junction: Junction) -> str:
        label = self._word(junction.variable)
        if junction.kind == "collider":
            return f"the collider {label} is not observed, nor is a descendant"
        return f"{label} is {'set' if junction.variable in self._set else 'observed'}, in a {junction.kind}"

    def _why_open(self, junction: Junction) -> str:
        collider, opener = junction.variable, junction.opened_by[-1]
        is_seen = is_observed(self.findings[opener])
        if opener == collider:
            return f"the collider {self._word(collider)} {'is observed' if is_seen else 'has a likelihood'}"
        descendant = "the observed descendant" if is_seen else "a likelihood on its descendant"
        return f"the collider {self._word(collider)} has {descendant} {self._word(opener)}"

    def _shortest(self, first: str, second: str) -> tuple[list[list[str]], bool]:
        """Return the shortest paths whichever way the arrows point, and whether there are no others."""
        skeleton: nx.Graph[str] = nx.Graph(self.graph.edges)
        skeleton.add_nodes_from([first, second])
        found: list[list[str]] = []
        if not nx.has_path(skeleton, first, second):
            return found, True
        for path in nx.shortest_simple_paths(skeleton, first, second):
            if len(found) == MAX_PATHS:
                return found, False
            found.append(path)
            if sum(map(len, found)) > _MOST_VARIABLES_ON_PATHS:
                return found, False
        return found, True

    def _ways_to_findings(self) -> dict[str, str]:
        """Return, for each finding and each ancestor of one, the next variable on a shortest way down to a finding."""
        following = {name: name for name in self.findings}
        waiting = list(following)
        for name in waiting:
            for parent in self.graph.predecessors(name):
                if parent not in following:
                    following[parent] = name
                    waiting.append(parent)
        return following

    def _judged(self, variables: Sequence[str]) -> Path:
        triples = zip(variables, variables[1:], variables[2:], strict=False)
        return Path(variables, [self._junction(*triple) for triple in triples])

    def _junction(self, before: str, name: str, after: str) -> Junction:
        arrows_in = sum(self.graph.has_edge(neighbour, name) for neighbour in (before, after))
        if arrows_in < 2:
            return Junction(name, "chain" if arrows_in else "fork", blocks=is_observed(self.findings.get(name)))
        if name not in self._next_towards_finding:
            return Junction(name, "collider", blocks=True)
        way = [name]
        while way[-1] not in self.findings:
            way.append(self._next_towards_finding[way[-1]])
        return Junction(name, "collider", blocks=False, opened_by=way)
