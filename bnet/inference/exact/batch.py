"""Exact inference for many rows of data at once, whichever cells are missing."""

from collections.abc import Iterator, Sequence
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from bnet.arrays import Array
from bnet.data.records import FaultyRow, Records
from bnet.errors import ImpossibleEvidence
from bnet.inference.engine import Engine
from bnet.inference.exact.circuit import arithmetic_circuit
from bnet.inference.exact.sparse_plates import SparsePlate
from bnet.inference.factor_graph import FactorGraph
from bnet.inference.factors import Scope
from bnet.inference.limits import require_memory
from bnet.inference.options import AUTO
from bnet.kernels import circuits
from bnet.kernels.threads import in_threads
from bnet.model.dag import Model
from bnet.model.densities import DensityCPD

# Past this many products for a row, it pays to plan for the gaps of a few rows at a time.
_MOST_PRODUCTS = 20_000_000
_FEW_ROWS = 8
_LANES, _BYTES_OF_SLOTS = 64, 2**25
_ROWS_IN_A_JOB, _NUMBERS_IN_A_JOB = 2**13, 2**21


class Evaluation(NamedTuple):
    """For some records: log P(row, target's state) and, if counting was asked for, what the rows imply.

    `counts` has the weighted expected counts of each of the problem's tables, by cases and states. `cases` has,
    for each continuous leaf and sparse plate, each row's weighted posterior of the parents' combinations.
    """

    records: Records
    factor_graph: FactorGraph
    logs: Array
    counts: list[Array]
    cases: dict[str, Array]


class _Input(NamedTuple):
    """The free variables of a table, its entries for them, the columns and strides of the others, and its size."""

    scope: Scope
    places: Array
    pairs: list[tuple[int, int]]
    entries: int


