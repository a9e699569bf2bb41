"""One column's cells, as the positions of states or as numbers."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bnet.arrays import Array
from bnet.data import spelling
from bnet.variables import Variable

GAP, STRANGER = -1, -2
LARGEST_NUMBER = 1e150


class BadCell(Exception):
    def __init__(self, row: int, message: str) -> None:
        super().__init__(message)
        self.row = row


def distinct(cells: Any) -> tuple[list[str], Array]:
    """The different texts of a column, the last for a gap, and for each cell which it has."""
    if not pa.types.is_dictionary(cells.type):
        try:
            cells = (
                cells.cast(pa.large_string()) if pa.types.is_string_view(cells.type) else cells
            ).dictionary_encode()
        except pa.ArrowException:
            raise BadCell(0, f"cells of the type {cells.type} are neither states nor numbers") from None
    indices = cells.indices if pa.types.is_signed_integer(cells.indices.type) else cells.indices.cast(pa.int32())
    texts = [*map(spelling.cell_text, cells.dictionary.to_pylist()), ""]
    return texts, (indices.fill_null(-1) if indices.null_count else indices).to_numpy()


class StateReader:
    def __init__(self, variable: Variable) -> None:
        self.variable, self._names, self._numbers = variable, spelling.Names(variable.states), NumberReader()

    def read(self, cells: Any) -> Array:
        """A cell that is no state and no gap is a STRANGER."""
        kind = np.min_scalar_type(-len(self.variable.states) - 1)
        if self.variable.edges and is_numeric(cells):
            return self._bins(self._numbers.read(cells)).astype(kind)
        texts, places = distinct(cells)
        if not self.variable.edges:
            return np.array([*map(self._position, texts)], kind).take(places)
        named = np.array([self.variable.positions.get(text.removeprefix("'"), GAP) for text in texts])
        numbers = self._numbers.read_texts(
            [text if at == GAP else "" for text, at in zip(texts, named, strict=True)], places
        )
        return np.where(named[places] == GAP, self._bins(numbers), named[places]).astype(kind)

    def _position(self, text: str) -> int:
        # Every column has the empty text, which alone is not worth working out the loose spellings for.
        position = self._names.find(text) if text else None
        return position if position is not None else GAP if spelling.is_gap(text) else STRANGER

    def _bins(self, numbers: Array) -> Array:
        return np.where(np.isnan(numbers), GAP, np.searchsorted(self.variable.edges, numbers, side="right"))


class NumberReader:
    """It keeps a column's decimal mark from one chunk to the next."""

    def __init__(self) -> None:
        self._marks = {".", ","}

    def read(self, cells: Any) -> Array:
        """A gap is NaN."""
        if is_numeric(cells):
            return _bounded(np.asarray(cells.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)))
        if pa.types.is_string(cells.type) and "." in self._marks:
            with suppress(pa.ArrowException):
                numbers = _bounded(pc.if_else(pc.equal(cells, ""), None, cells).cast(pa.float64()).to_numpy(False))
                self._marks -= {","} if (numbers % 1 > 0).any() else set()
                return numbers
        return self.read_texts(*distinct(cells))

    def read_texts(self, texts: list[str], places: Array) -> Array:
        def refuse(is_bad: Callable[[int], bool], reason: str) -> None:
            bad = np.array([*map(is_bad, range(len(texts)))])[places]
            if bad.any():
                raise BadCell(int(bad.argmax()), f"'{texts[places[bad.argmax()]]}' {reason}")

        digits = [*map(spelling.digits, texts)]
        refuse(lambda at: not digits[at] and not spelling.is_gap(texts[at]), "is not a number")
        marks = self._marks & spelling.decimal_marks(filter(None, digits))
        if len(marks) > 1:
            refuse(lambda at: "," in (digits[at] or ""), "could have a decimal comma or thousands; write 1234 or 1.234")
        mark = "," if marks == {","} or self._marks == {","} else "."
        values = np.array([spelling.number(text, mark) if text else np.nan for text in digits])
        refuse(lambda at: bool(digits[at] and np.isnan(values[at])), f"is not a number with '{mark}' for decimals")
        self._marks = marks
        return _bounded(values[places])


def is_numeric(cells: Any) -> bool:
    return bool(pa.types.is_floating(cells.type) or pa.types.is_integer(cells.type) or pa.types.is_decimal(cells.type))


def _bounded(numbers: Array) -> Array:
    if (huge := abs(numbers) > LARGEST_NUMBER).any():
        raise BadCell(int(huge.argmax()), f"{numbers[huge.argmax()]} is over the limit of {LARGEST_NUMBER}")
    return numbers
