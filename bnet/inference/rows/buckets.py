"""Bucket elimination for many rows at once, in logarithms, where each row has its own unobserved variables.

All rows take the variables in one order. A row's factors have axes only for what that row lacks, so gaps that are
d-separated from one another never meet in one table. NumPy takes together the rows whose buckets have the same shape,
whichever variables those are over.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from bnet.arrays import Array
from bnet.cpds.statistics import equal_groups
from bnet.inference.rows.gaps import pattern_keys
from bnet.inference.rows.pieces import TooManyRows

# A row with a larger bucket than this is quicker as a query of its own, which looks for a better order.
_MOST_ENTRIES_IN_A_ROW = 2**14
_ENTRIES_AT_ONCE = 2**18
_BYTES_PER_ENTRY = 8
_MOST_BYTES = 2**28


@dataclass(eq=False)
class _Factors:
    """A factor for each of some rows. The entry for some states is `values[offsets + strides @ states]`.

    `strides`, of shape (rows, variables), is 0 where a row's factor has no axis for a variable.
    """

    rows: Array
    variables: list[int]
    values: Array
    offsets: Array
    strides: Array

    def __post_init__(self) -> None:
        # The factors that no bucket has taken yet.
        self.is_left = np.asarray(self.strides.any(axis=1))


class RowBuckets:
    """The factors of some rows, from which variables are summed or maximised out.

    Args:
        sizes: The number of states of each variable.
        states: Each variable's state in each row, or a negative number if it is unobserved, as (variables, rows).

    Attributes:
        logs: The sum of each row's factors that have no variable left.
        is_too_large: A mask of the rows that were given up. Their results mean nothing.
    """

    def __init__(self, sizes: Sequence[int], states: Array, memory_limit: int) -> None:
        self._sizes, self._states = np.array(sizes), states
        self._count = states.shape[1]
        self.logs = np.zeros(self._count)
        self.is_too_large = np.zeros(self._count, bool)
        self._entries_left = min(memory_limit, _MOST_BYTES) // _BYTES_PER_ENTRY
        self._factors_with: defaultdict[int, list[_Factors]] = defaultdict(list)
        # Each variable that was maximised, with its best state for each state of the rest of its bucket.
        self._choices: list[tuple[int, _Factors]] = []

    def add(self, scope: Sequence[int], logs: Array, *, is_by_row: bool = False) -> None:
        """Add a table whose last variable changes fastest. If it `is_by_row`, its first axis is over the rows."""
        offsets = np.arange(self._count) * logs[0].size if is_by_row else np.zeros(self._count, np.intp)
        variables = list(dict.fromkeys(scope))
        strides, stride = np.zeros((self._count, len(variables)), np.int32, order="F"), 1
        for variable in reversed(scope):
            states = self._states[variable]
            offsets += np.maximum(states, 0) * stride
            strides[:, variables.index(variable)] += np.where(states < 0, stride, 0)
            stride *= int(self._sizes[variable])
        values, has_axes = logs.ravel(), strides.any(axis=1)
        self.logs += np.where(has_axes, 0, values[offsets])
        rows = np.flatnonzero(has_axes)
        self._keep(_Factors(rows, variables, values, offsets[rows], strides[rows]))

    def eliminate(self, variable: int, is_chosen: Array, *, maximising: bool) -> None:
        """Sum or maximise a variable out of the rows of a mask, in which it must be unobserved."""
        rows = np.flatnonzero(is_chosen & ~self.is_too_large)
        if not len(rows):
            return
        bucket = self._take_bucket(variable, rows)
        others, has_axis = self._scopes(variable, bucket, len(rows))
        axis_sizes = np.where(has_axis, self._sizes[others], 1)
        fits = axis_sizes.prod(axis=1, dtype=float) * self._sizes[variable] <= _MOST_ENTRIES_IN_A_ROW
        if not fits.all():
            self.is_too_large[rows[~fits]] = True
            rows, has_axis, axis_sizes = rows[fits], has_axis[fits], axis_sizes[fits]
            bucket = [(factors, positions[fits]) for factors, positions in bucket]
        if not len(rows):
            return

        entries = axis_sizes.prod(axis=1)
        self._entries_left -= int(entries.sum())
        if self._entries_left < 0 and self._count > 1:
            raise TooManyRows(2)
        offsets = entries.cumsum() - entries
        strides = np.where(has_axis, entries[:, None] // axis_sizes.cumprod(axis=1), 0).astype(np.int32)
        values = np.empty(entries.sum())
        best = np.empty(len(values) if maximising else 0, np.min_scalar_type(self._sizes[variable]))

        axes_of_each_size = ((axis_sizes == size).sum(axis=1) for size in np.unique(self._sizes[others]))
        for same_shape in equal_groups(pattern_keys(axes_of_each_size, len(rows))):
            length = int(entries[same_shape[0]])
            step = max(_ENTRIES_AT_ONCE // (length * int(self._sizes[variable])), 1)
            for first in range(0, len(same_shape), step):
                group = same_shape[first : first + step]
                table = self._sum_of(bucket, variable, others, has_axis[group], group)
                places = offsets[group, None] + np.arange(length)
                if maximising:
                    values[places], best[places] = table.max(axis=0), table.argmax(axis=0)
                else:
                    values[places] = np.logaddexp.reduce(table, axis=0)

        is_constant = entries == 1
        self.logs[rows[is_constant]] += values[offsets[is_constant]]
        self._keep(_Factors(rows, others, values, offsets, strides))
        if maximising:
            self._choices.append((variable, _Factors(rows, others, best, offsets, strides)))

    def likeliest(self) -> Array:
        """Return `states` with the best state of each variable that was maximised, by tracing the choices back."""
        states = self._states.copy()
        for variable, choices in reversed(self._choices):
            kept = np.flatnonzero(~self.is_too_large[choices.rows])
            rows = choices.rows[kept]
            shifts = (choices.strides[kept].T * states[np.array(choices.variables, int)[:, None], rows]).sum(axis=0)
            states[variable, rows] = choices.values[choices.offsets[kept] + shifts]
        return states

    def _keep(self, factors: _Factors) -> None:
        for variable, strides in zip(factors.variables, factors.strides.T, strict=True):
            if strides.any():
                self._factors_with[variable].append(factors)

    def _take_bucket(self, variable: int, rows: Array) -> list[tuple[_Factors, Array]]:
        """Return the factors that have the variable, each with its position for each of the rows, or else -1."""
        place_of_row = np.full(self._count, -1)
        place_of_row[rows] = np.arange(len(rows))
        bucket = []
        for factors in self._factors_with[variable]:
            places = place_of_row[factors.rows]
            has_axis = factors.strides[:, factors.variables.index(variable)] > 0
            taken = np.flatnonzero(factors.is_left & has_axis & (places >= 0))
            if len(taken):
                factors.is_left[taken] = False
                positions = np.full(len(rows), -1)
                positions[places[taken]] = taken
                bucket.append((factors, positions))
        return bucket

    def _scopes(self, variable: int, bucket: Sequence[tuple[_Factors, Array]], count: int) -> tuple[list[int], Array]:
        """Return the bucket's other variables, the smallest first, and which each row has, as (rows, variables)."""
        has_axis: defaultdict[int, Array] = defaultdict(lambda: np.zeros(count, bool))
        for factors, positions in bucket:
            places = np.flatnonzero(positions >= 0)
            for other, is_axis in zip(factors.variables, factors.strides[positions[places]].T > 0, strict=True):
                if other != variable and is_axis.any():
                    has_axis[other][places[is_axis]] = True
        others = sorted(has_axis, key=lambda other: (self._sizes[other], other))
        return others, np.array([has_axis[other] for other in others], bool).reshape(len(others), count).T

    def _sum_of(
        self, bucket: Sequence[tuple[_Factors, Array]], variable: int, others: list[int], has_axis: Array, group: Array
    ) -> Array:
        """Return the sum of a bucket's factors in a group of rows of one shape, as (states, rows, other states)."""
        # Each row's axes, as positions in `others`.
        axes = np.nonzero(has_axis)[1].reshape(len(group), -1)
        shape = self._sizes[others][axes[0]]
        other_states = np.indices(shape).reshape(len(shape), shape.prod())
        own_states = np.arange(self._sizes[variable])[:, None, None]
        table = np.zeros((len(own_states), len(group), other_states.shape[1]))
        for factors, all_positions in bucket:
            places = np.flatnonzero(all_positions[group] >= 0)
            if not len(places):
                continue
            positions = all_positions[group[places]]
            column_of = {other: column for column, other in enumerate(factors.variables)}
            columns = np.array([column_of.get(other, -1) for other in others], int)[axes[places]]
            strides = np.where(columns >= 0, factors.strides[positions[:, None], columns], 0)
            entries = factors.offsets[positions, None] + strides @ other_states
            values = factors.values[entries + own_states * factors.strides[positions, column_of[variable], None]]
            table[:, slice(None) if len(places) == len(group) else places] += values
        return table
