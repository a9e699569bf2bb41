"""A query for each row of data, for a few rows without the kernels, and for rows that leave much to sum out."""

import math
from functools import cached_property

import numpy as np

from bnet.arrays import Array
from bnet.data.records import Records
from bnet.errors import ImpossibleEvidence
from bnet.inference.exact.conditioning import Conditioning
from bnet.inference.exact.elimination import Elimination
from bnet.inference.options import AUTO
from bnet.inference.outliers import require_in_range
from bnet.inference.rows.shared import SharedPlan
from bnet.inference.rows.task import Cost, Evaluation, Method, Task
from bnet.inference.semirings import SCALED
from bnet.kernels.loading import CIRCUITS
from bnet.notation import logarithm

# What a row takes for each variable, if Python plans it.
SECONDS_PER_VARIABLE = 1.5e-4
_ROWS_FOR_COST = 8


class RowQueries(Method):
    """The engine answers each row. It takes no sparse plates and gives no counts, so for those a row gets a circuit."""

    name = "a query for each row"
    is_compiled = False
    job_size = 1

    def __init__(self, task: Task) -> None:
        self._task = task

    @cached_property
    def seconds(self) -> float:
        task = self._task
        return task.records.count * len(task.model.ancestry([*task.needed, *task.coded])) * SECONDS_PER_VARIABLE

    def cost(self) -> Cost:
        records = self._task.records
        rows = range(0, records.count, math.ceil(records.count / _ROWS_FOR_COST))
        costs = [self.cost_of_row(records.part(row, row + 1)) for row in rows]
        return Cost(sum(cost.work for cost in costs) * records.count // len(costs), max(cost.memory for cost in costs))

    def cost_of_row(self, record: Records) -> Cost:
        """Return what `run` takes for one row."""
        task = self._task
        if task.counting or task.plates:
            return self._circuit(record).cost()
        targets = [task.target] if task.target else []
        chosen = task.engine.choose(targets, record.findings(task.model, 0), AUTO, marginals=False)
        if isinstance(chosen, Conditioning):
            return Cost(chosen.cases * chosen.case.work, chosen.case.memory(SCALED, backwards=False))
        if isinstance(chosen, Elimination):
            return Cost(chosen.work, chosen.memory(SCALED, backwards=False))
        return Cost(chosen.work, chosen.memory)

    def run(self, records: Records) -> Evaluation:
        """Return the evaluation of one row."""
        if self._task.counting or self._task.plates:
            circuit = self._circuit(records)
            if circuit.is_compiled:
                CIRCUITS.mark_loaded()
            return circuit.run(records)
        return Evaluation(records, self.logs(records, 0)[None], {}, {})

    def logs(self, records: Records, row: int) -> Array:
        """Return the engine's answer for a row: the logarithms of the target's posterior, or that of the row."""
        task, findings = self._task, records.findings(self._task.model, row)
        if not task.target:
            logs = np.array([task.engine.evidence_probability(findings, AUTO).log])
            require_in_range(logs)
            return logs
        try:
            posterior, _ = task.engine.posterior([task.target], findings, AUTO)
        except ImpossibleEvidence:
            return np.full(task.target_states, -np.inf)
        return np.array([logarithm(probability) for probability in posterior.tolist()])

    def _circuit(self, record: Records) -> SharedPlan:
        task = self._task
        circuit = SharedPlan(Task(task.engine, record, task.target, counting=task.counting))
        circuit.is_compiled = False
        circuit.is_compiled = not circuit.fits or CIRCUITS.repays(circuit.seconds)
        if not circuit.fits:
            circuit.search_for_order()
        return circuit
