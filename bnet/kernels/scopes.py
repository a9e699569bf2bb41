"""Many tables in one flat array."""

from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from bnet.arrays import Array


class Scopes(NamedTuple):
    """Table `t` is over `members[starts[t]:starts[t + 1]]`, last fastest. Its entries begin at `offsets[t]`."""

    sizes: Array
    starts: Array
    members: Array
    strides: Array
    offsets: Array


def flat_scopes(scopes: Sequence[Sequence[int]], sizes: Sequence[int]) -> Scopes:
    strides: list[int] = []
    entries = []
    for scope in scopes:
        *reversed_strides, count = accumulate([sizes[v] for v in reversed(scope)], int.__mul__, initial=1)
        strides += reversed(reversed_strides)
        entries.append(count)
    parts = (
        sizes,
        [*accumulate(map(len, scopes), initial=0)],
        [variable for scope in scopes for variable in scope],
        strides,
        [*accumulate(entries, initial=0)],
    )
    return Scopes(*(np.array(part, np.int64) for part in parts))


def joined_scopes(first: Scopes, second: Scopes) -> Scopes:
    return Scopes(
        first.sizes,
        np.concatenate([first.starts, second.starts[1:] + first.starts[-1]]),
        np.concatenate([first.members, second.members]),
        np.concatenate([first.strides, second.strides]),
        np.concatenate([first.offsets, second.offsets[1:] + first.offsets[-1]]),
    )


def flat_values(tables: Sequence[Array]) -> Array:
    return np.concatenate([np.zeros(0), *tables], axis=None)
