"""The square-root Kalman filter and smoother, in array form. `linear_systems` describes the arguments.

A step writes each of its numbers as loadings on independent standard normals: the sources of the state before, and the
step's own noises. Reflections then turn those normals into the innovations, the sources of the next state, and a rest.
The smoother undoes the reflections. Neither pass inverts a matrix or subtracts variances, so a covariance may be
singular, and no variance can be negative.

The covariances depend only on the regimes and the gaps. While those repeat and the covariances have stopped changing,
which is the steady state, a step updates only the means.
"""

import math

import numpy as np

from bnet.arrays import Array
from bnet.kernels import kalman_arrays as arrays
from bnet.kernels import lanes
from bnet.kernels.compiling import kernel
from bnet.kernels.linear_systems import (
    CANCELLED,
    CONTRADICTED,
    FINISHED,
    MOST_CANCELLATION,
    Belief,
    Marginals,
    Systems,
    Tape,
)
from bnet.kernels.reflections import column_norms, combine, copy_row, cross_products, padded, reflect, triangularise

_LOG_TAU = math.log(math.tau)


@kernel(allocates=True)
def forwards(
    systems: Systems, regimes: Array, values: Array, agreement: float, belief: Belief, marginals: Marginals, tape: Tape
) -> tuple[int, int, int, float]:
    """Filter until the steps run out, a value contradicts a relation that has no variance, or a mean cancels.

    Args:
        regimes: (steps,) The regime of each step.
        values: (steps, values) The observations, with NaN for a gap.
        agreement: The share of its terms by which a value may miss such a relation.
        belief: The belief before the first step, which is replaced by that after the last.

    Returns:
        How the pass ended, the step and the number that are at fault if any, and the log-likelihood.
    """
    size, count, value_count = len(systems.kept), systems.intercepts.shape[1], values.shape[1]
    is_taped = len(tape.entries) > 0
    taped = size if is_taped else 0
    total = taped + count
    width, height = padded(total), 2 * size + value_count + 1
    arranged = arrays.Arranged(
        np.zeros(width, np.int64),
        np.zeros(count, np.int64),
        np.zeros(width),
        np.zeros((size, width)),
        np.zeros((value_count, width)),
    )
    work, means, state = np.zeros((height, width)), np.zeros((1, width)), belief.mean.reshape(1, size)
    deviations, precisions, roundings, present = np.zeros(width), np.zeros(width), np.zeros(width), np.zeros(width)
    layout, in_order, state_columns = (
        arrays.column_order(systems.kept, count),
        np.arange(size),
        np.zeros(size, np.int64),
    )
    has_exact, scratch, predicted = arrays.has_exact(systems.noises), np.zeros((2, width)), np.zeros(width)

    log_likelihood = log_peak = 0.0
    open_end = noise_count = used = end = place = next_place = 0
    is_steady = False
    for step in range(len(regimes)):
        regime = regimes[step]
        if step == 0 or regime != regimes[step - 1] or arrays.gaps_differ(values, step, step - 1):
            open_end, noise_count = arrays.arrange(systems, regime, values, step, layout, taped, arranged)
            is_steady = False

        if not is_steady:
            end = arrays.load(belief.root, arranged, noise_count, taped, total, work)
            if has_exact:
                arrays.bound_rounding(systems, regime, arranged, belief, scratch, present, roundings)
            used, log_peak, saw_exact = 0, 0.0, False
            for column in range(total - 1, open_end - 1, -1):
                saw_exact |= roundings[column] > 0
                deviation = reflect(work, used, end, column, roundings[column])
                deviations[column] = precisions[column] = 0
                if deviation != 0:
                    precisions[column] = 1 / deviation
                    log_peak -= math.log(deviation) + _LOG_TAU / 2
                    used += 1
            if saw_exact:
                arrays.drop_rounding(work, used, end, taped, open_end, present, deviations)
            while end < used + size:
                for column in range(width):
                    work[end, column] = 0
                end += 1
            for each in range(size):
                column = arranged.columns[systems.kept[each]]
                state_columns[each] = column if column < open_end else -1
            is_steady = triangularise(work, used, end, state_columns, in_order, belief.root)
            if is_taped:
                place = next_place
                for row in range(used, end):
                    copy_row(work, row * width, tape.entries, next_place, open_end)
                    next_place += open_end
            else:
                column_norms(work, used, end, taped, open_end, deviations)

        combine(state, 1, arranged.transitions, 0, width, total, means)
        for column in range(taped, total):
            means[0, column] += arranged.intercepts[column]
            predicted[column] = means[0, column]
        row = 0
        for column in range(total - 1, open_end - 1, -1):
            value = values[step, arranged.numbers[column]]
            error = value - means[0, column]
            if precisions[column] != 0:
                innovation = error * precisions[column]
                log_likelihood -= innovation * innovation / 2
                for lane in range(0, column, lanes.WIDTH):
                    gains = lanes.load(work, row * width + lane)
                    lanes.store(means, lane, lanes.add_product(lanes.load(means, lane), gains, innovation))
                row += 1
            elif abs(error) > arrays.allowed_error(arranged, belief, column, value, agreement) + roundings[column]:
                return CONTRADICTED, step, arranged.numbers[column], log_likelihood + log_peak
        log_likelihood += log_peak
        for column in range(taped, open_end):
            if abs(predicted[column]) > MOST_CANCELLATION * max(abs(means[0, column]), systems.least_noise):
                column_norms(work, used, end, taped, open_end, deviations)
                if abs(predicted[column]) > MOST_CANCELLATION * deviations[column]:
                    return CANCELLED, step, arranged.numbers[column], log_likelihood

        row = min(step, len(marginals.means) - 1)
        for number in range(count):
            column = arranged.columns[number]
            marginals.means[row, number] = means[0, column] if column < open_end else values[step, number]
            marginals.deviations[row, number] = deviations[column]
        for each in range(size):
            belief.mean[each] = marginals.means[row, systems.kept[each]]
            belief.sums[each] = belief.sums[each] + abs(belief.mean[each]) if state_columns[each] >= 0 else 0
        if is_taped:
            tape.places[step], tape.heights[step] = place, end - used
            for each in range(size):
                tape.shifts[step, each] = means[0, each]
    return FINISHED, 0, 0, log_likelihood


