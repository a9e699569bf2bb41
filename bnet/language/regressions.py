"""The rows of a continuous variable that are to be learned, such as `?` and `normal(? + ? * X, 2)`."""

from collections.abc import Sequence
from dataclasses import replace
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from bnet.arrays import Array
from bnet.cpds.basis import BasisFunctionCPD
from bnet.cpds.hybrid import HybridCPD, LinearGaussianCPD
from bnet.cpds.linear_gaussian import LinearGaussian
from bnet.cpds.parameters import Origin
from bnet.cpds.real_formulas import NORMAL_KEYWORDS, Formula, FormulaRow, normals, require_within_limit
from bnet.cpds.regression import Normal, Regression
from bnet.diagnostics import SourceError, Span
from bnet.expressions.affine import NotLinear, Values, affine
from bnet.expressions.tree import Constant, Quantity, RealValue
from bnet.language import syntax
from bnet.language.coefficients import BlankReader, LinearForm, blanks_in, is_blank
from bnet.language.context import Context
from bnet.language.distributions import require_density
from bnet.language.names import Mention
from bnet.language.patterns import served_by
from bnet.language.probabilities import is_rest, shares
from bnet.language.real_rows import RealRowReader
from bnet.language.real_syntax import is_all_blanks
from bnet.variables import Variable

_EXAMPLE = "normal(? + ? * X, ?)"
_ZERO, _ONE = Constant(Fraction(0)), Constant(Fraction(1))


class _OpenNormal(NamedTuple):
    """What is to be learned of one normal. `mean` is None if it is a regression on all the continuous parents."""

    mean: LinearForm | None
    mean_span: Span
    deviation: Span | None
    weight: Span | None


class OpenRow(NamedTuple):
    """A row in which stand-ins have the places of any `?`. Unless it is known or all unknown, it has `normals`."""

    formulas: FormulaRow
    is_unknown: bool
    normals: Sequence[_OpenNormal] = ()

    @property
    def quantities(self) -> list[Quantity]:
        """Those of its formulas, and its predictors."""
        predictors = (term.predictor for normal in self.normals if normal.mean for term in normal.mean.terms)
        return [*self.formulas.quantities, *predictors]


