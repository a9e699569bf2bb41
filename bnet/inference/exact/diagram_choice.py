"""The decision of whether a query should try a decision diagram. This module does not import numba."""

import math
from collections.abc import Sequence
from contextlib import suppress
from typing import TYPE_CHECKING

from bnet.cpds.base import TabularCPD
from bnet.inference.exact.diagram_budget import Budget, OverBudget
from bnet.inference.factor_graph import FactorGraph
from bnet.kernels.loading import DECISION_DIAGRAMS
from bnet.model.dag import Model
from bnet.model.findings import Findings
from bnet.progress import waiting

if TYPE_CHECKING:
    from bnet.inference.exact.decision_diagram import DecisionDiagram
    from bnet.inference.exact.junction_tree import JunctionTree

# Both are compared with estimates, and not with a clock. An attempt that fails has cost at most half as much again.
_MOST_SECONDS, _SHARE_OF_RIVAL = 60.0, 0.5
# A quicker method leaves too little to gain.
_LEAST_SECONDS_OF_RIVAL = 0.5
# A tree that is sure to end in this time is better than a long attempt at a diagram.
_SECONDS_OF_A_BEARABLE_TREE = 30
_LEAST_GATES_PER_NOISY_TABLE = 2
# Roughly what Python takes to write an entry of a CPT as gates, and a state of a posterior as an event.
_SECONDS_PER_ENTRY, _SECONDS_PER_EVENT = 3e-6, 1e-4
_BYTES_PER_ENTRY = 200


def has_gates(model: Model) -> bool:
    """Return whether any variable is defined by an expression, or the tables are mostly those of gates."""
    cpds = [family.distribution for family in model.families.values()]
    if any(cpd.definition is not None for cpd in cpds):
        return True
    return _are_mostly_gates([cpd for cpd in cpds if isinstance(cpd, TabularCPD) and not cpd.is_unlearned])


def plan_diagram(
    model: Model,
    targets: Sequence[str],
    findings: Findings,
    marginals: bool,
    memory_limit: int,
    seconds_of_rival: float | None,
    tree: "JunctionTree | None" = None,
) -> "DecisionDiagram | None":
    """Return a query's decision diagram, or None if it is over the limits.

    If another method would take an estimated `seconds_of_rival`, only a query that is mostly gates is tried, and only
    for a part of that time. If that method is a junction `tree`, a diagram that proves hard gives way to it where a
    short search makes the tree quick enough.
    """
    if seconds_of_rival is not None and seconds_of_rival < _LEAST_SECONDS_OF_RIVAL:
        return None
    factor_graph = FactorGraph(model, targets, findings)
    entries = sum(table.configurations * table.size for table in factor_graph.tables)
    sizes = [len(model.states(name)) for name in targets]
    events = sum(sizes) if marginals else math.prod(sizes)
    if (entries + events) * _BYTES_PER_ENTRY > memory_limit:
        return None
    seconds = _MOST_SECONDS if seconds_of_rival is None else min(_MOST_SECONDS, _SHARE_OF_RIVAL * seconds_of_rival)
    seconds -= entries * _SECONDS_PER_ENTRY + events * _SECONDS_PER_EVENT
    if seconds <= 0:
        return None
    if seconds_of_rival is not None and not (
        _are_mostly_gates(factor_graph.tables) and DECISION_DIAGRAMS.choose(seconds_of_rival)
    ):
        return None

    from bnet.inference.exact.decision_diagram import DecisionDiagram  # It loads the kernels.

    DECISION_DIAGRAMS.mark_loaded()
    budget = Budget(seconds, memory_limit, is_worth_more=lambda: tree is None or _stays_slow(tree))
    with waiting("building a decision diagram"), suppress(OverBudget):
        return DecisionDiagram(factor_graph, targets, marginals, budget)
    return None


def _stays_slow(tree: "JunctionTree") -> bool:
    from bnet.inference.exact.hard_queries import seconds_after_short_search  # It loads more kernels.

    return seconds_after_short_search(tree) > _SECONDS_OF_A_BEARABLE_TREE


def _are_mostly_gates(tables: Sequence[TabularCPD]) -> bool:
    """Return whether Boolean functions of several parents far outnumber the noisy tables that have parents."""
    gates = sum(len(table.sizes) > 1 and table.size == 2 and table.is_deterministic for table in tables)
    noisy = sum(len(table.sizes) > 0 and not table.is_deterministic for table in tables)
    return gates > _LEAST_GATES_PER_NOISY_TABLE * noisy
