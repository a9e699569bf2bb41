"""What a diagram calls a variable that `let` defines: "AND gate", "XOR", "3 of 5", "sum" and so on.

A name is given only if the variable is just that function of all the nodes that are drawn into it.
"""

from collections import Counter
from collections.abc import Sequence
from fractions import Fraction

from bnet.expressions.evaluation import holds
from bnet.expressions.tree import (
    And,
    Arithmetic,
    Comparison,
    Constant,
    Event,
    Expression,
    Function,
    Indicator,
    InStates,
    Or,
    ValueOf,
    Xor,
)
from bnet.model.dag import Family, Model

_NAMES: dict[type, str] = {And: "AND gate", Or: "OR gate", Xor: "XOR"}


def gate_text(model: Model, family: Family) -> str:
    """Return the name of the function that a family's `let` is, or else "gate" or, for a number, "formula"."""
    expression = family.distribution.definition
    assert expression is not None
    name = "" if _has_part_of_a_plate(model, family) else _Gate(model, family).name(expression)
    return name or ("gate" if isinstance(expression, Event) else "formula")


def _has_part_of_a_plate(model: Model, family: Family) -> bool:
    """An arrow from a plate stands for the member at the running index, or else for all its members."""
    fixed = Counter(model.declared_name(parent) for parent, lag in family.lagged_parents if lag is None)
    plates = [model.declaration(name) for name in fixed]
    return any(plate.index and fixed[plate.name] < plate.index.size for plate in plates)


class _Gate:
    """The expression of one `let`, with its parents by the names that they have in it."""

    def __init__(self, model: Model, family: Family) -> None:
        assert family.distribution.definition is not None
        self._model = model
        self._parents = dict(zip(family.distribution.definition.variables, family.parents, strict=True))

    def name(self, node: Expression) -> str:
        match node:
            case And() | Or() | Xor() if self._are_the_parents(_flattened(node), may_repeat=not isinstance(node, Xor)):
                return _NAMES[type(node)]
            case InStates():
                return self._name_of_test(node)
            case Comparison(right=Constant()) if self._is_count(node.left):
                return _vote_text(_counts_that_satisfy(node, len(self._parents)), len(self._parents))
            case Comparison(left=Constant()) if self._is_count(node.right):
                return _vote_text(_counts_that_satisfy(node, len(self._parents)), len(self._parents))
            case Function() | Arithmetic() if self._is_count(node):
                return "count"
            case Function(name="min" | "max") if self._are_the_parents(node.arguments, may_repeat=True):
                return node.name
            case _:
                return "sum" if self._are_the_parents(_addends(node)) else ""

    def _name_of_test(self, test: InStates) -> str:
        """Name a threshold on a parent that is a count."""
        parent = self._model.declaration(self._parents[test.variable])
        family = self._model.families.get(parent.name)
        if family is None or (count := family.distribution.definition) is None:
            return ""
        if not _Gate(self._model, family)._is_count(count):
            return ""
        return _vote_text(sorted(test.states), len(family.parents))

    def _is_count(self, node: Expression) -> bool:
        are_boolean = all(self._true_position(name) is not None for name in self._parents)
        return are_boolean and self._are_the_parents(_addends(node))

    def _are_the_parents(self, operands: Sequence[Expression], *, may_repeat: bool = False) -> bool:
        """Return whether each operand is simply the value of a parent, and no parent is left out."""
        leaves = [operand.event if isinstance(operand, Indicator) else operand for operand in operands]
        names = [
            leaf.variable
            for leaf in leaves
            if isinstance(leaf, ValueOf)
            or (isinstance(leaf, InStates) and leaf.states == {self._true_position(leaf.variable)})
        ]
        is_each_once = len(names) == len(self._parents)
        return len(names) == len(leaves) > 0 and set(names) == set(self._parents) and (may_repeat or is_each_once)

    def _true_position(self, name: str) -> int | None:
        return self._model.declaration(self._parents[name]).true_position


def _flattened(gate: And | Or | Xor) -> list[Expression]:
    """Return the operands of a gate, with those of any gate of the same kind among them."""
    operands: list[Expression] = []
    for operand in gate.operands:
        is_same_kind = isinstance(operand, And | Or | Xor) and type(operand) is type(gate)
        operands += _flattened(operand) if is_same_kind else [operand]  # type: ignore[arg-type]
    return operands


def _addends(node: Expression) -> Sequence[Expression]:
    """Return the terms of a sum, or nothing if the node is no sum."""
    is_function = isinstance(node, Function) and node.name in ("count", "sum")
    is_addition = isinstance(node, Arithmetic) and all(symbol == "+" for symbol, _ in node.operations)
    return node.children if is_function or is_addition else ()


def _counts_that_satisfy(comparison: Comparison, size: int) -> list[int]:
    """Return the counts for which a comparison of a count with a constant holds."""

    def holds_for(count: int) -> bool:
        left, right = (
            side if isinstance(side, Constant) else Constant(Fraction(count)) for side in comparison.children
        )
        return holds(Comparison(left, comparison.relation, right), {})

    return list(filter(holds_for, range(size + 1)))


def _vote_text(counts: Sequence[int], size: int) -> str:
    """Name the gate that is true for these counts of its inputs. As in fault trees, "3 of 5" means 3 or more."""
    if not 0 < len(counts) <= size or counts[-1] - counts[0] >= len(counts):
        return ""
    if counts[-1] == size:
        return f"{counts[0]:,} of {size:,}"
    if len(counts) == 1:
        return f"exactly {counts[0]:,} of {size:,}"
    return f"at most {counts[-1]:,} of {size:,}" if counts[0] == 0 else ""
