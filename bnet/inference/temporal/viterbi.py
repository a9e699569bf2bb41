"""The likeliest paths through a chain, best first."""

import heapq
import math
from collections.abc import Iterator
from itertools import count as counter

import numpy as np

from bnet.arrays import Array
from bnet.inference.temporal.chain import Chain, Likelihoods
from bnet.inference.temporal.forward_backward import cannot_end, impossible_at
from bnet.kernels import paths


def best_paths(
    chain: Chain, likelihoods: Likelihoods, count: int, beam: float | None, groups: Array | None = None
) -> Iterator[tuple[Array, float]]:
    """Each path with its joint log-probability. A beam that would lose every path is dropped.

    Every later path follows an earlier one back from the end, turns off it, and then takes the best way to the start.
    With `groups` of states, it turns off only into another group.
    """
    (logs, peaks, rows, _), steps = likelihoods, len(likelihoods.rows)
    if not steps:
        if chain.log_of_nothing == -math.inf:
            raise cannot_end(0)
        yield np.zeros(0, np.uint32), chain.log_of_nothing
        return
    scores = np.empty((steps, chain.size))
    for width in [beam, math.inf] if beam else [math.inf]:
        log, done = paths.best_scores(
            chain.log_transitions, chain.start.copy(), logs, peaks, rows, float(width), scores
        )
        if done == steps and (totals := log + scores[-1] + chain.final).max() > -math.inf:
            break
    else:
        raise impossible_at(done) if done < steps else cannot_end(steps)
    groups, order, empty = np.arange(chain.size) if groups is None else groups, counter(), np.empty(steps, np.uint32)
    lasts = np.argsort(-totals, kind="stable")[:count].tolist()
    waiting = [(-totals[state], next(order), empty, steps - 1, state) for state in lasts]
    for left in range(count - 1, -1, -1):
        if not waiting or waiting[0][0] == math.inf:
            return
        cost, _, parent, step, state = heapq.heappop(waiting)
        path = parent.copy()
        path[step] = state
        paths.trace_back(chain.log_reverse_transitions, scores, path, step)
        yield path, -float(cost)
        for loss, at, other in (
            paths.detours(chain.log_reverse_transitions, scores, path, step, groups, left).tolist() if left else ()
        ):
            if loss < math.inf:
                heapq.heappush(waiting, (cost + loss, next(order), path, int(at), int(other)))
