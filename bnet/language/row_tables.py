"""Gathering the rows that are statements of their own into one table for each variable."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from itertools import islice
from typing import cast

from bnet.diagnostics import AlreadyReported, Diagnostics, SourceError
from bnet.language import syntax
from bnet.language.coefficients import blanks_in
from bnet.language.context import Context
from bnet.language.patterns import MOST_MISSING_ROWS
from bnet.language.probabilities import is_rest
from bnet.language.row_statements import (
    Outcome,
    StatedRow,
    TableOrRow,
    child_name,
    is_a_row,
    is_known_number,
    may_be_a_row,
    read_row,
)
from bnet.language.scopes import Scope
from bnet.model.texts import membership_text
from bnet.model.validation import SizeBudget
from bnet.notation import heading_text, listing

_Statements = Sequence[tuple[syntax.Statement, Scope]]
# What each state that a row names counts for in the size budget. `X != x` names all but one.
_ENTRIES_PER_STATE = 10


def with_rows_gathered(
    statements: _Statements, context_of: Callable[[Scope], Context], diagnostics: Diagnostics
) -> tuple[_Statements, set[str]]:
    """Return the statements with one table in place of each variable's rows, and those whose rows have faults."""
    tables = [(each, scope) for each, scope in statements if isinstance(each, TableOrRow) and may_be_a_row(each)]
    if all(isinstance(table, syntax.Table) and _is_plain_root(table, context_of(scope)) for table, scope in tables):
        return statements, set()

    by_child: dict[str, list[tuple[TableOrRow, Scope, Context]]] = {}
    for table, scope in tables:
        context = context_of(scope)
        by_child.setdefault(child_name(table, context), []).append((table, scope, context))
    replacements: dict[tuple[TableOrRow, str], syntax.Table | None] = {}
    faulty, budget = set(), SizeBudget()
    for name, group in by_child.items():
        if not any(is_a_row(table, context) for table, _, context in group):
            table, _, context = group[0]
            with diagnostics.gathering():
                _warn_of_idle_parent(cast(syntax.Table, table), context, diagnostics)
            continue
        keys = [(table, scope.prefix) for table, scope, _ in group]
        replacements |= dict.fromkeys(keys)
        with diagnostics.gathering():
            rows = _read_rows([(table, context) for table, _, context in group], budget, diagnostics)
            replacements[keys[0]] = gathered(rows, diagnostics)
        if replacements[keys[0]] is None:
            faulty.add(name.partition("[")[0])

    result = []
    for statement, scope in statements:
        new = replacements.get((statement, scope.prefix), statement) if isinstance(statement, TableOrRow) else statement
        if new:
            result.append((new, scope))
    return result, faulty


def _read_rows(
    statements: Sequence[tuple[TableOrRow, Context]], budget: SizeBudget, diagnostics: Diagnostics
) -> list[StatedRow]:
    """Return the rows of one variable, once the faults of all of them are reported."""
    rows = []
    for statement, context in statements:
        with diagnostics.gathering():
            row = read_row(statement, context)
            named_states = sum(len(parent.states or ()) for parent in row.parents.values())
            budget.spend(named_states * _ENTRIES_PER_STATE, statement.span)
            rows.append(row)
    if len(rows) < len(statements):
        raise AlreadyReported
    return rows


def _warn_of_idle_parent(table: syntax.Table, context: Context, diagnostics: Diagnostics) -> None:
    """Warn of a whole table that reads like one row, since it has a Boolean parent but uses only continuous ones."""
    booleans = [each for each in table.parents if (parent := context.find(each)) and parent.true_position is not None]
    if not booleans or not isinstance(table.body, syntax.Entry) or any(blanks_in(table.body)):
        return
    used = filter(None, map(context.find, context.references_in(table.body)))
    if not any(variable.is_discrete for variable in used):
        idle = booleans[0].span
        advice = f"add a row for 'not {idle.text}', or write the table in braces, with '*' for any state"
        diagnostics.warn(idle, f"this serves both states of {idle.text}, since its formula ignores them; {advice}")


def _is_plain_root(table: syntax.Table, context: Context) -> bool:
    return not table.parents and not is_a_row(table, context)


