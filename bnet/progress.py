"""Shows the progress of slow work in one line of standard error, if that is a terminal."""

import shutil
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from bnet.notation import printable

_DELAY_SECONDS = 1.0
_REFRESH_SECONDS = 0.2
_CLEAR_LINE = "\r\x1b[K"
_is_shown = False


@contextmanager
def progress(title: str) -> Iterator[Callable[[str], None]]:
    """Yield a function that shows a status after `title`. Quick work shows nothing, and the line is erased after."""
    due, has_shown = time.monotonic() + _DELAY_SECONDS, False

    def report(text: str) -> None:
        global _is_shown
        nonlocal due, has_shown
        if time.monotonic() > due and sys.stderr and sys.stderr.isatty():
            line = printable(f"{title}: {text}")[: shutil.get_terminal_size().columns - 1]
            print(_CLEAR_LINE + line, end="", file=sys.stderr, flush=True)
            due = time.monotonic() + _REFRESH_SECONDS
            _is_shown = has_shown = True

    try:
        yield report
    finally:
        # Quick work within slow work leaves the line of the slow work alone.
        if has_shown:
            wipe()


@contextmanager
def waiting(title: str) -> Iterator[None]:
    """Count the seconds after `title` while the block runs, for work that cannot report its own progress."""
    start, is_done = time.monotonic(), threading.Event()
    with progress(title) as report:

        def count_seconds() -> None:
            while not is_done.wait(_REFRESH_SECONDS):
                report(f"{time.monotonic() - start:.0f} s")

        counter = threading.Thread(target=count_seconds, daemon=True)
        counter.start()
        try:
            yield
        finally:
            is_done.set()
            counter.join()


def wipe() -> None:
    """Erase the progress line, if one is shown, to make way for other output."""
    global _is_shown
    if _is_shown:
        print(_CLEAR_LINE, end="", file=sys.stderr, flush=True)
        _is_shown = False
