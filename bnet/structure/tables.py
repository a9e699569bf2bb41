"""A learned graph with the statistics of its families, from which its numbers follow."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bnet.arrays import Array
from bnet.kernels import families
from bnet.structure.cases import Cases, Families


@dataclass(frozen=True, eq=False)
class Tables:
    """A graph `are_parents[child, parent]` with the sufficient statistics of its families, in cases."""

    are_parents: Array
    sizes: Array
    layout: Array
    statistics: Array

    @classmethod
    def counted(cls, are_parents: Array, cases: Cases) -> "Tables":
        """Return a copy of the graph, with its statistics in the cases."""
        asked = Families(np.arange(len(are_parents)), are_parents.copy())
        layout = cases.layout(asked, most_entries=0)
        return cls(asked.are_parents, cases.sizes, layout, cases.weight * cases.statistics(asked, layout))

    @cached_property
    def parents(self) -> list[list[int]]:
        """The parents of each variable in ascending order, which puts the discrete ones first."""
        parents: list[list[int]] = [[] for _ in self.are_parents]
        for child, parent in np.argwhere(self.are_parents).tolist():
            parents[child].append(parent)
        return parents

    def counts(self, child: int, ess: float) -> Array:
        """Return a discrete variable's counts with those of a BDeu prior, as (configurations, states)."""
        own = self._of_family(child)
        return own.reshape(-1, self.sizes[child]) + ess / own.size

    def regressions(self, child: int) -> Array:
        """Return for each configuration a standardised variable's intercept, its coefficients, and its variance."""
        term_count = 2 + sum(parent >= len(self.sizes) for parent in self.parents[child])
        return families.regressions(self._of_family(child), term_count)

    def _of_family(self, child: int) -> Array:
        start, end, rows, _ = self.layout[child].tolist()
        return self.statistics[start:end].reshape(rows, -1)
