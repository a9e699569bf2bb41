"""Source texts, places in them, and the errors and warnings found there, as data."""

import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from itertools import accumulate, islice
from typing import Any, Literal, NamedTuple

from bnet.errors import ModelError, QueryError
from bnet.notation import display_width, printable

MAX_ERRORS = 50
_EXCERPT_WIDTH = 100
# What messages call the text that is being typed at the REPL, and the text that was typed before.
NEW_TEXT, OLD_TEXT = "statement", "earlier statement"


@dataclass(frozen=True, eq=False)
class Source:
    """A text, with the name of its file or another name by which messages call it."""

    name: str
    text: str = field(repr=False)
    # If the text was put together from stretches of others, those stretches. Messages point into them.
    pieces: Sequence["Span"] = field(default=(), repr=False)

    @classmethod
    def joined(cls, name: str, pieces: Sequence["Span"]) -> "Source":
        """Return the source whose text is these stretches of other sources, one after the other."""
        return cls(name, "".join(piece.text for piece in pieces), pieces)

    @property
    def whole(self) -> "Span":
        """The span of all the text."""
        return Span(self, 0, len(self.text))

    @cached_property
    def piece_starts(self) -> list[int]:
        """The position at which each of the `pieces` begins."""
        return list(accumulate((piece.end - piece.start for piece in self.pieces[:-1]), initial=0))

    @cached_property
    def line_starts(self) -> list[int]:
        """The position at which each line begins."""
        return [0, *(match.end() for match in re.finditer("\n", self.text))]


@dataclass(frozen=True, slots=True)
class Span:
    """A stretch of a source, from the character at `start` up to the one at `end`. Lines and columns count from 1."""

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
    def origin(self) -> "Span":
        """The same stretch where it was first written. That is another source only if this one was `joined`."""
        if not self.source.pieces:
            return self
        position = bisect_right(self.source.piece_starts, self.start) - 1
        piece = self.source.pieces[position]
        shift = piece.start - self.source.piece_starts[position]
        return Span(piece.source, self.start + shift, min(self.end + shift, piece.end)).origin

    @property
    def place(self) -> str:
        origin = self.origin
        return f"{printable(origin.source.name)}:{origin.line}"

    def through(self, last: "Span") -> "Span":
        """Return the span from the start of this one to the end of `last`."""
        return Span(self.source, self.start, last.end)

    def excerpt(self) -> str:
        """Return the source line, cut to a readable width, with carets under the span."""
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
    """The work in hand depends on something whose fault has been recorded already."""


class Diagnostic(NamedTuple):
    """An error or a warning, at its place."""

    span: Span
    severity: Literal["error", "warning"]
    message: str

    @property
    def text(self) -> str:
        """The place and the message as compilers print them, above the line with carets."""
        span = self.span.origin
        return f"{span.place}:{span.column}: {self.severity}: {printable(self.message)}\n{span.excerpt()}"


class Diagnostics:
    """The errors and warnings of one model. Each place has at most one of each."""

    def __init__(self) -> None:
        self.errors: dict[Span, str] = {}
        self.warnings: dict[Span, str] = {}
        # The exceptions behind the errors, some of which hold what is needed to mend them.
        self.faults: dict[Span, SourceError] = {}

    def __iter__(self) -> Iterator[Diagnostic]:
        """Yield the errors in the order of their places, and then the warnings."""
        for span in sorted(self.errors, key=lambda span: (span.source.name, span.start)):
            yield Diagnostic(span, "error", self.errors[span])
        for span, message in islice(self.warnings.items(), MAX_ERRORS):
            yield Diagnostic(span, "warning", message)

    @property
    def is_full(self) -> bool:
        """Whether there are so many errors that reading should stop."""
        return len(self.errors) >= MAX_ERRORS

    def error(self, span: Span, message: str) -> None:
        """Record an error. The one that makes it `is_full` raises them all."""
        self.errors.setdefault(span, message)
        if self.is_full:
            self.raise_errors()

    def warn(self, span: Span, message: str) -> None:
        """Record a warning."""
        self.warnings.setdefault(span, message)

    @contextmanager
    def gathering(self) -> Iterator[None]:
        """Record the mistake, or the group of them, made in the block, and carry on after it."""
        try:
            yield
        except SourceError as error:
            self.faults.setdefault(error.span, error.with_traceback(None))
            self.error(error.span, str(error))
        except ExceptionGroup as errors:
            for each in errors.exceptions:
                self.error(each.span, str(each))  # type: ignore[union-attr]
        except AlreadyReported:
            pass

    def raise_errors(self) -> None:
        """Raise one `ModelError` that lists all the errors, if there are any."""
        texts = [diagnostic.text for diagnostic in self if diagnostic.severity == "error"]
        if self.is_full:
            texts.append(f"stopped after {MAX_ERRORS} errors")
        if texts:
            raise ModelError("\n".join(texts)) from None

    def warning_texts(self) -> list[str]:
        """Return the warnings as they are printed."""
        return [diagnostic.text for diagnostic in self if diagnostic.severity == "warning"]


def error_text(span: Span, message: str) -> str:
    """Return an error at a place, as it is printed."""
    return Diagnostic(span, "error", message).text


@contextmanager
def as_query_errors() -> Iterator[None]:
    """Turn a fault at a place in a query into the public error."""
    try:
        yield
    except SourceError as error:
        raise QueryError(error_text(error.span, str(error))) from None
