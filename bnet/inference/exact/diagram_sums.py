"""The probability of the evidence on a decision diagram, and that of the evidence with each of some events.

A pass upwards gives the probability of every edge. A cut through the evidence then moves down, with the probability of
reaching each edge that crosses it. Where it meets the first variable of an event, both go on down together.
"""

from collections.abc import Mapping

import numpy as np

from bnet.arrays import Array
from bnet.graph.gates import FALSE, TRUE
from bnet.inference.exact.diagram_budget import STEPS_IN_A_CALL, Budget
from bnet.inference.exact.diagram_building import Diagram
from bnet.inference.semirings import Underflow
from bnet.kernels import diagram_sums
from bnet.kernels.diagram_sums import BLOCK, FLOOR, STEPS, WAITING, Pairs, Weighted, room_for
from bnet.kernels.diagrams import LEVEL

# Above this, all that the floor has added to a sum is lost in rounding.
_SMALLEST_SAFE_SUM = FLOOR * 1e30
_SECONDS_PER_PAIR, _SECONDS_PER_PAIR_IN_LOGS = 3.5e-8, 6e-8
_FIRST_CAPACITY = 2**10
# A node has two edges, each with a probability, a mass and a place in the cut.
_BYTES_PER_NODE = 16 + 2 * 20
# This leaves room for the copy that is made as the pairs grow.
_BYTES_PER_PAIR = 48


def log_joints(diagram: Diagram, logs: Mapping[int, float], budget: Budget) -> Array:
    """Return the log-probabilities of the evidence with and without each event, as (edges, 2).

    The evidence is the first of the diagram's edges, and is itself the first event. `logs` has the log-probability of
    each literal of a basic event.
    """
    weights = np.array([(logs[2 * node], logs[2 * node + 1]) for node in diagram.basic_events]).reshape(-1, 2)
    try:
        with np.errstate(divide="ignore", under="ignore"):
            return np.log(_Sums(diagram, np.maximum(np.exp(weights), FLOOR), budget, in_logs=False).joints())
    except Underflow:
        pass  # Leaving the handler first frees the memory of the failed attempt.
    return _Sums(diagram, weights, budget, in_logs=True).joints()


class _Sums:
    """The sums on one diagram, in plain floats or in logarithms."""

    def __init__(self, diagram: Diagram, weights: Array, budget: Budget, *, in_logs: bool) -> None:
        nodes, self._edges = diagram.nodes, diagram.edges
        self._budget = budget
        self._seconds_per_step = _SECONDS_PER_PAIR_IN_LOGS if in_logs else _SECONDS_PER_PAIR
        budget.hold(len(nodes) * _BYTES_PER_NODE)
        budget.spend(2 * len(nodes), self._seconds_per_step)
        self._diagram = Weighted(nodes, weights, np.empty(2 * len(nodes)), in_logs)
        diagram_sums.sum_upwards(self._diagram)
        self._pairs = Pairs(
            keys=np.empty(0, np.int64),
            masses=np.empty(0),
            links=np.empty(0, np.int32),
            firsts=np.zeros(len(weights), np.int32),
            widths=np.zeros(len(weights), np.int32),
            merged_keys=np.empty(0, np.int64),
            merged_masses=np.empty(0),
            table=np.empty(0, np.int32),
            counters=np.zeros(4, np.int64),
            totals=np.empty(2),
        )

    def joints(self) -> Array:
        """Return what `log_joints` does, but in these sums' own numbers. Raise `Underflow` if floats lose one."""
        nodes, _, probabilities, in_logs = self._diagram
        evidence = self._edges[0]
        masses = np.full(len(probabilities), probabilities[FALSE])
        masses[evidence] = probabilities[TRUE]
        cut = np.empty(len(probabilities), np.int32)
        cut[0], width, end = evidence, 1, len(nodes)
        # The number of nodes at each level or below it.
        ends = np.bincount(nodes[:, LEVEL], minlength=nodes[0, LEVEL] + 1)[::-1].cumsum()[::-1].tolist()

        joints = {}
        for event in sorted(set(self._edges), reverse=True):
            level = int(nodes[event >> 1, LEVEL])
            width, end = diagram_sums.lower_cut(self._diagram, masses, cut, width, ends[level], end), ends[level]
            totals = joints[event] = self._with_event(masses, cut[:width], event, level)
            if not in_logs and any(0 < total < _SMALLEST_SAFE_SUM for total in totals):
                raise Underflow
        return np.array([joints[event] for event in self._edges])

    def _with_event(self, masses: Array, cut: Array, event: int, level: int) -> list[float]:
        """Return the probability of the evidence with and without an event, from a cut just above its `level`."""
        while len(self._pairs.keys) < room_for(len(cut), len(self._diagram.weights)):
            self._grow()
        self._budget.spend(len(cut), self._seconds_per_step)
        diagram_sums.begin_pairs(self._diagram, self._pairs, masses, cut, event)
        while self._pairs.counters[WAITING]:
            if not diagram_sums.lower_pairs(self._diagram, self._pairs, level, STEPS_IN_A_CALL):
                self._grow()
            self._budget.spend(self._pairs.counters[STEPS], self._seconds_per_step)
        return list(self._pairs.totals)

    def _grow(self) -> None:
        pairs = self._pairs
        capacity = max(2 * len(pairs.masses), _FIRST_CAPACITY)
        self._budget.hold(len(self._diagram.nodes) * _BYTES_PER_NODE + capacity * _BYTES_PER_PAIR)
        self._pairs = pairs._replace(
            keys=np.resize(pairs.keys, capacity),
            masses=np.resize(pairs.masses, capacity),
            links=np.resize(pairs.links, capacity // BLOCK),
            merged_keys=np.empty(capacity, np.int64),
            merged_masses=np.empty(capacity),
            table=np.empty(2 * capacity, np.int32),
        )
