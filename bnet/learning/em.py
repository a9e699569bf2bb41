"""Expectation-maximisation (EM), for any model that can supply the E-step."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from bnet.arrays import Array
from bnet.cpds.base import Replacements
from bnet.cpds.linear_gaussian import LinearGaussian
from bnet.cpds.parameters import Learnable, Parameters
from bnet.cpds.statistics import Statistic
from bnet.errors import QueryError
from bnet.inference.options import require_whole
from bnet.learning.regressions import regression_collapses
from bnet.learning.statistics import Statistics
from bnet.learning.tied import Collapse, TiedParameters
from bnet.progress import progress

DEFAULT_ITERATIONS, DEFAULT_RESTARTS = 1000, 5
# The objective may fall by this share of its size through rounding alone.
_ROUNDING = 1e-7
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
    # For each group, the numbers that the run started from, and the statistics that the fitted ones came from.
    start: list[Learnable]
    seen: list[Statistic]
    # Each collapsed normal, with the position of its group.
    collapses: list[tuple[int, Collapse]]
    # The number of runs that it was chosen from, and of those that had a higher objective but collapsed.
    restarts: int = 1
    passed_over: int = 0


def count_once(groups: Sequence[TiedParameters], complete_cases: Statistics[Parameters]) -> EMRun:
    """Return the run, of no iterations, for data that need only be counted."""
    seen = [group.gather(complete_cases) for group in groups]
    fitted = [group.m_step(statistic) for group, statistic in zip(groups, seen, strict=True)]
    return EMRun(fitted, [], True, fitted, seen, _collapses(groups, seen, [None] * len(groups)))


def run_em(
    groups: Sequence[TiedParameters],
    complete_cases: Statistics[Parameters],
    overall: Statistics[Parameters],
    e_step: EStep,
    options: EMOptions,
    of_constants: Collection[Parameters] = (),
    *,
    floors: Sequence[Array | None] = (),
) -> EMRun:
    """Return the best of several runs if a start has to be random, and else the one run.

    A normal that collapses raises the likelihood without bound, so such a run is the best only if all are like that.
    `overall` has the moments of all the values of a density, where those are more than its complete cases.
    `of_constants` are the parameters of variables that have only one value in the data.
    The least variance of each group follows from those two, unless `floors` gives it.
    """
    seen = [(group, group.gather(complete_cases)) for group in groups]
    is_random = any(group.needs_random_start(statistic) for group, statistic in seen)
    restarts = options.restarts or (DEFAULT_RESTARTS if is_random else 1)
    floors = floors or [_overall_floor(group, overall, of_constants) for group in groups]
    rng, runs = np.random.default_rng(options.seed), []
    with progress("EM") as report:
        for run in range(restarts):
            start = [
                group.start(statistic, overall.get(group.original), rng, is_first=run == 0) for group, statistic in seen
            ]
            title = f"run {run + 1} of {restarts}, " if restarts > 1 else ""
            runs.append(_iterate(groups, start, floors, e_step, options, report, title))
    best = max(runs, key=lambda run: (not run.collapses, run.history[-1]))
    return best._replace(restarts=restarts, passed_over=sum(run.history[-1] > best.history[-1] for run in runs))


def first_fall(history: Sequence[float]) -> int | None:
    """Return the first position at which the objective is lower than before, which EM should never allow.

    The first step is exempt, since the start may be narrower than a learned density is allowed to be.
    """
    return next((at for at in range(2, len(history)) if _has_fallen(history[at - 1], history[at])), None)


def replacements(
    groups: Sequence[TiedParameters], fitted: Sequence[Learnable], *, exact: bool = False
) -> dict[Parameters, Parameters]:
    """Return what each member of each group becomes. With `exact`, the fixed rows keep their fractions."""
    pairs = zip(groups, fitted, strict=True)
    return dict(each for group, new in pairs for each in group.replacements(new, exact=exact).items())


def _iterate(
    groups: Sequence[TiedParameters],
    start: list[Learnable],
    floors: Sequence[Array | None],
    e_step: EStep,
    options: EMOptions,
    report: Callable[[str], None],
    title: str,
) -> EMRun:
    history: list[float] = []
    current, converged = start, False
    for iteration in range(options.iterations or DEFAULT_ITERATIONS):
        statistics = e_step(replacements(groups, current))
        log_prior = sum(group.log_prior(numbers) for group, numbers in zip(groups, current, strict=True))
        objective = statistics.log_likelihood + log_prior
        history.append(objective)
        seen = [group.gather(statistics) for group in groups]
        current = [
            group.likeliest(statistic, options.variance_floor, floor)
            for group, statistic, floor in zip(groups, seen, floors, strict=True)
        ]
        report(f"{title}iteration {iteration + 1}, log-likelihood {objective:,.3f}")
        if iteration > 0 and options.tolerance > 0 and objective - history[-2] <= options.tolerance * abs(objective):
            converged = not _has_fallen(history[-2], objective)
            if converged or first_fall(history) is not None:
                break
    fitted = [
        group.with_worth(numbers, statistic) for group, numbers, statistic in zip(groups, current, seen, strict=True)
    ]
    return EMRun(fitted, history, converged, start, seen, _collapses(groups, seen, floors))


def _overall_floor(
    group: TiedParameters, overall: Statistics[Parameters], of_constants: Collection[Parameters]
) -> Array | None:
    """Return the least variance of a density.

    That of a regression's residuals does not follow from the variable's, so it has one only if that is constant.
    """
    original = group.original
    if isinstance(original, LinearGaussian):
        return overall[original].variance_floor[-1:] if original in of_constants else None
    return overall[original].variance_floor if original in overall else None


def _has_fallen(before: float, after: float) -> bool:
    return after < before - _ROUNDING * max(abs(before), 1)


def _collapses(
    groups: Sequence[TiedParameters], seen: Sequence[Statistic], floors: Sequence[Array | None]
) -> list[tuple[int, Collapse]]:
    return [
        (position, collapse)
        for position, group in enumerate(groups)
        for collapse in _collapses_of(group, seen[position], floors[position])
    ]


def _collapses_of(group: TiedParameters, seen: Statistic, floor: Array | None) -> list[Collapse]:
    if isinstance(group.original, LinearGaussian):
        return regression_collapses(group, seen)
    return group.collapses(seen, floor)
