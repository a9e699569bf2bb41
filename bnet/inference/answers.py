"""Exact answers to the queries of the language.

A number is a fraction even where it came from floats, so that one too small for a float, or too near to 1, survives
arithmetic and printing.
"""

import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from fractions import Fraction
from functools import cached_property
from typing import NamedTuple

import numpy as np

from bnet.arrays import Array, configuration_at
from bnet.cpds.base import TabularCPD
from bnet.cpds.deterministic import TRUE
from bnet.diagnostics import SourceError
from bnet.errors import QueryError, TooLarge, warn
from bnet.expressions import functions
from bnet.expressions.arithmetic import calculate, exponential
from bnet.expressions.evaluation import evaluate
from bnet.expressions.tree import CERTAIN, And, Constant, Event, InStates, Not, Or, Quantity, equals
from bnet.inference.engine import Engine
from bnet.inference.exact.maximisation import Maximum
from bnet.inference.exactness import if_cheap
from bnet.inference.likeliest import likeliest_states
from bnet.inference.options import Options
from bnet.inference.rounding import ENOUGH_DIGITS, Rounded
from bnet.inference.summaries import summary
from bnet.model.dag import Family
from bnet.model.evidence import Evidence, with_gates
from bnet.model.findings import Findings, observed_states
from bnet.model.queries import MapQuery, MaximumExpectedUtility, Posterior, Probability, Summary, variables_in
from bnet.notation import ROUNDING_ERROR, as_fractions, logarithm, number_text, without_rounding

_NEARLY_CERTAIN = 0.999
# A larger logarithm is a sum of so many terms, or of such large ones, that a difference from it loses digits.
_LARGEST_LOG_TO_SUBTRACT = 500
_MOST_STATES_ADDED_IN_FRACTIONS = 100
_IN_FRACTIONS = Options(exact=True)


class DeferredPosterior:
    """The posterior probability of the likeliest states, computed when it is first read.

    It needs P(findings), a sum that can be far harder than the maximum. Threads that read it at once each compute it.
    """

    def __init__(self, engine: Engine, findings: Findings, maximum: Maximum, options: Options) -> None:
        self._engine, self._findings, self._maximum, self._options = engine, findings, maximum, options

    @property
    def joint(self) -> Fraction:
        """The probability of the states and the findings together."""
        return exponential(self._maximum.log_joint)

    @property
    def is_quick(self) -> bool:
        """Whether `value` is known, or will take no more than a few seconds."""
        return "value" in vars(self) or self._maximum.sum_is_quick or self._engine.sum_is_quick(self._findings)

    @cached_property
    def value(self) -> Fraction:
        """The posterior probability. Raise `TooLarge` if it is over the limits."""
        engine, findings, states = self._engine, self._findings, self._maximum.states
        if len(states) > 1 and abs(self._maximum.log_joint) < _LARGEST_LOG_TO_SUBTRACT:
            evidence_probability = engine.evidence_probability(findings, self._options)
            ratio = exponential(self._maximum.log_joint - evidence_probability.log)
            # A ratio of floats does not keep the distance from 1.
            if ratio < _NEARLY_CERTAIN:
                return ratio
        return probability(engine, findings, conjunction(states), self._options)


class Best(NamedTuple):
    """The likeliest state of each target, with their posterior probability or their likelihood."""

    states: dict[str, int]
    value: Fraction | DeferredPosterior

    @property
    def probability(self) -> Fraction:
        return self.value if isinstance(self.value, Fraction) else self.value.value


