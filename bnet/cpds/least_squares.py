"""Least squares from the moments of predictors and targets, for many regressions at once."""

from typing import NamedTuple

import numpy as np

from bnet.arrays import Array, safe_divisors
from bnet.cpds.root_moments import RootMoments

# Rounding moves a number by these shares of its spread, of its size, and of its spread in sums of products.
_ERROR_OF_SPREAD, _ERROR_OF_SIZE, _ERROR_OF_PRODUCTS = 1e-13, 4e-16, 2e-7
# The error of a few operations, and the scale up to which a number is not that near a short decimal by chance.
_ROUNDING, _LARGEST_ROUNDED = 5e-16, 1e6


class Problems(NamedTuple):
    """Regressions whose numbers are some predictors and then some targets. An intercept is a predictor that is 1.

    `counts` has the shape (regressions,). The covariances are `roots.T @ roots`, from (regressions, any, numbers).
    `means` and `errors`, which is how far rounding may have moved each number, are (regressions, numbers).
    """

    counts: Array
    means: Array
    roots: Array
    errors: Array

    @classmethod
    def of_moments(cls, moments: RootMoments) -> "Problems":
        """Return the regressions with a 1 before the numbers, from moments with one axis of regressions."""
        counts, means = moments.counts, moments.means
        divisors = np.sqrt(safe_divisors(counts))[:, None]
        roots, rough_spreads = moments.roots / divisors[:, None], np.sqrt(moments.rough_squares) / divisors
        spreads = np.linalg.norm(roots, axis=1)
        errors = _ERROR_OF_SPREAD * spreads + _ERROR_OF_SIZE * abs(means) + _ERROR_OF_PRODUCTS * rough_spreads
        return cls(counts, _after(1, means), _after(0, roots), _after(0, errors))

    @property
    def spreads(self) -> Array:
        """The standard deviation of each number, as (regressions, numbers)."""
        return np.asarray(np.linalg.norm(self.roots, axis=1))

    @property
    def is_constant(self) -> Array:
        """Whether each number is the same in all the cases, but for rounding."""
        return np.asarray(self.spreads <= self.errors)

    def transformed(self, matrices: Array) -> "Problems":
        """Return the regressions among `matrices @ numbers`, from a matrix for each."""
        means, errors = (
            np.einsum("rij,rj->ri", matrices, self.means),
            np.einsum("rij,rj->ri", abs(matrices), self.errors),
        )
        return Problems(self.counts, means, self.roots @ matrices.swapaxes(1, 2), errors)

    def pooled(self, weights: Array) -> "Problems":
        """Return one regression over the cases of all, where each case counts with the weight of its regression."""
        shares = weights * self.counts
        shares = shares / (shares.sum() or 1)
        # Measured from one of the means, a number that is the same in all has exactly that mean.
        centre = self.means[shares.argmax()]
        mean = centre + shares @ (self.means - centre)
        apart = self.means - mean
        roots = np.sqrt(shares)[:, None, None] * np.concatenate([self.roots, apart[:, None]], axis=1)
        errors = np.sqrt(shares @ self.errors**2) + _ERROR_OF_SPREAD * np.sqrt(shares @ apart**2)
        return Problems(self.counts.sum(keepdims=True), mean[None], roots.reshape(1, -1, len(mean)), errors[None])


class Solutions(NamedTuple):
    """The `coefficients` are (regressions, targets, predictors), and the residuals have the mean square `covariances`.

    A predictor that adds nothing to those before it `is_aliased`, and has the coefficient 0. A target's residual
    variance cannot be told from 0 if it is under its `resolutions`.
    """

    coefficients: Array
    covariances: Array
    is_aliased: Array
    resolutions: Array

    @property
    def variances(self) -> Array:
        """The residual variance of each target, as (regressions, targets)."""
        return np.asarray(self.covariances.diagonal(axis1=1, axis2=2))


def solve(problems: Problems, predictors: int) -> Solutions:
    """Solve by the modified Gram-Schmidt process, which is not affected by the scales of the numbers."""
    # Row i of `combinations` says which combination of the numbers row i of `vectors` is. The dot product of two
    # vectors is the mean product of those combinations.
    combinations, means = _without_means(problems, predictors)
    vectors = np.concatenate([combinations @ problems.roots.swapaxes(1, 2), means[..., None]], axis=2)
    is_aliased = np.zeros((len(vectors), predictors), bool)
    for column in range(predictors):
        own, later = vectors[:, column], slice(column + 1, None)
        squares, errors = np.square(own).sum(axis=1), (abs(combinations[:, column]) * problems.errors).sum(axis=1)
        is_aliased[:, column] = squares <= np.square(errors)
        factors = vectors[:, later] @ own[..., None] / np.where(is_aliased[:, column], np.inf, squares)[:, None, None]
        vectors[:, later] -= factors * own[:, None]
        combinations[:, later] -= factors * combinations[:, None, column]
    residuals = vectors[:, predictors:]
    of_targets = combinations[:, predictors:]
    resolutions = np.square(np.einsum("rti,ri->rt", abs(of_targets), problems.errors))
    sizes = abs(problems.means) + problems.spreads
    sizes_of_terms = np.einsum("rti,ri->rt", abs(of_targets), sizes)
    with np.errstate(over="ignore"):
        scales = sizes_of_terms[..., None] / np.where(sizes > 0, sizes, np.inf)[:, None, :predictors]
    coefficients = without_rounding_errors(0 - of_targets[:, :, :predictors], scales)
    return Solutions(coefficients, residuals @ residuals.swapaxes(1, 2), is_aliased, resolutions)


def without_rounding_errors(numbers: Array, scales: Array) -> Array:
    """Round the numbers that have three decimals but for the errors of floats of these scales, so that 2 stays 2."""
    rounded = numbers.clip(-_LARGEST_ROUNDED, _LARGEST_ROUNDED).round(3) + 0.0
    is_short = (abs(numbers - rounded) <= _ROUNDING * scales) & (scales < _LARGEST_ROUNDED)
    return np.where(is_short, rounded, numbers)


def _without_means(problems: Problems, predictors: int) -> tuple[Array, Array]:
    """Return matrices that take the means out of all numbers but the steadiest predictor, and the means after that.

    With an intercept this is centring. Either way, the squares of large means do not swamp the covariances.
    """
    count, numbers = problems.means.shape
    combinations, means = np.tile(np.eye(numbers), (count, 1, 1)), problems.means
    if not predictors:
        return combinations, means
    sizes = abs(means[:, :predictors])
    spreads = problems.spreads[:, :predictors]
    steadiness = np.arctan2(sizes, spreads)
    # Among constants the intercept wins, so that it is a constant predictor that is aliased.
    steadiness[(sizes == 1) & (spreads == 0)] = np.inf
    each, steadiest = np.arange(count), steadiness.argmax(axis=1)
    # A mean that is small beside its spread would have to be multiplied up to take the others out.
    is_steady = steadiness[each, steadiest] > np.pi / 4
    ratios = means / np.where(is_steady, means[each, steadiest], np.inf)[:, None]
    ratios[each, steadiest] = 0
    combinations[each, :, steadiest] -= ratios
    keeps_mean = ~is_steady[:, None] | (np.arange(numbers) == steadiest[:, None])
    return combinations, np.where(keeps_mean, means, 0)


def _after(first: float, numbers: Array) -> Array:
    """Return an array with one more number at the start of its last axis."""
    return np.concatenate([np.full((*numbers.shape[:-1], 1), first), numbers], axis=-1)
