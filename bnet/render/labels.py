"""The text, bars and tables inside a diagram, in Graphviz's HTML-like label syntax.

The `graphviz` package passes a label in `<...>` through unchanged, so all text goes through `_escaped` here.
"""

import html
import textwrap
from collections.abc import Iterable, Sequence
from fractions import Fraction

from bnet.notation import number_text
from bnet.render.colours import GREY, LIGHT_GREY, PALE_GREY

MAX_ROWS = 16
_MAX_COLUMNS = 12
_BAR_WIDTH = 80
_COLUMN_WIDTH, _CURVE_HEIGHT = 2, 36
_NO_PADDING = 'cellpadding="0"'


def node_label(title: str | Sequence[str], notes: Sequence[str] = (), body: str = "", *, is_bold: bool = True) -> str:
    """Return a label with a title of one or more lines, notes in small print, and a body such as `bars` gives."""
    titles = map(_escaped, [title] if isinstance(title, str) else title)
    contents = [f"<b>{line}</b>" if is_bold else line for line in titles]
    contents += [f'<font point-size="9" color="{GREY}">{_escaped(note)}</font>' for note in notes]
    if body:
        contents.append(body)
    rows = [f"<td>{content}</td>" for content in contents]
    return "<" + _table_element(rows, 'cellpadding="1"') + ">"


def text_label(texts: Iterable[str]) -> str:
    """Return a label that shows each text on a line of its own."""
    return f"<{lines(texts)}>"


def explained_table(heading: Sequence[str], rows: Sequence[Sequence[Sequence[str]]], footnotes: Sequence[str]) -> str:
    """Return a caption: some bold lines, a table whose cells are lists of lines, and some lines of small print."""
    parts = [
        '<td height="8"></td>',
        *(f'<td><font point-size="13"><b>{_escaped(line)}</b></font></td>' for line in heading),
    ]
    if rows:
        cells = ["".join(f'<td align="left" balign="left">{lines(cell)}</td>' for cell in row) for row in rows]
        grid = _table_element(cells, f'cellborder="1" cellpadding="4" color="{LIGHT_GREY}"')
        parts.append(f'<td cellpadding="5">{grid}</td>')
    parts += [f'<td><font point-size="10" color="{GREY}">{_escaped(line)}</font></td>' for line in footnotes]
    return "<" + _table_element(parts, 'cellpadding="1"') + ">"


def wrapped(text: str, width: int) -> list[str]:
    """Return a text in lines of about a width, with no name broken."""
    return textwrap.wrap(text, width, break_long_words=False, break_on_hyphens=False) or [text]


def lines(texts: Iterable[str]) -> str:
    """Return the markup that shows each text on a line of its own."""
    return "<br/>".join(_escaped(text) for text in texts)


def bars(states: Sequence[str], probabilities: Sequence[Fraction], colour: str) -> str:
    """Return the markup for a bar chart of a distribution. Beyond `MAX_ROWS`, the least likely states share a bar."""
    likeliest_first = sorted(range(len(states)), key=lambda state: -probabilities[state])
    shown = sorted(likeliest_first[:MAX_ROWS])
    entries = [(states[state], probabilities[state]) for state in shown]
    if len(shown) < len(states):
        remainder = Fraction(1) - sum(probabilities[state] for state in shown)
        entries.append((f"{len(states) - len(shown)} others", remainder))

    # States, bars and numbers each have a column of their own, so that they cannot overlap.
    rows = [
        f'<td align="right">{_escaped(state)}</td>'
        f"<td>{_bar(probability, colour)}</td>"
        f'<td align="left">{number_text(probability)}</td>'
        for state, probability in entries
    ]
    return _table_element(rows, 'cellpadding="2"')


def curve(heights: Iterable[float], ends: tuple[str, str], caption: str, colour: str) -> str:
    """Return the markup for a curve, as narrow columns whose heights are at most 1, with its ends and a caption."""
    strips = "".join(f'<td valign="bottom">{_column(height, colour)}</td>' for height in heights)
    low, high = (f'<font point-size="8" color="{GREY}">{_escaped(end)}</font>' for end in ends)
    rows = [
        f'<td colspan="2">{_table_element([strips], _NO_PADDING)}</td>',
        f'<td align="left">{low}</td><td align="right">{high}</td>',
        f'<td colspan="2">{_escaped(caption)}</td>',
    ]
    return _table_element(rows, 'cellpadding="1"')


def _column(share: float, colour: str) -> str:
    size = f'width="{_COLUMN_WIDTH}" height="{1 + round(share * _CURVE_HEIGHT)}" fixedsize="true"'
    return _table_element([f'<td {size} bgcolor="{colour}"></td>'], f'{_NO_PADDING} {size} valign="bottom"')


def table(cells: Sequence[Sequence[str]], parent_count: int) -> str:
    """Return the markup for a CPT. The first row is its header, and the first columns hold the parents' states."""
    column_limit = parent_count + _MAX_COLUMNS
    rows = []
    for row, texts in enumerate(cells):
        shown = list(texts[:column_limit])
        if len(texts) > column_limit:
            shown.append("...")
        elements = [
            _cell(text, is_header=row == 0, is_parent=column < parent_count) for column, text in enumerate(shown)
        ]
        rows.append("".join(elements))
    return _table_element(rows, f'cellborder="1" cellpadding="3" color="{LIGHT_GREY}"')


def _cell(text: str, *, is_header: bool, is_parent: bool) -> str:
    """Return one cell of a CPT. Only numbers have a white background, and only the parents' names are bold."""
    content = _escaped(text)
    if is_header and is_parent:
        content = f"<b>{content}</b>"
    background = PALE_GREY if is_header or is_parent else "white"
    return f'<td bgcolor="{background}">{content}</td>'


def _bar(probability: Fraction, colour: str) -> str:
    """Return a bar as a table of one row, with a coloured cell and a grey one."""
    filled = round(probability * _BAR_WIDTH)
    cells = [
        f'<td width="{width}" height="10" fixedsize="true" bgcolor="{fill}"></td>'
        for width, fill in [(filled, colour), (_BAR_WIDTH - filled, PALE_GREY)]
        if width
    ]
    return _table_element(["".join(cells)], f'cellpadding="0" width="{_BAR_WIDTH}" height="10" fixedsize="true"')


def _table_element(rows: Sequence[str], attributes: str) -> str:
    content = "".join(f"<tr>{row}</tr>" for row in rows)
    return f'<table border="0" cellspacing="0" {attributes}>{content}</table>'


def _escaped(text: str) -> str:
    """Return the markup that shows a text literally."""
    # Graphviz expands backslash codes even in HTML-like labels, and cannot parse a lone `]`.
    return html.escape(text, quote=False).replace("\\", "\\\\").replace("]", "&#93;")
