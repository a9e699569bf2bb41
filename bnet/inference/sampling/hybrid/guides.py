"""The proposals for single nodes, each of which learns from weighted samples."""

import copy
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple, Self

import numpy as np

from bnet.arrays import Array
from bnet.cpds.base import CPD
from bnet.cpds.linear_gaussian import LinearGaussian
from bnet.inference.sampling.hybrid.conditionals import (
    FormulaTable,
    NonlinearNormal,
    Normal,
    OtherDensity,
    Table,
    draw_states,
    log_standard_normal,
)
from bnet.inference.sampling.hybrid.mixtures import MixtureRegression, Mixtures
from bnet.inference.sampling.network import cumulative_rows

# What a guide had learned before counts as this many samples.
_EQUIVALENT_SAMPLE_SIZE = 3


class _Guide:
    """It has numbers of its own for each group, which is a joint state of its discrete inputs."""

    def __init__(
        self, discrete_inputs: Sequence[tuple[int, int]], predictors: Sequence[int], defensive_share: float
    ) -> None:
        """`discrete_inputs` has the number and the size of each discrete input, and `predictors` the others."""
        self._sizes = [size for _, size in discrete_inputs]
        self.inputs: Sequence[int] = [*(number for number, _ in discrete_inputs), *predictors]
        self._group_count, self._defensive_share = math.prod(self._sizes), defensive_share

    def frozen(self) -> Self:
        """Return a copy that does not change as this guide learns on."""
        frozen = copy.copy(self)
        vars(frozen).update(
            {name: own.copy() for name, own in vars(self).items() if isinstance(own, np.ndarray | dict)}
        )
        return frozen

    def widen(self) -> None:
        """Reach further, for evidence that no sample has met. A guide that can draw any value already does."""

    def _groups(self, inputs: Sequence[Array], count: int) -> Array:
        return np.ravel_multi_index(inputs[: len(self._sizes)], self._sizes) if self._sizes else np.zeros(count, int)

    def _predictors(self, inputs: Sequence[Array], count: int) -> Array:
        return np.reshape(inputs[len(self._sizes) :], (-1, count))

    def _by_group(self, inputs: Sequence[Array], weights: Array) -> Iterator[tuple[int, Array, Array, float]]:
        """Yield each group that has weight, with its cases, their shares of that weight and their effective number."""
        groups = self._groups(inputs, len(weights))
        for group in range(self._group_count):
            cases = np.flatnonzero((groups == group) & (weights > 0))
            if len(cases):
                shares = weights[cases] / weights[cases].sum()
                yield group, cases, shares, 1 / float(shares @ shares)


class StateGuide(_Guide):
    """Tilts the model's probabilities by a logistic regression, but sometimes draws any possible state alike."""

    def __init__(
        self,
        form: Table | FormulaTable,
        discrete_inputs: Sequence[tuple[int, int]],
        predictors: Sequence[int],
        defensive_share: float,
    ) -> None:
        super().__init__(discrete_inputs, predictors, defensive_share)
        self._form = form
        self._log_factors = np.zeros((self._group_count, form.size))
        self._slopes = np.zeros((self._group_count, len(predictors), form.size))

    def draw(
        self, parents: Sequence[Array], inputs: Sequence[Array], count: int, rng: np.random.Generator
    ) -> tuple[Array, Array]:
        logs, chances = self._chances(parents, inputs, count)
        states = draw_states(cumulative_rows(chances), np.arange(count), rng)
        return states, _at(logs, states) - np.log(_at(chances, states))

    def log_ratios(self, parents: Sequence[Array], inputs: Sequence[Array], states: Array) -> Array:
        logs, chances = self._chances(parents, inputs, len(states))
        return np.asarray(_at(logs, states) - np.log(_at(chances, states)))

    def _chances(self, parents: Sequence[Array], inputs: Sequence[Array], count: int) -> tuple[Array, Array]:
        """Return the model's log-probabilities and the guide's probabilities, each as (cases, states)."""
        logs = np.asfortranarray(self._form.log_probabilities(parents, count))
        is_possible = logs > -np.inf
        chances = (1 - self._defensive_share) * self._tilted(logs, inputs)
        return logs, chances + np.where(is_possible, self._defensive_share / is_possible.sum(axis=1, keepdims=True), 0)

    def learn(self, parents: Sequence[Array], inputs: Sequence[Array], states: Array, weights: Array) -> None:
        """Move the factors by one step of iterative scaling, and the slopes by half a step of Newton's method."""
        tilted = self._tilted(self._form.log_probabilities(parents, len(states)), inputs)
        predictors = self._predictors(inputs, len(states))
        for group, cases, shares, ess in self._by_group(inputs, weights):
            errors = np.eye(self._form.size)[states[cases]] - tilted[cases]
            expected = np.maximum(shares @ tilted[cases], 1e-300)
            seen = np.bincount(states[cases], shares, len(expected))
            learning_rate = ess / (ess + _EQUIVALENT_SAMPLE_SIZE * len(expected))
            self._log_factors[group] += np.log(1 - learning_rate + learning_rate * seen / expected)

            means, units, scores = _standardised(predictors[:, cases], shares)
            curvatures = seen * (1 - seen) + _EQUIVALENT_SAMPLE_SIZE / ess
            correlations = (scores * shares) @ scores.T + np.eye(len(scores)) * _EQUIVALENT_SAMPLE_SIZE / ess
            steps = np.linalg.solve(correlations, (scores * shares) @ errors) / curvatures / 2
            steps = steps.clip(-1, 1) / units[:, None]
            self._slopes[group] += steps
            self._log_factors[group] -= means @ steps

    def _tilted(self, logs: Array, inputs: Sequence[Array]) -> Array:
        groups = self._groups(inputs, len(logs))
        # NumPy reduces slowly along a short last axis.
        tilted = np.asfortranarray(logs + self._log_factors[groups])
        for position, values in enumerate(inputs[len(self._sizes) :]):
            tilted += self._slopes[groups, position] * values[:, None]
        chances = np.exp(tilted - tilted.max(axis=1, keepdims=True))
        return np.asarray(chances / chances.sum(axis=1, keepdims=True))


