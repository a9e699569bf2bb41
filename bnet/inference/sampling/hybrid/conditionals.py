"""The CPDs in the forms from which many cases are drawn at once.

`parents` has an array of shape (cases,) for each parent, with its states or its numbers.
"""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import Protocol

import numpy as np

from bnet.arrays import Array
from bnet.cpds.base import CPD, DensityCPD, FunctionCPD, TabularCPD
from bnet.cpds.hybrid import HybridCPD, LinearGaussianCPD
from bnet.cpds.linear_gaussian import LinearGaussian
from bnet.cpds.real_definitions import RealDefinitionCPD
from bnet.cpds.real_formulas import RealFormulaCPD
from bnet.expressions.affine import floats
from bnet.inference.sampling.network import cumulative_rows


class Conditional(Protocol):
    """The distribution of a variable given its parents."""

    def draw(self, parents: Sequence[Array], count: int, rng: np.random.Generator) -> Array:
        """Return a state or a number for each case, as (cases,), or a vector, as (cases, dimensions)."""


class Table:
    """A discrete variable with discrete parents."""

    def __init__(self, table: TabularCPD) -> None:
        self._table, self.size = table, table.size

    @cached_property
    def is_deterministic(self) -> bool:
        return self._table.is_deterministic

    def draw(self, parents: Sequence[Array], count: int, rng: np.random.Generator) -> Array:
        rows = self._table.rows_for(parents, count)
        if isinstance(self._table, FunctionCPD):
            return rows
        return self._only_states[rows] if self.is_deterministic else draw_states(self._cumulative, rows, rng)

    def log_probabilities(self, parents: Sequence[Array], count: int) -> Array:
        """Return the logarithm of the probability of each state, as (cases, states)."""
        return np.asarray(self._logs[self._table.rows_for(parents, count)])

    def log_probabilities_of(self, state: int) -> Array:
        """Return the logarithm of one state's probability under each configuration of the parents."""
        if isinstance(self._table, FunctionCPD):
            return np.where(self._table.row_of == state, 0, -np.inf)
        return np.asarray(self._logs[self._table.row_of, state])

    @cached_property
    def _logs(self) -> Array:
        return self._table.rows.logs

    @cached_property
    def _only_states(self) -> Array:
        return np.asarray(self._table.rows.floats.argmax(axis=1))

    @cached_property
    def _cumulative(self) -> Array:
        return cumulative_rows(self._table.rows.floats)


class FormulaTable:
    """A discrete variable with a continuous parent."""

    def __init__(self, cpd: HybridCPD, size: int) -> None:
        self._cpd, self.size = cpd, size
        self.is_deterministic = cpd.definition is not None

    def draw(self, parents: Sequence[Array], count: int, rng: np.random.Generator) -> Array:
        if self.is_deterministic:
            return self._cpd.states(parents, count)
        return draw_states(cumulative_rows(np.exp(self.log_probabilities(parents, count))), np.arange(count), rng)

    def log_probabilities(self, parents: Sequence[Array], count: int) -> Array:
        """Return the logarithm of the probability of each state, as (cases, states)."""
        return self._cpd.log_probabilities(parents, count)


class Normal:
    """One number, which is normal with a mean that is linear in its continuous parents. This kind is the commonest."""

    def __init__(self, cpd: LinearGaussianCPD) -> None:
        self._cpd, self._axes = cpd, cpd.continuous_axes
        rows = cpd.rows
        # For each row: the intercept, the coefficients and the deviation.
        self._numbers = np.column_stack([rows.intercepts[:, 0], rows.coefficients[:, 0, 0], rows.deviations[:, 0]])
        self._only_row = self._numbers[0].tolist() if len(rows) == 1 else None

    def moments(self, parents: Sequence[Array], count: int) -> tuple[Array | float, Array | float]:
        """Return the mean and the deviation in each case, or one number for either if all cases share it."""
        numbers = self._only_row or self._numbers.T[:, self._cpd.row_of[self._cpd.configurations_of(parents, count)]]
        means, *coefficients, deviations = numbers
        for axis, coefficient in zip(self._axes, coefficients, strict=True):
            means = means + coefficient * parents[axis]
        return means, deviations

    def draw(self, parents: Sequence[Array], count: int, rng: np.random.Generator) -> Array:
        means, deviations = self.moments(parents, count)
        values = rng.standard_normal(count)
        values *= deviations
        values += means
        return values


