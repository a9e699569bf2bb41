"""Typed text as the REPL takes it: where an entry ends, and how a statement changes a model's text."""

from collections.abc import Iterable, Iterator, Sequence, Set
from itertools import pairwise
from typing import NamedTuple

from lark import Token

from bnet.diagnostics import NEW_TEXT, OLD_TEXT, Diagnostics, Source, SourceError, Span
from bnet.files import text_source
from bnet.language import syntax
from bnet.language.about import has_record
from bnet.language.document import Document
from bnet.language.parser import parse_model, parse_query
from bnet.language.saving import unformatted_text
from bnet.language.scopes import defined_names
from bnet.language.tokens import (
    CLOSERS,
    OPENERS,
    STATEMENT_WORDS,
    end_of_separator,
    is_word,
    opens_block,
    significant_tokens,
    tokenize,
)

# Something that a statement defines. It begins with the kind of the thing, such as "name" or "table".
Subject = tuple[str, ...]


def is_statement(text: str) -> bool:
    """Return whether typed text is part of a model and not a query. `P(...)` is if a table follows it."""
    tokens = significant_tokens(text)
    words = [token.value for token in tokens]
    if not words:
        return has_record(text)
    if words[:2] == ["P", "("] and ")" in words:
        after_heading = words[words.index(")") + 1 :]
        is_heading = "(" not in words[2 : words.index(")")]
        return is_heading and bool(after_heading) and after_heading[0] in ("=", "{")
    if words[0] in ("decision", "utility", "graph"):
        # Each may be the name of a constant, as in the query `utility * 2`.
        return len(tokens) > 1 and is_word(tokens[1])
    return words[0] in STATEMENT_WORDS


def is_query(text: str) -> bool:
    """Return whether typed text has the syntax of a query."""
    try:
        parse_query(text_source("query", text))
    except SourceError:
        return False
    return True


class Brackets:
    """The brackets that are open in an entry, which is read a piece at a time."""

    def __init__(self) -> None:
        self._open: list[Token] = []
        self._last_token = ""

    def read(self, text: str) -> bool:
        """Read more whole lines, and return whether the entry plainly goes on after them.

        A forgotten ')' is a mistake, and leaves the next line alone.
        """
        tokens = significant_tokens(text)
        was_open = bool(self._open)
        for token in tokens:
            if token in OPENERS:
                self._open.append(token)
            elif token in CLOSERS and self._open:
                self._open.pop()
            self._last_token = token.value
        if not self._open:
            return False
        if was_open and CLOSERS.isdisjoint(tokens):
            return True
        return any(map(opens_block, self._open)) or self._last_token in (",", "|", *OPENERS)


def entries_in(lines: Iterable[str]) -> Iterator[str]:
    """Yield each entry as soon as it is complete. One goes on over several lines while a bracket is open."""
    entry: list[str] = []
    brackets = Brackets()
    for line in lines:
        entry.append(line)
        if not brackets.read(line):
            yield "".join(entry)
            entry, brackets = [], Brackets()
    if entry:
        yield "".join(entry)


def pasted_entries(text: str) -> list[str]:
    """Return the entries of a text that is there all at once, so that an entry can go on as it does in a file."""
    return list(entries_in(_joined_lines(text_source(NEW_TEXT, text).text)))


def _joined_lines(text: str) -> list[str]:
    """Return the lines, with those joined that lie between two brackets, or between a heading and its block."""
    # The position after each newline that ends a line. Newlines are taken back when they turn out to end none.
    line_ends: list[int] = []
    # For each open bracket, and for the last word or sign, the number of lines that ended before it.
    lines_before_open: list[int] = []
    lines_before_last = 0
    for token in tokenize(text):
        if token.type == "NEWLINE":
            line_ends.append(token.end_pos or 0)
        elif token.type != "COMMENT":
            if opens_block(token):
                del line_ends[lines_before_last:]
            if token in OPENERS:
                lines_before_open.append(len(line_ends))
            elif token in CLOSERS and lines_before_open:
                del line_ends[lines_before_open.pop() :]
            lines_before_last = len(line_ends)
    return [text[start:end] for start, end in pairwise([0, *line_ends, len(text)])]


class Piece(NamedTuple):
    """A stretch of a model's text: a statement with the separator that ends it, or what lies between two."""

    span: Span
    statement: syntax.Statement | None = None
    subjects: Set[Subject] = frozenset()


