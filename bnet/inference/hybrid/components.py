"""The connected components of a network's hidden continuous variables, each solved for all its discrete parents.

With those parents fixed, a component is a Gaussian network. Its likelihood in each configuration is all that the
discrete variables need to know of it (Lauritzen, 1992).
"""

import math
from collections.abc import Collection, Hashable, Sequence
from fractions import Fraction
from itertools import accumulate
from typing import NamedTuple

import numpy as np
from networkx.utils import UnionFind

from bnet.arrays import Array, configuration_at
from bnet.cpds.hybrid import LinearGaussianCPD
from bnet.cpds.linear_gaussian import summed_over_mixtures
from bnet.errors import TooLarge
from bnet.inference.hybrid.equations import EquationBuilder
from bnet.inference.hybrid.given import Given, Normals, positions_among
from bnet.inference.limits import SAMPLE_INSTEAD, require_memory, require_work
from bnet.notation import listing, number_text

MAX_COMPONENTS = 2**20
# An equation's term is held in about so many arrays at once.
_BYTES_PER_TERM = 64
# A product in the Givens rotations takes as long as so many in a junction tree.
_WORK_PER_PRODUCT = 10

# Continuous variables whose joint moments are wanted.
Group = tuple[str, ...]


class Solution(NamedTuple):
    """A component in each row of data and each configuration of its switches.

    Attributes:
        log_likelihoods: The log-density of its readings, as (rows, configurations).
        atoms: How many numbers among those readings have a probability and no density, in the same shape. Of the
            configurations that are possible, only those with the most count.
        shares: The posterior of the components of its mixtures, as (rows, configurations, mixture components).
        means: For each group, the means of its numbers, as (rows, configurations, mixture components, numbers).
        covariances: For each group, as (rows or 1, configurations, mixture components, numbers, numbers).
    """

    log_likelihoods: Array
    atoms: Array
    shares: Array
    means: list[Array]
    covariances: list[Array]


