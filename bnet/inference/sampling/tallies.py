"""Weighted counts of outcomes, and the estimates and errors that follow from them."""

import functools
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from bnet.arrays import Array
from bnet.kernels import sampling
from bnet.kernels.scopes import Scopes

# An outcome that n samples missed may well have a probability of 3 / n, so 1.96 errors must reach that far.
UNSEEN = 1.5


class Tally(NamedTuple):
    """For each outcome, and last for all samples: the sum of the weights over `exp(scale)`, and of squares."""

    samples: int
    scale: float
    sums: Array

    @classmethod
    def of(cls, outcomes: Scopes, states: Array, logs: Array) -> "Tally":
        """The last of the outcomes' tables has no variables, and so counts every sample."""
        scale = float(logs.max())
        weights = np.exp(logs - scale) if scale > -math.inf else np.zeros(len(logs))
        return cls(len(logs), scale, sampling.count(outcomes, states, weights))

    def plus(self, other: "Tally") -> "Tally":
        scale = max(self.scale, other.scale)
        return Tally(self.samples + other.samples, scale, self._scaled(scale) + other._scaled(scale))

    @property
    def shares(self) -> Array:
        return np.asarray(self.sums[:-1, 0] / self.sums[-1, 0])

    @property
    def ess(self) -> float:
        """The effective sample size, by Kish's formula."""
        return float(self.sums[-1, 0] ** 2 / self.sums[-1, 1]) if self.scale > -math.inf else 0.0

    @property
    def log_mean(self) -> float:
        return self.scale + math.log(self.sums[-1, 0] / self.samples)

    @property
    def variances(self) -> Array:
        """Of the shares as ratios of sums of independent samples, by the delta method."""
        shares, squares, (total, all_squares) = self.shares, self.sums[:-1, 1], self.sums[-1]
        return np.asarray((squares * (1 - shares) ** 2 + abs(all_squares - squares) * shares**2) / total**2)

    def _scaled(self, scale: float) -> Array:
        return self.sums if scale == self.scale else self.sums * np.exp((self.scale - scale) * np.array([1, 2]))


def total(tallies: Sequence[Tally]) -> Tally:
    return functools.reduce(Tally.plus, tallies)


class Summary(NamedTuple):
    """Estimates for a flat list of outcomes. They are NaN while no sample has agreed with the evidence."""

    shares: Array
    stderr: Array
    samples: int
    ess: float
    rhat: float | None = None
    log_mass: float = math.nan

    @classmethod
    def of(cls, tally: Tally, variances: Array, ess: float, rhat: float | None = None) -> "Summary":
        stderr = np.minimum(np.sqrt(variances + (UNSEEN / max(ess, 1)) ** 2), 0.5)
        return cls(tally.shares, stderr, tally.samples, ess, rhat, tally.log_mean)

    @classmethod
    def empty(cls, outcomes: int, samples: int) -> "Summary":
        return cls(np.full(outcomes, np.nan), np.full(outcomes, np.nan), samples, 0.0)
