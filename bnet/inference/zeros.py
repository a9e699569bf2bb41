"""Finds the states that the zeros of the CPTs leave possible, without computing any sum."""

from collections import defaultdict, deque
from collections.abc import Mapping, Sequence

import numpy as np

from bnet.arrays import Array
from bnet.inference.factors import Factor, Scope
from bnet.inference.functions import RULED_OUT, Function


def possible_states(factors: Sequence[Factor], functions: Sequence[Function] = ()) -> dict[int, Array]:
    """Return the positions of the states that stay possible, for each variable that loses some.

    This is generalised arc consistency (AC-3), with each factor's positive entries as a constraint. If the findings
    prove impossible, any states will do, since every product is then 0.
    """
    constraints: list[tuple[Scope, Array | Function]] = [*_constraints(factors)]
    constraints += [(function.scope, function) for function in functions]
    constraints_on = defaultdict(list)
    for number, (scope, _) in enumerate(constraints):
        for variable in scope:
            constraints_on[variable].append(number)
    kept: dict[int, Array] = {}
    waiting = deque(range(len(constraints)))
    is_waiting = [True] * len(constraints)
    while waiting:
        number = waiting.popleft()
        scope, support = constraints[number]
        for variable, is_supported in zip(scope, _supported(scope, support, kept), strict=True):
            states = np.flatnonzero(is_supported)
            if 0 < len(states) < len(is_supported):
                kept[variable] = kept[variable][states] if variable in kept else states
                for other in constraints_on[variable]:
                    if not is_waiting[other]:
                        waiting.append(other)
                        is_waiting[other] = True
        is_waiting[number] = False
    return kept


def _supported(scope: Scope, support: Array | Function, kept: Mapping[int, Array]) -> list[Array]:
    """Return for each variable of a constraint an array over its kept states, which is 0 where they lack support."""
    if isinstance(support, Function):
        function = support.keeping(kept)
        is_allowed, axes = function.results != RULED_OUT, set(range(len(function.parents)))
        is_reached = np.zeros(function.size + 1, bool)
        is_reached[function.results] = True
        return [*(is_allowed.any(axis=tuple(axes - {axis})) for axis in sorted(axes)), is_reached[:RULED_OUT]]
    for axis, variable in enumerate(scope):
        if variable in kept:
            support = support.take(kept[variable], axis)
    return [np.bincount(each, minlength=size) for size, each in zip(support.shape, support.nonzero(), strict=True)]


def _constraints(factors: Sequence[Factor]) -> list[tuple[Scope, Array]]:
    """Return the scope, and a mask of the positive entries, of each factor that has both a variable and a zero."""
    constraints = []
    for factor in factors:
        zero = -np.inf if factor.floor is None else 0
        support = factor.values > zero
        if factor.scope and not support.all():
            constraints.append((factor.scope, support))
    return constraints
