"""Moving numbers between NumPy and Arrow by their buffers.

Arrow's own conversions import pandas, which takes as long as all the rest of a small job.
"""

from typing import Any

import numpy as np
import pyarrow as pa

from bnet.arrays import Array, read_only

# Floats hold every whole number up to this.
LARGEST_EXACT_INTEGER = 2**53
# A longer list takes so long that Arrow's speed counts for more.
_LONGEST_LIST = 10_000


def numbers_in_arrow(cells: list[Any] | Array) -> Any:
    """Return a column of plain numbers as an Arrow array, with nulls for None and NaN, or None for any other column."""
    if isinstance(cells, np.ndarray):
        if type(cells) is not np.ndarray or cells.ndim != 1 or cells.dtype not in (np.float64, np.int64):
            return None
        return _from_buffers(np.ascontiguousarray(cells), np.isnan(cells))
    types = set(map(type, cells)) - {type(None)} if len(cells) <= _LONGEST_LIST else set()
    if not types or not types <= {int, float}:
        return None
    numbers = np.array(cells, float)
    is_null = np.isnan(numbers)
    if int in types and (abs(numbers) >= LARGEST_EXACT_INTEGER).any():
        return None
    return _from_buffers(numbers if float in types else np.where(is_null, 0, numbers).astype(np.int64), is_null)


def codes_in_numpy(codes: Any) -> Array:
    """Return an Arrow array of signed integers, with -1 for a null."""
    values = _values(codes, f"i{codes.type.byte_width}")
    # All the bits of -1 are set.
    return values | (_validity(codes).view(np.int8) - 1) if codes.null_count else values


def floats_in_numpy(floats: Any) -> Array:
    """Return an Arrow array of doubles, with NaN for a null."""
    values = _values(floats, "f8")
    return np.where(_validity(floats), values, np.nan) if floats.null_count else values


def _from_buffers(values: Array, is_null: Array) -> Any:
    validity = pa.py_buffer(np.packbits(~is_null, bitorder="little")) if is_null.any() else None
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), [validity, pa.py_buffer(values)])


def _values(array: Any, dtype: str) -> Array:
    if len(array) == 0:
        return np.zeros(0, dtype)
    return read_only(np.frombuffer(array.buffers()[1], dtype, array.offset + len(array))[array.offset :])


def _validity(array: Any) -> Array:
    """Return a 1 for each value and a 0 for each null. A slice of an array may begin within a byte."""
    first_byte, first_bit = divmod(array.offset, 8)
    packed = np.frombuffer(array.buffers()[0], np.uint8, offset=first_byte)
    return np.unpackbits(packed, count=first_bit + len(array), bitorder="little")[first_bit:]
