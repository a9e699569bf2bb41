"""The values that an expression takes in many cases, and the operators on them.

Each distinct value is worked out once, however many cases have it.
"""

import math
import operator
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import partial
from typing import Any

import numpy as np

from bnet.arrays import Array
from bnet.diagnostics import Span
from bnet.expressions.arithmetic import OPERATIONS, RELATIONS, ascending, calculate_within_limit, compare, is_inexact
from bnet.variables import MAX_STATES

# The most pairs of values that one operator can combine: in NumPy's integers, and one by one in fractions.
MAX_PAIRS = 30_000_000
MAX_PAIRS_OF_FRACTIONS = 1_000_000
TRUTH_VALUES = (True, False)

_FEWEST_PAIRS_FOR_NUMPY = 64
# The product of two integers that are below this fits in 64 bits.
_LARGEST_INTEGER = 2**31
_ON_INTEGERS: dict[str, Callable[[Array, Array], Array]] = {
    **{symbol: OPERATIONS[symbol] for symbol in "+-*"},
    **RELATIONS,
    "min": np.minimum,
    "max": np.maximum,
}


class TooManyValues(Exception):
    """An expression, or a part of one, is past a limit. The message says which."""


@dataclass(frozen=True)
class Undefined:
    """The value of a case in which arithmetic fails. It is an error only if it reaches the end of the expression."""

    span: Span | None
    message: str


@dataclass(frozen=True, eq=False)
class ValueTable:
    """`codes` has an axis for each of some variables, and holds positions in `values`.

    The values are distinct. Numbers are in ascending order, and those of an event begin with `TRUTH_VALUES`.
    """

    codes: Array
    values: Sequence[Any]

    @classmethod
    def of(cls, results: Sequence[Hashable], positions: Array) -> "ValueTable":
        """Return the table whose entries are `results[positions]`."""
        # An approximation that equals an exact number keeps its mark, by coming first.
        distinct = dict.fromkeys([*filter(is_inexact, results), *results])
        _require_few(len(distinct))
        undefined = [value for value in distinct if isinstance(value, Undefined)]
        defined: Sequence[Any] = [value for value in distinct if not isinstance(value, Undefined)]
        if defined and isinstance(defined[0], bool):
            defined = TRUTH_VALUES
        elif all(isinstance(value, Fraction) for value in defined):
            defined = ascending(defined)
        values = (*defined, *undefined)
        code_of = {value: code for code, value in enumerate(values)}
        return cls(np.asarray(np.array([code_of[result] for result in results], np.int32)[positions]), values)

    def mapped(self, function: Callable[[Any], Hashable], span: Span | None = None) -> "ValueTable":
        """Return the table of a function of each value."""
        return ValueTable.of([_attempt(function, span, value) for value in self.values], self.codes)


def combined(left: ValueTable, symbol: str, right: ValueTable, span: Span | None) -> ValueTable:
    """Return the table of a binary operator. The codes of the two tables broadcast against each other."""
    count = math.prod(np.broadcast_shapes(left.codes.shape, right.codes.shape))
    if count > MAX_PAIRS:
        raise _too_many_pairs(count, MAX_PAIRS)
    if count >= _FEWEST_PAIRS_FOR_NUMPY and (table := _in_integers(left, symbol, right)):
        return table
    pairs, positions = _distinct(left.codes.astype(np.int64) * len(right.values) + right.codes)
    if len(pairs) > MAX_PAIRS_OF_FRACTIONS:
        raise _too_many_pairs(len(pairs), MAX_PAIRS_OF_FRACTIONS)
    results: list[Hashable] = []
    distinct: set[Hashable] = set()
    for pair in pairs.tolist():
        first, second = divmod(pair, len(right.values))
        results.append(_result(left.values[first], symbol, right.values[second], span))
        distinct.add(results[-1])
        _require_few(len(distinct))
    return ValueTable.of(results, positions)


def _result(left: Any, symbol: str, right: Any, span: Span | None) -> Any:
    """Return the result of an operator. Where the left operand settles it, the right one may be undefined.

    A conditional is `(C then A) else B`, in which `then` gives None where C is false. A comma adds to a tuple.
    """
    match symbol, left:
        case _, Undefined():
            return left
        case ("and", False) | ("or", True) | ("else", Fraction()):
            return left
        case "then", False:
            return None
        case "and" | "or" | "then" | "else", _:
            return right
    return _attempt(partial(_strict_result, left, symbol), span, right)


def _strict_result(left: Any, symbol: str, right: Any) -> Any:
    """Return the result of an operator that needs both its operands."""
    if symbol in RELATIONS:
        return compare(left, symbol, right)
    of_two: dict[str, Callable[[Any, Any], Any]] = {"xor": operator.ne, "min": min, "max": max}
    if symbol in of_two:
        return of_two[symbol](left, right)
    if symbol == ",":
        return *left, right
    return calculate_within_limit(left, symbol, right)


def _attempt(function: Callable[[Any], Hashable], span: Span | None, value: Any) -> Hashable:
    if isinstance(value, Undefined):
        return value
    try:
        return function(value)
    except ArithmeticError as error:
        return Undefined(span, str(error))


def _in_integers(left: ValueTable, symbol: str, right: ValueTable) -> ValueTable | None:
    """Return what `combined` does, if the values are small multiples of one fraction."""
    values = [*left.values, *right.values]
    if symbol not in _ON_INTEGERS or not all(isinstance(value, Fraction) for value in values) or is_inexact(*values):
        return None
    denominator = 1
    for each in {value.denominator for value in values}:
        denominator = math.lcm(denominator, each)
        if denominator >= _LARGEST_INTEGER:
            return None
    integers = [value.numerator * (denominator // value.denominator) for value in values]
    if max(map(abs, integers)) >= _LARGEST_INTEGER:
        return None
    of_left, of_right = np.split(np.array(integers, np.int64), [len(left.values)])
    results = _ON_INTEGERS[symbol](of_left[left.codes], of_right[right.codes])
    if symbol in RELATIONS:
        return ValueTable(np.where(results, np.int32(0), np.int32(1)), TRUTH_VALUES)
    numerators, codes = _distinct(results)
    _require_few(len(numerators))
    if symbol == "*":
        denominator **= 2
    return ValueTable(codes, [Fraction(numerator, denominator) for numerator in numerators.tolist()])


def _distinct(integers: Array) -> tuple[Array, Array]:
    """Return the distinct integers in ascending order, and the position of each entry among them."""
    lowest = integers.min()
    width = int(integers.max()) - int(lowest) + 1
    if width > 4 * integers.size:
        distinct, positions = np.unique(integers, return_inverse=True)
        return distinct, positions.astype(np.int32).reshape(integers.shape)
    # Close integers need no sorting.
    offsets = integers - lowest
    is_present = np.zeros(width, bool)
    is_present[offsets] = True
    return np.flatnonzero(is_present) + lowest, np.asarray((is_present.cumsum(dtype=np.int32) - 1)[offsets])


def _require_few(count: int) -> None:
    if count > MAX_STATES:
        raise TooManyValues(f"this takes too many different values; the limit is {MAX_STATES:,}")


def _too_many_pairs(count: int, limit: int) -> TooManyValues:
    return TooManyValues(
        f"this takes too many values: one step would combine {count:,} pairs of them, over the limit of {limit:,}"
    )
