"""The base of the families of densities that are fitted from a mean and a variance."""

from abc import abstractmethod
from typing import ClassVar, Self

import numpy as np

from bnet.arrays import Array
from bnet.cpds.parameters import Density, Learnable
from bnet.cpds.statistics import Moments
from bnet.errors import DataError


class LearnableDensity(Density, Learnable):
    """A family of densities of one number, for which the mean and variance of the `transformed` values are sufficient.

    Those have the shape (rows,) or, if a value is transformed into several numbers, (rows, numbers). A family that
    needs other statistics subclasses `Density` and `Learnable`, as `GaussianMixture` does.
    """

    # How many numbers `transformed` makes of a value.
    statistic_count: ClassVar[int] = 1
    # Whether the likelihood of values that are all the same has no maximum.
    needs_spread: ClassVar[bool] = False

    @classmethod
    @abstractmethod
    def from_moments(cls, means: Array, variances: Array) -> Self:
        """Return the likeliest distribution for each mean and variance."""

    @abstractmethod
    def to_moments(self) -> tuple[Array, Array]:
        """Return the mean and the variance of the transformed values under each row."""

    def means_and_variances(self) -> tuple[Array, Array] | None:
        """Return `to_moments` if the values are their own statistics. A family that transforms them overrides this."""
        return self.to_moments() if type(self).transformed is Density.transformed else None

    def scattered(self, means: Array, variances: Array, factors: Array) -> tuple[Array, Array]:
        """Return the moments at which EM starts, given a random factor near 1 for each row that is to be moved."""
        # A mean of exactly 0 would rule out every other value for good.
        return (means + 0.01) * factors, variances

    def require_fit(self, values: Array, is_valid: Array, complaint: str) -> None:
        """Refuse to learn from values unless all are valid."""
        if not is_valid.all():
            raise self._no_fit(0, f": {values[~is_valid][0]:g} {complaint}")

    def empty_statistics(self) -> Moments:
        return Moments.empty(len(self), 1, self.statistic_count)

    def sample_sizes(self, statistics: Moments) -> Array:
        return np.asarray(statistics.counts.sum(axis=1))

    def pseudo_counts(self, sample_sizes: Array) -> Moments:
        means, variances = (each.reshape(len(self), 1, -1) for each in self.to_moments())
        return Moments(sample_sizes[:, None], means, sample_sizes[:, None, None] * variances)

    def maximise(self, statistics: Moments, rows: Array, *, pooling: bool, variance_floor: float | Array) -> Self:
        has_cases = self.sample_sizes(statistics) > 0
        means, variances = self._own_or_else(has_cases, statistics, statistics.pooled((0, 1)))
        changed = rows if pooling and has_cases.any() else rows & has_cases
        return self._with_moments(changed, means, np.maximum(variances, variance_floor))

    def initialise(
        self, statistics: Moments, rows: Array, overall: Moments | None, rng: "np.random.Generator", *, at_random: bool
    ) -> Self:
        if overall is None:
            overall = statistics.pooled((0, 1))
        has_cases = self.sample_sizes(statistics) > 1
        if self.needs_spread:
            has_cases &= statistics.variances.all(axis=(1, 2))
        means, variances = self._own_or_else(has_cases, statistics, overall)
        self._require_spread(rows, variances)
        factors = np.where(~has_cases | at_random, rng.gamma(4, 1 / 4, len(means)), 1)
        with np.errstate(all="ignore"):
            return self._with_moments(rows, *self.scattered(means, variances, factors))

    def _own_or_else(self, has_own: Array, statistics: Moments, overall: Moments) -> tuple[Array, Array]:
        """Return the means and the variances of the rows that have their own, and for the rest the overall ones."""
        shape = (len(self),) if self.statistic_count == 1 else (len(self), -1)
        means = np.where(has_own[:, None, None], statistics.means, overall.means)
        variances = np.where(has_own[:, None, None], statistics.variances, overall.variances)
        return means.reshape(shape), variances.reshape(shape)

    def _require_spread(self, rows: Array, variances: Array) -> None:
        is_constant = rows & ~variances.reshape(len(self), -1).all(axis=1)
        if self.needs_spread and is_constant.any():
            raise self._no_fit(int(is_constant.argmax()), ": it takes at least two that differ")

    def _with_moments(self, rows: Array, means: Array, variances: Array) -> Self:
        self._require_spread(rows, variances)
        with np.errstate(all="ignore"):
            fitted = self.from_moments(means[rows], variances[rows]).arrays
        is_finite = np.isfinite(list(fitted.values())).all(axis=0)
        if not is_finite.all():
            row = int(np.flatnonzero(rows)[is_finite.argmin()])
            if not np.isfinite(means[row]).all():
                raise self._no_fit(row, "; some may be outside its range")
            cause = "" if variances[row].any() else "they are all the same, and "
            raise self._no_fit(row, f": {cause}the likeliest would have an infinite parameter")
        arrays = {name: array.astype(float) for name, array in self.arrays.items()}
        for name, array in arrays.items():
            array[rows] = fitted[name]
        return type(self)(**arrays)

    def _no_fit(self, row: int, reason: str) -> DataError:
        """Return the error for values that a row cannot be fitted to, with the text of that row if it has one."""
        span = self.origin.spans[row] if row < len(self.origin.spans) else None
        place = f"\nthis is for line {span.line}: {span.text.splitlines()[0]}" if span and span.text else ""
        return DataError(f"no {self.family_name} distribution fits these values{reason}{place}")
