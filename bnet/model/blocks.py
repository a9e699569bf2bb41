"""The numbers of any distribution, as blocks of rows that can be learned and put back."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import cast

import numpy as np

from bnet.arrays import Array
from bnet.model.densities import DensityCPD, GaussianMixture, Poisson
from bnet.model.gates import DeterministicCPD
from bnet.model.noisy import NoisyMaxCPD
from bnet.model.tables import CategoricalRows, TabularCPD, UnknownCPD

Parameters = CategoricalRows | GaussianMixture | Poisson
CPD = TabularCPD | DensityCPD | NoisyMaxCPD | DeterministicCPD | UnknownCPD


def blocks_of(distribution: CPD) -> list[Parameters]:
    if isinstance(distribution, NoisyMaxCPD):
        return list(dict.fromkeys(table.rows for table in (*distribution.links, distribution.leak)))
    return [distribution.rows] if isinstance(distribution, TabularCPD | DensityCPD) else []


def with_parameters(distribution: CPD, new: Mapping[Parameters, Parameters]) -> CPD:
    if new.keys().isdisjoint(blocks_of(distribution)):
        return distribution
    if isinstance(distribution, NoisyMaxCPD):
        tables = {table: with_parameters(table, new) for table in {*distribution.links, distribution.leak}}
        links = tuple(map(tables.get, distribution.links))
        return replace(distribution, leak=tables[distribution.leak], links=links)  # type: ignore[arg-type]
    assert isinstance(distribution, TabularCPD | DensityCPD)
    return replace(distribution, rows=new[distribution.rows])  # type: ignore[arg-type]


def is_unlearned(distribution: CPD) -> bool:
    return isinstance(distribution, UnknownCPD) or any(block.origin.unknown for block in blocks_of(distribution))


def stacked(blocks: Sequence[Parameters]) -> Parameters:
    """The rows of blocks of one kind, as one."""
    if isinstance(blocks[0], GaussianMixture):
        return GaussianMixture.stacked(cast(Sequence[GaussianMixture], blocks))
    if isinstance(blocks[0], Poisson):
        return Poisson(np.concatenate([cast(Poisson, block).rates for block in blocks]))
    return CategoricalRows(np.concatenate([cast(CategoricalRows, block).floats for block in blocks]))


def taken(block: Parameters, rows: Array) -> Parameters:
    if isinstance(block, GaussianMixture):
        return GaussianMixture(block.weights[rows], block.means[rows], block.deviations[rows])
    return CategoricalRows(block.floats[rows]) if isinstance(block, CategoricalRows) else Poisson(block.rates[rows])
