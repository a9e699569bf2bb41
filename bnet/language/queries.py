"""From the syntax of a query to a question about a model."""

from collections.abc import Sequence
from typing import TypeGuard

from bnet.diagnostics import SourceError
from bnet.language import syntax
from bnet.language.conditions import EventReader, read_given
from bnet.language.context import Context
from bnet.model.events import And
from bnet.model.evidence import Evidence
from bnet.model.queries import Formula, Independent, MapQuery, Posterior, Probability, Quantity, Query
from bnet.variables import Variable


class QueryReader:
    """`standing` is evidence that every query takes as given, beside its own."""

    def __init__(self, context: Context, standing: Evidence) -> None:
        self.context, self.standing = context, standing

    def question(self, expression: syntax.Expression) -> Query:
        match expression:
            case syntax.Call(function="P"):
                return self._probability(expression)
            case syntax.Call(function="table"):
                return Posterior(self._targets(expression), self._given(expression.given))
            case syntax.Call(function="map" | "ml" as kind):
                given = self._given(expression.given)
                return MapQuery(kind, self._targets(expression, given=given), given)
            case syntax.Call(function="mpe"):
                return self._explanation(expression)
            case syntax.Call():
                return self._independence(expression)
            case syntax.Operations():
                operations = tuple((operator, self.quantity(term)) for operator, term in expression.rest)
                return Formula(self.quantity(expression.first), operations, expression.span)
            case syntax.Reference() if expression.name.text in self.context.variables:
                text = expression.span.text
                raise SourceError(expression.span, f"'{text}' is a variable; ask for P({text})")
            case _:
                return self.context.number(expression)

    def quantity(self, expression: syntax.Expression) -> Quantity:
        question = self.question(expression)
        if not isinstance(question, Quantity):
            raise SourceError(expression.span, "this is not a number, so it cannot be calculated with")
        return question

    def _probability(self, call: syntax.Call) -> Probability | Posterior:
        bare = [target.reference for target in call.targets if _is_bare(target)]
        if len(bare) == len(call.targets) and not (bare and all(map(self._is_boolean, bare))):
            return Posterior(self._targets(call), self._given(call.given))
        events = tuple(map(EventReader(self.context).event, call.targets))
        return Probability(events[0] if len(events) == 1 else And(events), self._given(call.given))

    def _explanation(self, call: syntax.Call) -> MapQuery:
        if call.targets and call.given:
            raise SourceError(call.span, "mpe takes only evidence, as in mpe(A = a); to choose the variables, use map")
        given = self._given(call.targets or call.given)
        discrete = (variable for variable in self.context.variables.values() if variable.states)
        return MapQuery(
            "mpe", given.unobserved(name for each in discrete for name in self._members(each, given)), given
        )

    def _members(self, variable: Variable, given: Evidence) -> list[str]:
        """Of a template's variable, the steps that the evidence spans."""
        if variable.name not in self.context.timed:
            return variable.members()
        template, prefix = self.context.timed[variable.name]
        steps = 0
        for name in given.names:
            plate, _, label = name.partition("[")
            if self.context.timed.get(plate) == (template, prefix):
                has_ended = template.has_end and given.findings.get(name) == len(
                    template.variables[plate[len(prefix) :]].states
                )
                steps = max(steps, int(label[:-1]) + (not has_ended))
        return [*map(variable.member, range(steps))]

    def _independence(self, call: syntax.Call) -> Independent:
        targets = self._targets(call, continuous=True)
        if len(targets) != 2:
            raise SourceError(call.span, "independent takes two variables, as in independent(A, B | C, D)")
        # Only whether a variable is observed matters here, so any state will do.
        observed = [self.context.mention(each.reference) for each in call.given if _is_bare(each)]
        given = self._given([condition for condition in call.given if not _is_bare(condition)])
        findings = {mention.name: 0 if mention.variable.states else 0.0 for mention in observed}
        return Independent(targets[0], targets[1], Evidence(findings).overriding(given))

    def _targets(
        self, call: syntax.Call, *, continuous: bool = False, given: Evidence | None = None
    ) -> tuple[str, ...]:
        """With `given`, a whole plate stands for its members."""
        if not call.targets:
            raise SourceError(call.span, f"name a variable before the bar, as in {call.function}(A | B)")
        names: dict[str, syntax.Node] = {}
        for target in call.targets:
            if not _is_bare(target):
                raise SourceError(target.span, f"{call.function} takes the names of variables here, without states")
            mention = self.context.mention(target.reference, whole_plates=bool(given))
            if not (mention.variable.states or continuous):
                raise SourceError(
                    target.span, f"'{mention.name}' is continuous: it can only be observed, after the bar"
                )
            is_whole = given and mention.name == mention.variable.name
            for name in self._members(mention.variable, given) if given and is_whole else [mention.name]:
                if names.setdefault(name, target) is not target:
                    raise SourceError(target.span, f"'{name}' is listed twice")
        return tuple(names)

    def _given(self, conditions: Sequence[syntax.Condition]) -> Evidence:
        return read_given(conditions, self.context).overriding(self.standing)

    def _is_boolean(self, reference: syntax.Reference) -> bool:
        return self.context.declared(reference).true_position is not None


def _is_bare(condition: syntax.Condition) -> TypeGuard[syntax.Test]:
    return isinstance(condition, syntax.Test) and not condition.states
