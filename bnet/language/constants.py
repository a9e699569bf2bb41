"""Giving constants other values, by writing those into a document's text and compiling it again."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from decimal import Decimal, localcontext
from fractions import Fraction
from numbers import Rational
from pathlib import Path
from typing import NamedTuple

import numpy as np

from bnet.diagnostics import Diagnostics, Source, SourceError, Span
from bnet.errors import ModelError, QueryError, did_you_mean, warn
from bnet.expressions.arithmetic import digit_count, is_inexact
from bnet.language import syntax
from bnet.language.compiler import Analysis, analyse
from bnet.language.context import Context
from bnet.language.document import Document
from bnet.language.imports import Imports
from bnet.language.parser import parse_query
from bnet.language.saving import unformatted_text
from bnet.language.scopes import Expansion
from bnet.language.tokens import tokenize
from bnet.notation import decimal_text, fraction_text, listing, printable, spell

# A place in a file, and the text that replaces it.
_Edit = tuple[Span, str]
# Finding which values cause an error takes a compilation for each, so among more than this it is not tried.
_MOST_SUSPECTS = 8
_LONGEST_QUOTED = 40
_MOST_DIGITS_SHOWN, _DIGITS_ROUNDED = 17, 6


class Value(NamedTuple):
    """A value for a constant, as the language writes it and as a number."""

    text: str
    number: Fraction


def read_value(name: str, value: object) -> Value:
    """Return a Python number, or text such as `1/3`, as the value of a constant, or raise `QueryError`."""
    text = _value_text(value)
    if text is None:
        shown = printable(repr(value))[:_LONGEST_QUOTED]
        raise QueryError(f"the value of '{name}' must be a finite number, or text such as '1/3', and not {shown}")
    try:
        return written_value(Source("value", text).whole)
    except SourceError as error:
        raise QueryError(printable(f"'{text[:_LONGEST_QUOTED]}' is no value for '{name}': {error}")) from None


def written_value(span: Span) -> Value:
    """Return the value of some arithmetic on numbers, or raise `SourceError`."""
    text, expression = span.text.strip(), None
    # The text goes into the model, where it must not end its statement or hide the rest of a line.
    if not any(token.type in ("NEWLINE", "SEMICOLON", "COMMENT") for token in tokenize(text)):
        with suppress(SourceError):
            expression = parse_query(Source("value", text))
    if expression is None or syntax.references_in(expression):
        raise SourceError(span, "a value is a number such as 0.02 or 2%, or arithmetic on numbers such as 1/3")
    try:
        return Value(text, Context({}, {}).number(expression))
    except SourceError as error:
        raise SourceError(span, str(error)) from None


def _value_text(value: object) -> str | None:
    if isinstance(value, str):
        return value
    if isinstance(value, bool | np.timedelta64):
        return None
    if isinstance(value, Rational):
        return fraction_text(Fraction(int(value.numerator), int(value.denominator)))
    if isinstance(value, Decimal):
        return _decimal_text(value) if value.is_finite() else None
    if isinstance(value, float | np.floating) and np.isfinite(value):
        # A `float32` stands for the decimal that it prints as.
        return decimal_text(value) if isinstance(value, float) else str(value)
    return None


def no_such_constant(document: Document, name: str) -> str | None:
    """Return the message for a name that is not one of a document's constants, or None if it is one."""
    if name in document.constants:
        return None
    if name in document.model.declarations:
        return f"'{name}' is a variable, not a constant; to give it a state, use evidence or do(...)"
    known = f"; the constants are {listing(document.constants)}" if document.constants else "; this model has none"
    return f"there is no constant '{printable(name)}'{did_you_mean(name, document.constants) or known}"


def values_text(values: Mapping[str, Value]) -> str:
    """Return some constants with their values, as in `hours = 5000, error = 2%`."""
    return listing(f"{spell(name)} = {value.text}" for name, value in values.items())


def constant_text(number: Fraction) -> str:
    """Return a constant's value in full if that is exact and short, and else to six digits."""
    with localcontext(prec=_MOST_DIGITS_SHOWN) as context:
        decimal = (Decimal(number.numerator) / number.denominator).normalize()
        if Fraction(decimal) != number or is_inexact(number):
            if digit_count(number) <= _DIGITS_ROUNDED and not is_inexact(number):
                return fraction_text(number)
            context.prec = _DIGITS_ROUNDED
            decimal = decimal.normalize()
    return _decimal_text(decimal)


