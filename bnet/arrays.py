"""The array type, and small operations on arrays that every layer needs."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


def read_only(array: Array) -> Array:
    """Return the same array, locked against writing so that it can be shared."""
    array.flags.writeable = False
    return array


def configuration_at(position: Any, sizes: Sequence[int]) -> list[Any]:
    """Return the state of each variable at a flat position, or at an array of them. The last changes fastest.

    This is `np.unravel_index` without NumPy's limit on the number of axes.
    """
    states = []
    for size in reversed(sizes):
        position, state = divmod(position, size)
        states.append(state)
    return states[::-1]


def configuration_of(states: Sequence[Array], sizes: Sequence[int], count: int) -> Array:
    """Return the flat position in each of `count` cases, from an array of states for each variable."""
    positions = np.zeros(count, np.intp)
    for size, own in zip(sizes, states, strict=True):
        positions *= size
        positions += own
    return positions


def safe_divisors(divisors: Array) -> Array:
    """Return the divisors with 1 in place of 0, for quotients whose numerators are then 0 too."""
    return np.where(divisors == 0, 1, divisors)


def sums_before(values: Array) -> Array:
    """Return, for each entry, the sum of those before it along the last axis."""
    sums = np.zeros_like(values)
    np.cumsum(values[..., :-1], axis=-1, out=sums[..., 1:])
    return sums


def without_duplicates(matrix: Any) -> Any:
    """Return a CSR matrix with the same values, in which no entry is listed twice. The given one stays as it is."""
    if matrix.has_canonical_format:
        return matrix
    # An addition merges them in linear time, where `sum_duplicates` would sort every row.
    return matrix + type(matrix)(matrix.shape, dtype=matrix.dtype)


def for_numpy(column: Any) -> Any:
    """Return a column as it is or, if it holds Polars' 128-bit integers, which NumPy lacks, as a list."""
    return column.to_list() if "Int128" in str(getattr(column, "dtype", "")) else column
