"""Finds the symmetries that EM never left: hidden states, and components of mixtures, that stayed alike."""

from collections.abc import Callable, Iterator, Mapping, Sequence, Set
from typing import NamedTuple

import networkx as nx
import numpy as np

from bnet.arrays import Array
from bnet.cpds.base import CPD, RowCPD
from bnet.cpds.basis import BasisFunctionCPD
from bnet.cpds.causal import CausalCPD
from bnet.cpds.hybrid import LinearGaussianCPD
from bnet.cpds.linear_gaussian import LinearGaussian
from bnet.cpds.parameters import Learnable, Parameters
from bnet.cpds.sparse import TiedEmissionCPD
from bnet.cpds.statistics import Moments, by_dimension
from bnet.learning.em import EMRun
from bnet.learning.tied import TiedParameters
from bnet.model.dag import Model

# Distributions are alike if none of their `_coordinates` differ by more. EM can stall this near to a symmetry.
_ALIKE = 1e-3


class _Rows(NamedTuple):
    """For each row of some parameters: its coordinates before and after EM, and whether EM was free to move it."""

    coordinates: Array
    is_free: Array


class _Profile(NamedTuple):
    """What a child's table says under each state of one parent. The first axis of each array is those states."""

    coordinates: Array
    # The rows that serve the state, and whether EM was free to move each.
    rows: Array
    is_free: Array


class Symmetries:
    """The states and the components of mixtures that were alike at the start of a run of EM, and still are."""

    def __init__(self, model: Model, groups: Sequence[TiedParameters], run: EMRun) -> None:
        self._model, self._run = model, run
        self._groups = groups
        self._position = {member: position for position, group in enumerate(groups) for member in group.members}

    def alike_components(self) -> Iterator[tuple[TiedParameters, int, list[int]]]:
        """Yield each set of alike components of a mixture, with its parameters and its row."""
        for group, start, end, seen in zip(
            self._groups, self._run.start, self._run.fitted, self._run.seen, strict=True
        ):
            if not end.has_latent_components:
                continue
            coordinates = np.concatenate([_shapes(start), _shapes(end)], axis=2)
            for row in np.flatnonzero(group.rows).tolist():
                used = np.flatnonzero(seen.counts[row] > 0)
                for alike in _alike_sets(coordinates[row, used]):
                    yield group, row, used[alike].tolist()

    def alike_states(
        self, observed: Set[str], incomplete: Sequence[str], states_seen: Callable[[str], Set[int]]
    ) -> Iterator[tuple[str, list[int]]]:
        """Yield each set of states that the data never show, and that no child tells apart, with their variable.

        `observed` has the declarations with any value in the data, and `incomplete` those that lack any.
        """
        tables = self._informative_tables(observed, set(incomplete))
        for name in incomplete:
            profiles = [self._profile(cpd, axis) for cpd, axis in tables.get(name, ())]
            known = [profile for profile in profiles if profile is not None]
            if not known or len(known) < len(profiles):
                continue
            for alike in _alike_sets(np.hstack([profile.coordinates for profile in known])):
                if not _could_part(known, alike):
                    continue
                seen = states_seen(name) if name in observed else ()
                unseen = [state for state in alike if state not in seen]
                if len(unseen) > 1 and _could_part(known, unseen):
                    yield name, unseen

    def _informative_tables(self, observed: Set[str], parents: Set[str]) -> Mapping[str, list[tuple[CPD, int]]]:
        """Return the tables through which the data speak of each of the parents, with its axis in them.

        Transitions are left out: those of alike states mirror each other, and need not be equal.
        """
        model, tables = self._model, dict[str, list[tuple[CPD, int]]]()
        if not parents:
            return tables
        informed = {name for layer in nx.bfs_layers(model.graph.reverse(copy=False), list(observed)) for name in layer}
        for name, family in model.families.items():
            child = model.declared_name(name)
            for position, (parent, lag) in enumerate(family.lagged_parents):
                declared = model.declared_name(parent)
                is_transition = declared == child or (bool(lag) and child not in observed)
                if declared in parents and child in informed and not is_transition:
                    follows_index = family.index_axis is not None and position >= family.index_axis
                    axis = position + 1 if follows_index else position
                    tables.setdefault(declared, []).append((family.distribution, axis))
        return tables

    def _profile(self, cpd: CPD, axis: int) -> _Profile | None:
        """Return the profile of one parent, or None for a kind of table whose rows cannot be compared."""
        if isinstance(cpd, CausalCPD):
            cpd, axis = cpd.links[axis], 0
        if not all(isinstance(each, Learnable) for each in cpd.parameters):
            return None
        if isinstance(cpd, TiedEmissionCPD):
            rows, row_of = self._emissions(cpd), cpd.row_of[:, None]
        elif isinstance(cpd, RowCPD | LinearGaussianCPD | BasisFunctionCPD) and cpd.sizes[axis]:
            start, end, is_free = self._course(cpd.rows)
            rows = _Rows(np.hstack([_coordinates(start), _coordinates(end)]), is_free)
            row_of = np.moveaxis(cpd.row_of.reshape([size or 1 for size in cpd.sizes]), axis, 0).reshape(
                cpd.sizes[axis], -1
            )
        else:
            return None
        return _Profile(rows.coordinates[row_of].reshape(len(row_of), -1), row_of, rows.is_free[row_of])

    def _emissions(self, cpd: TiedEmissionCPD) -> _Rows:
        """Return the emissions of a state diagram as the rows of one table."""
        starts, ends, are_free = zip(*map(self._course, cpd.parameters), strict=True)
        if cpd.symbols:
            coordinates = np.zeros((len(cpd.choices), 2, len(cpd.symbols)))
            for row, choice, start, end in zip(coordinates, cpd.choices, starts, ends, strict=True):
                row[:, cpd.columns(choice)] = np.vstack([_coordinates(start), _coordinates(end)])
        else:
            coordinates = np.hstack([_coordinates(each[0].stack(each)) for each in (starts, ends)])
        return _Rows(coordinates.reshape(len(cpd.choices), -1), np.concatenate(are_free))

    def _course(self, parameters: Parameters) -> tuple[Parameters, Parameters, Array]:
        """Return the numbers before and after the run, and a mask of the rows that had cases and room to move."""
        if parameters not in self._position:
            return parameters, parameters, np.zeros(len(parameters), bool)
        position = self._position[parameters]
        end = self._run.fitted[position]
        is_free = self._groups[position].rows & (end.sample_sizes(self._run.seen[position]) > 0)
        if end.is_discrete:
            is_free &= np.count_nonzero(end.pseudo_counts(np.ones(len(end))), axis=1) > 1
        return self._run.start[position], end, is_free


