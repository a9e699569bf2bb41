"""The scores of families, and of their neighbours with one parent more or fewer."""

from collections.abc import Iterator

import numpy as np

from bnet.arrays import Array
from bnet.kernels import families
from bnet.kernels.gram_regressions import SPARE_CASES
from bnet.kernels.loading import clock
from bnet.kernels.threads import in_threads
from bnet.learning.criteria import AIC, BDEU, BIC, LOG_LIKELIHOOD, penalty_for_each_parameter
from bnet.structure.cases import Cases, Families
from bnet.structure.constraints import MAX_ENTRIES, Constraints, rule_out_additions
from bnet.structure.tables import Tables

# So many statistics are gathered at once: what stays in the cache or, from a cluster, what outweighs its latency.
_STATISTICS_AT_ONCE = 2**16
_STATISTICS_FROM_A_CLUSTER = 2**22
_LARGEST_TABULATED_COUNT = 2**16
_ENTRIES_FOR_EACH_CASE = 4
# However few the cases, a table may have so many entries.
_ENTRIES_ALWAYS_ALLOWED = {BIC: 64, AIC: 64, BDEU: 10_000, LOG_LIKELIHOOD: MAX_ENTRIES}
# The score of a regression soars as its coefficients near the number of its cases.
_CASES_FOR_EACH_CONTINUOUS_PARENT = 10


class OutOfTime(Exception):
    """The search has used up its seconds."""


class Scorer:
    """Scores the families that the constraints allow. After the `deadline` on the kernels' clock, it raises OutOfTime.

    Attributes:
        penalty: What the score charges for each free parameter.
        tolerance: Scores that differ by no more are equal but for rounding.
    """

    def __init__(self, cases: Cases, constraints: Constraints, score: str, ess: float, deadline: float) -> None:
        self.cases = cases
        self.constraints = constraints
        self.deadline = deadline
        self.criterion = score
        case_count = cases.count
        self.tolerance = max(1e-6, 1e-9 * case_count)
        self.penalty = 0.0 if score == BDEU else penalty_for_each_parameter(score, case_count)
        self._ess = float(ess) if score == BDEU else 0.0
        # Under BIC or AIC, a table with several entries for each case costs more than it gains.
        self.most_entries = min(
            max(int(_ENTRIES_FOR_EACH_CASE * case_count), _ENTRIES_ALWAYS_ALLOWED[score]), MAX_ENTRIES
        )
        with_spare_cases = int(case_count) - 1 - SPARE_CASES
        self._most_continuous_parents = max(
            int(case_count / _CASES_FOR_EACH_CONTINUOUS_PARENT), min(with_spare_cases, 2), 0
        )
        counts = np.arange(min(cases.rows, _LARGEST_TABULATED_COUNT) + 1)
        self._n_log_n = counts * np.log(counts.clip(1))

    def neighbours(self, asked: Families) -> Array:
        """Return `unconstrained` scores, with minus infinity for each change that the constraints rule out."""
        scores = self.unconstrained(asked)
        self.constraints.rule_out(asked, scores)
        first_continuous = len(self.cases.sizes)
        if self._most_continuous_parents < self.cases.variable_count - first_continuous - 1:
            is_full = asked.are_parents[:, first_continuous:].sum(axis=1) >= self._most_continuous_parents
            rule_out_additions(asked, is_full, scores, first_continuous)
        return scores

    def gains(self, asked: Families) -> Array:
        """Return what each family would lose without each parent, which is infinite for one that is required."""
        scores = self.neighbours(asked)
        return np.asarray(scores[np.arange(len(scores)), asked.children][:, None] - scores)

    def unconstrained(self, asked: Families) -> Array:
        """Return, as (families, variables), each family's score with that variable added to its parents or removed.

        The child's own column has the score of the family as it is.
        """
        cases = self.cases
        layout = cases.layout(asked, self.most_entries)
        scores = np.empty(asked.are_parents.shape)

        def score_part(part: slice) -> None:
            check_time(self.deadline)
            some = Families(asked.children[part], asked.are_parents[part])
            self._score(some, layout[part], cases.statistics(some, layout[part]), scores[part])

        if 0 < len(layout) <= 2:
            score_part(slice(None))
        elif cases.batches.is_distributed:
            for part in _parts(layout, _STATISTICS_FROM_A_CLUSTER, len(layout)):
                score_part(part)
        else:
            list(in_threads(score_part, _parts(layout, _STATISTICS_AT_ONCE, 256)))
        return scores

    def of_statistics(self, tables: Tables) -> float:
        """Return the score of a graph whose statistics were counted in these cases, which have no gaps."""
        scores = np.empty(tables.are_parents.shape)
        self._score(Families(np.arange(len(scores)), tables.are_parents), tables.layout, tables.statistics, scores)
        return float(scores.trace())

    def allows(self, asked: Families) -> Array:
        """Return for each family whether it keeps to the constraints, and is not too large for the cases."""
        sizes, children = self.cases.sizes, asked.children
        is_discrete = children < len(sizes)
        continuous_parents = asked.are_parents[:, len(sizes) :].sum(axis=1)
        row_lengths = 2 + continuous_parents
        row_lengths[is_discrete] = sizes[children[is_discrete]]
        log_entries = asked.are_parents[:, : len(sizes)] @ np.log(sizes) + np.log(row_lengths)
        has_enough_cases = continuous_parents <= self._most_continuous_parents
        fits = has_enough_cases & (log_entries < np.log(self.most_entries + 0.5))
        is_required = (asked.are_parents == self.constraints.required[children]).all(axis=1)
        return np.asarray(is_required | (fits & self.constraints.allows(asked)))

    def _score(self, asked: Families, layout: Array, statistics: Array, scores: Array) -> None:
        cases, (children, are_parents) = self.cases, asked
        options = (self.penalty, self._ess, float(cases.weight), self._n_log_n)
        families.score_families(
            statistics, cases.gram, cases.sizes, cases.offsets, children, are_parents, layout, *options, scores
        )


def check_time(deadline: float) -> None:
    """Raise OutOfTime if the kernels' clock is past the deadline."""
    if clock() > deadline:
        raise OutOfTime


def _parts(layout: Array, most_statistics: int, most_families: int) -> Iterator[slice]:
    """Yield runs of the families, each with at least one and otherwise within both limits."""
    ends, first = np.ascontiguousarray(layout[:, families.END]), 0
    while first < len(layout):
        end = int(ends.searchsorted(layout[first, families.START] + most_statistics, "right"))
        end = min(max(end, first + 1), first + most_families)
        yield slice(first, end)
        first = end
