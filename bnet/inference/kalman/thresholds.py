"""The posteriors of a variable such as `let Flood = Level > 1200`, from those of its one real parent."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from bnet.arrays import Array
from bnet.cpds.real_definitions import ThresholdCPD
from bnet.expressions.affine import NotLinear, affine
from bnet.inference.hybrid.thresholds import Regions
from bnet.inference.temporal.state_space import StepFamily


class Threshold(NamedTuple):
    """A discrete variable whose state changes only where its `parent`, at the same step, passes one of some `cuts`."""

    cpd: ThresholdCPD
    parent: str
    cuts: Array

    def posteriors(self, means: Array, deviations: Array) -> Array:
        """Return the probability of each state, as (steps, states), from the parent's normal at each step."""
        regions = Regions(self.parent, self.cuts)
        lows, highs = regions.bounds
        margin = 1 + abs(self.cuts).max(initial=0)
        lows[0], highs[-1] = -2 * margin, 2 * margin
        in_state = np.exp(self.cpd.log_probabilities([lows / 2 + highs / 2], regions.size))
        probabilities = np.exp(regions.log_probabilities(means, deviations)) @ in_state
        return np.asarray(probabilities / probabilities.sum(axis=1, keepdims=True))


def as_threshold(families: Sequence[StepFamily]) -> Threshold | None:
    """Return a variable with these families at its early steps as a threshold, if it is one."""
    cpd, parents = families[-1]
    is_plain = all(family.cpd is cpd for family in families) and len(parents) == 1 and parents[0][1] == 0
    if not (is_plain and isinstance(cpd, ThresholdCPD)):
        return None
    cuts = set()
    for comparison in cpd.comparisons.values():
        try:
            left, right = affine(comparison.left, {}, 1), affine(comparison.right, {}, 1)
        except NotLinear:
            return None
        if slope := float(np.sum([*left.coefficients.values()]) - np.sum([*right.coefficients.values()])):
            cuts.add((right.constant - left.constant).item() / slope)
    return Threshold(cpd, parents[0][0], np.array(sorted(cuts))) if cuts else None
