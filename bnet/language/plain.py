"""Statements in the plain form that programs write, read by patterns, which is 50 times faster than parsing.

This is only a shortcut. Whatever is unusual or faulty is left to the grammar, which has the last word.
"""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal, localcontext
from fractions import Fraction
from functools import cached_property

import numpy as np

from bnet.arrays import Array, read_only
from bnet.diagnostics import Matches, Span
from bnet.language import syntax
from bnet.model.densities import DensityCPD, Poisson
from bnet.model.tables import CategoricalRows, Origin, TabularCPD
from bnet.variables import Variable

_NAME = r'(?:[^\W\d]\w*+(?:\.\w++)*+|[0-9]++|"[^"\\\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff\ufffe\uffff]++")'
_NAMES = rf"{_NAME}(?:, *+{_NAME})*+"
_REFERENCE = rf"({_NAME})(?:\[([a-z])\])?"
_NUMBER = r"[0-9][0-9.e/-]*+"
_NUMBERS = r"[0-9][0-9.e/, -]*+"
_ENTRY = rf"(?:\[({_NUMBERS})\]|({_NUMBER})|poisson\(({_NUMBER})\))(?: worth ([0-9][0-9.e-]*+))?"
_ROW = re.compile(rf"({_NAMES}) *+-> ({_ENTRY})")
_ROW_END = r" *+(?:[\n;] *+|(?=\}))"
_ROOT = re.compile(rf"()({_ENTRY})")
_UNNAMED = re.compile(r"\((?!\?)(?<!\\\()")
STATEMENT = re.compile(
    " *+(?P<PLAIN>"
    + _UNNAMED.sub(
        "(?:",
        rf"var {_NAME}(?: \{{{_NAMES}\}})?|index (?![0-9]){_NAME} \{{{_NAMES}\}}|P\({_NAME}\) = {_ENTRY}"
        rf"|P\({_REFERENCE} \| {_REFERENCE}(?:, {_REFERENCE})*+\) \{{\n? *+(?:{_ROW.pattern}{_ROW_END})++\}}",
    )
    + r")(?= *+(?:[#\n;]|\Z))"
)
_NAME_PATTERN, _REFERENCE_PATTERN = re.compile(_NAME), re.compile(_REFERENCE)
_HEADING = re.compile(rf"P\((?:{_NAME}|[\[\], |])++\)")
# Numbers that floats might not hold.
_EXTREME = re.compile(r"e-?[0-9]{3}|[0-9]{99}")


def statement(span: Span) -> syntax.Statement:
    source = span.source

    def name(match: re.Match[str], group: int = 0) -> syntax.Name:
        return syntax.Name(Span(source, *match.span(group)), match[group].strip('"'))

    if heading := _HEADING.match(source.text, span.start):
        child, *parents = [
            syntax.Reference(Span(source, *match.span()), name(match, 1), name(match, 2) if match[2] else None)
            for match in _REFERENCE_PATTERN.finditer(source.text, span.start + 2, heading.end())
        ]
        return syntax.Table(span, [child], parents, syntax.PlainBody(Span(source, heading.end(), span.end)))
    keyword, subject, *listed = map(name, _NAME_PATTERN.finditer(source.text, span.start, span.end))
    if keyword.text == "index":
        return syntax.IndexSet(span, subject, listed)
    return syntax.Var(span, [(subject, None)], listed or None)


def distribution(table: syntax.Table, child: Variable, columns: Sequence[Variable]) -> TabularCPD | DensityCPD | None:
    """None unless there is one faultless row for each combination of states."""
    body, sizes = table.body_span, tuple(len(column.states) for column in columns)
    found = (pattern := _ROW if columns else _ROOT).findall(body.text)
    if len(found) != math.prod(sizes) or _EXTREME.search(body.text) or child.dimensions:
        return None
    patterns, _, lists, singles, rates, worths = zip(*found, strict=True)
    try:
        row_of = _row_of(patterns, columns)
        worth = np.array([float(text or "nan") for text in worths]) if any(worths) else None
        origin = Origin(Matches(body, pattern), Matches(body, pattern, 2), worth=worth)
        if all(rates) and not child.states:
            values = _floats(rates, 1)[:, 0]
            return DensityCPD(sizes, row_of, Poisson(values, origin)) if values.max() < 1e15 else None
        if not all(lists) and child.true_position is not None:
            lists = tuple(
                text or _both(single, child.true_position) for text, single in zip(lists, singles, strict=True)
            )
        values = _floats(lists, len(child.states))
    except (KeyError, ValueError, ArithmeticError):
        return None
    is_sound = abs(values.sum(axis=1) - 1).max() < 9e-7 and values.max() <= 1
    return TabularCPD(sizes, row_of, _TypedRows(values, origin, lists)) if is_sound else None


def _row_of(patterns: Sequence[str], columns: Sequence[Variable]) -> Array:
    joined = ",".join(patterns)
    names = (
        [name.strip('"') for name in _NAME_PATTERN.findall(joined)]
        if '"' in joined
        else joined.replace(",", " ").split()
    )
    if columns and not _are_alike(patterns, names, len(columns)):
        raise ValueError
    cases = np.zeros(len(patterns), int)
    for axis, column in enumerate(columns):
        cases = cases * len(column.states) + [*map(column.positions.__getitem__, names[axis :: len(columns)])]
    if np.bincount(cases).max() > 1:
        raise ValueError
    return cases.argsort()


def _are_alike(patterns: Sequence[str], names: Sequence[str], count: int) -> bool:
    """Whether each row names `count` states."""
    if any("," in name for name in set(names)):
        return all(len(_NAME_PATTERN.findall(pattern)) == count for pattern in patterns)
    return all(pattern.count(",") == count - 1 for pattern in patterns)


def _both(single: str, true_position: int) -> str:
    top, _, bottom = single.partition("/")
    with localcontext(prec=300):
        rest = f"{Decimal(bottom or 1) - Decimal(top):f}/{bottom or 1}"
    return f"{rest},{single}" if true_position else f"{single},{rest}"


def _floats(rows: Sequence[str], count: int) -> Array:
    joined = ",".join(rows)
    if any(row.count(",") != count - 1 for row in rows):
        raise ValueError
    values = np.array([*map(_quotient if "/" in joined else float, joined.split(","))])
    if np.signbit(values).any():
        raise ValueError
    return values.reshape(len(rows), count)


def _quotient(text: str) -> float:
    top, slash, bottom = text.partition("/")
    return float(top) / float(bottom) if slash else float(top)


@dataclass(frozen=True, eq=False)
class _TypedRows(CategoricalRows):
    """Floats, with the text that gives their exact values if those are ever wanted."""

    texts: Sequence[str] = ()

    @cached_property
    def fractions(self) -> Array:
        cells = [[[*cell.split("/"), "1"][:2] for cell in row.split(",")] for row in self.texts]
        values = np.array([[Fraction(top) / Fraction(bottom) for top, bottom in row] for row in cells])
        return read_only(values / values.sum(axis=1, keepdims=True))
