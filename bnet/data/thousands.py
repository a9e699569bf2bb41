"""Decides whether the point in a number such as `3.750` groups thousands, from the rest of its file."""

import re
from collections.abc import Collection, Sequence
from functools import cached_property
from typing import Any

import pyarrow.compute as pc

from bnet.data import spelling
from bnet.data.delimited import DelimitedFile
from bnet.errors import warn
from bnet.notation import printable

# A number whose point may be a decimal point or may group thousands. It captures what stands around the point.
_AMBIGUOUS = r"^\s*([-+−]?[1-9][0-9]{0,2})\.([0-9]{3})(\PN?%)?\s*$"
# A cell that shows nothing of the decimal mark: an ambiguous number, a whole one, or an empty cell.
_SILENT = r"^\s*[-+−]?([1-9][0-9]{0,2}[.,][0-9]{3}|[0-9]*)(\PN?%)?\s*$"
_CELLS_SAMPLED = 100


class ThousandsPoints:
    """Settles the ambiguous points in a file whose separator leaves the comma free to mark decimals.

    A column's own numbers decide if they can, as `2.5` and `1.234,5` do. Otherwise the other columns decide. If they
    show both marks, or none in a file with semicolons, the point is a decimal point, with a warning.
    A column that is not read as numbers may hold lists such as `1,2`, so its commas alone bring a warning too.
    """

    def __init__(self, file: DelimitedFile) -> None:
        self._file = file
        # Whether the point groups thousands, for each column in which one has been seen.
        self._is_grouping: dict[int, bool] = {}

    def resolved(self, position: int, cells: Any, first_row: int, numeric: Collection[int]) -> Any:
        """Return a chunk of the column at `position`, with `3750,0` for `3.750` if that is what it means.

        The comma makes the reader of numbers refuse a decimal point further down. `numeric` has the positions of all
        the columns that are read as numbers.
        """
        if position not in self._is_grouping:
            if not _may_contain(cells, b"."):
                return cells
            self._is_grouping[position] = self._decide(position, cells, first_row, numeric)
        if not self._is_grouping[position]:
            return cells
        return pc.replace_substring_regex(cells, _AMBIGUOUS, r"\1\2,0\3")

    def _decide(self, position: int, cells: Any, first_row: int, numeric: Collection[int]) -> bool:
        """Return whether a column's points group thousands and its cells do not show it, from its first chunk."""
        if self._file.separator != ";" and not self._has_commas:
            return False
        if _possible_marks(cells) != {".", ","}:
            return False
        row = pc.index(pc.match_substring_regex(cells, _AMBIGUOUS), True).as_py()
        if row < 0:
            return False
        marks = set(self._marks_shown.values())
        if marks == {","} and not self._marks_shown.keys().isdisjoint(numeric):
            return True
        has_semicolons = self._file.separator == ";"
        is_grouping = marks == {","} and has_semicolons
        if "," in marks or (not marks and has_semicolons):
            self._warn(position, cells[row].as_py().strip(), first_row + row, is_grouping)
        return is_grouping

    @cached_property
    def _has_commas(self) -> bool:
        """Return whether the file's first block of text has a comma."""
        return b"," in next(iter(self._file.text))

    @cached_property
    def _marks_shown(self) -> dict[int, str]:
        """Return the decimal marks of the file's columns by position, in the first chunk in which any column shows one.

        Semicolons alone suggest decimal commas, so only such a file is searched beyond its first chunk.
        """
        for _, columns in self._file.chunks(range(len(self._file.header))):
            possible = {
                at: _possible_marks(cells) for at, cells in enumerate(columns) if _may_contain(cells, b".", b",")
            }
            shown = {position: marks.pop() for position, marks in possible.items() if len(marks) == 1}
            if shown or self._file.separator != ";":
                return shown
        return {}

    def _warn(self, position: int, text: str, row: int, is_grouping: bool) -> None:
        place = f"{self._file.name}, row {self._file.line_of(row):,}, column '{self._file.header[position]}'"
        whole = text.replace(".", "")
        decimal = re.sub(r"\.?0*(?=\D*$)", "", text, count=1)
        taken, other = (whole, decimal) if is_grouping else (decimal, whole)
        warn(
            printable(
                f"{place}: '{text}' is read as {taken}, but could be {other}; write {whole} if its point groups "
                "thousands, and otherwise give one number of the column a fourth decimal"
            )
        )


def may_be_grouped(states: Sequence[str]) -> bool:
    """Return whether a cell such as `3.750` could name one of the states by its thousands, and not as it is spelt."""
    has_thousands = any(re.fullmatch(r"-?[0-9]{4,}", state) for state in states)
    return has_thousands and not any(re.fullmatch(r"-?[0-9]+\.[0-9]{3}", state) for state in states)


def _may_contain(cells: Any, *characters: bytes) -> bool:
    """Return whether any of the characters is in the memory of an Arrow array of text, which is quick to tell."""
    text = cells.buffers()[-1].to_pybytes()
    return any(character in text for character in characters)


def _possible_marks(cells: Any) -> set[str]:
    """Return the marks that could be the decimal mark of a column of text. A column with words in it has none."""
    # The first cells mostly settle it.
    for sample in cells[:_CELLS_SAMPLED], cells:
        telling = pc.unique(sample.filter(pc.invert(pc.match_substring_regex(sample, _SILENT))))
        texts = [text for text in telling[:_CELLS_SAMPLED].to_pylist() if not spelling.is_missing(text)]
        numerals = [spelling.numeral(text) for text in texts]
        marks = spelling.decimal_marks(numerals) if all(numerals) else set()
        if len(marks) < 2:
            break
    return marks
