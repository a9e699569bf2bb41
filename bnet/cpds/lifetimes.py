"""The distributions of a positive number, such as a time until failure: exponential, Weibull, gamma and log-normal."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from bnet.arrays import Array
from bnet.cpds.arguments import Arguments
from bnet.cpds.decimals import LOWEST_LOG
from bnet.cpds.learnable import LearnableDensity
from bnet.cpds.registry import register
from bnet.cpds.scalar import LEAST_DRAW, TINY, ScalarDensity, is_outside, positive, shape
from bnet.cpds.special import (
    SHAPES_WITH_TAILS,
    digamma,
    log_complement,
    log_factorial,
    log_gamma_tails,
    log_normal_below,
    log_poisson,
    trigamma,
)
from bnet.cpds.statistics import Moments

# Under this variance of their logarithms, values are so alike that the difference of two means of them is rounding.
_NARROW = 1e-8
_NEWTON_STEPS = 6


@register
@dataclass(frozen=True, eq=False)
class Exponential(ScalarDensity, LearnableDensity):
    """A rate in each row, which is 1 over the mean."""

    rates: Array

    signatures = {"exponential": ["rate"]}  # noqa: RUF012
    stand_in = (1,)

    @classmethod
    def read(cls, arguments: Arguments) -> Self:
        return cls(positive(arguments, 0, "rate"))

    def log_density(self, values: Array) -> Array:
        return np.where(values < 0, -np.inf, np.maximum(np.log(self.rates) - self.rates * values, LOWEST_LOG))

    def means_and_variances(self) -> tuple[Array, Array]:
        return self.to_moments()

    def draw(self, rng: "np.random.Generator") -> Array:
        return np.asarray(rng.standard_exponential(len(self)) / self.rates)

    def tails(self, values: Array) -> tuple[Array, Array]:
        return _tails_of_hazards(np.log(self.rates) + np.log(values.clip(0)))

    def transformed(self, values: Array) -> Array:
        self.require_fit(values, values >= 0, "is negative")
        return values

    @classmethod
    def from_moments(cls, means: Array, variances: Array) -> Self:
        return cls(1 / means)

    def to_moments(self) -> tuple[Array, Array]:
        return 1 / self.rates, self.rates**-2.0

    def scattered(self, means: Array, variances: Array, factors: Array) -> tuple[Array, Array]:
        return means * factors, variances

    def log_prior(self, pseudo_counts: Moments) -> float:
        cases, means = pseudo_counts.counts.ravel(), pseudo_counts.means.ravel()
        return float(cases @ (np.log(self.rates) - self.rates * means))


@register
@dataclass(frozen=True, eq=False)
class Weibull(ScalarDensity):
    """P(X > x) is exp(-(x / scale) ^ shape). It cannot be learned, since no few sums are sufficient statistics."""

    shapes: Array
    scales: Array

    signatures = {"weibull": ["shape", "scale"]}  # noqa: RUF012

    @classmethod
    def read(cls, arguments: Arguments) -> Self:
        return cls(shape(arguments, 0), positive(arguments, 1, "scale"))

    def log_density(self, values: Array) -> Array:
        log_ratios = np.log(values.clip(TINY)) - np.log(self.scales)
        log_hazards = self.shapes * log_ratios
        logs = np.log(self.shapes) - np.log(self.scales) + (log_hazards - log_ratios) - np.exp(log_hazards)
        return np.where(is_outside(values, self.shapes), -np.inf, np.maximum(logs, LOWEST_LOG))

    def means_and_variances(self) -> tuple[Array, Array]:
        log_first, log_second = (np.vectorize(math.lgamma)(1 + power / self.shapes) for power in (1, 2))
        means = self.scales * np.exp(log_first)
        return means, means**2 * np.expm1(log_second - 2 * log_first).clip(0)

    def draw(self, rng: "np.random.Generator") -> Array:
        return np.asarray(np.maximum(self.scales * rng.weibull(self.shapes), LEAST_DRAW))

    def tails(self, values: Array) -> tuple[Array, Array]:
        return _tails_of_hazards(self.shapes * (np.log(values.clip(0)) - np.log(self.scales)))


def _tails_of_hazards(log_hazards: Array) -> tuple[Array, Array]:
    """Return the logarithms of both tails from that of the cumulative hazard, which is -log P(X > x)."""
    hazards = np.exp(log_hazards)
    above = np.where(log_hazards == np.inf, -np.inf, np.maximum(-hazards, LOWEST_LOG))
    return np.where(hazards < TINY, log_hazards, log_complement(above)), above


@register
@dataclass(frozen=True, eq=False)
class Gamma(ScalarDensity, LearnableDensity):
    """The mean is shape / rate. The sufficient statistics are the means of the value and of its logarithm."""

    shapes: Array
    rates: Array

    signatures = {"gamma": ["shape", "rate"]}  # noqa: RUF012
    stand_in = (1, 1)
    statistic_count = 2
    needs_spread = True

    @classmethod
    def read(cls, arguments: Arguments) -> Self:
        return cls(shape(arguments, 0), positive(arguments, 1, "rate"))

    def log_density(self, values: Array) -> Array:
        inside = values.clip(TINY)
        logs = log_poisson(self.shapes, *self._standardised(inside)) + np.log(self.shapes) - np.log(inside)
        return np.where(is_outside(values, self.shapes), -np.inf, np.maximum(logs, LOWEST_LOG))

    def means_and_variances(self) -> tuple[Array, Array]:
        return self.shapes / self.rates, self.shapes / self.rates**2

    def draw(self, rng: "np.random.Generator") -> Array:
        return np.asarray(np.maximum(rng.standard_gamma(self.shapes) / self.rates, LEAST_DRAW))

    def tails(self, values: Array) -> tuple[Array, Array] | None:
        if not np.array_equal(self.shapes, self.shapes.clip(*SHAPES_WITH_TAILS)):
            return None
        below, above = log_gamma_tails(self.shapes, *self._standardised(values.clip(0)))
        return below, np.where(values == np.inf, -np.inf, above)

    def _standardised(self, values: Array) -> tuple[Array, Array]:
        """Return the values at a rate of 1, kept finite, and their logarithms."""
        largest = -LOWEST_LOG
        logs = np.log(values) + np.log(self.rates)
        return np.minimum(values * self.rates, largest), np.minimum(logs, math.log(largest))

    def transformed(self, values: Array) -> Array:
        self.require_fit(values, values > 0, "is not positive")
        return np.hstack([values, np.log(values)])

    @classmethod
    def from_moments(cls, means: Array, variances: Array) -> Self:
        """Solve log(shape) - digamma(shape) = log(mean) - mean of the logarithms, by Newton's method (Minka, 2002)."""
        is_narrow = variances[:, 1] < _NARROW
        gaps = np.where(is_narrow, 1, np.log(means[:, 0]) - means[:, 1])
        shapes = (3 - gaps + np.sqrt((gaps - 3) ** 2 + 24 * gaps)) / (12 * gaps)
        for _ in range(_NEWTON_STEPS):
            excess = np.log(shapes) - digamma(shapes) - gaps
            shapes = 1 / (1 / shapes + excess / (shapes - shapes**2 * trigamma(shapes)))
        shapes = np.where(is_narrow, 1 / variances[:, 1], shapes)
        return cls(shapes, shapes / means[:, 0])

    def to_moments(self) -> tuple[Array, Array]:
        means = [self.shapes / self.rates, digamma(self.shapes) - np.log(self.rates)]
        return np.stack(means, axis=1), np.stack([self.shapes / self.rates**2, trigamma(self.shapes)], axis=1)

    def scattered(self, means: Array, variances: Array, factors: Array) -> tuple[Array, Array]:
        fitted = self.from_moments(means, variances)
        return Gamma(fitted.shapes, fitted.rates * factors ** (2 * np.sqrt(variances[:, 1].clip(0, 1)))).to_moments()

    def log_prior(self, pseudo_counts: Moments) -> float:
        means, log_means = pseudo_counts.means[:, 0].T
        log_constants = self.shapes * np.log(self.rates) + np.log(self.shapes) - log_factorial(self.shapes)
        return float(
            pseudo_counts.counts.ravel() @ (log_constants + (self.shapes - 1) * log_means - self.rates * means)
        )


