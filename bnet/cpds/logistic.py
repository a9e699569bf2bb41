"""Rows of a Boolean variable that lie on a curve whose coefficients are learned, as in `logistic(? + ? * Dose)`."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property
from typing import NamedTuple

import numpy as np

from bnet.arrays import Array, read_only
from bnet.cpds.categorical import SMALLEST_PROBABILITY, CategoricalRows
from bnet.cpds.logistic_regression import Estimate, log_probabilities, orthonormal_basis, regress
from bnet.cpds.parameters import Origin
from bnet.cpds.statistics import Moments
from bnet.diagnostics import Span
from bnet.expressions import functions
from bnet.expressions.arithmetic import LARGEST_LOG

# The language has no number for odds beyond these.
LARGEST_LOG_ODDS = math.floor(LARGEST_LOG)
_OPPOSITE_SIGN = {"": "-", "-": "", "+ ": "- ", "- ": "+ "}


class Blank(NamedTuple):
    """The place of one `?` with any sign before it, that sign as it is to be written, and the place of its term."""

    span: Span
    sign: str
    term: Span

    def filled(self, value: float, number_text: Callable[[float], str]) -> str:
        """Return the text that takes its place."""
        sign = _OPPOSITE_SIGN[self.sign] if value < 0 else self.sign
        if sign.endswith(" ") and not self.span.source.text[self.span.start - 1].isspace():
            sign = f" {sign}"
        return sign + number_text(abs(value))


class Wording(NamedTuple):
    """How a curve is written: the patterns of its row, the place of the call, and a blank for each coefficient."""

    patterns: tuple[str, ...]
    span: Span
    blanks: tuple[Blank, ...]
    # What each name in it means outside its own file: the text of a number, or the position of a parent.
    names: Mapping[Span, str | int]

    def filled_blanks(self, coefficients: Array, number_text: Callable[[float], str]) -> dict[Span, str]:
        """Return the text that takes the place of each blank."""
        pairs = zip(self.blanks, coefficients.tolist(), strict=True)
        return {blank.span: blank.filled(value, number_text) for blank, value in pairs}

    def meanings(self, parents: Sequence[str]) -> dict[Span, str]:
        """Return the text that takes the place of each name, given the spelling of each parent."""
        return {span: each if isinstance(each, str) else parents[each] for span, each in self.names.items()}

    def text(self, replacements: Mapping[Span, str]) -> str:
        """Return the call as it is written, but with other text at some places in it."""
        span = self.span
        parts, copied_to = [], span.start
        for place in sorted(replacements, key=lambda each: each.start):
            parts += [span.source.text[copied_to : place.start], replacements[place]]
            copied_to = place.end
        return "".join([*parts, span.source.text[copied_to : span.end]])


@dataclass(frozen=True, eq=False)
class Curve:
    """The log-odds of some rows are `offsets + predictors @ coefficients`, where `predictors` is (rows, coefficients).

    There are no coefficients until they are learned.
    """

    predictors: Array
    offsets: Array
    wording: Wording
    coefficients: Array | None = None

    def __len__(self) -> int:
        return len(self.offsets)

    @property
    def log_odds(self) -> Array:
        """The log-odds of each row, for which 0 stands in until they are learned."""
        if self.coefficients is None:
            return np.zeros(len(self))
        return np.asarray(self.offsets + self.predictors @ self.coefficients)

    def estimate(self, counts: Array) -> Estimate:
        """Return the likeliest coefficients for counts of shape (rows, 2), with those of `true` first."""
        return regress(self.predictors, self.offsets, counts, LARGEST_LOG_ODDS)

    def fitted(self, counts: Array) -> "Curve":
        """Return the curve with those coefficients."""
        return replace(self, coefficients=self.estimate(counts).coefficients)

    def shaken(self, rng: "np.random.Generator") -> "Curve":
        """Return the curve with its coefficients moved at random, so far that a typical log-odds changes by 1."""
        assert self.coefficients is not None
        basis, to_coefficients, _ = orthonormal_basis(self.predictors)
        rows, rank = basis.shape
        noise = rng.normal(scale=math.sqrt(rows / max(rank, 1)), size=rank)
        return replace(self, coefficients=self.coefficients + to_coefficients @ noise)

    def filled_blanks(self, number_text: Callable[[float], str]) -> dict[Span, str]:
        """Return the text that takes the place of each blank, once the coefficients are learned."""
        return {} if self.coefficients is None else self.wording.filled_blanks(self.coefficients, number_text)


@dataclass(frozen=True, eq=False)
class LogisticRows(CategoricalRows):
    """The `plain` rows, which have numbers of their own, and then the rows of each curve in turn.

    Make them with `of`. Their statistics are counts, as for any rows, and the M-step is a logistic regression.
    """

    plain: CategoricalRows
    curves: tuple[Curve, ...]
    true_position: int

    @classmethod
    def of(cls, plain: CategoricalRows, curves: Sequence[Curve], true_position: int, origin: Origin) -> "LogisticRows":
        """Return the rows with their probabilities worked out. Only those that are 0 are written as 0."""
        logs = log_probabilities(np.concatenate([curve.log_odds for curve in curves]))
        floats = np.concatenate([plain.floats, _true_first(np.exp(logs), true_position)])
        is_possible = np.concatenate([plain.written > 0, np.ones(logs.shape, bool)])
        written = np.maximum(floats, is_possible * np.finfo(float).smallest_subnormal)
        return cls(written, plain, tuple(curves), true_position, origin=origin)

    def placed_curves(self) -> Iterator[tuple[Curve, slice]]:
        """Yield each curve with its rows."""
        first = len(self.plain)
        for curve in self.curves:
            yield curve, slice(first, first + len(curve))
            first += len(curve)

    def outcomes(self, statistics: Array) -> Array:
        """Return counts of shape (rows, 2) with those of `true` first, as a curve takes them."""
        return _true_first(statistics, self.true_position)

    def exact_row(self, row: int) -> Sequence[Fraction]:
        """Return one row of `fractions`. That of a curve has the many digits which show that it is irrational."""
        if row < len(self.plain):
            return tuple(self.plain.fractions[row])
        log_odds = self._log_odds[row - len(self.plain)].clip(-LARGEST_LOG_ODDS, LARGEST_LOG_ODDS)
        if_true = Fraction(functions.logistic(Fraction(repr(float(log_odds)))))
        return (if_true, 1 - if_true) if self.true_position == 0 else (1 - if_true, if_true)

    @cached_property
    def fractions(self) -> Array:
        return read_only(np.array([self.exact_row(row) for row in range(len(self))], object))

    @cached_property
    def underflows(self) -> bool:
        return self.smallest < SMALLEST_PROBABILITY / 2

    @property
    def logs(self) -> Array:
        return np.concatenate([self.plain.logs, _true_first(log_probabilities(self._log_odds), self.true_position)])

    @property
    def is_on_curve(self) -> Array:
        return np.arange(len(self)) >= len(self.plain)

    @property
    def degrees_of_freedom(self) -> Array:
        of_curves = (np.full(len(curve), min(len(curve.wording.blanks) / len(curve), 1)) for curve in self.curves)
        return np.concatenate([np.ones(len(self.plain)), *of_curves])

    def free_count(self, rows: int) -> int:
        return self.plain.free_count(len(self.plain)) + sum(len(curve.wording.blanks) for curve in self.curves)

    def has_same_form(self, other: object) -> bool:
        return (
            isinstance(other, LogisticRows)
            and len(self.curves) == len(other.curves)
            and all(
                np.array_equal(own.predictors, theirs.predictors) and np.array_equal(own.offsets, theirs.offsets)
                for own, theirs in zip(self.curves, other.curves, strict=True)
            )
        )

    def maximise(
        self, statistics: Array, rows: Array, *, pooling: bool, variance_floor: float | Array
    ) -> "LogisticRows":
        """Fit each curve to the counts of all its rows, which also gives numbers to those that have no cases."""
        count, outcomes = len(self.plain), self.outcomes(statistics)
        plain = self.plain.maximise(statistics[:count], rows[:count], pooling=pooling, variance_floor=variance_floor)
        curves = [curve.fitted(outcomes[own]) if rows[own.start] else curve for curve, own in self.placed_curves()]
        return self.of(plain, curves, self.true_position, Origin())

    def initialise(
        self, statistics: Array, rows: Array, overall: Moments | None, rng: "np.random.Generator", *, at_random: bool
    ) -> "LogisticRows":
        count = len(self.plain)
        plain = self.plain.initialise(statistics[:count], rows[:count], overall, rng, at_random=at_random)
        smoothed = self.outcomes(statistics) + self.degrees_of_freedom[:, None]
        curves = []
        for curve, own in self.placed_curves():
            start = curve.fitted(smoothed[own]) if rows[own.start] else curve
            curves.append(start.shaken(rng) if at_random and rows[own.start] else start)
        return self.of(plain, curves, self.true_position, Origin())

    def with_exact_rows(self, original: CategoricalRows, rows: Array) -> "LogisticRows":
        assert isinstance(original, LogisticRows)
        plain = self.plain.with_exact_rows(original.plain, rows[: len(self.plain)])
        return self.of(plain, self.curves, self.true_position, self.origin)

    @cached_property
    def _log_odds(self) -> Array:
        return np.concatenate([curve.log_odds for curve in self.curves])


def _true_first(pairs: Array, true_position: int) -> Array:
    """Return an array of shape (rows, 2) from the order of the states to that with `true` first, or back."""
    return pairs if true_position == 0 else pairs[:, ::-1]
