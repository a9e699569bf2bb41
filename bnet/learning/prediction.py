"""Scoring the rows of a table."""

import functools
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from bnet.arrays import Array
from bnet.data.raw_tables import RawTable
from bnet.data.records import Records
from bnet.data.sources import RecordSource
from bnet.errors import warn
from bnet.inference.engine import Engine
from bnet.inference.rows.planner import evaluate, require_possible
from bnet.inference.rows.task import Evaluation
from bnet.learning.cases import open_cases

_ROWS_LISTED = 8


def scores(engine: Engine, table: Any, target: str | None) -> Iterator[Array]:
    """Yield a chunk at a time: the target's posteriors as (rows, states) or, without one, log-likelihoods (rows, 1).

    The target's own column is not looked at.
    """
    source = open_for_scoring(engine, table, target)
    yield np.zeros((0, len(engine.model.states(target)) if target else 1))
    yield from source.map(functools.partial(score_records, engine, target))
    for note in source.notes:
        warn(note)


def open_for_scoring(engine: Engine, table: Any, target: str | None) -> RecordSource:
    """Return the records that `scores` works on."""
    return open_cases(table, engine.model, skipped=[target] if target else [], lenient=True)


def score_records(engine: Engine, target: str | None, records: Records) -> Array:
    """Return what `scores` yields, for one chunk."""
    pieces = _evaluations(engine, target, records)
    return np.concatenate([piece.logs if target is None else _posteriors(engine, piece) for piece in pieces])


def log_scores(engine: Engine, target: str, records: Records) -> Array:
    """Return a target's log-posteriors up to a constant, as (rows, states). An impossible row has only -inf."""
    return np.concatenate([piece.logs for piece in _evaluations(engine, target, records)])


def _evaluations(engine: Engine, target: str | None, records: Records) -> Iterable[Evaluation]:
    if not engine.model.is_hybrid:
        return evaluate(engine, records, target=target)
    from bnet.learning.hybrid_scores import hybrid_logs

    return [Evaluation(records, hybrid_logs(engine, target, records), {}, {}, [])]


def rows_text(raw_table: RawTable, rows: Array) -> str:
    """Return the first few of some rows as a message lists them, by the numbers that their table gives them."""
    numbers = ", ".join(map(str, raw_table.row_numbers(rows[:_ROWS_LISTED]).tolist()))
    more = f" and {len(rows) - _ROWS_LISTED:,} more" if len(rows) > _ROWS_LISTED else ""
    return f"{raw_table.name}, {'row' if len(rows) == 1 else 'rows'} {numbers}{more}"


def continuous_scores(engine: Engine, table: Any, target: str, levels: Sequence[float] = ()) -> Iterator[Array]:
    """Yield, a chunk at a time, a continuous target's posterior means, deviations and quantiles at some levels.

    A chunk has the shape (rows, dimensions, 2 + levels).
    """
    from bnet.learning.hybrid_scores import summaries

    source = open_for_scoring(engine, table, target)
    yield np.zeros((0, max(engine.model.variable(target).dimensions, 1), 2 + len(levels)))
    yield from source.map(functools.partial(summaries, engine, target, levels))
    for note in source.notes:
        warn(note)


def _posteriors(engine: Engine, piece: Evaluation) -> Array:
    """Return the target's posteriors as (rows, states), or refuse the first row that is impossible."""
    # NumPy reduces far faster along the long axis.
    by_state = piece.logs.T.copy()
    peaks = by_state.max(axis=0)
    require_possible(engine, piece.records, peaks)
    shares = np.exp(by_state - peaks)
    return np.asarray((shares / shares.sum(axis=0)).T)
