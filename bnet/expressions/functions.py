"""The functions of the language. A result is exact if it is rational, and else `Inexact`."""

import math
import operator
from collections.abc import Callable, Mapping, Sequence
from decimal import Decimal
from fractions import Fraction

from bnet.expressions.arithmetic import (
    INEXACT_DIGITS,
    LARGEST_LOG,
    TRUSTED_DIGITS,
    Inexact,
    approximately,
    calculate,
    compare,
    derived_from,
    is_inexact,
    leading_zeros,
    too_long,
)
from bnet.notation import number_text


def exp(value: Fraction) -> Fraction:
    """Return the exponential, with all the digits of its distance from 1. Under 1e-10000, it is 0."""
    if value == 0:
        return derived_from([value], Fraction(1))
    if value < -LARGEST_LOG:
        return Inexact(0)
    if value > LARGEST_LOG:
        raise too_long()
    if leading_zeros(value) > INEXACT_DIGITS:
        return Inexact(1 + value)
    return approximately(Decimal.exp, value, digits=INEXACT_DIGITS + leading_zeros(value))


def log(value: Fraction) -> Fraction:
    """Return the natural logarithm."""
    if value <= 0:
        raise ArithmeticError(f"{number_text(value)} has no logarithm")
    if value == 1:
        return derived_from([value], Fraction(0))
    if leading_zeros(value - 1) > INEXACT_DIGITS:
        return Inexact(value - 1)
    return approximately(Decimal.ln, value, digits=INEXACT_DIGITS + leading_zeros(value - 1))


def sqrt(value: Fraction) -> Fraction:
    """Return the square root."""
    if value < 0:
        raise ArithmeticError(f"{number_text(value)} has no square root")
    return calculate(value, "^", Fraction(1, 2))


def logistic(value: Fraction) -> Fraction:
    """Return 1 / (1 + exp(-value)), with all the digits of its distance from 0 and from 1."""
    if value == 0:
        return derived_from([value], Fraction(1, 2))
    odds = exp(-abs(value))
    smaller = approximately(operator.truediv, odds, 1 + odds)
    return smaller if value < 0 else Inexact(1 - smaller)


def floor(value: Fraction) -> Fraction:
    """Return the largest whole number that is not above the value."""
    nearest = Fraction(round(value))
    if is_inexact(value) and abs(value) >= 10**TRUSTED_DIGITS:
        return Inexact(nearest)
    if is_inexact(value) and compare(value, "==", nearest):
        return nearest
    return Fraction(math.floor(value))


def absolute(value: Fraction) -> Fraction:
    """Return the absolute value."""
    return derived_from([value], abs(value))


OF_ONE_NUMBER: Mapping[str, Callable[[Fraction], Fraction]] = {
    "exp": exp,
    "log": log,
    "sqrt": sqrt,
    "abs": absolute,
    "floor": floor,
    "logistic": logistic,
}
# These take any number of arguments, among which a plate stands for all its members.
OF_NUMBERS = ("sum", "min", "max")
OF_EVENTS = ("count", "any", "all", "xor")
FUNCTION_NAMES = (*OF_ONE_NUMBER, *OF_NUMBERS, *OF_EVENTS)


def apply(name: str, arguments: Sequence[Fraction]) -> Fraction:
    """Return the value of a function whose result is a number. The arguments of `count` are each 0 or 1."""
    if name in OF_ONE_NUMBER:
        return OF_ONE_NUMBER[name](arguments[0])
    if name == "min":
        return min(arguments)
    if name == "max":
        return max(arguments)
    return derived_from(arguments, sum(arguments, Fraction(0)))