def quantity(engine: Engine, query: Quantity, options: Options) -> Fraction:
    """Return the value of a formula in probabilities, expectations and constants.

    Where floats cancel, a small model is asked again in fractions. In a large one, mere rounding is dropped, and
    more than that draws a warning.
    """
    if isinstance(query, Probability):
        return probability(*engine.under(query.evidence, query.targets, options), query.event, options)
    has_cancelled = False

    def rounded_leaf(leaf: Probability | Summary | MaximumExpectedUtility | Constant) -> Rounded:
        nonlocal has_cancelled
        if isinstance(leaf, Constant):
            return Rounded(leaf.value)
        if isinstance(leaf, Probability):
            return Rounded.probability(quantity(engine, leaf, options))
        if isinstance(leaf, MaximumExpectedUtility):
            from bnet.inference.decisions.solver import solve  # Few queries need it.

            best = solve(engine, leaf.evidence, exact=options.exact).expected_utility
            return best if options.exact else settled(best)
        result = summary(engine, leaf, options)
        if options.exact:
            return result
        if leaf.kind == "quantile":
            # Its error is that of a tie, which fractions may decide.
            has_cancelled = has_cancelled or result.error > 0
            return Rounded(result.value)
        return settled(result)

    def settled(result: Rounded) -> Rounded:
        nonlocal has_cancelled
        has_cancelled = has_cancelled or result.has_cancelled
        return result.settled()

    if options.exact:
        return evaluate(query, lambda leaf: rounded_leaf(leaf).value, calculate, functions.apply)

    def exact_value() -> Fraction | None:
        if not has_cancelled:
            return None
        return if_cheap(engine, variables_in(query), lambda small: quantity(small, query, _IN_FRACTIONS))

    try:
        rounded = evaluate(
            query,
            rounded_leaf,
            lambda left, symbol, right: settled(left.combined(symbol, right)),
            lambda name, arguments: settled(Rounded.function(name, arguments)),
        )
    except SourceError:
        # A divisor that came to 0 may only have been too small for the floats.
        if (exact := exact_value()) is None:
            raise
        return exact
    if (exact := exact_value()) is not None:
        return exact
    if rounded.is_doubtful:
        warn(
            f"close probabilities cancel in this formula, so rounding may have moved its value by up to "
            f"{number_text(rounded.error)}; a query without continuous variables can be asked for exact fractions"
        )
    return rounded.value


def posterior(engine: Engine, query: Posterior, options: Options) -> Array:
    """Return the flat joint posterior of the targets, with the last changing fastest."""
    engine, findings = engine.under(query.evidence, query.targets, options)
    return engine.posterior(query.targets, findings, options)[0]


def probability(engine: Engine, findings: Findings, event: Event, options: Options) -> Fraction:
    """Return P(event | findings)."""
    if isinstance(event, Not):
        return 1 - probability(engine, findings, event.operand, options)
    if isinstance(event, InStates):
        marginal, _ = engine.posterior([event.variable], findings, options)
        if marginal.dtype != object and len(marginal) > _MOST_STATES_ADDED_IN_FRACTIONS:
            is_inside = np.isin(np.arange(len(marginal)), list(event.states))
            return as_fractions([marginal[is_inside].sum(), marginal[~is_inside].sum()])[0]
        shares = as_fractions(marginal.tolist())
        return sum((shares[state] for state in event.states), Fraction(0))
    if event.continuous_variables:
        model, (gate,) = with_gates(engine.model, [event])
        return probability(engine.on(model), findings, equals(gate, TRUE), options)
    _, evidence_probability = engine.posterior((), findings, options)
    if event == CERTAIN:
        return Fraction(1)
    joint_engine, joint_findings = as_findings(engine, findings, event)
    ratio = joint_engine.evidence_probability(joint_findings, options).over(evidence_probability)
    if ratio > _NEARLY_CERTAIN and not options.exact:
        # A ratio of floats cannot tell how far it is from 1, so take a gate after all if one fits.
        with suppress(TooLarge):
            model, (gate,) = with_gates(engine.model, [event])
            return probability(engine.on(model), findings, equals(gate, TRUE), options)
    ratio = min(ratio, Fraction(1))
    return 1 - ratio if isinstance(event, Or) else ratio


def as_findings(engine: Engine, findings: Findings, event: Event) -> tuple[Engine, Findings]:
    """Return the findings together with an event or, for a disjunction, with its opposite.

    A gate joins its variables in the graph, which can make a plan far larger. Findings never do.
    """
    if isinstance(event, Or):
        parts = [_negated(engine, operand) for operand in event.operands]
    else:
        parts = list(event.conjuncts())
    return engine.under(Evidence(findings).and_events(parts))


