"""Rows that are statements of their own, as `P(A | B, not C) = 0.9` is."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

from bnet.diagnostics import AlreadyReported, SourceError
from bnet.language import syntax
from bnet.language.coefficients import blanks_in
from bnet.language.context import Context, running_over
from bnet.language.literals import states_in
from bnet.language.names import Mention
from bnet.language.parser import parse_entry
from bnet.language.probabilities import is_rest
from bnet.notation import spell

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
    _require_no_use_of_bare_booleans(entry, written_parents, context)
    return StatedRow(statement, child, parents, entry, context)


def rows_or_nothing(statements: Sequence[TableOrRow], context: Context) -> list[StatedRow]:
    """Return some statements as rows, or nothing if any cannot be read as one."""
    if not all(map(may_be_a_row, statements)):
        return []
    try:
        return [read_row(statement, context) for statement in statements]
    except (SourceError, AlreadyReported):
        return []


def _require_no_use_of_bare_booleans(entry: syntax.Entry, parents: Sequence[syntax.Literal], context: Context) -> None:
    """Refuse a formula such as that of `P(A | B) = if B then 1 else 0` in a row, since it is meant for both states."""
    if isinstance(entry, syntax.Number):
        return
    bare = {
        syntax.reference_text(each.reference) for each in parents if isinstance(each, syntax.Test) and not each.states
    }
    for reference in syntax.references_in(entry):
        variable = context.find(reference)
        if variable and variable.true_position is not None and syntax.reference_text(reference) in bare:
            advice = "a formula in it makes a whole table, which stands without other rows"
            raise SourceError(reference.span, f"in this row, {reference.span.text} is true; {advice}")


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
    if not is_known_number(entry):
        advice = f"for a distribution, a '?' or a 'worth', write only {name} before the bar"
        raise SourceError(entry.span, f"the probability of one state is one number; {advice}")


def is_known_number(entry: syntax.Entry) -> bool:
    if isinstance(entry, syntax.Keyword):
        return is_rest(entry)
    return isinstance(entry, syntax.Cell) and not any(blanks_in(entry))
