"""Reads CSV and similar files as people save them, finding their separator and header row."""

import csv
import io
import re
from array import array
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import cached_property
from itertools import chain, islice, pairwise, takewhile, tee
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from bnet.data.headers import Row, are_names, filled_count, header_by_shape, regularity
from bnet.data.quoting import RowSplitter
from bnet.data.spelling import is_missing, numeral, plain
from bnet.data.text_blocks import first_line, line_at, without_lines
from bnet.errors import DataError, warn
from bnet.notation import counted, printable

_SEPARATORS = ",;\t|"
_ROWS_SEARCHED = 100
# The search for the header takes this much text at a time, so that it reads little more than it needs.
_PIECE_BYTES = 2**13
_LONGEST_CELL = 2**31 - 1
_TOTALS = ("total", "totals", "grand total", "sum")
# A line that opens or closes a block of code in Markdown.
_FENCE = re.compile(rb"(?<![^\r\n]) *(?:```|~~~)[`~\w ]*(?![^\r\n])")


class _HeaderScore(NamedTuple):
    """How much a row looks like the header. Scores compare field by field, and the highest wins."""

    wanted_names: int
    # If the row has no wanted name but the shape of a header, how well the rows below fit it; otherwise 0.
    regularity: int
    # Whether such a row has another separator than the comma, which is also common in names and numbers.
    has_rare_separator: bool
    # Minus the line number if the row has no wanted name, so that the earliest such row wins; otherwise 0.
    earliness: int
    filled_cells: int
    cells: int


