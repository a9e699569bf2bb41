"""What to observe next: the mutual information between each unobserved variable and a target."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from bnet.analysis.ranking import Ranking, rank_key
from bnet.analysis.subjects import Subject
from bnet.arrays import Array
from bnet.errors import QueryError
from bnet.expressions.tree import equals
from bnet.inference import densities
from bnet.inference.engine import Engine
from bnet.inference.hybrid.passes import as_far_as_exact
from bnet.inference.hybrid.posteriors import ContinuousPosterior
from bnet.inference.limits import without_samplers
from bnet.inference.options import Options
from bnet.model.dag import Model
from bnet.model.evidence import with_gates
from bnet.model.findings import Findings, in_state, is_observed
from bnet.notation import listing, number_text
from bnet.pickling import Pickled
from bnet.variables import Role

# Fewer bits than this, for each unit of probability that contributes to them, are rounding error.
_NEGLIGIBLE = 1e-14
# The levels of the quantiles between which a posterior is summed. They lie closer in the tails.
_LEVELS = 1 / (1 + np.exp(np.linspace(-16, 16, 1601)))


@dataclass(frozen=True)
class Suggestion(Pickled):
    """A variable that could be observed next.

    Attributes:
        variable: Its name.
        bits: Its mutual information with the target, given the evidence, or None if the target is a decision.
        cost: The cost of observing it, or None if no costs were given.
        value: Its value of information, or None if no decision is at stake.
    """

    variable: str
    bits: float | None
    cost: float | None
    value: float | None = None

    def _cells(self) -> list[str]:
        if self.value is None:
            numbers = [self.bits, self.cost, None if self.cost is None else self._bits_for_the_cost]
        else:
            numbers = [self.value, self.cost, None if self.cost is None else self.value - self.cost, self.bits]
        return [self.variable, *(number_text(number) for number in numbers if number is not None)]

    @property
    def _bits_for_the_cost(self) -> float:
        assert self.bits is not None
        return self.bits if self.cost is None else self.bits / self.cost


@without_samplers()
def suggestions(
    subject: Subject, among: Sequence[str] | None, costs: Mapping[str, float], options: Options
) -> Ranking[Suggestion]:
    """Rank the unobserved variables, or those `among` some, by their information about the target for their cost.

    A variable that `costs` does not name has the cost of its plate, or else a cost of 1.
    """
    if len(subject.targets) != 1:
        raise QueryError("name one variable, or an event")
    if not all(0 < cost < math.inf for cost in costs.values()):
        raise QueryError("a cost is a positive number")
    engine, model = subject.engine, subject.engine.model
    model.members(costs)  # Refuses unknown names.
    candidates = _candidates(subject, among)

    (target,) = subject.targets
    if subject.focus is not None:
        # The question is whether the event holds, not which other state the variable has.
        gated_model, (target,) = with_gates(model, [equals(target, subject.focus)])
        engine = engine.on(gated_model)
    belief = engine.posterior([target], subject.findings, options)[0].astype(float)
    possible_states = np.flatnonzero(belief).tolist()
    prior = belief[possible_states]
    cases = [{**subject.findings, target: in_state(state)} for state in possible_states]

    bits: dict[str, float] = {}

    def ranked(names: Sequence[str]) -> list[Suggestion]:
        # This is called again without each candidate that has no exact answer, and keeps what it has found.
        for name, likelihoods in _likelihoods(engine, [name for name in names if name not in bits], cases, options):
            bits[name] = _mutual_information(prior, likelihoods)
        return [Suggestion(name, bits[name], cost_of(model, name, costs, 1)) for name in names]

    if among is None and engine.model.is_hybrid:
        items, left_out = as_far_as_exact(engine.model, candidates, ranked)
    else:
        items, left_out = ranked(candidates), []
    items.sort(key=lambda item: rank_key(item._bits_for_the_cost))

    entropy = -float(prior @ np.log2(prior)) if len(prior) > 1 else 0.0
    title = f"{engine.model.label(target)} has {number_text(entropy)} bits of uncertainty left"
    if left_out:
        title += f"; there is no exact answer for {listing(left_out)}"
    header = ["observe", "bits", "cost", "bits for the cost"] if costs else ["observe", "bits"]
    return Ranking(items, header, title)


def _candidates(subject: Subject, among: Sequence[str] | None) -> list[str]:
    """Return the single chance variables that could still be observed, apart from the target."""
    model = subject.engine.model
    names = model.members(model.variables if among is None else among)
    unobserved = [name for name in names if not is_observed(subject.findings.get(name))]
    return [name for name in unobserved if name not in subject.targets and model.variable(name).role is Role.CHANCE]


def cost_of(model: Model, name: str, costs: Mapping[str, float], default: float) -> float | None:
    """Return the cost of observing a variable, or None if there are no costs at all."""
    if not costs:
        return None
    if name in costs:
        return costs[name]
    return costs.get(model.declared_name(name), float(default))


def _likelihoods(
    engine: Engine, candidates: Sequence[str], cases: Sequence[Findings], options: Options
) -> Iterator[tuple[str, Array]]:
    """Yield each candidate with its distribution in each case, as an array of shape (cases, values).

    The values of a continuous candidate are many narrow intervals.
    """
    model = engine.model
    discrete = [name for name in candidates if model.states(name)]
    marginals_by_case = [engine.posteriors(discrete, findings, options) for findings in cases]
    for name in candidates:
        if model.states(name):
            yield name, np.array([marginals[name] for marginals in marginals_by_case], float)
        elif model.variable(name).dimensions:
            raise QueryError(f"'{name}' is a vector, whose information cannot be summed; name the candidates")
        elif model.is_hybrid and not _is_leaf_of_discrete_parents(model, name, cases):
            found = [densities.posteriors(engine, [(name,)], findings, options)[0] for findings in cases]
            yield name, _in_intervals(list(map(densities.as_posterior, found)))
        else:
            density = model.family(name).learned(name).densities
            intervals = density.rows.interval_probabilities(density.row_of)
            parents = model.family(name).parents
            parent_posteriors = [engine.posterior(parents, findings, options)[0] for findings in cases]
            yield name, np.array(parent_posteriors, float) @ intervals


def _is_leaf_of_discrete_parents(model: Model, name: str, cases: Sequence[Findings]) -> bool:
    """Return whether a continuous variable has only discrete parents, and no finding on a descendant."""
    return not model.family(name).distribution.is_hybrid and name not in model.ancestry(cases[0])


def _in_intervals(posteriors: Sequence[ContinuousPosterior]) -> Array:
    """Return the probabilities of many narrow intervals under each posterior, as (posteriors, intervals)."""
    atoms = np.array([value for posterior in posteriors for value in posterior.atoms])
    quantiles = [posterior.quantile(_LEVELS) for posterior in posteriors]
    cuts = np.unique(np.concatenate([*quantiles, atoms, np.nextafter(atoms, -np.inf)]))
    return np.array([np.diff(posterior.cdf(cuts), prepend=0, append=1).clip(0) for posterior in posteriors])


def _mutual_information(prior: Array, likelihoods: Array) -> float:
    """Return I(X; Y) in bits, from P(x) of shape (xs,) and P(y | x) of shape (xs, ys)."""
    joint = prior[:, None] * likelihoods
    marginal = joint.sum(axis=0)
    ratios = np.divide(likelihoods, marginal, out=np.ones_like(joint), where=joint > 0)
    bits = float((joint * np.log2(ratios)).sum())
    contributing_mass = joint[ratios != 1].sum()
    return bits if bits > _NEGLIGIBLE * contributing_mass else 0.0
