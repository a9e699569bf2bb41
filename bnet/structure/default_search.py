"""The default search: hill climbing, then large neighbourhood search, and last a preference for fewer edges."""

import math
from collections.abc import Callable

import numpy as np

from bnet.arrays import Array
from bnet.learning.criteria import BIC
from bnet.structure.cases import Families
from bnet.structure.hill_climbing import climb
from bnet.structure.neighbourhoods import NeighbourhoodSearch
from bnet.structure.scores import Scorer

_PATIENCE, _PATIENCE_FOR_A_SPARSER_GRAPH = 6, 3
# Of what the search has gained over hill climbing, at most this share is given up for a graph with fewer edges.
_SHARE_GIVEN_UP = 0.5
# A graph that differs by more than weak edges must have this share fewer edges to be preferred.
_LEAST_SHARE_OF_EDGES_SAVED = 0.05


def search(are_parents: Array, scorer: Scorer, seed: int, report: Callable[[float], None]) -> None:
    """Change the graph `are_parents[child, parent]` in place. `report` is told the score from time to time."""
    climbed_score = climb(are_parents, scorer, report)
    neighbourhoods = NeighbourhoodSearch(scorer, seed, report)
    neighbourhoods.improve(are_parents, patience=_PATIENCE)
    best_score = climb(are_parents, scorer, report)

    chance_gain = _gain_by_chance(scorer)
    least_score = best_score - _SHARE_GIVEN_UP * (best_score - climbed_score)
    if scorer.score != BIC or chance_gain <= 0 or least_score >= best_score - scorer.tolerance:
        return
    score = _drop_weak_edges(are_parents, scorer, chance_gain, least_score)

    # Where variables nearly decide each other, a tangle of small tables can outscore the few large ones that are true.
    sparser = are_parents.copy()
    neighbourhoods.improve(sparser, patience=_PATIENCE_FOR_A_SPARSER_GRAPH, edge_cost=2 * scorer.penalty)
    climb(sparser, scorer, report)
    sparser_score = _drop_weak_edges(sparser, scorer, chance_gain, least_score)
    is_much_sparser = sparser.sum() <= (1 - _LEAST_SHARE_OF_EDGES_SAVED) * are_parents.sum()
    if sparser_score > score + scorer.tolerance or (is_much_sparser and sparser_score >= least_score):
        are_parents[:] = sparser


def _gain_by_chance(scorer: Scorer) -> float:
    """Return about the most that an edge between any two of so many independent variables would gain in BIC.

    The log-likelihood that one parameter gains by chance has a tail like `exp(-x)`, so this is Bonferroni's correction.
    """
    pairs = math.comb(scorer.cases.variable_count, 2)
    return math.log(max(pairs, 1)) - 1 - scorer.penalty


def _drop_weak_edges(are_parents: Array, scorer: Scorer, least_gain: float, least_score: float) -> float:
    """Remove the edges that gain less than `least_gain`, weakest first, while the score allows. Return the score."""
    scores = scorer.neighbours(Families(np.arange(len(are_parents)), are_parents))
    children, parents = np.nonzero(are_parents)
    while are_parents.any():
        gains = np.where(are_parents[children, parents], scores[children, children] - scores[children, parents], np.inf)
        weakest = gains.argmin()
        if gains[weakest] >= least_gain or scores.trace() - gains[weakest] < least_score:
            break
        child = children[weakest]
        are_parents[child, parents[weakest]] = False
        scores[[child]] = scorer.neighbours(Families(np.array([child]), are_parents[[child]]))
    return float(scores.trace())
