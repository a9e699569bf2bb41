"""From an encoded table to a model: the search, the bootstrap, the marks on the edges, and the report."""

import functools
import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from bnet.arrays import Array
from bnet.data.partitions import Partitions
from bnet.errors import QueryError, TooLarge, warn
from bnet.graph.equivalence import undirected_edges
from bnet.learning.criteria import BDEU
from bnet.learning.report import Report
from bnet.model.dag import Model
from bnet.notation import counted, listing
from bnet.progress import progress
from bnet.structure import draws, remarks
from bnet.structure.bootstrap import resampled
from bnet.structure.cases import Batch, row_count
from bnet.structure.constraints import MAX_ENTRIES, Constraints
from bnet.structure.encoding import EncodedTable
from bnet.structure.models import model_of
from bnet.structure.options import TAN, TREE, SearchOptions
from bnet.structure.scores import OutOfTime
from bnet.structure.searching import Search

_BOOTSTRAP = "the bootstrap"


class Learning:
    """Learns a network. `started` is the time on the kernels' clock from which the seconds count.

    Attributes:
        was_interrupted: Whether Ctrl-C cut the work short.
    """

    def __init__(self, table: EncodedTable, constraints: Constraints, options: SearchOptions, started: float) -> None:
        self._table, self._constraints, self._options = table, constraints, options
        self._deadline = math.inf if options.seconds is None else started + options.seconds
        self._names = [variable.name for variable in table.schema.variables]
        self.was_interrupted = False
        # How many bootstrap samples are finished, and in how many of them each pair of variables is joined.
        self._samples, self._joined = 0, np.zeros(constraints.required.shape, int)
        self._check_options()

    def run(self) -> tuple[Model, Report]:
        """Return the best network that was found, and the report."""
        search = self._new_search(self._table.batches)
        stop, stage = "", "the search"
        with progress("learning") as show:
            try:
                search.run(show)
                stage = "the estimation of the tables"
                search.estimate(show)
                stage = _BOOTSTRAP
                self._bootstrap(show)
            except OutOfTime:
                stop = f"the limit of {self._options.seconds:g} s"
            except KeyboardInterrupt:
                stop, self.was_interrupted = "Ctrl-C", True

        tables = search.tables()
        model = self._with_marks(model_of(tables, self._table.schema, self._options.ess), search.are_parents)
        notes = remarks.of_graph(self._table, search, tables, self._constraints, self._options, model)
        if self._samples:
            notes.append(f"the strengths of the edges come from {counted(self._samples, 'bootstrap sample')}")
        if unfinished := self._unfinished(search, stop, stage):
            warn(unfinished)
            notes.append(unfinished)
        return model, Report(self._table.rows, self._table.gaps, converged=not unfinished, _notes=notes)

    def _unfinished(self, search: Search, stop: str, stage: str) -> str:
        """Describe what was cut short or did not settle, if anything."""
        if stop and stage == _BOOTSTRAP:
            return f"{stop} stopped {stage} after {self._samples:,} of {counted(self._options.bootstrap, 'sample')}"
        if stop:
            of_gaps = ", and its numbers may be far off, since the estimates of the gaps had not settled"
            return f"{stop} stopped {stage}, so this is the best network so far{of_gaps if self._table.gaps else ''}"
        if search.unsettled:
            names = listing(self._names[variable] for variable in search.unsettled)
            return (
                f"the gaps leave the numbers of {names} so open that they did not settle; 'fit' runs exact EM on them"
            )
        return ""

    def _new_search(self, batches: Partitions[list[Batch]]) -> Search:
        gap_share = max(self._table.gaps.values(), default=0) / self._table.rows
        return Search(batches, self._table.schema, self._constraints, self._options, self._deadline, gap_share)

    def _bootstrap(self, show: Callable[[str], None]) -> None:
        wanted = self._options.bootstrap
        rng = np.random.default_rng([self._options.seed, wanted])
        while self._samples < wanted:
            (key,) = draws.new_keys(rng, 1)
            batches = self._table.batches.map(functools.partial(resampled, key))
            if batches.sum(row_count) < 2:
                continue
            search = self._new_search(batches)
            search.run(lambda status: show(f"bootstrap sample {self._samples + 1} of {wanted}, {status}"))
            self._samples, self._joined = self._samples + 1, self._joined + (search.are_parents | search.are_parents.T)

    def _with_marks(self, model: Model, are_parents: Array) -> Model:
        """Return the model with its undirected edges and their strengths.

        That a continuous variable cannot be the parent of a discrete one is no knowledge about their direction.
        """
        names, constraints = self._names, self._constraints
        is_known = are_parents & constraints.has_known_direction
        known = [(names[parent], names[child]) for child, parent in np.argwhere(is_known).tolist()]
        strengths = {}
        if self._samples:
            for child, parent in np.argwhere(are_parents).tolist():
                strengths[names[parent], names[child]] = round(int(self._joined[child, parent]) / self._samples, 4)
        return replace(model, undirected=frozenset(undirected_edges(model.graph, known)), strengths=strengths)

    def _check_options(self) -> None:
        """Raise QueryError if the options do not suit the columns or the constraints."""
        options, discrete_count = self._options, len(self._table.schema.sizes)
        if options.score == BDEU and (continuous := self._names[discrete_count:]):
            raise QueryError(
                f"the score 'bdeu' is for categorical columns, and these are gaussian: {listing(continuous)}; "
                "use 'bic', or give them the kind 'binned'"
            )
        if options.search not in (TREE, TAN):
            return
        in_tree = self._constraints.required.copy()
        if options.target is not None:
            target = self._constraints.position(options.target)
            if target >= discrete_count:
                raise QueryError(f"the target '{self._names[target]}' is gaussian; give it the kind 'binned' for 'tan'")
            if in_tree[target].any():
                raise QueryError(
                    f"the target '{self._names[target]}' is required to have a parent, and in 'tan' has none"
                )
            sizes = self._table.schema.sizes
            if sizes[target] * np.delete(sizes, target).max(initial=1) > MAX_ENTRIES:
                raise TooLarge(
                    f"with '{self._names[target]}' as the target, a table would have over {MAX_ENTRIES:,} entries"
                )
            in_tree[:, target] = False
            if options.max_parents == 1 and in_tree.any():
                raise QueryError(
                    "with one parent at most, 'tan' has only the edges from the target, but others are required"
                )
        if len(crowded := np.flatnonzero(in_tree.sum(axis=1) > 1)):
            raise QueryError(f"'{self._names[crowded[0]]}' is required to have more parents than a tree allows")
