"""The sufficient statistics of regressions, in the square-root form that keeps the digits of their residuals."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from bnet.arrays import Array, safe_divisors
from bnet.cpds.covariances import variances_of
from bnet.cpds.statistics import Comoments, Moments, centred_cases

# From so many cases on, sums of products are much quicker than a QR decomposition.
_FEWEST_CASES_FOR_PRODUCTS = 1000
# They lose no more than four digits if no eigenvalue of the correlation matrix is under this.
_LEAST_SAFE_EIGENVALUE = 1e-4


@dataclass(frozen=True)
class RootMoments:
    """`Comoments` whose sums of products are `roots.T @ roots`. Forming those would square the condition number.

    `counts` has the shape (rows, components), `means` (rows, components, numbers) and `roots` (rows, components,
    numbers, numbers). `rough_squares`, shaped as `means`, has the part of each sum of squares that was given as
    products, and so has only half the digits.
    """

    counts: Array
    means: Array
    roots: Array
    rough_squares: Array

    @classmethod
    def empty(cls, rows: int, components: int, numbers: int) -> "RootMoments":
        """Return the moments of no values at all."""
        shape = (rows, components, numbers)
        return cls(np.zeros(shape[:2]), np.zeros(shape), np.zeros((*shape, numbers)), np.zeros(shape))

    def set_row(self, row: int, values: Array, weights: Array) -> None:
        """Fill one row from values of shape (cases, numbers), with weights of shape (cases, components)."""
        self.counts[row] = weights.sum(axis=0)
        for component, mean, centred in centred_cases(values, weights):
            centred *= np.sqrt(weights[:, component])
            root = _root_of_cases(centred)
            self.means[row, component], self.roots[row, component, : len(root)] = mean, root

    def with_products(self, products: Array) -> "RootMoments":
        """Return the moments with more sums of products, such as the posterior covariances of missing values."""
        roots = _triangular(np.concatenate([self.roots, _root_of_products(products)], axis=2))
        return RootMoments(self.counts, self.means, roots, self.rough_squares + variances_of(products).clip(0))

    def pooled(self) -> "RootMoments":
        """Return the moments of all the values, as one row with one component."""
        if self.counts.size == 1:
            return self
        counts, means = self.counts.ravel(), self.means.reshape(self.counts.size, -1)
        centre, total = means[counts.argmax()], counts.sum()
        mean = centre + counts @ (means - centre) / (total or 1)
        between = np.sqrt(counts)[:, None] * (means - mean)
        root = _triangular(np.concatenate([self.roots.reshape(-1, len(mean)), between]))
        rough_squares = self.rough_squares.sum(axis=(0, 1), keepdims=True)
        return RootMoments(total.reshape(1, 1), mean[None, None], root[None, None], rough_squares)

    def moments_of_last(self, numbers: int) -> Moments:
        """Return the moments of the last few numbers, without their cross products."""
        return Moments(self.counts, self.means[..., -numbers:], np.square(self.roots[..., -numbers:]).sum(axis=-2))

    def __getitem__(self, index: Any) -> "RootMoments":
        """Return some rows, or some rows and components, as NumPy would select them."""
        return RootMoments(self.counts[index], self.means[index], self.roots[index], self.rough_squares[index])

    def __add__(self, other: "RootMoments | Comoments") -> "RootMoments":
        """Merge by the formula of Chan, Golub and LeVeque, with a QR decomposition in place of the sum."""
        if not other.counts.any():
            return self
        if isinstance(other, Comoments):
            rough_squares = variances_of(other.products).clip(0)
            other = RootMoments(other.counts, other.means, _root_of_products(other.products), rough_squares)
        if not self.counts.any():
            return other
        counts = self.counts + other.counts
        share_of_other = other.counts / safe_divisors(counts)
        difference = other.means - self.means
        between = np.sqrt(share_of_other * self.counts)[..., None] * difference
        roots = _triangular(np.concatenate([self.roots, other.roots, between[:, :, None]], axis=2))
        means = self.means + difference * share_of_other[..., None]
        return RootMoments(counts, means, roots, self.rough_squares + other.rough_squares)


def _triangular(matrices: Array) -> Array:
    """Return the R of each QR decomposition, whose columns have the same sums of products."""
    return np.asarray(np.linalg.qr(matrices, mode="r"))


def _root_of_cases(centred: Array) -> Array:
    """Return a root of the sums of products of an array of shape (numbers, cases). With few cases it has few rows."""
    if centred.shape[1] >= _FEWEST_CASES_FOR_PRODUCTS:
        correlations, lengths = _normalised(centred @ centred.T)
        if np.linalg.eigvalsh(correlations)[0] >= _LEAST_SAFE_EIGENVALUE:
            return np.asarray(np.linalg.cholesky(correlations).T * lengths)
    return _triangular(centred.T)


def _root_of_products(products: Array) -> Array:
    """Return a square root of each matrix of sums of products, which may be singular."""
    correlations, lengths = _normalised(products)
    eigenvalues, vectors = np.linalg.eigh(correlations)
    return np.asarray(np.sqrt(eigenvalues.clip(0))[..., None] * vectors.swapaxes(-2, -1) * lengths[..., None, :])


def _normalised(products: Array) -> tuple[Array, Array]:
    """Return the correlations, where a constant has 1 with itself, and the root of each sum of squares."""
    lengths = np.sqrt(variances_of(products).clip(0))
    divisors = np.where(lengths > 0, lengths, np.inf)
    correlations = (products / divisors[..., None] / divisors[..., None, :]).clip(-1, 1)
    return np.where(np.eye(lengths.shape[-1], dtype=bool), 1, correlations), lengths
