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
    if driven := [name for name in chain.hybrid if name in chain.state_space.hidden]:
        raise QueryError(f"the stationary distribution is not known, since '{driven[0]}' has a real parent")
    if chain.size > MAX_STATIONARY_STATES:
        raise TooLarge(f"a stationary distribution can be found for {MAX_STATIONARY_STATES:,} joint states")
    # The last row is for the start.
    logs = np.full((chain.size + 1, chain.size + 1), -np.inf)
    logs[chain.sources, chain.targets] = chain.logs
    graph: nx.DiGraph[int] = nx.DiGraph([(source, target) for source, target in np.argwhere(logs > -np.inf).tolist()])
    reachable = nx.descendants(graph, chain.size)
    closed_classes = [sorted(states) for states in nx.attracting_components(graph) if states <= reachable]
    if len(closed_classes) > 1:
        raise QueryError(
            f"there is no one stationary distribution: the chain can settle in {len(closed_classes)} separate parts"
        )
    (recurrent,) = closed_classes
    logs = logs[np.ix_(recurrent, recurrent)]
    shares = np.zeros(chain.size)
    try:
        with np.errstate(under="raise", over="raise"):
            shares[recurrent] = _state_reduction(np.exp(logs))
    except FloatingPointError:
        shares[recurrent] = _log_state_reduction(logs)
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
        shares[state] = (shares[:state] * matrix[:state, state]).sum()
        shares[: state + 1] /= shares[: state + 1].max()
    return np.asarray(shares / shares.sum())


def _log_state_reduction(logs: Array) -> Array:
    """Solve an irreducible chain as `_state_reduction` does, but from logarithms, so that nothing underflows."""
    for last in range(len(logs) - 1, 0, -1):
        logs[:last, last] -= np.logaddexp.reduce(logs[last, :last])
        sources, targets = np.flatnonzero(logs[:last, last] > -np.inf), np.flatnonzero(logs[last, :last] > -np.inf)
        pairs = np.ix_(sources, targets)
        logs[pairs] = np.logaddexp(logs[pairs], np.add.outer(logs[sources, last], logs[last, targets]))
    log_shares = np.zeros(len(logs))
    for state in range(1, len(logs)):
        log_shares[state] = np.logaddexp.reduce(log_shares[:state] + logs[:state, state])
    return np.asarray(np.exp(log_shares - np.logaddexp.reduce(log_shares)))
