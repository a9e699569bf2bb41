"""Leaves that are read as numbers: normal distributions, mixtures of them, and counts."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from bnet.arrays import Array
from bnet.model.tables import Origin, RowIndex
from bnet.notation import counted, listing

_DISTANCES_AT_ONCE = 2**16
# Cancelling this much costs a density about 1e-11 of its value.
_LARGEST_CANCELLED = 1e4


@dataclass(frozen=True, eq=False)
class GaussianMixture:
    """A mixture in each row. The axes are rows, then parts, then for `means` and `deviations` dimensions."""

    weights: Array
    means: Array
    deviations: Array
    origin: Origin = Origin()

    @classmethod
    def standard(cls, rows: int, parts: int, dimensions: int) -> "GaussianMixture":
        shape = rows, parts, dimensions or 1
        return cls(np.full(shape[:2], 1 / parts), np.zeros(shape), np.ones(shape))

    @classmethod
    def stacked(cls, blocks: Sequence["GaussianMixture"]) -> "GaussianMixture":
        """Parts of weight 0 fill up the shorter mixtures."""
        parts = max(block.weights.shape[1] for block in blocks)

        def joined(arrays: Sequence[Array], filler: float) -> Array:
            whole, row = np.full((sum(map(len, arrays)), parts, *arrays[0].shape[2:]), filler), 0
            for array in arrays:
                whole[row : row + len(array), : array.shape[1]] = array
                row += len(array)
            return whole

        return cls(
            joined([block.weights for block in blocks], 0.0),
            joined([block.means for block in blocks], 0.0),
            joined([block.deviations for block in blocks], 1.0),
        )

    def __len__(self) -> int:
        return len(self.weights)

    def log_densities(self, values: Array, rows: Array) -> Array:
        """From readings by dimensions, to readings by the chosen rows."""
        parts = self.log_parts(values, rows)
        if parts.shape[2] == 1:
            return parts[:, :, 0]
        top = np.maximum(parts.max(axis=2), -1e308)
        with np.errstate(divide="ignore"):
            return np.asarray(np.log(np.exp(parts - top[..., None]).sum(axis=2)) + top)

    def log_parts(self, values: Array, rows: Array) -> Array:
        """For each reading, row and part, the logarithm of the part's weight times its density."""
        # NumPy reduces slowly along a short last axis, so in memory the parts come before the rows.
        means, deviations = (each[rows].swapaxes(0, 1) for each in (self.means, self.deviations))
        with np.errstate(all="ignore"):
            logs = _squared_distances(values, *(each.reshape(-1, means.shape[2]) for each in (means, deviations)))
            logs = logs.reshape(len(values), *means.shape[:2])
            logs *= -0.5
            logs += np.log(self.weights[rows].T) - np.log(deviations * math.sqrt(math.tau)).sum(axis=2)
        return logs.swapaxes(1, 2)

    def sample(self, rows: Array, rng: "np.random.Generator") -> Array:
        """A reading from each of these rows."""
        reach = self.weights.cumsum(axis=1)
        parts = (rng.random((len(rows), 1)) >= (reach / reach[:, -1:])[rows]).sum(axis=1)
        return np.asarray(rng.normal(self.means[rows, parts], self.deviations[rows, parts]))

    def intervals(self, rows: Array) -> Array:
        """For each chosen row, the probability of each of many narrow intervals."""
        means, deviations = self.means[rows], self.deviations[rows]
        cuts = np.unique(means + deviations * np.linspace(-8, 8, 801))
        below = np.vectorize(math.erf)((cuts - means) / (deviations * math.sqrt(2))) / 2
        return np.asarray(np.diff((self.weights[rows][..., None] * below).sum(axis=1)))

    def text(self, row: int) -> str:
        if self.means.shape[2] > 1:
            return f"{counted(int(np.count_nonzero(self.weights[row])), 'normal')} in {self.means.shape[2]} dimensions"
        parts = zip(self.weights[row], self.means[row, :, 0], self.deviations[row, :, 0], strict=True)
        return " + ".join(
            (f"{weight:.4g} " if weight < 1 else "") + f"normal({mean:g}, {deviation:g})"
            for weight, mean, deviation in parts
            if weight
        )


def _squared_distances(values: Array, means: Array, deviations: Array) -> Array:
    """Readings by normals, in units of their deviations."""
    if len(values) > 1 and means.shape[1] > 1:
        # Multiplied out, the squares are one fast matrix product, but its terms cancel where means lie far apart.
        centre, precisions = means.mean(axis=0), deviations**-2.0
        readings, offsets = values - centre, means - centre
        constants = (precisions * offsets**2).sum(axis=1)
        if constants.max() < _LARGEST_CANCELLED:
            squares = np.hstack([readings**2, readings]) @ np.hstack([precisions, -2 * precisions * offsets]).T
            squares += constants
            if np.isfinite(squares).all():
                return np.asarray(squares)
    squares, step = np.empty((len(values), len(means))), max(1, _DISTANCES_AT_ONCE // means.size)
    for first in range(0, len(values), step):
        distances = values[first : first + step, None] - means
        distances /= deviations
        np.einsum("nmd,nmd->nm", distances, distances, out=squares[first : first + step])
    return squares


@dataclass(frozen=True, eq=False)
class Poisson:
    """A rate in each row. A count need not be whole, since weights such as tf-idf often stand for counts."""

    rates: Array
    origin: Origin = Origin()

    def __len__(self) -> int:
        return len(self.rates)

    def log_densities(self, values: Array, rows: Array) -> Array:
        rates, counts = self.rates[rows], abs(values)
        with np.errstate(divide="ignore"):
            logs = counts * np.where(counts, np.log(rates), 0) - rates - log_factorials(counts)
        return np.where(values < 0, -np.inf, logs)

    def sample(self, rows: Array, rng: "np.random.Generator") -> Array:
        return np.asarray(rng.poisson(self.rates[rows]), float)[:, None]

    def intervals(self, rows: Array) -> Array:
        rates = self.rates[rows, None]
        counts = np.unique(np.rint(rates + (np.sqrt(rates) + 3) * np.linspace(-8, 8, 801)).clip(0))
        masses = np.exp(self.log_densities(counts[:, None], rows)).T * np.gradient(counts)
        return np.asarray(masses / masses.sum(axis=1, keepdims=True))

    def text(self, row: int) -> str:
        return f"poisson({self.rates[row]:g})"


def log_factorials(counts: Array) -> Array:
    distinct, places = np.unique(counts, return_inverse=True)
    return np.array([math.lgamma(count + 1) for count in distinct.tolist()])[places].reshape(counts.shape)


@dataclass(frozen=True)
class Vector:
    values: tuple[float, ...]

    def __repr__(self) -> str:
        return f"[{listing(map(repr, self.values))}]"


Reading = float | Vector


def reading_array(reading: Reading) -> Array:
    return np.array([reading.values if isinstance(reading, Vector) else [reading]])


@dataclass(frozen=True, eq=False)
class DensityCPD(RowIndex):
    rows: GaussianMixture | Poisson

    def log_densities(self, reading: Reading) -> Array:
        """For each combination of the parents' states."""
        return np.asarray(self.rows.log_densities(reading_array(reading), self.row_of)[0])

    def log_density(self, parent_states: Sequence[int], reading: Reading) -> float:
        rows = np.array([self.row_for(parent_states)])
        return float(self.rows.log_densities(reading_array(reading), rows)[0, 0])
