"""A Boolean circuit of AND gates and negations over independent basic events, as in a fault tree.

A literal is twice the number of a node, plus 1 if it is negated, so `literal ^ 1` is its opposite. Node 0 is the
constant true, and every other is a basic event or a gate. A gate has a higher number than the gates that it reads.
"""

from collections.abc import Iterable

TRUE, FALSE = 0, 1


class Gates:
    """A circuit that grows. Constants are folded as gates are added.

    Attributes:
        inputs: For each gate, the literals whose conjunction it is.
        logs: For each literal of a basic event, the logarithm of its probability.
    """

    def __init__(self) -> None:
        self.inputs: dict[int, list[int]] = {}
        self.logs: dict[int, float] = {}
        self._nodes = 1

    def basic_event(self, log_true: float, log_false: float) -> int:
        """Return the literal of a new basic event. Both probabilities are given, since 1 - p would lose digits."""
        literal = self._new_literal()
        self.logs[literal], self.logs[literal ^ 1] = log_true, log_false
        return literal

    def all_of(self, literals: Iterable[int]) -> int:
        """Return the literal of a conjunction."""
        inputs = [literal for literal in dict.fromkeys(literals) if literal != TRUE]
        distinct = frozenset(inputs)
        if FALSE in distinct or any(literal ^ 1 in distinct for literal in inputs):
            return FALSE
        if len(inputs) <= 1:
            return inputs[0] if inputs else TRUE
        literal = self._new_literal()
        self.inputs[literal >> 1] = inputs
        return literal

    def any_of(self, literals: Iterable[int]) -> int:
        """Return the literal of a disjunction."""
        return self.all_of(literal ^ 1 for literal in literals) ^ 1

    def _new_literal(self) -> int:
        self._nodes += 1
        return 2 * (self._nodes - 1)
