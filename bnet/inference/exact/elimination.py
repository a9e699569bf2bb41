"""Variable elimination on NumPy: a forward pass for one posterior, and a backward pass for all the marginals."""

import copy
import functools
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from typing import TypeVar

import numpy as np

from bnet.arrays import Array
from bnet.graph.contraction import Contraction, Step
from bnet.graph.orders import MOST_SECONDS_ORDERING, good_order
from bnet.inference.factor_graph import FactorGraph
from bnet.inference.factors import Factor, Scope, aligned, folded
from bnet.inference.functions import Function
from bnet.inference.limits import require_memory, require_work
from bnet.inference.semirings import (
    EXACT,
    LOGARITHMIC,
    PRECISE,
    SCALED,
    EvidenceProbability,
    Semiring,
    Tensor,
    Underflow,
)

_Result = TypeVar("_Result")

# Rough timings. They only steer the choice between methods that give the same answer.
_SECONDS_PER_STEP = 2e-5
_SECONDS_PER_ENTRY = 4e-9
_SECONDS_PER_PRODUCT = 2e-10
_SECONDS_PER_PRODUCT_THROUGH_FUNCTIONS = 1e-8
# Counts are capped so that they convert to floats. Larger ones are hopeless anyway.
_LARGEST_COUNT = 10**30
# Planning is a third of a small query, and a loop of those often changes only the observed states.
_MOST_FACTORS_TO_MEMOISE = 100
_MEMOISED_PLANS = 32


