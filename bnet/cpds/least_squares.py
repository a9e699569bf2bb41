"""Least squares from the moments of predictors and targets, for many regressions at once."""

from typing import NamedTuple

import numpy as np

from bnet.arrays import Array

# Rounding blurs a number by the first share of its spread in sums of products, and by the second of its size.
_BLUR_OF_SPREAD, _BLUR_OF_SIZE = 2e-7, 4e-16


class Problems(NamedTuple):
    """Regressions whose numbers are some predictors and then some targets. An intercept is a predictor that is 1.

    `counts` has the shape (regressions,), `covariances` (regressions, numbers, numbers), and the others
    (regressions, numbers). `blurs` is how far rounding may have moved each number.
    """

    counts: Array
    means: Array
    covariances: Array
    blurs: Array

    @classmethod
    def of_moments(cls, counts: Array, means: Array, products: Array) -> "Problems":
        """Return the regressions with a 1 before the numbers whose sums of products about the means are given."""
        covariances = products / np.where(counts > 0, counts, 1)[:, None, None]
        spreads = np.sqrt(covariances.diagonal(axis1=1, axis2=2).clip(0))
        blurs = _BLUR_OF_SPREAD * spreads + _BLUR_OF_SIZE * abs(means)
        before = (0, 0), (1, 0)
        ones = np.pad(means, before, constant_values=1)
        return cls(counts, ones, np.pad(covariances, (*before, (1, 0))), np.pad(blurs, before))

    @property
    def is_constant(self) -> Array:
        """Whether each number is the same in all the cases, but for rounding."""
        return np.asarray(self.covariances.diagonal(axis1=1, axis2=2) <= np.square(self.blurs))

    def transformed(self, matrices: Array) -> "Problems":
        """Return the regressions among `matrices @ numbers`, from a matrix for each."""
        means, blurs = np.einsum("rij,rj->ri", matrices, self.means), np.einsum("rij,rj->ri", abs(matrices), self.blurs)
        return Problems(self.counts, means, matrices @ self.covariances @ matrices.swapaxes(1, 2), blurs)

    def pooled(self, weights: Array) -> "Problems":
        """Return one regression over the cases of all, where each case counts with the weight of its regression."""
        shares = weights * self.counts
        shares = shares / (shares.sum() or 1)
        # Measured from one of the means, a number that is the same in all has exactly that mean.
        centre = self.means[shares.argmax()]
        mean = centre + shares @ (self.means - centre)
        apart = self.means - mean
        covariance = np.einsum("r,rij->ij", shares, self.covariances) + (apart.T * shares) @ apart
        blurs = shares @ self.blurs + _BLUR_OF_SPREAD * np.sqrt(shares @ apart**2)
        return Problems(self.counts.sum(keepdims=True), mean[None], covariance[None], blurs[None])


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
    """Solve the normal equations by Gaussian elimination, which is not affected by the scales of the numbers."""
    # Row i says which combination of the numbers the i-th row and column of `squares` are about.
    recipes, means = _without_means(problems, predictors)
    squares = recipes @ problems.covariances @ recipes.swapaxes(1, 2) + means[:, :, None] * means[:, None]
    is_aliased = np.zeros((len(squares), predictors), bool)
    for column in range(predictors):
        pivots, later = squares[:, column, column], slice(column + 1, None)
        is_aliased[:, column] = pivots <= np.square((abs(recipes[:, column]) * problems.blurs).sum(axis=1))
        factors = squares[:, later, column] / np.where(is_aliased[:, column], np.inf, pivots)[:, None]
        squares[:, later, later] -= factors[:, :, None] * squares[:, None, column, later]
        recipes[:, later] -= factors[:, :, None] * recipes[:, None, column]
    of_targets = recipes[:, predictors:]
    resolutions = np.square(np.einsum("rti,ri->rt", abs(of_targets), problems.blurs))
    return Solutions(0 - of_targets[:, :, :predictors], squares[:, predictors:, predictors:], is_aliased, resolutions)


def _without_means(problems: Problems, predictors: int) -> tuple[Array, Array]:
    """Return matrices that take the means out of all numbers but the steadiest predictor, and the means after that.

    With an intercept this is centring. Either way, the squares of large means do not swamp the covariances.
    """
    count, numbers = problems.means.shape
    recipes, means = np.tile(np.eye(numbers), (count, 1, 1)), problems.means
    if not predictors:
        return recipes, means
    sizes = abs(means[:, :predictors])
    spreads = np.sqrt(problems.covariances.diagonal(axis1=1, axis2=2)[:, :predictors].clip(0))
    steadiness = np.arctan2(sizes, spreads)
    # Among constants the intercept wins, so that it is a constant predictor that is aliased.
    steadiness[(sizes == 1) & (spreads == 0)] = np.inf
    each, steadiest = np.arange(count), steadiness.argmax(axis=1)
    # A mean that is small beside its spread would have to be multiplied up to take the others out.
    is_steady = steadiness[each, steadiest] > np.pi / 4
    ratios = means / np.where(is_steady, means[each, steadiest], np.inf)[:, None]
    ratios[each, steadiest] = 0
    recipes[each, :, steadiest] -= ratios
    keeps_mean = ~is_steady[:, None] | (np.arange(numbers) == steadiest[:, None])
    return recipes, np.where(keeps_mean, means, 0)
