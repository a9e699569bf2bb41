"""The rows to be learned of a Boolean variable with continuous parents: `?`, and `logistic(? + ? * Cost)`."""

from collections.abc import Sequence
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from bnet.arrays import Array
from bnet.cpds.parameters import Origin
from bnet.cpds.real_formulas import PROBABILITIES, FormulaRow, RealFormulaCPD
from bnet.cpds.real_logistic import LogisticCoefficients, LogisticRegressionCPD, LogOdds
from bnet.diagnostics import SourceError
from bnet.expressions.tree import Constant, RealValue
from bnet.language import syntax
from bnet.language.coefficients import BlankReader, LinearForm, blanks_in, is_blank
from bnet.language.context import Context
from bnet.language.formulas import require_one_argument
from bnet.language.names import Mention
from bnet.language.real_rows import RealRowReader
from bnet.variables import Variable

# Each configuration of the discrete parents gets a curve of its own, which is fitted on its own.
MAX_CURVES = 10_000

_EXAMPLE = "logistic(? + ? * X)"


class CurveRow(NamedTuple):
    """A row, whose formulas only stand in if it `is_unknown`. Then it has a `form`, unless it is just `?`."""

    formulas: FormulaRow
    is_unknown: bool
    form: LinearForm | None = None


class RealCurveReader(RealRowReader):
    """Reads a table with some `?`, whose child is discrete."""

    def __init__(self, child: Variable, columns: Sequence[Mention], context: Context, table: syntax.Table) -> None:
        super().__init__(child, columns, context, table)
        self._blanks = BlankReader(columns, context, "logistic", _EXAMPLE)

    def open_row(self, entry: syntax.Entry) -> CurveRow:
        """Return one entry, with what is to be learned of it."""
        blank = next(blanks_in(entry), None)
        if blank is None:
            return CurveRow(self.row(entry), is_unknown=False)
        if self._child.true_position is None:
            raise SourceError(
                blank.span,
                f"'{self._child.name}' has a continuous parent, so it can be learned only if it is Boolean; "
                "declare it without states, or make the continuous variable its child",
            )
        entry, stand_in = self.supported(entry), FormulaRow(PROBABILITIES, (), entry.span)
        if is_blank(entry):
            return CurveRow(stand_in, is_unknown=True)
        if not (isinstance(entry, syntax.FunctionCall) and entry.function == "logistic"):
            raise SourceError(blank.span, f"this '?' cannot be learned; write '?' for the row, or {_EXAMPLE}")
        require_one_argument(entry)
        return CurveRow(stand_in, True, self._blanks.split(entry.arguments[0]))

    def open_cpd(self, written: Sequence[syntax.Row], rows: Sequence[CurveRow], row_of: Array) -> LogisticRegressionCPD:
        """Return the CPD of some rows, of which `row_of` serves each configuration of the discrete parents."""
        is_one_entry = not isinstance(self._table.body, list) and len(row_of) > 1
        if is_one_entry and (form := rows[0].form):
            self.require_discrete_parent(form.quantities, written[0].entry.span)
        is_row_for_each = is_one_entry and not rows[0].form
        if is_row_for_each:
            if (count := len(row_of)) > MAX_CURVES:
                message = f"this table would have {count:,} logistic curves, over the limit of {MAX_CURVES:,}"
                raise SourceError(self._table.heading, f"{message}; give it rows with '*'")
            written, rows, row_of = [written[0]] * count, [rows[0]] * count, np.arange(count)
        whole = Constant(Fraction(0)), Constant(Fraction(1)), *map(RealValue, self._continuous)
        curves, wordings = [], []
        for number, (line, row) in enumerate(zip(written, rows, strict=True)):
            if row.is_unknown:
                offset, *predictors = row.form.quantities if row.form else whole
                curves.append(LogOdds(number, offset, tuple(predictors)))
                wordings.append(self._blanks.wording(line, [term.blank for term in row.form.terms] if row.form else ()))
        lines = [written[curve.row] for curve in curves]
        entries = [] if is_row_for_each else [line.entry.span for line in lines]
        coefficients = LogisticCoefficients(
            tuple(np.zeros(len(curve.predictors)) for curve in curves),
            tuple(np.array([not predictor.variables for predictor in curve.predictors]) for curve in curves),
            tuple(wordings),
            self._spellings,
            origin=Origin([line.span for line in lines], entries, unknown=range(len(curves))),
        )
        known = RealFormulaCPD(self._sizes, self._child, self._names, row_of, tuple(row.formulas for row in rows))
        return LogisticRegressionCPD(self._sizes, known, tuple(curves), coefficients)
