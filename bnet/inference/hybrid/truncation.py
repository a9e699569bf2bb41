"""Thresholds on variables that are all functions of one normal, as a height and a clearance are."""

import math
from collections.abc import Sequence

import numpy as np

from bnet.arrays import Array, configuration_at, safe_divisors
from bnet.expressions.rounding import are_tied
from bnet.inference.hybrid import normals
from bnet.inference.hybrid.posteriors import TruncatedMixture
from bnet.inference.hybrid.thresholds import Regions

# A share of a variance that is under this is rounding.
_ROUNDING = 1e-14


def loadings(covariances: Array, compared: int) -> tuple[Array, Array]:
    """Regress variables on the first of the `compared` ones that varies, from covariances of shape (cases, n, n).

    Return each one's change for a deviation of that one, and whether no variance is left beside it, both as (cases, n).
    """
    variances = covariances.diagonal(axis1=1, axis2=2)
    cases, first = np.arange(len(variances)), (variances[:, :compared] > 0).argmax(axis=1)
    deviations = np.sqrt(variances[cases, first])[:, None]
    slopes = covariances[cases, first] / safe_divisors(deviations)
    return slopes, variances - slopes**2 <= _ROUNDING * variances


class Truncation:
    """In each case, the interval of a standard normal that each joint state of some regions stands for.

    Each compared variable is its mean plus its slope times that normal. `means` and `slopes` are (cases, variables),
    and `lows`, `highs` and `log_probabilities` are (cases, joint states).
    """

    def __init__(self, regions: Sequence[Regions], means: Array, slopes: Array) -> None:
        sizes = [each.size for each in regions]
        shape = (len(means), math.prod(sizes))
        self.lows, self.highs = np.full(shape, -np.inf), np.full(shape, np.inf)
        is_possible = np.ones(shape, bool)
        all_states = configuration_at(np.arange(shape[1]), sizes)
        for own, states, mean, slope in zip(regions, all_states, means.T, slopes.T, strict=True):
            varies = slope != 0
            ends = (np.array(own.bounds)[:, None, states] - mean[varies, None]) / slope[varies, None]
            self.lows[varies] = np.maximum(self.lows[varies], ends.min(axis=0))
            self.highs[varies] = np.minimum(self.highs[varies], ends.max(axis=0))
            is_possible[~varies] &= own.of_values(mean[~varies])[:, None] == states
        is_possible &= (self.lows < self.highs) & ~are_tied(self.lows, self.highs)
        self.log_probabilities = np.full(shape, -np.inf)
        within = normals.truncated(np.zeros(1), np.ones(1), self.lows[is_possible], self.highs[is_possible])
        self.log_probabilities[is_possible] = within.log_probabilities

    def mixture(self, weights: Array, means: Array, deviations: Array, slopes: Array) -> TruncatedMixture:
        """Return the posterior of a variable that moves with the normal or, where its slope is 0, apart from it.

        `weights` is the posterior of each case and joint state, and the others are (cases,).
        """
        cases, states = weights.nonzero()
        means, deviations, slopes = means[cases], deviations[cases], slopes[cases]
        standard_ends = np.array([self.lows[cases, states], self.highs[cases, states]])
        with np.errstate(invalid="ignore"):
            ends = np.where(slopes != 0, means + slopes * standard_ends, [[-np.inf], [np.inf]])
        return TruncatedMixture(weights[cases, states] / weights.sum(), means, deviations, *np.sort(ends, axis=0))
