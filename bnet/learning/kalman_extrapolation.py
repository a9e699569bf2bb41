"""Speeding up the EM of normal distributions by Anderson acceleration, which is checked against the likelihood.

Plain EM can take thousands of iterations over a Kalman smoother, and stop short of the maximum for want of progress.
"""

from collections import deque
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from bnet.arrays import Array
from bnet.cpds.base import Replacements
from bnet.cpds.parameters import Parameters
from bnet.errors import BnetError
from bnet.learning.em import EStep
from bnet.learning.statistics import Statistics

# Until then, EM's steps are large and keep to no direction.
_PLAIN_ITERATIONS = 12
_STEPS_REMEMBERED = 8
# The shares of a proposed jump that are tried, in turn. Near a saddle point, it has the wrong sign.
_SHARES = (1, 1 / 4, -1 / 2, 1 / 16, -1 / 16, 1 / 128, -1 / 128)
# A coordinate that moves by less than this share of itself is only being rounded.
_ROUNDING = 1e-11


class Extrapolating:
    """An E-step that also tries the numbers to which EM's latest steps seem to lead.

    If those are likelier, it returns their statistics, so the M-step goes on from there and the likelihood never falls.
    """

    def __init__(self, e_step: EStep) -> None:
        self._e_step, self._calls = e_step, 0
        # The coordinates whose statistics were returned last, and such coordinates with where the M-step took them.
        self._origin: Array | None = None
        self._steps: deque[tuple[Array, Array]] = deque(maxlen=_STEPS_REMEMBERED)

    def __call__(self, current: Replacements) -> Statistics[Parameters]:
        statistics = self._e_step(current)
        self._calls += 1
        if self._calls <= _PLAIN_ITERATIONS or not current:
            return statistics
        here = np.concatenate([part.ravel() for each in current.values() for part in _coordinates(each)])
        if self._origin is not None:
            self._steps.append((self._origin, here))
        self._origin = here
        if len(self._steps) < 2:
            return statistics
        jump = self._jump()
        for share in _SHARES:
            ahead = self._tried(current, here + share * jump)
            if ahead is not None and ahead.log_likelihood > statistics.log_likelihood:
                self._origin, ahead.log_likelihood = here + share * jump, statistics.log_likelihood
                return ahead
        self._steps = deque([self._steps[-1]], _STEPS_REMEMBERED)
        return statistics

    def _jump(self) -> Array:
        """Return the way to the combination of the latest steps whose own step is least."""
        origins, ends = np.array(self._steps).swapaxes(0, 1)
        moves = ends - origins
        scales = abs(moves).max(axis=0)
        is_moving = scales > _ROUNDING * abs(ends[-1])
        scaled = moves[:, is_moving] / scales[is_moving]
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


def _coordinates(parameters: Parameters) -> Iterator[Array]:
    """Yield the numbers in a form with no bounds: deviations in logarithms, and covariances with their correlations."""
    for name, array in parameters.arrays.items():
        if name == "deviations":
            yield np.log(array)
        elif name == "covariances":
            deviations = np.sqrt(array.diagonal(axis1=-2, axis2=-1))
            deviations = np.where(deviations > 0, deviations, 1)
            yield np.log(deviations)
            yield array / _outer(deviations)
        elif array.dtype.kind == "f":
            yield array


def _at(parameters: Parameters, coordinates: Iterator[float]) -> Parameters:
    """Return parameters of the same form, from the next of some coordinates."""

    def taken(shape: tuple[int, ...]) -> Array:
        return np.fromiter(coordinates, float, int(np.prod(shape))).reshape(shape)

    arrays: dict[str, Any] = {}
    for name, array in parameters.arrays.items():
        if name == "deviations":
            arrays[name] = np.exp(taken(array.shape))
        elif name == "covariances":
            arrays[name] = _outer(np.exp(taken(array.shape[:-1]))) * taken(array.shape)
        elif array.dtype.kind == "f":
            arrays[name] = taken(array.shape)
    return replace(parameters, **arrays)


def _outer(deviations: Array) -> Array:
    return np.asarray(deviations[..., :, None] * deviations[..., None, :])
