"""Rows that are known in part, such as `normal(? * X, 2)`, and the M-step of linear Gaussian rows."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from bnet.arrays import Array
from bnet.cpds.least_squares import Problems, Solutions, solve, without_rounding_errors
from bnet.cpds.logistic import Blank, Wording
from bnet.cpds.root_moments import RootMoments
from bnet.cpds.statistics import VARIANCE_FLOOR
from bnet.diagnostics import Span

# A variance rests on at least so many more cases than there are coefficients, or else the fit is a coincidence.
_FEWEST_SPARE_CASES = 0.5
_SMALLEST_VARIANCE = 1e-290


class Normal(NamedTuple):
    """One normal of a row, whose mean is `(offsets + coefficients @ predictors) @ [1, *continuous parents]`.

    `offsets` is (rows, 1 + parents) and `predictors` (rows, coefficients, 1 + parents), for the rows that it serves.
    """

    offsets: Array
    predictors: Array
    # The place of each coefficient. If there are none for them, the one `?` at `whole_mean` stands for them all.
    blanks: tuple[Blank, ...]
    whole_mean: Span | None
    # The places of its deviation and of its weight in a mixture, if those are learned.
    deviation: Span | None
    weight: Span | None
    coefficients: Array | None = None

    def has_same_form(self, other: "Normal") -> bool:
        return (
            np.array_equal(self.offsets, other.offsets)
            and np.array_equal(self.predictors, other.predictors)
            and (self.deviation is None) == (other.deviation is None)
        )


@dataclass(frozen=True, eq=False)
class Regression:
    """One written row with some `?`. It stands for several `rows` if it is a formula in discrete parents too."""

    rows: Array
    normals: tuple[Normal, ...]
    wording: Wording

    @property
    def free_count(self) -> int:
        """The number of its coefficients, deviations and weights that are learned."""
        coefficients = sum(int(normal.predictors.shape[1]) for normal in self.normals)
        deviations = sum(1 for normal in self.normals if normal.deviation)
        weights = len(self.normals) - 1 if self.normals[0].weight else 0
        return coefficients + deviations + weights

    def has_same_form(self, other: "Regression") -> bool:
        return (
            np.array_equal(self.rows, other.rows)
            and len(self.normals) == len(other.normals)
            and all(map(Normal.has_same_form, self.normals, other.normals))
        )

    def with_coefficients(self, coefficients: Sequence[Array]) -> "Regression":
        """Return it with the fitted coefficients of each of its normals."""
        pairs = zip(self.normals, coefficients, strict=True)
        return replace(self, normals=tuple(normal._replace(coefficients=each) for normal, each in pairs))


class Estimates(NamedTuple):
    """The least-squares fits of some normals, each of which is one component of one row, in all its dimensions."""

    rows: Array
    components: Array
    problems: Problems
    solutions: Solutions
    # The least variance that each can have, as (normals, dimensions).
    floors: Array

    @property
    def variances(self) -> Array:
        """The variances as reading their deviations from a file would give them, as (normals, dimensions)."""
        deviations = np.sqrt(np.maximum(self.solutions.variances, self.floors))
        return np.asarray(np.square(without_rounding_errors(deviations, 4 * deviations)))

    @property
    def is_doubtful(self) -> Array:
        """A mask of the normals of which the cases may leave something open."""
        return np.asarray(self.is_exact | self.solutions.is_aliased.any(axis=1) | (self.problems.counts == 0))

    @property
    def is_exact(self) -> Array:
        """A mask of the normals that have cases, and leave them no residual in some dimension."""
        return np.asarray((self.solutions.variances <= self.floors).any(axis=1) & (self.problems.counts > 0))


class Estimator:
    """Fits the normals of one table to its statistics, whose last numbers are the child's `dimensions`."""

    def __init__(self, statistics: RootMoments, dimensions: int, floor: float | Array = 0) -> None:
        self._statistics, self._dimensions, self._floor = statistics, dimensions, floor
        self._overall = statistics.pooled()
        child = self._overall.moments_of_last(dimensions)
        # As for any normal, a variable that is constant gets the variance 1.
        self._coarse_floor = np.where(child.variance_floor == 0, 1, VARIANCE_FLOOR * child.variances.ravel())

    def free(self, is_chosen: Array) -> Estimates:
        """Return the regressions on all the parents, for a mask of shape (rows, components).

        Where there are no cases, they are fitted to the cases of all the rows.
        """
        rows, components = is_chosen.nonzero()
        own = Problems.of_moments(self._statistics[rows, components])
        if not own.counts.all():
            has_no_cases = own.counts == 0
            for array, of_all in zip(own, Problems.of_moments(self._overall[0]), strict=True):
                array[has_no_cases] = of_all
        return self._solved(rows, components, own)

    def partly_known(self, regression: Regression, variances: Array) -> Iterator[Estimates]:
        """Yield the fit of each of its normals. `variances`, as (rows, components), matter where they are known."""
        rows = regression.rows
        for component, normal in enumerate(regression.normals):
            own = self._statistics[rows, component]
            # They make the predictors, and the child less its offset, from 1, the parents and the child.
            matrices = np.zeros((len(rows), normal.predictors.shape[1] + 1, normal.offsets.shape[1] + 1))
            matrices[:, :-1, :-1], matrices[:, -1, :-1], matrices[:, -1, -1] = normal.predictors, -normal.offsets, 1
            problems = Problems.of_moments(own).transformed(matrices)
            weights = np.ones(len(rows)) if normal.deviation else 1 / variances[rows, component]
            yield self._solved(rows[:1], np.array([component]), problems.pooled(weights / weights.max()))

    def _solved(self, rows: Array, components: Array, problems: Problems) -> Estimates:
        predictors = problems.means.shape[1] - self._dimensions
        solutions = solve(problems, predictors)
        ranks = np.count_nonzero(~solutions.is_aliased, axis=1)
        is_coincidence = problems.is_constant[:, predictors:] | (problems.counts < ranks + _FEWEST_SPARE_CASES)[:, None]
        # Weights can be shares of a case, so few cases alone are no reason to widen a normal.
        has_collapsed = is_coincidence & (solutions.variances <= solutions.resolutions)
        floors = np.maximum(solutions.resolutions, np.where(has_collapsed, self._coarse_floor, 0))
        return Estimates(
            rows, components, problems, solutions, np.maximum(floors, self._floor).clip(_SMALLEST_VARIANCE)
        )
