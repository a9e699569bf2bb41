"""What every reader of a foreign format needs: variables and tables, checked and joined into a model."""

import math
import re
from collections.abc import Mapping, Sequence

import numpy as np
from lark import Lark, Token, Tree, UnexpectedInput, UnexpectedToken

from bnet.arrays import Array
from bnet.diagnostics import AlreadyReported, Diagnostics, Source, SourceError, Span, diagnostic
from bnet.errors import ModelError, did_you_mean
from bnet.formats.naming import NAMES_PROPERTY, restored
from bnet.language.document import Document
from bnet.language.syntax import Name
from bnet.model.dag import Family, Model
from bnet.model.noisy import NoisyMaxCPD
from bnet.model.tables import SMALLEST_PROBABILITY, CategoricalRows, Origin, TabularCPD
from bnet.model.validation import SizeBudget, report_cycle, require_covered
from bnet.notation import CONTROL_CHARACTER, counted, multiline, printable
from bnet.variables import About, Variable

# Two decimals can leave a row this far from 1, as in 0.33 0.33 0.33.
_ROUNDING = 0.0101
_VANISHING = re.compile(r"-(?<=[0-9.][eE]-)0*+(?:3[1-9][0-9]|[4-9][0-9]{2}|[1-9][0-9]{3})")


class Assembly:
    def __init__(self, source: Source) -> None:
        self.source, self.diagnostics, self.name, self.about = source, Diagnostics(), "", About()
        self._variables: dict[str, Variable] = {}
        self._families: dict[str, Family] = {}
        self._declared_at: dict[str, Span] = {}
        self._with_table: set[str] = set()
        self._originals: dict[str, str] = {}
        self._allowance = SizeBudget()

    def refuse(self, name: Name, kind: str) -> None:
        """Something that a Bayesian network of tables cannot hold. What depends on it draws no more errors."""
        self._declared_at.setdefault(name.text, name.span)
        self._with_table.add(name.text)
        self.diagnostics.error(name.span, f"'{name.text}' is {kind}; only discrete chance nodes can be read")

    def declare(self, name: Name, states: Sequence[str], properties: Mapping[str, str] = {}) -> None:
        if name.text in self._declared_at:
            raise SourceError(name.span, f"'{name.text}' is already declared, at {self._declared_at[name.text].place}")
        self._declared_at[name.text] = name.span
        if not (name.text and all(states)) or CONTROL_CHARACTER.search("".join([name.text, *states])):
            raise SourceError(name.span, "a name cannot be empty or hold control characters")
        variable = Variable(name.text, tuple(states), about=about_from(properties))
        if not states or len(variable.positions) < len(states):
            raise SourceError(name.span, f"'{name.text}' needs one or more states, each listed once")
        self._variables[name.text] = variable
        if NAMES_PROPERTY in properties:
            self._originals[name.text] = properties[NAMES_PROPERTY]

    def heading(self, child: Name, parents: Sequence[Name], *, is_compact: bool = False) -> list[Variable]:
        """The variables of a table that is about to be read: the parents, then the child."""
        is_second = child.text in self._with_table
        self._with_table.add(child.text)
        variables = [self._variable(name) for name in (*parents, child)]
        if is_second:
            raise SourceError(child.span, f"'{child.text}' already has a table")
        if len({parent.text for parent in parents}) < len(parents):
            raise SourceError(child.span, f"a parent of '{child.text}' is listed twice")
        self._allowance.spend(1 if is_compact else math.prod(len(each.states) for each in variables), child.span)
        return variables

    def add_numbers(self, variables: Sequence[Variable], text: str, span: Span, *, child_first: bool = False) -> None:
        """A whole table. The last parent changes fastest, and the child faster still unless it comes first."""
        size, cases = len(variables[-1].states), math.prod(len(parent.states) for parent in variables[:-1])
        values = numbers(text, size * cases, span, variables[-1].name)
        rows = values.reshape(size, cases).T if child_first else values.reshape(cases, size)
        self.add_table(variables, rows, [span] * cases, np.arange(cases), span)

    def add_table(
        self, variables: Sequence[Variable], rows: Array, spans: Sequence[Span], row_of: Array, span: Span
    ) -> None:
        *parents, child = variables
        table = TabularCPD(tuple(len(parent.states) for parent in parents), row_of, self.checked(child, rows, spans))
        if row_of.min() < 0:
            try:
                require_covered(table, [(parent.name, parent.states) for parent in parents], span)
            except SourceError as error:
                raise SourceError(span, f"the table of '{child.name}' has {error}") from None
        self.add(variables, table, span)

    def add(self, variables: Sequence[Variable], distribution: TabularCPD | NoisyMaxCPD, span: Span) -> None:
        self._families[variables[-1].name] = Family(tuple(parent.name for parent in variables[:-1]), distribution, span)

    def checked(self, child: Variable, rows: Array, spans: Sequence[Span]) -> CategoricalRows:
        with np.errstate(over="ignore", invalid="ignore"):
            totals = rows.sum(axis=1)
        if len(rows) and not (abs(totals - 1).max() <= _ROUNDING and rows.min(where=rows != 0, initial=1) > 1e-290):
            self._examine(child, rows, totals, spans)
        return CategoricalRows(rows, Origin(spans))

    def document(self) -> Document:
        for name, span in self._declared_at.items():
            if name not in self._with_table:
                self.diagnostics.error(span, f"no table for '{name}'")
        if not (self._declared_at or self.diagnostics.errors):
            self.diagnostics.error(Span(self.source, 0, 0), "the file declares no variables")
        model = Model(printable(self.name.strip()), self._variables, self._families, {}, about=self.about)
        report_cycle(model, self.diagnostics)
        self.diagnostics.raise_errors()
        return Document(restored(model, self._originals), self.diagnostics.warning_texts())

    def _examine(self, child: Variable, rows: Array, totals: Array, spans: Sequence[Span]) -> None:
        smallest = SMALLEST_PROBABILITY * np.maximum(totals, 1)[:, None]
        for faulty, fault in [
            (~np.isfinite(totals) | (rows < 0).any(axis=1), "has a number that is negative or not finite"),
            (totals == 0, "is all zeros, so it is no distribution"),
            (((rows > 0) & (rows < smallest)).any(axis=1), f"has a probability under {SMALLEST_PROBABILITY}"),
        ]:
            if faulty.any():
                raise SourceError(spans[int(faulty.argmax())], f"a row of '{child.name}' {fault}")
        if (far := abs(totals - 1) > _ROUNDING).any():
            row = int(far.argmax())
            self.diagnostics.warn(
                spans[row], f"a row of '{child.name}' sums to {totals[row]:g}; each is divided by its sum"
            )

    def _variable(self, name: Name) -> Variable:
        if name.text in self._variables:
            return self._variables[name.text]
        if name.text in self._declared_at:
            raise AlreadyReported
        raise SourceError(name.span, f"there is no variable '{name.text}'{did_you_mean(name.text, self._variables)}")


