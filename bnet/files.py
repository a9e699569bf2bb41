"""Reading and writing users' files, and finding those that ship with bnet."""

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
from bnet.errors import BnetError, ModelError
from bnet.notation import bytes_text

MAX_FILE_BYTES = 100_000_000
# XML names its encoding. The Western ones are so often named wrongly that they are better found from the bytes.
_DECLARED_ENCODING = re.compile(
    rb"<\?xml[^>]{0,50}encoding=.(?!utf|us-|iso-8859-1\b|windows-1252)([\w-]+)", re.IGNORECASE
)


def read_source(path: Path) -> Source:
    try:
        with open_binary(path) as file:
            data = file.read(MAX_FILE_BYTES + 1)
    except (OSError, EOFError, ValueError, zlib.error) as error:
        raise ModelError(f"cannot read {path}: {getattr(error, 'strerror', None) or error}") from None
    if len(data) > MAX_FILE_BYTES:
        raise ModelError(f"{path} is over the limit of {bytes_text(MAX_FILE_BYTES)}")
    declared = _DECLARED_ENCODING.match(data)
    with contextlib.suppress(LookupError, UnicodeError):
        if declared:
            return text_source(str(path), data.decode(declared[1].decode()))
    encoding = encoding_of(data)
    if encoding is None:
        raise ModelError(f"cannot read {path}: it is not text; save it as UTF-8")
    return text_source(str(path), data.decode(encoding))


def encoding_of(data: bytes) -> str | None:
    readings = charset_normalizer.from_bytes(data, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=10)
    # The library's own favourite can be cp1252 for valid UTF-8.
    best = max(readings, key=lambda reading: "utf_8" in reading.could_be_from_charset, default=None)
    return best.encoding if best is not None else None


def open_binary(path: Path) -> io.BufferedIOBase:
    return gzip.open(path) if _is_gzip(path) else path.open("rb")


def text_source(name: str, text: str) -> Source:
    return Source(name, text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n"))


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A scratch file that takes the place of `path` only once it is complete."""
    target = path.resolve()
    scratch = target.parent / f".{os.urandom(6).hex()}.tmp"
    try:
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
    with replacing(path) as scratch:
        scratch.write_bytes(content)


def write_text(path: Path, text: str) -> None:
    write_file(path, gzip.compress(text.encode(), mtime=0) if _is_gzip(path) else text.encode())


def _is_gzip(path: Path) -> bool:
    return path.suffix.lower() == ".gz"


def bundled(folder: str) -> Path:
    """A data folder: inside the package when installed, beside it in a checkout."""
    package = Path(__file__).parent
    return package / folder if (package / folder).is_dir() else package.parent / folder