class DelimitedFile:
    """A text file of rows, which is read in chunks.

    Titles or notes may stand above the header. The header is the row near the top that, split by one of the
    separators, has the most of the `wanted` names. If none has any, the shape of the rows decides. A table in a
    Markdown code block ends where the block does.
    """

    def __init__(
        self, name: str, text: Iterable[bytes], wanted: Collection[str], separators: str = _SEPARATORS
    ) -> None:
        """Find the header in `text`, whose blocks of UTF-8 can be read any number of times. `name` is for messages."""
        self.name, self.text = name, text
        self._warnings: set[str] = set()
        # The line number of each row of data, as far as `line_of` has read.
        self._lines = array("q")
        self._stray_quote_line: int | None = None
        self.separator, titles, rows = self._find_header(wanted, separators)
        self._is_fenced = any(_is_fence(cells) for _, cells in titles)
        if self._is_fenced:
            rows = list(takewhile(lambda row: not _is_fence(row[1]), rows))
        (self.header_line, header), *body = rows
        self._rows_from_header = rows
        self.header = _fitted_header(header, [cells for _, cells in body])
        if self.header == header and _has_row_names(rows, self.separator):
            self.header = ["", *header]
        self._is_header_short = _is_header_short(rows) and self.header == header
        self._first_rows = [cells for _, cells in body if len(cells) == len(self.header)]

        line_numbers = [line for line, _ in rows]
        has_empty_lines = any(below - above > 1 for above, below in pairwise(line_numbers))
        self._may_skip_gaps = len(self.header) == 1 and has_empty_lines

    def chunks(self, positions: Sequence[int]) -> Iterator[tuple[int, list[Any]]]:
        """Yield each chunk's number of rows, and an Arrow array of text for each of the columns at `positions`.

        Empty lines are left out, and so are empty rows and a row of totals at the end of the file.
        """
        if self._may_skip_gaps:
            self._warn_once(f"the empty lines of {self.name} are skipped; if they stand for gaps, write ? on them")
        # A block is held back until another with text in it arrives, since the end of the file must be trimmed.
        filled_cell = re.compile(rf'[^\s"{self.separator}]'.encode())
        held: list[bytes] = []
        rows_yielded = 0
        for block in self._body_blocks():
            self._warn_of_repeated_header(block)
            if held and filled_cell.search(block):
                count, columns = self._parsed(b"".join(held), positions)
                held.clear()
                if count:
                    yield count, columns
                    rows_yielded += count
            held.append(block)
        if held:
            _, columns = self._parsed(b"".join(held), range(len(self.header)))
            if count := self._count_data_rows(columns, rows_yielded):
                yield count, [columns[position][:count] for position in positions]

    def first_cells(self, position: int) -> Any:
        """Return an Arrow array of the first few cells in a column, without reading the file again."""
        return pa.array([cells[position] for cells in self._first_rows], pa.string())

    def line_of(self, row: int) -> int:
        """Return the line number of a row of data. Few jobs need it, so this reads the file again up to there."""
        if row >= len(self._lines):
            lines = (line for line, cells in self._body() if len(cells) == len(self.header))
            self._lines = array("q", islice(lines, row + 1))
            self._lines.extend(range(len(self._lines) + self.header_line + 1, row + self.header_line + 2))
        return self._lines[row]

    def _find_header(self, wanted: Collection[str], separators: str) -> tuple[str, list[Row], list[Row]]:
        """Return the separator, the rows above the header, and the first rows from the header on."""
        names = {plain(name) for name in wanted}
        candidates = []
        for separator, pieces in zip(separators, tee(_pieces(self.text), len(separators)), strict=True):
            rows = list(islice(_rows(RowSplitter(separator).whole_rows(pieces), separator), _ROWS_SEARCHED))
            for index, score in _header_scores(rows, names, separator):
                candidates.append((score, separator, rows[:index], rows[index:]))
        if not candidates:
            raise DataError(f"{self.name} is empty")
        best_score = max(score for score, *_ in candidates)
        best = [candidate[1:] for candidate in candidates if candidate[0] == best_score]
        # A header of one name has no separator in it, but the names of its rows are followed by one.
        return next((each for each in best if _has_row_names(each[2], each[0])), best[0])

    def _count_data_rows(self, last_chunk: Sequence[Any], earlier_rows: int) -> int:
        """Return how many rows of the last chunk come before any final empty rows and row of totals."""
        columns = [pc.utf8_lower(pc.utf8_trim_whitespace(column)) for column in last_chunk]
        count = 0
        for column in columns:
            filled_rows = pc.indices_nonzero(pc.utf8_length(column))
            if len(filled_rows):
                count = max(count, filled_rows[-1].as_py() + 1)
        if count == 0 or earlier_rows + count <= 2 or len(columns) == 1:
            return count

        # The table may stand to the right of its title.
        first_filled = next(column for column in columns if pc.max(pc.utf8_length(column)).as_py())
        labels = first_filled[:count].to_pylist()
        ends_in_totals = labels[-1].rstrip(":") in _TOTALS and labels.count(labels[-1]) == 1
        if not ends_in_totals:
            return count
        self._warn_once(f"the last row of {self.name} looks like a row of totals, and is left out")
        return count - 1

    def _text_below_header(self) -> Iterator[bytes]:
        return without_lines(self.text, self.header_line)

    def _body_blocks(self) -> Iterator[bytes]:
        """Yield the text below the header in blocks of whole rows."""
        blocks = RowSplitter(self.separator, self._warn_of_stray_quote).whole_rows(self._text_below_header())
        return self._above_closing_fence(blocks) if self._is_fenced else blocks

    def _above_closing_fence(self, blocks: Iterator[bytes]) -> Iterator[bytes]:
        """Yield the blocks as far as the end of a Markdown code block, and warn if there is more text below it."""
        for block in blocks:
            fence = _FENCE.search(block)
            if fence is None:
                yield block
                continue
            if fence.start() > 0:
                yield block[: fence.start()]
            if any(text.strip() for text in chain([block[fence.end() :]], blocks)):
                self._warn_once(f"the table in {self.name} ends with its code fence, and the text below is left out")
            return

    def _warn_once(self, message: str) -> None:
        """Give a warning, unless an earlier pass over the file gave it."""
        if message not in self._warnings:
            self._warnings.add(message)
            warn(message)

    def _warn_of_repeated_header(self, block: bytes) -> None:
        line = self._header_text
        if line and line in block and line in block.splitlines():
            self._warn_once(
                f"the header of {self.name} comes again further down, as it does where files were joined, and is "
                "read as data there; remove it from all but the first row"
            )

    @cached_property
    def _header_text(self) -> bytes:
        """The header's line, or nothing if a row of data could be the same, as `0,1` could."""
        if len(self.header) == 1 or not are_names(self._rows_from_header, 0):
            return b""
        return first_line(without_lines(self.text, self.header_line - 1))

    def _warn_of_stray_quote(self, offset: int) -> None:
        if self._stray_quote_line is None:
            self._stray_quote_line = self.header_line + line_at(self._text_below_header(), offset)
            warn(
                f"{self.name}, row {self._stray_quote_line:,}: a quote opens a cell and does not close it, so this "
                'and any other such quote is read as text; end the cell with a quote, and write "" for one inside it'
            )

    def _body(self) -> Iterator[Row]:
        """Yield the rows below the header with Python's reader, which is slow but counts lines."""
        return ((self.header_line + line, cells) for line, cells in _rows(self._body_blocks(), self.separator))

    def _parsed(self, block: bytes, positions: Sequence[int]) -> tuple[int, list[Any]]:
        """Return the number of rows in a block, and an Arrow array of text for each of the columns at `positions`."""

        def skip_if_blank(row: Any) -> str:
            return "error" if row.text.replace(self.separator, "").strip() else "skip"

        names = [str(position) for position in range(len(self.header))]
        # To Arrow, an empty list would mean all the columns.
        included = [names[position] for position in dict.fromkeys(positions)] or names[:1]
        # Arrow takes all the text as one block, so that a row may have any length.
        read_options = pyarrow.csv.ReadOptions(use_threads=False, block_size=len(block) + 1, column_names=names)
        parse_options = pyarrow.csv.ParseOptions(
            delimiter=self.separator, newlines_in_values=True, invalid_row_handler=skip_if_blank
        )
        convert_options = pyarrow.csv.ConvertOptions(
            column_types=dict.fromkeys(included, pa.string()), include_columns=included, check_utf8=False
        )
        try:
            table = pyarrow.csv.read_csv(pa.BufferReader(block), read_options, parse_options, convert_options)
        except pa.ArrowException as error:
            raise DataError(self._describe_ragged_row() or f"cannot read {self.name}: {error}") from None
        if len(names) == 1:
            # With one column, Arrow takes a line of spaces for a valid row.
            table = table.filter(pc.invert(pc.utf8_is_space(table.column(0))))
        if len(table) == 0:
            return 0, [pa.array([], pa.string()) for _ in positions]
        (batch,) = table.combine_chunks().to_batches()
        return len(batch), [batch.column(names[position]) for position in positions]

    def _describe_ragged_row(self) -> str | None:
        """Return a message about the first row that has too few or too many cells, if there is one."""
        width = len(self.header)
        for line, cells in self._body():
            if len(cells) == width or _are_blank(cells):
                continue
            message = f"{self.name}, row {line:,}: it has {counted(len(cells), 'cell')}, not {width:,}"
            if self._stray_quote_line is not None and self._stray_quote_line <= line:
                return f"{message}; the quote that opens a cell in row {self._stray_quote_line:,} does not close it"
            separator = "a tab" if self.separator == "\t" else f"'{self.separator}'"
            needs_quotes = f"text or a number with {separator} in it needs quotes"
            if self._is_header_short:
                return (
                    f"{message}; the header is one cell shorter than the rows; if they begin with row names, put "
                    f"{separator} before the header; otherwise a column lacks its name, or {needs_quotes}"
                )
            if len(cells) > width:
                return f"{message}; {needs_quotes}"
            if len(cells) == 1:
                return f"{message}; remove '{printable(cells[0][:40])}' if it is no part of the table"
            return message
        return None


