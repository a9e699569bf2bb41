"""The continuous variables of a page: linear equations with noise, in connected components."""

import math
from collections.abc import Mapping
from typing import Any

import networkx as nx
import numpy as np

from bnet.arrays import Array
from bnet.cpds.base import DensityCPD, TabularCPD
from bnet.cpds.categorical import CategoricalRows
from bnet.cpds.sparse import SilentEndCPD
from bnet.diagnostics import as_query_errors
from bnet.inference.hybrid.given import Given
from bnet.inference.limits import NotExact
from bnet.model.dag import Family, Model
from bnet.page.factors import Factors
from bnet.page.limits import require_little_work
from bnet.variables import Role

# The families that `browser/densities.js` has, each with the positions of its shapes or, for a Poisson, its rate.
_SHAPES: Mapping[str, list[int]] = {
    "beta": [0, 1],
    "exponential": [],
    "gamma": [0],
    "lognormal": [],
    "poisson": [0],
    "uniform": [],
    "weibull": [0],
}
# With a larger one, the terms of the script's log-densities would cancel to fewer than ten digits.
_LARGEST_SHAPE = 100_000
# Drawing one normal of a mixture takes about as long as so many entries of a table.
_WORK_PER_CURVE = 100


class Continuous:
    """Collects the continuous variables among some families, which come parents first.

    The choice of a mixture's component is one more discrete variable. So once its discrete parents are fixed, each
    variable is a normal with a linear mean, or else a leaf of another family.

    Attributes:
        equations: For each variable, its `family`, its continuous `parents`, the numbers of its discrete ones as
            `switches`, and a row of numbers for each configuration of those.
    """

    def __init__(self, model: Model, families: Mapping[str, Family], factors: Factors) -> None:
        self._model, self._families, self._factors = model, families, factors
        # Nothing counts as known, since the reader may set even a constant to another value.
        hidden = dict.fromkeys((name for name in families if not model.states(name)), 1)
        self._given = Given(model, families, {}, {}, hidden)
        self._has_children = {parent for family in families.values() for parent in family.parents}
        self.equations: dict[str, dict[str, Any]] = {}

    def add(self, name: str) -> None:
        """Add a variable whose discrete parents have their numbers, or raise `NotExact` if it cannot be exact."""
        cpd, switches = self._families[name].distribution, self._given.switches(name)
        if self._model.variable(name).dimensions:
            raise NotExact(f"it has no way to show '{name}', which is a vector", name)
        if isinstance(cpd, SilentEndCPD):
            raise NotExact(f"'{name}' has no value once its sequence has ended", name)
        require_little_work(math.prod(switches.values()) * _WORK_PER_CURVE)
        numbers = [self._factors.numbers[switch] for switch in switches]
        is_leaf = name not in self._has_children
        if isinstance(cpd, DensityCPD) and cpd.rows.family_name in _SHAPES and is_leaf:
            rows = _rows_of_family(name, cpd)
            self.equations[name] = {"family": cpd.rows.family_name, "parents": [], "switches": numbers, "rows": rows}
        else:
            self._add_normal(name, numbers)

    def components(self) -> list[tuple[list[str], list[int]]]:
        """Return the members of each connected component, parents first, with all their switches."""
        graph: nx.Graph[str] = nx.Graph()
        graph.add_nodes_from(self.equations)
        graph.add_edges_from((parent, name) for name, each in self.equations.items() for parent in each["parents"])
        ranks = {name: rank for rank, name in enumerate(self.equations)}
        components = []
        for connected in nx.connected_components(graph):
            members = sorted(connected, key=ranks.__getitem__)
            switches = dict.fromkeys(switch for name in members for switch in self.equations[name]["switches"])
            components.append((members, list(switches)))
        return components

    def _add_normal(self, name: str, switches: list[int]) -> None:
        try:
            with as_query_errors():
                normals = self._given.normals(name)
        except NotExact as error:
            rule = "any other variable needs rows of one family with plain numbers, and no children"
            raise NotExact(f"{error.reason} ({rule})", name) from None
        gaussian, row_of = normals.rows, normals.row_of[0]
        if gaussian.has_latent_components:
            sizes = tuple(self._factors.sizes[switch] for switch in switches)
            choice = TabularCPD(sizes, row_of, CategoricalRows(gaussian.weights))
            switches = [*switches, self._factors.add_variable(choice, switches)]
        columns = [gaussian.intercepts, gaussian.deviations, gaussian.coefficients[:, :, 0]]
        rows = np.concatenate(columns, axis=2)[row_of].reshape(-1, 2 + len(normals.parents))
        self.equations[name] = {"family": "normal", "parents": normals.parents, "switches": switches, "rows": rows}


def require_discrete_parents(model: Model, name: str) -> None:
    """Raise `NotExact` if a discrete variable or a decision has a continuous parent."""
    continuous = [parent for parent in model.family(name).parents if not model.states(parent)]
    if continuous:
        verb = "knows" if model.variable(name).role is Role.DECISION else "is discrete, but depends on"
        raise NotExact(f"'{name}' {verb} the continuous '{continuous[0]}'", name)


def work_of_component(members: int, cases: int) -> int:
    """Return about how many entries of a table take as long as conditioning and drawing a component."""
    conditioning = members**2 * (1 + members // 10)
    return cases * (conditioning + members * _WORK_PER_CURVE)


def _rows_of_family(name: str, cpd: DensityCPD) -> Array:
    """Return the mean, the deviation and the arguments in each configuration, as (configurations, 2 + arguments)."""
    family = cpd.rows.family_name
    arguments = np.column_stack(list(cpd.rows.arrays.values()))
    with np.errstate(over="ignore", invalid="ignore"):
        moments = cpd.rows.means_and_variances()
    assert moments is not None
    means, variances = moments
    rows = np.column_stack([means, np.sqrt(variances), arguments])[cpd.row_of]
    if not np.isfinite(rows).all() or (arguments[:, _SHAPES[family]] > _LARGEST_SHAPE).any():
        raise NotExact(f"the {family} of '{name}' has numbers that are too large for it", name)
    return np.asarray(rows)