class Elimination:
    """A plan to sum out every variable but the targets. Nothing large is allocated until it runs.

    Without `join`, the tables that remain are not multiplied into one. Without `fold`, factors on the same scope are
    not merged beforehand, so input `v` of the plan is the CPT of variable `v`. The last input is always `one`.
    A large deterministic CPT is one of the `functions`, and its input is a stand-in of ones.
    """

    def __init__(
        self,
        factor_graph: FactorGraph,
        targets: Scope,
        memory_limit: int,
        *,
        join: bool = True,
        fold: bool = True,
        most_seconds_ordering: float = MOST_SECONDS_ORDERING,
    ) -> None:
        self.factor_graph = factor_graph
        self.targets = targets
        self.memory_limit = memory_limit
        self.one = Factor((), np.ones((), factor_graph.dtype), 0)
        factors, self.functions = factor_graph.factors_and_functions()
        if fold and not (factor_graph.exact or factor_graph.precise):
            factors = folded(factors)
        self.factors = [*factors, self.one]
        self._unconditioned = factors, self.functions

        scopes = tuple([factor.scope for factor in self.factors])
        # Fractions are far slower than floats, so a better order is worth a longer search.
        runs = 1000 if factor_graph.exact else 0.5
        planner = _memoised_plan if len(scopes) <= _MOST_FACTORS_TO_MEMOISE else _plan
        functions, sizes = tuple([function.scope for function in self.functions]), tuple(factor_graph.sizes)
        self.plan = planner(scopes, functions, sizes, tuple(targets), runs, most_seconds_ordering, join)

    def assuming(self, positions: Mapping[int, int]) -> "Elimination":
        """Return this elimination with some variables held at the given positions on their axes.

        If it holds the same variables fixed already, only their positions change, and the plan is shared.
        """
        case = copy.copy(self)
        case.factor_graph = self.factor_graph.assuming(positions)
        case.targets = tuple(variable for variable in self.targets if variable not in positions)
        factors, functions = self._unconditioned
        reduced = [function.fixing(positions, self.factor_graph.dtype) for function in functions]
        case.functions = [each for each in reduced if isinstance(each, Function)]
        case.factors = [factor.fixing(positions) for factor in factors]
        case.factors += [*(each for each in reduced if isinstance(each, Factor)), self.one]
        if case.factor_graph.known.keys() != self.factor_graph.known.keys():
            order = [variable for variable in self.plan.order if variable not in positions]
            scopes, sizes = [factor.scope for factor in case.factors], self.factor_graph.sizes
            case.plan = Contraction(scopes, sizes, order, functions=[each.scope for each in case.functions])
        return case

    def with_factors(self, factors: Mapping[int, Factor]) -> "Elimination":
        """Return this elimination with other factors, over the same scopes, as some of its inputs."""
        replaced = copy.copy(self)
        replaced.factors = [factors.get(table, factor) for table, factor in enumerate(self.factors)]
        return replaced

    @property
    def work(self) -> int:
        """The number of multiplications in the forward pass."""
        return self.plan.work

    def seconds(self, *, backwards: bool) -> float:
        """Return a rough estimate of the running time, with or without a backward pass."""
        entries = min(sum(self.plan.entries), _LARGEST_COUNT)
        products = min(self.plan.work, _LARGEST_COUNT)
        steps = len(self.plan.steps)
        forward = steps * _SECONDS_PER_STEP + entries * _SECONDS_PER_ENTRY + products * _SECONDS_PER_PRODUCT
        if self.functions:
            through_functions = sum(step.products for step in self.plan.steps if step.functions)
            forward += min(through_functions, _LARGEST_COUNT) * _SECONDS_PER_PRODUCT_THROUGH_FUNCTIONS
        # The backward pass has a step for each of the two operands of a forward step.
        return 3 * forward if backwards else forward

    def memory(self, semiring: Semiring, *, backwards: bool) -> int:
        """Return the most bytes that a run holds at once."""
        return self.plan.peak_entries(keeping=backwards, dense=semiring.dense) * semiring.bytes_per_entry

    def posterior(self) -> tuple[Array, EvidenceProbability]:
        """Return the targets' joint posterior, with an axis for each, and the probability of the evidence."""

        def compute(semiring: Semiring) -> tuple[Array, EvidenceProbability]:
            result = self.forwards(semiring, keeping=False)[self._root]
            values, evidence_probability = semiring.normalise(result)
            return aligned(result.scope, values, self.targets), evidence_probability

        return self.run(compute, backwards=False)

    def marginals(self, variables: Scope) -> tuple[dict[int, Array], EvidenceProbability]:
        """Return the posterior of each of these unobserved variables, and the probability of the evidence.

        A table times its derivative is the joint probability of its variables and the evidence (Darwiche, 2003).
        """
        variables_by_table = self._by_smallest_table(variables)

        def compute(semiring: Semiring) -> tuple[dict[int, Array], EvidenceProbability]:
            tensors = self.forwards(semiring, keeping=True)
            _, evidence_probability = semiring.normalise(tensors[self._root])
            posteriors = {}
            for table, derivative in self.backwards(semiring, tensors, semiring.load(self.one), variables_by_table):
                for variable in variables_by_table[table]:
                    joint = semiring.contract(tensors[table], derivative, (variable,))
                    posteriors[variable], _ = semiring.normalise(joint)
            return posteriors, evidence_probability

        return self.run(compute, backwards=True)

    def run(self, compute: Callable[[Semiring], _Result], *, backwards: bool) -> _Result:
        """Call `compute` with the fastest semiring that loses nothing. Raise `TooLarge` if it is over the limits."""

        def attempt(semiring: Semiring) -> _Result:
            require_memory(self.memory(semiring, backwards=backwards), self.memory_limit)
            require_work(self.work, exact=self.factor_graph.exact, precise=self.factor_graph.precise)
            return compute(semiring)

        if self.factor_graph.precise:
            return attempt(PRECISE)
        try:
            return attempt(EXACT if self.factor_graph.exact else SCALED)
        except Underflow:
            pass  # Leaving the handler first frees the tables of the failed attempt.
        return attempt(LOGARITHMIC)

    def forwards(self, semiring: Semiring, *, keeping: bool) -> dict[int, Tensor]:
        """Run the plan, and return the tables that remain, by number. With `keeping`, return every table."""
        inputs = [semiring.load(factor) for factor in self.factors]
        return execute(self.plan, inputs, self.functions, semiring.load(self.one), semiring, keeping=keeping)

    def backwards(
        self, semiring: Semiring, tensors: dict[int, Tensor], seed: Tensor, wanted: Collection[int], apart: Scope = ()
    ) -> Iterator[tuple[int, Tensor]]:
        """Yield each wanted table's number, and the derivative of `sum(seed * result)` by its entries.

        This is reverse-mode differentiation of the forward pass that kept `tensors`. A derivative has no axis for a
        variable along which it is constant. The states of the targets that are kept `apart` are not summed over.
        """
        steps = list(enumerate(self.plan.steps, self.plan.inputs))
        # Derivatives are needed only on the paths from the wanted tables to the root.
        needed = set(wanted)
        for result, step in steps:
            if not needed.isdisjoint(step.operands):
                needed.add(result)

        derivatives = {self._root: seed}
        for result, step in reversed(steps):
            if result not in needed:
                continue
            derivative = derivatives.pop(result)
            if result in wanted:
                yield result, derivative
            if step.functions:
                for table in needed.intersection(step.operands):
                    others = [derivative, *(tensors[other] for other in step.operands if other != table)]
                    keep = self.plan.scopes[table].union(apart)
                    derivatives[table] = semiring.contract_through(others, functions_of(step, self.functions), keep)
                continue
            if len(step.operands) == 1:
                derivatives[step.operands[0]] = derivative
                continue
            left, right = step.operands
            for table, other in (left, right), (right, left):
                if table in needed:
                    keep = self.plan.scopes[table].union(apart)
                    derivatives[table] = semiring.contract(derivative, tensors[other], keep)

        # The derivatives that are left are those of inputs.
        for table, derivative in derivatives.items():
            if table in wanted:
                yield table, derivative

    @property
    def _root(self) -> int:
        """The table in which a joined plan ends."""
        return self.plan.remaining[0]

    def _by_smallest_table(self, variables: Scope) -> dict[int, list[int]]:
        """Group the variables by the smallest table of the plan that has each."""
        largest_first = sorted(range(len(self.plan.scopes)), key=self.plan.entries.__getitem__, reverse=True)
        smallest_table = {variable: table for table in largest_first for variable in self.plan.scopes[table]}
        groups: dict[int, list[int]] = {}
        for variable in variables:
            groups.setdefault(smallest_table[variable], []).append(variable)
        return groups


