"""The forward-backward algorithm for an HMM, with scaled probabilities and with logarithms.

The emission likelihoods of step `t` are `likelihoods[rows[t]]`, where `likelihoods` has shape (distinct rows, states)
and `rows` has shape (steps,). So steps that observe the same symbol can share a row. Each row has been divided by its
largest entry, whose logarithm is in `log_scales`, of shape (distinct rows,).

If a pass `is_reversed`, it takes the steps in the opposite order. That is for a chain whose edges are turned around.

Helpers take a matrix and the number of a row, since making a view at each step is slow when there are few states.
With very few, the loops themselves cost more than their arithmetic. So the scaled passes are also compiled with those
numbers of states as constants, for which the compiler unrolls the loops.
"""

import numpy as np

from bnet.arrays import Array
from bnet.kernels import lanes
from bnet.kernels.compiling import inlined, kernel
from bnet.kernels.moves import SMALLEST_SAFE_ALPHA, SMALLEST_SAFE_TOTAL, Moves

# A running product is moved into a sum of logarithms once it is below this.
_SMALLEST_PRODUCT = 1e-100
# The backward pass lets its messages shrink by this factor before it scales them.
_SMALLEST_UNSCALED = 1e-15
# A sum starts from this, since the compiler may leave out adding -0 but not adding 0.
_EMPTY_SUM = -0.0
# Below these, `exp` is lost in rounding when it is added to 1, and is as good as 0.
_LOG_NEGLIGIBLE, _LOG_UNDERFLOW = -45, -740


@kernel(allocates=False)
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
    """Run the scaled forward pass. Return the log-likelihood, or NaN if underflow might have spoilt it.

    Args:
        transitions: The transition probabilities.
        likelihoods, log_scales, rows: The emission likelihoods.
        is_reversed: Whether to begin at the last step.
        check_each_state: Whether the underflow of a single state could matter, as it can if any transition is 0.
        predicted: (states,) The distribution of the first step's state, before its observation. It is replaced by that
            of the step after the last.
        alphas: (steps, states) Receives each step's filtered distribution. With one row, it receives only the last.
    """
    arguments = transitions, likelihoods, log_scales, rows, is_reversed, check_each_state, predicted, alphas
    if len(predicted) == 2:
        return _forwards(2, *arguments)
    if len(predicted) == 3:
        return _forwards(3, *arguments)
    if len(predicted) == 4:
        return _forwards(4, *arguments)
    return _forwards(len(predicted), *arguments)


@inlined
def _forwards(
    size: int,
    transitions: Moves,
    likelihoods: Array,
    log_scales: Array,
    rows: Array,
    is_reversed: bool,
    check_each_state: bool,
    predicted: Array,
    alphas: Array,
) -> float:
    # `predicted` is scaled only when it is used, so that the matrix product need not wait for the division.
    log_likelihood, product, scale = 0.0, 1.0, 1.0
    for position in range(len(rows)):
        step = len(rows) - 1 - position if is_reversed else position
        row = rows[step]
        alpha_row = min(step, len(alphas) - 1)
        total = _EMPTY_SUM
        for state in range(size):
            alphas[alpha_row, state] = predicted[state] * scale * likelihoods[row, state]
            total += alphas[alpha_row, state]

        has_tiny_state = False
        if check_each_state:
            # `&` and `|` do not branch, so the loop can be vectorised.
            for state in range(size):
                is_tiny = alphas[alpha_row, state] < SMALLEST_SAFE_ALPHA
                has_tiny_state |= is_tiny & (predicted[state] > 0) & (likelihoods[row, state] > 0)
        if has_tiny_state or total < SMALLEST_SAFE_TOTAL:
            return np.nan

        log_likelihood += log_scales[row]
        product *= total
        if product < _SMALLEST_PRODUCT:
            log_likelihood += np.log(product)
            product = 1.0
        scale = 1 / total
        _vector_times_matrix(size, transitions, alphas, alpha_row, predicted)
        for state in range(size):
            alphas[alpha_row, state] *= scale
    for state in range(size):
        predicted[state] *= scale
    return float(log_likelihood + np.log(product))


