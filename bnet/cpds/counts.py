"""Distributions over whole numbers, as the rows of a variable whose states are numbers."""

import decimal
from collections.abc import Callable, Mapping, Sequence
from decimal import Decimal
from fractions import Fraction
from typing import Any, NamedTuple, Protocol

import numpy as np

from bnet.arrays import Array
from bnet.cpds.arguments import Arguments
from bnet.cpds.categorical import ROW_TOLERANCE
from bnet.cpds.special import log_poisson
from bnet.expressions.arithmetic import (
    INEXACT_DIGITS,
    MAX_DIGITS,
    Inexact,
    compare,
    derived_from,
    digit_count,
    is_inexact,
)
from bnet.notation import number_text

MAX_COUNT = 1_000_000
# The exact probabilities of one row can have so many digits together. Longer ones are rounded.
_MOST_EXACT_DIGITS = 5_000_000
_LARGEST_MEAN = 10**15
_ZERO = Fraction(0)
_LONG_DECIMALS = decimal.Context(prec=INEXACT_DIGITS, Emin=decimal.MIN_EMIN, Emax=decimal.MAX_EMAX)


class CountArguments(Arguments, Protocol):
    """The arguments of a row in each of many cases."""

    def log_chances(self, position: int) -> tuple[Array, Array]:
        """Return the logarithms of an argument that is a probability, and of 1 less that, each as (cases, 1)."""


class CountDistribution(NamedTuple):
    """`probabilities` takes the counts and then the arguments, and raises `ValueError` for a wrong argument.

    Its results are exact only if the counts hold all of the distribution.
    """

    arguments: Sequence[str]
    probabilities: Callable[..., list[Fraction]]
    # The same in floats, for arguments that differ from case to case. It returns logarithms, as (cases, counts).
    log_probabilities: Callable[[Array, CountArguments], Array]
    # The most probability that may fall outside the declared states. A distribution without an end must be cut off.
    tolerance: Fraction
    # Whether the states must be whole numbers, which `probabilities` then gets as integers.
    is_over_counts: bool = True


def binomial(counts: Sequence[int], trials: Fraction, probability: Fraction) -> list[Fraction]:
    """Return the probability of each count of successes in so many trials."""
    n = round(trials)
    if not compare(trials, "==", Fraction(n)) or not 0 <= n <= _LARGEST_MEAN:
        raise ValueError(f"the number of trials is a whole number from 0 to 1e15, and this is {number_text(trials)}")
    _require_probability(probability)
    if probability in (0, 1):
        return [derived_from([probability], Fraction(1 if count == n * probability else 0)) for count in counts]
    has_every_count = sum(0 <= count <= n for count in counts) == n + 1
    digits = n * digit_count(probability)
    is_short = digits <= MAX_DIGITS and digits * n <= _MOST_EXACT_DIGITS
    is_exact = has_every_count and is_short and not is_inexact(probability)
    number = Fraction if is_exact else _as_decimal
    with decimal.localcontext(_LONG_DECIMALS):
        failure, odds = number(1 - probability), number(probability / (1 - probability))
        return _by_ratios(counts, failure**n, lambda k: odds * (n - k) / (k + 1))


def poisson(counts: Sequence[int], mean: Fraction) -> list[Fraction]:
    """Return the probability of each count of events that occur independently, so many on average."""
    if not 0 <= mean <= _LARGEST_MEAN:
        raise ValueError(f"the mean of a count lies between 0 and 1e15, and this is {number_text(mean)}")
    if mean == 0:
        return [Fraction(1 if count == 0 else 0) for count in counts]
    with decimal.localcontext(_LONG_DECIMALS):
        rate = _as_decimal(mean)
        return _by_ratios(counts, (-rate).exp(), lambda k: rate / (k + 1))


def geometric(counts: Sequence[int], probability: Fraction) -> list[Fraction]:
    """Return the probability of each count of failures before a success or, if 0 is no count, of trials up to it."""
    _require_probability(probability)
    failures = counts if 0 in counts else [count - 1 for count in counts]
    if probability == 1:
        return [Fraction(1 if count == 0 else 0) for count in failures]
    with decimal.localcontext(_LONG_DECIMALS):
        failure = _as_decimal(1 - probability)
        return _by_ratios(failures, _as_decimal(probability), lambda _: failure)


