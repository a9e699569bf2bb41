"""Paths through an HMM: the likeliest, detours from one, and random walks. Moves are in logarithms but for walks."""

import numpy as np

from bnet.arrays import Array
from bnet.kernels.compiling import bare, inlined, kernel
from bnet.kernels.lanes import WIDTH
from bnet.kernels.scans import Moves


@bare
def best_scores(
    ahead: Moves, reached: Array, table: Array, peaks: Array, index: Array, beam: float, scores: Array
) -> tuple[float, int]:
    """Fill `scores` with how far the best path to each state is behind the best of all, dropping those over the beam.

    `reached` begins as the start. Return the last step's best, and the number of steps before the first impossible one.
    """
    size, log = len(reached), 0.0
    for step in range(len(index)):
        row, best = index[step], -np.inf
        for state in range(size):
            scores[step, state] = reached[state] + table[row, state]
            best = scores[step, state] if scores[step, state] > best else best
        if best == -np.inf:
            return best, step
        log += best + peaks[row]
        for state in range(size):
            score = scores[step, state] - best
            scores[step, state], reached[state] = score if score >= -beam else -np.inf, -np.inf
        _extend(ahead, scores, step, reached)
    return log, len(index)


@inlined
def _extend(ahead: Moves, scores: Array, step: int, reached: Array) -> None:
    (starts, others, values, matrix), size = ahead, len(reached)
    if 0 < len(matrix) < WIDTH:  # Setting up a vector loop costs more than a shorter one saves.
        for to in range(size):
            best = -np.inf
            for state in range(size):
                best = max(best, scores[step, state] + matrix[state, to])
            reached[to] = best
        return
    for state in range(size):
        score = scores[step, state]
        if score > -np.inf and len(matrix):
            for to in range(size):
                reached[to] = max(reached[to], score + matrix[state, to])
        elif score > -np.inf:
            for link in range(starts[state], starts[state + 1]):
                reached[others[link]] = max(reached[others[link]], score + values[link])


@bare
def trace_back(behind: Moves, scores: Array, path: Array, step: int) -> None:
    """Fill the path before `step` with the best way to its state there."""
    state = path[step]
    for earlier in range(step - 1, -1, -1):
        best, chosen = -np.inf, behind.others[0]
        for link in range(behind.starts[state], behind.starts[state + 1]):
            score = scores[earlier, behind.others[link]] + behind.values[link]
            best, chosen = (score, behind.others[link]) if score > best else (best, chosen)
        state = path[earlier] = chosen


@kernel
def detours(behind: Moves, scores: Array, path: Array, before: int, groups: Array, count: int) -> Array:
    """The cheapest ways to come into the path from another group, at a step before `before`: loss, step, state."""
    found = np.full((count, 3), np.inf)
    for step in range(before):
        links, best = range(behind.starts[path[step + 1]], behind.starts[path[step + 1] + 1]), -np.inf
        for link in links:
            best = max(best, scores[step, behind.others[link]] + behind.values[link])
        for link in links:
            state, place = behind.others[link], count - 1
            loss = best - scores[step, state] - behind.values[link]
            if loss < found[place, 0] and groups[state] != groups[path[step]]:
                while place and loss < found[place - 1, 0]:
                    for column in range(3):
                        found[place, column] = found[place - 1, column]
                    place -= 1
                found[place, 0], found[place, 1], found[place, 2] = loss, step, state
    return found


@kernel
def walk(ahead: Moves, final: Array, state: int, path: Array, rng: np.random.Generator) -> int:
    """Fill the path from this state on, and return how many steps there were before it ended."""
    for step in range(len(path)):
        path[step], left = state, rng.random() - final[state]
        if left < 0:
            return step + 1
        for link in range(ahead.starts[state], ahead.starts[state + 1]):
            state, left = (ahead.others[link] if ahead.values[link] else state), left - ahead.values[link]
            if left < 0:
                break
    return len(path)
