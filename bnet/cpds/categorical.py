"""Categorical distributions, which are the rows of a CPT, and the one check that such rows are valid."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from fractions import Fraction
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from bnet.arrays import Array, read_only
from bnet.cpds.parameters import NEGLIGIBLE_SHARE, Learnable, SparseMatrixParameters
from bnet.cpds.statistics import Moments, rounded_counts, weighted_log_sum
from bnet.notation import logarithm
from bnet.variables import Variable

ROW_TOLERANCE = Fraction(1, 10**6)
SMALLEST_PROBABILITY = 1e-300


class Fault(Enum):
    """What can be wrong with a row of probabilities, from the gravest to the mildest."""

    NEGATIVE_OR_NOT_FINITE = auto()
    ALL_ZEROS = auto()
    TOO_SMALL = auto()
    WRONG_SUM = auto()


class InvalidRow(NamedTuple):
    """The position of a row, what is wrong with it, and its sum."""

    row: int
    fault: Fault
    total: Any


def check_rows(rows: Array, tolerance: float | Fraction = ROW_TOLERANCE) -> Iterator[InvalidRow]:
    """Yield each fault of each row that is not a distribution to within the tolerance, the gravest faults first.

    `rows` has the shape (rows, states), and holds floats or fractions. The caller words the message, and decides
    whether to refuse or to warn.
    """
    if rows.dtype != object:
        tolerance = float(tolerance)
    with np.errstate(over="ignore", invalid="ignore"):
        totals = rows.sum(axis=1)
        is_sum_right = abs(totals - 1) <= tolerance
        if is_sum_right.all() and rows.min(where=rows != 0, initial=1) > 2 * SMALLEST_PROBABILITY:
            return
        smallest = SMALLEST_PROBABILITY * np.where(is_sum_right, 1, np.maximum(totals.astype(float), 1))
        faulty_rows = {
            Fault.NEGATIVE_OR_NOT_FINITE: ~np.isfinite(totals.astype(float)) | (rows < 0).any(axis=1),
            Fault.ALL_ZEROS: totals == 0,
            Fault.TOO_SMALL: ((rows > 0) & (rows.astype(float) < smallest[:, None])).any(axis=1),
            Fault.WRONG_SUM: ~is_sum_right,
        }
    for fault, is_faulty in faulty_rows.items():
        for row in np.flatnonzero(is_faulty).tolist():
            yield InvalidRow(row, fault, totals[row])


@dataclass(frozen=True, eq=False)
class CategoricalRows(Learnable, SparseMatrixParameters):
    """A distribution over the states in each row. Its sufficient statistics are counts of the same shape.

    `written` has the shape (rows, states), and its rows are not yet divided by their sums. It holds fractions, or
    floats that stand for their shortest decimals.
    """

    written: Array

    is_discrete = True

    @cached_property
    def floats(self) -> Array:
        """The probabilities, as (rows, states)."""
        values = self.written.astype(np.float64)
        totals = values.sum(axis=1, keepdims=True)
        # A row that is 1 but for rounding keeps the very floats that were written.
        return read_only(values / np.where(abs(totals - 1) < 1e-15, 1, totals))

    @cached_property
    def fractions(self) -> Array:
        """The same probabilities, exactly."""
        values = self.written
        if values.dtype != object:
            values = np.array([_as_decimal_fractions(row) for row in values])
        return read_only(values / values.sum(axis=1, keepdims=True))

    @cached_property
    def underflows(self) -> bool:
        """Whether a probability is too small for `floats`, as a product of written ones can be."""
        if self.written.dtype != object:
            return False
        return any(self.written[self.floats < SMALLEST_PROBABILITY / 2].tolist())

    @property
    def logs(self) -> Array:
        """The logarithms of the probabilities, which are right even where `floats` underflows."""
        with np.errstate(divide="ignore"):
            logs: Array = np.log(self.floats)
        if self.underflows:
            is_tiny = self.floats < SMALLEST_PROBABILITY
            # Only the tiny entries need fractions, and those of whole rows would take far longer.
            log_totals = np.log(self.written.astype(np.float64).sum(axis=1))[np.nonzero(is_tiny)[0]]
            logs[is_tiny] = [logarithm(probability) for probability in self.written[is_tiny]] - log_totals
        return logs

    @cached_property
    def smallest(self) -> float:
        """The smallest probability that is not 0."""
        return float(self.floats[self.floats > 0].min())

    def __len__(self) -> int:
        return len(self.written)

    def free_count(self, rows: int) -> int:
        return rows * (int(self.written.shape[1]) - 1)

    def take(self, rows: Array) -> "CategoricalRows":
        numbers = self.fractions if self.underflows else self.floats
        return CategoricalRows(numbers[rows])

    @classmethod
    def stack(cls, parts: Sequence["CategoricalRows"]) -> "CategoricalRows":
        if any(part.underflows for part in parts):
            return CategoricalRows(np.concatenate([part.fractions for part in parts]))
        return CategoricalRows(np.concatenate([part.floats for part in parts]))

    def log_prob(self, values: Array, rows: Array) -> Array:
        if self.underflows:
            return np.asarray(self.logs.T[values].take(rows, axis=1))
        with np.errstate(divide="ignore"):
            return np.asarray(np.log(self.floats.T[values]).take(rows, axis=1))

    def empty_statistics(self) -> Array:
        return np.zeros(self.written.shape)

    def statistics(self, values: Array, rows: Array, weights: Array | None) -> Array:
        entries = np.multiply(rows, self.written.shape[1], dtype=np.intp)
        entries += values
        return np.bincount(entries, weights, self.written.size).reshape(self.written.shape).astype(float)

    def reads_sparse_matrices(self, child: Variable) -> bool:
        return child.true_position is not None

    def sparse_log_prob(self, matrix: Any, rows: Array, child: Variable, *, normalised: bool) -> Array:
        """Start from the case in which every member is false, and add the log-odds of those that are true."""
        assert child.true_position is not None
        if_true = self.floats[:, child.true_position][rows]
        if_false = self.floats[:, 1 - child.true_position][rows]
        must_be_true = if_false == 0
        if_false = np.where(must_be_true, 1, if_false)
        logs = sparse_log_product(matrix, if_true / if_false) + np.log(if_false).sum(axis=0)
        if must_be_true.any():
            logs[matrix @ must_be_true < must_be_true.sum(axis=0)] = -np.inf
        return np.asarray(logs)

    def sparse_statistics(self, sums: Array, counts: Array, child: Variable) -> Array:
        trues, falses = sums, np.maximum(counts - sums, 0)
        return np.column_stack([trues, falses] if child.true_position == 0 else [falses, trues])

    def sample_sizes(self, statistics: Array) -> Array:
        # This is a sum along the last axis, which `sum` does slowly when that is short.
        return np.asarray(np.einsum("rs->r", statistics))

    def pseudo_counts(self, sample_sizes: Array) -> Array:
        return np.asarray(self.floats * sample_sizes[:, None])

    def maximise(self, statistics: Array, rows: Array, *, pooling: bool, variance_floor: float | Array) -> Any:
        """Keep the counts themselves, so that they can be saved as fractions."""
        counts = rounded_counts(statistics)
        totals = counts.sum(axis=1)
        counts[counts < NEGLIGIBLE_SHARE * totals[:, None]] = 0
        changed = rows & (totals > 0)
        return CategoricalRows(np.where(changed[:, None], counts, self.floats))

    def initialise(
        self, statistics: Array, rows: Array, overall: Moments | None, rng: "np.random.Generator", *, at_random: bool
    ) -> "CategoricalRows":
        numbers = statistics + 1
        if at_random:
            numbers = numbers * rng.gamma(2, size=numbers.shape)
        is_open = rows[:, None] & (self.floats > 0)
        return CategoricalRows(np.where(is_open, numbers, self.floats))

    def log_prior(self, pseudo_counts: Array) -> float:
        return weighted_log_sum(pseudo_counts, self.floats)

    def resumed(self, previous: "CategoricalRows", rows: Array) -> "CategoricalRows":
        numbers = previous.floats
        if previous is not self:
            # EM never leaves a 0, so the zeros that were forgotten get a little weight.
            numbers = numbers + 0.01 * self.floats
        return CategoricalRows(np.where(rows[:, None], numbers, self.floats))

    def forgetting(self, count: int) -> "CategoricalRows":
        numbers = self.floats.copy()
        numbers[:count] = 1
        return CategoricalRows(numbers, origin=self.origin)

    def with_exact_rows(self, original: "CategoricalRows", rows: Array) -> Any:
        if rows.all():
            return self
        written = original.fractions.copy()
        for row in np.flatnonzero(rows):
            holds_counts = (self.written[row] == self.written[row].round(2)).all()
            written[row] = _as_decimal_fractions(self.written[row] if holds_counts else self.floats[row])
        return CategoricalRows(written, origin=self.origin)


class IdentityRows(CategoricalRows):
    """Rows of which each is certain of the state with its own number.

    Its square arrays are overlapping windows on one vector, so its memory is linear in the number of states.
    """

    @classmethod
    def of_size(cls, size: int) -> "IdentityRows":
        """Return the rows for so many states."""
        return cls(_identity(size, 0.0, 1.0))

    def __reduce__(self) -> tuple[Any, ...]:
        """Leave out the arrays, which a pickle would write in full."""
        return self.of_size, (len(self),), {"origin": self.origin}

    @cached_property
    def floats(self) -> Array:
        return self.written

    @cached_property
    def fractions(self) -> Array:
        return _identity(len(self), Fraction(0), Fraction(1))

    @property
    def logs(self) -> Array:
        return _identity(len(self), -np.inf, 0.0)

    @cached_property
    def smallest(self) -> float:
        return 1.0

    def log_prob(self, values: Array, rows: Array) -> Array:
        return np.where(values[:, None] == rows, 0.0, -np.inf)


def _identity(size: int, zero: float | Fraction, one: float | Fraction) -> Array:
    """Return a read-only identity matrix. Index it with brackets, since `take` would first copy it whole."""
    vector = np.full(2 * size - 1, zero)
    vector[size - 1] = one
    return np.lib.stride_tricks.sliding_window_view(vector, size)[::-1]


def sparse_log_product(exponents: Any, factors: Array) -> Array:
    """Return `exponents @ log(factors)` for a sparse matrix of exponents, where 0 to the power 0 is 1."""
    if factors.all():
        return np.asarray(exponents @ np.log(factors))
    is_zero = factors == 0
    logs = exponents @ np.log(np.where(is_zero, 1, factors))
    return np.where(exponents @ is_zero > 0, -np.inf, logs)


def _as_decimal_fractions(numbers: Array) -> list[Fraction]:
    return [Fraction(repr(number)) for number in numbers.tolist()]
