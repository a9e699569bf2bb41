"""What is known of a hybrid network in some rows of data, and what that makes of each family."""

import math
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from bnet.arrays import Array, configuration_at, configuration_of
from bnet.cpds.base import CPD, ParentValues, RowCPD
from bnet.cpds.hybrid import HybridCPD, LinearGaussianCPD
from bnet.cpds.linear_gaussian import MAX_DIMENSIONS, LinearGaussian
from bnet.errors import QueryError, TooLarge
from bnet.expressions.affine import NotLinear
from bnet.inference.limits import NotExact
from bnet.model.dag import Family, Model


class Normals(NamedTuple):
    """A variable's normals, with coefficients for these continuous parents.

    `row_of` has the shape (rows of data or 1, configurations of the variable's unobserved discrete parents).
    """

    rows: LinearGaussian
    parents: list[str]
    row_of: Array


class Given:
    """The families of some variables and their ancestors, with the `states` and `readings` of those that are observed.

    A state holds in all the rows, and a reading has the shape (rows, dimensions). `known` has the readings, and the
    values that follow from them for want of variance. `hidden` has the length of each other continuous variable.
    """

    def __init__(
        self,
        model: Model,
        families: Mapping[str, Family],
        states: Mapping[str, int],
        readings: Mapping[str, Array],
        hidden: Mapping[str, int],
        rows: int = 1,
    ) -> None:
        self.model, self.families, self.states, self.readings, self.rows = model, families, states, readings, rows
        self.known, self.hidden = dict(readings), dict(hidden)
        self._of_densities: dict[CPD, LinearGaussian] = {}

    @staticmethod
    def of(model: Model, names: Iterable[str], states: Mapping[str, int], readings: Mapping[str, Array]) -> "Given":
        """Return what one row of evidence says of some variables and their ancestors, which come parents first."""
        given = Given(model, model.ancestry([*names, *readings]), states, readings, {})
        for name, family in given.families.items():
            cpd = family.learned(name)
            variable = model.variable(name)
            if variable.is_discrete or name in readings:
                continue
            is_decided = all(parent in given.known or parent in states for parent in family.parents)
            if is_decided and isinstance(cpd, HybridCPD) and (value := given._certain_value(name, cpd)) is not None:
                given.known[name] = value
            else:
                given.hidden[name] = max(variable.dimensions, 1)
        return given

    def switches(self, name: str) -> dict[str, int]:
        """Return the unobserved discrete parents of a variable, each with its number of states."""
        family = self.families[name]
        pairs = zip(family.parents, family.distribution.sizes, strict=True)
        return {parent: size for parent, size in pairs if size and parent not in self.states}

    def parent_values(self, name: str, rows: int, known: Mapping[str, Array]) -> tuple[ParentValues, int]:
        """Return a variable's parents in each of some rows and each configuration of its switches, and that count."""
        switches, family = self.switches(name), self.families[name]
        configurations = math.prod(switches.values())
        states = dict(zip(switches, configuration_at(np.arange(configurations), list(switches.values())), strict=True))
        values: list[Array | None] = []
        for parent in family.parents:
            if parent in states:
                values.append(np.tile(states[parent], rows))
            elif parent in self.states:
                values.append(np.full(rows * configurations, self.states[parent]))
            else:
                values.append(known[parent][:, 0].repeat(configurations) if parent in known else None)
        return values, rows * configurations

    def normals(self, name: str) -> Normals:
        """Return a continuous variable's distribution as normals with linear means, or raise `NotExact`."""
        family = self.families[name]
        cpd, continuous = family.distribution, family.continuous_parents
        if isinstance(cpd, LinearGaussianCPD):
            return Normals(cpd.rows, continuous, self.rows_left(name, cpd.row_of))
        if isinstance(cpd, RowCPD):
            return Normals(self._density_as_normals(name, cpd), [], self.rows_left(name, cpd.row_of))
        assert isinstance(cpd, HybridCPD)
        with suppress(NotLinear):
            parents, count = self.parent_values(name, 1, {})
            return Normals(cpd.linear(parents, count), continuous, np.arange(count)[None])
        # A product, say, is linear once one of its factors is known.
        return self._normals_in_each_row(name, cpd)

    def _normals_in_each_row(self, name: str, cpd: HybridCPD) -> Normals:
        """Return the normals that are left once the known parents are put in, or raise `NotExact`."""
        parents, count = self.parent_values(name, self.rows, self.known)
        try:
            rows = cpd.linear(parents, count)
        except NotLinear:
            raise NotExact(f"{self.table_text(name)} is not linear Gaussian", name) from None
        hidden = [parent for parent in self.families[name].parents if parent in self.hidden]
        return Normals(rows, hidden, np.arange(count).reshape(self.rows, -1))

    def log_probabilities(self, name: str) -> Array:
        """Return the log-probabilities of a discrete child of readings, as (rows, configurations, states)."""
        family = self.families[name]
        assert isinstance(family.distribution, HybridCPD)
        try:
            logs = family.distribution.log_probabilities(*self.parent_values(name, self.rows, self.known))
        except NotLinear:
            parent = self.model.label(next(each for each in family.parents if each in self.hidden))
            reason = f"makes a discrete variable depend on the continuous '{parent}', which is not observed"
            raise NotExact(f"{self.table_text(name)} {reason}", name) from None
        return logs.reshape(self.rows, -1, logs.shape[1])

    def log_likelihoods(self, name: str) -> tuple[Array, Array]:
        """Return `HybridCPD.log_likelihood` for a reading with no hidden parent, each as (rows, configurations)."""
        cpd = self.families[name].distribution
        assert isinstance(cpd, HybridCPD)
        parents, count = self.parent_values(name, self.rows, self.known)
        logs, atoms = cpd.log_likelihood(parents, self.readings[name].repeat(count // self.rows, axis=0))
        if (logs == np.inf).any():
            raise QueryError(f"the density of '{name}' is infinite at its reading")
        return logs.reshape(self.rows, -1), atoms.reshape(self.rows, -1)

    def table_text(self, name: str) -> str:
        """Return what a message calls a variable's distribution."""
        if self.model.is_auxiliary(name):
            return self.model.label(name)
        kind = "table" if self.families[name].distribution.definition is None else "definition"
        return f"the {kind} of '{name}'"

    def rows_left(self, name: str, row_of: Array) -> Array:
        """Return the entries of `row_of` that agree with the observed parents, as (1, configurations)."""
        if len(row_of) == 1:
            return row_of[None]
        family = self.families[name]
        pairs = zip(family.parents, family.distribution.sizes, strict=True)
        sizes = {parent: size for parent, size in pairs if size > 1}
        chosen = tuple(self.states.get(parent, slice(None)) for parent in sizes)
        return row_of.reshape(list(sizes.values()))[(*chosen, ...)].reshape(1, -1)

    def _density_as_normals(self, name: str, cpd: RowCPD) -> LinearGaussian:
        if cpd not in self._of_densities:
            if self.model.variable(name).dimensions > MAX_DIMENSIONS:
                raise TooLarge(f"'{name}' has over {MAX_DIMENSIONS:,} parts, the limit for a vector's posterior")
            rows = LinearGaussian.of_density(cpd.densities.rows)
            if rows is None:
                raise NotExact(f"{self.table_text(name)} is {cpd.rows.family_name}, and not normal", name)
            self._of_densities[cpd] = rows
        return self._of_densities[cpd]

    def _certain_value(self, name: str, cpd: HybridCPD) -> Array | None:
        """Return the value of a variable whose parents are all known, if it has no variance."""
        if isinstance(cpd, LinearGaussianCPD) and cpd.rows.covariances.all():
            return None
        with suppress(NotLinear):
            rows = cpd.linear(*self.parent_values(name, self.rows, self.known))
            if not (rows.has_latent_components or rows.covariances.any()):
                return rows.intercepts[:, 0]
        return None


def positions_among(switches: Mapping[str, int], own: Mapping[str, int]) -> Array:
    """Return the configuration of some switches, `own`, in each configuration of all."""
    count = math.prod(switches.values())
    states = dict(zip(switches, configuration_at(np.arange(count), list(switches.values())), strict=True))
    return configuration_of([states[name] for name in own], list(own.values()), count)
