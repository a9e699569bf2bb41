"""The proposals for single nodes, each of which learns from weighted samples."""

import copy
import math
from collections.abc import Iterator, Sequence
from typing import Self

import numpy as np

from bnet.arrays import Array
from bnet.inference.sampling.hybrid.conditionals import (
    Choice,
    NonlinearNormal,
    Normal,
    OtherDensity,
    Table,
    draw_states,
    log_standard_normal,
)
from bnet.inference.sampling.network import cumulative_rows

# What a guide had learned before counts as this many samples.
_EQUIVALENT_SAMPLE_SIZE = 3
# Residuals whose Jarque-Bera statistic is over this get a mixture, so that no mode is lost.
_FAR_FROM_NORMAL = 30
# The components of that mixture start at these quantiles, and share this much of its weight evenly.
_STARTING_LEVELS, _EVEN_SHARE = (0.02, 0.3, 0.7, 0.98), 0.2
_EM_ITERATIONS = 10


class _Guide:
    """It has numbers of its own for each group, which is a joint state of its discrete inputs."""

    def __init__(self, groupers: Sequence[tuple[int, int]], predictors: Sequence[int], defensive_share: float) -> None:
        """`groupers` has the number and the size of each discrete input, and `predictors` the continuous ones."""
        self._sizes = [size for _, size in groupers]
        self.inputs: Sequence[int] = [*(number for number, _ in groupers), *predictors]
        self._group_count, self._defensive_share = math.prod(self._sizes), defensive_share

    def frozen(self) -> Self:
        """Return a copy that does not change as this guide learns on."""
        frozen = copy.copy(self)
        vars(frozen).update(
            {name: own.copy() for name, own in vars(self).items() if isinstance(own, np.ndarray | dict)}
        )
        return frozen

    def _groups(self, inputs: Sequence[Array], count: int) -> Array:
        return np.ravel_multi_index(inputs[: len(self._sizes)], self._sizes) if self._sizes else np.zeros(count, int)

    def _by_group(self, inputs: Sequence[Array], weights: Array) -> Iterator[tuple[int, Array, Array, float]]:
        """Yield each group that has weight, with its cases, their shares of that weight and their effective number."""
        groups = self._groups(inputs, len(weights))
        for group in range(self._group_count):
            cases = np.flatnonzero((groups == group) & (weights > 0))
            if len(cases):
                shares = weights[cases] / weights[cases].sum()
                yield group, cases, shares, 1 / float(shares @ shares)


class StateGuide(_Guide):
    """Draws a state with its probability times a learned factor, but sometimes any possible state alike."""

    def __init__(self, form: Table | Choice, groupers: Sequence[tuple[int, int]], defensive_share: float) -> None:
        super().__init__(groupers, (), defensive_share)
        self._form = form
        self._log_factors = np.zeros((self._group_count, form.size))

    def draw(
        self, parents: Sequence[Array], inputs: Sequence[Array], count: int, rng: np.random.Generator
    ) -> tuple[Array, Array]:
        logs, cases = self._form.log_probabilities(parents, count), np.arange(count)
        is_possible = logs > -np.inf
        chances = (1 - self._defensive_share) * self._tilted(logs, self._groups(inputs, count))
        chances += np.where(is_possible, self._defensive_share / is_possible.sum(axis=1, keepdims=True), 0)
        states = draw_states(cumulative_rows(chances), cases, rng)
        return states, logs[cases, states] - np.log(chances[cases, states])

    def learn(self, parents: Sequence[Array], inputs: Sequence[Array], states: Array, weights: Array) -> None:
        """Move the factors by one step of iterative scaling."""
        logs = self._form.log_probabilities(parents, len(states))
        tilted = self._tilted(logs, self._groups(inputs, len(states)))
        for group, cases, shares, ess in self._by_group(inputs, weights):
            expected = np.maximum(shares @ tilted[cases], 1e-300)
            seen = np.bincount(states[cases], shares, len(expected))
            learning_rate = ess / (ess + _EQUIVALENT_SAMPLE_SIZE * len(expected))
            self._log_factors[group] += np.log(1 - learning_rate + learning_rate * seen / expected)

    def _tilted(self, logs: Array, groups: Array) -> Array:
        # NumPy reduces slowly along a short last axis.
        tilted = np.asfortranarray(logs + self._log_factors[groups])
        chances = np.exp(tilted - tilted.max(axis=1, keepdims=True))
        return np.asarray(chances / chances.sum(axis=1, keepdims=True))


