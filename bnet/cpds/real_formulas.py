"""CPDs whose rows are formulas in continuous parents, such as `normal(X^2, 1)` and `logistic(8 - Cost)`."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from fractions import Fraction
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from bnet.arrays import Array
from bnet.cpds.base import ParentValues, fixed_axis
from bnet.cpds.categorical import ROW_TOLERANCE
from bnet.cpds.counts import COUNT_DISTRIBUTIONS
from bnet.cpds.gaussian import SMALLEST_DEVIATION
from bnet.cpds.hybrid import HybridCPD
from bnet.cpds.linear_gaussian import LinearGaussian
from bnet.cpds.parameters import Density
from bnet.cpds.registry import ROW_KINDS
from bnet.cpds.statistics import equal_groups
from bnet.diagnostics import SourceError, Span
from bnet.expressions.affine import NotLinear, Values, affine, floats, in_cases, log_logistic
from bnet.expressions.tree import Constant, Function, Quantity
from bnet.variables import LARGEST_REAL, Variable

# The keywords of the rows that are mixtures of normals. `exactly(x)` is one with no variance.
NORMAL_KEYWORDS = ("normal", "mixture", "exactly")
# The keyword of a row that lists the probabilities of states.
PROBABILITIES = ""
# A probability that is no further than this outside its range has only been rounded.
_ROUNDING = 1e-12
# Floats cannot tell a smaller probability outside the states from the rounding of log-factorials.
_ROUNDING_OF_COUNTS = 1e-9


class Formula(NamedTuple):
    """One argument of a row, with a quantity for each of its numbers."""

    quantities: tuple[Quantity, ...]
    span: Span


class FormulaRow(NamedTuple):
    """A row as it is written: `keyword(arguments)` or, for a mixture, the weight and the row of each component.

    A row of `PROBABILITIES` has an argument for each state, in which no quantity stands for `rest`.
    """

    keyword: str
    arguments: tuple[Formula, ...]
    span: Span
    components: "tuple[tuple[Fraction, FormulaRow], ...]" = ()

    @property
    def is_normal(self) -> bool:
        """Whether it is a normal, perhaps with no variance, or a mixture of such."""
        return self.keyword in NORMAL_KEYWORDS

    @property
    def is_over_counts(self) -> bool:
        """Whether it gives a continuous variable only whole numbers."""
        return self.keyword in ROW_KINDS and ROW_KINDS[self.keyword].is_over_counts

    @property
    def quantities(self) -> Iterator[Quantity]:
        """Every quantity in it."""
        for argument in self.arguments:
            yield from argument.quantities
        for _, component in self.components:
            yield from component.quantities


@dataclass(frozen=True, eq=False)
class RealFormulaCPD(HybridCPD):
    """`row_of` has the row for each configuration of the discrete parents, and `names` what the rows call each parent.

    `fixed` has the state of each name that was a parent before `fixing`.
    """

    child: Variable
    names: tuple[str, ...]
    row_of: Array
    rows: tuple[FormulaRow, ...]
    fixed: Mapping[str, int] = field(default_factory=dict)

    def label(self, child: Variable) -> str:
        return "" if child.is_discrete else "continuous"

    def implied_parameter_count(self, child: Variable) -> int:
        """Count the numbers in its formulas, since any of them may have been fitted before the model was saved."""
        leaves = (leaf for row in self.rows for quantity in row.quantities for leaf in quantity.leaves())
        free_weights = sum(len(row.components) - 1 for row in self.rows if row.components)
        # A negation is a subtraction from 0, which is no parameter.
        return free_weights + sum(1 for leaf in leaves if isinstance(leaf, Constant) and leaf.value != 0)

    def fixing(self, axis: int, state: int) -> Self:
        sizes, row_of = fixed_axis(self.sizes, self.row_of, axis, state)
        names, fixed = self.names[:axis] + self.names[axis + 1 :], {**self.fixed, self.names[axis]: state}
        return replace(self, sizes=sizes, names=names, row_of=row_of, fixed=fixed)

    def log_probabilities(self, parents: ParentValues, count: int) -> Array:
        logs = np.empty((count, len(self.child.states)))
        for row, cases, values in self.by_row(parents, count):
            if row.keyword == PROBABILITIES:
                logs[cases] = _log_probabilities(row, values, len(cases))
            else:
                logs[cases] = self._log_probabilities_of_counts(row, values, len(cases))
        return logs

    def linear(self, parents: ParentValues, count: int) -> LinearGaussian:
        unknown = [name for name, values in zip(self.names, parents, strict=True) if values is None]
        parts, served = [], []
        for row, cases, values in self.by_row(parents, count):
            parts.append(normals(row, values, len(cases), unknown))
            served.append(cases)
        if len(parts) == 1:
            return parts[0]
        return LinearGaussian(**LinearGaussian.stack(parts).take(np.concatenate(served).argsort()).arrays)

    def sample(self, parents: ParentValues, count: int, rng: "np.random.Generator") -> Array:
        drawn = np.empty((count, max(self.child.dimensions, 1)))
        for row, cases, values in self.by_row(parents, count):
            if row.is_normal:
                drawn[cases] = normals(row, values, len(cases), ()).sample_each(rng)
            else:
                drawn[cases] = self.density(row, values, len(cases)).sample(np.arange(len(cases)), rng)
        return drawn

    def log_density(self, parents: ParentValues, values: Array) -> Array:
        logs = np.empty(len(values))
        for row, cases, known in self.by_row(parents, len(values)):
            if row.is_normal:
                logs[cases] = normals(row, known, len(cases), ()).log_density_of_each(values[cases])
            else:
                logs[cases] = self.density(row, known, len(cases)).log_density_of_each(values[cases])
        return logs

    def log_likelihood(self, parents: ParentValues, values: Array) -> tuple[Array, Array]:
        logs, atoms = np.empty(len(values)), np.zeros(len(values), int)
        for row, cases, known in self.by_row(parents, len(values)):
            if row.is_normal:
                logs[cases], atoms[cases] = normals(row, known, len(cases), ()).log_likelihood_of_each(values[cases])
                continue
            logs[cases] = self.density(row, known, len(cases)).log_density_of_each(values[cases])
            if row.is_over_counts and self.mixes_counts:
                is_whole = values[cases, 0] % 1 == 0
                logs[cases[~is_whole]], atoms[cases[is_whole]] = -np.inf, 1
        return logs, atoms

    @property
    def is_normal_mixture(self) -> bool:
        return all(row.is_normal for row in self.rows) and any(row.components for row in self.rows)

    @property
    def has_counts(self) -> bool:
        return any(row.is_over_counts for row in self.rows)

    @property
    def mixes_counts(self) -> bool:
        return len({row.is_over_counts for row in self.rows}) > 1

    def moments(self, parents: ParentValues, count: int) -> tuple[Array, Array]:
        """Return the mean and the deviation in each case, if every row is a plain normal of one number."""
        means, deviations = np.empty(count), np.empty(count)
        for row, cases, values in self.by_row(parents, count):
            served = cases if len(cases) < count else slice(None)
            means[served] = _EvaluatedArguments(row, values, len(cases)).numbers(0)[:, 0]
            deviations[served] = _deviations(row, values, len(cases))[:, 0]
        return means, deviations

    def plain_rows(self, parents: ParentValues, count: int) -> Iterator[tuple[FormulaRow, Values, int]]:
        """Yield each row or component of a mixture, with the parents in the cases that it serves and their count."""
        for row, cases, values in self.by_row(parents, count):
            for part in [component for _, component in row.components] or [row]:
                yield part, values, len(cases)

    def by_row(self, parents: ParentValues, count: int) -> Iterator[tuple[FormulaRow, Array, Values]]:
        """Yield each row that serves some cases, with those cases and the parents' values in them."""
        if not count:
            return
        values = values_by_name(self.names, parents, self.fixed, count)
        if len(self.rows) == 1:
            yield self.rows[0], np.arange(count), values
            return
        rows = self.row_of[self.configurations_of(parents, count)]
        for cases in equal_groups(rows):
            yield self.rows[rows[cases[0]]], cases, in_cases(values, list(values), cases)

    def _log_probabilities_of_counts(self, row: FormulaRow, values: Values, count: int) -> Array:
        """Return the logarithms of a row such as `poisson(exp(X))`, as (cases, states). The states must hold it."""
        distribution = COUNT_DISTRIBUTIONS[row.keyword]
        with np.errstate(divide="ignore"):
            logs = distribution.log_probabilities(self._state_numbers, _EvaluatedArguments(row, values, count))
        totals = np.exp(logs).sum(axis=1, keepdims=True)
        if (outside := 1 - totals.min()) > max(distribution.tolerance, _ROUNDING_OF_COUNTS):
            message = f"a probability of {outside:.4g} can fall outside the states of '{self.child.name}'"
            raise SourceError(row.span, f"{message}; declare more states")
        return np.asarray(logs - np.log(totals))

    @cached_property
    def _state_numbers(self) -> Array:
        return np.array(self.child.domain.numbers, float)

    def density(self, row: FormulaRow, values: Values, count: int) -> Density:
        """Return a row of a family other than the normal, with its arguments in each of `count` cases."""
        return ROW_KINDS[row.keyword].from_arguments(_EvaluatedArguments(row, values, count), self.child)


