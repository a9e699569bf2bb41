"""Source texts, places in them, and the errors and warnings found there, as data."""

import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice
from typing import Any

from bnet.errors import BnetError, ModelError
from bnet.notation import display_width, printable

MAX_ERRORS = 50
_EXCERPT_WIDTH = 100


@dataclass(frozen=True, eq=False)
class Source:
    name: str
    text: str = field(repr=False)

    @cached_property
    def line_starts(self) -> list[int]:
        return [0, *(match.end() for match in re.finditer("\n", self.text))]


@dataclass(frozen=True, slots=True)
class Span:
    source: Source
    start: int
    end: int

    @property
    def text(self) -> str:
        return self.source.text[self.start : self.end]

    @property
    def line(self) -> int:
        return bisect_right(self.source.line_starts, self.start)

    @property
    def column(self) -> int:
        return self.start - self.source.line_starts[self.line - 1] + 1

    @property
    def place(self) -> str:
        return f"{printable(self.source.name)}:{self.line}"

    def through(self, last: "Span") -> "Span":
        return Span(self.source, self.start, last.end)

    def excerpt(self) -> str:
        """The source line, cut to a readable width, with carets under the span."""
        first = max(self.start - self.column + 1, self.start - _EXCERPT_WIDTH * 3 // 4)
        line = printable(self.source.text[first : first + _EXCERPT_WIDTH].split("\n")[0].rstrip())
        before, marked = line[: self.start - first], line[self.start - first : self.end - first]
        return f"    {line}\n    {' ' * display_width(before)}{'^' * max(1, display_width(marked))}"


class Matches(Sequence[Span]):
    """The place of a group in each match of a pattern. Few are ever needed, so they are found only then."""

    def __init__(self, within: Span, pattern: re.Pattern[str], group: int = 0) -> None:
        self._within, self._pattern, self._group = within, pattern, group

    @cached_property
    def _spans(self) -> list[Span]:
        source = self._within.source
        matches = self._pattern.finditer(source.text, self._within.start, self._within.end)
        return [Span(source, *match.span(self._group)) for match in matches]

    def __len__(self) -> int:
        return len(self._spans)

    def __getitem__(self, position: Any) -> Any:
        return self._spans[position]


class SourceError(Exception):
    """A fault at a known place. A `Diagnostics` gathers these into one public error."""

    def __init__(self, span: Span, message: str) -> None:
        super().__init__(message)
        self.span = span


class AlreadyReported(Exception):
    """The work in hand depends on something whose fault is in the report."""


class Diagnostics:
    """The errors and warnings of one model or query."""

    def __init__(self, error_type: type[BnetError] = ModelError) -> None:
        self.error_type = error_type
        self.errors: dict[Span, str] = {}
        self.warnings: dict[Span, str] = {}

    def error(self, span: Span, message: str) -> None:
        self.errors.setdefault(span, message)
        if len(self.errors) >= MAX_ERRORS:
            raise self.error_type(f"{self._text()}\nstopped after {MAX_ERRORS} errors") from None

    def warn(self, span: Span, message: str) -> None:
        self.warnings.setdefault(span, message)

    @contextmanager
    def gathering(self) -> Iterator[None]:
        """Record the mistake, or the group of them, made in the block, and carry on after it."""
        try:
            yield
        except SourceError as error:
            self.error(error.span, str(error))
        except ExceptionGroup as errors:
            for each in errors.exceptions:
                self.error(each.span, str(each))  # type: ignore[union-attr]
        except AlreadyReported:
            pass

    def raise_errors(self) -> None:
        if self.errors:
            raise self.error_type(self._text())

    def warning_texts(self) -> list[str]:
        return [diagnostic(span, "warning", text) for span, text in islice(self.warnings.items(), MAX_ERRORS)]

    def _text(self) -> str:
        spans = sorted(self.errors, key=lambda span: (span.source.name, span.start))
        return "\n".join(diagnostic(span, "error", self.errors[span]) for span in spans)


def diagnostic(span: Span, severity: str, message: str) -> str:
    return f"{span.place}:{span.column}: {severity}: {printable(message)}\n{span.excerpt()}"
