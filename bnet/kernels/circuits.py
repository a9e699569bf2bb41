"""Evaluating an arithmetic circuit for many rows of data, and differentiating it for the expected counts of EM.

The circuit is variable elimination, spelt out as single multiply-adds. Rows are taken in batches, with one row in each
lane of the innermost axis, so that every multiply-add is a vector operation.

All values are probabilities, so none is over 1, and whatever underflows is negligible beside a result over 1e-250.
A row with a smaller result is reported, so that the caller can run it again in logarithms. So is a row with a smaller
result for one state of the target, unless another state's is so large that the first has a negligible posterior.
"""

from typing import NamedTuple

import numpy as np

from bnet.arrays import Array
from bnet.kernels.compiling import kernel

SMALLEST_SAFE = 1e-250
# Beside a state that has a result over this, one whose result has underflowed has a posterior below 1e-250.
LARGE_RESULT = 1e-50
# A running product is moved into a sum of logarithms once it is below this.
SMALLEST_PRODUCT = 1e-50


class Circuit(NamedTuple):
    """An arithmetic circuit. A slot is a node: one entry of one table of the elimination.

    Attributes:
        slots: The number of slots. Slot 0 holds 1, the input tables follow, and then the tables that are computed.
        first_slots: (inputs + 1,) Input `i` has the slots `first_slots[i]:first_slots[i + 1]`.
        first_pairs: (inputs + 1,) Input `i` has the pairs `first_pairs[i]:first_pairs[i + 1]`.
        pairs: (pairs, 2) A column of the data, and its stride in the input's values. A row's shift for an input is the
            sum of its codes times these strides.
        places: (first_slots[-1],) The index of each input slot's value, before the row's shift is added.
        products: (products, 3) The slots `result`, `a` and `b` of each operation `result += a * b`, in running order.
        roots: (roots, 2) The first slot and the length of each final table. The length is the target's number of
            states, or 1 if the table lacks the target. The product of these tables is the circuit's result.
    """

    slots: int
    first_slots: Array
    first_pairs: Array
    pairs: Array
    places: Array
    products: Array
    roots: Array


@kernel(allocates=True)
def run(
    circuit: Circuit, values: Array, codes: Array, in_logs: bool, lanes: int, logs: Array, weights: Array, counts: Array
) -> Array:
    """Evaluate a circuit for each row of data. Return a mask, of shape (rows,), of those that may have underflowed.

    Args:
        circuit: The circuit.
        values: The entries of the input tables, flat.
        codes: (columns, rows) The data, as state codes.
        in_logs: Whether `values` are logarithms, and the arithmetic is to be done in logarithms.
        lanes: The number of rows in a batch.
        logs: (rows, target's states) Receives log P(row, target's state). Without a target it has one column.
        weights: (rows,) The weight of each row in the counts.
        counts: Empty, or else like `values`. Each entry gains the weighted posterior probability that a row used that
            value. Rows that are impossible, or that may have underflowed, add nothing.
    """
    row_count = len(logs)
    input_count = len(circuit.first_slots) - 1
    is_counting = len(counts) > 0
    underflowed = np.zeros(row_count, np.bool_)
    shifts = np.zeros((input_count, lanes), np.int64)
    slots = np.empty((circuit.slots, lanes))
    gradients = np.empty((circuit.slots if is_counting else 0, lanes))
    zero, one = (-np.inf, 0.0) if in_logs else (0.0, 1.0)
    _fill(slots[:1], one)
    for first in range(0, row_count, lanes):
        width = min(lanes, row_count - first)
        end = first + width
        _load_inputs(circuit, values, codes, first, width, shifts, slots)
        _fill(slots[circuit.first_slots[-1] :], zero)
        _evaluate(circuit.products, slots, width, in_logs)
        _multiply_roots(circuit.roots, slots, in_logs, logs[first:end], underflowed[first:end])
        if is_counting:
            _fill(gradients, 0.0)
            for lane in range(width):
                if not underflowed[first + lane] and logs[first + lane, 0] > -np.inf:
                    for root in circuit.roots[:, 0]:
                        gradients[root, lane] = 1 if in_logs else 1 / slots[root, lane]
            _backpropagate(circuit.products, slots, gradients, width, in_logs)
            _add_counts(circuit, shifts, slots, gradients, weights[first:end], in_logs, counts)
    return underflowed


