"""The names that are known at one place in a model or a query, and the values of the numbers written there."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from fractions import Fraction

from bnet.diagnostics import SourceError, Span
from bnet.language import syntax
from bnet.language.formulas import ExpressionReader
from bnet.language.literals import written_decimal
from bnet.language.names import Names, RunningIndex
from bnet.variables import LARGEST_REAL


@dataclass(frozen=True)
class Context(Names):
    """Some names, with what else decides the meaning of an expression."""

    # In one row of a table, the value of each cell that is a formula in the parents.
    cells: Mapping[syntax.Expression, Fraction] = field(default_factory=dict)
    # In one case of a query, the position of the state of each variable after `each`.
    chosen_states: Mapping[str, int] = field(default_factory=dict)
    # It records a warning at a place in a model. A query has none to give.
    warn: Callable[[Span, str], None] | None = None

    def number(self, expression: syntax.Expression) -> Fraction:
        """Return the value of an expression in numbers and constants, or of one of the `cells`."""
        if isinstance(expression, syntax.Number):
            return Fraction(written_decimal(expression))
        if expression in self.cells:
            return self.cells[expression]
        return ExpressionReader(self).constant(expression)

    def real(self, expression: syntax.Expression) -> float:
        """Return the same as a float, which is small enough to be squared."""
        value: float | Fraction
        if isinstance(expression, syntax.Number) and not expression.is_percentage:
            value = float(expression.digits)
        else:
            value = self.number(expression)
        if not -LARGEST_REAL <= value <= LARGEST_REAL:
            raise SourceError(expression.span, "this number is over the limit of 1e150")
        return float(value)


def running_over(target: syntax.Reference, context: Context) -> Context:
    """Return the context in which `i`, or another single letter that names no member, runs over the whole plate."""
    plate, letter = context.declared(target), target.subscript
    if plate.index is None or letter is None or letter.is_quoted:
        return context
    is_free_letter = len(letter.text) == 1 and letter.text.isalpha() and plate.index.position(letter.text) is None
    if is_free_letter or letter.text == "i":
        return replace(context, running=RunningIndex(letter.text, plate))
    return context
