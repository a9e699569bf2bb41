"""Whether the effect of an intervention depends on the direction of an edge that the data left undirected.

By Perkovic (2020), all DAGs of a maximal PDAG agree on P(Y | do(X)) if and only if no proper possibly causal path from
X to Y begins with an undirected edge.
"""

from collections import deque
from collections.abc import Set

import networkx as nx

from bnet.graph.equivalence import settled
from bnet.model.dag import Model

_Edge = tuple[str, str]


def deciding_edges(model: Model, targets: Set[str], intervened: Set[str], given: Set[str]) -> list[_Edge]:
    """Return undirected edges on which P(targets | do(intervened), given) may depend, or none if it depends on none.

    The verdict is exact if nothing is given. Otherwise it may name an edge needlessly, but it never misses one.
    """
    targets = targets - intervened - given
    ends = {name for edge in model.undirected for name in edge}
    if not targets or ends.isdisjoint(intervened):
        return []
    pdag = _PDAG(model.ancestral_graph(sorted({*ends, *targets, *intervened, *given})), model.undirected)

    edges: set[_Edge] = set()
    for name in intervened & ends:
        first_edges = pdag.paths_from_undirected_edges(name, intervened)
        edges.update(first_edges[end] for end in first_edges.keys() & (targets | given))
    if edges and pdag.is_like_observing(targets, intervened, given):
        return []
    return sorted(edges)


class _PDAG:
    """A DAG in which some edges count as undirected."""

    def __init__(self, dag: "nx.DiGraph[str]", undirected: Set[_Edge]) -> None:
        self._dag, self._undirected = dag, undirected
        # After an edit by hand the marks may describe no equivalence class, and then any of them may point either way.
        self._is_maximal = settled(dag, undirected) == undirected

    def paths_from_undirected_edges(self, start: str, intervened: Set[str]) -> dict[str, _Edge]:
        """Return the first edge of a proper possibly causal path to each variable, of those that begin undirected.

        Past its first edge such a path can be shortened until it is unshielded, and an unshielded path on which no edge
        points back is possibly causal (Perkovic, Kalisch and Maathuis 2017). So this is a search over single edges.
        """
        first_edges = self._undirected_at(start)
        barred = intervened | (self._dag.pred[start].keys() - first_edges.keys())
        reached: dict[str, _Edge] = {}
        # For each variable reached, those to which no path has gone on from it yet.
        onward: dict[str, set[str]] = {}
        waiting: deque[tuple[str | None, str, _Edge]] = deque(
            (None, name, edge) for name, edge in first_edges.items() if name not in barred
        )
        while waiting:
            previous, name, first_edge = waiting.popleft()
            if name not in reached:
                reached[name] = first_edge
                onward[name] = {*self._dag.succ[name], *self._undirected_at(name)} - barred
            shielded = {following for following in onward[name] if self._is_shielded(previous, following)}
            waiting += [(name, following, first_edge) for following in sorted(onward[name] - shielded)]
            onward[name] = shielded
        return reached

    def is_like_observing(self, targets: Set[str], intervened: Set[str], given: Set[str]) -> bool:
        """Return whether in every DAG the targets have the posterior that observing the intervened variables gives.

        Setting a variable divides the joint distribution by its CPD. That changes nothing for targets which are
        d-separated from all its possible parents, and equivalent DAGs have the same d-separations.
        """
        known = intervened | given
        parents = {parent for name in intervened for parent in (*self._dag.pred[name], *self._undirected_at(name))}
        if not (self._is_maximal and targets.isdisjoint(parents)):
            return False
        return nx.is_d_separator(self._dag, set(targets), parents - known, set(known))

    def _undirected_at(self, name: str) -> dict[str, _Edge]:
        """Return each variable that an undirected edge joins to this one, with that edge."""
        edges = {parent: (parent, name) for parent in self._dag.pred[name]}
        edges.update({child: (name, child) for child in self._dag.succ[name]})
        return {neighbour: edge for neighbour, edge in edges.items() if edge in self._undirected}

    def _is_shielded(self, previous: str | None, following: str) -> bool:
        """Return whether a path may not go from one variable to another by way of a third."""
        if previous is None or not self._is_maximal:
            return False
        is_adjacent = following in self._dag.succ[previous] or following in self._dag.pred[previous]
        return is_adjacent or following == previous