@kernel(allocates=False)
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
    """Run the scaled backward pass, which turns filtered distributions into smoothed ones.

    Args:
        transitions, reverse_transitions: The transition probabilities, and their transpose.
        likelihoods, rows: The emission likelihoods.
        is_reversed: Whether to begin at the first step.
        scratch: (3, states) The messages, which a call for the steps before these can take up. At the end of a
            sequence, the first row has the probability of ending in each state, and the others have 0.
        beliefs: (steps, states) The alphas from `forwards`, which are replaced by the smoothed distributions.
        counts: Empty, or else it gains the expected count of each transition divided by its probability. It is laid
            out as the flattened `transitions.matrix` if there is one, and otherwise as `transitions.values`.
    """
    arguments = transitions, reverse_transitions, likelihoods, rows, is_reversed, scratch, beliefs, counts
    if beliefs.shape[1] == 2:
        _backwards(2, *arguments)
    elif beliefs.shape[1] == 3:
        _backwards(3, *arguments)
    elif beliefs.shape[1] == 4:
        _backwards(4, *arguments)
    else:
        _backwards(beliefs.shape[1], *arguments)


@inlined
def _backwards(
    size: int,
    transitions: Moves,
    reverse_transitions: Moves,
    likelihoods: Array,
    rows: Array,
    is_reversed: bool,
    scratch: Array,
    beliefs: Array,
    counts: Array,
) -> None:
    betas = scratch[0]
    # Row 0 holds beta times the likelihood, for the step after the current one.
    weighted_betas = scratch[1:]
    for position in range(len(rows)):
        step = position if is_reversed else len(rows) - 1 - position
        row = rows[step]
        total = _EMPTY_SUM
        for state in range(size):
            total += beliefs[step, state] * betas[state]
        scale = 1 / total
        if len(counts) > 0:
            _add_transition_counts(size, transitions, beliefs, step, scale, weighted_betas, counts)
        # The betas are scaled only now and then, so that most steps need not wait for the division.
        if total < _SMALLEST_UNSCALED:
            for state in range(size):
                betas[state] *= scale
            scale = 1.0
        for state in range(size):
            # The beta of a state that cannot be reached is not bounded by the scaling, and might overflow.
            beta = betas[state] if beliefs[step, state] != 0 else 0.0
            beliefs[step, state] *= beta * scale
            weighted_betas[0, state] = beta * likelihoods[row, state]
        _vector_times_matrix(size, reverse_transitions, weighted_betas, 0, betas)


@kernel(allocates=True)
def smooth_each(
    transitions: Moves,
    reverse_transitions: Moves,
    likelihoods: Array,
    log_scales: Array,
    rows: Array,
    check_each_state: bool,
    start: Array,
    final: Array,
    spans: Array,
    beliefs: Array,
    counts: Array,
) -> Array:
    """Run `forwards` and `backwards` on many sequences, and return their log-likelihoods, of shape (sequences,).

    `start` and `final` (states,) are the probabilities of beginning and of ending in each state. `spans` (sequences, 2)
    has the first step and the end of each sequence, none of which is empty. One that underflows or is impossible gets
    NaN, and adds no counts.
    """
    log_likelihoods = np.full(len(spans), np.nan)
    scratch = np.empty((3, len(start)))
    for sequence in range(len(spans)):
        first, end = spans[sequence, 0], spans[sequence, 1]
        own_rows, own_beliefs = rows[first:end], beliefs[first:end]
        for state in range(len(start)):
            scratch[0, state], scratch[1, state], scratch[2, state] = final[state], 0, start[state]
        gained = forwards(
            transitions, likelihoods, log_scales, own_rows, False, check_each_state, scratch[2], own_beliefs
        )
        ending = 0.0
        for state in range(len(final)):
            ending += beliefs[end - 1, state] * final[state]
        if not np.isnan(gained) and ending > 0:
            backwards(transitions, reverse_transitions, likelihoods, own_rows, False, scratch, own_beliefs, counts)
            log_likelihoods[sequence] = gained + np.log(ending)
    return log_likelihoods


