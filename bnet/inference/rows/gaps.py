"""What the rows of a table lack of a hybrid network: their hidden continuous variables, in connected components."""

import functools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from bnet.arrays import Array
from bnet.cpds.deterministic import DeterministicCPD
from bnet.cpds.real_definitions import RealDefinitionCPD, ThresholdCPD
from bnet.cpds.statistics import equal_groups
from bnet.data.records import Records
from bnet.model.dag import Family, Model

_NO_LABEL = np.iinfo(np.int32).max


class Cluster(NamedTuple):
    """One component in each of some `rows`, which need not be the same in all.

    `names` has the continuous variables that are in any of them, parents first. `is_member` and `is_hidden`, of shape
    (names, rows), say where each is in the component, and where it is also without a value.
    """

    rows: Array
    names: Sequence[str]
    is_member: Array
    is_hidden: Array

    def among(self, chosen: Array) -> "Cluster":
        """Return the components at some positions."""
        is_member = self.is_member[:, chosen]
        kept = np.flatnonzero(is_member.any(axis=1))
        names = [self.names[position] for position in kept.tolist()]
        return Cluster(self.rows[chosen], names, is_member[kept], self.is_hidden[:, chosen][kept])


class Gaps:
    """The families that some records and a target depend on, and where each matters.

    The `wanted` variables are needed in every row, as the target is, but may have values in some.

    Attributes:
        records: The records, with each `let` filled in where it is needed and all its inputs are observed.
        needed: For each variable, the rows in which it is the target, is observed, or has such a descendant.
        derived: For each `let`, the rows in which it was filled in.
        hidden: For each continuous variable that is needed in some rows without a value, those rows.
    """

    def __init__(self, model: Model, records: Records, target: str | None = None, wanted: Sequence[str] = ()) -> None:
        self.model, self.records = model, records
        always = [
            *([target] if target else []),
            *wanted,
            *(p for name in records.matrices for p in model.families[name].parents),
        ]
        present = {name: rows for name in records.columns if (rows := records.present(name)).any()}
        self.families = model.ancestry([*always, *present])
        nowhere = np.zeros(records.count, bool)
        self.needed = dict.fromkeys(self.families, nowhere) | present | dict.fromkeys(always, ~nowhere)
        for name, family in reversed(self.families.items()):
            for parent in family.parents:
                self.needed[parent] = self.needed[parent] | self.needed[name]
        self.derived: dict[str, Array] = {}
        for name, family in self.families.items():
            is_asked_for = name == target and bool(model.states(name))
            if family.distribution.definition is not None and not is_asked_for:
                self._fill(name, family)
        self.continuous = [name for name in self.families if not model.states(name)]
        self.hidden = {name: rows for name in self.continuous if (rows := self.needed[name] & self.missing(name)).any()}

    def missing(self, name: str) -> Array:
        """Return a mask of the rows in which a variable has no value."""
        return ~self.records.present(name)

    def discrete_parents(self, name: str) -> list[str]:
        family = self.families[name]
        return [parent for parent, size in zip(family.parents, family.distribution.sizes, strict=True) if size]

    def has_hidden_part(self, name: str) -> Array:
        """Return a mask of the rows in which a variable is needed, and it or a continuous parent is hidden."""
        has_any = np.zeros(self.records.count, bool)
        for member in self._hidden_in_family(name):
            has_any |= self.hidden[member]
        return np.asarray(self.needed[name] & has_any)

    def clusters(self) -> Iterator[Cluster]:
        """Yield the components of all the rows, together where their first hidden variable is the same."""
        linked = {name: rows for name in self.continuous if (rows := self.has_hidden_part(name)).any()}
        if not linked:
            return
        names, labels = list(linked), self._labels(linked)
        is_hidden = np.array([self.hidden.get(name, np.zeros(self.records.count, bool)) for name in names])
        families, rows = np.nonzero(labels != _NO_LABEL)
        for entries in equal_groups(labels[families, rows]):
            own_families, own_rows = (
                _distinct(families[entries], len(names)),
                _distinct(rows[entries], self.records.count),
            )
            place = np.ix_(own_families, own_rows)
            is_member = labels[place] == labels[families[entries[0]], rows[entries[0]]]
            yield Cluster(own_rows, [names[each] for each in own_families], is_member, is_member & is_hidden[place])

    def _labels(self, linked: Mapping[str, Array]) -> Array:
        """Return the first hidden variable in each family's component, as (families, rows), by label propagation."""
        numbered = enumerate(self.hidden.items())
        of_hidden = {name: np.where(rows, np.int32(number), np.int32(_NO_LABEL)) for number, (name, rows) in numbered}
        of_families, order, has_changed = {}, list(linked), True
        while has_changed:
            has_changed = False
            for name in order:
                members = self._hidden_in_family(name)
                least = functools.reduce(np.minimum, (of_hidden[member] for member in members))
                least = of_families[name] = np.where(linked[name], least, _NO_LABEL)
                if len(members) == 1:
                    continue
                for member in members:
                    is_lowered = self.hidden[member] & (least < of_hidden[member])
                    if is_lowered.any():
                        of_hidden[member], has_changed = np.where(is_lowered, least, of_hidden[member]), True
            # Sweeps in both directions cross a long chain in a few rounds.
            order.reverse()
        return np.array([of_families[name] for name in linked])

    def _hidden_in_family(self, name: str) -> list[str]:
        return [each for each in (*self.families[name].parents, name) if each in self.hidden]

    def _fill(self, name: str, family: Family) -> None:
        records, cpd = self.records, family.distribution
        can_be_filled = self.needed[name] & self.missing(name)
        for parent in family.parents:
            can_be_filled = can_be_filled & records.present(parent)
        count = int(np.count_nonzero(can_be_filled))
        if count == 0:
            return
        inputs = [records.columns[parent][can_be_filled].reshape(count) for parent in family.parents]
        if isinstance(cpd, RealDefinitionCPD):
            values, column = cpd.linear(inputs, count).intercepts[:, 0], np.full((records.count, 1), np.nan)
        else:
            assert isinstance(cpd, DeterministicCPD | ThresholdCPD)
            values = cpd.states(inputs, count) if isinstance(cpd, ThresholdCPD) else cpd.results(inputs, count)
            column = np.full(records.count, -1, np.min_scalar_type(-len(self.model.states(name))))
        if name in records.columns:
            column[:] = records.columns[name]
        column[can_be_filled] = values
        self.derived[name] = can_be_filled
        self.records = replace(records, columns={**records.columns, name: column})


def pattern_keys(columns: Iterable[Array], count: int) -> Array:
    """Return a number for each of `count` rows, which two share if they agree in all these masks or states."""
    keys, bound = np.zeros(count, np.int64), 1
    for column in columns:
        low, size = int(column.min()), int(column.max()) - int(column.min()) + 1
        if size == 1:
            continue
        if bound * size > 2**62:
            keys, bound = np.unique(keys, return_inverse=True)[1], count
        keys, bound = keys * size + (column.astype(np.int64) - low), bound * size
    # NumPy sorts short integers by radix.
    return keys.astype(np.uint16) if bound <= 2**16 else keys


def _distinct(positions: Array, count: int) -> Array:
    return np.flatnonzero(np.bincount(positions, minlength=count))
