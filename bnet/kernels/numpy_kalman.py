"""The functions of `kalman` in NumPy, for jobs too small to repay loading it. They look for no steady state."""

import math

import numpy as np

from bnet.arrays import Array
from bnet.kernels.linear_systems import (
    CANCELLED,
    CONTRADICTED,
    FINISHED,
    MOST_CANCELLATION,
    ROUNDING,
    ROUNDING_PER_STEP,
    SMALLEST_VARIANCE,
    Belief,
    Marginals,
    Systems,
    Tape,
)


@np.errstate(all="ignore")
def forwards(
    systems: Systems, regimes: Array, values: Array, agreement: float, belief: Belief, marginals: Marginals, tape: Tape
) -> tuple[int, int, int, float]:
    size, count = systems.transitions.shape[1:]
    log_likelihood, place = 0.0, 0
    for step, regime in enumerate(regimes.tolist()):
        transitions, noises = systems.transitions[regime], systems.noises[regime]
        # The columns are the numbers, and then the sources.
        work = np.zeros((2 * size + len(noises), count + size))
        end = size + len(noises)
        work[:size, :count], work[:size, count:] = belief.root @ transitions, np.eye(size)
        work[size:end, :count] = noises
        predicted = systems.intercepts[regime] + belief.mean @ transitions
        means = np.append(predicted, np.zeros(size))
        fresh = abs(noises).sum(axis=0)
        present = abs(belief.root).sum(axis=0) @ abs(transitions) + fresh
        remembered = belief.scales @ abs(transitions) + fresh

        is_open, used, has_exact = np.ones(count, bool), 0, False
        for number in systems.orders[regime].tolist():
            value = values.item(step, number)
            if math.isnan(value):
                continue
            rounding = 0.0
            if noises[number, number] == 0:
                has_exact = True
                rounding = ROUNDING * (present[number] if fresh[number] else remembered[number])
            if deviation := _reflect(work[used:end], number, rounding):
                innovation = (value - means[number]) / deviation
                means += innovation * work[used]
                log_likelihood -= (innovation * innovation + math.log(math.tau)) / 2 + math.log(deviation)
                used += 1
            else:
                terms = abs(systems.intercepts[regime, number]) + abs(belief.mean) @ abs(transitions[:, number])
                rounding += ROUNDING_PER_STEP * belief.sums @ abs(transitions[:, number])
                if abs(value - means[number]) > agreement * (abs(value) + terms) + rounding:
                    return CONTRADICTED, step, number, log_likelihood
            means[number], is_open[number] = value, False

        rest = work[used : max(end, used + size)]
        if has_exact:
            rest[:, :count][:, np.linalg.norm(rest[:, :count], axis=0) <= ROUNDING * present] = 0
        _triangularise(rest, systems.kept.tolist())
        row = min(step, len(marginals.means) - 1)
        marginals.means[row], marginals.deviations[row] = means[:count], np.linalg.norm(rest[:, :count], axis=0)
        is_cancelled = is_open & _are_cancelled(systems, predicted, marginals, row)
        if is_cancelled.any():
            return CANCELLED, step, int(is_cancelled.argmax()), log_likelihood
        if len(tape.entries):
            matrix = np.hstack([rest[:, count:], rest[:, :count][:, is_open]])
            tape.entries[place : place + matrix.size] = matrix.ravel()
            tape.places[step], tape.heights[step], tape.shifts[step] = place, len(matrix), means[count:]
            place += matrix.size
        belief.mean[:], belief.root[:] = means[systems.kept], rest[:size, systems.kept]
        belief.scales[:] = np.minimum(remembered[systems.kept], np.maximum(belief.scales, present[systems.kept]))
        belief.sums[:] = np.where(is_open[systems.kept], belief.sums + abs(belief.mean), 0)
    return FINISHED, 0, 0, log_likelihood


@np.errstate(all="ignore")
def backwards(
    systems: Systems,
    regimes: Array,
    values: Array,
    tape: Tape,
    sources: Belief,
    marginals: Marginals,
    covariances: Array,
) -> tuple[int, int, int]:
    size, is_open = len(systems.kept), np.ones(marginals.means.shape[1], bool)
    for step in reversed(range(len(regimes))):
        is_open[: values.shape[1]] = np.isnan(values[step])
        numbers = np.flatnonzero(is_open)
        shape = tape.heights[step], size + len(numbers)
        matrix = tape.entries[tape.places[step] :][: math.prod(shape)].reshape(shape)
        shifts = sources.mean @ matrix[:size]
        work = np.vstack([sources.root @ matrix[:size], matrix[size:]])
        loadings, filtered = work[:, size:], marginals.means[step].copy()
        marginals.means[step, numbers] += shifts[size:]
        marginals.deviations[step, numbers] = np.linalg.norm(loadings, axis=0)
        is_cancelled = _are_cancelled(systems, filtered, marginals, step)
        if is_cancelled.any():
            return CANCELLED, step, int(is_cancelled.argmax())
        if len(covariances):
            covariances[regimes[step]][np.ix_(numbers, numbers)] += loadings.T @ loadings
        _triangularise(work[:, :size], list(reversed(range(size))))
        sources.mean[:], sources.root[:] = tape.shifts[step] + shifts[:size], work[:size, :size]
    return FINISHED, 0, 0


def recur(series: Array, first: int, children: Array, parents: Array, lags: Array, coefficients: Array) -> None:
    rows, terms = series.tolist(), list(zip(children.tolist(), parents.tolist(), lags.tolist(), strict=True))
    for step, of_step in enumerate(coefficients.tolist(), first):
        for (child, parent, lag), coefficient in zip(terms, of_step, strict=True):
            rows[step][child] += coefficient * rows[step - lag][parent]
    series[:] = rows


def _are_cancelled(systems: Systems, before: Array, marginals: Marginals, row: int) -> Array:
    """Return whether each mean in a row of the marginals has lost its digits, by an update from the means `before`."""
    sizes = np.maximum(abs(marginals.means[row]), marginals.deviations[row])
    return np.asarray(abs(before) > MOST_CANCELLATION * np.maximum(sizes, systems.least_noise))


def _triangularise(work: Array, columns: list[int]) -> None:
    used = 0
    for column in columns:
        if _reflect(work[used:], column, 0):
            used += 1


def _reflect(work: Array, column: int, rounding: float) -> float:
    loadings = work[:, column].copy()
    variance = float(loadings @ loadings)
    deviation = math.sqrt(variance)
    if variance < SMALLEST_VARIANCE or deviation <= rounding:
        work[:, column] = 0
        return 0.0
    pivot = int(abs(loadings).argmax())
    projection = loadings @ work / deviation
    mirror = (projection + math.copysign(1, loadings[pivot]) * work[pivot]) / (deviation + abs(loadings[pivot]))
    work -= loadings[:, None] * mirror
    work[pivot] = work[0]
    work[0] = projection
    work[1:, column] = 0
    return deviation
