"""Answers to the questions of the language. A number is a fraction even where it came from floats, so
that one too small for a float, or too near to 1, survives arithmetic and printing."""

import math
from collections.abc import Sequence
from contextlib import suppress
from fractions import Fraction
from typing import NamedTuple

from bnet.arrays import Array, configuration_at
from bnet.diagnostics import SourceError
from bnet.errors import QueryError, TooLarge
from bnet.expressions.arithmetic import calculate
from bnet.inference.engine import Engine
from bnet.inference.options import Options
from bnet.inference.semirings import EvidenceProbability
from bnet.model.dag import Family
from bnet.model.events import And, Event, InStates, Not, Or, conjuncts, equals
from bnet.model.evidence import Evidence, Findings, with_gates
from bnet.model.gates import TRUE
from bnet.model.queries import Formula, MapQuery, Posterior, Probability, Quantity
from bnet.model.tables import TabularCPD
from bnet.notation import as_fractions, logarithm

_NEARLY_CERTAIN = 0.999


class Best(NamedTuple):
    states: dict[str, int]
    probability: Fraction


def quantity(engine: Engine, query: Quantity, options: Options) -> Fraction:
    match query:
        case Probability():
            return probability(*engine.under(query.evidence), query.event, options)
        case Formula():
            value = quantity(engine, query.first, options)
            for operator, operand in query.operations:
                try:
                    value = calculate(value, operator, quantity(engine, operand, options), exact=options.exact)
                except ArithmeticError as error:
                    raise SourceError(query.span, str(error)) from None
            return value
        case _:
            return query


def posterior(engine: Engine, query: Posterior, options: Options) -> Array:
    engine, findings = engine.under(query.evidence)
    return engine.posterior(query.targets, findings, options)[0]


def probability(engine: Engine, findings: Findings, event: Event, options: Options) -> Fraction:
    if isinstance(event, Not):
        return 1 - probability(engine, findings, event.operand, options)
    if event == And(()):
        engine.posterior((), findings, options)
        return Fraction(1)
    if isinstance(event, InStates):
        shares = as_fractions(engine.posterior([event.variable], findings, options)[0].tolist())
        return sum((shares[state] for state in event.states), Fraction(0))
    joint_engine, joint_findings = as_findings(engine, findings, event)
    _, mass = engine.posterior((), findings, options)
    ratio = joint_engine.mass(joint_findings, options).over(mass)
    if ratio > _NEARLY_CERTAIN and not options.exact:
        # A ratio of floats cannot tell how far it is from 1, so take a gate after all if one fits.
        with suppress(TooLarge):
            model, (gate,) = with_gates(engine.model, [event])
            return probability(engine.on(model), findings, equals(gate, TRUE), options)
    return max(1 - ratio, Fraction(0)) if isinstance(event, Or) else min(ratio, Fraction(1))


def as_findings(engine: Engine, findings: Findings, event: Event) -> tuple[Engine, Findings]:
    """The findings together with an event or, for a disjunction, with its opposite.

    A gate joins its variables in the graph, which can make a plan far larger. Findings never do.
    """
    parts = [_negated(engine, each) for each in event.operands] if isinstance(event, Or) else conjuncts(event)
    return engine.under(Evidence(findings).and_events(parts))


def log_probability(engine: Engine, findings: Findings, outcome: Findings, options: Options) -> float:
    """Of more findings, which may hold readings and likelihoods too."""
    if all(isinstance(finding, int) for finding in outcome.values()):
        return logarithm(probability(engine, findings, conjunction(outcome), options))
    _, mass = engine.posterior((), findings, options)
    both = merged(findings, outcome)
    return -math.inf if both is None else engine.mass(both, options).log - mass.log


def merged(findings: Findings, outcome: Findings) -> Findings | None:
    """The findings of both sides of the bar, or None if they contradict each other."""
    if repeated := [name for name in outcome if findings.get(name, outcome[name]) != outcome[name]]:
        if all(isinstance(outcome[name], int) and isinstance(findings[name], int) for name in repeated):
            return None
        raise QueryError(f"'{repeated[0]}' has different findings on the two sides of the bar")
    return {**findings, **outcome}


def likeliest(engine: Engine, query: MapQuery, options: Options) -> Best:
    if query.kind == "ml":
        return _maximum_likelihood(engine, query, options)
    engine, findings = engine.under(query.evidence)
    states = engine.likeliest(query.targets, findings, options)
    return Best(states, probability(engine, findings, conjunction(states), options))


def _maximum_likelihood(engine: Engine, query: MapQuery, options: Options) -> Best:
    """The states under which the evidence is likeliest, and that likelihood."""
    engine, findings = engine.under(query.evidence)
    engine = with_flat_roots(engine, query.targets)
    prior, _ = engine.posterior(query.targets, {}, options)
    updated, mass = engine.posterior(query.targets, findings, options)
    ratios = [Fraction(after) / Fraction(before) if before else 0 for before, after in zip(prior, updated, strict=True)]
    best = max(range(len(ratios)), key=ratios.__getitem__)
    sizes = [len(engine.model.states(name)) for name in query.targets]
    states = dict(zip(query.targets, configuration_at(best, sizes), strict=True))
    return Best(states, ratios[best] * mass.over(EvidenceProbability.of(Fraction(1))))


def with_flat_roots(engine: Engine, names: Sequence[str]) -> Engine:
    """A root has a likelihood even for a state that its prior rules out."""
    roots = [name for name in names if not engine.model.family(name).parents]
    flat = {name: Family((), TabularCPD.uniform(len(engine.model.states(name)))) for name in roots}
    return engine.on(engine.model.with_families(flat))


def conjunction(states: Findings) -> Event:
    tests = [equals(name, state) for name, state in states.items() if isinstance(state, int)]
    return tests[0] if len(tests) == 1 else And(tuple(tests))


def _negated(engine: Engine, event: Event) -> Event:
    if isinstance(event, InStates):
        return InStates(event.variable, frozenset(range(len(engine.model.states(event.variable)))) - event.states)
    return event.operand if isinstance(event, Not) else Not(event)
