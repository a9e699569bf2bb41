"""Finds the header among the first rows of a table from their shape alone, when none of its names is known."""

from collections import Counter
from collections.abc import Sequence
from statistics import median

from bnet.data.spelling import is_missing, numeral

_Cells = Sequence[str]
# A row's line number and its cells. A row that spans several lines has the number of the last.
Row = tuple[int, list[str]]

# So many rows of notes may stand between a title that is nearly as wide as the table and the header.
_MOST_NOTES = 20
_COMMENT_MARKS = ("#", "//")


def header_by_shape(rows: Sequence[Row]) -> int | None:
    """Return the index of the header, or None if the rows are no table of several columns or none stands out.

    The header is the first row that fills most of the columns, unless that is a note above a row of names.
    """
    filled_rows = [cells for _, cells in rows if filled_count(cells)]
    lengths = Counter(len(cells) for cells in reversed(filled_rows) if len(cells) > 1)
    if not lengths:
        return None
    # Of two lengths that are equally common, this is the one further down.
    ((length, _),) = lengths.most_common(1)
    width = max(filled_count(cells) for cells in filled_rows if len(cells) == length)
    index, *lower = (index for index, (_, cells) in enumerate(rows) if _named_count(cells) > width / 2)
    for below in lower[:_MOST_NOTES]:
        if are_names(rows, below) and _is_note(rows, index, below):
            index = below
    has_title = any(filled_count(cells) for _, cells in rows[:index])
    # Names may be numbers, as years are, but in a narrow table such a row may as well be data.
    if has_title and not are_names(rows, index, may_be_numbers=width > 2):
        return None
    return index


def regularity(rows: Sequence[Row]) -> int:
    """Return how many of the rows below the first, which is the header, fit its length, or 0 if most do not."""
    (_, header), *body = rows
    fitting = 0
    for _, cells in body:
        # A separator at the end of a line may be on the header alone, or on all lines but the header.
        shared = min(len(cells), len(header))
        if shared > 1 and not filled_count([*cells[shared:], *header[shared:]]):
            fitting += 1
    return fitting if fitting >= len(body) / 2 else 0


def filled_count(cells: _Cells) -> int:
    """Return the number of cells that are not blank."""
    return sum(1 for cell in cells if cell.strip())


def _named_count(cells: _Cells) -> int:
    """Return how many columns a row would name. pandas and R name all the columns but the first, which is an index."""
    are_others_filled = len(cells) > 1 and filled_count(cells[1:]) == len(cells) - 1
    return len(cells) if are_others_filled else filled_count(cells)


def are_names(rows: Sequence[Row], index: int, *, may_be_numbers: bool = False) -> bool:
    """Return whether a row could be a header: it has no numbers or marks of gaps, and no cell recurs in its column."""
    titles = {position: cell.strip() for position, cell in enumerate(rows[index][1]) if cell.strip()}
    numbers = [title for title in titles.values() if numeral(title)]
    if numbers and (not may_be_numbers or len(numbers) == len(titles)):
        return False
    if any(map(is_missing, titles.values())):
        return False
    # Files that were joined end to end repeat the whole header.
    others = (cells for _, cells in rows[index + 1 :] if cells != rows[index][1])
    return not any(titles.get(position) == cell.strip() for cells in others for position, cell in enumerate(cells))


def _is_note(rows: Sequence[Row], index: int, names_index: int) -> bool:
    """Return whether the row at `index` is a note above the names at `names_index`, and not the header above data."""
    (line, cells), (names_line, names) = rows[index], rows[names_index]
    body = [each for _, each in rows[names_index + 1 :] if filled_count(each)]
    if not body:
        return False
    is_short = _named_count(cells) < min(_named_count(names), median(map(filled_count, body)))
    is_long = filled_count(cells) > max(map(len, [names, *body]))
    opening = next(cell.strip() for cell in cells if cell.strip())
    is_marked = opening.startswith(_COMMENT_MARKS) or opening.endswith(":")
    is_prose = _has_spaced_separator(cells) and not _has_spaced_separator(names)
    filled_between = sum(1 for _, each in rows[index + 1 : names_index] if filled_count(each))
    has_empty_row_between = names_line - line - 1 > filled_between
    is_set_apart = has_empty_row_between and names_line + 1 == rows[names_index + 1][0]
    looks_like_a_note = is_short or is_long or is_marked or is_prose or is_set_apart
    return looks_like_a_note and _stands_out(names, body)


def _has_spaced_separator(cells: _Cells) -> bool:
    return any(cell.startswith(" ") for cell in cells[1:])


def _stands_out(names: _Cells, body: Sequence[_Cells]) -> bool:
    """Return whether some name is unlike the cells below it, which are all numbers or are a few that repeat."""
    for position, name in enumerate(names):
        column = [cells[position] for cells in body if position < len(cells) and not is_missing(cells[position])]
        if name.strip() and column and (all(map(numeral, column)) or len(set(column)) <= len(column) / 2):
            return True
    return False
