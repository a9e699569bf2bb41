"""Builds the binary decision diagram of a circuit of gates, within a budget.

A few orders of the variables each get a short trial, and the one that comes furthest gets the rest of the budget.
Whenever the diagram has doubled, sifting improves the order.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from bnet.arrays import Array, sums_before
from bnet.graph.gate_orders import depth_first_orders
from bnet.graph.gates import FALSE, TRUE
from bnet.inference.exact.diagram_budget import STEPS_IN_A_CALL, Budget, OverMemory
from bnet.kernels import diagrams, sifting
from bnet.kernels.diagrams import DEPTH, FULL, LEFT, LEVEL, RESULT, RIGHT, STEPS, UNFINISHED, USED, Store

# Rough timings. A step is slower in a large diagram, which does not fit in the processor's caches.
_SECONDS_PER_CONJUNCTION_STEP = 2.5e-7
_SECONDS_PER_SIFTING_STEP, _SECONDS_PER_LARGE_SIFTING_STEP = 1.2e-8, 3e-8
_LARGE_SIZE = 300_000
_SECONDS_OF_A_TRIAL = 2.5
# Sifting may take this long, and as long again as the conjunctions have. In a trial it gets less.
_SECONDS_SIFTING, _SECONDS_SIFTING_IN_A_TRIAL = 8.0, 1.0
# A diagram is not sifted until it has so many nodes, and so many for each variable.
_LEAST_SIZE_TO_SIFT, _LEAST_WIDTH_TO_SIFT = 10_000, 20

_FIRST_CAPACITY = 2**14
# Edges are int32.
_MOST_NODES = 2**30 - 1
# These cover a node, its share of the tables, and its copy while garbage is collected.
_BYTES_PER_NODE, _BYTES_PER_NODE_IN_SIFTING = 40, 32 + 28 * sifting.ROOM


class Diagram(NamedTuple):
    """The diagram of some literals.

    Attributes:
        nodes: (nodes, 4) The nodes as `kernels.diagrams` lays them out, sorted by level, the lowest first.
        basic_events: The circuit's node of the basic event at each level.
        edges: The edge of each literal.
    """

    nodes: Array
    basic_events: list[int]
    edges: list[int]


class _Progress(NamedTuple):
    """How far an attempt has come: the `conjunctions` that are done, and the estimated `seconds` that they took."""

    conjunctions: int
    seconds: float


def build_diagram(inputs: Mapping[int, list[int]], roots: Sequence[int], budget: Budget) -> Diagram:
    """Return the diagram of some literals of a circuit, or raise `OverBudget`."""
    gates: dict[int, list[int]] = {}
    trials: list[tuple[_Progress, list[int]]] = []
    for order in depth_first_orders(inputs, roots):
        # All trials take the gates in the same order, so that their progress can be compared.
        gates = gates or {node: inputs[node] for node in order if node in inputs}
        basic_events = [node for node in order if node not in inputs]
        builder = _Builder(basic_events, budget, _SECONDS_SIFTING_IN_A_TRIAL)
        with budget.trial(_SECONDS_OF_A_TRIAL):
            return builder.build(gates, roots)
        trials.append((builder.progress, basic_events))
        del builder
    _, basic_events = max(trials, key=lambda trial: (trial[0].conjunctions, -trial[0].seconds))
    return _Builder(basic_events, budget, _SECONDS_SIFTING).build(gates, roots)


class _Builder:
    """One attempt at a diagram, which starts with the basic events in the given order."""

    def __init__(self, basic_events: Sequence[int], budget: Budget, seconds_sifting: float) -> None:
        self.progress = _Progress(0, 0.0)
        self._basic_events = np.array(basic_events, np.int32)
        self._budget, self._start = budget, budget.seconds
        self._seconds_left_to_sift = seconds_sifting
        self._size_to_sift = max(_LEAST_SIZE_TO_SIFT, _LEAST_WIDTH_TO_SIFT * len(basic_events))
        # The edge of each node of the circuit that is still needed.
        self._edges = {0: TRUE} | {node: 2 * place + 1 for place, node in enumerate(basic_events, 1)}

    def build(self, gates: Mapping[int, list[int]], roots: Sequence[int]) -> Diagram:
        """Return the diagram of the roots, from those of the gates in turn, or raise `OverBudget`."""
        count = len(self._basic_events)
        first_nodes = [(count, TRUE, TRUE, 0), *((level, TRUE, FALSE, 0) for level in range(count))]
        self._open_store(np.array(first_nodes, np.int32), _FIRST_CAPACITY)
        readers_left = Counter(literal >> 1 for literals in (roots, *gates.values()) for literal in literals)
        for gate, literals in gates.items():
            self._add_gate(gate, literals)
            for literal in literals:
                readers_left[literal >> 1] -= 1
                if not readers_left[literal >> 1]:
                    del self._edges[literal >> 1]
        nodes, _ = self._close_store([])
        return Diagram(nodes, self._basic_events.tolist(), [self._edge(root) for root in roots])

    def _edge(self, literal: int) -> int:
        return self._edges[literal >> 1] ^ (literal & 1)

    def _add_gate(self, gate: int, literals: Sequence[int]) -> None:
        """Conjoin the inputs, the lowest first, so that each mostly adds nodes on top of those before."""
        self._edges[gate] = TRUE
        for literal in sorted(literals, key=lambda each: -self._store.nodes[self._edge(each) >> 1, LEVEL]):
            while (edge := self._conjunction(self._edges[gate], self._edge(literal))) == FULL:
                self._make_room()
            self._edges[gate] = edge
            self.progress = _Progress(self.progress.conjunctions + 1, self._budget.seconds - self._start)

    def _conjunction(self, left: int, right: int) -> int:
        """Return the conjunction of two edges, or FULL."""
        store, edge = self._store, UNFINISHED
        store.stack[0, LEFT], store.stack[0, RIGHT], store.counters[DEPTH] = left, right, 0
        while edge == UNFINISHED:
            edge = diagrams.conjoin(store, STEPS_IN_A_CALL)
            steps = int(store.counters[STEPS])
            self._seconds_left_to_sift += steps * _SECONDS_PER_CONJUNCTION_STEP
            self._budget.spend(steps, _SECONDS_PER_CONJUNCTION_STEP)
        return edge

    def _make_room(self) -> None:
        """Collect the garbage, sift if that is due, and grow. The conjunction under way must then begin again."""
        capacity = len(self._store.nodes)
        # Its finished parts are kept, so that sifting suits the result too.
        parts = self._store.stack[: self._store.counters[DEPTH], RESULT].tolist()
        nodes, roots = self._close_store([edge for edge in parts if edge != UNFINISHED])
        fits = len(nodes) * _BYTES_PER_NODE_IN_SIFTING <= self._budget.room
        if fits and len(nodes) >= self._size_to_sift and self._seconds_left_to_sift > 0:
            nodes = self._compacted(self._sifted(nodes, roots), roots)
            self._size_to_sift = max(2 * len(nodes), self._size_to_sift * 5 // 4)
        self._open_store(nodes, max(capacity * 5 // 4, 3 * len(nodes)))

    def _open_store(self, nodes: Array, capacity: int) -> None:
        size = len(nodes)
        capacity = min(max(capacity, 2 * size), self._budget.room // _BYTES_PER_NODE, _MOST_NODES)
        if capacity < 1.25 * size:
            raise OverMemory
        self._budget.hold(capacity * _BYTES_PER_NODE)
        slots = 1 << (capacity.bit_length() - 1)
        self._store = store = Store(
            nodes=np.empty((capacity, 4), np.int32),
            buckets=np.zeros(slots, np.int32),
            cache=np.zeros((slots // 2, 3), np.int32),
            stack=np.zeros((len(self._basic_events) + 1, 3), np.int32),
            counters=np.array([size, 0, 0]),
        )
        store.nodes[:size] = nodes
        diagrams.index(store.nodes[:size], store.buckets)

    def _close_store(self, other_edges: Sequence[int]) -> tuple[Array, Array]:
        """Return the nodes that are still needed, and their roots: the edges of the circuit and then the others."""
        nodes = self._store.nodes[: self._store.counters[USED]]
        del self._store
        roots = np.array([*self._edges.values(), *other_edges], np.int64)
        return self._compacted(nodes, roots), roots

    def _compacted(self, nodes: Array, roots: Array) -> Array:
        """Return the nodes that the roots reach, sorted by level, the lowest first. Edges change to match."""
        count = len(self._basic_events)
        widths = np.zeros(count, np.int64)
        diagrams.mark(nodes, roots, widths, np.empty(count + 2, np.int64))
        kept = np.empty((1 + widths.sum(), 4), np.int32)
        diagrams.compact(nodes, roots, 1 + sums_before(widths[::-1])[::-1], kept)
        self._edges = dict(zip(self._edges, roots.tolist(), strict=False))
        return kept

    def _sifted(self, nodes: Array, roots: Array) -> Array:
        """Return the nodes, among free ones, after sifting as many variables as there is time for, the widest first."""
        size, count = len(nodes), len(self._basic_events)
        capacity = sifting.ROOM * size
        self._budget.hold(size * _BYTES_PER_NODE_IN_SIFTING)
        levels = sifting.Levels(
            nodes=np.empty((capacity, 4), np.int32),
            references=np.zeros(capacity, np.int32),
            firsts=np.zeros(count, np.int32),
            widths=np.zeros(count, np.int32),
            variables=self._basic_events,
            table=np.empty(1 << capacity.bit_length(), np.int32),
            counters=np.zeros(3, np.int64),
        )
        levels.nodes[:size] = nodes
        sifting.chain(levels, size, roots)
        seconds_per_step = _SECONDS_PER_SIFTING_STEP if size < _LARGE_SIZE else _SECONDS_PER_LARGE_SIFTING_STEP
        for basic_event in self._basic_events[np.argsort(-levels.widths, kind="stable")].tolist():
            steps = sifting.sift(levels, int(np.argmax(self._basic_events == basic_event)))
            self._budget.spend(steps, seconds_per_step)
            self._seconds_left_to_sift -= steps * seconds_per_step
            if self._seconds_left_to_sift <= 0:
                break
        return levels.nodes