class ComponentGuide:
    """Draws from a mixture of normals, but sometimes from any of its components alike. It does not learn."""

    inputs: Sequence[int] = ()

    def __init__(self, cpd: CPD, even_share: float) -> None:
        self._cpd, self._even_share = cpd, even_share

    def draw(
        self, parents: Sequence[Array], inputs: Sequence[Array], count: int, rng: np.random.Generator
    ) -> tuple[Array, Array]:
        values = self._evened(self._cpd.linear(parents, count)).sample_each(rng)[:, 0]
        return values, self.log_ratios(parents, inputs, values)

    def log_ratios(self, parents: Sequence[Array], inputs: Sequence[Array], values: Array) -> Array:
        rows = self._cpd.linear(parents, len(values))
        of_model, of_guide = (each.log_likelihood_of_each(values[:, None])[0] for each in (rows, self._evened(rows)))
        return np.asarray(of_model - of_guide)

    def _evened(self, rows: LinearGaussian) -> LinearGaussian:
        is_possible = rows.weights > 0
        even = np.where(is_possible, self._even_share / is_possible.sum(axis=1, keepdims=True), 0)
        weights = (1 - self._even_share) * rows.weights + even
        return LinearGaussian(weights, rows.intercepts, rows.coefficients, rows.covariances)


class _Setting(NamedTuple):
    """In each case, a value is `location + scale * score`, and a guide's score is `centre + width * noise`."""

    locations: Array | float
    scales: Array | float
    centres: Array
    widths: Array
    # The cases whose noise is not a standard normal.
    mixtures: list[tuple[Array, Mixtures]]


