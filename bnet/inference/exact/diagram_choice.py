"""The decision of whether a query should try a decision diagram. This module does not import numba."""

import math
from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

from bnet.cpds.base import TabularCPD
from bnet.errors import TooLarge
from bnet.inference.exact.diagram_budget import Budget, OverBudget, OverMemory
from bnet.inference.factor_graph import FactorGraph
from bnet.kernels.loading import DECISION_DIAGRAMS
from bnet.model.dag import Model
from bnet.model.findings import Findings
from bnet.notation import bytes_text
from bnet.progress import waiting

if TYPE_CHECKING:
    from bnet.inference.exact.decision_diagram import DecisionDiagram
    from bnet.inference.exact.junction_tree import JunctionTree

# All times here are estimates, and no clock is read. A diagram gets a share of its rival's time, up to a limit.
_MOST_SECONDS, _SHARE_OF_RIVAL = 60.0, 0.5
# A quicker method leaves too little to gain.
_LEAST_SECONDS_OF_RIVAL = 0.5
# Annealing can make a junction tree a hundred times quicker. Most diagrams are done before it would pay to find out.
_SECONDS_BEFORE_SHORT_SEARCH = 1.0
# After a short search, a tree is in reach if it takes this long at most, and a small cutset would make it fit.
_SECONDS_OF_A_TREE_IN_REACH, _MOST_EXCESS_OF_MEMORY = 60, 32
# Such a tree leaves the diagram a smaller share, since the full search will make it quicker still.
_SHARE_OF_A_TREE_IN_REACH = 0.125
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


class DiagramPlanner:
    """The attempts at one query's decision diagram. Each returns None if the diagram is over its budget.

    An attempt that has failed is repeated only with a larger budget.
    """

    def __init__(
        self, model: Model, targets: Sequence[str], findings: Findings, marginals: bool, memory_limit: int
    ) -> None:
        self._model, self._targets, self._findings, self._marginals = model, targets, findings, marginals
        self._memory_limit = memory_limit
        # The largest budget that has proved too small.
        self._too_few_seconds = 0.0
        self._is_over_memory = False

    def within_limits(self) -> "DecisionDiagram | None":
        """Try with the whole budget, whatever the tables are like."""
        return self._attempt(self._factor_graph(), Budget(_MOST_SECONDS, self._memory_limit))

    def instead_of(self, seconds_of_rival: float) -> "DecisionDiagram | None":
        """Try for a share of the time that another method would take, if the query is mostly gates."""
        return self._contest(seconds_of_rival, self._budget_against(seconds_of_rival))

    def instead_of_tree(self, first: "JunctionTree") -> "DecisionDiagram | None":
        """Do the same for a junction tree before annealing. A slow diagram gives way if that brings it in reach."""
        if first.is_quick:
            return None
        budget = self._budget_against(first.seconds)
        budget.review_after(_SECONDS_BEFORE_SHORT_SEARCH, partial(self._seconds_after_short_search, first))
        return self._contest(first.seconds, budget)

    def refusal(self, of_tables: TooLarge) -> TooLarge:
        """Return the refusal of the other methods, with the reason why the diagram failed if it was tried."""
        if self._is_over_memory:
            reason = f"needs more than {bytes_text(self._memory_limit)} of memory"
        elif self._too_few_seconds:
            reason = "takes too long"
        else:
            return of_tables
        return TooLarge(f"a decision diagram {reason}, and without one {of_tables}")

    def _budget_against(self, seconds_of_rival: float) -> Budget:
        return Budget(min(_MOST_SECONDS, _SHARE_OF_RIVAL * seconds_of_rival), self._memory_limit)

    def _seconds_after_short_search(self, first: "JunctionTree") -> float:
        """Return the time that the diagram deserves, which has no new limit unless the tree is in reach."""
        from bnet.inference.exact.hard_queries import after_short_search  # It loads more kernels.

        # Against a quicker tree than this, the diagram has had its share already.
        tree = after_short_search(first, quick_enough=_SECONDS_BEFORE_SHORT_SEARCH / _SHARE_OF_A_TREE_IN_REACH)
        if tree.seconds > _SECONDS_OF_A_TREE_IN_REACH or tree.memory > _MOST_EXCESS_OF_MEMORY * self._memory_limit:
            return math.inf
        return _SHARE_OF_A_TREE_IN_REACH * tree.seconds

    def _contest(self, seconds_of_rival: float, budget: Budget) -> "DecisionDiagram | None":
        would_fail_again = self._is_over_memory or budget.most_seconds <= self._too_few_seconds
        if would_fail_again or seconds_of_rival < _LEAST_SECONDS_OF_RIVAL:
            return None
        factor_graph = self._factor_graph()
        if not _are_mostly_gates(factor_graph.tables):
            return None
        if not DECISION_DIAGRAMS.repays(seconds_of_rival):
            DECISION_DIAGRAMS.went_without(seconds_of_rival)
            return None
        return self._attempt(factor_graph, budget)

    def _factor_graph(self) -> FactorGraph:
        return FactorGraph(self._model, self._targets, self._findings)

    def _attempt(self, factor_graph: FactorGraph, budget: Budget) -> "DecisionDiagram | None":
        try:
            return self._build(factor_graph, budget)
        except OverMemory:
            self._is_over_memory = True
        except OverBudget:
            self._too_few_seconds = max(self._too_few_seconds, budget.most_seconds)
        return None

    def _build(self, factor_graph: FactorGraph, budget: Budget) -> "DecisionDiagram":
        """Return the diagram, or raise `OverBudget`. The encoding as gates is paid for before it is made."""
        entries = sum(table.configurations * table.size for table in factor_graph.tables)
        sizes = [len(self._model.states(name)) for name in self._targets]
        events = sum(sizes) if self._marginals else math.prod(sizes)
        budget.reserve((entries + events) * _BYTES_PER_ENTRY)
        budget.spend(entries, _SECONDS_PER_ENTRY)
        budget.spend(events, _SECONDS_PER_EVENT)

        from bnet.inference.exact.decision_diagram import DecisionDiagram  # It loads the kernels.

        DECISION_DIAGRAMS.mark_loaded()
        with waiting("building a decision diagram"):
            return DecisionDiagram(factor_graph, self._targets, self._marginals, budget)


def _are_mostly_gates(tables: Sequence[TabularCPD]) -> bool:
    """Return whether Boolean functions of several parents far outnumber the noisy tables that have parents."""
    gates = sum(len(table.sizes) > 1 and table.size == 2 and table.is_deterministic for table in tables)
    noisy = sum(len(table.sizes) > 0 and not table.is_deterministic for table in tables)
    return gates > _LEAST_GATES_PER_NOISY_TABLE * noisy
