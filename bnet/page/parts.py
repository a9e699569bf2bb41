"""The part of a model that a page shows, and the evidence that it opens with."""

from collections.abc import Container, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction

from bnet.cpds.deterministic import TRUE
from bnet.errors import QueryError
from bnet.expressions.tree import InStates
from bnet.model.dag import Model, Template
from bnet.model.evidence import Evidence, with_gates
from bnet.model.findings import Finding, Findings, VirtualEvidence, in_state
from bnet.model.state_diagrams import STATE, SYMBOL
from bnet.model.templates import full_names, outermost_templates
from bnet.model.texts import expression_text
from bnet.model.views import within_radius
from bnet.page.limits import MAX_SHOWN_VARIABLES, MAX_STEPS, require_at_most
from bnet.variables import Variable


@dataclass(frozen=True)
class Part:
    """What a page shows.

    Attributes:
        model: The whole model, with an auxiliary variable for each compound event of the evidence.
        evidence: The evidence, with each event as a finding.
        names: The single variables of the diagram.
        templates: The templates, each of which has a timeline.
        steps_of_evidence: The number of time steps up to the last that the evidence is about.
        is_whole: Whether the diagram has every variable outside the templates.
    """

    model: Model
    evidence: Evidence
    names: Sequence[str]
    templates: Sequence[Template]
    steps_of_evidence: int
    is_whole: bool

    def members(self, steps: int) -> list[str]:
        """Return the variables of all the templates, in so many steps."""
        names = [name for template in self.templates for name in full_names(self.model, template).values()]
        plates = [self.model.declarations[name] for name in names]
        return [plate.member(step) for step in range(steps) for plate in plates]

    def title(self, name: str) -> str:
        """Return what the page calls a variable. An event is in brackets, so that it can have a state after it."""
        return f"({self.model.label(name)})" if self.model.is_auxiliary(name) else name


def part_of(model: Model, evidence: Evidence, around: Sequence[str], radius: int) -> Part:
    """Return the whole model or, if `around` names variables, what lies within `radius` edges of them.

    The variables of the evidence are always shown, and so are decisions and utilities.
    """
    if not (model.variables or model.templates):
        raise QueryError("this model has no variables")
    timed = model.template_variables
    named = [*around, *evidence.names]
    declared = {name: model.declared_name(name) for name in named}
    templates = [timed[plate].template.name for plate in declared.values() if plate in timed]
    if around:
        centres = model.members(name for name in around if declared[name] not in timed)
        near = within_radius(model.ancestral_graph(model.names), centres, radius)
        kept = {*near, *evidence.names, *model.decisions, *model.utilities}
        names = [name for name in model.names if name in kept]
    else:
        names = list(model.names)
        templates = [*outermost_templates(model), *templates]
    require_at_most(len(names), MAX_SHOWN_VARIABLES, "variables in its diagram")
    steps = [model.locate(name)[1] or 0 for name in evidence.names if declared[name] in timed]
    gated, as_findings, gates = _without_events(model, evidence)
    return Part(
        gated,
        as_findings,
        [*names, *gates],
        [model.templates[name] for name in dict.fromkeys(templates)],
        steps_of_evidence=max(steps, default=-1) + 1,
        is_whole=len(names) == len(model.names),
    )


def _without_events(model: Model, evidence: Evidence) -> tuple[Model, Evidence, list[str]]:
    """Turn each event into a likelihood of its one variable, or else into a finding on a new variable, a gate."""
    findings, compound = dict(evidence.findings), []
    for event in evidence.events:
        if event.continuous_variables:
            text = expression_text(model, event)
            raise QueryError(f"a page takes only a value as evidence on a continuous variable, and not '{text}'")
        if isinstance(event, InStates) and event.variable not in findings:
            findings[event.variable] = _in_states(event.states, len(model.states(event.variable)))
        else:
            compound.append(event)
    gated, gates = with_gates(model, compound)
    findings.update(dict.fromkeys(gates, in_state(TRUE)))
    return gated, replace(evidence, findings=_with_ends_as_symbols(gated, findings), events=()), gates


def _with_ends_as_symbols(model: Model, findings: Findings) -> Findings:
    """Move what the findings say of the end of a sequence from its states to its symbols, where it would be typed."""
    moved = dict(findings)
    plates_with_findings = set(map(model.declared_name, findings))
    for name in plates_with_findings.intersection(model.template_variables):
        template, prefix, local_name = model.template_variables[name]
        if not (template.has_end and local_name == SYMBOL and model.declarations[name].is_discrete):
            continue
        states, symbols = model.declarations[prefix + STATE], model.declarations[name]
        counterparts = dict(zip(_findings_about_end(states), _findings_about_end(symbols), strict=True))
        for step in range(MAX_STEPS):
            finding = findings.get(states.member(step))
            if finding in counterparts and symbols.member(step) not in findings:
                moved[symbols.member(step)] = counterparts[moved.pop(states.member(step))]
    return moved


def _findings_about_end(plate: Variable) -> tuple[Finding, Finding]:
    """Return the findings that a sequence has ended, and that it has not."""
    end = len(plate.states) - 1
    return in_state(end), _in_states(range(end), end + 1)


def _in_states(states: Container[int], size: int) -> VirtualEvidence:
    return VirtualEvidence(tuple(Fraction(1) if state in states else Fraction(0) for state in range(size)))
