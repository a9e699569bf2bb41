"""The parts of a hybrid template: what a Kalman filter computes, what it takes as known, and what it cannot do."""

from collections.abc import Iterable, Sequence
from functools import cached_property

import networkx as nx
import numpy as np

from bnet.arrays import Array
from bnet.cpds.base import CPD
from bnet.cpds.linear_gaussian import LinearGaussian
from bnet.data.records import Records
from bnet.diagnostics import SourceError
from bnet.errors import QueryError
from bnet.expressions.affine import NotLinear
from bnet.inference.kalman.steps import part_of, step_families
from bnet.inference.kalman.thresholds import Threshold, as_threshold
from bnet.inference.temporal.state_space import Lagged, StepFamily
from bnet.model.dag import Template

UNROLL_INSTEAD = "unroll the template, and ask with a sampler such as the method 'likelihood-weighting'"
# Of a CPD's configurations, so many are tried at once. A fault in another shows when a step meets it.
_CONFIGURATIONS_TRIED = 4096
# The value that a regressor is tried with. It is in the domain of most functions, and unlikely to cancel a term.
_VALUE_TRIED = 0.6180339887


class NotNormal(Exception):
    """A table is no single normal that is linear in its real parents. The message ends a sentence about it."""


class Structure:
    """A template's variables by their roles in a Kalman filter.

    Attributes:
        steps: The families of the early steps, as `step_families` gives them.
        regressors: The real variables whose values are known at every step, so that tables need not be linear in them.
        obstacles: Each variable that no exact method reaches, with the reason. The other attributes leave them out.
        discrete: The discrete variables, which depend on no real one.
        values: The positions of each real variable's numbers among those of a step.
        state: The real variables at each lag that the next step depends on. Lag 0 is the step just taken.
        inputs: The parents of real variables that are discrete or regressors, with their lags.
    """

    def __init__(self, template: Template, regressors: tuple[str, ...] = ()) -> None:
        self.template, self.regressors, self.steps = template, regressors, step_families(template)
        self.obstacles = self._find_obstacles()
        reached = {name: each for name, each in template.variables.items() if name not in self.obstacles}
        self.discrete = [name for name, variable in reached.items() if variable.is_discrete]
        self.values: dict[str, range] = {}
        self.value_count = 0
        for name, variable in reached.items():
            if not variable.is_discrete:
                self.values[name] = range(self.value_count, self.value_count + max(variable.dimensions, 1))
                self.value_count += len(self.values[name])
        parents = dict.fromkeys(each for step in range(len(self.steps)) for each in self.parents_of_reals(step))
        self.inputs = [(name, lag) for name, lag in parents if name not in self.values or name in regressors]
        longest = {name: 0 for name in self.values if name not in regressors}
        for name, lag in parents:
            if name in longest:
                longest[name] = max(longest[name], lag)
        self.state = [(name, lag) for name, lags in longest.items() for lag in range(lags)]

    def parents_of_reals(self, step: int) -> list[Lagged]:
        """Return the parents of all the real variables at one of the `steps`."""
        return [parent for name in self.values for parent in self.steps[step][name].parents]

    @cached_property
    def discrete_template(self) -> Template | None:
        """The template of the discrete variables, if there are any."""
        return part_of(self.template, self.discrete) if self.discrete else None

    def never_observed(self, records: Records) -> list[str]:
        """Return the `real_parents` of which some steps have no value at all."""
        return [name for name in self.real_parents if records.count and not records.present(name).any()]

    def has_gaps(self, records: Records) -> bool:
        """Return whether any of those parents lacks a value at some step."""
        return not all(records.present(name).all() for name in self.real_parents)

    def in_the_way(self, records: Records) -> list[str]:
        """Return the obstacles that are observed or that carry over in time. Others are barren, and do no harm."""
        return [
            name
            for name in self.obstacles
            if name in self._remembered or records.present(name).any() or not self.values
        ]

    def is_exact(self, records: Records) -> bool:
        """Return whether no obstacle is in the way of a sequence."""
        return not self.in_the_way(records)

    def require_exact(self, records: Records) -> None:
        """Refuse a sequence whose answer depends on a variable that no exact method reaches."""
        if names := self.in_the_way(records):
            raise self.refusal(self.obstacles[names[0]])

    def refusal(self, reason: str) -> QueryError:
        """Return the error for a template that has no exact answer."""
        return QueryError(f"'{self.template.name}' has no exact filter, since {reason}; {UNROLL_INSTEAD}")

    @cached_property
    def thresholds(self) -> dict[str, Threshold]:
        """The obstacles whose posteriors follow from that of one real variable, as long as they are not observed."""
        found = {name: as_threshold([families[name] for families in self.steps]) for name in self.obstacles}
        return {name: each for name, each in found.items() if each and each.parent in self.values}

    @cached_property
    def reasons_left_out(self) -> dict[str, str]:
        """The message for each variable that a result lacks."""
        return {
            name: f"'{name}' has no exact posterior, since {why}; {UNROLL_INSTEAD}"
            for name, why in self.obstacles.items()
            if name not in self.thresholds
        }

    @cached_property
    def leaves_under(self) -> dict[str, set[str]]:
        """Each discrete input on which no later real variable depends, with what lies below it among the reals.

        Such an input need not be known at a step where none of those is observed.
        """
        graph, found = self.template.model.graph, {}
        for name in dict.fromkeys(name for name, _ in self.inputs if name in self.discrete):
            children = {child for child in graph.successors(name) if child in self.values}
            below = children.union(*(nx.descendants(graph, child) for child in children))
            if below.isdisjoint(self._remembered) and not below.issuperset(self.values):
                found[name] = below
        return found

    def values_of(self, records: Records) -> Array:
        """Return the real observations as (steps, values), with NaN for a gap."""
        values = np.full((records.count, self.value_count), np.nan)
        for name, positions in self.values.items():
            if name in records.columns:
                values[:, positions.start : positions.stop] = records.columns[name]
        return values

    def name_of(self, position: int) -> str:
        """Return the real variable that has this position among the values."""
        return next(name for name, positions in self.values.items() if position in positions)

    def related(self, name: str, others: Iterable[str]) -> list[str]:
        """Return those of some real variables that are connected to this one."""
        connected = nx.node_connected_component(self.template.model.graph.subgraph(self.values).to_undirected(), name)
        return [other for other in dict.fromkeys(others) if other in connected and other != name]

    @cached_property
    def real_parents(self) -> list[str]:
        """The real variables that have children, other than those that `let` defines."""
        template = self.template
        reals = (name for name, variable in template.variables.items() if not variable.is_discrete)
        parents = (name for name in reals if template.model.graph.out_degree(name))
        # An outside variable has its own table at the first step, and is copied at the others.
        return [
            name for name in parents if self.steps[0 if name in template.outside else -1][name].cpd.definition is None
        ]

    @cached_property
    def _remembered(self) -> set[str]:
        return {name for families in self.steps for family in families.values() for name, lag in family.parents if lag}

    def _find_obstacles(self) -> dict[str, str]:
        obstacles: dict[str, str] = {}
        for families in self.steps:
            for name, family in families.items():
                if name not in obstacles and (reason := self._fault(name, family)):
                    obstacles[name] = reason
        for name, reason in list(obstacles.items()):
            for descendant in sorted(nx.descendants(self.template.model.graph, name)):
                obstacles.setdefault(descendant, reason)
        return obstacles

    def _fault(self, name: str, family: StepFamily) -> str | None:
        cpd = family.cpd
        if self.template.variables[name].is_discrete:
            if not cpd.continuous_axes:
                return None
            return f"the discrete '{name}' depends on the real '{family.parents[cpd.continuous_axes[0]][0]}'"
        if cpd.is_unlearned and not cpd.parameters:
            return None
        count = min(cpd.configurations, _CONFIGURATIONS_TRIED)
        parents = cpd.parents_in(np.arange(count))
        for axis in cpd.continuous_axes:
            if family.parents[axis][0] in self.regressors:
                parents[axis] = np.full(count, _VALUE_TRIED)
        try:
            normal_rows(cpd, parents, count)
        except NotNormal as fault:
            return f"the table of '{name}' {fault}"
        except SourceError:
            # The configuration may be one that never occurs.
            return None
        return None


def normal_rows(cpd: CPD, parents: Sequence[Array | None], count: int) -> LinearGaussian:
    """Return `CPD.linear` with a single component in each row, or raise `NotNormal`."""
    try:
        rows = cpd.linear(parents, count)
    except NotLinear:
        linear = " with a mean that is linear in its real parents and a fixed deviation" if cpd.continuous_axes else ""
        raise NotNormal(f"is not a normal{linear}") from None
    if (np.count_nonzero(rows.weights, axis=1) > 1).any():
        raise NotNormal("is a mixture")
    return with_components(rows, rows.weights.argmax(axis=1))


def with_components(rows: LinearGaussian, components: Array) -> LinearGaussian:
    """Return the rows with just one chosen component each."""
    chosen = np.arange(len(rows))[:, None], components[:, None]
    numbers = rows.intercepts[chosen], rows.coefficients[chosen], rows.covariances[chosen]
    return LinearGaussian(np.ones((len(rows), 1)), *numbers)