@kernel(allocates=False, internal=True)
def _load_inputs(
    circuit: Circuit, values: Array, codes: Array, first: int, width: int, shifts: Array, slots: Array
) -> None:
    """Fill `shifts` (inputs, lanes) and the inputs' `slots` (slots, lanes) for the `width` rows from `first`."""
    for table in range(len(shifts)):
        pairs = circuit.pairs[circuit.first_pairs[table] : circuit.first_pairs[table + 1]]
        # An input that does not depend on the data keeps its slots from the first batch.
        if first > 0 and len(pairs) == 0:
            continue
        shift = shifts[table]
        for lane in range(width):
            shift[lane] = 0
        for pair in range(len(pairs)):
            column, stride = codes[pairs[pair, 0], first:], pairs[pair, 1]
            for lane in range(width):
                shift[lane] += column[lane] * stride
        for slot in range(circuit.first_slots[table], circuit.first_slots[table + 1]):
            place = circuit.places[slot]
            for lane in range(width):
                slots[slot, lane] = values[np.uint64(place + shift[lane])]


@kernel(allocates=False, internal=True)
def _fill(slots: Array, value: float) -> None:
    """Set every element of a matrix to a value."""
    for slot in range(len(slots)):
        for lane in range(slots.shape[1]):
            slots[slot, lane] = value


@kernel(allocates=False, internal=True)
def _evaluate(products: Array, slots: Array, width: int, in_logs: bool) -> None:
    """Run the circuit's multiply-adds in the first `width` lanes."""
    for product in range(len(products)):
        result, a, b = products[product, 0], products[product, 1], products[product, 2]
        if in_logs:
            for lane in range(width):
                slots[result, lane] = np.logaddexp(slots[result, lane], slots[a, lane] + slots[b, lane])
        else:
            for lane in range(width):
                slots[result, lane] += slots[a, lane] * slots[b, lane]


@kernel(allocates=False, internal=True)
def _multiply_roots(roots: Array, slots: Array, in_logs: bool, logs: Array, underflowed: Array) -> None:
    """Fill `logs` (rows, target's states) with the logarithm of the product of the roots, and `underflowed` (rows,)."""
    for lane in range(len(logs)):
        # The roots that lack the target are common to all its states.
        smallest_common, smallest_of_target, largest_of_target = 1.0, 1.0, 0.0
        for state in range(logs.shape[1]):
            log_sum, product, of_target = 0.0, 1.0, 1.0
            for root in range(len(roots)):
                first_slot, length = roots[root, 0], roots[root, 1]
                value = slots[first_slot + min(state, length - 1), lane]
                if in_logs:
                    log_sum += value
                else:
                    if length == 1:
                        smallest_common = min(smallest_common, value)
                    else:
                        smallest_of_target = min(smallest_of_target, value)
                        of_target *= value
                    product *= value
                    if product < SMALLEST_PRODUCT:
                        log_sum += np.log(product)
                        product = 1.0
            logs[lane, state] = log_sum + np.log(product)
            largest_of_target = max(largest_of_target, of_target)
        is_target_doubtful = smallest_of_target < SMALLEST_SAFE and largest_of_target < LARGE_RESULT
        underflowed[lane] = smallest_common < SMALLEST_SAFE or is_target_doubtful


@kernel(allocates=False, internal=True)
def _backpropagate(products: Array, slots: Array, gradients: Array, width: int, in_logs: bool) -> None:
    """Pass `gradients` (slots, lanes) from the roots to the inputs, by reverse-mode differentiation.

    A slot's gradient is the derivative of the row's log-probability by what the slot holds: a value or its logarithm.
    """
    for product in range(len(products) - 1, -1, -1):
        result, a, b = products[product, 0], products[product, 1], products[product, 2]
        if in_logs:
            for lane in range(width):
                if gradients[result, lane] != 0:
                    share_of_result = np.exp(slots[a, lane] + slots[b, lane] - slots[result, lane])
                    gradient = gradients[result, lane] * share_of_result
                    gradients[a, lane] += gradient
                    gradients[b, lane] += gradient
        else:
            for lane in range(width):
                gradients[a, lane] += gradients[result, lane] * slots[b, lane]
            for lane in range(width):
                gradients[b, lane] += gradients[result, lane] * slots[a, lane]


@kernel(allocates=False, internal=True)
def _add_counts(
    circuit: Circuit, shifts: Array, slots: Array, gradients: Array, weights: Array, in_logs: bool, counts: Array
) -> None:
    """Add the weighted posterior of each input slot to the count of the value that it was loaded from."""
    for table in range(len(shifts)):
        for slot in range(circuit.first_slots[table], circuit.first_slots[table + 1]):
            place = circuit.places[slot]
            for lane in range(len(weights)):
                posterior = gradients[slot, lane] if in_logs else gradients[slot, lane] * slots[slot, lane]
                counts[np.uint64(place + shifts[table, lane])] += posterior * weights[lane]
