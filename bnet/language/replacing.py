"""What typed tables and rows do to the earlier statements about the same variables.

A whole table replaces them all. Rows replace only what they cover, and are refused where that cannot be done.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import product
from typing import cast

from bnet.diagnostics import AlreadyReported, Diagnostics, SourceError, Span
from bnet.language import syntax
from bnet.language.context import Context
from bnet.language.editing import Piece, typed_pieces
from bnet.language.numeric_rows import with_ordinary_body
from bnet.language.probabilities import is_rest
from bnet.language.row_statements import StatedRow, TableOrRow, child_name, is_a_row, rows_or_nothing
from bnet.language.row_tables import gathered
from bnet.language.scopes import defined_names
from bnet.notation import listing, spell

# A row that is put into a table in braces becomes one line for each case that it covers, up to so many.
_MOST_LINES_OF_A_ROW = 1000


def is_for_one_child(piece: Piece) -> bool:
    """Return whether a piece is a row, or a table that is not joint."""
    statement = piece.statement
    is_table = isinstance(statement, syntax.Table) and len(statement.children) == 1
    return is_table or isinstance(statement, syntax.RowStatement)


def new_names(pieces: Iterable[Piece], context: Context) -> list[syntax.Name]:
    """Return the names that some typed statements declare, and that are not yet those of variables or constants."""
    names = []
    for statement in filter(None, (piece.statement for piece in pieces)):
        names += statement.names if isinstance(statement, syntax.Graph) else defined_names(statement)
    return [name for name in names if name.text not in context.variables and name.text not in context.constants]


def superseding(old: Iterable[Piece], new: Sequence[Piece], context: Context) -> tuple[Sequence[Piece], list[Piece]]:
    """Return the pieces to add for some typed ones, and the old tables and rows that must go, or raise `SourceError`.

    Rows for a table in braces give way to that table with those rows changed.
    """
    # A name that is being declared is no state.
    context = replace(context, doubtful={name.text for name in new_names(new, context)})
    old_by_child, replaced = _by_child(old, context), []
    rewritten: dict[Span, str] = {}
    for child, later in _by_child(new, context).items():
        earlier = old_by_child.get(child, [])
        old_tables, new_tables = list(map(_table, earlier)), list(map(_table, later))
        old_rows, new_rows = rows_or_nothing(old_tables, context), rows_or_nothing(new_tables, context)
        has_old_rows = any(is_a_row(table, context) for table in old_tables)
        has_new_rows = any(is_a_row(table, context) for table in new_tables)
        has_same_parents = bool(old_rows and new_rows) and old_rows[0].parents.keys() == new_rows[0].parents.keys()
        if has_same_parents and (has_old_rows or has_new_rows):
            replaced += [piece for piece, row in zip(earlier, old_rows, strict=True) if is_covered(row, new_rows)]
            continue
        replaced += earlier
        if earlier and new_rows and has_new_rows and (text := _changed_table(old_tables[0], new_rows)):
            rewritten |= {piece.span: "" for piece in later} | {later[0].span: text + "\n"}
    if rewritten:
        new = typed_pieces("".join(rewritten.get(piece.span, piece.span.text) for piece in new).rstrip("\n"))
    return new, replaced


def is_covered(old: StatedRow, rows: Sequence[StatedRow]) -> bool:
    """Return whether some rows together say anew all that another does. They have the same parents, and no overlap."""
    cases = {row.case: row for row in rows if row.parents.keys() == old.parents.keys() and _gives_anew(row, old)}
    return sum(_shared_cases(row, old) for row in cases.values()) >= _shared_cases(old, old)


def _gives_anew(new: StatedRow, old: StatedRow) -> bool:
    """Return whether, in one case, a row settles the probabilities that another gives."""
    settles_the_case = len(new.child.mention.variable.states) <= 2 or new.child.states is None
    return settles_the_case or old.child.states in (None, new.child.states)


def _shared_cases(one: StatedRow, other: StatedRow) -> int:
    """Return the number of configurations of the parents that two rows both serve."""
    counts = []
    for name, parent in one.parents.items():
        named = [states for states in (parent.states, other.parents[name].states) if states is not None]
        counts.append(len(frozenset.intersection(*named)) if named else max(len(parent.mention.variable.states), 1))
    return math.prod(counts)


def _changed_table(old: TableOrRow, rows: Sequence[StatedRow]) -> str | None:
    """Return a table in braces with some rows changed, or None if the rows are a whole table by themselves."""
    try:
        typed = gathered(rows, Diagnostics())
    except (SourceError, AlreadyReported):
        return None  # The compiler reports their faults.
    first = rows[0]
    in_any_case = first._replace(parents={name: each._replace(states=None) for name, each in first.parents.items()})
    cases_served = sum(_shared_cases(row, row) for row in {row.case: row for row in rows}.values())
    if not typed.lacking and cases_served >= _shared_cases(in_any_case, in_any_case):
        return None
    child = syntax.reference_text(first.child.reference)
    start_anew = f"to begin a new table, first type: remove P({child})"
    columns = [syntax.reference_text(parent) for parent in old.parents] if isinstance(old, syntax.Table) else []
    has_braces = isinstance(old, syntax.Table) and isinstance(old.body, list | syntax.NumericRows)
    if not has_braces or set(columns) != set(map(syntax.reference_text, typed.parents)):
        place = old.span.place
        problem = f"this is no row of the table that '{child}' has at {place}, which has other parents or no rows"
        raise SourceError(first.statement.span, f"{problem}; {start_anew}")
    if typed.lacking:
        advice = f"type {listing(typed.lacking, 3)} with it, or give the whole row as a list"
        raise SourceError(first.statement.span, f"this is only part of a row of the table of '{child}'; {advice}")
    return _with_lines(cast(syntax.Table, old), _lines(typed, rows, columns))


def _lines(typed: syntax.GatheredRows, rows: Sequence[StatedRow], columns: Sequence[str]) -> dict[tuple[str, ...], str]:
    """Return the entry for the patterns of each line that some rows have in a table with these columns."""
    row_at = {row.statement.span: row for row in rows}
    lines: dict[tuple[str, ...], str] = {}
    for line in cast(list[syntax.Row], typed.body):
        parents = {syntax.reference_text(parent.reference): parent for parent in row_at[line.span].parents.values()}
        patterns = []
        for parent in map(parents.__getitem__, columns):
            if states := parent.mention.variable.states:
                patterns.append([spell(states[state]) for state in sorted(parent.states or ())] or ["*"])
        if math.prod(map(len, patterns)) > _MOST_LINES_OF_A_ROW:
            raise SourceError(line.span, f"this row would be over {_MOST_LINES_OF_A_ROW:,} lines of its table")
        lines |= dict.fromkeys(product(*patterns), _entry_text(line.entry))
    return lines


def _entry_text(entry: syntax.Entry) -> str:
    if not isinstance(entry, syntax.Named):
        return entry.span.text
    cells = [f"{spell(state.text)}: {'rest' if is_rest(cell) else cell.span.text}" for state, cell in entry.cells]
    return f"{{{', '.join(cells)}}}"


def _with_lines(table: syntax.Table, entries: dict[tuple[str, ...], str]) -> str:
    """Return the text of a table in braces with new entries for some patterns.

    The first row that matches is used, so a line goes first unless the table has it before any with a `*` or a range.
    """
    own_rows = cast(list[syntax.Row], with_ordinary_body(table).body)
    text, parts, copied_to = table.span.source.text, [], own_rows[0].span.start
    for row in own_rows:
        if not all(isinstance(pattern, syntax.Name) for pattern in row.patterns):
            break
        patterns = tuple(spell(cast(syntax.Name, pattern).text) for pattern in row.patterns)
        if patterns in entries:
            parts += [text[copied_to : row.entry.span.start], entries.pop(patterns)]
            copied_to = row.entry.span.end
    separator = "; " if own_rows[0].span.line == table.span.line else "\n  "
    added = [f"{', '.join(patterns)} -> {entry}{separator}" for patterns, entry in entries.items()]
    return "".join([text[table.span.start : own_rows[0].span.start], *added, *parts, text[copied_to : table.span.end]])


def _by_child(pieces: Iterable[Piece], context: Context) -> dict[str, list[Piece]]:
    """Return the rows and the tables, other than joint ones, by the variable, plate or member that they are for."""
    by_child: dict[str, list[Piece]] = {}
    for piece in filter(is_for_one_child, pieces):
        by_child.setdefault(child_name(_table(piece), context), []).append(piece)
    return by_child


def _table(piece: Piece) -> TableOrRow:
    assert isinstance(piece.statement, TableOrRow)
    return piece.statement
