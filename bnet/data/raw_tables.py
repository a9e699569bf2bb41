"""Opens files, dicts and data frames alike as a header and chunks of cells that are not yet interpreted."""

import os
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from bnet.arrays import Array
from bnet.data.categoricals import Categorical, as_categorical
from bnet.data.delimited import DelimitedFile
from bnet.data.frames import arrow_array, is_column, is_matrix, titled_columns
from bnet.data.sheet_paths import workbook_and_sheet
from bnet.data.text_blocks import TextFile, begins_as_a_workbook
from bnet.data.thousands import ThousandsPoints
from bnet.errors import DataError

CELLS_IN_A_CHUNK = 2**23
_MIN_CHUNK_ROWS, _MAX_CHUNK_ROWS = 256, 2**18
_FIRST_CELLS = 100
# A chunk's number of rows, and an Arrow array or sparse matrix for each column that was asked for.
_Chunk = tuple[int, list[Any]]
# The states of some columns, by position.
_States = Mapping[int, tuple[str, ...]]


@dataclass(frozen=True)
class RawTable:
    """A table whose columns can be read in chunks, any number of times. `name` is for messages."""

    name: str
    header: Sequence[str]
    # Given positions in the header, yields the chunks of those columns as they are stored.
    stored_chunks: Callable[[Sequence[int]], Iterator[_Chunk]]
    # Given a position in the header, returns up to a hundred of the column's first cells, at little cost.
    first_cells: Callable[[int], Any]
    # Maps a row's index to the number that messages give it, such as its line in a file.
    row_number: Callable[[int], int] = int
    thousands_points: ThousandsPoints | None = None
    # For a table in memory, `stored_chunks` with the `states` of `chunks`.
    chunks_in_memory: Callable[[Sequence[int], _States], Iterator[_Chunk]] | None = None
    # Whether a sheet has empty rows among its data, which could be either spacing or rows of gaps.
    skips_empty_rows: bool = False
    # Whether the cells are the texts of a file or a sheet, and have no types.
    is_text: bool = False

    def chunks(
        self, positions: Sequence[int], verbatim: Collection[int] = (), states: _States | None = None
    ) -> Iterator[_Chunk]:
        """Yield the chunks of the columns at `positions`.

        A text file's number such as `3.750` is spelt anew if its point groups thousands, except in the columns at
        the positions `verbatim`, which hold names. A column whose `states` are given may come as a `Categorical`.
        """
        if self.chunks_in_memory:
            yield from self.chunks_in_memory(positions, states or {})
            return
        first = 0
        numeric = set(positions).difference(verbatim)
        for count, arrays in self.stored_chunks(positions):
            for index, position in enumerate(positions):
                if self.thousands_points and position in numeric:
                    arrays[index] = self.thousands_points.resolved(position, arrays[index], first, numeric)
            yield count, arrays
            first += count

    def row_numbers(self, rows: Array) -> Array:
        """Return the `row_number` of each of some rows, whose indices ascend."""
        # With the last row first, a text file is read only once.
        return np.array([self.row_number(row) for row in rows[::-1].tolist()], int)[::-1].copy()

    def place(self, row: int) -> str:
        """Return the table's name and the row's number, for the start of a message."""
        return f"{self.name}, row {self.row_number(row):,}"


def open_raw_table(table: Any, wanted: Collection[str], name: str = "the table") -> RawTable:
    """Open a path or a table in memory. The `wanted` names help to find a header, a sheet, or a Series' labels."""
    if not isinstance(table, str | os.PathLike):
        given = titled_columns(table, wanted)
        if hasattr(type(table), "iloc") and not hasattr(type(table), "to_delayed") and table.ndim == 2:
            # The columns of a pandas frame need no checks.
            pairs = list(given)
            return _in_memory(name, [str(title) for title, _ in pairs], [cells for _, cells in pairs], len(table))
        return _of_columns(name, given)
    path, sheet = workbook_and_sheet(table) or (Path(table), None)
    if workbook_and_sheet(path) and begins_as_a_workbook(path):
        return _workbook(path, sheet, wanted)
    if path.suffix.lower() in (".parquet", ".pq"):
        return _parquet(path)
    file = DelimitedFile(str(path), TextFile(path), wanted)
    if sheet is not None:
        raise DataError(f"{path} is text and not a workbook, so it has no sheets to choose from")
    thousands_points = None if file.separator == "," else ThousandsPoints(file)
    return RawTable(str(path), file.header, file.chunks, file.first_cells, file.line_of, thousands_points, is_text=True)


