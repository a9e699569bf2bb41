"""The likeliest paths through a chain, best first: Viterbi's algorithm, and a search for detours from its path."""

import heapq
import itertools
import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from bnet.arrays import Array
from bnet.inference.temporal.chain import Chain, Likelihoods
from bnet.inference.temporal.forward_backward import cannot_end, impossible_at
from bnet.kernels.loading import PATHS

# Without the kernels, this is what a step back along a path takes for each edge into its state.
_SECONDS_PER_EDGE = 5e-7


class _Candidate(NamedTuple):
    """A path that follows `parent` back from the end, turns into `state` at `step`, and takes the best way on."""

    cost: float
    # It settles ties, so that arrays are never compared.
    serial: int
    parent: Array
    step: int
    state: int


def best_paths(
    chain: Chain, likelihoods: Likelihoods, count: int, beam: float | None, groups: Array | None = None
) -> Iterator[tuple[Array, float]]:
    """Yield up to `count` paths, each with its joint log-probability. A beam that would lose every path is dropped.

    With `groups`, which has a number for each state, a path turns off another only into a different group.
    """
    steps = len(likelihoods.rows)
    if steps == 0:
        if chain.log_of_nothing == -math.inf:
            raise cannot_end(0)
        yield np.zeros(0, np.uint32), chain.log_of_nothing
        return
    if groups is None:
        groups = np.arange(chain.size)
    scores = np.empty((steps, chain.size))
    shared, endings = _forward_maximum(chain, likelihoods, beam, scores)

    serials, no_parent = itertools.count(), np.empty(steps, np.uint32)
    last_states = np.argsort(-endings, kind="stable")[:count].tolist()
    waiting = [_Candidate(-endings[state], next(serials), no_parent, steps - 1, state) for state in last_states]
    for still_wanted in reversed(range(count)):
        if not waiting or waiting[0].cost == math.inf or chain.is_outweighed(-waiting[0].cost):
            return
        best = heapq.heappop(waiting)
        path = best.parent.copy()
        path[best.step] = best.state
        paths = PATHS.functions(steps * len(chain.sources) / chain.size * _SECONDS_PER_EDGE)
        paths.trace_back(chain.log_reverse_transitions, scores, path, best.step)
        yield path, shared - float(best.cost)
        if still_wanted == 0:
            return
        detours = paths.detours(chain.log_reverse_transitions, scores, path, best.step, groups, still_wanted)
        for loss, step, state in detours.tolist():
            if loss < math.inf:
                heapq.heappush(waiting, _Candidate(best.cost + loss, next(serials), path, int(step), int(state)))


def _forward_maximum(chain: Chain, likelihoods: Likelihoods, beam: float | None, scores: Array) -> tuple[float, Array]:
    """Fill `scores`, of shape (steps, states), and return the log-probability of the best path to each last state.

    It comes as a term that all of them share and the rest, since a large sum would hide their differences.
    """
    logs, _, rows, _ = likelihoods
    width = float(beam or math.inf)
    predicted, relative, done = chain.start.copy(), 0.0, 0
    paths = PATHS.functions(chain.seconds_in_numpy(len(rows), in_logs=True))
    for run in chain.runs(len(rows)):
        gained, count = paths.best_scores(chain.log_transitions, predicted, logs, rows[run], width, scores[run])
        relative += gained
        done += count
        if gained == -math.inf:
            break
    if done == len(rows):
        endings: Array = scores[-1] + chain.final
        if endings.max() > -math.inf and not chain.is_outweighed(relative):
            return likelihoods.with_peaks(relative), endings
    if width < math.inf:
        return _forward_maximum(chain, likelihoods, None, scores)
    chain.require_atoms(relative)
    raise impossible_at(done) if done < len(rows) else cannot_end(len(rows))
