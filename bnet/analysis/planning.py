"""What answering a query would take, found without answering it. Only a decision diagram has to be built."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

from bnet.analysis.chosen_order import ChosenOrder, named_members, require_one_posterior
from bnet.errors import QueryError
from bnet.expressions.tree import InStates, Not
from bnet.inference import answers, summaries
from bnet.inference.engine import Engine
from bnet.inference.exact import enumeration
from bnet.inference.exact.conditioning import Conditioning
from bnet.inference.exact.elimination import Elimination
from bnet.inference.likeliest import choose_maximiser, has_small_posterior
from bnet.inference.limits import MAX_EXACT_WORK, MAX_WORK
from bnet.inference.options import DEFAULT_SAMPLES, Options
from bnet.inference.semirings import EXACT, SCALED
from bnet.model.dag import Model
from bnet.model.evidence import Evidence, with_gates
from bnet.model.findings import Findings, is_observed
from bnet.model.queries import MapQuery, MaximumExpectedUtility, Posterior, Probability, Query, Summary, single_queries
from bnet.notation import bytes_text, columns, counted, listing, number_text
from bnet.pickling import Pickled

# Samplers work in batches of about this size, however many samples they draw.
_SAMPLE_BATCH_BYTES = 2**21


@dataclass(frozen=True, repr=False)
class Plan(Pickled):
    """How a query would be answered, and at what cost. It prints as a table.

    Attributes:
        method: The inference method.
        pruned: The variables that play no part in the answer.
        order: The order in which the others would be eliminated, enumerated or sampled.
        work: The number of multiplications or, for a decision diagram, of steps on its nodes.
        memory: The number of bytes.
        feasible: Whether the work and the memory are within the limits.
        factor_sizes: The entries of the factor that each step makes, if the order was chosen or a table has a `?`.
    """

    method: str
    pruned: tuple[str, ...]
    order: tuple[str, ...]
    work: int
    memory: int
    feasible: bool
    factor_sizes: tuple[int, ...] = ()
    # The lines that list those factors.
    _details: tuple[str, ...] = ()

    def __repr__(self) -> str:
        unit = "steps on nodes" if self.method == "decision-diagram" else "multiplications"
        rows = [
            ["method", self.method],
            ["pruned", f"{len(self.pruned):,}: {listing(self.pruned)}" if self.pruned else "nothing"],
            ["order", listing(self.order, 12) or "nothing to sum out"],
            ["work", f"{number_text(self.work)} {unit}"],
            ["memory", bytes_text(self.memory)],
        ]
        lines = columns(rows)
        if not self.feasible:
            lines.append("This is over the limits, and would be refused.")
        return "\n".join([*lines, *self._details])


class _Cost(NamedTuple):
    """The parts of a `Plan` that depend on which exact method is chosen."""

    method: str
    order: tuple[str, ...]
    work: int
    memory: int


_CostOf = Callable[[Engine, Sequence[str], Findings, Options], _Cost]


def plan(engine: Engine, query: Query, options: Options, order: Sequence[str] | None = None) -> Plan:
    """Return the plan of a query or, if it takes several computations, of the largest."""
    if order is not None or _has_only_structure(engine.model, query, options):
        return _plan_in_order(engine, require_one_posterior(engine.model, query), options, order)
    plans = []
    for part in single_queries(query):
        if isinstance(part, Probability):
            plans += _probability_plans(engine, part, options)
        elif isinstance(part, Summary):
            plans.append(_summary_plan(engine, part, options))
        elif isinstance(part, MaximumExpectedUtility):
            plans.append(_decision_plan(engine, part, options))
        elif isinstance(part, Posterior | MapQuery):
            plans.append(_targets_plan(engine, part, options))
    if not plans:
        raise QueryError("this needs no inference, so it has no plan")
    infeasible = [each for each in plans if not each.feasible]
    return max(infeasible or plans, key=lambda each: each.work)


def _has_only_structure(model: Model, query: Query, options: Options) -> bool:
    """Return whether a query is an elimination over discrete variables that the engine cannot plan without numbers."""
    is_elimination = isinstance(query, Probability | Posterior) and not options.is_sampling
    if not is_elimination or options.method == "enumeration":
        return False
    if not (model.unlearned or any(template.unlearned for template in model.templates.values())):
        return False
    (part,) = single_queries(query)
    model, findings = part.evidence.apply(model)
    families = model.ancestry([*part.targets, *findings])
    return all(map(model.states, families)) and any(each.distribution.is_unlearned for each in families.values())


def _plan_in_order(
    engine: Engine, query: Probability | Posterior, options: Options, order: Sequence[str] | None
) -> Plan:
    """Return the plan of an elimination over full tables, with the size of each factor. It needs no numbers."""
    settings = {**query.evidence.imposed(engine.model), **query.evidence.interventions}
    discrete_settings = {name: setting for name, setting in settings.items() if engine.model.states(name)}
    set_to = Evidence(interventions=discrete_settings).settings
    under, findings = engine.under(query.evidence, [*query.targets, *named_members(engine.model, order or ())])
    chosen = ChosenOrder(under.model, query.targets, {**set_to, **findings}, set_to, order)
    kept = set(chosen.variables)
    pruned = tuple(name for name in engine.model.names if name not in kept)
    memory = chosen.most_entries * (EXACT if options.exact else SCALED).bytes_per_entry
    feasible = _is_feasible(engine, chosen.work, memory, options)
    sizes = tuple(step.entries for step in chosen.steps)
    details = ("", *("  " + row for row in columns(chosen.size_table())), *chosen.remarks()) if sizes else ()
    return Plan("elimination", pruned, chosen.order, chosen.work, memory, feasible, sizes, details)


def _is_feasible(engine: Engine, work: int, memory: int, options: Options) -> bool:
    return memory <= engine.memory_limit and work <= (MAX_EXACT_WORK if options.exact else MAX_WORK)


def _decision_plan(engine: Engine, query: MaximumExpectedUtility, options: Options) -> Plan:
    """Return the plan of backward induction, whose order is that in which it solves the decisions."""
    from bnet.inference.decisions.problem import Problem  # Few queries need them.
    from bnet.inference.decisions.solver import Solver

    problem = Problem(engine, query.evidence)
    solver = Solver(problem, exact=options.exact, is_for_a_plan=True)
    pruned = tuple(name for name in engine.model.names if name not in problem.families)
    feasible = _is_feasible(engine, solver.work, solver.memory, options)
    return Plan("backward induction", pruned, tuple(reversed(problem.decisions)), solver.work, solver.memory, feasible)


def _targets_plan(engine: Engine, query: Posterior | MapQuery, options: Options) -> Plan:
    """Return the plan for the joint posterior of some targets, or for their likeliest states."""
    engine, findings = engine.under(query.evidence, query.targets)
    if not all(map(engine.model.states, query.targets)):
        return _plan(engine, (), findings, options, _posterior_cost, [query.targets])
    maximising = isinstance(query, MapQuery) and query.kind != "ml"
    if maximising and has_small_posterior(engine, query.targets, options):
        of_posterior = _plan(engine, query.targets, findings, options, _posterior_cost)
        if of_posterior.feasible:
            return of_posterior
    return _plan(engine, query.targets, findings, options, _map_cost if maximising else _posterior_cost)


def _summary_plan(engine: Engine, query: Summary, options: Options) -> Plan:
    """Return the plan for the distribution of a quantity or, for an expectation, for that of each of its terms."""
    model, names, groups = summaries.targets_for(engine.model, query)
    engine, findings = engine.on(model).under(query.evidence, query.targets)
    return _plan(engine, names, findings, options, partial(_posterior_cost, marginals=True), groups)


def _probability_plans(engine: Engine, query: Probability, options: Options) -> list[Plan]:
    """Return the plans for P(event | evidence): one posterior, or else P(event, evidence) and P(evidence)."""
    engine, findings = engine.under(query.evidence, query.targets)
    event = query.event
    while isinstance(event, Not):
        event = event.operand
    if event.continuous_variables:
        model, gates = with_gates(engine.model, [event])
        return [_plan(engine.on(model), gates, findings, options, _posterior_cost)]
    if isinstance(event, InStates):
        return [_plan(engine, [event.variable], findings, options, _posterior_cost)]
    joint_engine, joint_findings = answers.as_findings(engine, findings, event)
    return [
        _plan(joint_engine, (), joint_findings, options, _posterior_cost),
        _plan(engine, (), findings, options, _posterior_cost),
    ]


def _plan(
    engine: Engine,
    targets: Sequence[str],
    findings: Findings,
    options: Options,
    cost_of: _CostOf,
    groups: Sequence[tuple[str, ...]] = (),
) -> Plan:
    """Return the plan of one computation, whose cost by an exact method `cost_of` gives. `groups` are continuous."""
    model = engine.model
    kept = model.ancestry([*targets, *findings, *(name for group in groups for name in group)])
    pruned = tuple(name for name in model.names if name not in kept)
    unobserved = tuple(name for name in kept if not is_observed(findings.get(name)))

    if options.is_sampling:
        samples = options.samples or DEFAULT_SAMPLES[options.method]
        return Plan(options.method, pruned, unobserved, samples * len(kept), _SAMPLE_BATCH_BYTES, feasible=True)
    if groups or model.is_hybrid:
        return replace(_hybrid_plan(engine, targets, findings, options, cost_of, groups), pruned=pruned)
    if options.method == "enumeration":
        terms = enumeration.visited_terms(model, targets, findings)
        memory = len(kept) * EXACT.bytes_per_entry
        is_feasible = enumeration.excess(model, targets, findings) is None
        return Plan(options.method, pruned, unobserved, terms * len(kept), memory, is_feasible)

    cost = cost_of(engine, targets, findings, options)
    feasible = _is_feasible(engine, cost.work, cost.memory, options)
    return Plan(cost.method, pruned, cost.order, cost.work, cost.memory, feasible)


def _hybrid_plan(
    engine: Engine,
    targets: Sequence[str],
    findings: Findings,
    options: Options,
    cost_of: _CostOf,
    groups: Sequence[tuple[str, ...]],
) -> Plan:
    """Return the plan that solves the continuous variables for each case of their parents, and then the rest."""
    from bnet.inference.hybrid.reduction import Reduction

    reduction = Reduction(engine.model, targets, findings, groups)
    components = [each for each in reduction.components if each.hidden]
    hidden = tuple(reduction.given.model.label(name) for each in components for name in each.hidden)
    method = f"Gaussian elimination for {counted(max((each.cases for each in components), default=1), 'case')}"
    costs = [each.cost() for each in reduction.components]
    work, memory = sum(work for work, _ in costs), max((memory for _, memory in costs), default=0)
    if not all(each.has_few_cases for each in reduction.components) or memory > engine.memory_limit:
        return Plan(method, (), hidden, work, memory, feasible=False)
    discrete = reduction.outline()
    rest = _plan(engine.on(discrete.model), targets, discrete.findings, options, cost_of)
    if not components:
        return rest
    if rest.order or any(each.switches for each in components):
        method += f", then {rest.method}"
    feasible = rest.feasible and work <= MAX_WORK
    return Plan(method, (), hidden + rest.order, work + rest.work, max(memory, rest.memory), feasible)


def _map_cost(engine: Engine, targets: Sequence[str], findings: Findings, options: Options) -> _Cost:
    """Return the cost of the method that is chosen for the likeliest states."""
    chosen = choose_maximiser(engine, targets, findings, options)
    order = tuple(map(chosen.factor_graph.label, chosen.eliminated_variables()))
    return _Cost(chosen.method, order, chosen.work, chosen.memory)


def _posterior_cost(
    engine: Engine, targets: Sequence[str], findings: Findings, options: Options, *, marginals: bool = False
) -> _Cost:
    """Return the cost of the exact method that the engine chooses for a joint posterior, or for `marginals`."""
    chosen = engine.choose(targets, findings, options, marginals=marginals)
    if isinstance(chosen, Elimination):
        return _Cost(
            method="elimination",
            order=tuple(map(chosen.factor_graph.label, chosen.plan.order)),
            work=chosen.work,
            memory=chosen.memory(EXACT if options.exact else SCALED, backwards=marginals),
        )
    if isinstance(chosen, Conditioning):
        label = chosen.case.factor_graph.label
        return _Cost(
            method=f"elimination, for each of {chosen.cases:,} cases of {listing(map(label, chosen.fixed))}",
            order=tuple(map(label, chosen.case.plan.order)),
            work=chosen.cases * chosen.case.work,
            memory=chosen.case.memory(SCALED, backwards=marginals),
        )
    return _Cost(chosen.method, tuple(chosen.summed_out()), chosen.work, chosen.memory)
