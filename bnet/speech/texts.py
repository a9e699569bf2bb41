"""Reads the text files that speech training needs: lexicons, manifests of recordings, and sentences."""

import os
import re
import unicodedata
from collections.abc import Collection
from pathlib import Path
from typing import Any, NamedTuple

from bnet.data.cells import distinct
from bnet.data.raw_tables import open_raw_table
from bnet.data.reading import require_column
from bnet.errors import DataError, ModelError
from bnet.files import read_source
from bnet.notation import printable

Pronunciation = tuple[str, ...]
Lexicon = dict[str, list[Pronunciation]]
_WORD = re.compile(r"\w+(?:['.-]\w+)*")
_LEXICON_COMMENT = re.compile(r"(?:^|\s)(?:;;;|#\s)")


class Entry(NamedTuple):
    """A row of a manifest: a recording and the words that are spoken in it."""

    audio: Path
    words: tuple[str, ...]


def words_of(text: str) -> tuple[str, ...]:
    """Return the words of a text, in lower case and without the punctuation around them."""
    return tuple(_WORD.findall(_normalised(text)))


def read_sentences(path: Path) -> list[tuple[str, ...]]:
    """Return the words of each line that has any."""
    return [words for line in _lines(path) if (words := words_of(line))]


def read_lexicon(path: Path, wanted: Collection[str]) -> Lexicon:
    """Return the pronunciations of the `wanted` words, from a file in CMUdict's format.

    `word(2)` is another way to say `word`. The digits that mark stress are dropped.
    """
    lexicon: Lexicon = {}
    for number, line in enumerate(_lines(path), 1):
        fields = _LEXICON_COMMENT.split(line)[0].split()
        if not fields:
            continue
        spelling, *phones = fields
        word = re.sub(r"\(\d+\)$", "", _normalised(spelling))
        if word not in wanted:
            continue
        if not phones or not all(re.fullmatch("[A-Za-z]{1,4}[0-2]?", phone) for phone in phones):
            raise DataError(printable(f"{path}, line {number}: expected a word and its phones, as in: one W AH N"))
        pronunciation = tuple(phone.upper().rstrip("012") for phone in phones)
        known = lexicon.setdefault(word, [])
        if pronunciation not in known:
            known.append(pronunciation)
    return lexicon


def read_manifest(path: Path) -> list[Entry]:
    """Return the rows of a table that has the columns `audio` and `text`."""
    table = open_raw_table(path, ["audio", "text"])
    positions = [require_column(table, "audio"), require_column(table, "text")]
    entries = []
    for _, (audio_cells, text_cells) in table.chunks(positions):
        for name, text in zip(_cell_texts(audio_cells), _cell_texts(text_cells), strict=True):
            if name.strip() or text.strip():
                entries.append(Entry(_recording_path(name, path.parent), words_of(text)))
    if not entries:
        raise DataError(f"{path} lists no recordings")
    return entries


def _cell_texts(cells: Any) -> list[str]:
    texts, codes = distinct(cells)
    return [texts[code] for code in codes]


def _recording_path(name: str, manifest_folder: Path) -> Path:
    """Return the path relative to the manifest's folder, unless the file exists only relative to the current one."""
    path = Path(printable(name.strip()).replace("\\", "/"))
    if not os.path.exists(manifest_folder / path) and os.path.exists(path):
        return path
    return manifest_folder / path


def _normalised(text: str) -> str:
    """Return the text in NFC and lower case, with straight apostrophes."""
    return unicodedata.normalize("NFC", text).lower().replace("’", "'")


def _lines(path: Path) -> list[str]:
    try:
        return read_source(path).text.split("\n")
    except ModelError as error:
        raise DataError(str(error)) from None
