"""Rows of data in a model's terms."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from bnet.arrays import Array
from bnet.model.dag import Model
from bnet.model.densities import Vector
from bnet.model.evidence import Finding


class FaultyRow(Exception):
    """Raised by work on records. Their source says where in its table the row is."""

    def __init__(self, row: int, error: Exception) -> None:
        super().__init__(row, error)
        self.row, self.error = row, error


@dataclass(frozen=True)
class Records:
    """A discrete variable has positions of states, -1 for a gap; a continuous one has rows of numbers, or NaN."""

    count: int
    columns: Mapping[str, Array]
    # For a plate that is observed whole: a sparse matrix of rows by members, with counts, or 1 for true.
    matrices: Mapping[str, Any] = field(default_factory=dict)
    weights: Array | None = None
    # The position of the first row in its table.
    first: int = 0

    def part(self, first: int, end: int) -> "Records":
        rows = slice(first, end)
        return Records(
            min(end, self.count) - first,
            {name: values[rows] for name, values in self.columns.items()},
            {name: matrix[rows] for name, matrix in self.matrices.items()},
            None if self.weights is None else self.weights[rows],
            self.first + first,
        )

    def pieces(self, size: int) -> Iterator["Records"]:
        if self.count <= size:
            return iter([self])
        return (self.part(first, first + size) for first in range(0, self.count, size))

    def present(self, name: str) -> Array:
        values = self.columns.get(name)
        if values is None:
            return np.zeros(self.count, bool)
        return values >= 0 if values.ndim == 1 else ~np.isnan(values[:, 0])

    def findings(self, model: Model, row: int) -> dict[str, Finding]:
        findings: dict[str, Finding] = {}
        for name, values in self.columns.items():
            if self.present(name)[row]:
                is_vector = model.variable(name).dimensions
                findings[name] = Vector(tuple(values[row].tolist())) if is_vector else values[row].item()
        return findings


def concatenated(parts: Sequence[Records]) -> Records:
    """A column that a part lacks is gaps there."""
    if len(parts) == 1:
        return parts[0]
    columns = {}
    for name, like in {name: values for part in parts for name, values in part.columns.items()}.items():
        gap = np.array(np.nan) if like.ndim > 1 else np.array(-1, np.int8)
        columns[name] = np.concatenate(
            [part.columns.get(name, np.broadcast_to(gap, (part.count, *like.shape[1:]))) for part in parts]
        )
    return Records(sum(part.count for part in parts), columns)
