"""Tables written as rows: conditional ones, and joint ones."""

import math
from collections.abc import Sequence
from fractions import Fraction

import numpy as np

from bnet.diagnostics import AlreadyReported, Diagnostics, SourceError, Span
from bnet.language import distributions, plain, syntax
from bnet.language.context import Context, Mention, state_of
from bnet.language.parser import parse_in_full
from bnet.model.dag import Family
from bnet.model.densities import DensityCPD
from bnet.model.tables import CategoricalRows, Origin, RowIndex, TabularCPD, UnknownCPD
from bnet.model.validation import SizeBudget, require_covered
from bnet.notation import counted, listing
from bnet.variables import Variable

MAX_JOINT_ENTRIES = 100_000


class TableReader:
    def __init__(self, diagnostics: Diagnostics) -> None:
        self.diagnostics = diagnostics
        self.allowance = SizeBudget()

    def conditional(
        self, table: syntax.Table, child: Variable, columns: Sequence[Mention], context: Context
    ) -> TabularCPD | DensityCPD | UnknownCPD:
        if isinstance(table.body, syntax.PlainBody):
            if found := plain.distribution(table, child, [column.variable for column in columns]):
                self.allowance.spend(len(found.row_of) * len(child.states), table.heading)
                return found
            table = parse_in_full(table)
        if _is_unknown(table):
            return UnknownCPD(tuple(len(column.variable.states) for column in columns))
        rows = _rows(table, len(columns))
        self.allowance.spend(len(rows) * (len(child.states) + child.dimensions), table.heading)
        cases = self._cases(table, rows, columns, max(1, len(child.states)))
        block = distributions.read_block([row.entry for row in rows], [row.span for row in rows], child, context)
        if cases is None:
            raise AlreadyReported
        if isinstance(block, CategoricalRows):
            return TabularCPD(cases.sizes, cases.row_of, block)
        return DensityCPD(cases.sizes, cases.row_of, block)

    def joint(self, table: syntax.Table, children: Sequence[Mention], context: Context) -> dict[str, Family]:
        """By the chain rule: each variable depends on all those before it."""
        if table.parents:
            raise SourceError(table.heading, "a joint table cannot have parents; give each variable its own table")
        names, sizes = [child.name for child in children], [len(child.variable.states) for child in children]
        if math.prod(sizes) > MAX_JOINT_ENTRIES:
            raise SourceError(table.heading, f"a joint table can have {MAX_JOINT_ENTRIES:,} entries")
        self.allowance.spend(100 * math.prod(sizes), table.heading)
        cells = [Fraction(1)] * math.prod(sizes) if _is_unknown(table) else self._joint_cells(table, children, context)
        mass = np.array(cells, object)
        families = {}
        for position in reversed(range(len(children))):
            rows = mass.reshape(-1, sizes[position])
            mass = rows.sum(axis=1)
            # Any row will do for a combination that never occurs.
            rows = np.array(
                [row / total if total else row + Fraction(1, len(row)) for row, total in zip(rows, mass, strict=True)]
            )
            origin = Origin([table.span] * len(rows), unknown=range(len(rows) * _is_unknown(table)))
            conditional = TabularCPD(tuple(sizes[:position]), np.arange(len(rows)), CategoricalRows(rows, origin))
            others = (*names[:position], *names[position + 1 :])
            families[names[position]] = Family(
                tuple(names[:position]), conditional, table.span, joint_with=others, body=table.body_span
            )
        return families

    def _joint_cells(self, table: syntax.Table, children: Sequence[Mention], context: Context) -> list[Fraction]:
        count = math.prod(len(child.variable.states) for child in children)
        if isinstance(table.body, syntax.Keyword) and table.body.text == "uniform":
            return [Fraction(1, count)] * count
        if not isinstance(table.body, list):
            raise SourceError(
                table.body.span, "a joint table is 'uniform', or has a row for each combination of states"
            )
        cases = self._cases(table, table.body, children, 1)
        cells = []
        for row in table.body:
            if not isinstance(row.entry, syntax.Cell):
                raise SourceError(row.entry.span, "a row of a joint table has one number")
            cells.append(row.entry)
        if cases is None:
            raise AlreadyReported
        return distributions.shares([cells[row] for row in cases.row_of], table.heading, context)

    def _cases(
        self, table: syntax.Table, rows: Sequence[syntax.Row], columns: Sequence[Mention], width: int
    ) -> RowIndex | None:
        """Give each combination of states to the first row that matches it. None if there are mistakes."""
        sizes = tuple(len(column.variable.states) for column in columns)
        self.allowance.spend(math.prod(sizes) * width, table.heading)
        row_of = np.full([size for size in sizes if size > 1], -1, np.int32)
        matched = 0
        for number, row in enumerate(rows):
            with self.diagnostics.gathering():
                matches = row_of[(*_selection(row, columns), ...)]
                self.allowance.spend(matches.size // 20, row.span)
                free = matches < 0
                if not free.any():
                    self.diagnostics.warn(row.span, "this row is never used: earlier rows match all its cases")
                matches[free] = number
                matched += 1
        if matched == len(rows):
            with self.diagnostics.gathering():
                cases = RowIndex(sizes, row_of.ravel())
                require_covered(cases, [(column.text, column.variable.states) for column in columns], table.heading)
                return cases
        return None


def _is_unknown(table: syntax.Table) -> bool:
    return isinstance(table.body, syntax.Keyword) and table.body.text == "?"


def _rows(table: syntax.Table, columns: int) -> list[syntax.Row]:
    """A single distribution is a row that matches everything, where there is nothing to match."""
    if isinstance(table.body, list):
        return table.body
    assert not isinstance(table.body, syntax.Noisy | syntax.PlainBody)
    if columns:
        example = ", ".join("*" * columns)
        raise SourceError(table.body.span, f"a table with parents has rows, as in {{ {example} -> ... }}")
    return [syntax.Row(table.span, [], table.body)]


def _selection(row: syntax.Row, columns: Sequence[Mention]) -> list[int | slice]:
    if len(row.patterns) != len(columns):
        raise SourceError(_patterns_span(row), _mismatch(len(row.patterns), columns))
    states = [
        slice(None) if isinstance(pattern, syntax.Keyword) else state_of(column.variable, pattern)
        for pattern, column in zip(row.patterns, columns, strict=True)
    ]
    return [state for state, column in zip(states, columns, strict=True) if len(column.variable.states) > 1]


def _patterns_span(row: syntax.Row) -> Span:
    return row.span.through(row.patterns[-1].span)


def _mismatch(patterns: int, columns: Sequence[Mention]) -> str:
    if not columns:
        return "a table without parents has no rows; write P(...) = {state: probability, ...}"
    names = listing(column.text for column in columns)
    return f"this row names {counted(patterns, 'state')}, but needs one for each of: {names}"
