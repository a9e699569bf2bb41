"""Factors, and the array operations that every method shares."""

import functools
import math
from collections.abc import Collection, Mapping, Sequence
from string import ascii_letters
from typing import NamedTuple

import numpy as np

from bnet.arrays import Array

Scope = tuple[int, ...]
# Up to this many terms, one call of einsum is quicker than arranging a matrix product.
_SMALL_PRODUCT = 1000
# Fewer factors than this on one scope are not worth merging.
_FEWEST_TO_MERGE = 8


class Factor(NamedTuple):
    """An array with one axis for each variable of its scope."""

    scope: Scope
    values: Array
    # A lower bound on the logarithm of every positive value, or None if the values are logarithms themselves.
    floor: float | None

    def logarithms(self) -> Array:
        """Return the logarithms of the values, in whichever form they are stored."""
        if self.floor is None:
            return self.values
        with np.errstate(divide="ignore"):
            return np.asarray(np.log(self.values))

    def in_floats(self) -> "Factor":
        """Return the factor with plain values, among which one that is too small for a float is 0."""
        if self.floor is not None:
            return self
        values = np.asarray(np.exp(self.values))
        return Factor(self.scope, values, math.log(smallest_positive(values)))

    def keeping(self, states: Mapping[int, Array]) -> "Factor":
        """Return the factor with the axis of each variable in `states` cut down to the listed positions."""
        if not states:
            return self
        values = self.values
        for axis, variable in enumerate(self.scope):
            if variable in states:
                values = values.take(states[variable], axis)
        return Factor(self.scope, values, self.floor)

    def fixing(self, states: Mapping[int, int]) -> "Factor":
        """Return the reduced factor, in which each variable in `states` is held at a position and loses its axis."""
        scope, values = sliced(self.scope, self.values, states)
        return Factor(scope, values, self.floor)


def sliced(scope: Scope, values: Array, states: Mapping[int, int]) -> tuple[Scope, Array]:
    """Return the scope and the view that are left when each variable in `states` is held at a position."""
    free = tuple([variable for variable in scope if variable not in states])
    if len(free) == len(scope):
        return scope, values
    index = [states.get(variable, slice(None)) for variable in scope]
    # The ellipsis keeps the result an array when no axis is left.
    return free, values[(*index, ...)]


def aligned(scope: Scope, values: Array, target: Sequence[int]) -> Array:
    """Return a view that broadcasts against an array over `target`, which must include all of `scope`."""
    view = values.transpose([scope.index(variable) for variable in target if variable in scope])
    index = [slice(None) if variable in scope else np.newaxis for variable in target]
    return view[(*index, ...)]


def smallest_positive(values: Array) -> float:
    """Return the smallest positive value, or infinity if there is none."""
    return float(values.min(where=values > 0, initial=math.inf))


def folded(factors: Sequence[Factor]) -> list[Factor]:
    """Merge each large group of factors that share a scope into one factor of logarithms.

    Such groups are what many observed children leave on their parents.
    """
    groups: dict[Scope, list[Factor]] = {}
    for factor in factors:
        groups.setdefault(factor.scope, []).append(factor)
    result = []
    for scope, group in groups.items():
        if len(group) < _FEWEST_TO_MERGE:
            result += group
        else:
            result.append(Factor(scope, _log_product(group), None))
    return result


def _log_product(factors: Sequence[Factor]) -> Array:
    """Return the logarithm of the product of factors that have the same scope."""
    logs = np.array([factor.values for factor in factors]).reshape(len(factors), -1)
    needs_logarithm = np.array([[factor.floor is not None] for factor in factors])
    with np.errstate(divide="ignore"):
        np.log(logs, out=logs, where=needs_logarithm)
    # NumPy sums pairwise, with far less rounding, only along a contiguous axis.
    sums: Array = logs.T.copy().sum(axis=1)
    return sums.reshape(factors[0].values.shape)


def sum_product(a_scope: Scope, a: Array, b_scope: Scope, b: Array, keep: Collection[int]) -> tuple[Scope, Array]:
    """Return the scope and values of the product of two arrays, summed over the variables that are not in `keep`."""
    if a.size * b.size <= _SMALL_PRODUCT:
        return _small_sum_product(a_scope, a, b_scope, b, keep)
    sizes = dict(zip(a_scope + b_scope, a.shape + b.shape, strict=True))
    if math.prod(sizes.values()) <= _SMALL_PRODUCT:
        return _small_sum_product(a_scope, a, b_scope, b, keep)
    # A large product is arranged as (batch, rows, inner) @ (batch, inner, columns), which BLAS computes.
    if a.size < b.size:
        a_scope, a, b_scope, b = b_scope, b, a_scope, a
    shared = [variable for variable in a_scope if variable in b_scope]
    batch = [variable for variable in shared if variable in keep]
    inner = [variable for variable in shared if variable not in keep]
    rows = [variable for variable in a_scope if variable in keep and variable not in shared]
    columns = [variable for variable in b_scope if variable in keep and variable not in shared]
    left = _grouped(a_scope, a, (batch, rows, inner), sizes)
    right = _grouped(b_scope, b, (batch, inner, columns), sizes)
    result = left @ right if inner else left * right
    scope = (*batch, *rows, *columns)
    return scope, result.reshape([sizes[variable] for variable in scope])


def _small_sum_product(
    a_scope: Scope, a: Array, b_scope: Scope, b: Array, keep: Collection[int]
) -> tuple[Scope, Array]:
    scope, subscripts = _einsum_subscripts(a_scope, b_scope, frozenset(keep))
    return scope, np.asarray(np.einsum(subscripts, a, b), a.dtype)


@functools.lru_cache(1024)
def _einsum_subscripts(a_scope: Scope, b_scope: Scope, keep: frozenset[int]) -> tuple[Scope, str]:
    """Return the scope of a sum of products, and its subscripts, which take longer to write than a small sum to run."""
    letters = dict(zip(dict.fromkeys(a_scope + b_scope), ascii_letters, strict=False))
    scope = tuple([variable for variable in letters if variable in keep])
    letter = letters.__getitem__
    return scope, "".join([*map(letter, a_scope), ",", *map(letter, b_scope), "->", *map(letter, scope)])


def _grouped(scope: Scope, values: Array, groups: Sequence[list[int]], sizes: Mapping[int, int]) -> Array:
    """Return the values with one axis for each group of variables, and with all other variables summed out."""
    wanted = [variable for group in groups for variable in group]
    if len(wanted) < len(scope):
        summed = np.einsum(values, range(len(scope)), [scope.index(variable) for variable in wanted])
        scope, values = tuple(wanted), np.asarray(summed, values.dtype)
    shape = [math.prod([sizes[variable] for variable in group]) for group in groups]
    return values.transpose([scope.index(variable) for variable in wanted]).reshape(shape)
