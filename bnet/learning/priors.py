"""Dirichlet priors, as counts to add."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from bnet.arrays import Array
from bnet.errors import QueryError
from bnet.variables import Variable


@dataclass(frozen=True)
class Prior:
    """`alpha` is added to every count, or maps variables to a number, or to one for each state.

    `ess` is the equivalent sample size of a BDeu prior, which is spread evenly over each table.
    """

    alpha: Any = 0
    ess: float = 0
    estimate: str = "mean"

    def __post_init__(self) -> None:
        if self.estimate not in ("mean", "map"):
            raise QueryError(f"the estimate is 'mean' or 'map', not {self.estimate!r}")
        if not (isinstance(self.ess, Real) and 0 <= self.ess < math.inf):
            raise QueryError(f"ess must be a number, 0 or more, not {self.ess!r}")

    def counts(self, variable: Variable, shares: Array) -> Array:
        """Rows by states. `shares` has the share of the table's cases that each row serves."""
        alpha = self.alpha.get(variable.name, 0) if isinstance(self.alpha, Mapping) else self.alpha
        if isinstance(alpha, Mapping):
            named = {
                str(state).lower() if isinstance(state, bool) else str(state): each for state, each in alpha.items()
            }
            for state in named.keys() - variable.states:
                raise QueryError(variable.no_such_state(state))
            alpha = [named.get(state, 0) for state in variable.states]
        try:
            counts = np.broadcast_to(np.array(alpha, float), (len(shares), len(variable.states)))
        except (TypeError, ValueError):
            counts = np.array(math.nan)
        if not ((counts >= 0) & (counts < 1e15)).all():
            raise QueryError(f"alpha for '{variable.name}' must be a number, 0 or more, or one for each state")
        counts = counts + self.ess * shares[:, None] / len(variable.states)
        if self.estimate == "mean" or not counts.any():
            return np.asarray(counts)
        if counts.min() < 1:
            raise QueryError(
                f"a MAP estimate needs prior counts of 1 or more, and '{variable.name}' has {counts.min():g}"
            )
        return np.asarray(counts - 1)
