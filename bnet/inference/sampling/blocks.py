"""Which variables Gibbs sampling draws together, laid out for its kernel."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

from bnet.graph.cutsets import cutset
from bnet.graph.orders import good_order
from bnet.inference.factors import Factor, Scope
from bnet.kernels.gibbs import Sweep
from bnet.kernels.scopes import Scopes

# A table ties its variables if one entry is this many times another: one at a time, they would hardly move.
_LOG_TIGHT = math.log(30)
_LARGEST_CLIQUE = 512
_OVERLAPPING_BLOCKS = 3


def choose_blocks(factors: Sequence[Factor], sizes: Sequence[int]) -> list[list[int]]:
    """Each block is in an order of elimination. Tied variables share one, as far as its cliques stay small."""
    tight = [factor.scope for factor in factors if len(factor.scope) > 1 and _is_tight(factor)]
    tied = {variable for scope in tight for variable in scope}
    order = good_order([[v for v in factor.scope if v in tied] for factor in factors], sizes, runs=100)
    cliques = [{variable, *neighbours} for variable, neighbours in order.eliminated]
    blocks: list[list[int]] = []
    left_out: Counter[int] = Counter()
    while tight and len(blocks) < _OVERLAPPING_BLOCKS:
        reluctance = {variable: 100**times for variable, times in left_out.items()}
        fixed = set(cutset(cliques, sizes, _LARGEST_CLIQUE, reluctance))
        blocks.append([variable for variable in order.variables if variable not in fixed])
        tight = [scope for scope in tight if not fixed.isdisjoint(scope)]
        left_out.update(fixed)
    alone = {variable for factor in factors for variable in factor.scope} - tied
    return [*blocks, *map(list, tight), *([variable] for variable in sorted(alone))]


def _is_tight(factor: Factor) -> bool:
    logs = factor.logarithms()
    return bool(logs.min() < logs.max() - _LOG_TIGHT)


class SweepBuilder:
    """`room` is the length that the kernel's array of logarithms must have."""

    def __init__(self, scopes: Sequence[Scope], flat: Scopes, blocks: Sequence[Sequence[int]]) -> None:
        self._sizes, self.room = flat.sizes.tolist(), int(flat.offsets[-1])
        self._buckets: list[Sequence[int]] = []
        self._inputs: list[Sequence[int]] = []
        self._fixed: list[tuple[int, int]] = []
        self._later: list[tuple[int, int]] = []
        self._maps, self._mapped = [np.zeros(0, int)], 0
        self._holders: dict[int, list[tuple[int, Scope]]] = defaultdict(list)
        for offset, scope in zip(flat.offsets.tolist(), scopes, strict=False):
            for variable in scope:
                self._holders[variable].append((offset, scope))
        for block in blocks:
            self._add_block(block)
        self.sweep = Sweep(
            np.cumsum([0, *map(len, blocks)]),
            np.array([*self._buckets, (0, 0, 0, 0, 0, len(self._inputs), len(self._later))]),
            np.array([*self._inputs, (0, 0, len(self._fixed))]),
            np.array(self._fixed, int).reshape(-1, 2),
            np.array(self._later, int).reshape(-1, 2),
            np.concatenate(self._maps).astype(np.int32),
        )

    def _add_block(self, block: Sequence[int]) -> None:
        rank = {variable: position for position, variable in enumerate(block)}
        waiting: dict[int, list[tuple[int, Scope]]] = {variable: [] for variable in block}
        for offset, scope in dict(table for variable in block for table in self._holders[variable]).items():
            waiting[min(rank.keys() & scope, key=rank.__getitem__)].append((offset, scope))
        for variable, inputs in waiting.items():
            later = tuple({v for _, scope in inputs for v in scope if v in rank} - {variable})
            rows, size = math.prod(self._sizes[each] for each in later), self._sizes[variable]
            self._buckets.append(
                (variable, size, rows, self.room, self.room + rows, len(self._inputs), len(self._later))
            )
            self._later += self._strides(later)
            for offset, scope in inputs:
                self._add_input(offset, dict(self._strides(scope)), (*later, variable))
            if later:
                waiting[min(later, key=rank.__getitem__)].append((self.room, later))
            self.room += rows * (1 + size)

    def _add_input(self, offset: int, strides: dict[int, int], clique: Scope) -> None:
        places = np.zeros(1, int)
        for variable in clique:
            places = np.add.outer(places, np.arange(self._sizes[variable]) * strides.pop(variable, 0)).ravel()
        self._inputs.append((offset, self._mapped, len(self._fixed)))
        self._fixed += strides.items()
        self._maps.append(places)
        self._mapped += len(places)

    def _strides(self, scope: Scope) -> Iterator[tuple[int, int]]:
        stride = 1
        for variable in reversed(scope):
            yield variable, stride
            stride *= self._sizes[variable]
