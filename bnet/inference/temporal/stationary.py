"""The stationary distribution of a chain."""

import networkx as nx
import numpy as np

from bnet.arrays import Array
from bnet.errors import QueryError, TooLarge
from bnet.inference.temporal.chain import Chain

MAX_STATIONARY_STATES = 3000


def stationary(chain: Chain) -> Array:
    """Return the share of the time that the chain spends in each state in the long run."""
    if chain.state_space.has_end:
        raise QueryError("a template with an end has no stationary distribution")
    if chain.size > MAX_STATIONARY_STATES:
        raise TooLarge(f"a stationary distribution can be found for {MAX_STATIONARY_STATES:,} joint states")
    # The last row is for the start.
    matrix = np.zeros((chain.size + 1, chain.size + 1))
    matrix[chain.sources, chain.targets] = np.exp(chain.logs)
    graph: nx.DiGraph[int] = nx.DiGraph([(source, target) for source, target in np.argwhere(matrix).tolist()])
    reachable = nx.descendants(graph, chain.size)
    closed_classes = [sorted(states) for states in nx.attracting_components(graph) if states <= reachable]
    if len(closed_classes) > 1:
        raise QueryError(
            f"there is no one stationary distribution: the chain can settle in {len(closed_classes)} separate parts"
        )
    (recurrent,) = closed_classes
    shares = np.zeros(chain.size)
    shares[recurrent] = _state_reduction(matrix[np.ix_(recurrent, recurrent)])
    return shares


def _state_reduction(matrix: Array) -> Array:
    """Solve an irreducible chain, in place, by the method of Grassmann, Taksar and Heyman.

    That subtracts nothing, and so loses no rare transition.
    """
    for last in range(len(matrix) - 1, 0, -1):
        matrix[:last, last] /= matrix[last, :last].sum()
        matrix[:last, :last] += np.outer(matrix[:last, last], matrix[last, :last])
    shares = np.ones(len(matrix))
    for state in range(1, len(matrix)):
        shares[state] = shares[:state] @ matrix[:state, state]
        shares[: state + 1] /= shares[: state + 1].max()
    return np.asarray(shares / shares.sum())
