"""Sufficient statistics: counts for rows of probabilities, and moments for densities. Both add up with `+`."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from bnet.arrays import Array, safe_divisors

# Counts of shape (rows, states), or `Moments`.
Statistic = Any
# No learned variance falls below this share of its variable's variance over all the data.
VARIANCE_FLOOR = 1e-9


@dataclass(frozen=True)
class Moments:
    """The weighted moments of the values that each row, and each component of a mixture, accounts for.

    `counts` has the shape (rows, components). `means` and `squares`, the sums of squared deviations from those
    means, have the shape (rows, components, dimensions).
    """

    counts: Array
    means: Array
    squares: Array

    @classmethod
    def empty(cls, rows: int, components: int, dimensions: int) -> "Moments":
        """Return the moments of no values at all."""
        shape = (rows, components, dimensions)
        return cls(np.zeros((rows, components)), np.zeros(shape), np.zeros(shape))

    @classmethod
    def of_values(cls, values: Array) -> "Moments":
        """Return the moments of equally weighted values, of shape (cases, dimensions), as one row."""
        moments = cls.empty(1, 1, values.shape[1])
        if len(values):
            moments.set_row(0, values, np.ones((len(values), 1)))
        return moments

    @property
    def variances(self) -> Array:
        return np.asarray(self.squares / safe_divisors(self.counts)[..., None])

    @property
    def variance_floor(self) -> Array:
        """The least variance to be learned from a part of these values, by dimension. It is 0 if they are constant."""
        pooled = self.pooled((0, 1))
        is_constant = pooled.variances <= (1e-15 * pooled.means) ** 2
        return np.where(is_constant, 0, VARIANCE_FLOOR * pooled.variances).ravel()

    def with_variances_at_least(self, floor: float | Array) -> "Moments":
        """Return the same counts and means, with any smaller variance raised to the floor of its dimension."""
        return Moments(self.counts, self.means, np.maximum(self.squares, self.counts[..., None] * floor))

    def set_row(self, row: int, values: Array, weights: Array) -> None:
        """Fill one row from values of shape (cases, dimensions), with weights of shape (cases, components)."""
        counts = weights.sum(axis=0)
        self.counts[row] = counts
        for component in np.flatnonzero(counts):
            # Measured from one of the values, equal values have exactly themselves as their mean.
            mean = values[0] + weights[:, component] @ (values - values[0]) / counts[component]
            self.means[row, component] = mean
            self.squares[row, component] = weights[:, component] @ (values - mean) ** 2

    def pooled(self, axes: int | tuple[int, ...]) -> "Moments":
        """Return the moments of all the values along some of the first two axes, which keep a length of 1."""
        counts = self.counts.sum(axis=axes, keepdims=True)
        shares = (self.counts / safe_divisors(counts))[..., None]
        means = (shares * self.means).sum(axis=axes, keepdims=True)
        squares = self.squares + self.counts[..., None] * (self.means - means) ** 2
        return Moments(counts, means, squares.sum(axis=axes, keepdims=True))

    def __getitem__(self, index: Any) -> "Moments":
        """Return some rows, or some rows and components, as NumPy would select them."""
        return Moments(self.counts[index], self.means[index], self.squares[index])

    def __add__(self, other: "Moments") -> "Moments":
        """Merge by the formula of Chan, Golub and LeVeque, which loses nothing when the means are large."""
        counts = self.counts + other.counts
        share_of_other = (other.counts / safe_divisors(counts))[..., None]
        difference = other.means - self.means
        squares = self.squares + other.squares + difference**2 * share_of_other * self.counts[..., None]
        return Moments(counts, self.means + difference * share_of_other, squares)


@dataclass(frozen=True)
class Comoments:
    """The same moments with all their cross products, as a full covariance needs them.

    `counts` has the shape (rows, components), `means` (rows, components, numbers), and `products`, the sums of the
    products of deviations from those means, (rows, components, numbers, numbers).
    """

    counts: Array
    means: Array
    products: Array

    @classmethod
    def empty(cls, rows: int, components: int, numbers: int) -> "Comoments":
        """Return the moments of no values at all."""
        shape = (rows, components, numbers)
        return cls(np.zeros(shape[:2]), np.zeros(shape), np.zeros((*shape, numbers)))

    def set_row(self, row: int, values: Array, weights: Array) -> None:
        """Fill one row from values of shape (cases, numbers), with weights of shape (cases, components)."""
        self.counts[row] = weights.sum(axis=0)
        for component, mean, centred in centred_cases(values, weights):
            self.means[row, component] = mean
            self.products[row, component] = (centred * weights[:, component]) @ centred.T

    def with_products(self, products: Array) -> "Comoments":
        """Return the moments with more sums of products, such as the posterior covariances of missing values."""
        return Comoments(self.counts, self.means, self.products + products)

    def pooled(self) -> "Comoments":
        """Return the moments of all the values, as one row with one component."""
        counts, means = self.counts.ravel(), self.means.reshape(self.counts.size, -1)
        centre, total = means[counts.argmax()], counts.sum()
        mean = centre + counts @ (means - centre) / safe_divisors(total)
        apart = means - mean
        products = self.products.sum(axis=(0, 1)) + (apart.T * counts) @ apart
        return Comoments(total.reshape(1, 1), mean[None, None], products[None, None])

    def moments_of_last(self, numbers: int) -> Moments:
        """Return the moments of the last few numbers, without their cross products."""
        squares = self.products.diagonal(axis1=2, axis2=3)
        return Moments(self.counts, self.means[..., -numbers:], squares[..., -numbers:])

    def __getitem__(self, index: Any) -> "Comoments":
        """Return some rows, or some rows and components, as NumPy would select them."""
        return Comoments(self.counts[index], self.means[index], self.products[index])

    def __add__(self, other: "Comoments") -> "Comoments":
        """Merge by the formula of Chan, Golub and LeVeque."""
        counts = self.counts + other.counts
        share_of_other = other.counts / safe_divisors(counts)
        difference = other.means - self.means
        between = np.einsum("rc,rci,rcj->rcij", share_of_other * self.counts, difference, difference)
        means = self.means + difference * share_of_other[..., None]
        return Comoments(counts, means, self.products + other.products + between)


def by_dimension(statistics: Moments | Comoments) -> Moments:
    """Return the moments of each number alone, without any cross products."""
    return statistics.moments_of_last(statistics.means.shape[2]) if isinstance(statistics, Comoments) else statistics


def centred_cases(values: Array, weights: Array) -> Iterator[tuple[int, Array, Array]]:
    """Yield each component that has any weight, its mean, and the values less that mean, as (numbers, cases).

    `values` has the shape (cases, numbers), and `weights` (cases, components).
    """
    # NumPy is far quicker along the long axis.
    by_number = np.ascontiguousarray(values.T)
    for component, own in enumerate(weights.T):
        if count := own.sum():
            # Measured from a value that counts, equal values have exactly themselves as their mean.
            anchor = values[own.argmax()]
            centred = by_number - anchor[:, None]
            shift = centred @ own / count
            centred -= shift[:, None]
            yield component, anchor + shift, centred


def equal_groups(keys: Array) -> list[Array]:
    """Return the positions of each distinct number among some keys, in order."""
    order = keys.argsort(kind="stable")
    return np.split(order, np.flatnonzero(np.diff(keys[order])) + 1) if len(keys) else []


def sum_by_row(counts: Array, row_of: Array, rows: int) -> Array:
    """Add up counts of shape (configurations, states) over the configurations that share a row."""
    sums = np.zeros((rows, counts.shape[1]))
    np.add.at(sums, row_of, counts)
    return sums


def rounded_counts(counts: Array) -> Array:
    """Round the counts that have two decimals but for the errors of floats, so that they print as fractions."""
    rounded = counts.round(2)
    return np.where(abs(counts - rounded) < 1e-12 * counts, rounded, counts)


def weighted_log_sum(weights: Array, values: Array) -> float:
    """Return the sum of `weights * log(values)`, without the terms in which either is 0."""
    used = (weights > 0) & (values > 0)
    return float(weights[used] @ np.log(values[used]))
