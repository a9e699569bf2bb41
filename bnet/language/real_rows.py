"""Rows that are formulas in continuous parents, such as `normal(10 - Harvest, 1)`, and normals with no variance."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from fractions import Fraction

import numpy as np

from bnet.arrays import Array, configuration_at
from bnet.cpds.hybrid import HybridCPD, LinearGaussianCPD
from bnet.cpds.linear_gaussian import MAX_DIMENSIONS, LinearGaussian
from bnet.cpds.parameters import Origin
from bnet.cpds.real_formulas import (
    NORMAL_KEYWORDS,
    PROBABILITIES,
    Formula,
    FormulaRow,
    RealFormulaCPD,
    normals,
    require_valid_deviations,
)
from bnet.diagnostics import SourceError, Span
from bnet.expressions.affine import NotLinear, Values
from bnet.expressions.tree import Constant, Quantity
from bnet.language import syntax
from bnet.language.coefficients import blanks_in
from bnet.language.context import Context
from bnet.language.covariances import matrices_in, read_covariance, without_matrices
from bnet.language.distributions import cells_of, read_parameters, require_count_distribution, require_density
from bnet.language.formulas import ExpressionReader
from bnet.language.names import Mention
from bnet.language.patterns import served_by
from bnet.language.probabilities import (
    categorical_row,
    is_rest,
    named_states,
    require_boolean,
    require_length,
    require_one_rest,
    shares,
)
from bnet.language.real_syntax import written_spellings
from bnet.notation import counted
from bnet.variables import Variable

_MATRIX_NEEDS_LINEAR_MEANS = "a table with a covariance matrix can have only normals with linear means"


class RealRowReader:
    """Reads the rows of one table, whose parents are the `columns`. `context` knows them all as variables."""

    def __init__(self, child: Variable, columns: Sequence[Mention], context: Context, table: syntax.Table) -> None:
        self._child, self._context, self._table = child, context, table
        self._spellings = written_spellings(table, context)
        self._names = tuple(column.text for column in columns)
        self._sizes = tuple(len(column.variable.states) for column in columns)
        self._continuous = [name for name, size in zip(self._names, self._sizes, strict=True) if not size]
        self._reader = ExpressionReader(context, parents=frozenset(self._names))

    def row(self, entry: syntax.Entry) -> FormulaRow:
        """Return the formulas of one entry."""
        entry = self.supported(entry)
        if self._child.is_discrete:
            return self._probabilities(entry)
        row = self._call(without_matrices(require_density(entry, self._child)))
        if row.keyword not in NORMAL_KEYWORDS and not any(quantity.variables for quantity in row.quantities):
            read_parameters([entry], [entry.span], self._child, self._context)  # Refuses faulty numbers.
        require_valid_deviations(row)
        return row

    def supported(self, entry: syntax.Entry) -> syntax.Distribution:
        """Return an entry, unless it has a `worth` or is for a vector that is too long."""
        if isinstance(entry, syntax.Weighed):
            raise SourceError(entry.span, "a row with a continuous parent or no variance cannot have a 'worth'")
        if self._child.dimensions > MAX_DIMENSIONS:
            message = f"a vector with a continuous parent or no variance can have {MAX_DIMENSIONS:,} numbers"
            raise SourceError(entry.span, message)
        return entry

    def cpd(self, written: Sequence[syntax.Row], rows: Sequence[FormulaRow], row_of: Array) -> HybridCPD:
        """Return the CPD of some rows, of which `row_of` serves each configuration of the discrete parents."""
        if not self._child.is_discrete:
            with suppress(NotLinear):
                served = served_by(row_of, len(rows))
                cases = [self.cases(list(row.quantities), each) for row, each in zip(rows, served, strict=True)]
                parts = [normals(row, *each, self._continuous) for row, each in zip(rows, cases, strict=True)]
                return self.assembled(written, parts, served, [bool(states) for states, _ in cases])
        for line in written:
            if isinstance(line.entry, syntax.Parametric) and matrices_in(line.entry):
                raise SourceError(line.entry.span, _MATRIX_NEEDS_LINEAR_MEANS)
        return RealFormulaCPD(self._sizes, self._child, self._names, row_of, tuple(rows))

    def cases(self, quantities: Sequence[Quantity], served: Array) -> tuple[Values, int]:
        """Return the discrete parents' states in the configurations that a row serves, and the number of those.

        A row whose quantities name no discrete parent is the same in all, so it gets one case with no states.
        """
        if all(name in self._continuous for quantity in quantities for name in quantity.variables):
            return {}, 1
        sizes = {name: size for name, size in zip(self._names, self._sizes, strict=True) if size}
        return dict(zip(sizes, configuration_at(served, list(sizes.values())), strict=True)), len(served)

    def assembled(
        self,
        written: Sequence[syntax.Row],
        parts: Sequence[LinearGaussian],
        served: Sequence[Array],
        varies: Sequence[bool],
    ) -> LinearGaussianCPD:
        """Return the CPD of the numbers of each written row. One that `varies` has a row for each configuration."""
        spans: list[Span] = []
        entries: list[Span | None] = []
        row_of = np.empty(sum(map(len, served)), np.intp)
        for line, part, configurations, has_own_rows in zip(written, parts, served, varies, strict=True):
            row_of[configurations] = len(spans) + np.arange(len(part))
            entries += [None] * len(part) if has_own_rows else [line.entry.span]
            spans += [line.span] * len(part)
        parts = [self.with_matrices(part, line.entry) for line, part in zip(written, parts, strict=True)]
        stacked = parts[0] if len(parts) == 1 else LinearGaussian.stack(parts)
        return LinearGaussianCPD(
            self._sizes, row_of, replace(stacked, origin=Origin(spans, entries), spellings=self._spellings)
        )

    def with_matrices(self, rows: LinearGaussian, entry: syntax.Entry) -> LinearGaussian:
        """Return the numbers of an entry with its covariance matrices, for which deviations have stood in."""
        if not (isinstance(entry, syntax.Parametric) and (matrices := matrices_in(entry))):
            return rows
        covariances, is_unknown = rows.covariances.copy(), any(blanks_in(entry))
        # Learning keeps a matrix full if it has correlations.
        correlated = (1 + np.eye(self._child.dimensions)) / 2
        for component, matrix in matrices.items():
            covariances[:, component] = (
                correlated if is_unknown else read_covariance(matrix, self._child, self._context)
            )
        return replace(rows, covariances=covariances)

    def require_discrete_parent(self, quantities: Sequence[Quantity], span: Span) -> None:
        """Refuse a table that is one entry with a `?`, if it is not plain whether configurations share its numbers."""
        if all(name in self._continuous for quantity in quantities for name in quantity.variables):
            stars = ", ".join("*" * (len(self._names) - len(self._continuous)))
            advice = f"give each of their states a row or, to share one, write {{ {stars} -> ... }}"
            raise SourceError(span, f"this row does not use the discrete parents; {advice}")

    def _call(self, call: syntax.Parametric) -> FormulaRow:
        parts = [argument for argument in call.arguments if isinstance(argument, syntax.Share)]
        if not parts:
            return FormulaRow(call.keyword, tuple(map(self._argument, call.arguments)), call.span)
        weights = shares([part.weight for part in parts], call.span, self._context)
        components = [self._call(part.component) for part in parts if isinstance(part.component, syntax.Parametric)]
        return FormulaRow(call.keyword, (), call.span, tuple(zip(weights, components, strict=True)))

    def _argument(self, argument: syntax.Entry | syntax.Share) -> Formula:
        """Return an argument with a quantity for each dimension. A single one serves them all."""
        count, cells = max(self._child.dimensions, 1), cells_of(argument)
        if not isinstance(argument, syntax.Listed):
            cells *= count
        if len(cells) != count or any(isinstance(cell, syntax.Keyword) for cell in cells):
            raise SourceError(argument.span, f"'{self._child.name}' needs {counted(count, 'number')} here")
        return Formula(tuple(map(self._reader.quantity, cells)), argument.span)

    def _probabilities(self, entry: syntax.Distribution) -> FormulaRow:
        child, context = self._child, self._context
        if isinstance(entry, syntax.Parametric):
            require_count_distribution(entry, child)
            return self._call(entry)
        if not any(context.constant(each) is None and context.find(each) for each in context.references_in(entry)):
            numbers = categorical_row(entry, child, context)
            return FormulaRow(PROBABILITIES, tuple(_constant(number, entry.span) for number in numbers), entry.span)

        arguments = [_constant(Fraction(0), entry.span)] * len(child.states)
        if isinstance(entry, syntax.Listed):
            require_length(entry, child)
            states = list(range(len(child.states)))
        elif isinstance(entry, syntax.Named):
            states = named_states(entry, child)
        else:
            states = [require_boolean(entry, child)]
            arguments = [Formula((), entry.span)] * 2
        require_one_rest(cells_of(entry))
        for state, cell in zip(states, cells_of(entry), strict=True):
            arguments[state] = Formula(() if is_rest(cell) else (self._reader.quantity(cell),), cell.span)
        return FormulaRow(PROBABILITIES, tuple(arguments), entry.span)


def _constant(number: Fraction, span: Span) -> Formula:
    return Formula((Constant(number),), span)
