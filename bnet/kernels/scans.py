"""The forward and backward passes of an HMM, in scaled floats and in logarithms.

The likelihoods of step `t` are the row `index[t]` of a table, whose rows were divided by `exp(peaks)`.
"""

from typing import NamedTuple

import numpy as np

from bnet.arrays import Array
from bnet.kernels.compiling import bare, inlined, kernel, part
from bnet.kernels.lanes import WIDTH, add_product, load, store, zeros

# Where not every state can follow every other, a state that is this unlikely may be all that explains the future.
_TINY = 1e-200


class Moves(NamedTuple):
    """State `s` is linked to `others[starts[s]:starts[s + 1]]`. If most pairs are linked, there is a `matrix` too."""

    starts: Array
    others: Array
    values: Array
    matrix: Array


@bare
def forwards(
    ahead: Moves, table: Array, peaks: Array, index: Array, is_guarded: bool, predicted: Array, alphas: Array
) -> float:
    """The log-likelihood, or NaN if floats cannot be trusted with it.

    `predicted` moves on to the step after the last. `alphas` takes each filtered belief or, with one row, the last.
    """
    log, product = 0.0, 1.0
    for step in range(len(index)):
        row, kept, total, is_tiny = index[step], min(step, len(alphas) - 1), 0.0, False
        for state in range(len(predicted)):
            alphas[kept, state] = predicted[state] * table[row, state]
            total += alphas[kept, state]
        for state in range(len(predicted) if is_guarded else 0):
            is_tiny |= (alphas[kept, state] < _TINY) & (predicted[state] > 0) & (table[row, state] > 0)
        if is_tiny or total < 1e-150:
            return np.nan
        log, product, total = log + peaks[row], product * total, 1 / total
        if product < 1e-100:
            log, product = log + np.log(product), 1.0
        for state in range(len(predicted)):
            alphas[kept, state] *= total
        _spread(ahead, alphas, kept, predicted)
    return float(log + np.log(product))


@bare
def backwards(
    ahead: Moves, behind: Moves, table: Array, index: Array, room: Array, beliefs: Array, counts: Array
) -> None:
    """Turn filtered beliefs into smoothed ones. Any `counts` gain the expected use of each move, over its value.

    `room` has three rows to work in, which begin as each state's probability of ending.
    """
    betas, onward = room[0], room[1:]
    for step in range(len(index) - 1, -1, -1):
        total, row = 0.0, index[step]
        for state in range(len(betas)):
            total += beliefs[step, state] * betas[state]
        total = 1 / total
        if len(counts) and step + 1 < len(index):
            _count(ahead, beliefs, step, total, onward, counts)
        for state in range(len(betas)):
            beta = betas[state] * total if beliefs[step, state] else 0.0
            beliefs[step, state] *= beta
            onward[0, state] = beta * table[row, state]
        _spread(behind, onward, 0, betas)


@inlined
def _spread(moves: Moves, vectors: Array, row: int, result: Array) -> None:
    (starts, others, values, matrix), size = moves, len(result)
    if not len(matrix):
        for state in range(size):
            result[state] = 0
        for state in range(size):
            for link in range(starts[state], starts[state + 1]):
                result[others[link]] += vectors[row, state] * values[link]
    elif size < WIDTH:
        for to in range(size):
            total = 0.0
            for state in range(size):
                total += vectors[row, state] * matrix[state, to]
            result[to] = total
    else:
        _spread_in_lanes(matrix, vectors, row, result)


@part
def _spread_in_lanes(matrix: Array, vectors: Array, row: int, result: Array) -> None:
    """Four sums at a time stay in registers. Those that would pass the last column overlap the ones before."""
    size, last = len(result), len(result) - WIDTH
    for i in range(0, size, 4 * WIDTH):
        i, j, k, m = min(i, last), min(i + WIDTH, last), min(i + 2 * WIDTH, last), min(i + 3 * WIDTH, last)
        a = b = c = d = zeros()
        for state in range(size):
            share, at = vectors[row, state], state * size
            a, b = add_product(a, load(matrix, at + i), share), add_product(b, load(matrix, at + j), share)
            c, d = add_product(c, load(matrix, at + k), share), add_product(d, load(matrix, at + m), share)
        store(result, i, a)
        store(result, j, b)
        store(result, k, c)
        store(result, m, d)


