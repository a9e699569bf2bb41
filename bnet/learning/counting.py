"""The statistics of a network's blocks from some records: counted, or expected under the current numbers."""

import math
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from bnet.arrays import Array
from bnet.data.records import Records
from bnet.inference.exact.sparse_plates import SparsePlate
from bnet.learning.statistics import Moments, Statistics, by_row
from bnet.model.blocks import Parameters, blocks_of
from bnet.model.dag import Model
from bnet.model.densities import DensityCPD, GaussianMixture, Poisson
from bnet.model.events import truths
from bnet.model.gates import FALSE, TRUE, DeterministicCPD
from bnet.model.tables import TabularCPD


def all_blocks(model: Model) -> list[Parameters]:
    """Statistics are kept by position in this list, which means the same in another process."""
    return [block for family in model.families.values() for block in blocks_of(family.distribution)]


@dataclass
class CompleteCaseStatistics:
    """What the complete cases of each family say, and whether that is all that there is to learn."""

    statistics: Statistics[int] = field(default_factory=Statistics)
    # The moments of all readings, where some lack their parents. EM starts on their scale.
    scales: Statistics[int] = field(default_factory=Statistics)
    rows: int = 0
    empty_rows: int = 0
    seen: Counter[str] = field(default_factory=Counter)
    needs_em: bool = False

    def absorb(self, other: "CompleteCaseStatistics") -> None:
        self.statistics.absorb(other.statistics)
        self.scales.absorb(other.scales)
        self.rows, self.empty_rows = self.rows + other.rows, self.empty_rows + other.empty_rows
        self.seen.update(other.seen)
        self.needs_em |= other.needs_em


def complete_case_statistics(model: Model, learned: Collection[str], records: Records) -> CompleteCaseStatistics:
    """A gap with nothing observed below it says nothing, so only a gap above a finding calls for EM."""
    records, numbers = with_gates_filled(model, records), {block: at for at, block in enumerate(all_blocks(model))}
    present = {name: records.present(name) for name in records.columns}
    filled = np.logical_or.reduce([np.full(records.count, bool(records.matrices)), *present.values()])
    census = CompleteCaseStatistics(rows=int(filled.sum()), empty_rows=int((~filled).sum()))
    census.seen.update({name: int(np.count_nonzero(rows)) for name, rows in present.items()})
    for name in (*records.columns, *records.matrices):
        family = model.families[name] if name in records.matrices else model.family(name)
        table, own = family.distribution, filled if name in records.matrices else present[name]
        is_complete = np.all(
            [own, *(present[p] if p in present else records.present(p) for p in family.parents)], axis=0
        )
        census.needs_em |= bool((is_complete != own).any())
        if (name if name in model.families else model.declared_name(name)) not in learned:
            continue
        if not isinstance(table, TabularCPD | DensityCPD) or (
            isinstance(table.rows, GaussianMixture) and table.rows.weights.shape[1] > 1
        ):
            census.needs_em = True
        if isinstance(table, TabularCPD | DensityCPD):
            statistic = _counted(model, name, family.parents, table, records, is_complete)
            census.statistics.add(numbers[table.rows], statistic)
            if isinstance(table, DensityCPD) and name in records.columns and (is_complete != own).any():
                census.scales.add(numbers[table.rows], Moments.whole(records.columns[name][own]))
    return census


