"""The protocol of a conditional probability distribution, and the table of rows that every CPD can become.

A configuration is one joint state of the discrete parents. They are counted with the last parent changing fastest.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property
from typing import Any, ClassVar, NamedTuple, Self, cast

import numpy as np

from bnet.arrays import Array, configuration_at, configuration_of, read_only
from bnet.cpds.categorical import CategoricalRows, IdentityRows
from bnet.cpds.linear_gaussian import LinearGaussian
from bnet.cpds.parameters import Density, Parameters
from bnet.cpds.statistics import sum_by_row
from bnet.expressions.affine import NotLinear
from bnet.expressions.tree import Expression
from bnet.variables import Variable

# It adds a variable to a factor graph, given its CPT and the numbers of its parents, and returns its number.
AddVariable = Callable[["TabularCPD", Sequence[int]], int]
# For each parent, its state or its number in each case, as (cases,). A continuous one that is not known has None.
ParentValues = Sequence[Array | None]
# For each of some parameters, those that take its place.
Replacements = Mapping[Parameters, Parameters]
# Up to this many entries, a deterministic CPT is quicker to multiply as a plain table than as a function.
LARGEST_DENSE_FUNCTION = 1000


class ParameterUse(NamedTuple):
    """How a CPD uses some parameters, as far as learning needs to know."""

    parameters: Parameters
    # So many of the first rows can be learned. Any others are fixed by the CPD's definition.
    free_rows: int
    # The row that serves each configuration, by which a BDeu prior is spread.
    row_of: Array
    # The names of the outcomes of a row, where those are not simply the variable's states.
    outcomes: tuple[str, ...] | None = None


@dataclass(frozen=True, eq=False)
class CPD(ABC):
    """P(child | parents). `sizes` has the number of states of each parent, which is 0 for a continuous one.

    A kind must say what its full `table` is. Every other method has a default that works through that table, which a
    compact kind overrides to avoid its exponential size.
    """

    sizes: tuple[int, ...]

    # Whether learning it afresh fits its own `parameters`, and not the table from `with_separate_rows`.
    keeps_form_in_learning: ClassVar[bool] = False

    @property
    @abstractmethod
    def table(self) -> "RowCPD":
        """The same distribution, with a row for every configuration."""

    @property
    def configurations(self) -> int:
        return math.prod(filter(None, self.sizes))

    @property
    def continuous_axes(self) -> list[int]:
        """The positions of the continuous parents."""
        return [axis for axis, size in enumerate(self.sizes) if not size]

    @property
    def is_hybrid(self) -> bool:
        """Whether it has no `table`, since it is a `HybridCPD` or will be one once it is learned."""
        return 0 in self.sizes

    @property
    def definition(self) -> Expression | None:
        """The expression that decides the child, if the CPD is that of a `let` statement."""
        return None

    def label(self, child: Variable) -> str:
        """Return the word or two by which a diagram names this kind, or nothing for a plain table."""
        return ""

    def configurations_of(self, parents: ParentValues, count: int) -> Array:
        """Return the configuration of the discrete parents in each of `count` cases."""
        discrete = [states for size, states in zip(self.sizes, parents, strict=True) if size]
        return configuration_of(cast(list[Array], discrete), [size for size in self.sizes if size], count)

    def parents_in(self, configurations: Array) -> list[Array | None]:
        """Return the `ParentValues` of a case for each of some configurations, with the continuous parents unknown."""
        states = iter(configuration_at(configurations, [size for size in self.sizes if size]))
        return [next(states) if size else None for size in self.sizes]

    # A discrete child.

    @property
    def cpt(self) -> "TabularCPD":
        """`table`, for a child that is known to be discrete."""
        return cast(TabularCPD, self.table)

    def exact_row(self, parent_states: Sequence[int]) -> Sequence[Fraction]:
        """Return the exact probability of each state, straight from the definition."""
        cpt = self.cpt
        return tuple(cpt.rows.fractions[cpt.row_for(parent_states)])

    def most_possible_states(self, size: int) -> int:
        """Return a bound on how many of the child's `size` states one configuration leaves possible."""
        return size

    def add_factors(self, parents: Sequence[int], add: AddVariable) -> int:
        """Add the child to a factor graph as CPTs, after any auxiliary variables, and return its number."""
        return add(self.cpt, parents)

    def for_sampling(self) -> "CPD":
        """Return the form of this CPD that a sampler handles best."""
        return self

    # A continuous child.

    @property
    def densities(self) -> "DensityCPD":
        """`table`, for a child that is known to be continuous."""
        return cast(DensityCPD, self.table)

    def linear(self, parents: ParentValues, count: int) -> LinearGaussian:
        """Return normals for each case, with a coefficient for each parent that is not known, or raise `NotLinear`."""
        normals = LinearGaussian.of_density(self._density_in_each_case(parents, count))
        if normals is None:
            raise NotLinear
        return normals

    def sample(self, parents: ParentValues, count: int, rng: "np.random.Generator") -> Array:
        """Return a random value for each case, as (cases, dimensions)."""
        table = self.densities
        return table.rows.sample(table.row_of.take(self.configurations_of(parents, count)), rng)

    def log_density(self, parents: ParentValues, values: Array) -> Array:
        """Return the log-density of each case's value, from `values` of shape (cases, dimensions).

        It is infinite where the value is one that has a probability of its own, for lack of variance.
        """
        return self._density_in_each_case(parents, len(values)).log_density_of_each(values)

    @property
    def is_normal_mixture(self) -> bool:
        """Whether every row is normal, and some have several components."""
        return any(each.has_latent_components for each in self.parameters)

    @property
    def has_counts(self) -> bool:
        """Whether some rows are over whole numbers."""
        return False

    @property
    def mixes_counts(self) -> bool:
        """Whether some rows are over whole numbers and others are not."""
        return False

    def _density_in_each_case(self, parents: ParentValues, count: int) -> Density:
        table = self.densities
        return cast(Density, table.rows.take(table.row_of.take(self.configurations_of(parents, count))))

    # Learning.

    @property
    def parameter_uses(self) -> Sequence[ParameterUse]:
        """How it uses each of its `parameters`."""
        return ()

    @property
    def parameters(self) -> Sequence[Parameters]:
        """The numbers that it is made of, each listed once."""
        return [use.parameters for use in self.parameter_uses]

    @property
    def function_count(self) -> int:
        """The number of basis functions on which it regresses its child, besides the continuous parents."""
        return 0

    def function_values(self, parents: ParentValues, count: int) -> Array:
        """Return the value of each basis function in each case, as (cases, functions), or raise `NotLinear`."""
        return np.zeros((count, 0))

    def implied_parameter_count(self, child: Variable) -> int:
        """Return the number of free parameters of a CPD that has no `parameters`. A definition has none."""
        return 0

    @property
    def is_unlearned(self) -> bool:
        """Whether any of its numbers is written as `?`."""
        return any(each.origin.unknown for each in self.parameters)

    @property
    def is_inexact(self) -> bool:
        """Whether any of its probabilities only approximates an irrational one."""
        return any(set(each.origin.inexact).difference(each.origin.fitted) for each in self.parameters)

    def with_parameters(self, new: Replacements) -> "CPD":
        """Return the same CPD with other numbers. Parameters that are not in `new` stay."""
        return self

    def with_separate_rows(self, child: Variable) -> "CPD":
        """Return a CPD with one set of `parameters` and a row for each configuration, to be learned afresh."""
        table = self.table
        return RowCPD.of(self.sizes, np.arange(self.configurations), table.rows.take(table.row_of))

    def expected_counts(self, counts: Array) -> Sequence[Array]:
        """Return the counts for each of its `parameters`, from the child's, of shape (configurations, states)."""
        return ()


