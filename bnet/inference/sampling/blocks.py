"""Blocked Gibbs sampling: which variables are drawn together, and their bucket trees laid out for the kernel."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from bnet.graph.bucket_tree import BucketTree
from bnet.graph.cutsets import cutset
from bnet.graph.orders import good_order
from bnet.inference.factors import Factor, Scope
from bnet.kernels.scopes import Scopes
from bnet.kernels.sweeps import Sweep

# A factor is tight if one entry is 30 times another. Drawn one at a time, its variables would hardly move.
_LOG_TIGHT_RATIO = math.log(30)
_LARGEST_CLIQUE = 512
_MOST_OVERLAPPING_BLOCKS = 3
# Each block that leaves a variable out makes it this many times as costly to leave out of the next.
_COST_OF_LEAVING_OUT = 100


def choose_blocks(factors: Sequence[Factor], sizes: Sequence[int]) -> list[list[int]]:
    """Return the blocks of one sweep, each as an elimination order.

    The variables of tight factors share one block, but for a cutset that keeps its cliques small. If the cutset splits
    a tight factor, further blocks try other cutsets. A tight factor that they all split is a block of its own, and so
    is each variable that is in no tight factor.
    """
    tight_scopes = [factor.scope for factor in factors if len(factor.scope) > 1 and _is_tight(factor)]
    coupled = {variable for scope in tight_scopes for variable in scope}
    coupled_scopes = [[variable for variable in factor.scope if variable in coupled] for factor in factors]
    order = good_order(coupled_scopes, sizes, runs=100)
    cliques = [{variable, *neighbours} for variable, neighbours in order.eliminated]

    blocks: list[list[int]] = []
    split_scopes = tight_scopes
    times_left_out: Counter[int] = Counter()
    while split_scopes and len(blocks) < _MOST_OVERLAPPING_BLOCKS:
        costs = {variable: _COST_OF_LEAVING_OUT**times for variable, times in times_left_out.items()}
        left_out = set(cutset(cliques, sizes, _LARGEST_CLIQUE, costs))
        blocks.append([variable for variable in order.variables if variable not in left_out])
        split_scopes = [scope for scope in split_scopes if not left_out.isdisjoint(scope)]
        times_left_out.update(left_out)

    blocks += [list(scope) for scope in split_scopes]
    variables = {variable for factor in factors for variable in factor.scope}
    blocks += [[variable] for variable in sorted(variables - coupled)]
    return blocks


def _is_tight(factor: Factor) -> bool:
    logs = factor.logarithms()
    return bool(logs.min() < logs.max() - _LOG_TIGHT_RATIO)


class _Table(NamedTuple):
    """A factor or a message, and where its entries begin in the kernel's array of logarithms."""

    offset: int
    scope: Scope


class SweepBuilder:
    """Lays out the bucket tree of each block as a `sweep` for the Gibbs kernel.

    The kernel works in one array of logarithms, of length `array_size`. The factors come first, where `flat` puts
    them. Each bucket's message and cumulative sums follow.
    """

    def __init__(self, scopes: Sequence[Scope], flat: Scopes, blocks: Sequence[Sequence[int]]) -> None:
        self.array_size = int(flat.offsets[-1])
        self._sizes = flat.sizes.tolist()
        self._factors_of: dict[int, list[_Table]] = defaultdict(list)
        for offset, scope in zip(flat.offsets[:-1].tolist(), scopes, strict=True):
            factor = _Table(offset, scope)
            for variable in scope:
                self._factors_of[variable].append(factor)

        # These grow into the arrays of `Sweep`, which describes their columns.
        self._buckets: list[Sequence[int]] = []
        self._inputs: list[Sequence[int]] = []
        self._fixed_strides: list[tuple[int, int]] = []
        self._separator_strides: list[tuple[int, int]] = []
        self._index_maps = [np.zeros(0, int)]
        self._mapped_entries = 0
        for block in blocks:
            self._add_block(block)
        self.sweep = self._finish([len(block) for block in blocks])

    def _add_block(self, block: Sequence[int]) -> None:
        """Add the buckets that eliminate a block, with all other variables held fixed."""
        factors = list(dict.fromkeys(factor for variable in block for factor in self._factors_of[variable]))
        tree = BucketTree([factor.scope for factor in factors], block)
        messages: dict[int, _Table] = {}
        for variable, bucket in tree.buckets.items():
            inputs = [factors[number] for number in bucket.factors]
            inputs += [messages[child] for child in bucket.children]
            messages[variable] = self._add_bucket(variable, tuple(bucket.separator), inputs)

    def _add_bucket(self, variable: int, separator: Scope, inputs: Sequence[_Table]) -> _Table:
        """Add a bucket that has a row for each configuration of its separator, and return its message."""
        size = self._sizes[variable]
        rows = math.prod(self._sizes[each] for each in separator)
        message_offset = self.array_size
        sums_offset = message_offset + rows
        self.array_size = sums_offset + rows * size

        first_input, first_stride = len(self._inputs), len(self._separator_strides)
        self._buckets.append((variable, size, rows, message_offset, sums_offset, first_input, first_stride))
        self._separator_strides += self._strides(separator).items()
        for table in inputs:
            self._add_input(table, (*separator, variable))
        return _Table(message_offset, separator)

    def _add_input(self, table: _Table, clique: Scope) -> None:
        """Record which entry of a table each entry of the clique reads, and how the fixed variables shift that."""
        strides = self._strides(table.scope)
        index_map = np.zeros(1, int)
        for variable in clique:
            shifts = np.arange(self._sizes[variable]) * strides.pop(variable, 0)
            index_map = np.add.outer(index_map, shifts).ravel()
        self._inputs.append((table.offset, self._mapped_entries, len(self._fixed_strides)))
        # The strides that are left belong to variables outside the block.
        self._fixed_strides += strides.items()
        self._index_maps.append(index_map)
        self._mapped_entries += len(index_map)

    def _strides(self, scope: Scope) -> dict[int, int]:
        """Return the stride of each variable in a table whose last variable changes fastest."""
        strides = {}
        stride = 1
        for variable in reversed(scope):
            strides[variable] = stride
            stride *= self._sizes[variable]
        return strides

    def _finish(self, block_lengths: Sequence[int]) -> Sweep:
        """Return the arrays. The buckets and the inputs get one more row, which marks where their last one ends."""
        end_of_buckets = (0, 0, 0, 0, 0, len(self._inputs), len(self._separator_strides))
        end_of_inputs = (0, 0, len(self._fixed_strides))
        return Sweep(
            np.cumsum([0, *block_lengths]),
            np.array([*self._buckets, end_of_buckets]),
            np.array([*self._inputs, end_of_inputs]),
            np.array(self._fixed_strides, int).reshape(-1, 2),
            np.array(self._separator_strides, int).reshape(-1, 2),
            np.concatenate(self._index_maps).astype(np.int32),
        )
