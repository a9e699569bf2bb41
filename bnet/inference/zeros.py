"""The states that the zeros of the tables leave possible, found without any sum."""

from collections import defaultdict, deque
from collections.abc import Sequence

import numpy as np

from bnet.arrays import Array
from bnet.inference.factors import Factor


def possible_states(factors: Sequence[Factor]) -> dict[int, Array]:
    """Arc consistency. For each variable that loses states, those that it keeps.

    If the findings prove impossible, any states will do, since every product is then 0.
    """
    supports = [(each.scope, each.values > (-np.inf if each.floor is None else 0)) for each in factors]
    supports = [(scope, support) for scope, support in supports if not support.all()]
    holders = defaultdict(list)
    for number, (scope, _) in enumerate(supports):
        for variable in scope:
            holders[variable].append(number)
    kept: dict[int, Array] = {}
    waiting, is_waiting = deque(range(len(supports))), [True] * len(supports)
    while waiting:
        number = waiting.popleft()
        scope, support = supports[number]
        for axis, variable in enumerate(scope):
            if variable in kept:
                support = support.take(kept[variable], axis)
        for variable, size, seen in zip(scope, support.shape, support.nonzero() if scope else (), strict=True):
            states = np.flatnonzero(np.bincount(seen))
            if 0 < len(states) < size:
                kept[variable] = kept[variable][states] if variable in kept else states
                for other in holders[variable]:
                    if not is_waiting[other]:
                        waiting.append(other)
                        is_waiting[other] = True
        is_waiting[number] = False
    return kept
