"""Turns a raw table into records: it matches columns to variables, and encodes their cells."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import product
from typing import Any

import numpy as np
import pyarrow as pa

from bnet.arrays import Array, without_duplicates
from bnet.data import spelling
from bnet.data.categoricals import Categorical
from bnet.data.cells import MISSING, UNKNOWN_STATE, BadCell, NumberReader, StateReader, distinct
from bnet.data.frames import is_matrix
from bnet.data.layouts import layout_of, sparse_plates_in
from bnet.data.plain_states import read_plain_states
from bnet.data.raw_tables import RawTable, open_raw_table
from bnet.data.records import Records
from bnet.data.thousands import may_be_grouped
from bnet.errors import DataError, did_you_mean
from bnet.model.dag import Model
from bnet.notation import counted, listing, printable
from bnet.progress import progress
from bnet.variables import Variable

_MAX_NAMES_COMPARED = 100
_MAX_SPELLING_NOTES = 5


class Reader:
    """Iterates over a table as batches of `Records`, with a column for each variable that is not `skipped`.

    `weights` is an array of row weights, or the name of their column.
    A cell that names no state is an error or, if the reader is `lenient`, missing, which `notes` reports.
    A reader that `keeps_cells` gives the records the `cells` of all the columns, and leaves it to its caller to deal
    with the code UNKNOWN_STATE.

    Attributes:
        raw_table: The raw table.
        unused: The titles of the columns that match no variable.
        absent: The variables that have no column.
    """

    def __init__(
        self,
        table: Any,
        model: Model,
        *,
        skipped: Collection[str] = (),
        weights: str | Array | None = None,
        lenient: bool = False,
        keeps_cells: bool = False,
        name: str = "the table",
    ) -> None:
        self.model = model
        self._lenient, self._keeps_cells = lenient, keeps_cells
        self._weights = weights
        self._sparse_plates = sparse_plates_in(table, model)
        # The variables to be read.
        layout = layout_of(model, self._sparse_plates)
        self._titles, self._discrete, self._states = dict(layout.titles), dict(layout.discrete), dict(layout.states)

        wanted = [*self._sparse_plates, *layout.all_titles]
        if isinstance(weights, str) and weights not in wanted:
            wanted.append(weights)
        self.raw_table = table if isinstance(table, RawTable) else open_raw_table(table, wanted, name)
        self._positions = column_positions(self.raw_table, wanted)
        if isinstance(weights, str) and weights not in self._positions:
            title = self.raw_table.header[require_column(self.raw_table, weights)]
            raise DataError(f"the column '{title}' may be meant for a variable; to use it as weights, spell it exactly")
        if not self._positions:
            raise DataError(
                f"no column of {self.raw_table.name} is named after a variable; "
                f"it has {listing(self.raw_table.header)}, and the model has {listing(model.variables)}"
            )
        used = set(self._positions.values())
        self._unused_positions = [
            at for at, title in enumerate(self.raw_table.header) if at not in used and title.strip()
        ]
        self.unused = [self.raw_table.header[position] for position in self._unused_positions]
        lacking = set(wanted).difference(self._positions)
        self.absent = [name for name, titles in self._titles.items() if not lacking.isdisjoint(titles)]
        for unread in (*self.absent, *skipped):
            self._discrete.pop(unread, None)
            self._states.pop(unread, None)
            for title in self._titles.pop(unread, ()):
                self._positions.pop(title, None)
        self._unknown_state_counts: Counter[str] = Counter()
        self._first_unknown_state = ""

    def __iter__(self) -> Iterator[Records]:
        if self._keeps_cells:
            chunks = self._chunks(range(len(self.raw_table.header)))
            return (replace(records, cells=list(cells.values())) for records, cells in chunks)
        return (records for records, _ in self._chunks())

    @property
    def positions(self) -> dict[str, list[int]]:
        """The position in the header of each variable that is read. Only a vector has more than one."""
        return {name: [self._positions[title] for title in titles] for name, titles in self._titles.items()}

    @property
    def notes(self) -> list[str]:
        """Return warnings about columns that look misspelt, and about the unknown states so far."""
        notes: list[str] = []
        for title, name in product(self.unused[:_MAX_NAMES_COMPARED], self.absent[:_MAX_NAMES_COMPARED]):
            if len(notes) < _MAX_SPELLING_NOTES and did_you_mean(title, [name]):
                notes.append(
                    f"'{name}' has no column, and the column '{title}' is not used; should it be called '{name}'?"
                )
        if self._unknown_state_counts:
            counts = listing(f"{count:,} in {name}" for name, count in self._unknown_state_counts.items())
            total = counted(self._unknown_state_counts.total(), "cell")
            first = self._first_unknown_state
            notes.append(f"ignored {total} with an unknown state ({counts}); the first is in {first}")
        return notes

    def _chunks(self, others: Sequence[int] = ()) -> Iterator[tuple[Records, dict[int, Any]]]:
        """Yield the records of each chunk, with the cells of the columns at the positions `others`."""
        readers: dict[str, NumberReader | StateReader] = {}
        positions = [*self._positions.values(), *others]
        verbatim = set(positions)
        if self.raw_table.thousands_points:
            verbatim -= {position for title, position in self._positions.items() if self._holds_numbers(title)}
        states = {self._positions[name]: each for name, each in self._states.items()}
        for position in others:
            states.pop(position, None)
        unbinned = {name: self._discrete[name] for name in self._states}

        first = 0
        with progress(f"reading {self.raw_table.name}") as report:
            for count, arrays in self.raw_table.chunks(positions, verbatim, states):
                cells = dict(zip(self._positions, arrays, strict=False))
                other_cells = dict(zip(others, arrays[len(cells) :], strict=True))
                values = read_plain_states(unbinned, cells, count)
                yield self._records(cells, values, readers, first, count), other_cells
                first += count
                report(counted(first, "row"))
        if isinstance(self._weights, np.ndarray) and len(self._weights) != first:
            raise DataError(f"there are {counted(len(self._weights), 'weight')} for {counted(first, 'row')}")

    def _holds_numbers(self, title: str) -> bool:
        """Return whether a cell such as `3.750` in the column is a quantity, as opposed to the name of a state."""
        variable = self._discrete.get(title)
        return variable is None or bool(variable.edges) or may_be_grouped(variable.states)

    def _records(
        self,
        cells: Mapping[str, Any],
        values: dict[str, Array],
        readers: dict[str, NumberReader | StateReader],
        first: int,
        count: int,
    ) -> Records:
        """Encode a chunk of `count` rows, which starts at row `first` of the table. The mappings are by title.

        `values` has the columns that are read already. Any other gets one of the `readers` for all its chunks.
        """
        for title, column in cells.items():
            if title in values or title in self._sparse_plates:
                continue
            if title not in readers:
                readers[title] = StateReader(self._discrete[title]) if title in self._discrete else NumberReader()
            if isinstance(column, Categorical):
                column = column.to_arrow()
            try:
                if is_matrix(column):
                    raise BadCell(0, "a sparse matrix is for a whole plate")
                values[title] = readers[title].read(column)
                if isinstance(readers[title], StateReader) and values[title].min() == UNKNOWN_STATE:
                    self._handle_unknown_states(title, column, values[title], first)
            except BadCell as error:
                raise DataError(self._located(title, first + error.row, str(error))) from None
            except (pa.ArrowException, OverflowError) as error:
                raise self._unreadable(self._positions[title], error) from None
        columns = {
            name: values[name] if name in self._discrete else self._continuous_values(titles, values, first)
            for name, titles in self._titles.items()
        }
        matrices = {name: self._plate_matrix(name, cells[name]) for name in self._sparse_plates}
        return Records(count, columns, matrices, self._row_weights(values, first, count), first)

    def _handle_unknown_states(self, name: str, cells: Any, indices: Array, first: int) -> None:
        """Raise BadCell for the first UNKNOWN_STATE in `indices` or, if lenient, change them all to MISSING."""
        if self._keeps_cells:
            return
        rows = np.flatnonzero(indices == UNKNOWN_STATE)
        row = int(rows[0])
        texts, codes = distinct(cells)
        message = self.model.variable(name).no_such_state(texts[codes[row]][:200])
        if not self._lenient:
            raise BadCell(row, message)
        if not self._first_unknown_state:
            self._first_unknown_state = self._located(name, first + row, message)
        self._unknown_state_counts[name] += len(rows)
        indices[rows] = MISSING

    def _continuous_values(self, titles: Sequence[str], values: Mapping[str, Array], first: int) -> Array:
        """Stack a continuous variable's columns to the shape (rows, dimensions). No row may be partly missing."""
        stacked = np.column_stack([values[title] for title in titles])
        is_missing = np.isnan(stacked)
        is_partly_missing = is_missing.any(axis=1) & ~is_missing.all(axis=1)
        if is_partly_missing.any():
            row = int(is_partly_missing.argmax())
            title = titles[is_missing[row].argmax()]
            raise DataError(self._located(title, first + row, "a vector is whole, or a gap"))
        return stacked

    def _plate_matrix(self, name: str, matrix: Any) -> Any:
        """Check a CSR matrix of rows by members, and return it in floats: counts or, for a discrete plate, 0 and 1."""
        plate = self.model.variables[name]
        assert plate.index
        # Counts that are listed twice add up by themselves, but tests of single entries need their sum.
        if plate.states or matrix.data.min(initial=0) < 0:
            matrix = without_duplicates(matrix)
        holds_counts = matrix.data.min(initial=0) >= 0 and matrix.data.max(initial=0) < 1e15
        if matrix.shape[1] != plate.index.size or not holds_counts:
            raise DataError(f"the matrix for '{name}' needs {plate.index.size:,} columns of counts, 0 or more")
        entries = (matrix.data > 0) if plate.states else matrix.data
        return type(matrix)((entries.astype(float, copy=False), matrix.indices, matrix.indptr), matrix.shape)

    def _row_weights(self, values: Mapping[str, Array], first: int, count: int) -> Array | None:
        """Return the checked weights of a chunk's rows, or None if rows are not weighted."""
        if self._weights is None:
            return None
        weights = values[self._weights] if isinstance(self._weights, str) else self._weights[first : first + count]
        if isinstance(self._weights, str) and self._weights in self._discrete:
            weights = _states_as_weights(self._weights, self._discrete[self._weights], weights)
        if len(weights) < count:
            raise DataError(f"there are more rows than the {counted(len(self._weights), 'weight')}")
        is_valid = (weights >= 0) & (weights < np.inf)
        if not is_valid.all():
            raise DataError(
                f"{self.raw_table.place(first + int(is_valid.argmin()))}: a weight must be a number, 0 or more"
            )
        return weights

    def _unreadable(self, position: int, error: Exception) -> DataError:
        """Return the error for a column whose values Python cannot hold, such as dates beyond the year 9999."""
        title = self.raw_table.header[position]
        return DataError(printable(f"cannot read the column '{title}' of {self.raw_table.name}: {error}"))

    def _located(self, title: str, row: int, message: str) -> str:
        """Return the message, preceded by the row and the column as the table spells it."""
        return printable(
            f"{self.raw_table.place(row)}, column '{self.raw_table.header[self._positions[title]]}': {message}"
        )


