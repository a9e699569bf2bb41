"""The value of a `let` or an exact row whose parents are certain, worked out from them as a static network does.

The filter reaches it by way of its prediction, which leaves rounding errors that a threshold would notice.
"""

import numpy as np

from bnet.arrays import Array
from bnet.expressions.rounding import nearest_decimals
from bnet.inference.kalman.passes import Passes
from bnet.inference.kalman.structure import normal_rows
from bnet.inference.kalman.systems import StateSpaceModel
from bnet.inference.temporal.state_space import Lagged
from bnet.kernels.linear_systems import Belief, Marginals


def settle_definitions(passes: Passes, settings: Array, before: Belief, marginals: Marginals) -> None:
    """Correct the marginals of some steps in place. `before` is the belief before the first of them."""
    model, structure = passes.model, passes.model.structure
    is_exact = passes.systems.noises.diagonal(axis1=1, axis2=2) == 0
    for step, families in enumerate(structure.steps):
        for name, family in families.items():
            number = structure.values[name].start if name in structure.values else None
            parents = [parent for parent in family.parents if parent not in structure.inputs]
            if number is None or not parents or not is_exact[:, number].any():
                continue
            is_open = (settings[:, 0] == step) & is_exact[passes.regimes, number] & np.isnan(passes.values[:, number])
            values = np.column_stack([_certain_values(model, parent, before, marginals) for parent in parents])
            steps = np.flatnonzero(is_open & ~np.isnan(values).any(axis=1))
            if len(steps):
                rows = normal_rows(family.cpd, model.parent_states(family, settings[steps]), len(steps))
                terms = np.column_stack([rows.intercepts[:, 0, 0], rows.coefficients[:, 0, 0] * values[steps]])
                marginals.means[steps, number] = nearest_decimals(terms.sum(axis=1), abs(terms).sum(axis=1))
                marginals.deviations[steps, number] = 0


def _certain_values(model: StateSpaceModel, parent: Lagged, before: Belief, marginals: Marginals) -> Array:
    """Return a lagged variable's value at each step where it has no variance, and else NaN."""
    name, lag = parent
    number = model.positions[name, 0]
    earlier = [model.structure.state.index((name, each)) for each in reversed(range(lag))]
    means = np.append(before.mean[earlier], marginals.means[:, number])
    is_uncertain = np.append(before.root[:, earlier].any(axis=0), marginals.deviations[:, number] > 0)
    return np.where(is_uncertain, np.nan, means)[: len(marginals.means)]
