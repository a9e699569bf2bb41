"""Cutset conditioning on a junction tree, which tensor networks call slicing."""

import math

import numpy as np

from bnet.inference.exact.conditioning import Answer, over_cases
from bnet.inference.exact.junction_tree import JunctionTree
from bnet.inference.exact.tree_search import FEWEST_SWEEPS, annealed, seconds_to_anneal
from bnet.inference.limits import MAX_CONDITIONING_SECONDS
from bnet.kernels.tables import END_AXIS, ENTRIES, FIRST_AXIS
from bnet.notation import listing

# After each variable is fixed, the tree is annealed for about this share of the time that all the cases would take.
_SEARCH_SHARE = 0.05
_SECONDS_TO_MERGE_POSTERIOR = 1e-5


class SlicedTree:
    """A junction tree that runs once for each joint state of a cutset.

    Args:
        case: The tree with the cutset fixed. Its plan does not depend on the states.
        cutset: The possible states of each variable that is fixed.
    """

    def __init__(self, case: JunctionTree, cutset: dict[int, list[int]]) -> None:
        self.case, self.cutset, self.targets = case, cutset, case.targets
        self.cases = math.prod(map(len, cutset.values()))
        self.work = self.cases * case.work
        self.memory = case.memory

    @classmethod
    def within_limits(cls, whole: JunctionTree, memory_limit: int) -> "SlicedTree | None":
        """Return a slicing that fits in memory, or None if its cases would take too long."""
        if whole.fixed_memory > memory_limit / 2:
            # The cases would be tiny and countless. NumPy, which needs no such arrays, does better.
            return None
        sliced = cls(whole, {})
        while sliced.seconds < MAX_CONDITIONING_SECONDS:
            if sliced.memory <= memory_limit:
                return sliced
            variable = _in_most_entries(sliced.case)
            if variable is None:
                return None
            states = sliced.case.possible_states(variable).tolist()
            sliced = cls(sliced.case.assuming({variable: states[0]}), sliced.cutset | {variable: states})
            rounds = _SEARCH_SHARE * sliced.seconds / seconds_to_anneal(sliced.case, FEWEST_SWEEPS)
            if rounds >= 1:
                sliced = cls(annealed(sliced.case, int(rounds * FEWEST_SWEEPS)), sliced.cutset)
        return None

    @property
    def method(self) -> str:
        """Its name, as a plan shows it."""
        labels = map(self.case.network.factor_graph.label, self.cutset)
        return f"{self.case.method}, for each of {self.cases:,} cases of {listing(labels)}"

    @property
    def seconds(self) -> float:
        """A rough estimate of the running time."""
        to_merge = len(self.case.outputs.slices) * _SECONDS_TO_MERGE_POSTERIOR
        return self.cases * (self.case.seconds + self.case.seconds_to_plan + to_merge)

    def summed_out(self) -> list[str]:
        """Return the labels of the variables that each case sums out, in order."""
        return self.case.summed_out()

    def answer(self) -> Answer:
        """Return the posteriors and the probability of the evidence. Raise `Underflow` if floats lose a number."""
        return over_cases(self.cutset, self._answer_case)

    def _answer_case(self, states: dict[int, int]) -> Answer:
        # The zeros often rule out most of a case, but only the plan without them is known to fit.
        narrowed = self.case.assuming(states, narrowing=True)
        return (narrowed if narrowed.memory <= self.memory else self.case.assuming(states)).answer()


def _in_most_entries(tree: JunctionTree) -> int | None:
    """Return the variable that is summed out and whose tables have the most entries, or None if none is summed out."""
    nodes, order = tree.plan.nodes, tree.plan.order
    widths = nodes[:, END_AXIS] - nodes[:, FIRST_AXIS]
    ranks = tree.plan.schedule.ranks[: widths.sum()]
    entries = np.bincount(ranks, weights=np.repeat(nodes[:, ENTRIES], widths), minlength=len(order))
    entries[np.isin(order, tree.outputs.joint)] = 0
    return int(order[entries.argmax()]) if entries.any() else None
