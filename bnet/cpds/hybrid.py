"""The protocol of a CPD that no table of rows can hold, since it has a continuous parent or no variance."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from bnet.arrays import Array
from bnet.cpds.base import CPD, ParameterUse, ParentValues, Replacements, RowCPD, fixed_axis
from bnet.cpds.linear_gaussian import LinearGaussian
from bnet.cpds.root_moments import RootMoments
from bnet.cpds.statistics import Statistic
from bnet.errors import QueryError
from bnet.expressions.affine import NotLinear
from bnet.variables import Variable


@dataclass(frozen=True, eq=False)
class HybridCPD(CPD):
    """A CPD that is evaluated for given values of its parents. A formula that fails there raises a `SourceError`.

    A kind has `log_probabilities` if its child is discrete, and else the other methods, which by default
    work through `linear`.
    """

    @property
    def is_hybrid(self) -> bool:
        return True

    @property
    def table(self) -> RowCPD:
        raise QueryError("this cannot be done with a distribution that has a continuous parent or no variance")

    @abstractmethod
    def fixing(self, axis: int, state: int) -> Self:
        """Return the CPD for one state of one discrete parent, without that parent."""

    def log_probabilities(self, parents: ParentValues, count: int) -> Array:
        """Return the logarithm of the probability of each state, as (cases, states)."""
        raise NotLinear

    def states(self, parents: ParentValues, count: int) -> Array:
        """Return the state in each case of a discrete child that has a `definition`."""
        return np.asarray(self.log_probabilities(parents, count).argmax(axis=1))

    def linear(self, parents: ParentValues, count: int) -> LinearGaussian:
        raise NotLinear

    def sample(self, parents: ParentValues, count: int, rng: "np.random.Generator") -> Array:
        return self.linear(parents, count).sample_each(rng)

    def log_density(self, parents: ParentValues, values: Array) -> Array:
        return self.linear(parents, len(values)).log_density_of_each(values)

    def continuous_values(self, parents: ParentValues) -> list[Array]:
        """Return the values of the continuous parents, which must all be known."""
        return [values for size, values in zip(self.sizes, parents, strict=True) if not size and values is not None]

    def log_likelihood(self, parents: ParentValues, values: Array) -> tuple[Array, Array]:
        """Return each value's log-likelihood, and how many of its numbers are atoms, both as (cases,).

        An atom is a value with a probability of its own, which then stands in the place of its density. Beside a case
        with more atoms, one with fewer counts for nothing.
        """
        return self.linear(parents, len(values)).log_likelihood_of_each(values)

    def statistics(self, parents: ParentValues, values: Array, weights: Array | None) -> Statistic:
        """Return the statistics of complete cases, if the CPD has `parameters` to be learned.

        `values` has states, as (cases,), or numbers, as (cases, dimensions).
        """
        raise TypeError("this distribution has no parameters to learn")


@dataclass(frozen=True, eq=False)
class LinearGaussianCPD(HybridCPD):
    """The conditional linear Gaussian CPD. `row_of` has the row for each configuration of the discrete parents."""

    row_of: Array
    rows: LinearGaussian

    @classmethod
    def of_value(cls, values: Sequence[float]) -> Self:
        """Return the CPD of a root that is sure to have this value, with a number for each dimension."""
        size = len(values)
        means = np.array(values, float).reshape(1, 1, size)
        rows = LinearGaussian(np.ones((1, 1)), means, np.zeros((1, 1, size, 0)), np.zeros((1, 1, size, size)))
        return cls((), np.zeros(1, np.intp), rows)

    def label(self, child: Variable) -> str:
        return "linear Gaussian" if self.rows.parent_count else "continuous"

    def fixing(self, axis: int, state: int) -> Self:
        sizes, row_of = fixed_axis(self.sizes, self.row_of, axis, state)
        return replace(self, sizes=sizes, row_of=row_of)

    def linear(self, parents: ParentValues, count: int) -> LinearGaussian:
        chosen, rows = self.row_of[self.configurations_of(parents, count)], self.rows
        of_cases = LinearGaussian(
            rows.weights[chosen], rows.intercepts[chosen], rows.coefficients[chosen], rows.covariances[chosen]
        )
        return of_cases.given([parents[axis] for axis in self.continuous_axes])

    def statistics(self, parents: ParentValues, values: Array, weights: Array | None) -> RootMoments:
        numbers = np.vstack([*self.continuous_values(parents), values.T]).T
        return self.rows.statistics(numbers, self.row_of[self.configurations_of(parents, len(values))], weights)

    @property
    def parameter_uses(self) -> Sequence[ParameterUse]:
        return (ParameterUse(self.rows, len(self.rows), self.row_of),)

    def with_parameters(self, new: Replacements) -> Self:
        return replace(self, rows=new[self.rows]) if self.rows in new else self  # type: ignore[arg-type]

    def with_separate_rows(self, child: Variable) -> Self:
        rows = LinearGaussian(**self.rows.take(self.row_of).arrays, spellings=self.rows.spellings)
        return replace(self, row_of=np.arange(self.configurations), rows=rows)