def expected_statistics(model: Model, memory_limit: int, records: Records) -> Statistics[int]:
    from bnet.inference.exact.batch import (
        evaluate,  # It loads the kernels.
        require_possible,
    )

    statistics, numbers = Statistics[int](), {block: at for at, block in enumerate(all_blocks(model))}
    for piece in evaluate(model, with_gates_filled(model, records), memory_limit, counting=True):
        weights = np.ones(piece.records.count) if piece.records.weights is None else piece.records.weights
        logs = np.where(weights > 0, piece.logs[:, 0], 0)
        require_possible(model, piece.records, logs, memory_limit)
        statistics.log_likelihood += float(weights @ logs)
        for table, counts in zip(piece.factor_graph.tables, piece.counts, strict=True):
            if table.rows in numbers:
                statistics.add(numbers[table.rows], by_row(counts, table.row_of, len(table.rows)))
        for name, cases in piece.cases.items():
            if name in piece.records.matrices:
                plate = SparsePlate(model, name)
                statistics.add(numbers[plate.block], _of_plate(plate, piece.records.matrices[name], cases))
                continue
            density, present = model.family(name).distribution, piece.records.present(name)
            assert isinstance(density, DensityCPD)
            readings, cases = piece.records.columns[name][present], cases[present]
            groups = ((row, readings, cases @ (density.row_of == row)) for row in set(density.row_of.tolist()))
            statistics.add(numbers[density.rows], Moments.of(density.rows, groups))
    return statistics


def with_gates_filled(model: Model, records: Records) -> Records:
    """A gate whose inputs are observed is as good as observed itself."""
    if not any(isinstance(family.distribution, DeterministicCPD) for family in model.families.values()):
        return records
    columns = dict(records.columns)
    for name, family in model.ancestry(name for name in model.discrete if name not in columns).items():
        if isinstance(gate := family.distribution, DeterministicCPD) and columns.keys() >= set(family.parents):
            inputs = [columns[parent] for parent in family.parents]
            states = np.where(truths(gate.event, dict(zip(gate.inputs, inputs, strict=True))), TRUE, FALSE)
            given = columns.get(name, np.array(-1))
            columns[name] = np.where((given < 0) & (np.min(inputs, axis=0) >= 0), states, given).astype(np.int8)
    return replace(records, columns=columns)


def _counted(
    model: Model,
    name: str,
    parents: tuple[str, ...],
    table: TabularCPD | DensityCPD,
    records: Records,
    is_complete: Array,
) -> Any:
    chosen = slice(None) if is_complete.all() else is_complete
    weights = None if records.weights is None else records.weights[chosen]
    count = int(np.count_nonzero(is_complete))
    states = [records.columns[parent][chosen] if count else np.zeros(0, int) for parent in parents]
    if name in records.matrices:
        sizes = [len(model.states(parent)) for parent in parents]
        cases = np.zeros((records.count, math.prod(sizes)))
        positions = np.ravel_multi_index(states, sizes) if parents else 0
        cases[np.flatnonzero(is_complete), positions] = 1 if weights is None else weights
        return _of_plate(SparsePlate(model, name), records.matrices[name], cases)
    rows, values = table.rows_for(states, count), records.columns[name][chosen]
    if isinstance(table, TabularCPD):
        entries = rows.astype(np.intp) * table.size + values
        return np.bincount(entries, weights, table.rows.written.size).reshape(-1, table.size).astype(float)
    order, weights = rows.argsort(kind="stable"), np.ones(count) if weights is None else weights
    groups = np.split(order, np.flatnonzero(np.diff(rows[order])) + 1) if count else []
    return Moments.of(table.rows, ((rows[group[0]], values[group], weights[group]) for group in groups))


def _of_plate(plate: SparsePlate, matrix: Any, cases: Array) -> Any:
    """`cases` has each row's weight for each combination of the parents' states."""
    rows, size = plate.rows.ravel(), len(plate.block)
    sums = np.bincount(rows, (matrix.T @ cases).ravel(), size)
    counts = np.bincount(rows, np.tile(cases.sum(axis=0), len(plate.rows)), size)
    if isinstance(plate.block, Poisson):
        return Moments(counts[:, None], (sums / np.where(counts, counts, 1))[:, None, None], np.zeros((size, 1, 1)))
    both = [sums, np.maximum(counts - sums, 0)]
    return np.column_stack(both[::-1] if plate.variable.true_position else both)
