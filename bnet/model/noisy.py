"""Noisy-MAX, and noisy-OR as its two-state case."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from itertools import accumulate

import numpy as np

from bnet.model.tables import AddVariable, CategoricalRows, TabularCPD


@dataclass(frozen=True, eq=False)
class NoisyMaxCPD:
    """The leak and each parent push the variable to some state, independently. The strongest push wins."""

    weakest_first: tuple[int, ...]
    leak: TabularCPD
    links: tuple[TabularCPD, ...]

    def row(self, parent_states: Sequence[int]) -> Sequence[Fraction]:
        pushes = [link.row([state]) for link, state in zip(self.links, parent_states, strict=True)]
        at_most = [Fraction(1)] * len(self.weakest_first)
        for push in [self.leak.row([]), *pushes]:
            reach = accumulate(push[state] for state in self.weakest_first)
            at_most = [product * factor for product, factor in zip(at_most, reach, strict=True)]
        exactly = [high - low for high, low in zip(at_most, [Fraction(0), *at_most], strict=False)]
        return [exactly[strength] for strength in np.argsort(self.weakest_first)]

    @cached_property
    def table(self) -> TabularCPD:
        """The full table, in floats. It has no differences, which would lose small probabilities."""
        order = list(self.weakest_first)
        rows = self.leak.rows.floats[self.leak.row_of][:, order]
        for link in self.links:
            old, push = rows[:, None], link.rows.floats[link.row_of][:, order]
            weaker = np.pad(rows.cumsum(axis=1)[:, :-1], [(0, 0), (1, 0)])[:, None]
            rows = (old * push.cumsum(axis=1) + weaker * push).reshape(-1, len(order))
        sizes = tuple(link.sizes[0] for link in self.links)
        return TabularCPD(sizes, np.arange(len(rows)), CategoricalRows(rows[:, np.argsort(order)]))

    @property
    def entries(self) -> int:
        """Of the full table."""
        return math.prod(link.sizes[0] for link in self.links) * len(self.weakest_first)

    def expand(self, parents: Sequence[int], add: AddVariable) -> int:
        """A running maximum over the pushes, so that the cost is linear in the number of parents."""
        strength = np.argsort(self.weakest_first)
        stronger = np.array(self.weakest_first)[np.maximum.outer(strength, strength)]
        maximum = TabularCPD.function(stronger, len(strength))
        so_far = add(self.leak, [])
        for link, parent in zip(self.links, parents, strict=True):
            so_far = add(maximum, [so_far, add(link, [parent])])
        return so_far
