"""From a sheet to records: which column is which variable, and what each cell says."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from bnet.arrays import Array
from bnet.data import spelling
from bnet.data.cells import GAP, STRANGER, BadCell, NumberReader, StateReader, distinct
from bnet.data.columns import number_names
from bnet.data.raw_tables import RawTable, is_matrix, open_raw_table
from bnet.data.records import Records
from bnet.errors import DataError, did_you_mean
from bnet.model.dag import Model
from bnet.notation import counted, listing, printable
from bnet.progress import progress


class Reader:
    """Reads the columns of all variables but the `skipped`.

    A cell that is no state is an error or, if the reader is `lenient`, a gap that `notes` tells of.
    """

    def __init__(
        self,
        table: Any,
        model: Model,
        *,
        skipped: Collection[str] = (),
        weights: str | Array | None = None,
        label: str | None = None,
        lenient: bool = False,
        name: str = "the table",
    ) -> None:
        self.model, self._lenient, self._weights = model, lenient, weights
        whole = [title for title in table if is_matrix(table[title])] if isinstance(table, Mapping) else []
        self._plates = [title for title in whole if title in model.variables and model.variables[title].index]
        self._titles = {
            member: number_names(member, variable)
            for variable in model.variables.values()
            if variable.name not in self._plates
            for member in variable.members()
        }
        wanted = [*self._plates, *(title for titles in self._titles.values() for title in titles)]
        wanted += [weights] if isinstance(weights, str) else []
        self.sheet = table if isinstance(table, RawTable) else open_raw_table(table, wanted, name)
        self._positions = column_positions(self.sheet, wanted)
        if isinstance(weights, str):
            require_column(self.sheet, weights)
        if not self._positions:
            raise DataError(
                f"no column of {self.sheet.name} is named after a variable; it has {listing(self.sheet.header)}, "
                f"and the model has {listing(model.variables)}"
            )
        self._label = [*column_positions(self.sheet, [label] if label else []).values()]
        used = {*self._positions.values(), *self._label}
        self.unused = [title for at, title in enumerate(self.sheet.header) if at not in used and title.strip()]
        self.absent = [name for name, titles in self._titles.items() if not self._positions.keys() >= set(titles)]
        for each in (*self.absent, *skipped):
            for title in self._titles.pop(each, ()):
                self._positions.pop(title, None)
        self._strangers: Counter[str] = Counter()
        self._first_stranger = ""

    def __iter__(self) -> Iterator[Records]:
        return (records for records, _ in self._chunks())

    def labelled(self) -> Iterator[tuple[str, Records]]:
        """Each run of rows that have the same text in the `label` column, if the table has one."""
        for records, labels in self._chunks():
            texts, places = distinct(labels[0]) if labels else ([""], np.zeros(records.count, int))
            for first, end in pairwise([0, *(np.flatnonzero(np.diff(places)) + 1).tolist(), records.count]):
                yield texts[places[first]].strip(), records.part(first, end)

    def _chunks(self) -> Iterator[tuple[Records, list[Any]]]:
        readers: dict[str, Any] = {title: NumberReader() for title in self._positions}
        readers |= {name: StateReader(self.model.variable(name)) for name in self._titles if self.model.states(name)}
        first = 0
        with progress(f"reading {self.sheet.name}") as report:
            for count, arrays in self.sheet.chunks([*self._positions.values(), *self._label]):
                cells = dict(zip(self._positions, arrays, strict=False))
                yield self._records(cells, readers, first, count), arrays[len(cells) :]
                first += count
                report(counted(first, "row"))
        if isinstance(self._weights, np.ndarray) and len(self._weights) != first:
            raise DataError(f"there are {counted(len(self._weights), 'weight')} for {counted(first, 'row')}")

    @property
    def notes(self) -> list[str]:
        """What the user may not have meant."""
        notes = [
            f"'{name}' has no column, and the column '{title}' is not used; should it be called '{name}'?"
            for title in self.unused[:100]
            for name in self.absent[:100]
            if did_you_mean(title, [name])
        ][:5]
        if self._strangers:
            counts = listing(f"{count:,} in {name}" for name, count in self._strangers.items())
            total = counted(self._strangers.total(), "cell")
            notes.append(f"ignored {total} with an unknown state ({counts}); the first is in {self._first_stranger}")
        return notes

    def _records(self, cells: Mapping[str, Any], readers: Mapping[str, Any], first: int, count: int) -> Records:
        values = {}
        for title in cells.keys() - self._plates if self._plates else cells:
            try:
                if is_matrix(cells[title]):
                    raise BadCell(0, "a sparse matrix is for a whole plate")
                values[title] = readers[title].read(cells[title])
                if isinstance(readers[title], StateReader) and values[title].min() == STRANGER:
                    self._handle_unknown_states(title, cells[title], values[title], first)
            except BadCell as error:
                raise DataError(self._located(title, first + error.row, str(error))) from None
        columns = {
            name: values[name] if self.model.states(name) else self._readings(titles, values, first)
            for name, titles in self._titles.items()
        }
        matrices = {name: self._matrix(name, cells[name]) for name in self._plates}
        return Records(count, columns, matrices, self._row_weights(values, first, count), first)

    def _handle_unknown_states(self, name: str, cells: Any, positions: Array, first: int) -> None:
        rows, (texts, places) = np.flatnonzero(positions == STRANGER), distinct(cells)
        message = self.model.variable(name).no_such_state(texts[places[rows[0]]][:200])
        if not self._lenient:
            raise BadCell(int(rows[0]), message)
        self._first_stranger = self._first_stranger or self._located(name, first + int(rows[0]), message)
        self._strangers[name] += len(rows)
        positions[rows] = GAP

    def _readings(self, titles: Sequence[str], values: Mapping[str, Array], first: int) -> Array:
        readings = np.column_stack([values[title] for title in titles])
        gaps = np.isnan(readings)
        if (partial := gaps.any(axis=1) & ~gaps.all(axis=1)).any():
            row = int(partial.argmax())
            raise DataError(self._located(titles[gaps[row].argmax()], first + row, "a vector is whole, or a gap"))
        return readings

    def _matrix(self, name: str, matrix: Any) -> Any:
        plate = self.model.variables[name]
        assert plate.index
        if (
            matrix.shape[1] != plate.index.size
            or not 0 <= matrix.data.min(initial=0) <= matrix.data.max(initial=0) < 1e15
        ):
            raise DataError(f"the matrix for '{name}' needs {plate.index.size:,} columns of counts, 0 or more")
        entries = (matrix.data > 0) if plate.states else matrix.data
        return type(matrix)((entries.astype(float, copy=False), matrix.indices, matrix.indptr), matrix.shape)

    def _row_weights(self, values: Mapping[str, Array], first: int, count: int) -> Array | None:
        if self._weights is None:
            return None
        weights = values[self._weights] if isinstance(self._weights, str) else self._weights[first : first + count]
        if len(weights) < count:
            raise DataError(f"there are more rows than the {counted(len(self._weights), 'weight')}")
        if (bad := ~((weights >= 0) & (weights < np.inf))).any():
            raise DataError(f"{self.sheet.place(first + int(bad.argmax()))}: a weight must be a number, 0 or more")
        return weights

    def _located(self, title: str, row: int, message: str) -> str:
        return printable(f"{self.sheet.place(row)}, column '{self.sheet.header[self._positions[title]]}': {message}")


def column_positions(sheet: RawTable, wanted: Sequence[str]) -> dict[str, int]:
    names, found = spelling.Names(wanted), dict[int, list[int]]()
    for position, title in enumerate(sheet.header):
        if (number := names.find(title)) is not None:
            found.setdefault(number, []).append(position)
    for number, positions in found.items():
        positions[:] = [at for at in positions if sheet.header[at] == wanted[number]] or positions
        if len(positions) > 1:
            raise DataError(f"{sheet.name} has {len(positions)} columns for '{wanted[number]}'")
    return {wanted[number]: positions[0] for number, positions in found.items()}


def require_column(sheet: RawTable, name: str) -> int:
    position = column_positions(sheet, [name]).get(name)
    if position is None:
        hint = did_you_mean(name, sheet.header) or f"; it has {listing(sheet.header, 20)}"
        raise DataError(f"{sheet.name} has no column '{name}'{hint}")
    return position
