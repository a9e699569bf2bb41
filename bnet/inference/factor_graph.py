"""The part of a model that one query needs, as numbered variables and plain CPTs."""

import copy
import math
from collections.abc import Iterable, Mapping, Sequence
from fractions import Fraction
from typing import Any

import numpy as np

from bnet.arrays import Array
from bnet.cpds.base import CPD, FunctionCPD, TabularCPD
from bnet.errors import QueryError
from bnet.inference.factors import Factor, Scope
from bnet.inference.functions import Function
from bnet.inference.zeros import possible_states
from bnet.model.dag import Family, Model
from bnet.model.findings import ContinuousObservation, Findings, StateObservation, VirtualEvidence

# Writing out the functions in full pays up to this many entries, and so many more for each table, since the kernels
# then save what NumPy spends on each.
_MOST_ENTRIES_OF_FUNCTIONS, _MORE_ENTRIES_PER_TABLE = 2**20, 5000


class FactorGraph:
    """The factors of the targets, the findings and their ancestors. All other CPTs would sum to 1, and are pruned.

    Variables are numbered parents first, and compact CPDs add auxiliary variables among them. A continuous variable
    has no number: its observation is a factor on its parents.
    """

    def __init__(
        self,
        model: Model,
        targets: Iterable[str],
        findings: Findings,
        *,
        exact: bool = False,
        precise: bool = False,
        tabulating: bool = False,
    ) -> None:
        """Build the factors that the query needs.

        With `precise`, log-densities are long decimals. With `tabulating`, CPDs take the forms that suit a sampler.
        """
        self.model, self.exact, self.precise = model, exact, precise
        self.numbers: dict[str, int] = {}
        self.tables: list[TabularCPD] = []
        self.parents: list[Sequence[int]] = []
        self.sizes: list[int] = []
        # The name of each variable, or of the one whose CPD added it.
        self.owners: list[str] = []
        # The state of each variable that is observed, or that has only one.
        self.known: dict[int, int] = {}
        # For a variable with states that are ruled out, the others. Its size and its axes count only those.
        self.kept: dict[int, Array] = {}
        # The factors of virtual evidence and of continuous observations.
        self.likelihoods: list[Factor] = []
        # The variables that definitions have added with more than two states, by their parents.
        self._shared_steps: dict[Scope, list[int]] = {}

        families = model.ancestry([*targets, *findings])
        if model.is_hybrid:
            _require_tables(model, families)
        for name, family in families.items():
            cpd, finding = family.learned(name), findings.get(name)
            parents = [self.numbers[parent] for parent in family.parents]
            if isinstance(finding, ContinuousObservation):
                if exact:
                    raise no_exact_answer()
                if precise:
                    logs = cpd.densities.precise_log_likelihoods(finding.array[0])
                else:
                    logs = cpd.densities.log_likelihoods(finding.array)[0]
                self.likelihoods.append(self.likelihood(parents, logs))
                continue
            if tabulating:
                cpd = cpd.for_sampling()
            number = cpd.add_factors(parents, self._add) if cpd.definition is None else self._define(cpd, parents)
            self.numbers[name] = number
            self.owners += [name] * (number + 1 - len(self.owners))
            if isinstance(finding, StateObservation):
                self.known[number] = finding.state
            elif isinstance(finding, VirtualEvidence):
                weights = np.array(finding.weights, object) if exact else finding.log_weights
                self.likelihoods.append(self.likelihood([number], weights))

    def prune_states(self) -> "FactorGraph":
        """Return it without the states that zeros rule out. A variable that is left with one becomes known."""
        pruned = copy.copy(self)
        pruned.known, pruned.kept, pruned.sizes = dict(self.known), {}, list(self.sizes)
        for variable, states in possible_states(*self.factors_and_functions()).items():
            if len(states) == 1:
                pruned.known[variable] = int(states[0])
            else:
                pruned.kept[variable] = states
                pruned.sizes[variable] = len(states)
        return pruned

    def assuming(self, positions: Mapping[int, int]) -> "FactorGraph":
        """Return it with more variables known, each by a position on its axis."""
        factor_graph = copy.copy(self)
        factor_graph.known = {**self.known, **positions}
        return factor_graph

    def state(self, variable: int, position: Any) -> Any:
        """Return the state at a position on a variable's axis, or at each of an array of them."""
        return self.kept[variable][position] if variable in self.kept else position

    def scope(self, variables: Iterable[int]) -> Scope:
        """Return the variables that have an axis. Those with one state have none, so any number fit in an array."""
        return tuple([variable for variable in variables if self.sizes[variable] > 1])

    def free(self, names: Iterable[str]) -> Scope:
        """Return the numbers of those of the named variables that are not known."""
        return tuple([self.numbers[name] for name in names if self.numbers[name] not in self.known])

    def table_factor(self, variable: int) -> Factor:
        """Return a variable's whole CPT as a factor."""
        table = self.tables[variable]
        scope = self.scope([*self.parents[variable], variable])
        if table.rows.underflows and not self.exact:
            return Factor(scope, table.logs, None)
        values = table.fractions if self.exact else table.floats
        return Factor(scope, values, math.log(table.rows.smallest))

    def likelihood(self, variables: Sequence[int], values: Array) -> Factor:
        """Return a factor from a flat array of log-likelihoods or, if the graph is exact, of fractions."""
        scope = self.scope(variables)
        return Factor(scope, values.reshape([self.sizes[variable] for variable in scope]), None)

    def factors(self) -> list[Factor]:
        """Return each variable's CPT in order and then the likelihoods, all cut down to the known states.

        Every table is written out in full, which is too much for a graph that `needs_functions`.
        """
        tables = map(self.table_factor, range(len(self.tables)))
        return [factor.keeping(self.kept).fixing(self.known) for factor in (*tables, *self.likelihoods)]

    def factors_and_functions(self) -> tuple[list[Factor], list[Function]]:
        """Return `factors` with a stand-in for each large deterministic CPT, and those CPTs, parents first."""
        if FunctionCPD not in map(type, self.tables):
            return self.factors(), []
        factors, functions = [], []
        for variable in range(len(self.tables)):
            whole = self.function(variable) or self.table_factor(variable)
            if isinstance(whole, Factor):
                factors.append(whole.keeping(self.kept).fixing(self.known))
            elif isinstance(reduced := whole.keeping(self.kept).fixing(self.known, self.dtype), Factor):
                factors.append(reduced)
            else:
                factors.append(reduced.stand_in(self.dtype))
                functions.append(reduced)
        factors += [factor.keeping(self.kept).fixing(self.known) for factor in self.likelihoods]
        return factors, functions

    def function(self, variable: int) -> Function | None:
        """Return a variable's whole CPT as a function, if it is large and deterministic."""
        table = self.tables[variable]
        if not isinstance(table, FunctionCPD) or table.size == 1:
            return None
        return Function(self.scope(self.parents[variable]), variable, table.size, table.results)

    @property
    def needs_functions(self) -> bool:
        """Whether its deterministic CPTs are so large that NumPy with functions beats kernels with full tables."""
        functions = [table for table in self.tables if isinstance(table, FunctionCPD)]
        entries = sum(len(table.row_of) * table.size for table in functions)
        return entries > _MOST_ENTRIES_OF_FUNCTIONS + len(self.tables) * _MORE_ENTRIES_PER_TABLE

    @property
    def dtype(self) -> type:
        """The type of the values of its CPTs."""
        return object if self.exact else float

    def widened(self, names: Sequence[str], posterior: Array) -> Array:
        """Return a flat posterior over all states of the named variables, from one over those that are free."""
        variables = self.scope(self.numbers[name] for name in names)
        if len(variables) == posterior.ndim and self.kept.keys().isdisjoint(variables):
            return posterior.ravel()
        zero = Fraction(0) if posterior.dtype == object else 0.0
        whole = np.full([self.tables[variable].size for variable in variables], zero, posterior.dtype)
        possible = [self._possible_states(variable) for variable in variables]
        whole[np.ix_(*possible)] = posterior.reshape([len(states) for states in possible])
        return whole.ravel()

    def label(self, variable: int) -> str:
        """Return what a plan calls a variable. One that a CPD added is its owner's name with a number."""
        owner = self.owners[variable]
        label, distance = self.model.label(owner), self.numbers[owner] - variable
        if distance == 0:
            return label
        if " " in label or self.model.is_auxiliary(owner):
            return f"({label})#{distance}"
        return f"{label}#{distance}"

    def _possible_states(self, variable: int) -> Any:
        positions = [self.known[variable]] if variable in self.known else range(self.sizes[variable])
        return self.state(variable, positions)

    def _define(self, cpd: CPD, parents: Sequence[int]) -> int:
        """Add the variable of a definition, which shares the partial sums that earlier ones have made.

        Two counts of the same inputs would otherwise be tied together all the way down, which squares the cost.
        """
        first = len(self.tables)
        number = cpd.add_factors(parents, self._add_or_share)
        # The variable itself must be a new one, and the last.
        is_new_and_last = number >= first and number == len(self.tables) - 1
        if is_new_and_last:
            return number
        return self._add(self.tables[number], self.parents[number])

    def _add_or_share(self, table: TabularCPD, parents: Sequence[int]) -> int:
        """Return the number of a variable with this CPT, which is from `of_function`, adding one if there is none."""
        if table.size <= 2:
            return self._add(table, parents)
        candidates = self._shared_steps.setdefault(tuple(parents), [])
        for number in candidates:
            if self.sizes[number] == table.size and np.array_equal(self.tables[number].row_of, table.row_of):
                return number
        candidates.append(self._add(table, parents))
        return candidates[-1]

    def _add(self, table: TabularCPD, parents: Sequence[int]) -> int:
        number, size = len(self.tables), table.size
        self.tables.append(table)
        self.parents.append(parents)
        self.sizes.append(size)
        if size == 1:
            self.known[number] = 0
        return number


def _require_tables(model: Model, families: Mapping[str, Family]) -> None:
    for name, family in families.items():
        if family.learned(name).is_hybrid:
            what = f"'{model.label(name)}' depends on a continuous variable or has no variance"
            raise QueryError(f"this works only on tables of probabilities and on readings of their leaves, and {what}")


def no_exact_answer(what: str = "reading") -> QueryError:
    """Return the error for a query in exact fractions that has a continuous reading, or another such variable."""
    return QueryError(f"a continuous {what} has no answer in exact fractions")