def log_probability(engine: Engine, findings: Findings, outcome: Findings, options: Options) -> float:
    """Return log P(outcome | findings), which is a log-density if the outcome has continuous observations."""
    states = observed_states(outcome)
    # A fraction keeps the distance from 1, but below 1e-1000000 it is 0, and only the logarithms can tell.
    if len(states) == len(outcome) and (fraction := probability(engine, findings, conjunction(states), options)):
        return logarithm(fraction)
    _, evidence_probability = engine.posterior((), findings, options)
    both = merged(findings, outcome)
    if both is None:
        return -math.inf
    return engine.evidence_probability(both, options).log_over(evidence_probability)


def merged(findings: Findings, outcome: Findings) -> Findings | None:
    """Return the findings of both sides of the bar, or None if they observe different states."""
    differing = [name for name in outcome if name in findings and findings[name] != outcome[name]]
    if not differing:
        return {**findings, **outcome}
    observed_on_both_sides = observed_states(findings).keys() & observed_states(outcome).keys()
    if observed_on_both_sides.issuperset(differing):
        return None
    raise QueryError(f"'{differing[0]}' has different findings on the two sides of the bar")


def likeliest(engine: Engine, query: MapQuery, options: Options) -> Best:
    """Return the answer to `map`, `mpe` or `ml`."""
    if query.kind == "ml":
        best = _maximum_likelihood(engine, query, options)
        if options.exact or abs(best.probability - 1) > ENOUGH_DIGITS * ROUNDING_ERROR:
            return best
        names = [*query.targets, *query.evidence.names]
        exact = if_cheap(engine, names, lambda small: _maximum_likelihood(small, query, _IN_FRACTIONS))
        return exact or Best(best.states, without_rounding(best.probability))
    engine, findings = engine.under(query.evidence, query.targets, options)
    maximum = likeliest_states(engine, query.targets, findings, options)
    if options.exact or options.method == "enumeration":
        return Best(maximum.states, probability(engine, findings, conjunction(maximum.states), options))
    return Best(maximum.states, DeferredPosterior(engine, findings, maximum, options))


def with_flat_roots(engine: Engine, names: Sequence[str]) -> Engine:
    """Give the roots among these variables uniform priors, since even a state that is ruled out has a likelihood."""
    model = engine.model
    roots = [name for name in names if not model.family(name).parents]
    flat = {name: Family((), TabularCPD.uniform(len(model.states(name)))) for name in roots}
    return engine.on(model.with_families(flat))


def conjunction(states: Mapping[str, int]) -> Event:
    """Return the event that all the variables are in these states."""
    tests = [equals(name, state) for name, state in states.items()]
    return tests[0] if len(tests) == 1 else And(tuple(tests))


def _maximum_likelihood(engine: Engine, query: MapQuery, options: Options) -> Best:
    """Return the states under which the evidence is likeliest, and that likelihood, by Bayes' rule."""
    engine, findings = engine.under(query.evidence, query.targets)
    engine = with_flat_roots(engine, query.targets)
    prior, _ = engine.posterior(query.targets, {}, options)
    updated, evidence_probability = engine.posterior(query.targets, findings, options)
    ratios = [Fraction(after) / Fraction(before) if before else 0 for before, after in zip(prior, updated, strict=True)]
    best = ratios.index(max(ratios))
    sizes = [len(engine.model.states(name)) for name in query.targets]
    states = dict(zip(query.targets, configuration_at(best, sizes), strict=True))
    return Best(states, ratios[best] * evidence_probability.fraction)


def _negated(engine: Engine, event: Event) -> Event:
    if isinstance(event, InStates):
        all_states = frozenset(range(len(engine.model.states(event.variable))))
        return InStates(event.variable, all_states - event.states)
    return event.operand if isinstance(event, Not) else Not(event)
