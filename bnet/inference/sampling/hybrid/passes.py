"""Ancestral sampling of a hybrid network, a batch of cases at a time."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple, Protocol

import numpy as np

from bnet.arrays import Array
from bnet.diagnostics import as_query_errors
from bnet.errors import QueryError
from bnet.inference.sampling.hybrid.network import HybridNetwork
from bnet.kernels.threads import stop_if_abandoned
from bnet.variables import LARGEST_REAL

# A proposal reaches values that the model would all but never give. A formula may fail for those below this ratio.
_LOG_NEGLIGIBLE_RATIO = math.log(1e-3)


class Guide(Protocol):
    """A proposal for one node, which takes the place of its conditional. It also reads the nodes in `inputs`."""

    inputs: Sequence[int]

    def draw(
        self, parents: Sequence[Array], inputs: Sequence[Array], count: int, rng: np.random.Generator
    ) -> tuple[Array, Array]:
        """Return a value for each case, and the logarithm of its probability over that with which it was drawn."""

    def log_ratios(self, parents: Sequence[Array], inputs: Sequence[Array], values: Array, /) -> Array:
        """Return what `draw` would give with these values."""


def effective_size(log_weights: Array) -> float:
    """Return the effective number of one or more samples, by Kish's formula."""
    weights = np.exp(log_weights - log_weights.max())
    return float(weights.sum() ** 2 / (weights @ weights))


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

    @property
    def ess(self) -> float:
        return effective_size(self.log_weights) if len(self.log_ratios) else 0

    def only(self, numbers: Iterable[int]) -> "Batch":
        """Return the samples with the values of some nodes only."""
        return self._replace(values={number: self.values[number] for number in numbers})

    def resampled(self, count: int) -> "Batch":
        """Return so many samples in proportion to their weights, by systematic resampling."""
        log_weights = self.log_weights
        totals = np.exp(log_weights - log_weights.max()).cumsum()
        return self.take(totals.searchsorted((np.arange(count) + 0.5) / count * totals[-1]))

    def take(self, cases: Array) -> "Batch":
        """Return some of the samples."""
        values = {number: each[cases] for number, each in self.values.items()}
        return Batch(self.drawn, values, self.log_likelihoods[cases], self.log_ratios[cases])


class Pass:
    """Draws the nodes of a network in turn, with `guides` for some, and keeps the values of those that are `kept`.

    A sample is dropped as soon as it disagrees with a finding. A node whose formula fails waits, with its descendants,
    until all other findings have had their say, since they may rule out the samples in which it does. If it is
    `rejecting`, a sample is kept in proportion to each likelihood, and has the bound on that as its weight.
    """

    def __init__(
        self,
        network: HybridNetwork,
        kept: Iterable[int],
        guides: Mapping[int, Guide] | None = None,
        *,
        only_upstream: bool = False,
        rejecting: bool = False,
    ) -> None:
        self._network, self._guides, self._rejecting = network, guides or {}, rejecting
        self._nodes = network.nodes[: network.upstream_count] if only_upstream else network.nodes
        self._needs = [node.parents for node in self._nodes]
        for number, guide in self._guides.items():
            self._needs[number] = [*self._needs[number], *guide.inputs]
        self.kept = list(kept)
        self._uses = [0] * len(self._nodes)
        for numbers in [*self._needs, self.kept]:
            for number in numbers:
                self._uses[number] += 1
        self._needed = [
            number
            for number, node in enumerate(self._nodes)
            if self._uses[number] or node.likelihood or node.conditional
        ]

    def draw(self, count: int, rng: np.random.Generator) -> Batch:
        """Return those of `count` samples that agree with the evidence."""
        posterior, numbers = self._network.posterior, self._network.numbers
        supplied = {numbers[name]: each for name, each in posterior.draw(count, rng).items()} if posterior else {}
        return self.complete(supplied, count, rng)

    def complete(self, supplied: dict[int, Array], count: int, rng: np.random.Generator) -> Batch:
        """Do the same with the values of some first nodes, in a dictionary that it takes over."""
        batch, uses = Batch(count, supplied, np.zeros(count), np.zeros(count)), list(self._uses)
        waiting = [number for number in self._needed if number not in supplied]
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
                values, logs = self.evaluate(number, batch.values, len(batch.log_ratios), rng)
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
            if self._rejecting and (likelihood := self._nodes[number].likelihood):
                is_accepted = rng.random(len(logs)) < np.exp(logs - likelihood.log_bound)
                logs = np.where(is_accepted, likelihood.log_bound, -np.inf)
            totals = batch.log_ratios if number in self._guides else batch.log_likelihoods
            totals += logs
            if logs.min() == -math.inf:
                batch = batch.take(np.flatnonzero(logs > -math.inf))
                if not len(batch.log_ratios):
                    break
        return batch, list(waiting)

    def evaluate(
        self, number: int, values: Mapping[int, Array], count: int, rng: np.random.Generator
    ) -> tuple[Array, Array | None]:
        """Return a node's value in each case, and the logarithm of what it contributes to the weight, if anything."""
        name, parent_numbers, conditional, likelihood, value = self._nodes[number]
        parents, logs = [values[each] for each in parent_numbers], None
        with as_query_errors():
            if likelihood:
                logs = likelihood.logs(parents, count)
            if not conditional:
                return np.full((count, *np.shape(value)), value), logs
            if guide := self._guides.get(number):
                drawn, logs = guide.draw(parents, [values[each] for each in guide.inputs], count, rng)
            else:
                drawn = conditional.draw(parents, count, rng)
        if drawn.dtype == float and not abs(drawn).max() <= LARGEST_REAL:
            raise QueryError(f"a sample of '{self._network.model.label(name)}' is over the limit of 1e150")
        return drawn, logs

    def _without_failures(self, batch: Batch, number: int, rng: np.random.Generator) -> Batch:
        """Return the samples in which a node does not fail, found by bisection. Raise its error if any other counts."""
        is_sound = np.ones(len(batch.log_ratios), bool)
        is_negligible = batch.log_ratios < _LOG_NEGLIGIBLE_RATIO

        def attempt(cases: Array) -> None:
            if len(cases):
                self.evaluate(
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
