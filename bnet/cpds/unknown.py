"""A whole table that is written as `?`."""

from dataclasses import dataclass, replace

import numpy as np

from bnet.cpds.base import CPD, RowCPD
from bnet.cpds.categorical import CategoricalRows
from bnet.cpds.gaussian import GaussianMixture
from bnet.cpds.hybrid import LinearGaussianCPD
from bnet.cpds.linear_gaussian import LinearGaussian
from bnet.cpds.parameters import Parameters
from bnet.errors import QueryError
from bnet.variables import Variable


@dataclass(frozen=True, eq=False)
class UnknownCPD(CPD):
    """A CPD with no numbers yet. It is learned as a CPT or, for a continuous child, as normal distributions."""

    # Each continuous parent as the heading of the table writes it.
    spellings: tuple[str, ...] = ()

    @property
    def table(self) -> RowCPD:
        raise QueryError("a table that is written as '?' has no rows yet; run fit to learn it from data")

    @property
    def is_unlearned(self) -> bool:
        return True

    def implied_parameter_count(self, child: Variable) -> int:
        """Count those of the table that it will be learned as, which may be too large to make."""
        parents = len(self.continuous_axes)
        if child.is_discrete:
            return self.configurations * (len(child.states) - 1) * (parents + 1)
        return self.configurations * max(child.dimensions, 1) * (parents + 2)

    def with_separate_rows(self, child: Variable) -> RowCPD | LinearGaussianCPD:
        if self.is_hybrid:
            numbers = LinearGaussian.standard(self.configurations, 1, child.dimensions, len(self.continuous_axes))
            return LinearGaussianCPD(
                self.sizes, np.arange(self.configurations), replace(numbers, spellings=self.spellings)
            )
        rows: Parameters
        if child.is_discrete:
            rows = CategoricalRows(np.ones((self.configurations, len(child.states))))
        else:
            rows = GaussianMixture.standard(self.configurations, 1, child.dimensions)
        return RowCPD.of(self.sizes, np.arange(self.configurations), rows)
