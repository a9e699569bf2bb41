"""Answering parsed queries for `Network`: each goes to exact inference or to a sampler, and becomes a result."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from fractions import Fraction
from itertools import repeat
from typing import TYPE_CHECKING, Any, TypeVar, cast

from bnet.api import estimating
from bnet.api.cases import Answer, Case, Cases, require_few_cases, require_few_numbers
from bnet.api.density import Density, density_of
from bnet.api.results import Assignment, Distribution, Estimate, Independence, named_assignment
from bnet.api.table import Table
from bnet.arrays import Array
from bnet.data.columns import filled
from bnet.errors import ImpossibleEvidence, QueryError, TooLarge, warn
from bnet.expressions.arithmetic import Inexact, exponential, is_inexact
from bnet.inference import answers
from bnet.inference.engine import Engine
from bnet.inference.exactness import are_free_of_approximations, if_cheap, inexact_tables
from bnet.inference.factor_graph import no_exact_answer
from bnet.inference.limits import require_memory
from bnet.inference.options import Options
from bnet.inference.semirings import LOWEST_FLOAT
from bnet.language.document import as_query_errors
from bnet.model.dag import Model
from bnet.model.evidence import Evidence
from bnet.model.findings import ContinuousObservation, Findings
from bnet.model.queries import (
    Each,
    Independent,
    MapQuery,
    MaximumExpectedUtility,
    Posterior,
    Query,
    single_queries,
    variables_in,
)
from bnet.notation import as_float, listing
from bnet.progress import progress
from bnet.render.text import joint_state_text

if TYPE_CHECKING:
    from bnet.analysis.choices import Choices

Reply = Fraction | Estimate | Distribution | Density | Assignment | Independence | Cases
_Answer = TypeVar("_Answer")


def check_effect(
    engine: Engine, groups: Iterable[Iterable[str]], evidence: Evidence, *, drops_findings: bool = False
) -> None:
    """Warn if the fitted data do not identify what the interventions do to one of these groups of targets."""
    if evidence.interventions and (engine.model.latent or engine.model.undirected):
        from bnet.inference.identification import warn_if_unidentified  # Few queries need it.

        warn_if_unidentified(engine.model, groups, evidence, drops_findings=drops_findings)


def check_query(engine: Engine, query: Query, beside: Iterable[str] = (), *, drops_findings: bool = False) -> None:
    """Apply `check_effect` to each probability or distribution in a query, jointly with each variable `beside` it."""
    if not (engine.model.latent or engine.model.undirected):
        return
    others = engine.model.members(beside)
    for part in single_queries(query):
        if isinstance(part, Independent):
            from bnet.inference.identification import warn_of_undirected_edges

            warn_of_undirected_edges(engine.model, part.targets, part.evidence, drops_findings=False)
            continue
        groups = [part.targets, *((*part.targets, other) for other in others)]
        # A likelihood is the ratio of the posterior to the prior.
        needs_prior = isinstance(part, MapQuery) and part.kind == "ml"
        check_effect(engine, groups, part.evidence, drops_findings=drops_findings or needs_prior)


def reply(engine: Engine, query: Query, options: Options) -> Reply:
    """Return the answer to a query of any kind. One that cannot be exact, as was asked, comes with a warning."""
    if not options.exact or isinstance(query, Independent | Each):
        return _reply(engine, query, options)
    answer, is_exact = _exactly(engine, variables_in(query), options, lambda on, chosen: _reply(on, query, chosen))
    if isinstance(answer, Fraction) and not is_exact:
        return Inexact(answer)
    if is_inexact(answer):
        warn("the answer is not exact: it is irrational, or too long for a fraction")
    return answer


def _exactly(
    engine: Engine, names: Sequence[str], options: Options, compute: Callable[[Engine, Options], _Answer]
) -> tuple[_Answer, bool]:
    """Return an answer about some variables in fractions and True or, if it rests on approximations, in floats."""
    tables = inexact_tables(engine.model, names)
    if not tables:
        return compute(engine, options), True
    answer = if_cheap(engine, names, lambda small: compute(small, options))
    if answer is not None and are_free_of_approximations(_numbers_in(answer), engine.model, names):
        return answer, True
    warn(f"the answer is not exact: the probabilities of {listing(tables)} are irrational, or too long for fractions")
    return compute(engine, replace(options, exact=False)), False


def _numbers_in(answer: object) -> list[Fraction]:
    if isinstance(answer, dict | Distribution):
        return [number for part in answer.values() for number in _numbers_in(part)]
    return [cast(Fraction, answer.probability if isinstance(answer, Assignment) else answer)]


def _reply(engine: Engine, query: Query, options: Options) -> Reply:
    match query:
        case Each():
            return cases(engine, query, options)
        case Posterior():
            return distribution(engine, query, options)
        case MapQuery():
            return assignment(engine, query, options)
        case Independent():
            from bnet.analysis.independence import judge

            check_query(engine, query)
            return Independence(*judge(engine, query))
    check_query(engine, query)
    with as_query_errors():
        parts = single_queries(query)
        if any(isinstance(part, MaximumExpectedUtility) for part in parts):
            options = options.without_sampling()
        if options.is_sampling and parts:
            return estimating.quantity(engine, query, options)
        return answers.quantity(engine, query, options)


def cases(engine: Engine, query: Query, options: Options, *, repeats: int = 1, with_choices: bool = False) -> Cases:
    """Return the answer in each case of `each`, or in the one case of any other query.

    A sweep asks for so many `repeats` of this, which count towards the limits. `with_choices`, a case of `meu` has its
    best choices too.
    """
    each = query if isinstance(query, Each) else Each((), (((), query),))
    count = repeats * len(each.cases)
    require_few_cases(count)
    rows: list[Case] = []
    with progress("answering") as report:
        for positions, case in each.cases:
            report(f"{len(rows):,} of {len(each.cases):,} cases")
            if isinstance(case, Independent):
                raise QueryError("only numbers, distributions and likeliest states can be set side by side")
            if isinstance(case, Posterior):
                require_few_numbers(count * math.prod(len(engine.model.states(name)) for name in case.targets))
            states = {name: engine.model.states(name)[at] for name, at in zip(each.variables, positions, strict=True)}
            try:
                if with_choices and isinstance(case, MaximumExpectedUtility):
                    value, choices = _utility_and_choices(engine, case, options)
                    rows.append(Case({}, states, value, choices))
                else:
                    rows.append(Case({}, states, cast(Answer, reply(engine, case, options))))
            except ImpossibleEvidence:
                rows.append(Case({}, states, None))
            except QueryError as error:
                where = f"\nthis is with {joint_state_text(states, states.values())}" if states else ""
                raise QueryError(f"{error}{where}") from None
    return Cases(rows, options)


def _utility_and_choices(engine: Engine, query: MaximumExpectedUtility, options: Options) -> tuple[Answer, "Choices"]:
    """Return the maximum expected utility and the choices that reach it. In floats, one solution gives both."""
    from bnet.analysis.choices import best_choices, choices_of, maximum_expected_utility  # Few sweeps need them.
    from bnet.inference.decisions.solver import solve

    if options.exact:
        return cast(Answer, reply(engine, query, options)), best_choices(engine, query.evidence)
    check_query(engine, query)
    with as_query_errors():
        solver = solve(engine, query.evidence, exact=False)
        return maximum_expected_utility(engine, solver, query, options.without_sampling()), choices_of(solver)


def distribution(engine: Engine, query: Posterior, options: Options) -> Distribution | Density:
    """Return the joint posterior of the query's targets."""
    if are_continuous(engine.model, query.targets):
        if options.exact:
            raise no_exact_answer("variable")
        return densities(engine, [query.targets], query.evidence, options)[0]
    check_effect(engine, [query.targets], query.evidence)
    if options.is_sampling:
        return estimating.distributions(engine, [query.targets], query.evidence, options)[0]
    declarations = tuple(map(engine.model.variable, query.targets))
    values = answers.posterior(engine, query, options)
    return Distribution(query.targets, declarations, values, options.exact)


