"""Streams a text file of any size as blocks of UTF-8."""

import codecs
import io
import re
import zlib
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path

from bnet.errors import DataError
from bnet.files import END_OF_FILE, NOT_TEXT, begins_with_null, encoding_of, open_binary, warn_if_mixed

_BLOCK_BYTES = 2**22
_MOST_PAIRS_ADDED = 2**13
# How a ZIP archive, such as .xlsx, and an OLE file, such as .xls, begin.
_WORKBOOK_SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_LINE_BREAK = re.compile(rb"\r\n|\r|\n")
# Those at the start of a line. With the mark before the condition, the search is many times as fast.
_BYTE_ORDER_MARKS = re.compile(rb"\xef\xbb\xbf(?<![^\r\n]...)(?:\xef\xbb\xbf)*")


class TextFile:
    """A file of text, which may be gzipped. Each iteration yields it in blocks of UTF-8, or raises DataError.

    ASCII is UTF-8 already, so the encoding is that of the first block which holds anything else.
    """

    def __init__(self, path: Path) -> None:
        self._path = path
        self._encoding: str | None = None

    def __iter__(self) -> Iterator[bytes]:
        blocks = _stored_blocks(self._path)
        for block in blocks:
            if not block.isascii():
                self._encoding = self._encoding or self._encoding_of(block)
                yield from self._transcoded(chain([block], blocks), self._encoding)
                return
            yield block.removesuffix(END_OF_FILE.encode())

    def _encoding_of(self, block: bytes) -> str:
        encoding = encoding_of(block)
        if encoding is None:
            raise DataError(f"cannot read {self._path}: {NOT_TEXT}")
        warn_if_mixed(self._path, block, encoding)
        return encoding

    def _transcoded(self, blocks: Iterable[bytes], encoding: str) -> Iterator[bytes]:
        """Yield the blocks in UTF-8, without the byte order mark of the file or of any that was joined to it."""
        decoder = codecs.getincrementaldecoder(encoding)()
        for block in blocks:
            try:
                text = decoder.decode(block, final=True)
            except UnicodeDecodeError as error:
                nearby = error.object[max(error.start - 20, 0) : error.end + 20].decode(encoding, "replace")
                raise DataError(
                    f"cannot read {self._path}: its encoding changes at {nearby!r}; save it as UTF-8"
                ) from None
            in_utf8 = block if encoding == "utf_8" else text.encode()
            yield _without_byte_order_marks(in_utf8).removesuffix(END_OF_FILE.encode())


def begins_as_a_workbook(path: Path) -> bool:
    """Return whether a file can be opened, and begins as a workbook does. Some programs export text as `.xls`."""
    try:
        with path.open("rb") as file:
            return file.read(len(_WORKBOOK_SIGNATURES[0])) in _WORKBOOK_SIGNATURES
    except OSError:
        return False


def without_lines(blocks: Iterable[bytes], count: int) -> Iterator[bytes]:
    """Yield the blocks without the first `count` lines of their text."""
    for block in blocks:
        if count == 0:
            yield block
            continue
        *lines, rest = _LINE_BREAK.split(block, maxsplit=count)
        count -= len(lines)
        if count == 0:
            yield rest


def first_line(blocks: Iterable[bytes]) -> bytes:
    """Return the first line of the blocks' text."""
    pieces = []
    for block in blocks:
        line_break = _LINE_BREAK.search(block)
        pieces.append(block[: line_break.start()] if line_break else block)
        if line_break:
            break
    return b"".join(pieces)


def line_at(blocks: Iterable[bytes], offset: int) -> int:
    """Return the number, from 1, of the line that has the byte at `offset` in the blocks' text."""
    line = 1
    for block in blocks:
        before = block[:offset]
        line += before.count(b"\n") + before.count(b"\r") - before.count(b"\r\n")
        offset -= len(before)
        if offset == 0:
            break
    return line


def _without_byte_order_marks(block: bytes) -> bytes:
    block = block.removeprefix(codecs.BOM_UTF8)
    # Looking for one byte takes a twentieth of the time.
    return _BYTE_ORDER_MARKS.sub(b"", block) if codecs.BOM_UTF8[0] in block else block


def _stored_blocks(path: Path) -> Iterator[bytes]:
    """Yield the bytes of the file, in blocks that split neither a character nor a CR LF."""
    try:
        with open_binary(path) as file:
            opening = file.read(len(_WORKBOOK_SIGNATURES[0]))
            if begins_with_null(opening):
                raise DataError(f"cannot read {path}: {NOT_TEXT}")
            if opening in _WORKBOOK_SIGNATURES:
                raise DataError(
                    f"cannot read {path}: it is a workbook or an archive; a workbook's name must end in its "
                    "extension, such as .xlsx, or else save the sheet as CSV"
                )
            file.seek(0)
            while block := file.read(_BLOCK_BYTES):
                yield _completed(block, file)
    except (OSError, EOFError, zlib.error) as error:
        raise DataError(f"cannot read {path}: {getattr(error, 'strerror', None) or error}") from None


def _completed(block: bytes, file: io.BufferedIOBase) -> bytes:
    """Return the block and what follows it, as far as two bytes of ASCII or, if none are near, the end of the line."""
    pieces = [block]
    # Two bytes at a time, which keeps UTF-16 aligned.
    for _ in range(_MOST_PAIRS_ADDED):
        pair = pieces[-1][-2:]
        if pair.isascii() and b"\r" not in pair:
            break
        pieces.append(file.read(2))
    else:
        pieces.append(file.readline())
    return b"".join(pieces)
