"""The decision of whether a query should try a decision diagram. This module does not import numba."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from bnet.cpds.base import CPD, TabularCPD
from bnet.inference.factor_graph import FactorGraph
from bnet.kernels.loading import DECISION_DIAGRAMS
from bnet.model.dag import Model
from bnet.model.findings import Findings
from bnet.progress import waiting

if TYPE_CHECKING:
    from bnet.inference.exact.decision_diagram import DecisionDiagram

# Both are compared with estimates, and not with a clock. An attempt that fails has cost at most half as much again.
_MOST_SECONDS, _SHARE_OF_RIVAL = 60.0, 0.5
# A quicker method would end before the gates were written down.
_LEAST_SECONDS_OF_RIVAL = 0.2
_LEAST_GATES_PER_NOISY_TABLE = 2


def has_gates(model: Model) -> bool:
    """Return whether any variable is defined by an expression, or has the table of a gate."""
    cpds = (family.distribution for family in model.families.values())
    return any(cpd.definition is not None or _is_gate(cpd) for cpd in cpds)


def plan_diagram(
    model: Model,
    targets: Sequence[str],
    findings: Findings,
    marginals: bool,
    memory_limit: int,
    seconds_of_rival: float | None,
) -> "DecisionDiagram | None":
    """Return a query's decision diagram, or None if it is over the limits.

    If another method would take an estimated `seconds_of_rival`, only a query that is mostly gates is tried, and only
    for a part of that time.
    """
    if seconds_of_rival is not None and seconds_of_rival < _LEAST_SECONDS_OF_RIVAL:
        return None
    factor_graph = FactorGraph(model, targets, findings)
    seconds = _MOST_SECONDS
    if seconds_of_rival is not None:
        if not (_is_mostly_gates(factor_graph) and DECISION_DIAGRAMS.choose(seconds_of_rival)):
            return None
        seconds = min(seconds, _SHARE_OF_RIVAL * seconds_of_rival)

    from bnet.inference.exact.decision_diagram import DecisionDiagram  # It loads the kernels.

    DECISION_DIAGRAMS.mark_loaded()
    with waiting("building a decision diagram"):
        return DecisionDiagram.within_limits(factor_graph, targets, marginals, seconds, memory_limit)


def _is_mostly_gates(factor_graph: FactorGraph) -> bool:
    """Return whether gates far outnumber the other tables that have parents, unless those are deterministic too."""
    gates = sum(map(_is_gate, factor_graph.tables))
    noisy = sum(bool(table.sizes) and not table.is_deterministic for table in factor_graph.tables)
    return gates > _LEAST_GATES_PER_NOISY_TABLE * noisy


def _is_gate(cpd: CPD) -> bool:
    if not isinstance(cpd, TabularCPD) or len(cpd.sizes) < 2 or cpd.is_unlearned:
        return False
    return cpd.size == 2 and cpd.is_deterministic
