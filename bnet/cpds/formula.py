"""The CPD of a table whose cells are formulas in so many parents that it cannot have a row for each configuration."""

from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property

import numpy as np

from bnet.cpds.base import AddVariable, ParameterUse, TabularCPD
from bnet.cpds.categorical import CategoricalRows
from bnet.cpds.deterministic import DecomposedCPD
from bnet.expressions.decomposition import Decomposition


@dataclass(frozen=True, eq=False)
class FormulaCPD(DecomposedCPD):
    """`row_chooser` is the function of the parents that says which of the `rows` serves them."""

    row_chooser: Decomposition
    rows: CategoricalRows

    @property
    def decomposition(self) -> Decomposition:
        return self.row_chooser

    @cached_property
    def table(self) -> TabularCPD:
        return TabularCPD(self.sizes, self.all_results(), self.rows)

    def exact_row(self, parent_states: Sequence[int]) -> Sequence[Fraction]:
        (row,) = self.results([np.array(state) for state in parent_states], 1)
        return tuple(self.rows.fractions[row])

    def add_factors(self, parents: Sequence[int], add: AddVariable) -> int:
        return add(self._given_the_row, [super().add_factors(parents, add)])

    @property
    def parameter_uses(self) -> Sequence[ParameterUse]:
        return self._given_the_row.parameter_uses

    @cached_property
    def _given_the_row(self) -> TabularCPD:
        return TabularCPD((len(self.rows),), np.arange(len(self.rows)), self.rows)
