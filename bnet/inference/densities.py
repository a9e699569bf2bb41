"""The exact posteriors of continuous variables, as mixtures over the posterior of their discrete parents."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple, TypeVar

import networkx as nx
import numpy as np

from bnet.arrays import Array
from bnet.cpds.base import TabularCPD
from bnet.errors import ImpossibleEvidence
from bnet.inference.engine import Engine
from bnet.inference.hybrid.components import Group
from bnet.inference.hybrid.posteriors import ContinuousPosterior, NormalMixture, TruncatedMixture
from bnet.inference.hybrid.reduction import Reduction, Solved, in_passes
from bnet.inference.limits import NotExact
from bnet.inference.options import Options
from bnet.model.dag import Family, Model
from bnet.model.evidence import auxiliary_names
from bnet.model.findings import ContinuousObservation, Findings
from bnet.notation import listing
from bnet.variables import About, Integer, Role, Variable

_Answer = TypeVar("_Answer")

_MOST_STATES_OF_A_CHILD = 100


class Normal(NamedTuple):
    """One normal of one number, which is far quicker to make than a mixture."""

    mean: float
    deviation: float


Found = Normal | ContinuousPosterior


def as_posterior(found: Found) -> ContinuousPosterior:
    """Return either form of an answer as a `ContinuousPosterior`."""
    return NormalMixture.of_normal(*found) if isinstance(found, Normal) else found


def posteriors(engine: Engine, groups: Sequence[Group], findings: Findings, options: Options) -> list[Found]:
    """Return the joint posterior of each group of continuous variables, or raise `NotExact`."""
    if (quick := _from_joint_normal(engine, groups, findings)) is not None:
        return quick

    def answer(some: Sequence[Group], memory_limit: int) -> list[Found]:
        reduction = Reduction(engine.model, (), findings, some)
        reduced, discrete = engine.reduced(reduction, options, memory_limit)
        scopes = list(dict.fromkeys(each.scope for each in reduction.solved if each.scope and each.component.groups))
        try:
            weights = _joint_posteriors(reduced, scopes, discrete.findings, options)
        except ImpossibleEvidence:
            raise engine.impossible(findings) from None
        found: dict[Group, Found] = {}
        for solved in reduction.solved:
            if solved.component.groups:
                found.update(zip(solved.component.groups, _mixtures(solved, weights[solved.scope]), strict=True))
        known = reduction.given.known
        return [found.get(group) or _certain(np.hstack([known[name] for name in group])) for group in some]

    return in_passes(engine.model, groups, engine.memory_limit, answer)


def _joint_posteriors(
    engine: Engine, scopes: Sequence[tuple[str, ...]], findings: Findings, options: Options
) -> dict[tuple[str, ...], Array]:
    """Return the flat posterior of each set of discrete variables, and of the empty one.

    A small set gets a child with a state for each of its configurations, so that one pass of marginals serves them all.
    """
    model, free_names = engine.model, auxiliary_names(engine.model, "case")
    names: dict[tuple[str, ...], str] = {}
    variables, families = [], {}
    for scope in scopes:
        sizes = [len(model.states(name)) for name in scope]
        count = math.prod(sizes)
        if len(scope) == 1:
            names[scope] = scope[0]
        elif count <= _MOST_STATES_OF_A_CHILD and len(scopes) > 1:
            name = names[scope] = next(free_names)
            variables.append(Variable(name, Integer(0, count - 1), about=About(listing(scope)), role=Role.AUXILIARY))
            families[name] = Family(scope, TabularCPD.of_function(np.arange(count).reshape(sizes), count))
    with_children = engine.on(model.with_families(families, variables)) if families else engine
    marginals = with_children.posteriors(list(names.values()), findings, options)
    return {(): np.ones(1)} | {
        scope: marginals[names[scope]] if scope in names else engine.posterior(scope, findings, options)[0]
        for scope in scopes
    }


def _from_joint_normal(engine: Engine, groups: Sequence[Group], findings: Findings) -> list[Found] | None:
    """Return single marginals from the model's joint normal, or None if it has none that serves."""
    joint = engine.compiled.joint_normal if engine.model is engine.compiled.model else None
    if joint is None:
        return None
    positions = joint.positions
    readings = {name: each.values[0] for name, each in findings.items() if isinstance(each, ContinuousObservation)}
    places = [positions.get(group[0], -1) if len(group) == 1 else -1 for group in groups]
    if -1 in places or len(readings) < len(findings) or not (moments := joint.marginals(readings)):
        return None
    means, deviations = moments
    return [Normal(means[place], deviations[place]) for place in places]