class NumberGuide(_Guide):
    """Draws a standard score from a regression on its inputs, but sometimes from Student's t or the model.

    A normal variable's score is measured by its own mean and deviation, and any other's by the first samples' spread.
    """

    def __init__(
        self,
        form: Normal | NonlinearNormal | OtherDensity,
        discrete_inputs: Sequence[tuple[int, int]],
        predictors: Sequence[int],
        defensive_share: float,
    ) -> None:
        super().__init__(discrete_inputs, predictors, defensive_share)
        self._form = form
        self._intercepts, self._widths = np.zeros(self._group_count), np.ones(self._group_count)
        self._slopes = np.zeros((self._group_count, len(predictors)))
        # For each group whose noise is not a standard normal, what it is instead.
        self._mixtures: dict[int, MixtureRegression] = {}
        self._spread: tuple[float, float] | None = None
        # Until a variable that is not normal has a regression, the model is the better guess.
        self._model_share = 1 - 2 * defensive_share if isinstance(form, OtherDensity) else defensive_share / 2

    def draw(
        self, parents: Sequence[Array], inputs: Sequence[Array], count: int, rng: np.random.Generator
    ) -> tuple[Array, Array]:
        if self._spread is None and isinstance(self._form, OtherDensity):
            low, median, high = np.quantile(self._form.draw(parents, count, rng), [0.16, 0.5, 0.84])
            self._spread = float(median), float(high - low) / 2
        setting = self._setting(parents, inputs, count)
        kinds, standard = rng.random(count), rng.standard_normal(count)
        noise, is_wide = standard.copy(), kinds < self._defensive_share
        for cases, mixture in setting.mixtures:
            noise[cases] = mixture.draw(rng)
        noise[is_wide] = 2 * rng.standard_t(2, np.count_nonzero(is_wide))
        if isinstance(self._form, OtherDensity):
            from_model = self._form.draw(parents, count, rng)
        else:
            from_model = setting.locations + setting.scales * standard
        is_from_model = (kinds > 1 - self._model_share) | (setting.scales == 0)
        guided = setting.locations + setting.scales * (setting.centres + setting.widths * noise)
        values = np.where(is_from_model, from_model, guided)
        return values, self._log_ratios(parents, setting, values)

    def log_ratios(self, parents: Sequence[Array], inputs: Sequence[Array], values: Array) -> Array:
        return self._log_ratios(parents, self._setting(parents, inputs, len(values)), values)

    def widen(self) -> None:
        self._widths *= 2
        self._model_share = min(self._model_share, self._defensive_share)

    def _setting(self, parents: Sequence[Array], inputs: Sequence[Array], count: int) -> _Setting:
        groups, predictors = self._groups(inputs, count), inputs[len(self._sizes) :]
        centres = self._intercepts[groups]
        for slopes, values in zip(self._slopes.T, predictors, strict=True):
            centres += slopes[groups] * values
        mixtures = []
        for group, regression in self._mixtures.items():
            cases = np.flatnonzero(groups == group)
            mixtures.append((cases, regression.given([values[cases] for values in predictors], len(cases))))
        locations: Array | float
        scales: Array | float
        if isinstance(self._form, OtherDensity):
            locations, scales = self._spread or (0, 0)
        else:
            locations, scales = self._form.moments(parents, count)
        return _Setting(locations, scales, centres, self._widths[groups], mixtures)

    def _log_ratios(self, parents: Sequence[Array], setting: _Setting, values: Array) -> Array:
        scores = (values - setting.locations) / setting.scales
        noise = (scores - setting.centres) / setting.widths
        if isinstance(self._form, OtherDensity):
            log_priors = self._form.log_density(parents, values) + np.log(setting.scales)
        else:
            log_priors = log_standard_normal(scores)
        learned = np.exp(log_standard_normal(noise))
        for cases, mixture in setting.mixtures:
            learned[cases] = mixture.density(noise[cases])
        wide, wide_share = (2 + noise**2 / 4) ** -1.5 / 2, self._defensive_share
        densities = (wide_share * wide + (1 - wide_share - self._model_share) * learned) / setting.widths
        log_ratios = -np.logaddexp(math.log(self._model_share), np.log(densities) - log_priors)
        return np.where(setting.scales == 0, 0, np.where(log_priors == -np.inf, -np.inf, log_ratios))

    def learn(self, parents: Sequence[Array], inputs: Sequence[Array], values: Array, weights: Array) -> None:
        """Correct each group's regression by weighted ridge regression on its residuals."""
        setting = self._setting(parents, inputs, len(values))
        residuals = (values - setting.locations) / setting.scales - setting.centres
        predictors = self._predictors(inputs, len(values))
        for group, cases, shares, ess in self._by_group(inputs, np.where(np.isfinite(residuals), weights, 0)):
            means, units, scores = _standardised(predictors[:, cases], shares)
            design = np.vstack([np.ones(len(cases)), scores])
            ridge = np.eye(len(design)) * _EQUIVALENT_SAMPLE_SIZE / ess
            steps = np.linalg.solve((design * shares) @ design.T + ridge, design @ (shares * residuals[cases]))
            self._slopes[group] += steps[1:] / units
            self._intercepts[group] += steps[0] - steps[1:] / units @ means
            self._learn_noise(group, residuals[cases] - steps @ design, predictors[:, cases], shares, ess)
        self._model_share = self._defensive_share * (1 if isinstance(self._form, OtherDensity) else 0.5)

    def _learn_noise(self, group: int, residuals: Array, predictors: Array, shares: Array, ess: float) -> None:
        deviation = math.sqrt(shares @ residuals**2)
        learning_rate = ess / (ess + _EQUIVALENT_SAMPLE_SIZE * (1 + self._slopes.shape[1]))
        # A proposal that is too narrow does far more harm than one that is too wide.
        variance = deviation**2 * (1 + 2 * self._defensive_share)
        width = self._widths[group] = math.sqrt(
            learning_rate * variance + (1 - learning_rate) * self._widths[group] ** 2
        )
        self._mixtures.pop(group, None)
        if mixture := MixtureRegression.fitted(residuals / width, predictors, shares, ess):
            self._mixtures[group] = mixture


def _standardised(predictors: Array, shares: Array) -> tuple[Array, Array, Array]:
    """Return the means, deviations and standard scores of (predictors, cases). A constant's deviation is infinite."""
    means = predictors @ shares
    centred = predictors - means[:, None]
    units = np.sqrt(centred**2 @ shares)
    units[units <= 1e-12 * abs(means)] = np.inf
    return means, units, centred / units[:, None]


def _at(by_state: Array, states: Array) -> Array:
    return np.asarray(by_state[np.arange(len(states)), states])