class RegressionReader(RealRowReader):
    """Reads a table with some `?`."""

    def __init__(self, child: Variable, columns: Sequence[Mention], context: Context, table: syntax.Table) -> None:
        super().__init__(child, columns, context, table)
        self._blanks = BlankReader(columns, context, "mean", _EXAMPLE)
        self._functions: dict[Quantity, Formula] = {}
        entries = [row.entry for row in table.body] if isinstance(table.body, list) else [table.body]
        # Parents that no row uses would be idle, so a mean that is just `?` is then a regression on them.
        self._has_whole_means = not self._continuous or not any(map(self._uses_continuous_parents, entries))

    def open_row(self, entry: syntax.Entry) -> OpenRow:
        """Return the formulas of one entry, with what is to be learned of it."""
        if not any(blanks_in(entry)):
            row = self.row(entry)
            if row.keyword not in NORMAL_KEYWORDS:
                raise SourceError(entry.span, f"a table with a '?' can have only normals, and this is {row.keyword}")
            return OpenRow(row, is_unknown=False)
        entry = self.supported(entry)
        if is_blank(entry):
            return OpenRow(self._standard(entry.span), is_unknown=True)
        call = require_density(entry, self._child)
        if call.keyword not in ("normal", "mixture"):
            message = f"{call.keyword} cannot be learned in this table; write a normal, such as {_EXAMPLE}"
            raise SourceError(call.span, message)
        parts = [each for each in call.arguments if isinstance(each, syntax.Share)]
        calls = [part.component for part in parts if isinstance(part.component, syntax.Parametric)] or [call]
        weights, learns_weights = self._weights(parts, call.span)
        read: Sequence[tuple[FormulaRow, _OpenNormal]] = []
        if is_all_blanks(call) and (self._has_whole_means or self._child.dimensions):
            rows = [self._standard(each.span) for each in calls]
        else:
            places = [part.weight.span for part in parts] if learns_weights else [None] * len(calls)
            read = list(map(self._normal, calls, places))
            rows = [row for row, _ in read]
        formulas = FormulaRow("mixture", (), call.span, tuple(zip(weights, rows, strict=True))) if parts else rows[0]
        return OpenRow(formulas, True, [normal for _, normal in read])

    def open_cpd(self, written: Sequence[syntax.Row], rows: Sequence[OpenRow], row_of: Array) -> HybridCPD:
        """Return the CPD of some rows, of which `row_of` serves each configuration of the discrete parents."""
        if not isinstance(self._table.body, list) and len(row_of) > 1:
            if not rows[0].normals:
                return self._with_row_for_each(written[0], rows[0], len(row_of))
            self.require_discrete_parent(rows[0].quantities, written[0].entry.span)
        served = served_by(row_of, len(rows))
        cases = [self.cases(row.quantities, each) for row, each in zip(rows, served, strict=True)]
        rows = [self._linearised(row, *each) for row, each in zip(rows, cases, strict=True)]
        functions = list(map(_function_name, range(len(self._functions))))
        unknown = [*self._continuous, *functions]
        parts = [self._numbers(row.formulas, *each, unknown) for row, each in zip(rows, cases, strict=True)]
        cpd = self.assembled(written, parts, served, [bool(states) for states, _ in cases])

        ends = np.cumsum([len(part) for part in parts]).tolist()
        is_learned, is_used = np.zeros(len(cpd.rows), bool), np.zeros((len(cpd.rows), len(self._functions)), bool)
        regressions = []
        for line, row, (states, count), end in zip(written, rows, cases, ends, strict=True):
            own = np.arange(end - count, end)
            mentioned = {name for quantity in row.quantities for name in quantity.variables}
            is_learned[own], is_used[own] = row.is_unknown, [name in mentioned for name in functions]
            if row.normals and count:
                _require_variance(cpd.rows.covariances[own, : len(row.normals)], line.entry.span)
                open_normals = tuple(
                    self._open_numbers(row, at, states, count, unknown) for at in range(len(row.normals))
                )
                regressions.append(Regression(own, open_normals, self._blanks.wording(line, ())))
        origin = replace(cpd.rows.origin, unknown=set(np.flatnonzero(is_learned).tolist()))
        numbers = replace(cpd.rows, origin=origin, regressions=tuple(regressions), spellings=self._spellings)
        if not self._functions:
            return replace(cpd, rows=numbers)
        return BasisFunctionCPD(self._sizes, self._names, cpd.row_of, numbers, tuple(self._functions.values()), is_used)

    # One entry.

    def _uses_continuous_parents(self, entry: syntax.Node) -> bool:
        variables = (self._context.find(reference) for reference in syntax.references_in(entry))
        return is_blank(entry) or any(variable and not variable.is_discrete for variable in variables)

    def _standard(self, span: Span) -> FormulaRow:
        count = max(self._child.dimensions, 1)
        return FormulaRow("normal", (Formula((_ZERO,) * count, span), Formula((_ONE,) * count, span)), span)

    def _weights(self, parts: Sequence[syntax.Share], span: Span) -> tuple[Sequence[Fraction], bool]:
        """Return the weights of a mixture, which are equal until they are learned, and whether they are to be."""
        cells = [part.weight for part in parts]
        if not any(any(blanks_in(cell)) for cell in cells):
            return shares(cells, span, self._context) if cells else [], False
        if not all(map(is_blank, cells)):
            raise SourceError(span, "the weights of a mixture are learned together: write '?' for all, or for none")
        return [Fraction(1, len(cells))] * len(cells), True

    def _normal(self, call: syntax.Parametric, weight: Span | None) -> tuple[FormulaRow, _OpenNormal]:
        if self._child.dimensions:
            raise SourceError(
                call.span, "a vector's row is learned as a whole: write '?' for all its numbers, or for none"
            )
        mean, deviation = call.arguments
        if not isinstance(mean, syntax.Expression | syntax.Keyword) or is_rest(mean):
            raise SourceError(mean.span, f"'{self._child.name}' needs 1 number here")
        if not is_blank(deviation) and (blank := next(blanks_in(deviation), None)):
            raise SourceError(
                blank.span, f"this '?' cannot be learned; a deviation is known, or is just '?', as in {_EXAMPLE}"
            )
        form = None if is_blank(mean) and self._has_whole_means else self._blanks.split(mean)
        spread = Formula((_ONE,), deviation.span) if is_blank(deviation) else self._argument(deviation)
        row = FormulaRow("normal", (Formula((form.offset if form else _ZERO,), mean.span), spread), call.span)
        return row, _OpenNormal(form, mean.span, deviation.span if is_blank(deviation) else None, weight)

    # The whole table.

    def _with_row_for_each(self, line: syntax.Row, row: OpenRow, count: int) -> LinearGaussianCPD:
        """Return the CPD of a table that is one entry with only `?`, which each configuration learns for itself."""
        rows = LinearGaussian.standard(
            count, len(row.formulas.components) or 1, self._child.dimensions, len(self._spellings)
        )
        rows = self.with_matrices(rows, line.entry)
        origin = Origin([line.span] * count, unknown=range(count))
        return LinearGaussianCPD(self._sizes, np.arange(count), replace(rows, origin=origin, spellings=self._spellings))

    def _linearised(self, row: OpenRow, states: Values, count: int) -> OpenRow:
        """Return the row with a variable in place of each offset and predictor that is not linear."""

        def linear(quantity: Quantity, span: Span) -> Quantity:
            try:
                affine(quantity, states, count)
            except NotLinear:
                self._functions.setdefault(quantity, Formula((quantity,), span))
                return RealValue(_function_name(list(self._functions).index(quantity)))
            return quantity

        def of_formulas(formulas: FormulaRow) -> FormulaRow:
            if formulas.components:
                return formulas._replace(
                    components=tuple((share, of_formulas(each)) for share, each in formulas.components)
                )
            (means, span), *others = formulas.arguments
            return formulas._replace(arguments=(Formula(tuple(linear(mean, span) for mean in means), span), *others))

        def of_normal(normal: _OpenNormal) -> _OpenNormal:
            if normal.mean is None:
                return normal
            terms = [term._replace(predictor=linear(term.predictor, term.blank.term)) for term in normal.mean.terms]
            return normal._replace(mean=LinearForm(linear(normal.mean.offset, normal.mean_span), terms))

        return OpenRow(of_formulas(row.formulas), row.is_unknown, list(map(of_normal, row.normals)))

    def _numbers(self, row: FormulaRow, states: Values, count: int, unknown: Sequence[str]) -> LinearGaussian:
        try:
            return normals(row, states, count, unknown)
        except NotLinear:
            message = "in a table with a '?', a deviation cannot depend on a continuous parent"
            raise SourceError(row.span, message) from None

    def _open_numbers(self, row: OpenRow, component: int, states: Values, count: int, unknown: Sequence[str]) -> Normal:
        form, span, deviation, weight = row.normals[component]
        quantities = form.quantities if form else [_ZERO, _ONE, *map(RealValue, self._continuous)]
        numbers = np.zeros((count, len(quantities), 1 + len(unknown)))
        columns = {name: column for column, name in enumerate(unknown, 1)}
        for position, quantity in enumerate(quantities):
            numbers[:, position, 0], coefficients = affine(quantity, states, count)
            for name, coefficient in coefficients.items():
                numbers[:, position, columns[name]] = coefficient
        require_within_limit(numbers, span)
        blanks = tuple(term.blank for term in form.terms) if form else ()
        return Normal(numbers[:, 0], numbers[:, 1:], blanks, None if form else span, deviation, weight)


def _function_name(position: int) -> str:
    # No variable's name has a line break.
    return f"\n{position}"


def _require_variance(covariances: Array, span: Span) -> None:
    if not covariances.all():
        raise SourceError(span, "a row with no variance cannot be learned; write '?' for its deviation too")
