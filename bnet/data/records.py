"""Rows of data, encoded as arrays for a model's variables."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from bnet.arrays import Array
from bnet.model.dag import Model
from bnet.model.findings import ContinuousObservation, Finding, Findings, StateObservation, in_state
from bnet.variables import Variable


class FaultyRow(Exception):
    """An error that one row caused. The source of the records adds where in its table that row is."""

    def __init__(self, row: int, error: Exception) -> None:
        super().__init__(row, error)
        self.row, self.error = row, error


@dataclass(frozen=True)
class Records:
    """A batch of `count` rows, with an array for each observed variable.

    A discrete variable has state indices of shape (count,), with -1 for a missing value. A continuous variable has
    floats of shape (count, dimensions), with NaN for a missing value.
    """

    count: int
    columns: Mapping[str, Array]
    # For a plate that is observed whole: a sparse matrix of rows by members, with counts, or 1 for true.
    matrices: Mapping[str, Any] = field(default_factory=dict)
    weights: Array | None = None
    # The position of the first row in its table.
    first: int = 0
    # If the reader keeps them, every column of the table as an Arrow array. Parts of the records do not have them.
    cells: Sequence[Any] = ()

    def part(self, first: int, end: int) -> "Records":
        """Return the rows from `first` up to, but without, `end`."""
        rows = slice(first, end)
        return Records(
            min(end, self.count) - first,
            {name: values[rows] for name, values in self.columns.items()},
            {name: matrix[rows] for name, matrix in self.matrices.items()},
            None if self.weights is None else self.weights[rows],
            self.first + first,
        )

    def take(self, rows: Array) -> "Records":
        """Return the rows at some positions. An error in one of them needs `numbering_faults` to find its row."""
        return Records(
            len(rows),
            {name: values[rows] for name, values in self.columns.items()},
            {name: matrix[rows] for name, matrix in self.matrices.items()},
            None if self.weights is None else self.weights[rows],
        )

    @contextmanager
    def numbering_faults(self, rows: Array) -> Iterator[None]:
        """Give a `FaultyRow` of a block that works on `take(rows)` the position that its row has in the table."""
        try:
            yield
        except FaultyRow as fault:
            raise FaultyRow(self.first + int(rows[fault.row]), fault.error) from None

    def pieces(self, size: int) -> Iterator["Records"]:
        """Split the records into batches of at most `size` rows."""
        if self.count <= size:
            return iter([self])
        return (self.part(first, first + size) for first in range(0, self.count, size))

    def present(self, name: str) -> Array:
        """Return a Boolean array of shape (count,) that marks the rows in which the variable is observed."""
        values = self.columns.get(name)
        if values is None:
            return np.zeros(self.count, bool)
        is_discrete = values.ndim == 1
        return values >= 0 if is_discrete else ~np.isnan(values[:, 0])

    def findings(self, model: Model, row: int) -> dict[str, Finding]:
        """Return the observed values of one row, as evidence."""
        findings: dict[str, Finding] = {}
        for name, values in self.columns.items():
            if values.ndim == 1:
                if (state := values.item(row)) >= 0:
                    findings[name] = in_state(state)
            elif not np.isnan(values[row, 0]):
                is_vector = model.variable(name).dimensions > 0
                findings[name] = ContinuousObservation(tuple(values[row].tolist()), is_vector)
        return findings


def sequence_records(
    variables: Mapping[str, Variable], places: Mapping[str, tuple[str, int]], findings: Findings, steps: int
) -> Records:
    """Return observations as a row for each time step. `places` has the variable and the step of each."""
    columns: dict[str, Array] = {}
    for member, finding in findings.items():
        name, step = places[member]
        if name not in columns:
            columns[name] = _all_missing(variables[name], steps)
        if isinstance(finding, StateObservation):
            columns[name][step] = finding.state
        elif isinstance(finding, ContinuousObservation):
            columns[name][step] = finding.values
    return Records(steps, columns)


def _all_missing(variable: Variable, count: int) -> Array:
    if variable.is_discrete:
        return np.full(count, -1)
    return np.full((count, max(variable.dimensions, 1)), np.nan)


def concatenated(parts: Sequence[Records]) -> Records:
    """Join batches end to end, without their weights and matrices. Where a batch lacks a column, it is missing."""
    if len(parts) == 1:
        return parts[0]
    examples = {name: values for part in parts for name, values in part.columns.items()}
    columns = {}
    for name, example in examples.items():
        missing = np.array(np.nan) if example.ndim > 1 else np.array(-1, np.int8)
        arrays = []
        for part in parts:
            if name in part.columns:
                arrays.append(part.columns[name])
            else:
                arrays.append(np.broadcast_to(missing, (part.count, *example.shape[1:])))
        columns[name] = np.concatenate(arrays)
    return Records(sum(part.count for part in parts), columns)