def _decimal_text(decimal: Decimal) -> str:
    return f"{decimal:f}" if -5 < decimal.adjusted() < 9 else f"{decimal:e}".replace("e+", "e")


def with_constants(document: Document, values: Mapping[str, Value]) -> Document:
    """Return the document with other values for some constants, and with all that follows from them.

    Raises `QueryError` for a constant that cannot be set, and `ModelError` if the values make the model invalid.
    """
    if not values:
        return document
    changed = Variations(document).with_constants(values)
    for message in changed.warnings:
        warn(printable(message))
    return changed


def with_learned_numbers(document: Document) -> Document:
    """Return the same model as a document whose text holds all its numbers, as that of a fitted one does not."""
    files = _files_with_learned_numbers(document)
    return document if files.sources[files.main] is document.pieces[-1].source else files.analysis().document


def places_of_constants(document: Document) -> dict[str, Span]:
    """Return where each constant is defined, or is passed to its component."""
    return {name: const.span for name, const in _Places(Files.of(document.pieces)).definitions.items()}


class Files(NamedTuple):
    """The text of a model and of all that it imports, which needs no disk."""

    main: Path
    sources: Mapping[Path, Source]

    @classmethod
    def of(cls, pieces: Iterable[Span]) -> "Files":
        """Return the files that the `pieces` of a document lie in."""
        sources = [piece.source for piece in pieces]
        return cls(Path(sources[-1].name), {Path(source.name): source for source in sources})

    def read(self, path: Path) -> Source:
        """Return an imported file. A path that is not among them was a link to one that is."""
        return self.sources.get(path) or Source(str(path), "")

    def statements(self) -> list[syntax.Statement]:
        """Return the statements of all the files."""
        return Imports(self.sources[self.main], Diagnostics(), self.read).statements

    def analysis(self) -> Analysis:
        """Return what the compiler makes of these files."""
        return analyse(self.sources[self.main], self.read)

    def edited(self, edits: Iterable[_Edit]) -> "Files":
        """Return the files with some places rewritten. Whatever follows stays on its line."""
        by_source: dict[Source, list[_Edit]] = {}
        for span, text in sorted(dict(edits).items(), key=lambda edit: edit[0].start):
            by_source.setdefault(span.source, []).append((span, text))
        changed = {Path(source.name): _edited(source, own) for source, own in by_source.items()}
        return Files(self.main, {**self.sources, **changed})


def _edited(source: Source, edits: Iterable[_Edit]) -> Source:
    pieces, copied_to = [], 0
    for span, text in edits:
        lost_lines = "\n" * (span.text.count("\n") - text.count("\n"))
        origin = span.origin
        # The blank lines put the new text on the line of the old, where messages look for it.
        new = Source(origin.source.name, "\n" * (origin.line - 1) + text + lost_lines)
        pieces += [Span(source, copied_to, span.start), Span(new, origin.line - 1, len(new.text))]
        copied_to = span.end
    joined = Source.joined(source.name, [*pieces, Span(source, copied_to, len(source.text))])
    # Only a text that was put together needs its pieces. In a plain file, messages can then show the new value.
    return joined if source.pieces else Source(source.name, joined.text)


class Variations:
    """Makes documents that differ from one in their constants. It finds where those are written only once."""

    def __init__(self, document: Document) -> None:
        self._document = document
        self._places = _Places(_files_with_learned_numbers(document)) if document.constants else None

    def with_constants(self, values: Mapping[str, Value]) -> Document:
        """Return the document that the function of this name does, but leave its warnings unsaid."""
        for name in values:
            if message := no_such_constant(self._document, name):
                raise QueryError(message)
        try:
            return self._compiled(values)
        except ModelError as error:
            culprits = self._culprits(values, str(error))
            raise ModelError(f"{error}\nthe model is not valid with {values_text(culprits)}") from None

    def _compiled(self, values: Mapping[str, Value]) -> Document:
        places = self._places
        assert places
        while edits := places.separating_edits(values):
            places = _Places(places.files.edited(edits))
        edits = [(places.definitions[name].value.span, value.text) for name, value in values.items()]
        return _without_unfitting_expectations(places.files.edited(edits))

    def _culprits(self, values: Mapping[str, Value], message: str) -> Mapping[str, Value]:
        """Return the values without those that make no difference to an error."""
        if len(values) > _MOST_SUSPECTS:
            return values
        for name in list(values):
            others = {other: value for other, value in values.items() if other != name}
            try:
                if others:
                    self._compiled(others)
            except (ModelError, QueryError) as error:
                if str(error) == message:
                    values = others
        return values


