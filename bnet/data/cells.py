"""Converts the cells of one column, given as an Arrow array, to state indices or to numbers."""

import functools
import math
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bnet.arrays import Array
from bnet.data import spelling
from bnet.data.buffers import codes_in_numpy, floats_in_numpy
from bnet.data.values import MISSING as MISSING
from bnet.data.values import UNKNOWN_STATE as UNKNOWN_STATE
from bnet.data.values import bins_of, edges_for, named_bin, named_state
from bnet.variables import LARGEST_REAL, Variable


class BadCell(Exception):
    """A cell cannot be read. `row` counts from the start of its chunk."""

    def __init__(self, row: int, message: str) -> None:
        super().__init__(message)
        self.row = row


@functools.lru_cache(256)
def code_type(state_count: int) -> np.dtype[Any]:
    """Return the smallest type that holds the index of any state, MISSING and UNKNOWN_STATE."""
    return np.min_scalar_type(-state_count - 1)


def distinct(cells: Any) -> tuple[list[str], Array]:
    """Dictionary-encode a column: return its distinct texts, and for each cell the index of its text.

    The last text is always empty, and null cells refer to it by the index -1.
    """
    dictionary, codes = _encoded(cells)
    return _texts(dictionary), codes


def distinct_values(cells: Any) -> tuple[list[Any], list[str], Array]:
    """Return a column's distinct values as Python objects, and then what `distinct` returns."""
    dictionary, codes = _encoded(cells)
    return _values(dictionary), _texts(dictionary), codes


def _encoded(cells: Any) -> tuple[Any, Array]:
    """Return an Arrow array of the distinct values, and for each cell the index of its value, or -1 if it is null."""
    if _is_of_pandas(cells):
        codes, values = cells.to_pandas().factorize()
        return pa.array(values), codes
    if not pa.types.is_dictionary(cells.type):
        try:
            if pa.types.is_string_view(cells.type):
                cells = cells.cast(pa.large_string())
            cells = cells.dictionary_encode()
        except pa.ArrowException:
            raise BadCell(0, f"cells of the type {cells.type} are neither states nor numbers") from None
    codes = cells.indices
    if not pa.types.is_signed_integer(codes.type):
        codes = codes.cast(pa.int32())
    return cells.dictionary, codes_in_numpy(codes)


def _texts(values: Any) -> list[str]:
    """Return the text of each value in an Arrow array, and then the empty text."""
    return [*map(spelling.cell_text, _values(values)), ""]


def _values(values: Any) -> list[Any]:
    """Return the values of an Arrow array as the objects that print as they do in their data frame."""
    if _is_of_pandas(values):
        # Once there is a gap among them, pandas holds the ends of intervals as floats.
        present = iter(values.drop_null().to_pandas())
        cells = [next(present) if is_valid else None for is_valid in values.is_valid().to_pylist()]
    elif _is_narrow_float(values):
        cells = list(values.to_numpy(zero_copy_only=False))
    else:
        cells = values.to_pylist()
    return cells


def _is_of_pandas(cells: Any) -> bool:
    """Return whether an Arrow array holds pandas' intervals or periods, which only pandas can print."""
    return str(getattr(cells.type, "extension_name", "")).startswith("pandas.")


def _is_narrow_float(cells: Any) -> bool:
    return bool(pa.types.is_float32(cells.type) or pa.types.is_float16(cells.type))


