"""The mean and the standard deviation of a number that each outcome has, with their standard errors.

The errors come from the delta method. As for a probability, they also allow for a small share of the posterior that no
sample has reached, which is taken to lie at the value that is farthest from the mean.
"""

import math

import numpy as np

from bnet.arrays import Array
from bnet.inference.sampling.tallies import Summary


def mean(summary: Summary, values: Array) -> tuple[float, float]:
    """Return the estimated mean of `values`, of shape (outcomes,), and its standard error."""
    estimate, unit, deviations = _standardised(summary, values)
    error = math.sqrt(summary.variance_of_mean(deviations) + summary.unseen_share**2)
    return estimate, unit * min(error, _largest_error(deviations))


def standard_deviation(summary: Summary, values: Array) -> tuple[float, float]:
    """Return the estimated standard deviation of `values`, of shape (outcomes,), and its standard error."""
    _, unit, deviations = _standardised(summary, values)
    variance = float(summary.probabilities @ deviations**2)
    # The mean's own error lowers the variance. That is all the error there is where the squares are all the same.
    bias = summary.variance_of_mean(deviations)
    error_of_variance = math.sqrt(summary.variance_of_mean(deviations**2) + bias**2 + summary.unseen_share**2)
    # Unlike the slope of the square root, this stays finite at a variance of 0.
    error = error_of_variance / (math.sqrt(variance) + math.sqrt(variance + error_of_variance))
    return unit * math.sqrt(variance), unit * min(error, _largest_error(deviations))


def _standardised(summary: Summary, values: Array) -> tuple[float, float, Array]:
    """Return the mean, the largest distance from it, and the deviations in that unit, whose squares cannot overflow."""
    # Starting from the likeliest value keeps a constant exact.
    mode = values[summary.probabilities.argmax()]
    estimate = float(mode + summary.probabilities @ (values - mode))
    unit = float(abs(values - estimate).max())
    return estimate, unit, (values - estimate) / (unit or 1)


def _largest_error(values: Array) -> float:
    """Return the largest standard deviation that a quantity within the range of these values can have."""
    return float(np.ptp(values)) / 2
