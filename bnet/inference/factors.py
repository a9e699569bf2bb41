"""Factors, and the array operations that every method shares."""

import math
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from bnet.arrays import Array

Scope = tuple[int, ...]
_SMALL_PRODUCT = 1000


class Factor(NamedTuple):
    """An array with one axis for each variable of its scope."""

    scope: Scope
    values: Array
    # A bound below the logarithm of every positive value, or None if the values are logarithms themselves.
    floor: float | None

    def logarithms(self) -> Array:
        if self.floor is None:
            return self.values
        with np.errstate(divide="ignore"):
            return np.asarray(np.log(self.values))

    def keeping(self, states: Mapping[int, Array]) -> "Factor":
        if not states:
            return self
        values = self.values
        for axis, variable in enumerate(self.scope):
            if variable in states:
                values = values.take(states[variable], axis)
        return Factor(self.scope, values, self.floor)

    def fixing(self, states: Mapping[int, int]) -> "Factor":
        scope, values = sliced(self.scope, self.values, states)
        return Factor(scope, values, self.floor)


def sliced(scope: Scope, values: Array, states: Mapping[int, int]) -> tuple[Scope, Array]:
    free = tuple([variable for variable in scope if variable not in states])
    if len(free) == len(scope):
        return scope, values
    return free, values[(*[states.get(variable, slice(None)) for variable in scope], ...)]


def aligned(scope: Scope, values: Array, target: Sequence[int]) -> Array:
    """A view that broadcasts against an array over `target`."""
    view = values.transpose([scope.index(variable) for variable in target if variable in scope])
    return view[(*[slice(None) if variable in scope else None for variable in target], ...)]


def smallest_positive(values: Array) -> float:
    return float(values.min(where=values > 0, initial=math.inf))


def folded(factors: Sequence[Factor], crowd: int = 8) -> list[Factor]:
    """Many factors on one scope, as observed children leave on their parents, become one."""
    groups: dict[Scope, list[Factor]] = {}
    for factor in factors:
        groups.setdefault(factor.scope, []).append(factor)
    result = []
    for scope, group in groups.items():
        if len(group) < crowd:
            result += group
            continue
        logs = np.array([factor.values for factor in group]).reshape(len(group), -1)
        with np.errstate(divide="ignore"):
            np.log(logs, out=logs, where=np.array([[factor.floor is not None] for factor in group]))
        # NumPy sums pairwise, with far less rounding, only along a contiguous axis.
        result.append(Factor(scope, logs.T.copy().sum(axis=1).reshape(group[0].values.shape), None))
    return result


def sum_product(a_scope: Scope, a: Array, b_scope: Scope, b: Array, keep: Collection[int]) -> tuple[Scope, Array]:
    """The product of two arrays, summed over the variables that are not in `keep`."""
    sizes = dict(zip(a_scope + b_scope, a.shape + b.shape, strict=True))
    if math.prod(sizes.values()) <= _SMALL_PRODUCT:
        label = {variable: number for number, variable in enumerate(sizes)}.__getitem__
        scope = tuple([variable for variable in sizes if variable in keep])
        result = np.einsum(a, [*map(label, a_scope)], b, [*map(label, b_scope)], [*map(label, scope)])
        return scope, np.asarray(result, a.dtype)
    if a.size < b.size:
        a_scope, a, b_scope, b = b_scope, b, a_scope, a
    shared = [variable for variable in a_scope if variable in b_scope]
    batch = [variable for variable in shared if variable in keep]
    inner = [variable for variable in shared if variable not in keep]
    rows = [variable for variable in a_scope if variable in keep and variable not in shared]
    columns = [variable for variable in b_scope if variable in keep and variable not in shared]
    left = _grouped(a_scope, a, (batch, rows, inner), sizes)
    right = _grouped(b_scope, b, (batch, inner, columns), sizes)
    result = left * right if not inner else left @ right
    scope = (*batch, *rows, *columns)
    return scope, result.reshape([sizes[variable] for variable in scope])


def _grouped(scope: Scope, values: Array, groups: Sequence[list[int]], sizes: Mapping[int, int]) -> Array:
    """One axis for each group of variables, with all other variables summed out."""
    wanted = [variable for group in groups for variable in group]
    if len(wanted) < len(scope):
        summed = np.einsum(values, range(len(scope)), [scope.index(variable) for variable in wanted])
        scope, values = tuple(wanted), np.asarray(summed, values.dtype)
    shape = [math.prod([sizes[variable] for variable in group]) for group in groups]
    return values.transpose([scope.index(variable) for variable in wanted]).reshape(shape)
