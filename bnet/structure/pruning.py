"""Removes the edges of a graph that the data hardly support."""

from collections.abc import Callable

import numpy as np

from bnet.arrays import Array
from bnet.structure.cases import Families


def drop_weak_edges(
    are_parents: Array, gains_of: Callable[[Families], Array], threshold: float, most_lost: float = np.inf
) -> float:
    """Remove the edges that gain less than the threshold, weakest first, and return the sum of their gains.

    `gains_of` returns what each parent gains its family, as (families, variables). The sum stays within `most_lost`.
    """
    children, parents = np.nonzero(are_parents)
    gains, lost = gains_of(Families(np.arange(len(are_parents)), are_parents)), 0.0
    while are_parents.any():
        of_edges = np.where(are_parents[children, parents], gains[children, parents], np.inf)
        weakest = of_edges.argmin()
        if of_edges[weakest] >= threshold or lost + of_edges[weakest] > most_lost:
            break
        lost += float(of_edges[weakest])
        changed = children[[weakest]]
        are_parents[changed, parents[weakest]] = False
        gains[changed] = gains_of(Families(changed, are_parents[changed]))
    return lost
