"""Shrinks a circuit of gates for a decision diagram, by coalescing gates and joining basic events into modules."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from bnet.graph.gates import Gates

# The evidence is the input of a gate with this number, so that no module hides it.
_EVIDENCE = -1


class Module(NamedTuple):
    """The literal of a basic event that stands for the conjunction of two others, which occur only together."""

    whole: int
    first: int
    second: int


class Reduction:
    """The part of a circuit that the evidence and some events need, with fewer gates and basic events.

    Attributes:
        inputs: For each gate, the literals whose conjunction it is. A gate comes after those that it reads.
        logs: For each literal of a basic event or of a module, the logarithm of its probability.
        modules: The modules, each after its parts.
        evidence: The literal of the evidence.
        events: The literal of each event, which may be a part of a module.
    """

    def __init__(self, gates: Gates, evidence: int, events: Sequence[int]) -> None:
        self._gates = gates
        self.logs = gates.logs
        self.modules: list[Module] = []
        coalesced = _coalesced(gates.inputs, [evidence, *events])
        self._inputs = {gate: dict.fromkeys(literals) for gate, literals in coalesced.items()}
        self._inputs[_EVIDENCE] = {evidence: None}
        self._readers: defaultdict[int, set[int]] = defaultdict(set)
        for gate, literals in self._inputs.items():
            for literal in literals:
                self._readers[literal].add(gate)

        replaced = {}
        for gate in coalesced:
            self._form_modules(gate)
            if len(self._inputs[gate]) == 1:
                (only,) = self._inputs.pop(gate)
                self._readers[only].remove(gate)
                for negated in 0, 1:
                    replaced[2 * gate + negated] = only ^ negated
                    self._replace(2 * gate + negated, only ^ negated)
        (self.evidence,) = self._inputs.pop(_EVIDENCE)
        self.events = [replaced.get(event, event) for event in events]
        self.inputs = {gate: list(literals) for gate, literals in self._inputs.items()}

    def parts(self, basic_events: Sequence[int]) -> list[int]:
        """Return the nodes of some basic events, with the original ones in the place of each module."""
        modules = {module.whole >> 1: module for module in self.modules}
        parts, waiting = [], list(reversed(basic_events))
        while waiting:
            node = waiting.pop()
            if node in modules:
                waiting += [modules[node].second >> 1, modules[node].first >> 1]
            else:
                parts.append(node)
        return parts

    def _form_modules(self, gate: int) -> None:
        """Join the basic events of a gate that the same gates read, and that none reads negated."""
        by_readers: dict[frozenset[int], int] = {}
        for literal in list(self._inputs[gate]):
            if literal in self.logs and not self._readers[literal ^ 1]:
                readers = frozenset(self._readers[literal])
                by_readers[readers] = self._module(by_readers[readers], literal) if readers in by_readers else literal

    def _module(self, first: int, second: int) -> int:
        logs = self.logs
        log_false = float(np.logaddexp(logs[first ^ 1], logs[first] + logs[second ^ 1]))
        whole = self._gates.basic_event(logs[first] + logs[second], log_false)
        self.modules.append(Module(whole, first, second))
        self._replace(first, whole)
        self._replace(second, whole)
        return whole

    def _replace(self, old: int, new: int) -> None:
        for reader in self._readers.pop(old, ()):
            del self._inputs[reader][old]
            self._inputs[reader][new] = None
            self._readers[new].add(reader)


def _coalesced(inputs: Mapping[int, list[int]], roots: Iterable[int]) -> dict[int, list[int]]:
    """Return the gates that the roots need. One that a single gate reads, and not negated, becomes a part of that."""
    needed: set[int] = {root >> 1 for root in roots}
    uses = Counter(needed)
    for gate in sorted(inputs, reverse=True):
        if gate in uses:
            uses.update(literal >> 1 for literal in inputs[gate])

    coalesced: dict[int, list[int]] = {}
    for gate in sorted(inputs, reverse=True):
        if gate not in needed:
            continue
        coalesced[gate], waiting = [], inputs[gate][::-1]
        while waiting:
            literal = waiting.pop()
            node = literal >> 1
            if node in inputs and uses[node] == 1 and not literal & 1:
                waiting += inputs[node][::-1]
            else:
                coalesced[gate].append(literal)
                needed.add(node)
    return dict(reversed(coalesced.items()))
