"""The reasons for each row's prediction: how far it moves when one cell of the row is retracted."""

import functools
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from bnet.arrays import Array
from bnet.data.columns import Column, text_column
from bnet.data.records import Records
from bnet.errors import QueryError, warn
from bnet.inference.engine import Engine
from bnet.inference.rows.blankets import Blankets
from bnet.learning.hybrid_scores import summaries
from bnet.learning.leave_one_out import retracted
from bnet.learning.prediction import open_for_scoring, score_records
from bnet.model.dag import Model
from bnet.notation import decimal_text

# A shift below this share of the prediction's size is only rounding.
_NEGLIGIBLE = 1e-11
_CELLS_AT_ONCE = 2**23
MOST_REASONS = 100


class Explained(NamedTuple):
    """Some predictions, as `scores` or `continuous_scores` gives them, and a column for each rank of reason."""

    predictions: Array
    reasons: list[Column]


class _Strongest:
    """The strongest reasons so far in each row, as arrays of shape (rows, reasons). The column -1 is no reason."""

    def __init__(self, rows: int, count: int) -> None:
        self.columns = np.full((rows, count), -1)
        self.shifts = np.zeros((rows, count))

    def consider(self, column: int, rows: Array, shifts: Array) -> None:
        """Enter a column's shifts in some rows. Of shifts that are equal but for rounding, the earlier stays ahead."""
        all_columns = np.column_stack([self.columns[rows], np.full(len(rows), column)])
        all_shifts = np.column_stack([self.shifts[rows], shifts])
        order = np.argsort(-abs(all_shifts).astype(np.float32), axis=1, kind="stable")[:, :-1]
        self.columns[rows] = np.take_along_axis(all_columns, order, axis=1)
        self.shifts[rows] = np.take_along_axis(all_shifts, order, axis=1)


def explained(engine: Engine, table: Any, target: str, count: int, levels: Sequence[float] = ()) -> Iterator[Explained]:
    """Yield, a chunk at a time, the predictions of a target with up to `count` reasons for each."""
    variable = engine.model.variable(target)
    if variable.dimensions:
        raise QueryError(f"'{target}' is a vector, and reasons are for one state or one number")
    if count > MOST_REASONS:
        raise QueryError(f"a row can be given at most {MOST_REASONS} reasons")
    source = open_for_scoring(engine, table, target)
    no_predictions = np.zeros((0, len(variable.states)) if variable.is_discrete else (0, 1, 2 + len(levels)))
    yield Explained(no_predictions, _columns(engine.model, Records(0, {}), _Strongest(0, count)))
    yield from source.map(functools.partial(_of_batch, engine, target, count, levels))
    for note in source.notes:
        warn(note)


def _of_batch(engine: Engine, target: str, count: int, levels: Sequence[float], records: Records) -> Explained:
    is_discrete = engine.model.variable(target).is_discrete
    if is_discrete:
        predictions = score_records(engine, target, records)
        predicted, with_all = predictions.argmax(axis=1), predictions.max(axis=1)
        rounding = np.full(records.count, _NEGLIGIBLE)
    else:
        predictions = summaries(engine, target, levels, records)
        with_all = predictions[:, 0, 0]
        rounding = _NEGLIGIBLE * (abs(with_all) + predictions[:, 0, 1])

    def without_cells(rows: Array, copies: Records) -> Array:
        """Return the probability of the predicted state, or the mean, in copies of some rows that each lack a cell."""
        result = np.empty(copies.count)
        for places, local, cells in blankets.around(target, copies, np.ones(copies.count, bool)):
            with records.numbering_faults(rows[places]):
                if is_discrete:
                    result[places] = score_records(local, target, cells)[
                        np.arange(len(places)), predicted[rows[places]]
                    ]
                else:
                    result[places] = summaries(local, target, (), cells)[:, 0, 0]
        return result

    blankets, strongest = Blankets(engine, [target, *records.columns]), _Strongest(records.count, count)
    column_of = {name: column for column, name in enumerate(records.columns)}
    for rows_of in _in_batches(blankets.bearing_on(target, records), len(records.columns)):
        rows = np.concatenate(list(rows_of.values()))
        shifts = with_all[rows] - without_cells(rows, retracted(records, rows_of))
        ends = np.cumsum([len(own) for own in rows_of.values()])
        for (name, own_rows), own_shifts in zip(rows_of.items(), np.split(shifts, ends[:-1]), strict=True):
            matters = abs(own_shifts) > rounding[own_rows]
            strongest.consider(column_of[name], own_rows[matters], own_shifts[matters])
    return Explained(predictions, _columns(engine.model, records, strongest))


def _in_batches(masks: Mapping[str, Array], columns: int) -> Iterator[dict[str, Array]]:
    """Yield the rows of the masks, for as many variables at a time as fit the memory."""
    batch, cells = dict[str, Array](), 0
    for name, mask in masks.items():
        if len(rows := np.flatnonzero(mask)):
            batch[name], cells = rows, cells + len(rows) * columns
        if cells >= _CELLS_AT_ONCE:
            yield batch
            batch, cells = {}, 0
    if batch:
        yield batch


def _columns(model: Model, records: Records, strongest: _Strongest) -> list[Column]:
    """Return the reasons as texts such as `Sex = female (+0.42)`."""
    texts = np.full(strongest.columns.shape, "", object)
    for column, (name, values) in enumerate(records.columns.items()):
        rows, ranks = np.nonzero(strongest.columns == column)
        if values.ndim == 1:
            cells = np.array(model.states(name), object)[values[rows]].tolist()
        elif model.variable(name).dimensions:
            cells = [f"[{', '.join(map(decimal_text, vector))}]" for vector in values[rows].tolist()]
        else:
            cells = list(map(decimal_text, values[rows, 0].tolist()))
        shifts = map(_shift_text, strongest.shifts[rows, ranks].tolist())
        texts[rows, ranks] = [f"{name} = {cell} ({shift})" for cell, shift in zip(cells, shifts, strict=True)]
    positions = np.arange(records.count)
    return [
        text_column(f"reason {rank + 1}", texts[:, rank].tolist(), np.where(of_rank >= 0, positions, -1))
        for rank, of_rank in enumerate(strongest.columns.T)
    ]


def _shift_text(shift: float) -> str:
    """Return a shift with its sign, and with two significant digits or else all its whole ones."""
    return f"{shift:+.0f}" if 10 <= abs(shift) < 1e9 else f"{shift:+.2g}"
