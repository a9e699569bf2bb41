"""Whole cases of a hybrid network, drawn independently and exactly."""

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress

import numpy as np

from bnet.arrays import Array
from bnet.data.columns import Column, continuous_columns
from bnet.errors import QueryError, TooLarge
from bnet.inference.engine import Engine
from bnet.inference.limits import without_samplers
from bnet.inference.options import AUTO
from bnet.inference.sampling.hybrid.gaussian import GaussianPosterior, gaussian_findings
from bnet.inference.sampling.hybrid.likelihoods import NoVariance
from bnet.inference.sampling.hybrid.network import HybridNetwork
from bnet.inference.sampling.hybrid.passes import Batch, Pass
from bnet.inference.sampling.rejection import LEAST_ACCEPTANCE, PILOT_SAMPLES, PILOT_SEED
from bnet.inference.sampling.seeds import Seeds
from bnet.kernels.threads import in_threads
from bnet.model.evidence import finding_text
from bnet.model.findings import Findings
from bnet.notation import listing

# Each variable has a cost for each batch, so a batch is as large as this many numbers allow.
_NUMBERS_IN_A_BATCH = 2**25
# With fewer cases in a batch, threads would only wait for the GIL, and each hold a batch.
_FEWEST_CASES_FOR_THREADS = 2**15
# A pilot run ends early once it has accepted so many samples.
_ENOUGH_ACCEPTED = 100
_ESTIMATE_INSTEAD = "a query can still be estimated, with the method 'adaptive-importance'"


class HybridCases:
    """Draws given the findings that have an exact Gaussian posterior, and meets any others by rejection.

    Making one refuses evidence that is impossible, or that rejection cannot meet.
    """

    def __init__(self, engine: Engine, names: Sequence[str], findings: Findings) -> None:
        self._engine, self._names, self._findings = engine, names, findings
        exact, too_large = gaussian_findings(engine.model, findings), ""
        try:
            with without_samplers():
                posterior = GaussianPosterior(engine, exact, engine.memory_limit) if exact else None
        except TooLarge as error:
            exact, too_large, posterior = {}, str(error), None
        self._rejected = {name: finding for name, finding in findings.items() if name not in exact}
        try:
            self._network = HybridNetwork(engine.model, names, findings, posterior)
        except NoVariance as error:
            raise TooLarge(too_large) if too_large else error.refusal() from None
        self._numbers = [self._network.numbers[name] for name in names]
        self._declarations = [engine.model.variable(name) for name in names]
        self._pass = Pass(self._network, self._numbers, rejecting=True)
        self._acceptance = self._pilot_acceptance(too_large) if self._rejected else 1

    def batches(self, count: int, seed: int | None) -> Iterator[list[Column]]:
        """Yield `count` cases in one or more batches."""
        size = self._network.batch_size(self._numbers, _NUMBERS_IN_A_BATCH)
        size = min(size, math.ceil(max(count, 1) / self._acceptance))
        jobs = Seeds(seed).batches(math.inf if self._rejected else max(count, 1), size, size)
        threads = None if size >= _FEWEST_CASES_FOR_THREADS else 1
        left = count
        for batch in in_threads(lambda job: self._pass.draw(*job), jobs, threads):
            if len(batch.log_ratios):
                yield self._columns(batch, left)
                left -= len(batch.log_ratios)
                if left <= 0:
                    return

    def _columns(self, batch: Batch, most: int) -> list[Column]:
        columns = []
        for name, number, variable in zip(self._names, self._numbers, self._declarations, strict=True):
            values: Array = batch.values[number][:most]
            if variable.dimensions:
                columns += continuous_columns(name, variable, values)
            else:
                states = variable.states
                columns.append(Column.coded(name, states, values) if states else Column(name, (), values))
        return columns

    def _pilot_acceptance(self, too_large: str) -> float:
        """Return about what share of the samples is accepted, or refuse. `too_large` says why all are rejected."""
        otherwise = f", and otherwise {too_large}" if too_large else ""
        if name := self._network.unbounded_reading:
            raise QueryError(
                f"exact cases cannot be drawn given the reading of '{name}': rejection sampling needs a bound on its "
                f"density{otherwise or ', and it is not linear Gaussian'}; {_ESTIMATE_INSTEAD}"
            )
        sampler, rng = Pass(self._network, (), only_upstream=True, rejecting=True), np.random.default_rng(PILOT_SEED)
        drawn = kept = 0
        while drawn < PILOT_SAMPLES and kept < _ENOUGH_ACCEPTED:
            size = min(max(drawn, 2 * _ENOUGH_ACCEPTED), self._network.batch_size(self._numbers, _NUMBERS_IN_A_BATCH))
            drawn, kept = drawn + size, kept + len(sampler.draw(size, rng).log_ratios)
        if kept >= LEAST_ACCEPTANCE * drawn:
            return kept / drawn
        with suppress(QueryError, TooLarge):
            self._engine.posterior((), self._findings, AUTO)  # Refuses impossible evidence.
        texts = listing(finding_text(self._engine.model, name, finding) for name, finding in self._rejected.items())
        raise TooLarge(
            f"the evidence is too unlikely for rejection sampling, as {kept:,} of {drawn:,} samples agreed with "
            f"{texts}{otherwise}; {_ESTIMATE_INSTEAD}"
        )