class NonlinearNormal:
    """One number, which is normal with a mean and a deviation that are any formulas."""

    def __init__(self, cpd: RealFormulaCPD) -> None:
        self._cpd = cpd

    def moments(self, parents: Sequence[Array], count: int) -> tuple[Array, Array]:
        """Return the mean and the deviation in each case."""
        return self._cpd.moments(parents, count)

    def draw(self, parents: Sequence[Array], count: int, rng: np.random.Generator) -> Array:
        return np.asarray(rng.normal(*self.moments(parents, count)))


class Definition:
    """The number that a `let` statement or a query defines."""

    def __init__(self, cpd: RealDefinitionCPD) -> None:
        self._quantity, self._names = cpd.expression, cpd.expression.variables

    def draw(self, parents: Sequence[Array], count: int, rng: np.random.Generator) -> Array:
        return floats(self._quantity, dict(zip(self._names, parents, strict=True)), count)


class OtherDensity:
    """Any other continuous variable: a mixture, a vector, or one of another family."""

    def __init__(self, cpd: CPD, *, is_vector: bool) -> None:
        self._cpd, self.is_vector = cpd, is_vector
        # The CPD, if every row is normal and some are mixtures.
        self.mixture = cpd if cpd.is_hybrid and cpd.is_normal_mixture else None
        self.has_counts, self.mixes_counts = cpd.has_counts, cpd.mixes_counts

    def draw(self, parents: Sequence[Array], count: int, rng: np.random.Generator) -> Array:
        values = self._cpd.sample(parents, count, rng)
        return values if self.is_vector else values[:, 0]

    def log_density(self, parents: Sequence[Array], values: Array) -> Array:
        """Return the log-density of each case's number."""
        return self._cpd.log_density(parents, values[:, None])


def continuous_conditional(cpd: CPD, dimensions: int) -> Normal | NonlinearNormal | Definition | OtherDensity:
    """Return the quickest form of the CPD of a continuous variable, which has 0 `dimensions` unless it is a vector."""
    if isinstance(cpd, RealDefinitionCPD):
        return Definition(cpd)
    own = cpd if cpd.is_hybrid else cpd.densities
    if dimensions:
        return OtherDensity(own, is_vector=True)
    if isinstance(own, DensityCPD) and (rows := LinearGaussian.of_density(own.rows)) is not None:
        own = LinearGaussianCPD(own.sizes, own.row_of, rows)
    if isinstance(own, LinearGaussianCPD) and not own.rows.has_latent_components:
        return Normal(own)
    if isinstance(own, RealFormulaCPD) and all(row.is_normal and not row.components for row in own.rows):
        return NonlinearNormal(own)
    return OtherDensity(own, is_vector=False)


def draw_states(cumulative: Array, rows: Array, rng: np.random.Generator) -> Array:
    """Return a state from each chosen row of cumulative probabilities, by a binary search for all cases at once."""
    size, flat, uniforms = cumulative.shape[1], cumulative.ravel(), rng.random(len(rows))
    starts = rows * size
    found = starts
    while size > 1:
        half = size // 2
        found = np.where(flat[half - 1 :][found] <= uniforms, found + half, found)
        size -= half
    return np.asarray(found - starts)


def log_standard_normal(scores: Array) -> Array:
    """Return the log-density of the standard normal distribution."""
    return np.asarray(-(scores**2 + math.log(math.tau)) / 2)
