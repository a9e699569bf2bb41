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
# A circuit is planned only if its rival takes this many times as long as the planning does.
_LEAST_STAKE = 4
# A search may find an order that is this many times better than the greedy one.
_GAIN_FROM_SEARCH = 3


def evaluate(
    engine: Engine, records: Records, *, target: str | None = None, counting: bool = False
) -> Iterator[Evaluation]:
    """Yield the evaluation of consecutive pieces of the records. With `counting`, this is the E-step of EM."""
    method = choose(Task(engine, records, target, counting=counting), is_running=True)
    pieces = records.pieces(method.job_size)
    return map(method.finish, in_threads(method.run, pieces) if method.is_compiled else map(method.run, pieces))


def choose(task: Task, *, is_running: bool) -> Method:
    """Return the method that is expected to be the quickest, counting the wait for kernels that are not loaded.

    If the task `is_running`, the kernels' groups are told of the choice.
    """

    def repays(group: KernelGroup, seconds_saved: float) -> bool:
        seconds = math.inf if task.engine.compiled.always_uses_kernels else seconds_saved
        return group.choose(seconds) if is_running else group.repays(seconds)

    rows, variables = task.records.count, len(task.coded) + len(set(task.needed))
    to_plan = variables * SECONDS_TO_PLAN_VARIABLE
    typical_seconds = rows * variables * _TYPICAL_SECONDS_PER_CELL
    shared = None
    if not repays(ROW_ELIMINATION, 0):
        # The job goes without kernels, or else loads only the group that is likely to serve it best.
        shared, queries = SharedPlan(task), RowQueries(task)
        is_shared_best = shared.fits and shared.seconds < _LEAST_STAKE * to_plan + typical_seconds
        shared.is_compiled = False
        plain = shared if shared.fits and shared.seconds <= queries.seconds else queries
        if not repays(CIRCUITS if is_shared_best else ROW_ELIMINATION, plain.seconds):
            return plain
        shared.is_compiled = True
        if is_shared_best:
            return shared
    elif typical_seconds > to_plan / 2 and task.rows_are_alike():
        # Sharing then adds nothing to sum out, so a circuit that is small needs no comparison.
        shared = SharedPlan(task)
        if shared.fits and shared.seconds < to_plan + typical_seconds and repays(CIRCUITS, typical_seconds):
            return shared

    from bnet.inference.rows.separate import SeparatePlans

    separate = SeparatePlans(task)
    # EM comes back for the same circuit in each iteration.
    least_stake = 1 if task.counting else _LEAST_STAKE
    if shared is None and separate.seconds < least_stake * separate.variable_count * SECONDS_TO_PLAN_VARIABLE:
        return separate
    shared = shared or SharedPlan(task)
    if shared.least_seconds() > separate.seconds or shared.seconds > _GAIN_FROM_SEARCH * separate.seconds:
        return separate
    if shared.fits:
        shared.search_for_order()
    seconds_saved = separate.seconds - shared.seconds
    return shared if shared.fits and seconds_saved > 0 and repays(CIRCUITS, seconds_saved) else separate


def require_possible(engine: Engine, records: Records, logs: Array) -> None:
    """Raise `FaultyRow` for the first row whose log-probability is -inf, with the values that conflict."""
    if logs.min(initial=0) != -np.inf:
        return
    row = int(logs.argmin())
    findings = records.findings(engine.model, row)
    # The findings leave out sparse plates, so they may be possible by themselves.
    is_explained = engine.evidence_probability(findings, AUTO).is_zero
    reason = str(engine.impossible(findings)) if is_explained else "the evidence is impossible"
    raise FaultyRow(records.first + row, ImpossibleEvidence(f"{reason}; fitting with an alpha leaves no zeros"))