def typed_pieces(text: str) -> list[Piece]:
    """Return the pieces of some typed statements, or raise `ModelError` with their syntax errors."""
    return _pieces(Source(NEW_TEXT, text + "\n"))


class ModelText:
    """A model's text, in which a statement is found by what it defines. Messages name the place that it came from."""

    def __init__(self, document: Document | None = None) -> None:
        # In the order of the text.
        self._pieces: dict[Span, Piece] = {}
        self._by_subject: dict[Subject, Piece] = {}
        if document is not None:
            self._append(_pieces_of(document))

    @property
    def pieces(self) -> list[Piece]:
        """All the pieces, in the order of the text."""
        return list(self._pieces.values())

    @property
    def spans(self) -> tuple[Span, ...]:
        """The places of those pieces."""
        return tuple(self._pieces)

    def defining(self, subject: Subject) -> Piece | None:
        """Return the statement that defines something, if there is one."""
        return self._by_subject.get(subject)

    def replaced_by(self, new: Sequence[Piece]) -> list[Piece]:
        """Return the statements that must go, since the new ones define again all that they define."""
        redefined = {subject for piece in new for subject in piece.subjects}
        affected = {old.span: old for old in map(self.defining, redefined) if old}
        return [old for old in affected.values() if old.subjects <= redefined]

    def source(self, new: Sequence[Piece] = (), replaced: Sequence[Piece] = ()) -> Source:
        """Return the whole text, as it would be with some new statements at its end and without those they replace."""
        gone = {old.span for old in replaced}
        kept = [span for span in self._pieces if span not in gone]
        return Source.joined("model", [*kept, *(piece.span for piece in new)])

    def add(self, new: Sequence[Piece], replaced: Sequence[Piece]) -> None:
        """Put the result of `typed_pieces` at the end, and take out what it replaces."""
        for old in replaced:
            del self._pieces[old.span]
            for subject in old.subjects:
                self._by_subject.pop(subject, None)
        source = Source(OLD_TEXT, new[0].span.source.text)
        self._append([piece._replace(span=Span(source, piece.span.start, piece.span.end)) for piece in new])

    def _append(self, pieces: Sequence[Piece]) -> None:
        for piece in pieces:
            self._pieces[piece.span] = piece
            self._by_subject.update(dict.fromkeys(piece.subjects, piece))


def _pieces_of(document: Document) -> list[Piece]:
    """Return the pieces of a document's text, which ends in one newline."""
    text = unformatted_text(document)
    as_read = Source.joined("model", document.pieces)
    ending = Span(Source(OLD_TEXT, "\n"), 0, 1)
    if text == as_read.text:
        return _pieces(Source.joined("model", [Span(as_read, 0, len(text.rstrip())), ending]))
    # No file has this text, so a message counts the lines of each statement from its own first.
    pieces = _pieces(Source("model", text.rstrip() + "\n"))
    return [piece._replace(span=Source(_rewritten_name(piece, document), piece.span.text).whole) for piece in pieces]


def _rewritten_name(piece: Piece, document: Document) -> str:
    """Return what messages call a statement that was written anew. That of a table has the place of its original."""
    if not isinstance(piece.statement, syntax.Table):
        return "rewritten statement"
    family = document.model.families.get(piece.statement.children[0].name.text)
    return f"{family.span.place} (rewritten)" if family and family.span else "rewritten statement"


def _pieces(source: Source) -> list[Piece]:
    diagnostics = Diagnostics()
    statements = parse_model(source, diagnostics)
    diagnostics.raise_errors()
    pieces = []
    position = 0
    for statement in statements:
        start = statement.span.start
        if position < start:
            pieces.append(Piece(Span(source, position, start)))
        position = end_of_separator(statement.span)
        pieces.append(Piece(Span(source, start, position), statement, _subjects(statement)))
    if position < len(source.text):
        pieces.append(Piece(Span(source, position, len(source.text))))
    return pieces


def _subjects(statement: syntax.Statement) -> set[Subject]:
    """Return each thing that a statement defines."""
    match statement:
        case syntax.Network():
            return {("network",)}
        case syntax.Component():
            return {("component", statement.name.text)}
        case syntax.Hmm():
            return {("hmm", statement.name.text)}
        case syntax.Table():
            return {_table_key(child) for child in statement.children}
        case _:
            return {("name", name.text) for name in defined_names(statement)}


def _table_key(child: syntax.Reference) -> Subject:
    subscript = child.subscript.text if child.subscript else ""
    return "table", child.name.text, subscript