@kernel(allocates=True)
def backwards(
    systems: Systems,
    regimes: Array,
    values: Array,
    tape: Tape,
    sources: Belief,
    marginals: Marginals,
    covariances: Array,
) -> tuple[int, int, int]:
    """Turn the filtered `marginals` of the steps on a tape into smoothed ones.

    Args:
        sources: The posterior of the sources after the last step, which is replaced by that of those before the first.
        covariances: (regimes, numbers, numbers) Unless it is empty, each step's covariance is added to its regime's.

    Returns:
        How the pass ended, and the step and the number that are at fault if any.
    """
    size, count, value_count = len(systems.kept), marginals.means.shape[1], values.shape[1]
    width, height = padded(size + count), size + value_count + 1
    work, shifts, mean = np.zeros((height, width)), np.zeros((1, width)), sources.mean.reshape(1, size)
    numbers, deviations, products = np.zeros(width, np.int64), np.zeros(width), np.zeros((width, width))
    layout, reverse = arrays.column_order(systems.kept, count), np.arange(size - 1, -1, -1)

    end, is_steady = 0, False
    for step in range(len(regimes) - 1, -1, -1):
        place, rows = tape.places[step], tape.heights[step]
        # A matrix with no rows has the same place as the one after it.
        is_shared = step + 1 < len(regimes) and place == tape.places[step + 1] and rows == tape.heights[step + 1]
        if not is_shared or arrays.gaps_differ(values, step, step + 1):
            end, is_steady = arrays.list_open(values, step, layout, size, numbers), False

        if not is_steady:
            combine(sources.root, size, tape.entries, place, end, end, work)
            for row in range(size, rows):
                copy_row(tape.entries, place + row * end, work, row * width, end)
            column_norms(work, 0, rows, size, end, deviations)
            if len(covariances):
                cross_products(work, rows, size, end, products)
            is_steady = triangularise(work, 0, rows, reverse, reverse, sources.root)

        combine(mean, 1, tape.entries, place, end, end, shifts)
        for each in range(size):
            sources.mean[each] = tape.shifts[step, each] + shifts[0, each]
        for column in range(size, end):
            filtered = marginals.means[step, numbers[column]]
            smoothed = filtered + shifts[0, column]
            if abs(filtered) > MOST_CANCELLATION * max(abs(smoothed), deviations[column], systems.least_noise):
                return CANCELLED, step, numbers[column]
            marginals.means[step, numbers[column]] = smoothed
            marginals.deviations[step, numbers[column]] = deviations[column]
        if len(covariances):
            for column in range(size, end):
                for other in range(size, end):
                    covariances[regimes[step], numbers[column], numbers[other]] += products[column, other]
    return FINISHED, 0, 0


@kernel(allocates=False)
def recur(series: Array, first: int, children: Array, parents: Array, lags: Array, coefficients: Array) -> None:
    """Run a linear recurrence in place over `series`, of shape (steps, variables), from the step `first`.

    Each term in turn adds a lagged parent to a child. `coefficients` has the shape (steps from the first, terms).
    """
    for step in range(len(coefficients)):
        for term in range(len(children)):
            parent = series[first + step - lags[term], parents[term]]
            series[first + step, children[term]] += coefficients[step, term] * parent
