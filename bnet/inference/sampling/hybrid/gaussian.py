"""Exact samples from the posterior of the ancestors of some findings, where those are conditional linear Gaussian.

The discrete variables are drawn first. Given those, a sample of the others is the least-squares solution of their
equations once each has had its own noise added (Papandreou and Yuille, 2010).
"""

from collections.abc import Mapping
from contextlib import suppress
from functools import cached_property
from heapq import nlargest
from typing import Any

import numpy as np

from bnet.arrays import Array, configuration_of
from bnet.diagnostics import as_query_errors
from bnet.errors import ImpossibleEvidence, TooLarge
from bnet.inference.engine import Engine
from bnet.inference.factor_graph import FactorGraph
from bnet.inference.hybrid.given import Given
from bnet.inference.hybrid.reduction import Reduction, Solved
from bnet.inference.limits import NotExact
from bnet.inference.options import AUTO
from bnet.inference.outliers import rescale_outliers
from bnet.inference.sampling.exact_draws import exact_sampler, states_in
from bnet.inference.sampling.hybrid.conditionals import draw_states
from bnet.inference.sampling.network import AncestralSampler, cumulative_rows
from bnet.model.dag import Model
from bnet.model.findings import ContinuousObservation, Findings, in_states, observed_states

# A system is solved once for all its samples if the systems have this many on average, and else once for each.
_SAMPLES_FOR_SHARING = 16
_TERMS_AT_ONCE = 2**21
# A state is rare below this posterior probability, and so many of the likeliest such states can be favoured.
_RARE, _MOST_RARE_STATES = 0.01, 20


@as_query_errors()
def gaussian_findings(model: Model, findings: Findings) -> Findings:
    """Return those of the findings whose ancestors are conditional linear Gaussian."""
    readings = {name: each.array for name, each in findings.items() if isinstance(each, ContinuousObservation)}
    given, others = Given.of(model, findings, observed_states(findings), readings), set[str]()
    for name, family in given.families.items():
        is_gaussian = others.isdisjoint(family.parents)
        if is_gaussian and (name in given.hidden or not given.hidden.keys().isdisjoint(family.parents)):
            is_gaussian = _has_normals(given, name)
        if not is_gaussian:
            others.add(name)
    return {name: finding for name, finding in findings.items() if name not in others}


def _has_normals(given: Given, name: str) -> bool:
    with suppress(NotExact):
        return not given.model.states(name) and bool(given.normals(name))
    return False


