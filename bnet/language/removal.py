"""Taking variables, tables and arrows out of a model's text, as the REPL's `remove` does."""

from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

from bnet.diagnostics import OLD_TEXT, Source, SourceError, Span, as_query_errors
from bnet.errors import ModelError, did_you_mean
from bnet.files import text_source
from bnet.language import syntax
from bnet.language.compiler import analyse
from bnet.language.context import Context
from bnet.language.document import Document
from bnet.language.editing import ModelText, Piece
from bnet.language.graphs import arrows_of
from bnet.language.nodes import unquoted
from bnet.language.parser import parse_removal
from bnet.language.replacing import is_covered
from bnet.language.row_statements import TableOrRow, child_name, is_a_row, rows_or_nothing
from bnet.language.scopes import defined_names
from bnet.language.tokens import end_of_line
from bnet.model.dag import Model
from bnet.notation import counted, spell


class Removed(NamedTuple):
    """What is left of a model, or None if nothing is, and the warnings about what else had to go."""

    document: Document | None
    warnings: list[str]


def without(document: Document, request: str) -> Removed:
    """Return a model without what a text such as `A, P(B), C -> D` names.

    Raises `QueryError` if the model has no such thing, and `ModelError` if what is left needs it.
    """
    pieces = ModelText(document).pieces
    with as_query_errors():
        remover = _Remover(parse_removal(text_source("remove", request)), document.context)
        kept = list(_without_comments_of_removed(pieces, remover.left_of))
        remover.require_all_found(pieces)
    warnings: list[str] = []
    while any(piece.statement for piece in kept):
        source = Source.joined("model", [piece.span for piece in kept])
        diagnostics, _, rest = analyse(source, is_draft=True)
        # A name that has gone must not be taken for a state.
        faults = [*diagnostics.errors, *(span for span in rest.lone_states if remover.goes(unquoted(span.text)))]
        if not faults:
            with as_query_errors():
                remover.require_arrows_gone(rest.model)
            return Removed(rest, warnings)
        at_fault = {kept[bisect_right(source.piece_starts, span.start) - 1].span for span in faults}
        lines = [piece for piece in kept if piece.span in at_fault and isinstance(piece.statement, syntax.Expect)]
        if len(lines) < len(at_fault):
            raise _still_needed([piece for piece in kept if piece.span in at_fault and piece not in lines])
        warnings += [f"this is removed too: {_first_line(piece)}" for piece in lines]
        kept = [piece for piece in kept if piece.span not in at_fault]
    return Removed(None, warnings)


def _without_comments_of_removed(pieces: Iterable[Piece], left_of: Callable[[Piece], list[Piece]]) -> Iterator[Piece]:
    """Yield what is left of each piece, without the comment at the end of a line whose statement has gone."""
    comment_end = 0
    for piece in pieces:
        span = piece.span
        if piece.statement is None and span.start < comment_end:
            piece = Piece(Span(span.source, comment_end, span.end))
        left = left_of(piece)
        comment_end = 0 if left or not piece.statement or span != piece.statement.span else end_of_line(span)
        yield from left


def _still_needed(users: list[Piece]) -> ModelError:
    lines = [f"    {_first_line(piece)}" for piece in users[:10]]
    problem = f"nothing is removed, since {counted(len(users), 'statement')} would be left without it"
    return ModelError("\n".join([f"{problem}; change or remove first:", *lines]))


def _first_line(piece: Piece) -> str:
    first, *others = piece.span.text.strip(" ;\n").splitlines()
    return f"{first} ..." if others else first


