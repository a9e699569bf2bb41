"""Readings that leave the EM of a Kalman filter without a maximum: constant ones, repeated ones, or none."""

from collections.abc import Sequence

import networkx as nx
import numpy as np

from bnet.arrays import Array
from bnet.cpds.statistics import VARIANCE_FLOOR
from bnet.errors import warn
from bnet.inference.kalman.structure import Structure
from bnet.notation import listing

# Two columns are one if a line through them leaves no more than this share of the variance.
_COLLINEAR = 1e-12
_FEWEST_FOR_A_LINE = 4


def warn_of_uninformed(structure: Structure, learned: Sequence[str], values: Array) -> None:
    """Warn of the `learned` variables on which no reading depends. `values` has the shape (steps, values)."""
    graph, observed = structure.template.model.graph, _observed(structure, values)
    informed = observed.union(*(nx.ancestors(graph, name) for name in observed))
    if unseen := [name for name in dict.fromkeys(learned) if name not in informed and name in structure.values]:
        warn(f"the data say nothing of {listing(unseen)}: no reading depends on it, so a '?' stays a guess")


def variance_floors(structure: Structure, learned: Sequence[str], values: Array) -> list[Array | None]:
    """Return a least variance for each `learned` variable whose likelihood may have no bound, and warn of those."""
    template, graph = structure.template, structure.template.model.graph
    names = [structure.name_of(position) for position in range(structure.value_count)]
    floors, varying, constant = np.zeros(len(names)), [], {}
    for position, (name, column) in enumerate(zip(names, values.T, strict=True)):
        readings = column[~np.isnan(column)]
        if len(readings) < 2 or name not in learned or name in template.outside:
            continue
        if readings.min() < readings.max():
            varying.append(position)
            continue
        warn(f"'{name}' is always {readings[0]:g} in the data, so a deviation that is learned for it means nothing")
        floors[position] = constant[name] = VARIANCE_FLOOR * (readings[0] ** 2 or 1)

    observed = _observed(structure, values)
    for name in structure.values.keys() - observed:
        sensors = observed & nx.descendants(graph, name)
        if sensors and sensors <= constant.keys():
            floors[structure.values[name]] = min(constant[sensor] for sensor in sensors)

    repeated = np.array(varying, int)[_are_repeated(values[:, varying])].tolist()
    if repeated:
        floors[repeated] = VARIANCE_FLOOR * np.nanvar(values[:, repeated], axis=0)
        columns = listing(dict.fromkeys(f"'{names[position]}'" for position in repeated))
        warn(
            f"the readings of {columns} repeat each other but for their units, so the deviations that are learned "
            "for them may mean nothing; keep just one of such columns"
        )
    own_floors = (floors[structure.values.get(name, [])] for name in learned)
    return [each if each.any() else None for each in own_floors]


def _observed(structure: Structure, values: Array) -> set[str]:
    return set(map(structure.name_of, np.flatnonzero(~np.isnan(values).all(axis=0)).tolist()))


def _are_repeated(columns: Array) -> Array:
    """Return whether each column is a linear function of another, at the steps where both have readings."""
    is_read = (~np.isnan(columns)).astype(float)
    with np.errstate(all="ignore"):
        scores = np.nan_to_num((columns - np.nanmean(columns, axis=0)) / np.nanstd(columns, axis=0))
        # Each entry is over the steps that its two columns share.
        counts, sums = is_read.T @ is_read, scores.T @ is_read
        squares = (scores**2).T @ is_read - sums**2 / counts
        products = scores.T @ scores - sums * sums.T / counts
        is_line = products**2 > (1 - _COLLINEAR) * squares * squares.T
    varies = squares > _COLLINEAR * counts
    is_pair = is_line & varies & varies.T & (counts >= _FEWEST_FOR_A_LINE)
    np.fill_diagonal(is_pair, False)
    return np.asarray(is_pair.any(axis=1))
