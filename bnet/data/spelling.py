"""Recognises names, numbers and missing values in cells, however they are spelt."""

import math
import re
import unicodedata
from collections.abc import Iterable, Sequence
from datetime import datetime, time
from decimal import Decimal
from fractions import Fraction
from functools import cached_property

import numpy as np

from bnet.data.writing import FORMULA
from bnet.notation import decimal_text, printable

_MISSING_SPELLINGS = frozenset(["", "?", "na", "n/a", "#n/a", "nan", "null"])
# The types of pandas' NA and NaT and of NumPy's `masked`. They are known by name, so that neither has to be imported.
_GAP_TYPES = frozenset(["NoneType", "NAType", "NaTType", "MaskedConstant"])
_YES, _NO = ("true", "yes", "y", "t", "1"), ("false", "no", "n", "f", "0")
_TRUTH = dict.fromkeys(_YES, True) | dict.fromkeys(_NO, False)
# Anything that might be a number, whichever decimal mark it has. A date such as 31.01.2024 cannot be one.
_NUMBER = re.compile(r"(?![0-9]+\.[0-9]{1,2}\.[0-9]+$)[-+]?(?:[0-9][0-9.,]*|[.,][0-9]+)(?:[eE][-+]?[0-9]+)?%?")
# For each decimal mark, the numbers that use it. The other mark may group their thousands.
_NUMBER_WITH_MARK = {
    mark: re.compile(rf"[-+]?(?:[1-9][0-9]{{0,2}}(?:[{other}][0-9]{{3}})+|[0-9]*)(?:[{mark}][0-9]*)?(?:[eE].*|%)?")
    for mark, other in [(".", ","), (",", ".")]
}
# A space or apostrophe that groups thousands, or a space before a percent sign.
_DIGIT_SPACING = re.compile(r"(?<=[0-9])['’ ](?=[0-9]{3}(?![0-9]))|(?<=[0-9]) (?=%)")
# Numbers that may name a state. After a comma they have at most two decimals, so it cannot be grouping thousands.
_SHORT_DECIMAL = re.compile(r"-?(0|[1-9][0-9]{0,14})([.,][0-9]{1,2})?")
_NUMERIC_NAME = re.compile(r"[-+]?([0-9]{1,15}(\.[0-9]+|,[0-9]{1,2})?|\.[0-9]+)(e[-+][0-9]{1,2})?")
_FRACTION = re.compile(r"-?[0-9]{1,40}/[1-9][0-9]{0,39}")
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d([ t]\d\d:\d\d(:\d\d(\.\d{1,6}0*)?)?(z|[-+]\d\d:?\d\d)?)?", re.ASCII)
_INTERVAL = re.compile(r"([(\[]) ?([^,]+), ?([^,]+?) ?([)\]])")
# Stored classifiers may name an interval by the fields that Arrow keeps it in, which do not say which end is closed.
_INTERVAL_FIELDS = re.compile(r"\{'left': ([^,]+), 'right': ([^,]+)\}")
_MOST_DIGITS_OF_FLOAT32 = 9


def plain(text: str) -> str:
    """Return the text in a form for comparing: NFKC, case-folded, and without spare spaces or a formula guard."""
    folded = unicodedata.normalize("NFKC", unguarded(text)).casefold()
    return " ".join(folded.replace("\ufeff", "").split())


def tidy(text: str) -> str:
    """Return the text as the name of a variable or state: printable, without spare spaces or a formula guard."""
    return printable(" ".join(unguarded(text).split()))


def unguarded(text: str) -> str:
    """Remove the apostrophe that keeps a spreadsheet from running the text as a formula."""
    return text[1:] if text.startswith("'") and FORMULA.match(text) else text


def is_missing(text: str) -> bool:
    """Return whether the text stands for a missing value."""
    return plain(text) in _MISSING_SPELLINGS


def is_gap(cell: object) -> bool:
    """Return whether a value marks a gap: None, NaN, NaT, pandas' NA or NumPy's `masked`."""
    if isinstance(cell, float | np.floating):
        return math.isnan(cell)
    if isinstance(cell, np.datetime64 | np.timedelta64):
        return bool(np.isnat(cell))
    if isinstance(cell, Decimal):
        return cell.is_nan()
    return type(cell).__name__ in _GAP_TYPES


def cell_text(cell: object) -> str:
    """Return a value as it would be written in a CSV file. A float32 has the shortest digits that tell it apart."""
    if isinstance(cell, str):
        return cell
    if is_gap(cell):
        return ""
    if isinstance(cell, bool | np.bool_):
        return str(cell).lower()
    # A frame keeps whole numbers as floats once their column has a missing value.
    if isinstance(cell, float | np.floating) and cell.is_integer() and abs(float(cell)) < 1e15:
        return str(int(cell))
    return str(cell)


def state_names(texts: Iterable[str]) -> tuple[str, ...]:
    """Return the states that the texts name: numbers in numerical order, and then words in alphabetical order.

    Texts that differ only in letter case, spaces or trailing zeros are one state. A word keeps its first spelling.
    """
    numbers: set[float] = set()
    words: dict[str, str] = {}
    for text in texts:
        if _SHORT_DECIMAL.fullmatch(text.strip()):
            numbers.add(float(text.replace(",", ".")))
        else:
            words.setdefault(plain(text), tidy(text))
    return (*map(decimal_text, sorted(numbers)), *(words[key] for key in sorted(words)))


