"""Reads CSV and similar files as people save them, finding their encoding, separator and header row."""

import csv
import io
import zlib
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from itertools import islice, pairwise
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from bnet.data.spelling import plain
from bnet.errors import DataError, warn
from bnet.files import encoding_of, open_binary
from bnet.notation import counted

_SEPARATORS = ",;\t|"
_HEAD_BYTES, _BLOCK_BYTES = 2**21, 2**22
_ROWS_SEARCHED = 100
_TOTALS = ("total", "totals", "grand total", "sum")
# How a ZIP archive, such as .xlsx, and an OLE file, such as .xls, begin.
_WORKBOOK_SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
# A row's line number and its cells. A row that spans several lines has the number of the last.
_Row = tuple[int, list[str]]


class _HeaderScore(NamedTuple):
    """How much a row looks like the header. Scores compare field by field, and the highest wins."""

    wanted_names: int
    # Minus the line number if the row has no wanted name, so that the earliest such row wins; otherwise 0.
    earliness: int
    filled_cells: int


class DelimitedFile:
    """A text file of rows, which is read in chunks.

    Titles or notes may stand above the header. The header is the row near the top that, split by one of the
    separators, has the most of the `wanted` names.
    """

    def __init__(self, path: Path, wanted: Collection[str]) -> None:
        self.path = path
        self._has_warned_of_totals = False
        with self._reading(), open_binary(path) as file:
            head = file.read(_HEAD_BYTES)
        self.encoding = self._find_encoding(head)
        text = head.decode(self.encoding, "ignore").removeprefix("\ufeff")
        self.separator, rows = self._find_header(text, wanted)
        (self.header_line, header), *body = rows
        self.header = _fitted_header(header, [cells for _, cells in body])

        line_numbers = [line for line, _ in body]
        has_empty_lines = any(below - above > 1 for above, below in pairwise(line_numbers))
        if len(self.header) == 1 and has_empty_lines:
            warn(f"the empty lines of {path} are skipped; if they stand for gaps, write ? on them")

    def chunks(self, positions: Sequence[int]) -> Iterator[tuple[int, list[Any]]]:
        """Yield each chunk's number of rows, and an Arrow array of text for each of the columns at `positions`.

        Empty lines are left out, and so are empty rows and a row of totals at the end of the file.
        """
        # Each batch is held back until the next arrives, since the last one must be trimmed.
        held = None
        for batch in self._batches():
            if len(batch) == 0:
                continue
            if held is not None:
                yield len(held), [held.column(position) for position in positions]
            held = batch
        if held is not None and (count := self._count_data_rows(held)):
            yield count, [held.column(position)[:count] for position in positions]

    def line_of(self, row: int) -> int:
        """Return the line number of a row of data. This reads the file again, since only messages need it."""
        lines = (line for line, cells in self._body() if len(cells) == len(self.header))
        return next(islice(lines, row, None), row + self.header_line + 1)

    def _find_encoding(self, head: bytes) -> str:
        """Return the encoding of the file's first bytes, or raise DataError if they are not text."""
        if head.startswith(_WORKBOOK_SIGNATURES):
            raise DataError(f"cannot read {self.path}: it is a workbook or an archive; save the sheet as CSV")
        # The head may end inside a character of up to four bytes. Unicode then fails to decode, or passes for
        # Windows-1252, until that character is cut off.
        may_end_in_character = len(head) == _HEAD_BYTES and not head[-2:].isascii()
        fallback = None
        for cut in range(4):
            encoding = encoding_of(head[: len(head) - cut])
            if encoding == "cp1252" and may_end_in_character:
                fallback = encoding
            elif encoding is not None:
                return encoding
        if fallback is None:
            raise DataError(f"cannot read {self.path}: it is not text; save it as CSV in UTF-8")
        return fallback

    def _find_header(self, text: str, wanted: Collection[str]) -> tuple[str, list[_Row]]:
        """Return the separator, and the first rows of the text from its header on."""
        names = {plain(name) for name in wanted}
        candidates = []
        for separator in _SEPARATORS:
            with self._reading():
                rows = list(islice(_rows(io.StringIO(text, newline=""), separator), _ROWS_SEARCHED))
            for index, (line, cells) in enumerate(rows):
                matches = len(names.intersection(map(plain, cells)))
                filled_cells = sum(1 for cell in cells if cell.strip())
                score = _HeaderScore(matches, 0 if matches else -line, filled_cells)
                candidates.append((score, separator, rows[index:]))
        if not candidates:
            raise DataError(f"{self.path} is empty")
        _, separator, rows = max(candidates, key=lambda candidate: candidate[0])
        return separator, rows

    def _count_data_rows(self, last_batch: Any) -> int:
        """Return how many rows of the last batch come before any final empty rows and row of totals."""
        columns = [pc.utf8_lower(pc.utf8_trim_whitespace(column)) for column in last_batch.columns]
        count = 0
        for column in columns:
            filled_rows = pc.indices_nonzero(pc.utf8_length(column))
            if len(filled_rows):
                count = max(count, filled_rows[-1].as_py() + 1)
        if count <= 2 or len(columns) == 1:
            return count

        labels = columns[0][:count].to_pylist()
        ends_in_totals = labels[-1].rstrip(":") in _TOTALS and labels.count(labels[-1]) == 1
        if not ends_in_totals:
            return count
        if not self._has_warned_of_totals:
            warn(f"the last row of {self.path} looks like a row of totals, and is left out")
            self._has_warned_of_totals = True
        return count - 1

    def _body(self) -> Iterator[_Row]:
        """Yield the rows below the header with Python's reader, which is slow but counts lines."""
        with self._reading(), open_binary(self.path) as file:
            text = io.TextIOWrapper(file, self.encoding, "replace", newline="")  # type: ignore[type-var]
            yield from ((line, cells) for line, cells in _rows(text, self.separator) if line > self.header_line)

    def _batches(self) -> Iterator[Any]:
        """Yield the rows below the header as Arrow record batches, in which every cell is text."""

        def skip_if_blank(row: Any) -> str:
            return "error" if row.text.replace(self.separator, "").strip() else "skip"

        if next(self._body(), None) is None:
            return
        names = [str(position) for position in range(len(self.header))]
        read_options = pyarrow.csv.ReadOptions(
            use_threads=False,
            block_size=_BLOCK_BYTES,
            skip_rows=self.header_line,
            column_names=names,
            encoding=self.encoding,
        )
        parse_options = pyarrow.csv.ParseOptions(
            delimiter=self.separator, newlines_in_values=True, invalid_row_handler=skip_if_blank
        )
        convert_options = pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()))
        try:
            with self._reading():
                for batch in pyarrow.csv.open_csv(self.path, read_options, parse_options, convert_options):
                    if len(names) == 1:
                        # With one column, Arrow takes a line of spaces for a valid row.
                        batch = batch.filter(pc.invert(pc.utf8_is_space(batch.column(0))))
                    yield batch
        except pa.ArrowException as error:
            raise DataError(self._describe_ragged_row() or f"cannot read {self.path}: {error}") from None

    def _describe_ragged_row(self) -> str | None:
        """Return a message about the first row that has too few or too many cells, if there is one."""
        width = len(self.header)
        for line, cells in self._body():
            if len(cells) != width and not _are_blank(cells):
                message = f"{self.path}, row {line:,}: it has {counted(len(cells), 'cell')}, not {width:,}"
                if len(cells) > width:
                    message += f"; text or a number with '{self.separator}' in it needs quotes"
                return message
        return None

    @contextmanager
    def _reading(self) -> Iterator[None]:
        """Turn any failure to read or decode the file into a DataError."""
        try:
            yield
        except (OSError, EOFError, UnicodeError, zlib.error, csv.Error) as error:
            raise DataError(f"cannot read {self.path}: {getattr(error, 'strerror', None) or error}") from None


def _rows(text: Any, separator: str) -> Iterator[_Row]:
    """Yield the rows of an open text file, without the lines that are empty or all spaces."""
    reader = csv.reader(text, delimiter=separator)
    for cells in reader:
        is_empty_line = not cells or (len(cells) == 1 and cells[0].isspace())
        if not is_empty_line:
            yield reader.line_num, cells


def _fitted_header(header: list[str], body: Sequence[list[str]]) -> list[str]:
    """Return the header padded or cut to the usual width of the rows, if the difference is only blank cells.

    A separator at the end of a line may be on the header alone, or on all lines but the header.
    """
    if not body:
        return header
    width, _ = Counter(len(cells) for cells in body).most_common(1)[0]
    shared_width = min(width, len(header))
    if not all(_are_blank(cells[shared_width:]) for cells in [header, *body]):
        return header
    return header[:shared_width] + [""] * (width - shared_width)


def _are_blank(cells: Sequence[str]) -> bool:
    return not "".join(cells).strip()
