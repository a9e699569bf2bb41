"""Takes tables in memory apart into columns, and converts each library's kinds of column to Arrow arrays."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bnet.data import spelling
from bnet.data.buffers import numbers_in_arrow
from bnet.data.categoricals import Categorical
from bnet.data.columns import Column, HeldColumns
from bnet.data.series import labelled_cells
from bnet.errors import DataError, warn
from bnet.notation import listing

# How many labels of a Series are searched for names, beyond the number of names.
_SPARE_LABELS = 1000
_PANDAS_ARRAYS = ("Categorical", "ArrowStringArray")
_ARROW_EXTENSIONS_OF_SCALARS = ("arrow.bool8", "arrow.json", "arrow.uuid")


def titled_columns(table: Any, wanted: Collection[str] = ()) -> Iterable[tuple[Any, Any]]:
    """Return the title and the cells of each column, or raise DataError. No cell of a data frame is converted yet.

    A Series is one column if its name is among the `wanted` names, and one row if its labels are.
    """
    if hasattr(table, "to_delayed"):
        table = table.compute()
    if isinstance(table, Mapping):
        return table.items()
    if isinstance(table, HeldColumns):
        return [(name, _held_cells(column)) for name, column in table._columns.items()]
    if hasattr(table, "iloc"):
        return _pandas_frame_columns(table) if table.ndim == 2 else _pandas_series_columns(table, wanted)
    if _is_polars(table) and hasattr(table, "collect"):
        raise DataError("a LazyFrame has no rows yet; call its collect()")
    if _is_polars(table) and hasattr(table, "get_columns"):
        return [(column.name, column) for column in table.get_columns()]
    if _is_polars(table) and hasattr(table, "to_frame"):
        return _polars_series_columns(table)
    if isinstance(table, np.ndarray) and table.dtype.names:
        return [(title, table[title]) for title in table.dtype.names]
    if isinstance(table, list | tuple) and table and all(isinstance(row, Mapping) for row in table):
        return _columns_of_rows(table, wanted)
    if hasattr(table, "__arrow_c_stream__"):
        return _arrow_columns(table)
    raise DataError(f"a table is a file's path, a dict of columns or a data frame, not a {type(table).__name__}")


def is_column(cells: Any) -> bool:
    """Return whether the object holds a cell for each row."""
    if type(cells).__name__ in _PANDAS_ARRAYS:
        return True
    is_one_value = isinstance(cells, str | bytes | Mapping | set | frozenset) or getattr(cells, "ndim", 1) == 0
    return hasattr(cells, "__len__") and not is_one_value and not hasattr(type(cells), "columns")


def is_matrix(cells: Any) -> bool:
    """Return whether the cells are a SciPy sparse matrix, which stands for a whole plate."""
    return hasattr(cells, "tocsr")


def with_index_as_columns(table: Any, wanted: Sequence[str], label: str | None) -> tuple[Any, int]:
    """Return a pandas table with the index levels that may tell of its sequences as its first columns, and their count.

    Those are the levels that have a name which is not `wanted`, that hold dates, or that are the outer of several.
    """
    if hasattr(table, "to_delayed"):
        table = table.compute()
    if not hasattr(table, "iloc"):
        return table, 0
    frame = table
    if table.ndim == 1:
        columns = list(_pandas_series_columns(table, wanted))
        if columns[0][1] is not table:
            return table, 0
        frame = table.to_frame()
    taken = spelling.Names([*wanted, *map(str, frame.columns)])
    titles = {}
    for level, name in enumerate(frame.index.names):
        values = frame.index.get_level_values(level)
        if not isinstance(name, str):
            if level < frame.index.nlevels - 1 or values.dtype.kind == "M":
                titles[level] = f"index level {level}"
        elif taken.find(name) is not None:
            continue
        elif spelling.plain(name) != label or not values.is_unique:
            titles[level] = name
        elif len(values) > 1:
            warn(
                f"the index '{name}' differs in every row, so it is taken to number the steps of one sequence; "
                "if each row is a sequence, call reset_index(), and otherwise rename the index"
            )
    if not titles:
        return frame, 0
    names = [titles.get(level) for level in range(frame.index.nlevels)]
    return frame.rename_axis(names).reset_index(list(titles), allow_duplicates=True), len(titles)


def arrow_array(cells: Any) -> Any:
    """Return a column as one contiguous Arrow array or, if it is a sparse matrix, in CSR form."""
    if is_matrix(cells):
        return cells.tocsr()
    try:
        return _plainly_stored(_converted(cells))
    except (pa.ArrowException, OverflowError, TypeError, ValueError):
        # The cells are of mixed types, or of one that Arrow lacks, so they are read as text.
        values = cells.to_pylist() if hasattr(cells, "to_pylist") else cells
        return _as_text(values)


def _held_cells(column: Column) -> Any:
    if column.arrow is not None:
        return column.arrow
    return Categorical(tuple(column.states), column.values) if column.states else column.values


def _pandas_frame_columns(frame: Any) -> Iterable[tuple[Any, Any]]:
    """Return the columns of a frame, the ordinary ones as the arrays that it holds, since a Series is slow to make."""
    try:
        # No public method gives these.
        blocks, manager = [block.values for block in frame._mgr.blocks], frame._mgr
        places = zip(manager.blknos.tolist(), manager.blklocs.tolist(), strict=True)
    except AttributeError:
        return list(frame.items())
    columns = []
    for position, (number, row) in enumerate(places):
        block = blocks[number]
        if type(block).__name__ in _PANDAS_ARRAYS:
            columns.append(block)
        elif type(block) is np.ndarray and block.dtype.kind in "Obif":
            columns.append(block[row])
        else:
            columns.append(frame.iloc[:, position])
    return zip(frame.columns.tolist(), columns, strict=True)


def _as_text(values: Iterable[Any]) -> Any:
    # A lone surrogate, as in the name of a file that could not be decoded, has no UTF-8.
    texts = [None if spelling.is_gap(value) else str(value).encode(errors="backslashreplace") for value in values]
    return pa.array(texts, pa.string())


def _columns_of_rows(rows: Sequence[Mapping[Any, Any]], wanted: Collection[str]) -> Iterable[tuple[Any, Any]]:
    """Return the columns of a list of dicts. Spellings of one name are one column, unless some row has two of them."""
    names = spelling.Names(list(wanted))
    spellings: dict[int | str, list[Any]] = {}
    for title in dict.fromkeys(title for row in rows for title in row):
        position = names.find(str(title))
        spellings.setdefault(spelling.plain(str(title)) if position is None else position, []).append(title)
    columns = []
    for titles in spellings.values():
        if len(titles) == 1 or any(len(row.keys() & titles) > 1 for row in rows):
            columns += [(title, [row.get(title) for row in rows]) for title in titles]
        else:
            cells = [next((row[title] for title in titles if title in row), None) for row in rows]
            columns.append((titles[0], cells))
    return columns


def _polars_series_columns(series: Any) -> Iterable[tuple[Any, Any]]:
    if hasattr(series.dtype, "fields"):
        return titled_columns(series.struct.unnest())
    if not series.name:
        raise DataError("a Series is one column, and this one has no name; make it a table with series.to_frame(name)")
    return [(series.name, series)]


def _pandas_series_columns(series: Any, wanted: Collection[str]) -> Iterable[tuple[Any, Any]]:
    names = spelling.Names(list(wanted))
    labels = series.index[: len(wanted) + _SPARE_LABELS]
    has_wanted_label = any(isinstance(label, str) and names.find(label) is not None for label in labels)
    has_wanted_name = series.name is not None and names.find(str(series.name)) is not None
    if has_wanted_label and all(map(is_column, series)):
        return list(series.items())
    if has_wanted_label and not has_wanted_name:
        return [(label, [cell]) for label, cell in labelled_cells(series)]
    if has_wanted_name and not has_wanted_label:
        return [(series.name, series)]
    raise DataError(
        f"a Series is one column or one row, so either its name or its labels must be among {listing(wanted)}; "
        "make it a table with series.to_frame(name) for a column, or with series.to_frame().T for a row"
    )


def _arrow_columns(table: Any) -> Iterable[tuple[Any, Any]]:
    try:
        arrow_table = pa.table(table)
    except pa.ArrowException as error:
        if isinstance(table, pa.ChunkedArray):
            raise DataError("a ChunkedArray is one column; make it a table with {name: column}") from None
        raise DataError(f"cannot read the {type(table).__name__} as a table: {error}") from None
    return zip(arrow_table.column_names, arrow_table.columns, strict=True)


def _is_polars(value: Any) -> bool:
    return any(kind.__module__.startswith("polars.") for kind in type(value).__mro__)


def _converted(cells: Any) -> Any:
    """Return a column of any library as an Arrow array, which may be chunked."""
    if isinstance(cells, pa.Array | pa.ChunkedArray):
        return cells
    if isinstance(cells, Categorical):
        return cells.to_arrow()
    if type(cells).__name__ == "ArrowStringArray":
        return cells.__arrow_array__()
    if isinstance(cells, list | np.ndarray):
        numbers = numbers_in_arrow(cells)
        return pa.array(cells, from_pandas=True) if numbers is None else numbers
    type_name = str(getattr(cells, "dtype", ""))
    if _is_polars(cells):
        # Arrow has no integers of 128 bits, and would take Python's objects for their addresses.
        is_foreign_to_arrow = "Int128" in type_name or "Object" in type_name
        return pa.array(cells.to_list(), from_pandas=True) if is_foreign_to_arrow else cells.to_arrow()
    if type_name == "category":
        return _categorical(getattr(cells, "array", cells))
    if type_name.startswith("Sparse"):
        cells = np.asarray(cells)
    return pa.array(cells, from_pandas=True)


def _categorical(cells: Any) -> Any:
    """Convert a pandas Categorical to a dictionary array whose last entry, a null, stands for missing values."""
    categories = arrow_array(cells.categories)
    dictionary = pa.concat_arrays([categories, pa.nulls(1, categories.type)])
    # pandas codes a missing value as -1. Shifting those codes by arithmetic has no branches, and so is many times
    # as fast as `np.where` or a validity mask.
    shift = cells.codes.dtype.type(len(dictionary))
    codes = cells.codes + (cells.codes < 0) * shift
    return pa.DictionaryArray.from_arrays(codes, dictionary, safe=False)


def _plainly_stored(array: Any) -> Any:
    """Return the same values in one piece, and in a layout that Arrow's kernels take. Bytes are read as UTF-8."""
    if isinstance(array, pa.ChunkedArray):
        array = array.chunk(0) if array.num_chunks == 1 else array.combine_chunks()
    if isinstance(array, pa.StringArray | pa.LargeStringArray | pa.BooleanArray | pa.NumericArray):
        return array
    if pa.types.is_run_end_encoded(array.type):
        return _plainly_stored(pc.run_end_decode(array))
    if pa.types.is_dictionary(array.type):
        return pa.DictionaryArray.from_arrays(array.indices, _plainly_stored(array.dictionary), safe=False)
    if array.type in (pa.binary(), pa.large_binary(), pa.binary_view()):
        return array.cast(pa.large_string())
    if pa.types.is_decimal(array.type) and array.type.bit_width < 128:
        return array.cast(pa.decimal128(array.type.precision, array.type.scale))
    if pa.types.is_union(array.type):
        return arrow_array(array.to_pylist())
    if getattr(array.type, "extension_name", None) in _ARROW_EXTENSIONS_OF_SCALARS:
        return _as_text(array.to_pylist())
    return array
