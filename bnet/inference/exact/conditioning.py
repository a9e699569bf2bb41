"""Cutset conditioning, which trades time for memory: one smaller elimination for each joint state of a cutset."""

import math
from collections.abc import Callable, Mapping, Sequence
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

# Below this, a float is about to lose precision.
_SMALLEST_SAFE_FLOAT = 1e-290


class Conditioning:
    """An elimination with the variables `fixed` as its cutset.

    Each of the cutset's joint states is a case, and `cases` counts them. All share the plan of the first, `case`.
    """

    def __init__(self, whole: Elimination, fixed: list[int]) -> None:
        self.fixed = fixed
        self.case = whole.assuming(dict.fromkeys(fixed, 0))
        self.cases = math.prod(whole.factor_graph.sizes[variable] for variable in fixed)

    @classmethod
    def within_limits(cls, whole: Elimination, *, backwards: bool) -> "Conditioning | None":
        """Return a conditioning that fits in memory, or None if its cases would take too long.

        It halves the largest table allowed until one fits, so that the cutset stays small.
        """
        conditioning = cls(whole, [])
        largest_table = min(max(whole.plan.entries), whole.memory_limit // SCALED.bytes_per_entry)
        while conditioning.seconds(backwards=backwards) < MAX_CONDITIONING_SECONDS:
            if conditioning.case.memory(SCALED, backwards=backwards) <= whole.memory_limit:
                return conditioning
            largest_table //= 2
            if largest_table < 2:
                break
            fixed = cutset(whole.plan.scopes, whole.factor_graph.sizes, largest_table, costs={})
            conditioning = cls(whole, fixed)
        return None

    def seconds(self, *, backwards: bool) -> float:
        """Return a rough estimate of the running time of all the cases."""
        return self.cases * self.case.seconds(backwards=backwards)

    def answer(self, answer_case: Callable[[Elimination], Answer]) -> Answer:
        """Return the answer to the whole query, given a way to answer one case."""
        sizes = self.case.factor_graph.sizes
        cutset_states = {variable: range(sizes[variable]) for variable in self.fixed}
        return over_cases(cutset_states, lambda positions: answer_case(self.case.assuming(positions)))


def over_cases(states: Mapping[int, Sequence[int]], answer_case: Callable[[dict[int, int]], Answer]) -> Answer:
    """Return the average of the posteriors for each joint state of some variables, weighted by their probabilities."""
    cases = math.prod(map(len, states.values()))
    answer: Answer = [], EvidenceProbability(-math.inf)
    with progress("conditioning") as report:
        for number, case in enumerate(product(*states.values()), 1):
            report(f"case {number:,} of {cases:,}")
            answer = _merged(answer, answer_case(dict(zip(states, case, strict=True))))
    return answer


def _merged(first: Answer, second: Answer) -> Answer:
    """Return the answer given that one of two exclusive cases holds, from the answer in each."""
    first_posteriors, first_probability = first
    second_posteriors, second_probability = second
    if first_probability.is_zero:
        return second
    if second_probability.is_zero:
        return first
    total = EvidenceProbability(float(np.logaddexp(first_probability.log, second_probability.log)))
    first_share, second_share = first_probability.over(total), second_probability.over(total)
    pairs = zip(first_posteriors, second_posteriors, strict=True)
    return [_mixture(a, first_share, b, second_share) for a, b in pairs], total


def _mixture(a: Array, a_share: Fraction, b: Array, b_share: Fraction) -> Array:
    """Return the weighted sum of two posteriors, in fractions if floats would lose a tiny probability."""
    if a.dtype == float and b.dtype == float:
        mixture: Array = a * float(a_share) + b * float(b_share)
        is_impossible = a + b == 0
        if ((mixture > _SMALLEST_SAFE_FLOAT) | is_impossible).all():
            return mixture
    return np.array([Fraction(x) * a_share + Fraction(y) * b_share for x, y in zip(a, b, strict=True)])
