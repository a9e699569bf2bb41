"""Which observed real variables to take as known, so that a table such as `normal(Beta[t] * X[t], 1)` is linear."""

from functools import lru_cache

import numpy as np

from bnet.data.records import Records
from bnet.inference.kalman.structure import Structure


def regressors_for(structure: Structure, records: Records) -> tuple[str, ...]:
    """Return the regressors that a sequence which begins with these steps needs, or none if none would help.

    They are as few as will do, since a regressor can have no gap in the steps that follow.
    """
    if not structure.obstacles or not records.count:
        return ()
    in_the_way, hidden = structure.in_the_way(records), structure.never_observed(records)
    counts = {name: np.count_nonzero(records.present(name)) for name in structure.real_parents}
    # A gap is an error in a regressor, which is no loss only if the sequence would be refused anyway.
    fewest_values = 1 if in_the_way else records.count
    graph = structure.template.model.graph
    candidates = [name for name, count in counts.items() if count >= fewest_values]
    # The first are the likeliest to have gaps: those that have some already, and then those that have parents.
    candidates.sort(key=lambda name: (counts[name], -graph.in_degree(name)))
    # The sensors of a hidden variable may have only gaps so far, and readings later.
    sensors = [name for name in structure.obstacles if any(graph.has_edge(parent, name) for parent in hidden)]
    return _fewest(structure, tuple(candidates), frozenset(in_the_way), frozenset(sensors))


@lru_cache(16)
def _fewest(
    structure: Structure, candidates: tuple[str, ...], required: frozenset[str], wanted: frozenset[str]
) -> tuple[str, ...]:
    """Return candidates that remove all the `required` obstacles and as many `wanted` ones as they can."""
    left = Structure(structure.template, candidates).obstacles.keys()
    removed = (required | wanted).difference(left)
    if not removed or not required <= removed:
        return ()
    kept = candidates
    for candidate in candidates:
        others = tuple(name for name in kept if name != candidate)
        if removed.isdisjoint(Structure(structure.template, others).obstacles):
            kept = others
    return tuple(sorted(kept))
