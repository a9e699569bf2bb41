"""Variable elimination, planned as a sequence of products of two tables each, or of a few that functions link."""

import heapq
import math
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from bnet.graph.bucket_tree import Bucket, BucketTree

# The smallest table of a bucket is paired with the best of this many others.
_PARTNERS_TRIED = 6
# A step with functions makes about this many of its products at a time, in so many arrays.
TERMS_IN_A_BLOCK = 2**16
_ARRAYS_IN_A_BLOCK = 6


class Step(NamedTuple):
    """A step multiplies one or two tables, and sums out every variable that no other table has.

    With `functions`, it may have more tables, and has a product only for each joint state of the variables that the
    functions do not decide.
    """

    operands: tuple[int, ...]
    # The number of multiplications.
    products: int
    # Their positions among the plan's functions, in rising order.
    functions: tuple[int, ...] = ()


class _Pending(NamedTuple):
    """The tables and functions of a step that is put off."""

    operands: list[int]
    functions: list[int]


class Contraction:
    """The steps that eliminate the variables of `order` from some tables, bucket by bucket.

    Tables are numbered as they appear: the `inputs` first, then the result of each step. `scopes` and `entries` give
    the variables and the size of each, and `remaining` lists the tables that are left at the end. With `join`, these
    are multiplied too, so that only one remains.

    `functions` are the scopes of more factors, in each of which the other variables decide the last. They are listed
    parents first, and each of their variables is in some table too. Without `join`, those that have nothing to
    eliminate are the `remaining_functions`.
    """

    def __init__(
        self,
        scopes: Iterable[Collection[int]],
        sizes: Sequence[int],
        order: Sequence[int],
        *,
        join: bool = True,
        functions: Sequence[Sequence[int]] = (),
    ) -> None:
        self.functions = functions
        self.sizes = sizes
        self.order = order
        self.scopes = [frozenset(scope) for scope in scopes]
        self.entries = [self._size(scope) for scope in self.scopes]
        self.inputs = len(self.scopes)
        self.steps: list[Step] = []
        self._eliminated = set(order)
        # For each variable, the number of tables that have it and are not yet multiplied.
        self._table_counts = Counter(variable for scope in (*self.scopes, *functions) for variable in scope)
        # The step that the bucket of a variable has put off, and passes on in place of a message.
        self._pending: dict[int, _Pending] = {}
        # The position of each function that no step has yet, by its last variable.
        self._unapplied = {scope[-1]: position for position, scope in enumerate(functions)}

        tree = BucketTree([*self.scopes, *functions], order)
        messages: dict[int, int] = {}
        for variable, bucket in tree.buckets.items():
            tables = self._tables_in(bucket, messages)
            if functions and (step := self._step_with_functions(bucket, tables)):
                # Summing out only A, of C = A + B, would leave a table over B and C that is mostly zeros.
                if self._size(self._scope_after(step)) > self._terms(step):
                    self._pending[variable] = step
                else:
                    messages[variable] = self._add_pending(step)
            elif tables:
                messages[variable] = self._eliminate(variable, tables)

        tables = self._tables_in(tree.root, messages)
        if join:
            step = self._step_with_functions(tree.root, tables)
            self.remaining = [self._add_pending(step) if step else self._multiply(tables)]
        else:
            self.remaining = [*tables, *map(self._add_pending, self._pending.values())]
        self.remaining_functions = list(self._unapplied.values())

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
            if step.functions:
                scratch += _ARRAYS_IN_A_BLOCK * self._largest_block(step)
            elif dense:
                scratch += 2 * step.products
            peak = max(peak, held + scratch)
            if not keeping:
                held -= operand_entries
        return peak

    def _size(self, scope: Iterable[int]) -> int:
        return math.prod(map(self.sizes.__getitem__, scope))

    def _largest_block(self, step: Step) -> int:
        """Return about how many products a step with functions makes at a time. It cuts up its longest axis."""
        longest = max(map(self.sizes.__getitem__, self._free_variables(step)))
        return min(step.products, max(TERMS_IN_A_BLOCK, step.products // longest))

    def _tables_in(self, bucket: Bucket, messages: dict[int, int]) -> list[int]:
        """Return the tables of a bucket, oldest first. A variable that is in no table has sent no message."""
        # The bucket tree numbers the functions after the inputs.
        inputs = [number for number in bucket.factors if number < self.inputs] if self.functions else bucket.factors
        if not bucket.children:
            return inputs
        return inputs + sorted([messages[child] for child in bucket.children if child in messages])

    def _step_with_functions(self, bucket: Bucket, tables: list[int]) -> _Pending | None:
        """Return a step for all that a bucket holds, or None if no function bears on it."""
        step = _Pending([], [])
        for child in bucket.children:
            if pending := self._pending.pop(child, None):
                step.operands.extend(pending.operands)
                step.functions.extend(pending.functions)
        own = [number - self.inputs for number in bucket.factors if number >= self.inputs]
        own = [position for position in own if self.functions[position][-1] in self._unapplied]
        variables = set(self._occurrences(_Pending(step.operands + tables, [*step.functions, *own])))
        # A later bucket's function is applied here too if all its variables are, since that saves terms.
        for variable in variables & self._unapplied.keys():
            if variables.issuperset(self.functions[self._unapplied[variable]]):
                step.functions.append(self._unapplied.pop(variable))
        if not step.functions:
            return None
        step.functions.sort()
        step.operands.extend(self._fewer(tables, self._terms(_Pending(step.operands + tables, step.functions))))
        return step

    def _fewer(self, tables: list[int], most_entries: int) -> list[int]:
        """Multiply some tables, smallest first, into as few as keep within a number of entries, and return those."""
        groups: list[list[int]] = []
        scope: frozenset[int] = frozenset()
        for table in sorted(tables, key=self.entries.__getitem__):
            if not groups or self._size(scope | self.scopes[table]) > most_entries:
                groups.append([])
                scope = frozenset()
            groups[-1].append(table)
            scope |= self.scopes[table]
        return [self._multiply(group) for group in groups]

    def _occurrences(self, step: Step | _Pending) -> Counter[int]:
        """Return how many of a step's tables and functions have each of its variables."""
        scopes = [*(self.scopes[table] for table in step.operands), *(self.functions[each] for each in step.functions)]
        return Counter(variable for scope in scopes for variable in scope)

    def _free_variables(self, step: Step | _Pending) -> set[int]:
        return self._occurrences(step).keys() - {self.functions[each][-1] for each in step.functions}

    def _terms(self, step: _Pending) -> int:
        return self._size(self._free_variables(step))

    def _scope_after(self, step: _Pending) -> frozenset[int]:
        return frozenset(
            variable
            for variable, count in self._occurrences(step).items()
            if self._table_counts[variable] > count or variable not in self._eliminated
        )

    def _add_pending(self, step: _Pending) -> int:
        """Add a step with functions, and return its result."""
        scope = self._scope_after(step)
        for variable, count in self._occurrences(step).items():
            self._table_counts[variable] -= count - 1
        self.steps.append(Step(tuple(step.operands), self._terms(step), tuple(step.functions)))
        self.scopes.append(scope)
        self.entries.append(self._size(scope))
        return len(self.scopes) - 1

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
