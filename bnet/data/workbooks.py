"""Reads a sheet of an Excel or OpenDocument workbook, as the CSV that `sheet_export` makes of it."""

import csv
import json
import re
import subprocess
import sys
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from bnet.data import sheet_export
from bnet.data.delimited import DelimitedFile
from bnet.data.headers import filled_count
from bnet.data.sheet_export import MOST_CELLS, UNCALCULATED
from bnet.data.spelling import plain
from bnet.errors import DataError, did_you_mean, warn
from bnet.notation import listing, printable
from bnet.progress import waiting

# Such as `#DIV/0!` and `#NAME?`. `#N/A` is not among them, since it is an ordinary gap.
_ERROR_VALUE = r"^#([A-Z/0]+[!?]|GETTING_DATA)$"
_MOST_FOOTNOTES = 20
# Of sheets with different columns, the largest is the table if it has so many times the cells of any other.
_CLEARLY_LARGER = 2


class Sheet(DelimitedFile):
    """One sheet, whose `blocks` of CSV have a line for each of its rows. A cell that holds an error is a gap."""

    def __init__(self, path: Path, title: str, blocks: list[bytes], wanted: Collection[str]) -> None:
        super().__init__(printable(f"sheet '{title}' of {path}"), blocks, wanted, separators=",")
        self.title = title
        self.names = {plain(name) for name in self.header} - {""}
        *earlier, last = blocks
        table, self._footnotes = _split_at_footnotes(last)
        # What looks like notes is the table itself if nothing else is below the header.
        if self._footnotes and sum(block.count(b"\n") for block in (*earlier, table)) > self.header_line:
            self.text = [*earlier, table]
            if not earlier:
                self._first_rows = [cells for _, cells in self._body()][: len(self._first_rows)]
        else:
            self._footnotes = []
        self.cell_count = len(self.names) * (sum(block.count(b"\n") for block in self.text) - self.header_line)
        self._columns_with_errors: set[int] = set()

    @property
    def has_empty_rows(self) -> bool:
        """Return whether an empty row stands between two rows of data."""
        return b"\n\n" in b"".join(self._text_below_header()).strip(b"\n")

    def chunks(self, positions: Sequence[int]) -> Iterator[tuple[int, list[Any]]]:
        if self._footnotes:
            first_note = printable(self._footnotes[0][:40])
            self._warn_once(f"the text below the table in {self.name} is left out, from '{first_note}' on")
        first = 0
        for count, columns in super().chunks(positions):
            yield count, [self._without_errors(*each, first) for each in zip(positions, columns, strict=True)]
            first += count

    def _without_errors(self, position: int, cells: Any, first_row: int) -> Any:
        """Return a chunk of a column with gaps in place of errors, and warn of the column's first."""
        if not pc.any(pc.starts_with(cells, "#")).as_py():
            return cells
        is_error = pc.match_substring_regex(cells, _ERROR_VALUE)
        row = pc.index(is_error, True).as_py()
        if row >= 0 and position not in self._columns_with_errors:
            self._columns_with_errors.add(position)
            place = f"{self.name}, row {self.line_of(first_row + row):,}, column '{printable(self.header[position])}'"
            if cells[row].as_py() == UNCALCULATED:
                warn(
                    f"{place}: the formula has never been calculated, so this and any other such cell of the column "
                    "is read as a gap; open the workbook in a spreadsheet, recalculate it and save it"
                )
            else:
                warn(f"{place}: {cells[row].as_py()} is read as a gap, as is any other error in the column")
        return pc.if_else(is_error, pa.scalar("", cells.type), cells)


def open_sheet(path: Path, choice: str | None, wanted: Collection[str]) -> Sheet:
    """Open the sheet that is chosen or, without a choice, the visible one that plainly holds the table."""
    blocks_by_title, hidden = _exported(path, choice)
    sheets = [Sheet(path, title, blocks, wanted) for title, blocks in blocks_by_title.items() if blocks]
    if sheets:
        return _sheet_with_the_table(path, sheets, {plain(name) for name in wanted})
    if choice is not None:
        raise DataError(printable(f"the sheet '{choice}' of {path} is empty"))
    if hidden:
        raise DataError(f"{path} has nothing but hidden sheets, {_quoted(hidden)}; {_how_to_choose(path, hidden[0])}")
    raise DataError(f"{path} is empty")


