"""A small Gaussian network as one joint normal, which answers repeated queries in a few calls of NumPy."""

import math
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from bnet.arrays import Array
from bnet.diagnostics import SourceError
from bnet.errors import QueryError, TooLarge
from bnet.inference.hybrid.given import Given
from bnet.model.dag import Model
from bnet.variables import member_count

_MOST_VARIABLES = 1000
_BYTES_PER_ENTRY = 48
# An answer is given only if cancellation can have magnified its rounding errors by no more than this factor.
_LARGEST_LOSS = 1e5
# Under this size, a reading cannot make a mean overflow.
_LARGEST_READING = 1e100


@dataclass(frozen=True)
class JointNormal:
    """Each variable is its mean, plus its deviation times its row of `roots` @ independent standard normals.

    `losses` has the factor by which cancellation has magnified the rounding errors of each row. If the network
    `is_well_conditioned`, no variable's variance inflation factor is over the largest loss.
    """

    positions: Mapping[str, int]
    means: Array
    deviations: Array
    roots: Array
    losses: Array
    is_well_conditioned: bool

    @classmethod
    def if_small(cls, model: Model, memory_limit: int) -> "JointNormal | None":
        """Return the joint normal of a small network of plain linear Gaussian numbers."""
        variables = model.variables.values()
        count = sum(map(member_count, variables))
        is_small = 0 < count <= _MOST_VARIABLES and count**2 * _BYTES_PER_ENTRY <= memory_limit
        if is_small and not any(variable.is_discrete or variable.dimensions for variable in variables):
            with suppress(QueryError, SourceError, TooLarge), np.errstate(all="ignore"):
                return cls._of(Given.of(model, model.names, {}, {}))
        return None

    @classmethod
    def _of(cls, given: Given) -> "JointNormal | None":
        positions = {name: position for position, name in enumerate(given.model.names)}
        count = len(positions)
        means, deviations, roots, losses = np.zeros(count), np.zeros(count), np.zeros((count, count)), np.ones(count)
        precisions = np.zeros(count)
        for name in given.families:
            rows, parents, row_of = given.normals(name)
            if rows.has_latent_components or len(parents) < len(given.families[name].parents):
                return None
            own, places, row = positions[name], [positions[parent] for parent in parents], row_of.item()
            slopes, variance = rows.coefficients[row, 0, 0], rows.covariances[row, 0, 0, 0]
            precisions[[own, *places]] += np.square([1, *slopes]) / variance
            means[own] = rows.intercepts[row, 0, 0] + slopes @ means[places]
            roots[own] = slopes @ roots[places]
            roots[own, own] = math.sqrt(variance)
            deviations[own] = np.linalg.norm(roots[own])
            largest_error = (abs(slopes) * deviations[places] * losses[places]).max(initial=0)
            losses[own] = max(1, largest_error / deviations[own])
        if not (deviations.all() and np.isfinite(means + deviations).all() and losses.max() <= _LARGEST_LOSS):
            return None
        is_well_conditioned = bool((precisions * deviations**2).max() <= _LARGEST_LOSS)
        return cls(positions, means, deviations, roots / deviations[:, None], losses, is_well_conditioned)

    def marginals(self, readings: Mapping[str, Any]) -> tuple[list[float], list[float]] | None:
        """Return the posterior mean and deviation at each position.

        Return None if the readings are not plain floats for these variables, or if too many digits would be lost.
        """
        if not readings:
            return self.means.tolist(), self.deviations.tolist()
        for name, value in readings.items():
            if not (name in self.positions and isinstance(value, float) and abs(value) < _LARGEST_READING):
                return None
        observed, values = np.array([self.positions[name] for name in readings]), np.array(list(readings.values()))
        surprises = (values - self.means.take(observed)) / self.deviations.take(observed)
        condition = self._by_correlations if self.is_well_conditioned else self._by_roots
        if (found := condition(observed, surprises)) is None:
            return None
        shifts, shares = found
        means = self.means + self.deviations * shifts
        means[observed], shares[observed] = values, 0
        return means.tolist(), (self.deviations * np.sqrt(shares)).tolist()

    def _by_correlations(self, observed: Array, surprises: Array) -> tuple[Array, Array]:
        """Return how many deviations each mean moves, and the share of each variance that is left."""
        with_observed = self._correlations.take(observed, axis=0)
        gains = np.linalg.inv(with_observed.take(observed, axis=1)) @ with_observed
        return surprises @ gains, 1 - np.einsum("ij,ij->j", gains, with_observed)

    def _by_roots(self, observed: Array, surprises: Array) -> tuple[Array, Array] | None:
        """Return the same by a QR decomposition, which loses half as many digits, or None if that is too many."""
        basis, triangle = np.linalg.qr(self.roots.take(observed, axis=0).T)
        if abs(triangle.diagonal()).min() * _LARGEST_LOSS < 1:
            return None
        whitening, explained = np.linalg.inv(triangle), self.roots @ basis
        shares = np.square(self.roots - explained @ basis.T).sum(axis=1)
        shares[observed] = 1
        loss_in_readings = (abs(whitening).max(axis=1) * self.losses[observed]).max()
        if loss_in_readings > _LARGEST_LOSS or (np.sqrt(shares) * _LARGEST_LOSS < self.losses).any():
            return None
        return explained @ (surprises @ whitening), shares

    @cached_property
    def _correlations(self) -> Array:
        return np.asarray(self.roots @ self.roots.T)
