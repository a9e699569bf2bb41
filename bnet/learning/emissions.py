"""The expected statistics of continuous emissions, from the beliefs about a chain's states."""

from typing import cast

import numpy as np

from bnet.arrays import Array, safe_divisors
from bnet.cpds.base import DensityCPD
from bnet.cpds.covariances import variances_of
from bnet.cpds.gaussian import GaussianMixture
from bnet.cpds.statistics import Comoments, Statistic
from bnet.inference.temporal.chain import are_normals_for_kernels, shares_rows, uses_emission_kernels
from bnet.kernels.loading import imported

# For longer vectors, NumPy's matrix products are the quicker.
_MOST_DIMENSIONS_IN_KERNELS = 16
# Taking this share from a sum of squares costs it one digit.
_MOST_CANCELLED = 0.9


def density_statistics(cpd: DensityCPD, values: Array, beliefs: Array) -> Statistic:
    """Return the statistics of a CPD's rows, from values (steps, dimensions) and beliefs (steps, states)."""
    rows, is_short = cpd.rows, values.shape[1] <= _MOST_DIMENSIONS_IN_KERNELS
    if are_normals_for_kernels(rows) and is_short and not shares_rows(cpd) and uses_emission_kernels(beliefs.size):
        return rows.sufficient_part(_comoments(cpd, np.ascontiguousarray(values), np.ascontiguousarray(beliefs)))
    by_state = beliefs.T
    return rows.moments((row, values, by_state[cpd.row_of == row].sum(axis=0)) for row in set(cpd.row_of.tolist()))


def _comoments(cpd: DensityCPD, values: Array, beliefs: Array) -> Comoments:
    """Return the same for normals of which each state has its own, from products around their present means.

    If those are far from the new means, the products are taken again, as in the corrected two-pass algorithm.
    """
    weighted_products = imported("emission_scans").weighted_products
    centres = cast(GaussianMixture, cpd.rows).means[cpd.row_of, 0]
    sums = weighted_products(values, beliefs, centres)
    counts = sums[:, 0, 0]
    divisors = safe_divisors(counts)[:, None]
    offsets, squares = sums[:, 1:, 0], variances_of(sums)[:, 1:]
    if not (offsets / divisors * offsets <= _MOST_CANCELLED * squares).all():
        centres = beliefs.T @ values / divisors
        sums = weighted_products(values, beliefs, centres)
    corrections, identity = sums[:, 1:, 0] / divisors, np.eye(values.shape[1], dtype=bool)
    lower = sums[:, 1:, 1:]
    products = np.where(identity, lower, lower + lower.swapaxes(1, 2)) - corrections[:, :, None] * sums[:, None, 1:, 0]
    statistics, normals = Comoments.empty(len(cpd.rows), 1, values.shape[1]), (cpd.row_of, 0)
    statistics.counts[normals], statistics.means[normals] = counts, centres + corrections
    # Rounding may leave a constant number with a sum of squares below 0.
    statistics.products[normals] = np.where(identity, np.maximum(products, 0), products)
    return statistics
