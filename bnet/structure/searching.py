"""One search for a graph, on rows that may have gaps."""

from collections.abc import Callable

import numpy as np

from bnet.arrays import Array
from bnet.data.partitions import Partitions
from bnet.learning.criteria import BIC, LOG_LIKELIHOOD
from bnet.structure import default_search, trees
from bnet.structure.cases import Batch, Cases
from bnet.structure.constraints import Constraints
from bnet.structure.hill_climbing import climb
from bnet.structure.options import AUTO, HILL_CLIMBING, TAN, TREE, SearchOptions
from bnet.structure.schema import Schema
from bnet.structure.scores import Scorer, check_time
from bnet.structure.structural_em import StructuralEM
from bnet.structure.tables import Tables

_GENEROUS_COMPLETIONS, _LAST_SEARCHES = 6, 2
_GENEROUS_SHARE_OF_PENALTY = 0.25


class Search:
    """A search that has a valid graph at every moment, so that it can be stopped by OutOfTime or by Ctrl-C.

    Attributes:
        are_parents: The best graph so far, as `[child, parent]`.
        cases: The rows or, if they have gaps, their latest completion.
    """

    def __init__(
        self,
        batches: Partitions[list[Batch]],
        schema: Schema,
        constraints: Constraints,
        options: SearchOptions,
        deadline: float,
        gap_share: float,
    ) -> None:
        self._schema, self._constraints, self._options, self._deadline = schema, constraints, options, deadline
        self.are_parents = constraints.required.copy()
        shape = (schema.sizes, len(schema.scales))
        self._em = StructuralEM(batches, *shape, gap_share, options.seed) if gap_share else None
        self.cases = self._em.cases if self._em else Cases(batches, *shape)
        self._averaged: Tables | None = None

    def run(self, show: Callable[[str], None]) -> None:
        """Search to the end, and `show` the progress."""
        if self._em is None:
            self._search(self.are_parents, self._options.search, show)
        else:
            self._structural_em(self._em, show)

    def estimate(self, show: Callable[[str], None]) -> None:
        """Where there are gaps, refine the numbers of the final graph."""
        if self._em:
            for tables in self._em.averages(self.are_parents):
                self._averaged = tables
                show("estimating the tables")
                check_time(self._deadline)

    def tables(self) -> Tables:
        """Return the graph with its statistics."""
        return self._averaged or Tables.counted(self.are_parents, self.cases)

    def scorer(self, score: str, deadline: float) -> Scorer:
        """Return a scorer of the cases."""
        return Scorer(self.cases, self._constraints, score, self._options.ess, deadline)

    def _structural_em(self, em: StructuralEM, show: Callable[[str], None]) -> None:
        """Search and complete the rows in turn.

        A completion has only the dependences of the graph that made it, so an edge that is missing once is seldom found
        later. The first completions therefore come from a graph with edges to spare.
        """
        search = self._options.search
        generous = self.are_parents.copy()
        for _ in range(_GENEROUS_COMPLETIONS):
            self._replace_graph(HILL_CLIMBING if search == AUTO else search, show)
            scorer = self.scorer(BIC, self._deadline)
            scorer.penalty *= _GENEROUS_SHARE_OF_PENALTY
            climb(generous, scorer, lambda score: None)
            self._complete(em, generous)
        for _ in range(_LAST_SEARCHES):
            self._replace_graph(search, show)
            self._complete(em, self.are_parents)

    def _replace_graph(self, search: str, show: Callable[[str], None]) -> None:
        """Search afresh. If that is stopped, the earlier graph stays, unless the new one is the first."""
        is_first = np.array_equal(self.are_parents, self._constraints.required)
        graph = self.are_parents if is_first else self._constraints.required.copy()
        self._search(graph, search, show)
        self.are_parents = graph

    def _complete(self, em: StructuralEM, graph: Array) -> None:
        for cases in em.completions(graph):
            self.cases = cases
            check_time(self._deadline)

    def _search(self, graph: Array, search: str, show: Callable[[str], None]) -> None:
        options = self._options
        if search in (TREE, TAN):
            target = None if options.target is None else self._constraints.position(options.target)
            trees.span(graph, self.scorer(LOG_LIKELIHOOD, self._deadline), target)
            return
        scorer = self.scorer(options.score, self._deadline)
        change_of_units = self._schema.change_of_units(self.cases.count)

        def report(score: float) -> None:
            show(f"{np.count_nonzero(graph):,} edges, score {score + change_of_units:,.1f}")

        if search == HILL_CLIMBING:
            climb(graph, scorer, report)
        else:
            default_search.search(graph, scorer, options.seed, report)
