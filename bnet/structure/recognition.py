"""Recognises dates, and numbers with units, by a few of a column's values."""

import re
from collections.abc import Sequence
from datetime import date

from bnet.structure.summaries import Numbers

_MONTH = "(jan|feb|m[aä]r|apr|ma[iy]|jun|jul|aug|sep|o[ck]t|nov|de[cz])[a-z]{0,6}[.]?"
_DAY, _YEAR = "[0-3]?[0-9](st|nd|rd|th|[.])?", "((1[89]|2[01])[0-9]{2})"
_TIME = "[0-9]{1,2}:[0-9]{2}(:[0-9]{2}([.,][0-9]+)?)? ?([ap]m)? ?(z|[a-z]{2,3}t|utc)? ?([-+][0-9:]{1,5})?"
_DATES = [
    f"{_YEAR}[-/.][01]?[0-9]([-/.][0-3]?[0-9])?",
    f"[0-3]?[0-9][-/.] ?[0-3]?[0-9][-/.] ?({_YEAR}|[0-9]{{2}})",
    f"([a-z]+,? )?{_DAY}[- ]?{_MONTH}[- ,]*({_YEAR}|[0-9]{{2}})",
    f"{_MONTH}-[0-9]{{2}}",
    f"{_YEAR}年[01]?[0-9]月([0-3]?[0-9]日)?",
    f"([a-z]+,? )?{_MONTH}[- ]({_DAY},? )?{_YEAR}",
]
_DATE_OR_TIME = re.compile(f"({'|'.join(_DATES)})(,?[ t]{_TIME})?|{_TIME}")
_WITH_UNIT = re.compile(r"-?([$€£¥₹]|usd|eur|gbp|chf)? ?-?[0-9][0-9.,' ]*? ?([^0-9.,' ][^0-9]{0,9})?")


def are_dates(words: Sequence[str]) -> bool:
    """Return whether nearly all of the texts are dates or times, in any usual spelling."""
    dates = sum(bool(_DATE_OR_TIME.fullmatch(word.strip().lower())) for word in words)
    return dates > 0.75 * len(words)


def are_numbered_dates(numbers: Numbers) -> bool:
    """Return whether the least and the greatest of some whole numbers are dates such as 20241231."""
    if not (numbers.are_whole and 1900_00_00 < numbers.least <= numbers.greatest < 2100_00_00):
        return False
    try:
        for number in numbers.least, numbers.greatest:
            date.fromisoformat(str(int(number)))
    except ValueError:
        return False
    return True


def have_one_unit(words: Sequence[str]) -> bool:
    """Return whether all the texts are numbers with the same currency or unit, as `$80` and `70 kg` are."""
    matches = [_WITH_UNIT.fullmatch(word.strip().lower()[:50]) for word in words]
    units = {match.groups() if match else None for match in matches}
    return len(units) == 1 and units.isdisjoint([None, (None, None)])