class Names:
    """Finds a name by its exact spelling or else, if only one fits, by a looser one."""

    def __init__(self, names: Sequence[str]) -> None:
        self._exact = {name: position for position, name in enumerate(names)}
        self._names = names

    def find(self, text: str) -> int | None:
        """Return the index of the name that the text spells, or None if there is none or it is ambiguous."""
        if text in self._exact:
            return self._exact[text]
        for lookup, key in zip(self._loose_lookups, _loose_keys(text), strict=False):
            if key in lookup:
                return lookup[key]
        if self._by_interval_fields and (interval := _INTERVAL.fullmatch(plain(text))):
            return self._by_interval_fields.get(_ends(interval[2], interval[3]))
        return None

    @cached_property
    def _by_interval_fields(self) -> dict[object, int]:
        """Return the index of each name such as `{'left': 0, 'right': 18}`, by its two ends."""
        matches = map(_INTERVAL_FIELDS.fullmatch, self._names)
        return {_ends(match[1], match[2]): index for index, match in enumerate(matches) if match}

    @cached_property
    def _loose_lookups(self) -> list[dict[object, int | None]]:
        """Return, for each of the `_loose_keys`, a map from key to index. A key that two names share maps to None."""
        lookups = []
        for keys in zip(*map(_loose_keys, self._names), strict=True):
            lookup: dict[object, int | None] = {}
            for index, key in enumerate(keys):
                if key not in (None, ""):
                    lookup[key] = None if key in lookup else index
            lookups.append(lookup)
        # The last lookup is by truth value. It serves only where the two states are yes and no in some spelling,
        # and not where they are initials or digits.
        are_two_words = len(self._names) == 2 and all(len(name) > 1 and plain(name).isalpha() for name in self._names)
        is_yes_or_no = are_two_words and len(lookups[-1]) == 2
        return lookups if is_yes_or_no else lookups[:-1]


def _loose_keys(text: str) -> tuple[object, ...]:
    """Return ever looser keys for a text, ending with its `_value` and its truth value, or None for those."""
    simple = plain(text)
    unspaced = simple.replace("_", "").replace(" ", "")
    value = _value(simple)
    truth = bool(value) if value in (0, 1) else _TRUTH.get(simple)
    return tidy(text), simple, unspaced, value, truth


def _value(simple: str) -> object:
    """Return the number, date, time or interval that a `plain` text spells, or None."""
    signed = simple.replace("−", "-")
    if _NUMERIC_NAME.fullmatch(signed):
        return _named_number(signed)
    # Only a fraction in its lowest terms counts, so that the date 2/4 is not taken for 1/2.
    if _FRACTION.fullmatch(signed) and str(Fraction(signed)) == signed:
        return float(Fraction(signed))
    if _ISO_DATE.fullmatch(simple):
        return _named_moment(simple)
    if interval := _INTERVAL.fullmatch(simple):
        opening, left, right, closing = interval.groups()
        return opening, _ends(left, right), closing
    return None


def _named_number(simple: str) -> float:
    """Return the number. One with all the digits of a widened float, as 0.10000000149011612 has, is the short one."""
    value = float(simple.replace(",", "."))
    if value.is_integer() or len(simple) <= _MOST_DIGITS_OF_FLOAT32:
        return value
    with np.errstate(over="ignore"):
        exact = [narrow for narrow in (np.float16(value), np.float32(value)) if float(narrow) == value]
    return float(str(exact[0])) if exact else value


def _named_moment(simple: str) -> object:
    """Return the date and time, or at midnight the date alone, or None if the calendar has no such day."""
    try:
        moment = datetime.fromisoformat(simple.upper())
    except ValueError:
        return None
    return moment.date() if moment.time() == time() else moment


def _ends(left: str, right: str) -> tuple[object, ...]:
    """Return the ends of an interval: their values or, for such as `inf`, their texts."""
    return tuple(text if (value := _value(text)) is None else value for text in (left, right))


def numeral(text: str) -> str:
    """Return the text of a number without the spaces and apostrophes that group it, or "" if it is no number."""
    text = _DIGIT_SPACING.sub("", plain(text)).replace("−", "-")
    return text if _NUMBER.fullmatch(text) else ""


def decimal_marks(numerals: Iterable[str]) -> set[str]:
    """Return which of the point and the comma could be the decimal mark of all these numerals."""
    marks = set(_NUMBER_WITH_MARK)
    for text in numerals:
        marks = {mark for mark in marks if _NUMBER_WITH_MARK[mark].fullmatch(text)}
    return marks


def number(text: str, mark: str) -> float:
    """Return the value of a numeral, or NaN unless it is a finite number with this decimal mark."""
    if not _NUMBER_WITH_MARK[mark].fullmatch(text):
        return math.nan
    thousands_mark = "," if mark == "." else "."
    value = float(text.rstrip("%").replace(thousands_mark, "").replace(mark, "."))
    if not math.isfinite(value):
        return math.nan
    return value / 100 if text.endswith("%") else value