class _Remover:
    """Rewrites one statement at a time, and remembers which of the requests it has met."""

    def __init__(self, requests: Iterable[syntax.Removal], context: Context) -> None:
        self._context = context
        self._names: dict[str, Span] = {}
        self._tables: dict[str, list[TableOrRow]] = {}
        self._arrows: dict[tuple[str, str], Span] = {}
        for request in requests:
            match request:
                case syntax.Name():
                    self._names[request.text] = request.span
                case syntax.Graph():
                    self._arrows |= {(parent.text, child.text): request.span for parent, child in arrows_of(request)}
                case _:
                    for child in self._children(request):
                        self._tables.setdefault(child, []).append(request)
        self._found: set[Span | tuple[str, str]] = set()

    def left_of(self, piece: Piece) -> list[Piece]:
        """Return a piece as it is, or what remains of it."""
        statement = piece.statement
        match statement:
            case syntax.Table() | syntax.RowStatement():
                return self._left_of_table(piece, statement)
            case syntax.About(subject=syntax.Name() as subject):
                return [] if self.goes(subject.text) else [piece]
            case syntax.Component() | syntax.Hmm():
                return [] if self._is_named(statement.name) else [piece]
            case syntax.Graph():
                return self._left_of_graph(piece, statement)
            case None:
                return [piece]
        names = defined_names(statement)
        gone = [name for name in names if self._is_named(name)]
        if not gone:
            return [piece]
        return [_without_items(piece, names, gone)] if len(gone) < len(names) else []

    def require_all_found(self, pieces: Iterable[Piece]) -> None:
        """Refuse a request that no statement met."""
        known = [name.text for piece in pieces if piece.statement for name in defined_names(piece.statement)]
        for name, span in self._names.items():
            if span not in self._found and self._context.find(syntax.Reference(span, syntax.Name(span, name))):
                raise SourceError(span, f"'{name}' is part of an instance or a template; remove that, or use 'edit'")
            if span not in self._found:
                raise SourceError(span, f"the model has no '{name}'{did_you_mean(name, known)}")
        for name, requests in self._tables.items():
            if missed := [request.span for request in requests if request.span not in self._found]:
                hint = "" if name in known else did_you_mean(name, known)
                raise SourceError(missed[0], f"no statement about '{name}' has this heading{hint}")
        for arrow, span in self._arrows.items():
            if arrow not in self._found:
                problem = f"no 'graph' statement has an arrow from '{arrow[0]}' to '{arrow[1]}'"
                raise SourceError(span, f"{problem}; to drop a parent, type the child's table again without it")

    def require_arrows_gone(self, model: Model) -> None:
        """Refuse to remove an arrow that a table has too."""
        for (parent, child), span in self._arrows.items():
            if model.graph.has_edge(parent, child):
                raise SourceError(
                    span, f"the table of '{child}' has '{parent}' as a parent; first remove P({spell(child)})"
                )

    def _is_named(self, name: syntax.Name) -> bool:
        """Return whether a name is to be removed, and note that it has been found."""
        if name.text in self._names:
            self._found.add(self._names[name.text])
        return name.text in self._names

    def goes(self, name: str) -> bool:
        """Return whether a variable is removed itself, or with its plate or its instance."""
        return any(each in self._names for each in (name, name.partition("[")[0], name.partition(".")[0]))

    def _children(self, table: syntax.Table | syntax.RowStatement) -> list[str]:
        if isinstance(table, syntax.Table) and len(table.children) > 1:
            return [child_name(replace(table, children=[child]), self._context) for child in table.children]
        return [child_name(table, self._context)]

    def _left_of_table(self, piece: Piece, table: TableOrRow) -> list[Piece]:
        """Drop a table that is named, or whose variables all go. A joint one that keeps some is left to be refused."""
        children = self._children(table)
        with_plates = {*children, *(child.partition("[")[0] for child in children)}
        requests = [request for name in with_plates for request in self._tables.get(name, ())]
        asked = {request.span for request in requests if self._is_meant(table, request)}
        self._found |= asked
        return [] if asked or all(map(self.goes, children)) else [piece]

    def _is_meant(self, table: TableOrRow, request: TableOrRow) -> bool:
        """Return whether a heading names a statement about the same variable. `P(A)` alone names them all."""
        if not request.parents and not is_a_row(request, self._context):
            return True
        if is_a_row(table, self._context):
            rows = rows_or_nothing([table, request], self._context)
            return bool(rows) and is_covered(rows[0], rows[1:])
        if isinstance(request, syntax.RowStatement) or isinstance(table, syntax.RowStatement):
            return False
        return {*map(syntax.reference_text, table.parents)} == {*map(syntax.reference_text, request.parents)}

    def _left_of_graph(self, piece: Piece, graph: syntax.Graph) -> list[Piece]:
        """Write a statement that loses a node or an arrow anew, with one line for each child that is left."""
        gone = {name.text for name in graph.names if self._is_named(name) or self.goes(name.text)}
        arrows = [(parent.text, child.text) for parent, child in arrows_of(graph)]
        cut = self._arrows.keys() & arrows
        self._found |= cut
        if not gone and not cut:
            return [piece]
        nodes = [name.text for name in graph.names if name.text not in gone]
        return _graph_pieces(nodes, [arrow for arrow in arrows if arrow not in cut and gone.isdisjoint(arrow)], graph)


def _graph_pieces(nodes: list[str], arrows: list[tuple[str, str]], original: syntax.Graph) -> list[Piece]:
    parents: dict[str, list[str]] = {}
    for parent, child in arrows:
        parents.setdefault(child, []).append(parent)
    joined = {name for arrow in arrows for name in arrow}
    lines = [f"graph {', '.join(map(spell, own))} -> {spell(child)}\n" for child, own in parents.items()]
    lines += [f"graph {spell(name)}\n" for name in dict.fromkeys(nodes) if name not in joined]
    return [Piece(Source(OLD_TEXT, line).whole, original) for line in lines]


def _without_items(piece: Piece, names: list[syntax.Name], gone: list[syntax.Name]) -> Piece:
    """Return a `var` or a `use` without some of the names in its list."""
    statement = piece.statement
    assert statement
    text = statement.span.source.text
    ends = {name: name.span.end for name in names}
    if isinstance(statement, syntax.Var):
        ends |= {name: text.index("]", size.span.end) + 1 for name, size in statement.declared if size}
    items = [text[name.span.start : ends[name]] for name in names if name not in gone]
    before, after = text[statement.span.start : names[0].span.start], text[ends[names[-1]] : statement.span.end]
    separator = piece.span.text[len(statement.span.text) :]
    return Piece(Source(OLD_TEXT, before + ", ".join(items) + after + separator).whole, statement)
