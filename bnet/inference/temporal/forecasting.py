"""The distribution of each variable of a chain at the steps after a sequence.

A real variable is a mixture. Under autoregression that has a normal for each path of states, so once there are too
many, those of each state are merged. Since the tables are linear, the means and deviations stay exact even then.
"""

from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple, cast

import numpy as np

from bnet.arrays import Array
from bnet.cpds import real_formulas
from bnet.cpds.base import DensityCPD, ParentValues
from bnet.cpds.hybrid import HybridCPD
from bnet.cpds.linear_gaussian import LinearGaussian
from bnet.cpds.parameters import Density
from bnet.cpds.real_formulas import RealFormulaCPD
from bnet.cpds.statistics import Moments
from bnet.data.records import Records, concatenated
from bnet.diagnostics import as_query_errors
from bnet.errors import QueryError
from bnet.expressions.affine import NotLinear
from bnet.inference.temporal.chain import Chain
from bnet.inference.temporal.forward_backward import Filter, of_variable
from bnet.inference.temporal.hybrid_tables import column_name, with_past
from bnet.inference.temporal.path_mixtures import PathMixture
from bnet.variables import LARGEST_REAL

# The mixtures that are kept for quantiles have no more normals than this, over all their steps.
_MOST_NORMALS_KEPT = 2**21
_NUMBERS_AT_ONCE = 2**18


class Normals(NamedTuple):
    """A mixture of normals. `weights` has the shape (components,), and the others (components, dimensions)."""

    weights: Array
    means: Array
    deviations: Array


class RealForecast(NamedTuple):
    """The exact `means` and `deviations` of a real variable, each as (steps, dimensions).

    `mixture` takes the position of a step, and returns the exact distribution of each dimension there. It returns None
    if that is no mixture of normals, or has too many.
    """

    means: Array
    deviations: Array
    mixture: Callable[[int], Normals | None]


def forecast(chain: Chain, records: Records, steps: int) -> dict[str, Array | RealForecast]:
    """Return each variable at so many steps after a sequence. A discrete one has an array of steps by states."""
    state_space, forward = chain.state_space, Filter(chain)
    if state_space.hybrid:
        whole, _ = with_past(state_space, concatenated([records, Records(steps, {})]))
        first = _first_uncertain_step(chain, whole.part(0, records.count + 1))
        forward.skim([whole.part(0, first)])
        mixture = PathMixture.certain(chain, forward.log_predicted, whole.part(first, first + 1))
        forward.skim([whole.part(first, records.count)])
        beliefs = forward.beliefs(whole.part(records.count, whole.count))
        hybrid = _hybrid_forecasts(chain, mixture, whole.part(first, whole.count), steps)
    else:
        forward.skim([records])
        beliefs, hybrid = forward.beliefs(Records(steps, {})), {}

    forecasts: dict[str, Array | RealForecast] = {}
    for name, variable in state_space.variables.items():
        if variable.is_discrete:
            forecasts[name] = of_variable(chain, name, beliefs, None)
        elif name in hybrid:
            forecasts[name] = hybrid[name]
        else:
            forecasts[name] = emitted_mixtures(name, chain.emissions[name].densities, beliefs)
    return forecasts


