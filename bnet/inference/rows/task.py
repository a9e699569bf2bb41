"""What is asked about some rows of data, and the form of the answer, whichever method finds it."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from bnet.arrays import Array
from bnet.cpds.base import TabularCPD
from bnet.data.records import Records
from bnet.inference.engine import Engine
from bnet.inference.exact.sparse_plates import SparsePlate
from bnet.inference.options import AUTO
from bnet.inference.outliers import LARGEST_PRECISE_LOG, has_lost_digits, require_in_range
from bnet.notation import logarithm

# The most codes and likelihoods that one thread takes on at a time.
NUMBERS_IN_A_JOB = 2**21
_FIRST_ROWS = 512
# This stands in for the logarithm of 0 where -inf would be subtracted from itself.
_LOWEST_LOG = -1e300
# A state whose logarithm is this far behind has a posterior of 0 in floats.
_LOG_OF_CERTAIN_LEAD = 750
# A bound on the relative error of a sum of log-densities.
_ROUNDING = 1e-13


class Evaluation(NamedTuple):
    """The result for some records. `counts` and `cases` are empty unless counting was asked for."""

    records: Records
    # log P(row, target's state), with shape (rows, states). With a target, each row may be off by a constant.
    # Without one, there is one column.
    logs: Array
    # The weighted expected counts for each CPT, with shape (parent configurations, states).
    counts: dict[TabularCPD, Array]
    # For each continuous leaf and sparse plate, the weighted posterior of its parents: (rows, parent configurations).
    cases: dict[str, Array]
    # The rows that were left to `Method.finish`.
    deferred: list[int]

    def add_counts(self, counts: Iterable[tuple[TabularCPD, Array]]) -> None:
        """Add counts to those of their CPTs, which several variables may share."""
        for cpt, added in counts:
            self.counts[cpt] = self.counts[cpt] + added if cpt in self.counts else added

    def set_row(self, row: int, of_row: "Evaluation") -> None:
        """Fill in a row that was left out, from the evaluation of that row alone."""
        self.logs[row] = of_row.logs[0]
        self.add_counts(of_row.counts.items())
        for name, weights in of_row.cases.items():
            self.cases[name][row] = weights[0]


class Likelihoods(NamedTuple):
    """What the leaves of a task say about their parents, in some rows."""

    # For each leaf, log-likelihoods of shape (rows, parent configurations), whose largest in each row is 0.
    scaled: list[Array]
    # (rows,) The sum of what was subtracted from each row's.
    log_peaks: Array


class Task:
    """The posterior of a target, or else the probability, for each of some records. With `counting`, it is EM's E-step.

    Attributes:
        discrete: The discrete variables that have a column.
        coded: Those of them that have a value in some row.
        values_in_a_row: About how many discrete values a row has.
        leaves: The parents of each sparse plate, and of each continuous variable that has a value in some row.
        needed: The target and the leaves' parents.
    """

    def __init__(self, engine: Engine, records: Records, target: str | None = None, *, counting: bool = False) -> None:
        self.engine, self.model, self.records = engine, engine.model, records
        self.target, self.counting = target, counting
        self.target_states = len(self.model.states(target)) if target else 1
        self.plates = {name: SparsePlate(self.model, name) for name in records.matrices}
        for name in self.plates:
            self.model.families[name].learned(name)  # Refuses a CPD that is still to be learned.

        self.discrete = [name for name, values in records.columns.items() if values.ndim == 1]
        # The first rows settle it for most columns of a long table.
        head = records.part(0, _FIRST_ROWS) if records.count > _FIRST_ROWS else records
        self._head, self._head_codes = head, _stacked_codes(head, self.discrete)
        is_present = self._head_codes >= 0
        self.values_in_a_row = np.count_nonzero(is_present) / max(head.count, 1)
        is_in_head = is_present.max(axis=1, initial=False).tolist()
        self.coded = [
            name
            for name, is_seen in zip(self.discrete, is_in_head, strict=True)
            if is_seen or (head is not records and records.columns[name].max() >= 0)
        ]

        continuous = [name for name, values in records.columns.items() if values.ndim > 1]
        self.leaves = {name: self.model.family(name).parents for name in continuous if records.present(name).any()}
        self.leaves |= {name: plate.parents for name, plate in self.plates.items()}
        self.needed = [target] if target else []
        self.needed += [parent for parents in self.leaves.values() for parent in parents]

    @property
    def complete(self) -> list[str]:
        """The discrete variables that have a value in every row."""
        return [name for name in self.coded if self.records.columns[name].min() >= 0]

    def codes(self, records: Records) -> Array:
        """Return the `coded` columns of some of the records, with shape (columns, rows)."""
        if records is self._head and len(self.coded) == len(self.discrete):
            return self._head_codes
        return _stacked_codes(records, self.coded)

    def rows_have_same_gaps(self) -> bool:
        """Return whether all rows lack the same discrete variables."""
        return all(self.records.columns[name].min() >= 0 for name in self.coded)

    def on_part(self, records: Records) -> "Task":
        """Return the task for some of the records, with all the variables that the whole task has."""
        task = copy.copy(self)
        task.records = records
        return task

    def likelihoods(self, records: Records) -> Likelihoods:
        """Return the leaves' likelihoods in some of the records, scaled since the kernels need values of at most 1."""
        scaled, log_peaks = [], np.zeros(records.count)
        for name in self.leaves:
            logs = self._log_likelihoods(name, records)
            peaks = np.maximum(logs.max(axis=1, keepdims=True), _LOWEST_LOG)
            scaled.append(logs - peaks)
            log_peaks += peaks[:, 0]
        return Likelihoods(scaled, log_peaks)

    def unscale(self, records: Records, logs: Array, likelihoods: Likelihoods) -> None:
        """Make up for the scaling of the likelihoods in `logs`, of shape (rows, the target's states)."""
        # The peaks are the same for all states of a target, and would only cost its posterior precision.
        if self.leaves and not self.target:
            logs[:, 0] += likelihoods.log_peaks
            require_in_range(logs)
        elif self.leaves and not self.plates:
            self._mend_outliers(records, logs, likelihoods.log_peaks)

    def _log_likelihoods(self, name: str, records: Records) -> Array:
        """Return an array of shape (rows, parent configurations) for a continuous leaf or a sparse plate."""
        if name in self.plates:
            return self.plates[name].log_likelihoods(records.matrices[name], normalised=not self.target)
        density = self.model.family(name).learned(name).densities
        is_present = records.present(name)
        logs = np.zeros((records.count, len(density.row_of)))
        logs[is_present] = density.log_likelihoods(records.columns[name][is_present])
        return logs

    def _mend_outliers(self, records: Records, logs: Array, log_peaks: Array) -> None:
        """Leave to the engine each row with an outlier, unless one state leads by far more than rounding explains."""
        rows = np.flatnonzero(logs[:, 0] + log_peaks < -LARGEST_PRECISE_LOG)
        if not self.target or len(rows) == 0 or logs.shape[1] == 1:
            return
        second, best = np.sort(logs[rows], axis=1)[:, -2:].T
        totals = best + log_peaks[rows]
        is_contested = second > best - _LOG_OF_CERTAIN_LEAD - abs(totals) * _ROUNDING
        for row, total in zip(rows[is_contested].tolist(), totals[is_contested].tolist(), strict=True):
            if has_lost_digits(total, len(records.columns)):
                posterior, _ = self.engine.posterior([self.target], records.findings(self.model, row), AUTO)
                logs[row] = [logarithm(probability) for probability in posterior]


