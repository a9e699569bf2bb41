"""Reads and writes the UAI format's BAYES networks. It has no names: variables and states are numbered from 0."""

import re
from collections.abc import Iterator
from typing import Any

from bnet.diagnostics import Source, SourceError, Span
from bnet.errors import warn
from bnet.formats.assembly import Assembly
from bnet.formats.export import Node, nodes_of
from bnet.formats.number_lists import row_texts
from bnet.formats.parsing import parse, without_comments
from bnet.language.document import Document
from bnet.language.syntax import Name
from bnet.language.tokens import span_of
from bnet.model.dag import Model

_COMMENT = re.compile(r"(#[^\n]*)")
_FORM = "after the word BAYES it has only numbers, with a point for decimals"
# pyAgrum follows each scope with this, and then the name of its variable.
_PYAGRUM_COMMENT = "   # "


def read(source: Source) -> Document:
    """Return the model in a UAI text, or raise ModelError."""
    text = without_comments(source.text, _COMMENT)
    assembly = Assembly(source)
    tokens: list[Any] = parse("uai", source, text, "UAI", _FORM).children
    with assembly.diagnostics.gathering():
        if tokens[0].upper() != "BAYES":
            raise SourceError(span_of(source, tokens[0]), "only a BAYES network can be read, and this is none")
        _read_network(assembly, _NumberStream(source, text, tokens[1].start_pos))
    assembly.diagnostics.raise_errors()
    return assembly.document()


def write(model: Model) -> Iterator[str]:
    """Yield the lines of a UAI file for the model, and warn if that loses names."""
    nodes = nodes_of(model, "UAI")
    index_of = {node: index for index, node in enumerate(nodes)}
    if not all(_is_numbered(node, index) for node, index in index_of.items()):
        warn("UAI holds no names or labels, so variables and states are numbered from 0 in the order of declaration")
    sizes = " ".join(str(len(node.states)) for node in nodes)
    yield f"BAYES\n{len(nodes)}\n{sizes}\n{len(nodes)}"
    for node in nodes:
        scope = [index_of[member] for member in (*node.parents, node)]
        yield " ".join(map(str, [len(scope), *scope]))
    for node in nodes:
        yield f"\n{node.rows.size}"
        yield from row_texts(node.rows)


def _numbered_states(count: int) -> list[str]:
    return [str(index) for index in range(count)]


def _is_numbered(node: Node, index: int) -> bool:
    """Return whether the node already has the names that reading the file would give it."""
    return node.name == str(index) and list(node.states) == _numbered_states(len(node.states))


class _NumberStream:
    """Hands out the numbers of a text in order, with their spans."""

    def __init__(self, source: Source, text: str, position: int) -> None:
        self._source = source
        self._text = text
        self._position = position
        # Every state takes a number in some table, so no count can be larger than the text.
        self.largest_count = len(text)

    def take(self, count: int) -> tuple[str, Span]:
        """Return the text of the next `count` numbers, and its span."""
        match = re.compile(rf"\s*+((?:\S++\s*+){{{count}}}+)").match(self._text, self._position)
        if not match:
            end = len(self._text.rstrip())
            raise SourceError(Span(self._source, end, end + 1), "the file ends too early")
        self._position = match.end()
        return match[1], Span(self._source, match.start(1), match.start(1) + len(match[1].rstrip()))

    def take_integer(self) -> Name:
        """Return the next number, which must be whole, as a name with a span."""
        text, span = self.take(1)
        if not re.fullmatch(r"[0-9]{1,9}\s*", text) or int(text) > self.largest_count:
            raise SourceError(span, "expected a count or the number of a variable here, and one that fits this file")
        return Name(span, str(int(text)))

    def take_count(self) -> int:
        """Return the next number, which must be whole."""
        return int(self.take_integer().text)

    def take_list(self) -> list[Name]:
        """Read a count, and return that many of the integers after it."""
        return [self.take_integer() for _ in range(self.take_count())]

    def is_finished(self) -> bool:
        """Return whether nothing is left but, as in some files, a count of 0 observed variables."""
        return self._text[self._position :].split(maxsplit=2) in ([], ["0"])


def _read_network(assembly: Assembly, numbers: _NumberStream) -> None:
    """Read the sizes, the scopes and the tables. A table belongs to the last variable of its scope."""
    sizes = numbers.take_list()
    if sum(int(size.text) for size in sizes) > numbers.largest_count:
        raise SourceError(sizes[0].span, "the file ends too early to hold tables for so many states")
    for index, size in enumerate(sizes):
        assembly.declare(Name(size.span, str(index)), _numbered_states(int(size.text)))
    scopes = [numbers.take_list() for _ in range(numbers.take_count())]
    source_text = assembly.source.text
    is_from_pyagrum = all(source_text.startswith(_PYAGRUM_COMMENT, scope[-1].span.end) for scope in scopes if scope)
    for scope in scopes:
        text, span = numbers.take(numbers.take_count())
        with assembly.diagnostics.gathering():
            if not scope:
                raise SourceError(span, "this table is over no variables")
            *parents, child = scope
            variables = assembly.heading(child, parents)
            assembly.add_numbers(variables, text, span)
            if is_from_pyagrum:
                assembly.doubt_order_of_parents(variables, child.span)
    if not numbers.is_finished():
        _, span = numbers.take(1)
        assembly.diagnostics.warn(span, "there are more numbers than the tables need; they are not read")
