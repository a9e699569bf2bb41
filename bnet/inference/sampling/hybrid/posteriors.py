"""A weighted sample of bounded size, and the posterior of continuous variables that it stands for."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from bnet.arrays import Array, safe_divisors
from bnet.errors import QueryError
from bnet.inference.hybrid.posteriors import NormalMixture

# Thinning leaves at most so many samples and so many numbers, but no fewer samples than the last.
_MOST_POINTS, _MOST_NUMBERS, _FEWEST_POINTS = 2**16, 2**22, 128
# The smoothed density of one number has so many kernels, and that of several the second count.
_KERNELS, _JOINT_KERNELS = 2000, 20_000
# A repeated value with a smaller share than this is taken for the rounding of floats.
_LEAST_ATOM = 1e-4


class WeightedSample(NamedTuple):
    """`values` is (numbers, points). A point stands for some samples, and has the sums of their weights and squares."""

    log_scale: float
    values: Array
    weights: Array
    squares: Array

    @classmethod
    def of(cls, values: Array, log_weights: Array) -> "WeightedSample":
        """Return one or more samples, each as a point."""
        log_scale = float(log_weights.max())
        weights = np.exp(log_weights - log_scale)
        return cls(log_scale, values, weights, weights**2)

    @staticmethod
    def capacity(numbers: int) -> int:
        """Return how many points are left by thinning. There are never more than twice as many."""
        return int(np.clip(_MOST_NUMBERS // numbers, _FEWEST_POINTS, _MOST_POINTS))

    def plus(self, other: "WeightedSample") -> "WeightedSample":
        """Return the points of both, thinned if they are too many."""
        log_scale = max(self.log_scale, other.log_scale)
        own, theirs = math.exp(self.log_scale - log_scale), math.exp(other.log_scale - log_scale)
        weights = np.concatenate([self.weights * own, other.weights * theirs])
        squares = np.concatenate([self.squares * own**2, other.squares * theirs**2])
        both = WeightedSample(log_scale, np.hstack([self.values, other.values]), weights, squares)
        capacity = self.capacity(len(self.values))
        return both.thinned(capacity) if len(weights) > 2 * capacity else both

    def take(self, points: Array) -> "WeightedSample":
        """Return some of the points."""
        return WeightedSample(self.log_scale, self.values[:, points], self.weights[points], self.squares[points])

    def in_order(self) -> "WeightedSample":
        """Return the points of one number that have weight, in ascending order."""
        order = self.values[0].argsort()
        return self.take(order[self.weights[order] > 0])

    def thinned(self, count: int) -> "WeightedSample":
        """Return at most `count` points, by systematic resampling.

        The points of one number are sorted first, and cut finer towards both ends, so hardly any precision is lost.
        """
        points, cuts = self, np.linspace(0, 1, count + 1)
        if len(self.values) == 1:
            points, cuts = self.in_order(), np.sin(cuts * math.pi / 2) ** 2
        weights, squares = (np.concatenate([[0], each.cumsum()]) for each in (points.weights, points.squares))
        cuts = cuts * weights[-1]
        chosen, firsts = np.unique(weights.searchsorted((cuts[1:] + cuts[:-1]) / 2) - 1, return_index=True)
        cuts = cuts[[*firsts, count]]
        new_squares = np.diff(np.interp(cuts, weights, squares))
        return WeightedSample(self.log_scale, points.values[:, chosen], np.diff(cuts), new_squares)

    def quantiles(self, levels: Array) -> Array:
        """Return the least value that is reached with each probability. The points must be `in_order`."""
        totals = self.weights.cumsum()
        return np.asarray(self.values[0, totals.searchsorted(levels.clip(0, 1) * totals[-1])])

    def quantile_with_error(self, level: float, inflation: float, unseen_share: float) -> tuple[float, float, float]:
        """Return a quantile, its standard error by Woodruff's method, and the effective number of samples beyond it.

        The points must be `in_order`. The last two arguments are those of `PowerSums.mean`.
        """
        totals = self.weights.cumsum()
        position = int(totals.searchsorted(level * totals[-1]))
        below, above = self.squares[: position + 1].sum(), self.squares[position:].sum()
        variance = inflation * (below * (1 - level) ** 2 + above * level**2) / totals[-1] ** 2
        # The quantiles at the ends of a 95% interval for the level are about two errors away.
        margin = 2 * math.sqrt(variance + unseen_share**2 * min(level, 1 - level))
        low, value, high = self.quantiles(np.array([level - margin, level, level + margin])).tolist()
        tail_weight, tail_squares = (1 - level) * totals[-1], above
        if level < 0.5:
            tail_weight, tail_squares = level * totals[-1], below
        return value, max(value - low, high - value) / 2, tail_weight**2 / max(tail_squares * inflation, 1e-300)


@dataclass(frozen=True, eq=False)
class SampledPosterior:
    """The `ContinuousPosterior` of some points. `mean` and `deviations` come from all the samples before thinning."""

    points: WeightedSample
    mean: Array
    deviations: Array

    description = "estimated"

    def part(self, positions: Sequence[int]) -> "SampledPosterior":
        """Return the distribution of some neighbouring numbers."""
        own = slice(positions[0], positions[-1] + 1)
        points = self.points._replace(values=self.points.values[own])
        return SampledPosterior(points, self.mean[own], self.deviations[own])

    def marginal(self, position: int) -> "SampledPosterior":
        return self.part([position])

    @cached_property
    def covariance(self) -> Array:
        return np.asarray(self._correlations * np.outer(self.deviations, self.deviations))

    @cached_property
    def atoms(self) -> dict[float, float]:
        points = self._in_order
        values, firsts, counts = np.unique(points.values[0], return_index=True, return_counts=True)
        shares = np.add.reduceat(points.weights, firsts) / points.weights.sum()
        is_atom = ((counts > 1) | (len(values) == 1)) & (shares >= _LEAST_ATOM)
        return dict(zip(values[is_atom].tolist(), shares[is_atom].tolist(), strict=True))

    def pdf(self, values: Array) -> Array:
        return self._joint_estimate.pdf(values) if len(self.mean) > 1 else self._pdf_of_one_number(values[:, 0])

    def cdf(self, values: Array) -> Array:
        totals = np.concatenate([[0], self._in_order.weights.cumsum()])
        return np.asarray(totals[self._in_order.values[0].searchsorted(values, side="right")] / totals[-1])

    def quantile(self, levels: Array) -> Array:
        return self._in_order.quantiles(levels)

    @cached_property
    def _in_order(self) -> WeightedSample:
        return self.points.in_order()

    @cached_property
    def _ess(self) -> float:
        weights = self.points.weights
        return float(weights.sum() ** 2 / max(self.points.squares.sum(), weights @ weights))

    @cached_property
    def _correlations(self) -> Array:
        weights = self.points.weights / self.points.weights.sum()
        scores = (self.points.values - self.mean[:, None]) / safe_divisors(self.deviations)[:, None]
        scores -= (scores @ weights)[:, None]
        products = (scores * weights) @ scores.T
        lengths = np.sqrt(products.diagonal()).clip(1e-150)
        correlations = products / lengths / lengths[:, None]
        np.fill_diagonal(correlations, 1)
        return np.asarray(correlations)

    def _pdf_of_one_number(self, values: Array) -> Array:
        densities = np.zeros(len(values))
        if self._kernels is not None:
            kernels, low, high = self._kernels
            # What spills past the ends is reflected, so a density that stops abruptly keeps its height there.
            reflections = np.concatenate([values, 2 * low - values, 2 * high - values])[:, None]
            densities = np.where((values >= low) & (values <= high), kernels.pdf(reflections).reshape(3, -1).sum(0), 0)
        return np.where(np.isin(values, list(self.atoms)), np.inf, densities)

    @cached_property
    def _kernels(self) -> tuple[NormalMixture, float, float] | None:
        """The kernel density estimate of what is not an atom, with the least and the largest such value.

        Each kernel's width is Silverman's for the normal that spreads its neighbours as widely, so that narrow and
        distant modes are both kept.
        """
        points = self._in_order.take(np.flatnonzero(~np.isin(self._in_order.values[0], list(self.atoms))))
        if len(points.weights) < 2:
            return None
        low, high = points.values[0, [0, -1]].tolist()
        kernels = points.thinned(_KERNELS)
        levels = (kernels.weights.cumsum() - kernels.weights / 2) / kernels.weights.sum()
        # The share of a normal that lies within one bandwidth of its mean.
        reach = 0.4 * self._ess**-0.2 * np.sqrt(2 * np.minimum(levels, 1 - levels))
        centres = kernels.values[0]
        gaps = np.sort([centres - points.quantiles(levels - reach), points.quantiles(levels + reach) - centres], axis=0)
        widths = np.where(gaps[0] > 0, np.minimum(gaps.mean(axis=0), 2 * gaps[0]), gaps[1])
        widths = np.where(widths > 0, widths, (high - low) / len(centres))
        shares = kernels.weights / self._in_order.weights.sum()
        return NormalMixture(shares, centres[:, None], widths[:, None, None] ** 2), low, high

    @cached_property
    def _joint_estimate(self) -> NormalMixture:
        """The kernel density estimate of several numbers, by Scott's rule."""
        numbers = len(self.mean)
        if any(self.marginal(position).atoms for position in range(numbers)):
            raise QueryError("these variables have no joint density, since a value of one has a probability of its own")
        kernels = self.points.thinned(int(np.clip(_MOST_NUMBERS // numbers**2, 1, _JOINT_KERNELS)))
        covariance = self.covariance * min(self._ess, len(kernels.weights)) ** (-2 / (numbers + 4))
        covariances = np.broadcast_to(covariance, (len(kernels.weights), numbers, numbers))
        return NormalMixture(kernels.weights / kernels.weights.sum(), kernels.values.T, covariances)
