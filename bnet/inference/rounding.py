"""Arithmetic on probabilities that came from floats, with a running error bound that tells rounding from a finding."""

from collections.abc import Sequence
from contextlib import suppress
from fractions import Fraction
from typing import NamedTuple

from bnet.expressions import functions
from bnet.expressions.arithmetic import calculate
from bnet.notation import ROUNDING_ERROR, logarithm

# A probability near 0 or 1 keeps its distance from them to within this share.
_RELATIVE_ERROR = Fraction(1, 10**12)
# A number that is this many times its error has enough right digits to be printed.
ENOUGH_DIGITS = 10**4
# The bound is cautious, so a number is doubted only if it is under this many times its error.
_DOUBTFUL_DIGITS = 100
# An error of this size cannot hide a distance from 0 or 1 that a reader would expect to see.
_NEGLIGIBLE_ERROR = ENOUGH_DIGITS * ROUNDING_ERROR


class Rounded(NamedTuple):
    """A number, and a bound on how far rounding may have moved it."""

    value: Fraction
    error: Fraction = Fraction(0)

    @classmethod
    def probability(cls, value: Fraction) -> "Rounded":
        """Return a probability that exact inference has computed in floats."""
        return cls(value, min(ROUNDING_ERROR, min(value, 1 - value) * _RELATIVE_ERROR))

    @classmethod
    def function(cls, name: str, arguments: Sequence["Rounded"]) -> "Rounded":
        """Return the value of a function, with the most that moving its arguments by their errors changes it."""
        value = functions.apply(name, [argument.value for argument in arguments])
        error = Fraction(0)
        for sign in 1, -1:
            with suppress(ArithmeticError):
                moved = functions.apply(name, [argument.value + sign * argument.error for argument in arguments])
                error = max(error, abs(moved - value))
        return cls(value, error)

    def combined(self, symbol: str, other: "Rounded") -> "Rounded":
        """Return the result of one of + - * / ^, with its error to first order."""
        value = calculate(self.value, symbol, other.value)
        if symbol == "*":
            error = abs(other.value) * self.error + abs(self.value) * other.error
        elif symbol == "/":
            error = (self.error + abs(value) * other.error) / abs(other.value)
        elif symbol == "^":
            error = abs(other.value * value / self.value) * self.error if self.value else self.error
            if self.value > 0:
                error += abs(value * Fraction(logarithm(self.value))) * other.error
        else:
            error = self.error + other.error
        return Rounded(value, error)

    @property
    def has_cancelled(self) -> bool:
        """Whether the digits that would be printed, of the number or of its distance from 1, are mostly rounding."""
        return min(abs(self.value), abs(abs(self.value) - 1)) < ENOUGH_DIGITS * self.error

    @property
    def is_doubtful(self) -> bool:
        """Whether rounding may have changed the leading digits, or made 0 of a number that is not negligible."""
        if self.value == 0:
            return self.error > _NEGLIGIBLE_ERROR
        return abs(self.value) < _DOUBTFUL_DIGITS * self.error

    def settled(self) -> "Rounded":
        """Return -1, 0 or 1 if only a little rounding sets the number apart from that, and otherwise the number."""
        nearest = Fraction(max(-1, min(round(self.value), 1)))
        is_mere_rounding = abs(self.value - nearest) <= self.error <= _NEGLIGIBLE_ERROR
        return Rounded(nearest, self.error) if is_mere_rounding else self
