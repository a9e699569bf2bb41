"""Comparisons of continuous quantities with numbers, as functions of the region of the line in which each lies."""

import textwrap
from collections.abc import Mapping
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from bnet.arrays import Array
from bnet.cpds.base import TabularCPD
from bnet.cpds.deterministic import FALSE, TRUE
from bnet.cpds.real_definitions import ThresholdCPD, definition_cpd
from bnet.diagnostics import Source, Span
from bnet.expressions.arithmetic import MIRRORED, RELATIONS
from bnet.expressions.evaluation import value_at
from bnet.expressions.rounding import are_tied
from bnet.expressions.tree import Arithmetic, Comparison, Function, Quantity, RealValue
from bnet.inference.hybrid import normals
from bnet.model.dag import Family, Model
from bnet.model.evidence import auxiliary_names
from bnet.model.texts import formula_text
from bnet.notation import as_float
from bnet.variables import BOOLEAN_DOMAIN, About, Domain, Integer, Role, Variable

_LONGEST_LABEL = 100


class Regions(NamedTuple):
    """A discrete `variable` whose states are the open intervals between some `cuts`, and between them the cuts.

    It is a root with a uniform prior, so a factor must tie it to its quantity.
    """

    variable: str
    cuts: Array

    @property
    def size(self) -> int:
        return 2 * len(self.cuts) + 1

    @property
    def bounds(self) -> tuple[Array, Array]:
        """The lower and the upper end of each region."""
        ends = np.concatenate([[-np.inf], self.cuts.repeat(2), [np.inf]])
        return ends[:-1], ends[1:]

    def of_values(self, values: Array) -> Array:
        """Return the region of each number. One that differs from a cut only by rounding is at that cut."""
        is_at_cut = are_tied(values[:, None], self.cuts)
        return np.where(is_at_cut.any(axis=1), 2 * is_at_cut.argmax(axis=1) + 1, 2 * self.cuts.searchsorted(values))

    def log_probabilities(self, means: Array, deviations: Array) -> Array:
        """Return the logarithm of each region's probability under each of some normals, as (normals, regions)."""
        logs = normals.truncated(means[:, None], deviations[:, None], *self.bounds).log_probabilities
        is_certain = deviations == 0
        logs[is_certain] = np.where(np.arange(self.size) == self.of_values(means[is_certain])[:, None], 0, -np.inf)
        return logs

    def from_tails(self, log_below: Array, log_above: Array) -> Array:
        """Return log-probabilities as (distributions, regions), from the two tails, each as (cuts, distributions)."""
        below = np.pad(log_below.T, [(0, 0), (1, 1)], constant_values=(-np.inf, 0))
        above = np.pad(log_above.T, [(0, 0), (1, 1)], constant_values=(0, -np.inf))
        # Of the two differences that give an interval, that of the smaller tails loses least.
        is_low = below[:, 1:] < above[:, :-1]
        larger, smaller = np.where(is_low, below[:, 1:], above[:, :-1]), np.where(is_low, below[:, :-1], above[:, 1:])
        logs = np.full((len(below), self.size), -np.inf)
        with np.errstate(all="ignore"):
            logs[:, ::2] = np.where(smaller < larger, larger + np.log(-np.expm1(smaller - larger)), -np.inf)
        return logs


class _Test(NamedTuple):
    """A comparison as `variable relation bound` or, if it is `of_size`, as `abs(variable) relation bound`."""

    variable: str
    relation: str
    bound: float
    of_size: bool

    @property
    def cuts(self) -> list[float]:
        return [-self.bound, self.bound] if self.of_size else [self.bound]

    def outcomes(self, regions: Regions) -> Array:
        """Return its state as a Boolean in each region."""
        lows, highs = regions.bounds
        inner_points = lows / 2 + highs / 2
        holds = RELATIONS[self.relation](abs(inner_points) if self.of_size else inner_points, self.bound)
        return np.where(holds, TRUE, FALSE)


