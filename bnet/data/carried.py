"""Carries the columns of a user's table over into a table that bnet makes, with their values as they are."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from bnet.arrays import Array
from bnet.data.buffers import LARGEST_EXACT_INTEGER
from bnet.data.cells import BadCell, distinct
from bnet.data.columns import Column, arrow_table, joined, text_column
from bnet.data.frames import is_matrix
from bnet.data.records import Records
from bnet.data.spelling import cell_text
from bnet.data.values import MISSING, UNKNOWN_STATE
from bnet.errors import DataError


def without_unknown_states(records: Records) -> tuple[Records, dict[str, Array]]:
    """Return the records of a reader that keeps cells with gaps for their unknown states, and masks of those."""
    if any(map(is_matrix, records.cells)):
        raise DataError("this takes a column for each variable, and no sparse matrix")
    discrete = {name: values for name, values in records.columns.items() if values.ndim == 1}
    unknown = {name: mask for name, values in discrete.items() if (mask := values == UNKNOWN_STATE).any()}
    mended = {name: np.maximum(discrete[name], MISSING) for name in unknown}
    return Records(records.count, {**records.columns, **mended}, first=records.first), unknown


def written_column(name: str, cells: Any) -> Column:
    """Return an Arrow array as a column of texts, as a CSV file would have them."""
    try:
        texts, codes = distinct(cells)
    except BadCell:
        # Arrow cannot encode such types as lists.
        texts = [cell_text(cell) for cell in cells.to_pylist()]
        codes = np.where(cells.is_valid().to_numpy(zero_copy_only=False), np.arange(len(cells)), MISSING)
    return text_column(name, texts, codes)


def carried_column(name: str, cells: Any) -> Column:
    """Return an Arrow array as numbers, truth values or dates if NumPy can hold it without loss, and else as texts."""
    kind = cells.type
    is_plain_time = pa.types.is_date(kind) or (pa.types.is_timestamp(kind) and kind.tz is None)
    if pa.types.is_floating(kind) or is_plain_time or (pa.types.is_boolean(kind) and not cells.null_count):
        return Column(name, (), cells.to_numpy(zero_copy_only=False))
    if pa.types.is_integer(kind):
        # With a gap among them, they become floats.
        numbers = cells.to_numpy(zero_copy_only=False)
        if not cells.null_count or not (abs(numbers) >= LARGEST_EXACT_INTEGER).any():
            return Column(name, (), numbers)
    return written_column(name, cells)


def typed_cells(cells: Any) -> Any | None:
    """Return an Arrow array as a data frame or a Parquet file can take it back, or None if it is best kept as texts."""
    if pa.types.is_dictionary(cells.type):
        has_texts = cells.type.value_type in (pa.string(), pa.large_string())
        return None if has_texts else typed_cells(cells.dictionary_decode())
    return None if isinstance(cells.type, pa.BaseExtensionType) else cells


def as_users_data(column: Column, typed_parts: Sequence[Any | None] = ()) -> Column:
    """Return a column with its `arrow`: the `typed_cells` of its parts if they have one type, or else its cells."""
    # The partitions of a Dask frame may differ in type.
    types = {None if part is None else part.type for part in typed_parts}
    if len(types) == 1 and None not in types:
        return column._replace(arrow=pa.chunked_array(typed_parts))
    if column.states:
        return column._replace(arrow=arrow_table([column]).column(0))
    return column._replace(arrow=pa.chunked_array([pa.array(column.values, from_pandas=True)]))


def as_texts(column: Column) -> Column:
    """Return a column as one of texts."""
    return column if column.states else written_column(column.name, pa.array(column.values, from_pandas=True))


def merged(parts: Sequence[Column]) -> Column:
    """Join the parts of a column end to end. They may have different states, and only some may be numbers."""
    if len(parts) == 1:
        return parts[0]
    if not any(part.states for part in parts) and _join_exactly([part.values for part in parts]):
        return joined(parts)
    texts: list[str] = []
    codes = []
    for part in map(as_texts, parts):
        codes.append(np.where(part.values < 0, MISSING, part.values.astype(np.intp) + len(texts)))
        texts += part.states
    return text_column(parts[0].name, texts, np.concatenate(codes))


def _join_exactly(arrays: Sequence[Array]) -> bool:
    """Return whether arrays are of one kind, or else are floats and such whole numbers as floats can hold."""
    kinds = {array.dtype.kind for array in arrays}
    if len(kinds) == 1:
        return True
    whole = (array for array in arrays if array.dtype.kind != "f")
    return kinds <= set("iuf") and all((abs(array) < LARGEST_EXACT_INTEGER).all() for array in whole)
