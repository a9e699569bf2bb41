"""The functions of `bnet.kernels.paths` without numba, for small jobs. They give the same results.

All but `best_scores` do little at each step, so they are plain loops, and `paths` compiles this very source.
"""

import numpy as np

from bnet.arrays import Array
from bnet.kernels.moves import Moves

# The columns of the result of `detours`.
_LOSS, _STEP, _STATE = range(3)


def best_scores(
    transitions: Moves, predicted: Array, likelihoods: Array, rows: Array, beam: float, scores: Array
) -> tuple[float, int]:
    """Run the forward pass of the Viterbi algorithm."""
    sources = transitions.owners()
    log_probability = 0.0
    for step, row in enumerate(rows.tolist()):
        score = np.add(predicted, likelihoods[row], out=scores[step])
        best = float(score.max())
        if best == -np.inf:
            return best, step
        log_probability += best
        score -= best
        score[score < -beam] = -np.inf
        predicted.fill(-np.inf)
        np.maximum.at(predicted, transitions.others, score[sources] + transitions.values)
    return log_probability, len(rows)


def trace_back(reverse_transitions: Moves, scores: Array, path: Array, step: int) -> None:
    """Fill `path[:step]` with the best path to the state `path[step]`, given the `scores` from `best_scores`."""
    starts, sources, log_probabilities, _ = reverse_transitions
    state = path[step]
    for earlier in range(step - 1, -1, -1):
        best_score, best_source = -np.inf, sources[0]
        for edge in range(starts[state], starts[state + 1]):
            source = sources[edge]
            score = scores[earlier, source] + log_probabilities[edge]
            if score > best_score:
                best_score, best_source = score, source
        state = best_source
        path[earlier] = state


def detours(reverse_transitions: Moves, scores: Array, path: Array, before: int, groups: Array, count: int) -> Array:
    """Return the best deviations from a path, which are the candidates for the next best paths in list Viterbi.

    A deviation is in another state at some step, takes the best path to that state, and follows `path` after it.

    Args:
        reverse_transitions: The transposed transition probabilities.
        scores: (steps, states) The scores from `best_scores`.
        path: (steps,) A path that is the best one to its state at step `before`.
        before: Only deviations at steps before this one count.
        groups: (states,) The group of each state. A deviation must be to a state of another group.
        count: The number of deviations to return.

    Returns:
        An array of shape (count, 3), best first: the loss in log-probability, the step and the state. If there are too
        few deviations, the remaining rows are infinite.
    """
    starts, sources, log_probabilities, _ = reverse_transitions
    found = np.full((count, 3), np.inf)
    for step in range(before):
        next_state = path[step + 1]
        edges = range(starts[next_state], starts[next_state + 1])
        best = -np.inf
        for edge in edges:
            best = max(best, scores[step, sources[edge]] + log_probabilities[edge])
        for edge in edges:
            state = sources[edge]
            loss = best - scores[step, state] - log_probabilities[edge]
            if loss < found[count - 1, _LOSS] and groups[state] != groups[path[step]]:
                # Insert it in order, which drops the worst.
                place = count - 1
                while place > 0 and loss < found[place - 1, _LOSS]:
                    for column in range(3):
                        found[place, column] = found[place - 1, column]
                    place -= 1
                found[place, _LOSS] = loss
                found[place, _STEP] = step
                found[place, _STATE] = state
    return found


def walk(transitions: Moves, final: Array, state: int, path: Array, rng: np.random.Generator) -> int:
    """Fill `path` (steps,) with a random walk that starts in `state`, and return its length.

    `final` (states,) is the probability of ending after each state, so the walk may be shorter than `path`.
    """
    starts, targets, probabilities, _ = transitions
    for step in range(len(path)):
        path[step] = state
        remainder = rng.random() - final[state]
        if remainder < 0:
            return step + 1
        # If rounding leaves a remainder after every edge, the last possible one is taken.
        for edge in range(starts[state], starts[state + 1]):
            if probabilities[edge] != 0:
                state = targets[edge]
            remainder -= probabilities[edge]
            if remainder < 0:
                break
    return len(path)
