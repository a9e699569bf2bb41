"""Planning a junction tree query that would take long, or would not fit in memory.

The network is simplified for the evidence. Marginals are split into groups if that pays, since each group needs only
its own ancestors. Each tree is then annealed, and a cutset is held fixed if it still needs too much memory.

Every choice rests on estimates of time, and none on a clock, so a first plan always leads to the same better one.
"""

import math
from collections.abc import Sequence
from functools import partial

import networkx as nx
import numpy as np

from bnet.arrays import Array
from bnet.inference.exact.junction_tree import JunctionTree
from bnet.inference.exact.simplification import Simplification
from bnet.inference.exact.sliced_tree import SlicedTree
from bnet.inference.exact.tree_search import FEWEST_SWEEPS, annealed, seconds_to_anneal
from bnet.inference.limits import MAX_WORK
from bnet.inference.semirings import EvidenceProbability
from bnet.kernels.threads import in_threads
from bnet.progress import progress, waiting

_MOST_ROUNDS_OF_SIMPLIFYING = 8
# Each kind of search may take this share of the time that the best plan so far would, but no longer than the limit.
_SEARCH_SHARE = 0.5
_MOST_SECONDS_SEARCHING, _SECONDS_OF_A_SHORT_SEARCH = 40, 2
# One unlucky round does not end the search: it hopes for so many more, each of which at least halves the work.
_HOPED_ROUNDS, _LEAST_HOPED_GAIN = 4, 2
# A tree that would take this long after some annealing will not come within the limit on work after more.
_HOPELESS_SECONDS = 1e6
# The marginals of the evidence's ancestors cost about this much more than its probability, so splitting gains nothing.
_LEAST_RATIO_TO_SPLIT = 6


class MarginalGroups:
    """Marginals in several groups, each with a tree of its own."""

    method = "junction-tree"

    def __init__(self, targets: Sequence[str], trees: Sequence[JunctionTree | SlicedTree]) -> None:
        self.targets, self.trees = targets, trees
        self.work = sum(tree.work for tree in trees)
        self.memory = max(tree.memory for tree in trees)

    def summed_out(self) -> list[str]:
        """Return the labels of the variables that are summed out, in the order of the first tree that has each."""
        return list(dict.fromkeys(label for tree in self.trees for label in tree.summed_out()))

    def answer(self) -> tuple[list[Array], EvidenceProbability]:
        """Return the marginals and the probability of the evidence. Raise `Underflow` if floats lose a number."""
        marginals: dict[str, Array] = {}
        with progress("marginals") as report:
            for tree in self.trees:
                report(f"{len(marginals):,} of {len(self.targets):,}")
                posteriors, evidence_probability = tree.answer()
                if evidence_probability.is_zero:
                    return [], evidence_probability
                marginals.update(zip(tree.targets, posteriors, strict=True))
        return [marginals[name] for name in self.targets], evidence_probability


CompiledPlan = JunctionTree | SlicedTree | MarginalGroups


def best_plan(first: JunctionTree, memory_limit: int) -> CompiledPlan | None:
    """Return the quickest way found to answer the query of a first plan, or None if none is within the limits."""
    with waiting("planning"):
        whole = _simplified(first)
        trees = _Splitting(whole).best_trees() if len(whole.outputs.marginals) > 1 else [whole]
        search = partial(_searched, most_seconds=_MOST_SECONDS_SEARCHING / len(trees))
        plans = []
        for tree in in_threads(search, trees):
            plan = _within_limits(tree, memory_limit)
            if plan is None:
                return None
            plans.append(plan)
    best = plans[0] if len(trees) == 1 else MarginalGroups(first.targets, plans)
    return best if best.work <= MAX_WORK else None


def after_short_search(first: JunctionTree, quick_enough: float) -> JunctionTree:
    """Return the tree of a query after a second or two of annealing, which give most of what it can gain.

    It stops sooner if the tree's seconds are `quick_enough`.
    """
    return _searched(_simplified(first), _SECONDS_OF_A_SHORT_SEARCH, quick_enough)


def _simplified(tree: JunctionTree) -> JunctionTree:
    """Return the same query on a simplified network, which may let the zeros rule out still more states."""
    network = tree.network
    simplification = Simplification(network.factors(), network.factor_graph.sizes, tree.known)
    simplified = tree
    for _ in range(_MOST_ROUNDS_OF_SIMPLIFYING):
        if simplified.is_quick or not simplification.rewrite(simplified.plan.inputs.tolist(), simplified.restricted()):
            break
        network = network.with_factors(simplification.factors)
        simplified = JunctionTree(network, simplification.known, tree.targets, tree.are_marginals)
    return simplified


