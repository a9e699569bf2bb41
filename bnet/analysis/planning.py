"""What answering a question would take, found without answering it."""

from collections.abc import Sequence
from dataclasses import dataclass

from bnet.analysis.subjects import probabilities_in
from bnet.errors import QueryError
from bnet.inference import answers
from bnet.inference.engine import Engine
from bnet.inference.exact import enumeration
from bnet.inference.exact.conditioning import Conditioning
from bnet.inference.exact.elimination import Elimination
from bnet.inference.exact.maximisation import Maximisation
from bnet.inference.limits import MAX_EXACT_WORK, MAX_WORK
from bnet.inference.options import DEFAULT_SAMPLES, Options
from bnet.inference.semirings import EXACT, SCALED
from bnet.model.events import InStates, Not
from bnet.model.evidence import Findings, is_observed
from bnet.model.queries import Independent, MapQuery, Posterior, Probability, Query
from bnet.notation import bytes_text, columns, listing, number_text

_BYTES_OF_A_BATCH = 2**21


@dataclass(frozen=True, repr=False)
class Plan:
    """`work` counts multiplications and `memory` bytes. `pruned` variables play no part in the answer."""

    method: str
    pruned: tuple[str, ...]
    order: tuple[str, ...]
    work: int
    memory: int
    feasible: bool

    def __repr__(self) -> str:
        rows = [
            ["method", self.method],
            ["pruned", f"{len(self.pruned):,}: {listing(self.pruned)}" if self.pruned else "nothing"],
            ["order", listing(self.order, 12) or "nothing to sum out"],
            ["work", f"{number_text(self.work)} multiplications"],
            ["memory", bytes_text(self.memory)],
        ]
        return "\n".join(columns(rows) + ([] if self.feasible else ["This is over the limits, and would be refused."]))


def plan(engine: Engine, question: Query, options: Options) -> Plan:
    """Where a question takes several computations, the plan of the largest."""
    if isinstance(question, Posterior | MapQuery):
        engine, findings = engine.under(question.evidence)
        maximising = isinstance(question, MapQuery) and question.kind != "ml"
        return _plan(engine, question.targets, findings, options, maximising)
    parts = [] if isinstance(question, Independent) else list(probabilities_in(question))
    if not parts:
        raise QueryError("this needs no inference, so it has no plan")
    plans = [each for part in parts for each in _probability_plans(engine, part, options)]
    return max(plans, key=lambda each: (not each.feasible, each.work))


def _probability_plans(engine: Engine, question: Probability, options: Options) -> list[Plan]:
    engine, findings = engine.under(question.evidence)
    event = question.event
    while isinstance(event, Not):
        event = event.operand
    if isinstance(event, InStates):
        return [_plan(engine, [event.variable], findings, options)]
    joint_engine, joint_findings = answers.as_findings(engine, findings, event)
    return [_plan(joint_engine, (), joint_findings, options), _plan(engine, (), findings, options)]


def _plan(
    engine: Engine, targets: Sequence[str], findings: Findings, options: Options, maximising: bool = False
) -> Plan:
    model = engine.model
    kept = model.ancestry([*targets, *findings])
    pruned = tuple(name for name in model.names if name not in kept)
    if options.is_sampling:
        order = tuple(name for name in kept if not is_observed(findings.get(name)))
        work = len(kept) * (options.samples or DEFAULT_SAMPLES[options.method])
        return Plan(options.method, pruned, order, work, _BYTES_OF_A_BATCH, True)
    if options.method == "enumeration":
        terms = enumeration.term_count(model, targets, findings)
        order = tuple(name for name in kept if not is_observed(findings.get(name)))
        memory = len(kept) * EXACT.bytes_per_entry
        return Plan(options.method, pruned, order, terms * len(kept), memory, terms <= enumeration.MAX_TERMS)

    if maximising:
        maximisation = Maximisation(engine.factor_graph(targets, findings), targets, engine.memory_limit)
        method, factor_graph, summation = "elimination", maximisation.factor_graph, maximisation.summation
        variables, work = ([*summation.plan.order, *maximisation.plan.order], summation.work + maximisation.plan.work)
        memory = max(summation.memory(SCALED, backwards=False), maximisation.memory)
    elif isinstance(chosen := engine.choose(targets, findings, options, marginals=False), Elimination):
        method, factor_graph, variables, work = "elimination", chosen.factor_graph, [*chosen.plan.order], chosen.work
        memory = chosen.memory(EXACT if options.exact else SCALED, backwards=False)
    elif isinstance(chosen, Conditioning):
        factor_graph, variables = chosen.case.factor_graph, [*chosen.case.plan.order]
        method = f"elimination, for each of {chosen.cases:,} cases of {listing(map(factor_graph.label, chosen.fixed))}"
        work, memory = chosen.cases * chosen.case.work, chosen.case.memory(SCALED, backwards=False)
    else:
        method, factor_graph, variables = "junction-tree", chosen.factor_graph, chosen.order
        work, memory = chosen.work, chosen.memory
    feasible = memory <= engine.memory_limit and work <= (MAX_EXACT_WORK if options.exact else MAX_WORK)
    return Plan(method, pruned, tuple(map(factor_graph.label, variables)), work, memory, feasible)
