"""Rows whose coefficients are to be learned, such as `logistic(? + ? * Dose)`.

The argument is split into an offset and a predictor for each `?`, which are all known formulas in the parents.
"""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from fractions import Fraction
from itertools import compress
from typing import NamedTuple

import numpy as np

from bnet.arrays import Array, configuration_at
from bnet.cpds.categorical import CategoricalRows
from bnet.cpds.logistic import Blank, Curve, LogisticRows, Wording
from bnet.diagnostics import SourceError, Span
from bnet.expressions.arithmetic import exact_text
from bnet.expressions.divorcing import decompose
from bnet.expressions.tree import Arithmetic, Conditional, Constant, Quantity
from bnet.expressions.value_tables import Undefined
from bnet.language import syntax
from bnet.language.context import Context
from bnet.language.definitions import where, within_limits
from bnet.language.formulas import ExpressionReader, require_one_argument
from bnet.language.literals import names_in
from bnet.language.names import Mention
from bnet.notation import number_text, spell
from bnet.variables import MAX_STATES, Variable

# A formula can take no more values than this, and the fitted one must be read again from its file.
MAX_CONFIGURATIONS = MAX_STATES
MAX_COEFFICIENTS = 100

_LARGEST_TERM, _SMALLEST_TERM = Fraction(10**150), Fraction(1, 10**150)
_ZERO, _ONE = Constant(Fraction(0)), Constant(Fraction(1))
_EXAMPLE = "logistic(? + ? * Dose)"
_SIGN_AT_END = re.compile(r"[-+][^\S\n]*\Z")


class _Term(NamedTuple):
    """A `?`, and the known formula that it multiplies."""

    blank: Blank
    predictor: Quantity


class LinearForm(NamedTuple):
    """An expression as its offset plus the sum of its terms."""

    offset: Quantity
    terms: Sequence[_Term]

    @property
    def quantities(self) -> list[Quantity]:
        """The offset, and then the predictors."""
        return [self.offset, *(term.predictor for term in self.terms)]


def is_blank(node: syntax.Node) -> bool:
    """Return whether a node is just `?`."""
    return isinstance(node, syntax.Keyword) and node.text == "?"


def blanks_in(node: syntax.Node) -> Iterator[syntax.Keyword]:
    """Yield each `?` that stands for a number. One in a list of observations is a missing value."""
    if isinstance(node, syntax.Keyword) and node.text == "?":
        yield node
    elif not isinstance(node, syntax.Series | syntax.Number):
        for part in syntax.parts_of(node):
            yield from blanks_in(part)


def require_no_coefficients(cell: syntax.Cell) -> None:
    """Refuse a `?` inside a formula that is not the `logistic` of a whole row."""
    if not isinstance(cell, syntax.Keyword) and (blank := next(blanks_in(cell), None)):
        raise SourceError(
            blank.span,
            "this '?' cannot be learned; a '?' stands for a whole probability, "
            f"or for a coefficient in a row that is just a logistic, as in {_EXAMPLE}",
        )


