"""Exact inference with a binary decision diagram (Rauzy, 1993), for networks of gates such as fault trees.

A junction tree has an entry for every joint state of a separator. A diagram keeps apart only the states that can still
make a difference, and a gate needs few of those.
"""

from collections.abc import Sequence

import numpy as np

from bnet.graph.gate_reduction import Reduction
from bnet.graph.gates import TRUE
from bnet.inference.exact.conditioning import Answer
from bnet.inference.exact.diagram_budget import Budget
from bnet.inference.exact.diagram_building import build_diagram
from bnet.inference.exact.diagram_sums import log_joints
from bnet.inference.exact.gate_encoding import GateEncoding
from bnet.inference.factor_graph import FactorGraph
from bnet.inference.semirings import LOGARITHMIC, EvidenceProbability, Tensor


class DecisionDiagram:
    """A query whose diagram has been built and summed, since nothing less can tell what that takes.

    `work` counts the steps on nodes, those of any trials that failed included.
    """

    method = "decision-diagram"

    def __init__(self, factor_graph: FactorGraph, targets: Sequence[str], marginals: bool, budget: Budget) -> None:
        """Raise `OverBudget` if it takes too much."""
        variables = [factor_graph.numbers[name] for name in targets]
        groups = [[variable] for variable in variables] if marginals else [variables]
        encoding = GateEncoding(factor_graph)
        events = [_joint_states(encoding, group) for group in groups]
        reduction = Reduction(encoding.gates, encoding.evidence, [event for group in events for event in group])
        joints, basic_events = _log_joints(reduction, budget)
        in_turn = iter(reduction.events)
        self._logs = [np.array([joints[next(in_turn)] for _ in group]) for group in events]
        self._evidence_probability = EvidenceProbability(joints[reduction.evidence] + encoding.log_scale)
        self.work, self.memory = budget.steps, budget.memory

        owners = dict.fromkeys(encoding.owners[node] for node in basic_events if node in encoding.owners)
        unlisted = {*factor_graph.known, *(() if marginals else variables)}
        self._summed_out = [variable for variable in owners if variable not in unlisted]
        self._factor_graph = factor_graph

    def summed_out(self) -> list[str]:
        """Return the labels of the variables that are left to chance and summed out, from the lowest level up."""
        return [self._factor_graph.label(variable) for variable in self._summed_out]

    def answer(self) -> Answer:
        """Return the flat posteriors and the probability of the findings. It cannot underflow."""
        return [LOGARITHMIC.normalise(Tensor((0,), logs))[0] for logs in self._logs], self._evidence_probability


def _joint_states(encoding: GateEncoding, variables: Sequence[int]) -> list[int]:
    """Return the literal of each joint state of some variables, with the last changing fastest."""
    literals = [TRUE]
    for variable in variables:
        literals = [
            encoding.gates.all_of([literal, state]) for literal in literals for state in encoding.states[variable]
        ]
    return literals


def _log_joints(reduction: Reduction, budget: Budget) -> tuple[dict[int, float], list[int]]:
    """Return the log-probability of the evidence with each event, by its literal, and the basic events in order."""
    # An event within a module gets its answer from the module's.
    wanted = dict.fromkeys(event & ~1 for event in reduction.events)
    needed = []
    for module in reduction.modules:
        parts = [part & ~1 for part in (module.first, module.second) if part & ~1 in wanted]
        for part in parts:
            del wanted[part]
        if parts:
            wanted[module.whole] = None
            needed.append(module)

    roots = [reduction.evidence, *wanted]
    diagram = build_diagram(reduction.inputs, roots, budget)
    joints = {}
    for root, (with_it, without) in zip(roots, log_joints(diagram, reduction.logs, budget).tolist(), strict=True):
        joints[root], joints[root ^ 1] = with_it, without

    logs = reduction.logs
    for whole, first, second in reversed(needed):
        # The evidence depends on the parts only through the whole.
        if_false = joints[whole ^ 1] - logs[whole ^ 1]
        for part, other in (first, second), (second, first):
            joints[part] = float(np.logaddexp(joints[whole], if_false + logs[part] + logs[other ^ 1]))
            joints[part ^ 1] = if_false + logs[part ^ 1]
    return joints, reduction.parts(diagram.basic_events[::-1])
