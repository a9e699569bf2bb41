"""Setting up the array that a step of the square-root Kalman filter reflects, for the kernels in `kalman`."""

from typing import NamedTuple

import numpy as np

from bnet.arrays import Array
from bnet.kernels.compiling import inlined, kernel
from bnet.kernels.linear_systems import ROUNDING, ROUNDING_PER_STEP, Belief, Systems
from bnet.kernels.reflections import column_norms, combine, copy_row


class Arranged(NamedTuple):
    """One regime's system, with a column for each source that is taped, each open number and each observed one.

    Columns are reflected from the last to the first, so that the finished ones need no more work.

    Attributes:
        numbers: The number in each column.
        columns: The column of each number.
        intercepts, transitions: As in `Systems`.
        noises: The rows of the system's noises that are not 0.
    """

    numbers: Array
    columns: Array
    intercepts: Array
    transitions: Array
    noises: Array


@kernel(allocates=True, internal=True)
def column_order(kept: Array, count: int) -> Array:
    """Return the numbers in the order of their columns while they are open: the next state comes last, reversed."""
    is_kept, order = np.zeros(count, np.int64), np.zeros(count, np.int64)
    for position in range(len(kept)):
        is_kept[kept[position]] = 1
        order[count - 1 - position] = kept[position]
    column = 0
    for number in range(count):
        if not is_kept[number]:
            order[column] = number
            column += 1
    return order


@inlined
def has_exact(noises: Array) -> bool:
    """Return whether some value has no noise of its own in some regime."""
    for regime in range(noises.shape[0]):
        for number in range(noises.shape[1]):
            if noises[regime, number, number] == 0:
                return True
    return False


@inlined
def gaps_differ(values: Array, step: int, other: int) -> bool:
    """Return whether a value is missing at just one of two steps."""
    differ = False
    for number in range(values.shape[1]):
        differ |= np.isnan(values[step, number]) != np.isnan(values[other, number])
    return differ


@inlined
def list_open(values: Array, step: int, layout: Array, first: int, numbers: Array) -> int:
    """Write the numbers that a step does not observe into `numbers`, from the column `first`, and return their end."""
    end = first
    for position in range(len(layout)):
        number = layout[position]
        if number >= values.shape[1] or np.isnan(values[step, number]):
            numbers[end] = number
            end += 1
    return end


@kernel(allocates=False, internal=True)
def arrange(
    systems: Systems, regime: int, values: Array, step: int, layout: Array, first: int, arranged: Arranged
) -> tuple[int, int]:
    """Arrange a system for the gaps of one step. Return the end of the open columns, and the number of noises."""
    numbers, end = arranged.numbers, first + len(layout)
    open_end = list_open(values, step, layout, first, numbers)
    column = end
    for position in range(values.shape[1]):
        number = systems.orders[regime, position]
        if not np.isnan(values[step, number]):
            column -= 1
            numbers[column] = number
    for column in range(first, end):
        arranged.columns[numbers[column]] = column
        arranged.intercepts[column] = systems.intercepts[regime, numbers[column]]
    for row in range(len(systems.kept)):
        for column in range(first, end):
            arranged.transitions[row, column] = systems.transitions[regime, row, numbers[column]]
    noise_count = 0
    # In this order, the rows that the next observation loads on stay together at the top.
    for position in range(values.shape[1]):
        number = systems.orders[regime, position]
        if systems.noises[regime, number, number] != 0:
            for column in range(first, end):
                arranged.noises[noise_count, column] = systems.noises[regime, number, numbers[column]]
            noise_count += 1
    return open_end, noise_count


@inlined
def load(root: Array, arranged: Arranged, noise_count: int, taped: int, columns: int, work: Array) -> int:
    """Fill the array with a row for each source and each noise, and return the number of rows."""
    size, width = len(root), work.shape[1]
    combine(root, size, arranged.transitions, 0, width, columns, work)
    for source in range(taped):
        work[source, source] = 1
    for noise in range(noise_count):
        copy_row(arranged.noises, noise * width, work, (size + noise) * width, columns)
    return size + noise_count


@kernel(allocates=False, internal=True)
def bound_rounding(
    systems: Systems, regime: int, arranged: Arranged, belief: Belief, scratch: Array, present: Array, roundings: Array
) -> None:
    """Find how large a deviation rounding alone could leave in each column, and bring `belief.scales` up to date.

    `present` receives the size of the terms of each column's deviation. `roundings` receives the bound for each value
    that has no noise of its own, and else 0. One that gets no noise at all in this step may repeat what was observed
    long ago, so its bound is from the deviations of that time. `scratch` has two rows as long as the array's.
    """
    size, value_count = len(systems.kept), systems.noises.shape[1]
    for each in range(size):
        scratch[0, each] = 0
        for source in range(size):
            scratch[0, each] += abs(belief.root[source, each])
    for number in range(len(arranged.columns)):
        fresh = 0.0
        for noise in range(value_count):
            fresh += abs(systems.noises[regime, noise, number])
        now = remembered = fresh
        for each in range(size):
            now += scratch[0, each] * abs(systems.transitions[regime, each, number])
            remembered += belief.scales[each] * abs(systems.transitions[regime, each, number])
        column = arranged.columns[number]
        present[column], scratch[1, number], roundings[column] = now, remembered, 0
        if number < value_count and systems.noises[regime, number, number] == 0:
            roundings[column] = ROUNDING * (now if fresh > 0 else remembered)
    for each in range(size):
        number = systems.kept[each]
        belief.scales[each] = min(scratch[1, number], max(belief.scales[each], present[arranged.columns[number]]))


@kernel(allocates=False, internal=True)
def drop_rounding(
    work: Array, first: int, end: int, first_column: int, end_column: int, present: Array, norms: Array
) -> None:
    """Clear the columns of which an exact observation has left nothing but rounding errors."""
    column_norms(work, first, end, first_column, end_column, norms)
    for column in range(first_column, end_column):
        if norms[column] <= ROUNDING * present[column]:
            for row in range(first, end):
                work[row, column] = 0


@inlined
def allowed_error(arranged: Arranged, belief: Belief, column: int, value: float, agreement: float) -> float:
    """Return by how much the rounding of the means could make a column's prediction miss its value."""
    terms, sums = abs(value) + abs(arranged.intercepts[column]), 0.0
    for each in range(len(belief.mean)):
        terms += abs(belief.mean[each] * arranged.transitions[each, column])
        sums += abs(belief.sums[each] * arranged.transitions[each, column])
    return float(agreement * terms + ROUNDING_PER_STEP * sums)