class NumberGuide(_Guide):
    """Draws a standard score from a regression on its inputs, but sometimes from Student's t or the model.

    A normal variable's score is measured by its own mean and deviation, and any other's by the first samples' spread.
    """

    def __init__(
        self,
        form: Normal | NonlinearNormal | OtherDensity,
        groupers: Sequence[tuple[int, int]],
        predictors: Sequence[int],
        defensive_share: float,
    ) -> None:
        super().__init__(groupers, predictors, defensive_share)
        self._form = form
        self._intercepts, self._widths = np.zeros(self._group_count), np.ones(self._group_count)
        self._slopes = np.zeros((self._group_count, len(predictors)))
        # For each group whose noise is not a standard normal, the result of `_noise_mixture`.
        self._mixtures: dict[int, Array] = {}
        self._spread: tuple[float, float] | None = None
        # Until a variable that is not normal has a regression, the model is the better guess.
        self._model_share = 1 - 2 * defensive_share if isinstance(form, OtherDensity) else defensive_share / 2

    def draw(
        self, parents: Sequence[Array], inputs: Sequence[Array], count: int, rng: np.random.Generator
    ) -> tuple[Array, Array]:
        from_model = self._form.draw(parents, count, rng)
        if self._spread is None:
            low, median, high = np.quantile(from_model, [0.16, 0.5, 0.84])
            self._spread = float(median), float(high - low) / 2
        locations, scales = self._standard(parents, count)
        groups = self._groups(inputs, count)
        centres, widths = self._centres(inputs, groups), self._widths[groups]

        wide_share, kinds = self._defensive_share, rng.random(count)
        noise, is_wide = rng.standard_normal(count), kinds < wide_share
        mixed = [(np.flatnonzero(groups == group), *mixture) for group, mixture in self._mixtures.items()]
        for cases, weights, means, deviations in mixed:
            components = rng.choice(len(weights), len(cases), p=weights)
            noise[cases] = means[components] + deviations[components] * noise[cases]
        noise[is_wide] = 2 * rng.standard_t(2, np.count_nonzero(is_wide))
        is_from_model = (kinds > 1 - self._model_share) | (scales == 0)
        values = np.where(is_from_model, from_model, locations + scales * (centres + widths * noise))

        scores = (values - locations) / scales
        noise = (scores - centres) / widths
        if isinstance(self._form, OtherDensity):
            log_priors = self._form.log_density(parents, values) + np.log(scales)
        else:
            log_priors = log_standard_normal(scores)
        learned = np.exp(log_standard_normal(noise))
        for cases, weights, means, deviations in mixed:
            of_components = np.exp(log_standard_normal((noise[cases] - means[:, None]) / deviations[:, None]))
            learned[cases] = weights / deviations @ of_components
        wide = (2 + noise**2 / 4) ** -1.5 / 2
        densities = (wide_share * wide + (1 - wide_share - self._model_share) * learned) / widths
        log_ratios = -np.logaddexp(math.log(self._model_share), np.log(densities) - log_priors)
        return values, np.where(scales == 0, 0, np.where(log_priors == -np.inf, -np.inf, log_ratios))

    def learn(self, parents: Sequence[Array], inputs: Sequence[Array], values: Array, weights: Array) -> None:
        """Correct each group's regression by weighted ridge regression on its residuals."""
        locations, scales = self._standard(parents, len(values))
        residuals = (values - locations) / scales - self._centres(inputs, self._groups(inputs, len(values)))
        predictors = np.reshape(inputs[len(self._sizes) :], (-1, len(values)))
        for group, cases, shares, ess in self._by_group(inputs, np.where(np.isfinite(residuals), weights, 0)):
            means = predictors[:, cases] @ shares
            centred = predictors[:, cases] - means[:, None]
            units = np.sqrt(centred**2 @ shares)
            units[units <= 1e-12 * abs(means)] = np.inf
            design = np.vstack([np.ones(len(cases)), centred / units[:, None]])
            ridge = np.eye(len(design)) * _EQUIVALENT_SAMPLE_SIZE / ess
            steps = np.linalg.solve((design * shares) @ design.T + ridge, design @ (shares * residuals[cases]))
            self._slopes[group] += steps[1:] / units
            self._intercepts[group] += steps[0] - steps[1:] / units @ means
            self._learn_noise(group, residuals[cases] - steps @ design, shares, ess)
        self._model_share = self._defensive_share * (1 if isinstance(self._form, OtherDensity) else 0.5)

    def _learn_noise(self, group: int, residuals: Array, shares: Array, ess: float) -> None:
        deviation = math.sqrt(shares @ residuals**2)
        learning_rate = ess / (ess + _EQUIVALENT_SAMPLE_SIZE * (1 + self._slopes.shape[1]))
        # A proposal that is too narrow does far more harm than one that is too wide.
        variance = deviation**2 * (1 + 2 * self._defensive_share)
        width = self._widths[group] = math.sqrt(
            learning_rate * variance + (1 - learning_rate) * self._widths[group] ** 2
        )
        self._mixtures.pop(group, None)
        if (mixture := _noise_mixture(residuals / deviation, shares, ess)) is not None:
            mixture[1:] *= deviation / width
            self._mixtures[group] = mixture

    def _standard(self, parents: Sequence[Array], count: int) -> tuple[Array | float, Array | float]:
        """Return the value whose score is 0, and the distance that a score of 1 stands for."""
        if isinstance(self._form, OtherDensity):
            return self._spread or (0, 0)
        return self._form.moments(parents, count)

    def _centres(self, inputs: Sequence[Array], groups: Array) -> Array:
        centres = self._intercepts[groups]
        for slopes, values in zip(self._slopes.T, inputs[len(self._sizes) :], strict=True):
            centres += slopes[groups] * values
        return np.asarray(centres)