class Component:
    """Some hidden variables with their observed children, planned but not solved. Making one may raise `NotExact`.

    Attributes:
        names: Its variables, parents first. Those that are not known are also in `hidden`.
        groups: The groups whose moments it gives. They may include known variables.
        switches: The unobserved discrete parents of its variables, with their numbers of states.
        cases: The number of normals that it is a mixture of.
    """

    def __init__(self, given: Given, names: Sequence[str], groups: Sequence[Group]) -> None:
        self._given, self.names, self.groups = given, names, groups
        self.switches = {switch: size for name in names for switch, size in given.switches(name).items()}
        self.configurations = math.prod(self.switches.values())
        self.hidden = [name for name in names if name in given.hidden]
        # A formula is evaluated in each configuration of its parents, which must first be known to be few.
        in_system = [name for name in names if not _is_scored_alone(given, name)]
        self._normals = {name: given.normals(name) for name in in_system if self.configurations <= MAX_COMPONENTS}
        mixtures = {name: each.rows.weights.shape[1] for name, each in self._normals.items()}
        self._mixtures = {name: size for name, size in mixtures.items() if size > 1}
        self.cases = self.configurations * math.prod(self._mixtures.values())

    @property
    def has_few_cases(self) -> bool:
        return self.cases <= MAX_COMPONENTS

    def solve(self, memory_limit: int) -> Solution:
        """Return the solution, or raise `TooLarge` before much is allocated."""
        self.require_few_cases()
        given, rows, cases = self._given, self._given.rows, self.cases
        terms = sum(each.rows.intercepts.shape[2] * (len(each.parents) + 2) for each in self._normals.values())
        require_memory(rows * cases * (terms + len(self.switches) + 1) * _BYTES_PER_TERM, memory_limit)
        builder, log_weights = self.equations()
        unknowns = [[each for name in group for each in builder.unknowns.get(name, ())] for group in self.groups]
        system = builder.system(unknowns)
        require_memory(rows * cases * system.memory_each + system.memory_shared, memory_limit)
        require_work(cases * system.work * _WORK_PER_PRODUCT, exact=False)

        varies_by_row = any(len(each.row_of) > 1 for each in self._normals.values())
        numbers = builder.numbers(rows, cases, varies_by_row=varies_by_row)
        solved = system.solve(*numbers)
        if np.isnan(solved.log_densities).any():
            raise TooLarge(f"the means or variances of {self._names_text} are beyond the range of floats")
        shape = (rows, self.configurations, cases // self.configurations)
        logs = (solved.log_densities.T.reshape(rows, cases) + log_weights).reshape(shape)
        log_likelihoods, most_atoms, shares = summed_over_mixtures(logs, solved.redundant.reshape(-1, *shape[1:]))

        for name in self.names:
            if name not in self._normals:
                own_logs, own_atoms = given.log_likelihoods(name)
                positions = positions_among(self.switches, given.switches(name))
                log_likelihoods += own_logs[:, positions]
                most_atoms += own_atoms[:, positions]
        means = system.rounded_where_certain(numbers, solved).transpose(2, 0, 1).reshape(*shape, solved.means.shape[1])
        entries = solved.covariances.reshape(rows if varies_by_row else 1, *shape[1:], solved.covariances.shape[1])
        return Solution(log_likelihoods, most_atoms, shares, *self._moments(unknowns, means, entries))

    def cost(self) -> tuple[int, int]:
        """Return about how many multiplications and bytes `solve` takes."""
        if not self.has_few_cases:
            return self.cases * len(self.names) * _WORK_PER_PRODUCT, self.cases * len(self.names) * _BYTES_PER_TERM
        builder = self._builder()
        for name, normals in self._normals.items():
            builder.add(name, normals.parents, normals.rows, 0, 0)
        system = builder.system([])
        return self.cases * system.work * _WORK_PER_PRODUCT, self.cases * system.memory_each + system.memory_shared

    def _builder(self) -> EquationBuilder:
        hidden = self._given.hidden
        return EquationBuilder({name: hidden[name] for name in self.names if name in hidden}, self._given.known)

    def equations(self) -> tuple[EquationBuilder, Array]:
        """Return the equations, and the logarithm of the mixtures' weights in each case, as (rows or 1, cases)."""
        builder, log_weights = self._builder(), np.zeros((1, self.cases))
        configuration, *chosen = configuration_at(
            np.arange(self.cases), [self.configurations, *self._mixtures.values()]
        )
        components = dict(zip(self._mixtures, chosen, strict=True))
        for name, normals in self._normals.items():
            row = self._row_in_each_case(name, normals, configuration)
            builder.add(name, normals.parents, normals.rows, row, components.get(name, 0))
            if name in components:
                with np.errstate(divide="ignore"):
                    log_weights = log_weights + np.log(normals.rows.weights)[row, components[name]]
        return builder, log_weights

    def _row_in_each_case(self, name: str, normals: Normals, configuration: Array) -> int | Array:
        if normals.row_of.size == 1:
            return int(normals.row_of.item())
        positions = positions_among(self.switches, self._given.switches(name))
        return np.asarray(normals.row_of[:, positions[configuration]])

    def _moments(
        self, unknowns: Sequence[Sequence[int]], means: Array, entries: Array
    ) -> tuple[list[Array], list[Array]]:
        """Return the means and covariances of each group, from those of its unknowns."""
        all_means, all_covariances = [], []
        ends = accumulate(len(each) ** 2 for each in unknowns)
        for group, own, end in zip(self.groups, unknowns, ends, strict=True):
            own_means = means.take(own, axis=3)
            covariances = entries[..., end - len(own) ** 2 : end].reshape(*entries.shape[:3], len(own), len(own))
            if any(name in self._given.known for name in group):
                own_means, covariances = with_known(self._given, group, own_means, covariances)
            all_means.append(own_means)
            all_covariances.append(covariances)
        return all_means, all_covariances

    def require_few_cases(self) -> None:
        """Raise `TooLarge` if it is a mixture of too many normals."""
        count, causes = self.cases, [*self.switches, *self._mixtures]
        if not self.has_few_cases:
            raise TooLarge(
                f"an exact answer needs a mixture of {number_text(Fraction(count))} normals for {self._names_text}, "
                f"over the limit of {MAX_COMPONENTS:,}, since there is one for each case of "
                f"{listing(map(self._given.model.label, causes))}{SAMPLE_INSTEAD}"
            )

    @property
    def _names_text(self) -> str:
        return listing(map(self._given.model.label, self.hidden or self.names))


def connected(given: Given, groups: Sequence[Group], apart: Collection[str]) -> list[tuple[list[str], list[Group]]]:
    """Return the variables of each component, and those of the groups whose hidden variables it has.

    A reading with a plain `DensityCPD` is in none. Components with the same switches are solved as one, to save time,
    unless they have a mixture or one of the variables that are to be kept `apart`.
    """
    hidden, families = given.hidden, given.families
    names = [
        name
        for name in families
        if name in hidden or (name in given.readings and families[name].distribution.is_hybrid)
    ]
    sets: UnionFind[str] = UnionFind()
    for name in names:
        sets.union(name, *(parent for parent in families[name].parents if parent in hidden))
    for group in groups:
        if len(group) > 1:
            sets.union(*(name for name in group if name in hidden))

    switches: dict[str, set[str]] = {}
    alone = {sets[name] for name in apart if name in hidden}
    for name in names:
        switches.setdefault(sets[name], set()).update(given.switches(name))
        if not _is_scored_alone(given, name) and _may_be_mixture(given, name):
            alone.add(sets[name])
    keys: dict[str, Hashable] = {root: root if root in alone else frozenset(own) for root, own in switches.items()}
    parts: dict[Hashable, tuple[list[str], list[Group]]] = {key: ([], []) for key in keys.values()}
    for name in names:
        parts[keys[sets[name]]][0].append(name)
    for group in groups:
        if first := next((name for name in group if name in hidden), None):
            parts[keys[sets[first]]][1].append(group)
    return list(parts.values())


def with_known(given: Given, group: Group, means: Array, covariances: Array) -> tuple[Array, Array]:
    """Return the moments of a whole group, from those of its hidden numbers, in the shapes of `Solution`."""
    blocks = [
        given.known[name] if name in given.known else np.zeros((given.rows, given.hidden[name])) for name in group
    ]
    is_hidden = np.repeat([name in given.hidden for name in group], [block.shape[1] for block in blocks])
    places = np.flatnonzero(is_hidden)
    all_means = np.tile(np.hstack(blocks)[:, None, None], (1, *means.shape[1:3], 1))
    all_means[..., places] = means
    all_covariances = np.zeros((*covariances.shape[:3], len(is_hidden), len(is_hidden)))
    all_covariances[..., places[:, None], places] = covariances
    return all_means, all_covariances


def _is_scored_alone(given: Given, name: str) -> bool:
    """Return whether a reading with no hidden parent is scored by its CPD. A plain normal is quicker in a system."""
    family = given.families[name]
    if name in given.hidden or any(parent in given.hidden for parent in family.parents):
        return False
    return not isinstance(family.distribution, LinearGaussianCPD) or family.distribution.rows.has_latent_components


def _may_be_mixture(given: Given, name: str) -> bool:
    """Return whether a variable's rows may be mixtures. Those that are formulas do not say."""
    cpd = given.families[name].distribution
    if cpd.definition is not None:
        return False
    return not cpd.parameters or any(each.has_latent_components for each in cpd.parameters)
