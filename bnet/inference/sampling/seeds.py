"""Random streams that depend on the seed and on the job, but not on the thread that runs it."""

from collections.abc import Iterator

import numpy as np


class Seeds:
    """A source of independent random generators, all derived from one seed."""

    def __init__(self, seed: int | None) -> None:
        self._sequence = np.random.SeedSequence(seed)

    def next(self) -> "np.random.Generator":
        """Return a new generator."""
        return np.random.default_rng(self._sequence.spawn(1)[0])

    def child(self) -> "Seeds":
        """Return a separate source, so that work which begins more jobs than it uses shifts no later stream."""
        return Seeds(int(self.next().integers(2**63)))

    def batches(self, total: float, first: int, largest: int) -> Iterator[tuple[int, "np.random.Generator"]]:
        """Yield the size and the generator of each batch of `total` samples, which may be infinite.

        The sizes grow from `first` to `largest`, so that a run can stop early and yet be fast.
        """
        left = total
        size = min(first, largest)
        while left > 0:
            yield int(min(size, left)), self.next()
            left -= size
            size = min(size * 3 // 2, largest)
