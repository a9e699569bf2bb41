"""The stationary distribution of a linear Gaussian template."""

import numpy as np

from bnet.errors import QueryError
from bnet.inference.kalman.systems import StateSpaceModel
from bnet.kernels.linear_systems import Marginals
from bnet.notation import listing

# The past must have lost all its weight after 2 to this power of steps. With more, rounding alone could take it.
_MOST_DOUBLINGS = 42


def stationary_marginals(model: StateSpaceModel) -> Marginals:
    """Return the marginals in the long run, as one step, by Smith's doubling for the Lyapunov equation."""
    structure = model.structure
    if structure.inputs:
        name, _ = structure.inputs[0]
        raise QueryError(f"the real variables have no normal stationary distribution, since they depend on '{name}'")
    systems = model.systems_with(np.array([[len(structure.steps) - 1]]), {})
    intercepts, transitions, noises = systems.intercepts[0], systems.transitions[0], systems.noises[0]
    kept = systems.kept
    # After each doubling, the state is `mean + earlier state @ power + standard normals @ root`.
    mean, power, root = intercepts[kept], transitions[:, kept], noises[:, kept]
    with np.errstate(all="ignore"):
        for _ in range(_MOST_DOUBLINGS):
            if not 0 < abs(power).max(initial=0) < 1e100:
                break
            mean, root = mean + mean @ power, np.linalg.qr(np.vstack([root, root @ power]), "r")
            power = power @ power
    if power.any():
        remembers = abs(power).max(axis=0) > 1e-200 * abs(power).max()
        names = dict.fromkeys(structure.state[position][0] for position in np.flatnonzero(remembers))
        raise QueryError(f"there is no stationary distribution: the past never loses its hold on {listing(names)}")
    deviations = np.linalg.norm(np.vstack([root @ transitions, noises]), axis=0)
    return Marginals((intercepts + mean @ transitions)[None], deviations[None])
