"""The discrete variables of a page's plan, and the factors over them."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from bnet.arrays import Array
from bnet.cpds.base import CPD, FunctionCPD, TabularCPD
from bnet.inference.factors import Scope
from bnet.page.limits import MAX_NUMBERS, require_at_most


class Factors:
    """Discrete variables, numbered parents first, with the auxiliary ones that compact CPDs add.

    Unlike in a `FactorGraph`, two definitions never share a variable, since the reader may intervene on either.

    Attributes:
        sizes: The number of states of each variable.
        scopes: The variables of each factor.
        tables: The CPT of each factor, or None if the script works out its values.
        own_factors: For each variable, the factor of its CPT, in whose scope it comes last.
        numbers: The number of each variable that has a name.
    """

    def __init__(self) -> None:
        self.sizes: list[int] = []
        self.scopes: list[Scope] = []
        self.tables: list[TabularCPD | None] = []
        self.own_factors: list[int] = []
        self.numbers: dict[str, int] = {}

    def add_variable(self, table: TabularCPD, parents: Sequence[int]) -> int:
        """Add a variable with its CPT, and return its number."""
        return self._add(table.size, parents, table)

    def add_cpd(self, cpd: CPD, size: int, parents: Sequence[int]) -> int:
        """Add a variable with so many states, and return its number.

        A compact CPD becomes a series of tables, unless those would hold more entries than its one full table.
        """
        entries_in_series = 0

        def count(table: TabularCPD, _: Sequence[int]) -> int:
            nonlocal entries_in_series
            entries_in_series += table.configurations * table.size
            return 0

        cpd.add_factors(parents, count)
        if cpd.configurations * size <= min(entries_in_series, MAX_NUMBERS):
            return self.add_variable(cpd.cpt, parents)
        return cpd.add_factors(parents, self.add_variable)

    def add_decision(self, options: int) -> int:
        """Add a decision, and return its number. Its factor is its policy, whose scope is known only with the plan."""
        return self._add(options, [], None)

    def add_factor(self, scope: Sequence[int], table: TabularCPD | None = None) -> int:
        """Add a factor, and return its number."""
        self.scopes.append(tuple(scope))
        self.tables.append(table)
        return len(self.scopes) - 1

    def set_policy_scope(self, scope: Sequence[int]) -> None:
        """Make the factor of a decision, which comes last in `scope`, span those variables."""
        self.scopes[self.own_factors[scope[-1]]] = tuple(scope)

    @property
    def families(self) -> list[tuple[TabularCPD | None, Scope]]:
        """The CPT and the parents of each variable."""
        return [(self.tables[factor], self.scopes[factor][:-1]) for factor in self.own_factors]

    def as_data(self, other_numbers: int) -> dict[str, Any]:
        """Return the sizes, the factors and their distinct tables, whose numbers count with some others."""
        positions = {table: position for position, table in enumerate(dict.fromkeys(filter(None, self.tables)))}
        tables = list(map(_compact, positions))
        numbers = sum(array.size for table in tables for array in table.values())
        require_at_most(numbers + other_numbers, MAX_NUMBERS, "numbers in its tables")
        return {
            "sizes": self.sizes,
            "tables": [{key: as_json(array) for key, array in table.items()} for table in tables],
            "factors": [
                {"scope": scope, "table": None if table is None else positions[table]}
                for scope, table in zip(self.scopes, self.tables, strict=True)
            ],
        }

    def _add(self, size: int, parents: Sequence[int], table: TabularCPD | None) -> int:
        number = len(self.sizes)
        self.sizes.append(size)
        self.own_factors.append(self.add_factor([*parents, number], table))
        return number


def as_json(array: Array) -> Any:
    """Return an array as nested lists. JSON has no infinity, so the logarithm of 0 becomes None."""
    return np.where(array == -np.inf, np.array(None), array).tolist()


def _compact(table: TabularCPD) -> dict[str, Array]:
    """Return a CPT as the state in each configuration or, if it is no function, as distinct rows with their uses."""
    if isinstance(table, FunctionCPD):
        return {"results": table.row_of}
    kind, rows = ("logs", table.rows.logs) if table.rows.underflows else ("rows", table.rows.floats)
    used, use_of = np.unique(table.row_of, return_inverse=True)
    distinct, position_of_used = np.unique(rows[used], axis=0, return_inverse=True)
    return {kind: distinct, "rowOf": position_of_used.ravel()[use_of]}