def _noise_mixture(noise: Array, shares: Array, ess: float) -> Array | None:
    """Return the weights, means and deviations of normals that EM fits to standardised noise, unless one will do."""
    skewness, excess_kurtosis = shares @ noise**3, shares @ np.square(noise**2) - 3
    if not ess / 6 * (skewness**2 + excess_kurtosis**2 / 4) > _FAR_FROM_NORMAL:
        return None
    order, count = noise.argsort(), len(_STARTING_LEVELS)
    means = noise[order[shares[order].cumsum().searchsorted(_STARTING_LEVELS)]]
    weights, deviations = np.full(count, 1 / count), np.full(count, 1 / count)
    for _ in range(_EM_ITERATIONS):
        logs = np.log(weights / deviations)[:, None] - ((noise - means[:, None]) / deviations[:, None]) ** 2 / 2
        responsibilities = np.exp(logs - logs.max(axis=0))
        responsibilities *= shares / responsibilities.sum(axis=0)
        weights = np.maximum(responsibilities.sum(axis=1), 1e-12)
        means = responsibilities @ noise / weights
        squares = (responsibilities * (noise - means[:, None]) ** 2).sum(axis=1)
        deviations = np.sqrt((ess * squares + count**-2) / (ess * weights + 1))
    return np.array([(1 - _EVEN_SHARE) * weights / weights.sum() + _EVEN_SHARE / count, means, 1.2 * deviations])
