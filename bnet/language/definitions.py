"""Expressions that define a variable: that of a `let` statement, or one that stands for an event in a query."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from bnet.cpds.deterministic import DeterministicCPD
from bnet.diagnostics import SourceError, Span
from bnet.expressions.tree import And, Comparison, Event, Expression, Quantity
from bnet.expressions.value_tables import TooManyValues, Undefined
from bnet.language import syntax
from bnet.language.context import Context, Mention
from bnet.language.formulas import ExpressionReader
from bnet.model.texts import membership_text
from bnet.notation import listing


class Definition(NamedTuple):
    """The parents and the CPD of a `let` statement."""

    parents: Sequence[Mention]
    cpd: DeterministicCPD


def read_definition(written: syntax.Expression, context: Context) -> Definition:
    """Return what an expression defines. It must have a value for all states of its variables."""
    reader = ExpressionReader(context)
    definition = _definition(reader.expression(written), reader)
    _require_defined(definition, written.span)
    return definition


def read_events(conditions: Sequence[syntax.Condition], context: Context) -> tuple[Event, ...]:
    """Return the events of a list in a query. Each must be true or false for all states of its variables."""
    reader = ExpressionReader(context)
    events = reader.operands(conditions)
    for event in And(events).conjuncts():
        if has_numbers(event):
            _require_defined(_definition(event, reader), conditions[0].span.through(conditions[-1].span))
    return events


def has_numbers(expression: Expression) -> bool:
    """Return whether an expression is more than logic on the states of variables."""
    return isinstance(expression, Quantity | Comparison) or any(map(has_numbers, expression.children))


@contextmanager
def within_limits(span: Span) -> Iterator[None]:
    """Report at this place an expression that takes too many values."""
    try:
        yield
    except TooManyValues as error:
        raise SourceError(span, str(error)) from None


def where(parents: Sequence[Mention], states: Sequence[int]) -> str:
    """Return the end of a message about one configuration of some parents."""
    pairs = zip(parents, states, strict=True)
    texts = [membership_text(parent.variable, parent.text, frozenset({int(state)})) for parent, state in pairs]
    return f", where {listing(texts, 12)}" if texts else ""


def _definition(expression: Expression, reader: ExpressionReader) -> Definition:
    parents = [reader.mentions[name] for name in expression.variables]
    return Definition(parents, DeterministicCPD(tuple(len(parent.variable.states) for parent in parents), expression))


def _require_defined(definition: Definition, span: Span) -> None:
    parents, cpd = definition
    if not has_numbers(cpd.expression):
        return
    with within_limits(span):
        decomposition = cpd.decomposition
    for code, value in enumerate(decomposition.values):
        if not isinstance(value, Undefined):
            continue
        if (states := decomposition.example(code)) is not None:
            raise SourceError(value.span or span, value.message + where(parents, states))
        raise SourceError(value.span or span, f"this may fail by {value.message}; name its repeated parts with 'let'")
