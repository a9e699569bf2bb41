"""The meaning of a number, a state or a range of states as it is written."""

from collections.abc import Callable
from decimal import Decimal, InvalidOperation
from fractions import Fraction

from bnet.diagnostics import SourceError
from bnet.expressions.arithmetic import MAX_DIGITS, too_long
from bnet.language import syntax
from bnet.variables import MAX_STATES, Variable, number_named

_LARGEST_BOUND = 10**15 - 1


def state_of(variable: Variable, name: syntax.Name) -> int:
    """Return the position of the named state, or raise an error at the name."""
    position = find_state(variable, name.text)
    if position is None:
        raise SourceError(name.span, variable.no_such_state(name.text))
    return position


def find_state(variable: Variable, text: str) -> int | None:
    """Return the position of a state, or None. A state that is a number can be spelt in any way, as 0.5 or 0.50."""
    position = variable.position(text)
    if position is not None or (number := number_named(text)) is None:
        return position
    numbers = variable.domain.numbers
    return numbers.index(number) if numbers.count(number) == 1 else None


def names_in(
    written: syntax.Name | syntax.Range, value_of: Callable[[syntax.Expression], Fraction]
) -> list[syntax.Name]:
    """Return a name itself, or one for each number of a range."""
    if isinstance(written, syntax.Name):
        return [written]
    low, high = (_bound(each, value_of) for each in (written.low, written.high))
    if low > high:
        raise SourceError(written.span, f"this range is empty, since it runs from {low:,} down to {high:,}")
    if high - low >= MAX_STATES:
        raise SourceError(written.span, f"this range has {high - low + 1:,} numbers, over the limit of {MAX_STATES:,}")
    return [syntax.Name(written.span, str(number)) for number in range(low, high + 1)]


def states_in(
    variable: Variable, written: syntax.Name | syntax.Range, value_of: Callable[[syntax.Expression], Fraction]
) -> list[int]:
    """Return the position of a named state, or those of the states that lie between the ends of a range."""
    if isinstance(written, syntax.Name):
        return [state_of(variable, written)]
    low, high = (_bound(each, value_of) for each in (written.low, written.high))
    numbers = enumerate(map(number_named, variable.states))
    states = [state for state, number in numbers if number is not None and low <= number <= high]
    if not states:
        raise SourceError(written.span, f"'{variable.name}' has no state from {low:,} to {high:,}")
    return states


def _bound(written: syntax.Expression, value_of: Callable[[syntax.Expression], Fraction]) -> int:
    value = value_of(written)
    if value.denominator != 1 or abs(value) > _LARGEST_BOUND:
        raise SourceError(written.span, "a range runs between whole numbers of up to 15 digits")
    return value.numerator


def written_decimal(number: syntax.Number) -> Decimal:
    """Return a number exactly as it is written, so that its exponent tells the last digit given."""
    try:
        sign, figures, written_exponent = Decimal(number.digits).as_tuple()
    except InvalidOperation:
        raise SourceError(number.span, str(too_long())) from None
    exponent = int(written_exponent)
    if len(figures) > MAX_DIGITS or abs(exponent) > MAX_DIGITS:
        raise SourceError(number.span, str(too_long()))
    if number.is_percentage:
        exponent -= 2
    return Decimal((sign, figures, exponent))
