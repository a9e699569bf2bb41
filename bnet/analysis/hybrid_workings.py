"""The steps of a worked solution in which continuous variables are hidden, or are parents."""

import math
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from fractions import Fraction

import numpy as np

from bnet.analysis.document import Block, Cells, Grid, Heading, line
from bnet.analysis.workings import MAX_ROWS
from bnet.arrays import configuration_at
from bnet.errors import QueryError
from bnet.expressions.arithmetic import exponential
from bnet.inference import densities
from bnet.inference.engine import Engine
from bnet.inference.hybrid.components import Group, Solution
from bnet.inference.hybrid.posteriors import NormalMixture
from bnet.inference.hybrid.reduction import Reduction, Solved
from bnet.inference.options import Options
from bnet.model.findings import ContinuousObservation, Findings, in_states
from bnet.model.texts import state_text
from bnet.notation import counted, listing, measured_text, part_names

_MOST_COMPONENTS, _MOST_CASES_CONDITIONED, _MOST_READINGS = 6, 4, 8
_LEAST_EIGENVALUE = 1e-8


def hybrid_working(
    engine: Engine, targets: Sequence[str], groups: Sequence[Group], findings: Findings, options: Options
) -> Iterator[Block]:
    """Yield the steps to some discrete targets and some groups of continuous ones."""
    reduction = Reduction(engine.model, targets, findings, groups)
    reduced, discrete = engine.reduced(reduction, options, engine.memory_limit)
    if reduced.evidence_probability(discrete.findings, options).is_zero:
        raise engine.impossible(findings)
    given = reduction.given
    yield Heading("The continuous variables")
    if any(each.hidden and each.cases > 1 for each in reduction.components):
        yield line("They are jointly normal in each case of their discrete parents and of their mixtures.")
    elif any(each.hidden for each in reduction.components):
        yield line("They are jointly normal.")
    elif not reduction.given.hidden:
        yield line("All that matter are known.")
    else:
        yield line("A comparison's probability is an area under the density of its variable.")
    if scored := [name for name in reduction.discrete_children if not given.model.is_auxiliary(name)]:
        yield line(f"The readings go into the formulas of {listing(scored)}, which leaves ordinary tables.")
    for solved in reduction.solved[:_MOST_COMPONENTS]:
        switches = list(solved.component.switches)
        posterior = reduced.posterior(switches, discrete.findings, options)[0].astype(float)
        likeliest = sorted(np.argsort(-posterior, kind="stable")[:MAX_ROWS].tolist())
        possible = [case for case in likeliest if posterior[case]]
        if len(possible) <= _MOST_CASES_CONDITIONED:
            for case in possible:
                yield from _conditioning(engine.on(given.model), given.known, solved, case, findings, options)
        yield from _cases(reduction, solved, {case: float(posterior[case]) for case in likeliest})
    if len(reduction.solved) > _MOST_COMPONENTS:
        yield line(f"{counted(len(reduction.solved) - _MOST_COMPONENTS, 'other part')} of the model follow likewise.")


def answer_of_posterior(engine: Engine, targets: Group, findings: Findings, options: Options) -> Iterator[Block]:
    """Yield the form of a continuous posterior, with the mean and the deviation of each target."""
    (found,) = densities.posteriors(engine, [targets], findings, options)
    posterior = densities.as_posterior(found)
    labels = [label for name in targets for label in part_names(name, engine.model.variable(name).dimensions)]
    moments = zip(labels, posterior.mean.tolist(), np.sqrt(posterior.covariance.diagonal()).tolist(), strict=True)
    yield line(f"The posterior is {posterior.description}.")
    yield Grid(
        ["", "mean", "sd"], [[name, measured_text(mean, sd), measured_text(sd, sd)] for name, mean, sd in moments]
    )


def _states_in(solved: Solved, case: int) -> dict[str, int]:
    switches = solved.component.switches
    return dict(zip(switches, configuration_at(case, list(switches.values())), strict=True))