def _plan(
    scopes: Sequence[Scope],
    functions: Sequence[Scope],
    sizes: Sequence[int],
    targets: Scope,
    runs: float,
    most_seconds: float,
    join: bool,
) -> Contraction:
    order = good_order(scopes, sizes, keep=targets, runs=runs, most_seconds=most_seconds, functions=functions)
    return Contraction(scopes, sizes, order.variables, join=join, functions=functions)


_memoised_plan = functools.lru_cache(_MEMOISED_PLANS)(_plan)


def functions_of(step: Step, functions: Sequence[Function]) -> list[Function]:
    """Return those of a plan's functions that one step applies."""
    return [functions[position] for position in step.functions]


def execute(
    plan: Contraction,
    inputs: Sequence[Tensor],
    functions: Sequence[Function],
    one: Tensor,
    semiring: Semiring,
    *,
    keeping: bool,
) -> dict[int, Tensor]:
    """Run the steps of a plan, and return its tables by number. Unless `keeping`, each is dropped once it is used."""
    tensors = dict(enumerate(inputs))
    take = tensors.__getitem__ if keeping else tensors.pop
    for result, step in enumerate(plan.steps, plan.inputs):
        if step.functions:
            operands = [take(table) for table in step.operands]
            tensors[result] = semiring.contract_through(operands, functions_of(step, functions), plan.scopes[result])
            continue
        first = take(step.operands[0])
        second = take(step.operands[1]) if len(step.operands) == 2 else one
        tensors[result] = semiring.contract(first, second, plan.scopes[result])
    return tensors
