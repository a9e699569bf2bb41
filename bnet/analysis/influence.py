"""Why a posterior is what it is: how far each finding moves it, and by which path."""

from collections import Counter
from dataclasses import dataclass
from fractions import Fraction

from bnet.analysis.ranking import Ranking, rank_key
from bnet.analysis.subjects import Subject
from bnet.errors import QueryError
from bnet.inference.options import Options
from bnet.inference.separation import ActiveTrails
from bnet.model.evidence import Finding, Findings, finding_text
from bnet.notation import as_fractions, number_text

# More observed members of one plate than this are weighed together.
_MOST_MEMBERS_APART = 20


@dataclass(frozen=True)
class Influence:
    """`shift` is the total variation between the posteriors with and without the finding."""

    finding: str
    shift: float
    path: str | None
    _without: Fraction
    _alone: Fraction

    @property
    def without(self) -> float:
        """The probability of the outcome given only the other findings."""
        return float(self._without)

    @property
    def alone(self) -> float:
        """The probability of the outcome given only this finding."""
        return float(self._alone)

    def _cells(self) -> list[str]:
        numbers = [number_text(self.shift), number_text(self._without), number_text(self._alone)]
        return [self.finding, *numbers, self.path or "no open path"]


def influences(subject: Subject, options: Options) -> Ranking[Influence]:
    """The outcome that is reported is the event, or `true`, or else the state that is raised most."""
    if len(subject.targets) != 1:
        raise QueryError("name one variable, or an event")
    if not subject.findings:
        raise QueryError("nothing is observed, so there is nothing to explain")
    (target,), model = subject.targets, subject.engine.model

    def posterior(findings: Findings) -> list[Fraction]:
        return as_fractions(subject.engine.posterior([target], findings, options)[0].tolist())

    now, prior = posterior(subject.findings), posterior({})
    focus = model.variable(target).true_position if subject.focus is None else subject.focus
    if focus is None:
        focus = max(range(len(now)), key=lambda state: now[state] - prior[state])
    items = []
    for text, group in _groups(subject):
        others = {name: finding for name, finding in subject.findings.items() if name not in group}
        first = next(iter(group))
        path = ActiveTrails(model, first, others, [target]).to(target)
        if isinstance(others.get(target), int):
            path = None
        without = posterior(others) if path or len(group) > 1 else now
        changes = [abs(a - b) for a, b in zip(now, without, strict=True)]
        shift = sum(changes) / 2 if subject.focus is None else changes[focus]
        items.append(Influence(text, float(shift), path, without[focus], posterior(group)[focus]))
    items.sort(key=lambda item: (rank_key(item.shift), rank_key(abs(item.alone - prior[focus]))))
    outcome = subject.outcomes()[focus]
    before, after = number_text(prior[focus]), number_text(now[focus])
    sentence = f"P({outcome}) is {before} before the findings, and {after} with them"
    return Ranking(items, ["finding", "shift", "without it", "with it alone", "path"], sentence)


def _groups(subject: Subject) -> list[tuple[str, Findings]]:
    model = subject.engine.model
    counts = Counter(map(model.declared_name, subject.findings))
    groups: dict[str, dict[str, Finding]] = {}
    for name, finding in subject.findings.items():
        plate = model.declared_name(name)
        is_crowd = counts[plate] > _MOST_MEMBERS_APART
        text = f"{plate} ({counts[plate]:,} members)" if is_crowd else finding_text(model, name, finding)
        groups.setdefault(text, {})[name] = finding
    return list(groups.items())