def _searched(tree: JunctionTree, most_seconds: float, quick_enough: float = 0) -> JunctionTree:
    """Return the best tree from ever longer rounds of annealing, which go on for as long as they promise to pay."""
    sweeps, spent = FEWEST_SWEEPS, 0.0
    while tree.is_scheduled and tree.seconds > quick_enough:
        spent += seconds_to_anneal(tree, sweeps)
        if spent > min(_SEARCH_SHARE * tree.seconds, most_seconds):
            break
        before, tree = tree, annealed(tree, sweeps)
        # Gains shrink from round to round, so give up if a few more like the last would not do.
        hoped_gain = max(before.seconds / tree.seconds, _LEAST_HOPED_GAIN) ** _HOPED_ROUNDS
        if tree.work / hoped_gain > MAX_WORK:
            break
        sweeps *= 3
    return tree


def _within_limits(tree: JunctionTree, memory_limit: int) -> JunctionTree | SlicedTree | None:
    if not tree.is_scheduled or tree.work > MAX_WORK:
        return None
    return tree if tree.memory <= memory_limit else SlicedTree.within_limits(tree, memory_limit)


class _Splitting:
    """The search for groups of marginals, by halving the list of targets, with branch and bound on the total time."""

    def __init__(self, whole: JunctionTree) -> None:
        # The estimated seconds of each piece of planning, in whatever order the threads end.
        self._spent: list[float] = []
        self._whole = self._roughly_annealed(whole)
        self._evidence_alone = self._tree_for([])
        self._most_seconds = min(_SEARCH_SHARE * self._whole.seconds, _MOST_SECONDS_SEARCHING)

    def best_trees(self) -> list[JunctionTree]:
        """Return a tree for each group, which is only the whole query's if no split is quicker."""
        if not self._may_split(self._whole):
            return [self._whole]
        bound = min(self._whole.seconds, _HOPELESS_SECONDS)
        return self._halves(_ancestors_first(self._whole), bound) or [self._whole]

    def _best(self, tree: JunctionTree, bound: float) -> list[JunctionTree] | None:
        """Return the quickest trees found for a tree's targets, or None if they take longer than `bound` seconds."""
        if self._may_split(tree) and (halves := self._halves(tree.targets, min(bound, tree.seconds))):
            return halves
        return [tree] if tree.seconds < bound else None

    def _halves(self, targets: Sequence[str], bound: float) -> list[JunctionTree] | None:
        """Return the best trees for each half of the targets, or None if they take longer than `bound` seconds."""
        if math.fsum(self._spent) > self._most_seconds:
            return None
        middle = len(targets) // 2
        halves = in_threads(self._tree_for, [targets[:middle], targets[middle:]])
        trees: list[JunctionTree] = []
        # The slower half is the likelier to break the bound.
        for half in sorted(halves, key=lambda tree: tree.seconds, reverse=True):
            best = self._best(half, bound - math.fsum(tree.seconds for tree in trees))
            if best is None:
                return None
            trees += best
        return trees

    def _may_split(self, tree: JunctionTree) -> bool:
        is_dear = not tree.is_quick and tree.seconds > _LEAST_RATIO_TO_SPLIT * self._evidence_alone.seconds
        return is_dear and len(tree.targets) > 1

    def _tree_for(self, targets: Sequence[str]) -> JunctionTree:
        tree = JunctionTree(self._whole.network, self._whole.known, targets, marginals=True)
        self._spent.append(tree.seconds_to_plan)
        return self._roughly_annealed(tree)

    def _roughly_annealed(self, tree: JunctionTree) -> JunctionTree:
        """Return a tree after one round of annealing if it is slow, since min-fill alone is a poor guide there."""
        seconds = seconds_to_anneal(tree, FEWEST_SWEEPS)
        if not tree.is_scheduled or seconds > _SEARCH_SHARE * tree.seconds:
            return tree
        self._spent.append(seconds)
        return annealed(tree, FEWEST_SWEEPS)


def _ancestors_first(tree: JunctionTree) -> list[str]:
    """Return a query's targets depth first from the evidence and the leaves, so that neighbours share ancestors."""
    variables = tree.outputs.marginals.tolist()
    to_parents: nx.DiGraph[int] = nx.DiGraph()
    to_parents.add_nodes_from([*tree.known, *np.sort(variables)[::-1].tolist()])
    for child, factor in enumerate(tree.network.factors()[: len(tree.network.scopes.sizes)]):
        to_parents.add_edges_from((child, parent) for parent in factor.scope if parent != child)
    names = dict(zip(variables, tree.targets, strict=True))
    return [names[variable] for variable in nx.dfs_postorder_nodes(to_parents) if variable in names]
