"""Sufficient statistics: counts for rows of probabilities, and moments for densities."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import numpy as np

from bnet.arrays import Array
from bnet.model.densities import GaussianMixture, Poisson

_Key = TypeVar("_Key", bound=Hashable)
_NEGLIGIBLE_WEIGHT = 1e-20


@dataclass(frozen=True)
class Moments:
    """For each row and part of a mixture: its weight, and by dimension its mean and its squares about that."""

    counts: Array
    means: Array
    squares: Array

    @classmethod
    def empty(cls, block: GaussianMixture | Poisson) -> "Moments":
        shape = block.means.shape if isinstance(block, GaussianMixture) else (len(block), 1, 1)
        return cls(np.zeros(shape[:2]), np.zeros(shape), np.zeros(shape))

    @classmethod
    def of(cls, block: GaussianMixture | Poisson, groups: Iterable[tuple[int, Array, Array]]) -> "Moments":
        """From some rows, each listed once, with readings and their weights."""
        moments = cls.empty(block)
        for row, values, weights in groups:
            kept = weights > _NEGLIGIBLE_WEIGHT * weights.max(initial=0)
            if not kept.any():
                continue
            values, shares = values[kept], weights[kept, None]
            if isinstance(block, GaussianMixture) and block.weights.shape[1] > 1:
                logs = block.log_parts(values, np.array([row]))[:, 0]
                parts = np.exp(logs - logs.max(axis=1, keepdims=True))
                shares = shares * parts / parts.sum(axis=1, keepdims=True)
            counts = moments.counts[row] = shares.sum(axis=0)
            for part in np.flatnonzero(counts):
                # Measured from one of the readings, equal readings have exactly their own value as their mean.
                mean = values[0] + shares[:, part] @ (values - values[0]) / counts[part]
                moments.means[row, part], moments.squares[row, part] = mean, shares[:, part] @ (values - mean) ** 2
        return moments

    @classmethod
    def whole(cls, values: Array) -> "Moments":
        """Of all these readings, as one row."""
        return cls.of(GaussianMixture.standard(1, 1, values.shape[1]), [(0, values, np.ones(len(values)))])

    def __add__(self, other: "Moments") -> "Moments":
        """By the formula of Chan, Golub and LeVeque, which loses nothing when the means are large."""
        counts = self.counts + other.counts
        share, gap = (other.counts / np.where(counts, counts, 1))[..., None], other.means - self.means
        squares = self.squares + other.squares + gap**2 * share * self.counts[..., None]
        return Moments(counts, self.means + gap * share, squares)

    def pooled(self, axes: int | tuple[int, ...]) -> "Moments":
        counts = self.counts.sum(axis=axes, keepdims=True)
        shares = (self.counts / np.where(counts, counts, 1))[..., None]
        means = (shares * self.means).sum(axis=axes, keepdims=True)
        squares = self.squares + self.counts[..., None] * (self.means - means) ** 2
        return Moments(counts, means, squares.sum(axis=axes, keepdims=True))

    @property
    def variances(self) -> Array:
        return np.asarray(self.squares / np.where(self.counts, self.counts, 1)[..., None])


Statistic = Any  # An array of rows by states, or Moments.


class Statistics(dict[_Key, Statistic], Generic[_Key]):
    """By block, with the weighted log-likelihood of the data that they came from."""

    log_likelihood = 0.0

    def add(self, key: _Key, statistic: Statistic) -> None:
        self[key] = self[key] + statistic if key in self else statistic

    def absorb(self, other: "Statistics[_Key]") -> None:
        self.log_likelihood += other.log_likelihood
        for key, statistic in other.items():
            self.add(key, statistic)


def by_row(counts: Array, row_of: Array, rows: int) -> Array:
    """Counts by cases and states, added up over the cases that share a row."""
    sums = np.zeros((rows, counts.shape[1]))
    np.add.at(sums, row_of, counts)
    return sums
