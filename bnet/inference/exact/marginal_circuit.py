"""One arithmetic circuit for all the marginals of a small network, whose queries take longer to plan than to run."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from bnet.arrays import Array
from bnet.inference.exact.circuit import ArithmeticCircuit
from bnet.inference.exact.junction_tree import FlatNetwork, JunctionTree
from bnet.inference.semirings import SAFE_LOG_RANGE
from bnet.kernels import differentiation

# Planning a query takes about as long, for each variable, as the circuit does for this many multiplications.
_PRODUCTS_PER_VARIABLE = 300
_MOST_VARIABLES = 500
# A junction tree's distribute pass has two steps for each one of the collect pass.
_PASSES = 3
# A product names three slots, and adds at most one, which has a first value, a value and a derivative.
_BYTES_PER_PRODUCT = 36


class MarginalCircuit:
    """The circuit of a whole network, with an indicator for each state, which the evidence may set to 0."""

    def __init__(self, network: FlatNetwork, circuit: ArithmeticCircuit) -> None:
        """Take a circuit whose inputs are the indicators of each discrete variable, and then the network's tables."""
        discrete = network.factor_graph.model.discrete
        self._products, self._roots = circuit.products, circuit.roots[:, 0].copy()

        starts = circuit.first_slots[: len(discrete) + 1]
        self._starts, self._end = np.array(starts), starts[-1]
        self._slices = list(map(slice, starts, starts[1:]))
        self._slots = {
            (name, state): start + position
            for (name, variable), start in zip(discrete.items(), starts, strict=False)
            for position, state in enumerate(variable.states)
        }
        self._without_evidence = np.zeros(circuit.slots)
        self._without_evidence[: self._end] = 1
        self._without_evidence[self._end : self._end + len(network.values)] = network.values

    @classmethod
    def if_quicker(cls, network: FlatNetwork, memory_limit: int) -> "MarginalCircuit | None":
        """Return a network's circuit, or None if junction trees would be quicker, or if it might underflow."""
        count = len(network.floors)
        # No positive number in either pass is below the product of the tables' smallest positive entries.
        if not 0 < count <= _MOST_VARIABLES or np.log(network.floors).sum() < -SAFE_LOG_RANGE:
            return None
        most_products = min(count * _PRODUCTS_PER_VARIABLE, memory_limit // _BYTES_PER_PRODUCT)
        factor_graph = network.factor_graph
        # The kernels rule a dense network out far sooner than Python would.
        tree = JunctionTree(network, {}, factor_graph.model.discrete_names, marginals=True)
        if len(network.values) > most_products or tree.work > _PASSES * most_products:
            return None
        indicators = [factor_graph.scope([factor_graph.numbers[name]]) for name in factor_graph.model.discrete]
        scopes = (*indicators, *(factor.scope for factor in network.factors()))
        circuit = ArithmeticCircuit(scopes, tuple(factor_graph.sizes), keep=(), runs=0)
        return cls(network, circuit) if circuit.work <= most_products else None

    def marginals(self, states: Mapping[str, Any]) -> list[Array] | None:
        """Return the posterior of each discrete variable, given the names of some states.

        Return None if the evidence is of another kind, or impossible.
        """
        try:
            observed = np.array([self._slots[observation] for observation in states.items()], np.int64)
        except (KeyError, TypeError):
            return None
        result = np.empty(self._end)
        if not differentiation.marginals(
            self._products, self._roots, self._without_evidence, self._starts, observed, result
        ):
            return None
        return [result[each] for each in self._slices]
