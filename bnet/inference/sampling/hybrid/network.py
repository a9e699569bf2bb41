"""The part of a hybrid model that a query needs, as numbered nodes."""

import math
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from bnet.cpds.base import CPD, TabularCPD
from bnet.cpds.hybrid import HybridCPD, LinearGaussianCPD
from bnet.inference.sampling.hybrid import likelihoods
from bnet.inference.sampling.hybrid.conditionals import (
    Conditional,
    Definition,
    FormulaTable,
    Table,
    continuous_conditional,
)
from bnet.inference.sampling.hybrid.likelihoods import Likelihood
from bnet.model.dag import Family, Model
from bnet.model.findings import ContinuousObservation, Finding, Findings, StateObservation, VirtualEvidence

if TYPE_CHECKING:
    from bnet.inference.sampling.hybrid.gaussian import GaussianPosterior

# A batch holds about this many numbers at a time.
_NUMBERS_IN_A_BATCH = 2**22
_LARGEST_BATCH = 2**15


class Node(NamedTuple):
    """A variable that is drawn from its `conditional` or, if it is observed, has a `likelihood`.

    It has a `value` if that is the same in every sample. One with none of these comes from an exact posterior.
    """

    # The variable's name, or that of the one whose CPD or finding added it.
    name: str
    parents: Sequence[int]
    conditional: Conditional | None = None
    likelihood: Likelihood | None = None
    value: Any = None

    @property
    def is_function(self) -> bool:
        """Whether its parents decide its value."""
        form = self.conditional
        return isinstance(form, Definition) or (isinstance(form, Table | FormulaTable) and form.is_deterministic)

    @property
    def is_random(self) -> bool:
        """Whether it is drawn at random from its `conditional`."""
        return self.conditional is not None and self.value is None and not self.is_function