@register
@dataclass(frozen=True, eq=False)
class LogNormal(ScalarDensity, LearnableDensity):
    """The logarithm of the value is normal, with the mean `mus` and the standard deviation `sigmas`."""

    mus: Array
    sigmas: Array

    signatures = {"lognormal": ["mu", "sigma"]}  # noqa: RUF012
    stand_in = (0, 1)
    needs_spread = True

    @classmethod
    def read(cls, arguments: Arguments) -> Self:
        return cls(arguments.numbers(0)[:, 0], positive(arguments, 1, "sigma"))

    def log_density(self, values: Array) -> Array:
        log_values = np.log(values.clip(TINY))
        logs = -(((log_values - self.mus) / self.sigmas) ** 2) / 2 - np.log(self.sigmas * math.sqrt(math.tau))
        return np.where(values <= 0, -np.inf, np.maximum(logs - log_values, LOWEST_LOG))

    def means_and_variances(self) -> tuple[Array, Array]:
        means = np.exp(self.mus + self.sigmas**2 / 2)
        return means, means**2 * np.expm1(self.sigmas**2)

    def draw(self, rng: "np.random.Generator") -> Array:
        return np.asarray(np.maximum(rng.lognormal(self.mus, self.sigmas), LEAST_DRAW))

    def tails(self, values: Array) -> tuple[Array, Array]:
        scores = (np.log(values.clip(0)) - self.mus) / self.sigmas
        return log_normal_below(scores), log_normal_below(-scores)

    def transformed(self, values: Array) -> Array:
        self.require_fit(values, values > 0, "is not positive")
        return np.asarray(np.log(values))

    @classmethod
    def from_moments(cls, means: Array, variances: Array) -> Self:
        return cls(means, np.sqrt(variances))

    def to_moments(self) -> tuple[Array, Array]:
        return self.mus, self.sigmas**2

    def scattered(self, means: Array, variances: Array, factors: Array) -> tuple[Array, Array]:
        return means + 2 * np.sqrt(variances) * np.log(factors), variances

    def log_prior(self, pseudo_counts: Moments) -> float:
        cases, means = pseudo_counts.counts.ravel(), pseudo_counts.means.ravel()
        squares = pseudo_counts.squares.ravel() + cases * (means - self.mus) ** 2
        return float(-cases @ np.log(self.sigmas) - (squares / self.sigmas**2).sum() / 2)
