"""Rows that are statements of their own, as `P(A | B, not C) = 0.9` is, gathered into one table for each variable."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple, cast

from bnet.diagnostics import AlreadyReported, Diagnostics, SourceError
from bnet.language import syntax
from bnet.language.coefficients import blanks_in
from bnet.language.context import Context, running_over
from bnet.language.literals import states_in
from bnet.language.names import Mention
from bnet.language.parser import parse_entry
from bnet.language.probabilities import is_rest
from bnet.language.scopes import Scope
from bnet.model.texts import membership_text
from bnet.notation import heading_text, listing, spell

_Statements = Sequence[tuple[syntax.Statement, Scope]]
TableOrRow = syntax.Table | syntax.RowStatement
_ONE_ENTRY = syntax.Entry | syntax.NumericEntry


class Outcome(NamedTuple):
    """A variable in the heading of a row, with the positions of its states there, or None if none is meant."""

    reference: syntax.Reference
    mention: Mention
    states: frozenset[int] | None


class StatedRow(NamedTuple):
    """A row's statement with its names looked up. If the child has a state, it gives that one probability."""

    statement: TableOrRow
    child: Outcome
    # By the text of their mentions.
    parents: Mapping[str, Outcome]
    entry: syntax.Entry
    context: Context

    @property
    def case(self) -> frozenset[tuple[str, frozenset[int] | None]]:
        """The states of the parents, in no order."""
        return frozenset((name, parent.states) for name, parent in self.parents.items())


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
    faulty = set()
    for name, group in by_child.items():
        if not any(is_a_row(table, context) for table, _, context in group):
            table, _, context = group[0]
            with diagnostics.gathering():
                _warn_of_idle_parent(cast(syntax.Table, table), context, diagnostics)
            continue
        keys = [(table, scope.prefix) for table, scope, _ in group]
        replacements |= dict.fromkeys(keys)
        rows = []
        for table, _, context in group:
            with diagnostics.gathering():
                rows.append(read_row(table, context))
        with diagnostics.gathering():
            if len(rows) == len(group):
                replacements[keys[0]] = _table(rows, diagnostics)
        if replacements[keys[0]] is None:
            faulty.add(name.partition("[")[0])

    gathered = []
    for statement, scope in statements:
        new = replacements.get((statement, scope.prefix), statement) if isinstance(statement, TableOrRow) else statement
        if new:
            gathered.append((new, scope))
    return gathered, faulty


def may_be_a_row(table: TableOrRow) -> bool:
    """Return whether a statement has the form of a row: one variable before the bar, and one distribution."""
    return isinstance(table, syntax.RowStatement) or (len(table.children) == 1 and isinstance(table.body, _ONE_ENTRY))


def is_a_row(table: TableOrRow, context: Context) -> bool:
    """Return whether a statement is a row even if no other is about its variable.

    `P(A | B) = 0.9` is, but not `P(A | B) = ?` or `P(A | B) = 0.1 + B / 2`, which are whole tables.
    """
    if isinstance(table, syntax.RowStatement):
        return True
    if not may_be_a_row(table):
        return False
    with suppress(SourceError):
        if any(map(context.may_be_a_state, [*table.children, *table.parents])):
            return True
        parents = [context.find(parent) for parent in table.parents]
        if not all(parent is None or parent.is_discrete for parent in parents):
            return False
        if not any(parent and parent.true_position is not None for parent in parents):
            return False
        assert isinstance(table.body, _ONE_ENTRY)
        if isinstance(table.body, syntax.NumericEntry):
            return True
        names = syntax.references_in(table.body)
        return not any(blanks_in(table.body)) and all(context.constant(name) is not None for name in names)
    return False


def child_name(table: TableOrRow, context: Context) -> str:
    """Return the variable, plate or member whose table a statement is part of, or what is written if there is none."""
    child, _ = syntax.test_of(_literals(table)[0])
    try:
        reference = context.spelt_out(child).reference
        return running_over(reference, context).mention(reference).name
    except (SourceError, AlreadyReported):
        return context.scope.prefix + child.reference.name.text


def read_row(statement: TableOrRow, context: Context) -> StatedRow:
    """Return a statement as a row, with the states that its heading names."""
    written_child, *written_parents = _literals(statement)
    child_test, _ = syntax.test_of(written_child)
    context = running_over(context.spelt_out(child_test).reference, context)
    child = _outcome(written_child, context, is_parent=False)
    parents: dict[str, Outcome] = {}
    for literal in written_parents:
        parent = _outcome(literal, context, is_parent=True)
        if parents.setdefault(parent.mention.text, parent) is not parent:
            raise SourceError(literal.span, f"'{parent.mention.text}' is listed twice")
    entry = parse_entry(statement.body.span) if isinstance(statement.body, syntax.NumericEntry) else statement.body
    assert isinstance(entry, syntax.Entry)
    if child.states is not None:
        _require_one_probability(child, entry, written_child)
    if any(blanks_in(entry)) and any(len(parent.states or ()) > 1 for parent in parents.values()):
        raise SourceError(entry.span, "a row that is to be learned names one state of each parent")
    return StatedRow(statement, child, parents, entry, context)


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


