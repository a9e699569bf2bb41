"""What one pass over a table gathers about each column. The result does not depend on how the rows are partitioned."""

import functools
import math
import zlib
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bnet.arrays import Array
from bnet.data import spelling
from bnet.data.buffers import codes_in_numpy
from bnet.data.categoricals import Categorical
from bnet.data.cells import BadCell, NumberReader, distinct, is_numeric
from bnet.data.raw_tables import RawTable
from bnet.learning.categories import MAX_CODES, text_counts

MAX_STATES = 1000
DATES = "it holds dates or times"
_CELLS_GLANCED_AT = 256
_CELLS_OF_A_SAMPLE = 2 * MAX_STATES
_EXAMPLES = 20


@dataclass
class Numbers:
    """The cells of a column that are numbers."""

    count: int = 0
    least: float = math.inf
    greatest: float = -math.inf
    are_whole: bool = True
    # Whether each is greater than the one before.
    rise: bool = True
    # Their sum, which is exact if they are whole.
    total: int = 0

    @classmethod
    def of(cls, values: Array) -> "Numbers":
        """Return the summary of one or more numbers."""
        least, greatest = float(values.min()), float(values.max())
        are_whole = max(-least, greatest) < 2**53 and bool((values == np.rint(values)).all())
        # Serial numbers lie close together, so their offsets do not overflow.
        total = len(values) * int(least) + int((values - least).astype(np.int64).sum()) if are_whole else 0
        return cls(len(values), least, greatest, are_whole, bool((values[1:] > values[:-1]).all()), total)

    def absorb(self, later: "Numbers") -> None:
        """Add the numbers of later rows to these."""
        self.rise = self.rise and later.rise and later.least > self.greatest
        self.count += later.count
        self.least, self.greatest = min(self.least, later.least), max(self.greatest, later.greatest)
        self.are_whole = self.are_whole and later.are_whole
        self.total += later.total

    @property
    def are_serial(self) -> bool:
        """Whether they number the rows: in order with few left out, or in any order with none left out."""
        if not (self.count and self.are_whole):
            return False
        span = self.greatest - self.least + 1
        is_permutation = span == self.count and 2 * self.total == self.count * int(self.least + self.greatest)
        return is_permutation or (self.rise and span <= 2 * self.count)


@dataclass
class Summary:
    """What is known of one column."""

    # The number of cells that are not gaps.
    cells: int = 0
    # How often each text occurs, unless `has_many_values`: over MAX_STATES texts, or over MAX_CODES numbers.
    texts: Counter[str] = field(default_factory=Counter)
    has_many_values: bool = False
    numbers: Numbers = field(default_factory=Numbers)
    # The first few different texts that are not numbers.
    words: list[str] = field(default_factory=list)
    # The categories that its type declares, if any, in their order.
    declared: list[str] = field(default_factory=list)
    # The texts such as `NA` that are read as gaps, in a column that is not all numbers.
    gap_words: set[str] = field(default_factory=set)
    # Why its type rules it out, if it does.
    unreadable: str = ""
    # Columns that are the same in every row have the same checksums.
    checksums: list[int] = field(default_factory=list)
    # For a column that is to be binned, the different numbers of each chunk and their counts.
    histograms: list[tuple[Array, Array]] = field(default_factory=list)

    def absorb(self, later: "Summary") -> None:
        """Add the summary of later rows to this one."""
        self.cells += later.cells
        self.texts.update(later.texts)
        self.has_many_values = self.has_many_values or later.has_many_values or len(self.texts) > MAX_STATES
        if self.has_many_values:
            self.texts.clear()
        self.numbers.absorb(later.numbers)
        self.words = list(dict.fromkeys(self.words + later.words))[:_EXAMPLES]
        self.declared = list(dict.fromkeys(self.declared + later.declared))[: 2 * MAX_STATES]
        self.gap_words |= later.gap_words
        self.unreadable = self.unreadable or later.unreadable
        self.checksums += later.checksums
        self.histograms += later.histograms


class _CodedWords(Categorical):
    """A column of text that is dictionary-encoded, as opposed to one whose table declares its categories."""


def with_words_coded(raw_table: RawTable, positions: Sequence[int]) -> RawTable:
    """Return a table in memory with its columns of words dictionary-encoded, so that two passes do that only once."""
    if raw_table.chunks_in_memory is None:
        return raw_table
    chunks = [
        (count, dict(zip(positions, map(_coded_if_words, arrays), strict=True)))
        for count, arrays in raw_table.chunks(positions, states=dict.fromkeys(positions, ()))
    ]

    def coded_chunks(asked: Sequence[int], states: Any) -> Iterator[tuple[int, list[Any]]]:
        return ((count, [columns[position] for position in asked]) for count, columns in chunks)

    return replace(raw_table, chunks_in_memory=coded_chunks)


def _coded_if_words(cells: Any) -> Any:
    if not isinstance(cells, pa.StringArray | pa.LargeStringArray) or _may_be_numbers(cells):
        return cells
    coded = cells.dictionary_encode()
    if len(coded.dictionary) > MAX_STATES:
        return cells
    return _CodedWords(tuple(coded.dictionary.to_pylist()), codes_in_numpy(coded.indices).astype(np.int16))


