"""The Bayesian Interchange Format."""

import functools
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import product
from typing import Any
from urllib.parse import quote, unquote

import numpy as np
from lark import Lark, Token

from bnet.arrays import Array
from bnet.diagnostics import Matches, Source, SourceError, Span
from bnet.formats.assembly import Assembly, about_from, floats, numbers, parse, properties_from, without_comments
from bnet.formats.export import nodes_of, properties_of, row_texts
from bnet.formats.naming import IDENTIFIER, NAMES_PROPERTY, fitting
from bnet.language.document import Document
from bnet.language.grammar import load_grammar
from bnet.language.syntax import Name
from bnet.language.tokens import span_of
from bnet.model.dag import Model
from bnet.notation import counted
from bnet.variables import Variable

_STRING_OR_COMMENT = re.compile(r'"[^"\n]*"|(?<![\w:])(//[^\n]*|/\*.*?(?:\*/|\Z))', re.DOTALL)
_ROW = re.compile(r'\(((?:[^()"]++|"[^"\n]*+")*+)\)([^;]*+);')
_LABEL = re.compile(r'"([^"]*)"|([^\s,|"]+)')
_KEYWORDS = frozenset(["network", "variable", "probability", "property", "type", "discrete", "table", "default"])


@functools.cache
def _grammar() -> Lark:
    return load_grammar("bif")


def read(source: Source) -> Document:
    has_comments = "//" in source.text or "/*" in source.text
    text = without_comments(source.text, _STRING_OR_COMMENT) if has_comments else source.text
    blocks: list[Any] = list(parse(_grammar(), source, text, "BIF").iter_subtrees_topdown())
    assembly = Assembly(source)
    for kind, read_block in ("network", _read_network), ("variable", _read_variable), ("probability", _read_table):
        for block in blocks:
            if block.data == kind:
                tokens = [child for child in block.children if isinstance(child, Token)]
                properties = properties_from([each[8:].rstrip(";") for each in tokens if each.type == "PROPERTY"])
                texts = {key: text if key == NAMES_PROPERTY else unquote(text) for key, text in properties.items()}
                with assembly.diagnostics.gathering():
                    read_block(assembly, texts, *(token for token in tokens if token.type != "PROPERTY"))
    return assembly.document()


def write(model: Model) -> Iterator[str]:
    yield f"network {fitting([model.name or 'unknown'], _is_name)[0]} {{"
    yield from _property_lines(properties_of(model.about))
    yield "}"
    nodes = nodes_of(model, "BIF", _is_name, lambda state: _is_name(state) or re.fullmatch("0|[1-9][0-9]{0,8}", state))
    for node in nodes:
        yield f"variable {node.name} {{"
        yield f"  type discrete [ {len(node.states)} ] {{ {', '.join(node.states)} }};"
        yield from _property_lines(node.properties)
        yield "}"
    for node in nodes:
        parents = ", ".join(each.name for each in node.parents)
        yield f"probability ( {node.name}{' | ' * bool(parents)}{parents} ) {{"
        for row, case in zip(row_texts(node.rows, ", "), product(*(each.states for each in node.parents)), strict=True):
            yield f"  ({', '.join(case)}) {row};" if case else f"  table {row};"
        yield "}"


def _is_name(name: str) -> bool:
    """One that every dialect reads."""
    return bool(IDENTIFIER.fullmatch(name)) and name.lower() not in _KEYWORDS


def _property_lines(properties: Mapping[str, str]) -> Iterator[str]:
    """BIF has no escapes, so what would end a text is written as in a URL."""
    for key, text in properties.items():
        safe = (
            text if key == NAMES_PROPERTY else re.sub(r'["%;{}\n\\]|/(?=[/*])', lambda match: quote(match[0], ""), text)
        )
        yield f"  property {key} = {text};" if key == "position" else f'  property {key} = "{safe}";'


def _read_network(assembly: Assembly, properties: Mapping[str, str], *words: Token) -> None:
    name = " ".join(word.strip('"') for word in words)
    assembly.name, assembly.about = name * (name != "unknown"), about_from(properties)


def _read_variable(assembly: Assembly, properties: Mapping[str, str], *tokens: Token) -> None:
    (name, kind), (count, _, listed) = tokens, tokens[1][:-1].partition("{")
    states = _labels(listed.rstrip().removesuffix("}"))
    assembly.declare(Name(span_of(assembly.source, name), name.strip('"')), states, properties)
    if (stated := int(count.partition("[")[2].partition("]")[0])) != len(states):
        raise SourceError(
            span_of(assembly.source, kind), f"this says {stated}, but {counted(len(states), 'state')} follow"
        )


