"""The components of hidden continuous variables in the rows of a table, solved for many rows at once."""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from bnet.arrays import Array, configuration_at
from bnet.cpds.linear_gaussian import summed_over_mixtures
from bnet.errors import TooLarge
from bnet.inference.hybrid.components import Component, Group
from bnet.inference.hybrid.given import positions_among
from bnet.inference.hybrid.systems import LinearSystem
from bnet.inference.limits import require_memory
from bnet.inference.rows.gaps import Cluster
from bnet.inference.rows.given import GivenInRows, GivenWithBarrenLeaves, LinearTables, count_of
from bnet.notation import listing

# A coefficient is held in about so many arrays of floats at once.
_COPIES = 6


class HiddenMoments(NamedTuple):
    """The posterior of the hidden numbers of a group, in the `members` of a part's rows and in each of its cases.

    `means` is (members, cases, hidden) and `covariances` (members or 1, cases, hidden, hidden). `places`, of shape
    (members or 1, hidden), has their positions among the group's numbers, or -1 for one that is not in the group.
    """

    members: Array
    places: Array
    means: Array
    covariances: Array


class Part(ABC):
    """Components with the same `switches`, which are their missing discrete parents, and the same `mixtures`.

    A case is a configuration of the switches and then of the mixtures' components. `solve` sets `log_likelihoods`,
    `atoms` and `shares`, which are as in a `Solution`.
    """

    log_likelihoods: Array
    atoms: Array
    shares: Array

    def __init__(self, tables: LinearTables, cluster: Cluster) -> None:
        self._tables, self._cluster, gaps = tables, cluster, tables.gaps
        self.rows, self.names, first = cluster.rows, cluster.names, cluster.rows[0]
        self._position = {name: position for position, name in enumerate(self.names)}
        first_names = [name for name, flag in zip(self.names, cluster.is_member[:, 0], strict=True) if flag]
        parents = {parent for name in first_names for parent in gaps.discrete_parents(name)}
        columns = gaps.records.columns
        missing = sorted(parent for parent in parents if parent not in columns or columns[parent][first] < 0)
        self.switches = {name: len(gaps.model.states(name)) for name in missing}
        self.mixtures = {name: size for name in first_names if (size := tables.components(name)) > 1}

    @property
    def cases(self) -> int:
        return count_of(self.switches) * count_of(self.mixtures)

    @property
    @abstractmethod
    def numbers(self) -> int:
        """About how many floats solving it takes."""

    @abstractmethod
    def solve(self, groups: Mapping[str, Group], memory_limit: int) -> None:
        """Solve it, with the moments of the group that some of its variables have. This may raise `NotExact`."""

    @abstractmethod
    def moments(self, name: str, group: Group) -> HiddenMoments:
        """Return the moments of the group of one of its variables."""

    @abstractmethod
    def given(self, name: str) -> GivenInRows:
        """Return what is known of a variable's family in the rows where it is a member. A gap there may read NaN."""

    def rows_and_components(self, name: str, given: GivenInRows, row_of: Array) -> tuple[Array, Array]:
        """Return a variable's row in each case, as (members or 1, cases), and its mixture's component, as (cases,)."""
        configurations, *chosen = configuration_at(
            np.arange(self.cases), [count_of(self.switches), *self.mixtures.values()]
        )
        components = dict(zip(self.mixtures, chosen, strict=True)).get(name, np.zeros(self.cases, np.intp))
        positions = positions_among(self.switches, given.switches(name))[configurations]
        return given.rows_left(name, row_of)[:, positions], components

    def _members(self, name: str) -> Array:
        return np.flatnonzero(self._cluster.is_member[self._position[name]])


