"""AND/OR branch and bound with context caching, on mini-bucket bounds (Marinescu and Dechter, 2009).

The pseudo-tree is the bucket tree. Given the states of a bucket's ancestors, the subtrees of its children are
independent, and each depends only on the states of its context, which is the scope of its exact message.

Costs are measured from the mini-bucket bound. The excess of a state is the sum of its bucket's tables, less the
messages that the bucket sent. No excess is negative, and the cost of an assignment is the bound plus its excesses. A
subtree in which no bucket is split has a least excess of 0, so it is not searched.
"""

from typing import Any, NamedTuple

import numpy as np

from bnet.arrays import Array
from bnet.kernels.buckets import add_up_bucket, best_state, soft_minimum
from bnet.kernels.compiling import inlined, kernel
from bnet.kernels.costs import TIE
from bnet.kernels.partitioning import Buckets
from bnet.kernels.scopes import Scopes

NONE = -1
# A context with more joint states than this has no key, so its subtree is not cached.
_MOST_KEYS = 2.0**62
# The work of a visit, in operations of about a nanosecond: its fixed part, and that for each axis that it reads.
_WORK_PER_VISIT, _WORK_PER_CONTEXT_AXIS, _WORK_PER_TABLE_AXIS = 120, 2, 5

# What the search knows of each bucket. The fields from `ceiling` on describe the subproblem that is open there.
NODE = np.dtype(
    [
        ("variable", np.int64),
        ("size", np.int64),  # The number of its states.
        ("first_excess", np.int64),  # Where those are in `AndOrSearch.excesses`.
        ("parent", np.int64),
        ("first_child", np.int64),  # Of the children that need a search, smallest subtree first.
        ("next_sibling", np.int64),
        ("subtree_size", np.int64),  # The number of buckets in the subtree that need a search.
        ("has_key", np.bool_),
        ("recurs", np.bool_),  # Whether a context can recur under another context of the parent.
        ("is_summed", np.bool_),
        ("work", np.int64),  # About how many additions a visit takes.
        ("ceiling", np.float64),  # Only an excess below this is of use.
        ("least", np.float64),  # The least excess found or, while `best` is NONE, the least bound on one.
        ("best", np.int64),  # The state that has that excess.
        ("total", np.float64),  # The excess of the current state, with that of its children so far.
        ("child", np.int64),  # The child to solve next.
    ],
    align=True,
)
# `excess` is the least of a subproblem, or a lower bound on it if `best` is NONE. An empty slot has the owner 0.
SLOT = np.dtype([("key", np.int64), ("excess", np.float64), ("owner", np.int32), ("best", np.int32)])


class AndOrSearch(NamedTuple):
    """The state of a search.

    Attributes:
        bounds: The plan of the mini-buckets.
        values: The entries of its tables.
        contexts: The layout of the exact messages. That of bucket `b` is table `first_context + b`.
        nodes: (buckets + 1,) Records of NODE. The last is a root with one state, above all the trees.
        excesses: (states + 1,) The excess of each state that is still to be tried, or infinity.
        states: (variables + 1,) The current assignment. The last variable is the root's.
        cache: (a power of 2,) A hash table of SLOT, in which a new record replaces the old.
    """

    bounds: Buckets
    values: Array
    contexts: Scopes
    first_context: int
    nodes: Array
    excesses: Array
    states: Array
    cache: Array


@kernel(allocates=False)
def build_pseudo_tree(bounds: Buckets, exact: Buckets, is_summed: Array, nodes: Array) -> None:
    """Fill zeroed `nodes`, from two plans for the same order: one of mini-buckets, and one that splits nothing."""
    root, contexts = len(exact.variables), exact.scopes
    first_context = exact.messages[0]
    state_count = 0
    for bucket in range(root + 1):
        node = nodes[bucket]
        node.variable = exact.variables[bucket] if bucket < root else len(contexts.sizes)
        node.size = contexts.sizes[node.variable] if bucket < root else 1
        node.is_summed = bucket < root and is_summed[node.variable]
        node.first_excess, node.parent, node.first_child = state_count, root, NONE
        state_count += node.size
    for bucket in range(root):
        for table in exact.operands[exact.first_operands[bucket] : exact.first_operands[bucket + 1]]:
            if table >= first_context:
                nodes[table - first_context].parent = bucket

    for bucket in range(root):
        node, parent = nodes[bucket], nodes[nodes[bucket].parent]
        first_mini, end_mini = bounds.first_minis[bucket], bounds.first_minis[bucket + 1]
        if end_mini - first_mini == 1 and node.subtree_size == 0:
            continue
        node.subtree_size += 1
        parent.subtree_size += node.subtree_size

        context, parent_context = first_context + bucket, first_context + node.parent
        keys = 1.0
        for axis in range(contexts.starts[context], contexts.starts[context + 1]):
            keys *= contexts.sizes[contexts.members[axis]]
        node.has_key = keys <= _MOST_KEYS
        width = _width(contexts, context)
        node.recurs = node.has_key and (node.parent == root or width <= _width(contexts, parent_context))
        node.work = _WORK_PER_VISIT + _WORK_PER_CONTEXT_AXIS * width
        for table in bounds.operands[bounds.first_operands[first_mini] : bounds.first_operands[end_mini]]:
            node.work += _WORK_PER_TABLE_AXIS * _width(bounds.scopes, table) + node.size

        previous, following = NONE, parent.first_child
        while following != NONE and nodes[following].subtree_size < node.subtree_size:
            previous, following = following, nodes[following].next_sibling
        node.next_sibling = following
        if previous == NONE:
            parent.first_child = bucket
        else:
            nodes[previous].next_sibling = bucket


