"""From the syntax of a query to a `Query` about a model."""

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import product
from typing import TypeGuard

from bnet.diagnostics import SourceError
from bnet.expressions import functions
from bnet.expressions.evaluation import holds
from bnet.expressions.tree import And, Arithmetic, Constant, Function, Quantity
from bnet.language import syntax
from bnet.language.conditions import read_evidence
from bnet.language.context import Context
from bnet.language.definitions import read_events
from bnet.language.formulas import ExpressionReader, require_one_argument
from bnet.model.decisions import NO_UTILITIES
from bnet.model.evidence import Evidence
from bnet.model.findings import ContinuousObservation, Finding, in_state
from bnet.model.queries import (
    Each,
    Independent,
    MapQuery,
    MaximumExpectedUtility,
    Posterior,
    Probability,
    Query,
    Summary,
)
from bnet.variables import Role, Variable

# The most joint states that the variables after `each` can have.
MAX_CASES = 10_000


class QueryReader:
    """Reads queries. `standing` is evidence that each takes as given, beside its own."""

    def __init__(self, context: Context, standing: Evidence) -> None:
        self.context, self.standing = context, standing

    def query(self, expression: syntax.Expression) -> Query:
        """Return a query of any kind."""
        if "each" in expression.span.text and (each := self._each(expression)):
            return each
        return self._one_case(expression)

    def _each(self, expression: syntax.Expression) -> Each | None:
        """Return the query for each joint state of the variables after `each`, or None if there are none."""
        sizes = {}
        for node in syntax.walk(expression):
            if isinstance(node, syntax.Each):
                name, variable = ExpressionReader(self.context).discrete(node.reference, node)
                sizes[name] = len(variable.states)
        if not sizes:
            return None
        if (count := math.prod(sizes.values())) > MAX_CASES:
            raise SourceError(expression.span, f"'each' makes {count:,} cases here, over the limit of {MAX_CASES:,}")
        cases = []
        for states in product(*map(range, sizes.values())):
            context = replace(self.context, chosen_states=dict(zip(sizes, states, strict=True)))
            cases.append((states, QueryReader(context, self.standing)._one_case(expression)))
        return Each(tuple(sizes), tuple(cases))

    def _one_case(self, expression: syntax.Expression) -> Query:
        match expression:
            case syntax.Call(function="P"):
                return self._probability(expression)
            case syntax.Call(function="table"):
                return Posterior(self._targets(expression, allows_continuous=True), self._evidence(expression.given))
            case syntax.Call(function="map" | "ml" as kind):
                evidence = self._evidence(expression.given)
                return MapQuery(kind, self._targets(expression, evidence=evidence), evidence)
            case syntax.Call(function="mpe"):
                return self._most_probable_explanation(expression)
            case syntax.Call(function="meu"):
                return self._maximum_expected_utility(expression)
            case syntax.Call():
                return self._independence(expression)
            case syntax.Statistic():
                return self._summary(expression)
            case syntax.Reference(name=syntax.Name(text="E")) if self._is_expectation(expression):
                return self._summary(_as_expectation(expression))
            case syntax.Operations():
                operations = tuple((symbol, self.quantity(operand)) for symbol, operand in expression.rest)
                return Arithmetic(self.quantity(expression.first), operations, expression.span)
            case syntax.FunctionCall() if expression.function not in functions.OF_EVENTS:
                require_one_argument(expression)
                return Function(expression.function, tuple(map(self.quantity, expression.arguments)), expression.span)
            case syntax.Conditional():
                condition = ExpressionReader(self.context, is_constant=True).event(expression.condition)
                if_true, if_false = self.quantity(expression.if_true), self.quantity(expression.if_false)
                return if_true if holds(condition, {}) else if_false
            case syntax.Reference() if expression.name.text in self.context.variables:
                text = expression.span.text
                variable = self.context.declared(expression)
                mean = f" or E({text})" if variable.domain.numbers or not variable.is_discrete else ""
                raise SourceError(expression.span, f"'{text}' is a variable; ask for P({text}){mean}")
            case _:
                return Constant(self.context.number(expression))

    def quantity(self, expression: syntax.Expression) -> Quantity:
        """Return a query whose answer is one number."""
        query = self._one_case(expression)
        if not isinstance(query, Quantity):
            raise SourceError(expression.span, "this is not a number, so it cannot be calculated with")
        return query

    def _is_expectation(self, reference: syntax.Reference) -> bool:
        """Return whether `E[X]` is an expectation, and not the member of a plate called E."""
        plate = self.context.find(reference)
        if reference.subscript is None:
            return False
        return plate is None or plate.index is None or plate.index.position(reference.subscript.text) is None

    def _summary(self, call: syntax.Statistic) -> Summary:
        is_quantile = call.function == "quantile"
        if len(call.arguments) != (2 if is_quantile else 1):
            usage = "quantile(X, 0.9 | A)" if is_quantile else f"{call.function}(X | A)"
            raise SourceError(call.span, f"{call.function} is written as in {usage}")
        quantity = ExpressionReader(self.context).quantity(call.arguments[0])
        summary = Summary(call.function, quantity, self._evidence(call.given), call.span)
        if not is_quantile:
            return summary
        level = self.context.number(call.arguments[1])
        if not 0 <= level <= 1:
            raise SourceError(
                call.arguments[1].span, "the level of a quantile lies between 0 and 1, as 0.9 or 90% does"
            )
        return replace(summary, level=level)

    def _probability(self, call: syntax.Call) -> Probability | Posterior:
        """Bare variables ask for a distribution, unless all are Boolean: `P(A, B)` is then the event that both hold."""
        bare = [target.reference for target in call.targets if self._is_variable(target)]
        are_all_bare = len(bare) == len(call.targets)
        if not call.targets or (are_all_bare and not all(map(self._is_boolean, bare))):
            return Posterior(self._targets(call, allows_continuous=True), self._evidence(call.given))
        evidence = self._evidence(call.given)
        events = read_events(call.targets, self.context, evidence)
        return Probability(events[0] if len(events) == 1 else And(events), evidence)

    def _most_probable_explanation(self, call: syntax.Call) -> MapQuery:
        if call.targets and call.given:
            raise SourceError(call.span, "mpe takes only evidence, as in mpe(A = a); to choose the variables, use map")
        evidence = self._evidence(call.targets or call.given)
        discrete = [variable for variable in self.context.variables.values() if variable.is_discrete]
        names = [name for variable in discrete for name in self._members(variable, evidence)]
        return MapQuery("mpe", evidence.unobserved(names), evidence)

    def _maximum_expected_utility(self, call: syntax.Call) -> MaximumExpectedUtility:
        if call.targets and call.given:
            raise SourceError(call.span, "meu takes only evidence, as in meu() or meu(Test = no)")
        declared = [variable for variable in self.context.variables.values() if variable.role is Role.UTILITY]
        if not declared:
            raise SourceError(call.span, NO_UTILITIES)
        utilities = tuple(name for variable in declared for name in variable.members())
        return MaximumExpectedUtility(utilities, self._evidence(call.targets or call.given))

    def _members(self, variable: Variable, evidence: Evidence) -> list[str]:
        """Return a declaration's single variables. Those of a template's are the steps that the evidence spans."""
        if variable.name not in self.context.template_variables:
            return variable.members()
        template = self.context.template_variables[variable.name].template
        steps = 0
        for name in evidence.names:
            plate, _, label = name.partition("[")
            in_template = self.context.template_variables.get(plate)
            if in_template is None or in_template.template is not template:
                continue
            step = int(label.removesuffix("]"))
            end_state = in_state(len(template.variables[in_template.local_name].states))
            is_past_the_end = template.has_end and evidence.findings.get(name) == end_state
            steps = max(steps, step if is_past_the_end else step + 1)
        return [variable.member(step) for step in range(steps)]

    def _independence(self, call: syntax.Call) -> Independent:
        targets = self._targets(call, allows_continuous=True)
        if len(targets) != 2:
            raise SourceError(call.span, "independent takes two variables, as in independent(A, B | C, D)")
        # Only whether a variable is observed matters here, so any value will do.
        findings: dict[str, Finding] = {}
        for bare in filter(self._is_variable, call.given):
            mention = self.context.mention(bare.reference)
            findings[mention.name] = in_state(0) if mention.variable.is_discrete else ContinuousObservation((0.0,))
        evidence = self._evidence([condition for condition in call.given if not self._is_variable(condition)])
        return Independent(targets[0], targets[1], Evidence(findings).overriding(evidence))

    def _targets(
        self, call: syntax.Call, *, allows_continuous: bool = False, evidence: Evidence | None = None
    ) -> tuple[str, ...]:
        """Return the single variables before the bar. With some `evidence`, a whole plate stands for its members."""
        if not call.targets:
            raise SourceError(call.span, f"name a variable before the bar, as in {call.function}(A | B)")
        targets: dict[str, None] = {}
        for target in call.targets:
            if not self._is_variable(target):
                raise SourceError(target.span, f"{call.function} takes the names of variables here, without states")
            mention = self.context.mention(target.reference, whole_plates=bool(evidence))
            if not (mention.variable.is_discrete or allows_continuous):
                advice = f"ask for P({target.span.text}) or E({target.span.text})"
                raise SourceError(
                    target.span, f"'{mention.name}' is continuous, so it has no likeliest state; {advice}"
                )
            names = [mention.name]
            if evidence and mention.name == mention.variable.name:
                names = self._members(mention.variable, evidence)
            for name in names:
                if name in targets:
                    raise SourceError(target.span, f"'{name}' is listed twice")
                targets[name] = None
        return tuple(targets)

    def _evidence(self, conditions: Sequence[syntax.Condition]) -> Evidence:
        return read_evidence(conditions, self.context).overriding(self.standing)

    def _is_variable(self, condition: syntax.Condition) -> TypeGuard[syntax.Test]:
        """Return whether a condition is just a variable, with no state."""
        return isinstance(condition, syntax.Test) and not self.context.spelt_out(condition).states

    def _is_boolean(self, reference: syntax.Reference) -> bool:
        return self.context.declared(reference).true_position is not None


def _as_expectation(member: syntax.Reference) -> syntax.Statistic:
    """Return the expectation that the grammar has read as the member of a plate: `E[X]` or `E[X - 1]`."""
    assert member.subscript
    argument: syntax.Expression = syntax.expression_spelt_by(member.subscript)
    if member.lag:
        argument = syntax.Operations(member.span, argument, [("-", syntax.Number(member.span, member.lag))])
    return syntax.Statistic(member.span, "E", [argument], [])
