"""One search for a graph, on rows that may have gaps."""

from collections.abc import Callable

import numpy as np

from bnet.arrays import Array
from bnet.data.partitions import Partitions
from bnet.learning.criteria import BIC, LOG_LIKELIHOOD
from bnet.structure import default_search, trees
from bnet.structure.cases import Batch, Cases, Families
from bnet.structure.constraints import Constraints
from bnet.structure.hill_climbing import climb
from bnet.structure.options import HILL_CLIMBING, TAN, TREE, SearchOptions
from bnet.structure.pruning import drop_weak_edges
from bnet.structure.schema import Schema
from bnet.structure.scores import Scorer, check_time
from bnet.structure.structural_em import StructuralEM
from bnet.structure.tables import Tables

_EARLY_ITERATIONS, _LAST_ITERATIONS = 6, 2
# The early iterations of structural EM complete the rows by a graph that pays this share of BIC's penalty.
_EARLY_SHARE_OF_PENALTY = 0.25


class Search:
    """A search that has a valid graph at every moment, so that it can be stopped by OutOfTime or by Ctrl-C.

    `gap_share` is the greatest share of a variable's values that is missing.

    Attributes:
        are_parents: The best graph so far, as `[child, parent]`.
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
        self._as_read = Cases(batches, *shape)
        self._em = StructuralEM(batches, *shape, gap_share, options.seed) if gap_share else None
        self._estimate: Tables | None = None

    @property
    def cases(self) -> Cases:
        """The rows or, if they have gaps, their latest completion."""
        return self._em.cases if self._em else self._as_read

    @property
    def unsettled(self) -> list[int]:
        """The variables whose numbers `estimate` could not settle."""
        return self._em.unsettled if self._em else []

    def run(self, show: Callable[[str], None]) -> None:
        """Search to the end, and `show` the progress."""
        if self._em is None:
            self._improve(self.are_parents, self._options.search, show)
        else:
            self._structural_em(self._em, show)

    def estimate(self, show: Callable[[str], None]) -> None:
        """Where there are gaps, refine the numbers of the final graph."""
        if self._em:
            for step, tables in enumerate(self._em.estimates(self.are_parents), 1):
                self._estimate = tables
                show(f"estimating the tables, step {step}")
                check_time(self._deadline)

    def tables(self) -> Tables:
        """Return the graph with its statistics."""
        if self._em is None:
            return Tables.counted(self.are_parents, self.cases)
        return self._estimate or self._em.tables(self.are_parents)

    def scorer(self, criterion: str, deadline: float) -> Scorer:
        """Return a scorer of the cases."""
        return Scorer(self.cases, self._constraints, criterion, self._options.ess, deadline)

    def _structural_em(self, em: StructuralEM, show: Callable[[str], None]) -> None:
        """Search and complete the rows in turn.

        A completion has only the dependences of the graph that made it, so an edge that is missing once is seldom found
        later. The early completions therefore come from a denser graph.
        """
        method = self._options.search
        denser = self.are_parents.copy()
        for _ in range(_EARLY_ITERATIONS):
            if method in (TREE, TAN):
                self._search_afresh(em, method, show)
                denser = self.are_parents
            else:
                self._search_afresh(em, HILL_CLIMBING, show)
                scorer = self.scorer(BIC, self._deadline)
                scorer.penalty *= _EARLY_SHARE_OF_PENALTY
                climb(denser, scorer, lambda score: self._show_estimating(show))
            self._complete(em, denser, show)
        for _ in range(_LAST_ITERATIONS):
            self._search_afresh(em, method, show)
            self._complete(em, self.are_parents, show)

    def _search_afresh(self, em: StructuralEM, method: str, show: Callable[[str], None]) -> None:
        """Replace the graph. If the search is stopped, the earlier graph stays, unless the new one is the first."""
        is_first = np.array_equal(self.are_parents, self._constraints.required)
        graph = self.are_parents if is_first else self._constraints.required.copy()
        self._improve(graph, method, show)
        if method not in (TREE, TAN):
            self._drop_edges_of_the_gaps(graph, em.observed_shares)
        self.are_parents = graph

    def _drop_edges_of_the_gaps(self, graph: Array, observed_shares: Array) -> None:
        """Remove the edges that would not pay their penalty from the rows in which both their ends are observed.

        The completions repeat what the observed rows show, chance included, and the score counts that as new evidence.
        """
        scorer, unpenalised = (self.scorer(each, self._deadline) for each in (self._options.score, LOG_LIKELIHOOD))
        # Only removals matter here, and they take far less counting than additions.
        unpenalised.most_entries = scorer.most_entries = 0

        def observed_gains(asked: Families) -> Array:
            of_likelihood = np.nan_to_num(unpenalised.gains(asked), posinf=0)
            return np.asarray(scorer.gains(asked) - (1 - observed_shares[asked.children]) * of_likelihood)

        drop_weak_edges(graph, observed_gains, threshold=0)

    def _complete(self, em: StructuralEM, graph: Array, show: Callable[[str], None]) -> None:
        for _ in em.steps(graph):
            self._show_estimating(show)
            check_time(self._deadline)

    def _show_estimating(self, show: Callable[[str], None]) -> None:
        show(f"{np.count_nonzero(self.are_parents):,} edges, estimating the gaps")

    def _improve(self, graph: Array, method: str, show: Callable[[str], None]) -> None:
        options = self._options
        if method in (TREE, TAN):
            target = None if options.target is None else self._constraints.position(options.target)
            trees.span(graph, self.scorer(LOG_LIKELIHOOD, self._deadline), target)
            return
        scorer = self.scorer(options.score, self._deadline)
        change_of_units = self._schema.change_of_units(self.cases.count)

        def report(score: float) -> None:
            show(f"{np.count_nonzero(graph):,} edges, score {score + change_of_units:,.1f}")

        if method == HILL_CLIMBING:
            climb(graph, scorer, report)
        else:
            default_search.search(graph, scorer, options.seed, report)
