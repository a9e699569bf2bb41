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
from bnet.learning.parts import Part
from bnet.learning.statistics import Statistic, Statistics
from bnet.model.blocks import Block
from bnet.progress import progress

DEFAULT_ITERATIONS, DEFAULT_RESTARTS = 1000, 5
# From the current numbers of the blocks that are being learned, to statistics by those original blocks.
Expect = Callable[[Mapping[Block, Block]], Statistics[Block]]


@dataclass(frozen=True)
class Search:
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


class Climb(NamedTuple):
    """`history` has the log-likelihood, with the prior's share, before each iteration."""

    blocks: list[Block]
    history: list[float]
    converged: bool


def run_em(
    parts: Sequence[Part], first: Statistics[Block], scales: Statistics[Block], expect: Expect, search: Search
) -> Climb:
    """The best of several runs, where a start is random. `first` is what the complete cases say.

    `scales` has the moments of all the readings of a density, where those are more than its complete cases.
    """
    seen, chance = gathered(parts, first), np.random.default_rng(search.seed)
    is_random = any(part.is_blind(statistic) for part, statistic in zip(parts, seen, strict=True))
    restarts, climbs = search.restarts or (DEFAULT_RESTARTS if is_random else 1), []
    with progress("EM") as report:
        for run in range(restarts):
            blocks = [
                part.start(each, scales.get(part.template), chance, is_first=not run)
                for part, each in zip(parts, seen, strict=True)
            ]
            title = f"run {run + 1} of {restarts}, " * (restarts > 1)
            climbs.append(_climb(parts, blocks, expect, search, lambda text, title=title: report(title + text)))  # type: ignore[misc]
    return max(climbs, key=lambda climb: climb.history[-1])


def gathered(parts: Sequence[Part], statistics: Statistics[Block]) -> list[Statistic]:
    return [sum((statistics[block] for block in part.blocks if block in statistics), part.nothing()) for part in parts]


def replacements(parts: Sequence[Part], blocks: Sequence[Block]) -> dict[Block, Block]:
    """Each variable gets a block of its own, even where they are equal, to have statistics of its own."""
    return {old: copy.copy(new) for part, new in zip(parts, blocks, strict=True) for old in part.blocks}


def _climb(
    parts: Sequence[Part], blocks: list[Block], expect: Expect, search: Search, report: Callable[[str], None]
) -> Climb:
    history = [-math.inf]
    for iteration in range(search.iterations or DEFAULT_ITERATIONS):
        statistics = expect(replacements(parts, blocks))
        history.append(statistics.log_likelihood + sum(map(Part.log_prior, parts, blocks)))
        seen = gathered(parts, statistics)
        blocks = [part.refit(each, search.variance_floor) for part, each in zip(parts, seen, strict=True)]
        report(f"iteration {iteration + 1}, log-likelihood {history[-1]:,.3f}")
        if search.tolerance and history[-1] - history[-2] <= search.tolerance * abs(history[-1]):
            return Climb(blocks, history[1:], True)
    return Climb(blocks, history[1:], False)
