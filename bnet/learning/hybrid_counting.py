"""The statistics that the continuous variables of a hybrid network are expected to have, for the E-step of EM."""

from collections.abc import Collection, Iterator, Mapping

import numpy as np

from bnet.arrays import Array
from bnet.cpds.base import CPD
from bnet.cpds.hybrid import HybridCPD
from bnet.cpds.parameters import Parameters
from bnet.cpds.root_moments import RootMoments
from bnet.cpds.statistics import Comoments, Moments, Statistic, equal_groups
from bnet.expressions.affine import NotLinear
from bnet.inference.hybrid.components import Group
from bnet.inference.hybrid.given import positions_among
from bnet.inference.limits import NotExact
from bnet.inference.rows.components import HiddenMoments, Part, values_of
from bnet.inference.rows.gaps import Gaps
from bnet.inference.rows.given import GivenInRows
from bnet.inference.rows.hybrid import RowReduction, Scored


def groups_to_learn(gaps: Gaps, learned: Collection[str]) -> dict[str, Group]:
    """Return the continuous parents and the child, for each `learned` family that has a continuous variable."""
    model, groups = gaps.model, {}
    for name, family in gaps.families.items():
        is_hybrid = family.distribution.is_hybrid or not model.states(name)
        if is_hybrid and (name if name in model.families else model.declared_name(name)) in learned:
            groups[name] = (*family.continuous_parents, name)
    return groups


def expected_of_factors(reduction: RowReduction, groups: Mapping[str, Group]) -> Iterator[tuple[Parameters, Statistic]]:
    """Yield parameters with some of their statistics, from a reduction that has been solved and counted."""
    for factor in reduction.factors:
        if isinstance(factor, Scored):
            if factor.name in groups:
                yield _of_observed(factor, reduction.posterior(factor))
        elif names := [name for name in factor.names if name in groups]:
            weights = (reduction.posterior(factor)[..., None] * factor.shares).reshape(len(factor.rows), -1)
            for name in names:
                yield _of_hidden(factor, name, groups[name], weights)


def _of_observed(factor: Scored, weights: Array) -> tuple[Parameters, Statistic]:
    """Return the statistics of a variable whose continuous parents are observed."""
    name, given = factor.name, factor.given
    cpd = given.families[name].distribution
    parents, count = given.parent_values(name, given.rows, given.known)
    assert isinstance(cpd, HybridCPD)
    if size := factor.switches.get(name):
        # A missing discrete child has a case for each of its states.
        parents = [None if each is None else each.repeat(size) for each in parents]
        values = np.tile(np.arange(size), count)
    else:
        values = (given.row_states | given.known)[name].repeat(weights.shape[1], axis=0)
    return cpd.parameters[0], cpd.statistics(parents, values, weights.ravel())


def _of_hidden(part: Part, name: str, group: Group, weights: Array) -> tuple[Parameters, Statistic]:
    """Return the statistics of a variable in a component. `weights` has the posterior of each case in each row."""
    given, hidden = part.given(name), part.moments(name, group)
    cpd, weights = given.families[name].distribution, weights[hidden.members]
    (use,) = cpd.parameter_uses
    empty = use.parameters.empty_statistics()
    rows, components = part.rows_and_components(name, given, use.row_of)
    normals = rows * empty.counts.shape[1] + components

    values = values_of(given, group)[:, None].repeat(part.cases, axis=1)
    places = np.broadcast_to(hidden.places, (len(values), hidden.places.shape[1]))
    members, unknowns = np.nonzero(places >= 0)
    values[members, :, places[members, unknowns]] = hidden.means[members, :, unknowns]
    if cpd.function_count:
        # The functions come between the parents and the child.
        parent_count, functions = len(group) - 1, _function_values(part, name, given, cpd)
        values = np.concatenate([values[..., :parent_count], functions, values[..., parent_count:]], axis=2)
        hidden = hidden._replace(places=np.where(places >= parent_count, places + functions.shape[2], places))

    shape, numbers = empty.counts.shape, values.shape[2]
    statistics = (RootMoments if isinstance(empty, RootMoments) else Comoments).empty(shape[0], shape[1], numbers)
    all_normals, values = np.broadcast_to(normals, weights.shape).ravel(), values.reshape(-1, numbers)
    used = np.flatnonzero(weights)
    for cases in equal_groups(all_normals[used]):
        row, component = divmod(all_normals[used[cases[0]]], shape[1])
        # A slice is a view, so this fills one component of the statistics.
        statistics[:, component : component + 1].set_row(row, values[used[cases]], weights.reshape(-1, 1)[used[cases]])
    covariances = _covariance_sums(hidden, weights, normals, (empty.counts.size, numbers))
    statistics = statistics.with_products(covariances.reshape(*shape, numbers, numbers))
    return use.parameters, statistics.moments_of_last(numbers) if isinstance(empty, Moments) else statistics


def _covariance_sums(hidden: HiddenMoments, weights: Array, normals: Array, shape: tuple[int, int]) -> Array:
    """Return the weighted sums of the posterior covariances, as (normals, numbers, numbers)."""
    _, places, _, covariances = hidden
    if len(covariances) == len(places) == len(normals) == 1:
        weights = weights.sum(axis=0, keepdims=True)
    # One more number takes the unknowns that are not in the group.
    count, size = shape[0], shape[1] + 1
    places = places % size
    entries = (normals[:, :, None, None] * size + places[:, None, :, None]) * size + places[:, None, None, :]
    terms = weights[:, :, None, None] * covariances
    sums = np.bincount(np.broadcast_to(entries, terms.shape).ravel(), terms.ravel(), count * size * size)
    return sums.reshape(count, size, size)[:, :-1, :-1]


def _function_values(part: Part, name: str, given: GivenInRows, cpd: CPD) -> Array:
    """Return a regression's basis functions, as (rows, cases, functions)."""
    try:
        values = cpd.function_values(*given.parent_values(name, given.rows, given.known))
    except NotLinear:
        raise NotExact(f"{given.table_text(name)} learns from a formula whose variable is missing", name) from None
    positions = positions_among(part.switches, given.switches(name))
    return np.asarray(
        values.reshape(given.rows, -1, values.shape[1])[:, positions.repeat(part.cases // len(positions))]
    )
