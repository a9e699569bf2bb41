"""The chain of a template of slices: its state is all the variables that have children, with their recent past."""

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from bnet.arrays import Array, configuration_at
from bnet.errors import ModelError, TooLarge
from bnet.inference.temporal.state_space import EmissionModel, StateSpace, entry_offsets
from bnet.model.blocks import Parameters
from bnet.model.dag import Model
from bnet.model.densities import DensityCPD, GaussianMixture
from bnet.model.gates import DeterministicCPD
from bnet.model.noisy import NoisyMaxCPD
from bnet.model.tables import TabularCPD, UnknownCPD
from bnet.model.templates import Slices

MAX_TRANSITIONS = 20_000_000


class _Rule(NamedTuple):
    """A variable's table at some step. Each parent is a variable, and how many steps back."""

    table: TabularCPD | DensityCPD
    parents: list[tuple[str, int]]


def slice_state_space(template: Slices) -> StateSpace:
    return _Builder(template).state_space()


class _Builder:
    """A state is a number with a digit for each column. The first is a clock, for early steps' own tables."""

    def __init__(self, template: Slices) -> None:
        self.template, model = template, template.model
        own = dict.fromkeys(model.variables, 0)
        for name in model.families.keys() - own.keys():
            plate, step = model.locate(name)
            own[plate.name] = max(own[plate.name], (step or 0) + 1)
        self.rules = [_rules(model, step) for step in range(max(1, *own.values()) + 1)]
        self.hidden = [
            name for name in own if any(name in dict(rule.parents) for each in self.rules for rule in each.values())
        ]
        self.last_tick = max(0, *(steps - (name in self.hidden) for name, steps in own.items()))
        depths = dict.fromkeys(self.hidden, 0)
        for name, rule in (item for rules in self.rules for item in rules.items()):
            for parent, lag in rule.parents:
                depths[parent] = max(depths[parent], lag - (name in self.hidden))
        self.columns = [(name, age) for name, depth in depths.items() for age in range(depth + 1)]
        self.sizes = [self.last_tick + 1, *(len(model.variables[name].states) for name, _ in self.columns)]
        self._require_few(math.prod(self.sizes) // 2**30)
        self.blocks: list[Parameters] = [*{rules[name].table.rows: 0 for rules in self.rules for name in self.hidden}]

    def state_space(self) -> StateSpace:
        """Only states that can be reached are kept, and only moves that can be made."""
        found: list[tuple[Array, Array, Array]] = []
        known, frontier, paths = set[int](), np.array([-1]), 0
        while len(frontier):
            found.append(self._moves(frontier, min(len(found), self.last_tick + 1)))
            self._require_few(paths := paths + len(found[-1][0]))
            frontier = np.array([*set(np.unique(found[-1][1]).tolist()) - known], int)
            known.update(frontier.tolist())
        keys = np.array(sorted(known))
        sources, targets, entries = (np.concatenate(parts) for parts in zip(*found, strict=True))
        ticks, *digits = configuration_at(keys, self.sizes)
        values = dict(zip(self.columns, digits, strict=True))
        return StateSpace(
            self.template.variables,
            len(keys),
            False,
            np.where(sources < 0, len(keys), keys.searchsorted(sources)),
            keys.searchsorted(targets),
            self.blocks,
            np.arange(len(entries)).repeat(len(self.hidden)),
            entries.ravel(),
            {name: values[name, 0] for name in self.hidden},
            {name: self._emitter(name, ticks, values) for name in self.template.variables if name not in self.hidden},
        )

    def _moves(self, keys: Array, step: int) -> tuple[Array, Array, Array]:
        """The sources, the targets, and the entry that each move uses for each hidden variable."""
        digits = configuration_at(keys.clip(0), self.sizes)[1:]
        values = {(name, age + 1): each for (name, age), each in zip(self.columns, digits, strict=True)}
        rules, entries = self.rules[min(step, len(self.rules) - 1)], np.zeros((len(keys), 0), int)
        offsets = entry_offsets(self.blocks)
        for name, (table, parents) in rules.items():
            if name in self.hidden and isinstance(table, TabularCPD):
                self._require_few(len(keys) * table.size // 10)
                rows = table.rows_for([values[parent] for parent in parents], len(keys))
                kept, states = np.nonzero((table.rows.floats > 0)[rows])
                self._require_few(len(kept))
                values = {column: each[kept] for column, each in values.items()} | {(name, 0): states}
                used = offsets[table.rows] + rows[kept].astype(int) * table.size + states
                keys, entries = keys[kept], np.column_stack([entries[kept], used])
        targets = np.full(len(keys), min(step, self.last_tick))
        for column, size in zip(self.columns, self.sizes[1:], strict=True):
            targets = targets * size + values[column]
        return keys, targets, entries

    def _emitter(self, name: str, ticks: Array, values: Mapping[tuple[str, int], Array]) -> EmissionModel:
        firsts: dict[Parameters, int] = {}
        rows = np.zeros(len(ticks), int)
        for tick in range(self.last_tick + 1):
            (table, parents), at = self.rules[tick][name], np.flatnonzero(ticks == tick)
            first = firsts.setdefault(table.rows, sum(map(len, firsts)))
            rows[at] = first + table.rows_for([values[parent][at] for parent in parents], len(at))
        if len({isinstance(block, GaussianMixture) for block in firsts}) > 1:
            raise ModelError(f"'{name}' is a count at some steps and not at others")
        return EmissionModel(list(firsts), rows)

    def _require_few(self, count: int) -> None:
        if count > MAX_TRANSITIONS:
            raise TooLarge(
                f"the hidden variables of '{self.template.name}' have over {MAX_TRANSITIONS:,} joint transitions; "
                "ask about its steps with P(...), which can also sample"
            )


def _rules(model: Model, step: int) -> dict[str, _Rule]:
    """Parents first."""
    members, rules = {plate.member(step): name for name, plate in model.variables.items()}, {}
    for member, family in model.ancestry(members).items():
        table = family.distribution
        if member not in members:
            continue
        if isinstance(table, UnknownCPD):
            family.learned(members[member])
        if isinstance(table, NoisyMaxCPD | DeterministicCPD):
            if table.entries > MAX_TRANSITIONS:
                raise TooLarge(f"the table of '{members[member]}' has over {MAX_TRANSITIONS:,} entries")
            table = table.table
        assert isinstance(table, TabularCPD | DensityCPD)
        parents = [(plate.name, step - (at or 0)) for plate, at in map(model.locate, family.parents)]
        rules[members[member]] = _Rule(table, parents)
    return rules
