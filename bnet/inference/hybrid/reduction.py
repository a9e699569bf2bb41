"""A query on a hybrid network as one on a discrete network, in which the continuous variables have become factors."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from decimal import Decimal
from typing import NamedTuple

import numpy as np

from bnet.arrays import Array
from bnet.cpds.base import DensityCPD, TabularCPD
from bnet.cpds.real_definitions import ThresholdCPD
from bnet.diagnostics import as_query_errors
from bnet.errors import QueryError, warn
from bnet.inference.hybrid.components import Component, Group, Solution, connected
from bnet.inference.hybrid.given import Given
from bnet.inference.hybrid.leaves import likelihood_leaf
from bnet.inference.hybrid.thresholds import Regions, with_regions
from bnet.inference.hybrid.truncation import Truncation, loadings
from bnet.inference.limits import NotExact, require_memory
from bnet.inference.outliers import LARGEST_TRUSTED_LOG
from bnet.model.dag import Family, Model
from bnet.model.evidence import auxiliary_names
from bnet.model.findings import ContinuousObservation, Findings, observed_states
from bnet.notation import listing

# A threshold on known values is evaluated for up to so many configurations, and past that it is decomposed.
_MOST_CONFIGURATIONS_LISTED = 4096
# With more, the joint states of their regions are too many to be worth a look.
_MOST_COMPARED = 4
_BYTES_PER_ENTRY = 64
_ANY_READING = ContinuousObservation((0.0,))


class _Factor(NamedTuple):
    """A log-likelihood for each configuration of some discrete variables, with the `atoms` that `Solution` has."""

    scope: tuple[str, ...]
    logs: Array
    atoms: Array


class Solved(NamedTuple):
    """A component with its solution. Its first groups are those that were `asked` for.

    If thresholds compare some of its variables, they have `regions` and a `truncation`, and `slopes` says how each
    target moves with them in each case.
    """

    component: Component
    solution: Solution
    asked: Sequence[Group]
    regions: Sequence[Regions] = ()
    truncation: Truncation | None = None
    slopes: Sequence[Array] = ()

    @property
    def scope(self) -> tuple[str, ...]:
        """The discrete variables of its factor."""
        return (*self.component.switches, *(each.variable for each in self.regions))

    @property
    def log_joint(self) -> Array:
        """The log-posterior of the mixtures' components and the regions, as (configurations, components, regions)."""
        assert self.truncation
        shares = self.solution.shares[0, ..., None]
        with np.errstate(divide="ignore"):
            return np.asarray(np.log(shares) + self.truncation.log_probabilities.reshape(*shares.shape[:2], -1))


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
        given = Given.of(model, names, states, readings)
        thresholds = {name: each for name, each in given.families.items() if _needs_regions(given, name)}
        model, self._regions = with_regions(model, thresholds)
        if thresholds:
            given = Given.of(model, [*names, *self._regions], states, readings)
        self.given, self.solved = given, list[Solved]()

        self._asked = [*targets, *(name for group in groups for name in group)]
        self._groups_of: dict[Component, Sequence[Group]] = {}
        self._by_tails: list[str] = []
        try:
            for members, own_groups in connected(given, groups, apart=self._regions):
                self._plan(members, own_groups)
        except NotExact as error:
            is_in_a_comparison = error.name and model.is_auxiliary(error.name)
            raise NotExact(error.reason, targets=self._asked) if is_in_a_comparison else error from None
        self.components = list(self._groups_of)

    def _plan(self, members: Sequence[str], groups: Sequence[Group]) -> None:
        """Add a component. With thresholds, it also gives the covariances that show whether they are on one normal."""
        given, compared = self.given, self._compared(members)
        if len(members) == 1 and compared and not groups and _log_tails(given, members[0], np.zeros(1)):
            self._by_tails += members
            return
        if len(compared) > _MOST_COMPARED:
            raise self._not_on_one_normal(compared)
        joint_groups = [compared, *(compared + group for group in groups)] if compared else []
        self._groups_of[Component(given, members, [*groups, *joint_groups])] = groups

    def _compared(self, members: Sequence[str]) -> Group:
        return tuple(name for name in members if name in self._regions and name in self.given.hidden)

    def _not_on_one_normal(self, compared: Group) -> NotExact:
        texts = " and ".join(f"'{self.given.model.label(name)}'" for name in (compared[0], compared[-1]))
        return NotExact(f"there are thresholds on both {texts}, which depend on each other", targets=self._asked)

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

    @as_query_errors()
    def outline(self) -> Discrete:
        """Return a discrete query of the same structure, with nothing solved, for a plan. It may raise `NotExact`."""
        for name in self.discrete_children:
            if any(parent in self.given.hidden for parent in self.given.families[name].parents):
                self.given.log_probabilities(name)  # Refuses a formula that uses the hidden parent.
        scopes = [
            (*each.switches, *(self._regions[name].variable for name in self._compared(each.names)))
            for each in self.components
        ]
        scopes += [(*self.given.switches(name), name) for name in self.discrete_children]
        sizes = [math.prod(len(self.given.model.states(name)) for name in scope) for scope in scopes]
        return self._with_factors(
            [_Factor(scope, *np.zeros((2, size))) for scope, size in zip(scopes, sizes, strict=True)]
        )

    @property
    def discrete_children(self) -> list[str]:
        """The discrete variables that still have continuous parents."""
        model, families = self.given.model, self.given.families
        return [name for name, each in families.items() if each.distribution.is_hybrid and model.states(name)]

    def _solve(self, component: Component, memory_limit: int) -> Solved:
        compared, asked = self._compared(component.names), self._groups_of[component]
        regions = [self._regions[name] for name in compared]
        require_memory(component.cases * math.prod(each.size for each in regions) * _BYTES_PER_ENTRY, memory_limit)
        solution = component.solve(memory_limit)
        if component.cases > 1 and -math.inf < solution.log_likelihoods.max() < -LARGEST_TRUSTED_LOG:
            readings = listing(name for name in component.names if name in self.given.readings)
            warn(f"the readings of {readings} lie so far from their means that floats may lose what they favour")
        if not compared:
            return Solved(component, solution, asked)

        joint_covariances = [
            each.reshape(component.cases, *each.shape[3:]) for each in solution.covariances[len(asked) :]
        ]
        (slopes, are_functions), *of_targets = (loadings(each, len(compared)) for each in joint_covariances)
        if not are_functions.all():
            raise self._not_on_one_normal(compared)
        blocked = [
            name
            for group, (own_slopes, is_function) in zip(asked, of_targets, strict=True)
            if own_slopes.shape[1] > len(compared) + 1 or not (is_function[:, -1] | (own_slopes[:, -1] == 0)).all()
            for name in group
        ]
        if blocked:
            label = self.given.model.label
            labels = listing(dict.fromkeys(map(label, blocked)), 3)
            reason = f"a threshold on '{label(compared[0])}' leaves {labels} no mixture of normals"
            raise NotExact(reason, targets=blocked)
        truncation = Truncation(regions, solution.means[len(asked)].reshape(slopes.shape), slopes)
        return Solved(component, solution, asked, regions, truncation, [each[:, -1] for each, _ in of_targets])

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
            raise conflicting_atoms(self.given.readings)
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
            sizes = {each: len(model.states(each)) for each in scope}
            leaf, families[name] = likelihood_leaf(name, sizes, logs - log_scales[-1])
            leaves.append(leaf)
            findings[name] = _ANY_READING
        atoms = sum(int(each.atoms.max(where=each.logs > -np.inf, initial=0)) for each in factors)
        reduced = given.model.with_families(families, leaves) if families else model
        return Discrete(replace(reduced, is_hybrid=False), findings, Decimal(math.fsum(log_scales)), atoms)


def conflicting_atoms(readings: Iterable[str]) -> QueryError:
    """Return the error for readings that can each have a probability of their own, but not all at once."""
    return QueryError(
        f"the readings of {listing(readings)} have no posterior: some are values that a row with no "
        "variance gives exactly, and those rows cannot hold together; give the rows a small deviation"
    )


def _factor_of(solved: Solved) -> _Factor:
    logs, atoms = solved.solution.log_likelihoods[0], solved.solution.atoms[0]
    if solved.truncation is None:
        return _Factor(solved.scope, logs, atoms)
    log_regions = np.logaddexp.reduce(solved.log_joint, axis=1)
    size = log_regions.shape[1]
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
