"""From the syntax of an event that tests the states of variables to its expression tree."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from fractions import Fraction
from typing import NamedTuple

from bnet.diagnostics import SourceError
from bnet.expressions.tree import And, Event, InStates, Not, Or, Xor, equals
from bnet.language import syntax
from bnet.language.habits import event_advice
from bnet.language.literals import find_state, states_in
from bnet.language.names import Mention, Names
from bnet.language.series import tests_of_members
from bnet.notation import spell
from bnet.variables import Variable

# Up to so many tests of one variable are kept as they are written, for messages and worked solutions.
_MOST_SEPARATE_TESTS = 8


class _Literal(NamedTuple):
    test: InStates
    is_negated: bool


class EventReader(ABC):
    """Reads events, and remembers their variables. With `whole_plates`, a plate can stand where a variable would.

    `ExpressionReader` extends it to the events that have numbers in them.
    """

    def __init__(self, names: Names, *, whole_plates: bool = False) -> None:
        self.names, self.whole_plates = names, whole_plates
        # The variables met so far, by the names that they have in the events.
        self.mentions: dict[str, Mention] = {}

    @abstractmethod
    def constant(self, node: syntax.Expression) -> Fraction:
        """Return the value of an expression in numbers and constants."""

    def event(self, condition: syntax.Condition) -> Event:
        """Return the expression tree of a condition."""
        match condition:
            case syntax.Test():
                return self._test(condition)
            case syntax.Negated():
                return self.negation(self.event(condition.operand))
            case syntax.Conjunction():
                return And(self.operands(condition.operands))
            case syntax.Disjunction():
                return Or(self.operands(condition.operands, are_alternatives=True))
            case syntax.Parity():
                return Xor(tuple(map(self.event, condition.operands)))
            case syntax.Series():
                return And(tuple(map(self.event, tests_of_members(condition, self.names))))
            case syntax.Likelihood() | syntax.Intervention():
                raise SourceError(condition.span, "this is no event: it can only stand by itself, after the bar")
            case syntax.Each():
                raise SourceError(condition.span, "'each' stands after the bar of a query, as in P(A | each B)")
            case _:
                text = condition.span.text
                advice = f"compare it, as in {text} > 0, or make it a variable with 'let'"
                raise SourceError(condition.span, f"this is a number, not an event; {advice}{event_advice(text)}")

    def operands(self, conditions: Sequence[syntax.Condition], *, are_alternatives: bool = False) -> tuple[Event, ...]:
        """Return the events of a conjunction or a disjunction, in which many tests of one variable become one.

        Each `X != x` would otherwise list all the other states of X.
        """
        parts: list[Event | _Literal] = []
        by_variable: dict[str, list[_Literal]] = {}
        for condition in conditions:
            match condition:
                case (syntax.Test() as test) | syntax.Negated(operand=syntax.Test() as test) if self.is_about_states(
                    test
                ):
                    literal = _Literal(self._test(test), is_negated=condition is not test)
                    by_variable.setdefault(literal.test.variable, []).append(literal)
                    parts.append(literal)
                case _:
                    parts.append(self.event(condition))
        events = []
        for part in parts:
            if isinstance(part, Event):
                events.append(part)
                continue
            literals = by_variable[part.test.variable]
            if len(literals) <= _MOST_SEPARATE_TESTS:
                events.append(self.negation(part.test) if part.is_negated else part.test)
            elif part is literals[0]:
                events.append(self._merged(literals, are_alternatives))
        return tuple(events)

    def is_about_states(self, test: syntax.Test) -> bool:
        """Return whether a test is of a variable and its states, unless one of its names is a number's."""
        if self.names.constant(test.reference) is not None and self.names.find(test.reference) is None:
            return not test.states
        variable = self.names.find(test.reference)
        is_number = isinstance(syntax.expression_spelt_by(test.reference.name), syntax.Number)
        match test.states:
            case [syntax.Name()] if variable and not variable.is_discrete:
                return False
            case [syntax.Name()] if variable is None and is_number and not test.reference.subscript:
                return False
            case [syntax.Name() as name] if variable and find_state(variable, name.text) is None:
                other = syntax.Reference(name.span, name)
                return self.names.find(other) is None and self.names.constant(other) is None
        return True

    def negation(self, event: Event) -> Event:
        """Return the opposite of an event that this reader has read."""
        if not isinstance(event, InStates):
            return Not(event)
        all_states = frozenset(range(len(self.mentions[event.variable].variable.states)))
        return InStates(event.variable, all_states - event.states)

    def mention(self, reference: syntax.Reference) -> Mention:
        """Return the variable that a reference names."""
        return self.names.mention(reference, whole_plates=self.whole_plates)

    def remembered(self, reference: syntax.Reference) -> tuple[str, Variable]:
        """Remember a variable, and return the name that it has in the events with its declaration."""
        mention = self.mention(reference)
        self.mentions[mention.text] = mention
        return mention.text, mention.variable

    def discrete(self, reference: syntax.Reference, within: syntax.Node) -> tuple[str, Variable]:
        """Return the same for a variable that must be discrete."""
        name, variable = self.remembered(reference)
        if not variable.is_discrete:
            text = reference.span.text
            advice = f"compare it, as in {text} > 1.5 or {text} == 0, or observe it after the bar, as in {text} = 1.5"
            raise SourceError(within.span, f"'{variable.name}' is continuous, so it has no states; {advice}")
        return name, variable

    def _merged(self, literals: Sequence[_Literal], are_alternatives: bool) -> Event:
        """Return one test for several of the same variable. A disjunction is the opposite of all their opposites."""
        name = literals[0].test.variable
        states = set(range(len(self.mentions[name].variable.states)))
        for test, is_negated in literals:
            if is_negated == are_alternatives:
                states &= test.states
            else:
                states -= test.states
        merged = InStates(name, frozenset(states))
        return self.negation(merged) if are_alternatives else merged

    def _test(self, test: syntax.Test) -> InStates:
        test = self.names.spelt_out(test)
        name, variable = self.discrete(test.reference, test)
        if test.states:
            states = [state for written in test.states for state in states_in(variable, written, self.constant)]
            return InStates(name, frozenset(states))
        if variable.true_position is None:
            example = f"{test.span.text} = {spell(variable.states[0])}"
            raise SourceError(test.span, f"'{variable.name}' is not Boolean; name a state, as in {example}")
        return equals(name, variable.true_position)
