"""Normal distributions over intervals, and the quantiles of their mixtures. A deviation of 0 is a single value."""

import functools
import math
from collections.abc import Callable
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from bnet.arrays import Array
from bnet.cpds.decimals import LOWEST_LOG

# Where a density has fallen by so much in its logarithm, all that lies beyond is less than a rounding error.
_NEGLIGIBLE_FALL = 42
_NODES = 64
_INTERVALS_AT_ONCE = 2**12
_ALL_BUT_THE_SIGN = np.int64(2**63 - 1)
_erfc = np.frompyfunc(math.erfc, 1, 1)


class Truncated(NamedTuple):
    """The logarithm of the probability of some intervals, and the mean and the variance within each."""

    log_probabilities: Array
    means: Array
    variances: Array


def truncated(means: Array, deviations: Array, lows: Array | float, highs: Array | float) -> Truncated:
    """Return normals within open intervals. The arguments broadcast, and a bound may be infinite.

    Gauss-Legendre quadrature keeps the digits that a difference of two tails would lose, however narrow or far out the
    interval is.
    """
    arrays = np.broadcast_arrays(means, deviations, lows, highs)
    flat = np.array(arrays, float).reshape(4, -1)
    starts = range(0, max(flat.shape[1], 1), _INTERVALS_AT_ONCE)
    parts = [_integrated(*flat[:, first : first + _INTERVALS_AT_ONCE]) for first in starts]
    return Truncated(*np.concatenate(parts, axis=1).reshape(3, *arrays[0].shape))


def _integrated(means: Array, deviations: Array, lows: Array, highs: Array) -> Array:
    """Return the three arrays of `Truncated` as one, from arguments of the shape (intervals,)."""
    varies = (deviations > 0) & (lows < highs)
    scales = np.where(varies, deviations, 1)
    nodes, weights = _quadrature()
    with np.errstate(all="ignore"):
        # Distances are in deviations, from the point of the interval at which the density is highest.
        modes = means.clip(lows, highs)
        offsets = ((modes - means) / scales).clip(-1e150, 1e150)
        reach = 2 * _NEGLIGIBLE_FALL / (np.sqrt(offsets**2 + 2 * _NEGLIGIBLE_FALL) + abs(offsets))
        starts, ends = np.maximum((lows - modes) / scales, -reach), np.minimum((highs - modes) / scales, reach)
        half_widths = (ends - starts) / 2
        steps = ((starts + ends) / 2)[:, None] + half_widths[:, None] * nodes
        masses = weights * np.exp(-steps * (offsets[:, None] + steps / 2))
        totals = masses.sum(axis=1)
        logs = np.maximum(np.log(totals * half_widths / math.sqrt(math.tau)) - offsets**2 / 2, LOWEST_LOG)
        shifts = (masses * steps).sum(axis=1) / totals
        spreads = (masses * (steps - shifts[:, None]) ** 2).sum(axis=1) / totals
    of_single_values = np.where((lows < means) & (means < highs), 0, -np.inf)
    if_varying = [np.minimum(logs, 0), modes + scales * shifts, scales**2 * spreads]
    return np.where(varies, if_varying, [of_single_values, modes, np.zeros(len(means))])


@functools.cache
def _quadrature() -> tuple[Array, Array]:
    nodes, weights = np.polynomial.legendre.leggauss(_NODES)
    return nodes, weights


def excess_below(weights: Array, means: Array, deviations: Array, values: Array, levels: Array | float) -> Array:
    """Return P(X <= value) - level for mixtures. The first three arrays have a last axis of components.

    Each component adds its nearer tail, so the sign is right even between modes that lie far apart.
    """
    distances = values[..., None] - means
    is_past = distances >= 0
    with np.errstate(all="ignore"):
        standardised = np.where(deviations > 0, abs(distances) / deviations, np.inf)
    tails = weights * np.asarray(_erfc(standardised / math.sqrt(2)), float) / 2
    past, ahead = np.where(is_past, weights, 0).sum(axis=-1), np.where(is_past, 0, weights).sum(axis=-1)
    whole = np.where(np.less(levels, 0.5), past - levels, (1 - levels) - ahead)
    return np.asarray(whole + np.where(is_past, -tails, tails).sum(axis=-1))


def mixture_quantiles(weights: Array, means: Array, deviations: Array, levels: Array | float) -> Array:
    """Return the least value that each mixture reaches with its level, from arrays of shape (mixtures, components)."""
    levels = np.broadcast_to(levels, len(means))
    distinct, places = np.unique(levels, return_inverse=True)
    standard = np.array([_standard_quantile(level) for level in distinct.tolist()])[places, None]
    with np.errstate(invalid="ignore"):
        of_components = np.where(deviations > 0, means + deviations * standard, means)
    lows = of_components.min(axis=1, where=weights > 0, initial=np.inf)
    highs = of_components.max(axis=1, where=weights > 0, initial=-np.inf)

    def is_reached(cases: Array, values: Array) -> Array:
        return excess_below(weights[cases], means[cases], deviations[cases], values, levels[cases]) >= 0

    return least_reaching(is_reached, np.where(levels == 1, highs, lows), np.where(levels == 0, lows, highs))


def _standard_quantile(level: float) -> float:
    if level in (0, 1):
        return math.inf if level else -math.inf
    return NormalDist().inv_cdf(level)


def least_reaching(is_reached: Callable[[Array, Array], Array], lows: Array, highs: Array) -> Array:
    """Return the least float between each pair of bounds at which a monotone condition holds, by bisection.

    `is_reached` takes the positions of some cases and a value for each. The floats are halved by their rank, and not by
    their size, so 64 steps serve any scale.
    """
    low_ranks, high_ranks = (_mirrored(bounds.astype(float).view(np.int64)) for bounds in (lows, highs))
    while len(cases := np.flatnonzero(low_ranks < high_ranks)):
        low, high = low_ranks[cases], high_ranks[cases]
        middle = (low >> 1) + (high >> 1) + (low & high & 1)
        holds = is_reached(cases, _mirrored(middle).view(float))
        low_ranks[cases], high_ranks[cases] = np.where(holds, low, middle + 1), np.where(holds, middle, high)
    return np.asarray(_mirrored(high_ranks).view(float) + 0.0)


def _mirrored(bits: Array) -> Array:
    """Return the ranks of floats from their bits, or the reverse. The bits of negative floats count backwards."""
    return np.where(bits < 0, bits ^ _ALL_BUT_THE_SIGN, bits)
