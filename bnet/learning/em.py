"""Expectation-maximisation, for anything that can say what its blocks expect of the data."""

import copy
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from bnet.arrays import Array
from bnet.errors import QueryError
from bnet.inference.options import require_whole
from bnet.learning.statistics import Statistic, Statistics
from bnet.learning.tied import TiedParameters
from bnet.model.blocks import Parameters
from bnet.progress import progress

DEFAULT_ITERATIONS, DEFAULT_RESTARTS = 1000, 5
# From the current numbers of the blocks that are being learned, to statistics by those original blocks.
EStep = Callable[[Mapping[Parameters, Parameters]], Statistics[Parameters]]


@dataclass(frozen=True)
class EMOptions:
    """A run ends when an iteration gains less than `tolerance` times the size of the log-likelihood."""

    restarts: int | None = None
    iterations: int | None = None
    tolerance: float = 1e-9
    seed: int | None = 0
    variance_floor: float | Array = 0

    def __post_init__(self) -> None:
        for name, value, least in (
            ("restarts", self.restarts, 1),
            ("iterations", self.iterations, 1),
            ("seed", self.seed, 0),
        ):
            if value is not None:
                require_whole(name, value, least=least)
        if not 0 <= self.tolerance < 1:
            raise QueryError(f"the tolerance lies between 0 and 1, and this is {self.tolerance}")


class EMRun(NamedTuple):
    """`history` has the log-likelihood, with the prior's share, before each iteration."""

    blocks: list[Parameters]
    history: list[float]
    converged: bool


def run_em(
    parts: Sequence[TiedParameters],
    first: Statistics[Parameters],
    scales: Statistics[Parameters],
    expect: EStep,
    search: EMOptions,
) -> EMRun:
    """The best of several runs, where a start is random. `first` is what the complete cases say.

    `scales` has the moments of all the readings of a density, where those are more than its complete cases.
    """
    seen, rng = gathered(parts, first), np.random.default_rng(search.seed)
    is_random = any(part.needs_random_start(statistic) for part, statistic in zip(parts, seen, strict=True))
    restarts, climbs = search.restarts or (DEFAULT_RESTARTS if is_random else 1), []
    with progress("EM") as report:
        for run in range(restarts):
            blocks = [
                part.start(each, scales.get(part.template), rng, is_first=not run)
                for part, each in zip(parts, seen, strict=True)
            ]
            title = f"run {run + 1} of {restarts}, " * (restarts > 1)
            climbs.append(_climb(parts, blocks, expect, search, lambda text, title=title: report(title + text)))  # type: ignore[misc]
    return max(climbs, key=lambda climb: climb.history[-1])


def gathered(parts: Sequence[TiedParameters], statistics: Statistics[Parameters]) -> list[Statistic]:
    return [sum((statistics[block] for block in part.blocks if block in statistics), part.nothing()) for part in parts]


def replacements(parts: Sequence[TiedParameters], blocks: Sequence[Parameters]) -> dict[Parameters, Parameters]:
    """Each variable gets a block of its own, even where they are equal, to have statistics of its own."""
    return {old: copy.copy(new) for part, new in zip(parts, blocks, strict=True) for old in part.blocks}


def _climb(
    parts: Sequence[TiedParameters],
    blocks: list[Parameters],
    expect: EStep,
    search: EMOptions,
    report: Callable[[str], None],
) -> EMRun:
    history = [-math.inf]
    for iteration in range(search.iterations or DEFAULT_ITERATIONS):
        statistics = expect(replacements(parts, blocks))
        history.append(statistics.log_likelihood + sum(map(TiedParameters.log_prior, parts, blocks)))
        seen = gathered(parts, statistics)
        blocks = [part.m_step(each, search.variance_floor) for part, each in zip(parts, seen, strict=True)]
        report(f"iteration {iteration + 1}, log-likelihood {history[-1]:,.3f}")
        if search.tolerance and history[-1] - history[-2] <= search.tolerance * abs(history[-1]):
            return EMRun(blocks, history[1:], True)
    return EMRun(blocks, history[1:], False)
