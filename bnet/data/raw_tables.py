"""Opens files, dicts and data frames alike as a header and chunks of cells that are not yet interpreted."""

import os
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from bnet.data.delimited import DelimitedFile
from bnet.errors import DataError

CELLS_IN_A_CHUNK = 2**23
_MIN_CHUNK_ROWS, _MAX_CHUNK_ROWS = 256, 2**18


@dataclass(frozen=True)
class RawTable:
    """A table whose columns can be read in chunks, any number of times. `name` is for messages."""

    name: str
    header: Sequence[str]
    # Given positions in the header, yields each chunk's number of rows, and an Arrow array or sparse matrix for each.
    chunks: Callable[[Sequence[int]], Iterator[tuple[int, list[Any]]]]
    # Maps a row's index to the number that messages give it, such as its line in a file.
    row_number: Callable[[int], int] = int

    def place(self, row: int) -> str:
        """Return the table's name and the row's number, for the start of a message."""
        return f"{self.name}, row {self.row_number(row):,}"


def open_raw_table(table: Any, wanted: Collection[str], name: str = "the table") -> RawTable:
    """Open a path, a dict of columns or a data frame. The `wanted` names help to find the header of a text file."""
    if isinstance(table, str | os.PathLike):
        path = Path(table)
        if path.suffix.lower() in (".parquet", ".pq"):
            return _parquet(path)
        file = DelimitedFile(path, wanted)
        return RawTable(str(path), file.header, file.chunks, file.line_of)
    if isinstance(table, Mapping) or hasattr(table, "iloc"):
        return _of_columns(name, table.items())
    if hasattr(table, "__arrow_c_stream__"):
        arrow_table = pa.table(table)
        return _of_columns(name, zip(arrow_table.column_names, arrow_table.columns, strict=True))
    raise DataError(f"a table is a file's path, a dict of columns or a data frame, not a {type(table).__name__}")


def is_matrix(cells: Any) -> bool:
    """Return whether the cells are a SciPy sparse matrix, which stands for a whole plate."""
    return hasattr(cells, "tocsr")


def _parquet(path: Path) -> RawTable:
    """Open a Parquet file, whose rows are numbered from 1."""
    import pyarrow.parquet

    def chunks(positions: Sequence[int]) -> Iterator[tuple[int, list[Any]]]:
        names = [header[position] for position in positions]
        try:
            with pyarrow.parquet.ParquetFile(path, pre_buffer=False) as file:
                for batch in file.iter_batches(_rows_in_a_chunk(len(names)), columns=names):
                    yield len(batch), [batch[name] for name in names]
        except (OSError, pa.ArrowException) as error:
            raise DataError(f"cannot read {path}: {error}") from None

    try:
        header = pyarrow.parquet.read_schema(path).names
    except (OSError, pa.ArrowException) as error:
        raise DataError(f"cannot read {path}: {error}") from None
    return RawTable(str(path), header, chunks, lambda row: row + 1)


def _of_columns(name: str, given: Iterable[tuple[Any, Any]]) -> RawTable:
    """Wrap pairs of a title and its cells. A two-dimensional array is the columns `title[0]`, `title[1]` and so on."""
    header = []
    columns = []
    for title, cells in given:
        if isinstance(cells, str | Mapping | set) or not hasattr(cells, "__len__") or getattr(cells, "ndim", 1) == 0:
            raise DataError(f"the column '{title}' is not a list of cells")
        if isinstance(cells, np.ndarray) and cells.ndim == 2:
            header += [f"{title}[{index}]" for index in range(cells.shape[1])]
            columns += list(cells.T)
        else:
            header.append(str(title))
            columns.append(cells)
    lengths = {cells.shape[0] if is_matrix(cells) else len(cells) for cells in columns}
    if len(lengths) > 1:
        raise DataError(f"the columns differ in length, from {min(lengths):,} to {max(lengths):,} cells")
    row_count = max(lengths, default=0)

    def chunks(positions: Sequence[int]) -> Iterator[tuple[int, list[Any]]]:
        step = _rows_in_a_chunk(len(positions))
        arrays = [arrow_array(columns[position]) for position in positions]
        if 0 < row_count <= step:
            yield row_count, arrays  # Slicing would copy a sparse matrix.
            return
        for first in range(0, row_count, step):
            yield min(step, row_count - first), [cells[first : first + step] for cells in arrays]

    return RawTable(name, header, chunks)


def arrow_array(cells: Any) -> Any:
    """Return a column as one contiguous Arrow array or, if it is a sparse matrix, in CSR form."""
    if is_matrix(cells):
        return cells.tocsr()
    try:
        if str(getattr(cells, "dtype", "")) == "category":
            return _categorical(getattr(cells, "array", cells))
        array = cells if isinstance(cells, pa.Array | pa.ChunkedArray) else pa.array(cells, from_pandas=True)
    except (pa.ArrowException, OverflowError):
        # The cells are of mixed types, so they are read as text.
        array = pa.array([None if cell is None or str(cell) == "<NA>" else str(cell) for cell in cells], pa.string())
    return array.combine_chunks() if isinstance(array, pa.ChunkedArray) else array


def _categorical(cells: Any) -> Any:
    """Convert a pandas Categorical to a dictionary array whose last entry, a null, stands for missing values."""
    categories = arrow_array(cells.categories)
    dictionary = pa.concat_arrays([categories, pa.nulls(1, categories.type)])
    # pandas codes a missing value as -1. Shifting those codes by arithmetic has no branches, and so is many times
    # as fast as `np.where` or a validity mask.
    shift = cells.codes.dtype.type(len(dictionary))
    codes = cells.codes + (cells.codes < 0) * shift
    return pa.DictionaryArray.from_arrays(codes, dictionary, safe=False)


def _rows_in_a_chunk(columns: int) -> int:
    """Return the number of rows that makes about CELLS_IN_A_CHUNK cells, within fixed bounds."""
    rows = CELLS_IN_A_CHUNK // max(columns, 1)
    return min(max(rows, _MIN_CHUNK_ROWS), _MAX_CHUNK_ROWS)
