"""The passes of `bnet.kernels.scans` in NumPy, for small jobs. The arguments are described there.

Each step costs a few calls into NumPy, so whatever can wait is done afterwards for all the steps at once.
"""

from collections.abc import Callable

import numpy as np

from bnet.arrays import Array
from bnet.kernels.moves import SMALLEST_SAFE_ALPHA, SMALLEST_SAFE_TOTAL, Moves


def forwards(
    transitions: Moves,
    likelihoods: Array,
    log_scales: Array,
    rows: Array,
    is_reversed: bool,
    check_each_state: bool,
    predicted: Array,
    alphas: Array,
) -> float:
    """Run the scaled forward pass. Return the log-likelihood, or NaN if underflow might have spoilt it."""
    if is_reversed:
        rows, alphas = rows[::-1], alphas[::-1]
    times_transitions = _multiplier(transitions)
    by_step = likelihoods[rows]
    prediction, priors, totals = predicted, np.empty_like(by_step), np.empty((len(rows), 1))
    for step, likelihood in enumerate(by_step):
        priors[step] = prediction
        total = totals[step, 0] = prediction.dot(likelihood)
        if total < SMALLEST_SAFE_TOTAL:
            return np.nan
        prediction = times_transitions(prediction * likelihood / total)

    products = priors * by_step
    if check_each_state and np.any((products < SMALLEST_SAFE_ALPHA) & (priors > 0) & (by_step > 0)):
        return np.nan
    np.divide(products[-len(alphas) :], totals[-len(alphas) :], out=alphas)
    predicted[:] = prediction
    return float(np.log(totals).sum() + log_scales[rows].sum())


def backwards(
    transitions: Moves,
    reverse_transitions: Moves,
    likelihoods: Array,
    rows: Array,
    is_reversed: bool,
    scratch: Array,
    beliefs: Array,
    counts: Array,
) -> None:
    """Run the scaled backward pass, which turns filtered distributions into smoothed ones."""
    if not is_reversed:
        rows, beliefs = rows[::-1], beliefs[::-1]
    times_reverse = _multiplier(reverse_transitions)
    # The beta of a state that cannot be reached is not bounded by the scaling, and might overflow.
    by_step = np.where(beliefs != 0, likelihoods[rows], 0)
    betas, totals = np.empty_like(by_step), np.empty((len(rows), 1))
    beta, weighted_betas = scratch[0], np.empty((len(rows) + 1, beliefs.shape[1]))
    weighted_betas[0] = scratch[1]
    for step, (alpha, likelihood) in enumerate(zip(beliefs, by_step, strict=True)):
        betas[step] = beta
        total = totals[step, 0] = alpha.dot(beta)
        weighted = weighted_betas[step + 1] = likelihood / total * beta
        beta = times_reverse(weighted)

    beliefs /= totals
    if len(counts) > 0:
        _add_transition_counts(transitions, beliefs, weighted_betas[:-1], counts)
    beliefs *= betas
    scratch[0], scratch[1] = beta, weighted_betas[-1]


def _multiplier(transitions: Moves) -> Callable[[Array], Array]:
    """Return a function that multiplies a row vector by the transition matrix."""
    if len(transitions.matrix) > 0:
        return transitions.matrix.T.dot
    sources, targets, size = transitions.owners(), transitions.others.astype(np.intp), len(transitions.starts) - 1
    return lambda vector: np.bincount(targets, vector[sources] * transitions.values, size)


def _add_transition_counts(transitions: Moves, alphas: Array, weighted_betas: Array, counts: Array) -> None:
    """Add the outer products of the rows of two arrays of shape (steps, states) to the counts of the transitions."""
    # Only the count of an absent edge can overflow, and nothing reads that.
    with np.errstate(over="ignore"):
        if len(transitions.matrix) > 0:
            counts += (alphas.T @ weighted_betas).ravel()
            return
        sources = transitions.owners()
        for alpha, weighted_beta in zip(alphas, weighted_betas, strict=True):
            counts += alpha[sources] * weighted_beta[transitions.others]


def log_forwards(
    reverse_transitions: Moves, likelihoods: Array, rows: Array, is_reversed: bool, predicted: Array, alphas: Array
) -> tuple[float, int]:
    """Run the forward pass in logarithms. Return the log-likelihood, and the number of steps that are possible."""
    if is_reversed:
        rows, alphas = rows[::-1], alphas[::-1]
    reverse_times = _log_multiplier(reverse_transitions)
    log_likelihood = 0.0
    for step, row in enumerate(rows.tolist()):
        alpha = np.add(predicted, likelihoods[row], out=alphas[min(step, len(alphas) - 1)])
        log_total = float(np.logaddexp.reduce(alpha))
        if log_total == -np.inf:
            return log_total, step
        alpha -= log_total
        log_likelihood += log_total
        predicted[:] = reverse_times(alpha)
    return log_likelihood, len(rows)


def log_backwards(
    transitions: Moves,
    likelihoods: Array,
    rows: Array,
    is_reversed: bool,
    scratch: Array,
    beliefs: Array,
    counts: Array,
) -> None:
    """Run the backward pass in logarithms, which turns filtered distributions into smoothed probabilities."""
    if not is_reversed:
        rows, beliefs = rows[::-1], beliefs[::-1]
    transitions_times, sources = _log_multiplier(transitions), transitions.owners()
    betas, weighted_betas, _ = scratch
    for belief, row in zip(beliefs, rows.tolist(), strict=True):
        gammas = belief + betas
        log_total = np.logaddexp.reduce(gammas)
        if len(counts) > 0:
            counts += np.exp(belief[sources] + transitions.values + weighted_betas[transitions.others] - log_total)
        np.exp(gammas - log_total, out=belief)
        weighted_betas[:] = betas - log_total + likelihoods[row]
        betas[:] = transitions_times(weighted_betas)


def _log_multiplier(matrix: Moves) -> Callable[[Array], Array]:
    """Return a function that multiplies a sparse matrix by a column vector, where all three hold logarithms."""
    has_edges = matrix.starts[:-1] < matrix.starts[1:]
    starts, others = matrix.starts[:-1][has_edges].astype(np.intp), matrix.others.astype(np.intp)

    def times(vector: Array) -> Array:
        result = np.full(len(vector), -np.inf)
        result[has_edges] = np.logaddexp.reduceat(vector[others] + matrix.values, starts)
        return result

    return times


def sums_by_symbol(beliefs: Array, codes: Array, symbols: int) -> Array:
    """Return the expected emission counts, of shape (symbols, states). A missing value has the code -1."""
    sums = np.zeros((symbols + 1, beliefs.shape[1]))
    np.add.at(sums, codes, beliefs)
    return sums[:-1]
