"""Variable elimination on NumPy: a pass forwards for one posterior, and one backwards for all of them."""

import copy
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from typing import TypeVar

import numpy as np

from bnet.arrays import Array
from bnet.graph.contraction import Contraction
from bnet.graph.orders import good_order
from bnet.inference.factor_graph import FactorGraph
from bnet.inference.factors import Factor, Scope, aligned, folded
from bnet.inference.limits import require_memory, require_work
from bnet.inference.semirings import EXACT, LOGARITHMIC, SCALED, EvidenceProbability, Semiring, Tensor, Underflow

_Result = TypeVar("_Result")

# Rough timings. They only steer the choice between methods that give the same answer.
_SECONDS_PER_STEP = 2e-5
_SECONDS_PER_ENTRY = 4e-9
_SECONDS_PER_PRODUCT = 2e-10


class Elimination:
    """A plan to sum out every variable but the targets. Nothing large is allocated until it runs."""

    def __init__(
        self, factor_graph: FactorGraph, targets: Scope, memory_limit: int, *, join: bool = True, fold: bool = True
    ) -> None:
        self.factor_graph, self.targets, self.memory_limit = factor_graph, targets, memory_limit
        self.one = Factor((), np.ones((), object if factor_graph.exact else float), 0)
        factors = factor_graph.factors()
        self.factors = [*(folded(factors) if fold and not factor_graph.exact else factors), self.one]
        scopes = [factor.scope for factor in self.factors]
        order = good_order(scopes, factor_graph.sizes, keep=targets, runs=1000 if factor_graph.exact else 0.5)
        self.plan = Contraction(scopes, factor_graph.sizes, order.variables, join=join)
        self._unconditioned = self.factors

    def assuming(self, positions: Mapping[int, int]) -> "Elimination":
        """The same elimination with some variables held fixed, or with those that are at other states."""
        case = copy.copy(self)
        case.factor_graph = self.factor_graph.assuming(positions)
        case.targets = tuple(variable for variable in self.targets if variable not in positions)
        case.factors = [factor.fixing(positions) for factor in self._unconditioned]
        if case.factor_graph.known.keys() != self.factor_graph.known.keys():
            order = [variable for variable in self.plan.order if variable not in positions]
            case.plan = Contraction([factor.scope for factor in case.factors], self.factor_graph.sizes, order)
        return case

    @property
    def work(self) -> int:
        return self.plan.work

    def seconds(self, *, backwards: bool) -> float:
        plan = self.plan
        # Sizes past the range of floats are hopeless anyway.
        entries, work = min(sum(plan.entries), 10**30), min(plan.work, 10**30)
        forwards = len(plan.steps) * _SECONDS_PER_STEP + entries * _SECONDS_PER_ENTRY + work * _SECONDS_PER_PRODUCT
        return forwards * (3 if backwards else 1)

    def memory(self, semiring: Semiring, *, backwards: bool) -> int:
        return self.plan.peak_entries(keeping=backwards, dense=semiring.dense) * semiring.bytes_per_entry

    def posterior(self) -> tuple[Array, EvidenceProbability]:
        def compute(semiring: Semiring) -> tuple[Array, EvidenceProbability]:
            result = self.forwards(semiring, keeping=False)[self.plan.remaining[0]]
            values, mass = semiring.normalise(result)
            return aligned(result.scope, values, self.targets), mass

        return self.run(compute, backwards=False)

    def marginals(self, variables: Scope) -> tuple[dict[int, Array], EvidenceProbability]:
        """The posterior of each of these free variables, taken from the smallest table that has it."""
        by_size = sorted(range(len(self.plan.scopes)), key=lambda table: -self.plan.entries[table])
        smallest = {variable: table for table in by_size for variable in self.plan.scopes[table]}
        readers: dict[int, list[int]] = {}
        for variable in variables:
            readers.setdefault(smallest[variable], []).append(variable)

        def compute(semiring: Semiring) -> tuple[dict[int, Array], EvidenceProbability]:
            tensors = self.forwards(semiring, keeping=True)
            _, mass = semiring.normalise(tensors[self.plan.remaining[0]])
            seed = semiring.load(self.one)
            return {
                variable: semiring.normalise(semiring.contract(tensors[table], derivative, [variable]))[0]
                for table, derivative in self.backwards(semiring, tensors, seed, readers)
                for variable in readers[table]
            }, mass

        return self.run(compute, backwards=True)

    def run(self, compute: Callable[[Semiring], _Result], *, backwards: bool) -> _Result:
        """Compute in the fastest arithmetic that loses nothing, if the limits allow it."""

        def attempt(semiring: Semiring) -> _Result:
            require_memory(self.memory(semiring, backwards=backwards), self.memory_limit)
            require_work(self.work, exact=self.factor_graph.exact)
            return compute(semiring)

        try:
            return attempt(EXACT if self.factor_graph.exact else SCALED)
        except Underflow:
            pass  # Leaving the handler first frees the tables of the failed attempt.
        return attempt(LOGARITHMIC)

    def forwards(self, semiring: Semiring, *, keeping: bool) -> dict[int, Tensor]:
        inputs = [semiring.load(factor) for factor in self.factors]
        return execute(self.plan, inputs, semiring.load(self.one), semiring, keeping=keeping)

    def backwards(
        self, semiring: Semiring, tensors: dict[int, Tensor], seed: Tensor, wanted: Collection[int]
    ) -> Iterator[tuple[int, Tensor]]:
        """For each wanted table, the derivative of `sum(seed * result)` by its entries.

        A derivative has no axis for a variable along which it is constant.
        """
        steps = list(enumerate(self.plan.steps, self.plan.inputs))
        needed = set(wanted)
        for result, step in steps:
            if not needed.isdisjoint(step.operands):
                needed.add(result)
        derivatives = {self.plan.remaining[0]: seed}
        for result, step in reversed(steps):
            if result not in needed:
                continue
            derivative = derivatives.pop(result)
            if result in wanted:
                yield result, derivative
            for table, other in zip(step.operands, reversed(step.operands), strict=True):
                if table == other:
                    derivatives[table] = derivative
                elif table in needed:
                    derivatives[table] = semiring.contract(derivative, tensors[other], self.plan.scopes[table])
        yield from ((table, derivative) for table, derivative in derivatives.items() if table in wanted)


def execute(
    plan: Contraction, inputs: Sequence[Tensor], one: Tensor, semiring: Semiring, *, keeping: bool
) -> dict[int, Tensor]:
    tensors = dict(enumerate(inputs))
    take = tensors.__getitem__ if keeping else tensors.pop
    for result, (operands, _) in enumerate(plan.steps, plan.inputs):
        first, second = take(operands[0]), take(operands[1]) if len(operands) == 2 else one
        tensors[result] = semiring.contract(first, second, plan.scopes[result])
    return tensors
