"""Large neighbourhood search, which leaves the local optima of hill climbing.

It goes in rounds. Windows of variables are solved exactly among the families that are scored so far, and those that the
windows had most use for then get their neighbours scored. So the data are asked in a few large batches, as Dask needs.
To *expand* a family is to score its neighbours, which have one parent more or fewer.
"""

import math
from collections.abc import Callable
from itertools import combinations

import numpy as np

from bnet.arrays import Array
from bnet.kernels import windows
from bnet.kernels.climbing import distant_ancestors
from bnet.structure.cases import Families
from bnet.structure.scored_families import ScoredFamilies
from bnet.structure.scores import Scorer, check_time

# A dense graph improves for many rounds, which a narrow table can afford.
_MAX_ROUNDS, _MAX_ROUNDS_IF_NARROW, NARROW = 40, 120, 100
# A round that gains less in score counts as idle.
_LEAST_GAIN = 0.5
_WINDOWS_FOR_EACH_VARIABLE = 4
_FAMILIES_EXPANDED_FOR_EACH_VARIABLE = 6
# Each pair of a continuous and a discrete variable takes a pass over the rows, so with many pairs fewer are expanded.
_MANY_MIXED_PAIRS, _FAMILIES_EXPANDED_WITH_MANY_MIXED_PAIRS = 10_000, 2
_MOST_SMALL_FAMILIES = 600
# With so few variables all families are scored at the start, and one window can hold the whole graph.
_FEW_VARIABLES = 7
_IDLE_ROUNDS_BEFORE_LOOKING_AHEAD, _PARENTS_LOOKED_AHEAD = 2, 4


class NeighbourhoodSearch:
    """The search, with the families that it has scored. `report` is told the best score after each round."""

    def __init__(self, scorer: Scorer, seed: int, report: Callable[[float], None]) -> None:
        self._scorer, self._report = scorer, report
        self._rng = np.random.default_rng(seed)
        self._variables = np.arange(scorer.cases.variable_count)
        self._families = ScoredFamilies(scorer)
        self._is_expanded = np.zeros(0, bool)
        discrete_count = len(scorer.cases.sizes)
        is_costly = discrete_count * (len(self._variables) - discrete_count) > _MANY_MIXED_PAIRS
        self._most_expanded = (
            _FAMILIES_EXPANDED_WITH_MANY_MIXED_PAIRS if is_costly else _FAMILIES_EXPANDED_FOR_EACH_VARIABLE
        )
        self._expand_small_families()

    def improve(self, best: Array, *, patience: int, edge_cost: float = 0) -> None:
        """Change the graph `best[child, parent]` in place, until so many rounds in a row have been idle.

        What is maximised is the score less a cost for each edge.
        """
        if len(best) <= _FEW_VARIABLES:
            patience = 1
        tolerance, graph = self._scorer.tolerance, best.copy()
        best_score, idle_rounds = -math.inf, 0
        for _ in range(_MAX_ROUNDS_IF_NARROW if len(graph) <= NARROW else _MAX_ROUNDS):
            check_time(self._scorer.deadline)
            if idle_rounds == _IDLE_ROUNDS_BEFORE_LOOKING_AHEAD:
                self._look_ahead(graph)
            self._expand_reversals(graph)
            groups = self._families.expand(Families(self._variables, graph))

            scored = self._families.arrays()
            chosen, uses = scored.family_starts[groups], np.zeros(len(scored.scores), np.int64)
            starts = self._rng.permutation(np.tile(self._variables, _WINDOWS_FOR_EACH_VARIABLE))
            seed = int(self._rng.integers(2**30))
            score = windows.improve(scored, chosen, starts, float(edge_cost), seed, tolerance, uses)
            graph = windows.parents_of(scored, chosen)

            idle_rounds = 0 if score > best_score + _LEAST_GAIN else idle_rounds + 1
            if score > best_score + tolerance:
                best[:], best_score = graph, score
            self._report(best_score + edge_cost * best.sum())
            if idle_rounds == patience:
                return
            self._expand_most_useful(scored, uses)

    def _expand_small_families(self) -> None:
        """Expand all families up to the size that is affordable, which finds parents that only matter together."""
        count, required = len(self._variables), self._scorer.constraints.required
        subsets: list[tuple[int, ...]] = [()]
        for size in range(1, count):
            if count * sum(math.comb(count - 1, smaller) for smaller in range(size + 1)) > _MOST_SMALL_FAMILIES:
                break
            subsets += combinations(range(count), size)
        are_added = np.zeros((len(subsets), count), bool)
        for row, subset in enumerate(subsets):
            are_added[row, list(subset)] = True
        rows, children = np.nonzero(~are_added)
        self._expand_possible(Families(children, are_added[rows] | required[children]))

    def _expand_reversals(self, graph: Array) -> None:
        """Expand the families that each parent would have if it changed places with its child."""
        children, parents = np.nonzero(graph)
        others = graph[children] | self._scorer.constraints.required[parents]
        others[np.arange(len(children)), children] = True
        others[np.arange(len(children)), parents] = False
        self._expand_possible(Families(np.tile(parents, 2), np.concatenate([others, others | graph[parents]])))

    def _expand_possible(self, asked: Families) -> None:
        is_possible = self._scorer.allows(asked)
        self._families.expand(Families(asked.children[is_possible], asked.are_parents[is_possible]))

    def _look_ahead(self, graph: Array) -> None:
        """Go on adding the best parent to each family although the score falls, since it may rise again."""
        bits = distant_ancestors(graph).view(np.uint8)
        is_ancestor = graph | np.unpackbits(bits, axis=1, count=len(graph), bitorder="little").astype(bool)
        would_close_cycle = is_ancestor.T | np.eye(len(graph), dtype=bool)
        children, are_parents = self._variables, graph.copy()
        for _ in range(_PARENTS_LOOKED_AHEAD):
            scores = self._families.neighbours(Families(children, are_parents))
            scores[would_close_cycle[children] | are_parents] = -np.inf
            are_parents[np.arange(len(children)), scores.argmax(axis=1)] = True
            has_grown = scores.max(axis=1) > -np.inf
            children, are_parents = children[has_grown], are_parents[has_grown]

    def _expand_most_useful(self, scored: windows.Scored, uses: Array) -> None:
        """Expand for each variable the few families with the most uses, of those that are not expanded yet."""
        self._is_expanded = np.append(self._is_expanded, np.zeros(len(uses) - len(self._is_expanded), bool))
        self._is_expanded[scored.family_starts[:-1]] = True
        useful = np.flatnonzero((uses > 0) & ~self._is_expanded)
        children = scored.children[scored.group_of[useful]]
        order = np.lexsort((-uses[useful], children))
        useful, children = useful[order], children[order]
        ranks = np.arange(len(useful)) - children.searchsorted(children)
        is_taken = ranks < self._most_expanded
        self._is_expanded[useful[is_taken]] = True
        self._families.expand(Families(children[is_taken], windows.parents_of(scored, useful[is_taken])))
