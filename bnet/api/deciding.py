"""Solving an influence diagram for `Network`."""

from collections.abc import Sequence
from dataclasses import replace
from fractions import Fraction

import numpy as np

from bnet.api import asking
from bnet.api.density import Density
from bnet.api.results import Distribution
from bnet.api.solutions import Policy, Solution
from bnet.arrays import Array
from bnet.cpds.deterministic import numeric_domain
from bnet.cpds.real_definitions import RealDefinitionCPD
from bnet.diagnostics import Source
from bnet.errors import QueryError, TooLarge, warn
from bnet.expressions.arithmetic import is_inexact
from bnet.expressions.tree import Function, RealValue, ValueOf
from bnet.expressions.value_tables import TooManyValues
from bnet.inference import answers
from bnet.inference.decisions.information import Information
from bnet.inference.decisions.policies import Policies
from bnet.inference.decisions.solver import solve
from bnet.inference.engine import Engine
from bnet.inference.exactness import inexact_tables
from bnet.inference.limits import without_samplers
from bnet.inference.options import AUTO, Options
from bnet.model.dag import Family, Model
from bnet.model.evidence import Evidence, auxiliary_names, with_quantities
from bnet.model.findings import Findings
from bnet.model.queries import MaximumExpectedUtility
from bnet.notation import as_float, listing
from bnet.variables import Real, Role, Variable

_TOTAL = "utility"
_SUM = Source(_TOTAL, "the sum of the utilities").whole


def solution(
    engine: Engine, evidence: Evidence, *, exact: bool, memory_for_distribution: int | None = None
) -> Solution:
    """Return the solution of a diagram. Its policies and its distribution are worked out when they are first read."""
    asking.check_effect(engine, [engine.model.utilities], evidence)
    exact = exact and _can_be_exact(engine.model, evidence)
    policies = Policies(solve(engine, evidence, exact=exact))
    solver = policies.solver
    value = solver.expected_utility.value
    if not exact and solver.expected_utility.has_cancelled:
        value = answers.quantity(engine, MaximumExpectedUtility(engine.model.utilities, evidence), AUTO)

    def tables() -> dict[str, Policy]:
        return {each.decision: Policy._of(engine.model, policies.rows(at)) for at, each in enumerate(solver.stages)}

    def distribution() -> Distribution | Density:
        limit = min(memory_for_distribution or engine.memory_limit, engine.memory_limit)
        under_policy = Engine(policies.engine.model, limit, engine.compiled)
        total = _total_utility(under_policy, solver.problem.findings, Options(exact=exact))
        policies.warn_of_ties({stage.decision for stage in solver.stages if stage.terms})
        return total

    return Solution(value if exact and not is_inexact(value) else as_float(value), tables, distribution)


def value_of_information(
    engine: Engine, evidence: Evidence, names: Sequence[str], before: str | None, *, exact: bool
) -> float | Fraction:
    """Return how much the maximum expected utility rises if some variables are known before a decision."""
    if not names:
        raise QueryError("name at least one variable")
    exact = exact and _can_be_exact(engine.model, evidence, names)
    value = Information(engine, evidence, before, exact=exact).value(names)
    return value if exact and not is_inexact(value) else as_float(value)


def _can_be_exact(model: Model, evidence: Evidence, beside: Sequence[str] = ()) -> bool:
    """Return whether a solution rests only on fractions, and warn if it does not."""
    approximate = inexact_tables(model, [*model.utilities, *model.decisions, *evidence.names, *beside])
    utilities = [each for each in model.variables.values() if each.role is Role.UTILITY]
    approximate += [each.name for each in utilities if is_inexact(*each.domain.numbers)]
    if approximate:
        warn(
            f"the answer is not exact: the numbers of {listing(approximate)} are irrational, or too long for fractions"
        )
    return not approximate


def _total_utility(engine: Engine, findings: Findings, options: Options) -> Distribution | Density:
    """Return the posterior of the sum of the utilities, in a network whose decisions all have CPDs."""
    model = engine.model
    if not all(map(model.states, model.utilities)):
        return _density_of_total(engine, findings)
    with without_samplers():
        marginals = engine.posteriors(model.utilities, findings, options)
        terms = tuple(_possible_value(model, name, marginal) for name, marginal in marginals.items())
        try:
            model, ((name, values),) = with_quantities(model, [Function("sum", terms, _SUM)])
        except TooManyValues:
            raise TooLarge("the total utility takes too many values for their distribution to be listed") from None
        posterior, _ = engine.on(model).posterior([name], findings, options)
    by_value: dict[Fraction, Fraction | float] = {}
    for state in np.flatnonzero(posterior).tolist():
        by_value[values[state]] = by_value.get(values[state], 0) + posterior[state]
    totals = sorted(by_value)
    probabilities = np.array([by_value[total] for total in totals], posterior.dtype)
    return Distribution((_TOTAL,), (Variable(_TOTAL, numeric_domain(totals)),), probabilities, options.exact)


def _possible_value(model: Model, utility: str, marginal: Array) -> ValueOf:
    """Return a utility in which a possible value stands for each impossible one, so that sums have few values."""
    numbers, likeliest = model.variable(utility).domain.numbers, int(marginal.argmax())
    return ValueOf(utility, tuple(numbers[state if share else likeliest] for state, share in enumerate(marginal)))


def _density_of_total(engine: Engine, findings: Findings) -> Density:
    model = engine.model
    terms = [ValueOf(name, model.variable(name).domain.numbers) for name in model.utilities]
    total = Function("sum", tuple(term if term.values else RealValue(term.variable) for term in terms), _SUM)
    cpd = RealDefinitionCPD(tuple(len(term.values) for term in terms), total, _SUM)
    name = next(auxiliary_names(model, _TOTAL)) if _TOTAL in model.declarations else _TOTAL
    model = model.with_families({name: Family(model.utilities, cpd)}, [Variable(name, Real())])
    return asking.densities(engine.on(replace(model, decisions=())), [(name,)], Evidence(findings), AUTO)[0]
