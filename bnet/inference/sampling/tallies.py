"""Weighted counts of outcomes, and the estimates and errors that follow from them.

An outcome is one joint state of a group of targets. The outcomes of all the groups lie in one flat list.
"""

import functools
import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from bnet.arrays import Array
from bnet.inference.sampling.network import seconds_in_numpy
from bnet.kernels.loading import SAMPLING
from bnet.kernels.scopes import Scopes, flat_scopes

# The rule of three: an outcome that n samples missed may well have a probability of 3 / n. So that 1.96 standard
# errors reach that far, no error is below this number divided by n.
UNSEEN_COUNT = 1.5
# No quantity between 0 and 1 has a larger standard deviation.
_LARGEST_ERROR = 0.5


def outcome_scopes(groups: Sequence[Sequence[int]], sizes: Sequence[int]) -> Scopes:
    """Return the layout of a tally for some groups of variables. An empty group at the end counts every sample."""
    return flat_scopes([*groups, ()], sizes)


def weighted_counts(scopes: Scopes, states: Array, weights: Array) -> Array:
    """Return the sum of the weights, and of their squares, of the samples at each entry of some tables."""
    sampling = SAMPLING.functions(seconds_in_numpy(scopes, len(weights)))
    return np.asarray(sampling.count(scopes, states, weights))


class Tally(NamedTuple):
    """Sums over weighted samples.

    `sums` has a row for each outcome, and a last row for all the samples. Its two columns hold the sum of the weights
    and the sum of their squares. The weights are divided by `exp(log_scale)`, so that they do not underflow.
    """

    samples: int
    log_scale: float
    sums: Array

    @classmethod
    def of(cls, outcomes: Scopes, states: Array, log_weights: Array) -> "Tally":
        """Return the tally of one batch. `outcomes` comes from `outcome_scopes`."""
        log_scale = float(log_weights.max())
        weights = np.exp(log_weights - log_scale) if log_scale > -math.inf else np.zeros(len(log_weights))
        return cls(len(log_weights), log_scale, weighted_counts(outcomes, states, weights))

    @classmethod
    def of_weights(cls, samples: int, log_weights: Array) -> "Tally":
        """Return the tally, with no outcomes, of so many samples. Only those that have weight need be given."""
        log_scale = float(log_weights.max(initial=-math.inf))
        weights = np.exp(log_weights - log_scale)
        return cls(samples, log_scale, np.array([[weights.sum(), weights @ weights]]))

    def plus(self, other: "Tally") -> "Tally":
        """Return the tally of the samples of both."""
        log_scale = max(self.log_scale, other.log_scale)
        return Tally(self.samples + other.samples, log_scale, self._rescaled(log_scale) + other._rescaled(log_scale))

    @property
    def probabilities(self) -> Array:
        """Each outcome's share of the total weight."""
        return np.asarray(self.sums[:-1, 0] / self.sums[-1, 0])

    @property
    def ess(self) -> float:
        """The effective sample size, by Kish's formula. It is 0 if no sample has any weight."""
        if self.log_scale == -math.inf:
            return 0.0
        total_weight, total_squares = self.sums[-1]
        return float(total_weight**2 / total_squares)

    @property
    def log_mean_weight(self) -> float:
        return self.log_scale + math.log(self.sums[-1, 0] / self.samples)

    @property
    def variances(self) -> Array:
        """The variances of the `probabilities` if the samples are independent, by the delta method."""
        probabilities = self.probabilities
        total_weight, total_squares = self.sums[-1]
        squares_inside = self.sums[:-1, 1]
        squares_outside = abs(total_squares - squares_inside)
        squared_errors = squares_inside * (1 - probabilities) ** 2 + squares_outside * probabilities**2
        return np.asarray(squared_errors / total_weight**2)

    def variance_of_mean(self, values: Array) -> float:
        """Return, as `variances` does, the variance of the mean of some values, of which each outcome has one.

        The outcomes must be those of a single group.
        """
        deviations = values - self.probabilities @ values
        return float(self.sums[:-1, 1] @ deviations**2 / self.sums[-1, 0] ** 2)

    def _rescaled(self, log_scale: float) -> Array:
        """Return the sums as they would be on another scale."""
        if log_scale == self.log_scale:
            return self.sums
        powers = np.array([1, 2])
        return np.asarray(self.sums * np.exp((self.log_scale - log_scale) * powers))


def total(tallies: Sequence[Tally]) -> Tally:
    """Return the sum of one or more tallies."""
    return functools.reduce(Tally.plus, tallies)


class Summary(NamedTuple):
    """The estimates of the outcomes so far. They are NaN while no sample has agreed with the evidence."""

    probabilities: Array
    stderr: Array
    samples: int
    ess: float
    rhat: float | None = None
    # The logarithm of the estimated probability of the evidence.
    log_evidence: float = math.nan
    # It is as `Tally.variance_of_mean`, but allows for the way in which the samples were drawn.
    variance_of_mean: Callable[[Array], float] = lambda values: math.nan
    # The error that is allowed for the share of the posterior that no sample has reached.
    unseen_share: float = math.nan
    # In a run for continuous variables, the estimates to which `stderr` belongs, and any reasons to doubt those errors.
    statistics: Array | None = None
    doubts: tuple[str, ...] = ()

    @classmethod
    def of(
        cls,
        tally: Tally,
        variances: Array,
        variance_of_mean: Callable[[Array], float],
        ess: float,
        *,
        rhat: float | None = None,
        missed: float = 0,
    ) -> "Summary":
        """Return the estimates of a tally, with errors that allow for outcomes that no sample has had.

        `missed` is a further share of the posterior that the sampler may not have reached.
        """
        unseen = math.hypot(missed, UNSEEN_COUNT / max(ess, 1))
        stderr = np.minimum(np.sqrt(variances + unseen**2), _LARGEST_ERROR)
        log_evidence = tally.log_mean_weight
        return cls(tally.probabilities, stderr, tally.samples, ess, rhat, log_evidence, variance_of_mean, unseen)

    @classmethod
    def empty(cls, outcomes: int, samples: int) -> "Summary":
        """Return the summary of samples of which none agreed with the evidence."""
        return cls(np.full(outcomes, np.nan), np.full(outcomes, np.nan), samples, 0.0)
