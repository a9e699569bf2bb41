"""The derivatives of a probability by the entries of the factors, from one backward pass of variable elimination.

With a and b for the probabilities of the evidence with the event and with its opposite, the answer is
p = a / (a + b), and

    dp = (1 - p) da / (a + b)  -  p db / (a + b).

A gradient here keeps these two terms apart on its first axis, so that cancellation between them can be detected.

Where elimination is too slow, as on a hard fault tree, the engine's other methods give da and db. By the entry
P(x | u), da is the probability of u, the event and the evidence under do(x). For a root that is also
a * P(x | event, evidence) / P(x), so two queries for marginals serve all the roots whose entries are positive.
"""

import math
from collections.abc import Collection, Sequence
from fractions import Fraction
from functools import cached_property

import numpy as np

from bnet.analysis.subjects import Subject
from bnet.arrays import Array
from bnet.cpds.deterministic import FALSE, TRUE
from bnet.errors import TooLarge
from bnet.expressions.tree import equals
from bnet.graph.orders import MOST_SECONDS_ORDERING
from bnet.inference.exact.elimination import Elimination
from bnet.inference.factor_graph import FactorGraph
from bnet.inference.factors import Factor, aligned
from bnet.inference.limits import without_samplers
from bnet.inference.options import AUTO
from bnet.inference.semirings import EvidenceProbability, Semiring
from bnet.model.evidence import Evidence, with_gates
from bnet.model.findings import StateObservation, in_state
from bnet.notation import logarithm

# A derivative that is this small, relative to the terms that it is the difference of, is rounding error.
CANCELLED = 1e-13
# Scales are capped here, to stay within the range of floats.
_MAX_SCALE = Fraction(10**300)
# A network of gates gets its gradients from queries if elimination would take longer than this for each.
_SECONDS_PER_QUERY = 0.5
# Queries will do if no good order is found soon.
_SECONDS_ORDERING_BEFORE_QUERIES = 0.2
# Each query may be a hard one, so more could take hours.
_MOST_QUERIES = 50
_ONLY_BY_ELIMINATION = "only elimination gives the derivatives by so many tables, or by tables of these kinds"


