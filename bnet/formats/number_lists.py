"""Reads and writes the numbers of a table, as a list with white space between them."""

import re
from collections.abc import Iterator, Sequence

import numpy as np

from bnet.arrays import Array
from bnet.cpds.categorical import SMALLEST_PROBABILITY
from bnet.diagnostics import SourceError, Span
from bnet.notation import counted

# An exponent of -310 or less, which `float` may silently round to 0.
_UNDERFLOWING_EXPONENT = re.compile(r"-(?<=[0-9.][eE]-)0*+(?:3[1-9][0-9]|[4-9][0-9]{2}|[1-9][0-9]{3})")


def numbers(text: str, count: int, span: Span, name: str) -> Array:
    """Parse exactly `count` numbers, separated by white space, for the CPT of the variable `name`."""
    words = text.split()
    if len(words) != count:
        raise SourceError(span, f"expected {counted(count, 'number')} here, not {len(words):,}, for '{name}'")
    try:
        return floats(words, text)
    except ValueError as error:
        raise SourceError(span, f"the table of '{name}' has {error}") from None


def floats(words: Sequence[str], text: str) -> Array:
    """Convert `words` to floats, or raise ValueError. They come from `text`, which is quicker to search."""
    if _UNDERFLOWING_EXPONENT.search(text):
        raise ValueError(f"a probability under {SMALLEST_PROBABILITY}")
    try:
        return np.fromiter(map(float, words), float, len(words))
    except ValueError:
        raise ValueError(_describe_non_number(words)) from None


def _describe_non_number(words: Sequence[str]) -> str:
    for word in words:
        try:
            float(word)
        except ValueError:
            break
    hint = "; write decimals with a point, and spaces between numbers" if "," in word else ""
    return f"'{word[:40]}', which is not a number{hint}"


def row_texts(rows: Array, separator: str = " ") -> Iterator[str]:
    """Yield each row of a matrix as text that reads back as the same floats."""
    without_negative_zeros = rows + 0.0
    return (separator.join(map(repr, row)) for row in without_negative_zeros.tolist())
