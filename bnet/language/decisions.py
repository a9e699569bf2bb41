"""From `decision` and `utility` statements to their families."""

from collections import ChainMap
from collections.abc import Sequence
from dataclasses import replace
from fractions import Fraction
from typing import Any, cast

import numpy as np

from bnet.cpds.decisions import DecisionCPD, UtilityCPD
from bnet.cpds.deterministic import DeterministicCPD
from bnet.cpds.real_definitions import DefinitionCPD, RealDefinitionCPD
from bnet.diagnostics import AlreadyReported, SourceError, Span
from bnet.expressions.tree import Constant, Quantity
from bnet.language import syntax
from bnet.language.context import Context
from bnet.language.definitions import read_utility_definition
from bnet.language.formulas import ExpressionReader
from bnet.language.names import Mention, names_and_lags
from bnet.language.patterns import require_no_continuous_patterns
from bnet.language.rows import TableReader
from bnet.model.dag import Family
from bnet.variables import LARGEST_REAL, Domain, Variable

# What a member with a table of its own counts for in the size budget, since it is read anew.
_ENTRIES_PER_MEMBER = 1000
_LARGEST_TABULATED = 100_000


def decision_families(statement: syntax.Decision, decision: Variable, known: Sequence[Mention]) -> dict[str, Family]:
    """Return the family of a decision. The first members of a plate get their own, without what a lag cannot reach."""

    def family(parents: Sequence[Mention]) -> Family:
        names, lags = names_and_lags(parents)
        sizes = tuple(len(parent.variable.states) for parent in parents for _ in parent.members())
        return Family(names, DecisionCPD(sizes), statement.span, lags)

    families = {decision.name: family(known)}
    for position in range(families[decision.name].longest_lag):
        reachable = [parent for parent in known if (parent.lag or 0) <= position]
        families[decision.member(position)] = family([_at_member(parent, position) for parent in reachable])
    return families


def _at_member(parent: Mention, position: int) -> Mention:
    return parent if parent.lag is None else Mention(parent.variable, parent.variable.member(position - parent.lag))


def read_utility(
    statement: syntax.Utility, columns: Sequence[Mention], context: Context, tables: TableReader
) -> tuple[Sequence[Mention], UtilityCPD | DefinitionCPD]:
    """Return the parents and the values of a utility, whose heading has the `columns`."""
    if not isinstance(statement.body, list):
        return _read_formula(statement, statement.body, columns, context)
    heading = syntax.Table(statement.span, [statement.target], statement.parents, statement.body)
    require_no_continuous_patterns(heading, columns)
    cells = [_cell(row.entry) for row in statement.body]
    discrete = [column for column in columns if column.variable.is_discrete]
    row_of = tables.match_rows(heading, statement.body, discrete, context, width=1)
    if row_of is None:
        raise AlreadyReported
    has_formulas = any(context.find(each) for cell in cells for each in context.references_in(cell))
    if has_formulas:
        references = [each for each, column in zip(statement.parents, columns, strict=True) if column in discrete]
        return _read_formula(statement, _as_choice(statement.body, references), columns, context)
    sizes = tuple(len(column.variable.states) for column in discrete)
    return discrete, UtilityCPD.of(sizes, [_number(cell, context) for cell in cells], row_of)


def varies_by_member(statement: syntax.Utility, context: Context) -> bool:
    """Return whether a plate of utilities uses the running index as a number, or looks back by a lag."""
    references = syntax.references_in(statement)
    return context.running is not None and any(each.lag or context.is_index(each) for each in references)


def read_members(
    statement: syntax.Utility, columns: Sequence[Mention], context: Context, tables: TableReader
) -> tuple[Domain, dict[str, Family]]:
    """Return the states of a plate of utilities, and a family for each member. One that a lag cannot serve is 0."""
    assert context.running
    letter, plate = context.running
    assert plate.index
    if plate.index.names and any(context.is_index(each) for each in syntax.references_in(statement)):
        raise SourceError(
            statement.target.span, f"the members of '{plate.name}' have names, so '{letter}' is no number"
        )
    parents_of, cpds = [], []
    for position in range(plate.index.size):
        constants = ChainMap({letter: Fraction(position)}, cast(Any, context.constants))
        parents, cpd = read_utility(statement, columns, replace(context, constants=constants), tables)
        tables.budget.spend(_ENTRIES_PER_MEMBER, statement.target.span)
        if any((parent.lag or 0) > position for parent in parents):
            parents, cpd = [], DeterministicCPD((), Constant(Fraction(0)))
        parents_of.append(tuple(_at_member(parent, position).name for parent in parents))
        cpds.append(cpd)
    shared = _with_the_same_states(cpds, statement.span)
    families = [Family(parents, cpd, statement.span) for parents, cpd in zip(parents_of, shared, strict=True)]
    return shared[0].domain, dict(zip(plate.members(), families, strict=True))


