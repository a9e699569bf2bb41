"""From a dynamic Bayesian network to a chain, whose state is all the hidden variables with their recent past."""

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from bnet.arrays import Array, configuration_at
from bnet.cpds.base import CPD, RowCPD, TabularCPD
from bnet.cpds.parameters import Parameters
from bnet.cpds.sparse import SparseTransitionCPD, TiedEmissionCPD
from bnet.errors import ModelError, TooLarge
from bnet.inference.temporal.state_space import (
    EmissionModel,
    Lagged,
    StateSpace,
    StepFamily,
    entry_offsets,
    sparse_state_space,
)
from bnet.model.dag import Template, not_learned
from bnet.model.state_diagrams import STATE, SYMBOL

MAX_TRANSITIONS = 20_000_000


class _Transitions(NamedTuple):
    """Some paths by the codes of their states, with the entry that each uses for each hidden variable."""

    sources: Array
    targets: Array
    entries: Array


def state_space_of(template: Template) -> StateSpace:
    """Return the chain of a template: straight from its CPDs if they are sparse, and else by `joint_state_space`."""
    cpds = {name: family.distribution for name, family in template.model.families.items()}
    transitions, emissions = cpds.get(STATE), cpds.get(SYMBOL)
    if isinstance(transitions, SparseTransitionCPD) and isinstance(emissions, TiedEmissionCPD):
        return sparse_state_space(template.variables, transitions, emissions)
    return joint_state_space(template)


def joint_state_space(template: Template, max_transitions: int = MAX_TRANSITIONS) -> StateSpace:
    """Return the chain over the joint states of the hidden variables. It has only the states that can be reached."""
    return _JointStates(template, max_transitions).state_space()


def families_at(template: Template, step: int) -> dict[str, StepFamily]:
    """Return the family of each variable at one step, parents first."""
    model = template.model
    plate_of = {plate.member(step): name for name, plate in model.variables.items()}
    families = {}
    for member, family in model.ancestry(plate_of).items():
        if member in plate_of:
            located = map(model.locate, family.parents)
            parents = [(plate.name, step - (parent_step or 0)) for plate, parent_step in located]
            families[plate_of[member]] = StepFamily(family.distribution, parents)
    return families


