"""Columns of data that bnet produces, such as samples and predictions."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from bnet.arrays import Array
from bnet.notation import part_names
from bnet.variables import Variable

if TYPE_CHECKING:
    import pyarrow as pa


class Column(NamedTuple):
    """A named column. `values` has shape (rows,), and holds indices into `states` or, without states, numbers.

    A gap among states is the index -1. A column of a user's data may also hold dates, and has the same cells again in
    `arrow`, with the type that they came in and a null for each gap. In any other column, NaN is a result and no gap.
    """

    name: str
    states: Sequence[str]
    values: Array
    arrow: "pa.ChunkedArray | None" = None

    @classmethod
    def coded(cls, name: str, states: Sequence[str], positions: Array) -> "Column":
        """Return a discrete column, with its state indices in the smallest integer type that fits."""
        return cls(name, states, positions.astype(np.min_scalar_type(-len(states)), copy=False))

    def cells(self) -> Array:
        """Return a new array of the states' names, with None for a gap, or of the numbers."""
        return np.array([*self.states, None], object)[self.values] if self.states else self.values.copy()


class HeldColumns:
    """A base for a table of `Column`s, which is read without any conversion."""

    _columns: dict[str, Column]


def number_names(name: str, variable: Variable) -> list[str]:
    """Return the names of a variable's columns: one for each dimension of a vector, and otherwise its own."""
    return part_names(name, variable.dimensions)


def continuous_columns(name: str, variable: Variable, observations: Array) -> list[Column]:
    """Split the values of a continuous variable, of shape (rows, dimensions), into columns."""
    return [
        Column(title, (), values) for title, values in zip(number_names(name, variable), observations.T, strict=True)
    ]


def joined(parts: Sequence[Column]) -> Column:
    """Join the parts of one column end to end."""
    return parts[0]._replace(values=np.concatenate([part.values for part in parts]))


def text_column(name: str, texts: Sequence[str], codes: Array) -> Column:
    """Return the column whose cells are `texts[code]`, or a gap for -1. Its states are the texts that occur."""
    is_used = np.zeros(len(texts) + 1, bool)
    is_used[codes] = True
    positions: dict[str, int] = {}
    new_codes = np.full(len(texts) + 1, -1)
    for code in np.flatnonzero(is_used[:-1]).tolist():
        new_codes[code] = positions.setdefault(texts[code], len(positions))
    # With no state at all, it would be taken for a column of numbers.
    return Column.coded(name, tuple(positions) or ("",), new_codes[codes])


def filled(batches: Iterable[Sequence[Column]], count: int) -> list[Column]:
    """Join batches of columns that have `count` rows in all, holding only one batch in memory at a time."""
    columns: list[Column] = []
    first = 0
    for batch in batches:
        if not columns:
            columns = [part._replace(values=np.empty(count, part.values.dtype)) for part in batch]
        end = first + len(batch[0].values)
        for column, part in zip(columns, batch, strict=True):
            column.values[first:end] = part.values
        first = end
    return columns


def distinct_titles(header: Sequence[str]) -> list[str]:
    """Return the titles with a suffix on each repetition, as in `note`, `note.1`."""
    taken, titles = set(header), dict[str, None]()
    # A spreadsheet may add thousands of columns without a title, so counting goes on from the last suffix.
    last_suffix: Counter[str] = Counter()
    for title in header:
        unique = title
        while unique in titles or (unique != title and unique in taken):
            last_suffix[title] += 1
            unique = f"{title}.{last_suffix[title]}"
        titles[unique] = None
    return list(titles)


def arrow_table(columns: Sequence[Column]) -> "pa.Table":
    """Return the columns as an Arrow table, in which the discrete ones are dictionary-encoded."""
    import pyarrow as pa

    arrays = []
    for _, states, values, arrow in columns:
        if arrow is not None:
            arrays.append(arrow)
        elif states:
            arrays.append(pa.DictionaryArray.from_arrays(values, list(states), mask=values < 0))
        else:
            arrays.append(values)
    return pa.table(arrays, names=distinct_titles([column.name for column in columns]))