def evaluate(
    model: Model, records: Records, memory_limit: int, *, target: str | None = None, counting: bool = False
) -> Iterator[Evaluation]:
    batch = _Batch(model, records, target, counting)
    if records.count == 1 or (batch.circuit.plan.work <= _MOST_PRODUCTS and batch.memory <= memory_limit):
        require_memory(batch.memory, memory_limit)
        yield from in_threads(batch.run, records.pieces(batch.job_size))
        return
    for piece in records.pieces(min(_FEW_ROWS, records.count // 2)):
        yield from evaluate(model, piece, memory_limit, target=target, counting=counting)


def require_possible(model: Model, records: Records, logs: Array, memory_limit: int) -> None:
    if logs.min(initial=0) == -np.inf:
        row, engine = int(logs.argmin()), Engine(model, memory_limit)
        findings = records.findings(model, row)
        is_explained = engine.mass(findings, AUTO).is_zero
        reason = str(engine.impossible(findings)) if is_explained else "the evidence is impossible"
        raise FaultyRow(records.first + row, ImpossibleEvidence(f"{reason}; fitting with an alpha leaves no zeros"))


class _Batch:
    """A variable that is always observed is looked up in each table, by the row's code. So is a leaf.

    Any other variable that is sometimes observed gets a table of its own, which says which states the row allows.
    In that table and in a leaf's, the code of a gap is one less than the first state's, and finds only ones.
    """

    def __init__(self, model: Model, records: Records, target: str | None, counting: bool) -> None:
        self.model, self.target, self.counting = model, target, counting
        self.plates = {name: SparsePlate(model, name) for name in records.matrices}
        for name in self.plates:
            model.families[name].learned(name)
        present = {name: records.present(name) for name in records.columns}
        observed = [name for name, rows in present.items() if rows.any()]
        # These act on their parents through a table of likelihoods for each row.
        self.folded = {name: model.family(name).parents for name in observed if not model.states(name)}
        self.folded |= {name: plate.parents for name, plate in self.plates.items()}
        self.coded = [name for name in observed if name not in self.folded]
        targets = [target] if target else []
        wanted = [*targets, *(parent for parents in self.folded.values() for parent in parents)]
        factor_graph = self.factor_graph = FactorGraph(model, [*wanted, *self.coded], {})
        inner = {
            *map(factor_graph.numbers.get, wanted),
            *(parent for parents in factor_graph.parents for parent in parents),
        }
        columns = {factor_graph.numbers[name]: column for column, name in enumerate(self.coded)}
        self.looked_up = {v: at for v, at in columns.items() if v not in inner or present[self.coded[at]].all()}
        self.tables, self.inputs = list[Array](), list[_Input]()
        for variable, table in enumerate(factor_graph.tables):
            values, has_gaps = table.floats.reshape(-1, table.size), variable in self.looked_up
            self.tables.append(np.column_stack([np.ones(len(values)), values]) if has_gaps else values)
            self.inputs.append(self._input([*factor_graph.parents[variable], variable], has_gaps=has_gaps))
        for variable in sorted(columns.keys() - self.looked_up.keys()):
            size = factor_graph.sizes[variable]
            self.tables.append(np.vstack([np.ones(size), np.eye(size)]))
            self.inputs.append(
                _Input(factor_graph.scope([variable]), size + np.arange(size), [(columns[variable], size)], size)
            )
        for parents in self.folded.values():
            each = self._input([factor_graph.numbers[parent] for parent in parents], has_gaps=False)
            self.inputs.append(each._replace(pairs=[*each.pairs, (len(self.coded), each.entries)]))
        self.circuit = arithmetic_circuit(
            tuple(each.scope for each in self.inputs), tuple(factor_graph.sizes), factor_graph.free(targets)
        )
        self._circuits: dict[tuple[int, ...], circuits.Circuit] = {}
        work, slots = self.circuit.plan.work, self.circuit.slots
        self.lanes = max(1, min(_LANES, records.count, _BYTES_OF_SLOTS // (8 * slots)))
        self.memory = 12 * work + 16 * slots * self.lanes
        numbers = sum(each.entries for each in self.inputs[len(self.tables) :]) + len(self.coded) + 1
        # Cutting a sparse matrix would cost more than its rows do.
        most = records.count if self.plates else _ROWS_IN_A_JOB
        self.job_size = max(self.lanes, min(most, _NUMBERS_IN_A_JOB // numbers, 2**30 // (work + 1)))

    def run(self, records: Records) -> Evaluation:
        likelihoods = [self._log_likelihoods(name, records) for name in self.folded]
        peaks = [np.maximum(logs.max(axis=1, keepdims=True), -1e300) for logs in likelihoods]
        relative = np.concatenate([[], *(logs - peak for logs, peak in zip(likelihoods, peaks, strict=True))], None)
        fixed = np.concatenate([[], *self.tables], None)
        offsets = [*accumulate([*(each.size for each in self.tables), *(each.size for each in likelihoods)], initial=0)]
        circuit, codes = self._circuit(tuple(offsets[: len(self.inputs)])), self._codes(records)
        logs = np.empty((records.count, len(self.model.states(self.target)) if self.target else 1))
        weights = np.ones(records.count) if records.weights is None else np.array(records.weights)
        counts = np.zeros(offsets[-1] * self.counting)
        values = np.concatenate([fixed, np.exp(relative)])
        again = np.flatnonzero(circuits.run(circuit, values, codes, False, self.lanes, logs, weights, counts))
        if len(again):
            with np.errstate(divide="ignore"):
                values, redone = np.concatenate([np.log(fixed), relative]), logs[again]
            circuits.run(circuit, values, codes[:, again].copy(), True, self.lanes, redone, weights[again], counts)
            logs[again] = redone
        # The peaks are the same for all states of a target, and would only cost its posterior precision.
        logs += 0 if self.target else sum(peaks)
        if not self.counting:
            return Evaluation(records, self.factor_graph, logs, [], {})
        parts = np.split(counts, offsets[1:-1])
        by_table = [
            part.reshape(values.shape)[:, -table.size :]
            for part, values, table in zip(parts, self.tables, self.factor_graph.tables, strict=False)
        ]
        cases = [part.reshape(records.count, -1) for part in parts[len(self.tables) :]]
        return Evaluation(records, self.factor_graph, logs, by_table, dict(zip(self.folded, cases, strict=False)))

    def _input(self, variables: Sequence[int], *, has_gaps: bool) -> _Input:
        places, pairs, stride = np.array([int(has_gaps)]), [], 1
        for variable in reversed(variables):
            size = self.factor_graph.sizes[variable]
            if variable in self.looked_up:
                pairs.append((self.looked_up[variable], stride))
            else:
                places = np.add.outer(np.arange(size) * stride, places).ravel()
            stride *= size + (has_gaps and variable == variables[-1])
        return _Input(self.factor_graph.scope(v for v in variables if v not in self.looked_up), places, pairs, stride)

    def _log_likelihoods(self, name: str, records: Records) -> Array:
        if name in self.plates:
            return self.plates[name].log_likelihoods(records.matrices[name], whole=not self.target)
        density, present = self.model.family(name).learned(name), records.present(name)
        assert isinstance(density, DensityCPD)
        logs = np.zeros((records.count, len(density.row_of)))
        logs[present] = density.rows.log_densities(records.columns[name][present], density.row_of)
        return logs

    def _codes(self, records: Records) -> Array:
        """The last column holds each row's own position."""
        codes = np.empty((len(self.coded) + 1, records.count), np.int32)
        for number, name in enumerate(self.coded):
            codes[number] = records.columns[name]
        codes[-1] = np.arange(records.count)
        return codes

    def _circuit(self, offsets: tuple[int, ...]) -> circuits.Circuit:
        if offsets not in self._circuits:
            self._circuits[offsets] = self._new_circuit(offsets)
        return self._circuits[offsets]

    def _new_circuit(self, offsets: Sequence[int]) -> circuits.Circuit:
        places = [each.places + offset for each, offset in zip(self.inputs, offsets, strict=True)]
        return circuits.Circuit(
            self.circuit.slots,
            np.array(self.circuit.first_slots[: len(self.inputs) + 1]),
            np.cumsum([0, *(len(each.pairs) for each in self.inputs)]),
            np.array([pair for each in self.inputs for pair in each.pairs], int).reshape(-1, 2),
            np.concatenate([[0], *places]),
            self.circuit.products,
            self.circuit.roots,
        )
