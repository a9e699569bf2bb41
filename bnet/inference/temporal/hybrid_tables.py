"""The tables of a template that have real parents, as autoregressive emissions do.

While those parents are observed, such a table is one more likelihood of the chain's state at each step. So that any
run of steps can be scored alone, `with_past` first gives each row its step and the earlier values that it needs.
"""

import math
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from typing import NamedTuple, cast

import numpy as np

from bnet.arrays import Array
from bnet.cpds.base import Replacements, RowCPD
from bnet.cpds.hybrid import HybridCPD, LinearGaussianCPD
from bnet.data.records import Records
from bnet.diagnostics import SourceError, error_text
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

    def log_likelihoods(self, records: Records) -> Array:
        """Return the log-probability of the variable given its parents, as (steps, states). A gap has 0."""
        logs = np.zeros((records.count, self._state_space.size))
        for position, steps in served_steps(self._state_space, self._name, records):
            with formula_errors():
                logs[steps] = self._logs(self.families[position], records, steps)
        if self._variable.is_discrete:
            # The chain has drawn the state uniformly.
            logs += math.log(len(self._variable.states))
        elif logs.max(initial=0) == np.inf:
            self._count_certain_values(logs, records)
        return logs

    def family_at(self, step: Records) -> StepFamily:
        """Return the family that serves the first of some steps."""
        return self.families[min(int(step.columns[STEP][0]), len(self.families) - 1)]

    def configurations(self, family: StepFamily) -> Array:
        """Return the configuration of a family's discrete parents in each state of the chain."""
        configurations = np.zeros(self._state_space.size, np.intp)
        for size, parent in zip(family.cpd.sizes, family.parents, strict=True):
            if size:
                configurations = configurations * size + self._state_space.states_of(*parent)
        return configurations

    def parent_values(self, family: StepFamily, records: Records, steps: Array, state: int) -> list[Array]:
        """Return the values of a family's parents at some steps, the discrete ones as in one state of the chain."""
        return [
            np.full(len(steps), self._state_space.states_of(*parent)[state])
            if size
            else records.columns[column_name(*parent)][steps, 0]
            for size, parent in zip(family.cpd.sizes, family.parents, strict=True)
        ]

    def cases(self, family: StepFamily, records: Records, steps: Array) -> Array:
        """Return the values of a family's real parents and then of its real child, with a row for each of the steps."""
        names = [*(column_name(*family.parents[axis]) for axis in family.cpd.continuous_axes), self._name]
        return np.hstack([records.columns[name][steps] for name in names])

    def _logs(self, family: StepFamily, records: Records, steps: Array) -> Array:
        cpd, configurations = family.cpd, self.configurations(family)
        own_states = self._state_space.hidden.get(self._name)
        if own_states is not None and isinstance(cpd, RowCPD):
            return np.asarray(cpd.cpt.rows.logs[cpd.row_of[configurations], own_states])
        if isinstance(cpd, RowCPD | LinearGaussianCPD):
            rows, places = np.unique(cpd.row_of[configurations], return_inverse=True)
            return cpd.rows.log_prob(self.cases(family, records, steps), rows).take(places, axis=1)

        logs, formulas = np.empty((len(steps), self._state_space.size)), cast(HybridCPD, cpd)
        for configuration in np.unique(configurations):
            states = np.flatnonzero(configurations == configuration)
            parents = self.parent_values(family, records, steps, states[0])
            if own_states is None:
                logs[:, states] = formulas.log_density(parents, records.columns[self._name][steps])[:, None]
            else:
                logs[:, states] = formulas.log_probabilities(parents, len(steps))[:, own_states[states]]
        return logs

    def _count_certain_values(self, logs: Array, records: Records) -> None:
        """Give the probability 1, in place, to the values that have no density since they have no variance."""
        is_certain = logs == np.inf
        is_mixed = is_certain.any(axis=1) & np.isfinite(logs).any(axis=1)
        if is_mixed.any():
            step = records.columns[STEP][is_mixed.argmax()]
            raise QueryError(
                f"at step {step:,}, '{self._name}' has a value that is certain in some states and has a density in "
                "others, which a scan cannot weigh; give every row a deviation above 0"
            )
        logs[is_certain] = 0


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


@contextmanager
def formula_errors() -> Iterator[None]:
    """Turn the fault of a formula, such as the root of a negative reading, into the public error."""
    try:
        yield
    except SourceError as error:
        raise QueryError(error_text(error.span, str(error))) from None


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
        with formula_errors():
            defined = cast(HybridCPD, cpd).linear([each[can_fill] for each in inputs], int(can_fill.sum()))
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
