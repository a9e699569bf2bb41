"""From the syntax of any expression, an event or a number, to its expression tree."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import replace
from fractions import Fraction
from typing import TypeVar

from bnet.diagnostics import SourceError, Span
from bnet.expressions import functions
from bnet.expressions.arithmetic import MIRRORED
from bnet.expressions.evaluation import value_at
from bnet.expressions.tree import (
    And,
    Arithmetic,
    Comparison,
    Conditional,
    Constant,
    Event,
    Expression,
    Function,
    Indicator,
    Or,
    Quantity,
    RealValue,
    ValueOf,
    Xor,
)
from bnet.language import comparisons, syntax
from bnet.language.events import EventReader
from bnet.language.habits import DECIMAL_POINT
from bnet.language.literals import written_decimal
from bnet.language.names import Mention, Names
from bnet.notation import listing, spell
from bnet.variables import STEPS, Index, Variable

_Tree = TypeVar("_Tree", bound=Expression)

_GATES = {"any": Or, "all": And, "xor": Xor}
_TRUTH = {"true": Constant(Fraction(1)), "false": Constant(Fraction(0))}
# The most terms that the plates of one expression can stand for.
MAX_TERMS = 1_000_000


class ExpressionReader(EventReader):
    """Reads events and numbers. Where `parents` are given, those are the only variables that it allows.

    If the expression `is_constant`, it allows none.
    """

    def __init__(
        self,
        names: Names,
        *,
        whole_plates: bool = False,
        parents: Collection[str] | None = None,
        is_constant: bool = False,
    ) -> None:
        super().__init__(names, whole_plates=whole_plates)
        self._parents = parents
        self._is_constant = is_constant
        # In an argument of a function such as `count`, the label of the member for which each plate stands.
        self._label: str | None = None
        self._terms = 0

    def expression(self, node: syntax.Expression) -> Event | Quantity:
        """Return an event if the expression is true or false, and else a quantity."""
        is_state = isinstance(node, syntax.Reference) and self.names.may_be_a_state(node)
        return self.event(syntax.as_condition(node)) if is_state or self._is_event(node) else self.quantity(node)

    def constant(self, node: syntax.Expression) -> Fraction:
        return value_at(ExpressionReader(self.names, is_constant=True).quantity(node), {})

    def event(self, condition: syntax.Condition) -> Event:
        match condition:
            case syntax.Comparison():
                return self._comparison(condition)
            case syntax.Unequal(operand=syntax.Test() as test) if not self.is_about_states(test):
                return self._comparison(_as_comparison(test, "!="))
            case syntax.Test() if not self.is_about_states(condition):
                return self._test_of_numbers(condition)
            case syntax.FunctionCall(function=function) if function in _GATES:
                return _GATES[function](self._arguments(condition, self._condition))
            case syntax.Conditional() if self._is_event(condition):
                return Comparison(self.quantity(condition), "==", _TRUTH["true"])
            case _:
                return super().event(condition)

    def quantity(self, node: syntax.Expression) -> Quantity:
        """Return the expression tree of a number. An event counts as 1 or 0."""
        match node:
            case syntax.Number():
                return Constant(Fraction(written_decimal(node)))
            case syntax.Reference():
                return self._named(node)
            case syntax.Operations():
                first = self.quantity(node.first)
                return Arithmetic(first, tuple((sign, self.quantity(each)) for sign, each in node.rest), node.span)
            case syntax.Conditional():
                return Conditional(self.event(node.condition), self._branch(node.if_true), self._branch(node.if_false))
            case syntax.FunctionCall(function=function) if function not in _GATES:
                return self._function(node)
            case syntax.Keyword():
                advice = "it stands for a whole probability, or for a coefficient as in logistic(? + ? * Dose)"
                raise SourceError(node.span, f"'?' cannot stand here; {advice}")
            case syntax.Call() | syntax.Statistic():
                raise SourceError(node.span, "a query cannot stand for a number here")
            case _:
                return Indicator(self.event(node))

    def mention(self, reference: syntax.Reference) -> Mention:
        if self._label is not None and self._index_of_whole_plate(reference):
            reference = replace(reference, subscript=syntax.Label(reference.span, self._label))
        if self._is_constant:
            name = self.names.declared(reference).name
            raise SourceError(reference.span, f"'{name}' is a variable, not a number")
        mention = super().mention(reference)
        if self._parents is not None and mention.text not in self._parents:
            raise SourceError(reference.span, f"'{mention.text}' is not among the parents, after the bar")
        return mention

    # Numbers.

    def _named(self, reference: syntax.Reference) -> Quantity:
        names = self.names
        if (value := names.constant(reference)) is not None:
            return Constant(value)
        if names.find(reference) is None:
            if names.is_running(reference.name):
                letter = reference.name.text
                message = f"'{letter}' is a number only in a table that has it as a parent"
                raise SourceError(reference.span, f"{message}, as in P(X[{letter}] | {letter})")
            if self._is_constant:
                raise names.undefined(reference, "constant", [*names.constants, "uniform", "rest"])
            raise names.undefined(reference, "variable or constant", [*names.variables, *names.constants])
        name, variable = self.remembered(reference)
        if not variable.is_discrete:
            require_scalar(variable, reference.span)
            return RealValue(name)
        if numbers := comparisons.numbers_of(variable):
            return ValueOf(name, numbers)
        test = f"({reference.span.text} = {spell(variable.states[0])})"
        message = f"'{variable.name}' is not numeric: its states are {listing(variable.states)}"
        raise SourceError(reference.span, f"{message}; an event such as {test} counts as 1 or 0")

    def _branch(self, node: syntax.Expression) -> Quantity:
        return _TRUTH[node.span.text] if self._is_truth_value(node) else self.quantity(node)

    def _function(self, call: syntax.FunctionCall) -> Quantity:
        if call.function == "count":
            return Function("count", tuple(map(Indicator, self._arguments(call, self._condition))), call.span)
        if call.function in functions.OF_NUMBERS:
            return Function(call.function, self._arguments(call, self.quantity), call.span)
        require_one_argument(call)
        return Function(call.function, (self.quantity(call.arguments[0]),), call.span)

    # Functions over lists and plates.

    def _arguments(self, call: syntax.FunctionCall, read: Callable[[syntax.Expression], _Tree]) -> tuple[_Tree, ...]:
        """Read each argument once or, if it mentions whole plates, once for each of their members.

        In such an argument, a function of several arguments works member by member, as in `sum(max(Claim - 2, 0))`.
        """
        if self._label is not None and len(call.arguments) > 1:
            return tuple(map(read, call.arguments))
        outer_label, trees = self._label, []
        for argument in call.arguments:
            index = self._common_index(argument, in_lists=False)
            if index or len(call.arguments) == 1:
                index = self._common_index(argument, in_lists=True)
            self._terms += index.size if index else 1
            if self._terms > MAX_TERMS:
                raise SourceError(call.span, f"with the members of its plates, this has over {MAX_TERMS:,} terms")
            for label in index.labels if index else [None]:
                self._label = label
                trees.append(read(argument))
        self._label = outer_label
        return tuple(trees)

    def _common_index(self, argument: syntax.Expression, *, in_lists: bool) -> Index | None:
        references = _own_references(argument, in_lists)
        plates = [(each, index) for each in references if (index := self._index_of_whole_plate(each))]
        for reference, index in plates[1:]:
            if index != plates[0][1]:
                message = f"'{reference.span.text}' and '{plates[0][0].span.text}' have different members"
                raise SourceError(reference.span, message)
        return plates[0][1] if plates else None

    def _index_of_whole_plate(self, reference: syntax.Reference) -> Index | None:
        variable = self.names.find(reference)
        if variable is None or variable.index == STEPS or self.names.scope.resolve(reference).subscript:
            return None
        return variable.index

    # Events.

    def _condition(self, node: syntax.Expression) -> Event:
        return self.event(syntax.as_condition(node))

    def _is_event(self, node: syntax.Expression) -> bool:
        if isinstance(node, syntax.Conditional):
            return all(self._is_truth_value(each) or self._is_event(each) for each in (node.if_true, node.if_false))
        if reference := syntax.reference_spelt_by(node):
            variable = self.names.find(reference)
            return variable is not None and variable.true_position is not None
        return is_surely_an_event(node)

    def _is_truth_value(self, node: syntax.Expression) -> bool:
        if not isinstance(node, syntax.Reference) or node.span.text not in _TRUTH:
            return False
        return self.names.find(node) is None and self.names.constant(node) is None

    def _test_of_numbers(self, test: syntax.Test) -> Event:
        """Read `n = 3` for a constant, and refuse `A = B`, since a name after `=` is always a state."""
        variable = self.names.find(test.reference)
        if variable is None and len(test.states) == 1:
            return self._comparison(_as_comparison(test, "=="))
        if variable is None:
            raise SourceError(test.reference.span, f"'{test.reference.span.text}' is a constant, which has no states")
        self.discrete(test.reference, test)
        other = test.states[0].span
        advice = f"to compare them, write {test.reference.span.text} == {other.text}"
        raise SourceError(other, f"'{variable.name}' has no state '{other.text}'; {advice}")

    def _comparison(self, node: syntax.Comparison) -> Event:
        mirrored = syntax.Comparison(node.span, node.right, MIRRORED[node.relation], node.left)
        if by_names := self._comparison_by_names(node) or self._comparison_by_names(mirrored):
            return by_names
        comparison = Comparison(self.quantity(node.left), node.relation, self.quantity(node.right))
        # The members of a plate share the table of their comparison as it is.
        if len(comparison.variables) != 1 or self._label is not None or comparison.continuous_variables:
            return comparison
        return comparisons.as_states(comparison, len(self.mentions[comparison.variables[0]].variable.states))

    def _comparison_by_names(self, node: syntax.Comparison) -> Event | None:
        """Return the event, if the left side is a variable that is not numeric, or a Boolean beside a state."""
        left, right = node.left, node.right
        if not isinstance(left, syntax.Reference) or self.names.constant(left) is not None:
            return None
        variable = self.names.find(left)
        if variable is None or variable.domain.numbers or not variable.is_discrete:
            return None
        subject = self.discrete(left, node)
        name = syntax.name_spelt_by(right)
        state = variable.positions.get(name.text if name else right.span.text)
        other = self.names.find(right) if isinstance(right, syntax.Reference) else None
        if state is not None:
            if other and other.states == variable.states and not right.span.text.startswith('"'):
                message = f"'{right.span.text}' is both a state and a variable; rename one, or put the state in quotes"
                raise SourceError(right.span, message)
            return comparisons.with_state(subject, node.relation, state)
        if variable.true_position is not None:
            return None
        if isinstance(right, syntax.Reference) and other and not comparisons.numbers_of(other):
            return comparisons.of_variables(subject, node.relation, self.discrete(right, node), node.span)
        if variable.edges and not (bound := self.quantity(right)).variables:
            return comparisons.with_edge(subject, node.relation, value_at(bound, {}), node.span)
        if name and other is None:
            raise SourceError(name.span, variable.no_such_state(name.text))
        return None


def is_surely_an_event(node: syntax.Expression) -> bool:
    """Return whether an expression is true or false, whatever its names mean."""
    is_gate = isinstance(node, syntax.FunctionCall) and node.function in _GATES
    return is_gate or isinstance(node, syntax.Logical | syntax.Setting)


def require_scalar(variable: Variable, span: Span) -> None:
    """Refuse a vector where one number is needed: as a parent, or in an expression."""
    if variable.dimensions:
        advice = "to use its parts, declare each as a real variable of its own"
        raise SourceError(span, f"'{variable.name}' is a vector, so nothing can depend on it; {advice}")


def require_one_argument(call: syntax.FunctionCall) -> None:
    """Refuse a call of a function of one number that has more arguments."""
    if call.function in functions.OF_ONE_NUMBER and len(call.arguments) != 1:
        raise SourceError(call.span, f"{call.function} takes 1 argument; {DECIMAL_POINT}")


def _as_comparison(test: syntax.Test, relation: str) -> syntax.Comparison:
    """Return `A = b` or `A != b` with both its sides as numbers."""
    (name,) = test.states
    if not isinstance(name, syntax.Name):
        raise SourceError(test.reference.span, f"'{test.reference.span.text}' is a constant, which has no states")
    left = test.reference if test.reference.subscript else syntax.expression_spelt_by(test.reference.name)
    return syntax.Comparison(test.span, left, relation, syntax.expression_spelt_by(name))


def _own_references(node: syntax.Node, in_lists: bool) -> Iterator[syntax.Reference]:
    """Yield the names in an expression, but for those whose plates an inner function or series takes as a whole.

    With `in_lists`, a function of several arguments takes none as a whole.
    """
    match node:
        case syntax.Reference():
            yield node
        case syntax.Unequal(operand=syntax.Test(states=[syntax.Name() as name]) as test):
            yield from (test.reference, syntax.Reference(name.span, name))
        case syntax.Series():
            pass
        case syntax.FunctionCall(function=function, arguments=arguments):
            works_by_member = function in functions.OF_ONE_NUMBER or (in_lists and len(arguments) > 1)
            if works_by_member:
                for argument in arguments:
                    yield from _own_references(argument, in_lists)
        case _:
            for part in syntax.parts_of(node):
                yield from _own_references(part, in_lists)
