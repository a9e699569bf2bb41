"""A model prepared for the compiled kernels, and the decision of when to flatten it."""

import threading
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

from bnet.arrays import Array
from bnet.cpds.base import TabularCPD
from bnet.inference.exact.diagram_choice import has_gates
from bnet.inference.factor_graph import FactorGraph
from bnet.inference.factors import Factor
from bnet.inference.limits import MAX_WORK
from bnet.inference.semirings import Underflow
from bnet.kernels.loading import JUNCTION_TREE, TREE_SEARCH
from bnet.model.dag import Model
from bnet.model.findings import Findings, StateObservation, VirtualEvidence
from bnet.variables import member_count

if TYPE_CHECKING:
    from bnet.inference.exact.hard_queries import CompiledPlan
    from bnet.inference.exact.junction_tree import FlatNetwork, JunctionTree
    from bnet.inference.exact.marginal_circuit import MarginalCircuit
    from bnet.inference.hybrid.joint import JointNormal

_SECONDS_TO_FLATTEN_VARIABLE = 3e-5
_SECONDS_TO_FLATTEN_ENTRY = 2e-8
# Once the kernels are loaded, a model that flattens within this time does so at its first query.
_NEGLIGIBLE_SECONDS = 0.005
_BYTES_PER_FLAT_ENTRY = 24


class FlatQuery(NamedTuple):
    """A query's CPTs in flat arrays, its observed states by the variables' numbers, and its other findings."""

    network: "FlatNetwork"
    known: dict[int, int]
    likelihoods: list[Factor]


