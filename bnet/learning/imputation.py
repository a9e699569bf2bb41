"""Filling the gaps of a table: with each row's jointly likeliest states, and then with means given those states."""

import functools
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from bnet.arrays import Array
from bnet.data.carried import (
    as_texts,
    as_users_data,
    carried_column,
    merged,
    typed_cells,
    without_unknown_states,
    written_column,
)
from bnet.data.columns import Column, distinct_titles, text_column
from bnet.data.raw_tables import RawTable
from bnet.data.records import FaultyRow, Records, concatenated
from bnet.data.spelling import unguarded
from bnet.data.values import MISSING, UNKNOWN_STATE
from bnet.errors import QueryError, TooLarge, warn
from bnet.inference.engine import Engine
from bnet.inference.likeliest import likeliest_states
from bnet.inference.limits import without_samplers
from bnet.inference.options import AUTO
from bnet.inference.rows.completion import likeliest_in_rows, means_in_rows
from bnet.learning.cases import open_cases
from bnet.learning.hybrid_scores import summaries
from bnet.learning.prediction import rows_text, score_records
from bnet.model.dag import Model, require_variables
from bnet.model.findings import Findings
from bnet.notation import counted, listing, printable
from bnet.progress import progress
from bnet.variables import Variable


class Imputation(NamedTuple):
    """The columns of the whole table, and the number of cells that were filled in each column that had a gap."""

    columns: list[Column]
    filled: dict[str, int]


class _Batch(NamedTuple):
    """Some rows as they were written, as they were read, and as they are once filled."""

    written: list[Column]
    # For each column, its `typed_cells`, or None if it is a variable's.
    typed: list[Any | None]
    observed: Records
    completed: Records
    is_impossible: Array
    # Why some gaps have no exact answer.
    failures: list[str]


def impute(engine: Engine, table: Any) -> Imputation:
    """Return a table with its gaps filled, and warn of the cells and rows that are left as they are."""
    source = open_cases(table, require_variables(engine.model), keeps_cells=True)
    raw_table, positions = source.reader.raw_table, source.reader.positions
    for name, family in engine.model.ancestry(positions).items():
        family.learned(name)  # Refuses a CPD that is still to be learned.
    # Writing puts a guard on text that looks like a formula, so the guards of a file come off.
    titles = distinct_titles(list(map(unguarded, raw_table.header)) if raw_table.is_text else raw_table.header)
    batches = list(source.map(functools.partial(_impute_batch, engine, titles, positions)))
    for note in source.notes:
        warn(note)
    if not batches:
        return Imputation([Column(title, (), np.zeros(0)) for title in titles], {})

    columns = [merged(parts) for parts in zip(*(batch.written for batch in batches), strict=True)]
    if raw_table.is_text:
        columns = [_from_text_file(column) for column in columns]
    observed = concatenated([batch.observed for batch in batches])
    completed = concatenated([batch.completed for batch in batches])
    _warn_of_unknown_states(engine.model, raw_table, observed, {name: columns[at[0]] for name, at in positions.items()})
    if len(impossible := np.flatnonzero(np.concatenate([batch.is_impossible for batch in batches]))):
        warn(f"kept {counted(len(impossible), 'impossible row')} unfilled: {rows_text(raw_table, impossible)}")
    for failure in dict.fromkeys(failure for batch in batches for failure in batch.failures):
        warn(f"left some gaps unfilled: {failure}")

    filled = {}
    for name, own_positions in positions.items():
        before, after = observed.columns[name], completed.columns[name]
        is_filled = completed.present(name) & ~observed.present(name)
        for dimension, position in enumerate(own_positions):
            if after.ndim > 1:
                columns[position] = Column(titles[position], (), after[:, dimension])
            else:
                columns[position] = _with_states(columns[position], engine.model.variable(name), before, after)
            if is_filled.any():
                filled[position] = int(np.count_nonzero(is_filled))
    for position, column in enumerate(columns):
        typed_parts = [] if raw_table.is_text else [batch.typed[position] for batch in batches]
        columns[position] = as_users_data(column, typed_parts)
    # Spreadsheets save spare separators, which read as columns with neither a title nor a value.
    kept = [column for title, column in zip(raw_table.header, columns, strict=True) if title or column.states != ("",)]
    return Imputation(kept, {titles[position]: filled[position] for position in sorted(filled)})


def _impute_batch(
    engine: Engine, titles: Sequence[str], positions: Mapping[str, list[int]], records: Records
) -> _Batch:
    known, unknown = without_unknown_states(records)
    failures: list[str] = []
    with_states, is_impossible = _with_likeliest_states(engine, known, unknown, failures)
    completed = _with_means(engine, with_states, is_impossible, failures)

    variables = {position: engine.model.variable(name) for name, own in positions.items() for position in own}
    written = []
    for position, (title, cells) in enumerate(zip(titles, records.cells, strict=True)):
        variable = variables.get(position)
        if variable is None or variable.edges:
            written.append(carried_column(title, cells))
        elif variable.is_discrete:
            written.append(written_column(title, cells))
        else:
            written.append(Column(title, (), np.zeros(0)))  # The records have these numbers.
    typed = [None if position in variables else typed_cells(cells) for position, cells in enumerate(records.cells)]
    return _Batch(written, typed, replace(records, cells=()), completed, is_impossible, failures)


