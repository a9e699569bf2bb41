"""Keeping the syntax of the statements that an edit did not touch.

A span holds offsets, which an edit above it would shift. So each statement is parsed in a `Source` of its own, and only
that source's one piece is moved. `Span.origin` then gives the place in the latest text, and in no earlier one.
"""

import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from bnet.diagnostics import Diagnostics, Source, Span
from bnet.errors import ModelError
from bnet.language import syntax
from bnet.language.parser import parse_model
from bnet.language.tokens import STATEMENT_WORDS

# The end of a line after which a statement seems to begin. The text from one to the next is a paragraph.
_BEFORE_STATEMENT = re.compile(rf"\n(?=P\(|(?:{'|'.join(STATEMENT_WORDS)}) )")


class _SyntaxErrors(Diagnostics):
    """Lists an error for each broken statement, even where two are at one place."""

    def __init__(self) -> None:
        super().__init__()
        self.in_order: list[tuple[Span, str]] = []

    def error(self, span: Span, message: str) -> None:
        self.in_order.append((span, message))
        super().error(span, message)


class _Parsed(NamedTuple):
    """What some paragraphs hold. `place` is the list of pieces of the source that they were parsed in."""

    place: list[Span]
    statements: list[syntax.Statement]
    errors: list[tuple[Span, str]]


class ReusedSyntax:
    """The parser of one analysis. It takes over the statements of the `previous` one, and moves their spans."""

    def __init__(self, previous: "ReusedSyntax | None") -> None:
        self._before = previous._parsed if previous else {}
        self._parsed: dict[tuple[str, int], _Parsed] = {}
        self._uses: Counter[str] = Counter()

    def parse(self, source: Source, diagnostics: Diagnostics) -> list[syntax.Statement]:
        """Return and report what `parse_model` would."""
        starts = [0, *(match.end() for match in _BEFORE_STATEMENT.finditer(source.text)), len(source.text)]
        statements, errors, paragraph = [], [], 0
        try:
            while paragraph < len(starts) - 1:
                parsed, paragraph = self._next_statements(source, starts, paragraph)
                statements += parsed.statements
                errors += parsed.errors
        except ModelError:
            # There are too many errors, and the parser stops soon.
            return parse_model(source, diagnostics)
        for span, message in errors:
            # Two statements may fail at one place, which has only one origin.
            diagnostics.error(span.origin, message)
        return statements

    def _next_statements(self, source: Source, starts: Sequence[int], first: int) -> tuple[_Parsed, int]:
        """Return the statements from the paragraph `first` on, and the number of the paragraph that follows them.

        A paragraph with an error may be only the start of a statement. More and more paragraphs are then parsed with
        it, until a statement begins with one of them. The last does not count, since the cut may be its cause.
        """
        last, end = len(starts) - 1, first + 1
        while True:
            parsed = self._parse(Span(source, starts[first], starts[end]))
            if not parsed.errors or end == last:
                return parsed, end
            paragraph_at = {starts[number] - starts[first]: number for number in range(first + 1, end - 1)}
            for count, statement in enumerate(parsed.statements):
                if statement.span.start in paragraph_at:
                    kept = parsed.statements[:count]
                    errors = parsed.errors[: sum(isinstance(each, syntax.Broken) for each in kept)]
                    return _Parsed(parsed.place, kept, errors), paragraph_at[statement.span.start]
            end = min(first + 4 * (end - first), last)

    def _parse(self, span: Span) -> _Parsed:
        text = span.text
        # A text that occurs twice needs two sources, each with its own place.
        self._uses[text] += 1
        key = (text, self._uses[text])
        parsed = self._before.get(key)
        if parsed is None:
            place, errors = [span], _SyntaxErrors()
            parsed = _Parsed(place, parse_model(Source(span.source.name, text, place), errors), errors.in_order)
        parsed.place[0] = span
        self._parsed[key] = parsed
        return parsed
