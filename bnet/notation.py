"""Formats names, probabilities and sizes for people to read."""

import math
import re
import unicodedata
from collections.abc import Iterable, Sequence
from decimal import Decimal
from fractions import Fraction
from itertools import compress, zip_longest

Number = float | Fraction

CONTROL_CHARACTER = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff\ufffe\uffff]")
BYTE_UNITS = ("B", "kB", "MB", "GB", "TB", "PB")
# A probability that was computed in floats may be off by this much.
ROUNDING_ERROR = Fraction(1, 10**14)
_BARE_NAME = re.compile(r"[^\W\d]\w*(\.\w+)*|[0-9]+")
_NEEDS_QUOTES = frozenset({"not", "i", "leak"})
_SMALL = Fraction(1, 10_000)
_FLOAT_BITS, _LONG_BITS = 53, 20_000


def spell(name: str) -> str:
    """Return a name as the language writes it, in quotes if it needs them."""
    return name if _BARE_NAME.fullmatch(name) and name not in _NEEDS_QUOTES else quoted(name)


def quoted(text: str) -> str:
    """Return the text in double quotes, with its quotes and backslashes escaped."""
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"') + '"'


def printable(text: str) -> str:
    """Replace each control character by one harmless character, so that the text cannot steer a terminal."""
    return CONTROL_CHARACTER.sub("\ufffd", text.replace("\t", " "))


def multiline(text: str) -> str:
    """Return the text made `printable`, but with its line breaks kept."""
    return "\n".join(map(printable, text.replace("\r\n", "\n").split("\n")))


def display_width(text: str) -> int:
    """Return the number of terminal columns that the text takes up."""
    if text.isascii():
        return len(text)
    width = 0
    for character in text:
        if not unicodedata.combining(character):
            is_wide = unicodedata.east_asian_width(character) in ("W", "F")
            width += 2 if is_wide else 1
    return width


def columns(rows: Sequence[Sequence[str]], gap: str = "  ") -> list[str]:
    """Return a line for each row, with the cells aligned in columns and `gap` between them."""
    widths = [max(map(display_width, column)) for column in zip_longest(*rows, fillvalue="")]
    lines = []
    for row in rows:
        padded = [cell + " " * (width - display_width(cell)) for cell, width in zip(row, widths, strict=False)]
        lines.append(gap.join(padded).rstrip())
    return lines


def options_text(options: Sequence[str], is_chosen: Iterable[object]) -> str:
    """Return the best option of a decision or, if several tie, all of them, as in "wait or repair"."""
    return " or ".join(compress(options, is_chosen))


def listing(items: Iterable[str], limit: int = 8) -> str:
    """Join up to `limit` items with commas, and say how many more there are."""
    items = list(items)
    shown = ", ".join(items[:limit])
    return shown if len(items) <= limit else f"{shown} and {len(items) - limit:,} more"


def counted(count: int, noun: str) -> str:
    """Return a count with its noun, as in "1 row" and "2,000 rows"."""
    return f"{count:,} {noun}" + ("" if count == 1 else "s")


def logarithm(value: Number) -> float:
    """Return the natural logarithm, accurately near 1 and for fractions beyond the range of floats."""
    if value == 0:
        return -math.inf
    if 0.5 < value < 2:
        return math.log1p(value - 1)
    if isinstance(value, Fraction) and not 1e-300 < value < 1e300:
        return math.log(value.numerator) - math.log(value.denominator)
    return math.log(value)


def decimal_text(value: float) -> str:
    """Return the shortest text that reads back as the same float."""
    # Adding 0.0 turns -0.0 into 0.0.
    return repr(float(value) + 0.0).removesuffix(".0").replace("e+", "e")


def percent_text(share: float) -> str:
    """Return a share as a percentage with at most two decimals, as in "87.5%"."""
    return decimal_text(round(100 * share, 2)) + "%"


def fraction_text(value: Fraction) -> str:
    """Return the fraction in full, as in "3/8", or as a whole number if it is one."""
    # Decimal writes integers of any length, which str refuses to.
    numerator, denominator = Decimal(value.numerator), Decimal(value.denominator)
    return f"{numerator}" if denominator == 1 else f"{numerator}/{denominator}"


