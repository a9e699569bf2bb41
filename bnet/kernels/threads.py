"""A thread pool for jobs that spend their time in kernels, which release the GIL."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import chain, islice
from typing import TypeVar

import numba

_Job = TypeVar("_Job")
_Result = TypeVar("_Result")


def thread_count() -> int:
    """Return the number of threads to use: NUMBA_NUM_THREADS if it is set, or else the number of cores."""
    return int(numba.config.NUMBA_NUM_THREADS)


def in_threads(function: Callable[[_Job], _Result], jobs: Iterable[_Job]) -> Iterator[_Result]:
    """Yield `function(job)` for each job, in order, computing several at once.

    Unlike `Executor.map`, this submits only a few jobs ahead, so `jobs` may be endless. A single job needs no pool.
    """
    threads = thread_count()
    later_jobs = iter(jobs)
    first_jobs = list(islice(later_jobs, 2))
    all_jobs = chain(first_jobs, later_jobs)
    if threads == 1 or len(first_jobs) < 2:
        yield from map(function, all_jobs)
        return
    with ThreadPoolExecutor(threads) as pool:
        running: deque[Future[_Result]] = deque()
        for job in all_jobs:
            running.append(pool.submit(function, job))
            if len(running) > threads:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