@inlined
def _vector_times_matrix(size: int, transitions: Moves, vectors: Array, row: int, result: Array) -> None:
    """Set `result` (states,) to `vectors[row]` times the transition matrix."""
    starts, targets, probabilities, matrix = transitions
    if len(matrix) == 0:
        for target in range(size):
            result[target] = 0
        for source in range(size):
            for edge in range(starts[source], starts[source + 1]):
                result[targets[edge]] += vectors[row, source] * probabilities[edge]
    elif size < lanes.WIDTH:
        for target in range(size):
            total = _EMPTY_SUM
            for source in range(size):
                total += vectors[row, source] * matrix[source, target]
            result[target] = total
    else:
        _vector_times_large_matrix(matrix, vectors, row, result)


@kernel(allocates=False, internal=True)
def _vector_times_large_matrix(matrix: Array, vectors: Array, row: int, result: Array) -> None:
    """Set `result` to `vectors[row] @ matrix`, for a square matrix that is at least one SIMD vector wide.

    Four vectors of sums stay in registers. One that would pass the last column moves back to overlap the one before.
    """
    size = len(result)
    last_start = size - lanes.WIDTH
    for column in range(0, size, 4 * lanes.WIDTH):
        start0 = min(column, last_start)
        start1 = min(column + lanes.WIDTH, last_start)
        start2 = min(column + 2 * lanes.WIDTH, last_start)
        start3 = min(column + 3 * lanes.WIDTH, last_start)
        sum0 = sum1 = sum2 = sum3 = lanes.zeros()
        for source in range(size):
            weight, row_start = vectors[row, source], source * size
            sum0 = lanes.add_product(sum0, lanes.load(matrix, row_start + start0), weight)
            sum1 = lanes.add_product(sum1, lanes.load(matrix, row_start + start1), weight)
            sum2 = lanes.add_product(sum2, lanes.load(matrix, row_start + start2), weight)
            sum3 = lanes.add_product(sum3, lanes.load(matrix, row_start + start3), weight)
        lanes.store(result, start0, sum0)
        lanes.store(result, start1, sum1)
        lanes.store(result, start2, sum2)
        lanes.store(result, start3, sum3)


@inlined
def _add_transition_counts(
    size: int, transitions: Moves, alphas: Array, step: int, scale: float, weighted_betas: Array, counts: Array
) -> None:
    """Add the outer product of `alphas[step] * scale` and `weighted_betas[0]` to the counts of the transitions."""
    vectors_end = size - size % lanes.WIDTH
    for source in range(size):
        alpha = alphas[step, source] * scale
        if len(transitions.matrix) > 0:
            row_start = source * size
            for target in range(0, vectors_end, lanes.WIDTH):
                old_counts = lanes.load(counts, row_start + target)
                new_counts = lanes.add_product(old_counts, lanes.load(weighted_betas, target), alpha)
                lanes.store(counts, row_start + target, new_counts)
            for target in range(vectors_end, size):
                counts[np.uint64(row_start + target)] += alpha * weighted_betas[0, np.uint64(target)]
        else:
            for edge in range(transitions.starts[source], transitions.starts[source + 1]):
                counts[edge] += alpha * weighted_betas[0, transitions.others[edge]]


@kernel(allocates=False)
def log_forwards(
    reverse_transitions: Moves, likelihoods: Array, rows: Array, is_reversed: bool, predicted: Array, alphas: Array
) -> tuple[float, int]:
    """Run the forward pass as `forwards` does, but with every probability as a logarithm, so that none underflows.

    Returns:
        The log-likelihood without the rows' scales, and the number of steps before the first impossible one, or of all
        steps if there is none.
    """
    log_likelihood = 0.0
    for position in range(len(rows)):
        step = len(rows) - 1 - position if is_reversed else position
        row = rows[step]
        alpha = alphas[min(step, len(alphas) - 1)]
        for state in range(len(alpha)):
            alpha[state] = predicted[state] + likelihoods[row, state]
        log_total = _log_sum_exp(alpha)
        if log_total == -np.inf:
            return log_total, position
        for state in range(len(alpha)):
            alpha[state] -= log_total
        log_likelihood += log_total
        _log_matrix_times_vector(reverse_transitions, alpha, predicted)
    return log_likelihood, len(rows)