class HybridNetwork:
    """The `nodes` of the targets, the findings and their ancestors, parents first. Those of the evidence come first.

    With a `posterior`, the findings that it is given and their ancestors are drawn from that, and add no weight.
    """

    def __init__(
        self, model: Model, targets: Sequence[str], findings: Findings, posterior: "GaussianPosterior | None" = None
    ) -> None:
        self.model, self.posterior = model, posterior
        self.nodes: list[Node] = []
        self.numbers: dict[str, int] = {}
        # So many of the first nodes are findings or their ancestors.
        self.upstream_count = 0
        # The most numbers that one node needs for a case while it is drawn.
        self._widest = 1
        # The length of each node that is a vector.
        self._lengths: dict[int, int] = {}
        # The members of a plate share their CPD.
        self._forms: dict[CPD, Conditional] = {}
        supplied = posterior.values if posterior else {}
        families = model.ancestry([*findings, *targets])
        # The readings of variables that have the same CPD and parents, until the first of them is added.
        self._alike: dict[tuple[CPD, tuple[str, ...]], list[float]] = {}
        # The CPDs and parents for which that first node has the likelihood of all the readings.
        self._pooled: set[tuple[CPD, tuple[str, ...]]] = set()
        for name, reading in findings.items():
            if isinstance(reading, ContinuousObservation) and not reading.is_vector and name not in supplied:
                key = families[name].distribution, families[name].parents
                self._alike.setdefault(key, []).append(reading.values[0])
        for name, family in families.items():
            cpd, parents = family.learned(name), [self.numbers[parent] for parent in family.parents]
            finding, variable = None if name in supplied else findings.get(name), model.variable(name)
            if variable.dimensions:
                self._lengths[len(self.nodes)] = variable.dimensions
            if name in supplied:
                self.nodes.append(Node(name, (), value=supplied[name]))
            elif variable.is_discrete:
                self._add_discrete(name, cpd, parents, finding.state if isinstance(finding, StateObservation) else None)
            else:
                self._add_continuous(name, family, parents, variable.dimensions, finding)
            self.numbers[name] = len(self.nodes) - 1
            if isinstance(finding, VirtualEvidence):
                likelihood = likelihoods.tabulated(finding.log_weights, [len(finding.weights)], [None])
                self.nodes.append(Node(name, [self.numbers[name]], likelihood=likelihood, value=0))
            if finding:
                self.upstream_count = len(self.nodes)

    @property
    def unbounded_reading(self) -> str | None:
        """The name of a variable whose likelihood has no known bound, if there is one."""
        return next(
            (each.name for each in self.nodes if each.likelihood and each.likelihood.log_bound == math.inf), None
        )

    @property
    def atoms(self) -> int:
        """How many numbers among the readings have a probability and no density."""
        own = sum(np.size(node.value) for node in self.nodes if node.likelihood and node.likelihood.is_of_atom)
        return own + (self.posterior.atoms if self.posterior else 0)

    def is_fixed(self, number: int) -> bool:
        """Return whether the evidence settles a node, or else all its parents."""
        node = self.nodes[number]
        return node.value is not None or (
            bool(node.conditional) and all(self._are_known[each] for each in node.parents)
        )

    def batch_size(self, kept: Iterable[int], numbers: int = _NUMBERS_IN_A_BATCH) -> int:
        """Return how many samples fit in so many numbers, if the values of some nodes are kept to the end."""
        last_uses = list(range(len(self.nodes)))
        for number, node in enumerate(self.nodes):
            for parent in node.parents:
                last_uses[parent] = number
        for number in kept:
            last_uses[number] = len(self.nodes)
        widths = np.ones(len(self.nodes))
        widths[list(self._lengths)] = list(self._lengths.values())
        held = widths.cumsum() - np.bincount(last_uses, widths, len(self.nodes) + 1)[:-1].cumsum()
        supplied = len(self.posterior.values) if self.posterior else 0
        return int(np.clip(numbers // (held.max(initial=0) + supplied + 4 * self._widest), 1, _LARGEST_BATCH))

    @cached_property
    def _are_known(self) -> list[bool]:
        are_known: list[bool] = []
        for node in self.nodes:
            are_known.append(
                node.value is not None or (node.is_function and all(are_known[each] for each in node.parents))
            )
        return are_known

    def _add_discrete(self, name: str, cpd: CPD, parents: Sequence[int], state: int | None) -> None:
        if isinstance(cpd, HybridCPD):
            table = FormulaTable(cpd, len(self.model.states(name)))
            self._widest = max(self._widest, table.size)
            if state is None:
                self.nodes.append(Node(name, parents, table))
            else:
                likelihood = Likelihood(lambda values, count: table.log_probabilities(values, count)[:, state], 0)
                self.nodes.append(Node(name, parents, likelihood=likelihood, value=state))
            return
        tables = []

        def add(table: TabularCPD, inputs: Sequence[int]) -> int:
            if table not in self._forms:
                self._forms[table] = Table(table)
            tables.append(table)
            is_set = not inputs and table.is_deterministic
            value = int(table.rows.floats[table.row_of[0]].argmax()) if is_set else None
            self.nodes.append(Node(name, inputs, self._forms[table], value=value))
            return len(self.nodes) - 1

        cpd.for_sampling().add_factors(parents, add)
        if state is not None:
            inputs = self.nodes.pop().parents
            logs = Table(tables[-1]).log_probabilities_of(state)
            likelihood = likelihoods.tabulated(logs, tables[-1].sizes, self._known(inputs))
            self.nodes.append(Node(name, inputs, likelihood=likelihood, value=state))

    def _add_continuous(
        self, name: str, family: Family, parents: Sequence[int], dimensions: int, finding: Finding | None
    ) -> None:
        cpd = family.distribution
        if cpd not in self._forms:
            self._forms[cpd] = continuous_conditional(cpd, dimensions)
        self._widest = max(self._widest, dimensions * (dimensions + len(parents)))
        if not isinstance(finding, ContinuousObservation):
            self.nodes.append(Node(name, parents, self._forms[cpd], value=None if dimensions else _set_value(cpd)))
            return
        value = finding.array[0] if dimensions else finding.values[0]
        if (cpd, family.parents) in self._pooled:
            self.nodes.append(Node(name, (), value=value))
        else:
            likelihood = self._likelihood(name, family, parents, finding)
            self.nodes.append(Node(name, parents, likelihood=likelihood, value=value))

    def _likelihood(
        self, name: str, family: Family, parents: Sequence[int], reading: ContinuousObservation
    ) -> Likelihood:
        """Return the likelihood of a reading or, if it is the first of several that can be pooled, that of them all."""
        cpd = family.distribution
        known, form = self._known(parents), self._forms[cpd]
        if not isinstance(cpd, HybridCPD):
            return likelihoods.tabulated(cpd.densities.log_likelihoods(reading.array)[0], cpd.sizes, known)
        alike = self._alike.pop((cpd, family.parents), [])
        if len(alike) > 1 and (of_all := likelihoods.of_many_readings(name, cpd, form, np.array(alike), known)):
            self._pooled.add((cpd, family.parents))
            return of_all
        return likelihoods.of_reading(name, cpd, form, reading.array[0], known)

    def _known(self, numbers: Sequence[int]) -> list[float | None]:
        return [self.nodes[number].value for number in numbers]


def children_of(nodes: Sequence[Node]) -> list[list[int]]:
    """Return the numbers of each node's children, in ascending order."""
    children: list[list[int]] = [[] for _ in nodes]
    for number, node in enumerate(nodes):
        for parent in node.parents:
            children[parent].append(number)
    return children


def _set_value(cpd: CPD) -> float | None:
    """Return the value of a root that is sure to have it, as after an intervention."""
    if isinstance(cpd, LinearGaussianCPD) and not cpd.sizes and cpd.rows.weights.size == 1:
        return None if cpd.rows.covariances.any() else float(cpd.rows.intercepts.item())
    return None
