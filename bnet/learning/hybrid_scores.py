"""Scoring the rows of a table on a hybrid network, and predicting a continuous variable."""

import functools
from collections.abc import Callable, Sequence

import numpy as np

from bnet.arrays import Array
from bnet.data.records import FaultyRow, Records
from bnet.errors import ImpossibleEvidence, QueryError, TooLarge
from bnet.inference.densities import as_posterior, posteriors
from bnet.inference.engine import Engine
from bnet.inference.hybrid.normals import mixture_quantiles
from bnet.inference.limits import without_samplers
from bnet.inference.options import AUTO
from bnet.inference.outliers import require_in_range
from bnet.inference.rows.components import Part
from bnet.inference.rows.hybrid import RowReduction, reduced_pieces
from bnet.inference.rows.planner import require_possible
from bnet.inference.rows.queries import answer_logs
from bnet.model.findings import Findings


def hybrid_logs(engine: Engine, target: str | None, records: Records) -> Array:
    """Return the `logs` of an `Evaluation`, for a discrete target or none."""

    def of_row(findings: Findings) -> Array:
        answer = engine.answer([target] if target else [], findings, AUTO, marginals=False)
        return answer_logs(answer, target_states, has_target=bool(target))

    def of_piece(reduction: RowReduction) -> Array:
        reduction.solve({}, leaves_out_inexact=True)
        logs = np.concatenate([each.logs for each in reduction.evaluations(counting=False)])
        _fill_by_queries(reduction, logs, of_row)
        if not target:
            require_in_range(logs)
        return logs

    target_states = len(engine.model.states(target)) if target else 1
    return np.concatenate(list(reduced_pieces(of_piece, engine, records, target)))


def summaries(engine: Engine, target: str, levels: Sequence[float], records: Records) -> Array:
    """Return a continuous target's mean, deviation and quantiles at some levels, as (rows, dimensions, 2 + levels)."""
    of_piece = functools.partial(_summaries, target, levels)
    return np.concatenate(list(reduced_pieces(of_piece, engine, records, target)))


def _summaries(target: str, levels: Sequence[float], reduction: RowReduction) -> Array:
    engine, records = reduction.engine, reduction.records
    reduction.solve({target: (target,)}, leaves_out_inexact=True)
    parts = [each for each in reduction.factors if isinstance(each, Part) and target in each.names]
    logs = np.concatenate(
        [each.logs[:, 0] for each in reduction.evaluations(counting=any(each.switches for each in parts))]
    )
    dimensions = max(engine.model.variable(target).dimensions, 1)
    result = np.zeros((records.count, dimensions, 2 + len(levels)))
    if (is_derived := reduction.gaps.derived.get(target)) is not None:
        result[is_derived] = reduction.gaps.records.columns[target][is_derived, :, None]
        result[is_derived, :, 1] = 0
    for part in parts:
        members, places, means, covariances = part.moments(target, (target,))
        weights = (reduction.posterior(part)[..., None] * part.shares).reshape(len(part.rows), -1)[members]
        variances = np.broadcast_to(covariances.diagonal(axis1=2, axis2=3), means.shape)
        is_possible = weights.any(axis=1)
        for dimension in range(dimensions):
            own = np.arange(len(members)), slice(None), (places == dimension).argmax(axis=1)
            mixtures = (each[is_possible] for each in (weights, means[own], variances[own]))
            result[part.rows[members[is_possible]], dimension] = _of_mixtures(*mixtures, levels=levels)

    def of_row(findings: Findings) -> Array:
        posterior = as_posterior(*posteriors(engine, [(target,)], findings, AUTO))
        marginals = map(posterior.marginal, range(dimensions))
        return np.array(
            [[*each.mean, *np.sqrt(each.covariance[0]), *each.quantile(np.array(levels))] for each in marginals]
        )

    logs[_fill_by_queries(reduction, result, of_row)] = 0
    require_possible(engine, records, logs)
    return result


def _of_mixtures(weights: Array, means: Array, variances: Array, *, levels: Sequence[float]) -> Array:
    """Return the summaries of mixtures of normals, from arrays of shape (mixtures, components)."""
    weights = weights / weights.sum(axis=1, keepdims=True)
    # Measured from the likeliest component, equal means give exactly that mean.
    anchors = np.take_along_axis(means, weights.argmax(axis=1, keepdims=True), axis=1)
    offsets = np.where(weights > 0, means - anchors, 0)
    shifts = (weights * offsets).sum(axis=1, keepdims=True)
    deviations = np.sqrt((weights * (variances + (offsets - shifts) ** 2)).sum(axis=1))
    quantiles = [mixture_quantiles(weights, means, np.sqrt(variances), level) for level in levels]
    return np.column_stack([anchors + shifts, deviations, *quantiles])


def _fill_by_queries(reduction: RowReduction, result: Array, of_row: Callable[[Findings], Array]) -> Array:
    """Give each inexact row an ordinary query, which can integrate over a threshold, and return those rows."""
    records, model = reduction.records, reduction.engine.model
    rows = np.flatnonzero(reduction.is_inexact)
    for row in rows.tolist():
        try:
            if records.matrices:
                raise QueryError("a row of a sparse matrix has no exact answer with these continuous values missing")
            with without_samplers():
                result[row] = of_row(records.findings(model, row))
        except (QueryError, ImpossibleEvidence, TooLarge) as error:
            raise FaultyRow(records.first + row, error) from None
    return rows