def number_text(value: Number) -> str:
    """Round to four significant digits, or to three with an exponent.

    Only 0 and 1 themselves print as 0 and 1. A value close to 1 prints as its distance from it, as in "1 - 4e-5",
    unless it is a float and that distance is mere rounding.
    """
    if not isinstance(value, Fraction):
        value = without_rounding(Fraction(value))
    if value < 0:
        return "-" + number_text(-value)
    if 0 < 1 - value < _SMALL:
        return "1 - " + _scientific(1 - value)
    if 0 < value - 1 < 5 * _SMALL:
        return "1 + " + _scientific(value - 1)
    if 0 < value < _SMALL or value >= 10**9:
        return _scientific(value)
    return f"{float(value):,.0f}" if value >= 1000 else f"{float(value):.4g}"


def without_rounding(value: Fraction) -> Fraction:
    """Return 1 for a product or ratio of floats that only their rounding sets apart from 1, and otherwise the value."""
    return Fraction(1) if abs(value - 1) <= ROUNDING_ERROR else value


class Measured(Fraction):
    """The mean or a quantile of a continuous quantity, with the `deviation` that says how many digits to print."""

    __slots__ = ("deviation",)
    deviation: float

    def __new__(cls, value: Number, deviation: float = 0) -> "Measured":
        measured = super().__new__(cls, value)
        measured.deviation = deviation
        return measured


def part_names(name: str, dimensions: int) -> list[str]:
    """Return a name for each number of a vector, or just the name if there are no dimensions."""
    return [f"{name}[{part}]" for part in range(dimensions)] or [name]


def measured_text(value: float, scale: float) -> str:
    """Round a number at the fourth digit of a `scale`, such as its standard deviation. A scale of 0 keeps twelve."""
    if not scale:
        return f"{value + 0.0:.12g}"
    places = 3 - math.floor(math.log10(scale))
    rounded = round(value, places) + 0.0
    digits = places + 1 + math.floor(math.log10(abs(rounded) or scale))
    whole_digits = 9 if 1 <= abs(rounded) < 1e9 else 1
    return f"{rounded:.{min(max(digits, whole_digits), 16)}g}"


def as_float(value: Fraction) -> float:
    """Return the nearest float, which is infinite if the value is beyond the range of floats."""
    try:
        return float(value)
    except OverflowError:
        return math.inf if value > 0 else -math.inf


def as_fractions(probabilities: Iterable[Number]) -> list[Fraction]:
    """Normalise to fractions that sum to 1, so that a nearly certain state keeps its distance from 1."""
    weights = [Fraction(probability) for probability in probabilities]
    has_long_denominator = any(weight.denominator.bit_length() > _LONG_BITS for weight in weights)
    if has_long_denominator and all(weight.numerator.bit_length() <= _FLOAT_BITS for weight in weights):
        return _normalised_to_float_precision(weights)
    total = sum(weights)
    return [weight / total for weight in weights]


def bytes_text(count: int) -> str:
    """Return a size in decimal units, to three digits, as in "1.25 GB"."""
    for power, unit in enumerate(BYTE_UNITS):
        if count < 999.5 * 1000**power:
            return f"{count / 1000**power:.3g} {unit}"
    return _scientific(Fraction(count)) + " bytes"


def _normalised_to_float_precision(weights: list[Fraction]) -> list[Fraction]:
    """Normalise rounded probabilities that are so far apart in size that their exact sum would take many seconds."""
    total = Fraction(math.fsum(weights))
    shares = [weight / total for weight in weights]
    largest = shares.index(max(shares))
    others = shares[:largest] + shares[largest + 1 :]
    negligible = max(others) / 4**_FLOAT_BITS
    shares[largest] = Fraction(1) - sum(share for share in others if share > negligible)
    return shares


def _scientific(value: Fraction) -> str:
    """Return a positive value of any magnitude to three digits with an exponent, as in "8.77e-19"."""
    exponent, remainder = divmod(logarithm(value) / math.log(10), 1)
    mantissa = round(10**remainder, 2)
    if mantissa >= 10:
        mantissa = 1
        exponent += 1
    return f"{mantissa:g}e{int(exponent)}"


def lagged_text(plate: str, letter: str, lag: int) -> str:
    """Return the member of a plate at or before a running index, such as `X[t]` or `X[t-1]`."""
    return f"{plate}[{letter}-{lag}]" if lag else f"{plate}[{letter}]"


def heading_text(child: str, parents: Sequence[str]) -> str:
    """Return `P(child | parents)`, from names that are already spelt."""
    return f"P({child} | {', '.join(parents)})" if parents else f"P({child})"
