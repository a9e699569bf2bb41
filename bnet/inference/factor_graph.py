"""The part of a model that one question needs, as numbered variables and plain tables."""

import copy
import math
from collections.abc import Iterable, Mapping, Sequence
from fractions import Fraction
from typing import Any

import numpy as np

from bnet.arrays import Array
from bnet.errors import QueryError
from bnet.inference.factors import Factor, Scope
from bnet.inference.zeros import possible_states
from bnet.model.dag import Model
from bnet.model.densities import DensityCPD, Reading
from bnet.model.evidence import Findings
from bnet.model.noisy import NoisyMaxCPD
from bnet.model.tables import TabularCPD
from bnet.notation import logarithm

_LARGEST_TABULATED = 2**13


class FactorGraph:
    """Only ancestors of the targets and findings are kept: all other tables would sum to 1.

    Variables are numbered parents first, and compact distributions add helper variables among them.
    """

    def __init__(
        self, model: Model, targets: Iterable[str], findings: Findings, *, exact: bool = False, tabulating: bool = False
    ) -> None:
        """With `tabulating`, small noisy tables get no helpers, which would slow a sampler."""
        self.exact = exact
        self.numbers: dict[str, int] = {}
        self.tables: list[TabularCPD] = []
        self.parents: list[Sequence[int]] = []
        self.sizes: list[int] = []
        # The name of each variable, or of the one that it helps.
        self.owners: list[str] = []
        # The observed variables, and those with a single state.
        self.known: dict[int, int] = {}
        # For a variable with states that are ruled out, the others. Its size and its axes count only those.
        self.kept: dict[int, Array] = {}
        # What the likelihood findings and the readings say.
        self.likelihoods: list[Factor] = []

        for name, family in model.ancestry([*targets, *findings]).items():
            parents = [self.numbers[parent] for parent in family.parents]
            conditional = family.learned(name)
            if isinstance(conditional, DensityCPD):
                self._add_reading(conditional, parents, findings[name])
                continue
            if tabulating and isinstance(conditional, NoisyMaxCPD) and conditional.entries <= _LARGEST_TABULATED:
                conditional = conditional.table
            number = self.numbers[name] = conditional.expand(parents, self._add)
            self.owners += [name] * (number + 1 - len(self.owners))
            finding = findings.get(name)
            if isinstance(finding, int):
                self.known[number] = finding
            elif isinstance(finding, tuple):
                weights = np.array(finding, object) if exact else np.array([*map(logarithm, finding)])
                self.likelihoods.append(self.likelihood([number], weights))

    def prune_states(self) -> "FactorGraph":
        """Without the states that zeros rule out. A variable that is left with one becomes known."""
        narrow, possible = copy.copy(self), possible_states(self.factors())
        narrow.known = self.known | {v: int(states[0]) for v, states in possible.items() if len(states) == 1}
        narrow.kept = {variable: states for variable, states in possible.items() if len(states) > 1}
        narrow.sizes = [len(narrow.kept[v]) if v in narrow.kept else size for v, size in enumerate(self.sizes)]
        return narrow

    def assuming(self, positions: Mapping[int, int]) -> "FactorGraph":
        factor_graph = copy.copy(self)
        factor_graph.known = {**self.known, **positions}
        return factor_graph

    def state(self, variable: int, position: Any) -> Any:
        """The state at a position on a variable's axis, or at each of an array of them."""
        return self.kept[variable][position] if variable in self.kept else position

    def scope(self, variables: Iterable[int]) -> Scope:
        """Variables with a single state have no axis, so any number of them fit in an array."""
        return tuple([variable for variable in variables if self.sizes[variable] > 1])

    def free(self, names: Iterable[str]) -> Scope:
        return tuple([self.numbers[name] for name in names if self.numbers[name] not in self.known])

    def table_factor(self, variable: int) -> Factor:
        table = self.tables[variable]
        values = table.fractions if self.exact else table.floats
        return Factor(self.scope([*self.parents[variable], variable]), values, math.log(table.rows.smallest))

    def likelihood(self, variables: Sequence[int], values: Array) -> Factor:
        scope = self.scope(variables)
        return Factor(scope, values.reshape([self.sizes[v] for v in scope]), None)

    def factors(self) -> list[Factor]:
        """Each variable's table in order, then the likelihoods, all cut down to the observed states."""
        tables = map(self.table_factor, range(len(self.tables)))
        return [factor.keeping(self.kept).fixing(self.known) for factor in (*tables, *self.likelihoods)]

    def widened(self, names: Sequence[str], posterior: Array) -> Array:
        """A flat posterior over all the named variables, from one over those of them that are free."""
        variables = self.scope(self.numbers[name] for name in names)
        if len(variables) == posterior.ndim and self.kept.keys().isdisjoint(variables):
            return posterior.ravel()
        zero = Fraction(0) if posterior.dtype == object else 0.0
        whole = np.full([self.tables[variable].size for variable in variables], zero, posterior.dtype)
        positions = [[self.known[v]] if v in self.known else range(self.sizes[v]) for v in variables]
        places = np.ix_(*map(self.state, variables, positions))
        whole[places] = posterior.reshape([*map(len, positions)])
        return whole.ravel()

    def label(self, variable: int) -> str:
        owner = self.owners[variable]
        helper = self.numbers[owner] - variable
        name = f"({owner.rstrip()})" if " " in owner and helper else owner.rstrip()
        return f"{name}#{helper}" if helper else name

    def _add(self, table: TabularCPD, parents: Sequence[int]) -> int:
        number, size = len(self.tables), table.size
        self.tables.append(table)
        self.parents.append(parents)
        self.sizes.append(size)
        if size == 1:
            self.known[number] = 0
        return number

    def _add_reading(self, density: DensityCPD, parents: Sequence[int], value: object) -> None:
        assert isinstance(value, Reading)
        if self.exact:
            raise QueryError("a continuous reading has no answer in exact fractions")
        self.likelihoods.append(self.likelihood(parents, density.log_densities(value)))
