"""What to observe next: the information that each variable is expected to give about a target."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from bnet.analysis.ranking import Ranking, rank_key
from bnet.analysis.subjects import Subject
from bnet.arrays import Array
from bnet.errors import QueryError
from bnet.inference.options import Options
from bnet.model.densities import DensityCPD
from bnet.model.events import equals
from bnet.model.evidence import EventVariable, is_observed, with_gates
from bnet.notation import number_text

# Less information than this many bits is rounding.
_NEGLIGIBLE = 1e-14


@dataclass(frozen=True)
class Suggestion:
    """`bits` is the mutual information with the target, given the evidence."""

    variable: str
    bits: float
    cost: float | None

    def _cells(self) -> list[str]:
        priced = [] if self.cost is None else [self.cost, self.bits / self.cost]
        return [self.variable, *map(number_text, [self.bits, *priced])]


def suggestions(
    subject: Subject, among: Sequence[str] | None, costs: Mapping[str, float], options: Options
) -> Ranking[Suggestion]:
    """The unobserved candidates, by information for their cost. One without a cost has a cost of 1."""
    if len(subject.targets) != 1:
        raise QueryError("name one variable, or an event")
    if not all(0 < cost < math.inf for cost in costs.values()):
        raise QueryError("a cost is a positive number")
    subject.engine.model.members(costs)  # Refuses unknown names.
    engine, (target,), findings = subject.engine, subject.targets, subject.findings
    model = engine.model
    candidates = [
        name
        for name in model.members(model.variables if among is None else among)
        if name != target
        and not is_observed(findings.get(name))
        and not isinstance(model.variable(name), EventVariable)
    ]
    if subject.focus is not None:
        # The question is whether the event holds, not which other state the variable has.
        gated, (target,) = with_gates(model, [equals(target, subject.focus)])
        engine = engine.on(gated)
    prior = engine.posterior([target], findings, options)[0].astype(float)
    states = np.flatnonzero(prior).tolist()
    discrete = [name for name in candidates if model.states(name)]
    given_state = [engine.posteriors(discrete, {**findings, target: state}, options) for state in states]

    def likelihoods(name: str) -> Array:
        """P(what the candidate shows | the target's state), for each possible state."""
        family = model.family(name)
        if not isinstance(density := family.learned(name), DensityCPD):
            return np.array([posteriors[name] for posteriors in given_state], float)
        if model.variable(name).dimensions:
            raise QueryError(f"'{name}' is a vector, whose information cannot be summed; name the candidates")
        cases = [engine.posterior(family.parents, {**findings, target: state}, options)[0] for state in states]
        return np.asarray(np.array(cases, float) @ density.rows.intervals(density.row_of))

    items = []
    for name in candidates:
        cost = costs.get(name, costs.get(model.declared_name(name), 1.0)) if costs else None
        items.append(Suggestion(name, _mutual_information(prior[states], likelihoods(name)), cost))
    items.sort(key=lambda item: rank_key(item.bits / (item.cost or 1)))
    entropy = _mutual_information(prior[states], np.eye(len(states)))
    sentence = f"{target.rstrip()} has {number_text(entropy)} bits of uncertainty left"
    return Ranking(items, ["observe", "bits", *(["cost", "bits for the cost"] if costs else [])], sentence)


def _mutual_information(prior: Array, likelihoods: Array) -> float:
    joint = prior[:, None] * likelihoods
    ratios = np.divide(likelihoods, joint.sum(axis=0), out=np.ones_like(joint), where=joint > 0)
    terms = joint * np.log2(ratios)
    return float(terms.sum()) if terms.sum() > _NEGLIGIBLE * joint[ratios != 1].sum() else 0.0
