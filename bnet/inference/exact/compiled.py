"""A model in the kernels' hands, and the decision of when that is worth the time to load them."""

import threading
from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from bnet.inference.factor_graph import FactorGraph
from bnet.inference.factors import Factor
from bnet.inference.limits import MAX_WORK
from bnet.inference.semirings import Underflow
from bnet.model.dag import Model
from bnet.model.evidence import Findings
from bnet.notation import logarithm

if TYPE_CHECKING:
    from bnet.inference.exact.junction_tree import FlatNetwork, JunctionTree

SECONDS_TO_LOAD_KERNELS = 1.0
_SECONDS_TO_FLATTEN_VARIABLE = 3e-5
# In a program a question counts for at least this, so that a loop of small ones moves to the kernels soon.
_LEAST_SECONDS_IN_LOOPS = 0.07


class CompiledModel:
    """Once `is_ready`, the whole model is flat if it can be. Other questions are flattened as they come."""

    def __init__(self, model: Model, memory_limit: int, *, expects_loops: bool = False) -> None:
        self.model, self.memory_limit = model, memory_limit
        self._least_seconds = _LEAST_SECONDS_IN_LOOPS if expects_loops else 0.0
        self.is_ready = False
        self._whole: FlatNetwork | None = None
        self._seconds_without = 0.0
        self._lock = threading.Lock()

    def build(self) -> None:
        with self._lock:
            if not self.is_ready and not self.model.unlearned:
                self._whole = self._flattened(FactorGraph(self.model, self.model.discrete_names, {}))
                if warm_up := self._whole and self.plan(self.model, (), {}, marginals=False):
                    warm_up.answer()
            self.is_ready = True

    def went_without(self, seconds: float) -> None:
        self._seconds_without += max(seconds, self._least_seconds)

    def build_if_due(self) -> bool:
        """Build once the time spent without it would have paid for it. Returns `is_ready`."""
        if not self.is_ready and self._seconds_without >= self._seconds_to_build:
            self.build()
        return self.is_ready

    def plan(
        self, model: Model, targets: Sequence[str], findings: Findings, *, marginals: bool
    ) -> "JunctionTree | None":
        """For this model or one made from it, unless the question is over the limits or beyond floats."""
        from bnet.inference.exact.junction_tree import JunctionTree  # It loads the kernels.

        network = self._whole if model is self.model else None
        names = network.factor_graph.numbers.keys() if network else {}.keys()
        if network and names >= findings.keys() and (not model.templates or names >= {*targets}):
            known, likelihoods = _numbered(network.factor_graph, findings)
        else:
            factor_graph = FactorGraph(model, targets, findings)
            self.went_without(SECONDS_TO_LOAD_KERNELS + len(factor_graph.tables) * _SECONDS_TO_FLATTEN_VARIABLE)
            network, known, likelihoods = self._flattened(factor_graph), factor_graph.known, factor_graph.likelihoods
        try:
            planned = network and JunctionTree(network.weighed(likelihoods), known, targets, marginals)
        except Underflow:
            return None
        return planned if planned and planned.work <= MAX_WORK and planned.memory <= self.memory_limit else None

    def _flattened(self, factor_graph: FactorGraph) -> "FlatNetwork | None":
        from bnet.inference.exact.junction_tree import FlatNetwork

        entries = sum(len(table.row_of) * table.size for table in factor_graph.tables)
        return FlatNetwork.of(factor_graph) if 24 * entries <= self.memory_limit else None

    @cached_property
    def _seconds_to_build(self) -> float:
        count = sum(variable.index.size if variable.index else 1 for variable in self.model.variables.values())
        return SECONDS_TO_LOAD_KERNELS + count * _SECONDS_TO_FLATTEN_VARIABLE


def _numbered(factor_graph: FactorGraph, findings: Findings) -> tuple[dict[int, int], list[Factor]]:
    known, likelihoods = {}, []
    for name, finding in findings.items():
        variable = factor_graph.numbers[name]
        if isinstance(finding, int):
            known[variable] = finding
        elif isinstance(finding, tuple):
            likelihoods.append(factor_graph.likelihood([variable], np.array([*map(logarithm, finding)])))
    return known, likelihoods
