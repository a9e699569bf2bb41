"""Forward-backward as a method of the engine, for a query about many steps of a chain."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from bnet.arrays import Array
from bnet.data.records import sequence_records
from bnet.errors import BnetError, ImpossibleEvidence
from bnet.inference.semirings import EvidenceProbability, Underflow
from bnet.inference.temporal.chain import Chain
from bnet.inference.temporal.forward_backward import Smoother, log_likelihood, of_variable
from bnet.inference.temporal.unrolling import joint_state_space
from bnet.model.dag import Template
from bnet.model.findings import Findings

# The passes keep the likelihood exact, but not a belief that is smaller than this.
_SMALLEST_TRUSTED = 1e-80
# With more joint transitions than this, elimination gains more from the structure within a step.
_MOST_TRANSITIONS = 200_000


class ForwardBackwardQuery:
    """`places` has the plate and the step of each target and of each observed variable."""

    method = "forward-backward"

    def __init__(
        self,
        chain: Chain,
        places: Mapping[str, tuple[str, int]],
        steps: int,
        targets: Sequence[str],
        findings: Findings,
        marginals: bool,
    ) -> None:
        self._chain, self._places, self._steps = chain, places, steps
        self._targets, self._findings, self._marginals = targets, findings, marginals
        passes = 2 if targets else 1
        self.work = passes * steps * len(chain.sources)
        self.memory = 32 * steps * chain.size

    def summed_out(self) -> list[str]:
        hidden = (f"{name}[{step}]" for step in range(self._steps) for name in self._chain.state_space.hidden)
        return [name for name in hidden if name not in self._places]

    def answer(self) -> tuple[list[Array], EvidenceProbability]:
        records = sequence_records(self._chain.state_space.variables, self._places, self._findings, self._steps)
        if not self._targets:
            return [] if self._marginals else [np.ones(1)], EvidenceProbability(log_likelihood(self._chain, [records]))
        smoother, beliefs = Smoother(self._chain), np.empty((self._steps, self._chain.size))
        try:
            smoother.smooth(self._chain.likelihoods(records), beliefs)
        except ImpossibleEvidence:
            return [np.zeros(1) for _ in self._targets], EvidenceProbability(-math.inf)
        plates = {self._places[name][0] for name in self._targets}
        by_plate = {plate: of_variable(self._chain, plate, beliefs, records.columns.get(plate)) for plate in plates}
        posteriors, uncertain = [], [np.ones(1)]
        for name in self._targets:
            plate, step = self._places[name]
            posteriors.append(by_plate[plate][step])
            if name not in self._findings:
                uncertain.append(posteriors[-1])
        if np.concatenate(uncertain).min() < _SMALLEST_TRUSTED:
            raise Underflow
        return posteriors, EvidenceProbability(smoother.log_likelihood)


def plan_forward_backward(
    template: Template,
    places: Mapping[str, tuple[str, int]],
    steps: int,
    targets: Sequence[str],
    findings: Findings,
    marginals: bool,
    memory_limit: int,
) -> ForwardBackwardQuery | None:
    """Return the planned query, or None if the template does not make a chain that is small enough."""
    try:
        chain = Chain(joint_state_space(template, _MOST_TRANSITIONS))
    except BnetError:
        return None
    query = ForwardBackwardQuery(chain, places, steps, targets, findings, marginals)
    return query if query.memory <= memory_limit else None
