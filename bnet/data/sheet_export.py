"""A program that prints the sheets of a workbook as CSV. Its arguments are the path and, if one is chosen, the sheet.

calamine fills the whole rectangle around a sheet's cells, which for one far cell takes gigabytes, and it aborts if an
allocation fails. So this is a child process, with limited memory. It imports nothing from bnet, to start quickly.

Standard output is lines of JSON, each with one of the keys `reading`, `text`, `warning`, `hidden`, `absent` or `error`.
"""

import csv
import io
import json
import os
import re
import sys
import zipfile
from collections.abc import Iterator
from typing import Any

MOST_CELLS = 20_000_000
MOST_UNPACKED_BYTES = 10**9
# The memory allowed is room for MOST_CELLS empty cells, and more for each byte of the file, up to a bound.
_LEAST_MEMORY, _MEMORY_PER_BYTE, _MOST_MEMORY = 2**30, 30, 2**32
# What stands in the text for a formula whose value the file does not hold.
UNCALCULATED = "#UNCALCULATED!"

_ROWS_IN_A_BLOCK = 2**14
_LINE_BREAKS = str.maketrans("\r\n", "  ")
# Text such as `1,5` or `1.234.567`, beside which the point of a number such as `3.125` would seem to group thousands.
_MAY_SHOW_A_DECIMAL_COMMA = re.compile(r",[0-9]|[0-9],(?! )|\.[0-9]{3}\.[0-9]")
_MAY_SEEM_GROUPED = re.compile(r"-?[1-9][0-9]{0,2}\.[0-9]{3}")
_MAY_BE_A_FORMULA = re.compile(rb"<(?:\w+:)?f[ >/]")
_FORMULA_CELL = re.compile(
    rb"<(?:\w+:)?c (?P<attributes>[^<>]*)>\s*<(?:\w+:)?f\b[^<>]*(?:/>|>[^<]*</[^<>]*>)"
    rb"\s*(?:<(?:\w+:)?v>(?P<value>[^<]*))?"
)
_REFERENCE = re.compile(rb'\br="([A-Z]{1,3})([0-9]+)"')

# A cell's row and column, from 0.
_Place = tuple[int, int]


class _Refusal(Exception):
    """The workbook cannot be read, for the reason given."""


def main(path: str, choice: str | None = None) -> None:
    """Print the chosen sheet or, without a choice, all the visible ones."""
    from python_calamine import CalamineError, PasswordError

    try:
        _export(path, choice)
    except _Refusal as refusal:
        _send(error=str(refusal))
    except PasswordError:
        _send(error="it is protected by a password; save a copy without one")
    except (CalamineError, zipfile.BadZipFile, OSError) as error:
        if "Cell limit exceeded" in str(error):
            raise MemoryError from error
        _send(error=f"it is damaged, or is not the kind of workbook that its extension says ({error})")


def _send(**message: Any) -> None:
    print(json.dumps(message), flush=True)


