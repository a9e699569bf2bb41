"""Weighted sums of the powers of continuous values, and the means, deviations and errors that follow from them."""

import math
from typing import NamedTuple

import numpy as np

from bnet.arrays import Array, safe_divisors

# The error of a variance needs fourth powers, and whether to believe that error needs their squares.
_POWERS = np.arange(9)
_POWERS_OF_WEIGHTS = np.array([1, 2, 4])
_BINOMIALS = np.array([[math.comb(n, k) for k in _POWERS] for n in _POWERS])


class MomentEstimates(NamedTuple):
    """Estimates of one moment, with an entry for each number.

    `freedom` is the effective number of samples from which each error comes, and `shapes` has the Pareto shape of the
    tail of the terms that are averaged. Their variance is infinite if that is over 1/2.
    """

    values: Array
    errors: Array
    freedom: Array
    shapes: Array

    def with_errors_at_least(self, least: Array) -> "MomentEstimates":
        """Return the same estimates with any smaller error raised."""
        return self._replace(errors=np.maximum(self.errors, least))


class PowerSums(NamedTuple):
    """`sums[n, p, k]` adds up the `p`-th power of the weights times the `k`-th of the deviations of number `n`.

    Deviations are from the weighted `means`, in `units` that none of them exceeds. The weights are divided by
    `exp(log_scale)`. For Hill's estimator, `tail_logs` has a row for the terms of the means and one for those of the
    variances, with the sum of the logarithms of the `tail_count` largest, each over its batch's next largest.
    """

    log_scale: float
    means: Array
    units: Array
    sums: Array
    tail_logs: Array
    tail_count: int

    @classmethod
    def of(cls, values: Array, log_weights: Array) -> "PowerSums":
        """Return the sums of one or more samples, from values of shape (numbers, samples)."""
        log_scale = float(log_weights.max())
        weights = np.exp(log_weights - log_scale)
        # Measured from one of the values, a constant has exactly itself as its mean.
        anchors = values[:, weights.argmax()]
        deviations = np.where(weights > 0, values - anchors[:, None], 0)
        shifts = deviations @ weights / weights.sum()
        deviations -= shifts[:, None]
        units = abs(deviations).max(axis=1)
        deviations /= safe_divisors(units)[:, None]
        weight_powers = np.stack([weights, weights**2, np.square(weights**2)], axis=1)
        sums, powers = np.empty((len(values), len(_POWERS_OF_WEIGHTS), len(_POWERS))), np.ones(values.shape)
        for power in _POWERS:
            sums[:, :, power] = powers @ weight_powers
            powers *= deviations
        tail_count = int(weights.sum() / math.sqrt(weights @ weights) / 2)
        tail_logs = [_log_excesses(weights * terms, tail_count) for terms in (abs(deviations), deviations**2)]
        return cls(log_scale, anchors + shifts, units, sums, np.array(tail_logs), tail_count)

    def plus(self, other: "PowerSums") -> "PowerSums":
        """Return the sums of the samples of both."""
        log_scale = max(self.log_scale, other.log_scale)
        light, heavy = sorted([self, other], key=lambda part: part._total(log_scale))
        if light._total(log_scale) == 0:
            return heavy
        share = light._total(log_scale) / (light._total(log_scale) + heavy._total(log_scale))
        means = heavy.means + share * (light.means - heavy.means)
        units = np.maximum(light.units + abs(light.means - means), heavy.units + abs(heavy.means - means))
        sums = light._moved(log_scale, means, units) + heavy._moved(log_scale, means, units)
        return PowerSums(
            log_scale, means, units, sums, self.tail_logs + other.tail_logs, self.tail_count + other.tail_count
        )

    def mean(self, inflation: float, unseen_share: float) -> MomentEstimates:
        """Return the means, with errors by the delta method.

        The sampler's variances are too small by the factor `inflation`. As for a probability, the errors also allow for
        a share of the posterior that no sample has reached, which is taken to lie three deviations away.
        """
        squares, freedom = self._spread_of_terms(self.sums[:, 1, 2], self.sums[:, 2, 4])
        errors = np.sqrt(inflation * squares + 9 * self._variances * unseen_share**2)
        return MomentEstimates(self.means, self.units * errors, freedom, self._shapes[0])

    def standard_deviation(self, inflation: float, unseen_share: float) -> MomentEstimates:
        """Return the standard deviations, as `mean` does the means."""
        variances, (_, second, fourth) = self._variances, self.sums.swapaxes(0, 1)
        # These are the sums of the squares and the fourth powers of `weight * (deviation ** 2 - variance)`.
        expansions = [
            sum(math.comb(power, k) * sums[:, 2 * k] * (-variances) ** (power - k) for k in range(power + 1))
            for power, sums in ((2, second), (4, fourth))
        ]
        squares, freedom = self._spread_of_terms(*np.maximum(expansions, 0))
        # The mean's own error lowers the variance. That is all the error there is where the squares are all the same.
        bias = inflation * second[:, 2] / self.sums[:, 0, 0] ** 2
        of_variances = np.sqrt(inflation * squares + bias**2 + (9 * variances * unseen_share) ** 2)
        errors = of_variances / safe_divisors(2 * np.sqrt(variances))
        return MomentEstimates(self.units * np.sqrt(variances), self.units * errors, freedom, self._shapes[1])

    @property
    def _variances(self) -> Array:
        return np.asarray(np.maximum(self.sums[:, 0, 2], 0) / self.sums[:, 0, 0])

    @property
    def _shapes(self) -> Array:
        return self.tail_logs / max(self.tail_count, 1)

    def _spread_of_terms(self, squares: Array, fourth_powers: Array) -> tuple[Array, Array]:
        """Return the variance of a weighted mean, and its degrees of freedom by Satterthwaite's formula."""
        freedom = np.where(fourth_powers > 0, np.maximum(squares**2 / safe_divisors(fourth_powers), 1), np.inf)
        # A variance that rests on few terms is more often too small than too large.
        return np.maximum(squares, 0) / self.sums[:, 0, 0] ** 2 * (1 + 2 / freedom) ** 2, freedom

    def _total(self, log_scale: float) -> float:
        return float(self.sums[0, 0, 0]) * math.exp(self.log_scale - log_scale)

    def _moved(self, log_scale: float, means: Array, units: Array) -> Array:
        """Return the sums as they would be on another scale, about other means and in larger units."""
        stretches, shifts = self.units / safe_divisors(units), (self.means - means) / safe_divisors(units)
        expansions = _BINOMIALS * shifts[:, None, None] ** np.maximum(_POWERS[:, None] - _POWERS, 0)
        stretched = self.sums * stretches[:, None, None] ** _POWERS
        factors = np.exp((self.log_scale - log_scale) * _POWERS_OF_WEIGHTS)[:, None]
        return np.asarray(factors * stretched @ expansions.swapaxes(1, 2))


def _log_excesses(terms: Array, count: int) -> Array:
    """Return for each row the sum of the logarithms of its `count` largest terms, each over the next largest."""
    logs = np.log(np.partition(terms, -count - 1, axis=1)[:, -count - 1 :].clip(1e-300))
    return np.asarray((logs - logs[:, :1]).sum(axis=1))
