"""The protocol of the distributions in the rows of a CPD, and of their learning.

A new family of continuous distributions is a subclass of `Density` or, to be fitted too, of the one in `learnable.py`.
"""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, fields, replace
from typing import Any, ClassVar, Self, cast

import numpy as np

from bnet.arrays import Array
from bnet.cpds.arguments import Arguments, Call
from bnet.cpds.decimals import as_decimals
from bnet.cpds.statistics import Comoments, Moments, Statistic, by_dimension, equal_groups
from bnet.diagnostics import Span
from bnet.errors import DataError
from bnet.variables import Variable

# A case that weighs less than this share of the heaviest is left out of a row's moments.
_NEGLIGIBLE_WEIGHT = 1e-20
# So many cases are scored under each other's rows at once, by a family that cannot score each under its own alone.
_CASES_IN_A_BLOCK = 64
# A learned probability below this becomes 0, so that it stays clear of the smallest that a model may hold.
NEGLIGIBLE_SHARE = 1e-200


@dataclass(frozen=True, eq=False)
class Origin:
    """Where the rows of some parameters came from: a text, which may leave them to be learned, or data."""

    # The place of each row and of its numbers in the text, as far as they have one.
    spans: Sequence[Span | None] = ()
    entries: Sequence[Span | None] = ()
    # The rows that are written as `?`, and those that have been learned since the text was read.
    unknown: Collection[int] = ()
    fitted: Collection[int] = ()
    # How many cases each row is worth, or NaN if that is not stated.
    equivalent_sample_size: Array | None = None
    # The rows whose written probabilities only approximate irrational ones.
    inexact: Collection[int] = ()


@dataclass(frozen=True, eq=False)
class Parameters(ABC):
    """Distributions of one family, one in each row. Each field of a subclass is an array whose first axis is rows.

    Pickles store the fields by name, so a released name must stay. They are compared by identity: CPDs that
    hold the same object have tied parameters.
    """

    origin: Origin = field(default=Origin(), kw_only=True)

    # Each keyword by which the language writes a row, with the names of its arguments. A mixture has None for them.
    signatures: ClassVar[Mapping[str, Sequence[str] | None]] = {}
    is_discrete: ClassVar[bool]
    # Whether they can describe a variable that is a vector.
    allows_vectors: ClassVar[bool] = False

    @property
    def family_name(self) -> str:
        """The name of their family of distributions. Only the rows of one family can be stacked."""
        return next(iter(self.signatures), "categorical")

    @abstractmethod
    def log_prob(self, values: Array, rows: Array) -> Array:
        """Return the log-probability or log-density of each value under each chosen row, as (cases, chosen rows).

        Discrete values are positions of states, as (cases,), and continuous ones are (cases, dimensions).
        """

    @abstractmethod
    def empty_statistics(self) -> Statistic:
        """Return the sufficient statistics of no data."""

    @abstractmethod
    def statistics(self, values: Array, rows: Array, weights: Array | None) -> Statistic:
        """Return the sufficient statistics of some cases, each of which is known to come from one row."""

    @property
    def has_latent_components(self) -> bool:
        """Whether a row is a mixture, so that even complete cases must be fitted by EM."""
        return False

    @property
    def arrays(self) -> dict[str, Any]:
        """The fields that hold the numbers, by name."""
        return {each.name: getattr(self, each.name) for each in fields(self) if each.name != "origin"}

    def __len__(self) -> int:
        return len(next(iter(self.arrays.values())))

    def free_count(self, rows: int) -> int:
        """Return the number of free parameters in so many of the first rows. By default, each number is one."""
        return sum(array[:rows].size for array in self.arrays.values())

    def take(self, rows: Array) -> "Parameters":
        """Return the chosen rows, in that order and with no origin."""
        return type(self)(**{name: array[rows] for name, array in self.arrays.items()})

    @classmethod
    def stack(cls, parts: Sequence[Self]) -> "Parameters":
        """Return the rows of all these parameters as one, with no origin."""
        arrays = [part.arrays for part in parts]
        joined: dict[str, Any] = {name: np.concatenate([each[name] for each in arrays]) for name in arrays[0]}
        return cls(**joined)

    def with_origin(self, origin: Origin) -> Self:
        """Return the same numbers, as a new object with another origin."""
        return replace(self, origin=origin)


