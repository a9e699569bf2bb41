"""What scoring the rows of a table would take, found without scoring them."""

import functools
from typing import Any, NamedTuple

from bnet.analysis.planning import Plan
from bnet.data.records import Records
from bnet.errors import QueryError, warn
from bnet.expressions.tree import InStates
from bnet.inference.engine import Engine
from bnet.inference.limits import MAX_WORK
from bnet.inference.rows.planner import choose
from bnet.inference.rows.task import Cost, Task
from bnet.learning.prediction import open_for_scoring
from bnet.model.queries import Posterior, Probability, Query


class _ChunkPlan(NamedTuple):
    """The plan for one chunk of a table."""

    method: str
    cost: Cost
    rows: int
    # The variables that are asked for or observed, and those that are observed in every row.
    named: list[str]
    complete: list[str]


def target_of(query: Query) -> str:
    """Return the variable in a query such as P(X), which is all that can be asked of each row of a table."""
    if isinstance(query, Posterior) and len(query.targets) == 1 and not query.evidence:
        return query.targets[0]
    if isinstance(query, Probability) and isinstance(query.event, InStates) and not query.evidence:
        return query.event.variable
    raise QueryError("with a table, the query is P(X) for one variable, or is empty for the rows' log-likelihoods")


def table_plan(engine: Engine, table: Any, target: str | None) -> Plan:
    """Return the plan for a target's posterior in each row or, without a target, for each row's log-likelihood."""
    source = open_for_scoring(engine, table, target)
    is_hybrid = engine.model.is_hybrid or bool(target and not engine.model.states(target))
    chunks = list(source.map(functools.partial(_plan_hybrid_chunk if is_hybrid else _plan_chunk, engine, target)))
    for note in source.notes:
        warn(note)
    if not chunks:
        raise QueryError("the table has no rows, so it has no plan")

    model = engine.model
    kept = model.ancestry(dict.fromkeys(name for chunk in chunks for name in chunk.named))
    given = set.intersection(*(set(chunk.complete) for chunk in chunks))
    memory = max(chunk.cost.memory for chunk in chunks)
    return Plan(
        method=", and ".join(dict.fromkeys(chunk.method for chunk in chunks)),
        pruned=tuple(name for name in model.names if name not in kept and name not in given),
        order=tuple(
            name for name in kept if name not in given and name != target and (is_hybrid or model.states(name))
        ),
        work=sum(chunk.cost.work for chunk in chunks),
        memory=memory,
        feasible=memory <= engine.memory_limit and all(chunk.cost.work <= MAX_WORK * chunk.rows for chunk in chunks),
    )


def _plan_chunk(engine: Engine, target: str | None, records: Records) -> _ChunkPlan:
    task = Task(engine, records, target)
    method = choose(task, is_running=False)
    densities = [name for name in task.leaves if name not in task.plates]
    in_plates = engine.model.members(task.plates)
    named = [*task.needed, *task.coded, *densities]
    return _ChunkPlan(method.name, method.cost(), records.count, named, [*task.complete, *in_plates])


def _plan_hybrid_chunk(engine: Engine, target: str | None, records: Records) -> _ChunkPlan:
    """Return the plan of the discrete problem, with the size of the linear systems that lead to it."""
    from bnet.inference.rows.hybrid import RowReduction, reduced_pieces

    def of_piece(reduction: RowReduction) -> _ChunkPlan:
        piece = reduction.records
        reduction.require_few_rows()
        reduced, discrete = reduction.discrete()
        plan = _ChunkPlan("", Cost(0, 0), piece.count, [], [])
        if (
            reduction.discrete_target
            or any(values.ndim == 1 for values in discrete.columns.values())
            or reduction.has_switches
        ):
            plan = _plan_chunk(reduced, reduction.discrete_target, discrete)
        method = " and ".join(filter(None, ["linear Gaussian systems", plan.method]))
        cost = Cost(plan.cost.work + reduction.numbers, plan.cost.memory + 8 * reduction.numbers)
        complete = [name for name in piece.columns if piece.present(name).all()]
        return _ChunkPlan(method, cost, piece.count, list(reduction.gaps.families), complete)

    plans = list(reduced_pieces(of_piece, engine, records, target))
    cost = Cost(sum(plan.cost.work for plan in plans), max(plan.cost.memory for plan in plans))
    named = [name for plan in plans for name in plan.named]
    complete = list(set.intersection(*(set(plan.complete) for plan in plans)))
    return _ChunkPlan(plans[0].method, cost, records.count, named, complete)
