"""The posterior of a target without each finding, and with each alone, all from two passes of variable elimination.

Each finding is a factor of likelihoods. The derivative of the joint probability by that factor is the joint
probability without it (Darwiche, 2003).
"""

from fractions import Fraction
from typing import NamedTuple

import numpy as np

from bnet.arrays import Array
from bnet.inference.engine import Engine
from bnet.inference.exact.elimination import Elimination
from bnet.inference.factor_graph import FactorGraph
from bnet.inference.factors import Factor
from bnet.inference.semirings import LOGARITHMIC, Semiring
from bnet.model.findings import Finding, Findings, StateObservation, VirtualEvidence

# With fewer findings, a query for each is as quick.
_FEWEST_FINDINGS = 16


class Retraction(NamedTuple):
    """The target's posterior given all the findings but one, and given that one alone."""

    without: Array
    alone: Array


def retractions(engine: Engine, target: str, findings: Findings, *, exact: bool) -> dict[str, Retraction]:
    """Return the retraction of every finding, or of none if a query for each would be quicker.

    That is so where the observed variables cut the graph into far simpler parts.
    """
    model = engine.model
    target_size = len(model.states(target))
    if len(findings) < _FEWEST_FINDINGS or target_size == 1 or model.is_hybrid:
        return {}
    likelihoods = {name: _as_likelihoods(finding, len(model.states(name))) for name, finding in findings.items()}
    factor_graph = FactorGraph(model, [target], likelihoods, exact=exact)
    elimination = Elimination(factor_graph, factor_graph.free([target]), engine.memory_limit, fold=False)
    one_query = Elimination(FactorGraph(model, [target], findings, exact=exact), (), engine.memory_limit, fold=False)
    is_quicker = target_size * elimination.seconds(backwards=True) < len(findings) * one_query.seconds(backwards=False)
    if not is_quicker or target_size * elimination.memory(LOGARITHMIC, backwards=True) > engine.memory_limit:
        return {}

    # The likelihoods follow the CPTs among the inputs, in the order of the variables.
    names = [name for name in model.ancestry([target, *findings]) if name in findings]
    tables = dict(enumerate(names, len(factor_graph.tables)))
    observed = {table: elimination.factors[table] for table in tables}
    unobserved = {table: _ones_like(factor, exact) for table, factor in observed.items()}
    without = _posteriors(elimination, others=observed, own=unobserved)
    alone = _posteriors(elimination, others=unobserved, own=observed)
    return {name: Retraction(without[table], alone[table]) for table, name in tables.items()}


def _posteriors(elimination: Elimination, others: dict[int, Factor], own: dict[int, Factor]) -> dict[int, Array]:
    """Return for each of some inputs the target's posterior, with that input from `own` and the rest from `others`."""
    replaced = elimination.with_factors(others)

    def compute(semiring: Semiring) -> dict[int, Array]:
        tensors = replaced.forwards(semiring, keeping=True)
        one = semiring.load(replaced.one)
        posteriors = {}
        for table, derivative in replaced.backwards(semiring, tensors, one, own, apart=replaced.targets):
            joint = semiring.contract(semiring.load(own[table]), derivative, replaced.targets)
            posteriors[table], _ = semiring.normalise(joint)
        return posteriors

    return replaced.run(compute, backwards=True)


def _as_likelihoods(finding: Finding, size: int) -> Finding:
    """Return the observation of a state as likelihoods of 1 and 0, so that the variable keeps its other states."""
    if not isinstance(finding, StateObservation):
        return finding
    weights = [Fraction(0)] * size
    weights[finding.state] = Fraction(1)
    return VirtualEvidence(tuple(weights))


def _ones_like(factor: Factor, exact: bool) -> Factor:
    return Factor(factor.scope, np.ones(factor.values.shape, object if exact else float), 0)