def _could_part(profiles: Sequence[_Profile], states: Sequence[int]) -> bool:
    """Return whether EM could have told some of the states apart. It cannot if their rows are tied or fixed."""
    for profile in profiles:
        rows, is_free = profile.rows[states], profile.is_free[states]
        first_free = np.take_along_axis(rows, is_free.argmax(axis=0)[None], axis=0)
        if (is_free & (rows != first_free)).any():
            return True
    return False


def _alike_sets(coordinates: Array) -> list[list[int]]:
    """Return each set of two or more alike rows. Sorted along an arbitrary direction, such rows are neighbours."""
    direction = np.sin(np.arange(1, coordinates.shape[1] + 1))
    order = np.argsort(coordinates @ direction, kind="stable")
    differs_from_next = (abs(np.diff(coordinates[order], axis=0)) > _ALIKE).any(axis=1)
    runs = np.split(order, np.flatnonzero(differs_from_next) + 1)
    return sorted(sorted(run.tolist()) for run in runs if len(run) > 1)


def _coordinates(parameters: Parameters) -> Array:
    """Return numbers without units, as (rows, coordinates), that are near for rows whose distributions are near."""
    assert isinstance(parameters, Learnable)
    if parameters.is_discrete:
        # Square roots, as in the Hellinger distance, keep small probabilities apart.
        return np.asarray(np.sqrt(parameters.pseudo_counts(np.ones(len(parameters)))))
    weights = parameters.pseudo_counts(np.ones(len(parameters))).counts
    return np.hstack([np.sqrt(weights), _shapes(parameters).reshape(len(parameters), -1)])


def _shapes(density: Learnable) -> Array:
    """Return standardised means and logarithms of deviations, and any slopes, as (rows, components, coordinates)."""
    if not isinstance(density, LinearGaussian):
        return _standardised(by_dimension(density.pseudo_counts(np.ones(len(density)))))
    weights, slopes = density.weights, density.coefficients.reshape(*density.weights.shape, -1)
    of_noise = Moments(weights, density.intercepts, weights[..., None] * density.deviations**2)
    return np.concatenate([_standardised(of_noise), slopes / abs(slopes).max(axis=(0, 1)).clip(1e-300)], axis=2)


def _standardised(moments: Moments) -> Array:
    is_used = moments.counts > 0
    deviations = np.sqrt(moments.variances.clip(1e-300))
    means = (moments.means - moments.means[is_used][0]) / np.median(deviations[is_used], axis=0)
    return np.where(is_used[..., None], np.concatenate([means, np.log(deviations)], axis=2), 0)
