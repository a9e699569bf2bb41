"""The path of a table in a workbook, which may name its sheet, as `survey.xlsx#Answers` does."""

import os
import re
from pathlib import Path

from bnet.errors import DataError

_WORKBOOK = re.compile(r"(?P<file>.*?\.(?:xlsx|xlsm|xlsb|xls|ods))(?:#(?P<sheet>[^/\\]*))?", re.IGNORECASE | re.DOTALL)


def workbook_and_sheet(path: str | os.PathLike[str]) -> tuple[Path, str | None] | None:
    """Return the file and any sheet that a path names, or None if it is not the path of a workbook."""
    match = _WORKBOOK.fullmatch(os.fspath(path))
    if match is None or (match["sheet"] is not None and os.path.isfile(path)):
        return None
    return Path(match["file"]), match["sheet"] or None


def with_sheet(path: str | None, sheet: str) -> str:
    """Return the path of a workbook with the choice of a sheet added, as the option `--sheet` asks."""
    parts = workbook_and_sheet(path or "")
    if parts is None:
        raise DataError("--sheet is for a table in a workbook: an .xlsx, .xlsm, .xlsb, .xls or .ods file")
    file, chosen = parts
    if chosen not in (None, sheet):
        raise DataError(f"{path} names a sheet already, so --sheet cannot choose '{sheet}'")
    return f"{file}#{sheet}"
