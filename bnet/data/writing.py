"""Writes columns to CSV, TSV or Parquet, a batch at a time."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import BinaryIO

import numpy as np

from bnet.arrays import Array
from bnet.data.columns import Column, arrow_table
from bnet.data.sheet_paths import workbook_and_sheet
from bnet.errors import DataError
from bnet.files import replacing
from bnet.progress import progress

SEPARATORS = {".csv": ",", ".tsv": "\t"}
# A spreadsheet would run text like this as a formula. A leading apostrophe stops it, and reading undoes that.
FORMULA = re.compile(r"'*\s*(?![-+][0-9.]+\Z)[-+=@]")
# In a user's data these are numbers, which a guard would turn into text.
_SIGNED_NUMBER = re.compile(r"[-+][0-9][0-9.,]*([eE][-+]?[0-9]+)?%?")


def is_table(path: Path) -> bool:
    """Return whether the file's extension is that of a table which bnet can write."""
    return path.suffix.lower() in (*SEPARATORS, ".parquet")


def require_table(path: Path) -> None:
    """Refuse a file whose extension is not that of a table which bnet can write."""
    if workbook_and_sheet(path):
        raise DataError(f"cannot write {path}: bnet reads workbooks, but writes tables as .csv, .tsv or .parquet")
    if not is_table(path):
        raise DataError(f"cannot write a table to {path}; its name must end in .csv, .tsv or .parquet")


def write_table(path: Path, batches: Iterable[Sequence[Column]]) -> None:
    """Write one or more batches of the same columns, in the format that the file's extension names."""
    require_table(path)
    suffix = path.suffix.lower()
    with replacing(path) as scratch, scratch.open("wb") as file:
        if suffix in SEPARATORS:
            file.writelines(text.encode() for text in delimited(_with_progress(batches, path), SEPARATORS[suffix]))
        else:
            _write_parquet(file, _with_progress(batches, path))


def _write_parquet(file: BinaryIO, batches: Iterable[Sequence[Column]]) -> None:
    import pyarrow.parquet

    tables = map(arrow_table, batches)
    first = next(tables)
    with pyarrow.parquet.ParquetWriter(file, first.schema) as writer:
        for table in chain([first], tables):
            writer.write_table(table)


def delimited(batches: Iterable[Sequence[Column]], separator: str = ",") -> Iterator[str]:
    """Yield the header line, and then the lines of each batch as one text."""
    for number, batch in enumerate(batches):
        if number == 0:
            yield separator.join(_escaped(column.name) for column in batch) + "\n"
        rows = zip(*map(_cell_texts, batch), strict=True)
        lines = map(separator.join, rows)
        # In a table of one column, a gap would be an empty line, which readers skip.
        yield "".join(f"{line or '?'}\n" for line in lines) if len(batch) == 1 else "\n".join([*lines, ""])


def _cell_texts(column: Column) -> Iterable[str]:
    """Return the text of each cell. Each state is escaped once, and not once for each row."""
    is_users_data = column.arrow is not None
    if not column.states:
        return _data_texts(column.values) if is_users_data else map(repr, column.values.tolist())
    states = np.array([*(_escaped(state, may_be_a_number=is_users_data) for state in column.states), ""], object)
    texts: list[str] = states[column.values].tolist()
    return texts


def _data_texts(values: Array) -> list[str]:
    """Return the text of each number or date in a user's data, which is empty for a gap."""
    if values.dtype.kind == "M":
        # A date with no time of day is written without one.
        has_times = (values > values.astype("datetime64[D]")).any()
        texts = (values if has_times else values.astype("datetime64[D]")).astype(str).tolist()
    elif values.dtype == np.float32:
        texts = values.astype(str).tolist()
    else:
        texts = list(map(repr, values.tolist()))
    for row in np.flatnonzero(values != values).tolist():
        texts[row] = ""
    return list(texts)


def _escaped(text: str, *, may_be_a_number: bool = False) -> str:
    """Return the text as a cell: guarded if it looks like a formula, and quoted if it needs to be."""
    if FORMULA.match(text) and not (may_be_a_number and _SIGNED_NUMBER.fullmatch(text)):
        text = "'" + text
    if re.search(r'[",;\t\r\n]|^\s|\s$', text):
        text = '"' + text.replace('"', '""') + '"'
    return text


def _with_progress(batches: Iterable[Sequence[Column]], path: Path) -> Iterator[Sequence[Column]]:
    """Yield the batches, and show how many rows have been written."""
    rows = 0
    with progress(f"writing {path.name}") as report:
        for batch in batches:
            yield batch
            rows += len(batch[0].values)
            report(f"{rows:,} rows")
