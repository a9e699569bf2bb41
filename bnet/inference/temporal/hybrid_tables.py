"""The tables of a template that have real parents, as autoregressive emissions do.

While those parents are observed, such a table is one more likelihood of the chain's state at each step. So that any
run of steps can be scored alone, `with_past` first gives each row its step and the earlier values that it needs.
"""

import math
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from bnet.arrays import Array
from bnet.cpds.base import ParentValues, Replacements
from bnet.cpds.hybrid import HybridCPD, LinearGaussianCPD
from bnet.cpds.parameters import Parameters
from bnet.cpds.statistics import equal_groups
from bnet.data.records import Records
from bnet.diagnostics import as_query_errors
from bnet.errors import QueryError
from bnet.inference.temporal.state_space import StateSpace, StepFamily

# The column that numbers the steps. No variable's name has a line break.
STEP = "\nstep"


class Past(NamedTuple):
    """The number of steps so far, and the last values of each real parent, oldest first, with NaN for a gap."""

    steps: int = 0
    values: Mapping[str, Array] = {}


def column_name(name: str, lag: int) -> str:
    """Return the name of the column that has a variable's values of so many steps before."""
    return f"{name}\n{lag}" if lag else name


def with_past(state_space: StateSpace, records: Records, past: Past | None = None) -> tuple[Records, Past]:
    """Return the steps that follow a past with the columns that hybrid tables need, and the past after those steps.

    A `let` over real variables is worked out. A gap that would make a real variable hidden raises `QueryError`.
    """
    past = past or Past()
    if not state_space.hybrid or STEP in records.columns:
        return records, past
    count = records.count
    columns = {**records.columns, STEP: past.steps + np.arange(count)}
    extended, last_values = replace(records, columns=columns), {}
    for name, longest in state_space.real_parents.items():
        earlier = past.values.get(name, np.full(longest, np.nan))
        values = columns[name][:, 0] if name in columns else np.full(count, np.nan)
        if name in state_space.derived:
            values = _with_definition(state_space, name, extended, np.append(earlier[-1:], values))
        series = np.concatenate([earlier, values])
        for lag in range(longest + 1):
            columns[column_name(name, lag)] = series[longest - lag : longest - lag + count, None]
        last_values[name] = series[count:].copy()
    _require_observed_parents(state_space, extended)
    return extended, Past(past.steps + count, last_values)


class HybridTables:
    """The tables of one variable, of which some are hybrid, as functions of the chain's state."""

    def __init__(self, state_space: StateSpace, name: str, new: Replacements) -> None:
        self._state_space, self._name = state_space, name
        self._variable = state_space.variables[name]
        self.families = [family._replace(cpd=family.cpd.with_parameters(new)) for family in state_space.hybrid[name]]

    def log_likelihoods(self, records: Records) -> tuple[Array, Array]:
        """Return `HybridCPD.log_likelihood` for the variable: logs and atoms, each as (steps, states). A gap has 0."""
        shape = records.count, self._state_space.size
        logs, atoms = np.zeros(shape), np.zeros(shape, np.int32)
        for position, steps in served_steps(self._state_space, self._name, records):
            with as_query_errors():
                if self._variable.is_discrete:
                    logs[steps] = self._of_states(self.families[position], records, steps)
                else:
                    logs[steps], atoms[steps] = self._of_readings(self.families[position], records, steps)
        return logs, atoms

    def family_at(self, step: Records) -> StepFamily:
        """Return the family that serves the first of some steps."""
        return self.families[min(int(step.columns[STEP][0]), len(self.families) - 1)]

    def rows(self, family: StepFamily) -> Array:
        """Return the row that serves each state of the chain, for a family that is not hybrid."""
        states = [self._state_space.states_of(*parent) for parent in family.parents]
        return family.cpd.table.rows_for(states, self._state_space.size)

    def by_configuration(
        self, family: StepFamily, records: Records, steps: Array
    ) -> Iterator[tuple[Array, ParentValues]]:
        """Yield the states of the chain that agree on a hybrid family's parents, with those parents at some steps."""
        for states in equal_groups(self._configurations(family)):
            parents = [
                np.full(len(steps), self._state_space.states_of(*parent)[states[0]])
                if size
                else records.columns[column_name(*parent)][steps, 0]
                for size, parent in zip(family.cpd.sizes, family.parents, strict=True)
            ]
            yield states, parents

    def _configurations(self, family: StepFamily) -> Array:
        """Return the configuration of a hybrid family's discrete parents in each state of the chain."""
        pairs = zip(family.cpd.sizes, family.parents, strict=True)
        states = [self._state_space.states_of(*parent) if size else None for size, parent in pairs]
        return family.cpd.configurations_of(states, self._state_space.size)

    def _of_states(self, family: StepFamily, records: Records, steps: Array) -> Array:
        """Return the log-probabilities of a discrete variable, over those with which the chain has drawn it."""
        cpd, own_states = family.cpd, self._state_space.hidden[self._name]
        logs = np.empty((len(steps), self._state_space.size))
        if isinstance(cpd, HybridCPD):
            for states, parents in self.by_configuration(family, records, steps):
                logs[:, states] = cpd.log_probabilities(parents, len(steps))[:, own_states[states]]
        else:
            logs[:] = cpd.cpt.rows.logs[self.rows(family), own_states]
        return logs + math.log(len(self._variable.states))

    def _of_readings(self, family: StepFamily, records: Records, steps: Array) -> tuple[Array, Array | int]:
        cpd, values = family.cpd, records.columns[self._name][steps]
        if not isinstance(cpd, HybridCPD):
            return _log_densities(cpd.table.rows, values, self.rows(family)), 0
        if isinstance(cpd, LinearGaussianCPD) and cpd.rows.deviations.all():
            # With no atoms, a row can take all the steps at once.
            parents = [records.columns[column_name(*family.parents[axis])][steps] for axis in cpd.continuous_axes]
            return _log_densities(cpd.rows, np.hstack([*parents, values]), cpd.row_of[self._configurations(family)]), 0
        shape = self._state_space.size, len(steps)
        logs, atoms = np.empty(shape), np.empty(shape, int)
        for states, parent_values in self.by_configuration(family, records, steps):
            logs[states], atoms[states] = cpd.log_likelihood(parent_values, values)
        return logs.T, atoms.T


