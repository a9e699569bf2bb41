"""Groups the rows of a table by the subject that one of its columns names."""

from itertools import pairwise
from typing import Any

import numpy as np

from bnet.arrays import Array
from bnet.data.cells import BadCell, distinct_values
from bnet.data.records import Records
from bnet.data.spelling import is_missing, plain


class Subjects:
    """Numbers the values of a column in the order in which they appear. Spaces around a text do not count."""

    def __init__(self) -> None:
        self._numbers: dict[str, int] = {}
        self._values: list[Any] = []
        self._chunks: list[Array] = []

    def add(self, cells: Any) -> None:
        """Take in the next chunk of the column, an Arrow array, or raise BadCell for a gap."""
        values, texts, codes = distinct_values(cells)
        _, first_rows = np.unique(codes, return_index=True)
        numbers = np.zeros(len(texts), np.intp)
        for row in np.sort(first_rows).tolist():
            code = codes[row]
            text = texts[code].strip()
            if text not in self._numbers:
                if is_missing(text):
                    cell = f"'{text}' stands for a gap" if text else "the cell is empty"
                    raise BadCell(row, f"{cell}, so the row belongs to no sequence; name its subject, or drop the row")
                self._numbers[text] = len(self._values)
                self._values.append(text if isinstance(values[code], str) else values[code])
            numbers[code] = self._numbers[text]
        self._chunks.append(numbers[codes])

    def alike(self) -> tuple[str, str] | None:
        """Return two subjects whose names differ only in letter case, spacing or Unicode form, if there are any."""
        first_spellings: dict[str, str] = {}
        for text in self._numbers:
            first = first_spellings.setdefault(plain(text), text)
            if first != text:
                return first, text
        return None

    def sorted_rows(self) -> tuple[Array, Array]:
        """Return the rows in the order of their subjects and then of the table, and the subject's number for each."""
        numbers = np.concatenate(self._chunks)
        order = np.argsort(numbers, kind="stable")
        return order, numbers[order]

    def split(self, records: Records) -> dict[Any, Records]:
        """Return the steps of each subject, from all the rows of the table."""
        order, numbers = self.sorted_rows()
        columns = {name: values[order] for name, values in records.columns.items()}
        bounds = np.searchsorted(numbers, np.arange(len(self._values) + 1)).tolist()
        return {
            subject: Records(end - first, {name: values[first:end] for name, values in columns.items()})
            for subject, (first, end) in zip(self._values, pairwise(bounds), strict=True)
        }
