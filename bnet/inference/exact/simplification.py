"""Rewrites a network for its evidence, so that its graph has fewer edges and its joint distribution is the same.

Among the states that stay possible, a table may no longer depend on one of its variables, as an AND gate does not once
another input is false. It then loses that axis. Or a table may pair the states of two variables one to one, as a NOT
gate does. The earlier of the two then takes the place of the later in all other tables.

Each row of a CPT remains a row that it had, so barren variables can still be pruned.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from bnet.arrays import Array
from bnet.inference.factors import Factor


class Simplification:
    """The `factors` of a network, and the `known` states of its observed variables, as they are rewritten.

    Factor `v` is the CPT of variable `v`, and any further factors are likelihoods. `sizes` counts each one's states.
    """

    def __init__(self, factors: Sequence[Factor], sizes: Sequence[int], known: Mapping[int, int]) -> None:
        self.factors = list(factors)
        self.sizes = sizes
        self.known = dict(known)
        self._possible: Mapping[int, Array] = {}

    def rewrite(self, tables: Iterable[int], possible: Mapping[int, Array]) -> bool:
        """Simplify some tables, and return whether one of them lost an edge.

        `possible` has the states that stay possible, for each variable that the evidence or the zeros restrict.
        """
        self._possible = possible
        tables = list(tables)
        edges_before = self._edges(tables)
        for table in tables:
            self._drop_constant_axes(table)
        self._substitute_equivalents(tables)
        has_lost_edges = self._edges(tables) != edges_before
        self._enforce_domains()
        return has_lost_edges

    def _edges(self, tables: Sequence[int]) -> list[list[int]]:
        """Return the free variables of each of the tables that has several."""
        return [free for table in tables if len(free := self._free(table)) > 1]

    def _free(self, table: int) -> list[int]:
        """Return the variables of a table that have several possible states."""
        return [variable for variable in self.factors[table].scope if len(self._states(variable)) > 1]

    def _states(self, variable: int) -> Array:
        return self._possible[variable] if variable in self._possible else np.arange(self.sizes[variable])

    def _drop_constant_axes(self, table: int) -> None:
        """Fix each parent, or each variable of a likelihood, on which the possible entries do not depend."""
        factor = self.factors[table]
        values = factor.keeping(self._possible).values
        fixed = {
            variable: int(self._states(variable)[0])
            for axis, variable in enumerate(factor.scope)
            if variable != table and (values == values.take([0], axis)).all()
        }
        self.factors[table] = factor.fixing(fixed)

    def _substitute_equivalents(self, tables: Sequence[int]) -> None:
        """Wherever a table pairs the states of two variables, put the earlier for the later in the other tables."""
        readers = defaultdict(set)
        for table in tables:
            for variable in self.factors[table].scope:
                if variable != table:
                    readers[variable].add(table)
        for source in tables:
            free = self._free(source)
            if len(free) != 2:
                continue
            earlier, later = sorted(free)
            later_states = self._pairing(source, earlier, later)
            if later_states is None:
                continue
            for table in readers[later] - {source}:
                self.factors[table] = _substituted(self.factors[table], later, earlier, later_states)
                readers[earlier].add(table)
            readers[later] &= {source}

    def _pairing(self, table: int, first: int, second: int) -> Array | None:
        """Return the state of `second` that goes with each state of `first`, or None unless they pair one to one."""
        factor = self.factors[table].keeping(self._possible)
        is_positive = factor.values.squeeze() > 0
        if factor.scope.index(first) > factor.scope.index(second):
            is_positive = is_positive.T
        if not ((is_positive.sum(axis=0) == 1).all() and (is_positive.sum(axis=1) == 1).all()):
            return None
        # For an impossible state of `first`, any will do.
        partners = np.zeros(self.sizes[first], np.int64)
        partners[self._states(first)] = self._states(second)[is_positive.argmax(axis=1)]
        return partners

    def _enforce_domains(self) -> None:
        """Add evidence against each impossible state that its own CPT allows, since what ruled it out may be gone."""
        self.known = {}
        likelihoods = self.factors[len(self.sizes) :]
        self.factors[len(self.sizes) :] = [factor for factor in likelihoods if factor.scope or factor.values != 1]
        for variable, states in self._possible.items():
            cpt = self.factors[variable]
            of_parents = {parent: self._states(parent) for parent in cpt.scope[:-1]}
            if not np.delete(cpt.keeping(of_parents).values, states, axis=-1).any():
                continue
            if len(states) == 1:
                self.known[variable] = int(states[0])
            else:
                is_possible = np.isin(np.arange(self.sizes[variable]), states)
                self.factors.append(Factor((variable,), is_possible.astype(float), 0))


def _substituted(factor: Factor, old: int, new: int, old_states: Array) -> Factor:
    """Return a factor with `new` in the place of `old`, whose state is `old_states[state of new]`."""
    values = factor.values.take(old_states, factor.scope.index(old))
    axes = [new if variable == old else variable for variable in factor.scope]
    scope = tuple(dict.fromkeys(axes))
    # If the factor had both variables, this takes their diagonal.
    values = np.einsum(values, [scope.index(variable) for variable in axes], range(len(scope)))
    return Factor(scope, values, factor.floor)