def _mixtures(solved: Solved, posterior: Array) -> Iterator[Found]:
    """Yield the posterior of each group of a component, given the flat posterior over its factor's scope."""
    solution = solved.solution
    if solved.regions:
        truncated = _truncated(solved, posterior.astype(float))
        yield from [truncated] * len(solution.means)
        return
    weights = posterior.astype(float)[:, None] * solution.shares[0]
    is_possible = weights > 0
    weights = weights[is_possible] / weights.sum()
    for means, covariances in zip(solution.means, solution.covariances, strict=True):
        if means.size == 1:
            yield Normal(means.item(), math.sqrt(covariances.item()))
        else:
            yield NormalMixture(weights, means[0, is_possible], covariances[0, is_possible])


def _truncated(solved: Solved, posterior: Array) -> ContinuousPosterior:
    """Return the posterior of a variable that thresholds compare, from that over the switches and its regions."""
    assert solved.regions
    solution = solved.solution
    with np.errstate(divide="ignore", invalid="ignore"):
        logs = np.log(solution.shares[0, ..., None]) + solved.log_regions
        shares = np.nan_to_num(np.exp(logs - np.logaddexp.reduce(logs, axis=1, keepdims=True)))
    weights = posterior.reshape(-1, 1, solved.regions.size) * shares
    configurations, components, regions = weights.nonzero()
    means, variances = solution.means[-1][0, ..., 0], solution.covariances[-1][0, ..., 0, 0]
    lows, highs = solved.regions.bounds
    return TruncatedMixture(
        weights[weights > 0] / weights.sum(),
        means[configurations, components],
        np.sqrt(variances[configurations, components]),
        lows[regions],
        highs[regions],
    )


def _certain(values: Array) -> Found:
    """Return the posterior of known numbers, of shape (1, numbers)."""
    if values.size == 1:
        return Normal(values.item(), 0.0)
    return NormalMixture(np.ones(1), values, np.zeros((1, values.size, values.size)))


def as_far_as_exact(
    model: Model, targets: Sequence[str], answer: Callable[[list[str]], _Answer]
) -> tuple[_Answer, list[str]]:
    """Return the answer for the targets that no table is in the way of, and the others, which need a sampler.

    A continuous target that rests on a `?` is in neither. If a table is in the way of the evidence itself, this raises
    `NotExact`.
    """
    if unlearned := {model.declared_name(name) for name in model.unlearned}:
        unlearned |= nx.multi_source_dijkstra_path_length(model.graph, unlearned).keys()
        targets = [name for name in targets if model.states(name) or model.declared_name(name) not in unlearned]
    kept = list(targets)
    while True:
        try:
            found = answer(kept)
        except NotExact as error:
            blocked = _descendants(model, kept, error.name)
            if blocked.isdisjoint(kept):
                raise
            kept = [name for name in kept if name not in blocked]
        else:
            answered = set(kept)
            return found, [name for name in targets if name not in answered]


def _descendants(model: Model, names: Sequence[str], origin: str) -> set[str]:
    """Return those among some variables and their ancestors that share the origin's CPD, or descend from such a one."""
    families = model.ancestry(names)
    if origin not in families:
        return set()
    found: set[str] = set()
    for name, family in families.items():
        if family.distribution is families[origin].distribution or not found.isdisjoint(family.parents):
            found.add(name)
    return found