class SharedPart(Part):
    """Rows whose components have the same hidden variables, and so one sparse plan."""

    @property
    def numbers(self) -> int:
        terms = sum(len(self._tables.gaps.families[name].parents) + 2 for name in self.names)
        return len(self.rows) * self.cases * terms * _COPIES

    def solve(self, groups: Mapping[str, Group], memory_limit: int) -> None:
        hidden = [name for name, flag in zip(self.names, self._cluster.is_hidden[:, 0], strict=True) if flag]
        self._missing = {*hidden, *self.switches}
        is_member = dict(zip(self.names, self._cluster.is_member, strict=True))
        self._given = given = GivenWithBarrenLeaves(self._tables, self.rows, is_member, self._missing)
        own = {
            name: tuple(each for each in groups[name] if each in given.hidden) for name in self.names if name in groups
        }
        distinct = {group: position for position, group in enumerate(dict.fromkeys(own.values()))}
        self._position_of = {name: distinct[group] for name, group in own.items()}
        component = Component(given, self.names, list(distinct))
        self._solution = component.solve(memory_limit)
        logs, self.atoms, self.shares, _, _ = self._solution
        self.log_likelihoods = logs - given.barren_logs[:, None]
        self.switches = component.switches
        formulas = {name: given.normals(name).rows.weights.shape[1] for name in self.names if not self._tables[name]}
        sizes = self.mixtures | formulas
        self.mixtures = {name: sizes[name] for name in self.names if sizes.get(name, 1) > 1}

    def moments(self, name: str, group: Group) -> HiddenMoments:
        variable, hidden = self._given.model.variable, self._given.hidden
        is_hidden = np.repeat([each in hidden for each in group], [max(variable(each).dimensions, 1) for each in group])
        means, covariances = (
            each[self._position_of[name]] for each in (self._solution.means, self._solution.covariances)
        )
        count = means.shape[3]
        means, covariances = means.reshape(-1, self.cases, count), covariances.reshape(-1, self.cases, count, count)
        members = self._members(name)
        if len(members) < len(self.rows):
            means, covariances = means[members], covariances[members]
        return HiddenMoments(members, np.flatnonzero(is_hidden)[None], means, covariances)

    def given(self, name: str) -> GivenInRows:
        members = self._members(name)
        if len(members) == len(self.rows):
            return self._given
        return GivenInRows(self._tables, self.rows[members], [name], self._missing)


