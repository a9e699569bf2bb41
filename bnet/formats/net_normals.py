"""Reads and writes the data of a continuous node in Hugin's NET language, such as `normal (3 - 0.5 * X, 0.25)`.

The second argument is the variance. There is one normal for each configuration of the discrete parents.
"""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from decimal import Decimal

import numpy as np

from bnet.diagnostics import SourceError, Span
from bnet.errors import did_you_mean
from bnet.formats.regressions import Regressions
from bnet.notation import counted, decimal_text
from bnet.variables import Variable

_NORMAL = re.compile(r"normal\s*+\(([^(),]*+),([^(),]*+)\)", re.IGNORECASE)
# The brackets around the normals only group them for the eye.
_GROUPING = re.compile(r"[\s()]*+")
_NUMBER = re.compile(r"(?P<digits>[0-9]++\.?[0-9]*+|\.[0-9]++)(?:[eE][-+]?[0-9]++)?")
_FACTOR = r"(?:(?:[0-9]++\.?[0-9]*+|\.[0-9]++)[eE][-+][0-9]++|[^\s*+-]++)"
# Some writers put a negative coefficient after a plus, as in `1 + -2 * X`.
_TERM = re.compile(
    rf"\s*+(?P<signs>(?:[-+]\s*+){{0,2}})(?P<first>{_FACTOR})\s*+(?:\*\s*+(?P<second>[-+]?{_FACTOR})\s*+)?"
)
_FORM = "normal (1 + 2 * Parent, variance)"


def read_normals(variables: Sequence[Variable], text: str, span: Span) -> tuple[Regressions, list[Span]]:
    """Return the normals of a family and the place of each, from `text`, which is `span` without its comments."""
    *parents, child = variables
    continuous = [parent.name for parent in parents if not parent.is_discrete]
    if numeral := next(filter(_NUMBER.fullmatch, continuous), None):
        raise SourceError(span, f"in a mean of '{child.name}', the parent '{numeral}' would be taken for a number")
    columns = {name: column for column, name in enumerate(continuous, 1)}

    weights, variances, spans = [], [], []
    for mean, variance, place in _normals(child.name, text, span):
        try:
            weights.append(_weights(mean, columns))
            variances.append(_variance(variance))
        except ValueError as fault:
            raise SourceError(place, f"this normal of '{child.name}' has {fault}") from None
        spans.append(place)

    expected = math.prod(len(parent.states) for parent in parents if parent.is_discrete)
    if len(spans) != expected:
        raise SourceError(span, f"expected {counted(expected, 'normal')} here, not {len(spans):,}, for '{child.name}'")
    return Regressions(np.array(weights), np.sqrt(variances)), spans


def normal_texts(regressions: Regressions, parents: Sequence[str]) -> Iterator[str]:
    """Yield each normal as Hugin writes it. `parents` has the names of the continuous parents."""
    for weights, deviation in zip(regressions.weights.tolist(), regressions.deviations.tolist(), strict=True):
        intercept, *coefficients = weights
        words = [decimal_text(intercept)]
        for coefficient, parent in zip(coefficients, parents, strict=True):
            if coefficient:
                words += ["-" if coefficient < 0 else "+", decimal_text(abs(coefficient)), "*", parent]
        yield f"normal ({' '.join(words)}, {_variance_text(deviation)})"


def _normals(name: str, text: str, span: Span) -> Iterator[tuple[str, str, Span]]:
    """Yield the text of the mean and of the variance of each normal, with its place."""

    def next_start(position: int) -> int:
        grouping = _GROUPING.match(text, position)
        return grouping.end() if grouping else position

    start = next_start(0)
    while start < len(text):
        normal = _NORMAL.match(text, start)
        if not normal:
            place = Span(span.source, span.start + start, span.start + start + 1)
            raise SourceError(place, f"'{name}' is continuous, so each entry of its data has the form {_FORM}")
        yield normal[1], normal[2], Span(span.source, span.start + start, span.start + normal.end())
        start = next_start(normal.end())


def _weights(mean: str, columns: Mapping[str, int]) -> list[float]:
    """Return the intercept and the coefficients of a mean, or raise ValueError. `columns` has each parent's place."""
    weights = [0.0] * (1 + len(columns))
    position = 0
    while position == 0 or position < len(mean):
        term = _TERM.match(mean, position)
        if not term or (position > 0 and not term["signs"]):
            raise ValueError(f"a mean that is not a sum of terms; the form is {_FORM}")
        weight, column = 1.0, 0
        for factor in filter(None, term.group("first", "second")):
            if (number := _number(factor)) is not None:
                weight *= number
            elif factor not in columns:
                hint = did_you_mean(factor, columns)
                raise ValueError(f"'{factor}' in its mean, which is neither a number nor a continuous parent{hint}")
            elif column:
                raise ValueError("a product of two parents in its mean, which must be linear")
            else:
                column = columns[factor]
        is_negated = term["signs"].count("-") == 1
        weights[column] += -weight if is_negated else weight
        position = term.end()
    return weights


def _variance(text: str) -> float:
    variance = _number(text.strip())
    if variance is None or variance < 0:
        raise ValueError("a variance that is negative or not a number")
    return variance


def _number(text: str) -> float | None:
    """Return the number that a word spells, if it is one, or raise ValueError if no float can hold it."""
    spelling = _NUMBER.fullmatch(text[1:] if text.startswith(("-", "+")) else text)
    if not spelling:
        return None
    number = float(text)
    if math.isinf(number) or (number == 0 and Decimal(spelling["digits"]) != 0):
        raise ValueError("a number that is too large or too small for a float")
    return number


def _variance_text(deviation: float) -> str:
    """Return a variance whose root is this very deviation: for 0.1 it is 0.01, and not 0.010000000000000002."""
    variance = deviation * deviation
    rounded = float(f"{variance:.15g}")
    return decimal_text(rounded if math.sqrt(rounded) == deviation else variance)
