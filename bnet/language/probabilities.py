"""Written probabilities, as exact fractions that are checked at their places in the text."""

import re
from collections.abc import Sequence
from fractions import Fraction

import numpy as np

from bnet.cpds.categorical import SMALLEST_PROBABILITY, check_rows
from bnet.diagnostics import SourceError, Span
from bnet.expressions.arithmetic import compare, derived_from, is_inexact
from bnet.language import syntax
from bnet.language.context import Context
from bnet.language.habits import DECIMAL_POINT
from bnet.language.literals import state_of
from bnet.notation import counted, listing, number_text, spell
from bnet.variables import Variable

_ZERO, _ONE = Fraction(0), Fraction(1)
# The largest number whose nearest float is 1.
_ROUNDS_TO_ONE = 1 + Fraction(1, 2**53)
_MOST_BITS_IN_A_SUM = 100_000


def categorical_row(
    entry: syntax.Cell | syntax.Listed | syntax.Named, variable: Variable, context: Context
) -> list[Fraction]:
    """Return the probability of each state of a discrete variable."""
    states = variable.states
    match entry:
        case syntax.Keyword(text="uniform"):
            return [Fraction(1, len(states))] * len(states)
        case syntax.Listed():
            require_length(entry, variable)
            return shares(entry.cells, entry.span, context)
        case syntax.Named():
            positions = named_states(entry, variable)
            values = shares([cell for _, cell in entry.cells], entry.span, context)
            by_state = dict(zip(positions, values, strict=True))
            return [by_state.get(state, _ZERO) for state in range(len(states))]
        case _:
            if variable.domain.numbers and not isinstance(entry, syntax.Keyword):
                context.number(entry)  # A fault in the number itself comes first.
                require_boolean(entry, variable)
            if_true = _probability(entry, context)
            require_boolean(entry, variable)
            if_false = 1 - if_true
            if not _is_computed(entry, if_true, context):
                _require_representable(if_false, entry.span)
            return [if_true, if_false] if variable.true_position == 0 else [if_false, if_true]


def require_length(entry: syntax.Listed, variable: Variable) -> None:
    """Refuse a list that does not have a probability for each state."""
    if len(entry.cells) != len(variable.states):
        may_have_decimal_commas = len(entry.cells) > len(variable.states) and re.search(
            r"\b0,[0-9]+(?![0-9.])", entry.span.text
        )
        hint = f"; {DECIMAL_POINT}" if may_have_decimal_commas else ""
        raise SourceError(
            entry.span,
            f"this list has {counted(len(entry.cells), 'number')}, "
            f"but '{variable.name}' has {counted(len(variable.states), 'state')}: {listing(variable.states)}{hint}",
        )


def require_boolean(cell: syntax.Cell, variable: Variable) -> int:
    """Return the position of `true`, whose probability a row of one number is, or refuse that row."""
    if variable.true_position is None:
        raise SourceError(cell.span, f"one number is for Boolean variables; {_advice(cell, variable)}")
    return variable.true_position


def require_one_rest(cells: Sequence[syntax.Cell]) -> list[syntax.Cell]:
    """Return the cells that are `rest`, and refuse a second."""
    rests = [cell for cell in cells if is_rest(cell)]
    if len(rests) > 1:
        raise SourceError(rests[1].span, "only one state can take the rest")
    return rests


def _advice(cell: syntax.Cell, variable: Variable) -> str:
    if not variable.domain.numbers:
        first, last = spell(variable.states[0]), spell(variable.states[-1])
        return f"name the states, as in {{{first}: {cell.span.text}, {last}: rest}}"
    if set(variable.states) == {"0", "1"}:
        return f"name the states, as in {{1: {cell.span.text}, 0: rest}}"
    return f"name the states with their probabilities or, if this is the value, write exactly({cell.span.text})"


def shares(cells: Sequence[syntax.Cell], span: Span, context: Context) -> list[Fraction]:
    """Return probabilities that sum to 1, from cells of which one may be `rest`."""
    rests = require_one_rest(cells)
    # Without a `rest`, the row is divided by its sum, which absorbs an excess that is only rounding.
    limit = _ONE if rests else _ROUNDS_TO_ONE
    values = [_probability(cell, context, limit) for cell in cells if not is_rest(cell)]
    total = _sum(values, span)
    if rests:
        if total > 1 and compare(derived_from(values, total), "==", _ONE):
            total = _ONE
        if total > 1:
            message = f"the others sum to {number_text(total)}, which leaves less than nothing for 'rest'"
            raise SourceError(span, message)
        _require_representable(1 - total, span)
        values.insert(cells.index(rests[0]), 1 - total)
    elif any(check_rows(np.array([values], object))):
        raise SourceError(span, f"these probabilities sum to {float(total):.10g}, not 1")
    return values


def named_states(entry: syntax.Named, variable: Variable) -> list[int]:
    """Return the position of each state that an entry names, in its order."""
    positions: dict[int, syntax.Name] = {}
    for name, _ in entry.cells:
        position = state_of(variable, name)
        if position in positions:
            raise SourceError(name.span, f"the state '{name.text}' is listed twice")
        positions[position] = name
    return list(positions)


def is_rest(cell: syntax.Cell) -> bool:
    """Return whether a cell is the word `rest`, which stands for 1 less the others."""
    return isinstance(cell, syntax.Keyword) and cell.text == "rest"


def _probability(cell: syntax.Cell, context: Context, limit: Fraction = _ONE) -> Fraction:
    if isinstance(cell, syntax.Keyword):
        raise SourceError(cell.span, f"'{cell.text}' cannot stand here; write a number")
    value = context.number(cell)
    if value > 1 and compare(value, "==", _ONE):
        return derived_from([value], _ONE)
    if value < 0:
        raise SourceError(cell.span, f"a probability cannot be negative, and this is {number_text(value)}")
    if value > limit:
        may_be_percentage = cell.span.text.isdecimal() and value <= 100
        hint = f"; did you mean {cell.span.text}%?" if may_be_percentage else ""
        raise SourceError(cell.span, f"a probability cannot be over 1, and this is {number_text(value)}{hint}")
    if not _is_computed(cell, value, context):
        _require_representable(value, cell.span)
    return value


def _is_computed(cell: syntax.Cell, value: Fraction, context: Context) -> bool:
    """Return whether a cell is a formula, which may well be tiny for some parents or constants."""
    return is_inexact(value) or cell in context.cells


def _sum(values: Sequence[Fraction], span: Span) -> Fraction:
    total = _ZERO
    for value in values:
        total += value
        if total.denominator.bit_length() > _MOST_BITS_IN_A_SUM:
            raise SourceError(span, "the sum of these fractions has too many digits")
    return total


def _require_representable(value: Fraction, span: Span) -> None:
    if value != 0 and float(value) < SMALLEST_PROBABILITY:
        raise SourceError(span, f"a probability of {number_text(value)} is under the limit of {SMALLEST_PROBABILITY}")