def _states_as_weights(name: str, variable: Variable, codes: Array) -> Array:
    """Return the numbers that a column's states name, with NaN for a gap, for a variable that also weights the rows."""
    if not variable.edges:
        with suppress(ValueError):
            return np.array([*map(float, variable.states), np.nan])[codes]
    raise DataError(f"the column '{name}' cannot hold the weights, since the variable's states are not numbers")


def column_positions(table: RawTable, wanted: Sequence[str]) -> dict[str, int]:
    """Return the position in the header of each wanted name that has a column. An exact spelling beats a loose one."""
    by_title = {title: position for position, title in enumerate(table.header)}
    if len(by_title) == len(table.header) and by_title.keys() <= set(wanted):
        return by_title
    names = spelling.Names(wanted)
    candidates: dict[str, list[int]] = {}
    for position, title in enumerate(table.header):
        index = names.find(title)
        if index is not None:
            candidates.setdefault(wanted[index], []).append(position)
    result = {}
    for name, positions in candidates.items():
        exact = [position for position in positions if table.header[position] == name]
        best = exact or positions
        if len(best) > 1:
            raise DataError(f"{table.name} has {len(best)} columns for '{name}'")
        result[name] = best[0]
    return result


def require_column(raw_table: RawTable, name: str) -> int:
    """Return the position of a column in the header, or raise DataError."""
    position = column_positions(raw_table, [name]).get(name)
    if position is None:
        hint = did_you_mean(name, raw_table.header) or f"; it has {listing(raw_table.header, 20)}"
        raise DataError(f"{raw_table.name} has no column '{name}'{hint}")
    return position
