"""The one walk over an expression tree, and its uses for constants and events."""

import operator
from collections.abc import Callable, Mapping
from fractions import Fraction
from typing import Any, TypeVar

import numpy as np

from bnet.arrays import Array
from bnet.diagnostics import SourceError
from bnet.expressions.arithmetic import MAX_DIGITS, calculate, digit_count, too_long
from bnet.expressions.tree import And, Arithmetic, Constant, Event, Expression, InStates, Not, Or, Quantity

_Value = TypeVar("_Value")

# They serve single truth values and arrays of them alike.
CONNECTIVES: Mapping[str, Callable[[Any, Any], Any]] = {"and": operator.and_, "or": operator.or_}


def evaluate(
    expression: Expression,
    value_of_leaf: Callable[[Any], _Value],
    combine: Callable[[_Value, str, _Value], _Value],
    negate: Callable[[Any], Any] = operator.not_,
) -> _Value:
    """Return the value of an expression, in whatever kind of value the three functions work on.

    `combine` takes two values and the operator between them, such as "+" or "and". An `ArithmeticError` from it
    becomes a `SourceError` at the place of that arithmetic.
    """

    def value_of(node: Expression) -> _Value:
        match node:
            case Not():
                negated: _Value = negate(value_of(node.operand))
                return negated
            case And() | Or():
                connective = "and" if isinstance(node, And) else "or"
                value = value_of(node.operands[0])
                for event in node.operands[1:]:
                    value = combine(value, connective, value_of(event))
                return value
            case Arithmetic():
                value = value_of(node.first)
                for symbol, operand in node.operations:
                    try:
                        value = combine(value, symbol, value_of(operand))
                    except ArithmeticError as error:
                        raise SourceError(node.span, str(error)) from None
                return value
            case _:
                return value_of_leaf(node)

    return value_of(expression)


def constant_value(quantity: Quantity) -> Fraction:
    """Return the exact value of a quantity whose leaves are all constants."""

    def value_of_leaf(constant: Constant) -> Fraction:
        return constant.value

    return evaluate(quantity, value_of_leaf, _calculate_within_limit)


def holds(event: Event, states: Mapping[str, int]) -> bool:
    """Return whether an event holds when its variables are in these states."""

    def value_of_leaf(test: InStates) -> bool:
        return states[test.variable] in test.states

    return evaluate(event, value_of_leaf, _connect)


def holds_in_cases(event: Event, states: Mapping[str, Array]) -> Array:
    """Return whether an event holds in each case. Each variable has an array of states, of shape (cases,)."""

    def value_of_leaf(test: InStates) -> Array:
        return np.isin(states[test.variable], list(test.states))

    return evaluate(event, value_of_leaf, _connect, np.logical_not)


def _connect(left: _Value, connective: str, right: _Value) -> _Value:
    truth: _Value = CONNECTIVES[connective](left, right)
    return truth


def _calculate_within_limit(left: Fraction, symbol: str, right: Fraction) -> Fraction:
    value = calculate(left, symbol, right)
    if digit_count(value) > MAX_DIGITS:
        raise too_long()
    return value
