"""A table of cases that bnet has made."""

import os
from collections.abc import Iterator, KeysView, Sequence
from pathlib import Path
from typing import Any

from bnet.arrays import Array
from bnet.data.columns import Column, arrow_table
from bnet.data.writing import write_table
from bnet.notation import columns, counted


class Table:
    """Like a data frame: `table["Rain"]` is an array of states or numbers, and `len` counts the rows."""

    def __init__(self, content: Sequence[Column]) -> None:
        self._columns = {column.name: column for column in content}

    def keys(self) -> KeysView[str]:
        return self._columns.keys()

    def to_pandas(self) -> Any:
        """With a categorical column for each discrete variable."""
        return self._arrow().to_pandas().copy()  # Arrow's own memory is read-only.

    def to_polars(self) -> Any:
        import polars

        return polars.from_arrow(self._arrow())

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a .csv, .tsv or .parquet file."""
        write_table(Path(path), [list(self._columns.values())])

    def __getitem__(self, name: str) -> Array:
        return self._columns[name].cells()

    def __iter__(self) -> Iterator[str]:
        return iter(self._columns)

    def __len__(self) -> int:
        return max((len(column.values) for column in self._columns.values()), default=0)

    def __arrow_c_stream__(self, requested_schema: Any = None) -> Any:
        return self._arrow().__arrow_c_stream__(requested_schema)

    def __repr__(self) -> str:
        shown = [column._replace(values=column.values[:20]) for column in list(self._columns.values())[:12]]
        texts = [[f"{cell:.6g}" if isinstance(cell, float) else cell for cell in each.cells()] for each in shown]
        lines = columns([[column.name for column in shown], *zip(*texts, strict=True)])
        is_cut = len(self) > 20 or len(shown) < len(self._columns)
        size = f"of {counted(len(self), 'row')} and {counted(len(self._columns), 'column')}"
        return "\n".join([*lines, size] if is_cut else lines)

    def _arrow(self) -> Any:
        return arrow_table(list(self._columns.values()))