def exactly(numbers: Sequence[Fraction], value: Fraction) -> list[Fraction]:
    """Return the probability of each number, if this one is certain."""
    return [Fraction(1 if compare(value, "==", number) else 0) for number in numbers]


def _log_binomial(counts: Array, arguments: CountArguments) -> Array:
    written = arguments.numbers(0)
    trials = written.round()
    is_valid = _are_equal(written, trials) & (trials >= 0) & (trials <= _LARGEST_MEAN)
    arguments.require(0, is_valid, "the number of trials is a whole number from 0 to 1e15")
    if (trials == trials[0]).all():
        trials = trials[:1]
    # It is the distribution of one of two Poisson counts given their sum, and those terms do not cancel.
    log_trials = np.log(trials)
    of_successes, of_failures = (
        log_poisson(number.clip(0), trials * np.exp(log_chance), log_trials + log_chance)
        for number, log_chance in zip([counts, trials - counts], arguments.log_chances(1), strict=True)
    )
    logs = of_successes + of_failures - log_poisson(trials, trials, log_trials)
    return np.where((counts >= 0) & (counts <= trials), logs, -np.inf)


def _log_poisson(counts: Array, arguments: CountArguments) -> Array:
    rates = arguments.numbers(0)
    arguments.require(0, (rates >= 0) & (rates <= _LARGEST_MEAN), "the mean of a count lies between 0 and 1e15")
    return np.where(counts >= 0, log_poisson(counts.clip(0), rates, np.log(rates)), -np.inf)


def _log_geometric(counts: Array, arguments: CountArguments) -> Array:
    log_success, log_failure = arguments.log_chances(0)
    failures = counts if 0 in counts else counts - 1
    return np.where(failures >= 0, log_success + failures * np.where(failures > 0, log_failure, 0), -np.inf)


def _log_exactly(numbers: Array, arguments: CountArguments) -> Array:
    values = arguments.numbers(0)
    is_nearest = abs(values - numbers).argmin(axis=1)[:, None] == np.arange(len(numbers))
    return np.where(is_nearest & _are_equal(values, numbers), 0, -np.inf)


def _are_equal(first: Array, second: Array) -> Array:
    """Return whether numbers are the same but for the rounding of floats."""
    return np.isclose(first, second, rtol=1e-14, atol=0)


COUNT_DISTRIBUTIONS: Mapping[str, CountDistribution] = {
    "binomial": CountDistribution(("trials", "probability"), binomial, _log_binomial, Fraction(1, 10**15)),
    "poisson": CountDistribution(("rate",), poisson, _log_poisson, ROW_TOLERANCE),
    "geometric": CountDistribution(("probability",), geometric, _log_geometric, ROW_TOLERANCE),
    "exactly": CountDistribution(("value",), exactly, _log_exactly, Fraction(0), is_over_counts=False),
}


def _by_ratios(counts: Sequence[int], of_zero: Any, ratio: Callable[[int], Any]) -> list[Fraction]:
    """Return the probability of each count, from that of 0 and the ratio of that of each k + 1 to that of k."""
    max_count = max(counts)
    if max_count > MAX_COUNT:
        raise ValueError(f"the states of a count can go up to {MAX_COUNT:,}")
    probabilities = [of_zero]
    for count in range(max_count):
        factor = ratio(count)
        if factor == 0 or (factor < 1 and _is_negligible(probabilities[-1])):
            break
        probabilities.append(probabilities[-1] * factor)
    return [_as_fraction(probabilities[count]) if 0 <= count < len(probabilities) else _ZERO for count in counts]


def _as_decimal(value: Fraction) -> Any:
    return Decimal(value.numerator) / value.denominator


def _as_fraction(probability: Fraction | Decimal) -> Fraction:
    if isinstance(probability, Fraction):
        return probability
    return Inexact(0 if _is_negligible(probability) else probability)


def _is_negligible(probability: Fraction | Decimal) -> bool:
    return isinstance(probability, Decimal) and probability.adjusted() < -MAX_DIGITS


def _require_probability(value: Fraction) -> None:
    if not 0 <= value <= 1:
        raise ValueError(f"a probability lies between 0 and 1, and this is {number_text(value)}")
