"""Chow-Liu trees, and tree-augmented naive Bayes."""

import numpy as np

from bnet.arrays import Array
from bnet.structure.cases import Families
from bnet.structure.scores import Scorer


def span(are_parents: Array, scorer: Scorer, target: int | None) -> None:
    """Make the graph the tree with the most mutual information, given a `target` that is then a parent of all others.

    The scorer must score by the log-likelihood. Each variable may be required to have one parent beside the target.
    """
    count, constraints = len(are_parents), scorer.constraints
    graph = constraints.required.copy()
    in_tree = graph.copy()
    if target is not None:
        graph[:, target] = ~constraints.forbidden[:, target]
        graph[target] = in_tree[:, target] = False
    if not (are_parents & ~constraints.required).any():
        are_parents[:] = graph  # If the search is stopped, this is naive Bayes.
    scores = scorer.neighbours(Families(np.arange(count), graph))
    gains = np.where(graph, -np.inf, scores - scores.diagonal()[:, None])
    if target is not None:
        gains[target] = -np.inf

    # The last column stands for having no parent in the tree. Of equally good roots, the first is taken.
    weights = np.column_stack([gains, scorer.tolerance * (2 - np.arange(count) / count)])
    np.fill_diagonal(weights, -np.inf)
    for child, parent in np.argwhere(in_tree):
        weights[child] = -np.inf
        weights[child, parent] = 0
    for child, parent in enumerate(best_arborescence(weights)):
        if parent < count:
            graph[child, parent] = True
    are_parents[:] = graph


def best_arborescence(weights: Array) -> list[int]:
    """Return each node's parent in the heaviest spanning arborescence, by the Chu-Liu-Edmonds algorithm.

    `weights[child, parent]` has the shape (nodes, nodes + 1), and its last column is for the root. This takes quadratic
    time. networkx's takes cubic time in Python, which is minutes for a wide table.
    """
    count, width = weights.shape
    weights = weights.copy()
    # A cycle is contracted into its first member. These say which edge of the graph each weight then stands for.
    edges = np.arange(weights.size).reshape(weights.shape)
    representative = np.arange(count)
    edge_into = np.empty(count, int)
    contractions: list[tuple[list[int], Array, Array]] = []
    reaches_root = {count}
    for start in range(count):
        path = [int(representative[start])]
        while path[-1] not in reaches_root:
            parent = int(weights[path[-1]].argmax())
            edge_into[path[-1]] = edges[path[-1], parent]
            if parent not in path:
                path.append(parent)
                continue
            cycle = path[path.index(parent) :]
            contractions.append((cycle, edge_into[cycle], representative.copy()))
            representative[np.isin(representative, cycle)] = parent
            _contract(cycle, weights, edges)
            del path[path.index(parent) + 1 :]
        reaches_root.update(path)

    for cycle, own_edges, earlier_representative in reversed(contractions):
        entering = edge_into[cycle[0]]
        edge_into[cycle] = own_edges
        edge_into[earlier_representative[entering // width]] = entering
    parents: list[int] = (edge_into % width).tolist()
    return parents


def _contract(cycle: list[int], weights: Array, edges: Array) -> None:
    """Merge a cycle's rows and columns into its first. An edge into the cycle loses the weight of what it replaces."""
    rows, columns = np.arange(weights.shape[0]), np.arange(weights.shape[1])
    incoming = weights[cycle] - weights[cycle].max(axis=1, keepdims=True)
    best = incoming.argmax(axis=0)
    weights[cycle[0]], edges[cycle[0]] = incoming[best, columns], edges[cycle][best, columns]
    source = np.array(cycle)[weights[:, cycle].argmax(axis=1)]
    outgoing, edges[:, cycle[0]] = weights[rows, source], edges[rows, source]
    weights[:, cycle] = -np.inf
    weights[:, cycle[0]] = outgoing
    weights[cycle[0], cycle[0]] = -np.inf
