"""Gaussian mixture regression, by which a proposal follows a posterior that is skewed, curved or has several modes."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from bnet.arrays import Array
from bnet.inference.sampling.hybrid.conditionals import draw_states, log_standard_normal
from bnet.inference.sampling.network import cumulative_rows

# Numbers whose Jarque-Bera statistic is over this are not taken to be normal.
_FAR_FROM_NORMAL = 40
# The components start at these quantiles.
_STARTING_LEVELS = (0.02, 0.3, 0.7, 0.98)
_EM_ITERATIONS = 10
# So that no mode is lost, the components share this much of the weight evenly, and are wider by this factor.
_EVEN_SHARE, _WIDENING = 0.2, 1.2


class Mixtures(NamedTuple):
    """A mixture of normals in each case. The arrays broadcast to (components, cases), the shape of the first two."""

    weights: Array
    means: Array
    deviations: Array

    def draw(self, rng: np.random.Generator) -> Array:
        """Return a value for each case."""
        cases = np.arange(self.weights.shape[1])
        components = draw_states(cumulative_rows(self.weights.T), cases, rng)
        return np.asarray(rng.normal(self.means[components, cases], self.deviations[components, 0]))

    def density(self, values: Array) -> Array:
        """Return the density of each case's value."""
        of_components = np.exp(log_standard_normal((values - self.means) / self.deviations)) / self.deviations
        return np.asarray((self.weights * of_components).sum(axis=0))


class MixtureRegression(NamedTuple):
    """A mixture of normals of a response and at most one predictor. Each array has the shape (components, 1)."""

    # The position of the predictor.
    predictor: int | None
    weights: Array
    predictor_means: Array
    predictor_deviations: Array
    means: Array
    slopes: Array
    deviations: Array

    @classmethod
    def fitted(cls, responses: Array, predictors: Array, shares: Array, ess: float) -> "MixtureRegression | None":
        """Fit it by EM to the least normal row of `predictors`, unless those and the responses are all normal."""
        numbers = np.vstack([predictors, responses])
        centred = numbers - (numbers @ shares)[:, None]
        units = np.sqrt(centred**2 @ shares)
        squares = np.square(centred / units[:, None])
        skewness, excess_kurtosis = (squares * centred) @ shares / units, squares**2 @ shares - 3
        jarque_bera = np.nan_to_num(ess / 6 * (skewness**2 + excess_kurtosis**2 / 4))
        if jarque_bera.max() < _FAR_FROM_NORMAL or not units[-1] > 0:
            return None
        is_curved = jarque_bera[:-1].max(initial=0) >= _FAR_FROM_NORMAL
        position = int(jarque_bera[:-1].argmax()) if is_curved else None
        x, x_unit = (np.zeros(len(shares)), 1) if position is None else (numbers[position], units[position])

        splitter, count = responses if position is None else x, len(_STARTING_LEVELS)
        order = splitter.argsort()
        starts = splitter[order[shares[order].cumsum().searchsorted(_STARTING_LEVELS)]]
        logs = -np.square((splitter - starts[:, None]) * count / units[-1 if position is None else position]) / 2
        for _ in range(_EM_ITERATIONS):
            responsibilities = np.exp(logs - logs.max(axis=0))
            responsibilities *= shares / responsibilities.sum(axis=0)
            weights = np.maximum(responsibilities.sum(axis=1, keepdims=True), 1e-12)
            x_means, means = (responsibilities @ each[:, None] / weights for each in (x, responses))
            dx, dy = x - x_means, responses - means
            x_variances = _variances(dx, responsibilities, ess, x_unit / count)
            slopes = (responsibilities * dx * dy).sum(axis=1, keepdims=True) / weights / x_variances
            variances = _variances(dy - slopes * dx, responsibilities, ess, units[-1] / count)
            distances = dx**2 / x_variances + (dy - slopes * dx) ** 2 / variances
            logs = np.log(weights) - (np.log(x_variances) + np.log(variances) + distances) / 2
        weights = (1 - _EVEN_SHARE) * weights + _EVEN_SHARE / count
        return cls(position, weights, x_means, np.sqrt(x_variances), means, slopes, _WIDENING * np.sqrt(variances))

    def given(self, predictors: Sequence[Array], count: int) -> Mixtures:
        """Return the distribution of the response in each case."""
        offsets = (np.zeros(count) if self.predictor is None else predictors[self.predictor]) - self.predictor_means
        logs = np.log(self.weights / self.predictor_deviations) - (offsets / self.predictor_deviations) ** 2 / 2
        weights = np.exp(logs - logs.max(axis=0))
        return Mixtures(weights / weights.sum(axis=0), self.means + self.slopes * offsets, self.deviations)


def _variances(residuals: Array, responsibilities: Array, ess: float, prior_deviation: float) -> Array:
    """Return each component's variance, as if it had one more sample, at `prior_deviation`."""
    squares = (responsibilities * residuals**2).sum(axis=1, keepdims=True)
    return np.asarray((ess * squares + prior_deviation**2) / (ess * responsibilities.sum(axis=1, keepdims=True) + 1))
