"""Hill climbing: steepest ascent by adding, removing or reversing one edge at a time."""

from collections.abc import Callable

import numpy as np

from bnet.arrays import Array
from bnet.kernels.climbing import take_best_step
from bnet.structure.cases import Families
from bnet.structure.scores import Scorer

_STEPS_BETWEEN_REPORTS = 8


def climb(are_parents: Array, scorer: Scorer, report: Callable[[float], None]) -> float:
    """Change the graph `are_parents[child, parent]` in place until no step gains, and return its score.

    Only the families that a step changes are scored again. `report` is told the score from time to time.
    """
    scores = scorer.neighbours(Families(np.arange(len(are_parents)), are_parents))
    steps = 0
    while len(changed := take_best_step(are_parents, scores, scorer.tolerance)):
        scores[changed] = scorer.neighbours(Families(changed, are_parents.take(changed, axis=0)))
        steps += 1
        if steps % _STEPS_BETWEEN_REPORTS == 0:
            report(scores.trace())
    return float(scores.trace())
