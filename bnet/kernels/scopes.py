"""The layout in which kernels take a set of factors, or tables: all their entries in one flat array."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from bnet.arrays import Array

# Each axis has at least two states, so no table that fits in memory has more.
MAX_AXES = 64


class Scopes(NamedTuple):
    """The variables of each table, and where its entries lie in the flat array of values. All arrays are int64.

    Attributes:
        sizes: (variables,) The number of states of each variable.
        starts: (tables + 1,) The axes of table `t` are `starts[t]:starts[t + 1]`.
        members: (axes,) The variable of each axis. In a CPT, the child comes last.
        strides: (axes,) The stride of each axis, in entries. Tables are in C order, so the last axis has stride 1.
        offsets: (tables + 1,) The entries of table `t` are `values[offsets[t]:offsets[t + 1]]`.
    """

    sizes: Array
    starts: Array
    members: Array
    strides: Array
    offsets: Array


def flat_scopes(scopes: Sequence[Sequence[int]], sizes: Sequence[int]) -> Scopes:
    """Return the layout of tables that have these scopes, given the number of states of each variable."""
    starts, offsets = [0], [0]
    members: list[int] = []
    strides: list[int] = []
    for scope in scopes:
        entries = 1
        reversed_strides = []
        for variable in reversed(scope):
            reversed_strides.append(entries)
            entries *= sizes[variable]
        members.extend(scope)
        strides.extend(reversed(reversed_strides))
        starts.append(len(members))
        offsets.append(offsets[-1] + entries)
    return Scopes(*(np.array(field, np.int64) for field in (sizes, starts, members, strides, offsets)))


def joined_scopes(first: Scopes, second: Scopes) -> Scopes:
    """Return the layout of the tables of `first` followed by those of `second`, which has the same variables."""
    return Scopes(
        sizes=first.sizes,
        starts=np.concatenate([first.starts, second.starts[1:] + first.starts[-1]]),
        members=np.concatenate([first.members, second.members]),
        strides=np.concatenate([first.strides, second.strides]),
        offsets=np.concatenate([first.offsets, second.offsets[1:] + first.offsets[-1]]),
    )


def flat_values(tables: Sequence[Array]) -> Array:
    """Return the entries of the tables, one table after another, as a flat array of floats."""
    # The empty array sets the type, and lets there be no tables.
    return np.concatenate([np.zeros(0), *tables], axis=None)
