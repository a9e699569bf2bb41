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

    def divergences(self, other: "Tables", ess: float) -> Array:
        """Return for each family how much less likely these cases are under another estimate than under their own."""
        divergences = np.empty(len(self.parents))
        for child in range(len(self.parents)):
            if child < len(self.sizes):
                own, others = (each.counts(child, ess) for each in (self, other))
                ratios = own / own.sum(axis=1, keepdims=True) / (others / others.sum(axis=1, keepdims=True))
                divergences[child] = (own * np.log(ratios)).sum()
            else:
                own, others = (
                    self._regression_log_likelihood(child, each.regressions(child)) for each in (self, other)
                )
                divergences[child] = own - others
        return divergences

    def _regression_log_likelihood(self, child: int, regressions: Array) -> Array:
        """Return the log-likelihood of a family's cases under some regressions, up to a constant."""
        moments, variances = self._of_family(child), regressions[:, -1]
        # A residual is this combination of the terms.
        weights = np.column_stack([-regressions[:, :-1], np.ones(len(regressions))])
        first, second = np.tril_indices(weights.shape[1])
        multiplicities = np.where(first == second, 1, 2)
        squares = (multiplicities * weights[:, first] * weights[:, second] * moments[:, : len(first)]).sum(axis=1)
        return np.asarray(-(moments[:, 0] * np.log(variances) + squares / variances).sum() / 2)

    def parameter_counts(self) -> Array:
        """Return the number of free parameters of each family."""
        counts = self.layout[:, families.ROWS].copy()
        counts[: len(self.sizes)] -= counts[: len(self.sizes)] // self.sizes
        counts[len(self.sizes) :] *= 2 + self.are_parents[len(self.sizes) :, len(self.sizes) :].sum(axis=1)
        return counts

    def _of_family(self, child: int) -> Array:
        start, end, rows, _ = self.layout[child].tolist()
        return self.statistics[start:end].reshape(rows, -1)
