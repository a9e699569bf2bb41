"""From an expression to a `Decomposition`, by parent divorcing (Olesen et al., 1989).

Each operator becomes a table over two variables, so that the cost is polynomial in the length of the expression.
"""

import operator
from collections.abc import Callable, Hashable, Mapping, Sequence
from fractions import Fraction
from functools import lru_cache, partial, reduce
from typing import Any, NamedTuple

import numpy as np

from bnet.diagnostics import Span
from bnet.expressions import functions
from bnet.expressions.decomposition import Decomposition, Step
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
    Quantity,
    ValueOf,
    Xor,
)
from bnet.expressions.value_tables import TRUTH_VALUES, TooManyValues, ValueTable, combined

# The most entries that the distinct tables of one expression can have together.
MAX_ENTRIES = 50_000_000
# What working out one value in fractions counts for among those.
_ENTRIES_PER_VALUE = 50
# A variable with more states than this enters a table through a smaller variable, if it takes fewer values there.
_MOST_STATES_USED_DIRECTLY = 16
_CONNECTIVES: Mapping[type, str] = {And: "and", Or: "or", Xor: "xor"}
_ZERO = Constant(Fraction(0))


class _Part(NamedTuple):
    """The values of a part of an expression, with an axis for each variable in the scope."""

    scope: tuple[int, ...]
    table: ValueTable


def decompose(expression: Expression, sizes: Mapping[str, int]) -> Decomposition:
    """Return an expression as a function of the variables with these sizes, in their order. Raise `TooManyValues`."""
    divorcing = _Divorcing(sizes)
    return divorcing.finished(divorcing.part(expression))


def decompose_together(quantities: Sequence[Quantity], sizes: Mapping[str, int]) -> Decomposition:
    """Return the function whose values are tuples, with a number for each of the quantities."""
    divorcing = _Divorcing(sizes)
    nothing = _Part((), ValueTable(np.array(0), [()]))
    return divorcing.finished(divorcing.chain(",", [nothing, *map(divorcing.part, quantities)]))