def gathered(rows: Sequence[StatedRow], diagnostics: Diagnostics) -> syntax.GatheredRows:
    """Return the table of all the rows of one variable. Its columns are in the order of the first."""
    first = rows[0]
    by_case: dict[object, list[StatedRow]] = {}
    for row in rows:
        with diagnostics.gathering():
            _require_same_names(row, first)
            by_case.setdefault(row.case, []).append(row)
    if sum(map(len, by_case.values())) < len(rows):
        raise AlreadyReported
    columns = [name for name, parent in first.parents.items() if parent.mention.variable.is_discrete]
    body = []
    lacking: list[str] = []
    for same_case in by_case.values():
        patterns = [_pattern(same_case[0].parents[name]) for name in columns]
        entry, lacking_states = _entry(same_case)
        body.append(syntax.Row(same_case[0].statement.span, patterns, entry))
        lacking += [
            _heading_of_state(same_case[0], state) for state in islice(lacking_states, MOST_MISSING_ROWS - len(lacking))
        ]
    references = [parent.reference for parent in first.parents.values()]
    places = [row.statement.span for row in rows]
    return syntax.GatheredRows(places[0], [first.child.reference], references, body, places, lacking)


def _require_same_names(row: StatedRow, first: StatedRow) -> None:
    """Refuse a row that does not have the parents of the first, or that calls them by other names."""
    if row.parents.keys() != first.parents.keys():
        rule = f"name the same parents; the first names {listing(first.parents) or 'none'}"
    elif row.context.scope.prefix != first.context.scope.prefix:
        rule = "stand in one component; the first stands elsewhere"
    elif row.context.running != first.context.running:
        rule = "have the same running index; the first has another"
    else:
        return
    message = f"all rows of '{first.child.mention.text}' must {rule}, at {first.statement.span.place}"
    raise SourceError(row.statement.span, message)


def _pattern(parent: Outcome) -> syntax.Pattern:
    span, states = parent.reference.span, parent.mention.variable.states
    if parent.states is None:
        return syntax.Keyword(span)
    if len(parent.states) == 1:
        return syntax.Label(span, states[min(parent.states)])
    return syntax.States(span, sorted(parent.states))


def _entry(rows: Sequence[StatedRow]) -> tuple[syntax.Entry, Iterable[int]]:
    """Return the distribution that the statements about one case give, and the states whose probability it lacks.

    One state may be left out, and takes the rest.
    """
    first, variable = rows[0], rows[0].child.mention.variable
    if len(rows) == 1 and first.child.states is None:
        return first.entry, []
    given: dict[int, StatedRow] = {}
    for row in rows:
        state = _state_given_by(row)
        if state is None or state in given:
            earlier = first if state is None else given[state]
            later = rows[1] if row is first else row
            raise SourceError(later.statement.span, f"this is given already, at {earlier.statement.span.place}")
        given[state] = row
    cells = {state: cast(syntax.Cell, row.entry) for state, row in given.items()}
    place, states = rows[-1].statement.span, range(len(variable.states))
    left_out = len(states) - len(given)
    is_settled = any(map(is_rest, cells.values())) or (left_out > 1 and _sum_to_one(cells.values(), first.context))
    lacking: Iterable[int] = ()
    if left_out and not is_settled:
        last = next(state for state in reversed(states) if state not in given)
        cells[last] = syntax.ImpliedKeyword(place, "rest")
        lacking = (state for state in states if state not in cells)
    named = syntax.Named(place, [(syntax.Label(place, variable.states[state]), cells[state]) for state in cells])
    return named, lacking


def _state_given_by(row: StatedRow) -> int | None:
    """Return the position of the one state whose probability a statement gives, or None if it gives a distribution."""
    if row.child.states:
        return min(row.child.states)
    return row.child.mention.variable.true_position if is_known_number(row.entry) else None


def _sum_to_one(cells: Iterable[syntax.Cell], context: Context) -> bool:
    """Return whether some probabilities are numbers that leave nothing for any other state."""
    with suppress(SourceError):
        return sum(map(context.number, cells)) == 1
    return False


def _heading_of_state(row: StatedRow, state: int) -> str:
    """Return the heading of the statement that gives another state's probability in the same case."""
    child = row.child._replace(states=frozenset([state]))
    child_text, *parent_texts = map(_outcome_text, (child, *row.parents.values()))
    return heading_text(child_text, parent_texts)


def _outcome_text(outcome: Outcome) -> str:
    name = syntax.reference_text(outcome.reference)
    return name if outcome.states is None else membership_text(outcome.mention.variable, name, outcome.states)
