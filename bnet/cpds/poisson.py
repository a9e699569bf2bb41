"""The Poisson distribution, for counts."""

import math
from dataclasses import dataclass
from decimal import Context
from typing import Any, Self

import numpy as np

from bnet.arrays import Array, without_duplicates
from bnet.cpds.arguments import Arguments, Call
from bnet.cpds.categorical import sparse_log_product
from bnet.cpds.decimals import as_decimals, long_decimals
from bnet.cpds.learnable import LearnableDensity
from bnet.cpds.parameters import SparseMatrixParameters
from bnet.cpds.registry import register
from bnet.cpds.special import LARGE_COUNT, half_deviances, log_poisson, stirling_rests
from bnet.cpds.statistics import Moments, weighted_log_sum
from bnet.variables import Variable


@register
@dataclass(frozen=True, eq=False)
class Poisson(LearnableDensity, SparseMatrixParameters):
    """A rate in each row. A count need not be whole, since weights such as tf-idf often stand for counts."""

    rates: Array

    signatures = {"poisson": ["rate"]}  # noqa: RUF012
    is_over_counts = True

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
        is_large = counts[:, 0] > LARGE_COUNT
        logs = _small_count_terms(np.minimum(counts, LARGE_COUNT), rates) - rates
        if is_large.any():
            logs[is_large] = -half_deviances(counts[is_large], rates) - stirling_rests(counts[is_large])
        return np.where(values < 0, -np.inf, logs)

    def log_density_of_each(self, values: Array) -> Array:
        counts = values[:, 0]
        with np.errstate(divide="ignore"):
            return np.where(counts < 0, -np.inf, log_poisson(abs(counts), self.rates, np.log(self.rates)))

    def precise_log_prob(self, value: Array, rows: Array) -> Array:
        (count,) = as_decimals(value)
        if count <= LARGE_COUNT:
            # Only the rate is large, and a float would lose the other terms beside it.
            terms = np.where(count < 0, -np.inf, _small_count_terms(abs(value)[None], self.rates[rows])[0])
            with long_decimals():
                return np.asarray(as_decimals(terms) - as_decimals(self.rates[rows]))
        (rest,) = as_decimals(stirling_rests(value))
        # A logarithm to all the digits of `long_decimals` would be slow.
        enough_digits = Context(prec=count.adjusted() + 25)
        with long_decimals():
            logs = [count * (rate / count).ln(enough_digits) + count - rate for rate in as_decimals(self.rates[rows])]
            return np.array([log - rest for log in logs])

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
        if normalised:
            matrix = without_duplicates(matrix)
        large = np.unique(matrix.indices[matrix.data > LARGE_COUNT]).tolist()
        if large:
            others = np.delete(np.arange(len(rows)), large)
            logs = self.sparse_log_prob(matrix[:, others], rows[others], child, normalised=normalised)
            for member in large:
                logs += self.log_prob(matrix[:, [member]].toarray().astype(float), rows[member])
            return logs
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


def _small_count_terms(counts: Array, rates: Array) -> Array:
    """Return `count * log(rate) - log(count!)` for counts of shape (cases, 1), as (cases, rates)."""
    with np.errstate(divide="ignore"):
        return np.asarray(counts * np.where(counts == 0, 0, np.log(rates)) - _log_factorials(counts))


def _log_factorials(counts: Array) -> Array:
    distinct, places = np.unique(counts, return_inverse=True)
    logs = np.array([math.lgamma(count + 1) for count in distinct.tolist()])
    return logs[places].reshape(counts.shape)
