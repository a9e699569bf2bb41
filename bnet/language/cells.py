"""Rows whose cells are formulas in the parents, such as `logistic(-2 + 0.2 * Dose)`.

Such a row becomes one distribution for each distinct value of its cells.
"""

from collections import ChainMap
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple, cast

import numpy as np

from bnet.arrays import Array, configuration_at
from bnet.diagnostics import SourceError
from bnet.expressions.decomposition import Decomposition
from bnet.expressions.divorcing import decompose_together
from bnet.expressions.value_tables import Undefined
from bnet.language import syntax
from bnet.language.coefficients import require_no_coefficients
from bnet.language.context import Context
from bnet.language.definitions import where, within_limits
from bnet.language.distributions import WrittenRow, cells_of
from bnet.language.formulas import ExpressionReader
from bnet.language.names import Mention


class Formulas(NamedTuple):
    """The cells of one row that mention parents, and their values as a function of the parents on these `axes`."""

    row: syntax.Row
    cells: Sequence[syntax.Cell]
    axes: Sequence[int]
    decomposition: Decomposition


class FormulaReader:
    """Reads the formulas of one table, whose parents are the `columns`. The running index can be one."""

    def __init__(self, columns: Sequence[Mention], context: Context) -> None:
        self._columns = columns
        self._axes = {column.text: axis for axis, column in enumerate(columns)}
        index = {
            each.name: each.variable for each in columns if context.running and each.name == context.running.letter
        }
        self.context = replace(context, variables=ChainMap(index, cast(Any, context.variables))) if index else context

    def formulas(self, row: syntax.Row) -> Formulas | None:
        """Return the formulas of a row, or None if it has only numbers and constants."""
        cells = [cell for cell in cells_of(row.entry) if self._mentions_a_variable(cell)]
        if not cells:
            return None
        for cell in cells_of(row.entry):
            require_no_coefficients(cell)
        if isinstance(row.entry, syntax.Weighed):
            raise SourceError(row.entry.span, "a row that is a formula in the parents cannot have a 'worth'")
        reader = ExpressionReader(self.context, parents=self._axes)
        quantities = [reader.quantity(cell) for cell in cells]
        axes = sorted(self._axes[name] for name in reader.mentions)
        sizes = {self._columns[axis].text: len(self._columns[axis].variable.states) for axis in axes}
        with within_limits(row.entry.span):
            return Formulas(row, cells, axes, decompose_together(quantities, sizes))

    def rows_serving(self, formulas: Formulas, configurations: Array) -> tuple[list[WrittenRow], Array]:
        """Return the distinct rows for some configurations of all the parents, and the row that serves each."""
        states = configuration_at(configurations, [len(column.variable.states) for column in self._columns])
        arguments = [states[axis] for axis in formulas.axes]
        results = formulas.decomposition.run(arguments, len(configurations))
        codes, firsts, row_of = np.unique(results, return_index=True, return_inverse=True)
        first_with = dict(zip(codes.tolist(), firsts.tolist(), strict=True))

        def example(code: int) -> list[int]:
            return [states[first_with[code]] for states in arguments]

        return [self._row(formulas, code, example) for code in first_with], row_of

    def all_rows(self, formulas: Formulas) -> tuple[list[WrittenRow], Decomposition]:
        """Return the distinct rows for all configurations, and the function of all the parents that chooses one."""
        whole = formulas.decomposition
        possible = whole.possible_results()
        rows = [self._row(formulas, code, whole.example) for code in possible]
        position = {code: row for row, code in enumerate(possible)}
        chooser = whole.with_results([position.get(code, 0) for code in range(len(whole.values))], range(len(rows)))
        sizes = tuple(len(column.variable.states) for column in self._columns)
        return rows, chooser.with_states_merged().among(sizes, formulas.axes)

    def _row(self, formulas: Formulas, code: int, example: Callable[[int], list[int] | None]) -> WrittenRow:
        """Return the row for one value of the formulas. `example` finds states of the parents that give it."""

        def circumstances() -> str:
            states = example(code)
            if states is None:
                return ", for a value that may never occur, since the formula is too large to be sure"
            return where([self._columns[axis] for axis in formulas.axes], states)

        values, entry = formulas.decomposition.values[code], formulas.row.entry
        if isinstance(values, Undefined):
            raise SourceError(values.span or entry.span, values.message + circumstances())
        return WrittenRow(entry, formulas.row.span, dict(zip(formulas.cells, values, strict=True)), circumstances)

    def _mentions_a_variable(self, cell: syntax.Cell) -> bool:
        if isinstance(cell, syntax.Number):
            return False
        context = self.context
        return any(context.constant(each) is None and context.find(each) for each in context.references_in(cell))
