"""The posterior of continuous variables: its protocol, and the mixtures of normals that exact inference gives."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np

from bnet.arrays import Array
from bnet.errors import QueryError
from bnet.inference.hybrid import normals
from bnet.notation import counted

_ENTRIES_AT_ONCE = 2**18
_MOST_COMPONENTS_SHARED = 64
# Variables whose correlation matrix has an eigenvalue under this lie on a plane, but for rounding.
_LEAST_EIGENVALUE = 1e-13


class ContinuousPosterior(Protocol):
    """The distribution of one or more numbers. Only that of one number has `cdf`, `quantile` and `atoms`."""

    @property
    def mean(self) -> Array:
        """The means, as (numbers,)."""

    @property
    def covariance(self) -> Array:
        """The covariance matrix, as (numbers, numbers)."""

    @property
    def description(self) -> str:
        """A few words for its form, such as "a mixture of 2 normals"."""

    @property
    def atoms(self) -> dict[float, float]:
        """The values that have a probability of their own, with those probabilities."""

    def marginal(self, position: int) -> "ContinuousPosterior":
        """Return the distribution of one of its numbers."""

    def pdf(self, values: Array) -> Array:
        """Return the density at each of some values of shape (cases, numbers). It is infinite at an atom."""

    def cdf(self, values: Array) -> Array:
        """Return the probability of each value or less, for values of shape (cases,)."""

    def quantile(self, levels: Array) -> Array:
        """Return the least value that is reached with each probability, for levels of shape (cases,)."""


@dataclass(frozen=True, eq=False)
class NormalMixture:
    """`weights` is (components,), `means` (components, numbers) and `covariances` (components, numbers, numbers)."""

    weights: Array
    means: Array
    covariances: Array

    @classmethod
    def of_normal(cls, mean: float, deviation: float) -> "NormalMixture":
        """Return one normal of one number."""
        return cls(np.ones(1), np.full((1, 1), mean), np.full((1, 1, 1), deviation**2))

    @cached_property
    def mean(self) -> Array:
        return mixture_mean(self.weights, self.means)

    @cached_property
    def covariance(self) -> Array:
        offsets = self.means - self.mean
        return np.asarray(np.tensordot(self.weights, self.covariances, 1) + (offsets.T * self.weights) @ offsets)

    @property
    def description(self) -> str:
        _, _, deviations = self._distinct
        normal_count, value_count = np.count_nonzero(deviations.any(axis=1)), np.count_nonzero(~deviations.any(axis=1))
        if len(deviations) == 1:
            return "normal" if normal_count else "certain"
        parts = [(normal_count, "normal"), (value_count, "single value")]
        return "a mixture of " + " and ".join(counted(int(count), noun) for count, noun in parts if count)

    @property
    def atoms(self) -> dict[float, float]:
        weights, means, deviations = self._of_one_number
        return dict(zip(means[deviations == 0].tolist(), weights[deviations == 0].tolist(), strict=True))

    def marginal(self, position: int) -> "NormalMixture":
        own = slice(position, position + 1)
        return NormalMixture(self.weights, self.means[:, own], self.covariances[:, own, own])

    def pdf(self, values: Array) -> Array:
        if self.means.shape[1] > 1:
            return self._joint_pdf(values)
        weights, means, deviations = self._of_one_number

        def of_block(block: Array) -> Array:
            return np.asarray(np.exp(_log_normal(block, means, deviations)) @ weights)

        return _in_blocks(of_block, values, len(weights))

    def cdf(self, values: Array) -> Array:
        parts = self._of_one_number
        return _in_blocks(lambda block: normals.excess_below(*parts, block, 0), values, len(parts[0])).clip(0, 1)

    def quantile(self, levels: Array) -> Array:
        parts = self._of_one_number

        def of_block(block: Array) -> Array:
            weights, means, deviations = (np.broadcast_to(part, (len(block), len(part))) for part in parts)
            return normals.mixture_quantiles(weights, means, deviations, block)

        return _in_blocks(of_block, levels, len(parts[0]))

    def _joint_pdf(self, values: Array) -> Array:
        deviations = np.sqrt(self.covariances.diagonal(axis1=1, axis2=2))
        with np.errstate(all="ignore"):
            correlations = np.nan_to_num(self.covariances / deviations[:, :, None] / deviations[:, None, :])
        eigenvalues, directions = np.linalg.eigh(correlations)
        if eigenvalues.min() < _LEAST_EIGENVALUE:
            raise QueryError("these variables have no joint density, since one is fixed by the others or the evidence")
        scales = self.weights / deviations.prod(axis=1) / np.sqrt(math.tau * eigenvalues).prod(axis=1)

        def of_block(block: Array) -> Array:
            rotated = np.einsum("ncd,cde->nce", (block[:, None] - self.means) / deviations, directions)
            return np.asarray(np.exp(-(rotated**2 / eigenvalues).sum(axis=2) / 2) @ scales)

        return _in_blocks(of_block, values, self.means.size)

    @cached_property
    def _distinct(self) -> tuple[Array, Array, Array]:
        """The weights, means and deviations of the components that differ."""
        parameters = np.column_stack([self.means, self.covariances.reshape(len(self.means), -1)])
        _, firsts, places = np.unique(parameters, axis=0, return_index=True, return_inverse=True)
        deviations = np.sqrt(self.covariances[firsts].diagonal(axis1=1, axis2=2))
        return np.bincount(places.ravel(), self.weights), self.means[firsts], deviations

    @property
    def _of_one_number(self) -> tuple[Array, Array, Array]:
        weights, means, deviations = self._distinct
        return weights, means[:, 0], deviations[:, 0]


@dataclass(frozen=True, eq=False)
class TruncatedMixture:
    """A mixture for one number, in which each normal is confined to an open interval. Each array is (components,).

    A component with a deviation of 0 is a single value, whatever its interval.
    """

    weights: Array
    means: Array
    deviations: Array
    lows: Array
    highs: Array

    @cached_property
    def mean(self) -> Array:
        return self._matched.mean

    @cached_property
    def covariance(self) -> Array:
        return self._matched.covariance

    @property
    def description(self) -> str:
        return "a truncated normal" if len(self.weights) == 1 else "a mixture of truncated normals"

    @property
    def atoms(self) -> dict[float, float]:
        return self._matched.atoms

    def marginal(self, position: int) -> "TruncatedMixture":
        return self

    def pdf(self, values: Array) -> Array:
        def of_block(block: Array) -> Array:
            logs = _log_normal(block, self.means, self.deviations) - self._log_masses
            is_inside = ((self.lows < block) & (block <= self.highs)) | (self.deviations == 0)
            return np.asarray(np.exp(np.where(is_inside, logs, -np.inf)) @ self.weights)

        return _in_blocks(of_block, values, len(self.weights))

    def cdf(self, values: Array) -> Array:
        def of_block(block: Array) -> Array:
            ends = block[:, None].clip(self.lows, self.highs)
            logs = normals.truncated(self.means, self.deviations, self.lows, ends).log_probabilities
            shares = np.where(self.deviations > 0, np.exp(logs - self._log_masses), block[:, None] >= self.means)
            return np.asarray(shares @ self.weights)

        return _in_blocks(of_block, values, len(self.weights)).clip(0, 1)

    def quantile(self, levels: Array) -> Array:
        low, high = (np.where(self.deviations > 0, bounds, self.means) for bounds in (self.lows, self.highs))
        lows, highs = np.where(levels == 1, high.max(), low.min()), np.where(levels == 0, low.min(), high.max())
        return normals.least_reaching(lambda cases, values: self.cdf(values) >= levels[cases], lows, highs)

    @cached_property
    def _truncated(self) -> normals.Truncated:
        return normals.truncated(self.means, self.deviations, self.lows, self.highs)

    @property
    def _log_masses(self) -> Array:
        return np.where(self.deviations > 0, self._truncated.log_probabilities, 0)

    @cached_property
    def _matched(self) -> NormalMixture:
        """The mixture whose components have the same means and variances."""
        return NormalMixture(self.weights, self._truncated.means[:, None], self._truncated.variances[:, None, None])


def quantiles_of(posteriors: Sequence[ContinuousPosterior], levels: Sequence[float]) -> Array:
    """Return the quantiles of many numbers, as (posteriors, levels). Small mixtures of one size share a bisection."""
    quantiles = np.empty((len(posteriors), len(levels)))
    by_size: dict[int, dict[int, Array]] = {}
    for position, each in enumerate(posteriors):
        if isinstance(each, NormalMixture) and len(each.weights) <= _MOST_COMPONENTS_SHARED:
            parts = np.array([each.weights, each.means[:, 0], np.sqrt(each.covariances[:, 0, 0])])
            by_size.setdefault(len(each.weights), {})[position] = parts
        else:
            quantiles[position] = each.quantile(np.array(levels))
    for mixtures in by_size.values():
        weights, means, deviations = np.stack(list(mixtures.values()), axis=1)
        for column, level in enumerate(levels):
            quantiles[list(mixtures), column] = normals.mixture_quantiles(weights, means, deviations, level)
    return quantiles


def mixture_mean(weights: Array, means: Array) -> Array:
    """Return the weighted mean of (components, numbers). Measured from one of them, equal means give exactly that."""
    anchor = means[weights.argmax()]
    return np.asarray(anchor + weights @ (means - anchor))


def _log_normal(values: Array, means: Array, deviations: Array) -> Array:
    """Return the log-density of values of shape (cases, 1) under each normal, as (cases, normals)."""
    with np.errstate(all="ignore"):
        logs = -np.square((values - means) / deviations) / 2 - np.log(deviations * math.sqrt(math.tau))
    return np.where(deviations > 0, logs, np.where(values == means, np.inf, -np.inf))


def _in_blocks(function: Callable[[Array], Array], cases: Array, entries_per_case: int) -> Array:
    """Apply a function to a few cases at a time, so that a large mixture needs little memory."""
    step = max(1, _ENTRIES_AT_ONCE // entries_per_case)
    return np.concatenate([function(cases[first : first + step]) for first in range(0, max(len(cases), 1), step)])
