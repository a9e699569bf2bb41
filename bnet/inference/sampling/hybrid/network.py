"""The part of a hybrid model that a query needs, and ancestral sampling of it, a batch of cases at a time."""

import math
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple, Protocol

import numpy as np

from bnet.arrays import Array
from bnet.cpds.base import CPD, TabularCPD
from bnet.cpds.hybrid import HybridCPD, LinearGaussianCPD
from bnet.diagnostics import SourceError, error_text
from bnet.errors import QueryError
from bnet.inference.sampling.hybrid import likelihoods
from bnet.inference.sampling.hybrid.conditionals import Choice, Conditional, Definition, Table, continuous_conditional
from bnet.inference.sampling.hybrid.likelihoods import Likelihood
from bnet.kernels.threads import stop_if_abandoned
from bnet.model.dag import Model
from bnet.model.findings import ContinuousObservation, Findings, StateObservation, VirtualEvidence
from bnet.variables import LARGEST_REAL

# A batch holds about this many numbers at a time.
_NUMBERS_IN_A_BATCH = 2**22
_LARGEST_BATCH = 2**15
# A proposal reaches values that the model would all but never give. A formula may fail for those below this ratio.
_LOG_NEGLIGIBLE_RATIO = math.log(1e-3)


class Node(NamedTuple):
    """A variable that is drawn from its `conditional` or, if it is observed, has a `value` and a `likelihood`."""

    # The variable's name, or that of the one whose CPD or finding added it.
    name: str
    parents: Sequence[int]
    conditional: Conditional | None = None
    likelihood: Likelihood | None = None
    value: Any = None


class Guide(Protocol):
    """A proposal for one node, which takes the place of its conditional. It also reads the nodes in `inputs`."""

    inputs: Sequence[int]

    def draw(
        self, parents: Sequence[Array], inputs: Sequence[Array], count: int, rng: np.random.Generator
    ) -> tuple[Array, Array]:
        """Return a value for each case, and the logarithm of its probability over that with which it was drawn."""


class Batch(NamedTuple):
    """Those of the `drawn` samples that agree with the evidence. Each array has a first axis of such samples."""

    drawn: int
    values: dict[int, Array]
    log_likelihoods: Array
    # The logarithm of each one's prior probability over that with which it was drawn.
    log_ratios: Array

    @property
    def log_weights(self) -> Array:
        return np.asarray(self.log_likelihoods + self.log_ratios)

    def take(self, cases: Array) -> "Batch":
        """Return some of the samples."""
        values = {number: each[cases] for number, each in self.values.items()}
        return Batch(self.drawn, values, self.log_likelihoods[cases], self.log_ratios[cases])


