"""Looking up what the names in a statement or query mean."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from decimal import Decimal, InvalidOperation
from fractions import Fraction
from typing import Any, NamedTuple, NoReturn

from bnet.diagnostics import AlreadyReported, SourceError
from bnet.errors import did_you_mean
from bnet.expressions.arithmetic import MAX_DIGITS, calculate, digit_count, too_long
from bnet.language import syntax
from bnet.language.scopes import Scope
from bnet.model.templates import Template
from bnet.variables import Variable


class Mention(NamedTuple):
    """A single variable or, with a lag, the member of a plate that is so far before the running index."""

    variable: Variable
    name: str
    lag: int | None = None

    @property
    def text(self) -> str:
        return self.name if self.lag is None else f"{self.name}[i{f'-{self.lag}' if self.lag else ''}]"

    def members(self) -> list[str]:
        """Where a whole plate is mentioned, by its name alone, all its members. Else just this name."""
        return self.variable.members() if self.lag is None and self.name == self.variable.name else [self.name]


@dataclass(frozen=True)
class Context:
    variables: Mapping[str, Variable]
    constants: Mapping[str, Fraction]
    # Names whose definitions have faults. Further errors about them would only be noise.
    doubtful: Collection[str] = ()
    scope: Scope = field(default_factory=Scope)
    # In the table of a whole plate: the letter that runs over its members, and the plate.
    running: tuple[str, Variable] | None = None

    # For each variable of a template: the template, and the prefix of its variables' names.
    timed: Mapping[str, tuple[Template, str]] = field(default_factory=dict)

    def declared(self, reference: syntax.Reference) -> Variable:
        name = self.scope.resolve(reference).name
        title, _, local = name.text.partition(".")
        if name.text not in self.variables and local in self.timed and self.timed[local][0].name == title:
            return self.variables[local]
        if name.text not in self.variables:
            self._undefined(name, "variable", self.variables)
        return self.variables[name.text]

    def mention(self, reference: syntax.Reference, *, whole_plates: bool = False) -> Mention:
        variable = self.declared(reference)
        reference = self.scope.resolve(reference)
        subscript = reference.subscript
        if variable.index is None or (whole_plates and subscript is None):
            if subscript:
                raise SourceError(reference.span, f"'{variable.name}' is not a plate")
            return Mention(variable, variable.name)
        if subscript is None:
            example = f"{variable.name}[{self.running[0]}]" if self.running else variable.member(0)
            advice = "runs over time; name one step" if variable.name in self.timed else "is a plate; name one member"
            raise SourceError(reference.span, f"'{variable.name}' {advice}, such as {example}")
        if self.is_running(subscript):
            return Mention(variable, variable.name, self._lag(reference, variable))
        position = variable.index.position(subscript.text)
        if position is None or reference.lag:
            raise SourceError(reference.span, variable.no_such_member(reference.span.text.rpartition("[")[2][:-1]))
        return Mention(variable, variable.member(position))

    def is_running(self, name: syntax.Name) -> bool:
        return self.running is not None and name.text == self.running[0] and not name.is_quoted

    def number(self, expression: syntax.Expression) -> Fraction:
        try:
            return self._calculate(expression)
        except ArithmeticError as error:
            raise SourceError(expression.span, str(error)) from None

    def real(self, expression: syntax.Expression) -> float:
        value: Any
        value = (
            float(expression.digits)
            if isinstance(expression, syntax.Number) and not expression.is_percentage
            else self.number(expression)
        )
        if abs(value) > 1e150:
            raise SourceError(expression.span, "this number is over the limit of 1e150")
        return float(value)

    def _calculate(self, expression: syntax.Expression) -> Fraction:
        match expression:
            case syntax.Number():
                return Fraction(written_decimal(expression))
            case syntax.Operations():
                value = self.number(expression.first)
                for operator, operand in expression.rest:
                    value = calculate(value, operator, self.number(operand))
                    if digit_count(value) > MAX_DIGITS:
                        raise too_long()
                return value
            case syntax.Reference():
                name = self.scope.resolve(expression).name
                if name.text not in self.constants or expression.subscript:
                    if name.text in self.variables:
                        raise SourceError(expression.span, f"'{name.text}' is a variable, not a number")
                    self._undefined(name, "constant", [*self.constants, "uniform", "rest"])
                return self.constants[name.text]
            case syntax.Call():
                raise SourceError(expression.span, "a query cannot stand for a number here")

    def _lag(self, reference: syntax.Reference, plate: Variable) -> int:
        assert self.running
        assert plate.index
        if plate.index != self.running[1].index:
            raise SourceError(reference.span, f"'{plate.name}' and '{self.running[1].name}' have different members")
        lag = reference.lag or "0"
        if not (lag.isdecimal() and len(lag) < 10 and int(lag) < plate.index.size):
            raise SourceError(reference.span, f"a lag is a whole number below the plate's size, {plate.index.size}")
        return int(lag)

    def _undefined(self, name: syntax.Name, kind: str, known: Collection[str]) -> NoReturn:
        if self.is_doubtful(name.text):
            raise AlreadyReported
        if several := [each for each in self.timed if each.endswith("." + name.text)]:
            raise SourceError(name.span, f"say which template's '{name.text}' is meant, as in {several[-1]}")
        nearby = [each.removeprefix(self.scope.prefix) for each in known] if self.scope.prefix else known
        raise SourceError(name.span, f"there is no {kind} '{name.text}'{did_you_mean(name.text, nearby)}")

    def is_doubtful(self, name: str) -> bool:
        parts = name.split(".", 100)
        return any(".".join(parts[:length]) in self.doubtful for length in range(1, len(parts) + 1))


def state_of(variable: Variable, name: syntax.Name) -> int:
    position = variable.position(name.text)
    if position is None:
        raise SourceError(name.span, variable.no_such_state(name.text))
    return position


def written_decimal(number: syntax.Number) -> Decimal:
    """Exactly as written, so that its exponent tells the last digit given."""
    try:
        sign, figures, exponent = Decimal(number.digits).as_tuple()
    except InvalidOperation:
        raise SourceError(number.span, str(too_long())) from None
    if len(figures) > MAX_DIGITS or abs(int(exponent)) > MAX_DIGITS:
        raise SourceError(number.span, str(too_long()))
    return Decimal((sign, figures, int(exponent) - 2 * number.is_percentage))
