"""Floats that stand for decimals, as readings and the numbers of a model do, and the rounding of their arithmetic."""

import numpy as np

from bnet.arrays import Array

# Numbers that differ by no more than this share of their size are equal but for rounding.
_TIE = 1e-14
# A few operations move a result by no more than this share of their largest term.
_ROUNDING = 4 * np.finfo(float).eps
_TRUSTED_DIGITS = 14


def are_tied(left: Array, right: Array) -> Array:
    """Return whether two arrays of numbers are equal but for rounding, as 0.1 + 0.2 and 0.3 are."""
    with np.errstate(invalid="ignore"):
        return np.asarray((left == right) | (abs(left - right) < _TIE * np.minimum(abs(left), abs(right))))


def nearest_decimals(results: Array, magnitudes: Array) -> Array:
    """Return the results of sums whose terms had these magnitudes, each as a shorter decimal if it rounds to one.

    So 1000.3 - 1000.1 becomes 0.2, where floats make it 0.19999999999993.
    """
    with np.errstate(all="ignore"):
        scales = 10 ** (_TRUSTED_DIGITS - 1 - np.floor(np.log10(magnitudes)))
        rounded = np.round(results * scales) / scales + 0.0
        return np.where(abs(rounded - results) <= _ROUNDING * magnitudes, rounded, results)