def _literals(statement: TableOrRow) -> list[syntax.Literal]:
    """Return the child and then the parents, as the heading writes them."""
    if isinstance(statement, syntax.RowStatement):
        return [statement.child, *statement.parents]
    return [syntax.Test(reference.span, reference, []) for reference in (*statement.children, *statement.parents)]


def _outcome(literal: syntax.Literal, context: Context, *, is_parent: bool) -> Outcome:
    """Return what a part of a heading means. A Boolean parent alone is true, and any other is in any of its states."""
    written, is_negated = syntax.test_of(literal)
    if context.is_index(written.reference):
        test, mention = written, context.index_column()
    else:
        test = context.spelt_out(written)
        mention = context.mention(test.reference)
    variable = mention.variable
    if test.states and not variable.is_discrete:
        advice = "name it alone, and use it in a formula" if is_parent else "name it alone, and give it a density"
        raise SourceError(literal.span, f"'{variable.name}' is continuous, so it has no states; {advice}")
    if test.states:
        states = frozenset(state for each in test.states for state in states_in(variable, each, context.number))
    elif variable.true_position is not None and (is_parent or literal is not written):
        states = frozenset([variable.true_position])
    elif is_negated:
        advice = f"; name a state, as in {test.span.text} != {spell(variable.states[0])}" if variable.states else ""
        raise SourceError(literal.span, f"'{variable.name}' is not Boolean{advice}")
    else:
        return Outcome(test.reference, mention, None)
    if is_negated:
        states = frozenset(range(len(variable.states))) - states
    if not states:
        raise SourceError(literal.span, f"this leaves '{variable.name}' no state")
    return Outcome(test.reference, mention, states)


def _require_one_probability(child: Outcome, entry: syntax.Entry, written: syntax.Literal) -> None:
    """Refuse a statement about a state of the child, unless it gives one known number to one state."""
    name, states = syntax.reference_text(child.reference), child.mention.variable.states
    if child.states and len(child.states) > 1:
        example = f"{name} = {spell(states[min(child.states)])}"
        raise SourceError(written.span, f"this is {len(child.states)} states; give one at a time, as in P({example})")
    if not _is_known_number(entry):
        advice = f"for a distribution, a '?' or a 'worth', write only {name} before the bar"
        raise SourceError(entry.span, f"the probability of one state is one number; {advice}")


def _table(rows: Sequence[StatedRow], diagnostics: Diagnostics) -> syntax.GatheredRows:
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
    body, lacking = [], []
    for same_case in by_case.values():
        patterns = [_pattern(same_case[0].parents[name]) for name in columns]
        entry, lacking_states = _entry(same_case)
        body.append(syntax.Row(same_case[0].statement.span, patterns, entry))
        lacking += [_heading_of_state(same_case[0], state) for state in lacking_states]
    references = [parent.reference for parent in first.parents.values()]
    places = [row.statement.span for row in rows]
    return syntax.GatheredRows(places[0], [first.child.reference], references, body, places, lacking)


def _require_same_names(row: StatedRow, first: StatedRow) -> None:
    """Refuse a row that does not have the parents of the first, or that calls them by other names."""
    child, place = first.child.mention.text, first.statement.span.place
    if row.parents.keys() != first.parents.keys():
        parents = f"has {listing(first.parents)}" if first.parents else "has none"
        raise SourceError(row.statement.span, f"all rows of '{child}' name the same parents; that at {place} {parents}")
    if row.context.scope.prefix != first.context.scope.prefix:
        raise SourceError(row.statement.span, f"all rows of '{child}' stand in one component; another is at {place}")
    if row.context.running != first.context.running:
        raise SourceError(row.statement.span, f"all rows of '{child}' have the same running index as that at {place}")


def _pattern(parent: Outcome) -> syntax.Pattern:
    span, states = parent.reference.span, parent.mention.variable.states
    if parent.states is None:
        return syntax.Keyword(span)
    if len(parent.states) == 1:
        return syntax.Label(span, states[min(parent.states)])
    return syntax.States(span, sorted(parent.states))


def _entry(rows: Sequence[StatedRow]) -> tuple[syntax.Entry, list[int]]:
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
    left_out = [state for state in range(len(variable.states)) if state not in given]
    place, lacking = rows[-1].statement.span, []
    is_settled = any(map(is_rest, cells.values())) or (len(left_out) > 1 and _sum_to_one(cells.values(), first.context))
    if left_out and not is_settled:
        cells[left_out[-1]] = syntax.ImpliedKeyword(place, "rest")
        lacking = left_out[:-1]
    return syntax.Named(
        place, [(syntax.Label(place, variable.states[state]), cells[state]) for state in cells]
    ), lacking


def _state_given_by(row: StatedRow) -> int | None:
    """Return the position of the one state whose probability a statement gives, or None if it gives a distribution."""
    if row.child.states:
        return min(row.child.states)
    return row.child.mention.variable.true_position if _is_known_number(row.entry) else None


def _is_known_number(entry: syntax.Entry) -> bool:
    if isinstance(entry, syntax.Keyword):
        return is_rest(entry)
    return isinstance(entry, syntax.Cell) and not any(blanks_in(entry))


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
