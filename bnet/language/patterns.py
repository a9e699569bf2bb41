"""The patterns at the start of a table's rows, and the configurations of the parents that they match."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from bnet.arrays import Array, configuration_at
from bnet.diagnostics import SourceError
from bnet.language import syntax
from bnet.language.context import Context
from bnet.language.literals import state_of, states_in
from bnet.language.names import Mention
from bnet.model.texts import membership_text
from bnet.notation import counted, heading_text, listing

# Only so many of the rows that a table lacks are named.
MOST_MISSING_ROWS = 1000


def selected_configurations(row: syntax.Row, columns: Sequence[Mention], context: Context) -> tuple[Any, ...]:
    """Return the index of the configurations that a row matches, over the columns with several states."""
    if len(row.patterns) != len(columns):
        raise SourceError(row.span.through(row.patterns[-1].span), _mismatch(len(row.patterns), columns))
    selection: list[Any] = []
    sizes = []
    for pattern, column in zip(row.patterns, columns, strict=True):
        variable = column.variable
        states: Any = slice(None)
        if isinstance(pattern, syntax.Name):
            states = state_of(variable, pattern)
        elif isinstance(pattern, syntax.Range):
            states = states_in(variable, pattern, context.number)
        elif isinstance(pattern, syntax.States):
            states = pattern.positions
        if len(variable.states) > 1:
            selection.append(states)
            sizes.append(len(variable.states))
    if not any(isinstance(states, list) for states in selection):
        return tuple(selection)
    return np.ix_(*(np.arange(size)[states].reshape(-1) for size, states in zip(sizes, selection, strict=True)))


def missing_headings(table: syntax.Table, row_of: Array, columns: Sequence[Mention]) -> list[str]:
    """Return the heading of a statement for each of the first configurations that have -1 for their row."""
    sizes = [len(column.variable.states) for column in columns if column.variable.is_discrete]
    headings = []
    for configuration in np.flatnonzero(row_of < 0)[:MOST_MISSING_ROWS].tolist():
        states = iter(configuration_at(configuration, sizes))
        parents = []
        for reference, column in zip(table.parents, columns, strict=True):
            text = syntax.reference_text(reference)
            if column.variable.is_discrete:
                text = membership_text(column.variable, text, frozenset([int(next(states))]))
            parents.append(text)
        headings.append(heading_text(syntax.reference_text(table.children[0]), parents))
    return headings


def missing_rows_message(name: str, headings: Sequence[str]) -> str:
    """Return the message for a table that is given row by row, and lacks the statements with these headings."""
    return f"the table of '{name}' is not complete; add {headings_text(headings)}"


def headings_text(headings: Sequence[str]) -> str:
    """Return the first few of some headings, and how many more there are."""
    shown, more = "; ".join(headings[:3]), len(headings) - 3
    if len(headings) >= MOST_MISSING_ROWS:
        return f"{shown}; and many more"
    return f"{shown}; and {more:,} more" if more > 0 else shown


def served_by(row_of: Array, rows: int) -> list[Array]:
    """Return the configurations that each of the rows serves."""
    return np.split(row_of.argsort(kind="stable"), np.bincount(row_of, minlength=rows).cumsum()[:-1])


def require_no_continuous_patterns(table: syntax.Table, columns: Sequence[Mention]) -> None:
    """Refuse a row with a pattern for a continuous parent."""
    needed = sum(column.variable.is_discrete for column in columns)
    if needed == len(columns) or not isinstance(table.body, list):
        return
    for row in table.body:
        if len(row.patterns) > needed:
            name = next(column.text for column in columns if not column.variable.is_discrete)
            advice = "name only the discrete parents here" if needed else "write '=' and a formula in it, with no rows"
            place = row.patterns[0].span.through(row.patterns[-1].span)
            raise SourceError(place, f"'{name}' is continuous, so a row has no pattern for it; {advice}")


def _mismatch(patterns: int, columns: Sequence[Mention]) -> str:
    """Return the message for a row with the wrong number of patterns."""
    if not columns:
        return "a table without parents has no rows; write P(...) = {state: probability, ...}"
    names = listing(column.text for column in columns)
    return f"this row names {counted(patterns, 'state')}, but needs one for each of: {names}"
