"""One step of hill climbing over DAGs.

`are_parents[child, parent]` marks the edges. `scores[child, other]` is the score of the child's family once the other
variable is added to it or removed from it, and `scores[child, child]` is its score as it stands.
"""

import numpy as np

from bnet.arrays import Array
from bnet.kernels.compiling import inlined, kernel


@inlined
def _has(sets: Array, row: int, member: int) -> bool:
    return bool(sets[row, member >> 6] >> (member & 63) & 1)


@kernel(allocates=True)
def distant_ancestors(are_parents: Array) -> Array:
    """Return, as a row of bits for each variable, those from which a path of two or more edges leads to it."""
    count = len(are_parents)
    words = (count + 63) >> 6
    ancestors, distant = np.zeros((count, words), np.int64), np.zeros((count, words), np.int64)
    # A depth-first search, in which `next_parent` says how far each variable's parents have been gone through.
    stack, next_parent = np.empty(count, np.int64), np.zeros(count, np.int64)
    for root in range(count):
        stack[0], depth = root, 1
        while depth:
            child = stack[depth - 1]
            is_parent, parent = are_parents[child], next_parent[child]
            while parent < count and not is_parent[parent]:
                parent += 1
            next_parent[child] = parent
            if parent == count:
                depth -= 1
            elif next_parent[parent] < count:
                stack[depth] = parent
                depth += 1
            else:
                for word in range(words):
                    distant[child, word] |= ancestors[parent, word]
                    ancestors[child, word] |= ancestors[parent, word]
                ancestors[child, parent >> 6] |= 1 << (parent & 63)
                next_parent[child] += 1
    return distant


@kernel(allocates=True)
def best_step(are_parents: Array, scores: Array, tolerance: float) -> tuple[int, int, bool]:
    """Return the child and the parent of the edge whose change gains most, and whether that change is a reversal.

    The child is -1 if no change gains. Gains within the `tolerance` count as equal, and of those
    an edge from the earlier variable to the later is taken.
    """
    distant = distant_ancestors(are_parents)
    best_gain, best_child, best_parent, is_reversal = 0.0, -1, -1, False
    for child in range(len(scores) - 1, -1, -1):
        own, is_parent = scores[child], are_parents[child]
        for parent in range(len(scores)):
            gain = own[parent] - own[child]
            if is_parent[parent]:
                if gain > best_gain + tolerance:
                    best_gain, best_child, best_parent, is_reversal = gain, child, parent, False
                gain += scores[parent, child] - scores[parent, parent]
                if gain > best_gain + tolerance and not _has(distant, child, parent):
                    best_gain, best_child, best_parent, is_reversal = gain, child, parent, True
            elif gain > best_gain + tolerance and not are_parents[parent, child] and not _has(distant, parent, child):
                best_gain, best_child, best_parent, is_reversal = gain, child, parent, False
    return best_child, best_parent, is_reversal
