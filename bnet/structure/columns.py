"""Decides which columns of a table become variables, and of what kind."""

import functools
import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from bnet.data import spelling
from bnet.errors import DataError
from bnet.learning import categories
from bnet.learning.categories import FEWEST_IN_AN_IDENTIFIER, IDENTIFIER_TITLE, MAX_CODES, MAX_NUMBERED_STATES
from bnet.learning.naive_bayes import BINNINGS, DEFAULT_BINS, bin_edges
from bnet.notation import counted, listing
from bnet.structure import recognition
from bnet.structure.summaries import DATES, MAX_STATES, Summary, is_number
from bnet.variables import BOOLEAN, Real, Variable

IGNORED = "ignored"
AS_ASKED = "as asked"

# More numbers than MAX_NUMBERED_STATES are codes only if each occurs about so often.
_CELLS_FOR_EACH_CODE = 10
_FEWEST_WORDS_IN_FREE_TEXT = 3
_CODE_TITLE = re.compile(r"(?i)(^|[\W_])(zip|post(al)? ?_?code|plz|(tele)?phone)([\W_]?(code|number|no))?$")
# What programs and people add to the title of a column that they copy.
_COPY_SUFFIX = re.compile(r"[ ._-]*(\(?[0-9]{1,2}\)?|x|y|left|right|again|new|old|bis)$")
_COPY_WORD = re.compile("copy|dup|clone|twin|same")


class Treatment(NamedTuple):
    """What became of a column: a variable or, if there is none, the reason why it is left out."""

    variable: Variable | None
    remark: str = ""

    def __str__(self) -> str:
        if self.variable is None:
            return f"left out: {self.remark}"
        states = self.variable.states
        kind = "binned" if self.variable.edges else "categorical"
        description = f"{kind}, {counted(len(states), 'state')}: {listing(states, 6)}" if states else "gaussian"
        return f"{description}; {self.remark}" if self.remark else description


MARGIN = Treatment(None, "it has no name, and is empty")


def treatments_of(
    header: Sequence[str], kinds: Mapping[int, str], summaries: Mapping[int, Summary], rows: int
) -> list[Treatment]:
    """Return the treatment of each column. `kinds` has the kind asked for, or "", for each that is not ignored."""
    treatments: list[Treatment] = []
    names: set[str] = set()
    earlier_by_checksums: dict[tuple[int, ...], list[int]] = {}
    for position, title in enumerate(header):
        if position not in kinds:
            treatments.append(Treatment(None, AS_ASKED))
            continue
        name, kind, summary = spelling.tidy(title), kinds[position], summaries[position]
        if not name:
            treatment = Treatment(None, "it has no name") if summary.cells else MARGIN
        elif name in names:
            treatment = Treatment(None, "an earlier column has the same name")
        else:
            treatment = Treatment(_variable(name, kind, summary)) if kind else _guess(name, summary, rows)

        if treatment.variable and summary.words and summary.gap_words:
            gap_words = listing(f"'{word}'" for word in sorted(summary.gap_words))
            treatment = treatment._replace(remark=f"read as gaps: {gap_words}")
        if treatment.variable:
            alike = earlier_by_checksums.setdefault(tuple(summary.checksums), [])
            originals = [treatments[each].variable for each in alike if summaries[each].texts == summary.texts]
            if originals and not kind:
                treatment = _of_identical(treatment.variable, [each.name for each in originals if each])
            alike.append(position)
        if treatment.variable:
            names.add(name)
        treatments.append(treatment)
    return treatments


def _of_identical(variable: Variable, originals: Sequence[str]) -> Treatment:
    """Return the treatment of a column that is the same as some earlier ones in every row.

    Two different things with few states can always agree, as a fault and its symptom do, and that is worth an edge.
    """
    title = spelling.plain(variable.name)
    stems = {title, _COPY_SUFFIX.sub("", title)}
    for original in originals:
        other = spelling.plain(original)
        is_named_as_copy = other in stems or (title.endswith(("_y", ".y")) and other[:-1] == title[:-1])
        if is_named_as_copy or _COPY_WORD.search(title) or not variable.is_discrete:
            return Treatment(None, f"it is a duplicate of '{original}'")
    return Treatment(variable, f"the same as '{originals[0]}' in every row")


