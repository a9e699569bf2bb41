"""A question as variables to look at, and its name in print."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product

from bnet.errors import QueryError
from bnet.inference.engine import Engine
from bnet.model.events import InStates
from bnet.model.evidence import Findings, event_text, finding_text, with_gates
from bnet.model.gates import TRUE
from bnet.model.queries import Formula, MapQuery, Posterior, Probability, Quantity, Query
from bnet.notation import listing


@dataclass(frozen=True)
class Subject:
    """The targets of a question under its evidence. An event is one target, in the state `focus`."""

    engine: Engine
    targets: tuple[str, ...]
    findings: Findings
    interventions: tuple[str, ...]
    focus: int | None = None

    @classmethod
    def of(cls, engine: Engine, question: Query) -> "Subject":
        if not isinstance(question, Probability | Posterior | MapQuery):
            raise QueryError("this needs a variable or an event, such as: Burglary | Alarm")
        interventions = tuple(question.evidence.texts(engine.model)[: len(question.evidence.interventions)])
        engine, findings = engine.under(question.evidence)
        if not isinstance(question, Probability):
            return cls(engine, question.targets, findings, interventions)
        if isinstance(event := question.event, InStates) and len(event.states) == 1:
            return cls(engine, (event.variable,), findings, interventions, min(event.states))
        model, (gate,) = with_gates(engine.model, [event])
        return cls(engine.on(model), (gate,), findings, interventions, TRUE)

    @property
    def evidence(self) -> list[str]:
        return [finding_text(self.engine.model, name, finding) for name, finding in self.findings.items()]

    def outcomes(self) -> list[str]:
        """Each combination of the targets' states, in the order of a posterior."""
        model = self.engine.model
        texts = [
            [finding_text(model, name, state) for state in range(len(model.states(name)))] for name in self.targets
        ]
        return [", ".join(parts) for parts in product(*texts)]


def probability_text(engine: Engine, question: Probability) -> str:
    return conditional_text(event_text(engine.model, question.event), question.evidence.texts(engine.model))


def conditional_text(subject: str, conditions: list[str] | tuple[str, ...]) -> str:
    return f"P({subject} | {listing(conditions)})" if conditions else f"P({subject})"


def probabilities_in(question: Quantity) -> Iterator[Probability]:
    if isinstance(question, Probability):
        yield question
    elif isinstance(question, Formula):
        for term in (question.first, *(term for _, term in question.operations)):
            yield from probabilities_in(term)
