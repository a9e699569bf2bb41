"""Finds whether the rows that a file leaves empty are for combinations of states that cannot occur.

Tools write such a row as zeros, or as Netica's `@imposs`. No probability and no expected utility depends on it.
"""

from collections.abc import Mapping

import numpy as np

from bnet.arrays import Array, configuration_at, configuration_of
from bnet.cpds.base import TabularCPD
from bnet.diagnostics import Diagnostics, Span
from bnet.model.builder import ModelBuilder
from bnet.model.dag import Family
from bnet.notation import counted, listing
from bnet.variables import Role


def report_empty_rows(
    empty_rows: Mapping[str, tuple[Array, Span]], builder: ModelBuilder, diagnostics: Diagnostics
) -> None:
    """Give an error for each table with an empty row whose case can occur, and a warning for the others.

    `empty_rows` has, by variable, the configurations that have no row and the place of the table.
    """
    variables, supports = builder.variables, _Supports(builder.families)
    for name, (configurations, span) in empty_rows.items():
        family = builder.families[name]
        needed = supports.not_ruled_out(family, configurations)
        if len(needed):
            positions = zip(family.parents, configuration_at(int(needed[0]), family.distribution.sizes), strict=True)
            case = listing(f"{parent} = {variables[parent].states[position]}" for parent, position in positions)
            row = f"the row of '{name}' for {case}" if case else f"the table of '{name}'"
            diagnostics.error(span, f"{row} is all zeros or undefined, and no parent's table rules it out")
        else:
            filling = "the utility 0" if variables[name].role is Role.UTILITY else "a uniform distribution"
            cases = counted(len(configurations), "case")
            diagnostics.warn(span, f"'{name}' has no row for {cases} that cannot occur; each gets {filling}")


class _Supports:
    """Which states the CPTs of a model leave possible."""

    def __init__(self, families: Mapping[str, Family]) -> None:
        self._families = families
        self._projections: dict[tuple[TabularCPD, tuple[int, ...]], Array] = {}

    def not_ruled_out(self, family: Family, configurations: Array) -> Array:
        """Return those of a family's `configurations` to which no parent's own table gives the probability 0.

        Tables further up are not consulted, since that would be inference, which can take exponential time.
        """
        states = dict(zip(family.parents, configuration_at(configurations, family.distribution.sizes), strict=True))
        is_possible = np.ones(len(configurations), bool)
        for parent in family.parents:
            table, grandparents = self._families[parent].distribution, self._families[parent].parents
            if isinstance(table, TabularCPD):
                shared = tuple(axis for axis, name in enumerate(grandparents) if name in states)
                sizes = [table.sizes[axis] for axis in shared]
                rows = configuration_of([states[grandparents[axis]] for axis in shared], sizes, len(configurations))
                is_possible &= self._projection(table, shared)[rows, states[parent]]
        remaining: Array = configurations[is_possible]
        return remaining

    def _projection(self, table: TabularCPD, axes: tuple[int, ...]) -> Array:
        """Return which states can occur in each configuration of some of the parents, with any of the others."""
        if (table, axes) not in self._projections:
            states = configuration_at(np.arange(table.configurations), table.sizes)
            sizes = [table.sizes[axis] for axis in axes]
            rows = configuration_of([states[axis] for axis in axes], sizes, table.configurations)
            support = self._projections[table, axes] = np.zeros((rows.max() + 1, table.size), bool)
            np.logical_or.at(support, rows, (table.rows.floats > 0)[table.row_of])
        return self._projections[table, axes]
