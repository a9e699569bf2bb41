"""A Boolean child of continuous parents whose log-odds are to be learned, as in `logistic(? + ? * Cost)`."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from bnet.arrays import Array
from bnet.cpds.base import ParameterUse, ParentValues, Replacements
from bnet.cpds.hybrid import HybridCPD
from bnet.cpds.logistic import Curve, Wording
from bnet.cpds.parameters import Learnable, Origin
from bnet.cpds.real_formulas import Formula, FormulaRow, RealFormulaCPD, values_by_name
from bnet.cpds.statistics import Moments
from bnet.diagnostics import SourceError
from bnet.expressions.affine import floats, in_cases
from bnet.expressions.tree import Arithmetic, Constant, Function, Quantity
from bnet.variables import LARGEST_REAL


@dataclass(frozen=True)
class Cases:
    """The statistics of some logistic regressions, which are the cases themselves.

    Each curve has a list of arrays, whose columns are the counts of true and false, the offset, and the predictors.
    """

    blocks: tuple[tuple[Array, ...], ...]

    def __add__(self, other: "Cases") -> "Cases":
        return Cases(tuple(own + theirs for own, theirs in zip(self.blocks, other.blocks, strict=True)))


@dataclass(frozen=True, eq=False)
class LogisticCoefficients(Learnable):
    """The coefficients of each curve of a table. One whose wording has no blanks is on 1 and the continuous parents.

    `is_intercept` marks, for each curve, the coefficients that multiply no variable.
    """

    coefficients: tuple[Array, ...]
    is_intercept: tuple[Array, ...]
    wordings: tuple[Wording, ...]
    # Each continuous parent as the heading of the table writes it.
    spellings: tuple[str, ...]

    is_discrete = True

    def log_prob(self, values: Array, rows: Array) -> Array:
        raise TypeError("only the CPD has the formulas that give these coefficients a meaning")

    def statistics(self, values: Array, rows: Array, weights: Array | None) -> Cases:
        """Return the statistics of cases whose `values` have the columns of `Cases`, all of one curve."""
        weighted = values if weights is None else np.column_stack([values[:, :2] * weights[:, None], values[:, 2:]])
        return Cases(tuple((weighted,) if curve in rows[:1] else () for curve in range(len(self))))

    def empty_statistics(self) -> Cases:
        return Cases(((),) * len(self))

    def curve(self, row: int, cases: Cases) -> tuple[Curve, Array]:
        """Return one curve at the points of its cases, with their counts of true and false."""
        joined = np.concatenate([np.zeros((0, 3 + len(self.coefficients[row]))), *cases.blocks[row]])
        return Curve(joined[:, 3:], joined[:, 2], self.wordings[row], self.coefficients[row]), joined[:, :2]

    @property
    def is_on_curve(self) -> Array:
        return np.array([bool(wording.blanks) for wording in self.wordings])

    def free_count(self, rows: int) -> int:
        return sum(map(len, self.coefficients[:rows]))

    def sample_sizes(self, statistics: Cases) -> Array:
        return np.array([sum(block[:, :2].sum() for block in blocks) for blocks in statistics.blocks], float)

    def pseudo_counts(self, sample_sizes: Array) -> Cases:
        """Return no cases, since a `worth` would not say where their parents' values lay."""
        return self.empty_statistics()

    def log_prior(self, pseudo_counts: Cases) -> float:
        return 0.0

    def maximise(self, statistics: Cases, rows: Array, *, pooling: bool, variance_floor: float | Array) -> Self:
        curves = (self.curve(row, statistics) for row in range(len(self)))
        return replace(
            self, coefficients=tuple(curve.estimate(counts).coefficients for curve, counts in curves), origin=Origin()
        )

    def initialise(
        self, statistics: Cases, rows: Array, overall: Moments | None, rng: "np.random.Generator", *, at_random: bool
    ) -> Self:
        """Start from flat curves, which rule no case out, and scatter their heights."""
        heights = (np.where(mask & at_random, rng.normal(size=len(mask)), 0.0) for mask in self.is_intercept)
        return replace(self, coefficients=tuple(heights), origin=Origin())


class LogOdds(NamedTuple):
    """The argument of the `logistic` in one row: its offset, plus each predictor times a coefficient."""

    row: int
    offset: Quantity
    predictors: tuple[Quantity, ...]


@dataclass(frozen=True, eq=False)
class LogisticRegressionCPD(HybridCPD):
    """A table of formulas, in which each of the `curves` takes the place of a row."""

    known: RealFormulaCPD
    curves: tuple[LogOdds, ...]
    rows: LogisticCoefficients

    @cached_property
    def formulas(self) -> RealFormulaCPD:
        """The table with the coefficients written into it."""
        rows, true_position = list(self.known.rows), self.known.child.true_position
        for curve, coefficients in zip(self.curves, self.rows.coefficients, strict=True):
            span = rows[curve.row].span
            terms = (
                ("+", Arithmetic(Constant(Fraction(repr(coefficient))), (("*", predictor),), span))
                for coefficient, predictor in zip(coefficients.tolist(), curve.predictors, strict=True)
            )
            logistic = Function("logistic", (Arithmetic(curve.offset, tuple(terms), span),), span)
            cells = (Formula((logistic,) if state == true_position else (), span) for state in range(2))
            rows[curve.row] = FormulaRow(rows[curve.row].keyword, tuple(cells), span)
        return replace(self.known, rows=tuple(rows))

    def fixing(self, axis: int, state: int) -> Self:
        known = self.known.fixing(axis, state)
        return replace(self, sizes=known.sizes, known=known)

    def log_probabilities(self, parents: ParentValues, count: int) -> Array:
        return self.formulas.log_probabilities(parents, count)

    def statistics(self, parents: ParentValues, values: Array, weights: Array | None) -> Cases:
        counts = np.eye(2)[values]
        return self.statistics_of_counts(parents, counts if weights is None else counts * weights[:, None])

    def statistics_of_counts(self, parents: ParentValues, counts: Array) -> Cases:
        """Return the statistics of cases whose parents are known, from `counts` of shape (cases, states)."""
        known, count, total = self.known, len(counts), self.rows.empty_statistics()
        values = values_by_name(known.names, parents, known.fixed, count)
        rows = known.row_of[self.configurations_of(parents, count)]
        outcomes = counts if known.child.true_position == 0 else counts[:, ::-1]
        for position, curve in enumerate(self.curves):
            cases = np.flatnonzero((rows == curve.row) & counts.any(axis=1))
            if not len(cases):
                continue
            own = in_cases(values, list(values), cases)
            terms = np.column_stack([floats(each, own, len(cases)) for each in (curve.offset, *curve.predictors)])
            if not (abs(terms) <= LARGEST_REAL).all():
                raise SourceError(known.rows[curve.row].span, "a term of this logistic is over the limit of 1e150")
            total += self.rows.statistics(np.column_stack([outcomes[cases], terms]), np.array([position]), None)
        return total

    @property
    def parameter_uses(self) -> Sequence[ParameterUse]:
        curve_of = np.full(len(self.known.rows), -1)
        curve_of[[curve.row for curve in self.curves]] = np.arange(len(self.curves))
        return (ParameterUse(self.rows, len(self.rows), curve_of[self.known.row_of]),)

    def with_parameters(self, new: Replacements) -> Self:
        return replace(self, rows=new[self.rows]) if self.rows in new else self  # type: ignore[arg-type]
