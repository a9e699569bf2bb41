"""Events, and what stands after the bar."""

import math
from collections.abc import Iterator, Sequence
from fractions import Fraction

from bnet.diagnostics import SourceError, Span
from bnet.language import syntax
from bnet.language.context import Context, Mention, state_of
from bnet.language.distributions import named_states
from bnet.model.densities import Reading, Vector
from bnet.model.events import And, Event, InStates, Not, Or, conjuncts, equals
from bnet.model.evidence import Evidence, Finding
from bnet.model.state_diagrams import STATE
from bnet.notation import counted, spell
from bnet.variables import Variable


class EventReader:
    def __init__(self, context: Context, *, whole_plates: bool = False) -> None:
        self.context, self.whole_plates = context, whole_plates
        # The variables met so far, by the names that they have in the events.
        self.mentions: dict[str, Mention] = {}

    def event(self, condition: syntax.Condition) -> Event:
        match condition:
            case syntax.Test():
                return self._test(condition, self.context.mention(condition.reference, whole_plates=self.whole_plates))
            case syntax.Negated():
                operand = self.event(condition.operand)
                if not isinstance(operand, InStates):
                    return Not(operand)
                states = frozenset(range(len(self.mentions[operand.variable].variable.states)))
                return InStates(operand.variable, states - operand.states)
            case syntax.Conjunction():
                return And(tuple(map(self.event, condition.operands)))
            case syntax.Disjunction():
                return Or(tuple(map(self.event, condition.operands)))
            case syntax.Series():
                return And(tuple(self.event(test) for test in _tests_of(condition, self.context)))
            case syntax.Likelihood() | syntax.Intervention():
                raise SourceError(condition.span, "this is no event: it can only stand by itself, after the bar")

    def _test(self, test: syntax.Test, mention: Mention) -> InStates:
        variable = mention.variable
        self.mentions[mention.text] = mention
        if not variable.states:
            example = f"{test.reference.span.text} = 1.5"
            raise SourceError(test.span, f"'{variable.name}' is continuous: it can only be observed, as in {example}")
        if test.states:
            return InStates(mention.text, frozenset(state_of(variable, state) for state in test.states))
        if variable.true_position is None:
            example = f"{test.span.text} = {spell(variable.states[0])}"
            raise SourceError(test.span, f"'{variable.name}' is not Boolean; name a state, as in {example}")
        return equals(mention.text, variable.true_position)


def read_given(conditions: Sequence[syntax.Condition], context: Context) -> Evidence:
    findings: dict[str, Finding] = {}
    interventions: dict[str, Finding] = {}
    events: list[Event] = []
    for condition in _parts(conditions, context):
        match condition:
            case syntax.Intervention():
                for part in _parts(condition.conditions, context):
                    _add(interventions, *_setting(part, context), part.span)
            case syntax.Likelihood():
                mention = context.mention(condition.reference)
                _add(findings, mention.name, _weights(condition.weights, mention, context), condition.span)
            case syntax.Test(states=[value]) if not context.declared(condition.reference).states:
                series = syntax.Series(condition.span, condition.reference, [value])
                _add(findings, context.mention(condition.reference).name, _vector(series, context), condition.span)
            case syntax.Series():
                _add(findings, context.mention(condition.reference).name, _vector(condition, context), condition.span)
            case _:
                events += conjuncts(EventReader(context).event(condition))
    return Evidence(findings, (), interventions).and_events(events)  # type: ignore[arg-type]


def read_names(conditions: Sequence[syntax.Condition], context: Context) -> Iterator[Mention]:
    for condition in conditions:
        if not isinstance(condition, syntax.Test) or condition.states:
            raise SourceError(condition.span, "name variables here, without states")
        yield context.mention(condition.reference, whole_plates=True)


def _parts(conditions: Sequence[syntax.Condition], context: Context) -> Iterator[syntax.Condition]:
    for condition in conditions:
        if isinstance(condition, syntax.Conjunction):
            yield from _parts(condition.operands, context)
        elif isinstance(condition, syntax.Series) and not context.declared(condition.reference).dimensions:
            yield from _tests_of(condition, context)
        else:
            yield condition


def _tests_of(series: syntax.Series, context: Context) -> list[syntax.Condition]:
    plate = context.declared(series.reference)
    if plate.index is None or series.reference.subscript:
        raise SourceError(
            series.span, "a list of observations is for a whole plate; for a choice of states, use 'in {...}'"
        )
    if len(series.observations) > plate.index.size:
        members = counted(plate.index.size, "member")
        raise SourceError(
            series.span, f"this list has {len(series.observations)} items, but '{plate.name}' has {members}"
        )
    name = series.reference.name
    tests: list[syntax.Condition] = [
        syntax.Test(seen.span, syntax.Reference(name.span, name, syntax.Name(seen.span, plate.index.label(at))), [seen])
        for at, seen in enumerate(series.observations)
        if isinstance(seen, syntax.Name)
    ]
    if plate.name in context.timed and context.timed[plate.name][0].has_end:
        tests += _ending(series, context.variables[context.timed[plate.name][1] + STATE])
    if not tests:
        raise SourceError(series.span, "this list has nothing but gaps")
    return tests


def _ending(series: syntax.Series, state: Variable) -> list[syntax.Condition]:
    """A whole sequence reaches the end after its last step, and not before."""

    def has_ended(step: int) -> syntax.Test:
        name, at, end = (syntax.Name(series.span, text) for text in (state.name, str(step), state.states[-1]))
        return syntax.Test(series.span, syntax.Reference(series.span, name, at), [end])

    steps = len(series.observations)
    is_last_seen = isinstance(series.observations[-1], syntax.Name)
    return [has_ended(steps)] if is_last_seen else [syntax.Negated(series.span, has_ended(steps - 1)), has_ended(steps)]


def _add(findings: dict[str, Finding], name: str, finding: Finding, span: Span) -> None:
    if name in findings:
        raise SourceError(span, f"'{name}' is given twice")
    findings[name] = finding


def _setting(condition: syntax.Condition, context: Context) -> tuple[str, int]:
    event = EventReader(context).event(condition)
    if not isinstance(event, InStates) or len(event.states) != 1:
        raise SourceError(condition.span, "an intervention sets one variable to one state, as in do(A = a)")
    return event.variable, min(event.states)


def _weights(weights: syntax.Named, mention: Mention, context: Context) -> tuple[Fraction, ...]:
    if not mention.variable.states:
        raise SourceError(weights.span, f"'{mention.name}' is continuous, so it has no states to weigh")
    given = {}
    for state, (_, cell) in zip(named_states(weights, mention.variable), weights.cells, strict=True):
        if isinstance(cell, syntax.Keyword) or context.number(cell) < 0:
            raise SourceError(cell.span, "a likelihood is a number, 0 or more")
        given[state] = context.number(cell)
    return tuple(given.get(state, Fraction(0)) for state in range(len(mention.variable.states)))


def _vector(series: syntax.Series, context: Context) -> Reading:
    variable = context.declared(series.reference)
    values = [_reading(each, context) for each in series.observations if isinstance(each, syntax.Name)]
    if not len(values) == len(series.observations) == (variable.dimensions or 1):
        raise SourceError(series.span, f"a reading of '{variable.name}' is a list of {variable.dimensions} numbers")
    return Vector(tuple(values)) if variable.dimensions else values[0]


def _reading(value: syntax.Name, context: Context) -> float:
    try:
        reading = float(value.text)
    except ValueError:
        return context.real(syntax.Reference(value.span, value))
    if not math.isfinite(reading):
        raise SourceError(value.span, "a reading is a finite number")
    return reading
