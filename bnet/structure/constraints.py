"""What the user knows about the graph: required and forbidden edges, tiers, and a limit on parents."""

import math
from collections.abc import Sequence

import networkx as nx
import numpy as np

from bnet.arrays import Array
from bnet.data import spelling
from bnet.errors import QueryError, TooLarge, did_you_mean
from bnet.notation import counted, listing
from bnet.structure.cases import Families
from bnet.structure.schema import Schema

# The most numbers in one variable's table.
MAX_ENTRIES = 100_000

Edge = tuple[str, str]


class Constraints:
    """The constraints as Boolean matrices `[child, parent]`. Any that contradict each other raise QueryError.

    Attributes:
        required: The edges that the graph must have.
        forbidden: The edges that the user has ruled out, one by one or through tiers.
    """

    def __init__(
        self,
        schema: Schema,
        require: Sequence[Edge] = (),
        forbid: Sequence[Edge] = (),
        tiers: Sequence[Sequence[str]] = (),
        max_parents: int | None = None,
    ) -> None:
        self._schema = schema
        self._titles = list(dict.fromkeys(schema.titles))
        self._spellings = spelling.Names(self._titles)
        self._positions = {variable.name: position for position, variable in enumerate(schema.variables)}
        self.max_parents = max_parents
        count, discrete_count = len(schema.variables), len(schema.sizes)
        self.required, self.forbidden = np.zeros((2, count, count), bool)

        for edge in forbid:
            parent, child = map(self._position_if_used, edge)
            if parent is not None and child is not None:
                self.forbidden[child, parent] = True
        tier_of = self._tiers(tiers)
        for edge in require:
            parent, child = map(self.position, edge)
            self._check_required(parent, child)
            self.required[child, parent] = True
        if tiers:
            self.forbidden |= tier_of[:, None] < tier_of
        if require:
            self._check_required_graph(tier_of)

        self._is_fixed = self.required | self.forbidden
        self._is_fixed[:discrete_count, discrete_count:] = True
        # An edge of a variable with one state would neither gain nor cost anything.
        constant_count = int(np.count_nonzero(schema.sizes == 1))
        self._is_fixed[:constant_count] = self._is_fixed[:, :constant_count] = True
        np.fill_diagonal(self._is_fixed, False)
        self._rules_out_any = bool(require or forbid or tiers or constant_count) or max_parents is not None

    @property
    def has_known_direction(self) -> Array:
        """The edges that cannot point the other way, since they are required or their reverse is forbidden."""
        return np.asarray(self.required | self.forbidden.T)

    def rule_out(self, asked: Families, scores: Array) -> None:
        """Put minus infinity in the `Scorer`'s scores for each change to a family that is not allowed."""
        if not self._rules_out_any:
            return
        scores[self._is_fixed[asked.children]] = -np.inf
        if self.max_parents is not None:
            rule_out_additions(asked, asked.are_parents.sum(axis=1) >= self.max_parents, scores)

    def allows(self, asked: Families) -> Array:
        """Return for each family whether its parents are allowed, given that it has the required ones."""
        is_added = asked.are_parents & ~self.required[asked.children]
        is_allowed = ~(is_added & self._is_fixed[asked.children]).any(axis=1)
        if self.max_parents is not None:
            is_allowed &= asked.are_parents.sum(axis=1) <= self.max_parents
        return np.asarray(is_allowed)

    def position(self, name: str) -> int:
        """Return the number of the variable that a column has become, or raise QueryError if it has become none."""
        position = self._position_if_used(name)
        if position is None:
            title = self._title(name)
            treatment = self._schema.treatments[self._schema.titles.index(title)]
            raise QueryError(f"the column '{title}' is needed, but is {treatment}; to keep it, give its kind")
        return position

    def _position_if_used(self, name: str) -> int | None:
        return self._positions.get(self._title(name))

    def _title(self, name: str) -> str:
        found = self._spellings.find(name)
        if found is None:
            hint = did_you_mean(name, self._titles) or f"; it has {listing(self._titles, 20)}"
            raise QueryError(f"{self._schema.table_name} has no column '{name}'{hint}")
        return self._titles[found]

    def _tiers(self, tiers: Sequence[Sequence[str]]) -> Array:
        """Return the tier of each variable, or NaN if it is in none."""
        tier_of = np.full(len(self._positions), np.nan)
        for tier, names in enumerate(tiers):
            for position in map(self._position_if_used, names):
                if position is None:
                    continue
                if tier_of[position] < tier:
                    raise QueryError(f"'{self._name(position)}' is in two tiers")
                tier_of[position] = tier
        return tier_of

    def _check_required(self, parent: int, child: int) -> None:
        edge = f"the edge {self._name(parent)} -> {self._name(child)}"
        if parent == child:
            raise QueryError(f"{edge} is required, but a variable cannot be its own parent")
        if self.forbidden[child, parent]:
            raise QueryError(f"{edge} is both required and forbidden")
        if child < len(self._schema.sizes) <= parent:
            raise QueryError(
                f"{edge} is required, but a gaussian column cannot be the parent of a categorical one; "
                f"give '{self._name(parent)}' the kind 'binned'"
            )

    def _check_required_graph(self, tier_of: Array) -> None:
        graph = nx.DiGraph([(self._name(parent), self._name(child)) for child, parent in np.argwhere(self.required)])
        if not nx.is_directed_acyclic_graph(graph):
            cycle = [parent for parent, _ in nx.find_cycle(graph)]
            raise QueryError(f"the required edges form a cycle: {' -> '.join([*cycle, cycle[0]])}")
        for cause in (name for name in graph if tier_of[self._positions[name]] > 0):
            for effect in sorted(nx.descendants(graph, cause)):
                if tier_of[self._positions[effect]] < tier_of[self._positions[cause]]:
                    path = " -> ".join(nx.shortest_path(graph, cause, effect))
                    raise QueryError(f"{path} is required, but the tiers put '{effect}' first")
        variables = self._schema.variables
        for child in np.flatnonzero(self.required.any(axis=1)).tolist():
            parents = np.flatnonzero(self.required[child])
            subject = f"'{self._name(child)}' is required to have {counted(len(parents), 'parent')}"
            if self.max_parents is not None and len(parents) > self.max_parents:
                raise QueryError(f"{subject}, but the limit is {self.max_parents}")
            entries = math.prod(len(variables[member].states) or 1 for member in [*parents, child])
            if entries > MAX_ENTRIES:
                raise TooLarge(f"{subject}, so its table would have {entries:,} entries; the most is {MAX_ENTRIES:,}")

    def _name(self, position: int) -> str:
        return self._schema.variables[position].name


def rule_out_additions(asked: Families, is_full: Array, scores: Array, first_variable: int = 0) -> None:
    """Put minus infinity in the scores for adding to a family that `is_full` any variable from the first one on."""
    is_ruled_out = is_full[:, None] & ~asked.are_parents
    is_ruled_out[:, :first_variable] = False
    is_ruled_out[np.arange(len(scores)), asked.children] = False
    scores[is_ruled_out] = -np.inf
