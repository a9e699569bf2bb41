"""Splits lists of names, which pgmpy and pyAgrum write without quotes even if they hold spaces, commas or brackets."""

import re
from collections.abc import Container, Sequence

from bnet.diagnostics import SourceError, Span
from bnet.language.syntax import Name

_PLAIN = r'[^\s,|"]'
# Such as `(0, 18]`. Some tools turn a bracket outwards for an open end, as in `[0, 18[`.
_BRACKETED = r'[(\[\]][^()\[\]"\n]*+[)\]\[]'
_INNER_SPACE = r"[^\S\n]++"
_BREAK = re.compile(r"(?<!\s)[^\S\n\t]*+[\n\t]\s*+")
_MOST_WORDS_IN_A_NAME = 20


def _name_pattern(word: str, *, has_spaces: bool = True) -> re.Pattern[str]:
    """Return a pattern whose groups are a name in quotes, and one without them that is made of such words."""
    bare = f"{word}(?:{_INNER_SPACE}{word})*+" if has_spaces else word
    return re.compile(f'"([^"]*)"|({bare})')


WORD = _name_pattern(f"{_PLAIN}++", has_spaces=False)
PHRASE = _name_pattern(f"{_PLAIN}++")
# The ways to find the names in a list of BIF, from the one that finds most to the one that finds fewest.
NAME_PATTERNS = (
    WORD,
    PHRASE,
    _name_pattern(f"(?:{_BRACKETED}|{_PLAIN})++"),
    _name_pattern(rf"(?:{_BRACKETED}|{_PLAIN}|\||,(?=\S))++"),
)


def names_in(text: str, pattern: re.Pattern[str]) -> list[str]:
    """Return the names that one of the NAME_PATTERNS finds in a list, without their quotes."""
    return [quoted or bare for quoted, bare in pattern.findall(text)]


def on_one_line(name: str) -> str:
    """Return the name with one space for each stretch of white space that holds a line break or a tab."""
    return _BREAK.sub(" ", name)


def joined(words: Sequence[Name]) -> Name:
    """Return the name that these neighbouring words make together."""
    first, last = words[0].span, words[-1].span
    return Name(Span(first.source, first.start, last.end), " ".join(word.text for word in words))


def regrouped(words: Sequence[Name], declared: Container[str]) -> Sequence[Name]:
    """Return the declared names that a list without commas spells, or else its words as they are.

    Words that are all names themselves are taken so. Otherwise it is a SourceError if they spell more than one list.
    """
    if all(word.text in declared for word in words):
        return words
    # For each number of words, where the last name may start if they are a list, and how many lists they spell.
    last_starts = [0] * (len(words) + 1)
    list_counts = [1] + [0] * len(words)
    for end in range(1, len(words) + 1):
        for start in range(max(end - _MOST_WORDS_IN_A_NAME, 0), end):
            if list_counts[start] and joined(words[start:end]).text in declared:
                last_starts[end] = start
                list_counts[end] += list_counts[start]
    if list_counts[-1] == 0:
        return words
    if list_counts[-1] > 1:
        raise SourceError(joined(words).span, "these words spell more than one list; take the spaces out of the names")
    names = []
    end = len(words)
    while end > 0:
        names.append(joined(words[last_starts[end] : end]))
        end = last_starts[end]
    return names[::-1]
