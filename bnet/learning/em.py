"""Expectation-maximisation (EM), for any model that can supply the E-step."""

import copy
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from bnet.arrays import Array
from bnet.cpds.base import Replacements
from bnet.cpds.parameters import Learnable, Parameters
from bnet.errors import QueryError
from bnet.inference.options import require_whole
from bnet.learning.statistics import Statistics
from bnet.learning.tied import TiedParameters
from bnet.progress import progress

DEFAULT_ITERATIONS, DEFAULT_RESTARTS = 1000, 5
# From the current numbers of the parameters that are being learned, to expected statistics by the original ones.
EStep = Callable[[Replacements], Statistics[Parameters]]


@dataclass(frozen=True)
class EMOptions:
    """A run ends when an iteration gains less than `tolerance` times the size of the log-likelihood."""

    restarts: int | None = None
    iterations: int | None = None
    tolerance: float = 1e-9
    seed: int | None = 0
    variance_floor: float | Array = 0

    def __post_init__(self) -> None:
        if self.restarts is not None:
            require_whole("restarts", self.restarts, least=1)
        if self.iterations is not None:
            require_whole("iterations", self.iterations, least=1)
        if self.seed is not None:
            require_whole("seed", self.seed)
        if not 0 <= self.tolerance < 1:
            raise QueryError(f"the tolerance lies between 0 and 1, and this is {self.tolerance}")


class EMRun(NamedTuple):
    """The fitted numbers of each group of tied parameters, and the objective before each iteration.

    The objective is the log-likelihood of the data and of the prior's pseudo-counts.
    """

    fitted: list[Learnable]
    history: list[float]
    converged: bool


def run_em(
    groups: Sequence[TiedParameters],
    complete_cases: Statistics[Parameters],
    overall: Statistics[Parameters],
    e_step: EStep,
    options: EMOptions,
) -> EMRun:
    """Return the best of several runs if a start has to be random, and else the one run.

    `overall` has the moments of all the values of a density, where those are more than its complete cases.
    """
    seen = [(group, group.gather(complete_cases)) for group in groups]
    is_random = any(group.needs_random_start(statistic) for group, statistic in seen)
    restarts = options.restarts or (DEFAULT_RESTARTS if is_random else 1)
    rng, runs = np.random.default_rng(options.seed), []
    with progress("EM") as report:
        for run in range(restarts):
            start = [
                group.start(statistic, overall.get(group.original), rng, is_first=run == 0) for group, statistic in seen
            ]
            title = f"run {run + 1} of {restarts}, " if restarts > 1 else ""
            runs.append(_iterate(groups, start, e_step, options, report, title))
    return max(runs, key=lambda run: run.history[-1])


def replacements(groups: Sequence[TiedParameters], fitted: Sequence[Parameters]) -> dict[Parameters, Parameters]:
    """Return what each member of each group becomes. Each gets a copy, so that it has statistics of its own."""
    return {member: copy.copy(new) for group, new in zip(groups, fitted, strict=True) for member in group.members}


def _iterate(
    groups: Sequence[TiedParameters],
    current: list[Learnable],
    e_step: EStep,
    options: EMOptions,
    report: Callable[[str], None],
    title: str,
) -> EMRun:
    history: list[float] = []
    for iteration in range(options.iterations or DEFAULT_ITERATIONS):
        statistics = e_step(replacements(groups, current))
        log_prior = sum(numbers.log_prior(group.prior) for group, numbers in zip(groups, current, strict=True))
        objective = statistics.log_likelihood + log_prior
        gain = objective - history[-1] if history else math.inf
        history.append(objective)
        current = [group.m_step(group.gather(statistics), options.variance_floor) for group in groups]
        report(f"{title}iteration {iteration + 1}, log-likelihood {objective:,.3f}")
        if options.tolerance > 0 and gain <= options.tolerance * abs(objective):
            return EMRun(current, history, converged=True)
    return EMRun(current, history, converged=False)
