"""How surprising each row of a table is, and which of its cells is least expected given the rest of the row."""

import functools
import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from bnet.arrays import Array
from bnet.data.carried import as_users_data, merged, without_unknown_states, written_column
from bnet.data.columns import Column, text_column
from bnet.data.records import FaultyRow, Records
from bnet.data.spelling import tidy
from bnet.errors import warn
from bnet.inference.engine import Engine
from bnet.inference.rows.blankets import Blankets
from bnet.learning.cases import open_cases
from bnet.learning.leave_one_out import LOG_TIE, Expectations, expectations, retracted
from bnet.learning.prediction import score_records
from bnet.model.dag import require_variables
from bnet.notation import decimal_text, listing, measured_text


class _Batch(NamedTuple):
    """The result for some rows, and the variables whose cells could not all be judged."""

    columns: list[Column]
    inexact: list[str]


def anomalies(engine: Engine, table: Any) -> list[Column]:
    """Return the columns of `Network.anomalies`."""
    source = open_cases(table, require_variables(engine.model), keeps_cells=True)
    raw_table = source.reader.raw_table
    titles = list(map(tidy, raw_table.header))
    batches = list(source.map(functools.partial(_of_batch, engine, titles, source.reader.positions)))
    for note in source.notes:
        warn(note)
    if inexact := dict.fromkeys(name for batch in batches for name in batch.inexact):
        warn(
            f"some cells of {listing(inexact)} cannot be blamed, and their gaps add no surprise, "
            "since a table that bears on them is not linear Gaussian"
        )
    if not batches:
        batches = [_Batch(_columns(np.zeros(0), np.zeros(0), _Blame(0), [], [], []), [])]
    columns = [as_users_data(merged(parts)) for parts in zip(*(batch.columns for batch in batches), strict=True)]
    return [Column("row", (), raw_table.row_numbers(np.arange(len(columns[0].values)))), *columns]


class _Blame:
    """The most unexpected cell so far in each row: its position in the header, or -1, and what was expected of it."""

    def __init__(self, count: int) -> None:
        self.positions = np.full(count, -1)
        self.log_tails = np.full(count, np.inf)
        # Of two cells with the same tail probability, the one with the lower rank is blamed.
        self._ranks = np.full(count, np.inf)
        self.expected = np.full(count, np.nan)
        self.deviations = np.zeros(count)

    def consider(self, position: int, dimension: int, found: Expectations, log_tails: Array, ranks: Array) -> None:
        """Blame a column in the rows where it is worse than any before. It has NaN where it has no tail."""
        is_tied = np.isclose(log_tails, self.log_tails, rtol=0, atol=LOG_TIE)
        is_worse = np.where(is_tied, ranks < self._ranks - LOG_TIE, log_tails < self.log_tails)
        rows = np.flatnonzero(is_worse)
        self.positions[rows], self.log_tails[rows], self._ranks[rows] = position, log_tails[rows], ranks[rows]
        self.expected[rows], self.deviations[rows] = found.expected[rows, dimension], found.deviations[rows, dimension]


def _of_batch(engine: Engine, header: Sequence[str], positions: Mapping[str, list[int]], written: Records) -> _Batch:
    records, unknown = without_unknown_states(written)
    logs = score_records(engine, None, records)[:, 0]
    is_impossible = logs == -np.inf
    blankets, blame = Blankets(engine, records.columns), _Blame(records.count)
    inexact = []
    # Children come first, so that a tie between a cell and the one that decides it goes to the former.
    for name in (name for name in reversed(blankets.families) if name in records.columns):
        is_unknown = unknown.get(name, np.zeros(records.count, bool))
        found = expectations(blankets, name, records, records.present(name) | is_unknown, is_impossible)
        if found.is_inexact:
            inexact.append(name)
        for dimension, position in enumerate(positions[name]):
            log_tails, ranks = found.log_tails[:, dimension].copy(), found.log_probabilities[:, dimension].copy()
            # In an impossible row, only a cell that the others rule out is to blame. The best leaves the likeliest row.
            is_ruled_out = is_impossible & (log_tails == -np.inf)
            log_tails[is_impossible & ~is_ruled_out] = np.nan
            if len(rows := np.flatnonzero(is_ruled_out)):
                ranks[rows] = -_log_likelihoods_without(engine, records, name, rows)
            log_tails[is_unknown], ranks[is_unknown] = -np.inf, -np.inf
            blame.consider(position, dimension, found, log_tails, ranks)

    for is_unknown in unknown.values():
        logs[is_unknown] = -np.inf
    entropies, inexact_gaps = _entropies_of_gaps(blankets, records, logs > -np.inf)
    values, expected = _texts(engine, written, positions, blame)
    return _Batch(_columns(logs, entropies, blame, header, values, expected), inexact + inexact_gaps)


