"""A table of cases, or of answers, that bnet has made."""

import os
from collections.abc import Iterator, KeysView, Sequence
from fractions import Fraction
from pathlib import Path
from typing import Any

import numpy as np

from bnet.arrays import Array
from bnet.data.columns import Column, HeldColumns, arrow_table
from bnet.data.writing import write_table
from bnet.expressions.arithmetic import digit_count
from bnet.notation import as_float, columns, counted, fraction_text, number_text, printable
from bnet.pickling import Pickled

_ROWS_SHOWN = 20
_COLUMNS_SHOWN = 12
_MOST_DIGITS_SHOWN = 15


class Table(HeldColumns, Pickled):
    """Cases or answers that bnet has made, held like a data frame, with a column for each variable or number.

    `table[name]` is an array of states or numbers, `len` counts the rows, and iteration gives the columns' names.
    A gap is None among states, and NaN among numbers.

    Example:
        >>> table = bnet.example("leukemia").sample(2, given="Ill", seed=1)
        >>> len(table), table["Ill"].tolist()
        (2, ['true', 'true'])
    """

    def __init__(self, content: Sequence[Column]) -> None:
        self._columns = {column.name: column for column in content}

    def keys(self) -> KeysView[str]:
        """Return the names of the columns.

        Example:
            >>> list(bnet.example("leukemia").sample(3, seed=1).keys())
            ['Ill', 'Test']
        """
        return self._columns.keys()

    def to_pandas(self) -> Any:
        """Return a data frame of pandas, with a categorical column for each discrete variable.

        Example:
            >>> bnet.example("leukemia").sample(3, seed=1).to_pandas().shape
            (3, 2)
        """
        import pandas
        import pyarrow

        table = self._arrow()
        frame = table.to_pandas().copy()  # Arrow's own memory is read-only.
        for name, cells in zip(table.column_names, table.columns, strict=True):
            # Arrow makes floats of whole numbers that have a gap, which would round a long identifier.
            if pyarrow.types.is_integer(cells.type) and cells.null_count:
                frame[name] = pandas.array(cells.to_pylist())
        return frame

    def to_polars(self) -> Any:
        """Return a data frame of Polars, with a categorical column for each discrete variable.

        Example:
            >>> bnet.example("leukemia").sample(3, seed=1).to_polars().shape
            (3, 2)
        """
        import polars

        return polars.from_arrow(self._arrow())

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the table to a file.

        Args:
            path: A .csv, .tsv or .parquet file.

        Raises:
            BnetError: The extension is unknown, or the file cannot be written.

        Example:
            >>> bnet.example("leukemia").sample(3, seed=1).save("cases.csv")
        """
        write_table(Path(path), [_in_floats(self)])

    def __getitem__(self, name: str) -> Array:
        return self._columns[name].cells()

    def __iter__(self) -> Iterator[str]:
        return iter(self._columns)

    def __len__(self) -> int:
        return max((len(column.values) for column in self._columns.values()), default=0)

    def __arrow_c_stream__(self, requested_schema: Any = None) -> Any:
        return self._arrow().__arrow_c_stream__(requested_schema)

    def __repr__(self) -> str:
        shown = columns_of(self)[:_COLUMNS_SHOWN]
        header = [printable(column.name) for column in shown]
        rows = zip(*map(_first_cells, shown), strict=True)
        lines = columns([header, *rows])
        if len(self) > _ROWS_SHOWN or len(self._columns) > _COLUMNS_SHOWN:
            lines.append(f"of {counted(len(self), 'row')} and {counted(len(self._columns), 'column')}")
        return "\n".join(lines)

    def _arrow(self) -> Any:
        return arrow_table(_in_floats(self))


def columns_of(table: Table) -> list[Column]:
    """Return a table's columns in the form that `bnet.data.writing` takes."""
    return list(table._columns.values())


def _in_floats(table: Table) -> list[Column]:
    """Return a table's columns with floats in place of fractions, which files and data frames cannot hold."""
    return [
        column._replace(values=np.array([as_float(cell) for cell in column.values], float))
        if column.values.dtype == object
        else column
        for column in columns_of(table)
    ]


def _first_cells(column: Column) -> list[str]:
    cells = column._replace(values=column.values[:_ROWS_SHOWN]).cells()
    return [_cell_text(cell) for cell in cells]


def _cell_text(cell: object) -> str:
    if cell is None:
        return ""
    if isinstance(cell, Fraction):
        return fraction_text(cell) if digit_count(cell) <= _MOST_DIGITS_SHOWN else number_text(cell)
    return f"{cell:.6g}" if isinstance(cell, float) else printable(str(cell))
