"""Contraction trees, which multiply a network's tables two at a time until one is left: the root.

A tree is a `Schedule` whose steps are its inner nodes. Each sums out the variables that occur nowhere else.
"""

import numpy as np

from bnet.arrays import Array
from bnet.kernels.compiling import kernel
from bnet.kernels.tables import (
    END_AXIS,
    ENTRIES,
    FIRST_AXIS,
    INTERMEDIATE,
    ONE,
    PRODUCTS,
    SUMMED_AXES,
    Schedule,
    set_table,
)

_MAX_PARTNERS_TRIED = 6


@kernel(allocates=False, internal=True)
def add_pairs(tree: Schedule, count: int, occurrences: Array, pairs: Array) -> int:
    """Add a node for each row of `pairs`, which names its two operands, after the first `count`. Return the root.

    `occurrences`, of shape (ranks,), counts the unused tables that have each variable.
    """
    for pair in range(len(pairs)):
        _set_product(tree, occurrences, count + pair, pairs[pair, 0], pairs[pair, 1])
    return count + len(pairs) - 1


@kernel(allocates=False, internal=True)
def add_buckets(tree: Schedule, count: int, occurrences: Array, buckets: Array, links: Array) -> int:
    """Add the nodes of bucket elimination after the first `count`, and return the root.

    `occurrences` is as for `add_pairs`. `buckets` begins as zeros. It holds the head of a linked list of tables for
    each variable to be summed out, and of a last list for the tables that have no such variable. `links` is scratch
    space for the table that follows each in its list. ONE ends a list.
    """
    last_bucket = len(buckets) - 1
    for table in range(1, count):
        _add_to_bucket(tree, buckets, links, table)

    for bucket in range(len(buckets)):
        while buckets[bucket] != ONE:
            is_root = bucket == last_bucket and links[buckets[bucket]] == ONE
            if is_root:
                break
            left = _take_from_bucket(tree, buckets, links, bucket, ONE)
            right = _take_from_bucket(tree, buckets, links, bucket, left) if buckets[bucket] != ONE else ONE
            _set_product(tree, occurrences, count, left, right)
            _add_to_bucket(tree, buckets, links, count)
            count += 1
    return int(buckets[last_bucket])


@kernel(allocates=False, internal=True)
def _add_to_bucket(tree: Schedule, buckets: Array, links: Array, table: int) -> None:
    """Put a table in the bucket of the first of its variables to be summed out, or else in the last bucket."""
    tables = tree.tables
    bucket = len(buckets) - 1
    if tables[table, FIRST_AXIS] < tables[table, END_AXIS]:
        bucket = min(bucket, tree.ranks[tables[table, FIRST_AXIS]])
    links[table] = buckets[bucket]
    buckets[bucket] = table


@kernel(allocates=False, internal=True)
def _take_from_bucket(tree: Schedule, buckets: Array, links: Array, bucket: int, partner: int) -> int:
    """Remove and return the table, among the first few of a bucket, whose product with `partner` is smallest.

    The largest product then comes in the step that sums the bucket's variable out, and so is never stored.
    """
    tables, ranks = tree.tables, tree.ranks
    best, before_best, fewest_entries = ONE, ONE, np.inf
    table, before = buckets[bucket], ONE
    for _ in range(_MAX_PARTNERS_TRIED):
        entries = float(tables[table, ENTRIES])
        axis, end_axis = tables[table, FIRST_AXIS], tables[table, END_AXIS]
        for partner_axis in range(tables[partner, FIRST_AXIS], tables[partner, END_AXIS]):
            rank = ranks[partner_axis]
            while axis < end_axis and ranks[axis] < rank:
                axis += 1
            if axis == end_axis or ranks[axis] != rank:
                entries *= tree.domains.counts[rank]
        if entries < fewest_entries:
            best, before_best, fewest_entries = table, before, entries
        before = table
        table = links[table]
        if table == ONE:
            break
    if before_best == ONE:
        buckets[bucket] = links[best]
    else:
        links[before_best] = links[best]
    return best


@kernel(allocates=False, internal=True)
def _set_product(tree: Schedule, occurrences: Array, table: int, left: int, right: int) -> None:
    """Describe `table` as the product of two others, summed over the variables that occur in no other table."""
    tables, ranks = tree.tables, tree.ranks
    left_axis, left_end = tables[left, FIRST_AXIS], tables[left, END_AXIS]
    right_axis, right_end = tables[right, FIRST_AXIS], tables[right, END_AXIS]
    first_axis = end_axis = tables[table - 1, END_AXIS]
    entries = products = 1
    summed_axes = 0
    # Merge the two sorted lists of ranks.
    past_last_rank = len(occurrences)
    while left_axis < left_end or right_axis < right_end:
        left_rank = ranks[left_axis] if left_axis < left_end else past_last_rank
        right_rank = ranks[right_axis] if right_axis < right_end else past_last_rank
        rank = min(left_rank, right_rank)
        if left_rank == rank:
            left_axis += 1
        if right_rank == rank:
            right_axis += 1
        if left_rank == right_rank:
            occurrences[rank] -= 1
        products *= tree.domains.counts[rank]
        if occurrences[rank] > 1:
            ranks[end_axis] = rank
            end_axis += 1
            entries *= tree.domains.counts[rank]
        else:
            summed_axes += 1
    set_table(tables, table, INTERMEDIATE, first_axis, end_axis, entries, left, right)
    tables[table, PRODUCTS] = products
    tables[table, SUMMED_AXES] = summed_axes
