"""The Poisson distribution, for counts."""

import math
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from bnet.arrays import Array
from bnet.cpds.arguments import Arguments, Call
from bnet.cpds.categorical import sparse_log_product
from bnet.cpds.parameters import LearnableDensity, SparseMatrixParameters
from bnet.cpds.registry import register
from bnet.cpds.statistics import Moments, weighted_log_sum
from bnet.variables import Variable


@register
@dataclass(frozen=True, eq=False)
class Poisson(LearnableDensity, SparseMatrixParameters):
    """A rate in each row. A count need not be whole, since weights such as tf-idf often stand for counts."""

    rates: Array

    signatures = {"poisson": ["rate"]}  # noqa: RUF012

    @classmethod
    def from_arguments(cls, arguments: Arguments, child: Variable) -> Self:
        if arguments.is_unknown:
            return cls(np.ones(1))
        rates = arguments.numbers(0)[:, 0]
        arguments.require(0, (rates >= 0) & (rates <= 1e15), "a rate lies between 0 and 1e15")
        return cls(rates)

    def to_arguments(self, row: int, child: Variable) -> Call:
        return Call("poisson", [float(self.rates[row])])

    def log_prob(self, values: Array, rows: Array) -> Array:
        rates, counts = self.rates[rows], abs(values)
        with np.errstate(divide="ignore"):
            logs = counts * np.where(counts == 0, 0, np.log(rates)) - rates - _log_factorials(counts)
        return np.where(values < 0, -np.inf, logs)

    def sample(self, rows: Array, rng: "np.random.Generator") -> Array:
        return np.asarray(rng.poisson(self.rates[rows]), float)[:, None]

    def interval_probabilities(self, rows: Array) -> Array:
        rates = self.rates[rows, None]
        spread = (np.sqrt(rates) + 3) * np.linspace(-8, 8, 801)
        counts = np.unique(np.rint(rates + spread).clip(0))
        masses = np.exp(self.log_prob(counts[:, None], rows)).T * np.gradient(counts)
        return np.asarray(masses / masses.sum(axis=1, keepdims=True))

    @classmethod
    def from_moments(cls, means: Array, variances: Array) -> Self:
        return cls(means)

    def to_moments(self) -> tuple[Array, Array]:
        return self.rates, self.rates

    def log_prior(self, pseudo_counts: Moments) -> float:
        cases, means = pseudo_counts.counts.ravel(), pseudo_counts.means.ravel()
        return weighted_log_sum(cases * means, self.rates) - float(cases @ self.rates)

    def sparse_log_prob(self, matrix: Any, rows: Array, child: Variable, *, normalised: bool) -> Array:
        rates = self.rates[rows]
        logs = sparse_log_product(matrix, rates) - rates.sum(axis=0)
        if normalised:
            factorials = type(matrix)((_log_factorials(matrix.data), matrix.indices, matrix.indptr), matrix.shape)
            logs -= factorials @ np.ones((matrix.shape[1], 1))
        return np.asarray(logs)

    def sparse_statistics(self, sums: Array, counts: Array, child: Variable) -> Moments:
        means = sums / np.where(counts == 0, 1, counts)
        # A rate is fitted from the mean alone, so the squares are not gathered.
        return Moments(counts[:, None], means[:, None, None], np.zeros((len(self), 1, 1)))


def _log_factorials(counts: Array) -> Array:
    distinct, places = np.unique(counts, return_inverse=True)
    logs = np.array([math.lgamma(count + 1) for count in distinct.tolist()])
    return logs[places].reshape(counts.shape)
