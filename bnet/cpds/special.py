"""The special functions that densities need, over arrays and without SciPy."""

import math
from collections.abc import Callable
from itertools import count

import numpy as np

from bnet.arrays import Array
from bnet.cpds.decimals import LOWEST_LOG

# Over this, the terms of a count's log-probability are so large that their sum loses digits.
LARGE_COUNT = 10_000
# From here on, the asymptotic series have all the digits of a float. A recurrence moves any argument so far up.
_SHIFT = 12
# The Bernoulli numbers B(2), B(4), and so on, by their indices.
_BERNOULLI = {2: 1 / 6, 4: -1 / 30, 6: 1 / 42, 8: -1 / 30, 10: 5 / 66, 12: -691 / 2730}
_CONVERGED = 1e-15
# The incomplete gamma and beta functions lose digits for a smaller shape, and converge slowly for a larger one.
SHAPES_WITH_TAILS = (1e-6, 1e7)


def log_factorial(numbers: Array) -> Array:
    """Return log Γ(number + 1) for numbers that are not negative, by Stirling's series."""
    if numbers.size > 1 and numbers.min() == numbers.max():
        return np.full(numbers.shape, math.lgamma(float(numbers.min()) + 1))
    shifted = numbers + _SHIFT
    series = sum(bernoulli / (n * (n - 1)) * shifted ** (1.0 - n) for n, bernoulli in _BERNOULLI.items())
    of_shifted = (shifted + 0.5) * np.log(shifted) - shifted + math.log(math.tau) / 2 + series
    return np.asarray(of_shifted - np.log(math.prod(numbers + step for step in range(1, _SHIFT + 1))))


def digamma(numbers: Array) -> Array:
    """Return the derivative of log Γ at positive numbers."""
    shifted = numbers + _SHIFT
    series = sum(bernoulli / n * shifted ** float(-n) for n, bernoulli in _BERNOULLI.items())
    return np.asarray(np.log(shifted) - 0.5 / shifted - series - sum(1 / (numbers + step) for step in range(_SHIFT)))


def trigamma(numbers: Array) -> Array:
    """Return the second derivative of log Γ at positive numbers."""
    shifted = numbers + _SHIFT
    series = sum(bernoulli * shifted ** (-1.0 - n) for n, bernoulli in _BERNOULLI.items())
    return np.asarray((1 + 0.5 / shifted) / shifted + series + sum((numbers + step) ** -2.0 for step in range(_SHIFT)))


def log_poisson(counts: Array, rates: Array, log_rates: Array) -> Array:
    """Return `count * log(rate) - rate - log(count!)`, for arrays that broadcast. A count need not be whole.

    The logarithms of the rates are given too, since a rate may have underflowed.
    """
    logs = counts * np.where(counts == 0, 0, log_rates) - rates - log_factorial(np.minimum(counts, LARGE_COUNT))
    if (counts > LARGE_COUNT).any():
        large = np.maximum(counts, LARGE_COUNT)
        logs = np.where(counts > LARGE_COUNT, -half_deviances(large, rates) - stirling_rests(large), logs)
    return np.asarray(logs)


def half_deviances(counts: Array, rates: Array) -> Array:
    """Return `count * log(count / rate) + rate - count`, for arrays that broadcast.

    Near the rate these terms cancel, so a series takes their place (Loader, 2000).
    """
    differences = counts - rates
    ratios = differences / (counts + rates)
    odd_powers = sum(ratios**power / power for power in range(3, 19, 2))
    with np.errstate(divide="ignore", over="ignore"):
        near = differences * ratios + 2 * odd_powers * counts
        far = np.minimum(counts * (np.log(counts) - np.log(rates)) - differences, -LOWEST_LOG)
    return np.where(rates == 0, np.inf, np.where(abs(ratios) < 0.1, near, far))


def stirling_rests(counts: Array) -> Array:
    """Return `log(count!) - count * log(count) + count` for large counts, by Stirling's series."""
    return np.asarray((np.log(counts) + math.log(math.tau)) / 2 + 1 / counts / 12)


def log_complement(logs: Array) -> Array:
    """Return log(1 - p) from log(p), with all its digits at both ends."""
    logs = np.minimum(logs, 0)
    with np.errstate(divide="ignore"):
        return np.where(logs > -math.log(2), np.log(-np.expm1(logs)), np.log1p(-np.exp(logs)))


def log_normal_below(scores: Array) -> Array:
    """Return the logarithm of the probability that a standard normal is below each score."""
    # Half the square of a standard normal has a gamma distribution.
    halved_squares = np.minimum(abs(scores), 1e150) ** 2 / 2
    with np.errstate(divide="ignore"):
        _, log_outside = log_gamma_tails(np.array(0.5), halved_squares, np.log(halved_squares))
    log_beyond = np.where(np.isinf(scores), -np.inf, log_outside - math.log(2))
    return np.where(scores < 0, log_beyond, log_complement(log_beyond))


def log_gamma_tails(shapes: Array, values: Array, log_values: Array) -> tuple[Array, Array]:
    """Return the logarithms of the lower and the upper regularised incomplete gamma function, of finite values."""
    shapes, values, log_values = np.broadcast_arrays(shapes, values, log_values)
    is_low = values < shapes + 1
    logs = log_poisson(shapes, values, log_values)

    a, x = shapes[is_low], values[is_low]
    term, series = np.ones(len(x)), np.ones(len(x))
    for n in count(1):
        if not (term > _CONVERGED * series).any():
            break
        term *= x / (a + n)
        series += term
    logs[is_low] += np.log(series)

    a, x = shapes[~is_low], values[~is_low]
    fraction = _continued_fraction(x + 1 - a, lambda n: (n * (a - n), x + 2 * n + 1 - a))
    logs[~is_low] += np.log(a) - np.log(fraction)
    others = log_complement(logs)
    return np.where(is_low, logs, others), np.where(is_low, others, logs)


def beta_fraction(a: Array, b: Array, x: Array) -> Array:
    """Return x^a (1 - x)^b / (a B(a, b)) over the incomplete beta function. It converges fast below the mean."""

    def terms(n: int) -> tuple[Array, float]:
        m = n // 2
        numerators = -(a + m) * (a + b + m) if n % 2 else m * (b - m)
        return numerators * x / ((a + (n - 1)) * (a + n)), 1

    return _continued_fraction(np.ones(x.shape), terms)


def _continued_fraction(first: Array, terms: Callable[[int], tuple[Array, Array | float]]) -> Array:
    """Return `first + a(1) / (b(1) + a(2) / (b(2) + ...))` by Lentz's method. `terms(n)` gives a(n) and b(n)."""
    value, upper, lower = first, first, np.zeros(first.shape)
    # An odd term can change much more than the even one before it, so two in a row must change nothing.
    quiet_terms = np.zeros(first.shape, int)
    for n in count(1):
        numerators, denominators = terms(n)
        lower = 1 / _nonzero(denominators + numerators * lower)
        upper = _nonzero(denominators + numerators / upper)
        value = value * upper * lower
        is_changing = (abs(upper * lower - 1) > _CONVERGED) & (quiet_terms < 2)
        quiet_terms = np.where(is_changing, 0, quiet_terms + 1)
        if (quiet_terms >= 2).all():
            break
    return value


def _nonzero(divisors: Array) -> Array:
    return np.where(divisors == 0, 1e-300, divisors)