class HybridNetwork:
    """The `nodes` of the targets, the findings and their ancestors, parents first. Those of the evidence come first."""

    def __init__(self, model: Model, targets: Sequence[str], findings: Findings) -> None:
        self.model = model
        self.nodes: list[Node] = []
        self.numbers: dict[str, int] = {}
        # So many of the first nodes are findings or their ancestors.
        self.upstream_count = 0
        # The most numbers that one node needs for a case while it is drawn.
        self._widest = 1
        # The members of a plate share their CPD.
        self._forms: dict[CPD, Conditional] = {}
        for name, family in model.ancestry([*findings, *targets]).items():
            cpd, parents = family.learned(name), [self.numbers[parent] for parent in family.parents]
            finding, variable = findings.get(name), model.variable(name)
            if variable.is_discrete:
                self._add_discrete(name, cpd, parents, finding.state if isinstance(finding, StateObservation) else None)
            else:
                self._add_continuous(name, cpd, parents, variable.dimensions, finding)
            self.numbers[name] = len(self.nodes) - 1
            if isinstance(finding, VirtualEvidence):
                likelihood = likelihoods.tabulated(finding.log_weights, [len(finding.weights)], [None])
                self.nodes.append(Node(name, [self.numbers[name]], likelihood=likelihood, value=0))
            if finding:
                self.upstream_count = len(self.nodes)

    @cached_property
    def log_bound(self) -> float:
        """A bound on the log-likelihood of any sample, which may be infinite."""
        bounds = [node.likelihood.log_bound for node in self.nodes if node.likelihood]
        return -math.inf if -math.inf in bounds else math.fsum(bounds)

    def is_fixed(self, number: int) -> bool:
        """Return whether the evidence leaves nothing random among the parents of a node."""
        return all(self._are_known[parent] for parent in self.nodes[number].parents)

    def batch_size(self, kept: Iterable[int], numbers: int = _NUMBERS_IN_A_BATCH) -> int:
        """Return how many samples fit in so many numbers, if the values of some nodes are kept to the end."""
        last_uses = np.arange(len(self.nodes))
        for number, node in enumerate(self.nodes):
            for parent in node.parents:
                last_uses[parent] = number
        last_uses[list(kept)] = len(self.nodes)
        widths = np.array([self.model.variable(node.name).dimensions or 1 for node in self.nodes], int)
        held = widths.cumsum() - np.bincount(last_uses, widths, len(self.nodes) + 1)[:-1].cumsum()
        return int(np.clip(numbers // (held.max(initial=0) + 4 * self._widest), 1, _LARGEST_BATCH))

    @cached_property
    def _are_known(self) -> list[bool]:
        are_known: list[bool] = []
        for node in self.nodes:
            form = node.conditional
            is_function = isinstance(form, Definition) or (isinstance(form, Table | Choice) and form.is_deterministic)
            are_known.append(node.value is not None or (is_function and all(are_known[each] for each in node.parents)))
        return are_known

    def _add_discrete(self, name: str, cpd: CPD, parents: Sequence[int], state: int | None) -> None:
        if isinstance(cpd, HybridCPD):
            choice = Choice(cpd, len(self.model.states(name)))
            self._widest = max(self._widest, choice.size)
            if state is None:
                self.nodes.append(Node(name, parents, choice))
            else:
                likelihood = Likelihood(lambda values, count: choice.log_probabilities(values, count)[:, state], 0)
                self.nodes.append(Node(name, parents, likelihood=likelihood, value=state))
            return
        tables = []

        def add(table: TabularCPD, inputs: Sequence[int]) -> int:
            if table not in self._forms:
                self._forms[table] = Table(table)
            tables.append(table)
            self.nodes.append(Node(name, inputs, self._forms[table]))
            return len(self.nodes) - 1

        cpd.for_sampling().add_factors(parents, add)
        if state is not None:
            inputs = self.nodes.pop().parents
            logs = Table(tables[-1]).log_probabilities_of(state)
            likelihood = likelihoods.tabulated(logs, tables[-1].sizes, self._known(inputs))
            self.nodes.append(Node(name, inputs, likelihood=likelihood, value=state))

    def _add_continuous(self, name: str, cpd: CPD, parents: Sequence[int], dimensions: int, finding: object) -> None:
        if cpd not in self._forms:
            self._forms[cpd] = continuous_conditional(cpd, dimensions)
        self._widest = max(self._widest, dimensions * (dimensions + len(parents)))
        if not isinstance(finding, ContinuousObservation):
            self.nodes.append(Node(name, parents, self._forms[cpd], value=None if dimensions else _set_value(cpd)))
            return
        known = self._known(parents)
        if isinstance(cpd, HybridCPD):
            likelihood = likelihoods.of_reading(name, cpd, self._forms[cpd], finding.array[0], known)
        else:
            likelihood = likelihoods.tabulated(cpd.densities.log_likelihoods(finding.array)[0], cpd.sizes, known)
        value = finding.array[0] if dimensions else finding.values[0]
        self.nodes.append(Node(name, parents, likelihood=likelihood, value=value))

    def _known(self, numbers: Sequence[int]) -> list[float | None]:
        return [self.nodes[number].value for number in numbers]


def _set_value(cpd: CPD) -> float | None:
    """Return the value of a root that is sure to have it, as after an intervention."""
    if isinstance(cpd, LinearGaussianCPD) and not cpd.sizes and cpd.rows.weights.size == 1:
        return None if cpd.rows.covariances.any() else float(cpd.rows.intercepts.item())
    return None


class Pass:
    """Draws the nodes of a network in turn, with `guides` for some, and keeps the values of those that are `kept`.

    A sample is dropped as soon as it disagrees with a finding. A node whose formula fails waits, with its descendants,
    until all other findings have had their say, since they may rule out the samples in which it does.
    """

    def __init__(
        self,
        network: HybridNetwork,
        kept: Iterable[int],
        guides: Mapping[int, Guide] | None = None,
        *,
        only_upstream: bool = False,
    ) -> None:
        self._model, self._guides = network.model, guides or {}
        self._nodes = network.nodes[: network.upstream_count] if only_upstream else network.nodes
        self._needs = [node.parents for node in self._nodes]
        for number, guide in self._guides.items():
            self._needs[number] = [*self._needs[number], *guide.inputs]
        self.kept = list(kept)
        self._uses = [0] * len(self._nodes)
        for numbers in [*self._needs, self.kept]:
            for number in numbers:
                self._uses[number] += 1

    def draw(self, count: int, rng: np.random.Generator) -> Batch:
        """Return those of `count` samples that agree with the evidence."""
        batch, uses = Batch(count, {}, np.zeros(count), np.zeros(count)), list(self._uses)
        waiting: Sequence[int] = range(len(self._nodes))
        with np.errstate(all="ignore"):
            while waiting and len(batch.log_ratios):
                before = len(batch.log_ratios)
                batch, waiting = self._sweep(batch, waiting, uses, rng)
                if waiting and len(batch.log_ratios) == before:
                    batch = self._without_failures(batch, waiting[0], rng)
        return batch

    def _sweep(
        self, batch: Batch, numbers: Sequence[int], uses: list[int], rng: np.random.Generator
    ) -> tuple[Batch, list[int]]:
        """Draw those of the nodes that can be drawn, and return the batch with those that must wait."""
        waiting: dict[int, None] = {}
        for number in numbers:
            needs = self._needs[number]
            if waiting and not waiting.keys().isdisjoint(needs):
                waiting[number] = None
                continue
            try:
                values, logs = self._evaluate(number, batch.values, len(batch.log_ratios), rng)
            except QueryError:
                waiting[number] = None
                continue
            if uses[number]:
                batch.values[number] = values
            for each in needs:
                uses[each] -= 1
                if not uses[each]:
                    del batch.values[each]
            if logs is None:
                continue
            stop_if_abandoned()
            totals = batch.log_ratios if number in self._guides else batch.log_likelihoods
            totals += logs
            if logs.min() == -math.inf:
                batch = batch.take(np.flatnonzero(logs > -math.inf))
                if not len(batch.log_ratios):
                    break
        return batch, list(waiting)

    def _evaluate(
        self, number: int, values: Mapping[int, Array], count: int, rng: np.random.Generator
    ) -> tuple[Array, Array | None]:
        """Return a node's value in each case, and the logarithm of what it contributes to the weight, if anything."""
        name, parent_numbers, conditional, likelihood, value = self._nodes[number]
        parents, logs = [values[each] for each in parent_numbers], None
        try:
            if likelihood:
                return np.full((count, *np.shape(value)), value), likelihood.logs(parents, count)
            if guide := self._guides.get(number):
                drawn, logs = guide.draw(parents, [values[each] for each in guide.inputs], count, rng)
            else:
                assert conditional
                drawn = conditional.draw(parents, count, rng)
        except SourceError as error:
            raise QueryError(error_text(error.span, str(error))) from None
        if drawn.dtype == float and not abs(drawn).max() <= LARGEST_REAL:
            raise QueryError(f"a sample of '{self._model.label(name)}' is over the limit of 1e150")
        return drawn, logs

    def _without_failures(self, batch: Batch, number: int, rng: np.random.Generator) -> Batch:
        """Return the samples in which a node does not fail, found by bisection. Raise its error if any other counts."""
        is_sound = np.ones(len(batch.log_ratios), bool)
        is_negligible = batch.log_ratios < _LOG_NEGLIGIBLE_RATIO

        def attempt(cases: Array) -> None:
            if len(cases):
                self._evaluate(
                    number, {each: batch.values[each][cases] for each in self._needs[number]}, len(cases), rng
                )

        attempt(np.flatnonzero(~is_negligible))
        suspects = [np.flatnonzero(is_negligible)]
        while suspects:
            cases = suspects.pop()
            try:
                attempt(cases)
            except QueryError:
                if len(cases) == 1:
                    is_sound[cases] = False
                else:
                    suspects += np.array_split(cases, 2)
        return batch.take(np.flatnonzero(is_sound))
