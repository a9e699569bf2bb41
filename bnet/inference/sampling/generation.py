"""Whole cases, drawn independently and exactly: from the model, or from its posterior given evidence."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from bnet.arrays import Array
from bnet.data.columns import Column, continuous_columns
from bnet.inference.engine import Engine
from bnet.inference.factor_graph import FactorGraph
from bnet.inference.options import require_whole
from bnet.inference.outliers import rescale_outliers
from bnet.inference.sampling.exact_draws import exact_sampler, states_in
from bnet.inference.sampling.network import seconds_in_numpy
from bnet.inference.sampling.seeds import Seeds
from bnet.kernels.loading import SAMPLING
from bnet.kernels.threads import in_threads
from bnet.model.dag import Model, require_variables
from bnet.model.evidence import Evidence
from bnet.model.findings import ContinuousObservation, Findings

# Making columns has a cost for each batch, so a batch has this many cases unless they would have too many states.
_CASES_IN_A_BATCH = 8192
_MOST_STATES_IN_A_BATCH = 2**24


def generate(engine: Engine, evidence: Evidence, count: int, seed: int | None) -> Iterator[list[Column]]:
    """Return `count` cases in batches, each with the columns of every variable.

    There is always one batch, even if it has no rows. Impossible evidence is refused before any is drawn.
    """
    require_whole("the number of samples", count)
    require_whole("seed", seed or 0)
    names = require_variables(engine.model).names
    discrete_names = engine.model.discrete_names
    engine, findings = engine.under(evidence)
    if engine.model.has_hybrid_ancestry([*names, *findings]):
        from bnet.inference.sampling.hybrid.generation import HybridCases  # Few models need it.

        return HybridCases(engine, names, findings).batches(count, seed)
    if findings:
        engine = engine.on(rescale_outliers(engine.model, findings)[0])
    factor_graph, sampler = exact_sampler(engine, discrete_names, findings)
    smallest_signed_type = np.min_scalar_type(-max(factor_graph.sizes, default=1))
    as_drawn = _columns_as_drawn(engine.model, factor_graph, smallest_signed_type)

    def draw_batch(job: tuple[int, np.random.Generator]) -> list[Column]:
        size, rng = job
        positions = sampler.draw(size, rng).astype(smallest_signed_type)
        cases = _Cases(engine.model, findings, factor_graph, positions)
        columns = []
        for name in names:
            if name in as_drawn:
                variable, states = as_drawn[name]
                columns.append(Column(name, states, positions[variable]))
            else:
                columns += cases.columns(name, rng)
        return columns

    SAMPLING.expect(math.inf if engine.compiled.always_uses_kernels else seconds_in_numpy(sampler.scopes, count))
    seeds = Seeds(seed)
    if count == 0:
        return in_threads(draw_batch, [(0, seeds.next())])
    cases_that_fit = _MOST_STATES_IN_A_BATCH // max(len(factor_graph.sizes), 1)
    batch_size = max(sampler.batch_size, min(_CASES_IN_A_BATCH, cases_that_fit))
    return in_threads(draw_batch, seeds.batches(count, batch_size, batch_size))


def _columns_as_drawn(
    model: Model, factor_graph: FactorGraph, dtype: np.dtype[Any]
) -> dict[str, tuple[int, Sequence[str]]]:
    """Return the number and the states of each variable whose drawn positions, in this type, are its column.

    Most variables are like that. Finding it out once keeps each batch's hold on the GIL short.
    """
    found: dict[str, tuple[int, Sequence[str]]] = {}
    for name in model.discrete_names:
        variable, states = factor_graph.numbers[name], model.states(name)
        has_all_states = variable not in factor_graph.known and variable not in factor_graph.kept
        if has_all_states and np.min_scalar_type(-len(states)) == dtype:
            found[name] = variable, states
    return found


class _Cases:
    """A batch whose discrete variables are drawn: `positions` has shape (variables of the factor graph, cases)."""

    def __init__(self, model: Model, findings: Findings, factor_graph: FactorGraph, positions: Array) -> None:
        self._model = model
        self._findings = findings
        self._factor_graph = factor_graph
        self._positions = positions
        self._count = positions.shape[1]

    def columns(self, name: str, rng: np.random.Generator) -> list[Column]:
        """Return the column of a variable, or one for each dimension of a vector."""
        if name in self._factor_graph.numbers:
            return [Column.coded(name, self._model.states(name), self._states(name))]
        return continuous_columns(name, self._model.variable(name), self._continuous_values(name, rng))

    def _states(self, name: str) -> Array:
        return states_in(self._factor_graph, self._positions, name)

    def _continuous_values(self, name: str, rng: np.random.Generator) -> Array:
        """Return a continuous variable's value in each case: the observed one, or a draw given its parents."""
        finding = self._findings.get(name)
        if isinstance(finding, ContinuousObservation):
            return finding.array.repeat(self._count, axis=0)
        family = self._model.family(name)
        parent_states = [self._states(parent) for parent in family.parents]
        return family.learned(name).sample(parent_states, self._count, rng)
