"""A state space with its numbers, laid out for the kernels."""

import copy
import functools
import itertools
import math
from collections.abc import Iterator
from typing import NamedTuple, cast

import numpy as np

from bnet.arrays import Array
from bnet.cpds.base import Replacements, RowCPD
from bnet.cpds.categorical import CategoricalRows
from bnet.cpds.decimals import LOWEST_LOG, as_decimals, as_floats, less_largest, long_decimals
from bnet.cpds.gaussian import GaussianMixture
from bnet.cpds.multivariate import CorrelatedMixture
from bnet.cpds.parameters import Parameters
from bnet.data.records import Records
from bnet.errors import QueryError
from bnet.inference.outliers import LARGEST_PRECISE_LOG, require_in_range, warn_if_imprecise
from bnet.inference.temporal.hybrid_tables import HybridTables, with_past
from bnet.inference.temporal.soft_evidence import WeightedEmissions
from bnet.inference.temporal.state_space import StateSpace
from bnet.kernels.loading import SCANS, imported
from bnet.kernels.moves import Moves
from bnet.kernels.threads import in_threads, short_runs
from bnet.notation import listing

# Scaled floats are tried only if no transition is less likely than this.
_LOG_RAREST_SCALED = math.log(1e-80)
# A likelihood below this share of its step's largest counts as this. If that could matter, the guard trips.
_LOG_FAINTEST = math.log(1e-250)
# The log-likelihood of a state that gives a reading a mere density, where another gives it a probability (an atom).
# It is finite, so that a pass can tell a sequence that needs such a state from one that is impossible.
_LOG_OUTWEIGHED = -1e290
# Gathering a row of likelihoods takes as long as reading so many in order.
_GATHERING_COST = 8
_LOWEST_PEAK = -1e300
# Fewer likelihoods than this never repay compiling the kernels for them.
_FEWEST_FOR_KERNELS = 2**11
# The kernels take a diagonal covariance as a full one, which pays only for short vectors.
_MOST_DIAGONAL_DIMENSIONS = 4
_LARGEST_SYMBOL_TABLE = 2**22
# A piece of a sequence has about this many numbers, one for each step and state, which fit in a core's cache.
NUMBERS_IN_A_PIECE = 2**17
_FEWEST_STEPS_IN_A_PIECE = 256
# A state costs a kernel no more than this many edges. Counting it so keeps a run within one piece.
_WORK_OF_A_STATE = 256
# What a pass in NumPy takes for a call, for a step, and for each edge at each step.
_SECONDS_PER_CALL = 3e-5
_SECONDS_PER_STEP = 4e-6
_SECONDS_PER_DENSE_EDGE = 3e-10
_SECONDS_PER_SPARSE_EDGE = 6e-9
# A pass in logarithms takes this many times as long as a sparse one.
_SLOWDOWN_IN_LOGS = 3


class Likelihoods(NamedTuple):
    """The likelihood of each step's observations under each state. Those of step `t` are in the row `rows[t]`.

    `logs` has the shape (rows, states), and each row is less its largest, which is in `peaks`. `values` is `exp(logs)`.
    """

    logs: Array
    peaks: Array
    rows: Array
    values: Array

    @classmethod
    def empty(cls, steps: int, states: int) -> "Likelihoods":
        """Return arrays with a row for each step, to be filled in."""
        # The allocator reuses one large block from call to call, where it would page in several smaller ones afresh.
        block = np.empty((2 * states + 1) * steps)
        logs, values = block[steps:].reshape(2, steps, states)
        return cls(logs, block[:steps], np.arange(steps), values)

    def part(self, first: int, end: int) -> "Likelihoods":
        """Return those of a run of steps."""
        return self._replace(rows=self.rows[first:end])

    def undo_floor(self, beliefs: Array) -> None:
        """Correct, in place, the beliefs of a scaled pass for the `values` that were raised to the floor."""
        # A table of symbols may be far longer than the steps, of which a tracker has only one.
        logs = self.logs[self.rows] if _GATHERING_COST * len(self.rows) < len(self.logs) else self.logs
        if logs.min(initial=0) < _LOG_FAINTEST and np.any((logs > -np.inf) & (logs < _LOG_FAINTEST)):
            beliefs *= np.exp(np.minimum(self.logs[self.rows] - _LOG_FAINTEST, 0))

    def with_peaks(self, relative: float) -> float:
        """Return a log-probability of all the steps from one that is relative to their peaks."""
        warn_if_imprecise(relative)
        return relative + float(self.peaks[self.rows].sum())


