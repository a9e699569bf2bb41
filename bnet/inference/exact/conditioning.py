"""Trading time for memory: one smaller elimination for each combination of a few variables' states."""

import math
from collections.abc import Callable
from fractions import Fraction
from itertools import product

import numpy as np

from bnet.arrays import Array
from bnet.graph.cutsets import cutset
from bnet.inference.exact.elimination import Elimination
from bnet.inference.limits import MAX_CONDITIONING_SECONDS
from bnet.inference.semirings import SCALED, EvidenceProbability
from bnet.progress import progress

# A flat posterior for each group of targets, last target fastest, and the probability of the findings.
Answer = tuple[list[Array], EvidenceProbability]


class Conditioning:
    def __init__(self, whole: Elimination, fixed: list[int]) -> None:
        self.fixed, self.case = fixed, whole.assuming(dict.fromkeys(fixed, 0))
        self.cases = math.prod(whole.factor_graph.sizes[variable] for variable in fixed)

    @classmethod
    def within_limits(cls, whole: Elimination, *, backwards: bool) -> "Conditioning | None":
        """With the fewest cases found that fit in memory, unless they would take too long."""
        conditioning, largest = cls(whole, []), min(max(whole.plan.entries), whole.memory_limit // 8)
        while conditioning.cases * conditioning.case.seconds(backwards=backwards) < MAX_CONDITIONING_SECONDS:
            if conditioning.case.memory(SCALED, backwards=backwards) <= whole.memory_limit:
                return conditioning
            if (largest := largest // 2) < 2:
                break
            conditioning = cls(whole, cutset(whole.plan.scopes, whole.factor_graph.sizes, largest, {}))
        return None

    def answer(self, answer_case: Callable[[Elimination], Answer]) -> Answer:
        """The average of the cases' posteriors, weighed by their probabilities."""
        sizes, total = self.case.factor_graph.sizes, -math.inf
        average: list[Array] = []
        with progress("conditioning") as report:
            for number, states in enumerate(product(*(range(sizes[variable]) for variable in self.fixed))):
                report(f"case {number + 1:,} of {self.cases:,}")
                posteriors, mass = answer_case(self.case.assuming(dict(zip(self.fixed, states, strict=True))))
                if total == -math.inf:
                    average, total = posteriors, mass.log
                elif not mass.is_zero:
                    before, total = EvidenceProbability(total), float(np.logaddexp(total, mass.log))
                    old, new = before.over(EvidenceProbability(total)), mass.over(EvidenceProbability(total))
                    average = [_mixed(a, old, b, new) for a, b in zip(average, posteriors, strict=True)]
        return average, EvidenceProbability(total)


def _mixed(a: Array, a_share: Fraction, b: Array, b_share: Fraction) -> Array:
    """In fractions where floats would lose a tiny probability."""
    if a.dtype == b.dtype == float:
        mixture: Array = a * float(a_share) + b * float(b_share)
        if ((mixture > 1e-290) | (a + b == 0)).all():
            return mixture
    return np.array([Fraction(x) * a_share + Fraction(y) * b_share for x, y in zip(a, b, strict=True)])
