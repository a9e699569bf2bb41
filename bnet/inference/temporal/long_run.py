"""A chain left to itself: a random sequence, and the stationary distribution."""

from collections.abc import Iterator

import numpy as np

from bnet.arrays import Array
from bnet.data.columns import Column, reading_columns
from bnet.errors import QueryError, TooLarge
from bnet.inference.factors import Factor
from bnet.inference.options import require_whole
from bnet.inference.sampling.network import AncestralSampler
from bnet.inference.temporal.chain import Chain
from bnet.kernels import paths
from bnet.model.tables import CategoricalRows

MAX_STATIONARY_STATES = 3000
_STEPS_IN_A_BATCH = 2**16


def random_sequence(chain: Chain, steps: int, seed: int | None) -> Iterator[list[Column]]:
    """In batches, of which there is always one. It stops early if it reaches an end."""
    require_whole("steps", steps)
    require_whole("seed", seed or 0)
    return _batches(chain, steps, np.random.default_rng(seed))


def _batches(chain: Chain, steps: int, rng: np.random.Generator) -> Iterator[list[Column]]:
    state_space = chain.state_space
    final = np.exp(chain.final) * state_space.has_end
    starts = np.exp(np.append(chain.start, chain.log_of_nothing if state_space.has_end else -np.inf))
    state = int(rng.choice(len(starts), p=starts / starts.sum()))
    left = steps if state < chain.size else 0
    while True:
        # One step more than is kept tells where the next batch begins.
        wanted = min(left, _STEPS_IN_A_BATCH)
        path = np.empty(wanted + 1, np.int32)
        walked = paths.walk(chain.transitions, final, state, path, rng) if wanted else 0
        yield [
            each for name in state_space.variables for each in _columns(chain, name, path[: min(walked, wanted)], rng)
        ]
        state, left = int(path[-1]), left - wanted
        if walked <= wanted or not left:
            return


def _columns(chain: Chain, name: str, path: Array, rng: np.random.Generator) -> list[Column]:
    variable = chain.state_space.variables[name]
    if name in chain.state_space.hidden:
        return [Column.coded(name, variable.states, chain.state_space.hidden[name][path])]
    block, rows = chain.emitted[name], chain.state_space.emission_models[name].rows[path]
    if not isinstance(block, CategoricalRows):
        return reading_columns(name, variable, block.sample(rows, rng))
    drawer = AncestralSampler([Factor((0, 1), block.floats, 0)], block.floats.shape)
    return [Column.coded(name, variable.states, drawer.complete(np.array([rows, rows], np.int32), rng)[1])]


def stationary(chain: Chain) -> Array:
    """By the method of Grassmann, Taksar and Heyman, which subtracts nothing, and so loses no rare move."""
    import networkx as nx

    if chain.state_space.has_end:
        raise QueryError("a template with an end has no stationary distribution")
    if chain.size > MAX_STATIONARY_STATES:
        raise TooLarge(f"a stationary distribution can be found for {MAX_STATIONARY_STATES:,} joint states")
    matrix = np.zeros((chain.size + 1, chain.size + 1))
    matrix[chain.sources, chain.targets] = np.exp(chain.logs)
    graph: nx.DiGraph[int] = nx.DiGraph([(a, b) for a, b in np.argwhere(matrix).tolist()])
    reached = nx.descendants(graph, chain.size)
    closed = [sorted(states) for states in nx.attracting_components(graph) if states <= reached]
    if len(closed) > 1:
        raise QueryError(
            f"there is no one stationary distribution: the chain can settle in {len(closed)} separate parts"
        )
    matrix, shares = matrix[np.ix_(closed[0], closed[0])], np.ones(len(closed[0]))
    for last in range(len(matrix) - 1, 0, -1):
        matrix[:last, last] /= matrix[last, :last].sum()
        matrix[:last, :last] += np.outer(matrix[:last, last], matrix[last, :last])
    for state in range(1, len(matrix)):
        shares[state] = shares[:state] @ matrix[:state, state]
        shares[: state + 1] /= shares[: state + 1].max()
    return np.bincount(closed[0], shares / shares.sum(), chain.size)
