"""One elimination for many rows at once. The row is the innermost axis, so every product is a vector operation.

All values are probabilities, so none is over 1, and what underflows is negligible beside a result over 1e-250.
A row with a smaller result is reported as doubtful, to be run again in logarithms.
"""

from typing import NamedTuple

import numpy as np

from bnet.arrays import Array
from bnet.kernels.compiling import bare, kernel

_TINY = 1e-250


class Circuit(NamedTuple):
    """Slots hold the entries of every table of the elimination: a 1, then the inputs, then the products.

    Input `i` fills the slots from `first_slots[i]`, each from its entry of `places` in the values. That is shifted
    by the row's codes, with the `pairs` of a column and its stride from `first_pairs[i]`. Each of the `products`
    adds the product of two slots to a third. Each of the `roots` is a first slot and a width: 1, or the target's.
    """

    slots: int
    first_slots: Array
    first_pairs: Array
    pairs: Array
    places: Array
    products: Array
    roots: Array


@kernel
def run(
    circuit: Circuit, values: Array, codes: Array, in_logs: bool, lanes: int, logs: Array, weights: Array, counts: Array
) -> Array:
    """Fill `logs` with log P(row, target's state), and return which rows are doubtful.

    If there are `counts`, each value's is raised by the weighted probability that a row has used it.
    """
    rows, doubtful = len(logs), np.zeros(len(logs), np.bool_)
    slots, shifts = np.empty((circuit.slots, lanes)), np.zeros((len(circuit.first_slots) - 1, lanes), np.int64)
    flows = np.empty((circuit.slots if len(counts) else 0, lanes))
    slots[0] = 0 if in_logs else 1
    for first in range(0, rows, lanes):
        width = min(lanes, rows - first)
        _load(circuit, values, codes, first, width, shifts, slots)
        _clear(slots[circuit.first_slots[-1] :], -np.inf if in_logs else 0.0)
        _forwards(circuit.products, slots, width, in_logs)
        _read_roots(circuit.roots, slots, in_logs, logs[first : first + width], doubtful[first : first + width])
        if len(counts):
            _clear(flows, 0.0)
            for lane in range(width):
                if not doubtful[first + lane] and logs[first + lane, 0] > -np.inf:
                    for root in circuit.roots[:, 0]:
                        flows[root, lane] = 1 if in_logs else 1 / slots[root, lane]
            _backwards(circuit.products, slots, flows, width, in_logs)
            _count(circuit, shifts, slots, flows, weights[first : first + width], in_logs, counts)
    return doubtful


@bare
def _load(circuit: Circuit, values: Array, codes: Array, first: int, width: int, shifts: Array, slots: Array) -> None:
    for number in range(len(shifts)):
        pairs, shift = circuit.pairs[circuit.first_pairs[number] : circuit.first_pairs[number + 1]], shifts[number]
        if first and not len(pairs):
            continue
        for lane in range(width):
            shift[lane] = 0
        for pair in range(len(pairs)):
            column, stride = codes[pairs[pair, 0], first:], pairs[pair, 1]
            for lane in range(width):
                shift[lane] += column[lane] * stride
        for slot in range(circuit.first_slots[number], circuit.first_slots[number + 1]):
            place = circuit.places[slot]
            for lane in range(width):
                slots[slot, lane] = values[np.uint64(place + shift[lane])]


@bare
def _clear(slots: Array, value: float) -> None:
    for slot in range(len(slots)):
        for lane in range(slots.shape[1]):
            slots[slot, lane] = value


@bare
def _forwards(products: Array, slots: Array, width: int, in_logs: bool) -> None:
    for product in range(len(products)):
        result, a, b = products[product, 0], products[product, 1], products[product, 2]
        if in_logs:
            for lane in range(width):
                slots[result, lane] = np.logaddexp(slots[result, lane], slots[a, lane] + slots[b, lane])
        else:
            for lane in range(width):
                slots[result, lane] += slots[a, lane] * slots[b, lane]


@bare
def _read_roots(roots: Array, slots: Array, in_logs: bool, logs: Array, doubtful: Array) -> None:
    for lane in range(len(logs)):
        smallest, best = 1.0, -np.inf
        for state in range(logs.shape[1]):
            total, product = 0.0, 1.0
            for root in range(len(roots)):
                value = slots[roots[root, 0] + min(state, roots[root, 1] - 1), lane]
                if in_logs:
                    total += value
                    continue
                smallest, product = min(smallest, value), product * value
                if product < 1e-50:
                    total, product = total + np.log(product), 1.0
            logs[lane, state] = total + np.log(product)
            best = max(best, logs[lane, state])
        doubtful[lane] = smallest < _TINY and best < np.log(_TINY)


@bare
def _backwards(products: Array, slots: Array, flows: Array, width: int, in_logs: bool) -> None:
    """A slot's flow is the derivative of the log-probability by it or, in logarithms, by its logarithm."""
    for product in range(len(products) - 1, -1, -1):
        result, a, b = products[product, 0], products[product, 1], products[product, 2]
        if in_logs:
            for lane in range(width):
                if flows[result, lane]:
                    flow = flows[result, lane] * np.exp(slots[a, lane] + slots[b, lane] - slots[result, lane])
                    flows[a, lane] += flow
                    flows[b, lane] += flow
        else:
            for lane in range(width):
                flows[a, lane] += flows[result, lane] * slots[b, lane]
            for lane in range(width):
                flows[b, lane] += flows[result, lane] * slots[a, lane]


@bare
def _count(
    circuit: Circuit, shifts: Array, slots: Array, flows: Array, weights: Array, in_logs: bool, counts: Array
) -> None:
    for number in range(len(shifts)):
        for slot in range(circuit.first_slots[number], circuit.first_slots[number + 1]):
            place = circuit.places[slot]
            for lane in range(len(weights)):
                share = flows[slot, lane] if in_logs else flows[slot, lane] * slots[slot, lane]
                counts[np.uint64(place + shifts[number, lane])] += share * weights[lane]
