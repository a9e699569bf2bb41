"""The beta distribution, for a number between 0 and 1."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from bnet.arrays import Array
from bnet.cpds.arguments import Arguments
from bnet.cpds.learnable import LearnableDensity
from bnet.cpds.registry import register
from bnet.cpds.scalar import LEAST_DRAW, TINY, ScalarDensity, is_outside, shape
from bnet.cpds.special import (
    SHAPES_WITH_TAILS,
    beta_fraction,
    digamma,
    log_complement,
    log_factorial,
    log_poisson,
    trigamma,
)
from bnet.cpds.statistics import Moments

_NEARLY_ONE = float(np.nextafter(1, 0))
# Under this variance of their log-odds, values are so alike that only their variances still tell the shapes.
_NARROW = 1e-8
_MOST_NEWTON_STEPS = 200


@register
@dataclass(frozen=True, eq=False)
class Beta(ScalarDensity, LearnableDensity):
    """The mean is a / (a + b). The sufficient statistics are the means of log(x) and of log(1 - x)."""

    a: Array
    b: Array

    signatures = {"beta": ["a", "b"]}  # noqa: RUF012
    stand_in = (1, 1)
    statistic_count = 2
    needs_spread = True

    @classmethod
    def read(cls, arguments: Arguments) -> Self:
        return cls(shape(arguments, 0, "a"), shape(arguments, 1, "b"))

    def log_density(self, values: Array) -> Array:
        inside = values.clip(TINY, _NEARLY_ONE)
        logs = self._log_kernel(inside) - np.log(inside) - np.log1p(-inside)
        return np.where(is_outside(values, self.a) | is_outside(1 - values, self.b), -np.inf, logs)

    def means_and_variances(self) -> tuple[Array, Array]:
        totals = self.a + self.b
        means = self.a / totals
        return means, means * self.b / totals / (totals + 1)

    def draw(self, rng: "np.random.Generator") -> Array:
        return np.asarray(rng.beta(self.a, self.b)).clip(LEAST_DRAW, _NEARLY_ONE)

    def tails(self, values: Array) -> tuple[Array, Array] | None:
        if not all(np.array_equal(each, each.clip(*SHAPES_WITH_TAILS)) for each in (self.a, self.b)):
            return None
        inside = values.clip(0, 1)
        is_low = inside < (self.a + 1) / (self.a + self.b + 2)
        near, far = np.where(is_low, self.a, self.b), np.where(is_low, self.b, self.a)
        logs = self._log_kernel(inside) - np.log(near * beta_fraction(near, far, np.where(is_low, inside, 1 - inside)))
        others = log_complement(logs)
        return np.where(is_low, logs, others), np.where(is_low, others, logs)

    def _log_kernel(self, values: Array) -> Array:
        """Return the logarithm of x^a (1 - x)^b / B(a, b), as Poisson terms, which do not cancel (Loader, 2000)."""
        total = self.a + self.b
        log_total = np.log(total)
        successes = log_poisson(self.a, total * values, log_total + np.log(values))
        failures = log_poisson(self.b, total * (1 - values), log_total + np.log1p(-values))
        log_factor = np.log(self.a) + np.log(self.b) - log_total
        return np.asarray(successes + failures - log_poisson(total, total, log_total) + log_factor)

    def transformed(self, values: Array) -> Array:
        self.require_fit(values, (values > 0) & (values < 1), "is not strictly between 0 and 1")
        return np.hstack([np.log(values), np.log1p(-values)])

    @classmethod
    def from_moments(cls, means: Array, variances: Array) -> Self:
        """Maximise the likelihood by Newton's method, from the approximation of digamma(x) by log(x - 1/2)."""
        geometric_means = np.exp(means)
        variance_of_log_odds = np.sqrt(variances).sum(axis=1, keepdims=True) ** 2
        is_narrow = variance_of_log_odds < _NARROW
        # The larger geometric mean may be too near to 1 for a plain subtraction.
        gaps = (-np.expm1(means.max(axis=1)) - geometric_means.min(axis=1))[:, None]
        shapes = np.where(is_narrow, 1, 0.5 + geometric_means / (2 * gaps))
        for _ in range(_MOST_NEWTON_STEPS):
            totals = shapes.sum(axis=1, keepdims=True)
            slopes = np.where(is_narrow, 0, means - digamma(shapes) + digamma(totals))
            # The Hessian is a diagonal matrix plus a constant one, which the Sherman-Morrison formula inverts.
            curvatures = trigamma(shapes)
            divisors = 1 / trigamma(totals) - (1 / curvatures).sum(axis=1, keepdims=True)
            steps = (slopes + (slopes / curvatures).sum(axis=1, keepdims=True) / divisors) / curvatures
            largest_fall = (-steps / shapes).max(axis=1, keepdims=True)
            shapes = shapes + steps / np.maximum(2 * largest_fall, 1)
            if not (abs(steps) > 1e-10 * shapes).any():
                break
        a, b = np.where(is_narrow, 1 / (variance_of_log_odds * geometric_means[:, ::-1]), shapes).T
        return cls(a, b)

    def to_moments(self) -> tuple[Array, Array]:
        shapes, totals = np.stack([self.a, self.b], axis=1), (self.a + self.b)[:, None]
        return digamma(shapes) - digamma(totals), trigamma(shapes) - trigamma(totals)

    def scattered(self, means: Array, variances: Array, factors: Array) -> tuple[Array, Array]:
        fitted = self.from_moments(means, variances)
        shifts = factors ** np.sqrt(variances.sum(axis=1).clip(0, 1))
        return Beta(fitted.a * shifts, fitted.b / shifts).to_moments()

    def log_prior(self, pseudo_counts: Moments) -> float:
        a, b = self.a, self.b
        log_constants = log_factorial(a + b) - log_factorial(a) - log_factorial(b) + np.log(a * b / (a + b))
        of_values, of_complements = pseudo_counts.means[:, 0].T
        return float(pseudo_counts.counts.ravel() @ (log_constants + (a - 1) * of_values + (b - 1) * of_complements))
