"""A rough mean and variance for each continuous variable of a hybrid network, on whose scale EM starts.

From a start on another scale, such as 0 for a hidden truth whose sensors read 1000, EM would only crawl.
"""

from collections.abc import Mapping, Set
from contextlib import suppress

import numpy as np

from bnet.arrays import Array
from bnet.cpds.base import CPD
from bnet.cpds.linear_gaussian import LinearGaussian
from bnet.cpds.parameters import Parameters
from bnet.cpds.statistics import Moments
from bnet.diagnostics import SourceError
from bnet.expressions.affine import NotLinear
from bnet.learning.statistics import Statistics
from bnet.model.dag import Family, Model

# A constant is given the deviation 1, or this share of its size if rounding would swamp that.
_LEAST_RELATIVE_SPREAD = 1e-6


def starting_moments(model: Model, observed: Mapping[str, Moments], constant: Set[str]) -> Statistics[Parameters]:
    """Return the `overall` moments of each regression and latent density, given those of the observed variables.

    The `constant` variables have gaps and only one value, so they take their scale from others, as latent ones do.
    """
    families = {name: family for name, family in model.ancestry(observed).items() if not model.states(name)}
    known = {name: each for name, each in observed.items() if each.counts.any() and name not in constant}
    scales = {name: (each.means.ravel(), each.variances.ravel()) for name, each in known.items()}
    latent = families.keys() - scales.keys()
    for name, family in families.items():
        if name not in scales and not family.distribution.is_unlearned:
            _from_parents(name, family, scales)
    for name, family in reversed(families.items()):
        if name in scales:
            _from_child(name, family, scales)
    for name in constant:
        if name not in scales or not scales[name][1].all():
            value = observed[name].means.ravel()
            scales[name] = value, np.maximum(1, np.square(_LEAST_RELATIVE_SPREAD * value))

    overall = Statistics[Parameters]()
    for name, family in families.items():
        for parameters in family.distribution.parameters:
            if isinstance(parameters, LinearGaussian):
                unknown = np.zeros((2, 1))
                parts = [scales.get(parent, unknown) for parent in family.continuous_parents]
                parts += [unknown] * (parameters.parent_count - len(parts))
                parts.append(scales.get(name, np.zeros((2, parameters.intercepts.shape[2]))))
                overall.add(parameters, _as_moments(*np.hstack(parts)))
            elif name in latent and name in scales:
                overall.add(parameters, _as_moments(*scales[name]))
    return overall


def _from_parents(name: str, family: Family, scales: dict[str, tuple[Array, Array]]) -> None:
    """Enter the scale of a variable whose table is known, as if its parents were independent."""
    parents, rows = family.continuous_parents, _first_row(family.distribution)
    if rows is None or not scales.keys() >= set(parents):
        return
    means, variances = (np.array([scales[parent][part][0] for parent in parents]) for part in (0, 1))
    slopes = rows.coefficients[0, 0]
    scales[name] = rows.intercepts[0, 0] + slopes @ means, rows.covariances[0, 0].diagonal() + slopes**2 @ variances


def _from_child(name: str, family: Family, scales: dict[str, tuple[Array, Array]]) -> None:
    """Enter the scales of the parents on which a variable's mean has a known slope. The first explains its mean."""
    parents, rows = family.continuous_parents, _first_row(family.distribution)
    if rows is None:
        return
    slopes = dict(zip(parents, rows.coefficients[0, 0, 0].tolist(), strict=True))
    explained = sum(slope * scales[parent][0] for parent, slope in slopes.items() if parent in scales)
    left = scales[name][0][:1] - rows.intercepts[0, 0, 0] - explained
    for parent, slope in slopes.items():
        if slope and parent not in scales:
            scales[parent], left = (left / slope, scales[name][1][:1] / slope / slope), np.zeros(1)


def _first_row(cpd: CPD) -> LinearGaussian | None:
    """Return the normals of the first configuration, if they are linear. A `?` counts as 0."""
    if cpd.is_unlearned and not cpd.parameters:
        return None
    with suppress(NotLinear, SourceError):
        return cpd.linear(cpd.parents_in(np.zeros(1, np.intp)), 1)
    return None


def _as_moments(means: Array, variances: Array) -> Moments:
    return Moments(np.ones((1, 1)), means[None, None], variances[None, None])
