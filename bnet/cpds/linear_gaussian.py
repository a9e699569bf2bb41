"""Normal distributions whose means are linear in continuous parents."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from bnet.arrays import Array
from bnet.cpds.decimals import LOWEST_LOG
from bnet.cpds.parameters import NEGLIGIBLE_SHARE, Density, Learnable, Origin
from bnet.cpds.regression import Estimates, Estimator, Regression
from bnet.cpds.root_moments import RootMoments
from bnet.cpds.statistics import Comoments, Moments, equal_groups

# The covariance matrix of a vector is held in full, so its length is limited.
MAX_DIMENSIONS = 1000
# A value agrees with a relation that has no variance if it is off by no more than this share of the terms.
AGREEMENT = 1e-13
_LARGEST_CORRELATION = 1 - 1e-9


class Decorrelation(NamedTuple):
    """The LDL decomposition of covariances: `transforms @ noise` has independent parts, with these `variances`.

    `transforms` is unit lower triangular, of shape (rows, components, dimensions, dimensions).
    """

    transforms: Array
    variances: Array


@dataclass(frozen=True, eq=False)
class LinearGaussian(Learnable):
    """A mixture of normals in each row, with the means `intercepts + coefficients @ continuous parents`.

    `weights` has the shape (rows, components), and is 1 for a plain normal. The others have those two axes and then
    more: `intercepts` (dimensions), `coefficients` (dimensions, parents) and `covariances` (dimensions, dimensions).
    A variance may be 0. A case is the values of the parents and then of the child, as (cases, parents + dimensions).
    """

    weights: Array
    intercepts: Array
    coefficients: Array
    covariances: Array
    # The rows that are written with `?` for only some of their numbers. Any other is learned as a whole.
    regressions: tuple[Regression, ...] = field(default=(), kw_only=True)
    # Each continuous parent as the heading of the table writes it, which the text of a fitted row must follow.
    spellings: tuple[str, ...] = field(default=(), kw_only=True)

    is_discrete = False

    @classmethod
    def standard(cls, rows: int, components: int, dimensions: int, parents: int) -> Self:
        """Return rows whose components are all standard normals, whatever the parents."""
        shape = (rows, components, max(dimensions, 1))
        covariances = np.tile(np.eye(shape[2]), (rows, components, 1, 1))
        return cls(np.full(shape[:2], 1 / components), np.zeros(shape), np.zeros((*shape, parents)), covariances)

    @classmethod
    def of_numbers(cls, intercepts: Array, coefficients: Array, deviations: Array) -> Self:
        """Return plain normals of one number, from arrays of the shapes (rows,), (rows, parents) and (rows,)."""
        weights, variances = np.ones((len(intercepts), 1)), np.square(deviations, dtype=float)
        return cls(weights, intercepts[:, None, None], coefficients[:, None, None], variances[:, None, None, None])

    @classmethod
    def of_density(cls, rows: Density) -> Self | None:
        """Return the rows of a variable with no continuous parent, or None if they are not normal."""
        if (normals := rows.as_normals()) is None:
            return None
        weights, means, covariances = normals
        return cls(weights, means, np.zeros((*means.shape, 0)), covariances)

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
    def arrays(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ("weights", "intercepts", "coefficients", "covariances")}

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

    def log_likelihood_of_each(self, values: Array) -> tuple[Array, Array]:
        """Return `HybridCPD.log_likelihood` for each row's own value. The rows must have no parents."""
        of_components = _log_likelihoods(values[:, None], self.intercepts, self.weights, self.decorrelation)
        return summed_over_mixtures(*of_components)[:2]

    def log_prob(self, values: Array, rows: Array) -> Array:
        return np.stack([np.logaddexp.reduce(self.log_joint(values, row), axis=1) for row in rows], axis=1)

    def log_joint(self, values: Array, row: int) -> Array:
        """Return the logarithm of each component's weight times its density under one row, as (cases, components)."""
        parents, child = values[:, : self.parent_count], values[:, self.parent_count :]
        means = self.intercepts[row] + np.einsum("cdp,np->ncd", self.coefficients[row], parents)
        decorrelation = Decorrelation(*(each[row] for each in self.decorrelation))
        return _log_joint(child[:, None], means, self.weights[row], decorrelation)

    def empty_statistics(self) -> RootMoments:
        rows, components, dimensions = self.intercepts.shape
        return RootMoments.empty(rows, components, self.parent_count + dimensions)

    def statistics(self, values: Array, rows: Array, weights: Array | None) -> RootMoments:
        statistics = self.empty_statistics()
        # A slice copies nothing.
        groups: Sequence[Array | slice] = [slice(None)] if len(self) == 1 and len(rows) else equal_groups(rows)
        for cases in groups:
            row, own = int(rows[cases][0]), values[cases]
            shares = np.ones((len(own), 1)) if weights is None else weights[cases, None]
            if self.has_latent_components:
                logs = self.log_joint(own, row).clip(LOWEST_LOG, -LOWEST_LOG)  # A row with no variance has infinities.
                shares = shares * np.exp(logs - np.logaddexp.reduce(logs, axis=1, keepdims=True))
            statistics.set_row(row, own, shares)
        return statistics

    # Learning.

    @property
    def is_on_curve(self) -> Array:
        mask = np.zeros(len(self), bool)
        for regression in self.regressions:
            mask[regression.rows] = True
        return mask

    def free_count(self, rows: int) -> int:
        """Count the `?` of each partly known row. A row with no variance states a fact, and has no free parameter."""
        dimensions = self.intercepts.shape[2]
        is_whole = (np.arange(len(self)) < rows) & ~self.is_on_curve & self.deviations.any(axis=(1, 2))
        covariances = self.covariances[is_whole[:, None] & (self.weights > 0)]
        normals = len(covariances)
        full_normals = np.count_nonzero(np.triu(covariances, 1).any(axis=(1, 2)))
        free_weights = normals - np.count_nonzero(is_whole)
        of_normals = normals * dimensions * (self.parent_count + 2) + full_normals * math.comb(dimensions, 2)
        return int(free_weights + of_normals) + sum(regression.free_count for regression in self.regressions)

    def has_same_form(self, other: object) -> bool:
        return (
            isinstance(other, LinearGaussian)
            and self.coefficients.shape == other.coefficients.shape
            and len(self.regressions) == len(other.regressions)
            and all(map(Regression.has_same_form, self.regressions, other.regressions))
            and np.array_equal(self.weights[self.is_on_curve], other.weights[other.is_on_curve])
            and np.array_equal(self.covariances[self.is_on_curve], other.covariances[other.is_on_curve])
        )

    def sample_sizes(self, statistics: RootMoments) -> Array:
        return np.asarray(statistics.counts.sum(axis=1))

    def pseudo_counts(self, sample_sizes: Array) -> Comoments:
        """Return the statistics of typical cases whose parents are standard normals."""
        return self._typical(sample_sizes, np.zeros(self.parent_count), np.ones(self.parent_count))

    def log_prior(self, pseudo_counts: Comoments) -> float:
        """Return 0, since a regression has no prior: a `worth` would not say where its parents' values lay."""
        return 0.0

    def maximise(self, statistics: RootMoments, rows: Array, *, pooling: bool, variance_floor: float | Array) -> Self:
        """Fit each normal by weighted least squares. Its variance is the mean square of its residuals."""
        fitted = replace(self, **{name: array.astype(float) for name, array in self.arrays.items()}, origin=Origin())
        estimator = Estimator(statistics, self.intercepts.shape[2], variance_floor)
        sample_sizes, is_free = self.sample_sizes(statistics), rows & ~self.is_on_curve
        takes_pooled = (sample_sizes == 0) & (pooling and bool(sample_sizes.any()))
        fitted._set_free(estimator.free(is_free[:, None] & ((statistics.counts > 0) | takes_pooled[:, None])))
        has_cases = is_free & (sample_sizes > 0)
        fitted.weights[has_cases] = _shares(statistics.counts[has_cases])
        regressions = [
            fitted._set_partly_known(each, estimator) if rows[each.rows[0]] else each for each in self.regressions
        ]
        return replace(fitted, regressions=tuple(regressions))

    def initialise(
        self,
        statistics: RootMoments,
        rows: Array,
        overall: Moments | None,
        rng: "np.random.Generator",
        *,
        at_random: bool,
    ) -> Self:
        """Fit the complete cases, and scatter the normals that have too few of them or would coincide.

        `overall` has the moments of the child, which those of the parents may precede.
        """
        parents, dimensions = self.parent_count, self.intercepts.shape[2]
        means, deviations = _typical_values(statistics, overall)
        slopes = rng.normal(size=self.coefficients.shape) / math.sqrt(parents + 1) / deviations[:parents]
        slopes *= deviations[parents:, None]
        centres = means[parents:] + deviations[parents:] * rng.normal(size=self.intercepts.shape)
        covariances = np.broadcast_to(np.diag(deviations[parents:] ** 2), self.covariances.shape)
        scattered = LinearGaussian(self.weights, centres - slopes @ means[:parents], slopes, covariances)
        # Cases are made up for those normals, so that the M-step can keep to what is known of a row.
        sample_sizes, enough = self.sample_sizes(statistics), parents + dimensions + 1
        is_mixture = np.count_nonzero(self.weights, axis=1) > 1
        is_scattered = (sample_sizes < enough) | is_mixture | at_random
        made_up_sizes = np.where(is_scattered, np.maximum(sample_sizes, enough), 0)
        made_up = scattered._typical(made_up_sizes, means[:parents], deviations[:parents])
        return self.maximise(statistics + made_up, rows, pooling=False, variance_floor=0)

    def with_exact_rows(self, original: "LinearGaussian", rows: Array) -> Self:
        arrays = {name: array.copy() for name, array in self.arrays.items()}
        for name, array in arrays.items():
            array[~rows] = original.arrays[name][~rows]
        return replace(self, **arrays)

    def _set_free(self, estimates: Estimates) -> None:
        """Enter the fits of whole normals. One keeps a full covariance if it has one."""
        place, identity = (estimates.rows, estimates.components), np.eye(self.intercepts.shape[2])
        self.intercepts[place] = estimates.solutions.coefficients[..., 0]
        self.coefficients[place] = estimates.solutions.coefficients[..., 1:]
        is_full = np.asarray((self.covariances[place] * (1 - identity)).any(axis=(1, 2)))
        # Correlations of 1 would leave the matrix singular.
        covariances = (estimates.solutions.covariances + estimates.solutions.covariances.swapaxes(1, 2)) / 2
        between = np.where(is_full[:, None, None], _LARGEST_CORRELATION * covariances, 0)
        self.covariances[place] = np.where(identity, estimates.variances[..., None], between)

    def _set_partly_known(self, regression: Regression, estimator: Estimator) -> Regression:
        """Enter the fit of one row with some `?`, and return it with its coefficients."""
        rows, fits = regression.rows, list(estimator.partly_known(regression, self.covariances[..., 0, 0]))
        coefficients = [estimates.solutions.coefficients[0, 0] for estimates in fits]
        counts = np.array([estimates.problems.counts[0] for estimates in fits])
        for component, normal in enumerate(regression.normals):
            mean = normal.offsets + coefficients[component] @ normal.predictors
            self.intercepts[rows, component, 0], self.coefficients[rows, component, 0] = mean[:, 0], mean[:, 1:]
            if normal.deviation and counts[component] > 0:
                self.covariances[rows, component] = fits[component].variances
        if regression.normals[0].weight and counts.any():
            self.weights[rows, : len(counts)] = _shares(counts[None])
        return regression.with_coefficients(coefficients)

    def _typical(self, sample_sizes: Array, means: Array, deviations: Array) -> Comoments:
        """Return the statistics of so many cases of each row, whose parents are independent."""
        parents, counts = self.parent_count, sample_sizes[:, None] * self.weights
        of_parents = np.broadcast_to(np.eye(parents), (*counts.shape, parents, parents))
        loadings = np.concatenate([of_parents, self.coefficients], axis=2)
        covariances = (loadings * deviations**2) @ loadings.swapaxes(2, 3)
        covariances[..., parents:, parents:] += self.covariances
        centres = loadings @ means
        centres[..., parents:] += self.intercepts
        return Comoments(counts, centres, counts[..., None, None] * covariances)