def _workbook(path: Path, choice: str | None, wanted: Collection[str]) -> RawTable:
    """Open a sheet of a workbook, whose rows are numbered as a spreadsheet shows them."""
    from bnet.data.workbooks import open_sheet

    sheet = open_sheet(path, choice, wanted)
    return RawTable(
        sheet.name,
        sheet.header,
        sheet.chunks,
        sheet.first_cells,
        sheet.line_of,
        skips_empty_rows=sheet.has_empty_rows,
        is_text=True,
    )


def _parquet(path: Path) -> RawTable:
    """Open a Parquet file, whose rows are numbered from 1."""
    import pyarrow.parquet

    def chunks(positions: Sequence[int], rows: int = 0) -> Iterator[_Chunk]:
        names = [header[position] for position in positions]
        try:
            with pyarrow.parquet.ParquetFile(path, pre_buffer=False) as file:
                for batch in file.iter_batches(rows or _rows_in_a_chunk(len(names)), columns=names):
                    yield len(batch), [arrow_array(batch[name]) for name in names]
        except (OSError, KeyError, pa.ArrowException) as error:
            raise DataError(f"cannot read {path}: {error}") from None

    def first_cells(position: int) -> Any:
        _, (cells,) = next(chunks([position], _FIRST_CELLS), (0, [pa.nulls(0)]))
        return cells

    try:
        header = pyarrow.parquet.read_schema(path).names
    except (OSError, pa.ArrowException) as error:
        raise DataError(f"cannot read {path}: {error}") from None
    return RawTable(str(path), header, chunks, first_cells, lambda row: row + 1)


def _of_columns(name: str, given: Iterable[tuple[Any, Any]]) -> RawTable:
    """Wrap pairs of a title and its cells. A two-dimensional array is the columns `title[0]`, `title[1]` and so on."""
    header = []
    columns = []
    for title, cells in given:
        if not is_column(cells):
            raise DataError(f"the column '{title}' is not a list of cells; for one row, put each cell in a list")
        if isinstance(cells, np.ndarray) and cells.ndim == 2:
            header += [f"{title}[{index}]" for index in range(cells.shape[1])]
            columns += list(cells.T)
        else:
            header.append(str(title))
            columns.append(cells)
    lengths = {cells.shape[0] if is_matrix(cells) else len(cells) for cells in columns}
    if len(lengths) > 1:
        raise DataError(f"the columns differ in length, from {min(lengths):,} to {max(lengths):,} cells")
    return _in_memory(name, header, columns, max(lengths, default=0))


def _in_memory(name: str, header: Sequence[str], columns: Sequence[Any], row_count: int) -> RawTable:
    """Wrap columns that all have `row_count` cells."""

    def chunks(positions: Sequence[int], states: _States) -> Iterator[_Chunk]:
        step = _rows_in_a_chunk(len(positions))
        arrays = []
        for position in positions:
            coded = as_categorical(columns[position], states[position]) if position in states else None
            arrays.append(arrow_array(columns[position]) if coded is None else coded)
        if 0 < row_count <= step:
            yield row_count, arrays  # Slicing would copy a sparse matrix.
            return
        for first in range(0, row_count, step):
            yield min(step, row_count - first), [cells[first : first + step] for cells in arrays]

    def first_cells(position: int) -> Any:
        cells = columns[position]
        if is_matrix(cells):
            return pa.nulls(0)
        if hasattr(cells, "categories") or isinstance(cells, np.ndarray | Categorical):
            return arrow_array(cells[:_FIRST_CELLS])
        return arrow_array(cells.head(_FIRST_CELLS) if hasattr(cells, "head") else list(islice(cells, _FIRST_CELLS)))

    return RawTable(name, header, lambda positions: chunks(positions, {}), first_cells, chunks_in_memory=chunks)


def _rows_in_a_chunk(columns: int) -> int:
    """Return the number of rows that makes about CELLS_IN_A_CHUNK cells, within fixed bounds."""
    rows = CELLS_IN_A_CHUNK // max(columns, 1)
    return min(max(rows, _MIN_CHUNK_ROWS), _MAX_CHUNK_ROWS)
