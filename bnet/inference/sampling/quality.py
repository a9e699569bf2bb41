"""The diagnostics of an estimate, and its history."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, NamedTuple

from bnet.arrays import Array
from bnet.notation import counted

if TYPE_CHECKING:
    from bnet.inference.sampling.tallies import Summary

# Fewer effective samples than this give a poor idea of their own error, unless all weigh about the same.
_LEAST_ESS = 100
_ESS_RATIO_OF_EVEN_WEIGHTS = 0.9
_LARGEST_RHAT = 1.05
# No sample can show what lies in a tail that has fewer of them than this.
FEWEST_IN_A_TAIL = 5
THIN_TAIL = "too few samples lie beyond this quantile"
_MOST_DOUBTS_LISTED = 4
_METHODS_THAT_DRAW_FROM_THE_PRIOR = ("rejection", "likelihood-weighting")


@dataclass(frozen=True)
class Quality:
    """How far a run can be trusted. `ess` is its effective sample size, and only Markov chains have an `rhat`."""

    method: str
    samples: int
    ess: float
    rhat: float | None
    # The reasons why the estimate cannot be trusted.
    doubts: tuple[str, ...] = ()

    @classmethod
    def of(cls, method: str, summary: "Summary") -> "Quality":
        """Return the quality of a run, with a doubt if it has few effective samples or its chains disagree."""
        quality = cls(method, summary.samples, summary.ess, summary.rhat)
        if summary.ess < min(_LEAST_ESS, summary.samples * _ESS_RATIO_OF_EVEN_WEIGHTS):
            reason = f"{counted(summary.samples, 'sample')} are worth only {summary.ess:.2g}; take more"
            if method in _METHODS_THAT_DRAW_FROM_THE_PRIOR:
                reason += ", or use the method 'adaptive-importance'"
            quality = quality.doubting(reason)
        else:
            quality = quality.doubting(*summary.doubts)
        if summary.rhat is not None and summary.rhat > _LARGEST_RHAT:
            quality = quality.doubting(f"the chains disagree, with an R-hat of {summary.rhat:.3g}")
        return quality

    @classmethod
    def worst(cls, runs: Sequence["Quality"]) -> "Quality":
        """Return the quality of a result of several runs: the least ESS, the largest R-hat, and every doubt."""
        weakest = min(runs, key=lambda run: run.ess)
        rhats = [run.rhat for run in runs if run.rhat is not None]
        distinct_doubts = dict.fromkeys(doubt for run in runs for doubt in run.doubts)
        return replace(weakest, rhat=max(rhats, default=None), doubts=tuple(distinct_doubts))

    def doubting(self, *reasons: str) -> "Quality":
        """Return this quality with more doubts."""
        return replace(self, doubts=(*self.doubts, *reasons))

    def without(self, reasons: Iterable[str]) -> "Quality":
        """Return this quality without some doubts."""
        dropped = set(reasons)
        return replace(self, doubts=tuple(doubt for doubt in self.doubts if doubt not in dropped))

    @property
    def evidence_error(self) -> float:
        """The relative standard error of the mean weight, which estimates the probability of the evidence."""
        if self.ess <= 1:
            return 1.0
        relative_variance = max(1 / self.ess - 1 / self.samples, 0)
        return math.sqrt(relative_variance + self.ess**-2)

    @property
    def warning(self) -> str:
        """The doubts as one message, which is empty if there are none."""
        if not self.doubts:
            return ""
        unlisted = len(self.doubts) - _MOST_DOUBTS_LISTED
        more = f"; and {unlisted:,} more" if unlisted > 0 else ""
        return "this estimate cannot be trusted: " + "; ".join(self.doubts[:_MOST_DOUBTS_LISTED]) + more

    def __str__(self) -> str:
        rhat = "" if self.rhat is None else f", R-hat {self.rhat:.3f}"
        verdict = "; not to be trusted" if self.doubts else ""
        return f"by {self.method}: {counted(self.samples, 'sample')}, worth {self.ess:,.0f}{rhat}{verdict}"


class Trace(NamedTuple):
    """The estimates and their standard errors as a run went on.

    `values` and `stderr` have a row for each count in `samples`, and a column for each outcome. The last row is the
    result. A single number is a trace with one column.
    """

    quality: Quality
    samples: Array
    values: Array
    stderr: Array

    @property
    def value(self) -> float:
        """The final estimate of a single number."""
        return float(self.values[-1, 0])

    @property
    def error(self) -> float:
        """The standard error of `value`."""
        return float(self.stderr[-1, 0])
