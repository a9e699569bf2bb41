"""The default search: hill climbing, then large neighbourhood search, and last a preference for fewer edges."""

import math
from collections.abc import Callable

from bnet.arrays import Array
from bnet.learning.criteria import BIC
from bnet.structure.hill_climbing import climb
from bnet.structure.neighbourhoods import NARROW, NeighbourhoodSearch
from bnet.structure.pruning import drop_weak_edges
from bnet.structure.scores import Scorer

_PATIENCE, _PATIENCE_FOR_A_SPARSER_GRAPH = 6, 3
_PARENTS_IN_A_DENSE_GRAPH = 3
_FIRST_EDGE_COST_FOR_EACH_CASE, _FALL_OF_EDGE_COST = 0.1, 3
# Of what the search has gained over hill climbing, at most this share is given up for a graph with fewer edges.
_SHARE_GIVEN_UP = 0.5
# A graph that differs by more than weak edges must have this share fewer edges to be preferred.
_LEAST_SHARE_OF_EDGES_SAVED = 0.05


def search(are_parents: Array, scorer: Scorer, seed: int, report: Callable[[float], None]) -> None:
    """Change the graph `are_parents[child, parent]` in place. `report` is told the score from time to time."""
    climbed_score = climb(are_parents, scorer, report)
    neighbourhoods = NeighbourhoodSearch(scorer, seed, report)
    is_dense = are_parents.sum() >= _PARENTS_IN_A_DENSE_GRAPH * len(are_parents)
    if is_dense and len(are_parents) <= NARROW:
        annealed = _strong_edges_first(are_parents, scorer, neighbourhoods)
        if climb(annealed, scorer, report) > climbed_score + scorer.tolerance:
            are_parents[:] = annealed
    neighbourhoods.improve(are_parents, patience=_PATIENCE)
    best_score = climb(are_parents, scorer, report)

    chance_gain, allowance = _gain_by_chance(scorer), _SHARE_GIVEN_UP * (best_score - climbed_score)
    has_chance_edges = scorer.criterion == BIC and chance_gain > 0
    if not has_chance_edges or allowance <= scorer.tolerance:
        return
    lost = drop_weak_edges(are_parents, scorer.gains, chance_gain, allowance)

    # Where variables nearly decide each other, many small tables can outscore the few large ones that are true.
    sparser = are_parents.copy()
    neighbourhoods.improve(sparser, patience=_PATIENCE_FOR_A_SPARSER_GRAPH, edge_cost=2 * scorer.penalty)
    lost_by_sparser = best_score - climb(sparser, scorer, report)
    lost_by_sparser += drop_weak_edges(sparser, scorer.gains, chance_gain, allowance - lost_by_sparser)
    scores_higher = lost_by_sparser < lost - scorer.tolerance
    is_much_sparser = sparser.sum() <= (1 - _LEAST_SHARE_OF_EDGES_SAVED) * are_parents.sum()
    if scores_higher or (is_much_sparser and lost_by_sparser <= allowance):
        are_parents[:] = sparser


def _strong_edges_first(start: Array, scorer: Scorer, neighbourhoods: NeighbourhoodSearch) -> Array:
    """Return the graph that is found as a high cost for each edge falls to almost nothing.

    In a dense graph nearly every variable is an ancestor of the later ones, which leaves a window no freedom.
    """
    graph, edge_cost = start.copy(), _FIRST_EDGE_COST_FOR_EACH_CASE * scorer.cases.count
    while edge_cost > 1:
        neighbourhoods.improve(graph, patience=_PATIENCE_FOR_A_SPARSER_GRAPH, edge_cost=edge_cost)
        edge_cost /= _FALL_OF_EDGE_COST
    return graph


def _gain_by_chance(scorer: Scorer) -> float:
    """Return about the most that an edge between any two of so many independent variables would gain in BIC.

    The log-likelihood that one parameter gains by chance has a tail like `exp(-x)`, so this is Bonferroni's correction.
    """
    pairs = math.comb(scorer.cases.variable_count, 2)
    return math.log(max(pairs, 1)) - 1 - scorer.penalty
