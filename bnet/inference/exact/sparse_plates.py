"""A plate of leaves whose members are all observed, as a sparse matrix."""

from typing import Any

import numpy as np

from bnet.arrays import Array
from bnet.errors import DataError
from bnet.model.dag import Model
from bnet.model.densities import DensityCPD, Poisson, log_factorials
from bnet.model.tables import TabularCPD


class SparsePlate:
    """`rows` has the row of its block that each member uses, for each combination of the parents' states."""

    def __init__(self, model: Model, name: str) -> None:
        self.variable, family = model.variables[name], model.families.get(name)
        table = family.distribution if family else None
        others = [(key, *each.parents) for key, each in model.families.items() if key != name]
        is_counts = isinstance(table, DensityCPD) and isinstance(table.rows, Poisson)
        is_presence = isinstance(table, TabularCPD) and self.variable.true_position is not None
        if (
            not (family and (is_counts or is_presence))
            or family.lags
            or name in {model.declared_name(member) for members in others for member in members}
        ):
            raise DataError(f"a sparse matrix needs Boolean or poisson leaves with one table, and '{name}' is not that")
        assert isinstance(table, TabularCPD | DensityCPD)
        assert self.variable.index
        self.parents, self.block, members = family.parents, table.rows, self.variable.index.size
        if family.index_axis is None:
            self.rows = np.broadcast_to(table.row_of, (members, len(table.row_of)))
        else:
            self.rows = np.moveaxis(table.row_of.reshape(table.sizes), family.index_axis, 0).reshape(members, -1)

    def log_likelihoods(self, matrix: Any, *, whole: bool) -> Array:
        """Rows by combinations of the parents' states. Unless `whole`, a term that they all share may be missing."""
        if isinstance(self.block, Poisson):
            rates = self.block.rates[self.rows]
            logs = _sum_of_logs(matrix, rates) - rates.sum(axis=0)
            if whole:
                factorials = type(matrix)((log_factorials(matrix.data), matrix.indices, matrix.indptr), matrix.shape)
                logs -= factorials @ np.ones((matrix.shape[1], 1))
            return np.asarray(logs)
        true = self.variable.true_position or 0
        present, absent = (self.block.floats[:, state][self.rows] for state in (true, 1 - true))  # type: ignore[union-attr]
        certain, absent = absent == 0, np.where(absent, absent, 1)
        logs = _sum_of_logs(matrix, present / absent) + np.log(absent).sum(axis=0)
        return np.asarray(np.where(matrix @ certain < certain.sum(axis=0), -np.inf, logs) if certain.any() else logs)


def _sum_of_logs(matrix: Any, factors: Array) -> Array:
    if factors.all():
        return np.asarray(matrix @ np.log(factors))
    return np.where(matrix @ (factors == 0) > 0, -np.inf, matrix @ np.log(np.where(factors, factors, 1)))