class Cost(NamedTuple):
    """What a method takes for all the rows of its task: multiplications, and the most bytes at a time."""

    work: int
    memory: int


class Method(ABC):
    """A way to do a task, planned but not begun."""

    # What a plan calls it.
    name: str
    # Whether it runs in kernels, so that threads can share the work.
    is_compiled: bool
    # None stands for one thread for each core.
    most_threads: int | None = None

    @property
    @abstractmethod
    def seconds(self) -> float:
        """The estimated time for all the rows."""

    @property
    @abstractmethod
    def job_size(self) -> int:
        """The number of rows to give `run` at a time."""

    @abstractmethod
    def cost(self) -> Cost:
        """Return the work and the memory, which may be estimated from some of the rows."""

    @abstractmethod
    def run(self, records: Records) -> Evaluation:
        """Return the evaluation of some of the task's records. Several threads may call this at once."""

    def finish(self, evaluation: Evaluation) -> Evaluation:
        """Fill in the deferred rows. Only the calling thread does so, as it hears Ctrl-C and may use all the memory."""
        return evaluation


def _stacked_codes(records: Records, names: Sequence[str]) -> Array:
    """Return some discrete columns as one array of shape (columns, rows)."""
    if not names:
        return np.zeros((0, records.count), np.int8)
    return np.array([records.columns[name] for name in names])


def weights_of(records: Records) -> Array:
    """Return a new array of the rows' weights."""
    return np.ones(records.count) if records.weights is None else np.array(records.weights, float)
