"""Taking variables, tables and arrows out of a model's text, as the REPL's `remove` does."""

from bisect import bisect_right
from collections.abc import Iterable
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
from bnet.language.parser import parse_removal
from bnet.language.row_statements import child_name
from bnet.language.scopes import defined_names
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
        kept = [each for piece in pieces for each in remover.left_of(piece)]
        remover.require_all_found(pieces)
    warnings: list[str] = []
    while any(piece.statement for piece in kept):
        source = Source.joined("model", [piece.span for piece in kept])
        diagnostics, _, rest = analyse(source, is_draft=True)
        if not diagnostics.errors:
            return Removed(rest, warnings)
        at_fault = {kept[bisect_right(source.piece_starts, span.start) - 1].span for span in diagnostics.errors}
        lines = [piece for piece in kept if piece.span in at_fault and isinstance(piece.statement, syntax.Expect)]
        if len(lines) < len(at_fault):
            raise _still_needed([piece for piece in kept if piece.span in at_fault and piece not in lines])
        warnings += [f"this is removed too: {_first_line(piece)}" for piece in lines]
        kept = [piece for piece in kept if piece.span not in at_fault]
    return Removed(None, warnings)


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
        self._tables: dict[str, Span] = {}
        self._arrows: dict[tuple[str, str], Span] = {}
        for request in requests:
            match request:
                case syntax.Name():
                    self._names[request.text] = request.span
                case syntax.Graph():
                    self._arrows |= {(parent.text, child.text): request.span for parent, child in arrows_of(request)}
                case syntax.Table():
                    self._tables |= dict.fromkeys(self._children(request), request.span)
        self._found: set[Span | tuple[str, str]] = set()

    def left_of(self, piece: Piece) -> list[Piece]:
        """Return a piece as it is, or what remains of it."""
        statement = piece.statement
        match statement:
            case syntax.Table() | syntax.RowStatement():
                return self._left_of_table(piece, self._children(statement))
            case syntax.About(subject=syntax.Name() as subject):
                return [] if self._goes(subject.text) else [piece]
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
        for name, span in self._tables.items():
            if span not in self._found:
                raise SourceError(span, f"no statement gives '{name}' a table{did_you_mean(name, known)}")
        for arrow, span in self._arrows.items():
            if arrow not in self._found:
                problem = f"no 'graph' statement has an arrow from '{arrow[0]}' to '{arrow[1]}'"
                raise SourceError(span, f"{problem}; to drop a parent, type the child's table again without it")

    def _is_named(self, name: syntax.Name) -> bool:
        """Return whether a name is to be removed, and note that it has been found."""
        if name.text in self._names:
            self._found.add(self._names[name.text])
        return name.text in self._names

    def _goes(self, name: str) -> bool:
        """Return whether a variable is removed itself, or with its plate or its instance."""
        return any(each in self._names for each in (name, name.partition("[")[0], name.partition(".")[0]))

    def _children(self, table: syntax.Table | syntax.RowStatement) -> list[str]:
        if isinstance(table, syntax.Table) and len(table.children) > 1:
            return [child_name(replace(table, children=[child]), self._context) for child in table.children]
        return [child_name(table, self._context)]

    def _left_of_table(self, piece: Piece, children: list[str]) -> list[Piece]:
        """Drop a table that is named, or whose variables all go. A joint one that keeps some is left to be refused."""
        with_plates = {*children, *(child.partition("[")[0] for child in children)}
        asked = {self._tables[name] for name in with_plates & self._tables.keys()}
        self._found |= asked
        return [] if asked or all(map(self._goes, children)) else [piece]

    def _left_of_graph(self, piece: Piece, graph: syntax.Graph) -> list[Piece]:
        """Write a statement that loses a node or an arrow anew, with one line for each child that is left."""
        gone = {name.text for name in graph.names if self._is_named(name) or self._goes(name.text)}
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
