"""The Poisson bootstrap, in which each row is repeated a random number of times, whichever partition it is in."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from bnet.structure import draws
from bnet.structure.cases import Batch

_MOST_REPEATS = 16
_POISSON_CDF = np.cumsum([1 / math.factorial(repeats) / math.e for repeats in range(_MOST_REPEATS)])


def resampled(key: int, batches: Sequence[Batch]) -> list[Batch]:
    """Return a bootstrap sample of the rows, in which the repeats of a row have different numbers."""
    sample = []
    for batch in batches:
        repeats = _POISSON_CDF.searchsorted(draws.uniforms(key, batch.numbers))
        rows = np.repeat(np.arange(len(batch)), repeats)
        earlier_repeats = np.arange(len(rows)) - rows.searchsorted(rows)
        sample += replace(batch.take(rows), numbers=batch.numbers[rows] * _MOST_REPEATS + earlier_repeats).split()
    return sample