class GaussianPosterior:
    """Draws the findings' ancestors. It refuses impossible evidence.

    Attributes:
        values: For each finding and each of its ancestors, its number or vector if that is known, and else None.
        discrete: The names of the discrete ones among them.
        atoms: How many numbers among the readings have a probability and no density.
    """

    def __init__(self, engine: Engine, findings: Findings, memory_limit: int) -> None:
        names = engine.model.ancestry(findings)
        self.discrete = [name for name in names if engine.model.states(name)]
        reduction = Reduction(engine.model, (), findings)
        reduced, discrete = engine.reduced(reduction, AUTO, memory_limit)
        reduced = reduced.on(rescale_outliers(reduced.model, discrete.findings)[0])
        try:
            self._factor_graph, self._sampler = exact_sampler(reduced, self.discrete, discrete.findings)
        except ImpossibleEvidence:
            raise engine.impossible(findings) from None
        self._reduced, self._findings = reduced, discrete.findings
        given = reduction.given
        self.values: dict[str, Any] = dict.fromkeys(names)
        for name in names.keys() & given.known.keys():
            value = given.known[name][0]
            self.values[name] = value if engine.model.variable(name).dimensions else value[0]
        self.atoms = discrete.atoms
        self._components = [_ComponentSampler(each) for each in reduction.solved if each.component.hidden]

    def draw(self, count: int, rng: np.random.Generator) -> dict[str, Array]:
        """Return the values of the variables that are not known, each as (cases,)."""
        return self._with_numbers(self._states(self._factor_graph, self._sampler, count, rng), count, rng)

    def draw_with_rare_states(self, count: int, rng: np.random.Generator) -> dict[str, Array]:
        """Do the same, but share half of the cases among the rare states, and draw each given its own."""
        each = count // 2 // max(len(self._rare_states), 1)
        parts = [self._states(self._factor_graph, self._sampler, count - each * len(self._rare_states), rng)]
        for name, state in self._rare_states:
            findings = {**self._findings, **in_states({name: state})}
            parts.append(self._states(*exact_sampler(self._reduced, self.discrete, findings), each, rng))
        states = {name: np.concatenate([part[name] for part in parts]) for name in self.discrete}
        return self._with_numbers(states, count, rng)

    def log_ratios_of_rare_states(self, states: Mapping[str, Array]) -> tuple[Array | float, dict[str, Array]]:
        """Return the log-ratio of the posterior to that mixture in each case, and what each variable alone gives."""
        terms: dict[str, Array] = {}
        for (name, state), probability in self._rare_states.items():
            own = np.where(states[name] == state, 1 / (probability * len(self._rare_states)), 0)
            terms[name] = terms.get(name, 0) + own
        of_all = -np.log((1 + sum(terms.values())) / 2) if terms else 0
        return of_all, {name: -np.log((1 + own) / 2) for name, own in terms.items()}

    @cached_property
    def _rare_states(self) -> dict[tuple[str, int], float]:
        """The posterior probability of each rare state, of the variables that no finding names."""
        names = [name for name in self.discrete if name not in self._findings]
        rare: dict[tuple[str, int], float] = {}
        with suppress(TooLarge):
            for name, posterior in self._reduced.posteriors(names, self._findings, AUTO).items():
                rare |= {(name, state): float(each) for state, each in enumerate(posterior) if 1e-300 < each < _RARE}
        return {key: rare[key] for key in nlargest(_MOST_RARE_STATES, rare, key=rare.__getitem__)}

    def _states(
        self, factor_graph: FactorGraph, sampler: AncestralSampler, count: int, rng: np.random.Generator
    ) -> dict[str, Array]:
        positions = sampler.draw(count, rng)
        return {name: states_in(factor_graph, positions, name) for name in self.discrete}

    def _with_numbers(self, values: dict[str, Array], count: int, rng: np.random.Generator) -> dict[str, Array]:
        for component in self._components:
            values |= component.draw(values, count, rng)
        return values


class _ComponentSampler:
    """A component that has been solved, and keeps its equations in every case."""

    def __init__(self, solved: Solved) -> None:
        self._switches = solved.component.switches
        self._cumulative_shares = cumulative_rows(solved.solution.shares[0])
        builder, _ = solved.component.equations()
        self._unknowns = {name: numbers[0] for name, numbers in builder.unknowns.items()}
        self._system = builder.system([])
        self._numbers = builder.numbers(1, solved.component.cases)

    def draw(self, states: dict[str, Array], count: int, rng: np.random.Generator) -> dict[str, Array]:
        """Return the hidden variables, given the states of the switches."""
        switches = self._switches
        configurations = configuration_of([states[name] for name in switches], list(switches.values()), count)
        components = draw_states(self._cumulative_shares, configurations, rng)
        cases = configurations * self._cumulative_shares.shape[1] + components
        values = np.empty((len(self._unknowns), count))
        columns, step = list(self._unknowns.values()), max(1, _TERMS_AT_ONCE // self._numbers.coefficients.shape[1])
        distinct = np.unique(cases)
        is_shared = len(distinct) * _SAMPLES_FOR_SHARING <= count
        for group in [np.flatnonzero(cases == case) for case in distinct] if is_shared else [np.arange(count)]:
            for samples in np.split(group, range(step, len(group), step)):
                systems, sides = (cases[samples[:1]], len(samples)) if is_shared else (cases[samples], 1)
                solutions = self._perturbed(systems, sides, rng)[:, columns]
                values[:, samples] = solutions.swapaxes(0, 1).reshape(len(columns), -1)
        return dict(zip(self._unknowns, values, strict=True))

    def _perturbed(self, cases: Array, sides: int, rng: np.random.Generator) -> Array:
        """Return so many samples in each of some cases, as (cases, unknowns, samples)."""
        coefficients, constants, deviations, magnitudes = (each[cases] for each in self._numbers)
        constants = constants + deviations[..., None] * rng.standard_normal((*deviations.shape, sides))
        return self._system.solve(coefficients, constants, deviations, magnitudes).means
