"""The decision tree of a small influence diagram, with the expected utility at each node."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import NamedTuple

from bnet.errors import TooLarge
from bnet.inference.decisions.solver import solve
from bnet.inference.engine import Engine
from bnet.inference.identification import warn_if_unidentified
from bnet.inference.options import AUTO
from bnet.inference.rounding import Rounded
from bnet.model.evidence import Evidence
from bnet.model.findings import in_state
from bnet.notation import as_fractions

MAX_TREE_NODES = 400
# Some branches are merged once they are known, so more leaves are solved than are kept.
_MOST_LEAVES_SOLVED = 2 * MAX_TREE_NODES
# With more paths than this, impossible ones included, no tree is begun.
_MOST_PATHS = 100_000


class Branch(NamedTuple):
    """A state of a chance variable with its probability, or an option of a decision, which has None."""

    state: str
    probability: Fraction | None
    child: "Node"


@dataclass(frozen=True)
class Node:
    """The expected total utility given the path so far and, unless it is a leaf, the variable that comes next."""

    utility: Rounded
    variable: str = ""
    branches: Sequence[Branch] = ()

    def is_worth_as_much_as(self, other: "Node") -> bool:
        """Return whether two nodes have the same utility, but for rounding."""
        return abs(self.utility.value - other.utility.value) <= self.utility.error + other.utility.error


def decision_tree(engine: Engine, evidence: Evidence) -> Node:
    """Return the tree of the open decisions, each after the observations that matter, and then of what decides utility.

    It leaves out impossible branches, and a chance node that has one branch or only leaves of one value.
    """
    solver, model = solve(engine, evidence, exact=False), engine.model
    warn_if_unidentified(model, [model.utilities], evidence)
    problem = solver.problem
    mattering = {name for stage in solver.stages for name in (*stage.observations, stage.decision)}
    outcomes = [parent for name in model.utilities for parent in model.family(name).parents if model.states(parent)]
    in_time = [name for name in problem.known_from if name in mattering]
    names = dict.fromkeys([*in_time, *outcomes])
    order = [name for name in names if name in problem.decisions or not problem.is_fixed(name)]
    kept = leaves = 0

    def node_after(known: Evidence, depth: int) -> Node:
        nonlocal kept, leaves
        kept += 1
        if kept > MAX_TREE_NODES or leaves > _MOST_LEAVES_SOLVED:
            raise _too_large()
        if depth == len(order):
            leaves += 1
            return Node(solve(engine, known, exact=False).expected_utility)
        name = order[depth]

        def child(state: int) -> Node:
            return node_after(replace(known, findings={**known.findings, name: in_state(state)}), depth + 1)

        states = list(enumerate(model.states(name)))
        if name in problem.decisions:
            options = [Branch(option, None, child(at)) for at, option in states]
            return Node(max(each.child.utility for each in options), name, options)
        under, findings = engine.under(known, [name])
        posterior = as_fractions(under.posterior([name], findings, AUTO)[0].tolist())
        branches = [Branch(state, posterior[at], child(at)) for at, state in states if posterior[at]]
        first = branches[0].child
        if len(branches) == 1 or all(
            not each.child.branches and each.child.is_worth_as_much_as(first) for each in branches
        ):
            kept -= len(branches)
            return first
        return Node(_average(branches), name, branches)

    # Each variable of the order is a level of the recursion.
    if len(order) > MAX_TREE_NODES // 4 or math.prod(problem.shape(order)) > _MOST_PATHS:
        raise _too_large()
    return node_after(evidence, 0)


def _average(branches: Sequence[Branch]) -> Rounded:
    shares = [(branch.probability or Fraction(0), branch.child.utility) for branch in branches]
    value = sum(probability * utility.value for probability, utility in shares)
    error = sum(probability * utility.error for probability, utility in shares)
    return Rounded(Fraction(float(value)), Fraction(float(error)))


def _too_large() -> TooLarge:
    return TooLarge(
        f"a decision tree can have {MAX_TREE_NODES} nodes; draw one branch by giving evidence, or show the policy"
    )
