"""Tables of any kind, as a header and chunks of cells that nothing has interpreted yet."""

import os
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from bnet.data.delimited import DelimitedFile
from bnet.errors import DataError

CELLS_IN_A_CHUNK = 2**23


@dataclass(frozen=True)
class RawTable:
    name: str
    header: Sequence[str]
    # From positions in the header to chunks: a count of rows, and for each position an Arrow array or a matrix.
    chunks: Callable[[Sequence[int]], Iterator[tuple[int, list[Any]]]]
    # From the position of a row to the number that its owner knows it by.
    row_number: Callable[[int], int] = int

    def place(self, row: int) -> str:
        return f"{self.name}, row {self.row_number(row):,}"


def open_raw_table(table: Any, wanted: Collection[str], name: str = "the table") -> RawTable:
    """The names that are `wanted` help to find the header of a file."""
    if isinstance(table, str | os.PathLike):
        path = Path(table)
        if path.suffix.lower() in (".parquet", ".pq"):
            return _parquet(path)
        file = DelimitedFile(path, wanted)
        return RawTable(str(path), file.header, file.chunks, file.line_of)
    if isinstance(table, Mapping) or hasattr(table, "iloc"):
        return _of_columns(name, *zip(*table.items(), strict=True)) if len(table.keys()) else _of_columns(name, (), ())
    if hasattr(table, "__arrow_c_stream__"):
        whole = pa.table(table)
        return _of_columns(name, whole.column_names, whole.columns)
    raise DataError(f"a table is a file's path, a dict of columns or a data frame, not a {type(table).__name__}")


def is_matrix(cells: Any) -> bool:
    """Whether these are the sparse cells of a whole plate."""
    return hasattr(cells, "tocsr")


def _parquet(path: Path) -> RawTable:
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


def _of_columns(name: str, titles: Sequence[Any], given: Sequence[Any]) -> RawTable:
    """A two-dimensional array stands for the columns `title[0]`, `title[1]` and so on."""
    pairs = []
    for title, cells in zip(titles, given, strict=True):
        if isinstance(cells, str | Mapping | set) or not hasattr(cells, "__len__") or getattr(cells, "ndim", 1) == 0:
            raise DataError(f"the column '{title}' is not a list of cells")
        is_wide = isinstance(cells, np.ndarray) and cells.ndim == 2
        pairs += [(f"{title}[{at}]", each) for at, each in enumerate(cells.T)] if is_wide else [(str(title), cells)]
    lengths = {cells.shape[0] if is_matrix(cells) else len(cells) for _, cells in pairs} or {0}
    if len(lengths) > 1:
        raise DataError(f"the columns differ in length, from {min(lengths):,} to {max(lengths):,} cells")

    def chunks(positions: Sequence[int]) -> Iterator[tuple[int, list[Any]]]:
        (count,), step = lengths, _rows_in_a_chunk(len(positions))
        arrays = [arrow_array(pairs[position][1]) for position in positions]
        for first in range(0, count, step):
            yield min(step, count - first), [cells[first : first + step] if count > step else cells for cells in arrays]

    return RawTable(name, [title for title, _ in pairs], chunks)


def arrow_array(cells: Any) -> Any:
    if is_matrix(cells):
        return cells.tocsr()
    try:
        if str(getattr(cells, "dtype", "")) == "category":
            return _categorical(getattr(cells, "array", cells))
        array = cells if isinstance(cells, pa.Array | pa.ChunkedArray) else pa.array(cells, from_pandas=True)
    except (pa.ArrowException, OverflowError):
        # The cells are of mixed types.
        array = pa.array([None if cell is None or str(cell) == "<NA>" else str(cell) for cell in cells], pa.string())
    return array.combine_chunks() if isinstance(array, pa.ChunkedArray) else array


def _categorical(cells: Any) -> Any:
    """A gap, which pandas codes as -1, gets a last entry in the dictionary. That is far faster than a mask."""
    names = arrow_array(cells.categories)
    codes = cells.codes + (cells.codes < 0) * cells.codes.dtype.type(len(names) + 1)
    return pa.DictionaryArray.from_arrays(codes, pa.concat_arrays([names, pa.nulls(1, names.type)]), safe=False)


def _rows_in_a_chunk(columns: int) -> int:
    return min(max(CELLS_IN_A_CHUNK // max(columns, 1), 256), 2**18)