class SparseMatrixParameters(Parameters):
    """Parameters that can score and count a plate whose members are all observed, as a sparse matrix."""

    def reads_sparse_matrices(self, child: Variable) -> bool:
        """Return whether the entries of such a matrix can stand for the values of this variable."""
        return True

    @abstractmethod
    def sparse_log_prob(self, matrix: Any, rows: Array, child: Variable, *, normalised: bool) -> Array:
        """Return the log-probability of each case of a sparse matrix of shape (cases, members).

        `rows` is (members, configurations), and the result (cases, configurations). Unless it must be
        `normalised`, a term that all the configurations share may be left out.
        """

    @abstractmethod
    def sparse_statistics(self, sums: Array, counts: Array, child: Variable) -> Statistic:
        """Return the sufficient statistics, from each row's weighted sum of values and count of cases."""


class Learnable(Parameters):
    """Parameters that can be estimated from their statistics. Here `rows` is a mask of those that are learned."""

    @abstractmethod
    def sample_sizes(self, statistics: Statistic) -> Array:
        """Return how many cases the statistics hold for each row."""

    @abstractmethod
    def pseudo_counts(self, sample_sizes: Array) -> Statistic:
        """Return the statistics that so many typical cases of each row would have."""

    @abstractmethod
    def maximise(self, statistics: Statistic, rows: Array, *, pooling: bool, variance_floor: float | Array) -> Self:
        """Return the likeliest parameters, which is the M-step of EM.

        A row with no cases stays as it is or, for a density with `pooling`, is fitted to the cases of all rows.
        """

    @abstractmethod
    def initialise(
        self,
        statistics: Statistic,
        rows: Array,
        overall: Moments | None,
        rng: "np.random.Generator",
        *,
        at_random: bool,
    ) -> "Learnable":
        """Return where EM starts. `overall` has the moments of all values, where those are more than the statistics."""

    @abstractmethod
    def log_prior(self, pseudo_counts: Statistic) -> float:
        """Return the log-likelihood of some pseudo-counts, up to a constant."""

    @property
    def is_on_curve(self) -> Array:
        """A mask of the rows that have no numbers of their own, but follow from coefficients that they share."""
        return np.zeros(len(self), bool)

    @property
    def degrees_of_freedom(self) -> Array:
        """How much of a free row each row is. Those of a curve together are one for each coefficient."""
        return np.ones(len(self))

    def has_same_form(self, other: object) -> bool:
        """Return whether others that were read from the same text, with other constants, can learn with these."""
        return True

    def resumed(self, previous: Self, rows: Array) -> "Learnable":
        """Return where EM starts if the rows had these numbers before."""
        return previous.with_origin(Origin())

    def forgetting(self, count: int) -> "Learnable":
        """Return these parameters without whatever their first rows rule out."""
        return self

    def with_exact_rows(self, original: Self, rows: Array) -> Self:
        """Return these fitted parameters, with the rows that were not learned exactly as they are in the original."""
        if rows.all():
            return self
        positions = np.arange(len(self))
        chosen = self.stack([self, original]).take(np.where(rows, positions, len(self) + positions))
        return cast(Self, chosen.with_origin(self.origin))


@contextmanager
def learning_of(name: str) -> Iterator[None]:
    """Name the variable in a block's complaints about values that its family of distributions cannot fit."""
    try:
        yield
    except DataError as error:
        raise DataError(f"cannot learn '{name}': {error}") from None