def _guess(name: str, summary: Summary, rows: int) -> Treatment:
    if summary.unreadable:
        return Treatment(None, summary.unreadable)
    if summary.cells == 0:
        return Treatment(None, "it is empty")
    states = () if summary.has_many_values else _states(summary)
    if len(states) == 1 or _differ_only_by_stray_capitals(summary):
        beside_gaps = " beside its gaps" if summary.cells < rows else ""
        return Treatment(None, f"it is constant, with only the value '{states[0]}'{beside_gaps}")
    if recognition.are_dates(summary.words) or recognition.are_numbered_dates(summary.numbers):
        return Treatment(None, DATES)

    is_varied = summary.has_many_values or len(states) > MAX_NUMBERED_STATES
    all_differ = len(states) == summary.cells >= FEWEST_IN_AN_IDENTIFIER
    if (is_varied or all_differ) and (IDENTIFIER_TITLE.search(name) or _CODE_TITLE.search(name)):
        return Treatment(None, "it looks like an identifier")
    if not summary.words and not summary.declared:
        return _guess_for_numbers(name, summary, states, may_be_serial=summary.has_many_values or all_differ)
    if summary.words and _are_mostly_measurements(summary):
        return Treatment(Variable(name, Real()))  # Reading the column then reports the first word, with its row.
    if is_varied and not summary.declared and recognition.have_one_unit(summary.words):
        return Treatment(None, f"it holds numbers with a unit, such as '{spelling.tidy(summary.words[0])}'")

    is_wordy = 2 * sum(len(text.split()) >= _FEWEST_WORDS_IN_FREE_TEXT for text in summary.words) > len(summary.words)
    seldom_repeat = summary.has_many_values or all_differ or len(states) > max(20, summary.cells / 2)
    if is_wordy and (seldom_repeat or categories.is_like_an_identifier(summary.texts)):
        return Treatment(None, "it looks like free text or names")
    if seldom_repeat:
        return Treatment(None, "it has too many different values, like an identifier")
    if summary.words and _count_numerals(summary) > MAX_CODES:
        return Treatment(None, "it mixes many different numbers with words")
    return Treatment(Variable.discrete(name, states))


def _differ_only_by_stray_capitals(summary: Summary) -> bool:
    return len({text.lower() for text in summary.texts}) == 1 and categories.are_one_word(summary.texts)


def _guess_for_numbers(name: str, summary: Summary, states: Sequence[str], *, may_be_serial: bool) -> Treatment:
    if may_be_serial and summary.numbers.are_serial:
        return Treatment(None, "it numbers the rows, like an identifier")
    are_too_rare = len(states) > MAX_NUMBERED_STATES and summary.cells < _CELLS_FOR_EACH_CODE * len(states)
    are_all_different = len(states) == summary.cells and not set(states) <= {"0", "1"}
    if summary.has_many_values or are_too_rare or are_all_different or categories.are_measurements(summary.texts):
        return Treatment(Variable(name, Real()))
    return Treatment(Variable.discrete(name, states))


def _are_mostly_measurements(summary: Summary) -> bool:
    """Return whether a column with some words is meant to hold measurements."""
    if summary.has_many_values or _count_numerals(summary) > MAX_CODES:
        return categories.are_mostly_numbers(summary.numbers.count, summary.cells, len(summary.words))
    return False


def _count_numerals(summary: Summary) -> int:
    return sum(map(is_number, summary.texts)) if len(summary.texts) > MAX_CODES else 0


def _variable(name: str, kind: str, summary: Summary) -> Variable:
    """Return the variable of a column whose kind the user has stated."""
    if summary.unreadable or summary.cells == 0:
        raise DataError(f"the column '{name}' cannot be {kind}: {summary.unreadable or 'it is empty'}")
    if kind == "categorical":
        if summary.has_many_values:
            raise DataError(f"the column '{name}' cannot be categorical: it has over {MAX_STATES:,} different values")
        return Variable.discrete(name, _states(summary))
    if summary.words:
        raise DataError(f"the column '{name}' cannot be {kind}: '{summary.words[0][:50]}' is not a number")
    if kind == "gaussian":
        return Variable(name, Real())
    values, counts = (np.concatenate(arrays) for arrays in zip(*summary.histograms, strict=True))
    return Variable.binned(name, bin_edges(values, counts, DEFAULT_BINS, BINNINGS[0]))


def _states(summary: Summary) -> tuple[str, ...]:
    """Return a column's states, each under its most common spelling. Declared categories of words keep their order."""
    texts = summary.texts
    states = _states_of_spellings(tuple(sorted(texts, key=lambda text: (-texts[text], text))))
    if (
        summary.words
        and (declared := [text for text in summary.declared if text in texts])
        and set(declared) == set(states)
    ):
        return tuple(declared)
    return states


@functools.lru_cache(256)
def _states_of_spellings(texts: tuple[str, ...]) -> tuple[str, ...]:
    states = categories.new_states(texts)
    return BOOLEAN if states == BOOLEAN[::-1] else states
