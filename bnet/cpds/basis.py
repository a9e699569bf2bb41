"""The CPD of a regression on formulas that are not linear in the parents, as in `normal(? + ? * log(X), ?)`."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from bnet.arrays import Array
from bnet.cpds.base import ParameterUse, ParentValues, Replacements, fixed_axis
from bnet.cpds.hybrid import HybridCPD
from bnet.cpds.linear_gaussian import LinearGaussian
from bnet.cpds.real_formulas import Formula, require_within_limit, values_by_name
from bnet.cpds.root_moments import RootMoments
from bnet.expressions.affine import Affine, affine, in_cases
from bnet.variables import Variable


@dataclass(frozen=True, eq=False)
class BasisFunctionCPD(HybridCPD):
    """The `rows` are linear in the continuous parents and then in the `functions`, each of which is one quantity.

    `is_used`, of shape (rows, functions), says where a function is evaluated. Elsewhere it counts as 0. `names` has
    what the functions call each parent, and `fixed` the state of each name that was a parent before `fixing`.
    """

    names: tuple[str, ...]
    row_of: Array
    rows: LinearGaussian
    functions: tuple[Formula, ...]
    is_used: Array
    fixed: Mapping[str, int] = field(default_factory=dict)

    def label(self, child: Variable) -> str:
        return "continuous"

    def fixing(self, axis: int, state: int) -> Self:
        sizes, row_of = fixed_axis(self.sizes, self.row_of, axis, state)
        names, fixed = self.names[:axis] + self.names[axis + 1 :], {**self.fixed, self.names[axis]: state}
        return replace(self, sizes=sizes, names=names, row_of=row_of, fixed=fixed)

    def linear(self, parents: ParentValues, count: int) -> LinearGaussian:
        rows = LinearGaussian(**self.rows.take(self.row_of[self.configurations_of(parents, count)]).arrays)
        continuous = [self.names[axis] for axis in self.continuous_axes]
        for column, (cases, form) in enumerate(self._evaluated(parents, count), len(continuous)):
            factors = rows.coefficients[cases, ..., column]
            rows.intercepts[cases] += factors * form.constant[:, None, None]
            for name, coefficients in form.coefficients.items():
                rows.coefficients[cases, ..., continuous.index(name)] += factors * coefficients[:, None, None]
        rows = replace(rows, coefficients=rows.coefficients[..., : len(continuous)])
        return rows.given([parents[axis] for axis in self.continuous_axes])

    @property
    def function_count(self) -> int:
        return len(self.functions)

    def function_values(self, parents: ParentValues, count: int) -> Array:
        values = np.zeros((count, len(self.functions)))
        for column, (cases, form) in enumerate(self._evaluated(parents, count)):
            values[cases, column] = form.known
        return values

    def statistics(self, parents: ParentValues, values: Array, weights: Array | None) -> RootMoments:
        count = len(values)
        numbers = np.vstack([*self.continuous_values(parents), self.function_values(parents, count).T, values.T]).T
        return self.rows.statistics(numbers, self.row_of[self.configurations_of(parents, count)], weights)

    @property
    def parameter_uses(self) -> Sequence[ParameterUse]:
        return (ParameterUse(self.rows, len(self.rows), self.row_of),)

    def with_parameters(self, new: Replacements) -> Self:
        return replace(self, rows=new[self.rows]) if self.rows in new else self  # type: ignore[arg-type]

    def _evaluated(self, parents: ParentValues, count: int) -> Iterator[tuple[Array, Affine]]:
        """Yield, for each function, the cases that use it and its values there."""
        values = values_by_name(self.names, parents, self.fixed, count)
        rows = self.row_of[self.configurations_of(parents, count)]
        for ((quantity,), span), is_used in zip(self.functions, self.is_used.T, strict=True):
            cases = np.flatnonzero(is_used[rows])
            if not len(cases):
                yield cases, Affine(np.zeros(0), {})
                continue
            form = affine(quantity, in_cases(values, quantity.variables, cases), len(cases))
            require_within_limit(form.constant, span)
            yield cases, form
