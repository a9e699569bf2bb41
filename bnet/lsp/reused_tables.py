"""Keeping the tables that an edit did not touch. A statement is unchanged if it is the very same node as before."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from itertools import chain
from typing import NamedTuple

from bnet.cpds.base import CPD
from bnet.diagnostics import Diagnostics, SourceError
from bnet.language import syntax
from bnet.language.context import Context
from bnet.language.declarations import Declarations
from bnet.language.distributions import cells_of
from bnet.language.names import Mention
from bnet.language.row_statements import TableOrRow, child_name, may_be_a_row
from bnet.language.row_tables import with_rows_gathered
from bnet.language.rows import TableReader
from bnet.language.scopes import Expansion, Scope
from bnet.variables import Variable

_Scoped = Sequence[tuple[syntax.Statement, Scope]]
_Rows = tuple[syntax.Statement, ...]


class _Meanings:
    """What some names meant when a table was read."""

    def __init__(self, references: Iterable[syntax.Reference], context: Context) -> None:
        self._references = list({reference.name.text: reference for reference in references}.values())
        self._meanings = self._in(context)

    def still_hold(self, context: Context) -> bool:
        return self._in(context) == self._meanings

    def _in(self, context: Context) -> list[object]:
        return [_meaning(reference, context) for reference in self._references]


def _meaning(reference: syntax.Reference, context: Context) -> object:
    """Return the constant or the variable that a name stands for, or else the variable of which it is a state."""
    variable, value = context.find(reference), context.constant(reference)
    if variable is None and value is None:
        with suppress(SourceError):
            return "state", context.find(context.variable_meant_by(reference))
    # The type of a number tells whether it is exact.
    return variable, value, type(value)


class _Gathered(NamedTuple):
    """The table that some statements give row by row."""

    table: syntax.GatheredRows
    meanings: _Meanings


class _Read(NamedTuple):
    """A CPD, with all that it was made from beside its text, and what it took from the size budget."""

    cpd: CPD
    child: Variable
    columns: Sequence[Mention]
    meanings: _Meanings
    entries: int


_Cpds = dict[tuple[syntax.Table, str], _Read]


class ReusedTables:
    """Two stages of one analysis, which take over what they can from the `previous` one."""

    def __init__(self, previous: "ReusedTables | None") -> None:
        self._gathered_before = previous._gathered if previous else {}
        self._cpds_before = previous._cpds if previous else {}
        self._gathered: dict[_Rows, _Gathered] = {}
        self._cpds: _Cpds = {}

    def reader(self, diagnostics: Diagnostics) -> TableReader:
        """Return a reader that knows the CPDs of the previous analysis."""
        return _ReusingReader(diagnostics, self._cpds_before, self._cpds)

    def declare(self, expansion: Expansion, diagnostics: Diagnostics) -> Declarations:
        """Return what `Declarations` would. That ends by gathering rows, so the tables are kept from it until then."""
        statements = expansion.statements
        expansion.statements = [pair for pair in statements if not isinstance(pair[0], TableOrRow)]
        declarations = Declarations(expansion, diagnostics)
        expansion.statements, faulty = self._gather_rows(statements, declarations.context, diagnostics)
        declarations.doubtful |= faulty
        return declarations

    def _gather_rows(
        self, statements: _Scoped, context_of: Callable[[Scope], Context], diagnostics: Diagnostics
    ) -> tuple[_Scoped, set[str]]:
        """Return what `with_rows_gathered` would. The rows in components are gathered anew each time."""
        context, groups = context_of(Scope()), _rows_outside_components(statements, context_of)
        replacements: dict[syntax.Statement, syntax.Statement | None] = {}
        for rows in groups:
            known = self._gathered_before.get(rows)
            if known and known.meanings.still_hold(context):
                self._gathered[rows] = known
                replacements |= {**dict.fromkeys(rows), rows[0]: known.table}
        remaining = [(new, scope) for each, scope in statements if (new := replacements.get(each, each))]
        gathered, faulty = with_rows_gathered(remaining, context_of, diagnostics)

        new_groups = {rows[0].span: rows for rows in groups if rows not in self._gathered}
        for table, _ in gathered:
            if isinstance(table, syntax.GatheredRows) and (new_rows := new_groups.get(table.span)):
                references = chain.from_iterable(map(context.references_in, new_rows))
                self._gathered[new_rows] = _Gathered(table, _Meanings(references, context))
        return gathered, faulty


class _ReusingReader(TableReader):
    """Reads again only the tables that have changed, or that have a fault or a warning."""

    def __init__(self, diagnostics: Diagnostics, before: _Cpds, now: _Cpds) -> None:
        super().__init__(diagnostics)
        self._before, self._now = before, now

    def conditional(self, table: syntax.Table, child: Variable, columns: Sequence[Mention], context: Context) -> CPD:
        key = (table, context.scope.prefix)
        known = self._before.get(key)
        if known and (known.child, known.columns) == (child, columns) and known.meanings.still_hold(context):
            self.budget.spend(known.entries, table.heading)
            self._now[key] = known
            return known.cpd

        spent_before = self.budget.spent
        cpd = super().conditional(table, child, columns, context)
        if not self._has_remarks(table):
            meanings = _Meanings(_names_in_body(table, context), context)
            self._now[key] = _Read(cpd, child, columns, meanings, self.budget.spent - spent_before)
        return cpd

    def _has_remarks(self, table: syntax.Table) -> bool:
        """Return whether any error or warning lies in the paragraphs of a table."""
        sources = {span.source for span in (table.places if isinstance(table, syntax.GatheredRows) else [table.span])}
        return any(span.source in sources for span in chain(self.diagnostics.errors, self.diagnostics.warnings))


def _rows_outside_components(statements: _Scoped, context_of: Callable[[Scope], Context]) -> list[_Rows]:
    """Return the statements that may be rows, for each variable that has none in a component."""
    outermost = context_of(Scope())
    by_child: dict[str, list[syntax.Statement]] = {}
    in_components = set()
    for statement, scope in statements:
        if isinstance(statement, TableOrRow) and may_be_a_row(statement):
            if scope.prefix:
                in_components.add(child_name(statement, context_of(scope)))
            else:
                by_child.setdefault(child_name(statement, outermost), []).append(statement)
    return [tuple(rows) for child, rows in by_child.items() if child not in in_components]


def _names_in_body(table: syntax.Table, context: Context) -> list[syntax.Reference]:
    """Return the constants and variables in a table's body. Walking all of it would take as long as reading it."""
    parts: list[syntax.Node] = []
    if isinstance(table.body, list):
        for row in table.body:
            parts += row.patterns
            parts += [row.entry] if isinstance(row.entry, syntax.Weighed) else cells_of(row.entry)
    else:
        parts.append(table.body)
    formulas = [part for part in parts if not isinstance(part, syntax.Name | syntax.Number | syntax.Keyword)]
    return [reference for formula in formulas for reference in context.references_in(formula)]
