"""Speeding up the EM of normal distributions by Anderson acceleration, which is checked against the likelihood.

Plain EM can take thousands of iterations over a Kalman smoother, and stop short of the maximum for want of progress.
"""

from collections import deque
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from bnet.arrays import Array
from bnet.cpds.base import Replacements
from bnet.cpds.gaussian import GaussianMixture
from bnet.cpds.linear_gaussian import LinearGaussian
from bnet.cpds.multivariate import CorrelatedMixture
from bnet.cpds.parameters import Parameters
from bnet.errors import BnetError
from bnet.learning.em import EStep
from bnet.learning.statistics import Statistics

# Until then, EM's steps are large and keep to no direction.
_PLAIN_ITERATIONS = 12
_STEPS_REMEMBERED = 8
# The shares of a proposed jump that are tried, in turn. Near a saddle point, it has the wrong sign.
_SHARES = (1, 1 / 4, -1 / 2, 1 / 16, -1 / 16, 1 / 128, -1 / 128)
# No jump lowers the logarithm of a deviation by more. EM can hardly move the mean of a normal that is too narrow.
_MOST_SHRINKING = 0.25
# A coordinate that moves by less than this share of itself is only being rounded.
_ROUNDING = 1e-11


class Extrapolating:
    """An E-step that also tries the numbers to which EM's latest steps seem to lead.

    If those are likelier, it returns their statistics, so the M-step goes on from there and the likelihood never falls.
    """

    def __init__(self, e_step: EStep) -> None:
        self._e_step, self._calls, self._latest = e_step, 0, -np.inf
        # The coordinates whose statistics were returned last, and EM's latest steps: from where, to where, and
        # in proportion to which variances.
        self._origin: Array | None = None
        self._steps: deque[tuple[Array, Array, Array]] = deque(maxlen=_STEPS_REMEMBERED)

    def __call__(self, current: Replacements) -> Statistics[Parameters]:
        statistics = self._e_step(current)
        is_restart = statistics.log_likelihood < self._latest
        if is_restart:
            self._calls, self._origin = 0, None
            self._steps.clear()
        self._calls, self._latest = self._calls + 1, statistics.log_likelihood
        parts = [np.broadcast_arrays(*part) for each in current.values() for part in _coordinates(each)]
        if self._calls <= _PLAIN_ITERATIONS or not parts:
            return statistics
        here, variances, least = np.hstack([np.reshape(part, (3, -1)) for part in parts])
        if self._origin is not None:
            self._steps.append((self._origin, here, variances))
        self._origin = here
        if len(self._steps) < 2:
            return statistics
        jump = self._jump()
        for share in _SHARES:
            there = here + np.maximum(share * jump, least)
            ahead = self._tried(current, there)
            if ahead is not None and ahead.log_likelihood > statistics.log_likelihood:
                self._origin, ahead.log_likelihood = there, statistics.log_likelihood
                return ahead
        self._steps = deque([self._steps[-1]], _STEPS_REMEMBERED)
        return statistics

    def _jump(self) -> Array:
        """Return the way to the combination of the latest steps at which the gradient is least."""
        origins, ends, variances = np.array(self._steps).swapaxes(0, 1)
        is_moving = abs(ends - origins).max(axis=0) > _ROUNDING * abs(ends[-1])
        gradients = ((ends - origins) / variances)[:, is_moving]
        scaled = gradients / abs(gradients).max(axis=0)
        weights = np.linalg.lstsq(np.diff(scaled, axis=0).T, scaled[-1], rcond=1e-8)[0]
        return np.asarray(-weights @ np.diff(ends, axis=0))

    def _tried(self, current: Replacements, coordinates: Array) -> Statistics[Parameters] | None:
        """Return the statistics at some coordinates, unless those are no valid numbers."""
        numbers = iter(coordinates)
        try:
            with np.errstate(all="raise", under="ignore"):
                return self._e_step({key: _at(each, numbers) for key, each in current.items()})
        except (BnetError, FloatingPointError, np.linalg.LinAlgError):
            return None


def _coordinates(parameters: Parameters) -> Iterator[tuple[Array, Array | float, float]]:
    """Yield each array of numbers, the variance to which EM's steps in them are proportional, and their least jump.

    Deviations are in logarithms, and a covariance matrix is those with its correlations.
    """
    if not isinstance(parameters, GaussianMixture | LinearGaussian):
        return
    deviations = np.where(parameters.deviations > 0, parameters.deviations, 1)
    yield np.log(deviations), 1, -_MOST_SHRINKING
    if isinstance(parameters, LinearGaussian):
        yield parameters.intercepts, deviations**2, -np.inf
        yield parameters.coefficients, deviations[..., None] ** 2, -np.inf
    else:
        yield parameters.means, deviations**2, -np.inf
    if isinstance(parameters, CorrelatedMixture | LinearGaussian):
        yield parameters.covariances / _outer(deviations), 1, -np.inf


def _at(parameters: Parameters, coordinates: Iterator[float]) -> Parameters:
    """Return parameters of the same form, from the next of some coordinates."""

    def taken(like: Array) -> Array:
        return np.fromiter(coordinates, float, like.size).reshape(like.shape)

    if not isinstance(parameters, GaussianMixture | LinearGaussian):
        return parameters
    deviations = np.exp(taken(parameters.deviations))
    if isinstance(parameters, LinearGaussian):
        intercepts, coefficients = taken(parameters.intercepts), taken(parameters.coefficients)
        covariances = _outer(deviations) * taken(parameters.covariances)
        return replace(parameters, intercepts=intercepts, coefficients=coefficients, covariances=covariances)
    means = taken(parameters.means)
    if isinstance(parameters, CorrelatedMixture):
        covariances = _outer(deviations) * taken(parameters.covariances)
        return replace(parameters, means=means, deviations=deviations, covariances=covariances)
    return replace(parameters, means=means, deviations=deviations)


def _outer(deviations: Array) -> Array:
    return np.asarray(deviations[..., :, None] * deviations[..., None, :])
