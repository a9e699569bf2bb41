"""Normal distributions with diagonal covariances, and mixtures of them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from bnet.arrays import Array
from bnet.cpds.arguments import Arguments, Call
from bnet.cpds.decimals import LOWEST_LOG, as_decimals, log_sum, long_decimals
from bnet.cpds.parameters import NEGLIGIBLE_SHARE, Density, Learnable
from bnet.cpds.registry import register
from bnet.cpds.statistics import Moments, weighted_log_sum
from bnet.notation import counted
from bnet.variables import Variable

SMALLEST_DEVIATION = 1e-150
# No learned variance falls below this share of its variable's variance over all the data.
_VARIANCE_FLOOR = 1e-9
_DISTANCES_AT_ONCE = 2**16
# Cancelling this much costs a density about 1e-11 of its value.
_LARGEST_CANCELLED = 1e4


@register
@dataclass(frozen=True, eq=False)
class GaussianMixture(Density, Learnable):
    """A mixture of normals in each row. A plain normal is a mixture with one component.

    `weights` has the shape (rows, components), and `means` and `deviations` (rows, components, dimensions).
    """

    weights: Array
    means: Array
    deviations: Array

    signatures = {"normal": ["mean", "deviation"], "mixture": None}  # noqa: RUF012
    allows_vectors = True

    @classmethod
    def standard(cls, rows: int, components: int, dimensions: int) -> Self:
        """Return rows whose components are all standard normals."""
        shape = (rows, components, max(dimensions, 1))
        return cls(np.full((rows, components), 1 / components), np.zeros(shape), np.ones(shape))

    @classmethod
    def from_arguments(cls, arguments: Arguments, child: Variable) -> Self:
        is_mixture = arguments.keyword == "mixture"
        normals = arguments.components() if is_mixture else [arguments]
        if arguments.is_unknown:
            return cls.standard(1, len(normals), child.dimensions)
        shares = arguments.weights() if is_mixture else [1]
        deviations = [normal.numbers(1) for normal in normals]
        for normal, numbers in zip(normals, deviations, strict=True):
            message = "a standard deviation must be positive, and at least 1e-150"
            normal.require(1, numbers >= SMALLEST_DEVIATION, message)
        means = np.stack([normal.numbers(0) for normal in normals], axis=1)
        weights = np.array([shares] * len(means), float) / float(sum(shares))
        return cls(weights, means, np.stack(deviations, axis=1))

    def to_arguments(self, row: int, child: Variable) -> Call:
        used = np.flatnonzero(self.weights[row]).tolist()
        components = [(float(self.weights[row, each]), self._normal_call(row, each, child)) for each in used]
        return components[0][1] if len(components) == 1 else Call("mixture", components)

    def text(self, row: int, child: Variable) -> str:
        components, dimensions = np.flatnonzero(self.weights[row]), self.means.shape[2]
        if dimensions > 1:
            return f"{counted(len(components), 'normal')} in {dimensions} dimensions"
        terms = []
        for component in components:
            weight = self.weights[row, component]
            normal = f"normal({self.means[row, component, 0]:g}, {self.deviations[row, component, 0]:g})"
            terms.append(f"{weight:.4g} {normal}" if weight < 1 else normal)
        return " + ".join(terms)

    @classmethod
    def stack(cls, parts: "Sequence[GaussianMixture]") -> "GaussianMixture":
        """Return all the rows as one. Components of weight 0 fill up the shorter mixtures."""
        if correlated := [part for part in parts if type(part) is not cls]:
            return correlated[0].stack(parts)
        components = max(part.weights.shape[1] for part in parts)
        stacked = cls.standard(sum(map(len, parts)), components, parts[0].means.shape[2])
        stacked.weights[:] = 0
        first = 0
        for part in parts:
            rows, own_components = part.weights.shape
            place = (slice(first, first + rows), slice(own_components))
            stacked.weights[place] = part.weights
            stacked.means[place] = part.means
            stacked.deviations[place] = part.deviations
            first += rows
        return stacked

    def __len__(self) -> int:
        return len(self.weights)

    def free_count(self, rows: int) -> int:
        normals = int(np.count_nonzero(self.weights[:rows]))
        free_weights = normals - rows
        return free_weights + normals * 2 * int(self.means.shape[2])

    def log_prob(self, values: Array, rows: Array) -> Array:
        logs = self._log_joint(values, rows)
        if logs.shape[2] == 1:
            return logs[:, :, 0]
        largest = np.maximum(logs.max(axis=2), -1e308)
        with np.errstate(divide="ignore"):
            return np.asarray(np.log(np.exp(logs - largest[..., None]).sum(axis=2)) + largest)

    def as_normals(self) -> tuple[Array, Array, Array]:
        return self.weights, self.means, self.deviations[..., None] ** 2 * np.eye(self.means.shape[2])

    def precise_log_prob(self, value: Array, rows: Array) -> Array:
        with np.errstate(divide="ignore"):
            log_peaks = as_decimals(self._log_peaks(rows))
        with long_decimals():
            distances = (as_decimals(value) - as_decimals(self.means[rows])) / as_decimals(self.deviations[rows])
            return log_sum((log_peaks - (distances * distances).sum(axis=2) / 2).T)

    def sample(self, rows: Array, rng: "np.random.Generator") -> Array:
        components = self._random_components(rows, rng)
        return np.asarray(rng.normal(self.means[rows, components], self.deviations[rows, components]))

    def whitened(self, rows: Array) -> tuple[Array, Array, Array]:
        """Return the means, inverse Cholesky factors and highest log-densities of some rows that are no mixtures."""
        whitening = np.eye(self.means.shape[2]) / self.deviations[rows, 0, :, None]
        return self.means[rows, 0], whitening, self._log_peaks(rows)[:, 0]

    def interval_probabilities(self, rows: Array) -> Array:
        means, deviations = self.means[rows], self.deviations[rows]
        cuts = np.unique(means + deviations * np.linspace(-8, 8, 801))
        # This is the cumulative probability less 1/2, which drops out of the differences.
        below = np.vectorize(math.erf)((cuts - means) / (deviations * math.sqrt(2))) / 2
        return np.asarray(np.diff((self.weights[rows][..., None] * below).sum(axis=1)))

    @property
    def has_latent_components(self) -> bool:
        return bool(self.weights.shape[1] > 1)

    def empty_statistics(self) -> Moments:
        return Moments.empty(*self.means.shape)

    def overall_moments(self, values: Array) -> Moments:
        """Take the values in transposed blocks, since NumPy reduces slowly along the long axis of short vectors."""
        total, step = Moments.empty(1, 1, values.shape[1]), max(_DISTANCES_AT_ONCE // values.shape[1], 1)
        for first in range(0, len(values), step):
            # Measured from one of the values, equal values have exactly themselves as their mean.
            offsets = np.subtract(values[first : first + step].T, values[first, :, None], order="C")
            shift = offsets.mean(axis=1)
            offsets -= shift[:, None]
            count, squares = np.full((1, 1), float(offsets.shape[1])), np.einsum("dn,dn->d", offsets, offsets)
            total += Moments(count, (values[first] + shift)[None, None], squares[None, None])
        return total

    def component_weights(self, row: int, values: Array, weights: Array) -> Array:
        """Divide each weight by the components' responsibilities for the value."""
        if not self.has_latent_components:
            return weights[:, None]
        logs = self._log_joint(values, np.array([row]))[:, 0]
        relative = np.exp(logs - logs.max(axis=1, keepdims=True))
        return np.asarray(weights[:, None] * relative / relative.sum(axis=1, keepdims=True))

    def sample_sizes(self, statistics: Moments) -> Array:
        return np.asarray(statistics.counts.sum(axis=1))

    def pseudo_counts(self, sample_sizes: Array) -> Moments:
        counts = sample_sizes[:, None] * self.weights
        return Moments(counts, self.means, counts[..., None] * self.deviations**2)

    def maximise(self, statistics: Moments, rows: Array, *, pooling: bool, variance_floor: float | Array) -> Self:
        sample_sizes = self.sample_sizes(statistics)
        pooled = statistics.pooled((0, 1))
        has_cases = (statistics.counts > 0) & rows[:, None]
        takes_pooled = rows & (sample_sizes == 0) & (pooling and pooled.counts.item() > 0)

        def chosen(own: Array, of_all_rows: Array, old: Array) -> Array:
            return np.where(has_cases[..., None], own, np.where(takes_pooled[:, None, None], of_all_rows, old))

        floor = self.least_variances(pooled, variance_floor)
        own_deviations = np.sqrt(np.maximum(statistics.variances, floor))
        pooled_deviations = np.sqrt(np.maximum(pooled.variances, floor))
        weights = statistics.counts / np.where(sample_sizes == 0, 1, sample_sizes)[:, None]
        weights[weights < NEGLIGIBLE_SHARE] = 0
        return type(self)(
            np.where(has_cases.any(axis=1, keepdims=True), weights, self.weights),
            chosen(statistics.means, pooled.means, self.means),
            chosen(own_deviations, pooled_deviations, self.deviations),
        )

    @staticmethod
    def least_variances(pooled: Moments, variance_floor: float | Array) -> Array:
        """Return the least variance to be learned in each dimension, given the moments of all the rows together."""
        is_constant = pooled.variances <= (1e-15 * pooled.means) ** 2
        floor = np.maximum(_VARIANCE_FLOOR * pooled.variances, variance_floor)
        return np.asarray(np.where(is_constant, 1, floor).clip(1e-290))

    def initialise(
        self, statistics: Moments, rows: Array, overall: Moments | None, rng: "np.random.Generator", *, at_random: bool
    ) -> Self:
        """Centre each row on its own cases, or else on all values, and scatter the components that would coincide."""
        if overall is None:
            overall = statistics.pooled((0, 1))
        own = statistics.pooled(1)
        has_cases = own.counts[..., None] > 1
        means = np.where(has_cases, own.means, overall.means)
        variances = np.where(has_cases, own.variances, overall.variances)
        fallback = np.where(overall.variances > 0, overall.variances, 1)
        deviations = np.sqrt(np.where(variances > 0, variances, fallback))
        is_mixture = np.count_nonzero(self.weights, axis=1) > 1
        is_scattered = ~has_cases | is_mixture[:, None, None] | at_random
        means = means + np.where(is_scattered, deviations * rng.normal(size=self.means.shape), 0)
        is_learned = rows[:, None, None]
        return type(self)(
            self.weights, np.where(is_learned, means, self.means), np.where(is_learned, deviations, self.deviations)
        )

    def log_prior(self, pseudo_counts: Moments) -> float:
        counts = pseudo_counts.counts[..., None]
        squares = pseudo_counts.squares + counts * (pseudo_counts.means - self.means) ** 2
        costs = counts * np.log(self.deviations) + squares / self.deviations**2 / 2
        return weighted_log_sum(pseudo_counts.counts, self.weights) - float(costs.sum())

    def _normal_call(self, row: int, component: int, child: Variable) -> Call:
        mean, deviation = self.means[row, component].tolist(), self.deviations[row, component].tolist()
        return Call("normal", [mean, deviation] if child.dimensions else [mean[0], deviation[0]])

    def _random_components(self, rows: Array, rng: "np.random.Generator") -> Array:
        cumulative = self.weights.cumsum(axis=1)
        thresholds = (cumulative / cumulative[:, -1:])[rows]
        return np.asarray(np.count_nonzero(rng.random((len(rows), 1)) >= thresholds, axis=1))

    def _squared_distances(self, values: Array, rows: Array) -> Array:
        """Return the squared Mahalanobis distances, as (cases, components times chosen rows)."""
        means, deviations = self.means[rows].swapaxes(0, 1), self.deviations[rows].swapaxes(0, 1)
        dimensions = means.shape[2]
        return _squared_distances(values, means.reshape(-1, dimensions), deviations.reshape(-1, dimensions))

    def _log_joint(self, values: Array, rows: Array) -> Array:
        """Return the logarithm of each component's weight times its density, as (cases, chosen rows, components)."""
        # NumPy reduces slowly along a short last axis, so in memory the components come before the rows.
        with np.errstate(all="ignore"):
            logs = self._squared_distances(values, rows).reshape(len(values), self.weights.shape[1], len(rows))
            logs *= -0.5
            logs += self._log_peaks(rows).T
        return logs.swapaxes(1, 2)

    def _log_peaks(self, rows: Array) -> Array:
        """Return the logarithm of each component's weight times its highest density, as (chosen rows, components)."""
        return np.asarray(np.log(self.weights[rows]) - np.log(self.deviations[rows] * math.sqrt(math.tau)).sum(axis=2))


def _squared_distances(values: Array, means: Array, deviations: Array) -> Array:
    """Return the squared Mahalanobis distance of each value from each normal, as (cases, normals)."""
    if len(values) > 1 and means.shape[1] > 1:
        # Multiplied out, the squares are one fast matrix product, but its terms cancel where means lie far apart.
        centre, precisions = means.mean(axis=0), deviations**-2.0
        centred, offsets = values - centre, means - centre
        constants = (precisions * offsets**2).sum(axis=1)
        if constants.max() < _LARGEST_CANCELLED:
            squares = np.hstack([centred**2, centred]) @ np.hstack([precisions, -2 * precisions * offsets]).T
            squares += constants
            if squares.max() < -2 * LOWEST_LOG:
                return np.asarray(squares)
    squares = np.empty((len(values), len(means)))
    step = max(1, _DISTANCES_AT_ONCE // means.size)
    for first in range(0, len(values), step):
        distances = values[first : first + step, None] - means
        distances /= deviations
        np.einsum("nmd,nmd->nm", distances, distances, out=squares[first : first + step])
    np.minimum(squares, -2 * LOWEST_LOG, out=squares)
    return squares
