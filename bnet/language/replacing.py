"""Which earlier tables and rows some typed ones replace, in a model whose rows may be statements of their own."""

from collections.abc import Iterable, Iterator, Sequence
from typing import cast

from bnet.diagnostics import AlreadyReported, SourceError, Span
from bnet.language import syntax
from bnet.language.context import Context
from bnet.language.editing import Piece, typed_pieces
from bnet.language.numeric_rows import with_ordinary_body
from bnet.language.row_statements import StatedRow, TableOrRow, child_name, is_a_row, may_be_a_row, read_row
from bnet.notation import spell


def tables_by_child(pieces: Iterable[Piece], context: Context) -> dict[str, list[Piece]]:
    """Return the rows and the tables, other than joint ones, by the variable, plate or member that they are for."""
    by_child: dict[str, list[Piece]] = {}
    for piece in pieces:
        if is_for_one_child(piece):
            by_child.setdefault(child_name(_table(piece), context), []).append(piece)
    return by_child


def is_for_one_child(piece: Piece) -> bool:
    """Return whether a piece is a row, or a table that is not joint."""
    statement = piece.statement
    is_table = isinstance(statement, syntax.Table) and len(statement.children) == 1
    return is_table or isinstance(statement, syntax.RowStatement)


def with_rows_put_into_tables(old: Iterable[Piece], new: Sequence[Piece], context: Context) -> Sequence[Piece]:
    """Return some typed pieces with, in place of rows for a table in braces, that table with those rows changed."""
    old_by_child = tables_by_child(old, context)
    tables: dict[Span, str] = {}
    for child, later in tables_by_child(new, context).items():
        earlier, statements = old_by_child.get(child, []), [_table(piece) for piece in later]
        is_change_of_rows = len(earlier) == 1 and any(is_a_row(each, context) for each in statements)
        if is_change_of_rows and (text := _changed_table(_table(earlier[0]), _rows(statements, context))):
            tables |= {piece.span: "" for piece in later} | {later[0].span: text + "\n"}
    if not tables:
        return new
    return typed_pieces("".join(tables.get(piece.span, piece.span.text) for piece in new).rstrip("\n"))


def _changed_table(table: TableOrRow, rows: Sequence[StatedRow]) -> str:
    """Return a table in braces with some rows changed, or nothing if they cannot be written in it.

    The first row that matches is used, so a row goes first unless the table has it before any with a `*` or a range.
    """
    if not rows or isinstance(table, syntax.RowStatement) or not isinstance(table.body, list | syntax.NumericRows):
        return ""
    entries = {_patterns_in(table, row): _entry_text(row) for row in rows}
    if len(entries) < len(rows) or not all(entries) or not all(entries.values()):
        return ""
    own_rows = cast(list[syntax.Row], with_ordinary_body(table).body)
    text, parts, copied_to = table.span.source.text, [], own_rows[0].span.start
    is_before_any_star = True
    for row in own_rows:
        patterns = tuple(pattern.span.text for pattern in row.patterns)
        is_before_any_star = is_before_any_star and all(isinstance(pattern, syntax.Name) for pattern in row.patterns)
        if is_before_any_star and patterns in entries:
            parts += [text[copied_to : row.entry.span.start], entries.pop(patterns)]
            copied_to = row.entry.span.end
    separator = "; " if own_rows[0].span.line == table.span.line else "\n  "
    added = [f"{', '.join(patterns)} -> {entry}{separator}" for patterns, entry in entries.items()]
    return "".join([text[table.span.start : own_rows[0].span.start], *added, *parts, text[copied_to : table.span.end]])


def _patterns_in(table: syntax.Table, row: StatedRow) -> tuple[str, ...]:
    """Return the patterns that a row has in a table, or nothing if it has other parents or several states of one."""
    parents = {syntax.reference_text(parent.reference): parent for parent in row.parents.values()}
    columns = [syntax.reference_text(reference) for reference in table.parents]
    if parents.keys() != set(columns) or any(len(parent.states or ()) > 1 for parent in parents.values()):
        return ()
    discrete = [parents[name] for name in columns if parents[name].mention.variable.is_discrete]
    return tuple(spell(each.mention.variable.states[min(each.states)]) if each.states else "*" for each in discrete)


def _entry_text(row: StatedRow) -> str:
    """Return the whole distribution that a row gives, or nothing if it gives one of several probabilities."""
    states, text = row.child.mention.variable.states, row.entry.span.text
    if not row.child.states:
        return text
    if len(states) != 2:
        return ""
    given = min(row.child.states)
    return f"{{{spell(states[given])}: {text}, {spell(states[1 - given])}: rest}}"


def replaced_tables(old: Iterable[Piece], new: Sequence[Piece], context: Context) -> Iterator[Piece]:
    """Yield the old statements that must go. A table replaces all of its variable's, and a row those that it covers."""
    new_by_child = tables_by_child(new, context)
    for child, earlier in tables_by_child(old, context).items() if new_by_child else ():
        if child in new_by_child:
            yield from _replaced(earlier, [_table(piece) for piece in new_by_child[child]], context)


def _replaced(earlier: Sequence[Piece], later: Sequence[TableOrRow], context: Context) -> Sequence[Piece]:
    """Return those of one variable's earlier statements that its later ones replace."""
    old_rows = _rows([_table(piece) for piece in earlier], context)
    new_rows = _rows(later, context)
    is_old_by_rows = any(is_a_row(_table(piece), context) for piece in earlier)
    is_new_by_rows = any(is_a_row(table, context) for table in later)
    if not new_rows or not (is_old_by_rows or is_new_by_rows):
        return earlier
    parents = new_rows[0].parents.keys()
    if old_rows and old_rows[0].parents.keys() == parents:
        pairs = zip(earlier, old_rows, strict=True)
        return [piece for piece, old in pairs if any(_covers(new, old) for new in new_rows)]
    if is_new_by_rows and len(later) == 1:
        # One row is likelier a slip than the start of a new table, so the compiler gets to refuse it.
        whole = _table(earlier[0])
        has_as_many_parents = isinstance(whole, syntax.Table) and len(whole.parents) == len(parents)
        if is_old_by_rows or has_as_many_parents:
            return []
    return earlier


def _rows(tables: Sequence[TableOrRow], context: Context) -> list[StatedRow]:
    """Return some statements as rows, or nothing if any cannot be read as one."""
    if not all(map(may_be_a_row, tables)):
        return []
    try:
        return [read_row(table, context) for table in tables]
    except (SourceError, AlreadyReported):
        return []


def _covers(new: StatedRow, old: StatedRow) -> bool:
    """Return whether a row says anew all that another does."""
    if new.parents.keys() != old.parents.keys():
        return False
    for name, parent in new.parents.items():
        old_states = old.parents[name].states
        if parent.states is not None and (old_states is None or not old_states <= parent.states):
            return False
    settles_the_case = len(new.child.mention.variable.states) <= 2 or new.child.states is None
    return settles_the_case or old.child.states in (None, new.child.states)


def _table(piece: Piece) -> TableOrRow:
    assert isinstance(piece.statement, TableOrRow)
    return piece.statement
