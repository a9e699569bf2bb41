"""Rows that are formulas in continuous parents, such as `normal(10 - Harvest, 1)`, and normals with no variance."""

from collections.abc import Sequence
from contextlib import suppress
from fractions import Fraction

import numpy as np

from bnet.arrays import Array, configuration_at
from bnet.cpds.hybrid import HybridCPD, LinearGaussianCPD, ParentValues
from bnet.cpds.linear_gaussian import MAX_DIMENSIONS, LinearGaussian
from bnet.cpds.parameters import Origin
from bnet.cpds.real_formulas import NORMAL_KEYWORDS, PROBABILITIES, Formula, FormulaRow, RealFormulaCPD, normals
from bnet.diagnostics import SourceError, Span
from bnet.expressions.affine import NotLinear
from bnet.expressions.tree import Constant
from bnet.language import syntax
from bnet.language.coefficients import blanks_in
from bnet.language.context import Context
from bnet.language.distributions import cells_of, read_parameters, require_count_distribution, require_density
from bnet.language.formulas import ExpressionReader
from bnet.language.names import Mention
from bnet.language.probabilities import (
    categorical_row,
    is_rest,
    named_states,
    require_boolean,
    require_length,
    require_one_rest,
    shares,
)
from bnet.notation import counted
from bnet.variables import Variable


def has_no_variance(entry: syntax.Node, context: Context) -> bool:
    """Return whether a row of a continuous variable is `exactly(x)`, or has a normal with a deviation of 0."""
    match entry:
        case syntax.Weighed():
            return has_no_variance(entry.distribution, context)
        case syntax.Share():
            return has_no_variance(entry.component, context)
        case syntax.Parametric(keyword="exactly"):
            return True
        case syntax.Parametric(keyword="normal", arguments=[_, deviation]):
            return any(_is_zero(cell, context) for cell in cells_of(deviation))
        case syntax.Parametric():
            return any(has_no_variance(argument, context) for argument in entry.arguments)
    return False


def _is_zero(cell: syntax.Cell, context: Context) -> bool:
    with suppress(SourceError):
        return context.real(cell) == 0 and context.number(cell) == 0
    return False


class RealRowReader:
    """Reads the rows of one table, whose parents are the `columns`. `context` knows them all as variables."""

    def __init__(self, child: Variable, columns: Sequence[Mention], context: Context) -> None:
        self._child, self._context = child, context
        self._names = tuple(column.text for column in columns)
        self._sizes = tuple(len(column.variable.states) for column in columns)
        self._continuous = [name for name, size in zip(self._names, self._sizes, strict=True) if not size]
        self._reader = ExpressionReader(context, parents=frozenset(self._names))

    def row(self, entry: syntax.Entry) -> FormulaRow:
        """Return the formulas of one entry."""
        if blank := next(blanks_in(entry), None):
            raise SourceError(blank.span, "this '?' cannot be learned; write '= ?' for the whole table")
        if isinstance(entry, syntax.Weighed):
            raise SourceError(entry.span, "a row with a continuous parent or no variance cannot have a 'worth'")
        if self._child.dimensions > MAX_DIMENSIONS:
            message = f"a vector with a continuous parent or no variance can have {MAX_DIMENSIONS:,} numbers"
            raise SourceError(entry.span, message)
        if self._child.is_discrete:
            return self._probabilities(entry)
        row = self._call(require_density(entry, self._child))
        if row.keyword not in NORMAL_KEYWORDS and not any(quantity.variables for quantity in row.quantities):
            read_parameters([entry], [entry.span], self._child, self._context)  # Refuses faulty numbers.
        return row

    def cpd(self, written: Sequence[syntax.Row], rows: Sequence[FormulaRow], row_of: Array) -> HybridCPD:
        """Return the CPD of some rows, of which `row_of` serves each configuration of the discrete parents."""
        if not self._child.is_discrete:
            with suppress(NotLinear):
                return self._linear_gaussian(written, rows, row_of)
        return RealFormulaCPD(self._sizes, self._child, self._names, row_of, tuple(rows))

    def _linear_gaussian(
        self, written: Sequence[syntax.Row], rows: Sequence[FormulaRow], row_of: Array
    ) -> LinearGaussianCPD:
        """Return the CPD in numbers. A formula in discrete parents becomes a row for each configuration."""
        parts: list[LinearGaussian] = []
        spans: list[Span] = []
        entries: list[Span | None] = []
        new_row_of = np.empty_like(row_of)
        order, ends = row_of.argsort(kind="stable"), np.bincount(row_of, minlength=len(rows)).cumsum().tolist()
        for line, row, start, end in zip(written, rows, [0, *ends], ends, strict=False):
            served = order[start:end]
            names = {name for quantity in row.quantities for name in quantity.variables}
            if names.issubset(self._continuous):
                part = normals(row, {}, 1, self._continuous)
                new_row_of[served] = len(spans)
                entries.append(line.entry.span)
            else:
                pairs = zip(self._names, self._states_in(served), strict=True)
                states = {name: each for name, each in pairs if each is not None}
                part = normals(row, states, len(served), self._continuous)
                new_row_of[served] = len(spans) + np.arange(len(served))
                entries += [None] * len(served)
            parts.append(part)
            spans += [line.span] * len(part)
        stacked = parts[0] if len(parts) == 1 else LinearGaussian.stack(parts)
        return LinearGaussianCPD(self._sizes, new_row_of, stacked.with_origin(Origin(spans, entries)))

    def _states_in(self, configurations: Array) -> ParentValues:
        states = iter(configuration_at(configurations, [size for size in self._sizes if size]))
        return [next(states) if size else None for size in self._sizes]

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
