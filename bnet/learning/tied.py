"""A block whose rows are being learned: where EM starts, and what statistics make of it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property

import numpy as np

from bnet.arrays import Array
from bnet.learning.statistics import Moments, Statistic
from bnet.model.blocks import Parameters
from bnet.model.densities import GaussianMixture, Poisson
from bnet.model.tables import CategoricalRows, Origin

# No variance falls below this share of its variable's variance over all the data.
VARIANCE_FLOOR = 1e-9
_NEGLIGIBLE_SHARE = 1e-200


@dataclass(frozen=True, eq=False)
class TiedParameters:
    """`blocks` are alike, and learn as one: the instances of a component share their text.

    A row that the data never reach stays as it is in them. `prior` is a statistic that is added to the data's.
    """

    name: str
    blocks: Sequence[Parameters]
    rows: Array
    prior: Statistic
    # Numbers from before, which EM starts from so that hidden states keep their meaning.
    previous: Parameters | None = None

    @cached_property
    def template(self) -> Parameters:
        return self.blocks[0]

    def m_step(self, seen: Statistic, variance_floor: float | Array = 0) -> Parameters:
        """The numbers that are likeliest after these statistics."""
        template, total = self.template, seen + self.prior
        if isinstance(template, CategoricalRows):
            counts = _tidy(total)
            worth = counts.sum(axis=1)
            counts[counts < _NEGLIGIBLE_SHARE * worth[:, None]] = 0
            return CategoricalRows(
                np.where((self.rows & (worth > 0))[:, None], counts, template.floats), self._origin(worth)
            )
        worth, whole = total.counts.sum(axis=1), total.pooled((0, 1))
        # A density has no uniform to fall back on, so an unknown row that the data never reach takes them all.
        is_filled = (worth == 0) & self.rows & (self.previous is None) & (whole.counts.item() > 0)
        is_seen = (total.counts > 0) & self.rows[:, None]

        def chosen(seen: Array, pooled: Array, old: Array) -> Array:
            return np.where(is_seen[..., None], seen, np.where(is_filled[:, None, None], pooled, old))

        if isinstance(template, Poisson):
            rates = chosen(total.means, whole.means, template.rates[:, None, None])
            return Poisson(rates[:, 0, 0], self._origin(worth))
        is_constant = whole.variances <= (1e-15 * whole.means) ** 2
        floor = np.where(is_constant, 1, np.maximum(VARIANCE_FLOOR * whole.variances, variance_floor)).clip(1e-290)
        spreads = (np.sqrt(np.maximum(moments.variances, floor)) for moments in (total, whole))
        shares = total.counts / np.where(worth, worth, 1)[:, None]
        shares[shares < _NEGLIGIBLE_SHARE] = 0
        return GaussianMixture(
            np.where(is_seen.any(axis=1, keepdims=True), shares, template.weights),
            chosen(total.means, whole.means, template.means),
            chosen(next(spreads), next(spreads), template.deviations),
            self._origin(worth),
        )

    def needs_random_start(self, seen: Statistic) -> bool:
        """Whether even the first run of EM has to start at random."""
        is_mixture = isinstance(self.template, GaussianMixture) and self.template.weights.shape[1] > 1
        total = seen if isinstance(self.template, CategoricalRows) else seen.counts
        return self.previous is None and (is_mixture or not total.any())

    def start(
        self, seen: Statistic, scale: Moments | None, rng: "np.random.Generator", *, is_first: bool
    ) -> Parameters:
        """From the complete cases. Where there are none, or on a restart, at random: EM never leaves a symmetry."""
        template, total = self.template, seen + self.prior
        if isinstance(template, CategoricalRows):
            if is_first and isinstance(self.previous, CategoricalRows):
                numbers = self.previous.floats + 0.01 * template.floats * (self.previous is not template)
            else:
                noise = 1 if is_first and seen.any() else rng.gamma(2, size=total.shape)
                numbers = (total + 1) * noise * (template.floats > 0)
            return CategoricalRows(np.where(self.rows[:, None], numbers, template.floats))
        if is_first and self.previous is not None:
            return replace(self.previous, origin=Origin())
        own, whole = total.pooled(1), total.pooled((0, 1)) if scale is None else scale
        is_known = own.counts[..., None] > 1
        means, variances = (
            np.where(is_known, own.means, whole.means),
            np.where(is_known, own.variances, whole.variances),
        )
        is_random, rows = ~is_known | (not is_first), self.rows[:, None, None]
        if isinstance(template, Poisson):
            rates = (means + 0.01) * np.where(is_random, rng.gamma(4, 1 / 4, means.shape), 1)
            return Poisson(np.where(self.rows, rates[:, 0, 0], template.rates))
        spread = np.sqrt(np.where(variances > 0, variances, np.where(whole.variances > 0, whole.variances, 1)))
        is_random |= (np.count_nonzero(template.weights, axis=1) > 1)[:, None, None]
        means = means + is_random * spread * rng.normal(size=template.means.shape)
        return GaussianMixture(
            template.weights, np.where(rows, means, template.means), np.where(rows, spread, template.deviations)
        )

    def log_prior(self, block: Parameters) -> float:
        """What the prior adds to the quantity that EM raises."""
        prior = self.prior
        if isinstance(block, CategoricalRows):
            return _weighted_logs(prior, block.floats)
        if isinstance(block, Poisson):
            return _weighted_logs(prior.counts[:, 0] * prior.means[:, 0, 0], block.rates) - float(
                prior.counts[:, 0] @ block.rates
            )
        squares = prior.squares + prior.counts[..., None] * (prior.means - block.means) ** 2
        spread = prior.counts[..., None] * np.log(block.deviations) + squares / block.deviations**2 / 2
        return _weighted_logs(prior.counts, block.weights) - float(spread.sum())

    def finished(self, block: Parameters) -> Parameters:
        """With the exact fractions of the rows that were not learned."""
        if not (isinstance(block, CategoricalRows) and isinstance(self.template, CategoricalRows)) or self.rows.all():
            return block
        written = self.template.fractions.copy()
        for row in np.flatnonzero(self.rows):
            is_counted = (block.written[row] == block.written[row].round(2)).all()
            written[row] = [Fraction(repr(x)) for x in (block.written if is_counted else block.floats)[row].tolist()]
        return CategoricalRows(written, block.origin)

    def nothing(self) -> Statistic:
        return (
            np.zeros(self.template.written.shape)
            if isinstance(self.template, CategoricalRows)
            else Moments.empty(self.template)
        )

    def _origin(self, worth: Array) -> Origin:
        old = self.template.origin
        before = np.nan if old.worth is None else np.resize(old.worth, len(worth))
        fitted = range(len(worth)) if self.rows.all() else sorted({*old.fitted, *np.flatnonzero(self.rows).tolist()})
        return replace(old, unknown=(), fitted=fitted, worth=np.where(self.rows, _tidy(worth), before))


def remembered(block: Parameters) -> Statistic:
    """The statistics that a block's rows stand for, by what they are worth."""
    worth = np.zeros(len(block))
    if block.origin.worth is not None:
        worth[: len(block.origin.worth)] = np.nan_to_num(block.origin.worth)
    if isinstance(block, CategoricalRows):
        return block.floats * worth[:, None]
    if isinstance(block, Poisson):
        return Moments(worth[:, None], block.rates[:, None, None], np.zeros((len(block), 1, 1)))
    counts = worth[:, None] * block.weights
    return Moments(counts, block.means, counts[..., None] * block.deviations**2)


def _tidy(counts: Array) -> Array:
    """Sums that are round but for the errors of floats become round, so that they print as fractions."""
    rounded = counts.round(2)
    return np.where(abs(counts - rounded) < 1e-12 * counts, rounded, counts)


def _weighted_logs(weights: Array, values: Array) -> float:
    used = (weights > 0) & (values > 0)
    return float(weights[used] @ np.log(values[used]))
