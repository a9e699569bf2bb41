"""The numbers of any distribution, as blocks of rows that can be learned and put back."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import cast

import numpy as np

from bnet.arrays import Array
from bnet.model.densities import Density, Normals, Poissons
from bnet.model.gates import Gate
from bnet.model.noisy import NoisyMax
from bnet.model.tables import Rows, Table, Unlearned

Block = Rows | Normals | Poissons
AnyDistribution = Table | Density | NoisyMax | Gate | Unlearned


def blocks_of(distribution: AnyDistribution) -> list[Block]:
    if isinstance(distribution, NoisyMax):
        return list(dict.fromkeys(table.rows for table in (*distribution.links, distribution.leak)))
    return [distribution.rows] if isinstance(distribution, Table | Density) else []


def with_blocks(distribution: AnyDistribution, new: Mapping[Block, Block]) -> AnyDistribution:
    if new.keys().isdisjoint(blocks_of(distribution)):
        return distribution
    if isinstance(distribution, NoisyMax):
        tables = {table: with_blocks(table, new) for table in {*distribution.links, distribution.leak}}
        links = tuple(map(tables.get, distribution.links))
        return replace(distribution, leak=tables[distribution.leak], links=links)  # type: ignore[arg-type]
    assert isinstance(distribution, Table | Density)
    return replace(distribution, rows=new[distribution.rows])  # type: ignore[arg-type]


def is_unlearned(distribution: AnyDistribution) -> bool:
    return isinstance(distribution, Unlearned) or any(block.origin.unknown for block in blocks_of(distribution))


def stacked(blocks: Sequence[Block]) -> Block:
    """The rows of blocks of one kind, as one."""
    if isinstance(blocks[0], Normals):
        return Normals.stacked(cast(Sequence[Normals], blocks))
    if isinstance(blocks[0], Poissons):
        return Poissons(np.concatenate([cast(Poissons, block).rates for block in blocks]))
    return Rows(np.concatenate([cast(Rows, block).floats for block in blocks]))


def taken(block: Block, rows: Array) -> Block:
    if isinstance(block, Normals):
        return Normals(block.weights[rows], block.means[rows], block.deviations[rows])
    return Rows(block.floats[rows]) if isinstance(block, Rows) else Poissons(block.rates[rows])