def _read_table(assembly: Assembly, properties: Mapping[str, str], *tokens: Token) -> None:
    source, (heading, *entries) = assembly.source, tokens
    at = (heading.start_pos or 0) + 1
    names = [
        Name(Span(source, at + m.start(), at + m.end()), m[1] or m[2] or "") for m in _LABEL.finditer(heading[1:-1])
    ]
    if not names:
        raise SourceError(span_of(source, heading), "a table names no variable")
    variables, name = assembly.heading(names[0], names[1:]), names[0].text
    size, cases = len(variables[-1].states), math.prod(len(parent.states) for parent in variables[:-1])
    blocks, places, positions = [np.empty((0, size))], list[Sequence[Span]](), [np.zeros(0, int)]
    for entry in entries:
        span = span_of(source, entry)
        if entry.type == "ROWS":
            places.append(Matches(span, _ROW) if entry == span.text else _places(entry, span))
            rows, position = _labelled_rows(entry, variables, places[-1])
        elif entry.type == "TABLE":
            # Here, unlike in labelled rows, the child's state changes slowest.
            rows = numbers(entry[5:-1].replace(",", " "), size * cases, span, name).reshape(size, cases).T
            position, places = np.arange(cases), [*places, [span] * cases]
        else:
            rows = numbers(entry[7:-1].replace(",", " "), size, span, name)[None]
            position, places = np.array([cases]), [*places, [span]]
        blocks, positions = [*blocks, rows], [*positions, position]
    spans = places[0] if len(places) == 1 else [span for each in places for span in each]
    row_of = _row_of(np.concatenate(positions), cases, spans)
    if properties.get("function") == "max" and row_of.min() < 0:
        raise SourceError(
            names[0].span, f"'{name}' is marked as a noisy-MAX and lacks rows, which BIF gives no way to fill"
        )
    assembly.add_table(variables, np.concatenate(blocks), spans, row_of, names[0].span)


def _places(entry: str, span: Span) -> list[Span]:
    return [Span(span.source, span.start + row.start(), span.start + row.end()) for row in _ROW.finditer(entry)]


def _labelled_rows(entry: str, variables: Sequence[Variable], spans: Sequence[Span]) -> tuple[Array, Array]:
    """The numbers, and each row's case. All rows are read at once, and one by one only to find a fault."""
    (*parents, child), (labels, texts) = variables, zip(*_ROW.findall(entry), strict=True)
    size, count = len(child.states), len(labels)
    with suppress(KeyError, ValueError):
        # A ';' after each row shows whether every one has the right length.
        words, cells = (
            " ; ".join([*labels, ""]).replace(",", " ").split(),
            " ; ".join([*texts, ""]).replace(",", " ").split(),
        )
        if words[len(parents) :: len(parents) + 1] == cells[size :: size + 1] == [";"] * count:
            del cells[size :: size + 1]
            cases = np.zeros(count, int)
            for axis, parent in enumerate(parents):
                cases = cases * len(parent.states) + [
                    *map(parent.positions.__getitem__, words[axis :: len(parents) + 1])
                ]
            return floats(cells, entry).reshape(count, size), cases
    rows = [numbers(text.replace(",", " "), size, span, child.name) for text, span in zip(texts, spans, strict=True)]
    return np.array(rows), np.array([_case(text, parents, span) for text, span in zip(labels, spans, strict=True)])


def _row_of(positions: Array, cases: int, spans: Sequence[Span]) -> Array:
    """The position after the last case is that of the default row."""
    rows, row_of = np.arange(len(positions)), np.full(cases + 1, -1)
    row_of[positions] = rows
    if (repeated := row_of[positions] != rows).any():
        raise SourceError(spans[repeated.argmax()], "another row is for the same states of the parents")
    return np.where(row_of[:-1] < 0, row_of[-1], row_of[:-1])


def _case(labels: str, parents: Sequence[Variable], span: Span) -> int:
    states, position = _labels(labels), 0
    if len(states) != len(parents):
        raise SourceError(span, f"this row names {counted(len(states), 'state')} for {counted(len(parents), 'parent')}")
    for parent, state in zip(parents, states, strict=True):
        if state not in parent.positions:
            raise SourceError(span, parent.no_such_state(state))
        position = position * len(parent.states) + parent.positions[state]
    return position


def _labels(text: str) -> list[str]:
    return [quoted or bare for quoted, bare in _LABEL.findall(text)]
