"""Reads and writes the Bayesian Interchange Format (BIF)."""

import re
from collections.abc import Container, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import chain, product
from typing import Any
from urllib.parse import quote, unquote

import numpy as np
from lark import Token

from bnet.arrays import Array
from bnet.diagnostics import Matches, Source, SourceError, Span
from bnet.formats.assembly import Assembly, configurations_of
from bnet.formats.export import nodes_of
from bnet.formats.name_lists import NAME_PATTERNS, PHRASE, WORD, names_in
from bnet.formats.naming import IDENTIFIER, NAMES_PROPERTY, fitting
from bnet.formats.number_lists import floats, numbers, row_texts
from bnet.formats.parsing import parse, without_comments
from bnet.formats.properties import about_from, properties_from, properties_of
from bnet.language.document import Document
from bnet.language.syntax import Name
from bnet.language.tokens import span_of
from bnet.model.dag import Model
from bnet.notation import counted
from bnet.variables import Variable

_STRING_OR_COMMENT = re.compile(
    r"""(?= ["pP:/] )  # This finds the next candidate far sooner than trying each alternative.
    (?: "[^"\n]*"
    | ://[^\s,;(){}"]*  # The rest of an address.
    # A property is free text, such as a path, in which slashes that touch a word start no comment.
    | \b(?i:property)\s (?: "[^"]*+" | [^;\n}/] | (?<=[\w:])/++ | /(?![/*]) )*+
    | ( //[^\n]* | /\*.*?(?:\*/|\Z) )
    )""",
    re.DOTALL | re.VERBOSE,
)
# A labelled row, such as `(yes, no) 0.9, 0.1;`. The groups are the parents' states and the numbers.
_ROW = re.compile(
    r"""\( ( (?: [^()"]++ | "[^"\n]*+" )*+
           | (?: [^;\n] | ;(?=[-+.0-9]++[][)]) )*  # States that hold brackets are on one line.
         ) \)
    ( [-+.,0-9eE ]*+ [^;()[]*+ ) ;  # The first set is only for speed.
    """,
    re.VERBOSE,
)
_QUOTING_HINT = "put quotes around any name that holds a space, a comma or a bracket"
_KEYWORDS = frozenset(["network", "variable", "probability", "property", "type", "discrete", "table", "default"])


def read(source: Source) -> Document:
    """Return the model in a BIF text, or raise ModelError."""
    has_comments = "//" in source.text or "/*" in source.text
    text = without_comments(source.text, _STRING_OR_COMMENT) if has_comments else source.text
    blocks: list[Any] = list(parse("bif", source, text, "BIF").iter_subtrees_topdown())
    assembly = Assembly(source)
    # One pass for each kind of block, since a table may come before the variables that it names.
    for kind, read_block in ("network", _read_network), ("variable", _read_variable), ("probability", _read_table):
        for block in blocks:
            if block.data == kind:
                tokens = [child for child in block.children if isinstance(child, Token)]
                properties = _properties(tokens)
                with assembly.diagnostics.gathering():
                    read_block(assembly, properties, [token for token in tokens if token.type != "PROPERTY"])
    return assembly.document()


def write(model: Model) -> Iterator[str]:
    """Yield the lines of a BIF file for the model."""
    yield f"network {fitting([model.name or 'unknown'], _is_name)[0]} {{"
    yield from _property_lines(properties_of(model.about))
    yield "}"
    nodes = nodes_of(model, "BIF", _is_name, _is_state)
    for node in nodes:
        yield f"variable {node.name} {{"
        yield f"  type discrete [ {len(node.states)} ] {{ {', '.join(node.states)} }};"
        yield from _property_lines(node.properties)
        yield "}"
    for node in nodes:
        parents = ", ".join(parent.name for parent in node.parents)
        heading = f"{node.name} | {parents}" if parents else node.name
        yield f"probability ( {heading} ) {{"
        configurations = product(*(parent.states for parent in node.parents))
        for row, states in zip(row_texts(node.rows, ", "), configurations, strict=True):
            yield f"  ({', '.join(states)}) {row};" if states else f"  table {row};"
        yield "}"


def _is_name(name: str) -> bool:
    """Return whether every dialect of BIF reads this as a name."""
    return bool(IDENTIFIER.fullmatch(name)) and name.lower() not in _KEYWORDS


def _is_state(name: str) -> bool:
    """Return whether every dialect reads this as a state, which may also be a whole number."""
    return _is_name(name) or bool(re.fullmatch("0|[1-9][0-9]{0,8}", name))


