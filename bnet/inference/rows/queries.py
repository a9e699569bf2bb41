"""A query for each row of data, for a few rows without the kernels, and for rows that leave much to sum out."""

import math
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
from bnet.inference.semirings import SCALED
from bnet.kernels.loading import CIRCUITS, JUNCTION_TREE
from bnet.model.findings import Findings
from bnet.notation import logarithm

# What a query takes however small its tables: in all, and for each variable if the kernels or Python plan it.
_SECONDS_PER_QUERY = 5e-5
_TREE_SECONDS_PER_VARIABLE = 5e-7
_PYTHON_SECONDS_PER_VARIABLE = 1.5e-4
_ROWS_FOR_COST = 8
# Rows that are answered in threads each get this part of the memory, on any machine, so that the digits are the same.
MOST_THREADS = 8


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
        self._memory_for_a_thread = task.engine.memory_limit // MOST_THREADS

    @cached_property
    def seconds(self) -> float:
        task = self._task
        return task.records.count * self.seconds_per_row(len(task.model.ancestry([*task.needed, *task.coded])))

    def seconds_per_row(self, variable_count: int) -> float:
        """Return the least time for a row in a network of so many variables."""
        if self.needs_circuits or not JUNCTION_TREE.is_due:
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
        if not self.needs_circuits:
            return Evaluation(records, self.logs(records, 0)[None], {}, {}, [])
        circuit = self._circuit(records)
        if circuit.is_compiled:
            CIRCUITS.mark_loaded()
        return circuit.run(records)

    def logs(self, records: Records, row: int) -> Array:
        """Return the logarithms of the target's posterior in a row, or else that of the row's probability."""
        findings = records.findings(self._task.model, row)
        logs = self._logs_of(self._task.engine.answer(self._targets, findings, AUTO, marginals=False))
        require_in_range(logs)
        return logs

    def quick_logs(self, findings: Findings) -> Array | None:
        """Return `logs` for some observed states, if a small junction tree gives them soon, and else None."""
        model, engine = self._task.model, self._task.engine
        if not engine.compiled.covers(model, self._targets, findings):
            return None
        flat = engine.compiled.flatten(model, self._targets, findings)
        assert flat
        answer = flat.network.quick_answer(flat.known, self._targets, self._memory_for_a_thread, marginals=False)
        return None if answer is None else self._logs_of(answer)

    def _logs_of(self, answer: Answer) -> Array:
        return answer_logs(answer, self._task.target_states, has_target=bool(self._targets))

    def _circuit(self, record: Records) -> SharedPlan:
        """Return a circuit for one row."""
        task = self._task
        if task.counting:
            # EM must take the same steps by every method, so the row counts all that a circuit for all rows would.
            circuit = _best_form(SharedPlan(task.on_part(record)))
            if circuit.fits:
                return circuit
        # Without the row's barren variables, EM still has the same fixed points.
        return _best_form(SharedPlan(Task(task.engine, record, task.target, counting=task.counting)))


def answer_logs(answer: Answer, states: int, *, has_target: bool) -> Array:
    """Return one row of the `logs` of an `Evaluation`, from the answer to a query."""
    posteriors, evidence_probability = answer
    if evidence_probability.is_zero or not has_target:
        return np.full(states, evidence_probability.log)
    return np.array([logarithm(probability) for probability in posteriors[0].tolist()])


def _best_form(circuit: SharedPlan) -> SharedPlan:
    """Return the circuit in NumPy or, if it repays the kernel, with a better order."""
    in_numpy = circuit.in_numpy()
    if in_numpy.fits and not CIRCUITS.repays(in_numpy.seconds):
        return in_numpy
    circuit.search_for_order()
    return circuit
