"""Normal distributions with full covariances, and mixtures of them."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from bnet.arrays import Array
from bnet.cpds.arguments import Call
from bnet.cpds.covariances import at_least, cholesky_factors, variances_of
from bnet.cpds.decimals import LOWEST_LOG, as_decimals, log_sum, long_decimals
from bnet.cpds.gaussian import GaussianMixture
from bnet.cpds.statistics import Comoments, Moments, by_dimension, equal_groups, weighted_log_sum
from bnet.variables import Variable

# A block of so many numbers stays in a core's cache.
_NUMBERS_IN_A_BLOCK = 2**15
_FEWEST_CASES_IN_A_BLOCK = 64
# Moments are taken in blocks of so many cases, since larger ones would leave the cache.
_CASES_FOR_MOMENTS = 2**12
# Cancelling this many deviations costs a distance about 1e-12.
_LARGEST_CANCELLED = 1e4


@dataclass(frozen=True, eq=False)
class CorrelatedMixture(GaussianMixture):
    """Mixtures in which some normals have full `covariances`, of shape (rows, components, dimensions, dimensions).

    `is_full`, of shape (rows, components), says which. The others are diagonal, and learning keeps them so. For all,
    `deviations` has the roots of the diagonals. The sufficient statistics are `Comoments`.
    """

    covariances: Array
    is_full: Array

    @classmethod
    def of_covariances(cls, weights: Array, means: Array, covariances: Array) -> Self:
        """Return rows in which every normal has a full covariance."""
        return cls(weights, means, np.sqrt(variances_of(covariances)), covariances, np.ones(weights.shape, bool))

    @classmethod
    def stack(cls, parts: Sequence[GaussianMixture]) -> Self:
        """Return all the rows as one, of which some may be of a plain `GaussianMixture`."""
        diagonals = [GaussianMixture(part.weights, part.means, part.deviations) for part in parts]
        stacked = GaussianMixture.stack(diagonals)
        weights, means, covariances = stacked.as_normals()
        is_full, first = np.zeros(weights.shape, bool), 0
        for part in parts:
            if isinstance(part, CorrelatedMixture):
                place = (slice(first, first + len(part)), slice(part.weights.shape[1]))
                covariances[place], is_full[place] = part.covariances, part.is_full
            first += len(part)
        return cls(weights, means, stacked.deviations, covariances, is_full)

    def free_count(self, rows: int) -> int:
        full_normals = int(np.count_nonzero(self.is_full[:rows] & (self.weights[:rows] > 0)))
        return super().free_count(rows) + full_normals * math.comb(self.means.shape[2], 2)

    def as_normals(self) -> tuple[Array, Array, Array]:
        return self.weights, self.means, self.covariances

    def precise_log_prob(self, value: Array, rows: Array) -> Array:
        _, whitening = self._factors
        with np.errstate(divide="ignore"):
            log_peaks = as_decimals(self._log_peaks(rows))
        with long_decimals():
            offsets = as_decimals(value) - as_decimals(self.means[rows])
            distances = (as_decimals(whitening[rows]) * offsets[:, :, None]).sum(axis=3)
            return log_sum((log_peaks - (distances * distances).sum(axis=2) / 2).T)

    def sample(self, rows: Array, rng: "np.random.Generator") -> Array:
        roots, _ = self._factors
        normals = rows * self.weights.shape[1] + self._random_components(rows, rng)
        values = rng.normal(size=(len(rows), self.means.shape[2]))
        for cases in equal_groups(normals):
            normal = divmod(normals[cases[0]], self.weights.shape[1])
            values[cases] = self.means[normal] + values[cases] @ roots[normal].T
        return values

    def whitened(self, rows: Array) -> tuple[Array, Array, Array]:
        return self.means[rows, 0], self._factors[1][rows, 0], self._log_peaks(rows)[:, 0]

    # Learning.

    def empty_statistics(self) -> Any:
        return Comoments.empty(*self.means.shape)

    def moments(self, groups: Iterable[tuple[int, Array, Array]]) -> Any:
        total, groups = self.empty_statistics(), list(groups)
        for first in range(0, max((len(values) for _, values, _ in groups), default=0), _CASES_FOR_MOMENTS):
            block, cases = self.empty_statistics(), slice(first, first + _CASES_FOR_MOMENTS)
            for row, values, weights in groups:
                if weights[cases].any():
                    block.set_row(row, values[cases], self.component_weights(row, values[cases], weights[cases]))
            total += block
        return total

    def sufficient_part(self, statistics: Any) -> Any:
        return statistics

    def pseudo_counts(self, sample_sizes: Array) -> Any:
        counts = sample_sizes[:, None] * self.weights
        return Comoments(counts, self.means, counts[..., None, None] * self.covariances)

    def maximise(self, statistics: Any, rows: Array, *, pooling: bool, variance_floor: float | Array) -> Self:
        """Fit the weights, means and diagonals as for independent numbers, and then the full covariances."""
        moments = by_dimension(statistics).with_variances_at_least(variance_floor)
        diagonal = self._diagonal.maximise(moments, rows, pooling=pooling, variance_floor=variance_floor)
        counts, products = statistics.counts, statistics.products
        takes_pooled = rows & ~counts.any(axis=1)
        if pooling and takes_pooled.any():
            pooled = statistics.pooled()
            counts = np.where(takes_pooled[:, None], pooled.counts, counts)
            products = np.where(takes_pooled[:, None, None, None], pooled.products, products)

        is_fitted = self.is_full & (counts > 0) & rows[:, None]
        floor = self.least_variances(moments.pooled((0, 1)), variance_floor).ravel()
        covariances = self.covariances.copy()
        covariances[is_fitted] = at_least(products[is_fitted] / counts[is_fitted, None, None], floor)
        return self._with_full(diagonal, covariances)

    def initialise(
        self, statistics: Any, rows: Array, overall: Moments | None, rng: "np.random.Generator", *, at_random: bool
    ) -> Self:
        """Start as independent numbers would. The first M-step finds the correlations."""
        moments = by_dimension(statistics)
        diagonal = self._diagonal.initialise(moments, rows, overall, rng, at_random=at_random)
        _, _, uncorrelated = diagonal.as_normals()
        return self._with_full(diagonal, np.where(rows[:, None, None, None], uncorrelated, self.covariances))

    def log_prior(self, pseudo_counts: Any) -> float:
        roots, whitening = self._factors
        counts, offsets = pseudo_counts.counts, pseudo_counts.means - self.means
        products = pseudo_counts.products + counts[..., None, None] * offsets[..., None] * offsets[..., None, :]
        squares = (whitening @ products * whitening).sum()
        costs = (counts * np.log(variances_of(roots)).sum(axis=2)).sum() + squares / 2
        return weighted_log_sum(counts, self.weights) - float(costs)

    @property
    def _diagonal(self) -> GaussianMixture:
        return GaussianMixture(self.weights, self.means, self.deviations)

    @cached_property
    def _factors(self) -> tuple[Array, Array]:
        """The Cholesky factors, and their inverses, which turn an offset from the mean into standard normals."""
        return cholesky_factors(self.covariances)

    def _with_full(self, diagonal: GaussianMixture, covariances: Array) -> Self:
        """Return the normals of `diagonal`, with these covariances for those that are full."""
        weights, means, uncorrelated = diagonal.as_normals()
        deviations = np.where(self.is_full[..., None], np.sqrt(variances_of(covariances)), diagonal.deviations)
        covariances = np.where(self.is_full[..., None, None], covariances, uncorrelated)
        return replace(self, weights=weights, means=means, deviations=deviations, covariances=covariances)

    def _normal_call(self, row: int, component: int, child: Variable) -> Call:
        if not self.is_full[row, component]:
            return super()._normal_call(row, component, child)
        return Call("normal", [self.means[row, component].tolist(), self.covariances[row, component].tolist()])

    def _squared_distances(self, values: Array, rows: Array) -> Array:
        dimensions = self.means.shape[2]
        means = self.means[rows].swapaxes(0, 1).reshape(-1, dimensions)
        whitening = self._factors[1][rows].swapaxes(0, 1).reshape(-1, dimensions, dimensions)
        return _squared_distances(values, means, whitening)

    def _log_peaks(self, rows: Array) -> Array:
        scales = variances_of(self._factors[0][rows]) * math.sqrt(math.tau)
        return np.asarray(np.log(self.weights[rows]) - np.log(scales).sum(axis=2))


def _squared_distances(values: Array, means: Array, whitening: Array) -> Array:
    """Return the squared Mahalanobis distance of each value from each normal, as (cases, normals)."""
    normals, dimensions = means.shape
    centre = means.mean(axis=0)
    offsets = (means - centre)[..., None]
    # One matrix product can subtract the means too, but its terms cancel where those lie far apart.
    is_one_product = (abs(whitening) @ abs(offsets)).max() < _LARGEST_CANCELLED
    affine = np.concatenate([whitening, -whitening @ offsets], axis=2).reshape(-1, dimensions + 1)
    squares = np.empty((normals, len(values)))
    step = max(_NUMBERS_IN_A_BLOCK // means.size, _FEWEST_CASES_IN_A_BLOCK)
    for first in range(0, len(values), step):
        block = values[first : first + step].T
        if is_one_product:
            extended = np.ones((dimensions + 1, block.shape[1]))
            np.subtract(block, centre[:, None], out=extended[:-1])
            distances = (affine @ extended).reshape(normals, dimensions, -1)
        else:
            distances = whitening @ (block - means[..., None])
        np.einsum("mdn,mdn->mn", distances, distances, out=squares[:, first : first + step])
    # NaN comes of terms that have overflowed with both signs.
    return np.fmin(squares.T, -2 * LOWEST_LOG, order="C")