def are_continuous(model: Model, targets: Sequence[str]) -> bool:
    """Return whether the targets of a joint posterior are continuous, and refuse some of each kind."""
    continuous = [name for name in targets if not model.states(name)]
    if 0 < len(continuous) < len(targets):
        real, discrete = model.spell(continuous[0]), model.spell(next(filter(model.states, targets)))
        advice = f"ask for P({discrete}) and P({real} | each {discrete})"
        raise QueryError(f"a joint posterior is of discrete variables or of continuous ones, and not of both; {advice}")
    return bool(continuous)


def densities(engine: Engine, groups: Sequence[tuple[str, ...]], evidence: Evidence, options: Options) -> list[Density]:
    """Return the joint posterior of each group of continuous variables."""
    check_effect(engine, groups, evidence)
    if options.is_sampling:
        return estimating.densities(engine, groups, evidence, options)

    from bnet.inference.densities import Normal, as_posterior, posteriors  # Few queries need it.

    engine_under, findings = engine.under(evidence, [name for group in groups for name in group])
    results = []
    for group, found in zip(groups, posteriors(engine_under, groups, findings, options), strict=True):
        dimensions = [engine.model.variable(name).dimensions for name in group]
        if isinstance(found, Normal) and dimensions == [0]:
            results.append(Density(group, *found))
        else:
            results.append(density_of(group, dimensions, as_posterior(found)))
    return results


