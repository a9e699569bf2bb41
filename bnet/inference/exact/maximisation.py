"""MAP by variable elimination: sum out the other variables, maximise over the targets, and trace back."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from bnet.cpds.decimals import long_decimals
from bnet.graph.contraction import Contraction
from bnet.graph.orders import good_order
from bnet.inference.exact.elimination import Elimination, execute, functions_of
from bnet.inference.factor_graph import FactorGraph
from bnet.inference.factors import Factor, aligned, sliced
from bnet.inference.functions import Function, with_determined_variables
from bnet.inference.limits import MAX_WORK, require_memory, require_work
from bnet.inference.semirings import MAXIMISING, PRECISE_MAXIMISING, SCALED, Products, Semiring, Tensor

# A rough timing of the max-product pass, which has no matrix products to speed it up.
_SECONDS_PER_PRODUCT = 1e-8


class Maximum(NamedTuple):
    """The likeliest state of each target.

    Attributes:
        log_joint: The logarithm of P(states, findings). If it is -inf, the findings are impossible.
        sum_is_quick: Whether the method has shown that P(findings) takes no longer than the states did.
    """

    states: dict[str, int]
    log_joint: float
    sum_is_quick: bool = True


class Maximisation:
    """Two plans: the `summation`, and then a max-product `plan` over the tables that the summation leaves.

    A plan that is made `in_haste` takes the first order that it finds for the targets.
    """

    method = "elimination"

    def __init__(
        self, factor_graph: FactorGraph, targets: Sequence[str], memory_limit: int, *, in_haste: bool = False
    ) -> None:
        self.factor_graph = factor_graph
        self.targets = targets
        self.memory_limit = memory_limit
        self._semiring = PRECISE_MAXIMISING if factor_graph.precise else MAXIMISING
        maximised = _maximised_variables(factor_graph, factor_graph.free(targets))
        self.summation = Elimination(factor_graph, maximised, memory_limit, join=False)
        scopes = [self.summation.plan.scopes[table] for table in self.summation.plan.remaining]
        self._functions = [self.summation.functions[each] for each in self.summation.plan.remaining_functions]
        functions = [function.scope for function in self._functions]
        order = good_order(scopes, factor_graph.sizes, runs=0 if in_haste else 5, functions=functions)
        self.plan = Contraction(scopes, factor_graph.sizes, order.variables, functions=functions)

    @property
    def work(self) -> int:
        """The number of multiplications in both passes."""
        return self.summation.work + self.plan.work

    @property
    def memory(self) -> int:
        """The bytes that the larger pass needs."""
        return max(self.summation.memory(SCALED, backwards=False), self._memory_to_maximise)

    @property
    def seconds(self) -> float:
        """A rough estimate of the running time, which is infinite if the plans are over the limits."""
        if self.memory > self.memory_limit or self.work > MAX_WORK:
            return math.inf
        return self.summation.seconds(backwards=False) + self.plan.work * _SECONDS_PER_PRODUCT

    def eliminated_variables(self) -> list[int]:
        """Return the variables in the order of their elimination."""
        return [*self.summation.plan.order, *self.plan.order]

    def best(self) -> Maximum:
        """Return the targets' likeliest joint state, or raise `TooLarge` if the plans are over the limits."""
        require_memory(self._memory_to_maximise, self.memory_limit)
        require_work(self.plan.work, exact=False, precise=self.factor_graph.precise)
        semiring = self._semiring
        factors, log_scale = self.summation.run(self._summed_factors, backwards=False)
        inputs = [semiring.load(factor) for factor in factors]
        tensors = execute(self.plan, inputs, self._functions, semiring.load(self.summation.one), semiring, keeping=True)
        _, largest = semiring.normalise(tensors[self.plan.remaining[0]])
        if largest.is_zero:
            return Maximum(dict.fromkeys(self.targets, 0), -math.inf)

        positions = dict(self.factor_graph.known)
        for step in reversed(self.plan.steps):
            operands = [tensors[table] for table in step.operands]
            with long_decimals():
                if step.functions:
                    positions.update(_best_term(operands, functions_of(step, self._functions), positions))
                else:
                    positions.update(_best_completion(operands, positions))

        states = {}
        for name in self.targets:
            variable = self.factor_graph.numbers[name]
            states[name] = int(self.factor_graph.state(variable, positions[variable]))
        return Maximum(states, largest.log + log_scale)

    @property
    def _memory_to_maximise(self) -> int:
        """The bytes that the max-product pass needs. It keeps every table for the trace back."""
        return self.plan.peak_entries(keeping=True, dense=True) * self._semiring.bytes_per_entry

    def _summed_factors(self, semiring: Semiring) -> tuple[list[Factor], float]:
        """Run the summation, and return the tables that it leaves, and the logarithm of their scale."""
        tensors = self.summation.forwards(semiring, keeping=False)
        remaining = [tensors[table] for table in self.summation.plan.remaining]
        floor = 0 if semiring is SCALED else None
        factors = [Factor(tensor.scope, tensor.values, floor) for tensor in remaining]
        return factors, sum(tensor.scale for tensor in remaining)


def _maximised_variables(factor_graph: FactorGraph, variables: Sequence[int]) -> tuple[int, ...]:
    """Return the variables together with those that are deterministic functions of them and of the observed ones.

    Such a function has one term in its sum, so it can be maximised too. Summing it first would join all its inputs
    in one table.
    """
    families = zip(factor_graph.tables, factor_graph.parents, strict=True)
    determined = with_determined_variables([*variables, *factor_graph.known], families)
    return tuple(sorted(determined.difference(factor_graph.known)))


def _best_term(operands: Sequence[Tensor], functions: Sequence[Function], positions: dict[int, int]) -> dict[int, int]:
    """Do as `_best_completion` does, among the terms that some functions allow."""
    products = Products(operands, functions, (), np.add, positions)
    best, largest = {}, -math.inf
    for block in products.terms.blocks():
        logs = products.of(block)
        if len(logs) > 0 and logs[term := logs.argmax()] > largest:
            largest = logs[term]
            best = {variable: int(block.flat(each)[term]) for variable, each in block.positions.items()}
    return best


def _best_completion(operands: Sequence[Tensor], positions: dict[int, int]) -> dict[int, int]:
    """Return the positions that maximise the product of the operands, for their variables that have none yet."""
    slices = [sliced(operand.scope, operand.values, positions) for operand in operands]
    unassigned = sorted({variable for scope, _ in slices for variable in scope})
    log_product = np.asarray(sum(aligned(scope, logs, unassigned) for scope, logs in slices))
    best = np.unravel_index(log_product.argmax(), log_product.shape)
    return {variable: int(position) for variable, position in zip(unassigned, best, strict=True)}
