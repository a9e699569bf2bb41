"""State paths through an HMM: the Viterbi algorithm with beam search, the next best paths, and random walks.

Probabilities are logarithms, except in `walk`. Emission likelihoods are laid out as in `bnet.kernels.scans`. The
Viterbi pass keeps its scores in place of back-pointers, since the scores also give the next best paths.
"""

import numpy as np

from bnet.arrays import Array
from bnet.kernels import lanes, numpy_paths
from bnet.kernels.compiling import inlined, kernel
from bnet.kernels.moves import Moves


@kernel(allocates=False)
def best_scores(
    transitions: Moves, predicted: Array, likelihoods: Array, rows: Array, beam: float, scores: Array
) -> tuple[float, int]:
    """Run the forward pass of the Viterbi algorithm.

    Args:
        transitions: The transition probabilities.
        predicted: (states,) The initial distribution. It is replaced by the scores for the step after the last.
        likelihoods, rows: The emission likelihoods.
        beam: A state whose score is further than this below the best at its step is dropped.
        scores: (steps, states) Receives the log-probability of the best path to each state, less the best at its step.

    Returns:
        The log-probability of the best path to the last step, without the rows' scales, and the number of steps before
        the first impossible one, or of all steps if there is none.
    """
    size = len(predicted)
    log_probability = 0.0
    for step in range(len(rows)):
        row = rows[step]
        best = -np.inf
        for state in range(size):
            score = predicted[state] + likelihoods[row, state]
            scores[step, state] = score
            best = score if score > best else best
        if best == -np.inf:
            return best, step
        log_probability += best
        for state in range(size):
            score = scores[step, state] - best
            scores[step, state] = score if score >= -beam else -np.inf
            predicted[state] = -np.inf
        _max_plus_product(transitions, scores, step, predicted)
    return log_probability, len(rows)


@inlined
def _max_plus_product(transitions: Moves, scores: Array, step: int, result: Array) -> None:
    """Set `result` (states,), which begins as minus infinity, to the best score with which each state can follow."""
    starts, targets, log_probabilities, matrix = transitions
    size = len(result)
    is_dense = len(matrix) > 0
    # With so few states, setting up a vectorised loop costs more than it saves.
    if is_dense and size < lanes.WIDTH:
        for target in range(size):
            best = -np.inf
            for source in range(size):
                best = max(best, scores[step, source] + matrix[source, target])
            result[target] = best
        return
    for source in range(size):
        score = scores[step, source]
        if score == -np.inf:
            continue
        if is_dense:
            for target in range(size):
                result[target] = max(result[target], score + matrix[source, target])
        else:
            for edge in range(starts[source], starts[source + 1]):
                result[targets[edge]] = max(result[targets[edge]], score + log_probabilities[edge])


trace_back = kernel(allocates=False)(numpy_paths.trace_back)
detours = kernel(allocates=True)(numpy_paths.detours)
walk = kernel(allocates=True)(numpy_paths.walk)