def _export(path: str, choice: str | None) -> None:
    from python_calamine import CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

    extension = os.path.splitext(path)[1].lower()
    with open(path, "rb") as file:
        is_archive = file.read(2) == b"PK"
    _limit_memory(_checked_archive_size(path) if is_archive else os.path.getsize(path))
    workbook = CalamineWorkbook.from_path(path)
    sheets = [sheet for sheet in workbook.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    if choice is None:
        names = [sheet.name for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible]
        _send(hidden=[sheet.name for sheet in sheets if sheet.name not in names])
    else:
        names = [sheet.name for sheet in sheets if sheet.name == choice]
        names = names or [sheet.name for sheet in sheets if sheet.name.strip().casefold() == choice.strip().casefold()]
        if len(names) != 1:
            _send(absent=[sheet.name for sheet in sheets])
            return

    is_open_document = extension == ".ods"
    for name in names:
        _send(reading=name)
        sheet = workbook.get_sheet_by_name(name, load_merged_cells=not is_open_document)
        uncalculated = list(_uncalculated_cells(path, name)) if is_archive and extension in (".xlsx", ".xlsm") else []
        rows = _cell_texts(sheet, uncalculated)
        if not is_open_document:
            _fill_merged_cells(rows, sheet.merged_cell_ranges)
        for text in _csv_blocks(rows):
            _send(text=text)
        # Two sheets at once might not fit within the limit on memory.
        del sheet, rows


def _limit_memory(file_size: int) -> None:
    """Make an allocation fail at once if a file of this size has no need of it. Only Linux enforces such a limit."""
    if sys.platform == "linux":
        import resource

        limit = min(_LEAST_MEMORY + _MEMORY_PER_BYTE * file_size, _MOST_MEMORY)
        soft, hard = resource.getrlimit(resource.RLIMIT_AS)
        if soft == resource.RLIM_INFINITY or soft > limit:
            resource.setrlimit(resource.RLIMIT_AS, (limit, hard))


def _checked_archive_size(path: str) -> int:
    """Return the size to which a ZIP archive unpacks, and warn of the merged cells that calamine does not report."""
    with zipfile.ZipFile(path) as archive:
        size = sum(member.file_size for member in archive.infolist())
        if size > MOST_UNPACKED_BYTES:
            raise _Refusal(f"it unpacks to over the limit of {MOST_UNPACKED_BYTES / 1e9:g} GB; save the sheet as CSV")
        content = archive.read("content.xml") if "content.xml" in archive.namelist() else b""
    if re.search(rb'number-rows-spanned="(?!1")', content):
        _send(warning="a cell that is merged over several rows counts only in the first; to fill all, save as .xlsx")
    return size


def _uncalculated_cells(path: str, name: str) -> Iterator[_Place]:
    """Yield the formulas of a sheet that no spreadsheet has calculated, which calamine gives as empty cells or zeros.

    openpyxl stores no value for a formula. XlsxWriter stores 0, and asks for a full calculation on loading.
    """
    from xml.etree.ElementTree import fromstring

    with zipfile.ZipFile(path) as archive:
        try:
            workbook = fromstring(archive.read("xl/workbook.xml"))
            targets = {
                each.get("Id"): each.get("Target", "")
                for each in fromstring(archive.read("xl/_rels/workbook.xml.rels"))
            }
            sheet = next(each for each in workbook.iterfind(".//{*}sheet") if each.get("name") == name)
            target = next(targets[value] for key, value in sheet.items() if key.endswith("}id"))
            xml = archive.read(target[1:] if target.startswith("/") else f"xl/{target}")
        except (KeyError, StopIteration):
            return  # The parts have unusual names, so neither library wrote the file.
    if not _MAY_BE_A_FORMULA.search(xml):
        return
    asks_for_calculation = workbook.find("{*}calcPr[@fullCalcOnLoad='1']") is not None
    are_all_placeholders = asks_for_calculation and all(
        cell["value"] in (None, b"", b"0") for cell in _FORMULA_CELL.finditer(xml)
    )
    for cell in _FORMULA_CELL.finditer(xml):
        has_value = cell["value"] or b't="str"' in cell["attributes"]
        reference = _REFERENCE.search(cell["attributes"])
        if reference and (are_all_placeholders or not has_value):
            column = 0
            for letter in reference[1]:
                column = 26 * column + letter - ord("A") + 1
            yield int(reference[2]) - 1, column - 1


def _cell_texts(sheet: Any, uncalculated: list[_Place]) -> list[list[str]]:
    """Return the text of each cell, in rows of equal length that begin at A1."""
    corners = [*uncalculated, sheet.end] if sheet.end else uncalculated
    height = max((row + 1 for row, _ in corners), default=0)
    width = max((column + 1 for _, column in corners), default=0)
    if height * width > MOST_CELLS:
        raise _Refusal(
            f"its sheet '{sheet.name}' reaches row {height:,} and column {width:,}, which is over the limit of "
            f"{MOST_CELLS:,} cells; clear any stray cell far from the table, or save the sheet as CSV"
        )
    rows = sheet.to_python(skip_empty_area=False, preserve_errors=True)
    _secure_decimal_points(rows)
    for index, cells in enumerate(rows):
        rows[index] = [*map(_text, cells), *[""] * (width - len(cells))]
    rows += [[""] * width for _ in range(height - len(rows))]
    for row, column in uncalculated:
        rows[row][column] = UNCALCULATED
    texts: list[list[str]] = rows
    return texts


def _secure_decimal_points(rows: list[list[Any]]) -> None:
    """Spell a stored number such as 3.125 as `3.1250` where a text in its column could make it read as 3125."""
    for column, cells in enumerate(zip(*rows, strict=True)):
        if not _MAY_SHOW_A_DECIMAL_COMMA.search("\n".join([cell for cell in cells if type(cell) is str])):
            continue
        for row, cell in enumerate(cells):
            if type(cell) is float and _MAY_SEEM_GROUPED.fullmatch(repr(cell)):
                rows[row][column] = f"{cell!r}0"


def _text(cell: Any) -> str:
    """Return a cell as text of one line, so that the lines of the CSV are numbered as the rows of the sheet are."""
    kind = type(cell)
    if kind is str:
        text: str = cell if cell.isprintable() else cell.translate(_LINE_BREAKS)
        return "" if text.isspace() else text
    if kind is float:
        return repr(cell).removesuffix(".0")
    if kind is bool:
        return "true" if cell else "false"
    # An error has its text, such as `#DIV/0!`, as its value.
    return str(getattr(cell, "value", cell))


def _fill_merged_cells(rows: list[list[str]], ranges: list[tuple[_Place, _Place]]) -> None:
    """Repeat the value of each merged cell down its first column, in the rows that hold anything of their own."""
    is_filled = [any(cells) for cells in rows]
    for (top, left), (bottom, _) in ranges:
        for row in range(top + 1, min(bottom + 1, len(rows))):
            if is_filled[row] and left < len(rows[row]):
                rows[row][left] = rows[top][left]


def _csv_blocks(rows: list[list[str]]) -> Iterator[str]:
    """Yield the rows as CSV, a block at a time. An empty row is an empty line, and an empty column is left out."""
    filled_rows = [cells for cells in rows if any(cells)]
    if not filled_rows:
        return
    width = len(filled_rows[0])
    kept = [column for column in range(width) if any(cells[column] for cells in filled_rows)]
    if len(kept) < width:
        for cells in filled_rows:
            cells[:] = [cells[column] for column in kept]
    for first in range(0, len(rows), _ROWS_IN_A_BLOCK):
        text = io.StringIO()
        block = rows[first : first + _ROWS_IN_A_BLOCK]
        csv.writer(text, lineterminator="\n").writerows(cells if any(cells) else () for cells in block)
        yield text.getvalue()


if __name__ == "__main__":
    main(*sys.argv[1:])
