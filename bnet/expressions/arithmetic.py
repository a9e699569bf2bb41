"""Arithmetic on fractions, with a limit on their size. Every fault is an `ArithmeticError`."""

import decimal
import math
import operator
from collections.abc import Callable, Iterable, Mapping
from decimal import Decimal
from fractions import Fraction
from typing import Any

from bnet.notation import as_float, decimal_text, fraction_text, logarithm, number_text

MAX_DIGITS = 10_000
# So many digits of an irrational number are kept, so that its distance from 1 or from a neighbour has enough too.
INEXACT_DIGITS = 60
# Inexact numbers count as equal if they agree to so many digits.
TRUSTED_DIGITS = 40
LARGEST_LOG = MAX_DIGITS * math.log(10)
_LOG_OF_NEGLIGIBLE = -1_000_000 * math.log(10)

OPERATIONS: Mapping[str, Callable[[Any, Any], Any]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
}
RELATIONS: Mapping[str, Callable[[Any, Any], Any]] = {
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
# The relation that says the same with its sides exchanged.
MIRRORED = {"==": "==", "!=": "!=", "<": ">", "<=": ">=", ">": "<", ">=": "<="}


class Inexact(Fraction):
    """A close approximation of a number that is irrational, or too long to keep.

    Python's operators return plain fractions, so arithmetic that must keep the mark goes through `calculate`.
    """

    __slots__ = ()


def is_inexact(*values: object) -> bool:
    """Return whether any of the values is only an approximation."""
    return any(isinstance(value, Inexact) for value in values)


def derived_from(operands: Iterable[Fraction], result: Fraction) -> Fraction:
    """Return a result, marked as inexact if one of its operands is."""
    return Inexact(result) if is_inexact(*operands) else result


def calculate(left: Fraction, symbol: str, right: Fraction) -> Fraction:
    """Return the result of one of + - * / ^."""
    if (symbol == "/" and right == 0) or (symbol == "^" and left == 0 and right < 0):
        raise ZeroDivisionError("division by zero")
    if symbol == "^":
        return derived_from([left, right], _power(left, right))
    if symbol in "+-" and is_inexact(left, right) and _cancel(left, right if symbol == "-" else -right):
        return Inexact(0)
    return derived_from([left, right], Fraction(OPERATIONS[symbol](left, right)))


def calculate_within_limit(left: Fraction, symbol: str, right: Fraction) -> Fraction:
    """Return the result of `calculate`, unless it has more than `MAX_DIGITS`."""
    value = calculate(left, symbol, right)
    if digit_count(value) <= MAX_DIGITS:
        return value
    if isinstance(value, Inexact) and abs(logarithm(abs(value))) <= LARGEST_LOG:
        return approximately(operator.pos, value)
    raise too_long()


def compare(left: Fraction, relation: str, right: Fraction) -> bool:
    """Return whether one of == != < <= > >= holds. An inexact number equals any that it cannot be told from."""
    if is_inexact(left, right) and abs(left - right) * 10**TRUSTED_DIGITS <= abs(left):
        right = left
    return bool(RELATIONS[relation](left, right))


def ascending(values: Iterable[Fraction]) -> list[Fraction]:
    """Return numbers in ascending order. Their floats settle most comparisons, which are slow for long fractions."""
    return sorted(values, key=lambda value: (as_float(value), value))


def approximately(function: Callable[..., Decimal], *arguments: Fraction, digits: int = INEXACT_DIGITS) -> Inexact:
    """Return a function of long decimals, applied to fractions."""
    with decimal.localcontext(decimal.Context(prec=digits)):
        decimals = [Decimal(argument.numerator) / argument.denominator for argument in arguments]
        return Inexact(function(*decimals))


def leading_zeros(value: Fraction) -> int:
    """Return about how many zeros follow the point before a number's first digit."""
    if value == 0 or abs(value) >= 1:
        return 0
    return int(-logarithm(abs(value)) / math.log(10))


def _cancel(left: Fraction, right: Fraction) -> bool:
    """Return whether the difference of two approximations is only their errors. That from 1 keeps all its digits."""
    return 1 not in (abs(left), abs(right)) and compare(Inexact(left), "==", right)


def _power(base: Fraction, exponent: Fraction) -> Fraction:
    if exponent == 0:
        return Fraction(1)
    if base < 0 and exponent.denominator != 1:
        raise ArithmeticError("a negative number has no power but a whole one")
    if base in (-1, 0, 1):
        # Only the parity of the exponent matters, however long it is.
        return base if exponent.numerator % 2 else abs(base)
    root = _exact_root(base, exponent.denominator)
    if root is not None and abs(exponent.numerator) * Fraction(digit_count(root)) <= MAX_DIGITS:
        return root**exponent.numerator
    distance_from_one = abs(base) - 1
    # Close to 1, the logarithm is this distance, which may be too small for a float.
    log_base = distance_from_one if abs(distance_from_one) < 1e-20 else Fraction(logarithm(abs(base)))
    if abs(exponent * log_base) > LARGEST_LOG or leading_zeros(distance_from_one) > 10 * INEXACT_DIGITS:
        raise too_long()
    digits = INEXACT_DIGITS + leading_zeros(distance_from_one)
    if exponent == Fraction(1, 2):
        return approximately(Decimal.sqrt, base, digits=digits)  # It is far quicker than a power.
    return approximately(operator.pow, base, exponent, digits=digits)


def _exact_root(value: Fraction, degree: int) -> Fraction | None:
    """Return a root of a positive number, or of any for the degree 1, if that root is rational."""
    if degree == 1:
        return value
    roots = [_whole_root(part, degree) for part in value.as_integer_ratio()]
    if roots[0] is None or roots[1] is None:
        return None
    return Fraction(roots[0], roots[1])


def _whole_root(value: int, degree: int) -> int | None:
    """Return a root of a positive whole number if it is whole too, by Newton's method from above."""
    if degree >= value.bit_length():
        return 1 if value == 1 else None
    whole_bits, rest = divmod(math.log2(value) / degree, 1)
    root = (math.ceil(2 ** (rest + 30) * (1 + 1e-9)) << int(whole_bits) >> 30) + 1
    while (lower := ((degree - 1) * root + value // root ** (degree - 1)) // degree) < root:
        root = lower
    return root if root**degree == value else None


def exponential(log: float) -> Fraction:
    """Return `exp(log)` to the precision of a float, but over a far wider range."""
    if abs(log) < 700:
        return Fraction(math.exp(log))
    if log < _LOG_OF_NEGLIGIBLE:
        return Fraction(0)
    twos, remainder = divmod(min(log, -_LOG_OF_NEGLIGIBLE), math.log(2))
    return Fraction(math.exp(remainder)) * Fraction(2) ** int(twos)


def exact_text(value: Fraction) -> str:
    """Return a number as a decimal if there is a short one or it is inexact, and else as a fraction."""
    is_within_floats = value == 0 or 1e-307 < abs(value) < 1e308
    if is_within_floats and (is_inexact(value) or Fraction(repr(float(value))) == value):
        return decimal_text(float(value))
    return fraction_text(value)


def value_text(value: Fraction, exact: bool) -> str:
    """Return the value as a fraction if that is asked for and it is exact, and otherwise rounded."""
    return fraction_text(value) if exact and not is_inexact(value) else number_text(value)


def digit_count(value: Fraction) -> float:
    """Return about how many digits the longer of the numerator and the denominator has."""
    return math.log10(max(abs(value.numerator), value.denominator))


def too_long() -> OverflowError:
    """Return the error for a number that is past the limit."""
    return OverflowError(f"this number has more than {MAX_DIGITS:,} digits")