def _log_likelihoods_without(engine: Engine, records: Records, name: str, rows: Array) -> Array:
    """Return the log-likelihood of some rows without one cell."""
    with records.numbering_faults(rows):
        return score_records(engine, None, retracted(records, {name: rows}))[:, 0]


def _entropies_of_gaps(blankets: Blankets, records: Records, is_chosen: Array) -> tuple[Array, list[str]]:
    """Return the surprise that the gaps of the chosen rows are expected to hold, and the variables that have none.

    This is the chain rule of entropy, along the expected values: each gap is filled before the next is looked at, so
    that gaps which depend on one another do not count the same uncertainty twice. The discrete ones come first.
    """
    total, inexact = np.zeros(records.count), []
    names = [name for name in blankets.families if name in records.columns]
    for name in sorted(names, key=lambda each: records.columns[each].ndim):
        is_gap = is_chosen & ~records.present(name)
        if not is_gap.any():
            continue
        try:
            found = expectations(blankets, name, records, is_gap)
        except FaultyRow:
            # The row could be scored without this gap, whose posterior has no exact answer.
            inexact.append(name)
            continue
        if found.is_inexact:
            inexact.append(name)
        rows = np.flatnonzero(~np.isnan(found.expected[:, 0]))
        total[rows] += found.entropies[rows]
        column = records.columns[name].copy()
        column[rows] = found.expected[rows].reshape(column[rows].shape)
        records = replace(records, columns={**records.columns, name: column})
    return total, inexact


def _texts(engine: Engine, written: Records, positions: Mapping[str, list[int]], blame: _Blame) -> list[list[str]]:
    """Return the value of each row's blamed cell and the value that was expected, which are empty if there is none."""
    values, expected = np.full((2, written.count), "", object)
    for name, own_positions in positions.items():
        states = np.array(engine.model.states(name), object)
        for dimension, position in enumerate(own_positions):
            rows = np.flatnonzero(blame.positions == position)
            known = rows[~np.isnan(blame.expected[rows])]
            if len(states):
                values[rows] = written_column(name, written.cells[position].take(rows)).cells()
                expected[known] = states[blame.expected[known].astype(int)]
            else:
                values[rows] = list(map(decimal_text, written.columns[name][rows, dimension].tolist()))
                expected[known] = list(
                    map(measured_text, blame.expected[known].tolist(), blame.deviations[known].tolist())
                )
    return [values.tolist(), expected.tolist()]


def _columns(
    logs: Array, entropies: Array, blame: _Blame, header: Sequence[str], values: list[str], expected: list[str]
) -> list[Column]:
    is_blamed = blame.positions >= 0
    return [
        Column("surprise", (), entropies - logs),
        Column("log_likelihood", (), logs),
        text_column("column", header, blame.positions),
        _of_texts("value", values),
        _of_texts("expected", expected),
        Column("p_value", (), np.where(is_blamed, np.exp(np.minimum(blame.log_tails, 0)), math.nan)),
    ]


def _of_texts(name: str, texts: Sequence[str]) -> Column:
    """Return a column with a gap for each empty text."""
    return text_column(name, texts, np.where([bool(text) for text in texts], np.arange(len(texts)), -1))
