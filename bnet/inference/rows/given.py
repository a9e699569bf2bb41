"""What is known of one component in rows that lack the same variables, whatever the states of the others."""

import math
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress

import numpy as np

from bnet.arrays import Array
from bnet.cpds.base import ParentValues
from bnet.cpds.hybrid import HybridCPD
from bnet.cpds.linear_gaussian import LinearGaussian
from bnet.inference.hybrid.given import Given, Normals
from bnet.inference.limits import NotExact
from bnet.inference.rows.gaps import Gaps

# A formula is evaluated once for all rows if it has no more configurations than this.
_MOST_CONFIGURATIONS = 2**16


class LinearTables:
    """The normals of each variable in all the configurations of its parents, where they are linear in all."""

    def __init__(self, gaps: Gaps) -> None:
        self.gaps = gaps
        self._nothing = Given(gaps.model, gaps.families, {}, {}, {})
        self._tables: dict[str, Normals | None] = {}

    def __getitem__(self, name: str) -> Normals | None:
        if name not in self._tables:
            self._tables[name] = None
            cpd = self.gaps.families[name].distribution
            is_small = bool(cpd.parameters) or cpd.configurations <= _MOST_CONFIGURATIONS
            # EM evaluates basis functions row by row, even where they happen to be linear.
            if is_small and not cpd.function_count:
                with suppress(NotExact):
                    self._tables[name] = self._nothing.normals(name)
        return self._tables[name]

    def components(self, name: str) -> int:
        """Return the number of components in the variable's mixtures, or 1 if it has no table."""
        table = self[name]
        return table.rows.weights.shape[1] if table else 1


class GivenInRows(Given):
    """The families of `names` in some `positions` of the records, where the `missing` variables have no values."""

    def __init__(self, tables: LinearTables, positions: Array, names: Sequence[str], missing: Collection[str]) -> None:
        gaps = tables.gaps
        mentioned = dict.fromkeys(each for name in names for each in (*gaps.families[name].parents, name))
        columns = {name: gaps.records.columns[name][positions] for name in mentioned if name not in missing}
        readings = {name: values for name, values in columns.items() if values.ndim > 1}
        variables = {name: gaps.model.variable(name) for name in mentioned if name in missing}
        hidden = {name: max(each.dimensions, 1) for name, each in variables.items() if not each.is_discrete}
        super().__init__(gaps.model, gaps.families, {}, readings, hidden, len(positions))
        self._tables, self._missing, self.positions = tables, missing, positions
        self.row_states = {name: values for name, values in columns.items() if values.ndim == 1}

    def switches(self, name: str) -> dict[str, int]:
        return {parent: size for parent, size in super().switches(name).items() if parent in self._missing}

    def parent_values(self, name: str, rows: int, known: Mapping[str, Array]) -> tuple[ParentValues, int]:
        values, count = super().parent_values(name, rows, known)
        pairs = zip(self.families[name].parents, values, strict=True)
        states = self.row_states
        return [states[parent].repeat(count // rows) if parent in states else each for parent, each in pairs], count

    def normals(self, name: str) -> Normals:
        if table := self._tables[name]:
            return table._replace(row_of=self.rows_left(name, table.row_of[0]))
        cpd = self.families[name].distribution
        return self._normals_in_each_row(name, cpd) if isinstance(cpd, HybridCPD) else super().normals(name)

    def rows_left(self, name: str, row_of: Array) -> Array:
        """Return the entries of `row_of` that agree with the observed parents, as (rows or 1, configurations)."""
        family, places = self.families[name], np.zeros((1, 1), np.intp)
        for parent, size in zip(family.parents, family.distribution.sizes, strict=True):
            if parent in self.row_states:
                states = self.row_states[parent]
                places = places * size + (states[:, None] if states.min() < states.max() else int(states[0]))
            elif size:
                places = (places[..., None] * size + np.arange(size)).reshape(len(places), -1)
        return np.asarray(row_of[places])


class GivenWithBarrenLeaves(GivenInRows):
    """What is known in rows in some of which a variable is barren: it is missing, and has no observed descendant.

    `is_member` marks the other rows of each. Where it is barren it reads 0 from a standard normal, so that all rows
    have equations of one structure. That adds `barren_logs`, of shape (rows,), to their log-likelihoods.
    """

    def __init__(
        self, tables: LinearTables, positions: Array, is_member: Mapping[str, Array], missing: Collection[str]
    ) -> None:
        super().__init__(tables, positions, list(is_member), missing)
        self._is_member = {name: mask for name, mask in is_member.items() if not mask.all()}
        self.barren_logs = np.zeros(self.rows)
        if self._is_member:
            self.readings = self.known = {name: np.nan_to_num(values) for name, values in self.known.items()}
            self.row_states = {name: states.clip(0) for name, states in self.row_states.items()}
        for name, mask in self._is_member.items():
            self.barren_logs[~mask] -= self.known[name].shape[1] * math.log(math.tau) / 2

    def normals(self, name: str) -> Normals:
        rows, parents, row_of = super().normals(name)
        if name in self._is_member:
            barren = LinearGaussian.standard(1, 1, rows.intercepts.shape[2], len(parents))
            row_of = np.where(self._is_member[name][:, None], row_of, len(rows))
            rows = LinearGaussian.stack([rows, barren])
        return Normals(rows, parents, row_of)


def count_of(switches: Mapping[str, int]) -> int:
    """Return the number of configurations of some variables, given their numbers of states."""
    return math.prod(switches.values())