def _property_lines(properties: Mapping[str, str]) -> Iterator[str]:
    """Yield a line for each property. BIF has no escapes, so characters that would end a text are percent-encoded."""
    for key, text in properties.items():
        if key == "position":
            yield f"  property {key} = {text};"
        elif key == NAMES_PROPERTY:  # It is percent-encoded already.
            yield f'  property {key} = "{text}";'
        else:
            encoded = re.sub(r'["%;{}\n\\]|/(?=[/*])', lambda match: quote(match[0], ""), text)
            yield f'  property {key} = "{encoded}";'


def _properties(tokens: Sequence[Token]) -> dict[str, str]:
    """Return the properties among a block's tokens, undoing the encoding of `_property_lines`."""
    texts = [token[len("property") :].rstrip(";") for token in tokens if token.type == "PROPERTY"]
    return {key: text if key == NAMES_PROPERTY else unquote(text) for key, text in properties_from(texts).items()}


def _read_network(assembly: Assembly, properties: Mapping[str, str], words: Sequence[Token]) -> None:
    """Take the model's name and properties from a `network` block."""
    name = " ".join(word.strip().strip('"') for word in words)
    assembly.name = "" if name == "unknown" else name
    assembly.about = about_from(properties)


def _read_variable(assembly: Assembly, properties: Mapping[str, str], tokens: Sequence[Token]) -> None:
    """Declare a variable from its name and a token such as `type discrete [2] {yes, no};`."""
    name_token, type_token = tokens
    start = name_token.start_pos or 0
    written = name_token.rstrip()
    name = Name(Span(assembly.source, start, start + len(written)), written.strip('"'))
    with assembly.reading_states(name):
        states = _states(type_token, span_of(assembly.source, type_token))
    assembly.declare(name, states, properties)


def _states(declaration: str, span: Span) -> list[str]:
    """Return the states in `type discrete [2] {yes, no};`. Their stated number shows how the list is to be split."""
    before_states, _, after_brace = declaration.partition("{")
    listed = after_brace.rpartition("}")[0]
    stated_size = int(before_states.partition("[")[2].partition("]")[0])
    for pattern in NAME_PATTERNS:
        states = names_in(listed, pattern)
        if len(states) == stated_size:
            return states
    size = len(names_in(listed, PHRASE if "," in listed else WORD))
    hint = f"; correct the number, or {_QUOTING_HINT}" if size > stated_size else ""
    raise SourceError(span, f"this says {stated_size}, but {counted(size, 'state')} follow{hint}")


def _read_table(assembly: Assembly, properties: Mapping[str, str], tokens: Sequence[Token]) -> None:
    """Add the CPT of a `probability` block, which may mix labelled rows, a whole `table` and a `default` row."""
    heading, *entries = tokens
    child, *parents = _heading_names(assembly.source, heading, assembly.declared_at)
    variables = assembly.heading(child, parents)
    size = len(variables[-1].states)
    configuration_count = configurations_of(variables)

    # Each entry adds some rows, the parent configuration of each, and the span of each.
    row_groups = [np.empty((0, size))]
    configuration_groups = [np.zeros(0, int)]
    span_groups: list[Sequence[Span]] = []
    for entry in entries:
        span = span_of(assembly.source, entry)
        if entry.type == "ROWS":
            spans = _row_spans(entry, span)
            rows, configurations = _labelled_rows(entry, variables, spans)
        elif entry.type == "TABLE":
            # Here, unlike in labelled rows, the child's state changes slowest.
            text = entry[len("table") : -1].replace(",", " ")
            rows = numbers(text, size * configuration_count, span, child.text).reshape(size, configuration_count).T
            configurations = np.arange(configuration_count)
            spans = [span] * configuration_count
        else:
            text = entry[len("default") : -1].replace(",", " ")
            rows = numbers(text, size, span, child.text).reshape(1, size)
            configurations = np.array([configuration_count])
            spans = [span]
        row_groups.append(rows)
        configuration_groups.append(configurations)
        span_groups.append(spans)

    # A single group is passed on as it is, so that its spans stay lazy.
    spans = span_groups[0] if len(span_groups) == 1 else list(chain.from_iterable(span_groups))
    row_of = _row_of(np.concatenate(configuration_groups), configuration_count, spans)
    if properties.get("function") == "max" and row_of.min() < 0:
        message = f"'{child.text}' is marked as a noisy-MAX and lacks rows, which BIF gives no way to fill"
        raise SourceError(child.span, message)
    assembly.add_table(variables, np.concatenate(row_groups), spans, row_of, child.span)