def _typical_values(statistics: RootMoments, overall: Moments | None) -> tuple[Array, Array]:
    """Return a mean and a deviation for each parent and dimension, which are 0 and 1 where nothing is known."""
    complete = statistics.pooled().moments_of_last(statistics.means.shape[2])
    means, variances = complete.means.ravel().copy(), complete.variances.ravel()
    if overall is not None:
        known = slice(-overall.means.shape[2], None)
        is_better = overall.variances.ravel() > 0
        means[known] = np.where(is_better, overall.means.ravel(), means[known])
        variances[known] = np.where(is_better, overall.variances.ravel(), variances[known])
    return means, np.sqrt(np.where(variances > 0, variances, 1))


def _shares(counts: Array) -> Array:
    shares = counts / counts.sum(axis=1, keepdims=True)
    return np.where(shares < NEGLIGIBLE_SHARE, 0, shares)


def _log_joint(values: Array, means: Array, weights: Array, decorrelation: Decorrelation) -> Array:
    """Return the logarithm of each weight times its density, which is infinite at an atom.

    The arrays broadcast to (..., components, dimensions).
    """
    logs, atoms = _log_likelihoods(values, means, weights, decorrelation)
    return np.where((atoms > 0) & (logs > -np.inf), np.inf, logs) if atoms.any() else logs


