"""The evidence that stands after the bar."""

import math
from collections.abc import Iterator, Sequence
from fractions import Fraction
from typing import TypeVar

from bnet.cpds.real_definitions import is_continuous
from bnet.diagnostics import SourceError, Span
from bnet.expressions.tree import And, InStates
from bnet.language import syntax
from bnet.language.context import Context
from bnet.language.definitions import read_events
from bnet.language.formulas import ExpressionReader
from bnet.language.names import Mention
from bnet.language.probabilities import named_states
from bnet.language.series import tests_of_members
from bnet.model.evidence import Evidence, Setting
from bnet.model.findings import ContinuousObservation, Finding, VirtualEvidence

_Value = TypeVar("_Value")


def read_evidence(conditions: Sequence[syntax.Condition], context: Context) -> Evidence:
    """Return the findings, events and interventions that some conditions state."""
    findings: dict[str, Finding] = {}
    interventions: dict[str, Setting] = {}
    others: list[syntax.Condition] = []
    for condition in _conjuncts(conditions, context):
        match condition:
            case syntax.Intervention():
                for setting in _conjuncts(condition.conditions, context):
                    name, state = _intervention(setting, context)
                    _add_once(interventions, name, state, setting.span)
            case syntax.Likelihood():
                mention = context.mention(condition.reference)
                _add_once(
                    findings, mention.name, _virtual_evidence(condition.weights, mention, context), condition.span
                )
            case _ if observed := _reading(condition, context):
                _add_once(findings, *observed, condition.span)
            case _:
                others.append(condition)
    for condition in others:
        _require_no_continuous_equation(condition, context)
    events = And(read_events(others, context)).conjuncts()
    return Evidence(findings, (), interventions).and_events(events)


def read_names(conditions: Sequence[syntax.Condition], context: Context) -> list[str]:
    """Return the variables, members and whole plates in a list that has no states."""
    names = []
    for condition in conditions:
        if not isinstance(condition, syntax.Test) or condition.states:
            raise SourceError(condition.span, "name variables here, without states")
        names.append(context.mention(condition.reference, whole_plates=True).name)
    return names


def single_conditions(conditions: Sequence[syntax.Condition], context: Context) -> Iterator[syntax.Condition]:
    """Yield the conditions, split so that each is one finding, one event or one intervention."""
    for condition in _conjuncts(conditions, context):
        if isinstance(condition, syntax.Intervention):
            for setting in _conjuncts(condition.conditions, context):
                yield syntax.Intervention(setting.span, [setting])
        else:
            yield condition


def _conjuncts(conditions: Sequence[syntax.Condition], context: Context) -> Iterator[syntax.Condition]:
    """Yield the conditions, split at each `and` and into the members of a plate. A list that is left is a vector."""
    for condition in conditions:
        if isinstance(condition, syntax.Conjunction):
            yield from _conjuncts(condition.operands, context)
        elif isinstance(condition, syntax.Series) and not context.declared(condition.reference).dimensions:
            yield from tests_of_members(condition, context)
        elif isinstance(condition, syntax.Each) and context.chosen_states:
            mention = context.mention(condition.reference)
            state = mention.variable.states[context.chosen_states[mention.name]]
            yield syntax.Test(condition.span, condition.reference, [syntax.Name(condition.span, state)])
        else:
            yield condition


def _require_no_continuous_equation(condition: syntax.Condition, context: Context) -> None:
    """Refuse evidence such as `X + Y = 3`, whose posterior depends on which quantity was measured (Borel's paradox)."""
    if isinstance(condition, syntax.Comparison) and condition.relation == "==":
        comparison = ExpressionReader(context).event(condition)
        if any(map(is_continuous, comparison.children)):
            advice = "name what was measured with 'let', and observe that, as in: let Total = X + Y"
            raise SourceError(condition.span, f"an equation in continuous variables cannot be evidence; {advice}")


def _add_once(values: dict[str, _Value], name: str, value: _Value, span: Span) -> None:
    if name in values:
        raise SourceError(span, f"'{name}' is given twice")
    values[name] = value


def _intervention(condition: syntax.Condition, context: Context) -> tuple[str, Setting]:
    if observed := _reading(condition, context):
        return observed
    event = ExpressionReader(context).event(condition)
    if not isinstance(event, InStates) or len(event.states) != 1:
        raise SourceError(condition.span, "an intervention sets one variable to one state, as in do(A = a)")
    (state,) = event.states
    return event.variable, state


def _virtual_evidence(written: syntax.Named, mention: Mention, context: Context) -> VirtualEvidence:
    if not mention.variable.is_discrete:
        raise SourceError(written.span, f"'{mention.name}' is continuous, so it has no states to weigh")
    weights = [Fraction(0)] * len(mention.variable.states)
    for state, (_, cell) in zip(named_states(written, mention.variable), written.cells, strict=True):
        if isinstance(cell, syntax.Keyword) or context.number(cell) < 0:
            raise SourceError(cell.span, "a likelihood is a number, 0 or more")
        weights[state] = context.number(cell)
    return VirtualEvidence(tuple(weights))


def _reading(condition: syntax.Condition, context: Context) -> tuple[str, ContinuousObservation] | None:
    """Return the continuous variable to which a condition gives a value, with that value, if there is one."""
    match condition:
        case syntax.Test(states=[syntax.Name() as value]) if not context.declared(condition.reference).is_discrete:
            mention = context.mention(condition.reference)
            return mention.name, _observation(mention, [value], condition.span, context)
        case syntax.Series(observations=values):
            mention = context.mention(condition.reference)
            return mention.name, _observation(mention, values, condition.span, context)
        case syntax.Comparison(left=syntax.Reference() as reference, relation="=="):
            variable = context.find(reference)
            is_number = variable is not None and not (variable.is_discrete or variable.dimensions)
            if is_number and not ExpressionReader(context).quantity(condition.right).variables:
                return context.mention(reference).name, ContinuousObservation((context.real(condition.right),))
    return None


def _observation(
    mention: Mention, written: Sequence[syntax.Name | syntax.Keyword], span: Span, context: Context
) -> ContinuousObservation:
    variable = mention.variable
    values = tuple(_observed_number(each, context) for each in written if isinstance(each, syntax.Name))
    if not len(values) == len(written) == max(variable.dimensions, 1):
        raise SourceError(span, f"a reading of '{variable.name}' is a list of {variable.dimensions} numbers")
    return ContinuousObservation(values, is_vector=variable.dimensions > 0)


def _observed_number(value: syntax.Name, context: Context) -> float:
    """Return the value of a number or of a constant, which the grammar reads as the name of a state."""
    try:
        number = float(value.text)
    except ValueError:
        return context.real(syntax.Reference(value.span, value))
    if not math.isfinite(number):
        raise SourceError(value.span, "a reading is a finite number")
    return number
