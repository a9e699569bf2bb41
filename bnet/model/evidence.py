"""What a question takes as given: findings, events and interventions."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from fractions import Fraction

import numpy as np

from bnet.errors import QueryError
from bnet.model.dag import Family, Model
from bnet.model.densities import Reading
from bnet.model.events import And, Event, InStates, Not, Or, equals, variables_of
from bnet.model.gates import TRUE, DeterministicCPD
from bnet.model.tables import TabularCPD
from bnet.notation import listing, spell
from bnet.variables import BOOLEAN, Variable

# The position of the observed state, a reading of a continuous variable, or a likelihood for each state.
Finding = int | Reading | tuple[Fraction, ...]
Findings = Mapping[str, Finding]


def is_observed(finding: Finding | None) -> bool:
    """Whether it settles its variable, as a likelihood does not."""
    return not (finding is None or isinstance(finding, tuple))


@dataclass(frozen=True)
class Evidence:
    findings: Findings = field(default_factory=dict)
    events: tuple[Event, ...] = ()
    interventions: Mapping[str, int] = field(default_factory=dict)

    def __bool__(self) -> bool:
        return bool(self.findings or self.events or self.interventions)

    @property
    def names(self) -> list[str]:
        """Every variable that it is about."""
        return [*self.findings, *self.interventions, *(name for event in self.events for name in variables_of(event))]

    def and_events(self, events: Iterable[Event]) -> "Evidence":
        """With these events too. One that names a single state of a fresh variable becomes a finding."""
        findings, others = dict(self.findings), list(self.events)
        for event in events:
            is_single = isinstance(event, InStates) and len(event.states) == 1
            if not (is_single and _record(findings, event)) and event not in others:
                others.append(event)
        return Evidence(findings, tuple(others), self.interventions)

    def overriding(self, standing: "Evidence") -> "Evidence":
        """Both together. Where both have a finding or an intervention for one variable, this one wins."""
        if not standing:
            return self
        kept = standing.without({*self.findings, *self.interventions}, events=False)
        both = Evidence({**kept.findings, **self.findings}, kept.events, {**kept.interventions, **self.interventions})
        return both.and_events(self.events)

    def without(self, names: set[str], *, events: bool = True) -> "Evidence":
        return Evidence(
            {name: finding for name, finding in self.findings.items() if name not in names},
            tuple(event for event in self.events if not events or names.isdisjoint(variables_of(event))),
            {name: state for name, state in self.interventions.items() if name not in names},
        )

    def unobserved(self, names: Iterable[str]) -> tuple[str, ...]:
        known = {name for name, finding in self.findings.items() if not isinstance(finding, tuple)}
        return tuple(name for name in names if name not in known and name not in self.interventions)

    def apply(self, model: Model) -> tuple[Model, Findings]:
        """The same question in findings alone: interventions cut the model, and events become gates."""
        if not (self.events or self.interventions):
            return model, self.findings
        fixed = {name: _fixed_family(model, name, state) for name, state in self.interventions.items()}
        model, gates = with_gates(model.with_families(fixed), self.events)
        return model, {**self.findings, **dict.fromkeys(gates, TRUE)}

    def texts(self, model: Model) -> list[str]:
        return [
            *(f"do({finding_text(model, name, state)})" for name, state in self.interventions.items()),
            *(finding_text(model, name, finding) for name, finding in self.findings.items()),
            *(event_text(model, event) for event in self.events),
        ]


class EventVariable(Variable):
    """A variable that stands for an event during one question. Its name is the event's text."""


def with_gates(model: Model, events: Iterable[Event]) -> tuple[Model, list[str]]:
    """The model with a new Boolean variable for each event, and their names."""
    families: dict[str, Family] = {}
    for event in events:
        name, parents = event_text(model, event), variables_of(event)
        while name in families or name in model.variables or name.endswith("]"):
            name += " "
        families[name] = Family(
            parents, DeterministicCPD(event, tuple(len(model.states(parent)) for parent in parents))
        )
    return model.with_families(families, [EventVariable(name, BOOLEAN) for name in families]), list(families)


def finding_text(model: Model, name: str, finding: Finding) -> str:
    variable = model.variable(name)
    if isinstance(variable, EventVariable):
        return name.rstrip() if finding == TRUE else f"not ({name.rstrip()})"
    if isinstance(finding, int):
        return event_text(model, equals(name, finding))
    if isinstance(finding, Reading):
        return f"{model.spell(name)} = {finding!r}"
    weights = (f"{spell(state)}: {float(weight):g}" for state, weight in zip(variable.states, finding, strict=True))
    return f"{model.spell(name)} = likelihood({', '.join(weights)})"


def event_text(model: Model, event: Event) -> str:
    def operand_text(operand: Event) -> str:
        text = event_text(model, operand)
        return f"({text})" if isinstance(operand, And | Or) else text

    match event:
        case Not():
            return "not " + operand_text(event.operand)
        case And() | Or():
            return (" and " if isinstance(event, And) else " or ").join(map(operand_text, event.operands))
        case InStates():
            return test_text(model.variable(event.variable), model.spell(event.variable), event.states)


def test_text(variable: Variable, name: str, states: frozenset[int]) -> str:
    if len(states) == 1 and variable.true_position is not None:
        return name if variable.true_position in states else f"not {name}"
    inside = [spell(variable.states[state]) for state in sorted(states)]
    if len(inside) == 1:
        return f"{name} = {inside[0]}"
    if len(inside) == len(variable.states) - 1:
        (excluded,) = set(range(len(variable.states))) - states
        return f"{name} != {spell(variable.states[excluded])}"
    return f"{name} in {{{', '.join(inside)}}}"


def _record(findings: dict[str, Finding], test: Event) -> bool:
    assert isinstance(test, InStates)
    (state,) = test.states
    return findings.setdefault(test.variable, state) == state


def _fixed_family(model: Model, name: str, state: int) -> Family:
    if others := model.family(name).joint_with:
        raise QueryError(
            f"cannot intervene on '{name}': it shares a joint table with {listing(others)}, "
            "which does not say what causes what"
        )
    return Family((), TabularCPD.function(np.array(state), len(model.states(name))))
