"""Random streams that depend on the seed and on the job, but not on the thread that runs it."""

from collections.abc import Iterator

import numpy as np


class Seeds:
    def __init__(self, seed: int | None) -> None:
        self._sequence = np.random.SeedSequence(seed)

    def next(self) -> "np.random.Generator":
        return np.random.default_rng(self._sequence.spawn(1)[0])

    def child(self) -> "Seeds":
        """For work that may begin more jobs than it uses, which must not shift the streams of later work."""
        return Seeds(int(self.next().integers(2**63)))

    def batches(self, total: float, first: int, largest: int) -> Iterator[tuple[int, "np.random.Generator"]]:
        """The size and the stream of each batch. They grow, so that a run can stop early and yet be fast."""
        size = min(first, largest)
        while total > 0:
            yield int(min(size, total)), self.next()
            total, size = total - size, min(size * 3 // 2, largest)
