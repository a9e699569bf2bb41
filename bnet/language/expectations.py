"""`expect` lines: reading them, and finding whether they hold."""

import operator
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from math import prod

from bnet.diagnostics import SourceError, Span
from bnet.errors import BnetError
from bnet.inference import answers
from bnet.inference.engine import Engine
from bnet.inference.options import AUTO, Options
from bnet.inference.separation import open_path
from bnet.language import syntax
from bnet.language.context import Context, state_of, written_decimal
from bnet.language.queries import QueryReader
from bnet.model.evidence import Evidence
from bnet.model.queries import Independent, MapQuery, Posterior, Quantity, Query
from bnet.notation import as_fractions, counted, fraction_text, listing, number_text

_COMPARISONS = {"=": operator.eq, "<": operator.lt, ">": operator.gt, "<=": operator.le, ">=": operator.ge}
# Floats are trusted to tell two numbers apart only if they differ by this share of their size.
_FLOAT_DOUBT = Fraction(1, 10**11)


@dataclass(frozen=True)
class Expectation:
    """One expected value for each number of the answer; for `map`, a state's position for each variable."""

    span: Span
    question: Query
    relation: str
    expected: Sequence[Quantity]
    tolerances: Sequence[Fraction] = ()

    def failure(self, engine: Engine) -> str | None:
        """Why the line does not hold, or None if it does."""
        try:
            return self._failure(engine)
        except (BnetError, SourceError) as error:
            return str(error)

    def _failure(self, engine: Engine) -> str | None:
        question = self.question
        if isinstance(question, Independent):
            path = open_path(engine.model, question)
            if (path is None) == self.expected[0]:
                return None
            return f"this path is open: {path}" if path else "they are independent"
        if isinstance(question, MapQuery):
            states = answers.likeliest(engine, question, AUTO).states
            names = listing(engine.model.states(name)[state] for name, state in states.items())
            return None if list(states.values()) == list(self.expected) else f"the answer is {names}"
        exact = self.relation == "="
        values, bounds = self._numbers(engine, question, Options(exact=exact))
        is_close = any(abs(a - b) < _FLOAT_DOUBT * min(abs(a), abs(1 - a)) for a, b in zip(values, bounds, strict=True))
        if is_close and self.relation not in "=~":
            values, bounds = self._numbers(engine, question, Options(exact=True))
        if self.relation == "~":
            triples = zip(values, bounds, self.tolerances, strict=True)
            holds = all(
                abs(value - bound) <= tolerance * (1 + _FLOAT_DOUBT * 100) for value, bound, tolerance in triples
            )
        else:
            holds = all(map(_COMPARISONS[self.relation], values, bounds))
        return None if holds else "the answer is " + listing(_text(value, exact) for value in values)

    def _numbers(
        self, engine: Engine, question: Quantity | Posterior, options: Options
    ) -> tuple[list[Fraction], list[Fraction]]:
        bounds = [answers.quantity(engine, each, options) for each in self.expected]
        if isinstance(question, Posterior):
            return as_fractions(answers.posterior(engine, question, options).tolist()), bounds
        return [answers.quantity(engine, question, options)], bounds


def read_expectation(expect: syntax.Expect, context: Context) -> Expectation:
    reader = QueryReader(context, Evidence())
    question = reader.question(expect.query)
    if isinstance(question, Independent):
        if expect.relation:
            raise SourceError(expect.relation.span, "write 'expect independent(...)' or 'expect not independent(...)'")
        return Expectation(expect.span, question, "=", [Fraction(not expect.is_negated)])
    if expect.is_negated or expect.relation is None or expect.expected is None:
        raise SourceError(expect.span, "an expectation compares, as in 'expect P(A) ~ 0.25'; use =, ~, < or >")
    relation = expect.relation.text
    cells = expect.expected.cells if isinstance(expect.expected, syntax.Listed) else [expect.expected]
    targets = question.targets if isinstance(question, Posterior | MapQuery) else ()
    variables = [context.variables.get(name) or context.variables[name.partition("[")[0]] for name in targets]
    count = len(targets) if isinstance(question, MapQuery) else prod(len(each.states) for each in variables)
    if len(cells) != count:
        raise SourceError(expect.expected.span, f"the answer has {counted(count, 'value')}, but this has {len(cells)}")
    if isinstance(question, MapQuery):
        if relation != "=":
            raise SourceError(expect.relation.span, "states are compared with '='")
        names = [
            cell.name if isinstance(cell, syntax.Reference) else syntax.Name(cell.span, cell.span.text)
            for cell in cells
        ]
        return Expectation(expect.span, question, "=", [*map(Fraction, map(state_of, variables, names))])
    numbers = [_number(cell) for cell in cells]
    tolerances = [*map(_tolerance, numbers)] if relation == "~" else []
    return Expectation(expect.span, question, relation, [*map(reader.quantity, numbers)], tolerances)


def _number(cell: syntax.Cell) -> syntax.Expression:
    if isinstance(cell, syntax.Keyword):
        raise SourceError(cell.span, "write the number here")
    return cell


def _tolerance(expected: syntax.Expression) -> Fraction:
    """Half a unit of the last digit written."""
    match expected:
        case syntax.Operations(first=syntax.Number(), rest=[("-" | "+", syntax.Number() as last)]) | (
            syntax.Number() as last
        ):
            return Fraction(10) ** int(written_decimal(last).as_tuple().exponent) / 2
    raise SourceError(
        expected.span, "'~' goes by the digits written, so it takes a decimal such as 0.284 or 1 - 8.8e-19"
    )


def _text(value: Fraction, exact: bool) -> str:
    decimal = f"{float(value):.10g}" if 1e-300 < value < 0.9999 else number_text(value)
    is_short = 1 < value.denominator < 10**20
    return f"{fraction_text(value)} = {decimal}" if exact and is_short else decimal
