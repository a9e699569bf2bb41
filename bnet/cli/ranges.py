"""Round, readable steps for a sweep from one number to another."""

import math
from collections.abc import Callable
from decimal import Decimal
from fractions import Fraction
from itertools import count

from bnet.notation import logarithm

_MOST_STEPS = 25
_ROUND_DIGITS = (1, 2, 5)
# Ends that are so many times apart get logarithmic steps.
_WIDE_RATIO = 1000
# Whole ends that are at least so far apart get whole steps.
_WIDE_FOR_WHOLE_STEPS = 4


def round_steps(first: Fraction, last: Fraction, allows: Callable[[Decimal], bool]) -> list[Decimal]:
    """Return the round numbers between two different ends, in order from the first.

    Between close whole ends the steps are fractions, unless the model `allows` none, as for the size of a plate.
    """
    low, high = sorted([first, last])
    are_whole = low.denominator == high.denominator == 1
    if low > 0 and high >= _WIDE_RATIO * low:
        steps = _logarithmic(low, high)
    else:
        steps = _even(low, high, whole=are_whole and high - low >= _WIDE_FOR_WHOLE_STEPS)
        if are_whole and high - low < _WIDE_FOR_WHOLE_STEPS and not allows(steps[0]):
            steps = _even(low, high, whole=True)
    return steps if first < last else steps[::-1]


def _even(low: Fraction, high: Fraction, *, whole: bool) -> list[Decimal]:
    """Return the multiples of the smallest round step that gives few enough."""
    finest = max((high - low) / _MOST_STEPS, Fraction(whole))
    sizes = ((digit, power) for power in count(_decade(finest) - 1) for digit in _ROUND_DIGITS)
    digit, power = next(size for size in sizes if Fraction(_decimal(*size)) >= finest)
    step = Fraction(_decimal(digit, power))
    multiples = range(math.floor(low / step) + 1, math.ceil(high / step))
    return [_decimal(multiple * digit, power) for multiple in multiples]


def _logarithmic(low: Fraction, high: Fraction) -> list[Decimal]:
    """Return 1, 2 and 5 times each power of ten or, where those are too many, only some of the powers."""
    powers = range(_decade(low) - 1, _decade(high) + 2)
    decades = len(powers) - 3
    digits = _ROUND_DIGITS if decades * len(_ROUND_DIGITS) <= _MOST_STEPS else (1,)
    stride = math.ceil(decades / _MOST_STEPS)
    numbers = [_decimal(digit, power) for power in powers if power % stride == 0 for digit in digits]
    return [number for number in numbers if low < Fraction(number) < high]


def _decade(number: Fraction) -> int:
    """Return the power of ten of a number's first digit, give or take rounding."""
    return math.floor(logarithm(number) / math.log(10))


def _decimal(digits: int, power: int) -> Decimal:
    """Return `digits` times a power of ten, in the form that prints best."""
    while digits % 10 == 0 and power < 0:
        digits, power = digits // 10, power + 1
    return Decimal(digits * 10**power) if 0 <= power < 9 else Decimal(f"{Decimal(digits)}e{power}")
