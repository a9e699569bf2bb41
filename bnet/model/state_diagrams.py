"""State diagrams, whose states may be diagrams themselves, and their flattening into one chain of states."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import networkx as nx

from bnet.cpds.base import Replacements
from bnet.cpds.sparse import BOUNDARY, Choice, Entry, Path
from bnet.errors import ModelError
from bnet.variables import Variable

STATE, SYMBOL = "State", "Symbol"
INITIAL_STATE = f"{STATE}[0]"
# As a source, None is `start`; as a target, it is `end`.
DiagramState = str | None
MAX_STATES, MAX_PATHS = 1_000_000, 5_000_000

# One end of a path: an emitting state, and the entries used between it and the border of a state of the diagram.
_PathEnd = tuple[int, tuple[Entry, ...]]


class FlatDiagram(NamedTuple):
    """A diagram without parts or silent states: the name and emission of each state, and the paths between them."""

    names: list[str]
    emissions: list[Choice]
    paths: list[Path]


@dataclass(frozen=True, eq=False)
class StateDiagram:
    """Each state has `transitions`, and either has `emissions` or is one of the `parts`. `symbol` is what they emit."""

    name: str
    symbol: Variable
    transitions: Mapping[DiagramState, Choice]
    emissions: Mapping[str, Choice]
    parts: Mapping[str, "StateDiagram"] = field(default_factory=dict)

    @cached_property
    def has_end(self) -> bool:
        return any(None in choice.outcomes for choice in self.transitions.values())

    @cached_property
    def size(self) -> int:
        """The number of emitting states, with those of the parts."""
        return len(self.emissions) + sum(part.size for part in self.parts.values())

    @cached_property
    def nested(self) -> list["StateDiagram"]:
        """Each diagram that this one uses, after those that it uses in turn, and last this one."""
        used = dict.fromkeys(diagram for part in self.parts.values() for diagram in part.nested)
        return [*used, self]

    @cached_property
    def variables(self) -> dict[str, Variable]:
        return {STATE: Variable.discrete(STATE, self.flat.names), SYMBOL: self.symbol}

    @cached_property
    def flat(self) -> FlatDiagram:
        """The same diagram with its parts written out and its silent states removed."""
        if self.size > MAX_STATES:
            raise ModelError(f"'{self.name}' has over {MAX_STATES:,} states")
        return _Flattening(self).flat

    def choices(self) -> Iterator[Choice]:
        """Yield its own transitions and emissions, without those of its parts."""
        yield from self.transitions.values()
        yield from self.emissions.values()

    def with_parameters(
        self, new: Replacements, done: dict["StateDiagram", "StateDiagram"] | None = None
    ) -> "StateDiagram":
        """Return the diagram with other numbers. Calls that share `done` keep sharing their parts."""
        if done is None:
            done = {}
        for old in self.nested:
            if old not in done:
                done[old] = replace(
                    old,
                    transitions={state: choice.with_parameters(new) for state, choice in old.transitions.items()},
                    emissions={state: choice.with_parameters(new) for state, choice in old.emissions.items()},
                    parts={state: done[part] for state, part in old.parts.items()},
                )
        return done[self]


class _Flattening:
    """Numbers the emitting states, and finds each path between two of them by removing the silent states between."""

    def __init__(self, diagram: StateDiagram) -> None:
        self._diagram = diagram
        self.flat = FlatDiagram([], [], [])
        # For each state of the diagram: where entering it leads, and from where it can be left.
        self._arrivals: dict[DiagramState, list[_PathEnd]] = {None: [(BOUNDARY, ())]}
        self._departures: dict[DiagramState, list[_PathEnd]] = {None: [(BOUNDARY, ())]}
        # For each part that can be passed without emitting, the ways to do so.
        self._passages: dict[str, list[_PathEnd]] = {}
        for state in diagram.transitions:
            if state is not None:
                self._add_state(state)
        for state in self._passable_states():
            onward = self._paths_from(state, self._passages[state])
            self._arrivals[state] += [(target, entries) for _, target, entries in onward]
        for state in diagram.transitions:
            self.flat.paths.extend(self._paths_from(state, self._departures[state]))

    def _add_state(self, state: str) -> None:
        if state in self._diagram.parts:
            inner = self._diagram.parts[state].flat
            names = [f"{state}.{name}" for name in inner.names]
        else:
            names = [state]
            inner = FlatDiagram(names, [self._diagram.emissions[state]], [(BOUNDARY, 0, ()), (0, BOUNDARY, ())])
        offset = len(self.flat.names)
        self.flat.names.extend(names)
        self.flat.emissions.extend(inner.emissions)
        self._arrivals[state], self._departures[state] = [], []
        for source, target, entries in inner.paths:
            if source == BOUNDARY and target == BOUNDARY:
                self._passages.setdefault(state, []).append((BOUNDARY, entries))
            elif source == BOUNDARY:
                self._arrivals[state].append((offset + target, entries))
            elif target == BOUNDARY:
                self._departures[state].append((offset + source, entries))
            else:
                self.flat.paths.append((offset + source, offset + target, entries))
        self._require_few(len(self.flat.paths))

    def _passable_states(self) -> list[str]:
        """Return the parts that can be passed without emitting, each after those that it leads to."""
        if not self._passages:
            return []
        graph: nx.DiGraph[str] = nx.DiGraph()
        graph.add_nodes_from(self._passages)
        for state in self._passages:
            targets = self._diagram.transitions[state].outcomes
            graph.add_edges_from((state, target) for target in targets if target and target in self._passages)
        if not nx.is_directed_acyclic_graph(graph):
            states = [edge[0] for edge in nx.find_cycle(graph)]
            loop = " -> ".join([*states, states[0]])
            raise ModelError(f"'{self._diagram.name}' can go round without emitting: {loop}")
        return list(nx.topological_sort(graph))[::-1]

    def _paths_from(self, state: DiagramState, departures: Sequence[_PathEnd]) -> list[Path]:
        """Return the paths that leave a state in one of these ways, and go on to the next emitting state."""
        parameters, targets = self._diagram.transitions[state]
        arrival_count = sum(len(self._arrivals[target]) for target in targets)
        self._require_few(len(self.flat.paths) + len(departures) * arrival_count)
        return [
            (source, reached, (*leaving, (parameters, position), *entering))
            for source, leaving in departures
            for position, target in enumerate(targets)
            for reached, entering in self._arrivals[target]
        ]

    def _require_few(self, paths: int) -> None:
        if paths > MAX_PATHS:
            raise ModelError(f"'{self._diagram.name}' has over {MAX_PATHS:,} transitions")
