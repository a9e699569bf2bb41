"""Derivatives as the limits of difference quotients, with a bound on their error, or None where there is no limit."""

import math
from collections.abc import Callable, Iterator
from fractions import Fraction
from typing import NamedTuple

_TOLERANCE = 1e-7
# Where a constant is so small that rounding hides its steps, they are taken again on these scales.
_LARGER_SCALES = (1, 2**30)
# Steps in fractions can be so small that no error of theirs reaches a float.
_STEPS_IN_FRACTIONS = (Fraction(1, 10**20), Fraction(1, 10**26), Fraction(1, 10**40))
_STEPS_IN_FLOATS = tuple(Fraction(1, 16**power) for power in range(2, 26))


class Slope(NamedTuple):
    """A derivative or a difference quotient, and a bound on its error."""

    value: float = 0
    error: float = 0

    def plus(self, other: "Slope") -> "Slope":
        return Slope(self.value + other.value, self.error + other.error)

    def times(self, other: "Slope") -> "Slope":
        error = abs(self.value) * other.error + self.error * (abs(other.value) + other.error)
        return Slope(self.value * other.value, error)


class Step(NamedTuple):
    """A step that any constant can take: a `share` of its own size or, if that is larger, of the `least_size`."""

    share: Fraction
    least_size: int

    def size(self, value: Fraction) -> Fraction:
        """Return the step for a constant. It is a power of two times the share, so that fractions stay short."""
        if abs(value) <= self.least_size or value == 0:
            return self.share * (self.least_size or 1)
        return self.share * Fraction(2) ** (abs(value.numerator).bit_length() - value.denominator.bit_length())


# It returns the change over a step divided by the step, or None if the function is not defined there.
Quotient = Callable[[Step], Slope | None]


class _Estimate(NamedTuple):
    """The mean of the quotients on the two sides of a point and their `gap`, or the quotient on the only side."""

    slope: Slope
    gap: float | None


def derivative(quotient: Quotient, value: Fraction, *, in_floats: bool = False) -> Slope | None:
    """Return the derivative of a function at a value, or None at a jump or a corner, or if it is infinite.

    At the edge of the function's domain, it is the derivative from the inside.
    """
    shares = _STEPS_IN_FLOATS if in_floats else _STEPS_IN_FRACTIONS
    best = _limit(_estimates(quotient, [Step(share, 0) for share in shares]))
    for scale in _LARGER_SCALES:
        if best is None or best.error <= 10 * _TOLERANCE * abs(best.value):
            break
        if scale > (abs(value) or 1):
            other = _limit(_estimates(quotient, [Step(share, scale) for share in shares]))
            if other and other.error < best.error and abs(other.value - best.value) <= other.error + best.error:
                best = other
    return best


def _estimates(quotient: Quotient, steps: list[Step]) -> Iterator[_Estimate]:
    for step in steps:
        sides = [quotient(step), quotient(step._replace(share=-step.share))]
        match [side for side in sides if side is not None]:
            case [right, left]:
                mean = Slope((right.value + left.value) / 2, max(right.error, left.error))
                yield _Estimate(mean, abs(right.value - left.value))
            case [only]:
                yield _Estimate(only, None)


def _limit(estimates: Iterator[_Estimate]) -> Slope | None:
    """Return the first estimate that agrees with the one before it, or 0 if they shrink without end."""
    previous, is_vanishing = next(estimates, None), False
    for current in estimates:
        assert previous
        (value, rounding), (earlier, earlier_rounding) = current.slope, previous.slope
        if not math.isfinite(value + rounding):
            return None
        allowed = _TOLERANCE * abs(value) + rounding + earlier_rounding
        # On a smooth curve, the two sides draw together as the step shrinks.
        is_smooth = current.gap is None or current.gap <= (previous.gap or 0) / 2 + 2 * allowed
        if abs(value - earlier) <= allowed:
            if is_smooth:
                return Slope(value, abs(value - earlier) + rounding)
            if previous.gap is not None:
                return None
        previous, is_vanishing = current, is_smooth and abs(value) <= abs(earlier) / 2
    return Slope() if is_vanishing else None
