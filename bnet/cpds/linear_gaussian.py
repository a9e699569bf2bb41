"""Normal distributions whose means are linear in continuous parents."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from bnet.arrays import Array
from bnet.cpds.decimals import LOWEST_LOG
from bnet.cpds.parameters import Parameters
from bnet.cpds.statistics import Comoments

# The covariance matrix of a vector is held in full, so its length is limited.
MAX_DIMENSIONS = 1000
# A value agrees with a relation that has no variance if it is off by no more than this share of the terms.
AGREEMENT = 1e-9


class Decorrelation(NamedTuple):
    """The LDL decomposition of covariances: `transforms @ noise` has independent parts, with these `variances`.

    `transforms` is unit lower triangular, of shape (rows, components, dimensions, dimensions).
    """

    transforms: Array
    variances: Array


@dataclass(frozen=True, eq=False)
class LinearGaussian(Parameters):
    """A mixture of normals in each row, with the means `intercepts + coefficients @ continuous parents`.

    `weights` has the shape (rows, components), and is 1 for a plain normal. The others have those two axes and then
    more: `intercepts` (dimensions), `coefficients` (dimensions, parents) and `covariances` (dimensions, dimensions).
    A variance may be 0. A case is the values of the parents and then of the child, as (cases, parents + dimensions).
    """

    weights: Array
    intercepts: Array
    coefficients: Array
    covariances: Array

    is_discrete = False

    @classmethod
    def of_numbers(cls, intercepts: Array, coefficients: Array, deviations: Array) -> Self:
        """Return plain normals of one number, from arrays of the shapes (rows,), (rows, parents) and (rows,)."""
        weights, variances = np.ones((len(intercepts), 1)), np.square(deviations, dtype=float)
        return cls(weights, intercepts[:, None, None], coefficients[:, None, None], variances[:, None, None, None])

    @classmethod
    def stack(cls, parts: Sequence[Self]) -> Self:
        """Return all the rows as one. Components of weight 0, which repeat the last, fill up the shorter mixtures."""
        components = max(part.weights.shape[1] for part in parts)
        filled = []
        for part in parts:
            own = part.weights.shape[1]
            chosen = np.minimum(np.arange(components), own - 1)
            arrays = {name: array[:, chosen] for name, array in part.arrays.items()}
            arrays["weights"][:, own:] = 0
            filled.append(arrays)
        return cls(*(np.concatenate([each[name] for each in filled]) for name in filled[0]))

    def __len__(self) -> int:
        return len(self.weights)

    @property
    def family_name(self) -> str:
        return "normal"

    @property
    def parent_count(self) -> int:
        return int(self.coefficients.shape[3])

    @property
    def deviations(self) -> Array:
        """The standard deviations, as (rows, components, dimensions)."""
        return np.asarray(np.sqrt(self.covariances.diagonal(axis1=2, axis2=3)))

    @property
    def has_latent_components(self) -> bool:
        return bool(self.weights.shape[1] > 1)

    @cached_property
    def decorrelation(self) -> Decorrelation:
        variances = self.covariances.diagonal(axis1=2, axis2=3)
        identity = np.eye(variances.shape[2])
        if np.count_nonzero(self.covariances) == np.count_nonzero(variances):
            return Decorrelation(np.broadcast_to(identity, self.covariances.shape), variances)
        # A part with no variance is correlated with nothing, so 1 can stand in for its variance.
        is_constant = variances == 0
        roots = np.linalg.cholesky(np.where(is_constant[..., None], identity, self.covariances))
        scales = roots.diagonal(axis1=2, axis2=3)
        return Decorrelation(np.tril(np.linalg.inv(roots / scales[..., None, :])), np.where(is_constant, 0, scales**2))

    def given(self, parents: Sequence[Array | None]) -> "LinearGaussian":
        """Return the rows without the continuous parents that are known. Each of those has a value for each row."""
        intercepts = self.intercepts
        for position, values in enumerate(parents):
            if values is not None:
                intercepts = intercepts + self.coefficients[..., position] * values[:, None, None]
        unknown = [position for position, values in enumerate(parents) if values is None]
        return LinearGaussian(self.weights, intercepts, self.coefficients[..., unknown], self.covariances)

    def sample_each(self, rng: "np.random.Generator") -> Array:
        """Return a random value from each row, as (rows, dimensions). The rows must have no parents."""
        rows, components = np.arange(len(self)), np.zeros(len(self), np.intp)
        if self.has_latent_components:
            cumulative = self.weights.cumsum(axis=1)
            components = np.count_nonzero(rng.random((len(self), 1)) >= cumulative / cumulative[:, -1:], axis=1)
        transforms, variances = (each[rows, components] for each in self.decorrelation)
        noise: Array = rng.normal(size=variances.shape) * np.sqrt(variances)
        if noise.shape[1] > 1:
            noise = np.linalg.solve(transforms, noise[..., None])[..., 0]
        return np.asarray(self.intercepts[rows, components] + noise)

    def log_density_of_each(self, values: Array) -> Array:
        """Return the log-density of each row's own value, from (rows, dimensions). The rows must have no parents."""
        logs = _log_joint(values[:, None], self.intercepts, self.weights, self.decorrelation)
        return np.asarray(np.logaddexp.reduce(logs, axis=1))

    def log_prob(self, values: Array, rows: Array) -> Array:
        return np.stack([np.logaddexp.reduce(self.log_joint(values, row), axis=1) for row in rows], axis=1)

    def log_joint(self, values: Array, row: int) -> Array:
        """Return the logarithm of each component's weight times its density under one row, as (cases, components)."""
        parents, child = values[:, : self.parent_count], values[:, self.parent_count :]
        means = self.intercepts[row] + np.einsum("cdp,np->ncd", self.coefficients[row], parents)
        decorrelation = Decorrelation(*(each[row] for each in self.decorrelation))
        return _log_joint(child[:, None], means, self.weights[row], decorrelation)

    def empty_statistics(self) -> Comoments:
        rows, components, dimensions = self.intercepts.shape
        return Comoments.empty(rows, components, self.parent_count + dimensions)

    def statistics(self, values: Array, rows: Array, weights: Array | None) -> Comoments:
        statistics = self.empty_statistics()
        for row in np.unique(rows).tolist():
            cases = np.flatnonzero(rows == row)
            shares = np.ones((len(cases), 1)) if weights is None else weights[cases, None]
            if self.has_latent_components:
                logs = self.log_joint(values[cases], row)
                shares = shares * np.exp(logs - np.logaddexp.reduce(logs, axis=1, keepdims=True))
            statistics.set_row(row, values[cases], shares)
        return statistics


def _log_joint(values: Array, means: Array, weights: Array, decorrelation: Decorrelation) -> Array:
    """Return the logarithm of each weight times its density. The arrays broadcast to (..., components, dimensions)."""
    transforms, variances = decorrelation
    residuals = values - means
    if residuals.shape[-1] > 1:
        residuals = (transforms @ residuals[..., None])[..., 0]
    is_exact = variances == 0
    variances = np.where(is_exact, 1, variances)
    with np.errstate(divide="ignore", over="ignore"):
        logs = -(np.square(residuals / np.sqrt(variances)) + np.log(math.tau * variances)).sum(axis=-1) / 2
        logs = np.maximum(logs, LOWEST_LOG) + np.log(weights)
    if not is_exact.any():
        return np.asarray(logs)
    disagrees = is_exact & (abs(residuals) > AGREEMENT * (abs(values) + abs(means)))
    logs = np.where(is_exact.any(axis=-1), np.inf, logs)
    return np.where(disagrees.any(axis=-1) | (weights == 0), -np.inf, logs)
