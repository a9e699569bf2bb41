"""A structure with its numbers, laid out for the kernels."""

import functools
import math
from collections.abc import Mapping
from functools import cached_property
from typing import NamedTuple

import numpy as np

from bnet.arrays import Array
from bnet.data.records import Records
from bnet.inference.temporal.slices import slice_state_space
from bnet.inference.temporal.state_space import StateSpace, diagram_state_space
from bnet.kernels.scans import Moves
from bnet.model.blocks import Parameters
from bnet.model.state_diagrams import StateDiagram
from bnet.model.tables import CategoricalRows
from bnet.model.templates import Template

# Scaled floats are tried only if no move is less likely than this.
_LOG_TAME = math.log(1e-80)
# A likelihood below this share of its step's largest counts as this. If that could matter, the guard trips.
_LOG_FAINTEST = math.log(1e-250)
_LARGEST_SYMBOL_TABLE = 2**22


class Likelihoods(NamedTuple):
    """Those of step `t` are the row `rows[t]`. Each row's logarithms are less its peak."""

    logs: Array
    peaks: Array
    rows: Array
    values: Array

    def part(self, first: int, end: int) -> "Likelihoods":
        return self._replace(rows=self.rows[first:end])


def state_space_of(template: Template) -> StateSpace:
    return diagram_state_space(template) if isinstance(template, StateDiagram) else slice_state_space(template)


class Chain:
    """`new` replaces some of the structure's blocks. `start`, `final` and the edges' `logs` are logarithms."""

    def __init__(self, state_space: StateSpace, new: Mapping[Parameters, Parameters] = {}) -> None:
        self.state_space, self.size = state_space, state_space.size
        entries = [
            block.floats for old in state_space.blocks if isinstance(block := new.get(old, old), CategoricalRows)
        ]
        with np.errstate(divide="ignore"):
            used = np.log(np.concatenate([[], *entries], None))[state_space.entry_of_use]
        self.path_logs = np.bincount(state_space.path_of_use, used, len(state_space.sources))
        self.sources, self.targets, edge_of_path = state_space.edges
        self.logs = np.full(len(self.sources), -np.inf)
        if len(self.logs) == len(edge_of_path):
            self.logs[edge_of_path] = self.path_logs
        else:
            np.logaddexp.at(self.logs, edge_of_path, self.path_logs)
        self.is_first, self.is_last = self.sources == self.size, self.targets == self.size
        self.is_inner = ~(self.is_first | self.is_last)
        start, final = np.full(self.size + 1, -np.inf), np.full(self.size + 1, -np.inf if state_space.has_end else 0.0)
        start[self.targets[self.is_first]], final[self.sources[self.is_last]] = (
            self.logs[self.is_first],
            self.logs[self.is_last],
        )
        self.start, self.final, self.log_of_nothing = start[:-1], final[:-1], float(final[-1])
        self.emitted = {
            name: each.numbers(state_space.variables[name], new) for name, each in state_space.emission_models.items()
        }
        self.can_use_scaling = self.logs.min(where=self.logs > -np.inf, initial=0) > _LOG_TAME
        is_mixing = np.count_nonzero(self.logs[self.is_inner] > -np.inf) == self.size**2 and self.final.min() > -np.inf
        self.is_guarded = not is_mixing
        self._symbol_tables: dict[str, Likelihoods] = {}

    @cached_property
    def transitions(self) -> Moves:
        return self._moves(self.sources, self.targets, np.exp(self.logs), 0)

    @cached_property
    def reverse_transitions(self) -> Moves:
        return self._moves(self.targets, self.sources, np.exp(self.logs), 0)

    @cached_property
    def log_transitions(self) -> Moves:
        return self._moves(self.sources, self.targets, self.logs, -np.inf)

    @cached_property
    def log_reverse_transitions(self) -> Moves:
        return self._moves(self.targets, self.sources, self.logs, -np.inf)

    def has_symbol_table(self, records: Records) -> bool:
        """Whether one small table serves every step."""
        sizes = [len(self.state_space.variables[name].states) for name in records.columns]
        return len(sizes) == 1 and 0 < sizes[0] * self.size <= _LARGEST_SYMBOL_TABLE

    def likelihoods(self, records: Records) -> Likelihoods:
        if self.has_symbol_table(records):
            ((name, codes),) = records.columns.items()
            if name not in self._symbol_tables:
                # The last row is for a gap, whose code is -1.
                symbols = np.append(np.arange(len(self.state_space.variables[name].states)), -1)
                self._symbol_tables[name] = _scaled(self._logs(name, symbols))
            return self._symbol_tables[name]._replace(rows=np.ascontiguousarray(codes, np.int64))
        parts = (self._logs(name, values) for name, values in records.columns.items())
        return _scaled(sum(parts, next(parts)) if records.columns else np.zeros((records.count, self.size)))

    def _logs(self, name: str, values: Array) -> Array:
        """Steps by states."""
        if name in self.state_space.hidden:
            return np.where((values[:, None] == self.state_space.hidden[name]) | (values[:, None] < 0), 0.0, -np.inf)
        block, rows = self.emitted[name], self.state_space.emission_models[name].rows
        if isinstance(block, CategoricalRows):
            with np.errstate(divide="ignore"):
                logs, is_gap = np.log(block.floats.T[values]).take(rows, axis=1), values < 0
        else:
            (used, places), is_gap = np.unique(rows, return_inverse=True), np.isnan(values[:, 0])
            logs = block.log_densities(np.nan_to_num(values), used).take(places, axis=1)
        logs[is_gap] = 0
        return np.asarray(logs)

    def _moves(self, states: Array, others: Array, values: Array, absent: float) -> Moves:
        states, others, values = states[self.is_inner], others[self.is_inner], values[self.is_inner]
        side = self.size if 4 * len(states) > self.size**2 else 0
        matrix, order = np.full((side, side), float(absent)), states.argsort(kind="stable")
        if side:
            matrix[states, others] = values
        starts = states[order].searchsorted(np.arange(self.size + 1))
        return Moves(starts.astype(np.uint32), others[order].astype(np.uint32), values[order], matrix)


def _scaled(logs: Array) -> Likelihoods:
    # NumPy reduces slowly along a short axis.
    peaks = np.maximum(logs.max(axis=1) if logs.shape[1] > 16 else functools.reduce(np.maximum, logs.T), -1e300)
    logs -= peaks[:, None]
    values = np.exp(np.maximum(logs, _LOG_FAINTEST))
    values[logs == -np.inf] = 0
    return Likelihoods(logs, peaks, np.arange(len(logs)), values)
