"""Reading `expect` lines. `analysis/expectations.py` finds whether they hold."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction

from bnet.diagnostics import SourceError, Span
from bnet.expressions.tree import Quantity
from bnet.language import syntax
from bnet.language.context import Context
from bnet.language.literals import state_of, written_decimal
from bnet.language.queries import QueryReader
from bnet.model.evidence import Evidence
from bnet.model.queries import Each, Independent, MapQuery, Posterior, Query
from bnet.notation import counted


@dataclass(frozen=True)
class Expectation:
    """A query, and what its answer should be."""

    span: Span
    query: Query
    relation: str = "="
    # For a probability or a distribution: one for each number of the answer and, for `~`, how far it may be off.
    numbers: Sequence[Quantity] = ()
    tolerances: Sequence[Fraction] = ()
    # For `map`, `mpe` and `ml`: the position of each target's state.
    states: Sequence[int] = ()
    # For `independent`: whether it should not hold.
    is_negated: bool = False


def read_expectation(expect: syntax.Expect, context: Context) -> Expectation:
    """Return an `expect` line with its names checked, and with as many values as its query's answer has."""
    reader = QueryReader(context, Evidence())
    query = reader.query(expect.query)
    if isinstance(query, Independent):
        if expect.relation:
            raise SourceError(expect.relation.span, "write 'expect independent(...)' or 'expect not independent(...)'")
        return Expectation(expect.span, query, is_negated=expect.is_negated)
    if expect.is_negated or expect.relation is None or expect.expected is None:
        raise SourceError(expect.span, "an expectation compares, as in 'expect P(A) ~ 0.25'; use =, ~, < or >")

    relation = expect.relation.text
    targets = query.targets if isinstance(query, Posterior | MapQuery) else ()
    variables = [context.single(name).variable for name in targets]
    if isinstance(query, MapQuery):
        cells = _cells(expect.expected, len(targets))
        if relation != "=":
            raise SourceError(expect.relation.span, "states are compared with '='")
        states = [state_of(variable, _as_name(cell)) for variable, cell in zip(variables, cells, strict=True)]
        return Expectation(expect.span, query, states=states)
    if not all(variable.is_discrete for variable in variables):
        advice = "compare a number, such as E(...), sd(...) or the probability of a range"
        raise SourceError(expect.query.span, f"a density has no list of probabilities; {advice}")
    count = math.prod(len(variable.states) for variable in variables)
    if isinstance(query, Each):
        if not isinstance(query.cases[0][1], Quantity):
            raise SourceError(expect.query.span, "with 'each', an expectation is of one number for each state")
        count = len(query.cases)
    cells = _cells(expect.expected, count)
    expressions = [_as_expression(cell) for cell in cells]
    tolerances = [_tolerance(expression) for expression in expressions] if relation == "~" else []
    numbers = [reader.quantity(expression) for expression in expressions]
    return Expectation(expect.span, query, relation, numbers, tolerances)


def _cells(expected: syntax.Expression | syntax.Listed, count: int) -> Sequence[syntax.Cell]:
    cells = expected.cells if isinstance(expected, syntax.Listed) else [expected]
    if len(cells) != count:
        raise SourceError(expected.span, f"the answer has {counted(count, 'value')}, but this has {len(cells)}")
    return cells


def _as_name(cell: syntax.Cell) -> syntax.Name:
    """Return a state, which the grammar has read as a constant or as a number."""
    return cell.name if isinstance(cell, syntax.Reference) else syntax.Name(cell.span, cell.span.text)


def _as_expression(cell: syntax.Cell) -> syntax.Expression:
    if isinstance(cell, syntax.Keyword):
        raise SourceError(cell.span, "write the number here")
    return cell


def _tolerance(expected: syntax.Expression) -> Fraction:
    """Return half a unit of the last digit written."""
    match expected:
        case syntax.Number():
            last = expected
        case syntax.Operations(first=syntax.Number(), rest=[("-" | "+", syntax.Number() as second)]):
            last = second
        case _:
            message = "'~' goes by the digits written, so it takes a decimal such as 0.284 or 1 - 8.8e-19"
            raise SourceError(expected.span, message)
    return Fraction(10) ** int(written_decimal(last).as_tuple().exponent) / 2