def _heading_names(source: Source, heading: Token, declared: Container[str]) -> list[Name]:
    """Return the names in a heading such as `(Child | Parent1, Parent2)`, split into declared ones if possible."""
    offset = (heading.start_pos or 0) + 1

    def split(pattern: re.Pattern[str]) -> list[Name]:
        names = []
        for match in pattern.finditer(heading[1:-1]):
            quoted, bare = match.groups("")
            names.append(Name(Span(source, offset + match.start(), offset + match.end()), quoted or bare))
        return names

    for pattern in (PHRASE, *NAME_PATTERNS):
        names = split(pattern)
        if not names:
            raise SourceError(span_of(source, heading), "a table names no variable")
        if all(name.text in declared for name in names):
            return names
    return split(PHRASE if "," in heading else WORD)


def _row_spans(entry: str, span: Span) -> Sequence[Span]:
    """Return the span of each labelled row in the entry."""
    if entry == span.text:
        return Matches(span, _ROW)
    # The source has comments between the rows, which only the entry has blanked out.
    return [Span(span.source, span.start + row.start(), span.start + row.end()) for row in _ROW.finditer(entry)]


def _labelled_rows(entry: str, variables: Sequence[Variable], spans: Sequence[Span]) -> tuple[Array, Array]:
    """Return the numbers, with shape (rows, states), and the index of each row's parent configuration."""
    *parents, child = variables
    size = len(child.states)
    labels, texts = zip(*_ROW.findall(entry), strict=True)
    # Reading all rows at once is far quicker. States that are not single words, and faults, are left to the loop below.
    with suppress(KeyError, ValueError):
        states = _split_rows(labels, len(parents))
        cells = _split_rows(texts, size)
        configurations = np.zeros(len(labels), int)
        for axis, parent in enumerate(parents):
            indices = list(map(parent.positions.__getitem__, states[axis :: len(parents)]))
            configurations = configurations * len(parent.states) + indices
        return floats(cells, entry).reshape(len(labels), size), configurations
    rows = [numbers(text.replace(",", " "), size, span, child.name) for text, span in zip(texts, spans, strict=True)]
    indices = [_configuration(label, parents, span) for label, span in zip(labels, spans, strict=True)]
    return np.array(rows), np.array(indices)


def _split_rows(rows: Sequence[str], width: int) -> list[str]:
    """Return the words of all the rows in one list, or raise ValueError unless each row has `width` of them."""
    # A ';' after each row lets one split do the work, and still shows where each row ended.
    words = " ; ".join([*rows, ""]).replace(",", " ").split()
    row_ends = slice(width, None, width + 1)
    if words[row_ends] != [";"] * len(rows):
        raise ValueError("the rows differ in length")
    del words[row_ends]
    return words


def _row_of(configurations: Array, configuration_count: int, spans: Sequence[Span]) -> Array:
    """Invert `configurations`: return the row for each parent configuration, or -1 if there is none.

    The default row, whose configuration is given as `configuration_count`, serves those that have no row of their own.
    """
    rows = np.arange(len(configurations))
    row_of = np.full(configuration_count + 1, -1)
    row_of[configurations] = rows
    is_repeated = row_of[configurations] != rows
    if is_repeated.any():
        raise SourceError(spans[is_repeated.argmax()], "another row is for the same states of the parents")
    own_rows, default_row = row_of[:-1], row_of[-1]
    return np.where(own_rows < 0, default_row, own_rows)


def _configuration(label: str, parents: Sequence[Variable], span: Span) -> int:
    """Return the index of the parent configuration that a row's label names. The last parent changes fastest."""
    splits = (names_in(label, pattern) for pattern in NAME_PATTERNS)
    states = next((split for split in splits if len(split) == len(parents)), None)
    # Without the ';' between them, two rows on a line look like one whose states hold brackets.
    hint = "; a ';' may be missing" if re.search(r"\)[-+.,0-9eE\s]*[0-9][.\s]*\(", label) else ""
    if states is None:
        count = len(names_in(label, PHRASE if "," in label else WORD))
        raise SourceError(span, f"this row names {counted(count, 'state')} for {counted(len(parents), 'parent')}{hint}")
    index = 0
    for parent, state in zip(parents, states, strict=True):
        if state not in parent.positions:
            raise SourceError(span, parent.no_such_state(state) + hint)
        index = index * len(parent.states) + parent.positions[state]
    return index
