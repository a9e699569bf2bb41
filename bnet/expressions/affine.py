"""Expressions in floats, for many cases at once, as affine functions of the continuous variables that are not known."""

from collections.abc import Callable, Mapping, Sequence
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from bnet.arrays import Array
from bnet.expressions.arithmetic import RELATIONS
from bnet.expressions.evaluation import evaluate
from bnet.expressions.rounding import are_tied, nearest_decimals
from bnet.expressions.tree import (
    And,
    Comparison,
    Conditional,
    Constant,
    Event,
    Indicator,
    InStates,
    Not,
    Or,
    Quantity,
    RealValue,
    ValueOf,
    Xor,
)
from bnet.notation import as_float

# For each variable that is known, its state or its number in each case.
Values = Mapping[str, Array]
# A sum that is under this share of a term has lost digits.
_CANCELLATION = 1 / 16


class NotLinear(Exception):
    """An expression is not linear in its unknown variables, or a distribution is not normal."""


class Affine(NamedTuple):
    """`constant`, plus each unknown variable times its coefficient. Each array has the shape (cases,)."""

    constant: Array
    coefficients: dict[str, Array]

    @property
    def known(self) -> Array:
        """The value in each case. Raise `NotLinear` if it depends on an unknown variable."""
        if self.has_unknowns:
            raise NotLinear
        return self.constant

    @property
    def has_unknowns(self) -> bool:
        return any(coefficient.any() for coefficient in self.coefficients.values())

    def mapped(self, function: Callable[[Array], Array]) -> "Affine":
        """Return it with a linear function applied to each of its arrays."""
        return Affine(function(self.constant), {name: function(each) for name, each in self.coefficients.items()})


def affine(quantity: Quantity, values: Values, count: int) -> Affine:
    """Return a quantity in `count` cases, or raise `NotLinear`. Where it is undefined, raise a `SourceError`."""

    def of_leaf(leaf: Constant | ValueOf | RealValue | Indicator | Conditional) -> Affine:
        match leaf:
            case Constant():
                return Affine(np.full(count, as_float(leaf.value)), {})
            case ValueOf():
                return Affine(np.array([as_float(value) for value in leaf.values])[values[leaf.variable]], {})
            case RealValue() if leaf.variable in values:
                return Affine(values[leaf.variable], {})
            case RealValue():
                return Affine(np.zeros(count), {leaf.variable: np.ones(count)})
            case Indicator():
                return Affine(truths(leaf.event, values, count).astype(float), {})
            case Conditional():
                return _choice(leaf, values, count)

    with np.errstate(all="ignore"):
        return evaluate(quantity, of_leaf, _combined, _applied)


def floats(quantity: Quantity, values: Values, count: int) -> Array:
    """Return the value of a quantity in each case. One that is too large for a float is infinite."""
    return affine(quantity, values, count).known


def truths(event: Event, values: Values, count: int) -> Array:
    """Return whether an event holds in each case. `and` and `or` stop at the first operand that settles a case."""
    match event:
        case InStates():
            return np.isin(values[event.variable], list(event.states))
        case Not():
            return ~truths(event.operand, values, count)
        case And() | Or():
            unsettled = isinstance(event, And)
            results = np.full(count, unsettled)
            for operand in event.operands:
                cases = np.flatnonzero(results == unsettled)
                results[cases] = truths(operand, in_cases(values, operand.variables, cases), len(cases))
            return results
        case Xor():
            return np.asarray(np.logical_xor.reduce([truths(operand, values, count) for operand in event.operands]))
        case _:
            assert isinstance(event, Comparison)
            left, right = floats(event.left, values, count), floats(event.right, values, count)
            return np.asarray(RELATIONS[event.relation](np.where(are_tied(left, right), right, left), right))


def in_cases(values: Values, names: Sequence[str], cases: Array) -> Values:
    """Return the values of those of the named variables that are known, in some of the cases."""
    return {name: values[name][cases] for name in names if name in values}


def log_logistic(log_odds: Array) -> Array:
    """Return the logarithm of the logistic function, which neither overflows nor rounds to 0."""
    return np.asarray(-np.logaddexp(0, -log_odds))


def _choice(choice: Conditional, values: Values, count: int) -> Affine:
    holds = truths(choice.condition, values, count)
    result = Affine(np.zeros(count), {})
    for branch, is_taken in (choice.if_true, holds), (choice.if_false, ~holds):
        cases = np.flatnonzero(is_taken)
        part = affine(branch, in_cases(values, branch.variables, cases), len(cases))
        result.constant[cases] = part.constant
        for name, coefficient in part.coefficients.items():
            result.coefficients.setdefault(name, np.zeros(count))[cases] = coefficient
    return result


def _combined(left: Affine, symbol: str, right: Affine) -> Affine:
    match symbol:
        case "+":
            result = _sum(left, right)
        case "-":
            result = _sum(left, right.mapped(np.negative))
        case "*":
            varying, factor = (right, left.known) if right.has_unknowns else (left, right.known)
            result = varying.mapped(lambda each: each * factor)
        case "/":
            divisor = right.known
            if not divisor.all():
                raise ArithmeticError("division by zero")
            result = left.mapped(lambda each: each / divisor)
        case _:
            result = _power(left, right.known)
    if np.isnan(result.constant).any():
        raise ArithmeticError("a part of this is too large for floats")
    return result


def _sum(left: Affine, right: Affine) -> Affine:
    """Add two results. The coefficients of the left one are reused, so that a long sum takes linear time."""
    coefficients = left.coefficients
    for name, coefficient in right.coefficients.items():
        coefficients[name] = _added(coefficients[name], coefficient) if name in coefficients else coefficient
    return Affine(_added(left.constant, right.constant), coefficients)


def _added(left: Array, right: Array) -> Array:
    """Return a sum, without the rounding errors that show where its terms cancel."""
    total = left + right
    cancelled = np.flatnonzero(abs(total) < abs(left) * _CANCELLATION)
    if len(cancelled):
        total[cancelled] = nearest_decimals(total[cancelled], abs(left[cancelled]))
    return np.asarray(total)


def _power(base: Affine, exponent: Array) -> Affine:
    if (exponent == 1).all():
        return base
    numbers = base.known
    _require(numbers, (numbers >= 0) | (exponent == np.floor(exponent)), "has no power that is not whole")
    _require(numbers, (numbers != 0) | (exponent >= 0), "has no negative power")
    return Affine(numbers**exponent, {})


_OF_ONE_ARRAY: Mapping[str, Callable[[Array], Any]] = {
    "exp": np.exp,
    "log": np.log,
    "sqrt": np.sqrt,
    "abs": np.abs,
    "floor": np.floor,
    "logistic": lambda log_odds: np.exp(log_logistic(log_odds)),
}


def _applied(name: str, arguments: Sequence[Affine]) -> Affine:
    if name in ("sum", "count"):
        return reduce(_sum, arguments)
    numbers = [argument.known for argument in arguments]
    if name in ("min", "max"):
        return Affine(reduce(np.minimum if name == "min" else np.maximum, numbers), {})
    (number,) = numbers
    if name == "log":
        _require(number, number > 0, "has no logarithm")
    elif name == "sqrt":
        _require(number, number >= 0, "has no square root")
    return Affine(_OF_ONE_ARRAY[name](number), {})


def _require(numbers: Array, is_valid: Array, complaint: str) -> None:
    if not is_valid.all():
        raise ArithmeticError(f"{numbers[~is_valid][0]:.4g} {complaint}")
