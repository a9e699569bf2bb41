"""The payloads of numbers and expressions in format 2. An expression is its operator, followed by its operands."""

from collections.abc import Callable
from fractions import Fraction
from typing import Any

from bnet.diagnostics import Span
from bnet.errors import BnetError
from bnet.expressions.arithmetic import Inexact, is_inexact
from bnet.expressions.functions import FUNCTION_NAMES
from bnet.expressions.tree import (
    And,
    Arithmetic,
    Comparison,
    Conditional,
    Constant,
    Expression,
    Function,
    Indicator,
    InStates,
    Not,
    Or,
    RealValue,
    ValueOf,
    Xor,
)

_CONNECTIVES: dict[str, Any] = {"and": And, "or": Or, "xor": Xor}


def write_number(value: Fraction) -> Fraction | tuple[str, Fraction]:
    """Return an exact number itself, and an approximation with a mark."""
    return ("about", Fraction(value)) if is_inexact(value) else value


def read_number(payload: Fraction | tuple[str, Fraction]) -> Fraction:
    """Return the number that a payload describes."""
    return Inexact(payload[1]) if isinstance(payload, tuple) else payload


def write_expression(expression: Expression, place: Callable[[Span], Any]) -> tuple[Any, ...]:
    """Return the payload of an expression. `place` gives that of a place in the text."""
    # The members of a plate share one list of values, which a pickle then holds once.
    lists: dict[int, list[Any]] = {}

    def write(node: Expression) -> tuple[Any, ...]:
        operands = [write(child) for child in node.children]
        match node:
            case InStates():
                return "in", node.variable, sorted(node.states)
            case ValueOf():
                if id(node.values) not in lists:
                    lists[id(node.values)] = [write_number(value) for value in node.values]
                return "value", node.variable, lists[id(node.values)]
            case RealValue():
                return "real", node.variable
            case Constant():
                return "number", write_number(node.value)
            case Not() | And() | Or() | Xor() | Indicator() | Conditional():
                return type(node).__name__.lower(), *operands
            case Comparison():
                return "comparison", node.relation, *operands
            case Arithmetic():
                return "arithmetic", place(node.span), [symbol for symbol, _ in node.operations], *operands
            case Function():
                return "function", place(node.span), node.name, *operands
            case _:
                raise TypeError(f"cannot pickle an expression with {type(node).__name__}")

    return write(expression)


def read_expression(whole: tuple[Any, ...], span: Callable[[Any], Any]) -> Expression:
    """Return the expression that a payload describes. `span` reads a place in the text."""
    lists: dict[int, tuple[Fraction, ...]] = {}

    def read(payload: tuple[Any, ...]) -> Any:
        match payload:
            case "in", variable, states:
                return InStates(variable, frozenset(states))
            case "value", variable, values:
                if id(values) not in lists:
                    lists[id(values)] = tuple(map(read_number, values))
                return ValueOf(variable, lists[id(values)])
            case "real", variable:
                return RealValue(variable)
            case "number", value:
                return Constant(read_number(value))
            case "not", operand:
                return Not(read(operand))
            case "indicator", operand:
                return Indicator(read(operand))
            case "conditional", condition, if_true, if_false:
                return Conditional(read(condition), read(if_true), read(if_false))
            case connective, *operands if connective in _CONNECTIVES:
                return _CONNECTIVES[connective](tuple(map(read, operands)))
            case "comparison", relation, left, right:
                return Comparison(read(left), relation, read(right))
            case "arithmetic", place, symbols, first, *others:
                return Arithmetic(read(first), tuple(zip(symbols, map(read, others), strict=True)), span(place))
            case "function", place, name, *arguments:
                if name not in FUNCTION_NAMES:
                    raise too_new(name)
                return Function(name, tuple(map(read, arguments)), span(place))
            case _:
                raise too_new(payload[0])

    expression: Expression = read(whole)
    return expression


def too_new(word: str) -> BnetError:
    """Return the error for a pickle with something that this release does not know."""
    advice = "upgrade bnet, or first import the module that registers it"
    return BnetError(f"the model in this pickle uses '{word}', which this release of bnet does not have; {advice}")
