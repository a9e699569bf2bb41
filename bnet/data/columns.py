"""A column of data in the model's terms."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from bnet.arrays import Array
from bnet.variables import Variable

if TYPE_CHECKING:
    import pyarrow as pa


class Column(NamedTuple):
    """Positions among the states or, if there are none, numbers."""

    name: str
    states: Sequence[str]
    values: Array

    @classmethod
    def coded(cls, name: str, states: Sequence[str], positions: Array) -> "Column":
        return cls(name, states, positions.astype(np.min_scalar_type(-len(states)), copy=False))

    def cells(self) -> Array:
        return np.array(self.states, object)[self.values] if self.states else self.values.copy()


def number_names(name: str, variable: Variable) -> list[str]:
    """The columns of a continuous variable: a vector has one for each dimension."""
    return [f"{name}[{dimension}]" for dimension in range(variable.dimensions)] or [name]


def reading_columns(name: str, variable: Variable, readings: Array) -> list[Column]:
    return [Column(title, (), values) for title, values in zip(number_names(name, variable), readings.T, strict=True)]


def joined(parts: Sequence[Column]) -> Column:
    return parts[0]._replace(values=np.concatenate([part.values for part in parts]))


def filled(batches: Iterable[Sequence[Column]], count: int) -> list[Column]:
    """Batches with `count` rows in all. Each is let go once it is copied."""
    whole, first = list[Column](), 0
    for batch in batches:
        whole = whole or [part._replace(values=np.empty(count, part.values.dtype)) for part in batch]
        rows = slice(first, first + len(batch[0].values))
        for column, part in zip(whole, batch, strict=True):
            column.values[rows] = part.values
        first = rows.stop
    return whole


def arrow_table(columns: Sequence[Column]) -> "pa.Table":
    import pyarrow as pa

    return pa.table(
        {
            name: pa.DictionaryArray.from_arrays(values, list(states)) if states else values
            for name, states, values in columns
        }
    )
