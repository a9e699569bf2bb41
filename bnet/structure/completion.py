"""The E-step of structural EM: Gibbs sampling of the gaps of all rows side by side.

Exact expected counts would take an inference for every family that the search looks at. Counts in sampled completions
estimate them all at once, in time that does not depend on the treewidth.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import networkx as nx
import numpy as np

from bnet.arrays import Array
from bnet.kernels.families import END
from bnet.structure import draws
from bnet.structure.cases import Batch
from bnet.structure.tables import Tables

MAX_COPIES = 64


class Completion(NamedTuple):
    """Rows with a value in every cell, and which of the cells were `gaps`, as (variables, rows)."""

    batch: Batch
    gaps: Array


def first_completions(copies: int, batches: Sequence[Batch]) -> list[Completion]:
    """Return so many copies of each row, with the first state or the mean in each gap."""
    completions = []
    for batch in batches:
        rows = np.arange(len(batch) * copies) // copies
        numbers = batch.numbers[rows] * MAX_COPIES + np.arange(len(rows)) % copies
        for part in replace(batch.take(rows), numbers=numbers).split():
            filled = replace(part, codes=part.codes.clip(0), reals=np.nan_to_num(part.reals))
            completions.append(Completion(filled, part.gaps))
    return completions


class Sampler:
    """A network in the form in which it is sampled. The continuous variables are standardised."""

    def __init__(self, tables: Tables, ess: float) -> None:
        self._sizes: list[int] = tables.sizes.tolist()
        self._parents, self._layout = tables.parents, tables.layout
        graph = nx.from_numpy_array(tables.are_parents.T, create_using=nx.DiGraph)
        self._order: list[int] = list(nx.topological_sort(graph))
        self._children: list[list[int]] = [list(graph.successors(variable)) for variable in range(len(graph))]
        self._tables, self._ess = tables, ess

    @cached_property
    def _rows(self) -> list[Array]:
        """For each variable and configuration, the log-probability of each state or else the regression."""
        rows = []
        for variable in range(len(self._parents)):
            if variable < len(self._sizes):
                counts = self._tables.counts(variable, self._ess)
                rows.append(np.log(counts / counts.sum(axis=1, keepdims=True)))
            else:
                rows.append(self._tables.regressions(variable))
        return rows

    def sweep(self, keys: Sequence[int], completions: Sequence[Completion]) -> list[Completion]:
        """Return the completions with each gap drawn again given the rest of its row. Each variable has a key."""
        return [self._sweep(keys, completion) for completion in completions]

    def _sweep(self, keys: Sequence[int], completion: Completion) -> Completion:
        old, gaps = completion
        batch = replace(old, codes=old.codes.copy(), reals=old.reals.copy())
        columns = [*batch.codes, *batch.reals.T[1:]]
        is_barren = self._barren(gaps)
        for variable in self._order:
            rows = np.flatnonzero(gaps[variable])
            if len(rows) == 0:
                continue
            children = self._children[variable]
            blanket = {parent for member in [variable, *children] for parent in self._parents[member]}
            values = {member: columns[member][rows] for member in [*blanket, *children]}
            is_informative = {child: ~is_barren[child, rows] for child in children}
            draw = self._draw_states if variable < len(self._sizes) else self._draw_numbers
            columns[variable][rows] = draw(variable, values, is_informative, keys[variable], batch.numbers[rows])
        return Completion(batch, gaps)

    def statistics(self, completions: Sequence[Completion]) -> Array:
        """Return the statistics of the families, laid out like those of the network, without the barren gaps."""
        total = np.zeros(self._layout[-1, END])
        for batch, gaps in completions:
            columns = dict(enumerate([*batch.codes, *batch.reals.T[1:]]))
            for variable, is_barren in enumerate(self._barren(gaps)):
                start, end, rows, _ = self._layout[variable]
                self._add_statistics(variable, columns, ~is_barren, total[start:end].reshape(rows, -1))
        return total

    def _add_statistics(self, variable: int, columns: Mapping[int, Array], is_counted: Array, total: Array) -> None:
        values = {member: columns[member][is_counted] for member in [*self._parents[variable], variable]}
        configurations = np.broadcast_to(self._configurations(variable, values), len(values[variable]))
        if variable < len(self._sizes):
            total[:, 0] += np.bincount(configurations * self._sizes[variable] + values[variable], minlength=len(total))
            return
        terms = [
            np.ones(len(configurations)),
            *(values[each] for each in [*self._continuous_parents(variable), variable]),
        ]
        products = (first * second for at, first in enumerate(terms) for second in terms[: at + 1])
        for position, product in enumerate(products):
            total[:, position] += np.bincount(configurations, product, len(total))

    def _barren(self, gaps: Array) -> Array:
        """Mark the gaps with nothing observed below them. They would only slow the chain and EM down."""
        is_barren = gaps.copy()
        for variable in reversed(self._order):
            is_barren[variable] &= is_barren[self._children[variable]].all(axis=0)
        return is_barren

    def _draw_states(
        self, variable: int, values: dict[int, Array], is_informative: Mapping[int, Array], key: int, numbers: Array
    ) -> Array:
        # With the states on an axis of their own, each array below is (states, rows).
        values[variable] = np.arange(self._sizes[variable])[:, None]
        logs = np.zeros((self._sizes[variable], len(numbers))) + self._log_density(variable, values)
        for child, matters in is_informative.items():
            logs += np.where(matters, self._log_density(child, values), 0)
        cumulative = np.exp(logs - logs.max(axis=0)).cumsum(axis=0)
        return np.asarray((cumulative < draws.uniforms(key, numbers) * cumulative[-1]).sum(axis=0))

    def _draw_numbers(
        self, variable: int, values: dict[int, Array], is_informative: Mapping[int, Array], key: int, numbers: Array
    ) -> Array:
        means, variances = self._normal(variable, values)
        precision, information = 1 / variances, means / variances
        values[variable] = np.zeros(len(numbers))
        for child, matters in is_informative.items():
            other_terms, variances = self._normal(child, values)
            term = 1 + self._continuous_parents(child).index(variable)
            slopes = np.where(matters, self._rows[child][self._configurations(child, values), term], 0)
            precision = precision + slopes**2 / variances
            information = information + slopes * (values[child] - other_terms) / variances
        return np.asarray(information / precision + draws.normals(key, numbers) / np.sqrt(precision))

    def _log_density(self, variable: int, values: Mapping[int, Array]) -> Array:
        """Return the log-likelihood of a variable's values given its parents', up to a constant."""
        if variable < len(self._sizes):
            return np.asarray(self._rows[variable][self._configurations(variable, values), values[variable]])
        means, variances = self._normal(variable, values)
        return np.asarray(-(np.log(variances) + (values[variable] - means) ** 2 / variances) / 2)

    def _normal(self, variable: int, values: Mapping[int, Array]) -> tuple[Array, Array]:
        """Return the means and the variances of a continuous variable given its parents."""
        regressions = self._rows[variable][self._configurations(variable, values)]
        means = regressions[..., 0]
        for term, parent in enumerate(self._continuous_parents(variable), 1):
            means = means + regressions[..., term] * values[parent]
        return means, regressions[..., -1]

    def _continuous_parents(self, variable: int) -> list[int]:
        return [parent for parent in self._parents[variable] if parent >= len(self._sizes)]

    def _configurations(self, variable: int, values: Mapping[int, Array]) -> Array:
        configurations = np.zeros(1, np.intp)
        for parent in self._parents[variable]:
            if parent < len(self._sizes):
                configurations = configurations * self._sizes[parent] + values[parent]
        return configurations
