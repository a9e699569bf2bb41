"""The search for a better contraction tree than min-fill gives, in rounds of simulated annealing."""

from functools import partial

import numpy as np

from bnet.arrays import Array
from bnet.inference.exact.junction_tree import JunctionTree
from bnet.kernels import annealing
from bnet.kernels.annealing import Tree
from bnet.kernels.scheduling import Plan
from bnet.kernels.scopes import MAX_AXES
from bnet.kernels.tables import END_AXIS, ENTRIES, FIRST_AXIS, LEFT, PRODUCTS, PRODUCTS_PER_ENTRY, RIGHT
from bnet.kernels.threads import in_threads, short_runs

# A round of fewer sweeps hardly improves a tree.
FEWEST_SWEEPS = 100
# At a temperature of 1, a rotation that doubles the cost of its steps is accepted half the time.
_HOTTEST, _COLDEST = 0.8, 0.08
# This many runs start from the same tree, however many threads there are, so that the result does not depend on them.
_RUNS = 2
# About half the nodes are inner ones, at which a rotation is tried.
_SECONDS_PER_NODE_AND_SWEEP = 4e-8
_PRODUCTS_PER_ROTATION = 256
# What Python spends on a node, to take a tree out of a plan and to put it back.
_SECONDS_PER_NODE = 3e-6


def seconds_to_anneal(tree: JunctionTree, sweeps: int) -> float:
    """Return about how long `annealed` takes in one thread."""
    return len(tree.plan.nodes) * (_RUNS * sweeps * _SECONDS_PER_NODE_AND_SWEEP + _SECONDS_PER_NODE)


def annealed(tree: JunctionTree, sweeps: int) -> JunctionTree:
    """Return the same query on the best tree that annealing finds in so many sweeps, which may be the given one."""
    if len(tree.pairs) < 2:
        return tree
    best = min(in_threads(partial(_run, tree.plan, sweeps), range(_RUNS)), key=_cost)
    first_inner = len(tree.plan.inputs) + 1
    pairs, ranks = _in_running_order(best, first_inner)
    candidate = tree.on_tree(tree.plan.order[ranks], pairs, int(best.widths.max()))
    return candidate if candidate.seconds < tree.seconds else tree


def _run(plan: Plan, sweeps: int, run: int) -> Tree:
    """Return the tree of a plan after one run of annealing."""
    tree, first_inner = _tree_of(plan), len(plan.inputs) + 1
    inner_nodes = len(plan.nodes) - first_inner
    temperatures = np.geomspace(_HOTTEST, _COLDEST, sweeps)
    rng = np.random.default_rng([sweeps, run])
    for some in short_runs(sweeps, inner_nodes * _PRODUCTS_PER_ROTATION):
        uniforms = rng.random((len(temperatures[some]), inner_nodes))
        scratch = np.zeros((annealing.SCRATCH_ROWS, len(tree.sizes) + MAX_AXES), np.int64)
        annealing.anneal(tree, first_inner, temperatures[some], uniforms, scratch)
    return tree


def _tree_of(plan: Plan) -> Tree:
    """Return a copy of a plan's contraction tree, whose variables are the plan's ranks."""
    nodes = plan.nodes
    widths = nodes[:, END_AXIS] - nodes[:, FIRST_AXIS]
    scopes = np.zeros((len(nodes), MAX_AXES), np.uint32)
    # The nodes' axes lie one after another.
    scopes[np.arange(MAX_AXES) < widths[:, np.newaxis]] = plan.schedule.ranks[: widths.sum()]
    products = nodes[:, PRODUCTS].astype(float)
    products[: len(plan.inputs) + 1] = 0
    sizes = plan.schedule.domains.counts.astype(float)
    return Tree(nodes.take([LEFT, RIGHT], axis=1), scopes, widths, nodes[:, ENTRIES].astype(float), products, sizes)


def _cost(tree: Tree) -> float:
    return float(tree.products.sum() + PRODUCTS_PER_ENTRY * tree.entries.sum())


def _in_running_order(tree: Tree, first_inner: int) -> tuple[Array, list[int]]:
    """Return the inner nodes' operands, renumbered depth first, and the variables in the order that they are summed.

    Those of the root, which are never summed, come last.
    """
    operands = tree.operands.tolist()
    root = len(operands) - 1
    top_down, waiting = [], [root]
    while waiting:
        node = waiting.pop()
        top_down.append(node)
        waiting += [operand for operand in operands[node] if operand >= first_inner]
    running = top_down[::-1]

    numbers = np.arange(len(operands))
    numbers[running] = np.arange(first_inner, len(operands))
    scopes = [scope[:width].tolist() for scope, width in zip(tree.scopes, tree.widths, strict=True)]
    # From the top down, a variable first appears where it is summed.
    from_last = dict.fromkeys(scopes[root])
    for node in top_down:
        left, right = operands[node]
        from_last.update(dict.fromkeys(scopes[left] + scopes[right]))
    return numbers[tree.operands[running]], list(reversed(from_last))