def numbers(text: str, count: int, span: Span, name: str) -> Array:
    words = text.split()
    if len(words) != count:
        raise SourceError(span, f"expected {counted(count, 'number')} here, not {len(words):,}, for '{name}'")
    try:
        return floats(words, text)
    except ValueError as error:
        raise SourceError(span, f"the table of '{name}' has {error}") from None


def floats(words: Sequence[str], text: str) -> Array:
    """The words are those of the text."""
    if _VANISHING.search(text):
        raise ValueError(f"a probability under {SMALLEST_PROBABILITY}")
    try:
        return np.fromiter(map(float, words), float, len(words))
    except ValueError:
        raise ValueError("something that is not a number") from None


def about_from(properties: Mapping[str, str]) -> About:
    position = re.findall(r"-?[0-9]{1,15}(?:\.[0-9]+)?(?:e-?[0-9]{1,2})?", properties.get("position", ""))
    label, comment = (multiline(properties.get(key, "")).strip() for key in ("label", "comment"))
    return About(label, comment, (float(position[0]), float(position[1])) if len(position) == 2 else None)


def properties_from(texts: Sequence[str]) -> dict[str, str]:
    """From free texts such as `position = (1, 2)`, as BIF and XMLBIF have them."""
    pairs = (re.split(r"\s*=\s*|\s+", _unquoted(text.strip()), maxsplit=1) for text in texts)
    found = {pair[0].lower(): _unquoted(pair[1]) for pair in pairs if len(pair) == 2}
    return {"label": found.get("description", ""), **found}


def _unquoted(text: str) -> str:
    return text[1:-1] if text[:1] == text[-1:] == '"' else text


def parse(grammar: Lark, source: Source, text: str, format: str) -> Tree[Token]:
    """`text` is the source's, with its comments blanked out."""
    try:
        return grammar.parse(text)
    except UnexpectedInput as error:
        start, message = error.pos_in_stream or 0, f"this is not valid {format}; a bracket or a ';' may be missing"
        if isinstance(error, UnexpectedToken) and error.token.type == "$END":
            start, message = len(text.rstrip()), "the file ends in the middle of a block"
        raise ModelError(diagnostic(Span(source, start, start + 1), "error", message)) from None


def without_comments(text: str, strings_or_comments: re.Pattern[str]) -> str:
    """The pattern's group is a comment. Every other character keeps its place."""
    return strings_or_comments.sub(lambda match: " " * len(match[0]) if match[1] else match[0], text)
