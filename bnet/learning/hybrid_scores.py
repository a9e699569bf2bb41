"""Scoring the rows of a table on a hybrid network, and predicting a continuous variable."""

import functools
from collections.abc import Callable, Sequence

import numpy as np

from bnet.arrays import Array
from bnet.data.records import FaultyRow, Records
from bnet.errors import ImpossibleEvidence, QueryError, TooLarge
from bnet.inference.densities import as_posterior, posteriors
from bnet.inference.engine import Engine
from bnet.inference.limits import without_samplers
from bnet.inference.options import AUTO
from bnet.inference.outliers import require_in_range
from bnet.inference.rows.hybrid import RowReduction, reduced_pieces
from bnet.inference.rows.mixtures import RowMixtures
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
    dimensions = max(engine.model.variable(target).dimensions, 1)
    result = np.zeros((records.count, dimensions, 2 + len(levels)))
    solved = RowMixtures(reduction, {target: (target,)})
    for mixtures in solved.of(target):
        quantiles = [mixtures.quantiles(level) for level in levels]
        result[mixtures.rows, mixtures.dimension] = np.column_stack([*mixtures.moments(), *quantiles])
    logs = solved.logs

    def of_row(findings: Findings) -> Array:
        posterior = as_posterior(*posteriors(engine, [(target,)], findings, AUTO))
        marginals = map(posterior.marginal, range(dimensions))
        return np.array(
            [[*each.mean, *np.sqrt(each.covariance[0]), *each.quantile(np.array(levels))] for each in marginals]
        )

    logs[_fill_by_queries(reduction, result, of_row)] = 0
    require_possible(engine, records, logs)
    return result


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
