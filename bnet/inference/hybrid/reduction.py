"""A query on a hybrid network as one on a discrete network, in which the continuous variables have become factors."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from typing import NamedTuple, TypeVar

import numpy as np

from bnet.arrays import Array
from bnet.cpds.base import DensityCPD, TabularCPD
from bnet.cpds.decimals import as_decimals
from bnet.cpds.gaussian import GaussianMixture
from bnet.cpds.real_definitions import ThresholdCPD
from bnet.diagnostics import as_query_errors
from bnet.errors import QueryError, TooLarge, warn
from bnet.inference.hybrid.components import Component, Group, Solution, connected
from bnet.inference.hybrid.given import Given
from bnet.inference.hybrid.thresholds import Regions, with_regions
from bnet.inference.limits import NotExact, require_memory
from bnet.model.dag import Family, Model
from bnet.model.evidence import auxiliary_names
from bnet.model.findings import ContinuousObservation, Findings, observed_states
from bnet.notation import listing
from bnet.variables import About, Real, Role, Variable

_Answer = TypeVar("_Answer")

# A threshold on known values is evaluated for up to so many configurations, and past that it is decomposed.
_MOST_CONFIGURATIONS_LISTED = 4096
# Targets share one pass if that takes no more than this, and so much more for each.
_MEMORY_FOR_ONE_PASS, _MEMORY_PER_TARGET = 50_000_000, 2000
# More discrete ancestors than this are not worth telling apart.
_MOST_SWITCHES_TRACED = 64
# Beyond this size, the rounding of a log-likelihood reaches the digits that are printed.
_LARGEST_TRUSTED_LOG = 1e11
_BYTES_PER_ENTRY = 64
_ANY_READING = ContinuousObservation((0.0,))
_ANY_DENSITY = GaussianMixture.standard(1, 1, 0)


class _Factor(NamedTuple):
    """A log-likelihood for each configuration of some discrete variables, with the `atoms` that `Solution` has."""

    scope: tuple[str, ...]
    logs: Array
    atoms: Array


class Solved(NamedTuple):
    """A component with its solution. If thresholds compare one of its variables, that is its last group.

    `log_regions` then has the probability of each region, as (configurations, mixture components, regions).
    """

    component: Component
    solution: Solution
    regions: Regions | None = None
    log_regions: Array | None = None

    @property
    def scope(self) -> tuple[str, ...]:
        """The discrete variables of its factor."""
        return (*self.component.switches, *([self.regions.variable] if self.regions else []))


class Discrete(NamedTuple):
    """A model and findings with the same posteriors. Their probability is too small by the factor `exp(log_scale)`."""

    model: Model
    findings: Findings
    log_scale: Decimal
    # How many numbers among the readings have a probability of their own.
    atoms: int


class Reduction:
    """Plans the reduction for some discrete targets and some `groups` of continuous ones. It may raise `NotExact`."""

    @as_query_errors()
    def __init__(self, model: Model, targets: Sequence[str], findings: Findings, groups: Sequence[Group] = ()) -> None:
        self._findings = findings
        readings = {name: each.array for name, each in findings.items() if isinstance(each, ContinuousObservation)}
        states = observed_states(findings) | _intervened_states(model)
        names = [*targets, *findings, *(name for group in groups for name in group)]
        given = Given(model, names, states, readings)
        thresholds = {name: each for name, each in given.families.items() if _needs_regions(given, name)}
        model, self._regions = with_regions(model, thresholds)
        if thresholds:
            given = Given(model, [*names, *self._regions], states, readings)
        self.given, self.solved = given, list[Solved]()

        self.components: list[Component] = []
        self._by_tails: list[str] = []
        try:
            self._plan(groups)
        except NotExact as error:
            # What is wrong with a comparison is blamed on a threshold, which the caller knows by its name.
            is_own = error.name and not model.is_auxiliary(error.name)
            raise NotExact(error.reason, error.name if is_own else next(reversed(thresholds), "")) from None

    def _plan(self, groups: Sequence[Group]) -> None:
        given = self.given
        for members, own_groups in connected(given, groups, apart=self._regions):
            compared = [name for name in members if name in self._regions and name in given.hidden]
            if members == compared[:1] and not own_groups and _log_tails(given, members[0], np.zeros(1)):
                self._by_tails += members
                continue
            _require_one_threshold(given, compared, own_groups)
            self.components.append(Component(given, members, [*own_groups, *((name,) for name in compared)]))

    @property
    def is_trivial(self) -> bool:
        """Whether the query has no hybrid part."""
        return not (self.components or self._regions or self.discrete_children)

    @as_query_errors()
    def discrete(self, memory_limit: int, is_possible: Callable[[Model, Findings], bool]) -> Discrete:
        """Solve the components, and return the discrete query."""
        for component in self.components:
            component.require_few_cases()
        self.solved = [self._solve(component, memory_limit) for component in self.components]
        factors = [*map(_factor_of, self.solved), *self._other_factors(memory_limit)]
        return self._with_factors(self._with_most_atoms(factors, is_possible))

    def outline(self) -> Discrete:
        """Return a discrete query of the same structure, with nothing solved, for a plan."""
        scopes = [(*each.switches, *self._region_of(each.groups)) for each in self.components]
        scopes += [(*self.given.switches(name), name) for name in self.discrete_children]
        sizes = [math.prod(len(self.given.model.states(name)) for name in scope) for scope in scopes]
        return self._with_factors(
            [_Factor(scope, *np.zeros((2, size))) for scope, size in zip(scopes, sizes, strict=True)]
        )

    def _region_of(self, groups: Sequence[Group]) -> list[str]:
        return [self._regions[group[0]].variable for group in groups[-1:] if group[0] in self._regions]

    @property
    def discrete_children(self) -> list[str]:
        """The discrete variables that still have continuous parents."""
        model, families = self.given.model, self.given.families
        return [name for name, each in families.items() if each.distribution.is_hybrid and model.states(name)]

    def _solve(self, component: Component, memory_limit: int) -> Solved:
        compared = [name for name in component.hidden if name in self._regions]
        if compared:
            require_memory(component.cases * self._regions[compared[0]].size * _BYTES_PER_ENTRY, memory_limit)
        solution = component.solve(memory_limit)
        if component.cases > 1 and -math.inf < solution.log_likelihoods.max() < -_LARGEST_TRUSTED_LOG:
            readings = listing(name for name in component.names if name in self.given.readings)
            warn(f"the readings of {readings} lie so far from their means that floats may lose what they favour")
        if not compared:
            return Solved(component, solution)
        regions = self._regions[compared[0]]
        means, deviations = solution.means[-1][0, ..., 0], np.sqrt(solution.covariances[-1][0, ..., 0, 0])
        return Solved(component, solution, regions, regions.log_probabilities(means, deviations))

    def _other_factors(self, memory_limit: int) -> Iterator[_Factor]:
        """Yield the CPT of each variable that becomes a uniform root, times its number of states."""
        given = self.given
        tables = {}
        for name in self.discrete_children:
            entries = math.prod(given.switches(name).values()) * len(given.model.states(name))
            require_memory(entries * _BYTES_PER_ENTRY, memory_limit)
            tables[*given.switches(name), name] = given.log_probabilities(name)[0]
        for name, regions in self._regions.items():
            if name in given.known:
                tables[regions.variable,] = regions.log_probabilities(given.known[name][0], np.zeros(1))
            elif name in self._by_tails:
                tails = _log_tails(given, name, regions.cuts)
                assert tails
                tables[*given.switches(name), regions.variable] = regions.from_tails(*tails)
        for scope, logs in tables.items():
            logs = logs + math.log(logs.shape[1])
            if scope[-1] in given.states:
                scope, logs = scope[:-1], logs[:, given.states[scope[-1]]]
            yield _Factor(scope, logs.ravel(), np.zeros(logs.size, int))

    def _with_most_atoms(self, factors: list[_Factor], is_possible: Callable[[Model, Findings], bool]) -> list[_Factor]:
        """Rule out the configurations that give a reading a mere density, where another can give it a probability."""
        levels = [np.unique(each.atoms[each.logs > -np.inf]).tolist() for each in factors]
        mixed = [number for number, own in enumerate(levels) if len(own) > 1]
        if not mixed:
            return factors

        def restricted(chosen: Mapping[int, int]) -> list[_Factor]:
            return [
                each._replace(logs=np.where(each.atoms == chosen[number], each.logs, -np.inf))
                if number in chosen
                else each
                for number, each in enumerate(factors)
            ]

        def can_be(chosen: Mapping[int, int]) -> bool:
            return is_possible(*self._with_factors(restricted(chosen))[:2])

        best = {number: levels[number][-1] for number in mixed}
        if can_be(best) or not can_be({}):
            return restricted(best)
        best = {number: next(each for each in levels[number][::-1] if can_be({number: each})) for number in mixed}
        if not can_be(best):
            raise QueryError(
                f"the readings of {listing(self.given.readings)} have no posterior: some are values that a row with no "
                "variance gives exactly, and those rows cannot hold together; give the rows a small deviation"
            )
        return restricted(best)

    def _with_factors(self, factors: Sequence[_Factor]) -> Discrete:
        """Return the query in which an observed leaf stands for the factors of each scope."""
        given, model = self.given, self.given.model
        by_scope: dict[tuple[str, ...], Array] = {}
        for scope, logs, _ in factors:
            by_scope[scope] = by_scope[scope] + logs if scope in by_scope else logs
        families = {name: Family((), TabularCPD.uniform(len(model.states(name)))) for name in self.discrete_children}
        absorbed = {name for component in self.components for name in component.names}
        findings = {name: finding for name, finding in self._findings.items() if name not in absorbed}
        leaves, log_scales = [], []
        for (scope, logs), name in zip(by_scope.items(), auxiliary_names(model, "likelihood"), strict=False):
            log_scales.append(float(logs.max()) if logs.max() > -np.inf else 0.0)
            sizes = tuple(len(model.states(each)) for each in scope)
            cpd = _Likelihood(sizes, np.zeros(len(logs), np.intp), _ANY_DENSITY, logs - log_scales[-1])
            leaves.append(Variable(name, Real(), about=About(label="the continuous variables"), role=Role.AUXILIARY))
            families[name], findings[name] = Family(scope, cpd), _ANY_READING
        atoms = sum(int(each.atoms.max(where=each.logs > -np.inf, initial=0)) for each in factors)
        reduced = given.model.with_families(families, leaves) if families else model
        return Discrete(replace(reduced, is_hybrid=False), findings, Decimal(math.fsum(log_scales)), atoms)


@dataclass(frozen=True, eq=False)
class _Likelihood(DensityCPD):
    """A CPD whose one reading has the log-likelihood `logs` under each configuration."""

    logs: Array

    def log_likelihoods(self, values: Array) -> Array:
        return np.tile(self.logs, (len(values), 1))

    def precise_log_likelihoods(self, value: Array) -> Array:
        return as_decimals(self.logs)


def _factor_of(solved: Solved) -> _Factor:
    logs, atoms = solved.solution.log_likelihoods[0], solved.solution.atoms[0]
    if solved.regions is None:
        return _Factor(solved.scope, logs, atoms)
    with np.errstate(divide="ignore"):
        log_regions = np.logaddexp.reduce(np.log(solved.solution.shares[0, ..., None]) + solved.log_regions, axis=1)
    size = solved.regions.size
    return _Factor(solved.scope, (logs[:, None] + log_regions + math.log(size)).ravel(), atoms.repeat(size))


def _intervened_states(model: Model) -> dict[str, int]:
    """Return the state of each discrete variable that an intervention has set."""
    cpds = {name: model.families[name].distribution for name in model.overridden}
    roots = {name: cpd for name, cpd in cpds.items() if isinstance(cpd, TabularCPD) and not cpd.sizes}
    return {name: int(cpd.rows.floats[cpd.row_of[0]].argmax()) for name, cpd in roots.items() if cpd.is_deterministic}


def _needs_regions(given: Given, name: str) -> bool:
    family = given.families[name]
    if not isinstance(family.distribution, ThresholdCPD):
        return False
    is_large = family.distribution.configurations > _MOST_CONFIGURATIONS_LISTED
    return is_large or any(parent in given.hidden for parent in family.parents)


def _log_tails(given: Given, name: str, values: Array) -> tuple[Array, Array] | None:
    """Return the tails of a variable that has only discrete parents, as (values, configurations), if it has them."""
    cpd = given.families[name].distribution
    return cpd.rows.log_tails(values, given.rows_left(name, cpd.row_of)[0]) if isinstance(cpd, DensityCPD) else None


def _require_one_threshold(given: Given, compared: Sequence[str], groups: Sequence[Group]) -> None:
    """Refuse what needs the probability of a region in several dimensions."""
    label = given.model.label
    if len(compared) > 1:
        texts = " and ".join(f"'{label(name)}'" for name in compared[:2])
        raise NotExact(f"there are thresholds on both {texts}, which depend on each other")
    if compared and (others := [name for group in groups for name in group if group != (compared[0],)]):
        raise NotExact(
            f"a threshold on '{label(compared[0])}' leaves '{label(others[-1])}' no mixture of normals", others[-1]
        )


def in_passes(
    model: Model, groups: Sequence[Group], memory_limit: int, answer: Callable[[Sequence[Group], int], list[_Answer]]
) -> list[_Answer]:
    """Return the answer for each group of targets, from a function of some groups and a limit on memory.

    Together, targets can need a far larger mixture than any does alone. Then those that depend on the same switches
    and thresholds get a pass of their own.
    """
    if len(groups) < 2:
        return answer(groups, memory_limit)
    try:
        return answer(groups, min(memory_limit, _MEMORY_FOR_ONE_PASS + len(groups) * _MEMORY_PER_TARGET))
    except (NotExact, TooLarge):
        causes = _causes_of_mixtures(model, [name for group in groups for name in group])
    passes: dict[frozenset[str], list[Group]] = {}
    for group in groups:
        passes.setdefault(frozenset().union(*(causes[name] for name in group)), []).append(group)
    answers: dict[Group, _Answer] = {}
    # The largest mixture comes first, since it is the likeliest to be refused.
    for key in sorted(passes, key=len, reverse=True):
        answers.update(zip(passes[key], answer(passes[key], memory_limit), strict=True))
    return [answers[group] for group in groups]


def _causes_of_mixtures(model: Model, names: Sequence[str]) -> dict[str, frozenset[str]]:
    """Return for each variable the switches, mixtures and thresholds among itself and its ancestors."""
    causes: dict[str, frozenset[str]] = {}
    for name, family in model.ancestry(names).items():
        cpd = family.distribution
        own = set()
        if not model.states(name) or cpd.is_hybrid:
            own = {parent for parent, size in zip(family.parents, cpd.sizes, strict=True) if size}
        if isinstance(cpd, ThresholdCPD) or any(each.has_latent_components for each in cpd.parameters):
            own.add(name)
        inherited = [causes[parent] for parent in family.parents]
        largest = max(inherited, key=len, default=frozenset[str]())
        causes[name] = largest if len(largest) > _MOST_SWITCHES_TRACED else largest.union(own, *inherited)
    return causes
