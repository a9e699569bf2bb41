"""An elimination as an arithmetic circuit: a list of single products for `bnet.kernels.circuits`."""

import functools
from itertools import accumulate

import numpy as np

from bnet.arrays import Array
from bnet.graph.contraction import Contraction
from bnet.graph.orders import good_order
from bnet.inference.factors import Scope, aligned


class ArithmeticCircuit:
    """The circuit that sums all variables but `keep` out of the product of some tables.

    Each entry of each table of the `plan` has a slot. Slot 0 holds a 1, and table `t` begins at `first_slots[t]`.
    Making a circuit only plans it: the large arrays are built when they are first read.
    """

    def __init__(self, scopes: tuple[Scope, ...], sizes: tuple[int, ...], keep: Scope) -> None:
        order = good_order(scopes, sizes, keep, runs=1000)
        self.sizes = sizes
        self.plan = Contraction(scopes, sizes, order.variables, join=False)
        self.first_slots = list(accumulate(self.plan.entries, initial=1))
        # The inputs keep the order of their axes. For the results, any order will do.
        result_scopes = [tuple(scope) for scope in self.plan.scopes[self.plan.inputs :]]
        self._scopes = [*scopes, *result_scopes]

    @property
    def slots(self) -> int:
        """The number of slots."""
        return self.first_slots[-1]

    @functools.cached_property
    def products(self) -> Array:
        """An array of shape (products, 3): the slot to add to, and the two slots to multiply.

        A step with one operand leaves the last column at 0, and so multiplies by the 1 in that slot.
        """
        products = np.zeros((self.plan.work, 3), np.uint32)
        first = 0
        for result, step in enumerate(self.plan.steps, self.plan.inputs):
            tables = (result, *step.operands)
            axes = list(dict.fromkeys(variable for table in tables for variable in self._scopes[table]))
            shape = [self.sizes[variable] for variable in axes]
            step_products = products[first : first + step.products].reshape(*shape, 3)
            for column, table in enumerate(tables):
                step_products[..., column] = aligned(self._scopes[table], self._slots_of(table), axes)
            first += step.products
        return products

    @functools.cached_property
    def roots(self) -> Array:
        """The first slot and the size of each table that is left at the end. Their product is the result."""
        roots = [(self.first_slots[table], self.plan.entries[table]) for table in self.plan.remaining]
        return np.array(roots, int).reshape(-1, 2)

    def _slots_of(self, table: int) -> Array:
        """Return the slot of each entry of a table, in the table's shape."""
        shape = [self.sizes[variable] for variable in self._scopes[table]]
        return np.arange(self.first_slots[table], self.first_slots[table + 1]).reshape(shape)


# EM and chunked files come back with the same structure again and again.
arithmetic_circuit = functools.lru_cache(maxsize=4)(ArithmeticCircuit)
