"""Arithmetic on fractions, with a limit on their size. Every fault is an `ArithmeticError`."""

import math
import operator
from fractions import Fraction

from bnet.notation import logarithm

MAX_DIGITS = 10_000
_LOG_OF_NEGLIGIBLE = -1_000_000 * math.log(10)
_OPERATIONS = {"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv}


def calculate(left: Fraction, symbol: str, right: Fraction, *, exact: bool = True) -> Fraction:
    """Return the result of one of + - * / ^. Unless it must be `exact`, a very long power is rounded."""
    if (symbol == "/" and right == 0) or (symbol == "^" and left == 0 and right < 0):
        raise ZeroDivisionError("division by zero")
    if symbol != "^":
        return Fraction(_OPERATIONS[symbol](left, right))
    if right.denominator != 1:
        raise ArithmeticError("an exponent must be a whole number")
    if right == 0:
        return Fraction(1)
    if left in (-1, 0, 1):
        # Only the parity of the exponent matters, however long it is.
        return left if right.numerator % 2 else abs(left)
    if abs(right) * Fraction(digit_count(left)) <= MAX_DIGITS:
        return left**right.numerator
    log_result = right * Fraction(logarithm(abs(left)))
    if exact or left < 0 or abs(log_result) > MAX_DIGITS * math.log(10):
        raise too_long()
    return exponential(float(log_result))


def exponential(log: float) -> Fraction:
    """Return `exp(log)` to the precision of a float, but over a far wider range."""
    if abs(log) < 700:
        return Fraction(math.exp(log))
    if log < _LOG_OF_NEGLIGIBLE:
        return Fraction(0)
    twos, remainder = divmod(min(log, -_LOG_OF_NEGLIGIBLE), math.log(2))
    return Fraction(math.exp(remainder)) * Fraction(2) ** int(twos)


def digit_count(value: Fraction) -> float:
    """Return about how many digits the longer of the numerator and the denominator has."""
    return math.log10(max(abs(value.numerator), value.denominator))


def too_long() -> OverflowError:
    """Return the error for a number that is past the limit."""
    return OverflowError(f"this number has more than {MAX_DIGITS:,} digits")
