"""A small Gaussian network as one joint normal, which answers repeated queries in a few calls of NumPy."""

import math
from collections.abc import Mapping
from contextlib import suppress

import numpy as np

from bnet.arrays import Array
from bnet.diagnostics import SourceError
from bnet.errors import QueryError, TooLarge
from bnet.inference.hybrid.given import Given
from bnet.model.dag import Model

_MOST_VARIABLES = 1000
_BYTES_PER_ENTRY = 48
# Conditioning subtracts covariances. That costs about as many digits as the largest variance inflation factor has.
_LARGEST_INFLATION = 1e5


class JointNormal:
    """The means, deviations and correlations of all the variables, at these `positions`."""

    def __init__(self, positions: Mapping[str, int], means: Array, deviations: Array, correlations: Array) -> None:
        self.positions = positions
        self._means, self._deviations, self._correlations = means, deviations, correlations

    @classmethod
    def if_accurate(cls, model: Model, memory_limit: int) -> "JointNormal | None":
        """Return the joint normal of a small network of plain linear Gaussian numbers, if it is well conditioned."""
        variables = model.variables.values()
        count = sum(variable.index.size if variable.index else 1 for variable in variables)
        is_small = 0 < count <= _MOST_VARIABLES and count**2 * _BYTES_PER_ENTRY <= memory_limit
        if is_small and not any(variable.is_discrete or variable.dimensions for variable in variables):
            with suppress(QueryError, SourceError, TooLarge), np.errstate(all="ignore"):
                return cls._of(Given(model, model.names, {}, {}))
        return None

    @classmethod
    def _of(cls, given: Given) -> "JointNormal | None":
        if given.known:
            return None
        positions = {name: position for position, name in enumerate(given.families)}
        means, roots = np.zeros(len(positions)), np.zeros((len(positions), len(positions)))
        precisions = np.zeros(len(positions))
        for name, position in positions.items():
            rows, parents, row_of = given.normals(name)
            row = row_of.item()
            variance, slopes = rows.covariances[row, 0, 0, 0], rows.coefficients[row, 0, 0]
            if rows.has_latent_components or variance == 0:
                return None
            places = [positions[parent] for parent in parents]
            means[position] = rows.intercepts[row, 0, 0] + slopes @ means[places]
            roots[position] = slopes @ roots[places]
            roots[position, position] = math.sqrt(variance)
            precisions[position] += 1 / variance
            precisions[places] += slopes**2 / variance
        deviations = np.linalg.norm(roots, axis=1)
        if not ((precisions * deviations**2).max() <= _LARGEST_INFLATION and np.isfinite(means).all()):
            return None
        roots /= deviations[:, None]
        return cls(positions, means, deviations, roots @ roots.T)

    def marginals(self, readings: Mapping[str, float]) -> tuple[list[float], list[float]]:
        """Return the posterior mean and deviation at each position."""
        if not readings:
            return self._means.tolist(), self._deviations.tolist()
        observed = np.array([self.positions[name] for name in readings])
        values = np.array(list(readings.values()))
        with_observed = self._correlations.take(observed, axis=0)
        gains = np.linalg.solve(with_observed.take(observed, axis=1), with_observed)
        means = self._means + self._deviations * ((values - self._means[observed]) / self._deviations[observed] @ gains)
        unexplained = 1 - (gains * with_observed).sum(axis=0)
        means[observed], unexplained[observed] = values, 0
        return means.tolist(), (self._deviations * np.sqrt(unexplained)).tolist()