@kernel(allocates=False)
def advance(search: AndOrSearch, top: int, bucket: int, ceiling: float, effort: int) -> tuple[int, int]:
    """Search the subtree of `top` for its least excess below `ceiling`, until the work reaches `effort`.

    `bucket` is NONE at the start, and then the bucket at which the last call paused. Return that bucket, or NONE if
    the answer is in the node of `top`, and the work done.
    """
    nodes = search.nodes
    if bucket == NONE:
        bucket = top
        _open(search, top, ceiling)
    work = 0
    while work < effort:
        node = nodes[bucket]
        if node.child != NONE and node.total < node.ceiling:
            child = nodes[node.child]
            work += child.work
            child_ceiling = node.ceiling - node.total
            if child.recurs and _look_up(search, node.child) and (child.best != NONE or child.least >= child_ceiling):
                _take_answer(node, child)
            else:
                bucket = node.child
                _open(search, bucket, child_ceiling)
        elif not _try_next_state(search, bucket):
            if node.recurs or (node.has_key and node.best != NONE):
                _store(search, bucket)
            if bucket == top:
                return NONE, work
            bucket = node.parent
            _take_answer(nodes[bucket], node)
    return bucket, work


@kernel(allocates=False)
def read_solution(search: AndOrSearch, bucket: int) -> int:
    """After a successful search, set the best state of each bucket from this one down to the first.

    Stop at a bucket whose answer is not in the cache, and return it. Return NONE at the end.
    """
    states = search.states
    while bucket != NONE:
        node = search.nodes[bucket]
        if node.is_summed:
            pass
        elif node.subtree_size == 0:
            states[node.variable] = best_state(search.bounds, search.values, bucket, states, search.excesses)
        elif node.has_key and _look_up(search, bucket) and node.best != NONE:
            states[node.variable] = node.best
        else:
            break
        bucket -= 1
    return bucket


@kernel(allocates=False, internal=True)
def _open(search: AndOrSearch, bucket: int, ceiling: float) -> None:
    """Begin the subproblem of a bucket under the current states of its context."""
    node, bounds = search.nodes[bucket], search.bounds
    # Every term of a sum counts.
    node.ceiling = np.inf if node.is_summed else ceiling
    node.least, node.best, node.total, node.child = np.inf, NONE, np.inf, NONE
    excesses = search.excesses[node.first_excess :]
    if bucket == len(bounds.variables):
        excesses[0] = 0.0
        return
    add_up_bucket(bounds, search.values, bucket, search.states, excesses)
    sent = 0.0
    for mini in range(bounds.first_minis[bucket], bounds.first_minis[bucket + 1]):
        message = bounds.messages[mini]
        sent += search.values[bounds.scopes.offsets[message] + _entry(bounds.scopes, message, search.states)]
    for state in range(node.size):
        excesses[state] -= sent


@inlined
def _try_next_state(search: AndOrSearch, bucket: int) -> bool:
    """Record what came of a bucket's current state, and move to the most promising one left, if any is of use."""
    node = search.nodes[bucket]
    if node.is_summed:
        node.least = soft_minimum(node.least, node.total, 1.0)
        node.best = 0 if node.least < np.inf else NONE
    elif node.total < node.ceiling:
        node.least, node.best, node.ceiling = node.total, search.states[node.variable], node.total - TIE
    elif node.best == NONE:
        node.least = min(node.least, node.total)

    first, chosen = node.first_excess, 0
    for state in range(1, node.size):
        if search.excesses[first + state] < search.excesses[first + chosen]:
            chosen = state
    excess = search.excesses[first + chosen]
    if excess >= node.ceiling:
        if node.best == NONE:
            node.least = min(node.least, excess)
        return False
    search.excesses[first + chosen] = np.inf
    search.states[node.variable] = chosen
    node.total, node.child = excess, node.first_child
    return True


@kernel(allocates=False, internal=True)
def _take_answer(node: Any, child: Any) -> None:
    """Add the answer of a child to the total of its parent's current state."""
    node.total += child.least
    node.child = child.next_sibling
    if child.best == NONE:
        # Rounding must not let a mere bound pass for a solution.
        node.total = max(node.total, node.ceiling)


@inlined
def _look_up(search: AndOrSearch, bucket: int) -> bool:
    """Copy what the cache knows of a bucket's subproblem to its node, and return whether it knew anything."""
    key = _entry(search.contexts, search.first_context + bucket, search.states)
    node, slot = search.nodes[bucket], search.cache[_hashed(key, bucket, len(search.cache))]
    node.least, node.best = slot.excess, slot.best
    return bool(slot.owner == bucket + 1 and slot.key == key)


@inlined
def _store(search: AndOrSearch, bucket: int) -> None:
    key = _entry(search.contexts, search.first_context + bucket, search.states)
    node, slot = search.nodes[bucket], search.cache[_hashed(key, bucket, len(search.cache))]
    slot.key, slot.excess, slot.owner, slot.best = key, node.least, bucket + 1, node.best


@kernel(allocates=False, internal=True)
def _hashed(key: int, bucket: int, slots: int) -> int:
    """Return a slot, by multiplicative hashing."""
    mixed = (key ^ (key >> 29)) * 0x1E3779B97F4A7C15 + bucket * 0x2545F4914F6CDD1D
    return (mixed >> 32) & (slots - 1)


@kernel(allocates=False, internal=True)
def _entry(scopes: Scopes, table: int, states: Array) -> int:
    """Return the place within a table of the entry for these states."""
    entry = 0
    for axis in range(scopes.starts[table], scopes.starts[table + 1]):
        entry += scopes.strides[axis] * states[scopes.members[axis]]
    return entry


@kernel(allocates=False, internal=True)
def _width(scopes: Scopes, table: int) -> int:
    return int(scopes.starts[table + 1] - scopes.starts[table])
