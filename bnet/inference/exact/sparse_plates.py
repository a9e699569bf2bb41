"""The likelihood of a plate of leaves whose members are all observed, as a sparse matrix."""

from typing import Any

import numpy as np

from bnet.arrays import Array
from bnet.errors import DataError
from bnet.model.dag import Model
from bnet.model.densities import DensityCPD, Poisson, log_factorials
from bnet.model.tables import CategoricalRows, TabularCPD


class SparsePlate:
    """A plate of Boolean or Poisson leaves that share one CPD, whose parameters are `block`.

    `rows` has shape (members, parent configurations), and gives the row of `block` that each of them uses.
    """

    def __init__(self, model: Model, name: str) -> None:
        self.variable = model.variables[name]
        cpd = _boolean_or_poisson_cpd(model, name)
        if cpd is None or model.families[name].lags or _is_named_by_another_family(model, name):
            raise DataError(f"a sparse matrix needs Boolean or poisson leaves with one table, and '{name}' is not that")
        family = model.families[name]
        self.parents = family.parents
        self.block = cpd.rows
        assert self.variable.index
        members = self.variable.index.size
        if family.index_axis is None:
            self.rows = np.broadcast_to(cpd.row_of, (members, len(cpd.row_of)))
        else:
            members_first = np.moveaxis(cpd.row_of.reshape(cpd.sizes), family.index_axis, 0)
            self.rows = members_first.reshape(members, -1)

    def log_likelihoods(self, matrix: Any, *, whole: bool) -> Array:
        """Return an array of shape (cases, parent configurations) for a sparse matrix of shape (cases, members).

        Unless `whole`, a term that is the same for all configurations may be left out.
        """
        if isinstance(self.block, Poisson):
            return _poisson_log_likelihoods(matrix, self.block.rates[self.rows], whole=whole)
        assert isinstance(self.block, CategoricalRows)
        true = self.variable.true_position or 0
        false = 1 - true
        probabilities = self.block.floats
        return _bernoulli_log_likelihoods(matrix, probabilities[:, true][self.rows], probabilities[:, false][self.rows])


def _boolean_or_poisson_cpd(model: Model, name: str) -> TabularCPD | DensityCPD | None:
    """Return the CPD that a plate's members share, if it is the CPT of a Boolean or a Poisson distribution."""
    if name not in model.families:
        return None
    cpd = model.families[name].distribution
    if isinstance(cpd, DensityCPD) and isinstance(cpd.rows, Poisson):
        return cpd
    if isinstance(cpd, TabularCPD) and model.variables[name].true_position is not None:
        return cpd
    return None


def _is_named_by_another_family(model: Model, name: str) -> bool:
    """Return whether a member of a plate has a CPD of its own, or is a parent."""
    for child, family in model.families.items():
        if child != name and any(model.declared_name(member) == name for member in (child, *family.parents)):
            return True
    return False


def _poisson_log_likelihoods(counts: Any, rates: Array, *, whole: bool) -> Array:
    """Return the sum over members of `count * log(rate) - rate`, less `log(count!)` if `whole`."""
    logs = _sum_of_logs(counts, rates) - rates.sum(axis=0)
    if whole:
        factorials = type(counts)((log_factorials(counts.data), counts.indices, counts.indptr), counts.shape)
        logs -= factorials @ np.ones((counts.shape[1], 1))
    return np.asarray(logs)


def _bernoulli_log_likelihoods(matrix: Any, p_true: Array, p_false: Array) -> Array:
    """Return the log-probability that all members are false, plus the log-odds of those that are true."""
    # A member that cannot be false has no odds. It is left out here, and checked below.
    must_be_true = p_false == 0
    p_false = np.where(must_be_true, 1, p_false)
    logs = _sum_of_logs(matrix, p_true / p_false) + np.log(p_false).sum(axis=0)
    if must_be_true.any():
        is_impossible = matrix @ must_be_true < must_be_true.sum(axis=0)
        logs = np.where(is_impossible, -np.inf, logs)
    return np.asarray(logs)


def _sum_of_logs(matrix: Any, factors: Array) -> Array:
    """Return `matrix @ log(factors)`, in which 0 times the logarithm of 0 counts as 0."""
    if factors.all():
        return np.asarray(matrix @ np.log(factors))
    is_zero = factors == 0
    meets_a_zero = matrix @ is_zero > 0
    return np.where(meets_a_zero, -np.inf, matrix @ np.log(np.where(is_zero, 1, factors)))
