"""The work and memory that a decision diagram may take. Its size is not known until it has been built."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from bnet.kernels.threads import stop_if_abandoned

# A kernel returns after about so many steps, since Ctrl-C and the budget are only heeded between calls.
STEPS_IN_A_CALL = 2**20


class OverBudget(Exception):
    """A decision diagram needs more work or memory than it was given."""


class OverMemory(OverBudget):
    """It is memory that is short, so more time would not help."""


class Budget:
    """Counts the `steps` of a computation, and keeps the most `memory` that it has held at once.

    Steps differ in cost, so the limit is on their estimated `seconds`. No clock is read.
    """

    def __init__(self, most_seconds: float, memory_limit: int) -> None:
        self.most_seconds = most_seconds
        self.steps = self.memory = 0
        self.seconds = 0.0
        self._memory_limit, self._reserved = memory_limit, 0
        self._end_of_trial = self._time_of_review = math.inf
        self._review: Callable[[], float] = lambda: math.inf

    @property
    def room(self) -> int:
        """The bytes that may be held beside those that are reserved."""
        return self._memory_limit - self._reserved

    def review_after(self, seconds: float, review: Callable[[], float]) -> None:
        """Once so many seconds are spent, call `review`, and lower `most_seconds` to its result if that is less."""
        self._time_of_review, self._review = seconds, review

    def spend(self, steps: int, seconds_per_step: float) -> None:
        """Count some steps, and raise `OverBudget` if that makes too many."""
        stop_if_abandoned()
        self.steps += int(steps)
        self.seconds += int(steps) * seconds_per_step
        if self._time_of_review < self.seconds <= self.most_seconds:
            self._time_of_review = math.inf
            self.most_seconds = min(self.most_seconds, self._review())
        if self.seconds > min(self.most_seconds, self._end_of_trial):
            raise OverBudget

    def hold(self, memory: int) -> None:
        """Raise `OverMemory` unless so many bytes may be held."""
        if memory > self.room:
            raise OverMemory
        self.memory = max(self.memory, self._reserved + memory)

    def reserve(self, memory: int) -> None:
        """Hold so many bytes until the end, beside all that is held later."""
        self.hold(memory)
        self._reserved += memory

    @contextmanager
    def trial(self, seconds: float) -> Iterator[None]:
        """Let a block spend only so much. If it needs more it just ends, unless the whole budget is spent too."""
        self._end_of_trial = self.seconds + seconds
        try:
            with suppress(OverBudget):
                yield
        finally:
            self._end_of_trial = math.inf
        if self.seconds > self.most_seconds:
            raise OverBudget
