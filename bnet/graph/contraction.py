"""Variable elimination, planned as a sequence of products of two tables each."""

import heapq
import math
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from bnet.graph.bucket_tree import Bucket, BucketTree

# The smallest table of a bucket is paired with the best of this many others.
_PARTNERS_TRIED = 6


class Step(NamedTuple):
    """A step multiplies one or two tables, and sums out every variable that no other table has."""

    operands: tuple[int, ...]
    # The number of multiplications.
    products: int


class Contraction:
    """The steps that eliminate the variables of `order` from some tables, bucket by bucket.

    Tables are numbered as they appear: the `inputs` first, then the result of each step. `scopes` and `entries` give
    the variables and the size of each, and `remaining` lists the tables that are left at the end. With `join`, these
    are multiplied too, so that only one remains.
    """

    def __init__(
        self, scopes: Iterable[Collection[int]], sizes: Sequence[int], order: Sequence[int], *, join: bool = True
    ) -> None:
        self.sizes = sizes
        self.order = order
        self.scopes = [frozenset(scope) for scope in scopes]
        self.entries = [self._size(scope) for scope in self.scopes]
        self.inputs = len(self.scopes)
        self.steps: list[Step] = []
        self._eliminated = set(order)
        # For each variable, the number of tables that have it and are not yet multiplied.
        self._table_counts = Counter(variable for scope in self.scopes for variable in scope)

        tree = BucketTree(self.scopes, order)
        messages: dict[int, int] = {}
        for variable, bucket in tree.buckets.items():
            if tables := _tables_in(bucket, messages):
                messages[variable] = self._eliminate(variable, tables)
        self.remaining = _tables_in(tree.root, messages)
        if join:
            self.remaining = [self._multiply(self.remaining)]

    @property
    def work(self) -> int:
        """The number of multiplications in all the steps."""
        return sum(step.products for step in self.steps)

    def peak_entries(self, *, keeping: bool, dense: bool) -> int:
        """Return the most numbers that are in memory at once.

        With `keeping`, no table is freed, as a backward pass needs them all. With `dense`, each step stores its whole
        product before it sums.
        """
        held = peak = sum(self.entries[: self.inputs])
        for result, step in enumerate(self.steps, self.inputs):
            operand_entries = sum(self.entries[table] for table in step.operands)
            held += self.entries[result]
            # Operands are copied to bring their axes into line; a backward pass needs as much again.
            scratch = operand_entries + self.entries[result]
            if keeping:
                scratch *= 2
            if dense:
                scratch += 2 * step.products
            peak = max(peak, held + scratch)
            if not keeping:
                held -= operand_entries
        return peak

    def _size(self, scope: Iterable[int]) -> int:
        return math.prod(map(self.sizes.__getitem__, scope))

    def _eliminate(self, variable: int, tables: list[int]) -> int:
        """Add the steps that eliminate a variable from the tables of its bucket, and return the message."""
        if len(tables) > 1:
            return self._multiply(tables)
        (table,) = tables
        if variable in self.scopes[table]:
            return self._add_step(table)
        # An earlier step has summed the variable out, since no other table had it.
        return table

    def _multiply(self, tables: list[int]) -> int:
        """Add the steps that multiply some tables, and return the result.

        Small tables go first, so that the largest product is summed as it is made and never stored.
        """
        if len(tables) == 2:
            return self._add_step(*tables)
        queue = sorted((self.entries[table], table) for table in tables)
        while len(queue) > 1:
            _, smallest = heapq.heappop(queue)
            candidates = [heapq.heappop(queue)[1] for _ in range(min(len(queue), _PARTNERS_TRIED))]
            partner = min(candidates, key=lambda table: self._size(self.scopes[table] | self.scopes[smallest]))
            candidates.remove(partner)
            product = self._add_step(smallest, partner)
            for table in (*candidates, product):
                heapq.heappush(queue, (self.entries[table], table))
        _, result = queue[0]
        return result

    def _add_step(self, *operands: int) -> int:
        """Add a step on one or two tables, and return its result."""
        first, last = self.scopes[operands[0]], self.scopes[operands[-1]]
        if len(operands) == 2:
            for variable in first & last:
                self._table_counts[variable] -= 1
        joined = first | last
        scope = frozenset(
            variable for variable in joined if self._table_counts[variable] > 1 or variable not in self._eliminated
        )
        self.steps.append(Step(operands, self._size(joined)))
        self.scopes.append(scope)
        self.entries.append(self._size(scope))
        return len(self.scopes) - 1


def _tables_in(bucket: Bucket, messages: dict[int, int]) -> list[int]:
    """Return the tables of a bucket, oldest first. A variable that is in no table has sent no message."""
    if not bucket.children:
        return bucket.factors
    return bucket.factors + sorted([messages[child] for child in bucket.children if child in messages])
