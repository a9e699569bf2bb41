"""Orders of the nodes of a circuit of gates, for a decision diagram. Each comes from a depth-first search."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence

# For a node, a key by which it is sorted among the inputs of a gate.
_Priority = Callable[[int], tuple[float, ...]]


def depth_first_orders(inputs: Mapping[int, list[int]], roots: Sequence[int]) -> Iterator[list[int]]:
    """Yield several orders of the nodes below some literals, the one that is most often best first.

    The size of a diagram can differ a hundredfold among them. A gate always comes after its inputs.
    """
    readers = Counter(literal >> 1 for literals in inputs.values() for literal in literals)
    # The leaves that a gate would have if the circuit were a tree.
    leaves: dict[int, float] = {}
    for gate, literals in inputs.items():
        leaves[gate] = sum(leaves.get(literal >> 1, 1.0) for literal in literals)

    priorities: list[_Priority] = [
        lambda node: (-readers[node], -leaves.get(node, 1)),
        lambda node: (-leaves.get(node, 1), -readers[node]),
        lambda node: (leaves.get(node, 1), -readers[node]),
        lambda node: (),
    ]
    largest_first = sorted((root >> 1 for root in roots), key=lambda node: -leaves.get(node, 1))
    for priority in priorities:
        yield _depth_first(inputs, largest_first, priority)


def _depth_first(inputs: Mapping[int, list[int]], starts: Sequence[int], priority: _Priority) -> list[int]:
    """Return the nodes in postorder, without the constant."""
    order, seen = [], {0}
    waiting = [(node, False) for node in reversed(starts)]
    while waiting:
        node, is_finished = waiting.pop()
        if is_finished:
            order.append(node)
        elif node not in seen:
            seen.add(node)
            below = sorted((literal >> 1 for literal in inputs.get(node, ())), key=priority)
            waiting += [(node, True), *((each, False) for each in reversed(below))]
    return order