def _with_likeliest_states(
    engine: Engine, records: Records, unknown: Mapping[str, Array], failures: list[str]
) -> tuple[Records, Array]:
    """Return the records with their discrete gaps filled, and a mask of the impossible rows, which stay as they are."""
    # An unknown state will stay in the table, so it is summed out like a latent variable.
    wanted = {
        name: (values == MISSING) & ~unknown.get(name, np.False_)
        for name, values in records.columns.items()
        if values.ndim == 1
    }
    states, is_impossible, is_deferred = likeliest_in_rows(engine, records, wanted)
    if len(deferred := np.flatnonzero(is_deferred)):
        with records.numbering_faults(deferred):
            is_impossible[deferred] = score_records(engine, None, records.take(deferred))[:, 0] == -np.inf
    is_answered = ~is_impossible & ~is_deferred
    filled = {
        name: np.where(mask & is_answered, states[name], records.columns[name]).astype(records.columns[name].dtype)
        for name, mask in wanted.items()
    }
    hard_rows = np.flatnonzero(is_deferred & ~is_impossible).tolist()
    with progress("imputing") as report:
        for done, row in enumerate(hard_rows):
            report(f"{done:,} of {counted(len(hard_rows), 'hard row')}")
            targets = [name for name, mask in wanted.items() if mask[row]]
            for name, state in _by_query(engine, targets, records.findings(engine.model, row), failures).items():
                filled[name][row] = state
    return replace(records, columns={**records.columns, **filled}), is_impossible


def _by_query(engine: Engine, targets: Sequence[str], findings: Findings, failures: list[str]) -> dict[str, int]:
    """Return the likeliest states of one row's gaps or, with the reason added to `failures`, none."""
    if not targets:
        return {}
    try:
        with without_samplers():
            return likeliest_states(engine, targets, findings, AUTO).states
    except (QueryError, TooLarge) as error:
        failures.append(str(error))
        return {}


def _with_means(engine: Engine, records: Records, is_impossible: Array, failures: list[str]) -> Records:
    """Return the records with the posterior mean in each continuous gap of the possible rows."""
    continuous = (name for name, values in records.columns.items() if values.ndim > 1)
    gaps = {name: mask for name in continuous if (mask := ~records.present(name) & ~is_impossible).any()}
    if not gaps:
        return records
    rows = np.flatnonzero(np.logical_or.reduce(list(gaps.values())))
    with records.numbering_faults(rows):
        means = means_in_rows(engine, records.take(rows), list(gaps))
    filled = {name: records.columns[name].copy() for name in gaps}
    for name, column in filled.items():
        column[rows] = means[name]
        # A table that is not linear Gaussian stops all the means of a row at once, but need not stop each alone.
        if len(left := np.flatnonzero(gaps[name] & np.isnan(column[:, 0]))):
            others = records.take(left)
            others = replace(others, columns={key: each for key, each in others.columns.items() if key != name})
            try:
                column[left] = summaries(engine, name, (), others)[..., 0]
            except FaultyRow as fault:
                failures.append(str(fault.error))
    return replace(records, columns={**records.columns, **filled})


def _with_states(written: Column, variable: Variable, observed: Array, completed: Array) -> Column:
    """Return a discrete column with its cells as they were written, and its gaps filled in the same spelling."""
    is_gap = observed == MISSING
    if not written.states and not (is_gap & (completed >= 0)).any():
        return written
    written = as_texts(written)
    spellings = list(variable.states)
    if not variable.edges:
        state_of_text = np.full(len(written.states) + 1, MISSING)
        state_of_text[written.values] = observed
        texts = set(written.states)
        for text, state in reversed(list(zip(written.states, state_of_text.tolist(), strict=False))):
            if state >= 0 and variable.states[state] not in texts:
                spellings[state] = text
    codes = np.where(is_gap, completed, written.values.astype(np.intp) + len(spellings))
    return text_column(written.name, [*spellings, *written.states], codes)


def _from_text_file(column: Column) -> Column:
    """Return a column without guards against formulas, and with a gap for each empty cell."""
    if not column.states:
        return column
    is_empty = np.array([not text for text in column.states])[column.values]
    return text_column(column.name, list(map(unguarded, column.states)), np.where(is_empty, MISSING, column.values))


def _warn_of_unknown_states(
    model: Model, raw_table: RawTable, observed: Records, written: Mapping[str, Column]
) -> None:
    discrete = {name: values for name, values in observed.columns.items() if values.ndim == 1}
    rows = {name: own for name, values in discrete.items() if len(own := np.flatnonzero(values == UNKNOWN_STATE))}
    if not rows:
        return
    name = min(rows, key=lambda each: rows[each][0])
    column, row = written[name], int(rows[name][0])
    total = counted(sum(map(len, rows.values())), "cell")
    counts = listing(f"{len(own):,} in {each}" for each, own in rows.items())
    problem = model.variable(name).no_such_state(column.states[column.values[row]][:200])
    first = f"{raw_table.place(row)}, column '{column.name}': {problem}"
    warn(printable(f"kept {total} with an unknown state, which told nothing ({counts}); the first is in {first}"))
