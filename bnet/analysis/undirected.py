"""The moral graph of a model, and its triangulation, over the model's own variables with the plates unrolled."""

import math
from collections.abc import Collection, Sequence
from itertools import combinations

from bnet.analysis.chosen_order import read_order
from bnet.errors import QueryError, TooLarge
from bnet.graph.orders import good_order
from bnet.graph.triangulation import Triangulation, scopes_after
from bnet.model.dag import Model

MAX_VARIABLES = 2000
MAX_EDGES = 20_000
# The weight of a continuous variable in the search for an order.
_SIZE_OF_A_REAL = 2

Edge = tuple[int, int]


class MoralGraph:
    """The DAG without its directions, and with the parents of each variable married.

    Attributes:
        names: The single variables. Everything else gives them by their positions here.
        arrows: The edges of the DAG, from parent to child.
        marriages: Each edge that is added between two parents, with the first child that they share.
    """

    def __init__(self, model: Model) -> None:
        if not model.variables:
            raise QueryError("a template has no last step, so it has no moral graph; unroll it first")
        if model.is_influence_diagram:
            raise QueryError("the moral graph is of a Bayesian network, and this model has decisions or utilities")
        if len(model.names) > MAX_VARIABLES:
            raise TooLarge(f"a moral graph can have {MAX_VARIABLES:,} variables, and this has {len(model.names):,}")
        self.model, self.names = model, model.names
        self._numbers = {name: number for number, name in enumerate(self.names)}
        parents_of = [sorted({self._numbers[parent] for parent in model.family(name).parents}) for name in self.names]
        self.arrows = [(parent, child) for child, parents in enumerate(parents_of) for parent in parents]
        self._families = [[*parents, child] for child, parents in enumerate(parents_of)]

        joined = {(min(arrow), max(arrow)) for arrow in self.arrows}
        self.marriages: dict[Edge, int] = {}
        for child, parents in enumerate(parents_of):
            for pair in combinations(parents, 2):
                if pair not in joined:
                    self.marriages.setdefault(pair, child)
            if len(self.arrows) + len(self.marriages) > MAX_EDGES:
                raise TooLarge(f"a moral graph can have {MAX_EDGES:,} edges, and this has more")

    def numbers(self, names: Sequence[str]) -> list[int]:
        """Return the positions of some variables and plates, and refuse those of templates."""
        for name in names:
            if self.model.declared_name(name) in self.model.template_variables:
                raise QueryError(f"'{name}' belongs to a template, which is not in the moral graph; unroll it first")
        return [self._numbers[name] for name in read_order(self.model, names, self.names)]

    def completed(self, start: Sequence[int]) -> list[int]:
        """Return an elimination order that begins with some variables, and goes on by the min-fill heuristic."""
        sizes = [len(self.model.states(name)) or _SIZE_OF_A_REAL for name in self.names]
        return [*start, *good_order(scopes_after(self._families, start), sizes).variables]

    def triangulated(self, order: Sequence[int]) -> Triangulation:
        """Return the triangulation by an order of all the variables."""
        return Triangulation(self._families, order)

    def size(self, variables: Collection[int]) -> tuple[int, int]:
        """Return the number of joint states of the discrete ones of some variables, and how many are continuous."""
        sizes = [len(self.model.states(self.names[number])) for number in variables]
        return math.prod(filter(None, sizes)), sizes.count(0)
