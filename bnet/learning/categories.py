"""The states that a column gives a variable, and whether its values are categories at all.

`counts` says how often each text occurs in the column, without the missing values.
"""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from itertools import takewhile

import numpy as np

from bnet.arrays import Array
from bnet.data import spelling
from bnet.errors import warn
from bnet.notation import listing

# Up to so many different numbers in a column are taken for categories.
MAX_NUMBERED_STATES = 10
# So are up to so many that count from 0 or 1, such as the days of a month.
MAX_CODES = 31
# In a column with fewer cells, even values that all differ may be categories.
FEWEST_IN_AN_IDENTIFIER = 5
# In a shorter text, such as `Aa` or `mW`, letter case often has a meaning.
_SHORTEST_WORD = 4
# Such as `id`, `user_id` and `userId`.
IDENTIFIER_TITLE = re.compile(r"(^|[\W_])(?i:id)$|[a-z]I[dD]$")
_YES_AND_NO = frozenset(["true", "false", "yes", "no"])


def text_counts(
    texts: Sequence[str], codes: Array, is_gap: Callable[[str], bool] = spelling.is_missing
) -> Counter[str]:
    """Return the counts of a column that is dictionary-encoded, as by `distinct`."""
    # The code -1 stands for the last text, which is empty.
    occurrences = np.bincount(codes.astype(np.intp) + 1, minlength=len(texts))[1:]
    counts: Counter[str] = Counter()
    for text, count in zip(texts, occurrences.tolist(), strict=False):
        if count and not is_gap(text):
            counts[text] += count
    return counts


def new_states(texts: Sequence[str], known: Sequence[str] = ()) -> tuple[str, ...]:
    """Return the states that the texts add to the known ones, each under its first spelling.

    Letter case is ignored, unless nothing else tells the values apart, as with the genotypes `AA`, `Aa` and `aa`.
    """
    names = spelling.Names(known)
    values = [*known, *texts]
    word = spelling.plain(values[0]) if values else ""
    is_cased = word != word.upper() and word not in _YES_AND_NO
    if is_cased and all(spelling.plain(text) == word for text in values):
        return tuple(sorted({_spelt(text) for text in texts} - {_spelt(state) for state in known}))
    return spelling.state_names(text for text in texts if names.find(text) is None)


def merged_spellings(counts: Counter[str], states: Sequence[str]) -> list[list[str]]:
    """Return each set of spellings that are read as one state, and might have been meant as several."""
    names = spelling.Names(states)
    by_state: dict[int, Counter[str]] = {}
    for text in sorted(counts.keys() - set(states)):
        position = names.find(text)
        if position is None:
            continue
        state = states[position]
        # Other matches are by value, as those of numbers and dates are.
        if _letters(text) == _letters(state):
            by_state.setdefault(position, Counter({_spelt(state): counts[state]}))[_spelt(text)] += counts[text]
    return [list(spellings) for spellings in by_state.values() if not are_one_word(spellings)]


def warn_of_merged_spellings(merged: Mapping[str, Sequence[Sequence[str]]]) -> None:
    """Warn once of what `merged_spellings` found, by the name of the column."""
    texts = [
        " = ".join(f"'{text}'" for text in spellings) + f" in '{name}'"
        for name, sets in merged.items()
        for spellings in sets
    ]
    if texts:
        warn(
            f"these spellings are read as one state: {listing(texts, 5)}; to keep them apart, give them names that "
            "differ in more than letter case and spacing, and otherwise spell them alike"
        )


def mostly_differ(counts: Counter[str]) -> bool:
    """Return whether most cells have a value that no other cell has."""
    return 2 * sum(count == 1 for count in counts.values()) > counts.total()


def is_like_an_identifier(counts: Counter[str]) -> bool:
    """Return whether too few of the values repeat for a classifier to learn from them."""
    return counts.total() >= FEWEST_IN_AN_IDENTIFIER and mostly_differ(counts)


def are_measurements(counts: Counter[str]) -> bool:
    """Return whether the values are numbers that are too many, or repeat too seldom, to be categories."""
    if len(counts) < 3 or (len(counts) <= MAX_NUMBERED_STATES and not mostly_differ(counts)):
        return False
    numerals = list(takewhile(bool, map(spelling.numeral, counts)))
    if len(numerals) < len(counts):
        return False
    mark = "," if spelling.decimal_marks(numerals) == {","} else "."
    numbers = {spelling.number(numeral, mark) for numeral in numerals}
    if any(map(math.isnan, numbers)):
        return False
    first = min(numbers)
    are_consecutive = first.is_integer() and numbers == {first + step for step in range(len(numbers))}
    most_codes = MAX_CODES if first in (0, 1) else MAX_NUMBERED_STATES
    return not (are_consecutive and len(numbers) <= most_codes)


def is_numeric_but_for_mistakes(counts: Counter[str], state_count: int) -> bool:
    """Return whether the column holds measurements, with a few words among them."""
    has_decimals = any(re.search("[0-9][.,][0-9]", text) for text in counts)
    if state_count <= MAX_NUMBERED_STATES and not has_decimals:
        return False
    word_counts = [count for text, count in counts.items() if not spelling.numeral(text)]
    cell_count = counts.total()
    return are_mostly_numbers(cell_count - sum(word_counts), cell_count, len(word_counts))


def are_mostly_numbers(number_count: int, cell_count: int, different_words: int) -> bool:
    """Return whether so many of a column's cells are numbers that the words in the others must be mistakes."""
    required_share = 0.5 if different_words < 3 else 0.95
    return number_count > required_share * cell_count


def _letters(text: str) -> str:
    return spelling.plain(text).replace("_", "").replace(" ", "")


def _spelt(text: str) -> str:
    """Return the text without the differences that cannot be seen."""
    return unicodedata.normalize("NFC", spelling.tidy(text))


def are_one_word(spellings: Counter[str]) -> bool:
    """Return whether spellings plainly mean the same: they are of yes or no, or a word with stray capitals."""
    words = {text.lower() for text in spellings}
    if len(spellings) == 1 or words <= _YES_AND_NO:
        return True
    word = min(words)
    is_word = len(words) == 1 and len(word) >= _SHORTEST_WORD
    has_usual_capitals = spellings.keys() <= {word, word.capitalize(), word.title(), word.upper()}
    are_stray = all(count == 1 for _, count in spellings.most_common()[1:])
    return is_word and has_usual_capitals and are_stray