def summarise(raw_table: RawTable, kinds: Mapping[int, str]) -> tuple[int, dict[int, Summary]]:
    """Return the number of rows, and a summary of each column of `kinds`, which has the kind asked for or else ""."""
    positions, rows = list(kinds), 0
    summaries: dict[int, Summary] = {}
    readers = {position: NumberReader() for position in positions}
    verbatim = [position for position, kind in kinds.items() if kind == "categorical"]
    for count, arrays in raw_table.chunks(positions, verbatim, dict.fromkeys(positions, ())):
        for position, cells in zip(positions, arrays, strict=True):
            try:
                summary = _of_chunk(cells, kinds[position], readers[position])
            except (BadCell, pa.ArrowException, OverflowError) as error:
                summary = Summary(unreadable=str(error))
            if position in summaries:
                summaries[position].absorb(summary)
            else:
                summaries[position] = summary
        rows += count
    return rows, summaries or {position: Summary() for position in positions}


def _of_chunk(cells: Any, kind: str, reader: NumberReader) -> Summary:
    if isinstance(cells, Categorical) and kind in ("gaussian", "binned"):
        cells = cells.to_arrow()
    if isinstance(cells, Categorical):
        return _of_texts([*cells.texts, ""], cells.codes, is_declared=not isinstance(cells, _CodedWords))
    if not isinstance(cells, pa.Array):
        raise BadCell(0, "it is a sparse matrix")
    if pa.types.is_temporal(cells.type) and not pa.types.is_duration(cells.type) and not kind:
        return Summary(unreadable=DATES) if cells.null_count < len(cells) else Summary()
    if kind == "categorical" or (pa.types.is_dictionary(cells.type) and not kind):
        return _of_cells(cells, is_declared=pa.types.is_dictionary(cells.type))

    try:
        values = _numbers(cells, reader)
    except BadCell:
        return Summary(len(cells), has_many_values=True)  # Reading the column reports the number that is too large.
    if values is None:
        return _of_cells(cells, is_declared=False)
    present = values[~np.isnan(values)]
    # The texts of measurements would take far longer to count than all the rest.
    if len(np.unique(present[:_CELLS_GLANCED_AT])) > MAX_CODES or len(np.unique(present)) > MAX_CODES:
        summary = Summary(len(present), has_many_values=True)
    else:
        summary = Summary(len(present), text_counts(*distinct(cells)))
    summary.checksums = [zlib.crc32(np.ascontiguousarray(values).data)]
    if len(present):
        summary.numbers = Numbers.of(present)
    if kind == "binned":
        summary.histograms = [np.unique(present, return_counts=True)]
    return summary


def _numbers(cells: Any, reader: NumberReader) -> Array | None:
    """Return the numbers, with NaN for a gap, or None if some cell is not a number."""
    if is_numeric(cells):
        return reader.read(cells)
    if not _may_be_numbers(cells):
        return None
    try:
        return reader.read(cells)
    except BadCell:
        return None


@functools.lru_cache(MAX_STATES)
def is_number(text: str) -> bool:
    """Return whether a text is a number with either decimal mark, which the date 31.12.2024 is not."""
    numeral = spelling.numeral(text)
    return bool(numeral and spelling.decimal_marks([numeral]))


def _may_be_numbers(cells: Any) -> bool:
    """Return whether the first cell is a number or a gap, which rules out most columns of words at little cost."""
    first = spelling.cell_text(cells[0].as_py())
    return is_number(first) or spelling.is_missing(first)


def _of_cells(cells: Any, *, is_declared: bool) -> Summary:
    """Return the summary of a chunk's texts. If they are too many for states, those of its first cells do."""
    # Finding the distinct values takes a fraction of the time that looking at each does.
    could_be_many = len(cells) > _CELLS_OF_A_SAMPLE and cells.type in (pa.string(), pa.large_string())
    if not (could_be_many and len(cells.unique()) > _CELLS_OF_A_SAMPLE):
        return _of_texts(*distinct(cells), is_declared=is_declared)
    # Rare words among numbers must not be missed, so they go first.
    is_unusual = pc.match_substring_regex(cells, "[^-+0-9.,eE%]").fill_null(False)
    unusual, usual = cells.filter(is_unusual), cells.filter(pc.invert(is_unusual))
    summary = Summary(has_many_values=True)
    for part in (unusual, usual):
        sample = _of_texts(*distinct(part[:_CELLS_OF_A_SAMPLE]), is_declared=is_declared)
        scale = max(1, len(part) / _CELLS_OF_A_SAMPLE)
        sample.cells, sample.numbers.count = round(scale * sample.cells), round(scale * sample.numbers.count)
        summary.absorb(sample)
    return summary


def _of_texts(texts: list[str], codes: Array, *, is_declared: bool) -> Summary:
    """Return the summary of a chunk that is dictionary-encoded, as by `distinct`."""
    counts = text_counts(texts, codes, lambda text: text.strip() in ("", "?"))
    # A table that declares a category `NA`, such as North America, has a mark of its own for a gap.
    gap_words = set() if is_declared else set(filter(spelling.is_missing, counts))
    for word in gap_words:
        del counts[word]
    words = [text for text in counts if not is_number(text)]
    summary = Summary(counts.total(), counts, words=words[:_EXAMPLES], gap_words=gap_words)
    if is_declared:
        summary.declared = texts[:-1]
    summary.numbers.count = summary.cells - sum(counts[word] for word in words)
    of_texts = zlib.crc32(repr(texts).encode())
    summary.checksums = [zlib.crc32(np.ascontiguousarray(codes).data, of_texts)]
    if len(counts) > MAX_STATES:
        summary.has_many_values, summary.texts = True, Counter()
    return summary