class BlankReader:
    """Reads the formulas with `?` in one table, whose parents are the `columns`. `context` knows them as variables.

    Messages call such a formula the `subject`, and show the `example`.
    """

    def __init__(self, columns: Sequence[Mention], context: Context, subject: str, example: str) -> None:
        self._columns, self._context, self._subject, self._example = columns, context, subject, example
        self._axes = {column.text: axis for axis, column in enumerate(columns)}
        self._reader = ExpressionReader(context, parents=self._axes)

    def split(self, formula: syntax.Expression) -> LinearForm:
        """Return the linear form of a formula."""
        return self._split(formula, formula.span)

    def wording(self, row: syntax.Row, blanks: Sequence[Blank]) -> Wording:
        """Return how a row is written."""
        patterns = tuple(map(self._pattern_text, row.patterns))
        return Wording(patterns, row.entry.span, tuple(blanks), dict(self._meanings(row.entry)))

    def _split(self, node: syntax.Expression, term: Span) -> LinearForm:
        """Return the linear form of a part of the argument, which lies in the `term` of a sum."""
        if not any(blanks_in(node)):
            return LinearForm(self._reader.quantity(node), [])
        match node:
            case syntax.Keyword():
                return LinearForm(_ZERO, [_Term(Blank(node.span, "", term), _ONE)])
            case syntax.Operations(rest=[("+" | "-", _), *_]):
                return self._sum(node, term)
            case syntax.Operations(rest=[("*" | "/", _), *_]):
                return self._product(node, term)
            case syntax.Conditional() if not any(blanks_in(node.condition)):
                return self._choice(node)
            case _:
                raise self._not_linear(node)

    def _sum(self, node: syntax.Operations, term: Span) -> LinearForm:
        is_negation = node.first.span == node.span
        offsets, terms = [], []
        for position, (sign, operand) in enumerate([("+", node.first), *node.rest]):
            form = self._split(operand, term if is_negation else operand.span)
            offsets.append((sign, form.offset))
            for blank, predictor in form.terms:
                signed = _with_sign(blank, node.span, sign if is_negation else f"{sign} ")
                is_signed = position > 0 and blank.span.start == operand.span.start and not blank.sign
                terms.append(_Term(signed if is_signed else blank, Arithmetic(_ZERO, ((sign, predictor),), node.span)))
        return LinearForm(Arithmetic(_ZERO, tuple(offsets), node.span), terms)

    def _product(self, node: syntax.Operations, term: Span) -> LinearForm:
        factors = [("*", node.first), *node.rest]
        (sign, unknown), *others = [(sign, factor) for sign, factor in factors if any(blanks_in(factor))]
        if others or sign == "/":
            raise self._not_linear(others[0][1] if others else unknown)
        known = tuple((sign, self._reader.quantity(factor)) for sign, factor in factors if factor is not unknown)
        form = self._split(unknown, term)
        terms = [_Term(blank, Arithmetic(predictor, known, node.span)) for blank, predictor in form.terms]
        return LinearForm(Arithmetic(form.offset, known, node.span), terms)

    def _choice(self, node: syntax.Conditional) -> LinearForm:
        condition = self._reader.event(node.condition)
        if_true, if_false = (self._split(branch, branch.span) for branch in (node.if_true, node.if_false))
        terms = [_Term(blank, Conditional(condition, predictor, _ZERO)) for blank, predictor in if_true.terms]
        terms += [_Term(blank, Conditional(condition, _ZERO, predictor)) for blank, predictor in if_false.terms]
        return LinearForm(Conditional(condition, if_true.offset, if_false.offset), terms)

    def _not_linear(self, node: syntax.Expression) -> SourceError:
        return SourceError(
            next(blanks_in(node)).span,
            f"this '?' cannot be learned, since the {self._subject} is not linear in it; "
            f"each '?' is added, or multiplies a known formula, as in {self._example}",
        )

    def _pattern_text(self, pattern: syntax.Pattern) -> str:
        if isinstance(pattern, syntax.Label):
            return spell(pattern.text)
        if isinstance(pattern, syntax.Range):
            names = names_in(pattern, self._context.number)
            return f"{names[0].text}..{names[-1].text}"
        return "*" if isinstance(pattern, syntax.Keyword) else pattern.span.text

    def _meanings(self, entry: syntax.Entry) -> Iterator[tuple[Span, str | int]]:
        """Yield the place of each constant with its value, and of each single parent with its position."""
        context = self._context
        for reference in syntax.references_in(entry):
            if (value := context.constant(reference)) is not None:
                text = exact_text(value)
                yield reference.span, f"({text})" if value < 0 or "/" in text else text
            elif context.find(reference):
                axis = self._axes.get(context.mention(reference, whole_plates=True).text)
                if axis is not None:
                    yield reference.span, axis