def _sheet_with_the_table(path: Path, sheets: Sequence[Sheet], wanted: set[str]) -> Sheet:
    """Return the one sheet that names the wanted columns or else, with a warning, the one that is clearly largest."""
    most_names = max(len(sheet.names & wanted) for sheet in sheets)
    rivals = [sheet for sheet in sheets if len(sheet.names & wanted) >= most_names / 2]
    if len(rivals) == 1:
        return rivals[0]
    # A single column beside a table is notes, however long it is.
    tables = [sheet for sheet in rivals if len(sheet.names) > 1] or rivals
    largest = max(tables, key=lambda sheet: sheet.cell_count)
    for other in tables:
        has_same_columns = len(other.names & largest.names) > len(other.names) / 2
        if other is not largest and (has_same_columns or other.cell_count * _CLEARLY_LARGER > largest.cell_count):
            titles = _quoted([sheet.title for sheet in rivals])
            raise DataError(
                f"the table in {path} could be any of the sheets {titles}; {_how_to_choose(path, tables[0].title)}"
            )
    others = _quoted([sheet.title for sheet in rivals if sheet is not largest])
    warn(f"the table is taken from {largest.name}, and not from {others}; {_how_to_choose(path, largest.title)}")
    return largest


def _how_to_choose(path: Path, title: str) -> str:
    return printable(f"choose a sheet with --sheet, or in the path, as in '{path}#{title}'")


def _quoted(titles: Sequence[str]) -> str:
    return printable(listing((f"'{title}'" for title in titles), 20))


def _split_at_footnotes(block: bytes) -> tuple[bytes, list[str]]:
    """Return the end of a sheet without the notes below its table, and the notes.

    Notes follow an empty row. Each is a phrase that has its row to itself, in a sheet of several columns.
    """
    lines = block.rstrip(b"\n").rsplit(b"\n", _MOST_FOOTNOTES)
    end = len(lines)
    notes: list[str] = []
    for index in reversed(range(1, len(lines))):
        cells = next(csv.reader([lines[index][: csv.field_size_limit()].decode(errors="ignore")]))
        if not cells:
            end = index
        elif len(cells) > 1 and filled_count(cells) == 1 and re.search(r"[^\W\d].*[ :]", "".join(cells).strip()):
            notes.insert(0, "".join(cells))
        else:
            break
    return b"\n".join([*lines[:end], b""]), notes[len(notes) - sum(map(bool, lines[end:])) :]


def _exported(path: Path, choice: str | None) -> tuple[dict[str, list[bytes]], list[str]]:
    """Return the blocks of CSV of the chosen sheet or of each visible one, and the titles of the hidden sheets."""
    # With -P, no module beside the program can take the place of one that it imports.
    command = [sys.executable, "-P", sheet_export.__file__, str(path)]
    if choice is not None:
        command.append(printable(choice))
    with waiting(f"reading {path.name}"):
        process = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True)
    sheets: dict[str, list[bytes]] = {}
    hidden: list[str] = []
    title = ""
    # If the process was ended in the middle of a line, that line has no line break.
    for line in process.stdout.split(b"\n")[:-1]:
        match json.loads(line):
            case {"reading": title}:
                sheets[title] = []
            case {"text": text}:
                sheets[title].append(text.encode())
            case {"hidden": titles}:
                hidden = titles
            case {"warning": message}:
                warn(f"in {path}, {message}")
            case {"absent": titles}:
                hint = did_you_mean(choice or "", titles) or f"; it has {_quoted(titles)}"
                raise DataError(printable(f"{path} has no sheet '{choice}'{hint}"))
            case {"error": message}:
                raise DataError(printable(f"cannot read {path}: {message}"))
    if process.returncode:
        raise DataError(printable(f"cannot read {path}: {_cause_of_failure(process.stderr, title)}"))
    return sheets, hidden


def _cause_of_failure(stderr: bytes, title: str) -> str:
    """Return why the child process failed, while it read the sheet with this title, if it got so far."""
    if b"memory allocation" in stderr or b"MemoryError" in stderr:
        sheet = f"its sheet '{title}'" if title else "a sheet"
        return (
            f"{sheet} is over the limit of {MOST_CELLS:,} cells, or the file is damaged; "
            "clear any stray cell far from the table, or save the sheet as CSV"
        )
    last_line = stderr.decode(errors="replace").strip().rpartition("\n")[2]
    return f"the reader failed, so the file may be damaged or too large ({last_line or 'it gave no reason'})"