class DensePart(Part):
    """Rows whose components differ, but have as many hidden numbers. All their tables are linear."""

    def __init__(self, tables: LinearTables, cluster: Cluster) -> None:
        super().__init__(tables, cluster)
        # Each row numbers its own unknowns and equations.
        self._unknowns = np.where(cluster.is_hidden, cluster.is_hidden.cumsum(axis=0) - 1, -1)
        lengths = np.array([max(tables.gaps.model.variable(name).dimensions, 1) for name in self.names])
        equations = np.where(cluster.is_member, lengths[:, None], 0)
        self._first_equations, self._equation_counts = equations.cumsum(axis=0) - equations, equations.sum(axis=0)
        self._shape = (len(self.rows), int(self._equation_counts.max()), self.cases)
        self._unknown_count = int(self._unknowns.max()) + 1
        self._given: dict[str, GivenInRows] = {}

    @property
    def numbers(self) -> int:
        return math.prod(self._shape) * (self._unknown_count + 2) * _COPIES

    def solve(self, groups: Mapping[str, Group], memory_limit: int) -> None:
        require_memory(8 * self.numbers, memory_limit, is_exact=False)
        (rows, equations, cases), count = self._shape, self._unknown_count
        # An equation that only fills a system up reads `0 = noise`.
        self._coefficients = np.zeros((*self._shape, count))
        self._constants, self._magnitudes = np.zeros((2, *self._shape))
        self._deviations = np.ones(self._shape)
        self._logs = np.outer(equations - self._equation_counts, np.full(cases, math.log(math.tau) / 2))
        for name in self.names:
            self._enter(name)

        def by_system(array: Array) -> Array:
            return array.swapaxes(1, 2).reshape(rows * cases, -1)

        system = LinearSystem(
            count, [range(count)] * equations, [] if groups.keys().isdisjoint(self.names) else [range(count)]
        )
        constants, magnitudes = by_system(self._constants)[..., None], by_system(self._magnitudes)[..., None]
        solved = system.solve(by_system(self._coefficients), constants, by_system(self._deviations), magnitudes)
        del self._coefficients, self._constants, self._magnitudes, self._deviations
        if np.isnan(solved.log_densities).any():
            raise TooLarge(f"the means or variances of {listing(self.names)} are beyond the range of floats")
        shape = (rows, count_of(self.switches), -1)
        logs = (solved.log_densities.reshape(rows, cases) + self._logs).reshape(shape)
        self.log_likelihoods, self.atoms, self.shares = summed_over_mixtures(logs, solved.redundant.reshape(shape))
        self._means, self._covariances = solved.means.reshape(rows, cases, count), solved.covariances

    def moments(self, name: str, group: Group) -> HiddenMoments:
        members, count = self._members(name), self._unknown_count
        unknowns = self._unknowns_of(group, members)
        cases, numbers = np.nonzero(unknowns >= 0)
        places = np.full((len(members), count), -1)
        places[cases, unknowns[cases, numbers]] = numbers
        covariances = self._covariances.reshape(len(self.rows), self.cases, count, count)
        return HiddenMoments(members, places, self._means[members], covariances[members])

    def given(self, name: str) -> GivenInRows:
        if name not in self._given:
            gaps = self._tables.gaps
            absent = {each for each in (*gaps.families[name].parents, name) if each not in gaps.records.columns}
            self._given[name] = GivenInRows(
                self._tables, self.rows[self._members(name)], [name], {*absent, *self.switches}
            )
        return self._given[name]

    def _unknowns_of(self, group: Sequence[str], members: Array) -> Array:
        """Return which unknown each variable is in some rows, or -1 where it is known, as (members, variables)."""
        unknowns = np.full((len(members), len(group)), -1)
        for column, name in enumerate(group):
            if name in self._position:
                unknowns[:, column] = self._unknowns[self._position[name], members]
        return unknowns

    def _enter(self, name: str) -> None:
        """Enter a variable's equations, one for each dimension, in the rows where it is a member."""
        table, given, members = self._tables[name], self.given(name), self._members(name)
        assert table
        normals, group = table.rows, [*table.parents, name]
        chosen = self.rows_and_components(name, given, table.row_of[0])
        transforms, variances = normals.decorrelation
        # These have the shape (members or 1, dimensions, cases), and the factors then the numbers of the group.
        factors = np.concatenate([-transforms @ normals.coefficients, transforms], axis=3)[chosen].swapaxes(1, 2)
        intercepts = np.einsum("rcij,rcj->rci", transforms, normals.intercepts)[chosen].swapaxes(1, 2)
        values = np.nan_to_num(values_of(given, group))
        equations = self._first_equations[self._position[name], members, None] + np.arange(variances.shape[2])
        place = members[:, None], equations
        self._constants[place] = intercepts - np.einsum("mdcn,mn->mdc", factors, values)
        self._magnitudes[place] = abs(intercepts) + np.einsum("mdcn,mn->mdc", abs(factors), abs(values))
        self._deviations[place] = np.sqrt(variances)[chosen].swapaxes(1, 2)

        # Each hidden number of the group, in each member, has its factors moved to the column of its unknown.
        unknowns = self._unknowns_of(group, members)
        member, number = np.nonzero(unknowns >= 0)
        of_members = np.broadcast_to(factors, (len(members), *factors.shape[1:]))
        rows, columns = members[member, None], unknowns[member, number, None]
        self._coefficients[rows, equations[member], :, columns] = of_members[member, :, :, number]
        if name in self.mixtures:
            with np.errstate(divide="ignore"):
                self._logs[members] += np.log(normals.weights)[chosen]


def values_of(given: GivenInRows, group: Sequence[str]) -> Array:
    """Return the numbers of some continuous variables, with NaN where they are missing, as (rows, numbers)."""
    return np.hstack(
        [
            given.known[name] if name in given.known else np.full((given.rows, given.hidden[name]), np.nan)
            for name in group
        ]
    )
