"""The likeliest joint states: sum out the other variables, maximise over the rest, and trace back."""

from collections.abc import Sequence

import numpy as np

from bnet.graph.contraction import Contraction
from bnet.graph.orders import good_order
from bnet.inference.exact.elimination import Elimination, execute
from bnet.inference.factor_graph import FactorGraph
from bnet.inference.factors import Factor, aligned, sliced
from bnet.inference.limits import require_memory, require_work
from bnet.inference.semirings import LOGARITHMIC, MAXIMISING, Semiring, Tensor


class Maximisation:
    def __init__(self, factor_graph: FactorGraph, targets: Sequence[str], memory_limit: int) -> None:
        self.factor_graph, self.targets, self.memory_limit = factor_graph, targets, memory_limit
        maximised = _with_their_functions(factor_graph, factor_graph.free(targets))
        self.summation = Elimination(factor_graph, maximised, memory_limit, join=False)
        scopes = [self.summation.plan.scopes[table] for table in self.summation.plan.remaining]
        self.plan = Contraction(scopes, factor_graph.sizes, good_order(scopes, factor_graph.sizes, runs=5).variables)

    @property
    def memory(self) -> int:
        return self.plan.peak_entries(keeping=True, dense=True) * MAXIMISING.bytes_per_entry

    def best(self) -> dict[str, int]:
        """The targets' likeliest states. They mean nothing if the findings are impossible."""
        require_memory(self.memory, self.memory_limit)
        require_work(self.plan.work, exact=False)
        inputs = [MAXIMISING.load(factor) for factor in self.summation.run(self._summed, backwards=False)]
        tensors = execute(self.plan, inputs, MAXIMISING.load(self.summation.one), MAXIMISING, keeping=True)
        states = dict(self.factor_graph.known)
        for step in reversed(self.plan.steps):
            states.update(_best_rest([tensors[table] for table in step.operands], states))
        numbers = {name: self.factor_graph.numbers[name] for name in self.targets}
        return {name: int(self.factor_graph.state(number, states[number])) for name, number in numbers.items()}

    def _summed(self, semiring: Semiring) -> list[Factor]:
        tensors = self.summation.forwards(semiring, keeping=False)
        remaining = [tensors[table] for table in self.summation.plan.remaining]
        return [Factor(each.scope, each.values, None if semiring is LOGARITHMIC else 0) for each in remaining]


def _with_their_functions(factor_graph: FactorGraph, variables: Sequence[int]) -> tuple[int, ...]:
    """A function of maximised variables has one term in its sum, so it can be maximised too.

    Summing it first would join all its inputs in one table.
    """
    settled = {*variables, *factor_graph.known}
    for variable, (table, parents) in enumerate(zip(factor_graph.tables, factor_graph.parents, strict=True)):
        if variable not in settled and settled.issuperset(parents) and table.is_deterministic:
            settled.add(variable)
    return tuple(sorted(settled.difference(factor_graph.known)))


def _best_rest(operands: Sequence[Tensor], states: dict[int, int]) -> dict[int, int]:
    """The best states of the operands' variables that have none yet."""
    parts = [sliced(operand.scope, operand.values, states) for operand in operands]
    rest = sorted({variable for scope, _ in parts for variable in scope})
    scores = np.asarray(sum(aligned(scope, values, rest) for scope, values in parts))
    return dict(zip(rest, map(int, np.unravel_index(scores.argmax(), scores.shape)), strict=True))