class Chain:
    """A Markov chain with emissions. `start`, `final`, `path_logs` and the edges' `logs` are logarithms."""

    def __init__(self, state_space: StateSpace, new: Replacements | None = None) -> None:
        """During training, `new` replaces some of the state space's parameters."""
        new = new or {}
        self.state_space, self.size = state_space, state_space.size
        self.sources, self.targets, edge_of_path = state_space.edges
        self.path_logs = _path_logs(state_space, new)
        self.logs = np.full(len(self.sources), -np.inf)
        if len(self.logs) == len(edge_of_path):
            self.logs[edge_of_path] = self.path_logs
        else:
            np.logaddexp.at(self.logs, edge_of_path, self.path_logs)

        # Which edges come from the start, which go to the end, and which do neither.
        self.is_first, self.is_last = self.sources == self.size, self.targets == self.size
        self.is_inner = ~(self.is_first | self.is_last)
        start = np.full(self.size + 1, -np.inf)
        start[self.targets[self.is_first]] = self.logs[self.is_first]
        final = np.full(self.size + 1, -np.inf if state_space.has_end else 0.0)
        final[self.sources[self.is_last]] = self.logs[self.is_last]
        self.start, self.final = start[:-1], final[:-1]
        # The log-probability of a sequence with no steps.
        self.log_of_nothing = float(final[-1])

        self.emissions = {
            name: model.cpd(state_space.variables[name], new) for name, model in state_space.emission_models.items()
        }
        self.hybrid = {name: HybridTables(state_space, name, new) for name in state_space.hybrid}
        # EM on one sequence soon makes the start all but certain. That is safe, since a pass checks each step's total.
        rarest = np.where(self.is_first, _LOG_FAINTEST, _LOG_RAREST_SCALED)
        self.can_use_scaling = bool(((self.logs > rarest) | (self.logs == -np.inf)).all())
        # Where every state leads to every other, a state that underflows comes back at the next step.
        is_fully_connected = np.count_nonzero(self.logs[self.is_inner] > -np.inf) == self.size**2
        self.is_guarded = not (is_fully_connected and self.final.min() > -np.inf)
        self.is_reversed = False
        self._symbol_tables: dict[str, Likelihoods] = {}
        self._moves: dict[tuple[bool, bool], Moves] = {}

    @property
    def transitions(self) -> Moves:
        return self._for_kernels(is_transposed=False, in_logs=False)

    @property
    def reverse_transitions(self) -> Moves:
        return self._for_kernels(is_transposed=True, in_logs=False)

    @property
    def log_transitions(self) -> Moves:
        return self._for_kernels(is_transposed=False, in_logs=True)

    @property
    def log_reverse_transitions(self) -> Moves:
        return self._for_kernels(is_transposed=True, in_logs=True)

    def reversed(self) -> "Chain":
        """Return the chain with every edge turned around, whose forward pass goes from the last step to the first."""
        other = copy.copy(self)
        other.is_reversed = not self.is_reversed
        other.sources, other.targets = self.targets, self.sources
        other.is_first, other.is_last = self.is_last, self.is_first
        other.start, other.final = self.final, self.start
        return other

    def runs(self, steps: int, *, backwards: bool = False) -> Iterator[slice]:
        """Yield the runs in which a kernel is to pass over so many steps."""
        work_in_a_step = max(len(self.sources), _WORK_OF_A_STATE * self.size, 1)
        return short_runs(steps, work_in_a_step, backwards=backwards != self.is_reversed)

    def seconds_in_numpy(self, steps: int, *, in_logs: bool = False) -> float:
        """Return about how long one pass over so many steps takes without the kernels."""
        edges = len(self.sources)
        per_edge = _SECONDS_PER_DENSE_EDGE if self._is_dense(edges) and not in_logs else _SECONDS_PER_SPARSE_EDGE
        seconds = _SECONDS_PER_CALL + steps * (_SECONDS_PER_STEP + edges * per_edge)
        return _SLOWDOWN_IN_LOGS * seconds if in_logs else seconds

    def has_symbol_table(self, records: Records) -> bool:
        """Return whether one small table serves every step, as it does when one discrete variable is observed."""
        if len(records.columns) != 1 or self.hybrid:
            return False
        ((name, values),) = records.columns.items()
        return (
            values.ndim == 1 and 0 < len(self.state_space.variables[name].states) * self.size <= _LARGEST_SYMBOL_TABLE
        )

    def likelihoods(self, records: Records) -> Likelihoods:
        """Return the likelihoods of a sequence's observations."""
        records, _ = with_past(self.state_space, records)
        if self.has_symbol_table(records):
            ((name, codes),) = records.columns.items()
            if name not in self._symbol_tables:
                # The last row is for a missing value, whose code is -1.
                symbols = np.append(np.arange(len(self.state_space.variables[name].states)), -1)
                self._symbol_tables[name] = _scaled(self._log_likelihoods(name, symbols))
            return self._symbol_tables[name]._replace(rows=np.ascontiguousarray(codes, np.int64))
        if not records.columns:
            return _scaled(np.zeros((records.count, self.size)))
        steps_in_a_piece = max(NUMBERS_IN_A_PIECE // self.size, _FEWEST_STEPS_IN_A_PIECE)
        if records.count <= steps_in_a_piece:
            return self._likelihoods_of_piece(records, Likelihoods.empty(records.count, self.size))
        whole = Likelihoods.empty(records.count, self.size)

        def fill(first: int) -> None:
            steps = slice(first, first + steps_in_a_piece)
            piece = Likelihoods(*(each[steps] for each in whole))
            self._likelihoods_of_piece(records.part(steps.start, steps.stop), piece)

        list(in_threads(fill, range(0, records.count, steps_in_a_piece)))
        return whole

    def is_outweighed(self, relative: float) -> bool:
        """Return whether a log-probability, less its steps' peaks, is that of paths on which a density met an atom."""
        return bool(self.hybrid) and -math.inf < relative < _LOG_OUTWEIGHED / 2

    def require_atoms(self, relative: float) -> None:
        """Refuse a sequence that has only such paths, since a scan cannot weigh one against another."""
        if self.is_outweighed(relative):
            names = listing(f"'{name}'" for name in self.hybrid if not self.state_space.variables[name].is_discrete)
            raise QueryError(
                f"a scan cannot weigh this sequence: some states give readings of {names} a probability and others "
                "only a density, and no path of states keeps to the first kind; ask about the steps with P(...), or "
                "give every row a density"
            )

    def _likelihoods_of_piece(self, records: Records, likelihoods: Likelihoods) -> Likelihoods:
        """Fill in and return the likelihoods of some steps, which have a row for each."""
        of_hybrid_tables = [tables.log_likelihoods(records) for tables in self.hybrid.values()]
        terms = [own for own, _ in of_hybrid_tables]
        of_each_variable = (self._log_likelihoods(name, values) for name, values in self._plain_columns(records))
        logs = functools.reduce(np.add, itertools.chain(terms, of_each_variable))
        if atoms := [own for _, own in of_hybrid_tables if own.any()]:
            terms.append(_outweighed(logs, functools.reduce(np.add, atoms)))
            logs = logs + terms[-1]
        _scale(logs, likelihoods)
        for step in np.flatnonzero(likelihoods.peaks < -LARGEST_PRECISE_LOG).tolist():
            self._mend_outlier(likelihoods, records, step, [term[step] for term in terms])
        return likelihoods

    def _mend_outlier(self, likelihoods: Likelihoods, records: Records, step: int, in_floats: list[Array]) -> None:
        """Compute one step's likelihoods again in long decimals, since floats have lost their ratios.

        `in_floats` has the terms of the hybrid tables, which have no more digits to give.
        """
        if in_floats:
            warn_if_imprecise(float(np.sum(in_floats, axis=0).max()))
        terms = [as_decimals(term) for term in in_floats]
        for name, values in self._plain_columns(records):
            if self.state_space.variables[name].is_discrete or np.isnan(values[step, 0]):
                terms.append(as_decimals(self._log_likelihoods(name, values[step : step + 1])[0]))
            else:
                terms.append(self.emissions[name].densities.precise_log_likelihoods(values[step]))
        with long_decimals():
            logs, peak = less_largest(np.sum(terms, axis=0))
        require_in_range(as_floats(np.array([peak])))
        mended = _scaled(as_floats(logs)[None])
        likelihoods.logs[step], likelihoods.values[step] = mended.logs[0], mended.values[0]

    def _plain_columns(self, records: Records) -> Iterator[tuple[str, Array]]:
        """Yield the columns whose likelihoods depend on nothing but the state."""
        hidden = self.state_space.hidden
        return ((name, values) for name, values in records.columns.items() if name in hidden or name in self.emissions)

    def _log_likelihoods(self, name: str, values: Array) -> Array:
        """Return those of one variable's values, as (steps, states). A missing value has 0 for every state."""
        if values.ndim > 1 and self.state_space.variables[name].is_discrete:
            return self._log_likelihoods_of_weights(name, values)
        if name in self.state_space.hidden:
            is_allowed = (values[:, None] == self.state_space.hidden[name]) | (values[:, None] < 0)
            return np.where(is_allowed, 0.0, -np.inf)
        cpd = self.emissions[name]
        if self.state_space.variables[name].is_discrete:
            logs = cpd.log_likelihoods(values)
            logs[values < 0] = 0
            return logs
        if not shares_rows(cpd):
            return _log_densities(cpd.rows, values, cpd.row_of)
        # Densities are costly, so each is computed once.
        distinct_rows, places = np.unique(cpd.row_of, return_inverse=True)
        return _log_densities(cpd.rows, values, distinct_rows).take(places, axis=1)

    def _log_likelihoods_of_weights(self, name: str, log_weights: Array) -> Array:
        """Return the same for a variable with virtual evidence."""
        if name in self.state_space.hidden:
            logs = log_weights.take(self.state_space.hidden[name], axis=1)
        else:
            logs = WeightedEmissions(self.emissions[name], log_weights).log_likelihoods
        logs[np.isnan(log_weights[:, 0])] = 0
        return logs

    def _is_dense(self, edges: int) -> bool:
        return 4 * edges > self.size**2

    def _for_kernels(self, *, is_transposed: bool, in_logs: bool) -> Moves:
        """Return the inner edges in a layout that is made once, and shared with the reversed chain."""
        key = is_transposed != self.is_reversed, in_logs
        if key not in self._moves:
            states, others = (self.targets, self.sources) if is_transposed else (self.sources, self.targets)
            values, absent = (self.logs, -np.inf) if in_logs else (np.exp(self.logs), 0)
            self._moves[key] = self._laid_out(states, others, values, absent)
        return self._moves[key]

    def _laid_out(self, states: Array, others: Array, values: Array, absent: float) -> Moves:
        """Return the inner edges as compressed sparse rows and, if over a quarter of all pairs, as a matrix too."""
        states, others, values = states[self.is_inner], others[self.is_inner], values[self.is_inner]
        if self._is_dense(len(states)):
            matrix = np.full((self.size, self.size), float(absent))
            matrix[states, others] = values
        else:
            matrix = np.zeros((0, 0))
        order = states.argsort(kind="stable")
        starts = states[order].searchsorted(np.arange(self.size + 1))
        return Moves(starts.astype(np.uint32), others[order].astype(np.uint32), values[order], matrix)


def _path_logs(state_space: StateSpace, new: Replacements) -> Array:
    """Return the log-probability of each path, which is the sum of those of its entries."""
    parameter_sets = [cast(CategoricalRows, new.get(old, old)) for old in state_space.transition_parameters]
    logs = np.concatenate([np.zeros(0), *(parameters.logs.ravel() for parameters in parameter_sets)])
    return np.bincount(state_space.path_of_use, logs[state_space.entry_of_use], len(state_space.sources))


def uses_emission_kernels(numbers: int) -> bool:
    """Return whether work on so many numbers is to be done by the kernels of `emission_scans`."""
    return numbers >= _FEWEST_FOR_KERNELS and SCANS.expect(0)


def shares_rows(cpd: RowCPD) -> bool:
    """Return whether any row of an emission serves several states."""
    return bool(np.bincount(cpd.row_of).max(initial=0) > 1)


def are_normals_for_kernels(parameters: Parameters) -> bool:
    """Return whether the rows are single normals of a kind that `emission_scans` is quicker for than NumPy."""
    if not isinstance(parameters, GaussianMixture) or parameters.has_latent_components:
        return False
    return isinstance(parameters, CorrelatedMixture) or parameters.means.shape[2] <= _MOST_DIAGONAL_DIMENSIONS


def _log_densities(parameters: Parameters, values: Array, rows: Array) -> Array:
    """Return the log-density of each value under each chosen row, as (steps, rows). A missing value has 0."""
    if are_normals_for_kernels(parameters) and uses_emission_kernels(values.size * len(rows)):
        logs, normals = np.empty((len(values), len(rows))), cast(GaussianMixture, parameters).whitened(rows)
        imported("emission_scans").normal_logs(np.ascontiguousarray(values), *normals, LOWEST_LOG, logs)
        return logs
    is_missing = np.isnan(values[:, 0])
    logs = parameters.log_prob(np.nan_to_num(values) if is_missing.any() else values, rows)
    logs[is_missing] = 0
    return logs


def _outweighed(logs: Array, atoms: Array) -> Array:
    """Return the term that leaves only the possible states with the most atoms. All arrays are (steps, states)."""
    most_atoms = atoms.max(axis=1, keepdims=True, where=logs > -np.inf, initial=0)
    return np.where(atoms < most_atoms, _LOG_OUTWEIGHED, 0.0)


def _scaled(logs: Array) -> Likelihoods:
    likelihoods = Likelihoods.empty(*logs.shape)
    _scale(logs, likelihoods)
    return likelihoods


def _scale(raw: Array, likelihoods: Likelihoods) -> None:
    """Fill in the likelihoods from their logarithms, of shape (steps, states)."""
    logs, peaks, _, values = likelihoods
    if uses_emission_kernels(raw.size):
        scale_rows = imported("emission_scans").scale_rows
        scale_rows(np.ascontiguousarray(raw), _LOWEST_PEAK, _LOG_FAINTEST, logs, peaks, values)
        return
    # NumPy reduces slowly along a short axis.
    largest = raw.max(axis=1) if raw.shape[1] > 16 else functools.reduce(np.maximum, raw.T)
    np.maximum(largest, _LOWEST_PEAK, out=peaks)
    np.subtract(raw, peaks[:, None], out=logs)
    np.exp(np.maximum(logs, _LOG_FAINTEST), out=values)
    values[logs == -np.inf] = 0
