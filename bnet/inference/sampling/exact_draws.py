"""Exact samples of some discrete variables from their posterior."""

from collections.abc import Sequence

import numpy as np

from bnet.arrays import Array
from bnet.errors import TooLarge
from bnet.inference.engine import Engine
from bnet.inference.factor_graph import FactorGraph
from bnet.inference.options import AUTO
from bnet.inference.outliers import warn_if_imprecise
from bnet.inference.sampling.network import AncestralSampler, SplitNetwork
from bnet.inference.sampling.posterior import posterior_draws
from bnet.inference.sampling.rejection import RejectionDraw
from bnet.model.findings import Findings


def exact_sampler(engine: Engine, names: Sequence[str], findings: Findings) -> tuple[FactorGraph, AncestralSampler]:
    """Return a factor graph and a sampler of its posterior: by elimination or, if that is too large, by rejection."""
    factor_graph = engine.factor_graph(names, findings) if findings else FactorGraph(engine.model, names, {})
    network = SplitNetwork(factor_graph)
    try:
        draws = posterior_draws(network, engine.memory_limit)
    except TooLarge as error:
        unpruned = SplitNetwork(FactorGraph(engine.model, names, findings))
        rejection = RejectionDraw(unpruned)
        if not rejection.accepts_enough():
            raise TooLarge(f"the evidence is too unlikely for rejection sampling, and otherwise {error}") from None
        return unpruned.factor_graph, unpruned.sampler_after([rejection])
    if findings:
        _, evidence_probability = engine.posterior((), findings, AUTO)  # Refuses impossible evidence.
        warn_if_imprecise(evidence_probability.log)
    return factor_graph, network.sampler_after(draws)


def states_in(factor_graph: FactorGraph, positions: Array, name: str) -> Array:
    """Return the state of a discrete variable in each case, from `positions` of shape (variables, cases)."""
    variable = factor_graph.numbers[name]
    is_known = variable in factor_graph.known
    own = np.full(positions.shape[1], factor_graph.known[variable]) if is_known else positions[variable]
    return np.asarray(factor_graph.state(variable, own))