@kernel(allocates=False)
def log_backwards(
    transitions: Moves,
    likelihoods: Array,
    rows: Array,
    is_reversed: bool,
    scratch: Array,
    beliefs: Array,
    counts: Array,
) -> None:
    """Run the backward pass in logarithms, which turns filtered distributions into smoothed ones.

    Args:
        transitions: The logarithms of the transition probabilities.
        likelihoods, rows: The logarithms of the emission likelihoods.
        is_reversed: Whether to begin at the first step.
        scratch: (3, states) The messages as in `backwards`, but in logarithms.
        beliefs: (steps, states) The alphas from `log_forwards`. They are replaced by the smoothed distributions, as
            probabilities.
        counts: Empty, or else like `transitions.values`. It gains the expected count of each transition.
    """
    betas, weighted_betas, gammas = scratch[0], scratch[1], scratch[2]
    size = len(betas)
    for position in range(len(rows)):
        step = position if is_reversed else len(rows) - 1 - position
        belief = beliefs[step]
        for state in range(size):
            gammas[state] = belief[state] + betas[state]
        log_total = _log_sum_exp(gammas)
        if len(counts) > 0:
            for source in range(size):
                for edge in range(transitions.starts[source], transitions.starts[source + 1]):
                    log_xi = belief[source] + transitions.values[edge] + weighted_betas[transitions.others[edge]]
                    counts[edge] += _exp(log_xi - log_total)
        for state in range(size):
            belief[state] = _exp(gammas[state] - log_total)
            weighted_betas[state] = betas[state] - log_total + likelihoods[rows[step], state]
        _log_matrix_times_vector(transitions, weighted_betas, betas)


@kernel(allocates=False, internal=True)
def _log_matrix_times_vector(matrix: Moves, vector: Array, result: Array) -> None:
    """Set `result` (states,) to a sparse matrix times a vector, where all three hold logarithms."""
    for state in range(len(result)):
        first, end = matrix.starts[state], matrix.starts[state + 1]
        largest = -np.inf
        for edge in range(first, end):
            largest = max(largest, vector[matrix.others[edge]] + matrix.values[edge])
        total = 0.0
        for edge in range(first, end):
            total += _exp_of_term(vector[matrix.others[edge]] + matrix.values[edge] - largest)
        result[state] = largest + np.log(total) if total > 1 else largest


@kernel(allocates=False, internal=True)
def _log_sum_exp(logs: Array) -> float:
    """Return `log(sum(exp(logs)))` of a vector, without underflow."""
    largest = -np.inf
    for log in logs:
        largest = max(largest, log)
    total = 0.0
    for log in logs:
        total += _exp_of_term(log - largest)
    return float(largest + np.log(total) if total > 1 else largest)


@inlined
def _exp_of_term(log: float) -> float:
    """Return `exp(log)` for a term of a sum whose largest term is 1, calling `exp` only if that makes a difference.

    NaN, which is what minus infinity less itself gives, counts as a term of 0.
    """
    if log == 0:
        return 1.0
    return float(np.exp(log)) if log > _LOG_NEGLIGIBLE else 0.0


@inlined
def _exp(log: float) -> float:
    """Return `exp(log)`, without the slow path that `exp` takes when it underflows."""
    return float(np.exp(log)) if log > _LOG_UNDERFLOW else 0.0


@kernel(allocates=True)
def sums_by_symbol(beliefs: Array, codes: Array, symbols: int) -> Array:
    """Return the expected emission counts, of shape (symbols, states).

    `beliefs` (steps, states) are the smoothed distributions, and `codes` (steps,) are the observed symbols, with -1 for
    a missing value.
    """
    # Missing values go to an extra first row, which is dropped.
    sums = np.zeros((symbols + 1, beliefs.shape[1]))
    for step in range(len(codes)):
        row = np.uint64(codes[step] + 1)
        for state in range(beliefs.shape[1]):
            sums[row, state] += beliefs[step, state]
    return sums[1:]
