"""Tables written as rows: conditional ones, and joint ones."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from fractions import Fraction
from typing import cast

import numpy as np

from bnet.arrays import Array
from bnet.cpds.base import CPD, RowCPD, TabularCPD
from bnet.cpds.categorical import CategoricalRows
from bnet.cpds.formula import FormulaCPD
from bnet.cpds.parameters import Origin
from bnet.cpds.unknown import UnknownCPD
from bnet.diagnostics import AlreadyReported, Diagnostics, SourceError
from bnet.expressions.arithmetic import is_inexact
from bnet.language import syntax
from bnet.language.causes import read_causal
from bnet.language.cells import FormulaReader, Formulas
from bnet.language.coefficients import CurveReader, LinearForm, require_no_coefficients, with_curves
from bnet.language.context import Context
from bnet.language.distributions import WrittenRow, read_rows
from bnet.language.names import Mention
from bnet.language.numeric_rows import decode_table, with_ordinary_body
from bnet.language.patterns import require_no_continuous_patterns, selected_configurations, served_by
from bnet.language.probabilities import shares
from bnet.language.real_syntax import needs_hybrid_rows, written_spellings
from bnet.model.dag import Family
from bnet.model.validation import SizeBudget, require_covered
from bnet.variables import Variable

MAX_JOINT_ENTRIES = 100_000
# What one probability that a formula gives counts for in the size budget, since it is worked out in fractions.
_ENTRIES_PER_COMPUTED_CELL = 20
# A formula in parents with more configurations than this is kept as a function of them.
_MOST_CONFIGURATIONS_LISTED = 4096


class TableReader:
    """Reads the tables of one model, whose entries share one size budget."""

    def __init__(self, diagnostics: Diagnostics) -> None:
        self.diagnostics = diagnostics
        self.budget = SizeBudget()
        # For each table of rows as statements that leaves some out, -1 for those configurations.
        self.incomplete: dict[syntax.Table, Array] = {}

    def conditional(self, table: syntax.Table, child: Variable, columns: Sequence[Mention], context: Context) -> CPD:
        """Return the CPD of `child`, whose parents are the `columns`. Each row has a pattern for each discrete one."""
        if isinstance(table.body, syntax.Causal):
            return read_causal(table.body, child, columns, context)
        has_continuous_parents = not all(column.variable.is_discrete for column in columns)
        if has_continuous_parents:
            table = with_ordinary_body(table)
        if isinstance(table.body, syntax.NumericRows | syntax.NumericEntry):
            decoded = decode_table(table, child, [column.variable for column in columns], context)
            if decoded is not None:
                self.budget.spend(len(decoded.row_of) * len(child.states), table.heading)
                return decoded
            table = with_ordinary_body(table)
        if _is_unknown(table) and not (has_continuous_parents and child.is_discrete):
            return UnknownCPD(_sizes(columns), written_spellings(table, context))
        if has_continuous_parents or (not child.is_discrete and needs_hybrid_rows(_rows(table, 0), context)):
            return self._hybrid(table, child, columns, context)
        return self._from_rows(table, child, columns, context)

    def _hybrid(self, table: syntax.Table, child: Variable, columns: Sequence[Mention], context: Context) -> CPD:
        """Return the CPD of rows that are formulas in continuous parents, or that have no variance."""
        from bnet.language.hybrid_tables import read_hybrid_table

        discrete = [column for column in columns if column.variable.is_discrete]
        require_no_continuous_patterns(table, columns)
        written = _rows(table, len(discrete))
        dimensions = max(child.dimensions, 1)
        width = len(child.states) or dimensions * (len(columns) - len(discrete) + dimensions)
        row_of = self.match_rows(table, written, discrete, context, width=width)
        return read_hybrid_table(table, written, row_of, child, columns, context, self.diagnostics)

    def _from_rows(self, table: syntax.Table, child: Variable, columns: Sequence[Mention], context: Context) -> CPD:
        """Return the CPD of rows that may be numbers, formulas in the parents, or curves to be learned."""
        rows, reader = _rows(table, len(columns)), FormulaReader(columns, context)
        curve_reader = CurveReader(child, columns, reader.context)
        curves = {number: form for number, row in enumerate(rows) if (form := curve_reader.linear_form(row))}
        plain_rows = {number: row for number, row in enumerate(rows) if number not in curves}
        formulas = self._formulas(plain_rows, reader)
        if columns and not isinstance(table.body, list):
            if not formulas and not (curves and any(each.variables for each in curves[0].quantities)):
                example = ", ".join("*" * len(columns))
                raise SourceError(table.body.span, f"a table with parents has rows, as in {{ {example} -> ... }}")
            if formulas and _is_kept_as_function(formulas[0], child, columns, context):
                return self._function_of_parents(formulas[0], reader, child, context)
        self.budget.spend(len(rows) * (len(child.states) + child.dimensions), table.heading)
        row_of = self.match_rows(table, rows, columns, context, width=max(1, len(child.states)))
        if row_of is None:
            # The numbers are read even if the patterns are faulty, so that all mistakes are reported at once.
            numbers_alone = [row for number, row in plain_rows.items() if number not in formulas]
            if numbers_alone:
                read_rows([WrittenRow(row.entry, row.span) for row in numbers_alone], child, context)
            raise AlreadyReported
        written, new_row_of = _with_formulas_worked_out(plain_rows, row_of, formulas, reader)
        self._spend_on_formulas(written, child)
        parameters = read_rows(written, child, context)
        if curves:
            served = [(rows[number], form, np.flatnonzero(row_of == number)) for number, form in curves.items()]
            parameters = self._with_curves(cast(CategoricalRows, parameters), served, new_row_of, curve_reader, child)
        return RowCPD.of(_sizes(columns), new_row_of, parameters)

    def _with_curves(
        self,
        plain: CategoricalRows,
        served: Sequence[tuple[syntax.Row, LinearForm, Array]],
        row_of: Array,
        reader: CurveReader,
        child: Variable,
    ) -> CategoricalRows:
        """Return the rows with those of some curves after them, and enter in `row_of` what each curve serves."""
        curves, first = [], len(plain)
        for row, form, configurations in served:
            if len(configurations):
                self.budget.spend(len(configurations) * len(form.quantities), row.entry.span)
                curve, positions = reader.curve(row, form, configurations)
                row_of[configurations] = first + positions
                curves.append((curve, row.span))
                first += len(curve)
        return with_curves(plain, curves, child) if curves else plain

    def _formulas(self, rows: Mapping[int, syntax.Row], reader: FormulaReader) -> dict[int, Formulas]:
        """Return the formulas of the rows that have any, by the numbers of those rows."""
        formulas = {number: each for number, row in rows.items() if (each := reader.formulas(row))}
        for each in formulas.values():
            self.budget.spend(each.decomposition.entries, each.row.entry.span)
        return formulas

    def _function_of_parents(
        self, formulas: Formulas, reader: FormulaReader, child: Variable, context: Context
    ) -> FormulaCPD:
        written, chooser = reader.all_rows(formulas)
        self._spend_on_formulas(written, child)
        rows = cast(CategoricalRows, read_rows(written, child, context))
        # A row stands for no states of the parents that a report on it could name.
        return FormulaCPD(chooser.sizes, chooser, rows.with_origin(replace(rows.origin, spans=(), entries=())))

    def _spend_on_formulas(self, rows: Sequence[WrittenRow], child: Variable) -> None:
        if computed := [row for row in rows if row.cells]:
            cell_count = len(computed) * max(len(child.states), child.dimensions, 1)
            self.budget.spend(cell_count * _ENTRIES_PER_COMPUTED_CELL, computed[0].entry.span)

    def joint(self, table: syntax.Table, children: Sequence[Mention], context: Context) -> dict[str, Family]:
        """Factorise a joint table by the chain rule, so that each variable depends on all those before it."""
        if table.parents:
            raise SourceError(table.heading, "a joint table cannot have parents; give each variable its own table")
        names, sizes = tuple(child.name for child in children), _sizes(children)
        count = math.prod(sizes)
        if count > MAX_JOINT_ENTRIES:
            raise SourceError(table.heading, f"a joint table can have {MAX_JOINT_ENTRIES:,} entries")
        self.budget.spend(100 * count, table.heading)
        is_unknown = _is_unknown(table)
        cells = [Fraction(1)] * count if is_unknown else self._joint_cells(with_ordinary_body(table), children, context)

        # The joint distribution of the variables up to `position`, flattened.
        marginal = np.array(list(map(Fraction, cells)), object)
        families = {}
        for position in reversed(range(len(children))):
            joint_rows = marginal.reshape(-1, sizes[position])
            marginal = joint_rows.sum(axis=1)
            rows = np.array([_normalised(row, total) for row, total in zip(joint_rows, marginal, strict=True)])
            unknown, inexact = (range(len(rows) if flag else 0) for flag in (is_unknown, is_inexact(*cells)))
            origin = Origin([table.span] * len(rows), unknown=unknown, inexact=inexact)
            cpd = TabularCPD(sizes[:position], np.arange(len(rows)), CategoricalRows(rows, origin=origin))
            earlier, later = names[:position], names[position + 1 :]
            families[names[position]] = Family(
                earlier, cpd, table.span, joint_with=earlier + later, body=table.body_span
            )
        return families

    def _joint_cells(self, table: syntax.Table, children: Sequence[Mention], context: Context) -> list[Fraction]:
        """Return the probability of each configuration of a joint table. The last variable changes fastest."""
        count = math.prod(_sizes(children))
        if isinstance(table.body, syntax.Keyword) and table.body.text == "uniform":
            return [Fraction(1, count)] * count
        if not isinstance(table.body, list):
            raise SourceError(
                table.body.span, "a joint table is 'uniform', or has a row for each combination of states"
            )
        row_of = self.match_rows(table, table.body, children, context, width=1)
        cells = []
        for row in table.body:
            if not isinstance(row.entry, syntax.Cell):
                raise SourceError(row.entry.span, "a row of a joint table has one number")
            require_no_coefficients(row.entry)
            cells.append(row.entry)
        if row_of is None:
            raise AlreadyReported
        return shares([cells[row] for row in row_of], table.heading, context)

    def match_rows(
        self, table: syntax.Table, rows: Sequence[syntax.Row], columns: Sequence[Mention], context: Context, width: int
    ) -> Array | None:
        """Return the first row that matches each configuration of the columns, or None after a mistake."""
        sizes = _sizes(columns)
        self.budget.spend(math.prod(sizes) * width, table.heading)
        # NumPy limits the number of axes, so a column with a single state gets none.
        row_of = np.full([size for size in sizes if size > 1], -1, np.int32)
        sound_rows = 0
        for number, row in enumerate(rows):
            with self.diagnostics.gathering():
                selection = selected_configurations(row, columns, context)
                matches = row_of[selection]
                self.budget.spend(matches.size // 20, row.span)
                is_free = matches < 0
                if isinstance(table, syntax.GatheredRows) and not is_free.all():
                    earlier = rows[int(matches.max())].span.place
                    raise SourceError(row.span, f"this row and that at {earlier} are both about the same case")
                if not is_free.any():
                    self.diagnostics.warn(row.span, "this row is never used: earlier rows match all its cases")
                row_of[selection] = np.where(is_free, number, matches)
                sound_rows += 1
        if sound_rows < len(rows):
            return None
        if isinstance(table, syntax.GatheredRows) and (table.lacking or (row_of < 0).any()):
            self.incomplete[table] = row_of.ravel()
            return None
        with self.diagnostics.gathering():
            parents = [(column.text, column.variable.states) for column in columns]
            require_covered(row_of.ravel(), parents, table.heading)
            return row_of.ravel()
        return None


def _sizes(columns: Sequence[Mention]) -> tuple[int, ...]:
    return tuple(len(column.variable.states) for column in columns)


def _normalised(row: Array, total: Fraction) -> Array:
    """Return a row of fractions divided by its total. Any row will do for a configuration that never occurs."""
    if total == 0:
        return np.full(len(row), Fraction(1, len(row)))
    return np.asarray(row / total)


def _is_unknown(table: syntax.Table) -> bool:
    return isinstance(table.body, syntax.Keyword) and table.body.text == "?"


def _rows(table: syntax.Table, columns: int) -> list[syntax.Row]:
    """Return the rows of a table. A table that is one distribution has one row, which matches everything."""
    if isinstance(table.body, list):
        return table.body
    assert not isinstance(table.body, syntax.Causal | syntax.NumericRows | syntax.NumericEntry)
    return [syntax.Row(table.span, [syntax.Keyword(table.span)] * columns, table.body)]


def _is_kept_as_function(formulas: Formulas, child: Variable, columns: Sequence[Mention], context: Context) -> bool:
    """Return whether a table that is one formula would be too large with a row for each configuration."""
    has_index = context.running is not None and any(column.name == context.running.letter for column in columns)
    configurations = math.prod(_sizes(columns))
    is_large = configurations > max(_MOST_CONFIGURATIONS_LISTED, formulas.decomposition.entries)
    return is_large and child.is_discrete and not has_index


def _with_formulas_worked_out(
    rows: Mapping[int, syntax.Row], row_of: Array, formulas: Mapping[int, Formulas], reader: FormulaReader
) -> tuple[list[WrittenRow], Array]:
    """Return some numbered rows, with one for each value of a formula, and the new row of each that they serve."""
    last = max(rows, default=-1)
    if not formulas and last == len(rows) - 1:
        return [WrittenRow(row.entry, row.span) for row in rows.values()], row_of
    by_row = served_by(row_of, last + 1)
    written: list[WrittenRow] = []
    new_row_of = np.empty_like(row_of)
    for number, row in rows.items():
        configurations = by_row[number]
        if number in formulas:
            new_rows, positions = reader.rows_serving(formulas[number], configurations)
        else:
            new_rows, positions = [WrittenRow(row.entry, row.span)], np.array(0)
        new_row_of[configurations] = len(written) + positions
        written += new_rows
    return written, new_row_of
