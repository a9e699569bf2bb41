"""All the marginals from one arithmetic circuit, by differentiating it (Darwiche, 2003)."""

import numpy as np

from bnet.arrays import Array
from bnet.kernels.compiling import kernel


@kernel(allocates=True)
def marginals(
    products: Array, roots: Array, without_evidence: Array, starts: Array, observed: Array, result: Array
) -> bool:
    """Compute the posterior of each variable, and return whether the evidence is possible.

    Args:
        products: (products, 3) The slots `result`, `a` and `b` of each operation `result += a * b`, in running order.
        roots: The slots whose product is the probability of the evidence.
        without_evidence: (slots,) The inputs, among which every indicator is 1, and then zeros.
        starts: (variables + 1,) The indicators of variable `v` are the slots `starts[v]:starts[v + 1]`.
        observed: The slot of the indicator of each observed state.
        result: (starts[-1],) Receives the posterior of each state, at the slot of its indicator.
    """
    slots = np.empty(len(without_evidence))
    derivatives = np.empty(len(without_evidence))
    for slot in range(len(slots)):
        slots[slot], derivatives[slot] = without_evidence[slot], 0.0
    for observed_slot in observed:
        variable = 0
        while starts[variable + 1] <= observed_slot:
            variable += 1
        for slot in range(starts[variable], starts[variable + 1]):
            slots[slot] = 0
        slots[observed_slot] = 1

    for product in range(len(products)):
        slots[products[product, 0]] += slots[products[product, 1]] * slots[products[product, 2]]
    # The roots are of separate parts of the network, so the others only scale the derivatives below one.
    for root in roots:
        if slots[root] == 0:
            return False
        derivatives[root] = 1
    for product in range(len(products) - 1, -1, -1):
        derivative, a, b = derivatives[products[product, 0]], products[product, 1], products[product, 2]
        derivatives[a] += derivative * slots[b]
        derivatives[b] += derivative * slots[a]

    for variable in range(len(starts) - 1):
        total = 0.0
        for slot in range(starts[variable], starts[variable + 1]):
            total += slots[slot] * derivatives[slot]
        for slot in range(starts[variable], starts[variable + 1]):
            result[slot] = slots[slot] * derivatives[slot] / total
    return True
