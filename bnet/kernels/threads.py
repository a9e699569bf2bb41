"""Running long jobs in kernels, which release the GIL: in a thread pool, and so that Ctrl-C can stop them."""

import os
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from itertools import chain, islice
from typing import Any, TypeVar

_Job = TypeVar("_Job")
_Result = TypeVar("_Result")

# Even in logarithms, a kernel does this many multiplications in well under a second.
_WORK_IN_A_CALL = 2**25


class _Worker(threading.local):
    """In a thread of a pool, `abandoned` has an event for that pool and for each that it runs within.

    An event is set once nobody waits for its pool's results.
    """

    abandoned: tuple[threading.Event, ...] = ()


_worker = _Worker()


def short_runs(steps: int, work_in_a_step: int, *, backwards: bool = False) -> Iterator[slice]:
    """Yield consecutive runs of the steps, each for one call of a kernel, since Ctrl-C is only heard between calls."""
    length = max(1, _WORK_IN_A_CALL // work_in_a_step)
    firsts = range(0, steps, length)
    for first in reversed(firsts) if backwards else firsts:
        stop_if_abandoned()
        yield slice(first, first + length)


def stop_if_abandoned() -> None:
    """Raise CancelledError in a thread of a pool whose results nobody waits for, as after Ctrl-C."""
    if any(event.is_set() for event in _worker.abandoned):
        raise CancelledError


def is_in_pool() -> bool:
    """Return whether this thread runs a job of `in_threads`, whose other threads keep the other cores busy."""
    return bool(_worker.abandoned)


def thread_count() -> int:
    """Return the number of threads to use: NUMBA_NUM_THREADS if it is set, or else the number of cores."""
    if config := getattr(sys.modules.get("numba"), "config", None):
        return int(config.NUMBA_NUM_THREADS)
    # Reading a table uses threads too, and is no reason to import numba.
    setting = os.environ.get("NUMBA_NUM_THREADS", "")
    if setting.isdecimal() and int(setting) > 0:
        return int(setting)
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def one_ahead(results: Iterator[_Result], is_slow: Callable[[_Result], bool]) -> Iterator[_Result]:
    """Yield the results of an iterator. After one that `is_slow`, another thread makes the next while it is in use."""
    end = object()
    result: Any = next(results, end)
    while result is not end:
        if is_slow(result) and thread_count() > 1:
            with ThreadPoolExecutor(1) as pool:
                coming = pool.submit(next, results, end)
                yield result
            result = coming.result()
        else:
            yield result
            result = next(results, end)


def in_threads(
    function: Callable[[_Job], _Result], jobs: Iterable[_Job], most_threads: int | None = None
) -> Iterator[_Result]:
    """Yield `function(job)` for each job, in order, computing several at once.

    Unlike `Executor.map`, this submits only a few jobs ahead, so `jobs` may be endless. A single job needs no pool.
    """
    threads = thread_count() if most_threads is None else min(thread_count(), most_threads)
    later_jobs = iter(jobs)
    first_jobs = list(islice(later_jobs, 2))
    all_jobs = chain(first_jobs, later_jobs)
    if threads == 1 or len(first_jobs) < 2:
        yield from map(function, all_jobs)
        return
    abandoned = threading.Event()
    pool = ThreadPoolExecutor(
        threads, initializer=setattr, initargs=(_worker, "abandoned", (*_worker.abandoned, abandoned))
    )
    try:
        running: deque[Future[_Result]] = deque()
        for job in all_jobs:
            running.append(pool.submit(function, job))
            # The spare jobs keep the threads busy while the caller uses a result.
            if len(running) > 2 * threads:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
    finally:
        abandoned.set()
        pool.shutdown(cancel_futures=True)
