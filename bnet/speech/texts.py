"""Lexicons, manifests and sentences."""

import os
import re
import unicodedata
from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

from bnet.data.cells import distinct
from bnet.data.raw_tables import open_raw_table
from bnet.data.reading import require_column
from bnet.errors import DataError, ModelError
from bnet.files import read_source
from bnet.notation import printable

Pronunciation = tuple[str, ...]
Lexicon = dict[str, list[Pronunciation]]
_WORD = re.compile(r"\w+(?:['.-]\w+)*")


class Entry(NamedTuple):
    audio: Path
    words: tuple[str, ...]


def words_of(text: str) -> tuple[str, ...]:
    """In lower case, without punctuation around them."""
    return tuple(_WORD.findall(unicodedata.normalize("NFC", text).lower().replace("’", "'")))


def read_sentences(path: Path) -> list[tuple[str, ...]]:
    return [words for line in _lines(path) if (words := words_of(line))]


def read_lexicon(path: Path, wanted: Collection[str]) -> Lexicon:
    """As in CMUdict: `word(2)` is another way to say `word`, and the digits of stress are dropped."""
    lexicon: Lexicon = {}
    for number, line in enumerate(_lines(path), 1):
        spelling, *phones = re.split(r"(?:^|\s)(?:;;;|#\s)", line)[0].split() or [""]
        word = re.sub(r"\(\d+\)$", "", unicodedata.normalize("NFC", spelling).lower().replace("’", "'"))
        if word not in wanted:
            continue
        if not phones or not all(re.fullmatch("[A-Za-z]{1,4}[0-2]?", phone) for phone in phones):
            raise DataError(printable(f"{path}, line {number}: expected a word and its phones, as in: one W AH N"))
        pronunciation = tuple(phone.upper().rstrip("012") for phone in phones)
        lexicon[word] = list(dict.fromkeys([*lexicon.get(word, []), pronunciation]))
    return lexicon


def read_manifest(path: Path) -> list[Entry]:
    """A recording's path is relative to the manifest or, failing that, to the current folder."""
    sheet, entries = open_raw_table(path, ["audio", "text"]), []
    for _, arrays in sheet.chunks([require_column(sheet, "audio"), require_column(sheet, "text")]):
        for name, text in zip(*([texts[at] for at in places] for texts, places in map(distinct, arrays)), strict=True):
            if name.strip() or text.strip():
                audio = Path(printable(name.strip()).replace("\\", "/"))
                is_beside = os.path.exists(path.parent / audio) or not os.path.exists(audio)
                entries.append(Entry(path.parent / audio if is_beside else audio, words_of(text)))
    if not entries:
        raise DataError(f"{path} lists no recordings")
    return entries


def _lines(path: Path) -> list[str]:
    try:
        return read_source(path).text.split("\n")
    except ModelError as error:
        raise DataError(str(error)) from None
