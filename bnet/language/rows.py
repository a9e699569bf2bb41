"""Tables written as rows: conditional ones, and joint ones."""

import math
from collections.abc import Sequence
from fractions import Fraction

import numpy as np

from bnet.arrays import Array
from bnet.cpds.base import CPD, RowCPD, TabularCPD
from bnet.cpds.categorical import CategoricalRows
from bnet.cpds.parameters import Origin
from bnet.cpds.unknown import UnknownCPD
from bnet.diagnostics import AlreadyReported, Diagnostics, SourceError
from bnet.language import distributions, syntax
from bnet.language.context import Context, Mention, state_of
from bnet.language.numeric_rows import decode_table, with_ordinary_body
from bnet.language.probabilities import shares
from bnet.model.dag import Family
from bnet.model.validation import SizeBudget, require_covered
from bnet.notation import counted, listing
from bnet.variables import Variable

MAX_JOINT_ENTRIES = 100_000


class TableReader:
    """Reads the tables of one model, whose entries share one size budget."""

    def __init__(self, diagnostics: Diagnostics) -> None:
        self.diagnostics = diagnostics
        self.budget = SizeBudget()

    def conditional(self, table: syntax.Table, child: Variable, columns: Sequence[Mention], context: Context) -> CPD:
        """Return the CPD of `child`. Each row has a pattern for each of the `columns`, which are its parents."""
        if isinstance(table.body, syntax.NumericRows | syntax.NumericEntry):
            decoded = decode_table(table, child, [column.variable for column in columns], context)
            if decoded is not None:
                self.budget.spend(len(decoded.row_of) * len(child.states), table.heading)
                return decoded
            table = with_ordinary_body(table)
        if _is_unknown(table):
            return UnknownCPD(_sizes(columns))
        rows = _rows(table, len(columns))
        self.budget.spend(len(rows) * (len(child.states) + child.dimensions), table.heading)
        row_of = self._match_rows(table, rows, columns, width=max(1, len(child.states)))
        # The numbers are read even if the patterns are faulty, so that all mistakes are reported at once.
        entries, spans = [row.entry for row in rows], [row.span for row in rows]
        parameters = distributions.read_parameters(entries, spans, child, context)
        if row_of is None:
            raise AlreadyReported
        return RowCPD.of(_sizes(columns), row_of, parameters)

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
        marginal = np.array(cells, object)
        families = {}
        for position in reversed(range(len(children))):
            joint_rows = marginal.reshape(-1, sizes[position])
            marginal = joint_rows.sum(axis=1)
            rows = np.array([_normalised(row, total) for row, total in zip(joint_rows, marginal, strict=True)])
            origin = Origin([table.span] * len(rows), unknown=range(len(rows) if is_unknown else 0))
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
        row_of = self._match_rows(table, table.body, children, width=1)
        cells = []
        for row in table.body:
            if not isinstance(row.entry, syntax.Cell):
                raise SourceError(row.entry.span, "a row of a joint table has one number")
            cells.append(row.entry)
        if row_of is None:
            raise AlreadyReported
        return shares([cells[row] for row in row_of], table.heading, context)

    def _match_rows(
        self, table: syntax.Table, rows: Sequence[syntax.Row], columns: Sequence[Mention], width: int
    ) -> Array | None:
        """Return the first row that matches each configuration of the columns, or None after a mistake."""
        sizes = _sizes(columns)
        self.budget.spend(math.prod(sizes) * width, table.heading)
        # NumPy limits the number of axes, so a column with a single state gets none.
        row_of = np.full([size for size in sizes if size > 1], -1, np.int32)
        sound_rows = 0
        for number, row in enumerate(rows):
            with self.diagnostics.gathering():
                # The ellipsis makes this a view even when it is a single element.
                matches = row_of[(*_selection(row, columns), ...)]
                self.budget.spend(matches.size // 20, row.span)
                is_free = matches < 0
                if not is_free.any():
                    self.diagnostics.warn(row.span, "this row is never used: earlier rows match all its cases")
                matches[is_free] = number
                sound_rows += 1
        if sound_rows < len(rows):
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
    """Return the rows of a table. The one distribution of a table without parents is a row without patterns."""
    if isinstance(table.body, list):
        return table.body
    assert not isinstance(table.body, syntax.Causal | syntax.NumericRows | syntax.NumericEntry)
    if columns:
        example = ", ".join("*" * columns)
        raise SourceError(table.body.span, f"a table with parents has rows, as in {{ {example} -> ... }}")
    return [syntax.Row(table.span, [], table.body)]


def _selection(row: syntax.Row, columns: Sequence[Mention]) -> list[int | slice]:
    """Return the index of the configurations that a row matches, over the columns with several states."""
    if len(row.patterns) != len(columns):
        raise SourceError(row.span.through(row.patterns[-1].span), _mismatch(len(row.patterns), columns))
    selection: list[int | slice] = []
    for pattern, column in zip(row.patterns, columns, strict=True):
        states = slice(None) if isinstance(pattern, syntax.Keyword) else state_of(column.variable, pattern)
        if len(column.variable.states) > 1:
            selection.append(states)
    return selection


def _mismatch(patterns: int, columns: Sequence[Mention]) -> str:
    """Return the message for a row with the wrong number of patterns."""
    if not columns:
        return "a table without parents has no rows; write P(...) = {state: probability, ...}"
    names = listing(column.text for column in columns)
    return f"this row names {counted(patterns, 'state')}, but needs one for each of: {names}"