def values_by_name(names: Sequence[str], parents: ParentValues, fixed: Mapping[str, int], count: int) -> Values:
    """Return the parents that are known in each of `count` cases, with the `fixed` states, by their names."""
    known = {name: values for name, values in zip(names, parents, strict=True) if values is not None}
    return known | {name: np.full(count, state) for name, state in fixed.items()}


def normals(row: FormulaRow, values: Values, count: int, unknown: Sequence[str]) -> LinearGaussian:
    """Return a row in each of `count` cases, with coefficients for the `unknown` variables, or raise `NotLinear`."""
    if not row.is_normal:
        raise NotLinear
    if row.components:
        parts = [normals(component, values, count, unknown).arrays for _, component in row.components]
        _, *joined = (np.concatenate([part[name] for part in parts], axis=1) for name in parts[0])
        shares = np.array([weight for weight, _ in row.components], float)
        return LinearGaussian(np.tile(shares / shares.sum(), (count, 1)), *joined)

    mean = row.arguments[0]
    dimensions = len(mean.quantities)
    intercepts, coefficients = np.empty((count, 1, dimensions)), np.zeros((count, 1, dimensions, len(unknown)))
    positions = {name: position for position, name in enumerate(unknown)}
    for dimension, quantity in enumerate(mean.quantities):
        form = affine(quantity, values, count)
        intercepts[:, 0, dimension] = form.constant
        for name, coefficient in form.coefficients.items():
            coefficients[:, 0, dimension, positions[name]] = coefficient
    require_within_limit(intercepts, mean.span)
    require_within_limit(coefficients, mean.span)
    return LinearGaussian(np.ones((count, 1)), intercepts, coefficients, covariances(row, values, count)[:, None])


