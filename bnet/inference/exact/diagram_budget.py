"""The work and memory that a decision diagram may take. Its size is not known until it has been built."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from bnet.kernels.threads import stop_if_abandoned

# A kernel returns after about so many steps, since Ctrl-C and the budget are only heeded between calls.
STEPS_IN_A_CALL = 2**20


class OverBudget(Exception):
    """A decision diagram needs more work or memory than it was given."""


class Budget:
    """Counts the `steps` of a computation, and keeps the most `memory` that it has held at once.

    Steps differ in cost, so the limit is on their estimated `seconds`. No clock is read. `is_worth_more` says whether
    to go on once the short trials have failed.
    """

    def __init__(self, most_seconds: float, memory_limit: int, is_worth_more: Callable[[], bool]) -> None:
        self.is_worth_more = is_worth_more
        self._most_seconds, self.memory_limit = most_seconds, memory_limit
        self.steps = self.memory = 0
        self.seconds = 0.0

    def spend(self, steps: int, seconds_per_step: float) -> None:
        """Count some steps, and raise `OverBudget` if that makes too many."""
        stop_if_abandoned()
        self.steps += int(steps)
        self.seconds += int(steps) * seconds_per_step
        if self.seconds > self._most_seconds:
            raise OverBudget

    def hold(self, memory: int) -> None:
        """Raise `OverBudget` unless so many bytes may be held."""
        if memory > self.memory_limit:
            raise OverBudget
        self.memory = max(self.memory, memory)

    @contextmanager
    def trial(self, seconds: float) -> Iterator[None]:
        """Let a block spend only so much. If it needs more it just ends, unless the whole budget is spent too."""
        whole = self._most_seconds
        self._most_seconds = min(self.seconds + seconds, whole)
        try:
            with suppress(OverBudget):
                yield
        finally:
            self._most_seconds = whole
        if self.seconds > whole:
            raise OverBudget