@inlined
def _count(ahead: Moves, alphas: Array, step: int, scale: float, onward: Array, counts: Array) -> None:
    """With a matrix, the counts are laid out as it is."""
    size = alphas.shape[1]
    whole = size - size % WIDTH
    for state in range(size):
        share = alphas[step, state] * scale
        if len(ahead.matrix):
            for to in range(0, whole, WIDTH):
                at = state * size + to
                store(counts, at, add_product(load(counts, at), load(onward, to), share))
            for to in range(whole, size):
                counts[np.uint64(state * size + to)] += share * onward[0, np.uint64(to)]
        else:
            for link in range(ahead.starts[state], ahead.starts[state + 1]):
                counts[link] += share * onward[0, ahead.others[link]]


@bare
def log_forwards(
    behind: Moves, table: Array, peaks: Array, index: Array, predicted: Array, alphas: Array
) -> tuple[float, int]:
    """As `forwards`, but all is in logarithms. Also the number of steps before the first impossible one."""
    log = 0.0
    for step in range(len(index)):
        alpha = alphas[min(step, len(alphas) - 1)]
        for state in range(len(alpha)):
            alpha[state] = predicted[state] + table[index[step], state]
        total = _log_sum(alpha)
        if total == -np.inf:
            return total, step
        for state in range(len(alpha)):
            alpha[state] -= total
        log += total + peaks[index[step]]
        _gather(behind, alpha, predicted)
    return log, len(index)


@bare
def log_backwards(ahead: Moves, table: Array, index: Array, room: Array, beliefs: Array, counts: Array) -> None:
    """From the logarithms of filtered beliefs to smoothed probabilities. Any `counts` gain the use of each move."""
    betas, onward, both = room[0], room[1], room[2]
    for step in range(len(index) - 1, -1, -1):
        alpha = beliefs[step]
        for state in range(len(betas)):
            both[state] = alpha[state] + betas[state]
        total = _log_sum(both)
        for state in range(len(betas) if len(counts) and step + 1 < len(index) else 0):
            for link in range(ahead.starts[state], ahead.starts[state + 1]):
                counts[link] += _exp(alpha[state] + ahead.values[link] + onward[ahead.others[link]] - total)
        for state in range(len(betas)):
            alpha[state] = _exp(both[state] - total)
            onward[state] = betas[state] - total + table[index[step], state]
        _gather(ahead, onward, betas)


@bare
def _gather(moves: Moves, logs: Array, result: Array) -> None:
    for state in range(len(result)):
        largest, total = -np.inf, 0.0
        for link in range(moves.starts[state], moves.starts[state + 1]):
            largest = max(largest, logs[moves.others[link]] + moves.values[link])
        for link in range(moves.starts[state], moves.starts[state + 1]):
            total += _share(logs[moves.others[link]] + moves.values[link] - largest)
        result[state] = largest + np.log(total) if total > 1 else largest


@bare
def _log_sum(logs: Array) -> float:
    largest, total = -np.inf, 0.0
    for log in logs:
        largest = max(largest, log)
    for log in logs:
        total += _share(log - largest)
    return float(largest + np.log(total) if total > 1 else largest)


@inlined
def _share(log: float) -> float:
    """`exp`, for a term of a sum that is 1 or more."""
    return 1.0 if log == 0 else float(np.exp(log)) if log > -45 else 0.0


@inlined
def _exp(log: float) -> float:
    return float(np.exp(log)) if log > -740 else 0.0


@kernel
def sums_by_symbol(beliefs: Array, codes: Array, symbols: int) -> Array:
    """Symbols by states, without the gaps."""
    sums = np.zeros((symbols + 1, beliefs.shape[1]))
    for step in range(len(codes)):
        row = np.uint64(codes[step] + 1)
        for state in range(beliefs.shape[1]):
            sums[row, state] += beliefs[step, state]
    return sums[1:]
