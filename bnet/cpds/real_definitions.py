"""The CPDs of `let` statements over continuous variables, as in `let Profit = Price - Cost` and `let Hot = T > 30`."""

from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from bnet.arrays import Array
from bnet.cpds.base import ParentValues
from bnet.cpds.deterministic import FALSE, TRUE, DeterministicCPD
from bnet.cpds.hybrid import HybridCPD
from bnet.cpds.linear_gaussian import LinearGaussian
from bnet.cpds.real_formulas import Formula, FormulaRow, normals
from bnet.diagnostics import Span
from bnet.expressions.affine import Values, floats, truths
from bnet.expressions.tree import Comparison, Event, Expression, Quantity, RealValue, equals
from bnet.variables import BOOLEAN_DOMAIN, Domain, Real, Variable


@dataclass(frozen=True, eq=False)
class HybridDefinitionCPD(HybridCPD):
    """The child is the value of an expression, whose variables are its parents, in order of mention."""

    expression: Expression

    @property
    def definition(self) -> Expression:
        return self.expression

    def fixing(self, axis: int, state: int) -> Self:
        raise TypeError("a definition has no axis for the running index")

    def _known(self, parents: ParentValues) -> Values:
        return {name: values for name, values in zip(self._inputs, parents, strict=True) if values is not None}

    @cached_property
    def _inputs(self) -> tuple[str, ...]:
        return self.expression.variables


@dataclass(frozen=True, eq=False)
class RealDefinitionCPD(HybridDefinitionCPD):
    """A continuous child. Errors in its value point at `span`."""

    expression: Quantity
    span: Span

    @property
    def domain(self) -> Domain:
        return Real()

    def label(self, child: Variable) -> str:
        return "continuous"

    def linear(self, parents: ParentValues, count: int) -> LinearGaussian:
        known = self._known(parents)
        row = FormulaRow("exactly", (Formula((self.expression,), self.span),), self.span)
        return normals(row, known, count, [name for name in self._inputs if name not in known])


@dataclass(frozen=True, eq=False)
class ThresholdCPD(HybridDefinitionCPD):
    """A discrete child, whose expression has continuous variables only inside comparisons."""

    @property
    def domain(self) -> Domain:
        """The child's states."""
        return BOOLEAN_DOMAIN if isinstance(self.expression, Event) else self.given_comparisons.domain

    @property
    def comparisons(self) -> Mapping[str, Comparison]:
        """The outermost comparisons of continuous quantities, by the names that stand for them as Booleans."""
        return self._split[1]

    @cached_property
    def given_comparisons(self) -> DeterministicCPD:
        """The child as a function of its discrete parents and of those Booleans."""
        expression = self._split[0]
        sizes = dict(zip(self._inputs, self.sizes, strict=True)) | dict.fromkeys(self.comparisons, 2)
        return DeterministicCPD(tuple(sizes[name] for name in expression.variables), expression)

    def most_possible_states(self, size: int) -> int:
        return 1

    def states(self, parents: ParentValues, count: int) -> Array:
        known = self._known(parents)
        if isinstance(self.expression, Event):
            return np.where(truths(self.expression, known, count), TRUE, FALSE)
        assert isinstance(self.expression, Quantity)
        # Floats only approximate the states, so the nearest is the one that is meant.
        numbers = np.array(self.domain.numbers, float)
        return np.asarray(((numbers[1:] + numbers[:-1]) / 2).searchsorted(floats(self.expression, known, count)))

    def log_probabilities(self, parents: ParentValues, count: int) -> Array:
        logs = np.full((count, len(self.domain.states)), -np.inf)
        logs[np.arange(count), self.states(parents, count)] = 0
        return logs

    @cached_property
    def _split(self) -> tuple[Expression, dict[str, Comparison]]:
        names: dict[Comparison, str] = {}

        def substituted(part: Any) -> Any:
            if isinstance(part, tuple) and not isinstance(part, Span):
                return tuple(map(substituted, part))
            if not (isinstance(part, Expression) and part.continuous_variables):
                return part
            if isinstance(part, Comparison) and any(map(is_continuous, part.children)):
                # No variable's name has a line break.
                return equals(names.setdefault(part, f"\n{len(names)}"), TRUE)
            node: Any = part
            return replace(node, **{each.name: substituted(getattr(node, each.name)) for each in fields(node)})

        return substituted(self.expression), {name: comparison for comparison, name in names.items()}


DefinitionCPD = DeterministicCPD | RealDefinitionCPD | ThresholdCPD


def definition_cpd(sizes: tuple[int, ...], expression: Expression, span: Span) -> DefinitionCPD:
    """Return the CPD of the variable that an expression defines, whose variables have so many states."""
    if is_continuous(expression):
        assert isinstance(expression, Quantity)
        return RealDefinitionCPD(sizes, expression, span)
    return discrete_definition_cpd(sizes, expression)


def discrete_definition_cpd(sizes: tuple[int, ...], expression: Expression) -> DeterministicCPD | ThresholdCPD:
    """Return the same for an expression that is not continuous."""
    return DeterministicCPD(sizes, expression) if all(sizes) else ThresholdCPD(sizes, expression)


def is_continuous(expression: Expression) -> bool:
    """Return whether an expression has a continuous variable outside all its events."""
    if isinstance(expression, Event):
        return False
    return isinstance(expression, RealValue) or any(map(is_continuous, expression.children))
