"""The value of an expression in one case, straight from its definition. `divorcing.py` evaluates all cases at once."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from fractions import Fraction
from typing import Any, TypeVar

from bnet.diagnostics import SourceError, Span
from bnet.expressions import functions
from bnet.expressions.arithmetic import calculate_within_limit, compare
from bnet.expressions.tree import (
    And,
    Arithmetic,
    Comparison,
    Conditional,
    Constant,
    Event,
    Function,
    Indicator,
    InStates,
    Not,
    Or,
    Quantity,
    ValueOf,
    Xor,
)

_Value = TypeVar("_Value")


def evaluate(
    quantity: Quantity,
    value_of_leaf: Callable[[Any], _Value],
    combine: Callable[[_Value, str, _Value], _Value],
    apply: Callable[[str, Sequence[_Value]], _Value],
) -> _Value:
    """Return the value of arithmetic and functions, in whatever kind of number the three callbacks work on.

    `combine` takes two values and the operator between them, and `apply` a function's name and its arguments. An
    `ArithmeticError` from either becomes a `SourceError` at its place. Any other node counts as a leaf.
    """

    def value_of(node: Quantity) -> _Value:
        match node:
            case Arithmetic():
                value = value_of(node.first)
                with _located(node.span):
                    for symbol, operand in node.operations:
                        value = combine(value, symbol, value_of(operand))
                return value
            case Function():
                with _located(node.span):
                    return apply(node.name, [value_of(argument) for argument in node.arguments])
            case _:
                return value_of_leaf(node)

    return value_of(quantity)


def value_at(quantity: Quantity, states: Mapping[str, int]) -> Fraction:
    """Return the value of a quantity when its variables are in these states."""

    def value_of_leaf(leaf: Constant | ValueOf | Indicator | Conditional) -> Fraction:
        match leaf:
            case Constant():
                return leaf.value
            case ValueOf():
                return leaf.values[states[leaf.variable]]
            case Indicator():
                return Fraction(1 if holds(leaf.event, states) else 0)
            case Conditional():
                return value_at(leaf.if_true if holds(leaf.condition, states) else leaf.if_false, states)

    return evaluate(quantity, value_of_leaf, calculate_within_limit, functions.apply)


def holds(event: Event, states: Mapping[str, int]) -> bool:
    """Return whether an event holds in these states. `and` and `or` stop at the first operand that settles them."""
    match event:
        case InStates():
            return states[event.variable] in event.states
        case Not():
            return not holds(event.operand, states)
        case And():
            return all(holds(operand, states) for operand in event.operands)
        case Or():
            return any(holds(operand, states) for operand in event.operands)
        case Xor():
            return [holds(operand, states) for operand in event.operands].count(True) % 2 == 1
        case _:
            assert isinstance(event, Comparison)
            return compare(value_at(event.left, states), event.relation, value_at(event.right, states))


@contextmanager
def _located(span: Span) -> Iterator[None]:
    try:
        yield
    except ArithmeticError as error:
        raise SourceError(span, str(error)) from None
