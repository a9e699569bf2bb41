"""The leaves that stand for the continuous variables in a discrete network, as likelihoods of their parents."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from bnet.arrays import Array
from bnet.cpds.base import DensityCPD
from bnet.cpds.decimals import as_decimals
from bnet.cpds.gaussian import GaussianMixture
from bnet.model.dag import Family
from bnet.variables import About, Real, Role, Variable

_ANY_DENSITY = GaussianMixture.standard(1, 1, 0)


@dataclass(frozen=True, eq=False)
class _Likelihood(DensityCPD):
    """A CPD under which any reading has the log-likelihoods `logs`. Without those, a reading is its own."""

    logs: Array | None

    def log_likelihoods(self, values: Array) -> Array:
        return values if self.logs is None else np.tile(self.logs, (len(values), 1))

    def precise_log_likelihoods(self, value: Array) -> Array:
        return as_decimals(self.log_likelihoods(value[None])[0])


def likelihood_leaf(name: str, parents: Mapping[str, int], logs: Array | None = None) -> tuple[Variable, Family]:
    """Return a leaf with a log-likelihood for each configuration of some parents, given their numbers of states.

    If there are no `logs`, each row of a table has its own, as the leaf's reading.
    """
    count = math.prod(parents.values())
    cpd = _Likelihood(tuple(parents.values()), np.zeros(count, np.intp), _ANY_DENSITY, logs)
    domain, about = Real(count) if logs is None else Real(), About(label="the continuous variables")
    return Variable(name, domain, about=about, role=Role.AUXILIARY), Family(tuple(parents), cpd)
