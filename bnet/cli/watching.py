"""Waiting for files to be saved."""

import time
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

# Polling also sees network drives, and editors that save by replacing the file.
_SECONDS_BETWEEN_LOOKS = 0.15

_Stamps = dict[Path, tuple[int, ...] | None]


def saves(files: Callable[[], Iterable[Path]]) -> Iterator[None]:
    """Yield at once, and again after each change of the files, which are listed anew each time. It never ends."""
    while True:
        seen = _stamps(files())
        yield
        while (latest := _stamps(seen)) == seen:
            time.sleep(_SECONDS_BETWEEN_LOOKS)
        # An editor may save in several steps, so wait until they are over.
        while latest != seen:
            time.sleep(_SECONDS_BETWEEN_LOOKS)
            seen, latest = latest, _stamps(seen)


def _stamps(paths: Iterable[Path]) -> _Stamps:
    """Return what changes whenever each file is written, or None for one that is missing."""
    stamps: _Stamps = {}
    for path in paths:
        try:
            status = path.stat()
            stamps[path] = status.st_mtime_ns, status.st_size, status.st_ino
        except OSError:
            stamps[path] = None
    return stamps
