"""The patterns at the start of a table's rows, and the configurations of the parents that they match."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from bnet.arrays import Array
from bnet.diagnostics import SourceError
from bnet.language import syntax
from bnet.language.context import Context
from bnet.language.literals import state_of, states_in
from bnet.language.names import Mention
from bnet.notation import counted, listing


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
        if len(variable.states) > 1:
            selection.append(states)
            sizes.append(len(variable.states))
    if not any(isinstance(states, list) for states in selection):
        return tuple(selection)
    return np.ix_(*(np.arange(size)[states].reshape(-1) for size, states in zip(sizes, selection, strict=True)))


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
