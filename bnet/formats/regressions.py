"""Conditional linear Gaussian distributions as other tools hold them, to and from bnet's CPDs."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from bnet.arrays import Array
from bnet.cpds.base import CPD, DensityCPD
from bnet.cpds.gaussian import SMALLEST_DEVIATION, GaussianMixture
from bnet.cpds.hybrid import LinearGaussianCPD
from bnet.cpds.linear_gaussian import LinearGaussian
from bnet.cpds.parameters import Origin
from bnet.diagnostics import SourceError, Span
from bnet.expressions.affine import NotLinear
from bnet.variables import LARGEST_REAL


class Regressions(NamedTuple):
    """A normal for each configuration of the discrete parents, of which the last changes fastest.

    `weights` has the shape (configurations, 1 + continuous parents), with the intercept first, and `deviations` has
    the shape (configurations,).
    """

    weights: Array
    deviations: Array


class NoRegressions(Exception):
    """A distribution cannot be written as `Regressions`. The message says what it is instead."""


def regressions_of(cpd: CPD) -> Regressions:
    """Return the distribution of a continuous variable that is one number, or raise `NoRegressions`."""
    rows = _row_for_each_configuration(cpd)
    if (np.count_nonzero(rows.weights, axis=1) > 1).any():
        raise NoRegressions("a mixture")
    # A row may have further components, of weight 0.
    chosen = (np.arange(len(rows)), rows.weights.argmax(axis=1), 0)
    return Regressions(np.column_stack([rows.intercepts[chosen], rows.coefficients[chosen]]), rows.deviations[chosen])


def cpd_of(name: str, sizes: tuple[int, ...], regressions: Regressions, spans: Sequence[Span]) -> CPD:
    """Return the CPD that the language would make of rows which were written at `spans`, or raise SourceError."""
    weights, deviations = regressions

    def require(is_valid: Array | np.bool_, fault: str) -> None:
        if not is_valid.all():
            raise SourceError(spans[int(is_valid.argmin())], f"'{name}' has {fault}")

    require(np.isfinite(weights).all(axis=1), "an intercept or a coefficient that is not finite")
    require((abs(weights) <= LARGEST_REAL).all(axis=1), "an intercept or a coefficient over the limit of 1e150")
    require(np.isfinite(deviations) & (deviations >= 0), "a standard deviation that is negative or not finite")
    is_in_range = (deviations >= SMALLEST_DEVIATION) & (deviations <= LARGEST_REAL)
    require(is_in_range | (deviations == 0), "a standard deviation that is neither 0 nor between 1e-150 and 1e150")
    return cpd_of_regressions(sizes, regressions, Origin(spans))


def cpd_of_regressions(sizes: tuple[int, ...], regressions: Regressions, origin: Origin) -> CPD:
    """Return the CPD of valid regressions. A continuous parent has the size 0."""
    (weights, deviations), count = regressions, len(regressions.deviations)
    if all(sizes) and deviations.all():
        normals = GaussianMixture(np.ones((count, 1)), weights[:, None], deviations[:, None, None], origin=origin)
        return DensityCPD(sizes, np.arange(count), normals)
    rows = LinearGaussian.of_numbers(weights[:, 0], weights[:, 1:], deviations)
    return LinearGaussianCPD(sizes, np.arange(count), rows.with_origin(origin))


def _row_for_each_configuration(cpd: CPD) -> LinearGaussian:
    try:
        return cpd.linear(cpd.parents_in(np.arange(cpd.configurations)), cpd.configurations)
    except NotLinear:
        if cpd.is_hybrid:
            raise NoRegressions("not a normal with a linear mean and a constant variance") from None
        raise NoRegressions(f"{cpd.densities.rows.family_name}, not normal") from None