class _Divorcing:
    """A part stays a table over its variables until it meets others, and only then becomes a step.

    A part that is written twice is one variable, and parts that differ only in their variables share their table.
    """

    def __init__(self, sizes: Mapping[str, int]) -> None:
        self._numbers = {name: number for number, name in enumerate(sizes)}
        self._sizes = tuple(sizes.values())
        self._steps: list[Step] = []
        self._variables: dict[_Part, _Part] = {}
        self._tables: dict[Hashable, ValueTable] = {}
        self._entries = 0

    def finished(self, part: _Part) -> Decomposition:
        last = Step(part.scope, part.table.codes, len(part.table.values))
        return Decomposition(self._sizes, [*self._steps, last], part.table.values)

    def part(self, node: Expression) -> _Part:
        match node:
            case InStates():
                variable = self._numbers[node.variable]
                size = self._sizes[variable]
                return _Part((variable,), self._table((node.states, size), partial(_membership, node.states, size)))
            case ValueOf():
                return _Part((self._numbers[node.variable],), self._table(id(node.values), partial(_of_states, node)))
            case Constant():
                key = (type(node.value), node.value)
                return _Part((), self._table(key, lambda: ValueTable(np.array(0), [node.value])))
            case Not():
                return self._mapped(operator.not_, self.part(node.operand))
            case Indicator():
                return self._mapped(Fraction, self.part(node.event))
            case And() | Or() | Xor():
                return self.chain(_CONNECTIVES[type(node)], [self.part(operand) for operand in node.operands])
            case Comparison():
                return self._combined(self.part(node.left), node.relation, self.part(node.right))
            case Conditional():
                chosen = self._combined(self.part(node.condition), "then", self.part(node.if_true))
                return self._combined(chosen, "else", self.part(node.if_false))
            case Arithmetic():
                return self._arithmetic(node)
            case _:
                assert isinstance(node, Function)
                return self._function(node)

    def chain(self, symbol: str, parts: Sequence[_Part]) -> _Part:
        """Combine parts from left to right."""
        return reduce(lambda left, right: self._combined(left, symbol, right), parts)

    def _function(self, node: Function) -> _Part:
        arguments = [self.part(argument) for argument in node.arguments]
        if node.name in functions.OF_ONE_NUMBER:
            return self._mapped(functions.OF_ONE_NUMBER[node.name], arguments[0], node.span)
        if node.name in ("min", "max"):
            return self.chain(node.name, arguments)
        return self._sum(arguments, node.span)

    def _arithmetic(self, node: Arithmetic) -> _Part:
        first = self.part(node.first)
        if all(symbol in "+-" for symbol, _ in node.operations):
            terms = [first]
            for symbol, operand in node.operations:
                term = self.part(operand)
                terms.append(term if symbol == "+" else self._combined(self.part(_ZERO), "-", term))
            return self._sum(terms, node.span)
        result = first
        for symbol, operand in node.operations:
            result = self._combined(result, symbol, self.part(operand), node.span)
        return result

    def _sum(self, terms: Sequence[_Part], span: Span) -> _Part:
        """Add terms as a balanced tree, which has few large tables, and few distinct ones if the terms are alike."""
        if len(terms) == 1:
            return terms[0]
        middle = (len(terms) + 1) // 2
        return self._combined(self._sum(terms[:middle], span), "+", self._sum(terms[middle:], span), span)

    def _mapped(self, function: Callable[[Any], Hashable], part: _Part, span: Span | None = None) -> _Part:
        return _Part(part.scope, self._table((function, part.table, span), partial(part.table.mapped, function, span)))

    def _combined(self, left: _Part, symbol: str, right: _Part, span: Span | None = None) -> _Part:
        if not (set(left.scope) <= set(right.scope) or set(right.scope) <= set(left.scope)):
            left, right = self._as_variable(left), self._as_variable(right)
        scope = tuple(dict.fromkeys(left.scope + right.scope))
        # A failure is reported at the place of its own operator.
        place = span if symbol in ("/", "^") else None
        operation = (left.table, symbol, right.table, tuple(map(scope.index, right.scope)), place)
        is_small_gate = symbol in _CONNECTIVES.values() and _is_small_event(left.table) and _is_small_event(right.table)
        return _Part(scope, self._table(operation, partial(_gate if is_small_gate else _operate, *operation)))

    def _as_variable(self, part: _Part) -> _Part:
        """Return the same values over one variable, which is that of a new step unless the part has a suitable one."""
        codes, size = part.table.codes, len(part.table.values)
        if codes.ndim == 1 and len(codes) <= max(size, _MOST_STATES_USED_DIRECTLY):
            return part
        if part not in self._variables:
            self._variables[part] = _Part((len(self._sizes) + len(self._steps),), self._identity(part.table))
            self._steps.append(Step(part.scope, codes, size, part.table.values))
        return self._variables[part]

    def _identity(self, table: ValueTable) -> ValueTable:
        """Return the table of a variable with a state for each value. It is shared, so a long chain repeats itself."""
        values = tuple(table.values)
        if values[0] is True and values == TRUTH_VALUES:
            return _membership(frozenset({0}), 2)
        # True equals 1, and an inexact number its fraction, so the key has their types too.
        key = (tuple(map(type, values)), values)
        return self._table(key, lambda: ValueTable(np.arange(len(values), dtype=np.int32), values))

    def _table(self, key: Hashable, make: Callable[[], ValueTable]) -> ValueTable:
        if key not in self._tables:
            self._tables[key] = make()
            self._entries += self._tables[key].codes.size + _ENTRIES_PER_VALUE * len(self._tables[key].values)
            if self._entries > MAX_ENTRIES:
                raise TooManyValues(f"this takes too many values: its tables pass the limit of {MAX_ENTRIES:,} entries")
        return self._tables[key]


def _operate(
    left: ValueTable, symbol: str, right: ValueTable, right_axes: Sequence[int], span: Span | None
) -> ValueTable:
    """Return the table of an operator. The left operand has its first axes, and the right one those that are given."""
    count = max(left.codes.ndim, max(right_axes, default=-1) + 1)
    return combined(_aligned(left, range(left.codes.ndim), count), symbol, _aligned(right, right_axes, count), span)


# A fault tree has thousands of gates, which all share a few tables.
_gate = lru_cache(1024)(_operate)


def _is_small_event(table: ValueTable) -> bool:
    return table.codes.size <= _MOST_STATES_USED_DIRECTLY and table.values == TRUTH_VALUES


@lru_cache(64)
def _membership(states: frozenset[int], size: int) -> ValueTable:
    codes = np.ones(size, np.int32)
    codes[list(states)] = 0
    return ValueTable(codes, TRUTH_VALUES)


def _of_states(node: ValueOf) -> ValueTable:
    positions = np.arange(len(node.values), dtype=np.int32)
    is_ascending = all(map(operator.lt, node.values, node.values[1:]))
    return ValueTable(positions, node.values) if is_ascending else ValueTable.of(node.values, positions)


def _aligned(table: ValueTable, axes: Sequence[int], count: int) -> ValueTable:
    """Return a table whose axes have moved to these positions among `count`, with a length of 1 at the others."""
    padded = table.codes.reshape(table.codes.shape + (1,) * (count - len(axes)))
    return ValueTable(np.moveaxis(padded, range(len(axes)), axes), table.values)
