"""An elimination, spelt out as single products for `bnet.kernels.circuits`."""

import functools
from itertools import accumulate

import numpy as np

from bnet.arrays import Array
from bnet.graph.contraction import Contraction
from bnet.graph.orders import good_order
from bnet.inference.factors import Scope, aligned


class ArithmeticCircuit:
    def __init__(self, scopes: tuple[Scope, ...], sizes: Scope, keep: Scope) -> None:
        order = good_order(scopes, sizes, keep, runs=1000)
        self.sizes, self.plan = sizes, Contraction(scopes, sizes, order.variables, join=False)
        self._scopes = [*scopes, *(tuple(scope) for scope in self.plan.scopes[len(scopes) :])]
        self.first_slots = [*accumulate(self.plan.entries, initial=1)]

    @property
    def slots(self) -> int:
        return self.first_slots[-1]

    @functools.cached_property
    def products(self) -> Array:
        products, done = np.zeros((self.plan.work, 3), np.uint32), 0
        for result, (operands, count) in enumerate(self.plan.steps, self.plan.inputs):
            tables = result, *operands
            axes = list(dict.fromkeys(variable for table in tables for variable in self._scopes[table]))
            view = products[done : done + count].reshape(*(self.sizes[variable] for variable in axes), 3)
            for column, table in enumerate(tables):
                scope, slots = self._scopes[table], np.arange(*self.first_slots[table : table + 2])
                view[..., column] = aligned(scope, slots.reshape([self.sizes[each] for each in scope]), axes)
            done += count
        return products

    @functools.cached_property
    def roots(self) -> Array:
        roots = [(self.first_slots[table], self.plan.entries[table]) for table in self.plan.remaining]
        return np.array(roots, int).reshape(-1, 2)


# EM and chunked files come back with the same structure again and again.
arithmetic_circuit = functools.lru_cache(4)(ArithmeticCircuit)