def assignment(engine: Engine, query: MapQuery, options: Options) -> Assignment:
    """Return the jointly most probable states of the query's targets."""
    check_query(engine, query)
    if options.is_sampling:
        return estimating.assignment(engine, query, options)
    best = answers.likeliest(engine, query, options)
    return named_assignment(engine.model, query, *best, exact=options.exact)


def marginals(engine: Engine, targets: Sequence[str], evidence: Evidence, options: Options) -> dict[str, Any]:
    """Return the `Distribution` or the `Density` of each target. A density is in floats, even if it is to be exact."""
    model = engine.model
    continuous = [] if targets is model.discrete_names else [name for name in targets if not model.states(name)]
    if not continuous:
        return _discrete_marginals(engine, targets, evidence, options)
    in_floats = replace(options, exact=False) if options.exact else options
    found: dict[str, Any] = _readings_among(engine, continuous, evidence) if options.is_sampling else {}
    # Some run must check the evidence.
    unknown = continuous if len(found) == len(targets) else [name for name in continuous if name not in found]
    if unknown:
        found |= zip(unknown, densities(engine, list(zip(unknown)), evidence, in_floats), strict=True)
    if len(continuous) == len(targets):
        return found
    found |= _discrete_marginals(engine, [name for name in targets if name not in found], evidence, options)
    return {name: found[name] for name in targets}


def _readings_among(engine: Engine, names: Sequence[str], evidence: Evidence) -> dict[str, Density]:
    """Return the posterior of each of some continuous variables that is observed to be one number."""
    _, findings = engine.under(evidence, ())
    return {
        name: Density((name,), float(reading.values[0]), 0.0)
        for name in names
        if isinstance(reading := findings.get(name), ContinuousObservation) and not reading.is_vector
    }


def _discrete_marginals(
    engine: Engine, targets: Sequence[str], evidence: Evidence, options: Options
) -> dict[str, Distribution]:
    """Return the posterior of each target, all from one pass of inference or one run of a sampler."""
    check_effect(engine, zip(targets), evidence)
    if options.is_sampling and targets:
        estimates = estimating.distributions(engine, [(name,) for name in targets], evidence, options)
        return dict(zip(targets, estimates, strict=True))

    def compute(engine: Engine, options: Options) -> dict[str, Distribution]:
        engine_under, findings = engine.under(evidence, targets, options)
        posteriors = engine_under.posteriors(targets, findings, options).values()
        return distributions(engine.model, targets, posteriors, exact=options.exact)

    if not options.exact:
        return compute(engine, options)
    return _exactly(engine, [*targets, *evidence.names], options, compute)[0]


def distributions(
    model: Model, targets: Sequence[str], posteriors: Iterable[Array], *, exact: bool = False
) -> dict[str, Distribution]:
    """Return the exact posterior of each target as a result."""
    if targets is model.discrete_names:
        names, declarations = model.discrete_singletons
    else:
        names, declarations = list(zip(targets)), [(model.variable(name),) for name in targets]
    # For a compiled network, a loop in Python here would take as long as the inference.
    return dict(zip(targets, map(Distribution, names, declarations, posteriors, repeat(exact)), strict=True))


def probability(engine: Engine, evidence: Evidence, outcome: Findings, options: Options, *, log: bool) -> float:
    """Return the probability or density of an outcome given the evidence, or with `log` its natural logarithm."""
    check_effect(engine, [outcome], evidence)
    if options.is_sampling:
        return estimating.probability(engine, evidence, outcome, options, log=log)
    logarithm = answers.log_probability(*engine.under(evidence, list(outcome)), outcome, options)
    if log and logarithm == LOWEST_FLOAT:
        raise TooLarge("the outcome is possible, but the logarithm of its probability is under -1e308")
    return logarithm if log else as_float(exponential(logarithm))


def sample(engine: Engine, evidence: Evidence, count: int, seed: int | None) -> Table:
    """Return independent cases as one table, if that fits within the memory limit."""
    from bnet.inference.sampling.generation import generate

    check_effect(engine, [engine.model.names], evidence)
    batches = generate(engine, evidence, count, seed)
    discrete_count = len(engine.model.discrete)
    continuous_count = len(engine.model.names) - discrete_count
    bytes_per_row = discrete_count + 8 * continuous_count
    require_memory(count * bytes_per_row, engine.memory_limit, is_exact=False)
    return Table(filled(batches, count))


def sample_batches(engine: Engine, evidence: Evidence, count: int, seed: int | None) -> Iterator[Table]:
    """Return the cases of `sample` a batch at a time."""
    from bnet.inference.sampling.generation import generate

    check_effect(engine, [engine.model.names], evidence)
    return map(Table, generate(engine, evidence, count, seed))
