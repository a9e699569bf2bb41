"""The decision of whether a job repays loading its kernels. This module does not import numba.

The rule is that of the ski rental problem: go without the kernels until the time lost, with that of the job at hand,
would have paid for them. A process then takes at most about twice as long as if it had known all its jobs in advance.
"""

import contextlib
import functools
import importlib
import os
import sys
import time
import zlib
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType

_SECONDS_TO_IMPORT_NUMBA = 0.6
_SECONDS_TO_READ_CACHE = 0.1
_FOLDER = Path(__file__).parent


class KernelGroup:
    """The kernels that one kind of job needs.

    Args:
        modules: The modules of this package whose kernels the job always calls from Python.
        seconds_to_compile: About how long those take to compile.
    """

    def __init__(self, *modules: str, seconds_to_compile: float) -> None:
        self.modules = modules
        self.seconds_to_compile = seconds_to_compile

    @property
    def is_loaded(self) -> bool:
        """Whether a job in this process has turned to these kernels."""
        return self in history.loaded

    @property
    def is_due(self) -> bool:
        """Whether these kernels are loaded, or the jobs so far would have repaid loading them."""
        return self.repays(0)

    def seconds_to_load(self) -> float:
        """Return about how long a job would now wait for these kernels."""
        if self.is_loaded:
            return 0.0
        to_import = 0.0 if history.loaded else _SECONDS_TO_IMPORT_NUMBA
        is_cached = all(_is_cached(module) for module in self.modules)
        return to_import + (_SECONDS_TO_READ_CACHE if is_cached else self.seconds_to_compile)

    def repays(self, seconds_without: float) -> bool:
        """Return whether a job that takes so long without these kernels should use them. This records nothing."""
        if history.forced is not None:
            return history.forced
        if self.is_loaded:
            return True
        seconds_lost = history.seconds_without.get(self, 0.0) + seconds_without
        # A short process does not even look at the disk.
        return seconds_lost >= _SECONDS_TO_READ_CACHE and seconds_lost >= self.seconds_to_load()

    def choose(self, seconds_without: float) -> bool:
        """Return `repays` for a job that is about to run, and record the choice."""
        if self.repays(seconds_without):
            self.mark_loaded()
            return True
        self.went_without(seconds_without)
        return False

    def expect(self, seconds_without: float) -> bool:
        """Return `repays` for a job that will `choose` for each of its parts, and if so settle those choices now."""
        if repays := self.repays(seconds_without):
            self.mark_loaded()
        return repays

    def went_without(self, seconds: float) -> None:
        """Record the time that a job took without these kernels."""
        history.seconds_without[self] = history.seconds_without.get(self, 0.0) + seconds

    def mark_loaded(self) -> None:
        """Record that a job is about to call these kernels, so that later jobs get them for nothing."""
        history.loaded.add(self)


class OptionalKernels(KernelGroup):
    """A module of kernels, beside which a module with the prefix `numpy_` has the same functions without numba."""

    def functions(self, seconds_without: float) -> ModuleType:
        """Return the one of the two modules that `choose` picks."""
        (module,) = self.modules
        prefix = "" if self.choose(seconds_without) else "numpy_"
        return imported(prefix + module)


@functools.cache
def imported(module: str) -> ModuleType:
    """Return a module of this package. Importing the first one that has kernels takes half a second."""
    with stopping_the_clock():
        return importlib.import_module(f"bnet.kernels.{module}")


class History:
    """What this process has done with each group. An update that is lost between threads only delays the loading.

    Args:
        forced: For tests, the answer that `KernelGroup.repays` gives for every job.
    """

    def __init__(self, forced: bool | None = None) -> None:
        self.forced = forced
        self.loaded: set[KernelGroup] = set()
        self.seconds_without: dict[KernelGroup, float] = {}
        self.seconds_loading = 0.0


history = History()

JUNCTION_TREE = KernelGroup("planning", "propagation", seconds_to_compile=10)
FRONTS = OptionalKernels("fronts", seconds_to_compile=3)
TREE_SEARCH = KernelGroup("annealing", seconds_to_compile=4)
DECISION_DIAGRAMS = KernelGroup("diagrams", "diagram_sums", seconds_to_compile=4)
CIRCUITS = KernelGroup("circuits", seconds_to_compile=3)
MAXIMISATION = KernelGroup("costs", "partitioning", "buckets", seconds_to_compile=10)
ROW_ELIMINATION = KernelGroup("row_elimination", seconds_to_compile=4)
SAMPLING = OptionalKernels("sampling", seconds_to_compile=1.5)
BELIEFS = OptionalKernels("beliefs", seconds_to_compile=1.5)
GIBBS = KernelGroup("gibbs", seconds_to_compile=1.5)
SCANS = OptionalKernels("scans", seconds_to_compile=2)
PATHS = OptionalKernels("paths", seconds_to_compile=1.5)
KALMAN = OptionalKernels("kalman", seconds_to_compile=6)


def clock() -> float:
    """Return the seconds on a clock that stands still while kernels load, for jobs that have a limit on time."""
    return time.monotonic() - history.seconds_loading


@contextlib.contextmanager
def stopping_the_clock() -> Iterator[None]:
    """Leave the time of a block out of `clock`. Time in which several such blocks run is left out once."""
    start, before = time.monotonic(), history.seconds_loading
    try:
        yield
    finally:
        history.seconds_loading = max(history.seconds_loading, before + time.monotonic() - start)


@functools.cache
def checksum_of_kernels() -> str:
    """Return a checksum of the source of this whole package, which is part of the name of each cached kernel."""
    source = b"".join(path.read_bytes() for path in sorted(_FOLDER.glob("*.py")))
    return f"{zlib.crc32(source):08x}"


@functools.cache
def _is_cached(module: str) -> bool:
    """Return whether numba seems to have saved a kernel of a module. A wrong guess only costs time."""
    python = f"py{sys.version_info.major}{sys.version_info.minor}"
    pattern = f"*{module}.*_{checksum_of_kernels()}-*.{python}*.nbi"
    for folder in _cache_folders():
        with contextlib.suppress(OSError):
            if any(folder.glob(pattern)):
                return True
    return False


def _cache_folders() -> list[Path]:
    """Return the folders in which numba may keep this package's machine code."""
    import hashlib

    import platformdirs

    subfolder = f"{_FOLDER.name}_{hashlib.sha1(os.fsencode(_FOLDER), usedforsecurity=False).hexdigest()}"
    if chosen := os.environ.get("NUMBA_CACHE_DIR"):
        return [Path(chosen, subfolder)]
    return [_FOLDER / "__pycache__", platformdirs.user_cache_path("numba", appauthor=False) / subfolder]