class _JointStates:
    """A joint state is coded as a number, with one digit for each hidden variable at each lag that matters.

    Its first digit is a clock, which counts the early steps that have tables of their own, and then stops.
    """

    def __init__(self, template: Template, max_transitions: int) -> None:
        self._template, self._max_transitions = template, max_transitions
        self._tabulated: dict[Parameters, CPD] = {}
        model = template.model
        early_steps = dict.fromkeys(model.variables, 0)
        for name in model.families.keys() - model.variables.keys():
            plate, step = model.locate(name)
            early_steps[plate.name] = max(early_steps[plate.name], (step or 0) + 1)
        # The last of these serve all later steps too.
        self._families = [self._families_at(step) for step in range(max(1, *early_steps.values()) + 1)]
        self._hybrid = {
            name: [families[name] for families in self._families]
            for name in self._families[-1]
            if any(families[name].cpd.is_hybrid for families in self._families)
        }
        # Whatever is discrete and has children is part of the state, even if the sequence happens to observe it.
        self._hidden = [
            name
            for name, plate in model.variables.items()
            if plate.is_discrete and (model.graph.out_degree(name) > 0 or name in self._hybrid)
        ]
        self._uniform = {
            name: StepFamily(TabularCPD.uniform(len(model.variables[name].states)), [])
            for name in self._hidden
            if name in self._hybrid
        }
        # Hybrid tables are chosen by the step itself, and need no clock.
        ticks = [self._in_state(name, steps) for name, steps in early_steps.items() if name not in self._hybrid]
        self._last_tick = max([0, *ticks])
        self._digits = self._lagged_variables()
        self._sizes = [self._last_tick + 1, *(len(model.variables[name].states) for name, _ in self._digits)]
        # The codes must fit in 64 bits.
        self._require_few(math.prod(self._sizes) // 2**30)
        hidden_rows = (self._drawn(name, families).cpd.cpt.rows for families in self._families for name in self._hidden)
        self._parameters = list(dict.fromkeys(hidden_rows))

    def state_space(self) -> StateSpace:
        """Find the reachable states and their transitions, by a breadth-first search from the start."""
        found: list[_Transitions] = []
        reached: set[int] = set()
        frontier, path_count = np.array([-1]), 0
        while len(frontier):
            transitions = self._transitions_from(frontier, step=min(len(found), self._last_tick + 1))
            found.append(transitions)
            path_count += len(transitions.sources)
            self._require_few(path_count)
            new_codes = set(np.unique(transitions.targets).tolist()) - reached
            reached |= new_codes
            frontier = np.array(list(new_codes), int)

        codes = np.array(sorted(reached))
        sources, targets, entries = (np.concatenate(parts) for parts in zip(*found, strict=True))
        ticks, *digits = configuration_at(codes, self._sizes)
        states = dict(zip(self._digits, digits, strict=True))
        emitted = [name for name in self._template.variables if name not in self._hidden and name not in self._hybrid]
        return StateSpace(
            self._template.variables,
            size=len(codes),
            has_end=False,
            sources=np.where(sources < 0, len(codes), codes.searchsorted(sources)),
            targets=codes.searchsorted(targets),
            transition_parameters=self._parameters,
            path_of_use=np.arange(len(entries)).repeat(len(self._hidden)),
            entry_of_use=entries.ravel(),
            hidden={name: states[name, 0] for name in self._hidden},
            emission_models={name: self._emission_model(name, ticks, states) for name in emitted},
            tabulated=self._tabulated,
            earlier={(name, lag): digit for (name, lag), digit in states.items() if lag},
            early_steps={int(state): int(ticks[state]) for state in np.flatnonzero(ticks < self._last_tick)},
            hybrid=self._hybrid,
            real_order=[name for name in self._families[-1] if not self._template.variables[name].is_discrete],
        )

    def _drawn(self, name: str, families: Mapping[str, StepFamily]) -> StepFamily:
        """Return the family from which the transitions draw a hidden variable."""
        return self._uniform.get(name) or families[name]

    def _in_state(self, child: str, steps_back: int) -> int:
        """Return how far back a state must reach to serve a child that looks so far back.

        A hidden child is drawn from the state of the step before, and so needs one step less than an emitted one.
        """
        return steps_back - 1 if child in self._hidden and child not in self._hybrid else steps_back

    def _lagged_variables(self) -> list[Lagged]:
        """Return each hidden variable at each lag that a state holds."""
        longest = dict.fromkeys(self._hidden, 0)
        for families in self._families:
            for child, family in families.items():
                for parent, lag in family.parents:
                    if parent in longest:
                        longest[parent] = max(longest[parent], self._in_state(child, lag))
        return [(name, lag) for name, last in longest.items() for lag in range(last + 1)]

    def _transitions_from(self, codes: Array, step: int) -> _Transitions:
        """Extend the states with these codes by each possible state of each hidden variable in turn."""
        _, *digits = configuration_at(codes.clip(0), self._sizes)
        states = {(name, lag + 1): digit for (name, lag), digit in zip(self._digits, digits, strict=True)}
        entries, offsets = np.zeros((len(codes), 0), int), entry_offsets(self._parameters)
        families = self._families[min(step, len(self._families) - 1)]
        for name in filter(self._hidden.__contains__, families):
            cpd, parents = self._drawn(name, families)
            cpt = cpd.cpt
            self._require_few(len(codes) * cpt.size // 10)
            rows = cpt.rows_for([states[parent] for parent in parents], len(codes))
            extended, new_states = np.nonzero(np.isfinite(cpt.rows.logs)[rows])
            self._require_few(len(extended))
            states = {digit: values[extended] for digit, values in states.items()}
            states[name, 0] = new_states
            used = offsets[cpt.rows] + rows[extended].astype(int) * cpt.size + new_states
            codes, entries = codes[extended], np.column_stack([entries[extended], used])
        targets = np.full(len(codes), min(step, self._last_tick))
        for digit, size in zip(self._digits, self._sizes[1:], strict=True):
            targets = targets * size + states[digit]
        return _Transitions(codes, targets, entries)

    def _emission_model(self, name: str, ticks: Array, states: Mapping[Lagged, Array]) -> EmissionModel:
        first_rows: dict[Parameters, int] = {}
        rows = np.zeros(len(ticks), int)
        for tick in range(self._last_tick + 1):
            cpd, parents = self._families[tick][name]
            table = cpd.table
            if table.rows not in first_rows:
                first_rows[table.rows] = sum(map(len, first_rows))
            chosen = np.flatnonzero(ticks == tick)
            parent_states = [states[parent][chosen] for parent in parents]
            rows[chosen] = first_rows[table.rows] + table.rows_for(parent_states, len(chosen))
        if len({parameters.family_name for parameters in first_rows}) > 1:
            raise ModelError(f"'{name}' has one kind of distribution at some steps, and another at others")
        return EmissionModel(list(first_rows), rows)

    def _families_at(self, step: int) -> dict[str, StepFamily]:
        """Return the families of one step, with full tables unless they are hybrid."""
        families = families_at(self._template, step)
        return {name: StepFamily(self._table(name, cpd), parents) for name, (cpd, parents) in families.items()}

    def _table(self, name: str, cpd: CPD) -> CPD:
        """Return a CPD as a full table, unless it is hybrid."""
        if cpd.is_unlearned and not cpd.parameters:
            raise not_learned(name)
        if isinstance(cpd, RowCPD) or cpd.is_hybrid:
            return cpd
        if cpd.configurations * len(self._template.variables[name].states) > self._max_transitions:
            raise TooLarge(f"the table of '{name}' has over {self._max_transitions:,} entries")
        self._tabulated[cpd.table.rows] = cpd
        return cpd.table

    def _require_few(self, count: int) -> None:
        if count > self._max_transitions:
            raise TooLarge(
                f"the hidden variables of '{self._template.name}' have over {self._max_transitions:,} joint "
                "transitions; ask about its steps with P(...), which can also sample"
            )
