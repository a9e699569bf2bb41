"""Elimination orders by the greedy min-fill heuristic, with randomised restarts while they promise to pay."""

import heapq
import math
import random
from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import combinations
from typing import NamedTuple

# One step of the search takes about as long as this many multiplications of table entries.
_PRODUCTS_PER_SEARCH_STEP = 1000
_SECONDS_PER_SEARCH_STEP = 3e-6
MOST_SECONDS_ORDERING = 4.5
_HOPELESS_WORK = 10**17
_WORK_TO_TRY_PLAIN_FILL = 10**8

# A vertex's fill, the logarithm of its clique's size, and the vertex. The least is eliminated first.
_Score = tuple[float, float, int]


class Order(NamedTuple):
    """An elimination order, with its cliques."""

    # Each variable in turn, with its neighbours at that time.
    eliminated: list[tuple[int, frozenset[int]]]
    # The sum of the cliques' sizes, in which a variable does not count beside all those of which it is a function.
    work: int

    @property
    def variables(self) -> list[int]:
        return [variable for variable, _ in self.eliminated]


def good_order(
    scopes: Iterable[Collection[int]],
    sizes: Sequence[int],
    keep: Collection[int] = (),
    runs: float = 1,
    most_seconds: float = MOST_SECONDS_ORDERING,
    functions: Sequence[Sequence[int]] = (),
) -> Order:
    """Return an order that eliminates all the variables of the scopes but those in `keep`.

    The search goes on until it has taken about as long as `runs` eliminations in the best order so far, or about
    `most_seconds`. It counts steps and seeds its own noise, so the same arguments always give the same order.
    `functions` are more scopes, in each of which the other variables decide the last.
    """
    arguments = {scope[-1]: frozenset(scope[:-1]) for scope in functions}
    graph = _EliminationGraph([*scopes, *functions], sizes, sizes, arguments)
    # Removing a simplicial vertex adds no edge and is never a mistake, so the restarts need only order the rest.
    simplicial = graph.eliminate(keep, only_simplicial=True)
    core = graph.scopes()
    best = graph.eliminate(keep)
    if functions and best.work > _WORK_TO_TRY_PLAIN_FILL:
        # Weighted fill takes all the small variables first, which can join the leaves of a tree of sums in one clique.
        plain = _EliminationGraph(core, sizes, [1] * len(sizes), arguments).eliminate(keep, give_up_at=best.work)
        best = min(best, plain, key=lambda order: order.work)

    steps_spent = graph.steps
    attempt = 0
    while steps_spent < min(_search_budget(best.work, runs), most_seconds / _SECONDS_PER_SEARCH_STEP):
        # Plain and weighted min-fill take turns, and the first turn of the plain one has no noise.
        weights = [1] * len(sizes) if attempt % 2 == 0 else sizes
        rng = random.Random(attempt)
        noise = rng.random() if attempt > 0 else 0
        graph = _EliminationGraph(core, sizes, weights, arguments)
        order = graph.eliminate(keep, rng=rng, noise=noise, give_up_at=best.work)
        if order.work < best.work:
            best = order
        steps_spent += graph.steps + len(sizes) // 100
        attempt += 1
    return Order(simplicial.eliminated + best.eliminated, simplicial.work + best.work)


def constrained_order(
    scopes: Iterable[Collection[int]],
    sizes: Sequence[int],
    groups: Sequence[Collection[int]],
    runs: float,
    most_seconds: float,
) -> list[int]:
    """Return an order that eliminates some groups of variables in turn, with `good_order` inside each group."""
    remaining, order = list(scopes), []
    count = sum(map(len, groups))
    for group in map(frozenset, filter(None, groups)):
        touched = [scope for scope in remaining if not group.isdisjoint(scope)]
        remaining = [scope for scope in remaining if group.isdisjoint(scope)]
        later = {variable for scope in touched for variable in scope} - group
        found = good_order(touched, sizes, later, runs, most_seconds * len(group) / count)
        order += found.variables
        remaining += [neighbours for _, neighbours in found.eliminated if group.isdisjoint(neighbours)]
    return order


def min_degree_order(scopes: Iterable[Collection[int]], count: int, variables: Sequence[int]) -> list[int]:
    """Return some of `count` variables in the order of the min-degree heuristic, and otherwise as they are listed.

    It takes a fraction of the time of `good_order`, and suits tables that are too small to repay that.
    """
    neighbours: list[set[int]] = [set() for _ in range(count)]
    for scope in scopes:
        for variable in scope:
            neighbours[variable].update(scope)
    ranks = {variable: rank for rank, variable in enumerate(variables)}
    queue = sorted((len(neighbours[variable]), rank, variable) for variable, rank in ranks.items())
    order = []
    while ranks:
        degree, _, variable = heapq.heappop(queue)
        clique = neighbours[variable]
        if variable not in ranks or degree != len(clique):
            continue
        del ranks[variable]
        order.append(variable)
        clique.discard(variable)
        for other in clique:
            if other in ranks:
                joined = neighbours[other]
                joined |= clique
                joined.discard(variable)
                heapq.heappush(queue, (len(joined), ranks[other], other))
    return order