def fixed_axis(sizes: tuple[int, ...], row_of: Array, axis: int, state: int) -> tuple[tuple[int, ...], Array]:
    """Return the sizes of the other parents, and the row for each of their configurations, when one is in a state."""
    before, after = sizes[:axis], sizes[axis + 1 :]
    return before + after, row_of.reshape(math.prod(filter(None, before)), sizes[axis], -1)[:, state].ravel()


@dataclass(frozen=True, eq=False)
class RowCPD(CPD):
    """A CPD written as rows. `row_of` has the row that serves each configuration, so rows can be shared."""

    row_of: Array
    rows: Parameters

    @staticmethod
    def of(sizes: tuple[int, ...], row_of: Array, rows: Parameters) -> "RowCPD":
        """Return the `TabularCPD` or the `DensityCPD` with these rows."""
        if rows.is_discrete:
            return TabularCPD(sizes, row_of, cast(CategoricalRows, rows))
        return DensityCPD(sizes, row_of, cast(Density, rows))

    @property
    def table(self) -> Self:
        return self

    def row_for(self, parent_states: Sequence[int]) -> int:
        """Return the row that serves one configuration."""
        configuration = 0
        for size, state in zip(self.sizes, parent_states, strict=True):
            configuration = configuration * size + state
        return int(self.row_of[configuration])

    def rows_for(self, parent_states: Sequence[Array], count: int) -> Array:
        """Return the row that serves each of `count` cases, from an array of states for each parent."""
        return self.row_of.take(configuration_of(parent_states, self.sizes, count))

    def fixing(self, axis: int, state: int) -> Self:
        """Return the CPD for one state of one parent, without that parent."""
        sizes, row_of = fixed_axis(self.sizes, self.row_of, axis, state)
        return replace(self, sizes=sizes, row_of=row_of)

    def log_likelihoods(self, values: Array) -> Array:
        """Return the log-likelihood of each value under each configuration, as (cases, configurations)."""
        return self.rows.log_prob(values, self.row_of)

    @property
    def parameter_uses(self) -> Sequence[ParameterUse]:
        return (ParameterUse(self.rows, len(self.rows), self.row_of),)

    @property
    def parameters(self) -> Sequence[Parameters]:
        return (self.rows,)

    @property
    def is_unlearned(self) -> bool:
        return bool(self.rows.origin.unknown)

    def with_parameters(self, new: Replacements) -> Self:
        return replace(self, rows=new[self.rows]) if self.rows in new else self


