"""A random sequence from a template's chain."""

from collections.abc import Iterator

import numpy as np

from bnet.arrays import Array
from bnet.data.columns import Column, continuous_columns
from bnet.errors import QueryError
from bnet.inference.factors import Factor
from bnet.inference.options import require_whole
from bnet.inference.sampling.network import AncestralSampler
from bnet.inference.temporal.chain import Chain
from bnet.kernels.loading import PATHS

_STEPS_IN_A_BATCH = 2**16
_SECONDS_PER_EDGE = 4e-7


def random_sequence(chain: Chain, steps: int, seed: int | None) -> Iterator[list[Column]]:
    """Return the steps in batches, of which there is always one. The sequence stops early if it reaches an end."""
    require_whole("steps", steps)
    require_whole("seed", seed or 0)
    if chain.hybrid:
        raise QueryError(f"'{next(iter(chain.hybrid))}' has a real parent or no variance, so its chain cannot draw it")
    return _batches(chain, steps, np.random.default_rng(seed))


def _batches(chain: Chain, steps: int, rng: np.random.Generator) -> Iterator[list[Column]]:
    if chain.state_space.has_end:
        ending, empty = np.exp(chain.final), np.exp(chain.log_of_nothing)
    else:
        ending, empty = np.zeros(chain.size), 0.0
    starts = np.append(np.exp(chain.start), empty)
    state = int(rng.choice(len(starts), p=starts / starts.sum()))
    steps_left = steps if state < chain.size else 0
    while True:
        wanted = min(steps_left, _STEPS_IN_A_BATCH)
        # One step more than is kept tells where the next batch begins.
        path = np.empty(wanted + 1, np.int32)
        paths = PATHS.functions(_seconds_to_walk(chain, wanted))
        walked = paths.walk(chain.transitions, ending, state, path, rng) if wanted else 0
        kept = path[: min(walked, wanted)]
        yield [column for name in chain.state_space.variables for column in _columns(chain, name, kept, rng)]
        state = int(path[-1])
        steps_left -= wanted
        has_ended = walked <= wanted
        if has_ended or steps_left == 0:
            return


def _seconds_to_walk(chain: Chain, steps: int) -> float:
    """Return about how long a walk takes without the kernels, if it does not end early."""
    return steps * (1 + len(chain.sources) / max(chain.size, 1)) * _SECONDS_PER_EDGE


def _columns(chain: Chain, name: str, path: Array, rng: np.random.Generator) -> list[Column]:
    """Return one variable's values along a path of the chain's states."""
    variable = chain.state_space.variables[name]
    if name in chain.state_space.hidden:
        return [Column.coded(name, variable.states, chain.state_space.hidden[name][path])]
    emission = chain.emissions[name]
    if not variable.is_discrete:
        return continuous_columns(name, variable, emission.sample([path], len(path), rng))
    # A network of two variables: the row, which is given, and the symbol, which is drawn over the second copy.
    probabilities, rows = emission.cpt.rows.floats, emission.row_of[path]
    sampler = AncestralSampler([Factor((0, 1), probabilities, 0)], probabilities.shape)
    _, symbols = sampler.complete(np.array([rows, rows], np.int32), rng)
    return [Column.coded(name, variable.states, symbols)]