def with_regions(model: Model, families: Mapping[str, Family]) -> tuple[Model, dict[str, Regions]]:
    """Return the model with the thresholds among these families made discrete, and the regions of each quantity."""
    thresholds = {name: each for name, each in families.items() if isinstance(each.distribution, ThresholdCPD)}
    if not thresholds:
        return model, {}
    rewriter = _Rewriter(model)
    for name, family in thresholds.items():
        rewriter.rewrite(name, family)
    regions = rewriter.add_regions()
    return model.with_families(rewriter.families, rewriter.variables), regions


class _Rewriter:
    """Collects the auxiliary variables and the new families."""

    def __init__(self, model: Model) -> None:
        self._model = model
        self.variables: list[Variable] = []
        self.families: dict[str, Family] = {}
        self._free_names = auxiliary_names(model, "threshold")
        self._quantities: dict[tuple[Quantity, tuple[str, ...]], str] = {}
        # The test for which each auxiliary Boolean stands.
        self._tests: dict[str, _Test] = {}
        self._labels: dict[str, str] = {}

    def rewrite(self, name: str, family: Family) -> None:
        """Make a threshold depend on a Boolean for each of its comparisons."""
        cpd = family.distribution
        assert isinstance(cpd, ThresholdCPD)
        parents = dict(zip(cpd.expression.variables, family.parents, strict=True))
        names = parents | {key: self._boolean(comparison, parents) for key, comparison in cpd.comparisons.items()}
        discrete = cpd.given_comparisons
        self.families[name] = Family(tuple(names[each] for each in discrete.expression.variables), discrete)

    def add_regions(self) -> dict[str, Regions]:
        """Add the variable of each quantity's regions, and make each Boolean a function of it."""
        cuts: dict[str, set[float]] = {}
        for test in self._tests.values():
            cuts.setdefault(test.variable, set()).update(test.cuts)
        all_regions = {}
        for quantity, own in cuts.items():
            label = f"the region of {self._labels.get(quantity, quantity)}"
            regions = all_regions[quantity] = Regions(self._add(Integer(0, 2 * len(own)), label), np.array(sorted(own)))
            self.families[regions.variable] = Family((), TabularCPD.uniform(regions.size))
        for name, test in self._tests.items():
            regions = all_regions[test.variable]
            self.families[name] = Family((regions.variable,), TabularCPD.of_function(test.outcomes(regions), 2))
        return all_regions

    def _boolean(self, comparison: Comparison, parents: Mapping[str, str]) -> str:
        """Return a new Boolean variable that stands for a comparison."""
        text = self._text(comparison, parents)
        name, span = self._add(BOOLEAN_DOMAIN, text), Source("comparison", text).whole
        left, relation, right = comparison.left, comparison.relation, comparison.right
        if not left.variables:
            left, relation, right = right, MIRRORED[relation], left
        if right.variables:
            left, bound = Arithmetic(left, (("-", right),), span), Fraction(0)
        else:
            bound = value_at(right, {})
        of_size = isinstance(left, Function) and left.name == "abs"
        quantity = left.arguments[0] if isinstance(left, Function) and of_size else left
        self._tests[name] = _Test(self._variable_for(quantity, parents, span), relation, as_float(bound), of_size)
        return name

    def _variable_for(self, quantity: Quantity, parents: Mapping[str, str], span: Span) -> str:
        if isinstance(quantity, RealValue):
            return parents[quantity.variable]
        own_parents = tuple(parents[each] for each in quantity.variables)
        if (quantity, own_parents) not in self._quantities:
            cpd = definition_cpd(tuple(len(self._model.states(each)) for each in own_parents), quantity, span)
            name = self._quantities[quantity, own_parents] = self._add(cpd.domain, self._text(quantity, parents))
            self.families[name] = Family(own_parents, cpd)
        return self._quantities[quantity, own_parents]

    def _text(self, expression: Comparison | Quantity, parents: Mapping[str, str]) -> str:
        model = self._model
        return formula_text(
            expression, {name: (model.variable(each), model.spell(each)) for name, each in parents.items()}
        )

    def _add(self, domain: Domain, label: str) -> str:
        name = next(self._free_names)
        self._labels[name] = label
        self.variables.append(
            Variable(name, domain, about=About(label=textwrap.shorten(label, _LONGEST_LABEL)), role=Role.AUXILIARY)
        )
        return name