class CompiledModel:
    """Plans junction trees for the queries of one model.

    Once it `is_ready`, it holds the whole model in flat arrays, if they fit in memory. For a query that these cannot
    serve, it flattens the part of the model that the query needs.
    """

    def __init__(self, model: Model, memory_limit: int) -> None:
        self.model = model
        self.memory_limit = memory_limit
        self.is_ready = False
        self.always_uses_kernels = False
        self.circuit: MarginalCircuit | None = None
        self._whole: FlatNetwork | None = None
        self._seconds_without = 0.0
        self._lock = threading.Lock()

    def build(self) -> None:
        """Flatten the whole model and load the kernels, unless that is done or some variable has no CPT."""
        with self._lock:
            if not self.is_ready and self._can_flatten:
                self._whole = self._flat_model
                if self._whole is not None:
                    self._load_kernels()
            self.is_ready = True

    def compile(self) -> None:
        """Build, make every later job use its kernels, and give a small model a `circuit` for all its marginals."""
        from bnet.inference.exact.marginal_circuit import MarginalCircuit  # It loads the kernels.

        self.always_uses_kernels = True
        self.build()
        if self._whole is not None and self.circuit is None:
            self.circuit = MarginalCircuit.if_quicker(self._whole, self.memory_limit)
        if self.circuit is not None:
            self.circuit.marginals({})  # The first real query should not wait for the kernel.

    def went_without(self, seconds: float) -> None:
        """Record the time that a query took because the model was not built."""
        self._seconds_without += seconds
        JUNCTION_TREE.went_without(seconds)

    def build_if_due(self) -> bool:
        """Build once the queries so far would have paid for the kernels and for flattening. Return `is_ready`."""
        if not self.is_ready and JUNCTION_TREE.is_due and self._repays_flattening():
            self.build()
        return self.is_ready

    def covers(self, model: Model, targets: Sequence[str], findings: Findings) -> bool:
        """Return whether the whole flat model is built, and can serve a query."""
        return self._whole is not None and self._serves(self._whole, model, targets, findings)

    def plan(
        self, model: Model, targets: Sequence[str], findings: Findings, *, marginals: bool
    ) -> "CompiledPlan | None":
        """Return a query's `first_tree`, `improved`."""
        tree = self.first_tree(model, targets, findings, marginals=marginals)
        return None if tree is None else self.improved(tree)

    def first_tree(
        self, model: Model, targets: Sequence[str], findings: Findings, *, marginals: bool
    ) -> "JunctionTree | None":
        """Return a junction tree, whatever it costs, for a query on this model or on one that was made from it.

        Return None if the query needs functions, or has likelihoods beyond the range of floats.
        """
        flat = self._query_on(self._whole, model, targets, findings)
        if flat is None:
            return None

        from bnet.inference.exact.junction_tree import JunctionTree  # It loads the kernels.

        JUNCTION_TREE.mark_loaded()
        network, known, likelihoods = flat
        try:
            return JunctionTree(network.with_likelihoods(likelihoods), known, targets, marginals)
        except Underflow:
            return None

    def improved(self, tree: "JunctionTree") -> "CompiledPlan | None":
        """Return a first tree or, if a search pays, a better plan. Return None if none is within the limits."""
        is_within_limits = tree.work <= MAX_WORK and tree.memory <= self.memory_limit
        if is_within_limits and (tree.is_quick or not TREE_SEARCH.choose(tree.seconds)):
            return tree

        from bnet.inference.exact.hard_queries import best_plan  # It loads more kernels.

        return best_plan(tree, self.memory_limit) or (tree if is_within_limits else None)

    def quick_marginals(self, states: Mapping[str, Any]) -> list[Array] | None:
        """Return the posterior of each discrete variable, given the names of some states, by the shortest way.

        Return None if the query needs more: the model is not built, the evidence is of another kind or impossible, or
        the junction tree is large or underflows.
        """
        if self.circuit is not None:
            return self.circuit.marginals(states)
        if self._whole is None:
            return None
        numbers, discrete = self._whole.factor_graph.numbers, self.model.discrete
        try:
            known = {numbers[name]: discrete[name].positions[state] for name, state in states.items()}
        except (KeyError, TypeError):
            return None
        answer = self._whole.quick_answer(known, self.model.discrete_names, self.memory_limit, marginals=True)
        if answer is None:
            return None
        posteriors, evidence_probability = answer
        return None if evidence_probability.is_zero else posteriors

    def flatten(self, model: Model, targets: Sequence[str], findings: Findings) -> FlatQuery | None:
        """Return a query in flat arrays, or None if they would be too large or would lose a probability.

        This loads no junction tree. The whole model is flattened and kept if the query names much of it.
        """
        whole = self._whole
        if whole is None and model is self.model and self._can_flatten:
            names_much = 2 * (len(targets) + len(findings)) >= self._variable_count
            if (names_much and not model.templates) or self._repays_flattening():
                whole = self._flat_model
        return self._query_on(whole, model, targets, findings)

    @cached_property
    def joint_normal(self) -> "JointNormal | None":
        """The whole model as one normal, if it is a small Gaussian network."""
        from bnet.inference.hybrid.joint import JointNormal

        return JointNormal.if_small(self.model, self.memory_limit)

    @cached_property
    def has_gates(self) -> bool:
        """Whether a decision diagram might suit some of its queries."""
        return has_gates(self.model)

    @cached_property
    def entries_per_cpt(self) -> float:
        """The mean size of the tables that the variables have, each member of a plate counted."""
        entries = 0
        for name, family in self.model.families.items():
            if isinstance(cpt := family.distribution, TabularCPD) and not cpt.is_unlearned:
                plate = self.model.variables[name].index if name in self.model.variables else None
                entries += cpt.configurations * cpt.size * (plate.size if plate else 1)
        return entries / max(self._variable_count, 1)

    @property
    def _can_flatten(self) -> bool:
        return not (self.model.is_hybrid or self.model.unlearned or self.model.decisions)

    def _load_kernels(self) -> None:
        """Answer an empty query, so that the first real one does not wait."""
        tree = self.plan(self.model, (), {}, marginals=False)
        if tree is not None:
            tree.answer()

    def _query_on(
        self, whole: "FlatNetwork | None", model: Model, targets: Sequence[str], findings: Findings
    ) -> FlatQuery | None:
        """Return a query on the whole flat model if that serves, and else on the part of the model that it needs."""
        if whole is not None and self._serves(whole, model, targets, findings):
            return FlatQuery(whole, *_numbered_findings(whole.factor_graph, findings))
        factor_graph = FactorGraph(model, targets, findings)
        if not factor_graph.needs_functions:
            self._seconds_without += _seconds_to_flatten(factor_graph)
        network = self._flattened(factor_graph)
        return None if network is None else FlatQuery(network, factor_graph.known, factor_graph.likelihoods)

    def _serves(self, whole: "FlatNetwork", model: Model, targets: Sequence[str], findings: Findings) -> bool:
        """Return whether the whole flat model has every variable of the query.

        It lacks the continuous variables, and the time steps of templates.
        """
        names = whole.factor_graph.numbers.keys()
        if model is not self.model or not findings.keys() <= names:
            return False
        return not model.templates or set(targets) <= names

    @cached_property
    def _flat_model(self) -> "FlatNetwork | None":
        return self._flattened(FactorGraph(self.model, self.model.discrete_names, {}))

    def _flattened(self, factor_graph: FactorGraph) -> "FlatNetwork | None":
        """Return a factor graph in flat arrays, or None if they would be too large or would lose a probability."""
        if factor_graph.needs_functions or any(table.rows.underflows for table in factor_graph.tables):
            return None
        if _flat_entries(factor_graph) * _BYTES_PER_FLAT_ENTRY > self.memory_limit:
            return None

        from bnet.inference.exact.junction_tree import FlatNetwork  # It loads the kernels.

        return FlatNetwork.of(factor_graph)

    def _repays_flattening(self) -> bool:
        affordable = self._seconds_without + _NEGLIGIBLE_SECONDS
        # Even counting the entries takes time for each variable.
        if self._variable_count * _SECONDS_TO_FLATTEN_VARIABLE > affordable:
            return False
        return self._seconds_to_flatten_whole <= affordable

    @cached_property
    def _variable_count(self) -> int:
        return sum(map(member_count, self.model.variables.values()))

    @cached_property
    def _seconds_to_flatten_whole(self) -> float:
        if not self._can_flatten:
            return 0.0
        return _seconds_to_flatten(FactorGraph(self.model, self.model.discrete_names, {}))


def _flat_entries(factor_graph: FactorGraph) -> int:
    return sum(len(table.row_of) * table.size for table in factor_graph.tables)


def _seconds_to_flatten(factor_graph: FactorGraph) -> float:
    for_variables = len(factor_graph.tables) * _SECONDS_TO_FLATTEN_VARIABLE
    return for_variables + _flat_entries(factor_graph) * _SECONDS_TO_FLATTEN_ENTRY


def _numbered_findings(factor_graph: FactorGraph, findings: Findings) -> tuple[dict[int, int], list[Factor]]:
    """Return the observed states by the variables' numbers, and a factor for each piece of virtual evidence."""
    known = {}
    likelihoods = []
    for name, finding in findings.items():
        variable = factor_graph.numbers[name]
        if isinstance(finding, StateObservation):
            known[variable] = finding.state
        elif isinstance(finding, VirtualEvidence):
            likelihoods.append(factor_graph.likelihood([variable], finding.log_weights))
    return known, likelihoods
