"""The posteriors of missing continuous values in the rows of a table, each of which is a mixture of normals."""

import math
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from bnet.arrays import Array
from bnet.cpds.special import log_normal_below
from bnet.inference.hybrid.components import Group
from bnet.inference.hybrid.normals import mixture_quantiles
from bnet.inference.rows.components import Part
from bnet.inference.rows.hybrid import RowReduction

# A value agrees with a normal that has no variance if it is off by no more than this share of its size.
_AGREEMENT = 1e-9


class Mixtures(NamedTuple):
    """The posterior of one dimension of a variable in some rows. The other arrays have the shape (rows, components)."""

    rows: Array
    dimension: int
    weights: Array
    means: Array
    variances: Array

    def moments(self) -> tuple[Array, Array]:
        """Return the mean and the standard deviation of each."""
        # Measured from the likeliest component, equal means give exactly that mean.
        anchors = np.take_along_axis(self.means, self.weights.argmax(axis=1, keepdims=True), axis=1)
        offsets = np.where(self.weights > 0, self.means - anchors, 0)
        shifts = (self.weights * offsets).sum(axis=1, keepdims=True)
        deviations = np.sqrt((self.weights * (self.variances + (offsets - shifts) ** 2)).sum(axis=1))
        return (anchors + shifts)[:, 0], deviations

    def quantiles(self, level: float) -> Array:
        """Return the quantile of each at a level."""
        return mixture_quantiles(self.weights, self.means, np.sqrt(self.variances), level)

    def log_tails(self, values: Array) -> Array:
        """Return the log-probability that a draw lies as many deviations from its own component's mean as each value.

        For one normal that is the two-sided p-value. Unlike a mixture's tails, it is small between far modes too.
        """
        distances = abs(values[:, None] - self.means)
        has_variance = self.variances > 0
        agrees = distances <= _AGREEMENT * (abs(values[:, None]) + abs(self.means))
        with np.errstate(divide="ignore", over="ignore"):
            scores = distances / np.sqrt(np.where(has_variance, self.variances, 1))
            of_normals = math.log(2) + log_normal_below(-scores.ravel()).reshape(scores.shape)
            of_components = np.where(has_variance, of_normals, np.where(agrees, 0, -np.inf))
            return np.asarray(np.logaddexp.reduce(np.log(self.weights) + of_components, axis=1))


class RowMixtures:
    """Solves a reduction for some continuous variables. `groups` has, for each, some variables of which it is the last.

    A variable that some rows observe needs its whole family as its group, so that part of the group is always hidden.

    Attributes:
        logs: The log-likelihood of each row, which means nothing where the reduction `is_inexact`.
    """

    def __init__(self, reduction: RowReduction, groups: Mapping[str, Group]) -> None:
        self._reduction, self._groups = reduction, groups
        reduction.solve(groups, leaves_out_inexact=True)
        parts = (each for each in reduction.factors if isinstance(each, Part))
        self._parts = [part for part in parts if not groups.keys().isdisjoint(part.names)]
        pieces = reduction.evaluations(counting=any(part.switches for part in self._parts))
        self.logs = np.concatenate([piece.logs[:, 0] for piece in pieces])

    def of(self, name: str) -> Iterator[Mixtures]:
        """Yield a variable's posteriors in the rows that lack it, but for those that are impossible or inexact."""
        reduction, gaps, group = self._reduction, self._reduction.gaps, self._groups[name]
        is_answered = (self.logs > -np.inf) & ~reduction.is_inexact
        if name in gaps.derived:
            rows = np.flatnonzero(gaps.derived[name] & is_answered)
            values = gaps.records.columns[name][rows]
            yield Mixtures(rows, 0, np.ones(values.shape), values, np.zeros(values.shape))
        for part in self._parts:
            if name not in part.names:
                continue
            members, places, means, covariances = part.moments(name, group)
            weights = (reduction.posterior(part)[..., None] * part.shares).reshape(len(part.rows), -1)[members]
            variances = np.broadcast_to(covariances.diagonal(axis1=2, axis2=3), means.shape)
            rows = part.rows[members]
            chosen = np.flatnonzero(is_answered[rows] & gaps.missing(name)[rows] & weights.any(axis=1))
            if not len(chosen):
                continue
            weights = weights[chosen] / weights[chosen].sum(axis=1, keepdims=True)
            places = np.broadcast_to(places, (len(members), places.shape[1]))[chosen]
            for dimension in range(max(gaps.model.variable(name).dimensions, 1)):
                own = chosen, slice(None), (places == len(group) - 1 + dimension).argmax(axis=1)
                yield Mixtures(rows[chosen], dimension, weights, means[own], variances[own])