def _log_likelihoods(values: Array, means: Array, weights: Array, decorrelation: Decorrelation) -> tuple[Array, Array]:
    """Return the logarithm of each weight times the density of the parts that vary, and how many parts do not."""
    transforms, variances = decorrelation
    residuals = values - means
    if residuals.shape[-1] > 1:
        residuals = (transforms @ residuals[..., None])[..., 0]
    is_exact = variances == 0
    variances = np.where(is_exact, 1, variances)
    with np.errstate(divide="ignore", over="ignore"):
        terms = np.square(residuals / np.sqrt(variances)) + np.log(math.tau * variances)
        if is_exact.any():
            terms = np.where(is_exact, 0, terms)
        logs = np.maximum(-terms.sum(axis=-1) / 2, LOWEST_LOG) + np.log(weights)
    if is_exact.any():
        disagrees = is_exact & (abs(residuals) > AGREEMENT * (abs(values) + abs(means)))
        logs = np.where(disagrees.any(axis=-1), -np.inf, logs)
    return np.asarray(logs), np.count_nonzero(is_exact, axis=-1)


def summed_over_mixtures(logs: Array, atoms: Array) -> tuple[Array, Array, Array]:
    """Sum log-likelihoods over a last axis of components, of which only the possible ones with the most atoms count.

    Return the logarithms of the sums, those numbers of atoms, and each component's share of its sum.
    """
    atoms = np.where(logs > -np.inf, atoms, 0)
    if logs.shape[-1] == 1:
        return logs[..., 0], atoms[..., 0], np.ones(logs.shape)
    most_atoms = atoms.max(axis=-1)
    logs = np.where(atoms == most_atoms[..., None], logs, -np.inf)
    totals = np.logaddexp.reduce(logs, axis=-1)
    return totals, most_atoms, np.exp(logs - np.where(totals > -np.inf, totals, 0)[..., None])
