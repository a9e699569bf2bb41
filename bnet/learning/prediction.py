"""Scoring the rows of a table."""

import functools
from collections.abc import Iterator
from typing import Any

import numpy as np

from bnet.arrays import Array
from bnet.data.records import Records
from bnet.data.sources import open_source
from bnet.errors import warn
from bnet.inference.exact.batch import evaluate, require_possible
from bnet.model.dag import Model


def scores(model: Model, table: Any, target: str | None, memory_limit: int) -> Iterator[Array]:
    """Yield a chunk at a time: the target's posteriors as (rows, states) or, without one, log-likelihoods (rows, 1).

    The target's own column is not looked at.
    """
    source = open_source(table, model, skipped=[target] if target else [], lenient=True)
    yield np.zeros((0, len(model.states(target)) if target else 1))
    yield from source.map(functools.partial(score_records, model, target, memory_limit))
    for note in source.notes:
        warn(note)


def score_records(model: Model, target: str | None, memory_limit: int, records: Records) -> Array:
    """Return what `scores` yields, for one chunk."""
    logs = np.concatenate([piece.logs for piece in evaluate(model, records, memory_limit, target=target)])
    if target is None:
        return logs
    # NumPy reduces far faster along the long axis.
    by_state = logs.T.copy()
    peaks = by_state.max(axis=0)
    require_possible(model, records, peaks, memory_limit)
    shares = np.exp(by_state - peaks)
    return np.asarray((shares / shares.sum(axis=0)).T)