def _conditioning(
    engine: Engine, known: Collection[str], solved: Solved, case: int, findings: Findings, options: Options
) -> Iterator[Block]:
    """Yield the regression of one target on a few readings, in one case, if they have a plain joint normal."""
    model, component = engine.model, solved.component
    readings = {name: each for name in component.names if isinstance(each := findings.get(name), ContinuousObservation)}
    names = (*(component.groups[0] if component.groups else ()), *readings)
    is_simple = len(names) == len(readings) + 1 and component.cases == component.configurations
    if not (is_simple and 0 < len(readings) <= _MOST_READINGS) or any(
        model.variable(each).dimensions for each in names
    ):
        return
    states = _states_in(solved, case)
    parents = {parent for name in component.names for parent in model.family(name).parents}
    if any(parent in known and parent not in findings for parent in parents):
        return
    others = {name: findings[name] for name in parents.difference(component.names) if name in findings}
    prior = None
    with suppress(QueryError):
        (prior,) = densities.posteriors(engine, [names], {**others, **in_states(states)}, options)
    if not isinstance(prior, NormalMixture) or len(prior.weights) > 1:
        return
    means, covariance = prior.mean, prior.covariance
    deviations = np.sqrt(covariance.diagonal())
    if not deviations.all() or np.linalg.eigvalsh(covariance / np.outer(deviations, deviations))[0] < _LEAST_EIGENVALUE:
        return

    target, values = model.label(names[0]), np.array([each.values[0] for each in readings.values()])
    weights = np.linalg.solve(covariance[1:, 1:], covariance[1:, 0])
    columns = zip(values, means[1:], deviations[1:], covariance[1:, 0], weights, strict=True)
    rows: list[Cells] = [
        [name, *(measured_text(each, deviation) for each in (value, mean, deviation)), Fraction(both), Fraction(weight)]
        for name, (value, mean, deviation, both, weight) in zip(readings, columns, strict=True)
    ]
    where = listing(state_text(model, name, state) for name, state in states.items())
    mean, variance = measured_text(means[0], deviations[0]), Fraction(covariance[0, 0])
    shift, explained = float(weights @ (values - means[1:])), Fraction(float(weights @ covariance[1:, 0]))
    yield Heading(f"Condition {target} on the readings" + (f", where {where}" if where else ""))
    yield line(f"Before them, {target} has the mean {mean} and the variance ", variance, ".")
    yield Grid(["reading", "value", "prior mean", "prior sd", f"covariance with {target}", "weight"], rows)
    yield line("The weights w solve Σ w = c, for the readings' covariance matrix Σ and the covariances c above.")
    moved = measured_text(means[0] + shift, deviations[0])
    yield line("The mean moves by the sum of weight × (value - prior mean), ", Fraction(shift), f", to {moved}.")
    yield line("The variance falls by the sum of weight × covariance, ", explained, ", to ", variance - explained, ".")


def _cases(reduction: Reduction, solved: Solved, posteriors: dict[int, float]) -> Iterator[Block]:
    """Yield a table with the likelihood, the posterior and the moments of some cases of a component's switches."""
    model, component, solution = reduction.given.model, solved.component, solved.solution
    readings = [name for name in component.names if name in reduction.given.readings]
    shown = [number for number, means in enumerate(solution.means) if means.shape[3] == 1][:2]
    columns: dict[str, Cells] = {}
    if component.switches:
        states = (_states_in(solved, case).items() for case in posteriors)
        columns["case"] = [listing(state_text(model, *pair) for pair in pairs) for pairs in states]
    if readings:
        logs = solution.log_likelihoods[0, list(posteriors)].tolist()
        columns[f"density of {listing(readings, 3)}"] = [exponential(log) for log in logs]
    if component.switches:
        columns["posterior"] = [Fraction(posterior) for posterior in posteriors.values()]
    for number in shown:
        label = model.label(component.groups[number][0])
        moments = [_moment_texts(solution, number, case) if each else ("", "") for case, each in posteriors.items()]
        columns[f"mean of {label}"], columns[f"sd of {label}"] = map(list, zip(*moments, strict=True))
    rows: list[Cells] = [list(cells) for cells in zip(*columns.values(), strict=True)]
    if len(posteriors) < component.configurations:
        rows.append([f"{component.configurations - len(posteriors):,} less likely"])
    if columns:
        yield Heading("Weigh the cases" if component.switches else "Together")
        yield Grid(list(columns), rows)
    if component.switches and readings:
        yield line("By Bayes' rule, each posterior is in proportion to the density times the case's prior.")
    if solved.regions:
        cuts = listing(measured_text(cut, 0) for cut in solved.regions[0].cuts.tolist())
        yield line(f"Each normal is cut at {cuts}, and the areas of its parts are their probabilities.")
    elif component.switches and shown:
        yield line("The posterior is the mixture of these normals, with the cases' posteriors as their weights.")


def _moment_texts(solution: Solution, group: int, case: int) -> tuple[str, str]:
    means, covariances = solution.means[group][0, case], solution.covariances[group][0, case]
    mixture = NormalMixture(solution.shares[0, case], means, covariances)
    deviation = math.sqrt(mixture.covariance[0, 0])
    return measured_text(float(mixture.mean[0]), deviation), measured_text(deviation, deviation)
