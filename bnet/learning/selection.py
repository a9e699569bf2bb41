"""Which numbers of a model are to be learned."""

import math
from collections.abc import Collection, Hashable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from bnet.arrays import Array
from bnet.errors import ModelError, QueryError, TooLarge
from bnet.learning.priors import Prior
from bnet.learning.statistics import Moments
from bnet.learning.tied import TiedParameters, remembered
from bnet.model.blocks import CPD, Parameters, blocks_of, is_unlearned, taken, with_parameters
from bnet.model.dag import Family, Model
from bnet.model.densities import DensityCPD, GaussianMixture
from bnet.model.gates import DeterministicCPD
from bnet.model.noisy import NoisyMaxCPD
from bnet.model.tables import CategoricalRows, Origin, TabularCPD, UnknownCPD
from bnet.notation import listing, number_text
from bnet.variables import Variable

MAX_LEARNED_ENTRIES = 5_000_000


class Selection:
    """`model` has a block for everything that is learned, and `parts` say which rows.

    A table with `?` rows learns those. Any other gets a row for each combination of its parents' states, unless
    it is being updated. With `keeping_zeros`, such a table also keeps what it rules out, and its unreached rows.
    """

    def __init__(
        self,
        model: Model,
        only: Sequence[str] | None,
        prior: Prior,
        *,
        update: bool = False,
        keeping_zeros: bool = False,
    ) -> None:
        self._prior, self._update, self._keeping_zeros = prior, update, keeping_zeros
        for name in prior.alpha if isinstance(prior.alpha, Mapping) else ():
            model.declared_name(name)
        self.names = self._chosen(model, only)
        self._previous: dict[Parameters, Parameters] = {}
        families = dict(model.families)
        alike: dict[Hashable, list[str]] = {}
        for name in self.names:
            family, variable = families[name], model.variables[model.declared_name(name)]
            families[name] = replace(family, distribution=self._opened(name, family, variable))
            alike.setdefault((family.body or name, len(family.joint_with) and len(family.parents)), []).append(name)
        self.model = replace(model, families=families)
        self.shared = [names for names in alike.values() if len(names) > 1]
        self.parts = [part for names in alike.values() for part in self._parts(names)]

    def _chosen(self, model: Model, only: Sequence[str] | None) -> list[str]:
        names = [
            name for name, family in model.families.items() if not isinstance(family.distribution, DeterministicCPD)
        ]
        if self._update:
            names = [name for name in names if name in model.unlearned or _has_worth(model.families[name])]
        if only is None:
            chosen = set(names if self._update else model.unlearned or names)
        else:
            chosen = {name for name in names if name in only or model.declared_name(name) in only}
            for name in only:
                if name not in chosen and model.declared_name(name) not in map(model.declared_name, chosen):
                    reason = "no row of it says what it is worth" if self._update else "it is defined by an event"
                    raise QueryError(f"cannot learn '{name}': {reason}")
        if not chosen:
            raise QueryError("there is nothing to learn" + ": no row says what it is worth" * self._update)
        # A joint table, or a component's, is one text for several variables.
        texts = {model.families[name].body for name in chosen} - {None}
        return [name for name in names if name in chosen or model.families[name].body in texts]

    def _opened(self, name: str, family: Family, variable: Variable) -> CPD:
        old = family.distribution
        if isinstance(old, NoisyMaxCPD) or (not isinstance(old, UnknownCPD) and (self._update or is_unlearned(old))):
            is_fresh = not (self._update or is_unlearned(old))
            return with_parameters(
                old, {block: self._cleared(block, len(block) - 1) for block in blocks_of(old) if is_fresh}
            )
        assert isinstance(old, TabularCPD | DensityCPD | UnknownCPD)
        cases = math.prod(old.sizes)
        if (entries := cases * (len(variable.states) or 2 * variable.dimensions or 2)) > MAX_LEARNED_ENTRIES:
            raise TooLarge(
                f"the table of '{name}' would have {number_text(entries)} entries, over the limit of "
                f"{MAX_LEARNED_ENTRIES:,}; give it fewer parents, rows with '*', or a noisy_or"
            )
        origin = Origin([family.span] * cases, unknown=range(cases))
        block: Parameters
        if isinstance(old, UnknownCPD):
            block = (
                CategoricalRows(np.ones((cases, len(variable.states))))
                if variable.states
                else GaussianMixture.standard(cases, 1, variable.dimensions)
            )
            block = replace(block, origin=origin)
        else:
            block = self._cleared(replace(taken(old.rows, old.row_of), origin=origin), cases)
        return (TabularCPD if variable.states else DensityCPD)(old.sizes, np.arange(cases), block)  # type: ignore[arg-type]

    def _cleared(self, block: Parameters, count: int) -> Parameters:
        new = cleared(block, count, keeping_zeros=self._keeping_zeros)
        self._previous[new] = new if self._keeping_zeros else block
        return new

    def _parts(self, names: Sequence[str]) -> list[TiedParameters]:
        model, variable = self.model, self.model.variables[self.model.declared_name(names[0])]
        families = [model.families[name] for name in names]
        if len({tuple(model.variables[model.declared_name(p)].states for p in each.parents) for each in families}) > 1:
            raise ModelError(f"{listing(names)} share one table, so their parents must have the same states")
        parts, table = [], families[0].distribution
        for blocks in zip(*(blocks_of(family.distribution) for family in families), strict=True):
            row_of = table.row_of if isinstance(table, TabularCPD | DensityCPD) else np.arange(len(blocks[0]))
            is_updated = self._update and not blocks[0].origin.unknown
            previous = self._previous.get(blocks[0], blocks[0] if is_updated else None)
            part = block_part(names[0], variable, blocks, row_of, self._prior, self._update, previous)
            parts += [part] if part else []
        return parts


def cleared(block: Parameters, count: int, *, keeping_zeros: bool) -> Parameters:
    """With its first rows unknown."""
    new = replace(block, origin=replace(block.origin, unknown=range(count), worth=None))
    if isinstance(new, CategoricalRows) and not keeping_zeros:
        return CategoricalRows(np.where(np.arange(len(new))[:, None] < count, 1.0, new.floats), new.origin)
    return new


def block_part(
    name: str,
    variable: Variable,
    blocks: Sequence[Parameters],
    row_of: Array,
    prior: Prior,
    update: bool,
    previous: Parameters | None,
) -> TiedParameters | None:
    """It learns the unknown rows and, in an update, those with a worth. There may be none."""
    block, rows = blocks[0], _mask(blocks[0].origin.unknown, len(blocks[0]))
    if update and block.origin.worth is not None:
        rows[np.flatnonzero(block.origin.worth >= 0)] = True
    if isinstance(block, CategoricalRows):
        added = prior.counts(variable, np.bincount(row_of, minlength=len(block)) / len(row_of))
        added = added * (block.floats > 0) * rows[:, None] + (remembered(block) if update else 0)
    else:
        added = remembered(block) if update else Moments.empty(block)  # type: ignore[assignment]
    return TiedParameters(name, blocks, rows, added, previous) if rows.any() else None


def _mask(rows: Collection[int], count: int) -> Array:
    mask = np.zeros(count, bool)
    mask[slice(len(rows)) if isinstance(rows, range) else list(rows)] = True
    return mask


def _has_worth(family: Family) -> bool:
    return any(block.origin.worth is not None for block in blocks_of(family.distribution))
