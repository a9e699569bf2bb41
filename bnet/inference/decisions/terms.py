"""The total utility as a sum of terms, each of which is a small table or, failing that, a formula."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Any, cast

import numpy as np

from bnet.arrays import Array
from bnet.cpds.decisions import UtilityCPD
from bnet.cpds.deterministic import DeterministicCPD
from bnet.diagnostics import Source, SourceError, Span
from bnet.expressions.arithmetic import calculate, is_inexact
from bnet.expressions.tree import Arithmetic, Constant, Quantity, RealValue, ValueOf, renamed
from bnet.expressions.value_tables import TooManyValues, Undefined
from bnet.inference.decisions.problem import Problem
from bnet.inference.factor_graph import no_exact_answer
from bnet.inference.summaries import terms_of
from bnet.model.dag import Family
from bnet.notation import as_float
from bnet.variables import Integer, Role, Variable

# A term with up to so many configurations is a table, however few steps its decomposition has.
_ALWAYS_TABULATED = 1024


@dataclass(eq=False)
class Term:
    """A part of the total utility, which depends on the variables of its `scope`. `name` says where it comes from.

    `values` has the shape (2, *scope): the utility, and then its magnitude, which bounds its rounding error. It is None
    for a `formula` in continuous variables, and for the value of a decision that has not been solved yet.
    """

    name: str
    scope: tuple[str, ...]
    values: Array | None = None
    formula: Quantity | None = None

    @classmethod
    def of_table(cls, name: str, scope: Sequence[str], utilities: Array, problem: Problem) -> "Term":
        """Return the term with a flat table of utilities, without the axes of the variables whose states are fixed."""
        states = problem.states
        table = utilities.reshape([problem.sizes[each] for each in scope if problem.sizes[each] > 1])
        if not states.keys().isdisjoint(scope):
            index = [states.get(each, slice(None)) for each in scope if problem.sizes[each] > 1]
            table, scope = table[(*index, ...)], [each for each in scope if each not in states]
        values = np.empty((2, *table.shape), table.dtype)
        values[0, ...], values[1, ...] = table, abs(table)
        return cls(name, tuple(scope), values)


def variables_of(terms: Iterable[Term]) -> list[str]:
    """Return the variables of some terms."""
    return [name for term in terms for name in term.scope]


class Terms:
    """Splits some utilities, or by default all, into `terms`. `is_inexact` says whether any number is approximate."""

    def __init__(self, problem: Problem, *, exact: bool, utilities: Sequence[str] = ()) -> None:
        self._problem, self._exact = problem, exact
        self.terms: list[Term] = []
        self.is_inexact = False
        # The weight in the total of each numeric variable whose definition is still to be split.
        self._weights: dict[str, Fraction] = defaultdict(Fraction)
        self._weights.update(dict.fromkeys(utilities or problem.model.utilities, Fraction(1)))
        formulas: list[tuple[str, Quantity]] = []
        for name, family in reversed(list(problem.families.items())):
            if name not in self._weights:
                continue
            if isinstance(cpd := family.distribution, UtilityCPD):
                self._add_table(name, family.parents, cpd)
            else:
                formulas += self._add_sum(name, family)
        if formulas:
            if exact:
                raise no_exact_answer("variable")
            from bnet.inference.decisions.means import with_means  # Few diagrams need it.

            self.terms += [Term.of_table(*table, problem) for table in with_means(problem, formulas, self._keep)]

    def _keep(self, name: str, formula: Quantity) -> None:
        self.terms.append(Term(name, formula.variables, formula=formula))

    def _add_table(self, name: str, scope: Sequence[str], cpd: UtilityCPD) -> None:
        utilities = cpd.fractions if self._exact else cpd.floats
        self.is_inexact = self.is_inexact or (self._exact and is_inexact(*utilities))
        self.terms.append(Term.of_table(name, scope, utilities, self._problem))

    def _add_sum(self, name: str, family: Family) -> Iterator[tuple[str, Quantity]]:
        """Add the discrete terms of a definition, and yield those that have continuous variables."""
        written = cast(Quantity, family.distribution.definition)
        definition = renamed(written, dict(zip(written.variables, family.parents, strict=True)))
        span = family.span or Source(name, name).whole
        for weight, part in terms_of(definition, self._weights[name]):
            self.is_inexact = self.is_inexact or is_inexact(weight)
            if isinstance(part, ValueOf | RealValue) and self._is_defined_number(part.variable):
                self._weights[part.variable] = calculate(self._weights[part.variable], "+", weight)
            elif part.continuous_variables:
                yield name, Arithmetic(Constant(weight), (("*", part),), span)
            else:
                self._add_discrete(name, weight, part, span)

    def _is_defined_number(self, name: str) -> bool:
        """Return whether a `let` defines a variable that is never known. Its own terms then serve better than it."""
        problem = self._problem
        is_known = name in problem.known_from or name in problem.findings
        return not is_known and isinstance(problem.families[name].distribution.definition, Quantity)

    def _add_discrete(self, name: str, weight: Fraction, part: Quantity, span: Span) -> None:
        """Add a table over the variables of a formula or, if that would be larger, over a variable for its value."""
        problem, scope = self._problem, part.variables
        cpd = DeterministicCPD(tuple(problem.shape(scope)), part)
        try:
            values = self._weighted(cpd.values, weight, span)
        except TooManyValues as error:
            raise SourceError(span, str(error)) from None
        in_steps = sum(step.results.size * step.size for step in cpd.decomposition.steps)
        if math.prod(cpd.sizes) <= max(in_steps, _ALWAYS_TABULATED):
            self.terms.append(Term.of_table(name, scope, values[cpd.all_results()], problem))
            return
        variable = Variable(f"{name}, term {len(self.terms) + 1}", Integer(0, len(values) - 1), role=Role.AUXILIARY)
        problem.add(variable, Family(scope, cpd))
        self.terms.append(Term.of_table(name, [variable.name], values, problem))

    def _weighted(self, values: Sequence[Any], weight: Fraction, span: Span) -> Array:
        if isinstance(values[-1], Undefined):
            raise SourceError(values[-1].span or span, values[-1].message)
        self.is_inexact = self.is_inexact or is_inexact(*values)
        products = [weight * value for value in values]
        return np.array(products, object) if self._exact else np.array(list(map(as_float, products)))
