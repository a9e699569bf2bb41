"""Reads and writes users' files, and finds those that ship with bnet."""

import contextlib
import gzip
import io
import os
import re
import shutil
import zlib
from collections.abc import Iterator
from pathlib import Path

import charset_normalizer

from bnet.diagnostics import Source
from bnet.errors import BnetError, ModelError, warn
from bnet.notation import bytes_text

MAX_FILE_BYTES = 100_000_000
NOT_TEXT = "it is not text, or its encoding cannot be told; save it as UTF-8"
# Ctrl-Z, with which Windows' `copy` ends the files that it joins.
END_OF_FILE = "\x1a"
# Accented Latin letters, dashes, curly quotes and the byte order mark, whose bytes mean nothing in Windows-1252.
_COMMON_UTF8 = re.compile(rb"\xc3[\x80-\xbf]|\xe2\x80[\x80-\xbf]|\xef\xbb\xbf")
# XML names its encoding. The Western ones are so often named wrongly that they are better found from the bytes.
_DECLARED_ENCODING = re.compile(
    rb"<\?xml[^>]{0,50}encoding=.(?!utf|us-|iso-8859-1\b|windows-1252)([\w-]+)", re.IGNORECASE
)


def read_source(path: Path) -> Source:
    """Return the text of a file, which may be gzipped, or raise ModelError."""
    try:
        with open_binary(path) as file:
            data = file.read(MAX_FILE_BYTES + 1)
    except (OSError, EOFError, ValueError, zlib.error) as error:
        raise ModelError(f"cannot read {path}: {getattr(error, 'strerror', None) or error}") from None
    if len(data) > MAX_FILE_BYTES:
        raise ModelError(f"{path} is over the limit of {bytes_text(MAX_FILE_BYTES)}")
    if declared := _DECLARED_ENCODING.match(data):
        with contextlib.suppress(LookupError, UnicodeError):
            return text_source(str(path), data.decode(declared[1].decode()))
    encoding = encoding_of(data)
    if encoding is None or begins_with_null(data):
        raise ModelError(f"cannot read {path}: {NOT_TEXT}")
    warn_if_mixed(path, data, encoding)
    return text_source(str(path), data.decode(encoding).removesuffix(END_OF_FILE))


def encoding_of(data: bytes) -> str | None:
    """Return "utf_8", "utf_16" or "cp1252", or None if the bytes are valid in none of them."""
    # With one empty sample, the library goes by the byte order mark and by what decodes, UTF-8 first. Its statistics
    # of natural language misjudge short files and tables, and a declaration such as `encoding=...` is often wrong.
    match = charset_normalizer.from_bytes(
        data, cp_isolation=["utf_8", "utf_16", "cp1252"], steps=1, chunk_size=0, preemptive_behaviour=False
    ).best()
    return None if match is None else match.encoding


def begins_with_null(data: bytes) -> bool:
    """Return whether one of the first two bytes is 0, as it is in UTF-16 without a byte order mark."""
    return 0 in data[:2]


def warn_if_mixed(path: Path, data: bytes, encoding: str) -> None:
    """Warn if bytes that are taken for Windows-1252 have some UTF-8 among them."""
    if encoding == "cp1252" and (found := _COMMON_UTF8.search(data)):
        warn(
            f"{path} mixes UTF-8 with Windows-1252, so {found[0].decode()!r} is read as "
            f"{found[0].decode(encoding)!r}; save all of it as UTF-8"
        )


def open_binary(path: Path) -> io.BufferedIOBase:
    """Open a file for reading, and decompress it if its name ends in `.gz`."""
    return gzip.open(path) if _is_gzip(path) else path.open("rb")


def text_source(name: str, text: str) -> Source:
    """Return the text as a source, without byte order marks and with Unix line endings."""
    return Source(name, text.lstrip("\ufeff").replace("\r\n", "\n").replace("\r", "\n"))


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a temporary path to write to, which atomically replaces `path` if the block succeeds.

    A named pipe or a device has no content to replace, and is itself yielded.
    """
    target = Path(os.path.realpath(path))
    scratch = target.parent / f".{os.urandom(6).hex()}.tmp"
    try:
        if path.is_fifo() or path.is_char_device():
            yield path
            return
        yield scratch
        if target.exists():
            shutil.copymode(target, scratch)
        scratch.replace(target)
    except OSError as error:
        raise BnetError(f"cannot write {path}: {error.strerror or error}") from None
    finally:
        with contextlib.suppress(OSError):
            scratch.unlink()


def write_file(path: Path, content: bytes) -> None:
    """Write a file atomically, or raise BnetError."""
    with replacing(path) as scratch:
        scratch.write_bytes(content)


def write_text(path: Path, text: str) -> None:
    """Write a file atomically in UTF-8, and compress it if its name ends in `.gz`."""
    content = text.encode()
    if _is_gzip(path):
        content = gzip.compress(content, mtime=0)
    write_file(path, content)


def _is_gzip(path: Path) -> bool:
    return path.suffix.lower() == ".gz"


def bundled(folder: str) -> Path:
    """Return a folder that ships with bnet: inside the package when installed, and beside it in a checkout."""
    package = Path(__file__).parent
    return package / folder if (package / folder).is_dir() else package.parent / folder
