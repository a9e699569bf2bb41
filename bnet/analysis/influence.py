"""Why a posterior is what it is: how far each finding moves it, and along which active trail."""

from collections import Counter
from dataclasses import dataclass
from fractions import Fraction

from bnet.analysis.ranking import Ranking, rank_key
from bnet.analysis.retraction import retractions
from bnet.analysis.subjects import Subject
from bnet.errors import QueryError
from bnet.inference.decisions.problem import Problem
from bnet.inference.engine import Engine
from bnet.inference.limits import without_samplers
from bnet.inference.options import Options
from bnet.inference.rounding import Rounded
from bnet.inference.separation import ActiveTrails
from bnet.model.evidence import finding_text
from bnet.model.findings import Finding, Findings, is_observed
from bnet.model.queries import Posterior, Probability, Query
from bnet.notation import as_fractions, number_text
from bnet.pickling import Pickled

# If a plate has more observed members than this, they count as one finding.
_MAX_SEPARATE_MEMBERS = 20


@dataclass(frozen=True)
class Influence(Pickled):
    """The effect of one finding on a posterior.

    Attributes:
        finding: The finding, as a query writes it.
        shift: The total variation distance between the posteriors with and without the finding.
        path: An active trail from the finding to the target, or None if the other findings block every trail.
    """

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


def require_no_open_cause(engine: Engine, query: Query) -> None:
    """Refuse targets that an open decision can change, for a job that compares answers but would not solve again."""
    if not engine.model.decisions or not isinstance(query, Probability | Posterior):
        return
    if causes := Problem(engine, query.evidence).open_causes(query.targets):
        advice = "give it an option as evidence"
        raise QueryError(
            f"this depends on the open decision '{causes[-1]}', whose best policy would not stay the same; {advice}"
        )


@without_samplers()
def influences(subject: Subject, options: Options) -> Ranking[Influence]:
    """Rank the findings by how far the target's posterior moves when each is left out.

    Ties go to the finding that moves the prior furthest on its own.
    """
    if len(subject.targets) != 1:
        raise QueryError("name one variable, or an event")
    if not subject.findings:
        raise QueryError("nothing is observed, so there is nothing to explain")
    (target,) = subject.targets

    def posterior_given(findings: Findings) -> list[Fraction]:
        probabilities, _ = subject.engine.posterior([target], findings, options)
        return as_fractions(probabilities.tolist())

    model, findings = subject.engine.model, subject.findings
    given_all, evidence_probability = subject.engine.posterior([target], findings, options)
    posterior = as_fractions(given_all.tolist())
    prior = posterior_given({})
    state = _reported_state(subject, prior, posterior)

    # One pass in floats cannot serve outliers that need long decimals.
    shares_passes = options.method != "enumeration" and evidence_probability.long_log is None
    retracted = retractions(subject.engine, target, findings, exact=options.exact) if shares_passes else {}
    trails = ActiveTrails(model, target, subject.known, [])

    items = []
    for text, group in _grouped_findings(subject).items():
        first = next(iter(group))
        if len(group) > 1 or first == target:
            others = _without(subject.known, group)
            trail = None if is_observed(others.get(target)) else ActiveTrails(model, first, others, [target]).to(target)
        else:
            trail = trails.back_from(first)
        retraction = retracted.get(first) if len(group) == 1 else None
        alone = as_fractions(retraction.alone.tolist()) if retraction else posterior_given(group)
        if trail is None and len(group) == 1:
            # A single finding that is d-separated from the target cannot move it.
            without = posterior
        elif retraction:
            without = as_fractions(retraction.without.tolist())
        else:
            without = posterior_given(_without(findings, group))
        changes = [_change(new, old, options) for new, old in zip(posterior, without, strict=True)]
        shift = sum(changes) / 2 if subject.focus is None else changes[state]
        items.append(Influence(text, float(shift), trail.text if trail else None, without[state], alone[state]))
    items.sort(key=lambda item: (rank_key(item.shift), rank_key(abs(item.alone - prior[state]))))

    outcome = subject.outcomes()[state]
    before, after = number_text(prior[state]), number_text(posterior[state])
    title = f"P({outcome}) is {before} before the findings, and {after} with them"
    return Ranking(items, ["finding", "shift", "without it", "with it alone", "path"], title)


def _reported_state(subject: Subject, prior: list[Fraction], posterior: list[Fraction]) -> int:
    """Return the state to report on: the one asked about, or `true`, or else the one that gains the most."""
    if subject.focus is not None:
        return subject.focus
    true_position = subject.engine.model.variable(subject.targets[0]).true_position
    if true_position is not None:
        return true_position
    return max(range(len(posterior)), key=lambda state: posterior[state] - prior[state])


def _without(findings: Findings, group: Findings) -> Findings:
    return {name: finding for name, finding in findings.items() if name not in group}


def _change(new: Fraction, old: Fraction, options: Options) -> Fraction:
    """Return the distance between two probabilities, which is 0 if only rounding sets them apart."""
    if options.exact:
        return abs(new - old)
    difference = Rounded.probability(new).combined("-", Rounded.probability(old))
    return abs(difference.value) if abs(difference.value) > difference.error else Fraction(0)


def _grouped_findings(subject: Subject) -> dict[str, dict[str, Finding]]:
    """Return the findings under their printed names: one to a group, but for the many members of a large plate."""
    model = subject.engine.model
    counts = Counter(model.declared_name(name) for name in subject.findings)
    groups: dict[str, dict[str, Finding]] = {}
    for name, finding in subject.findings.items():
        plate = model.declared_name(name)
        if counts[plate] > _MAX_SEPARATE_MEMBERS:
            text = f"{plate} ({counts[plate]:,} members)"
        else:
            text = finding_text(model, name, finding)
        groups.setdefault(text, {})[name] = finding
    return groups
