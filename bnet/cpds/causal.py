"""The protocol of a CPD that is written as a list of causes, as in `noisy_or(Flu: 0.8, Cold: 0.4, leak: 0.01)`."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar, Self

import numpy as np

from bnet.cpds.base import CPD, ParameterUse, Replacements, TabularCPD
from bnet.variables import Variable


@dataclass(frozen=True, eq=False)
class CausalCPD(CPD):
    """A model of independent causal influence: the leak and each parent have an effect, and a kind combines them.

    The link of a parent is the CPT of its effect. The last row of a link, and of the leak, is for the states in which
    it does nothing. The members of a plate share one link.
    """

    leak: TabularCPD
    links: tuple[TabularCPD, ...]

    keywords: ClassVar[Sequence[str]]
    keeps_form_in_learning = True

    @classmethod
    @abstractmethod
    def neutral_state(cls, keyword: str, child: Variable) -> int:
        """Return the effect of a cause that does nothing. Raise `ValueError` if the keyword does not suit the child."""

    @classmethod
    @abstractmethod
    def from_causes(cls, keyword: str, child: Variable, leak: TabularCPD, links: Sequence[TabularCPD]) -> Self:
        """Return the CPD that `keyword(...)` describes."""

    @abstractmethod
    def keyword(self, child: Variable) -> str:
        """Return the keyword with which `from_causes` would make this CPD."""

    @cached_property
    def parameter_uses(self) -> Sequence[ParameterUse]:
        distinct = dict.fromkeys(table.rows for table in (*self.links, self.leak))
        return [ParameterUse(rows, len(rows) - 1, np.arange(len(rows))) for rows in distinct]

    def with_parameters(self, new: Replacements) -> Self:
        if new.keys().isdisjoint(self.parameters):
            return self
        tables = {table: table.with_parameters(new) for table in {*self.links, self.leak}}
        return replace(self, leak=tables[self.leak], links=tuple(tables[link] for link in self.links))