def covariances(row: FormulaRow, values: Values, count: int) -> Array:
    """Return the covariance matrix of a plain normal in each case, as (cases, dimensions, dimensions)."""
    if not row.is_normal:
        raise NotLinear
    deviations = _deviations(row, values, count)
    return np.asarray(deviations[:, :, None] ** 2 * np.eye(deviations.shape[1]))


def require_valid_deviations(row: FormulaRow) -> None:
    """Refuse a normal, alone or in a mixture, whose deviation is a faulty constant."""
    for part in [component for _, component in row.components] or [row]:
        if part.keyword == "normal" and not any(quantity.variables for quantity in part.arguments[1].quantities):
            _deviations(part, {}, 1)


def _deviations(row: FormulaRow, values: Values, count: int) -> Array:
    """Return the standard deviations of a plain normal, as (cases, dimensions)."""
    if row.keyword == "exactly":
        return np.zeros((count, len(row.arguments[0].quantities)))
    arguments = _EvaluatedArguments(row, values, count)
    deviations = arguments.numbers(1)
    if deviations.min() >= SMALLEST_DEVIATION:
        return deviations
    if any(quantity.continuous_variables for quantity in row.arguments[1].quantities):
        # A vague prior draws deviations whose squares would underflow.
        deviations = np.where(deviations > 0, np.maximum(deviations, SMALLEST_DEVIATION), deviations)
    is_valid = (deviations == 0) | (deviations >= SMALLEST_DEVIATION)
    arguments.require(1, is_valid, "a standard deviation is 0, or else positive and at least 1e-150")
    return deviations


