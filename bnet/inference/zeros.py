"""Finds the states that the zeros of the CPTs leave possible, without computing any sum."""

from collections import defaultdict, deque
from collections.abc import Sequence

import numpy as np

from bnet.arrays import Array
from bnet.inference.factors import Factor, Scope


def possible_states(factors: Sequence[Factor]) -> dict[int, Array]:
    """Return the positions of the states that stay possible, for each variable that loses some.

    This is generalised arc consistency (AC-3), with each factor's positive entries as a constraint. If the findings
    prove impossible, any states will do, since every product is then 0.
    """
    constraints = _constraints(factors)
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
        for axis, variable in enumerate(scope):
            if variable in kept:
                support = support.take(kept[variable], axis)
        for variable, size, positions in zip(scope, support.shape, support.nonzero(), strict=True):
            states = np.flatnonzero(np.bincount(positions))
            if 0 < len(states) < size:
                kept[variable] = kept[variable][states] if variable in kept else states
                for other in constraints_on[variable]:
                    if not is_waiting[other]:
                        waiting.append(other)
                        is_waiting[other] = True
        is_waiting[number] = False
    return kept


def _constraints(factors: Sequence[Factor]) -> list[tuple[Scope, Array]]:
    """Return the scope, and a mask of the positive entries, of each factor that has both a variable and a zero."""
    constraints = []
    for factor in factors:
        zero = -np.inf if factor.floor is None else 0
        support = factor.values > zero
        if factor.scope and not support.all():
            constraints.append((factor.scope, support))
    return constraints
