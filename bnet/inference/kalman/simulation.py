"""A random sequence from any hybrid template.

The strongly connected components of its graph are drawn in order, each for a whole batch of steps. A variable on no
cycle takes one call, and linear variables on a cycle take one recurrence. Only other cycles go a step at a time.
"""

from collections.abc import Iterator, Mapping, Sequence

import networkx as nx
import numpy as np

from bnet.arrays import Array
from bnet.cpds.hybrid import HybridCPD
from bnet.data.columns import Column, continuous_columns
from bnet.errors import QueryError
from bnet.expressions.affine import NotLinear
from bnet.inference.kalman.steps import part_of, step_families
from bnet.inference.options import require_whole
from bnet.inference.sampling.sequences import random_sequence
from bnet.inference.temporal.chain import Chain
from bnet.inference.temporal.state_space import StepFamily
from bnet.inference.temporal.unrolling import state_space_of
from bnet.kernels.loading import KALMAN
from bnet.model.dag import Template
from bnet.model.templates import MAX_EARLY_STEPS
from bnet.variables import LARGEST_REAL

_NUMBERS_IN_A_BATCH = 2**20
_MOST_STEPS_IN_A_BATCH = 2**16
_SECONDS_PER_TERM = 3e-7


def hybrid_sequence(template: Template, steps: int, seed: int | None) -> Iterator[list[Column]]:
    """Return the steps in batches, of which there is always one."""
    require_whole("steps", steps)
    require_whole("seed", seed or 0)
    return _Simulation(template, np.random.default_rng(seed)).batches(steps)


