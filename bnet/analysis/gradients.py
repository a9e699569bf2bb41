"""The derivatives of a probability by the entries of the factors, from one backward pass of variable elimination.

With a and b for the probabilities of the evidence with the event and with its opposite, the answer is
p = a / (a + b), and

    dp = (1 - p) da / (a + b)  -  p db / (a + b).

A gradient here keeps these two terms apart on its first axis, so that cancellation between them can be detected.
"""

from collections.abc import Collection, Sequence
from fractions import Fraction
from functools import cached_property

import numpy as np

from bnet.analysis.subjects import Subject
from bnet.arrays import Array
from bnet.cpds.deterministic import FALSE, TRUE
from bnet.expressions.tree import equals
from bnet.inference.exact.elimination import Elimination
from bnet.inference.factor_graph import FactorGraph
from bnet.inference.factors import Factor, aligned
from bnet.inference.semirings import Semiring
from bnet.model.evidence import with_gates
from bnet.model.findings import StateObservation
from bnet.notation import logarithm

# A derivative that is this small, relative to the terms that it is the difference of, is rounding error.
CANCELLED = 1e-13
# Scales are capped here, to stay within the range of floats.
_MAX_SCALE = Fraction(10**300)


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
        subject, factor_graph = self.subject, self.factor_graph
        gate, table_count = factor_graph.numbers[self._gate], len(factor_graph.tables)
        elimination = Elimination(factor_graph, (gate,), subject.engine.memory_limit, fold=False)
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

    def _scope(self, factor: int) -> Sequence[int]:
        factor_graph = self.factor_graph
        if factor < len(factor_graph.tables):
            return factor_graph.scope([*factor_graph.parents[factor], factor])
        return factor_graph.likelihoods[factor - len(factor_graph.tables)].scope

    def _zeros(self, factor: int) -> Array:
        shape = [self.factor_graph.sizes[variable] for variable in self._scope(factor)]
        return np.full((2, *shape), 0.0 if factor < len(self.factor_graph.tables) else -np.inf)
