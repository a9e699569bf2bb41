"""The likelihood of a plate of leaves whose members are all observed, as a sparse matrix."""

from typing import Any

import numpy as np

from bnet.arrays import Array
from bnet.cpds.base import RowCPD
from bnet.cpds.parameters import SparseMatrixParameters
from bnet.cpds.statistics import Statistic
from bnet.errors import DataError
from bnet.model.dag import Model


class SparsePlate:
    """A plate of leaves that share one CPD, whose `parameters` can read sparse matrices, as Boolean and Poisson can.

    `rows` has shape (members, parent configurations), and gives the row of the parameters that each of them uses.
    """

    def __init__(self, model: Model, name: str) -> None:
        self.variable = model.variables[name]
        family = model.families.get(name)
        unsuitable = DataError(
            f"a sparse matrix needs Boolean or poisson leaves with one table, and '{name}' is not that"
        )
        if family is None or family.lags or _is_named_by_another_family(model, name):
            raise unsuitable
        table = family.distribution
        if not (isinstance(table, RowCPD) and isinstance(table.rows, SparseMatrixParameters)):
            raise unsuitable
        if not table.rows.reads_sparse_matrices(self.variable):
            raise unsuitable
        self.parents, self.parameters = family.parents, table.rows
        assert self.variable.index
        members = self.variable.index.size
        if family.index_axis is None:
            self.rows = np.broadcast_to(table.row_of, (members, len(table.row_of)))
        else:
            members_first = np.moveaxis(table.row_of.reshape(table.sizes), family.index_axis, 0)
            self.rows = members_first.reshape(members, -1)

    def log_likelihoods(self, matrix: Any, *, normalised: bool) -> Array:
        """Return an array of shape (cases, parent configurations) for a sparse matrix of shape (cases, members).

        Unless they must be `normalised`, a term that is the same for all configurations may be left out.
        """
        return self.parameters.sparse_log_prob(matrix, self.rows, self.variable, normalised=normalised)

    def statistics(self, matrix: Any, case_weights: Array) -> Statistic:
        """Return the sufficient statistics of a matrix, whose cases have weights of shape (cases, configurations)."""
        sums = matrix.T @ case_weights
        counts = np.broadcast_to(case_weights.sum(axis=0), self.rows.shape)
        rows, row_count = self.rows.ravel(), len(self.parameters)
        sums_by_row = np.bincount(rows, sums.ravel(), row_count)
        counts_by_row = np.bincount(rows, counts.ravel(), row_count)
        return self.parameters.sparse_statistics(sums_by_row, counts_by_row, self.variable)


def _is_named_by_another_family(model: Model, name: str) -> bool:
    """Return whether a member of a plate has a CPD of its own, or is a parent."""
    for child, family in model.families.items():
        if child != name and any(model.declared_name(member) == name for member in (child, *family.parents)):
            return True
    return False