class CurveReader(BlankReader):
    """Reads the logistic curves of one table."""

    def __init__(self, child: Variable, columns: Sequence[Mention], context: Context) -> None:
        super().__init__(columns, context, "logistic", _EXAMPLE)
        self._child = child
        self._sizes = [len(column.variable.states) for column in columns]

    def linear_form(self, row: syntax.Row) -> LinearForm | None:
        """Return the argument of a row that is a `logistic` with a `?`, or None for any other row."""
        call = row.entry.distribution if isinstance(row.entry, syntax.Weighed) else row.entry
        if not (isinstance(call, syntax.FunctionCall) and call.function == "logistic"):
            return None
        blanks = list(blanks_in(call))
        if not blanks:
            return None
        if call is not row.entry:
            raise SourceError(row.entry.span, "a logistic whose coefficients are learned cannot have a 'worth'")
        if self._child.true_position is None:
            message = f"a logistic can be learned only for a Boolean variable, and '{self._child.name}' is not one"
            is_binary = set(self._child.states) == {"0", "1"}
            advice = (
                "declare it without states, which also reads 0 and 1 in data" if is_binary else "write '?' for the row"
            )
            raise SourceError(call.span, f"{message}; {advice}")
        require_one_argument(call)
        if len(blanks) > MAX_COEFFICIENTS:
            message = f"this logistic has {len(blanks):,} coefficients to learn, over the limit of {MAX_COEFFICIENTS}"
            raise SourceError(call.span, message)
        if (count := math.prod(self._sizes)) > MAX_CONFIGURATIONS:
            raise SourceError(
                call.span,
                f"the parents of this logistic have {number_text(count)} combinations of states, and it can be learned "
                f"for {MAX_CONFIGURATIONS:,}; give it fewer parents, or name a predictor such as a count with 'let'",
            )
        return self.split(call.arguments[0])

    def curve(self, row: syntax.Row, form: LinearForm, configurations: Array) -> tuple[Curve, Array]:
        """Return the curve, with a row for each distinct value of its terms, and the row of each configuration."""
        states = configuration_at(configurations, self._sizes)
        columns, row_of = [], np.zeros(len(configurations), np.intp)
        for quantity in form.quantities:
            values, positions = self._values(quantity, states, len(configurations), row.entry.span)
            columns.append(values[positions])
            _, firsts, row_of = np.unique(row_of * len(values) + positions, return_index=True, return_inverse=True)
        offsets, *predictors = (column[firsts] for column in columns)
        wording = self.wording(row, [term.blank for term in form.terms])
        return Curve(np.column_stack(predictors), offsets, wording), row_of

    def _values(self, quantity: Quantity, states: Sequence[Array], count: int, span: Span) -> tuple[Array, Array]:
        """Return the distinct values in `count` cases, and the position of each case's. Each parent has `states`."""
        axes = sorted(self._axes[name] for name in quantity.variables)
        with within_limits(span):
            decomposition = decompose(quantity, {self._columns[axis].text: self._sizes[axis] for axis in axes})
        results = decomposition.run([states[axis] for axis in axes], count)
        codes, firsts, positions = np.unique(results, return_index=True, return_inverse=True)
        values = [decomposition.values[code] for code in codes.tolist()]
        for value, case in zip(values, firsts.tolist(), strict=True):
            if fault := _fault(value):
                circumstances = where([self._columns[axis] for axis in axes], [states[axis][case] for axis in axes])
                raise SourceError(fault.span or span, fault.message + circumstances)
        return np.array(values, float), positions


def with_curves(plain: CategoricalRows, curves: Sequence[tuple[Curve, Span]], child: Variable) -> LogisticRows:
    """Return the plain rows of a table, followed by those of curves, each of which comes with the place of its line."""
    assert child.true_position is not None
    spans = [span for curve, span in curves for _ in range(len(curve))]
    new_rows, old = range(len(plain), len(plain) + len(spans)), plain.origin
    # Where all the terms are 0, the probability is exactly a half.
    has_terms = [flag for curve, _ in curves for flag in curve.predictors.any(axis=1) | (curve.offsets != 0)]
    origin = replace(
        old,
        spans=[*old.spans, *spans],
        entries=[*old.entries, *[None] * len(spans)],
        unknown={*old.unknown, *new_rows},
        inexact={*old.inexact, *compress(new_rows, has_terms)},
    )
    return LogisticRows.of(CategoricalRows(plain.written), [curve for curve, _ in curves], child.true_position, origin)


def _with_sign(blank: Blank, within: Span, sign: str) -> Blank:
    """Return a blank with the sign that stands just before it, so that a negative number need not follow a plus."""
    text, start = within.source.text, blank.span.start
    found = _SIGN_AT_END.search(text, within.start, start)
    if found is None:
        return blank
    return blank._replace(span=Span(within.source, found.start(), blank.span.end), sign=sign)


def _fault(value: Fraction | Undefined) -> Undefined | None:
    """Return what is wrong with the value of an offset or a predictor, if anything is."""
    if isinstance(value, Undefined):
        return value
    if value and not _SMALLEST_TERM <= abs(value) <= _LARGEST_TERM:
        return Undefined(None, f"a term of {number_text(value)} is outside the limits of 1e-150 and 1e150")
    return None