def _with_the_same_states(
    cpds: Sequence[UtilityCPD | DefinitionCPD], span: Span
) -> Sequence[UtilityCPD | RealDefinitionCPD]:
    """Return the CPDs of a plate's members as tables over all their values or, if that cannot be, as continuous."""
    definitions = [cpd for cpd in cpds if not isinstance(cpd, UtilityCPD)]
    if any(cpd.is_hybrid or cpd.configurations > _LARGEST_TABULATED for cpd in definitions):
        return [RealDefinitionCPD(cpd.sizes, cast(Quantity, cpd.expression), span) for cpd in definitions]
    discrete = cast(Sequence[UtilityCPD | DeterministicCPD], cpds)
    own = [
        cpd if isinstance(cpd, UtilityCPD) else UtilityCPD(cpd.sizes, cpd.all_results(), tuple(cpd.values))
        for cpd in discrete
    ]
    numbers = [value for cpd in own for value in cpd.values]
    every = UtilityCPD.of((), numbers, np.arange(len(numbers)))
    by_member = np.split(every.results, np.cumsum([len(cpd.values) for cpd in own])[:-1])
    return [
        UtilityCPD(cpd.sizes, states[cpd.results], every.values) for cpd, states in zip(own, by_member, strict=True)
    ]


def _read_formula(
    statement: syntax.Utility, formula: syntax.Expression, columns: Sequence[Mention], context: Context
) -> tuple[Sequence[Mention], DefinitionCPD]:
    definition = read_utility_definition(formula, ExpressionReader(context))
    unlisted = [parent.text for parent in definition.parents if parent not in columns]
    if statement.parents and unlisted:
        heading = statement.parents[0].span.through(statement.parents[-1].span)
        raise SourceError(heading, f"the utility depends on '{unlisted[0]}' too, so list it here")
    return definition


def _cell(entry: syntax.Entry) -> syntax.Expression:
    if isinstance(entry, syntax.Keyword) or not isinstance(entry, syntax.Cell):
        raise SourceError(entry.span, "a row of a utility has one number; for a gamble, give it a chance parent")
    return entry


def _number(cell: syntax.Expression, context: Context) -> Fraction:
    value = context.number(cell)
    if abs(value) > LARGEST_REAL:
        raise SourceError(cell.span, "this number is over the limit of 1e150")
    return value


def _as_choice(rows: Sequence[syntax.Row], parents: Sequence[syntax.Reference]) -> syntax.Expression:
    """Return the formula that takes the first row that matches. It halves the rows, to keep its nesting shallow."""
    if len(rows) == 1:
        return _cell(rows[0].entry)
    span, middle = rows[0].span.through(rows[-1].span), len(rows) // 2
    tests = [_tests(row, parents) for row in rows[:middle]]
    if not all(tests):
        return _as_choice(rows[:middle], parents)  # A row of stars leaves nothing to those after it.
    is_in_first_half = syntax.Disjunction(span, [syntax.Conjunction(span, each) for each in tests])
    halves = _as_choice(rows[:middle], parents), _as_choice(rows[middle:], parents)
    return syntax.Conditional(span, is_in_first_half, *halves)


def _tests(row: syntax.Row, parents: Sequence[syntax.Reference]) -> list[syntax.Condition]:
    pairs = zip(parents, row.patterns, strict=True)
    return [
        syntax.Test(each.span, parent, [each]) for parent, each in pairs if isinstance(each, syntax.Name | syntax.Range)
    ]


def with_running_letter(name: syntax.Name, known: Sequence[syntax.Reference], context: Context) -> syntax.Reference:
    """Return a reference to a decision. For a plate, it has the letter by which the decision names what it knows."""
    reference = syntax.Reference(name.span, name)
    if context.declared(reference).index is None:
        return reference
    letters = [each.subscript for each in known if each.subscript and _is_free_letter(each, context)]
    return replace(reference, subscript=letters[0] if letters else syntax.Name(name.span, "i"))


def _is_free_letter(reference: syntax.Reference, context: Context) -> bool:
    assert reference.subscript
    letter, plate = reference.subscript.text, context.find(reference)
    is_label = plate is not None and plate.index is not None and plate.index.position(letter) is not None
    return len(letter) == 1 and letter.isalpha() and not is_label