@dataclass(frozen=True, eq=False)
class TabularCPD(RowCPD):
    """The conditional probability table (CPT) of a discrete variable."""

    rows: CategoricalRows

    @classmethod
    def of_function(cls, results: Array, size: int) -> "TabularCPD":
        """Return the CPT of a variable with `size` states, whose state is `results[parent states]`."""
        row_of = results.astype(np.intp, copy=False).ravel()
        if max(results.size, size) * size > LARGEST_DENSE_FUNCTION:
            return FunctionCPD(results.shape, row_of, IdentityRows.of_size(size))
        return cls(results.shape, row_of, CategoricalRows(np.eye(size)))

    @classmethod
    def uniform(cls, size: int) -> "TabularCPD":
        """Return the CPT of a root whose states are equally likely."""
        return cls((), np.zeros(1, np.intp), CategoricalRows(np.ones((1, size))))

    @property
    def size(self) -> int:
        """The number of the child's states."""
        return int(self.rows.written.shape[1])

    @cached_property
    def is_deterministic(self) -> bool:
        return self.most_possible_states(self.size) == 1

    def most_possible_states(self, size: int) -> int:
        return size if self.rows.underflows else int(np.count_nonzero(self.rows.floats, axis=1).max())

    @cached_property
    def floats(self) -> Array:
        """The CPT with one axis for each parent and one for the child, but none for those with a single state."""
        return read_only(self._as_factor(self.rows.floats))

    @cached_property
    def fractions(self) -> Array:
        """The same array, exactly."""
        return read_only(self._as_factor(self.rows.fractions))

    @property
    def logs(self) -> Array:
        """The logarithms of the same array, which are right even where `floats` underflows."""
        return self._as_factor(self.rows.logs)

    def add_factors(self, parents: Sequence[int], add: AddVariable) -> int:
        return add(self, parents)

    def expected_counts(self, counts: Array) -> Sequence[Array]:
        return (sum_by_row(counts, self.row_of, len(self.rows)),)

    def _as_factor(self, rows: Array) -> Array:
        shape = [size for size in (*self.sizes, self.size) if size > 1]
        # `take` is the quicker, but it would first copy a view such as those of `IdentityRows`.
        chosen = rows.take(self.row_of, axis=0) if rows.flags.c_contiguous else rows[self.row_of]
        return np.asarray(chosen).reshape(shape)


@dataclass(frozen=True, eq=False)
class FunctionCPD(TabularCPD):
    """A large deterministic CPT, whose `row_of` is the child's state. Inference reads that, and not the full table."""

    @property
    def results(self) -> Array:
        """The child's state, with an axis for each parent but none for those with a single state."""
        return self.row_of.reshape([size for size in self.sizes if size > 1])

    def most_possible_states(self, size: int) -> int:
        return 1

    def with_parameters(self, new: Replacements) -> Any:
        return TabularCPD(self.sizes, self.row_of, self.rows).with_parameters(new) if self.rows in new else self


@dataclass(frozen=True, eq=False)
class DensityCPD(RowCPD):
    """The CPD of a continuous variable, with a density for each configuration."""

    rows: Density

    def label(self, child: Variable) -> str:
        return "continuous"

    @property
    def has_counts(self) -> bool:
        return self.rows.is_over_counts

    def precise_log_likelihoods(self, value: Array) -> Array:
        """Return the log-likelihood of one value, of shape (dimensions,), under each configuration, as a `Decimal`."""
        rows, places = np.unique(self.row_of, return_inverse=True)
        return np.asarray(self.rows.precise_log_prob(value, rows)[places])
