"""The value of a `let` whose parents are all certain, worked out from them as a static network does.

The filter reaches it by way of its prediction, which leaves rounding errors that a threshold would notice.
"""

import numpy as np

from bnet.arrays import Array
from bnet.cpds.real_definitions import RealDefinitionCPD
from bnet.inference.kalman.systems import StateSpaceModel
from bnet.inference.temporal.state_space import Lagged
from bnet.kernels.linear_systems import Belief, Marginals


def settle_definitions(model: StateSpaceModel, settings: Array, before: Belief, marginals: Marginals) -> None:
    """Correct the marginals of some steps in place. `before` is the belief before the first of them."""
    structure = model.structure
    for step, families in enumerate(structure.steps):
        for name, (cpd, parents) in families.items():
            if name not in structure.values or not isinstance(cpd, RealDefinitionCPD):
                continue
            inputs = model.parent_states(families[name], settings)
            values = [
                _certain_values(model, parent, before, marginals) if states is None else states
                for parent, states in zip(parents, inputs, strict=True)
            ]
            steps = np.flatnonzero((settings[:, 0] == step) & ~np.isnan(values).any(axis=0))
            if len(steps):
                rows, number = cpd.linear([each[steps] for each in values], len(steps)), structure.values[name].start
                marginals.means[steps, number], marginals.deviations[steps, number] = rows.intercepts[:, 0, 0], 0


def _certain_values(model: StateSpaceModel, parent: Lagged, before: Belief, marginals: Marginals) -> Array:
    """Return a lagged variable's value at each step where it has no variance, and else NaN."""
    name, lag = parent
    number = model.positions[name, 0]
    earlier = [model.structure.state.index((name, each)) for each in reversed(range(lag))]
    means = np.append(before.mean[earlier], marginals.means[:, number])
    is_uncertain = np.append(before.root[:, earlier].any(axis=0), marginals.deviations[:, number] > 0)
    return np.where(is_uncertain, np.nan, means)[: len(marginals.means)]
