"""Choosing the method for the rows of a table, by estimated times, and running it."""

import math
from collections.abc import Iterator

import numpy as np

from bnet.arrays import Array
from bnet.data.records import FaultyRow, Records
from bnet.errors import ImpossibleEvidence
from bnet.inference.engine import Engine
from bnet.inference.options import AUTO
from bnet.inference.rows.queries import RowQueries
from bnet.inference.rows.shared import SECONDS_TO_PLAN_VARIABLE, SharedPlan
from bnet.inference.rows.task import Evaluation, Method, Task
from bnet.kernels.loading import CIRCUITS, ROW_ELIMINATION, KernelGroup
from bnet.kernels.threads import in_threads

# What a plan for each row typically takes for each cell of the table.
_TYPICAL_SECONDS_PER_CELL = 6e-8
# A circuit is planned only if a plan for each row would take this many times as long as that planning.
_LEAST_RATIO_TO_PLAN = 4
# For rows that have the same gaps a circuit nearly always wins, so this much smaller ratio is enough.
_LEAST_RATIO_WITH_SAME_GAPS = 0.5
# A search may find an order that is this many times better than the greedy one.
_GAIN_FROM_SEARCH = 3


def evaluate(
    engine: Engine, records: Records, *, target: str | None = None, counting: bool = False
) -> Iterator[Evaluation]:
    """Yield the evaluation of consecutive pieces of the records. With `counting`, this is the E-step of EM."""
    method = choose(Task(engine, records, target, counting=counting), is_running=True)
    pieces = records.pieces(method.job_size)
    return map(method.finish, in_threads(method.run, pieces, method.most_threads if method.is_compiled else 1))


def choose(task: Task, *, is_running: bool) -> Method:
    """Return the method that is expected to be the quickest, counting the wait for kernels that are not loaded.

    If the task `is_running`, the kernels' groups are told of the choice.
    """
    return _Planner(task, is_running).quickest()


class _Planner:
    """Compares the methods for one task. An estimate takes time itself, so each is made only if it may matter."""

    def __init__(self, task: Task, is_running: bool) -> None:
        self._task, self._is_running = task, is_running
        variables = len(task.coded) + len(set(task.needed))
        self._seconds_to_plan_circuit = variables * SECONDS_TO_PLAN_VARIABLE
        self._typical_seconds_of_separate_plans = task.records.count * variables * _TYPICAL_SECONDS_PER_CELL

    def quickest(self) -> Method:
        if not self._repays(ROW_ELIMINATION, seconds_saved=0):
            return self._before_loading()
        # Where all rows have the same gaps, sharing adds nothing to sum out, so a small circuit needs no comparison.
        to_plan, typical = self._seconds_to_plan_circuit, self._typical_seconds_of_separate_plans
        if typical > _LEAST_RATIO_WITH_SAME_GAPS * to_plan and self._task.rows_have_same_gaps():
            shared = SharedPlan(self._task)
            if shared.fits and shared.seconds < to_plan + typical and self._repays(CIRCUITS, typical):
                return shared
            return self._best_in_kernels(shared)
        return self._best_in_kernels(None)

    def _before_loading(self) -> Method:
        """Go without kernels, or else load only the group that is likely to serve best."""
        shared, queries = SharedPlan(self._task), RowQueries(self._task)
        if shared.needs_functions:
            return self._with_functions(shared)
        in_numpy = shared.in_numpy()
        without_kernels = in_numpy if in_numpy.fits and in_numpy.seconds <= queries.seconds else queries
        allowance = _LEAST_RATIO_TO_PLAN * self._seconds_to_plan_circuit + self._typical_seconds_of_separate_plans
        is_shared_best = shared.fits and shared.seconds < allowance
        if not self._repays(CIRCUITS if is_shared_best else ROW_ELIMINATION, without_kernels.seconds):
            return without_kernels
        return shared if is_shared_best else self._best_in_kernels(shared)

    def _best_in_kernels(self, shared: SharedPlan | None) -> Method:
        """Compare a plan for each row with a circuit, which may be planned already."""
        from bnet.inference.rows.flat_models import NeedsFunctions
        from bnet.inference.rows.separate import SeparatePlans

        try:
            separate = SeparatePlans(self._task)
        except NeedsFunctions:
            return self._with_functions(shared or SharedPlan(self._task))
        if shared is None:
            # EM comes back for the same circuit in each iteration.
            least_ratio = 1 if self._task.counting else _LEAST_RATIO_TO_PLAN
            if separate.seconds < least_ratio * separate.variable_count * SECONDS_TO_PLAN_VARIABLE:
                return separate
            shared = SharedPlan(self._task)
        if shared.least_seconds() > separate.seconds or shared.seconds > _GAIN_FROM_SEARCH * separate.seconds:
            return separate
        if shared.fits:
            shared.search_for_order()
        seconds_saved = separate.seconds - shared.seconds
        return shared if shared.fits and seconds_saved > 0 and self._repays(CIRCUITS, seconds_saved) else separate

    def _with_functions(self, shared: SharedPlan) -> Method:
        """Choose for a model whose full tables are too large, which rules out a plan for each row."""
        if not shared.fits:
            shared.search_for_order()
        if not shared.fits:
            return RowQueries(self._task)
        in_numpy = shared.in_numpy()
        return in_numpy if in_numpy.fits and not self._repays(CIRCUITS, in_numpy.seconds) else shared

    def _repays(self, group: KernelGroup, seconds_saved: float) -> bool:
        seconds = math.inf if self._task.engine.compiled.always_uses_kernels else seconds_saved
        return group.choose(seconds) if self._is_running else group.repays(seconds)


def require_possible(engine: Engine, records: Records, logs: Array) -> None:
    """Raise `FaultyRow` for the first row whose log-probability is -inf, with the values that conflict."""
    if logs.min(initial=0) != -np.inf:
        return
    row = int(logs.argmin())
    findings = records.findings(engine.model, row)
    # The findings leave out sparse plates, so they may be possible by themselves.
    is_explained = engine.evidence_probability(findings, AUTO).is_zero
    reason = str(engine.impossible(findings)) if is_explained else "the evidence is impossible"
    # In a hybrid network, the cause may be a relation with no variance, which no prior changes.
    advice = "" if engine.model.is_hybrid else "; fitting with an alpha leaves no zeros"
    raise FaultyRow(records.first + row, ImpossibleEvidence(reason + advice))
