"""A model in the flat arrays of the kernel that plans each row. Importing this module imports numba."""

from collections.abc import Mapping, Sequence
from weakref import WeakKeyDictionary

import numpy as np

from bnet.arrays import Array
from bnet.inference.engine import Engine
from bnet.inference.factor_graph import FactorGraph
from bnet.inference.rows.task import Task
from bnet.kernels.row_selection import linked_tables
from bnet.kernels.scopes import flat_scopes, flat_values
from bnet.model.dag import Model


class NeedsFunctions(Exception):
    """The model has deterministic CPTs that are too large to write out in full."""


class FlatModel:
    """The CPTs of some variables and of their ancestors, followed by a table for each leaf, in the kernel's form."""

    def __init__(self, model: Model, names: Sequence[str], leaves: Mapping[str, Sequence[str]]) -> None:
        self.names, self.leaves = set(names), list(leaves)
        self.graph = graph = FactorGraph(model, names, {})
        if graph.needs_functions:
            raise NeedsFunctions
        parents = [*graph.parents, *([graph.numbers[name] for name in each] for each in leaves.values())]
        families = [[*each, variable] for variable, each in enumerate(parents)]
        scopes = flat_scopes(families, [*graph.sizes, *[1] * len(leaves)])
        self.owners = np.array(graph.owners, object)
        self.values = flat_values([cpt.floats for cpt in graph.tables])
        self.underflows = any(cpt.rows.underflows for cpt in graph.tables)
        self.tables = linked_tables(scopes, self.values, len(graph.tables))

    def log_values(self) -> Array:
        """Return the logarithms of `values`, which are right even where those underflow."""
        if self.underflows:
            return flat_values([cpt.logs for cpt in self.graph.tables])
        with np.errstate(divide="ignore"):
            return np.asarray(np.log(self.values))


# Flattening takes as long as hundreds of rows, so each engine's last flat model is kept.
_flat_models: WeakKeyDictionary[Engine, FlatModel] = WeakKeyDictionary()


def flat_model(task: Task) -> FlatModel:
    """Return a flat model that serves the task, with few variables that it does not need, or raise `NeedsFunctions`."""
    if task.counting or task.model.unlearned:
        return FlatModel(task.model, [*task.needed, *task.coded], task.leaves)
    # Columns that happen to be empty are included, since the next table's may not be.
    names = [*task.needed, *task.discrete]
    flat = _flat_models.get(task.engine)
    is_suitable = flat and flat.leaves == list(task.leaves) and len(flat.names) <= 2 * len(names)
    if not (flat and is_suitable and flat.names.issuperset(names)):
        flat = _flat_models[task.engine] = FlatModel(task.model, names, task.leaves)
    return flat
