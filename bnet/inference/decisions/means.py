"""Utilities that are linear in continuous variables, as tables over discrete ones.

The expectation of a linear formula needs only each variable's mean, given its parents. So the means are substituted,
from the children back to the roots, whatever the family of each distribution.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from bnet.arrays import Array, configuration_at
from bnet.cpds.base import DensityCPD, ParentValues
from bnet.cpds.hybrid import HybridCPD
from bnet.cpds.linear_gaussian import LinearGaussian
from bnet.cpds.parameters import Density
from bnet.cpds.real_formulas import RealFormulaCPD, normals
from bnet.expressions.affine import NotLinear, affine
from bnet.expressions.tree import Quantity
from bnet.inference.decisions.problem import Problem
from bnet.inference.limits import require_memory

# A formula in floats holds about so many bytes for each configuration of its discrete variables.
_BYTES_PER_CASE = 200


class _Table(NamedTuple):
    """Numbers with an axis for each discrete variable of a scope."""

    scope: tuple[str, ...]
    values: Array

    def times(self, other: "_Table", memory_limit: int) -> "_Table":
        """Return the product of two tables."""
        sizes = dict(zip(self.scope + other.scope, self.values.shape + other.values.shape, strict=True))
        require_memory(math.prod(sizes.values()) * _BYTES_PER_CASE, memory_limit)
        axes = {name: axis for axis, name in enumerate(sizes)}
        own, others = ([axes[name] for name in table.scope] for table in (self, other))
        return _Table(tuple(sizes), np.asarray(np.einsum(self.values, own, other.values, others, range(len(axes)))))


class Linear(NamedTuple):
    """A mean: an intercept, and a coefficient for each of some continuous variables."""

    intercept: _Table
    coefficients: dict[str, _Table]


def with_means(
    problem: Problem, formulas: Sequence[tuple[str, Quantity]], keep: Callable[[str, Quantity], None]
) -> Iterator[tuple[str, tuple[str, ...], Array]]:
    """Yield the name, the scope and the flat values of tables whose sum has the expectation of some named formulas.

    A formula that cannot be treated in this way is passed to `keep`.
    """
    means = _linear_means(problem)
    # For each continuous variable, its coefficients in the total, by their scopes.
    pending: dict[str, dict[tuple[str, ...], Array]] = {name: {} for name in means}

    def add_coefficient(variable: str, table: _Table) -> None:
        pending[variable][table.scope] = pending[variable].get(table.scope, 0) + table.values

    for utility, formula in formulas:
        try:
            linear = _of_formula(problem, formula)
        except NotLinear:
            linear = None
        if linear is None or not linear.coefficients.keys() <= means.keys():
            keep(utility, formula)
            continue
        yield utility, linear.intercept.scope, linear.intercept.values.ravel()
        for variable, coefficient in linear.coefficients.items():
            add_coefficient(variable, coefficient)

    for variable, mean in reversed(means.items()):
        for scope, values in pending.pop(variable).items():
            weight = _Table(scope, np.asarray(values))
            product = weight.times(mean.intercept, problem.memory_limit)
            yield f"the term in {variable}", product.scope, product.values.ravel()
            for parent, coefficient in mean.coefficients.items():
                add_coefficient(parent, weight.times(coefficient, problem.memory_limit))


def _linear_means(problem: Problem) -> dict[str, Linear]:
    """Return the mean of each continuous variable that can be substituted, parents first.

    Such a variable's parents alone decide its mean, since it has no descendant that is discrete or becomes known.
    """
    utilities, decisions = set(problem.model.utilities), set(problem.model.decisions)
    informative = [
        parent
        for name, family in problem.families.items()
        if problem.sizes[name] and name not in utilities and name not in decisions
        for parent in family.parents
    ]
    informed_about = problem.model.ancestry([*informative, *problem.findings, *problem.known_from])
    means: dict[str, Linear] = {}
    for name, size in problem.sizes.items():
        if size or name in informed_about or name in utilities:
            continue
        try:
            mean = _of_variable(problem, name)
        except NotLinear:
            continue
        if mean.coefficients.keys() <= means.keys():
            means[name] = mean
    return means


def _cases(problem: Problem, names: Sequence[str]) -> tuple[list[str], dict[str, Array], int]:
    """Return the discrete ones of some variables, the values in each of their configurations, and the count of those.

    The values are the states of the discrete variables, and the readings of the continuous ones that have one.
    """
    scope = [name for name in names if problem.sizes[name]]
    count = math.prod(problem.shape(scope))
    require_memory(count * len(names) * _BYTES_PER_CASE, problem.memory_limit)
    values = dict(zip(scope, configuration_at(np.arange(count), problem.shape(scope)), strict=True))
    readings = {name: np.full(count, problem.readings[name].values[0]) for name in names if name in problem.readings}
    return scope, values | readings, count


def _of_formula(problem: Problem, formula: Quantity) -> Linear:
    scope, values, count = _cases(problem, formula.variables)
    form = affine(formula, values, count)
    return _linear(problem, scope, form.constant, form.coefficients)


def _of_variable(problem: Problem, name: str) -> Linear:
    family = problem.families[name]
    cpd = family.learned(name)
    scope, values, count = _cases(problem, family.parents)
    unknown = [parent for parent in family.parents if parent not in values]
    parents = [values.get(parent) for parent in family.parents]
    if isinstance(cpd, DensityCPD):
        numbers = _means_of_rows(cpd.rows)[cpd.row_of][None]
    elif isinstance(cpd, RealFormulaCPD):
        numbers = _of_formula_rows(cpd, parents, count, len(unknown))
    else:
        assert isinstance(cpd, HybridCPD)
        numbers = _of_normals(cpd.linear(parents, count))
    if not np.isfinite(numbers).all():
        raise NotLinear
    return _linear(problem, scope, numbers[0], dict(zip(unknown, numbers[1:], strict=True)))


def _of_formula_rows(cpd: RealFormulaCPD, parents: ParentValues, count: int, unknown_count: int) -> Array:
    """Return the intercept and then each coefficient of rows of any families, as (1 + unknown parents, cases)."""
    unknown = [name for name, values in zip(cpd.names, parents, strict=True) if values is None]
    numbers = np.zeros((1 + unknown_count, count))
    for row, cases, values in cpd.by_row(parents, count):
        if row.is_normal:
            numbers[:, cases] = _of_normals(normals(row, values, len(cases), unknown))
        else:
            numbers[0, cases] = _means_of_rows(cpd.density(row, values, len(cases)))
    return numbers


def _of_normals(rows: LinearGaussian) -> Array:
    """Return the same for mixtures of normals."""
    of_components = np.concatenate([rows.intercepts[:, :, :1], rows.coefficients[:, :, 0]], axis=2)
    return np.asarray(np.einsum("rc,rcn->nr", rows.weights, of_components))


def _means_of_rows(rows: Density) -> Array:
    if as_normals := LinearGaussian.of_density(rows):
        return np.asarray(_of_normals(as_normals)[0])
    if moments := rows.means_and_variances():
        return moments[0]
    raise NotLinear


def _linear(problem: Problem, scope: Sequence[str], intercept: Array, coefficients: dict[str, Array]) -> Linear:
    tables = {name: _table(problem, scope, values) for name, values in coefficients.items() if values.any()}
    return Linear(_table(problem, scope, intercept), tables)


def _table(problem: Problem, scope: Sequence[str], values: Array) -> _Table:
    """Return a flat array as a table over only those variables of a scope on which it depends."""
    scope = [name for name in scope if problem.sizes[name] > 1]
    values = values.reshape(problem.shape(scope))
    for axis in reversed(range(len(scope))):
        first = values.take([0], axis)
        if (values == first).all():
            values = first.squeeze(axis)
            del scope[axis]
    return _Table(tuple(scope), values)