class StateReader:
    """Reads the column of a discrete variable, one chunk at a time."""

    def __init__(self, variable: Variable) -> None:
        self.variable = variable
        self._names = spelling.Names(variable.states)
        self._numbers = NumberReader()

    def read(self, cells: Any) -> Array:
        """Return for each cell the index of its state, MISSING or UNKNOWN_STATE, in the smallest type that fits."""
        dtype = code_type(len(self.variable.states))
        if self.variable.edges:
            return self._read_binned(cells).astype(dtype)
        dictionary, codes = _encoded(cells)
        indices = np.array([named_state(self._names, text) for text in _texts(dictionary)], dtype)
        if _is_of_pandas(dictionary) or _is_narrow_float(dictionary):
            # Stored classifiers may name such values as Arrow holds them, such as a month by its number since 1970.
            for code in np.flatnonzero(indices == UNKNOWN_STATE):
                indices[code] = self.variable.positions.get(str(dictionary[code].as_py()), UNKNOWN_STATE)
        return indices.take(codes)

    def _read_binned(self, cells: Any) -> Array:
        """Return the bin of each cell, which holds either a number or the name of a bin."""
        if is_numeric(cells):
            precision = cells.type.to_pandas_dtype() if _is_narrow_float(cells) else float
            return bins_of(edges_for(self.variable, precision), self._numbers.read(cells))
        dictionary, codes = _encoded(cells)
        if _is_narrow_float(dictionary):
            return self._read_binned(cells.dictionary_decode())
        texts = _texts(dictionary)
        named_bins = np.array([named_bin(self.variable, text) for text in texts])
        number_texts = [text if index == UNKNOWN_STATE else "" for text, index in zip(texts, named_bins, strict=True)]
        numbers = self._numbers.read_texts(number_texts, codes)
        return np.where(named_bins[codes] == UNKNOWN_STATE, bins_of(self.variable.edges, numbers), named_bins[codes])


class NumberReader:
    """Reads a column of numbers, one chunk at a time, and holds all chunks to the same decimal mark."""

    def __init__(self) -> None:
        self._possible_marks = {".", ","}

    def read(self, cells: Any) -> Array:
        """Return a float for each cell, with NaN for a missing value, or raise BadCell."""
        if is_numeric(cells):
            return _bounded(floats_in_numpy(cells.cast(pa.float64(), safe=False)))
        if cells.type in (pa.string(), pa.large_string()) and "." in self._possible_marks:
            # Arrow reads plain numbers far more quickly, and fails on any other spelling.
            with suppress(pa.ArrowException):
                has_text = pc.binary_length(cells).cast(pa.bool_())
                with_nulls = pc.if_else(has_text, cells, pa.nulls(len(cells), cells.type))
                numbers = _bounded(floats_in_numpy(with_nulls.cast(pa.float64())))
                if (numbers % 1 > 0).any():
                    self._possible_marks.discard(",")
                return numbers
        return self.read_texts(*distinct(cells))

    def read_texts(self, texts: list[str], codes: Array) -> Array:
        """Return the numbers of a column that is dictionary-encoded, as by `distinct`."""
        numerals = [spelling.numeral(text) for text in texts]
        is_word = [not numeral and not spelling.is_missing(text) for text, numeral in zip(texts, numerals, strict=True)]
        _refuse_first(texts, codes, is_word, "is not a number")

        marks = self._possible_marks & spelling.decimal_marks(numeral for numeral in numerals if numeral)
        if len(marks) > 1:
            has_comma = ["," in numeral for numeral in numerals]
            _refuse_first(texts, codes, has_comma, "could have a decimal comma or thousands; write 1234 or 1.234")
        mark = "," if marks == {","} or self._possible_marks == {","} else "."

        values = [spelling.number(numeral, mark) if numeral else math.nan for numeral in numerals]
        is_malformed = [bool(numeral) and math.isnan(value) for numeral, value in zip(numerals, values, strict=True)]
        _refuse_first(texts, codes, is_malformed, f"is not a number with '{mark}' for decimals")
        self._possible_marks = marks
        return _bounded(np.array(values)[codes])


def is_numeric(cells: Any) -> bool:
    """Return whether the Arrow array has a numeric type."""
    return bool(pa.types.is_floating(cells.type) or pa.types.is_integer(cells.type) or pa.types.is_decimal(cells.type))


def _refuse_first(texts: Sequence[str], codes: Array, is_bad_text: Sequence[bool], reason: str) -> None:
    """Raise BadCell for the first cell that has a bad text, if there is one."""
    is_bad_cell = np.array(is_bad_text)[codes]
    if is_bad_cell.any():
        row = int(is_bad_cell.argmax())
        raise BadCell(row, f"'{texts[codes[row]]}' {reason}")


def _bounded(numbers: Array) -> Array:
    """Return the numbers, or raise BadCell for one so large that sums of squares could overflow."""
    is_huge = abs(numbers) > LARGEST_REAL
    if is_huge.any():
        row = int(is_huge.argmax())
        raise BadCell(row, f"{numbers[row]} is over the limit of {LARGEST_REAL}")
    return numbers