class Density(Parameters):
    """Distributions of a continuous variable. Their sufficient statistics are `Moments`."""

    is_discrete = False
    # Whether it is over whole numbers, so that `log_prob` gives their probabilities and no density.
    is_over_counts: ClassVar[bool] = False

    @classmethod
    @abstractmethod
    def from_arguments(cls, arguments: Arguments, child: Variable) -> Self:
        """Return the rows that these arguments describe. If those are unknown, any valid row will do."""

    @abstractmethod
    def to_arguments(self, row: int, child: Variable) -> Call:
        """Return one row as `from_arguments` would read it, with nothing lost."""

    @abstractmethod
    def sample(self, rows: Array, rng: "np.random.Generator") -> Array:
        """Return a random value from each of the chosen rows, as (chosen rows, dimensions)."""

    def log_density_of_each(self, values: Array) -> Array:
        """Return the log-density of each row's own value, from `values` of shape (rows, dimensions)."""
        rows = np.arange(len(self))
        blocks = np.split(rows, rows[_CASES_IN_A_BLOCK::_CASES_IN_A_BLOCK])
        return np.concatenate([self.log_prob(values[block], block).diagonal() for block in blocks])

    def log_tails(self, values: Array, rows: Array) -> tuple[Array, Array] | None:
        """Return the logarithms of P(X <= value) and of P(X > value), each as (values, chosen rows), if it has them.

        They are accurate far out in both tails. A family that has them gives no single value a probability.
        """
        return None

    def as_normals(self) -> tuple[Array, Array, Array] | None:
        """Return the weights, means and covariances that `LinearGaussian` takes, if the rows are normal."""
        return None

    def means_and_variances(self) -> tuple[Array, Array] | None:
        """Return the mean and the variance of each row, as (rows,), if the family has one number and tells them."""
        return None

    def precise_log_prob(self, value: Array, rows: Array) -> Array:
        """Return the log-density of one value, of shape (dimensions,), under each chosen row, as a `Decimal`.

        A family overrides this if floats lose the differences between its rows far out in the tails.
        """
        return as_decimals(self.log_prob(value[None], rows)[0])

    def text(self, row: int, child: Variable) -> str:
        """Return a short description of one row, for a table or a diagram."""
        keyword, arguments = self.to_arguments(row, child)
        return f"{keyword}({', '.join(f'{argument:g}' for argument in arguments)})"

    def interval_probabilities(self, rows: Array) -> Array:
        """Return the probability of each of many narrow intervals under each chosen row, as (chosen rows, intervals).

        They serve to tell how much a value would say about its parents. This default is the midpoint rule, between
        points that the rows themselves supply.
        """
        cuts = np.unique(self.sample(rows.repeat(1000), np.random.default_rng(0)))
        midpoints = (cuts[1:] + cuts[:-1]) / 2
        masses = np.exp(self.log_prob(midpoints[:, None], rows)).T * np.diff(cuts)
        return np.asarray(masses / masses.sum(axis=1, keepdims=True))

    def empty_statistics(self) -> Moments:
        return Moments.empty(len(self), 1, 1)

    def statistics(self, values: Array, rows: Array, weights: Array | None) -> Moments:
        if weights is None:
            weights = np.ones(len(rows))
        return self.moments((rows[group[0]], values[group], weights[group]) for group in equal_groups(rows))

    def moments(self, groups: Iterable[tuple[int, Array, Array]]) -> Moments:
        """Return the moments of some rows, each listed once with its values (cases, dimensions) and their weights."""
        moments = self.empty_statistics()
        for row, values, weights in groups:
            kept = weights > _NEGLIGIBLE_WEIGHT * weights.max(initial=0)
            if kept.any():
                kept_values = self.transformed(values[kept])
                moments.set_row(row, kept_values, self.component_weights(row, kept_values, weights[kept]))
        return moments

    def sufficient_part(self, statistics: Moments | Comoments) -> Moments:
        """Return its own kind of statistics, from some that may have the cross products of a vector's numbers too."""
        return by_dimension(statistics)

    def transformed(self, values: Array) -> Array:
        """Return the function of the values whose moments are sufficient statistics, such as their logarithm."""
        return values

    def overall_moments(self, values: Array) -> Moments:
        """Return the moments of values, of shape (cases, dimensions), whose rows are not known, as one row."""
        return Moments.of_values(self.transformed(values))

    def component_weights(self, row: int, values: Array, weights: Array) -> Array:
        """Return how the weight of each value divides among the components of a row, as (cases, components)."""
        return weights[:, None]