class _Simulation:
    """`_values` has each variable's states or numbers in the batch, after those of the steps that lags can reach."""

    def __init__(self, template: Template, rng: "np.random.Generator") -> None:
        self._template, self._rng = template, rng
        self._steps = step_families(template)
        self._values: dict[str, Array] = {}
        graph, variables = template.model.graph, template.variables
        reals = {name for name, variable in variables.items() if not variable.is_discrete}
        after_reals = reals.union(*(nx.descendants(graph, name) for name in reals))
        # These are drawn from their chain.
        self._discrete = [name for name in variables if name not in after_reals]
        condensed = nx.condensation(graph)
        members = (condensed.nodes[each]["members"] for each in nx.topological_sort(condensed))
        self._components = [
            [name for name in self._steps[-1] if name in names] for names in members if names <= after_reals
        ]

    def batches(self, steps: int) -> Iterator[list[Column]]:
        variables = self._template.variables
        numbers = sum(max(each.dimensions, 1) ** 2 + len(each.states) for each in variables.values())
        length = min(max(_NUMBERS_IN_A_BATCH // numbers, 1), _MOST_STEPS_IN_A_BATCH)
        for name, variable in variables.items():
            shape = (MAX_EARLY_STEPS,) if variable.is_discrete else (MAX_EARLY_STEPS, max(variable.dimensions, 1))
            self._values[name] = np.zeros(shape, np.intp if variable.is_discrete else float)
        first = 0
        for count, discrete in self._discrete_batches(steps, length):
            for name, before in self._values.items():
                new = discrete.get(name, np.zeros((count, *before.shape[1:]), before.dtype))
                self._values[name] = np.concatenate([before[-MAX_EARLY_STEPS:], new])
            self._draw_batch(first, count)
            first += count
            yield [column for name in variables for column in self._columns(name)]

    def _discrete_batches(self, steps: int, length: int) -> Iterator[tuple[int, Mapping[str, Array]]]:
        """Yield the length of each batch, with the states of the variables that depend on no real one."""
        if not self._discrete:
            yield from ((min(length, steps - first), {}) for first in range(0, max(steps, 1), length))
            return
        chain = Chain(state_space_of(part_of(self._template, self._discrete)))
        for columns in random_sequence(chain, steps, int(self._rng.integers(2**62))):
            count = len(columns[0].values)
            for first in range(0, max(count, 1), length):
                yield min(length, count - first), {each.name: each.values[first : first + length] for each in columns}

    def _columns(self, name: str) -> list[Column]:
        variable, values = self._template.variables[name], self._values[name][MAX_EARLY_STEPS:]
        if variable.is_discrete:
            return [Column.coded(name, variable.states, values)]
        return continuous_columns(name, variable, values.copy())

    def _draw_batch(self, first: int, count: int) -> None:
        early = self._steps[first:-1][:count]
        for row, families in enumerate(early, MAX_EARLY_STEPS):
            for name, family in families.items():
                if name not in self._discrete:
                    self._draw(name, family, row, row + 1)
        start, end = MAX_EARLY_STEPS + len(early), MAX_EARLY_STEPS + count
        if start < end:
            for names in self._components:
                self._draw_component({name: self._steps[-1][name] for name in names}, start, end)

    def _draw_component(self, families: Mapping[str, StepFamily], start: int, end: int) -> None:
        if not any(parent in families for family in families.values() for parent, _ in family.parents):
            ((name, family),) = families.items()
            self._draw(name, family, start, end)
            return
        try:
            self._draw_recurrence(families, start, end)
        except NotLinear:
            for row in range(start, end):
                for name, family in families.items():
                    self._draw(name, family, row, row + 1)

    def _draw(self, name: str, family: StepFamily, start: int, end: int) -> None:
        """Draw one variable in some rows of the batch, in which its parents are known."""
        cpd, count, parents = family.cpd, end - start, self._parents(family, start, end)
        if not self._template.variables[name].is_discrete:
            self._store(name, start, cpd.sample(parents, count, self._rng))
            return
        if isinstance(cpd, HybridCPD):
            probabilities = np.exp(cpd.log_probabilities(parents, count))
        else:
            probabilities = cpd.cpt.rows.floats[cpd.cpt.rows_for(parents, count)]
        self._values[name][start:end] = self._choices(probabilities)

    def _draw_recurrence(self, families: Mapping[str, StepFamily], start: int, end: int) -> None:
        """Draw scalars that are linear in each other, given their other parents. Raise `NotLinear` if they are not."""
        if any(self._template.variables[name].is_discrete for name in families):
            raise NotLinear
        names, count = list(families), end - start
        series = np.hstack([self._values[name] for name in names])
        terms: list[tuple[int, int, int]] = []
        coefficients: list[Array] = []
        for child, family in enumerate(families.values()):
            inside = [(parent, lag) for parent, lag in family.parents if parent in families]
            parents = zip(family.parents, self._parents(family, start, end), strict=True)
            rows = family.cpd.linear([None if each in inside else values for each, values in parents], count)
            chosen = np.arange(count), self._choices(rows.weights) if rows.has_latent_components else 0
            noises = rows.deviations[chosen][:, 0] * self._rng.normal(size=count)
            series[start:end, child] = rows.intercepts[chosen][:, 0] + noises
            terms += [(child, names.index(parent), lag) for parent, lag in inside]
            coefficients.append(rows.coefficients[chosen][:, 0])
        kernels = KALMAN.functions(_SECONDS_PER_TERM * count * len(terms))
        kernels.recur(series, start, *np.array(terms, np.int64).T.copy(), np.ascontiguousarray(np.hstack(coefficients)))
        for position, name in enumerate(names):
            self._store(name, start, series[start:end, position, None])

    def _parents(self, family: StepFamily, start: int, end: int) -> Sequence[Array]:
        return [self._values[parent][start - lag : end - lag].reshape(end - start) for parent, lag in family.parents]

    def _choices(self, probabilities: Array) -> Array:
        cumulative = probabilities.cumsum(axis=1)
        thresholds = self._rng.random((len(probabilities), 1)) * cumulative[:, -1:]
        return np.asarray(np.count_nonzero(thresholds >= cumulative[:, :-1], axis=1))

    def _store(self, name: str, start: int, values: Array) -> None:
        if not (abs(values) <= LARGEST_REAL).all():
            raise QueryError(f"the values of '{name}' grow beyond the limit of 1e150; draw fewer steps")
        self._values[name][start : start + len(values)] = values
