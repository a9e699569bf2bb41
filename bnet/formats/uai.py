"""The UAI format's BAYES networks. It has no names: variables and states are numbered from 0."""

import functools
import re
from collections.abc import Iterator
from typing import Any

from lark import Lark

from bnet.diagnostics import Source, SourceError, Span
from bnet.errors import warn
from bnet.formats.assembly import Assembly, parse, without_comments
from bnet.formats.export import nodes_of, row_texts
from bnet.language.document import Document
from bnet.language.grammar import load_grammar
from bnet.language.syntax import Name
from bnet.language.tokens import span_of
from bnet.model.dag import Model

_COMMENT = re.compile(r"(#[^\n]*)")


@functools.cache
def _grammar() -> Lark:
    return load_grammar("uai")


def read(source: Source) -> Document:
    text, assembly = without_comments(source.text, _COMMENT), Assembly(source)
    tokens: list[Any] = parse(_grammar(), source, text, "UAI").children
    with assembly.diagnostics.gathering():
        if tokens[0].upper() != "BAYES":
            raise SourceError(span_of(source, tokens[0]), "only a BAYES network can be read, and this is none")
        _read_network(assembly, _Numbers(source, text, tokens[1].start_pos))
    assembly.diagnostics.raise_errors()
    return assembly.document()


def write(model: Model) -> Iterator[str]:
    nodes = nodes_of(model, "UAI")
    numbers = {node: number for number, node in enumerate(nodes)}
    if any([node.name, *node.states] != [*map(str, [numbers[node], *range(len(node.states))])] for node in nodes):
        warn("UAI holds no names or labels, so variables and states are numbered from 0 in the order of declaration")
    yield f"BAYES\n{len(nodes)}\n{' '.join(str(len(node.states)) for node in nodes)}\n{len(nodes)}"
    for node in nodes:
        yield " ".join(map(str, [len(node.parents) + 1, *(numbers[each] for each in (*node.parents, node))]))
    for node in nodes:
        yield f"\n{node.rows.size}"
        yield from row_texts(node.rows)


class _Numbers:
    def __init__(self, source: Source, text: str, position: int) -> None:
        self._source, self._text, self._position = source, text, position
        # Every state takes a number in some table, so no count can be larger than the text.
        self.most = len(text)

    def take(self, count: int) -> tuple[str, Span]:
        match = re.compile(rf"\s*+((?:\S++\s*+){{{count}}}+)").match(self._text, self._position)
        if not match:
            end = len(self._text.rstrip())
            raise SourceError(Span(self._source, end, end + 1), "the file ends too early")
        self._position = match.end()
        return match[1], Span(self._source, match.start(1), match.start(1) + len(match[1].rstrip()))

    def whole(self) -> Name:
        text, span = self.take(1)
        if not re.fullmatch(r"[0-9]{1,9}\s*", text) or int(text) > self.most:
            raise SourceError(span, "expected a count or the number of a variable here, and one that fits this file")
        return Name(span, str(int(text)))

    def count(self) -> int:
        return int(self.whole().text)

    @property
    def rest(self) -> list[str]:
        return self._text[self._position :].split(maxsplit=2)


def _read_network(assembly: Assembly, numbers: _Numbers) -> None:
    """A table belongs to the last variable of its scope, wherever it stands in the file."""
    sizes = [numbers.whole() for _ in range(numbers.count())]
    if sum(int(size.text) for size in sizes) > numbers.most:
        raise SourceError(sizes[0].span, "the file ends too early to hold tables for so many states")
    for number, size in enumerate(sizes):
        assembly.declare(Name(size.span, str(number)), [*map(str, range(int(size.text)))])
    for scope in [[numbers.whole() for _ in range(numbers.count())] for _ in range(numbers.count())]:
        text, span = numbers.take(numbers.count())
        with assembly.diagnostics.gathering():
            if not scope:
                raise SourceError(span, "this table is over no variables")
            assembly.add_numbers(assembly.heading(scope[-1], scope[:-1]), text, span)
    # Some files end in a count of findings that is 0.
    if numbers.rest not in ([], ["0"]):
        assembly.diagnostics.warn(numbers.take(1)[1], "there are more numbers than the tables need; they are not read")