def _header_scores(rows: Sequence[Row], names: set[str], separator: str) -> Iterator[tuple[int, _HeaderScore]]:
    """Yield the index and the score of each row that could be the header. The `names` are in their `plain` form."""
    matches = [len(names.intersection(map(plain, set(cells)))) if names else 0 for _, cells in rows]
    by_shape = None if any(matches) else header_by_shape(rows)
    for index, (line, cells) in enumerate(rows):
        if _is_fence(cells):
            continue
        fit = regularity(rows[index:]) if index == by_shape else 0
        earliness = 0 if matches[index] else -line
        has_rare_separator = fit > 0 and separator != ","
        yield index, _HeaderScore(matches[index], fit, has_rare_separator, earliness, filled_count(cells), len(cells))


def _pieces(blocks: Iterable[bytes]) -> Iterator[bytes]:
    return (block[start : start + _PIECE_BYTES] for block in blocks for start in range(0, len(block), _PIECE_BYTES))


def _rows(blocks: Iterable[bytes], separator: str) -> Iterator[Row]:
    """Yield the rows in blocks of whole rows, without the lines that are empty or all spaces."""
    reader = csv.reader((line for block in blocks for line in io.StringIO(block.decode(), "")), delimiter=separator)
    while True:
        # The limit holds for the whole process, so it is lifted for no longer than one row.
        limit = csv.field_size_limit(_LONGEST_CELL)
        try:
            cells = next(reader, None)
        finally:
            csv.field_size_limit(limit)
        if cells is None:
            return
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


def _is_header_short(rows: Sequence[Row]) -> bool:
    """Return whether each row below the first, which is the header, has exactly one cell more."""
    (_, header), *body = rows
    return {len(cells) for _, cells in body if not _are_blank(cells)} == {len(header) + 1}


def _has_row_names(rows: Sequence[Row], separator: str) -> bool:
    """Return whether the rows below the header begin with names that it has no cell for, as R writes them."""
    if not _is_header_short(rows):
        return False
    body = [cells for _, cells in rows[1:] if not _are_blank(cells)]
    names = [cells[0].strip() for cells in body]
    are_measurements = all(map(numeral, names)) and not all(map(str.isdecimal, names))
    if len(set(names)) < len(names) or any(map(is_missing, names)) or are_measurements:
        return False
    if separator in "\t|":
        return True
    # A comma or a semicolon may as well be part of a cell that lacks its quotes.
    return all(map(str.isdecimal, names)) and not all(_may_have_a_split_cell(cells, separator) for cells in body)


def _may_have_a_split_cell(cells: Sequence[str], separator: str) -> bool:
    """Return whether two neighbours could be one number, as `1,5` is, or one phrase, as `wet, cold` is."""
    return any(
        right.startswith(" ") or re.search(r"[0-9],[0-9]", left[-1:] + separator + right[:1])
        for left, right in pairwise(cells)
    )


def _is_fence(cells: Sequence[str]) -> bool:
    return len(cells) == 1 and _FENCE.fullmatch(cells[0].encode()) is not None


def _are_blank(cells: Sequence[str]) -> bool:
    return not "".join(cells).strip()
