"""Tables with a continuous parent or with no variance. This is imported only for a model that has one."""

from collections.abc import Callable, Sequence
from typing import TypeVar

from bnet.arrays import Array
from bnet.cpds.base import CPD
from bnet.diagnostics import AlreadyReported, Diagnostics
from bnet.language import syntax
from bnet.language.cells import FormulaReader
from bnet.language.coefficients import blanks_in
from bnet.language.context import Context
from bnet.language.names import Mention
from bnet.language.real_curves import RealCurveReader
from bnet.language.real_rows import RealRowReader
from bnet.language.regressions import RegressionReader
from bnet.variables import Variable

_Row = TypeVar("_Row")


def read_hybrid_table(
    table: syntax.Table,
    written: Sequence[syntax.Row],
    row_of: Array | None,
    child: Variable,
    columns: Sequence[Mention],
    context: Context,
    diagnostics: Diagnostics,
) -> CPD:
    """Return the CPD of the `written` rows. `row_of` is None if their patterns have faults, which are reported."""

    def entries(read: Callable[[syntax.Entry], _Row]) -> tuple[list[_Row], Array]:
        """Return what a reader makes of each entry, with `row_of`, once the faults of all of them are reported."""
        rows = []
        for row in written:
            with diagnostics.gathering():
                rows.append(read(row.entry))
        if row_of is None or len(rows) < len(written):
            raise AlreadyReported
        return rows, row_of

    inner = FormulaReader(columns, context).context
    if not any(any(blanks_in(row.entry)) for row in written):
        reader = RealRowReader(child, columns, inner, table)
        return reader.cpd(written, *entries(reader.row))
    if child.is_discrete:
        curve_reader = RealCurveReader(child, columns, inner, table)
        return curve_reader.open_cpd(written, *entries(curve_reader.open_row))
    learner = RegressionReader(child, columns, inner, table)
    return learner.open_cpd(written, *entries(learner.open_row))
