"""How a probability responds to small changes of the constants in one statement, through the factors that it gives."""

from abc import ABC, abstractmethod
from bisect import bisect_left
from collections.abc import Iterable, Mapping, Sequence
from fractions import Fraction

import numpy as np

from bnet.analysis.differences import Slope
from bnet.analysis.gradients import CANCELLED
from bnet.analysis.rereading import Mention
from bnet.arrays import Array
from bnet.cpds.base import CPD, RowCPD, TabularCPD
from bnet.cpds.deterministic import FALSE, TRUE
from bnet.notation import as_float

# The relative errors of a probability that is irrational, of a log-density, and of a gradient that was in logarithms.
INEXACT_ROUNDING = 1e-50
_FLOAT_ROUNDING = 1e-15
_CANCELLED_IN_LOGARITHMS = 1e-11


def tables_of(cpd: CPD, *, is_discrete: bool) -> list[RowCPD]:
    """Return the tables that a CPD adds to a factor graph, in order, or its one table of densities."""
    if not is_discrete:
        return [cpd.densities]
    tables: list[RowCPD] = []

    def add(table: TabularCPD, parents: Sequence[int]) -> int:
        tables.append(table)
        return len(cpd.sizes) + len(tables) - 1

    cpd.add_factors(range(len(cpd.sizes)), add)
    return tables


class Response(ABC):
    """One table, with the gradient of the probability by its entries, added up over the variables that share it."""

    def __init__(self, table: RowCPD) -> None:
        self.table = table
        # The configurations whose rows each constant can change.
        self.reach: dict[str, Array] = {}

    @abstractmethod
    def quotient(self, new: RowCPD, constant: str, step: Fraction) -> Slope:
        """Return the change of the probability, to first order, divided by the step that gave the new table."""


class ResponseOfProbabilities(Response):
    """The gradient has the shape (2, configurations, states)."""

    table: TabularCPD

    def __init__(self, table: RowCPD, gradient: Array) -> None:
        super().__init__(table)
        self._gradient = gradient

    def quotient(self, new: RowCPD, constant: str, step: Fraction) -> Slope:
        old, new, configurations = self.table, new.cpt, self.reach[constant]
        # The rows of a formula are its distinct values, so configurations that shared a row may not do so now.
        codes = old.row_of[configurations].astype(np.int64) * len(new.rows) + new.row_of[configurations]
        pairs, pair_of = np.unique(codes, return_inverse=True)
        old_rows, new_rows = np.divmod(pairs, len(new.rows))
        changes = (new.rows.fractions[new_rows] - old.rows.fractions[old_rows]) / step
        slopes = np.vectorize(as_float, [float])(changes)[pair_of]
        gradient = self._gradient[:, configurations]
        terms = (gradient * slopes).sum(axis=(1, 2))
        sizes = gradient.sum(axis=0)
        error = CANCELLED * (sizes * abs(slopes)).sum()
        if old.rows.origin.inexact or new.rows.origin.inexact:
            probabilities = old.rows.floats[old.row_of[configurations]]
            error += as_float(Fraction((sizes * probabilities).sum()) * Fraction(INEXACT_ROUNDING) / abs(step))
        return Slope(float(terms[TRUE] - terms[FALSE]), float(error))


class ResponseOfDensities(Response):
    """`log_gradient` has the shape (2, readings, configurations), and is by the factors whose logarithms are given.

    The factor of an outlier is its density divided by a constant.
    """

    def __init__(self, table: RowCPD, readings: Array, log_gradient: Array, log_factors: Array) -> None:
        super().__init__(table)
        self._readings = readings
        self._logs = table.log_likelihoods(readings)
        self._weights = np.exp(log_gradient + log_factors)
        with np.errstate(invalid="ignore"):
            log_scales = np.nanmax(self._logs - log_factors, axis=1, keepdims=True)
        self._log_gradient = log_gradient - log_scales

    def quotient(self, new: RowCPD, constant: str, step: Fraction) -> Slope:
        configurations, size = self.reach[constant], as_float(step)
        old_logs, new_logs = self._logs[:, configurations], new.log_likelihoods(self._readings)[:, configurations]
        weights = self._weights[..., configurations]
        has_weight = weights.any(axis=0)
        with np.errstate(all="ignore"):
            terms = weights * np.where(has_weight, new_logs - old_logs, 0)
            # A density of 0 has no logarithm, so there it is the density itself that changes.
            terms += np.where(old_logs == -np.inf, np.exp(self._log_gradient[..., configurations] + new_logs), 0)
            rounding = abs(weights[TRUE] - weights[FALSE]) * np.where(has_weight, 1 + abs(old_logs), 0)
            error = _CANCELLED_IN_LOGARITHMS * abs(terms).sum() + _FLOAT_ROUNDING * rounding.sum()
            return Slope(float((terms[TRUE].sum() - terms[FALSE].sum()) / size), float(error / abs(size)))


def find_reach(responses: Sequence[Response], mentions: Iterable[Mention]) -> list[list[str]]:
    """Tell each response which configurations each constant reaches, and return groups of constants that share none.

    A constant reaches the rows in whose text it stands or, if it stands in none, all of them.
    """
    ordered = sorted(mentions, key=lambda mention: mention.span.start)
    starts = [mention.span.start for mention in ordered]
    found: set[Mention] = set()
    distinct_rows = dict.fromkeys(response.table.rows for response in responses)
    constants_by_row = {rows: [set[str]() for _ in range(len(rows))] for rows in distinct_rows}
    for rows, by_row in constants_by_row.items():
        for row, span in enumerate(rows.origin.spans):
            if span is not None:
                between = ordered[bisect_left(starts, span.start) : bisect_left(starts, span.end)]
                inside = [mention for mention in between if mention.span.source is span.source]
                found.update(inside)
                by_row[row].update(mention.constant for mention in inside)
    everywhere = {mention.constant for mention in ordered if mention not in found}

    neighbours: dict[str, set[str]] = {}
    for response in responses:
        by_row, configurations = constants_by_row[response.table.rows], dict[str, list[int]]()
        for configuration, row in enumerate(response.table.row_of.tolist()):
            for constant in by_row[row] | everywhere:
                configurations.setdefault(constant, []).append(configuration)
        for together in {frozenset(by_row[row] | everywhere) for row in set(response.table.row_of.tolist())}:
            for constant in together:
                neighbours.setdefault(constant, set()).update(together)
        response.reach = {constant: np.array(each) for constant, each in configurations.items()}
    return _independent_groups(neighbours)


def _independent_groups(neighbours: Mapping[str, set[str]]) -> list[list[str]]:
    """Colour a graph greedily, and return the nodes of each colour."""
    groups: list[list[str]] = []
    for constant in sorted(neighbours):
        group = next((group for group in groups if neighbours[constant].isdisjoint(group)), None)
        if group is None:
            groups.append([constant])
        else:
            group.append(constant)
    return groups
