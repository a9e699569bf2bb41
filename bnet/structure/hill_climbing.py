"""Hill climbing: steepest ascent by adding, removing or reversing one edge at a time."""

import itertools
from collections.abc import Callable

import numpy as np

from bnet.arrays import Array
from bnet.kernels.climbing import best_step
from bnet.structure.cases import Families
from bnet.structure.scores import Scorer

_STEPS_BETWEEN_REPORTS = 8


def climb(are_parents: Array, scorer: Scorer, report: Callable[[float], None]) -> float:
    """Change the graph `are_parents[child, parent]` in place until no step gains, and return its score.

    Only the families that a step changes are scored again. `report` is told the score from time to time.
    """
    scores = scorer.neighbours(Families(np.arange(len(are_parents)), are_parents))
    for step in itertools.count(1):
        child, parent, is_reversal = best_step(are_parents, scores, scorer.tolerance)
        if child < 0:
            break
        changed = np.array([child, parent] if is_reversal else [child])
        proposed = are_parents.take(changed, axis=0)
        proposed[0, parent] = not proposed[0, parent]
        if is_reversal:
            proposed[1, child] = True
        new_scores = scorer.neighbours(Families(changed, proposed))
        # Rounding can promise a gain that the families themselves do not have, and the climb would then never end.
        if sum(new_scores[at, each] - scores[each, each] for at, each in enumerate(changed.tolist())) > 0:
            are_parents[changed], scores[changed] = proposed, new_scores
        else:
            scores[child, parent] = -np.inf
        if step % _STEPS_BETWEEN_REPORTS == 0:
            report(scores.trace())
    return float(scores.trace())