def _search_budget(work: int, runs: float) -> float:
    """Return the number of search steps that are worth spending to improve an order of this much work."""
    if work >= _HOPELESS_WORK:
        return 0
    return work * runs / _PRODUCTS_PER_SEARCH_STEP


class _EliminationGraph:
    """An undirected graph in which each scope is a clique, and which keeps each vertex's fill up to date.

    The fill is the total weight of the edges that eliminating the vertex would add. An edge weighs the product of the
    `weights` of its ends. `arguments` has, for each vertex that is a function of others, those others.
    """

    def __init__(
        self,
        scopes: Iterable[Collection[int]],
        sizes: Sequence[int],
        weights: Sequence[int],
        arguments: Mapping[int, frozenset[int]],
    ) -> None:
        self.sizes = sizes
        self.arguments = arguments
        self.weights = weights
        self.neighbours: dict[int, set[int]] = {}
        self.fill = [0] * len(sizes)
        self.neighbour_weight = [0] * len(sizes)
        self.log_clique_size = [math.log(size) for size in sizes]
        # A measure of the time spent on this graph.
        self.steps = 0
        for scope in scopes:
            for variable in scope:
                self.neighbours.setdefault(variable, set())
            self._make_clique(scope)

    def scopes(self) -> list[tuple[int, int]]:
        """Return scopes that would build this graph again: each vertex paired with itself, and each edge."""
        scopes = []
        for vertex, neighbours in self.neighbours.items():
            scopes.append((vertex, vertex))
            scopes += [(vertex, other) for other in neighbours if vertex < other]
        return scopes

    def eliminate(
        self,
        keep: Collection[int],
        *,
        only_simplicial: bool = False,
        rng: random.Random | None = None,
        noise: float = 0,
        give_up_at: float = math.inf,
    ) -> Order:
        """Remove the vertices outside `keep`, least fill first, and return their order.

        With `only_simplicial`, stop at the first that would add an edge. With `rng`, raise each fill by a random
        fraction of at most `noise`. The order is left unfinished once its work reaches `give_up_at`.
        """
        kept = set(keep)
        scores: dict[int, _Score] = {}
        queue: list[_Score] = []
        eliminated = []
        work = 0
        changed: Collection[int] = list(self.neighbours)
        while work < give_up_at:
            for vertex in changed:
                if vertex in self.neighbours and vertex not in kept:
                    jitter = 1 + noise * rng.random() if rng else 1
                    scores[vertex] = (self.fill[vertex] * jitter, self.log_clique_size[vertex], vertex)
                    heapq.heappush(queue, scores[vertex])
            self.steps += len(changed)

            best = _pop_current(queue, scores)
            if best is None:
                break
            fill, _, vertex = best
            if only_simplicial and fill > 0:
                break
            neighbours = frozenset(self.neighbours[vertex])
            eliminated.append((vertex, neighbours))
            work += self._work(vertex, neighbours)
            bystanders = self._make_clique(neighbours) if fill > 0 else set()
            changed = bystanders | neighbours
            self._remove(vertex)
        return Order(eliminated, work)

    def _work(self, vertex: int, neighbours: frozenset[int]) -> int:
        """Return about how many products it takes to eliminate a vertex."""
        if not self.arguments:
            return self.sizes[vertex] * math.prod(map(self.sizes.__getitem__, neighbours))
        clique = neighbours | {vertex}
        free = [each for each in clique if each not in self.arguments or not self.arguments[each] <= clique]
        return math.prod(map(self.sizes.__getitem__, free))

    def _make_clique(self, vertices: Collection[int]) -> set[int]:
        """Join the vertices to each other, and return the common neighbours of the new edges, whose fill falls."""
        neighbours, weights, fill, neighbour_weight = self.neighbours, self.weights, self.fill, self.neighbour_weight
        changed: set[int] = set()
        for a, b in combinations(vertices, 2):
            if a == b or b in neighbours[a]:
                continue
            common = neighbours[a] & neighbours[b]
            edge_weight = weights[a] * weights[b]
            common_weight = 0
            for vertex in common:
                fill[vertex] -= edge_weight
                common_weight += weights[vertex]
            for end, other in (a, b), (b, a):
                # The new neighbour lacks an edge to each old one, except to the common ones.
                fill[end] += weights[other] * (neighbour_weight[end] - common_weight)
                neighbour_weight[end] += weights[other]
                self.log_clique_size[end] += math.log(self.sizes[other])
                neighbours[end].add(other)
            changed |= common
            self.steps += 2
        return changed

    def _remove(self, vertex: int) -> None:
        """Remove a vertex whose neighbours form a clique."""
        weight = self.weights[vertex]
        log_size = math.log(self.sizes[vertex])
        for other in self.neighbours.pop(vertex):
            self.neighbours[other].remove(vertex)
            self.neighbour_weight[other] -= weight
            common_weight = self.neighbour_weight[vertex] - self.weights[other]
            self.fill[other] -= weight * (self.neighbour_weight[other] - common_weight)
            self.log_clique_size[other] -= log_size


def _pop_current(queue: list[_Score], scores: dict[int, _Score]) -> _Score | None:
    """Pop the least score from a heap, skipping those that a later score of the same vertex has replaced."""
    while queue:
        score = heapq.heappop(queue)
        _, _, vertex = score
        if scores[vertex] is score:
            return score
    return None