def served_steps(state_space: StateSpace, name: str, records: Records) -> Iterator[tuple[int, Array]]:
    """Yield the position of each of a variable's families that has steps to score, with the rows of those steps."""
    last = len(state_space.hybrid[name]) - 1
    rows = np.arange(records.count) if name in state_space.hidden else np.flatnonzero(records.present(name))
    steps = records.columns[STEP][rows]
    is_early = steps < last
    for step in np.unique(steps[is_early]).tolist():
        yield step, rows[steps == step]
    if not is_early.all():
        yield last, rows[~is_early]


def _log_densities(parameters: Parameters, cases: Array, rows: Array) -> Array:
    """Return the log-density of each case under each of some rows, which may repeat."""
    distinct_rows, places = np.unique(rows, return_inverse=True)
    return parameters.log_prob(cases, distinct_rows).take(places, axis=1)


def _with_definition(state_space: StateSpace, name: str, records: Records, series: Array) -> Array:
    """Return a variable's values with the gaps that its `let` can fill. `series` may begin with the step before."""
    families, values = state_space.hybrid[name], series[len(series) - records.count :].copy()
    cpd, parents = families[-1]
    if parents == [(name, 1)]:
        # It is outside the template, and so keeps its last value.
        latest = np.maximum.accumulate(np.where(np.isnan(series), 0, np.arange(len(series))))
        return series[latest][len(series) - records.count :]
    inputs = [records.columns[column_name(*parent)][:, 0] for parent in parents]
    first_step = next(step for step, family in enumerate(families) if family.cpd is cpd)
    can_fill = np.isnan(values) & ~np.isnan(inputs).any(axis=0) & (records.columns[STEP] >= first_step)
    if can_fill.any():
        with as_query_errors():
            defined = cpd.linear([each[can_fill] for each in inputs], int(can_fill.sum()))
        values[can_fill] = defined.intercepts[:, 0, 0]
    return values


def _require_observed_parents(state_space: StateSpace, records: Records) -> None:
    """Refuse the first gap on which something depends that is observed or discrete. Any other gap is summed out."""
    gaps = []
    for child, families in state_space.hybrid.items():
        for position, rows in served_steps(state_space, child, records):
            cpd, parents = families[position]
            for parent, lag in (parents[axis] for axis in cpd.continuous_axes):
                is_gap = np.isnan(records.columns[column_name(parent, lag)][rows, 0])
                if is_gap.any():
                    step = int(records.columns[STEP][rows[is_gap.argmax()]])
                    gaps.append((step, child, parent, step - lag))
    if not gaps:
        return
    step, child, parent, parent_step = min(gaps)
    if child in state_space.hidden:
        reason = "no scan is exact for a discrete variable with a hidden real parent"
    else:
        reason = "a hidden real variable with hidden states makes a switching Kalman filter, for which no scan is exact"
    gap = f"'{parent}' has no value at step {parent_step:,}, and '{child}' at step {step:,} depends on it"
    advice = "Give that value, stop before that step, or ask about the steps with P(...), which can also sample"
    raise QueryError(f"{gap}; {reason}. {advice}")
