"""How good an estimate is."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, NamedTuple

from bnet.arrays import Array
from bnet.notation import counted

if TYPE_CHECKING:
    from bnet.inference.sampling.tallies import Summary

# Fewer effective samples than this give a poor idea of their own error, unless all weigh about the same.
_LEAST_ESS = 100
_LARGEST_RHAT = 1.05


@dataclass(frozen=True)
class Quality:
    method: str
    samples: int
    ess: float
    rhat: float | None
    # The reasons why the estimate cannot be trusted.
    doubts: tuple[str, ...] = ()

    @classmethod
    def of(cls, method: str, summary: "Summary") -> "Quality":
        quality = cls(method, summary.samples, summary.ess, summary.rhat)
        if summary.ess < min(_LEAST_ESS, summary.samples * 0.9):
            remedy = ", or use the method 'adaptive-importance'" if method.startswith(("rej", "lik")) else ""
            quality = quality.doubting(
                f"{counted(summary.samples, 'sample')} are worth only {summary.ess:.2g}; take more{remedy}"
            )
        if summary.rhat and summary.rhat > _LARGEST_RHAT:
            quality = quality.doubting(f"the chains disagree, with an R-hat of {summary.rhat:.3g}")
        return quality

    @classmethod
    def worst(cls, runs: Sequence["Quality"]) -> "Quality":
        rhats, doubts = ([run.rhat for run in runs if run.rhat], [doubt for run in runs for doubt in run.doubts])
        least = min(runs, key=lambda run: run.ess)
        return replace(least, rhat=max(rhats, default=None), doubts=tuple(dict.fromkeys(doubts)))

    def doubting(self, reason: str) -> "Quality":
        return replace(self, doubts=(*self.doubts, reason))

    @property
    def mass_error(self) -> float:
        """The relative standard error of the mean weight."""
        return math.sqrt(max(1 / self.ess - 1 / self.samples, 0) + self.ess**-2) if self.ess > 1 else 1.0

    @property
    def warning(self) -> str:
        return "this estimate cannot be trusted: " + "; ".join(self.doubts) if self.doubts else ""

    def __str__(self) -> str:
        rhat = f", R-hat {self.rhat:.3f}" if self.rhat else ""
        verdict = "; not to be trusted" if self.doubts else ""
        return f"by {self.method}: {counted(self.samples, 'sample')}, worth {self.ess:,.0f}{rhat}{verdict}"


class Trace(NamedTuple):
    """Estimates and their errors as a run went on: a row for each number of samples, the result last."""

    quality: Quality
    samples: Array
    values: Array
    stderr: Array

    @property
    def value(self) -> float:
        return float(self.values[-1, 0])

    @property
    def error(self) -> float:
        return float(self.stderr[-1, 0])
