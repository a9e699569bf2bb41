"""Cutsets: variables to hold fixed, so that the cliques of an elimination order become small."""

import math
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence


def cutset(
    cliques: Iterable[Collection[int]], sizes: Sequence[int], limit: int, costs: Mapping[int, float]
) -> list[int]:
    """Return variables without which no clique has more than `limit` entries.

    The choice is greedy. A variable's gain is the sum, over its cliques that are too large, of the logarithm of their
    excess. It is divided by the variable's cost, which is 1 unless `costs` gives another.
    """
    chosen: list[int] = []
    remaining = [set(clique) for clique in cliques]
    while True:
        too_large = []
        gains: dict[int, float] = defaultdict(float)
        for clique in remaining:
            entries = math.prod(sizes[variable] for variable in clique)
            if entries > limit:
                too_large.append(clique)
                log_excess = math.log(entries) - math.log(limit)
                for variable in clique:
                    gains[variable] += log_excess / costs.get(variable, 1)
        if not gains:
            return chosen
        best = max(gains, key=gains.__getitem__)
        chosen.append(best)
        remaining = [clique - {best} for clique in too_large]
