"""Covariance matrices. Every function takes any number of them, in the last two axes of an array."""

import numpy as np

from bnet.arrays import Array

_SMALLEST_VARIANCE = 1e-300
# Entries that mirror each other may differ by this much, as correlations, since programs round them.
_ASYMMETRY = 1e-9
# Rounding moves the eigenvalues of a correlation matrix by about this much for each dimension.
_ROUNDING = 1e-15
# No learned eigenvalue is under this share of the largest, so that the matrix can always be factorised.
_SMALLEST_LEARNED_SHARE = 1e-11


def variances_of(covariances: Array) -> Array:
    """Return the diagonals."""
    return np.asarray(covariances.diagonal(axis1=-2, axis2=-1))


def symmetrised(matrices: Array) -> Array:
    """Return the mean of each matrix and its transpose."""
    return np.asarray((matrices + matrices.swapaxes(-2, -1)) / 2)


def covariance_fault(matrices: Array) -> str | None:
    """Return what keeps some square matrices from being covariances, or None if nothing does."""
    if variances_of(matrices).min() < _SMALLEST_VARIANCE:
        return "the variances on the diagonal of a covariance matrix must be positive, and at least 1e-300"
    with np.errstate(over="ignore"):
        correlations = _scaled(matrices, variances_of(matrices)).clip(-2, 2)
    if len(unequal := np.argwhere(abs(correlations - correlations.swapaxes(-2, -1)) > _ASYMMETRY)):
        *matrix, row, column = unequal[0].tolist()
        one, other = matrices[*matrix, row, column], matrices[*matrix, column, row]
        return f"a covariance matrix must be symmetric, but this has {one:.10g} across the diagonal from {other:.10g}"
    if np.linalg.eigvalsh(symmetrised(correlations)).min() <= _ROUNDING * matrices.shape[-1]:
        return "a covariance matrix must be positive definite, but in this one some sum of the numbers has no variance"
    return None


def at_least(covariances: Array, floor: Array) -> Array:
    """Return the likeliest covariances that in no direction are narrower than independent numbers of variance `floor`.

    They have the same eigenvectors, in units of the floor, and no eigenvalue under 1.
    """
    eigenvalues, vectors = np.linalg.eigh(_scaled(covariances, floor))
    least = np.maximum(1, _SMALLEST_LEARNED_SHARE * eigenvalues[..., -1:])
    lacking = np.maximum(least - eigenvalues, 0)
    directions = np.sqrt(floor)[..., None] * vectors
    return symmetrised(covariances + (directions * lacking[..., None, :]) @ directions.swapaxes(-2, -1))


def cholesky_factors(covariances: Array) -> tuple[Array, Array]:
    """Return the lower Cholesky factors and their inverses, as accurate whatever the scales of the numbers."""
    deviations = np.sqrt(variances_of(covariances))
    roots = np.linalg.cholesky(_scaled(covariances, variances_of(covariances)))
    return deviations[..., None] * roots, np.tril(np.linalg.inv(roots)) / deviations[..., None, :]


def _scaled(matrices: Array, variances: Array) -> Array:
    deviations = np.sqrt(variances)
    return np.asarray(matrices / deviations[..., None] / deviations[..., None, :])