def _without_unfitting_expectations(files: Files) -> Document:
    """Compile the files without any `expect` line that has lost its meaning, as one about a plate's last member can.

    The document's warnings name those lines.
    """
    warnings: list[str] = []
    while (analysis := files.analysis()).diagnostics.errors:
        lines = [node.span for each in files.statements() for node in syntax.walk(each) if type(node) is syntax.Expect]
        unfitting = {}
        for error, message in analysis.diagnostics.errors.items():
            around = [line for line in lines if line.source is error.source and line.start <= error.start < line.end]
            if not around:
                analysis.diagnostics.raise_errors()
            unfitting[around[0]] = message
        warnings += [f"the expect line at {line.place} is dropped: {message}" for line, message in unfitting.items()]
        files = files.edited((line, "") for line in unfitting)
    return replace(analysis.document, warnings=warnings)


def _files_with_learned_numbers(document: Document) -> Files:
    text = unformatted_text(document)
    if text == "".join(piece.text for piece in document.pieces):
        return Files.of(document.pieces)
    return Files.of([Source(f"{document.pieces[-1].source.name} (rewritten)", text).whole])


class _Places:
    """Where each constant is written. The instances of a component can share one place."""

    def __init__(self, files: Files) -> None:
        self.files = files
        outermost = files.statements()
        expansion = Expansion(outermost, Diagnostics())
        self._components = list(expansion.components.values())
        inner = [statement for component in self._components for statement in component.body]
        self._uses = [statement for statement in (*outermost, *inner) if isinstance(statement, syntax.Use)]
        self.definitions: dict[str, syntax.Const] = {}
        self._names_at: dict[Span, list[str]] = {}
        for statement, scope in expansion.statements:
            if isinstance(statement, syntax.Const):
                name = scope.prefix + statement.name.text
                self.definitions[name] = statement
                self._names_at.setdefault(statement.value.span, []).append(name)

    def separating_edits(self, values: Mapping[str, Value]) -> list[_Edit]:
        """Return a step towards a text in which constants that are to differ share no place, if any still do."""
        for name, value in values.items():
            const = self.definitions[name]
            if others := [other for other in self._names_at[const.value.span] if values.get(other) != value]:
                edits = self._split_use(const) or self._as_parameter(const)
                if not edits:
                    raise QueryError(
                        f"'{name}' cannot be set apart from {listing(others)}, since {const.span.place} defines them "
                        "all; give them one value, or make it a parameter of the outermost component"
                    )
                return edits
        return []

    def _split_use(self, const: syntax.Const) -> list[_Edit]:
        """Return the edit that gives each instance a `use` of its own, if the constant is an argument of several."""
        for use in self._uses:
            if len(use.instances) > 1 and any(argument.span == const.value.span for argument in use.arguments):
                call = Span(use.span.source, use.component.span.start, use.span.end).text
                return [(use.span, "; ".join(f"use {instance.span.text} = {call}" for instance in use.instances))]
        return []

    def _as_parameter(self, const: syntax.Const) -> list[_Edit]:
        """Return the edits that make a plain number in a component a parameter, which every `use` passes."""
        owners = [component for component in self._components if const in component.body]
        if not owners or syntax.references_in(const.value) or len(owners[0].body) == 1:
            return []
        component = owners[0]
        parameters = ", ".join(parameter.span.text for parameter in (*component.parameters, const.name))
        source = component.span.source
        heading = Span(source, component.name.span.end, _end_of_heading(component))
        edits = [(heading, f"({parameters})"), (const.span, "")]
        for use in self._uses:
            if use.component.text == component.name.text:
                arguments = ", ".join(argument.span.text for argument in (*use.arguments, const.value))
                edits.append((Span(use.span.source, use.component.span.end, use.span.end), f"({arguments})"))
        return edits


def _end_of_heading(component: syntax.Component) -> int:
    """Return the position after the bracket that closes a component's parameters."""
    tokens = tokenize(component.span.source.text, component.name.span.end, component.body[0].span.start)
    return next(token.end_pos or 0 for token in tokens if token == ")")
