"""Quick fixes that write the rows which a table lacks. Each has `?` for its numbers, so none is made up."""

import math
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import product
from typing import NamedTuple

from bnet.diagnostics import SourceError, Span
from bnet.language import syntax
from bnet.language.numeric_rows import with_ordinary_body
from bnet.language.tokens import span_of
from bnet.lsp.meanings import columns_of, under_heading
from bnet.lsp.namespaces import Namespaces, Site
from bnet.lsp.recovery import heading_of, tokens_in
from bnet.lsp.snapshot import Snapshot
from bnet.model.validation import MissingRows
from bnet.notation import columns, counted, spell
from bnet.variables import Variable

MAX_ROWS_WRITTEN = 1000
_INDENT = "  "


class Fix(NamedTuple):
    """What the editor offers, and the text that is then to replace a span."""

    title: str
    span: Span
    text: str


def fixes(snapshot: Snapshot, namespaces: Namespaces, selection: Span) -> Iterator[Fix]:
    """Yield the fixes for the statements on the lines of a selection."""
    start, end = _line_start(selection), _line_end(selection)
    for outer in snapshot.statements_by_file[snapshot.source]:
        block = outer if isinstance(outer, syntax.Component | syntax.Hmm) else None
        selected = [each for each in (block.body if block else [outer]) if _touches(each, start, end)]
        for statement in selected:
            if isinstance(statement, syntax.Broken):
                yield from _for_heading_alone(statement, namespaces.sites(block)[0])
            elif isinstance(statement, syntax.Table | syntax.Utility):
                yield from _for_rows_in_braces(statement, snapshot)
        if any(isinstance(statement, syntax.Table | syntax.RowStatement) for statement in selected):
            for places, headings in namespaces.missing_statements(block):
                if any(statement.span in places for statement in selected):
                    yield _statements_after(places[-1].origin, headings)


def _for_rows_in_braces(statement: syntax.Table | syntax.Utility, snapshot: Snapshot) -> Iterator[Fix]:
    if isinstance(statement, syntax.Utility):
        statement = syntax.Table(statement.span, [statement.target], statement.parents, statement.body)
    fault = snapshot.diagnostics.faults.get(statement.heading)
    if not isinstance(fault, MissingRows) or not isinstance(rows := with_ordinary_body(statement).body, list):
        return
    whole, last = statement.span.origin, rows[-1].span.origin
    end = _line_end(last) if _line_end(last) < whole.end else last.end
    separator = "\n" + _indentation(last) if "\n" in whole.text else "; "
    if separator != "; " and last.line == whole.line:
        separator += _INDENT

    def adding(title: str, patterns: Iterable[Sequence[str]]) -> Fix:
        texts = _row_texts(patterns, are_aligned=separator != "; ")
        return Fix(title, Span(whole.source, end, end), "".join(separator + text for text in texts))

    if fault.count <= MAX_ROWS_WRITTEN:
        missing = [list(map(spell, states)) for states in fault.states(MAX_ROWS_WRITTEN)]
        yield adding(f"Add {counted(fault.count, 'missing row')}", missing)
    if fault.count > 1:
        yield adding("Add one row for all other cases", [["*"] * len(fault.parents)])


def _for_heading_alone(broken: syntax.Broken, site: Site) -> Iterator[Fix]:
    """Yield the fix for `P(A | B)` that nothing follows but empty braces."""
    source, tokens = broken.span.source, tokens_in(broken.span)
    if tokens[0] not in ("P", "utility"):
        return
    children, parents = heading_of(tokens, source)
    references = children if len(children) > 1 else parents
    if not references:
        return
    closing = next(number for number, token in enumerate(tokens) if token == ")")
    after = Span(source, span_of(source, tokens[closing]).end, span_of(source, tokens[-1]).end)
    if "".join(after.text.split()) not in ("", "{", "{}"):
        return
    with suppress(SourceError):
        found = columns_of(references, under_heading(children[0], site))
        choices = [each.states if isinstance(each, Variable) else each.labels for each in found if each]
        count = math.prod(map(len, choices))
        if found and len(choices) == len(found) and count <= MAX_ROWS_WRITTEN:
            indentation = _indentation(broken.span)
            texts = _row_texts(product(*(map(spell, states) for states in choices)), are_aligned=True)
            body = "".join(f"\n{indentation}{_INDENT}{text}" for text in texts)
            yield Fix(f"Add {counted(count, 'missing row')}", after, f" {{{body}\n{indentation}}}")


def _statements_after(last: Span, headings: Sequence[str]) -> Fix:
    rest_of_line = last.source.text[last.end : _line_end(last)]
    end = _line_end(last) if rest_of_line.lstrip("; \t")[:1] in ("", "#") else last.end
    text = "".join(f"\n{_indentation(last)}{heading} = ?" for heading in headings)
    return Fix(f"Add {counted(len(headings), 'missing row')}", Span(last.source, end, end), text)


def _row_texts(rows: Iterable[Sequence[str]], *, are_aligned: bool) -> list[str]:
    cells = [[*(f"{pattern}," for pattern in row[:-1]), row[-1], "-> ?"] for row in rows]
    return columns(cells, gap=" ") if are_aligned else [" ".join(row) for row in cells]


def _touches(statement: syntax.Node, start: int, end: int) -> bool:
    span = statement.span.origin
    return span.start <= end and start < span.end and start < span.start + len(span.text.rstrip())


def _line_start(span: Span) -> int:
    return span.source.text.rfind("\n", 0, span.start) + 1


def _line_end(span: Span) -> int:
    end = span.source.text.find("\n", span.end)
    return len(span.source.text) if end < 0 else end


def _indentation(span: Span) -> str:
    """Return the white space at the start of a span's first line."""
    before = span.source.text[_line_start(span) : span.start]
    return before.removesuffix(before.lstrip())
