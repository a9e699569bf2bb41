"""A query for each row of data, for a few rows without the kernels, and for rows that leave much to sum out."""

import math
import threading
from contextlib import nullcontext, suppress
from functools import cached_property

import numpy as np

from bnet.arrays import Array
from bnet.data.records import Records
from bnet.inference.exact.conditioning import Answer, Conditioning
from bnet.inference.exact.elimination import Elimination
from bnet.inference.options import AUTO
from bnet.inference.outliers import require_in_range
from bnet.inference.rows.shared import SharedPlan
from bnet.inference.rows.task import Cost, Evaluation, Method, Task
from bnet.inference.semirings import SCALED, Underflow
from bnet.kernels.loading import CIRCUITS, JUNCTION_TREE
from bnet.model.findings import Findings
from bnet.notation import logarithm

# What a query takes however small its tables: in all, and for each variable if the kernels or Python plan it.
_SECONDS_PER_QUERY = 5e-5
_TREE_SECONDS_PER_VARIABLE = 5e-7
_PYTHON_SECONDS_PER_VARIABLE = 1.5e-4
_ROWS_FOR_COST = 8
# A larger junction tree has threads of its own.
_MOST_PRODUCTS_SIDE_BY_SIDE = 4_000_000


def seconds_per_tree(variable_count: int) -> float:
    """Return the least time for a compiled junction tree in a network of so many variables."""
    return _SECONDS_PER_QUERY + variable_count * _TREE_SECONDS_PER_VARIABLE


class RowQueries(Method):
    """The engine answers each row. It takes no sparse plates and gives no counts, so for those a row gets a circuit."""

    name = "a query for each row"
    is_compiled = False
    job_size = 1

    def __init__(self, task: Task) -> None:
        self._task = task
        self.needs_circuits = task.counting or bool(task.plates)
        self._targets = [task.target] if task.target else []
        # One query may take all the memory that is allowed.
        self._large_query = threading.Lock()

    @cached_property
    def seconds(self) -> float:
        task = self._task
        return task.records.count * self.seconds_per_row(len(task.model.ancestry([*task.needed, *task.coded])))

    def seconds_per_row(self, variable_count: int) -> float:
        """Return the least time for a row in a network of so many variables."""
        if self.needs_circuits or not JUNCTION_TREE.repays(0):
            return _SECONDS_PER_QUERY + variable_count * _PYTHON_SECONDS_PER_VARIABLE
        return seconds_per_tree(variable_count)

    def cost(self) -> Cost:
        records = self._task.records
        rows = range(0, records.count, math.ceil(records.count / _ROWS_FOR_COST))
        costs = [self.cost_of_row(records.part(row, row + 1)) for row in rows]
        return Cost(sum(cost.work for cost in costs) * records.count // len(costs), max(cost.memory for cost in costs))

    def cost_of_row(self, record: Records) -> Cost:
        """Return what `run` takes for one row."""
        task = self._task
        if self.needs_circuits:
            return self._circuit(record).cost()
        chosen = task.engine.choose(self._targets, record.findings(task.model, 0), AUTO, marginals=False)
        if isinstance(chosen, Conditioning):
            return Cost(chosen.cases * chosen.case.work, chosen.case.memory(SCALED, backwards=False))
        if isinstance(chosen, Elimination):
            return Cost(chosen.work, chosen.memory(SCALED, backwards=False))
        return Cost(chosen.work, chosen.memory)

    def run(self, records: Records) -> Evaluation:
        """Return the evaluation of one row."""
        task = self._task
        if not self.needs_circuits:
            return Evaluation(records, self.logs(records.findings(task.model, 0))[None], {}, {})
        with self._large_query:
            circuit = self._circuit(records)
            if circuit.is_compiled:
                CIRCUITS.mark_loaded()
            return circuit.run(records)

    def logs(self, findings: Findings) -> Array:
        """Return the logarithms of the target's posterior, or else that of the findings' probability."""
        task = self._task
        posteriors, evidence_probability = self._answer(findings)
        if evidence_probability.is_zero:
            return np.full(task.target_states, -np.inf)
        if task.target:
            return np.array([logarithm(probability) for probability in posteriors[0].tolist()])
        logs = np.array([evidence_probability.log])
        if task.leaves:
            require_in_range(logs)
        return logs

    def _answer(self, findings: Findings) -> Answer:
        """Return the engine's answer. Threads run small junction trees side by side, and anything else in turn."""
        task, engine = self._task, self._task.engine
        tree = None
        if engine.compiled.covers(task.model, self._targets, findings):
            tree = engine.compiled.plan(task.model, self._targets, findings, marginals=False)
        if tree is not None:
            with suppress(Underflow), self._large_query if tree.work > _MOST_PRODUCTS_SIDE_BY_SIDE else nullcontext():
                return tree.answer()
        with self._large_query:
            return engine.answer(self._targets, findings, AUTO, marginals=False)

    def _circuit(self, record: Records) -> SharedPlan:
        task = self._task
        circuit = SharedPlan(Task(task.engine, record, task.target, counting=task.counting))
        circuit.is_compiled = False
        circuit.is_compiled = not circuit.fits or CIRCUITS.repays(circuit.seconds)
        if circuit.is_compiled:
            circuit.search_for_order()
        return circuit
