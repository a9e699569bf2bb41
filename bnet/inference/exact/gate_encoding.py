"""Writes a factor graph as Boolean gates over independent basic events.

Each state of a variable becomes a literal. A row of a CPT that leaves the state to chance gets basic events of its own,
which pick the state wherever the parents select that row.
"""

import math
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from bnet.arrays import Array
from bnet.cpds.base import TabularCPD
from bnet.graph.gates import FALSE, TRUE, Gates
from bnet.inference.factor_graph import FactorGraph
from bnet.inference.factors import Factor


class GateEncoding:
    """The circuit of a factor graph.

    Attributes:
        gates: The circuit.
        states: For each variable, the literal of each of its states, which is right wherever the evidence holds.
        evidence: The literal of all the findings together.
        log_scale: The probability of the findings is that of `evidence` times the exponential of this.
        owners: For the node of each basic event, the variable that it helps to decide. A likelihood's have none.
    """

    def __init__(self, factor_graph: FactorGraph) -> None:
        self.gates = Gates()
        self.states: list[list[int]] = []
        self.log_scale = 0.0
        self.owners: dict[int, int] = {}
        findings = []
        for variable, table in enumerate(factor_graph.tables):
            states = self._states(variable, table, factor_graph.parents[variable])
            if (known := factor_graph.known.get(variable)) is not None:
                findings.append(states[known])
                states = [TRUE if state == known else FALSE for state in range(table.size)]
            self.states.append(states)
        findings += map(self._likelihood, factor_graph.likelihoods)
        self.evidence = self.gates.all_of(findings)

    def _states(self, variable: int, table: TabularCPD, parents: Sequence[int]) -> list[int]:
        """Return the literal of each state of a variable, from those of its parents."""
        row_of, logs = table.row_of.tolist(), table.rows.logs
        rows = {row: self._draw(logs[row], variable) for row in dict.fromkeys(row_of)}

        def literal_of(state: int) -> int:
            return self._select(parents, [rows[row][state] for row in row_of])

        if table.size == 2:
            first = literal_of(0)
            return [first, first ^ 1]
        return [literal_of(state) for state in range(table.size)]

    def _draw(self, logs: Array, variable: int) -> list[int]:
        """Return a literal for each state of a row. Each basic event picks a state if those before it have not."""
        literals = [FALSE] * len(logs)
        *possible, last = np.flatnonzero(logs > -math.inf).tolist()
        from_here_on = np.logaddexp.accumulate(logs[::-1])[::-1].tolist()
        is_open = TRUE
        for state in possible:
            rest = from_here_on[state]
            picks = self.gates.basic_event(float(logs[state]) - rest, from_here_on[state + 1] - rest)
            self.owners[picks >> 1] = variable
            literals[state] = self.gates.all_of([is_open, picks])
            is_open = self.gates.all_of([is_open, picks ^ 1])
        literals[last] = is_open
        return literals

    def _likelihood(self, factor: Factor) -> int:
        """Return a literal whose probability, given a factor's variables, is in proportion to its likelihood."""
        logs = factor.values.ravel().tolist()
        largest = max(logs)
        literals = {largest: TRUE, -math.inf: FALSE}
        for log in logs:
            if log not in literals:
                literals[log] = self.gates.basic_event(log - largest, math.log(-math.expm1(log - largest)))
        self.log_scale += largest
        return self._select(factor.scope, [literals[log] for log in logs])

    def _select(self, variables: Sequence[int], literals: list[int]) -> int:
        """Return the literal that equals the one of `literals` at the variables' configuration, last fastest."""
        for variable in reversed(variables):
            states = self.states[variable]
            starts = range(0, len(literals), len(states))
            literals = [self._switch(states, literals[start : start + len(states)]) for start in starts]
        return literals[0]

    def _switch(self, states: Sequence[int], branches: Sequence[int]) -> int:
        """Return the literal that equals the branch of whichever state holds."""
        gates = self.gates
        states_of = defaultdict(list)
        for state, branch in zip(states, branches, strict=True):
            states_of[branch].append(state)
        if len(states_of) == 1:
            return branches[0]
        if len(states_of) == 2 and TRUE in states_of:
            # This keeps a disjunction a single gate.
            return gates.any_of([*states_of.pop(TRUE), *states_of])
        states_of.pop(FALSE, None)
        return gates.any_of(gates.all_of([gates.any_of(some), branch]) for branch, some in states_of.items())
