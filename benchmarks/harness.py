"""Timing a function, running it in a process of its own, and printing the results as Markdown tables."""

import gzip
import multiprocessing
import resource
import statistics
import tempfile
import time
import warnings
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

ADDRESS_SPACE_LIMIT = 12 * 2**30


class Timed(NamedTuple):
    """What a function returned, and the wall-clock time that it took."""

    result: Any
    seconds: float


class Isolated(NamedTuple):
    """What a function returned, and the peak resident memory of the process that ran it."""

    result: Any
    megabytes: float


def timed(function, *arguments):
    """Call a function once, and return its result and its time."""
    start = time.perf_counter()
    result = function(*arguments)
    return Timed(result, time.perf_counter() - start)


def fastest(function, *arguments, runs=5):
    """Call a function several times, and return the result and the time of the fastest call."""
    calls = (timed(function, *arguments) for _ in range(runs))
    return min(calls, key=lambda call: call.seconds)


def isolated(function, *arguments, seconds=300):
    """Call a function in a new process. Return its result and peak memory, or None if it runs out of time or memory."""
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        try:
            return pool.apply_async(_with_peak_memory, (function, arguments)).get(seconds)
        except (multiprocessing.TimeoutError, MemoryError):
            return None
        except Exception as error:
            if "bad_alloc" in str(error):  # This is how pyAgrum runs out of memory.
                return None
            raise


def _with_peak_memory(function, arguments):
    warnings.simplefilter("ignore", FutureWarning)  # pgmpy has many.
    resource.setrlimit(resource.RLIMIT_AS, (ADDRESS_SPACE_LIMIT, ADDRESS_SPACE_LIMIT))
    result = function(*arguments)
    return Isolated(result, peak_megabytes())


def peak_megabytes():
    """Return this process's peak resident memory. Unlike `getrusage`, this does not inherit the parent's peak."""
    status = Path("/proc/self/status").read_text()
    kibibytes = int(status.partition("VmHWM:")[2].split()[0])
    return kibibytes * 1024 / 1e6


def reset_peak_memory():
    """Make `peak_megabytes` start again from the memory now in use."""
    Path("/proc/self/clear_refs").write_text("5")


@contextmanager
def unzipped(path):
    """Yield the name of a temporary, decompressed copy of a gzip file."""
    with tempfile.TemporaryDirectory() as folder:
        plain = Path(folder) / path.stem
        plain.write_bytes(gzip.decompress(path.read_bytes()))
        yield str(plain)


def geometric_mean(ratios):
    """Return the geometric mean of the ratios, leaving out any that is None because an engine gave up."""
    return statistics.geometric_mean([ratio for ratio in ratios if ratio is not None])


def heading(title, *columns):
    """Print a table's title and header. All columns but the first are aligned to the right."""
    print(f"\n### {title}\n")
    row(*columns)
    row("---", *["---:"] * (len(columns) - 1))


def row(*cells):
    """Print a row of a table. Floats are rounded, and None is shown as "gave up"."""
    print("| " + " | ".join(_cell_text(cell) for cell in cells) + " |", flush=True)


def _cell_text(cell):
    if cell is None:
        return "gave up"
    if isinstance(cell, float):
        return f"{cell:,.0f}" if cell >= 100 else f"{cell:.3g}"
    return str(cell)
