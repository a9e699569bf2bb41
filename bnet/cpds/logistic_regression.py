"""Logistic regression on counts, by Newton's method, which is iteratively reweighted least squares (IRLS)."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from bnet.arrays import Array

_MOST_ITERATIONS, _MOST_HALVINGS = 200, 60
# A count under this share of all the counts is lost in the rounding of their sum.
_NEGLIGIBLE_COUNT = 1e-14
# A predictor is a combination of others if it differs from one by less than this share of that one's terms.
_COLLINEAR = 1e-13
# A step promises a gain in log-likelihood per case. Under the first it no longer matters, and the second is rounding.
_SMALL_GAIN, _NO_GAIN = 1e-12, 1e-22
# Where a maximum lies at infinity, each step adds about 1 to some log-odds. Towards any other the steps shrink.
_LONG_STEP = 0.1
# A row that is fitted very badly has no curvature in floats. With this share of its residual, the step stays finite.
_LEAST_CURVATURE = 1e-6
# A step changes no log-odds by more than this, plus the largest that there is.
_LEAST_REACH = 10


class Estimate(NamedTuple):
    """The likeliest coefficients, and what kept the counts from settling them."""

    coefficients: Array
    # The positions of the coefficients whose predictors add nothing to the others. They are 0.
    aliased: list[int]
    # The rows whose log-odds would grow without end, since the predictors separate the outcomes there.
    separated: Array
    converged: bool


class _Iterate(NamedTuple):
    """Coefficients on the way to the maximum, with a mask of the rows that are known to be separated."""

    position: Array
    is_separated: Array
    is_last: bool


def regress(predictors: Array, offsets: Array, counts: Array, largest_log_odds: float) -> Estimate:
    """Return the maximum-likelihood estimate for log-odds of `offsets + predictors @ coefficients`.

    `predictors` is (rows, coefficients), and `counts` is (rows, 2), with the successes first. Separated counts have
    no maximum, so they get a point whose likelihood is all but the supremum, within the `largest_log_odds`.
    """
    counts = np.where(counts > _NEGLIGIBLE_COUNT * counts.sum(), counts, 0)
    seen = np.flatnonzero(counts.any(axis=1))
    count = predictors.shape[1]
    *_, aliased = orthonormal_basis(predictors[seen])
    coefficients, kept = np.zeros(count), np.delete(np.arange(count), aliased)
    if not len(kept):
        return Estimate(coefficients, aliased, seen[:0], converged=True)
    predictors = predictors[:, kept]
    path = list(_newton_path(predictors[seen], offsets[seen], counts[seen] / counts.sum()))
    last = chosen = path[-1]
    if last.is_separated.any():
        within = (each for each in path[::-1] if abs(offsets + predictors @ each.position).max() <= largest_log_odds)
        chosen = next(within, last)
    coefficients[kept] = chosen.position
    return Estimate(coefficients, aliased, seen[last.is_separated], last.is_last)


def orthonormal_basis(predictors: Array) -> tuple[Array, Array, list[int]]:
    """Return a basis of the columns by Gram-Schmidt, the matrix that makes it from them, and the columns left out.

    The basis is (rows, rank), and the matrix (columns, rank). In that basis, the predictors' scales do not matter.
    """
    rows, count = predictors.shape
    scales = abs(predictors).max(axis=0, initial=0)
    basis, recipes = np.zeros((count, rows)), np.zeros((count, count))
    rank, aliased = 0, []
    # The intercept goes first, so that it is a constant predictor that is left out.
    is_intercept = (abs(predictors) == 1).all(axis=0) & (predictors == predictors[:1]).all(axis=0)
    for column in np.argsort(~is_intercept, kind="stable").tolist():
        if scales[column] == 0:
            aliased.append(column)
            continue
        vector, recipe = predictors[:, column] / scales[column], np.eye(count)[column]
        # The second pass removes what the rounding of the first has left.
        for _ in range(2):
            # With `@`, these many products would each wait for BLAS's threads, which is slow on a busy machine.
            overlaps = np.einsum("br,r->b", basis[:rank], vector)
            vector, recipe = vector - np.einsum("b,br->r", overlaps, basis[:rank]), recipe - overlaps @ recipes[:rank]
        if abs(vector).max() <= _COLLINEAR * abs(recipe).sum():
            aliased.append(column)
            continue
        length = np.sqrt(np.square(vector).sum())
        basis[rank], recipes[rank] = vector / length, recipe / length
        rank += 1
    return basis[:rank].T, (recipes[:rank] / np.where(scales == 0, 1, scales)).T, sorted(aliased)


def log_probabilities(log_odds: Array) -> Array:
    """Return the logarithms of the probabilities of success and of failure, as (rows, 2)."""
    return np.asarray(-np.logaddexp(0, np.column_stack([-log_odds, log_odds])))


def _newton_path(predictors: Array, offsets: Array, shares: Array) -> Iterator[_Iterate]:
    """Yield the coefficients at the start and after each step. `shares` are counts that sum to 1."""
    totals, (successes, failures) = shares.sum(axis=1), shares.T
    has_one_outcome, nowhere = ~shares.all(axis=1), np.zeros(len(shares), bool)
    # Starting near the observed log-odds lets the coefficients make up for large offsets at once.
    observed = np.log((successes + totals / 2) / (failures + totals / 2))
    position = _solved(predictors, totals, totals * (observed - offsets))
    log_odds = offsets + predictors @ position
    yield _Iterate(position, nowhere, is_last=False)

    previous_gain = np.inf
    for _ in range(_MOST_ITERATIONS):
        of_success, of_failure = np.exp(log_probabilities(log_odds)).T
        residuals = successes * of_failure - failures * of_success
        curvatures = np.maximum(totals * of_success * of_failure, _LEAST_CURVATURE * abs(residuals))
        step = _solved(predictors, curvatures, residuals)
        change = predictors @ step
        gains = curvatures * change**2
        gain, is_running_off = gains.sum(), has_one_outcome & (abs(change) > _LONG_STEP)
        length = _step_length(log_odds, change, shares)
        position, log_odds = position + length * step, log_odds + length * change
        if gain < _SMALL_GAIN and gains[is_running_off].sum() > gain / 2:
            yield _Iterate(position, is_running_off, is_last=True)
            return
        # A small gain that has stopped falling is rounding too.
        is_last, previous_gain = bool(gain < _NO_GAIN or previous_gain <= gain < _SMALL_GAIN), gain
        yield _Iterate(position, nowhere, is_last)
        if is_last:
            return


def _solved(predictors: Array, weights: Array, weighted_targets: Array) -> Array:
    """Return the solution of weighted least squares, which is 0 for a predictor that adds nothing under the weights.

    Each solution has a basis of its own, since a far outlier that has lost its weight would distort a common one.
    """
    roots = np.sqrt(weights)
    basis, to_coefficients, _ = orthonormal_basis(roots[:, None] * predictors)
    return np.asarray(to_coefficients @ ((weighted_targets / np.where(roots == 0, 1, roots)) @ basis))


def _step_length(log_odds: Array, change: Array, shares: Array) -> float:
    """Return the share of a step, found by halving it, by which the likelihood does not fall but for rounding."""
    least = (shares * log_probabilities(log_odds)).sum() * (1 + 1e-14)
    # Along a direction with hardly any curvature, a whole step would leap far beyond what the data call for.
    reach = _LEAST_REACH + abs(log_odds).max()
    longest = reach / max(reach, abs(change).max())
    lengths = (longest * 0.5**halvings for halvings in range(_MOST_HALVINGS))
    return next((each for each in lengths if (shares * log_probabilities(log_odds + each * change)).sum() >= least), 0)