class Gradients:
    """Differentiates the probability of a subject's event. Its factors are the CPTs, and then the likelihoods."""

    def __init__(self, subject: Subject) -> None:
        assert subject.focus is not None
        self.subject = subject
        # A gate is never observed, so it keeps both its states whatever the evidence.
        self.model, (self._gate,) = with_gates(subject.engine.model, [equals(subject.targets[0], subject.focus)])
        self.factor_graph = FactorGraph(self.model, [self._gate], subject.findings)

    @cached_property
    def ancestors(self) -> list[str]:
        """The single variables that the probability can depend on, parents first."""
        return list(self.model.ancestry([self._gate, *self.subject.findings]))

    @cached_property
    def likelihoods(self) -> dict[str, int]:
        """The number of the factor of each reading, and of each piece of virtual evidence."""
        findings = self.subject.findings
        names = [name for name in self.ancestors if not isinstance(findings.get(name), StateObservation | None)]
        return {name: number for number, name in enumerate(names, len(self.factor_graph.tables))}

    def of(self, factors: Collection[int]) -> dict[int, Array]:
        """Return the gradient for each of these factors, in their order.

        That for a CPT has the shape (2, parent configurations, states). That for a likelihood has (2, configurations),
        and is in logarithms, since a density can be far beyond the range of floats.
        """
        engine, queries = self.subject.engine, self._queries_for(factors)
        queries_will_do = queries <= _MOST_QUERIES
        queries_may_win = queries_will_do and engine.compiled.has_gates
        elimination = Elimination(
            self.factor_graph,
            (self.factor_graph.numbers[self._gate],),
            engine.memory_limit,
            fold=False,
            most_seconds_ordering=_SECONDS_ORDERING_BEFORE_QUERIES if queries_may_win else MOST_SECONDS_ORDERING,
        )
        is_slow = elimination.seconds(backwards=True) > queries * _SECONDS_PER_QUERY
        with without_samplers():
            if not (queries_may_win and is_slow):
                try:
                    return self._by_elimination(elimination, factors)
                except TooLarge as error:
                    if not queries_will_do:
                        raise TooLarge(f"{_ONLY_BY_ELIMINATION}, and with it {error}") from None
            return self._by_queries(factors)

    def _by_elimination(self, elimination: Elimination, factors: Collection[int]) -> dict[int, Array]:
        subject, factor_graph = self.subject, self.factor_graph
        gate, table_count = factor_graph.numbers[self._gate], len(factor_graph.tables)
        wanted = set(factors)

        def compute(semiring: Semiring) -> dict[int, Array]:
            tensors = elimination.forwards(semiring, keeping=True)
            posterior, evidence_probability = semiring.normalise(tensors[elimination.plan.remaining[0]])
            if evidence_probability.is_zero:
                raise subject.engine.impossible(subject.findings)

            # Entries that contradict the evidence keep a derivative of 0.
            gradients = {factor: self._zeros(factor) for factor in factors}
            for state, opposite in [(TRUE, FALSE), (FALSE, TRUE)]:
                indicator = semiring.load(Factor((gate,), np.eye(2)[state], 0))
                for factor, derivative in elimination.backwards(semiring, tensors, indicator, wanted):
                    values, total = semiring.normalise(derivative)
                    if factor < table_count:
                        scale = min(Fraction(posterior[opposite]) * total.over(evidence_probability), _MAX_SCALE)
                        term = values.astype(float) * float(scale)
                    else:
                        log_scale = logarithm(posterior[opposite]) + total.log_over(evidence_probability)
                        term = np.vectorize(logarithm, [float])(values) + log_scale
                    scope = self._scope(factor)
                    consistent = [factor_graph.known.get(each, slice(None)) for each in scope]
                    free = [each for each in scope if each not in factor_graph.known]
                    gradients[factor][(state, *consistent, ...)] = aligned(derivative.scope, np.asarray(term), free)
            return gradients

        return {
            factor: gradient.reshape((2, -1, factor_graph.sizes[factor]) if factor < table_count else (2, -1))
            for factor, gradient in elimination.run(compute, backwards=True).items()
        }

    def _queries_for(self, factors: Collection[int]) -> float:
        """Return how many queries `_by_queries` would ask, which is infinite if it cannot serve these factors."""
        count = 2
        for factor in factors:
            if not self._is_whole_cpt(factor):
                return math.inf
            if not self._is_positive_root(factor):
                count += self.factor_graph.sizes[factor]
            if count > _MOST_QUERIES:
                break
        return count

    def _is_whole_cpt(self, factor: int) -> bool:
        """Return whether a factor is the CPT of a named variable, and no part of a compact CPD or a joint table."""
        factor_graph = self.factor_graph
        if factor >= len(factor_graph.tables):
            return False
        name = factor_graph.owners[factor]
        family = self.model.family(name)
        has_its_parents = list(factor_graph.parents[factor]) == [factor_graph.numbers[each] for each in family.parents]
        return factor_graph.numbers[name] == factor and has_its_parents and not family.joint_with

    def _is_positive_root(self, factor: int) -> bool:
        return not self.factor_graph.parents[factor] and bool(self.factor_graph.tables[factor].floats.all())

    def _by_queries(self, factors: Collection[int]) -> dict[int, Array]:
        """Return the gradients for whole CPTs, by whichever methods the engine chooses."""
        engine, findings = self.subject.engine.on(self.model), self.subject.findings
        roots = [factor for factor in factors if self._is_positive_root(factor)]
        names = [self.factor_graph.owners[root] for root in roots]
        (if_true, with_event), (if_false, without_event) = (
            engine.answer(names, {**findings, self._gate: in_state(state)}, AUTO, marginals=True)
            for state in (TRUE, FALSE)
        )
        if with_event.is_zero and without_event.is_zero:
            raise self.subject.engine.impossible(findings)
        larger = without_event if with_event.is_zero or without_event.log_over(with_event) > 0 else with_event
        a, b = with_event.over(larger), without_event.over(larger)

        # These hold da and db, and have been divided by `larger` as a and b have.
        derivatives = {factor: self._by_interventions(factor, larger) for factor in set(factors).difference(roots)}
        for place, root in enumerate(roots):
            prior = self.factor_graph.tables[root].fractions.ravel()
            # The marginals given an impossible event mean nothing.
            da = a * _fractions(if_true[place]) / prior if a else 0 * prior
            db = b * _fractions(if_false[place]) / prior if b else 0 * prior
            derivatives[root] = np.array([[da], [db]])
        weights = np.array([b, a]).reshape(2, 1, 1) / (a + b) ** 2
        return {factor: (weights * derivatives[factor]).clip(max=_MAX_SCALE).astype(float) for factor in factors}

    def _by_interventions(self, factor: int, unit: EvidenceProbability) -> Array:
        """Return da and db over `unit` for a whole CPT, in fractions, with the shape (2, configurations, states)."""
        name, table = self.factor_graph.owners[factor], self.factor_graph.tables[factor]
        engine, targets = self.subject.engine.on(self.model), [self._gate, *self.model.family(name).parents]
        derivatives = np.full((2, table.configurations, table.size), Fraction(0))
        for state in range(table.size):
            intervened, findings = engine.under(Evidence(self.subject.findings, interventions={name: state}))
            posteriors, evidence_probability = intervened.answer(targets, findings, AUTO, marginals=False)
            if not evidence_probability.is_zero:
                derivatives[..., state] = _fractions(posteriors[0]).reshape(2, -1) * evidence_probability.over(unit)
        return derivatives

    def _scope(self, factor: int) -> Sequence[int]:
        factor_graph = self.factor_graph
        if factor < len(factor_graph.tables):
            return factor_graph.scope([*factor_graph.parents[factor], factor])
        return factor_graph.likelihoods[factor - len(factor_graph.tables)].scope

    def _zeros(self, factor: int) -> Array:
        shape = [self.factor_graph.sizes[variable] for variable in self._scope(factor)]
        return np.full((2, *shape), 0.0 if factor < len(self.factor_graph.tables) else -np.inf)


def _fractions(posterior: Array) -> Array:
    """Return a flat posterior in fractions, whose products cannot underflow."""
    return np.array([Fraction(probability) for probability in posterior])