def emitted_mixtures(name: str, cpd: DensityCPD, beliefs: Array) -> RealForecast:
    """Return the forecast of a variable that depends only on the chain's state."""
    rows, is_normal = _as_normals(name, cpd.rows)
    shares, means, deviations = (each[cpd.row_of] for each in (rows.weights, rows.intercepts, rows.deviations))
    means, deviations = means.reshape(shares.size, -1), deviations.reshape(shares.size, -1)

    def weights(steps: slice) -> Array:
        return np.asarray(beliefs[steps, :, None] * shares).reshape(-1, shares.size)

    def mixture(step: int) -> Normals | None:
        (at_step,) = weights(slice(step, step + 1))
        return Normals(at_step[at_step > 0], means[at_step > 0], deviations[at_step > 0]) if is_normal else None

    run = max(_NUMBERS_AT_ONCE // means.size, 1)
    parts = [_moments(weights(slice(first, first + run)), means, deviations) for first in range(0, len(beliefs), run)]
    overall_means, overall_deviations = np.concatenate(parts, axis=1)
    return RealForecast(overall_means, overall_deviations, mixture)


def _moments(weights: Array, means: Array, deviations: Array) -> tuple[Array, Array]:
    """Return the means and deviations of the mixtures with these weights, of shape (mixtures, components)."""
    # Measured from the likeliest component, means that are large and alike lose no digits.
    centres = means[weights.argmax(axis=1)]
    pooled = Moments(weights, means - centres[:, None], weights[..., None] * deviations**2).pooled(1)
    return centres + pooled.means[:, 0], np.sqrt(pooled.variances[:, 0])


def _as_normals(name: str, rows: Density) -> tuple[LinearGaussian, bool]:
    """Return normals with the means and variances of some rows, and whether they are the rows' own distributions."""
    if (normals := LinearGaussian.of_density(rows)) is not None:
        return normals, True
    with np.errstate(all="ignore"):
        moments = rows.means_and_variances()
    if moments is None:
        raise QueryError(f"'{name}' cannot be forecast, since the mean of its {rows.family_name} is not known")
    means, variances = moments
    if not np.isfinite(variances).all():
        raise QueryError(f"'{name}' cannot be forecast, since the variance of its {rows.family_name} is too large")
    return LinearGaussian.of_numbers(means, np.zeros((len(rows), 0)), np.sqrt(variances)), False


def _first_uncertain_step(chain: Chain, records: Records) -> int:
    """Return the last step for which every earlier value that a table needs is known. That is so at step 0."""
    is_known = np.ones(records.count, bool)
    for name, longest in chain.state_space.real_parents.items():
        for lag in range(1, longest + 1):
            is_known[lag:] &= records.present(column_name(name, lag))[lag:]
    return int(np.flatnonzero(is_known)[-1])


def _hybrid_forecasts(chain: Chain, mixture: PathMixture, records: Records, steps: int) -> dict[str, RealForecast]:
    """Return the forecasts of the real variables that have hybrid tables, at the last `steps` of some records."""
    moments: dict[str, list[tuple[Array, Array]]] = {}
    mixtures: dict[str, list[Normals | None]] = {}
    kept = 0
    for name, normals, is_exact in _normals_by_step(chain, mixture, records, steps):
        moments.setdefault(name, []).append(_moments(normals.weights[None], normals.means, normals.deviations))
        kept += normals.means.size
        mixtures.setdefault(name, []).append(normals if is_exact and kept <= _MOST_NORMALS_KEPT else None)
    forecasts = {}
    for name, by_step in moments.items():
        means, deviations = np.concatenate(by_step, axis=1)
        forecasts[name] = RealForecast(means, deviations, mixtures[name].__getitem__)
    return forecasts


def _normals_by_step(
    chain: Chain, mixture: PathMixture, records: Records, steps: int
) -> Iterator[tuple[str, Normals, bool]]:
    """Yield each hybrid real variable at each of the last steps, with its normals and whether those are exact."""
    state_space = chain.state_space
    emitted = {
        name: _as_normals(name, chain.emissions[name].densities.rows)
        for name in state_space.real_parents
        if name in chain.emissions
    }
    names = [name for name in state_space.real_order if name in emitted or name in state_space.hybrid]
    for row in range(records.count):
        step, ahead = records.part(row, row + 1), row + steps + 1 - records.count
        if row > 0:
            mixture = mixture.advanced()
        mixture = mixture.weighted(chain.likelihoods(step).logs[0])
        for name in names:
            is_parent = name in state_space.real_parents
            if ahead < 1 and not is_parent:
                continue
            if step.present(name)[0]:
                rows, is_normal = _certain(step.columns[name][0], len(mixture)), True
            else:
                rows, is_normal = _rows_of(chain, name, mixture, step, emitted)
            if ahead >= 1 and name in state_space.hybrid:
                normals = Normals(*mixture.marginal(rows))
                _require_finite(name, normals, ahead)
                yield name, normals, is_normal and (mixture.is_exact or not rows.coefficients.any())
            if is_parent:
                mixture = mixture.with_variable(name, rows, is_normal=is_normal)


def _certain(value: Array, count: int) -> LinearGaussian:
    return LinearGaussian.of_numbers(np.full(count, value[0]), np.zeros((count, 0)), np.zeros(count))


def _rows_of(
    chain: Chain, name: str, mixture: PathMixture, step: Records, emitted: Mapping[str, tuple[LinearGaussian, bool]]
) -> tuple[LinearGaussian, bool]:
    """Return a variable's distribution in each component, given the mixture's numbers, and whether it is normal."""
    if name in emitted:
        rows, is_normal = emitted[name]
        return cast(LinearGaussian, rows.take(chain.emissions[name].row_of[mixture.states])), is_normal
    tables = chain.hybrid[name]
    family = tables.family_at(step)
    if not family.cpd.is_hybrid:
        rows, is_normal = _as_normals(name, family.cpd.densities.rows)
        return cast(LinearGaussian, rows.take(tables.rows(family)[mixture.states])), is_normal
    cpd, (parents, unknown) = cast(HybridCPD, family.cpd), mixture.parent_values(family)
    try:
        with as_query_errors():
            if isinstance(cpd, RealFormulaCPD) and not unknown:
                return _formulas_as_normals(name, cpd, parents, len(mixture))
            return mixture.over_all_numbers(cpd.linear(parents, len(mixture)), unknown), True
    except NotLinear:
        raise QueryError(
            f"'{name}' has no exact forecast so far ahead, since its table is not a normal whose mean is linear in "
            "the values that are still unknown; take fewer steps, or ask about them with P(...) and a sampler"
        ) from None


def _formulas_as_normals(
    name: str, cpd: RealFormulaCPD, parents: ParentValues, count: int
) -> tuple[LinearGaussian, bool]:
    """Return what `_as_normals` does, for each of some cases in which all the parents are known."""
    parts, served, are_normal = [], [], True
    for row, cases, values in cpd.by_row(parents, count):
        if row.is_normal:
            parts.append(real_formulas.normals(row, values, len(cases), ()))
        else:
            parts.append(_as_normals(name, cpd.density(row, values, len(cases)))[0])
            are_normal = False
        served.append(cases)
    return cast(LinearGaussian, LinearGaussian.stack(parts).take(np.concatenate(served).argsort())), are_normal


def _require_finite(name: str, normals: Normals, ahead: int) -> None:
    if not max(abs(normals.means).max(), normals.deviations.max()) <= LARGEST_REAL:
        raise QueryError(f"the forecast of '{name}' grows past the limit of 1e150, {ahead:,} steps ahead")
