"""The REPL's standing evidence, which keeps the meaning that it was typed with when the model changes."""

from collections.abc import Sequence, Set
from contextlib import suppress
from functools import cached_property
from typing import NamedTuple

from bnet.errors import QueryError
from bnet.expressions.tree import Event, equals
from bnet.files import text_source
from bnet.language import syntax
from bnet.language.conditions import read_evidence, single_conditions
from bnet.language.document import Document, as_query_errors
from bnet.language.parser import parse_conditions
from bnet.model.evidence import Evidence, Setting
from bnet.model.findings import Finding, StateObservation, VirtualEvidence


class _Piece(NamedTuple):
    """A condition as it was typed, and the finding, event or intervention that it is in the current model."""

    condition: syntax.Condition
    evidence: Evidence


class StandingEvidence:
    """Evidence with its conditions as they were typed: `C != a` is `C = b` only while C has no third state."""

    def __init__(self, pieces: Sequence[_Piece] = ()) -> None:
        self._pieces = pieces

    @cached_property
    def evidence(self) -> Evidence:
        """All the pieces together."""
        findings: dict[str, Finding] = {}
        interventions: dict[str, Setting] = {}
        events: list[Event] = []
        for _, evidence in self._pieces:
            for name, finding in evidence.findings.items():
                if name in findings and isinstance(finding, StateObservation):
                    events.append(equals(name, finding.state))
                else:
                    findings[name] = finding
            interventions.update(evidence.interventions)
            events += evidence.events
        return Evidence(findings, (), interventions).and_events(events)

    def is_typed_as(self, other: "StandingEvidence") -> bool:
        """Return whether the two have the very same conditions, whichever models they were read for."""
        return [piece.condition for piece in self._pieces] == [piece.condition for piece in other._pieces]

    def observing(self, text: str, document: Document) -> "StandingEvidence":
        """Return it with more evidence, which replaces earlier findings and interventions on the same variables."""
        added, context = document.evidence(text), document.context
        conditions = single_conditions(parse_conditions(text_source("evidence", text)), context)
        new = [_Piece(condition, read_evidence([condition], context)) for condition in conditions]
        kept = self.without({*added.findings, *added.interventions}, events=False)
        return StandingEvidence([*kept._pieces, *new])

    def without(self, names: Set[str], *, events: bool = True) -> "StandingEvidence":
        """Return it without the findings and interventions on these variables, or the `events` that name them."""
        return StandingEvidence([piece for piece in self._pieces if piece.evidence.without(names, events=events)])

    def carried_over(self, old: Document, new: Document) -> tuple["StandingEvidence", list[str]]:
        """Return what still fits a changed model, and the text of each piece that does not."""
        kept, dropped = [], []
        for piece in self._pieces:
            try:
                kept.append(_Piece(piece.condition, _moved(piece, old, new)))
            except QueryError:
                dropped += piece.evidence.texts(old.model)
        return StandingEvidence(kept), dropped


def _moved(piece: _Piece, old: Document, new: Document) -> Evidence:
    """Return what a piece says about another model, or raise `QueryError` if it does not fit that."""
    before, after = old.model, new.model
    with suppress(QueryError):
        keeps_states = all(before.variable(name).domain == after.variable(name).domain for name in piece.evidence.names)
        if keeps_states and old.constants.items() <= new.constants.items():
            return piece.evidence
    for name, finding in piece.evidence.findings.items():
        # If a likelihood were read again, it would rule out each new state.
        if isinstance(finding, VirtualEvidence):
            (new_name,) = new.names(before.spell(name))
            return Evidence({new_name: finding.reordered(before.states(name), after.states(new_name))})
    with as_query_errors():
        return read_evidence([piece.condition], new.context)
