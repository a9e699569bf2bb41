"""An elimination as an arithmetic circuit: a list of single products for `bnet.kernels.circuits`."""

import functools
from collections.abc import Iterator, Sequence
from itertools import accumulate

import numpy as np

from bnet.arrays import Array
from bnet.graph.contraction import Contraction, Step
from bnet.graph.orders import good_order
from bnet.inference.factors import Scope, aligned
from bnet.inference.functions import Function, Terms


class ArithmeticCircuit:
    """The circuit that sums all variables but `keep` out of the product of some tables.

    Each entry of each table of the `plan` has a slot. Slot 0 holds a 1, and table `t` begins at `first_slots[t]`.
    Making a circuit only plans it: the large arrays are built when they are first read. `runs` is as for `good_order`.

    The product may include `functions`, of which none is partial. They have no slots, since they only say which
    entries are multiplied. A step with over two operands has further slots, after the tables, for partial products.
    """

    def __init__(
        self,
        scopes: tuple[Scope, ...],
        sizes: tuple[int, ...],
        keep: Scope,
        runs: int,
        functions: Sequence[Function] = (),
    ) -> None:
        function_scopes = [function.scope for function in functions]
        order = good_order(scopes, sizes, keep, runs, functions=function_scopes)
        self.sizes, self._functions = sizes, functions
        self.plan = Contraction(scopes, sizes, order.variables, join=False, functions=function_scopes)
        self._partial_products = sum((_rounds(step) - 1) * step.products for step in self.plan.steps if step.functions)
        self.work = self.plan.work + self._partial_products
        self.first_slots = list(accumulate(self.plan.entries, initial=1))
        self.input_slots = self.first_slots[self.plan.inputs] - 1
        # The inputs keep the order of their axes. For the results, any order will do.
        result_scopes = [tuple(scope) for scope in self.plan.scopes[self.plan.inputs :]]
        self._scopes = [*scopes, *result_scopes]

    @property
    def slots(self) -> int:
        """The number of slots."""
        return self.first_slots[-1] + self._partial_products

    @functools.cached_property
    def products(self) -> Array:
        """An array of shape (products, 3): the slot to add to, and the two slots to multiply.

        A step with one operand leaves the last column at 0, and so multiplies by the 1 in that slot.
        """
        products = np.zeros((self.work, 3), np.uint32)
        first, free_slot = 0, self.first_slots[-1]
        for result, step in enumerate(self.plan.steps, self.plan.inputs):
            if step.functions:
                count = _rounds(step) * step.products
                self._list_products(result, step, products[first : first + count], free_slot)
                first, free_slot = first + count, free_slot + count - step.products
                continue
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

    def forwards(self, inputs: Array) -> tuple[Array, Array]:
        """Evaluate the circuit in NumPy, in logarithms, from inputs of shape (input slots, rows).

        Return all the slots, as (slots, rows), and the result, as (rows, states of the kept variables).
        """
        slots = np.full((self.slots, inputs.shape[1]), -np.inf)
        slots[0], slots[1 : 1 + len(inputs)] = 0, inputs
        for results, left, right in self._steps():
            sums = np.logaddexp.reduce(slots[left] + slots[right], axis=1)
            if isinstance(results, slice):
                slots[results] = sums
            else:
                np.logaddexp.at(slots, results, sums)
        result = sum((slots[first : first + length] for first, length in self.roots.tolist()), slots[:1])
        return slots, result.T

    def backwards(self, slots: Array, weights: Array) -> Array:
        """Return the posterior of each input slot times its row's weight, as (input slots, rows), after `forwards`."""
        posteriors = np.zeros_like(slots)
        posteriors[self.roots[:, 0]] = weights
        for results, left, right in reversed(list(self._steps())):
            totals = np.where(slots[results] > -np.inf, slots[results], 0)
            shares = np.exp(slots[left] + slots[right] - totals[:, None]) * posteriors[results, None]
            np.add.at(posteriors, left, shares)
            np.add.at(posteriors, right, shares)
        return posteriors[1 : 1 + self.input_slots]

    def _steps(self) -> Iterator[tuple[slice | Array, Array, Array]]:
        """Yield the slots of each step's result, and those of its two operands as (result's entries, terms).

        Each round of a step with functions has one term in a row, and lists a result's slot as often as it has terms.
        """
        first = 0
        for result, step in enumerate(self.plan.steps, self.plan.inputs):
            if step.functions:
                for _ in range(_rounds(step)):
                    products = self.products[first : first + step.products]
                    yield products[:, 0], products[:, 1:2], products[:, 2:]
                    first += step.products
                continue
            products = self.products[first : first + step.products].reshape(self.plan.entries[result], -1, 3)
            yield slice(self.first_slots[result], self.first_slots[result + 1]), products[..., 1], products[..., 2]
            first += step.products

    def _list_products(self, result: int, step: Step, products: Array, free_slot: int) -> None:
        """Fill in the products of a step with functions, in rounds that each multiply all its terms by one operand."""
        rounds = products.reshape(-1, step.products, 3)
        partial = np.arange(free_slot, free_slot + len(products) - step.products).reshape(-1, step.products)
        rounds[:-1, :, 0] = rounds[1:, :, 1] = partial
        columns = [rounds[-1, :, 0], rounds[0, :, 1], *rounds[:, :, 2]]
        sizes = {variable: self.sizes[variable] for table in step.operands for variable in self._scopes[table]}
        first = 0
        for block in Terms(sizes, [self._functions[position] for position in step.functions]).blocks():
            for table, column in zip((result, *step.operands), columns, strict=False):
                scope = self._scopes[table]
                places = block.places(scope, [self.sizes[variable] for variable in scope])
                column[first : first + len(places)] = self.first_slots[table] + places
            first += len(places)

    def _slots_of(self, table: int) -> Array:
        """Return the slot of each entry of a table, in the table's shape."""
        shape = [self.sizes[variable] for variable in self._scopes[table]]
        return np.arange(self.first_slots[table], self.first_slots[table + 1]).reshape(shape)


def _rounds(step: Step) -> int:
    """Return how many products of two slots each term of a step takes."""
    return max(len(step.operands) - 1, 1)


# EM and chunked files come back with the same structure again and again.
arithmetic_circuit = functools.lru_cache(maxsize=4)(ArithmeticCircuit)
