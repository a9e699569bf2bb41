"""The joint distribution of a chain's state and of the recent values of its real parents, as a mixture of normals."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from bnet.arrays import Array
from bnet.cpds.base import ParentValues
from bnet.cpds.linear_gaussian import LinearGaussian
from bnet.data.records import Records
from bnet.inference.temporal.chain import Chain
from bnet.inference.temporal.hybrid_tables import column_name
from bnet.inference.temporal.state_space import Lagged, StepFamily

_MOST_COMPONENTS = 2**13


@dataclass(frozen=True)
class PathMixture:
    """Each component has a state of the chain, and a normal over the `numbers`, which are real variables with lags.

    `means` has the shape (components, numbers), and `covariances` (components, numbers, numbers). Unless it
    `is_exact`, only the weight, the mean and the covariance of each state are right.
    """

    chain: Chain
    numbers: Sequence[Lagged]
    states: Array
    log_weights: Array
    means: Array
    covariances: Array
    is_exact: bool = True

    @classmethod
    def certain(cls, chain: Chain, log_belief: Array, step: Records) -> Self:
        """Return the mixture at one step whose earlier values are all known, given the belief about its state."""
        longest = chain.state_space.real_parents
        numbers = [(name, lag) for name in longest for lag in range(longest[name] + 1)]
        # What is NaN is not used: it lies before the first step, or is still to be drawn at this one.
        values = np.nan_to_num([step.columns[column_name(*number)][0, 0] for number in numbers])
        states = np.flatnonzero(log_belief > -np.inf)
        covariances = np.zeros((len(states), len(numbers), len(numbers)))
        return cls(chain, numbers, states, log_belief[states], np.tile(values, (len(states), 1)), covariances)

    def __len__(self) -> int:
        return len(self.states)

    def advanced(self) -> "PathMixture":
        """Return the mixture one step later, with a component for each way in which each of these can go on."""
        starts, targets, logs, _ = self.chain.log_transitions
        starts, mixture = starts.astype(np.intp), self._shifted()
        is_too_large = np.diff(starts)[self.states].sum() > _MOST_COMPONENTS
        if is_too_large or not mixture.is_exact or mixture._has_one_value():
            mixture = mixture._merged()
        counts = np.diff(starts)[mixture.states]
        sources = np.arange(len(mixture)).repeat(counts)
        edges = np.arange(len(sources)) + (starts[mixture.states] - (counts.cumsum() - counts))[sources]
        log_weights = mixture.log_weights[sources] + logs[edges]
        return replace(mixture._take(sources), states=targets[edges].astype(np.intp), log_weights=log_weights)

    def weighted(self, log_likelihoods: Array) -> "PathMixture":
        """Return the mixture given evidence that has these log-likelihoods, one for each state of the chain."""
        logs = self.log_weights + log_likelihoods[self.states]
        return replace(self, log_weights=logs - np.logaddexp.reduce(logs))._take(np.flatnonzero(logs > -np.inf))

    def parent_values(self, family: StepFamily) -> tuple[ParentValues, list[int]]:
        """Return a family's parents in each component, and the positions among the numbers of those not known."""
        values: list[Array | None] = []
        unknown = []
        for size, parent in zip(family.cpd.sizes, family.parents, strict=True):
            if size:
                values.append(self.chain.state_space.states_of(*parent)[self.states])
                continue
            position = self.numbers.index(parent)
            if self.covariances[:, position, position].any():
                values.append(None)
                unknown.append(position)
            else:
                values.append(self.means[:, position])
        return values, unknown

    def over_all_numbers(self, rows: LinearGaussian, unknown: Sequence[int]) -> LinearGaussian:
        """Return rows whose parents are the `unknown` numbers, with a coefficient for every number."""
        coefficients = np.zeros((*rows.intercepts.shape, len(self.numbers)))
        coefficients[..., unknown] = rows.coefficients
        return LinearGaussian(rows.weights, rows.intercepts, coefficients, rows.covariances)

    def marginal(self, rows: LinearGaussian) -> tuple[Array, Array, Array]:
        """Return the weights, means and deviations of a variable that has one of these rows in each component."""
        means, _, variances = self._moments_of(rows)
        weights = np.exp(self.log_weights)[:, None] * rows.weights
        is_used = weights > 0
        return weights[is_used], means[is_used], np.sqrt(variances[is_used])

    def with_variable(self, name: str, rows: LinearGaussian, *, is_normal: bool) -> "PathMixture":
        """Return the mixture once the current value of a real parent has been drawn from these rows."""
        means, crossed, variances = self._moments_of(rows)
        sources, parts = np.nonzero(rows.weights)
        mixture, position = self._take(sources), self.numbers.index((name, 0))
        mixture.means[:, position] = means[sources, parts, 0]
        mixture.covariances[:, position] = mixture.covariances[:, :, position] = crossed[sources, parts, 0]
        mixture.covariances[:, position, position] = variances[sources, parts, 0]
        log_weights = mixture.log_weights + np.log(rows.weights[sources, parts])
        return replace(mixture, log_weights=log_weights, is_exact=self.is_exact and is_normal)

    def _moments_of(self, rows: LinearGaussian) -> tuple[Array, Array, Array]:
        """Return a variable's means, its covariances with the numbers, and its variances, in each part of each row."""
        coefficients = rows.coefficients if rows.parent_count else np.zeros((*rows.intercepts.shape, len(self.numbers)))
        means = rows.intercepts + np.einsum("cpdn,cn->cpd", coefficients, self.means)
        crossed = np.einsum("cpdn,cnm->cpdm", coefficients, self.covariances)
        inherited = (crossed * coefficients).sum(axis=3).clip(0)
        return means, crossed, inherited + rows.covariances.diagonal(axis1=2, axis2=3)

    def _shifted(self) -> "PathMixture":
        """Return the mixture in which each value is a step older. The current ones are 0 until they are drawn."""
        shift = np.eye(len(self.numbers), k=-1)
        shift[[lag == 0 for _, lag in self.numbers]] = 0
        shifted = replace(self, means=self.means @ shift.T, covariances=shift @ self.covariances @ shift.T)
        return replace(shifted, is_exact=self.is_exact or not shift.any())

    def _has_one_value(self) -> bool:
        """Return whether every number is certain, and the same in all components."""
        return not self.covariances.any() and bool((self.means == self.means[0]).all())

    def _merged(self) -> "PathMixture":
        """Return the mixture with one component for each state, which has the mean and covariance of all of its own."""
        mixture = self._take(np.lexsort((-self.log_weights, self.states)))
        states, firsts, groups = np.unique(mixture.states, return_index=True, return_inverse=True)
        log_weights = np.logaddexp.reduceat(mixture.log_weights, firsts)
        shares = np.exp(mixture.log_weights - log_weights[groups])
        # Measured from the likeliest component, a number that is the same in all keeps a variance of exactly 0.
        offsets = mixture.means - mixture.means[firsts][groups]
        shifts = np.add.reduceat(shares[:, None] * offsets, firsts)
        apart = offsets - shifts[groups]
        spreads = mixture.covariances + apart[:, :, None] * apart[:, None]
        covariances = np.add.reduceat(shares[:, None, None] * spreads, firsts)
        is_exact = self.is_exact and (len(states) == len(self) or self._has_one_value())
        return PathMixture(
            self.chain, self.numbers, states, log_weights, mixture.means[firsts] + shifts, covariances, is_exact
        )

    def _take(self, components: Array) -> "PathMixture":
        return replace(
            self,
            states=self.states[components],
            log_weights=self.log_weights[components],
            means=self.means[components],
            covariances=self.covariances[components],
        )