def require_within_limit(numbers: Array, span: Span) -> None:
    """Refuse numbers that are too large for a continuous distribution, or are NaN."""
    if not (abs(numbers) <= LARGEST_REAL).all():
        raise SourceError(span, "this number is over the limit of 1e150")


class _EvaluatedArguments(NamedTuple):
    """The `Arguments` of one row in each of `cases` cases."""

    row: FormulaRow
    values: Values
    cases: int
    is_unknown: bool = False

    @property
    def keyword(self) -> str:
        return self.row.keyword

    def numbers(self, position: int) -> Array:
        quantities, span = self.row.arguments[position]
        numbers = np.array([floats(quantity, self.values, self.cases) for quantity in quantities]).T
        require_within_limit(numbers, span)
        return numbers

    def require(self, position: int, is_valid: Array, message: str) -> None:
        if is_valid.all():
            return
        argument = self.row.arguments[position]
        if any(quantity.variables for quantity in argument.quantities):
            faulty = self.numbers(position)[~is_valid.reshape(self.cases, -1).all(axis=1)]
            message += f", but this can be {faulty.min():.4g}"
        raise SourceError(argument.span, message)

    def log_chances(self, position: int) -> tuple[Array, Array]:
        (quantity,) = self.row.arguments[position].quantities
        if isinstance(quantity, Function) and quantity.name == "logistic":
            # The difference from 1 would round to 0 for large odds.
            log_odds = floats(quantity.arguments[0], self.values, self.cases)[:, None]
            return log_logistic(log_odds), log_logistic(-log_odds)
        chances = self.numbers(position)
        is_valid = (chances >= -_ROUNDING) & (chances <= 1 + _ROUNDING)
        self.require(position, is_valid, "a probability lies between 0 and 1")
        with np.errstate(divide="ignore"):
            return np.log(chances.clip(0, 1)), np.log1p(-chances.clip(0, 1))

    def components(self) -> "Sequence[_EvaluatedArguments]":
        return [self._replace(row=component) for _, component in self.row.components]

    def weights(self) -> Sequence[Fraction]:
        return [weight for weight, _ in self.row.components]


def _log_probabilities(row: FormulaRow, values: Values, count: int) -> Array:
    """Return the logarithms of a row of probabilities in each case, as (cases, states)."""
    stated = {state: each.quantities[0] for state, each in enumerate(row.arguments) if each.quantities}
    rest = [state for state in range(len(row.arguments)) if state not in stated]
    if len(stated) == 1 and rest:
        (state,) = stated
        logs = np.full((count, len(row.arguments)), -np.inf)
        logs[:, [state]], logs[:, rest[:1]] = _EvaluatedArguments(row, values, count).log_chances(state)
        return logs

    probabilities = np.zeros((count, len(row.arguments)))
    for state, quantity in stated.items():
        column = probabilities[:, state] = floats(quantity, values, count)
        if len(outside := column[(column < -_ROUNDING) | (column > 1 + _ROUNDING)]):
            message = f"a probability lies between 0 and 1, but this can be {outside[0]:.4g}"
            raise SourceError(row.arguments[state].span, message)
    totals = probabilities.sum(axis=1)
    if rest:
        probabilities[:, rest[0]] = 1 - totals
    is_faulty = totals > 1 + _ROUNDING if rest else abs(totals - 1) > float(ROW_TOLERANCE)
    if is_faulty.any():
        raise SourceError(row.span, f"these probabilities can sum to {totals[is_faulty][0]:.10g}, not 1")
    probabilities = probabilities.clip(0, 1)
    with np.errstate(divide="ignore"):
        return np.asarray(np.log(probabilities / probabilities.sum(axis=1, keepdims=True)))
