"""Parameters that are learned as one: where EM starts for them, and what their M-step makes of statistics."""

import copy
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from bnet.arrays import Array
from bnet.cpds.covariances import cholesky_factors
from bnet.cpds.gaussian import GaussianMixture
from bnet.cpds.multivariate import CorrelatedMixture
from bnet.cpds.parameters import Learnable, Origin, Parameters, learning_of
from bnet.cpds.statistics import Comoments, Moments, Statistic, by_dimension, rounded_counts
from bnet.learning.statistics import Statistics

# Values whose variance is under this share of the floor are one value, but for rounding.
_NO_SPREAD = 1e-6
# Fewer cases than this, all within the floor, are a coincidence and not a narrow cluster.
_FEWEST_IN_A_CLUSTER = 2.5
# A variance under this share of the floor is changed by enough to matter.
_WIDENED = 0.9


class Collapse(NamedTuple):
    """A normal that has shrunk onto one value in some dimension, and the number of cases that it accounts for."""

    row: int
    component: int
    dimension: int
    value: float
    cases: float


@dataclass(frozen=True, eq=False)
class TiedParameters:
    """The `members` are alike and learn as one, as the tables of a component's instances do. Often there is just one.

    `rows` is a mask of the rows that are learned. Any of them that the data never reach stays as it is.
    """

    # The family that they belong to, for messages.
    name: str
    members: Sequence[Learnable]
    rows: Array
    # Pseudo-counts, which are added to the statistics of the data.
    prior: Statistic
    # Numbers from before, which EM starts from so that latent states keep their meaning.
    previous: Learnable | None = None
    # The variance of each number of a vector that is constant in the data, and 0 for those that vary.
    constant_floor: Array | None = None

    @property
    def original(self) -> Learnable:
        """The numbers as they are before learning, where unknown rows have stand-ins."""
        return self.members[0]

    def gather(self, statistics: Statistics[Parameters]) -> Statistic:
        """Return the sum of the statistics of all the members."""
        of_members = (statistics[member] for member in self.members if member in statistics)
        return sum(of_members, self.original.empty_statistics())

    def m_step(self, seen: Statistic) -> Learnable:
        """Return the numbers that are likeliest after the prior and these statistics, with what each row is worth."""
        return self.with_worth(self.likeliest(seen), seen)

    def likeliest(
        self, seen: Statistic, variance_floor: float | Array = 0, overall_floor: Array | None = None
    ) -> Learnable:
        """Return those numbers alone, which is all that the next iteration of EM needs.

        `overall_floor` is the variance floor of the whole variable, for a density that sees only some of its values.
        """
        total = seen + self.prior if self._has_prior else seen
        if self.constant_floor is not None:
            overall_floor = np.maximum(self.constant_floor, 0 if overall_floor is None else overall_floor)
        if overall_floor is not None and isinstance(total, Moments):
            total = total.with_variances_at_least(overall_floor)
        elif overall_floor is not None:
            variance_floor = np.maximum(variance_floor, overall_floor)
        # A density has no uniform to fall back on, so a row with neither cases nor earlier numbers takes all the cases.
        pooling = self.previous is None
        with learning_of(self.name):
            fitted = self.original.maximise(total, self.rows, pooling=pooling, variance_floor=variance_floor)
        # Some families copy the origin, which would leave the rows marked as unknown for the next E-step.
        return fitted.with_origin(Origin()) if fitted.origin.unknown else fitted

    def with_worth(self, fitted: Learnable, seen: Statistic) -> Learnable:
        """Return fitted numbers with their origin, which says how many cases each row has come from."""
        return fitted.with_origin(self._origin(self.original.sample_sizes(seen + self.prior)))

    def log_prior(self, numbers: Learnable) -> float:
        """Return the log-likelihood of the pseudo-counts under some numbers, up to a constant."""
        return numbers.log_prior(self.prior) if self._has_prior else 0.0

    def replacements(self, fitted: Learnable, *, exact: bool) -> dict[Parameters, Parameters]:
        """Return what each member becomes. Each gets its own object, so that it has statistics of its own.

        The rows that are not learned keep each member's own numbers and, if `exact`, its fractions.
        """
        common = fitted.with_exact_rows(self.original, self.rows) if exact else fitted
        new: dict[Parameters, Parameters] = {member: copy.copy(common) for member in self.members[1:]}
        new[self.original] = common
        for member in self._with_other_fixed_rows:
            origin = replace(fitted.origin, inexact=member.origin.inexact)
            new[member] = fitted.with_exact_rows(member, self.rows).with_origin(origin)
        return new

    def collapses(self, seen: Statistic, overall_floor: Array | None = None) -> list[Collapse]:
        """Return the normals to which these statistics leave no width, although their variable is not constant."""
        if not isinstance(self.original, GaussianMixture):
            return []
        total = by_dimension(seen + self.prior)
        floor = total.variance_floor if overall_floor is None else overall_floor
        is_few = total.counts[..., None] < _FEWEST_IN_A_CLUSTER
        is_narrow = total.variances < np.where(is_few, floor, _NO_SPREAD * floor)
        has_collapsed = is_narrow.any(axis=2) & (total.counts > 0) & self.rows[:, None]
        collapses = []
        for row, component in np.argwhere(has_collapsed).tolist():
            dimension = int(is_narrow[row, component].argmax())
            value, cases = float(total.means[row, component, dimension]), float(total.counts[row, component])
            collapses.append(Collapse(row, component, dimension, value, cases))
        return collapses

    def widened(self, seen: Statistic, fitted: Learnable) -> Iterator[tuple[int, float, float]]:
        """Yield each row in which the floor has widened a narrow cluster, with its own deviation and the fitted one."""
        if not isinstance(self.original, GaussianMixture):
            return
        total, kept = seen + self.prior, by_dimension(fitted.pseudo_counts(np.ones(len(fitted)))).variances
        if isinstance(fitted, CorrelatedMixture):
            yield from _widened_combinations(total, fitted, self.rows)
        total = by_dimension(total)
        is_cluster = (total.counts >= _FEWEST_IN_A_CLUSTER) & self.rows[:, None]
        is_widened = (_NO_SPREAD * kept <= total.variances) & (total.variances < _WIDENED * kept)
        for place in map(tuple, np.argwhere(is_widened & is_cluster[..., None]).tolist()):
            yield place[0], math.sqrt(total.variances[place]), math.sqrt(kept[place])

    def needs_random_start(self, seen: Statistic) -> bool:
        """Return whether even the first run of EM has to start at random."""
        return self.previous is None and (self.original.has_latent_components or not self._has_cases(seen))

    def start(
        self, seen: Statistic, overall: Moments | None, rng: "np.random.Generator", *, is_first: bool
    ) -> Learnable:
        """Return where a run of EM starts: at the earlier numbers, or else at what the complete cases say.

        Where there are no such cases, and on a restart, the start is random, since EM never leaves a symmetry.
        """
        if is_first and self.previous is not None:
            return self.original.resumed(self.previous, self.rows)
        at_random = not (is_first and self._has_cases(seen))
        with learning_of(self.name):
            return self.original.initialise(seen + self.prior, self.rows, overall, rng, at_random=at_random)

    @cached_property
    def _with_other_fixed_rows(self) -> set[Learnable]:
        """The members whose fixed rows are not the original's, as when instances have other arguments."""
        if len(self.members) == 1 or self.rows.all():
            return set()
        fixed = np.flatnonzero(~self.rows)
        numbers = {member: member.take(fixed).arrays.values() for member in self.members}
        return {each for each, own in numbers.items() if not all(map(np.array_equal, own, numbers[self.original]))}

    @cached_property
    def _has_prior(self) -> bool:
        return self._has_cases(self.prior)

    def _has_cases(self, seen: Statistic) -> bool:
        return bool(self.original.sample_sizes(seen).any())

    def _origin(self, sample_sizes: Array) -> Origin:
        old = self.original.origin
        stated = stated_sample_sizes(self.original)
        # A curve is saved as its coefficients, so its rows get neither a text nor a worth of their own.
        rows = self.rows & ~self.original.is_on_curve
        sizes = np.where(rows, rounded_counts(sample_sizes), stated)
        if not rows.any():
            return replace(old, unknown=())
        if rows.all():
            return replace(old, unknown=(), fitted=range(len(sizes)), equivalent_sample_size=sizes)
        fitted = sorted({*old.fitted, *np.flatnonzero(rows).tolist()})
        return replace(old, unknown=(), fitted=fitted, equivalent_sample_size=sizes)


def _widened_combinations(
    total: Comoments, fitted: CorrelatedMixture, rows: Array
) -> Iterator[tuple[int, float, float]]:
    """Yield as `widened` does, for a combination of a vector's numbers that hardly varies, as if they are collinear."""
    for row, component in np.argwhere(fitted.is_full & (total.counts > 0) & rows[:, None]).tolist():
        own, kept = total.products[row, component] / total.counts[row, component], fitted.covariances[row, component]
        _, whitening = cholesky_factors(kept)
        shares, directions = np.linalg.eigh(whitening @ own @ whitening.T)
        if shares[0] < _WIDENED:
            deviation = 1 / float(np.linalg.norm(directions[:, 0] @ whitening))
            yield row, deviation * math.sqrt(shares[0]) if shares[0] > _NO_SPREAD else 0.0, deviation


def stated_sample_sizes(parameters: Parameters) -> Array:
    """Return how many cases each row is said to be worth, or NaN where that is not said."""
    sizes, stated = np.full(len(parameters), np.nan), parameters.origin.equivalent_sample_size
    if stated is not None:
        sizes[: len(stated)] = stated
    return sizes
