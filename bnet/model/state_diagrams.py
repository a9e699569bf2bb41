"""State diagrams: templates with the variables `State` and `Symbol`, whose states may be diagrams themselves."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from fractions import Fraction
from functools import cached_property
from graphlib import CycleError, TopologicalSorter
from typing import NamedTuple

import numpy as np

from bnet.arrays import Array
from bnet.errors import ModelError, TooLarge
from bnet.model.blocks import Parameters, stacked
from bnet.model.dag import Family, Model
from bnet.model.densities import DensityCPD, Reading
from bnet.model.tables import CategoricalRows, Origin, TabularCPD
from bnet.model.validation import MAX_TABLE_ENTRIES
from bnet.variables import STEPS, Variable

STATE, SYMBOL = "State", "Symbol"
# As a source, None is `start`; as a target, it is `end`.
DiagramState = str | None
MAX_STATES, MAX_PATHS = 1_000_000, 5_000_000


class Choice(NamedTuple):
    """A block of one row. It is over these outcomes or, if there are none, a density."""

    block: Parameters
    outcomes: tuple[DiagramState, ...] = ()


# An entry of a block of one row.
Use = tuple[Parameters, int]
# From one emitting state to the next, with -1 for the start and the end, by way of these entries.
Path = tuple[int, int, tuple[Use, ...]]


class Flat(NamedTuple):
    names: list[str]
    emissions: list[Choice]
    paths: list[Path]


@dataclass(frozen=True, eq=False)
class StateDiagram:
    """Each state has `transitions`, and either `emissions` or is one of the `parts`. `symbol` is what they emit."""

    name: str
    symbol: Variable
    transitions: Mapping[DiagramState, Choice]
    emissions: Mapping[str, Choice]
    parts: Mapping[str, "StateDiagram"] = field(default_factory=dict)

    @cached_property
    def has_end(self) -> bool:
        return any(None in choice.outcomes for choice in self.transitions.values())

    @cached_property
    def size(self) -> int:
        return len(self.emissions) + sum(part.size for part in self.parts.values())

    @cached_property
    def family_tree(self) -> list["StateDiagram"]:
        """Each diagram that this one uses, after those that it uses in turn, and last this one."""
        return [*dict.fromkeys(each for part in self.parts.values() for each in part.family_tree), self]

    @cached_property
    def variables(self) -> dict[str, Variable]:
        return {STATE: Variable(STATE, tuple(self.flat.names)), SYMBOL: self.symbol}

    @cached_property
    def unlearned(self) -> list[str]:
        return list(
            {name: 0 for each in self.family_tree for name, choice in each.choices() if choice.block.origin.unknown}
        )

    def choices(self) -> Iterator[tuple[str, Choice]]:
        """Its own, each with the variable that it is for."""
        yield from ((STATE, choice) for choice in self.transitions.values())
        yield from ((SYMBOL, choice) for choice in self.emissions.values())

    def with_parameters(
        self, new: Mapping[Parameters, Parameters], done: dict["StateDiagram", "StateDiagram"] | None = None
    ) -> "StateDiagram":
        """Through `done`, diagrams that shared a part go on sharing it."""
        done = {} if done is None else done
        for old in self.family_tree:
            if old not in done:
                done[old] = replace(
                    old,
                    transitions={
                        state: Choice(new.get(block, block), to) for state, (block, to) in old.transitions.items()
                    },
                    emissions={
                        state: Choice(new.get(block, block), what) for state, (block, what) in old.emissions.items()
                    },
                    parts={state: done[part] for state, part in old.parts.items()},
                )
        return done[self]

    @cached_property
    def flat(self) -> Flat:
        """Without parts or silent states."""
        if self.size > MAX_STATES:
            raise ModelError(f"'{self.name}' has over {MAX_STATES:,} states")
        flat = Flat([], [], [])
        arrivals: dict[DiagramState, list[tuple[int, tuple[Use, ...]]]] = {None: [(-1, ())]}
        departures: dict[DiagramState, list[tuple[int, tuple[Use, ...]]]] = {None: [(-1, ())]}
        skips: dict[DiagramState, list[tuple[Use, ...]]] = {}
        for state in filter(None, self.transitions):
            first, is_part = len(flat.names), state in self.parts
            inner = self.parts[state].flat if is_part else Flat([], [self.emissions[state]], [(-1, 0, ()), (0, -1, ())])
            flat.names.extend([f"{state}.{name}" for name in inner.names] if is_part else [state])
            flat.emissions.extend(inner.emissions)
            flat.paths.extend((first + a, first + b, uses) for a, b, uses in inner.paths if min(a, b) >= 0)
            arrivals[state] = [(first + b, uses) for a, b, uses in inner.paths if a < 0 <= b]
            departures[state] = [(first + a, uses) for a, b, uses in inner.paths if b < 0 <= a]
            if passing := [uses for a, b, uses in inner.paths if max(a, b) < 0]:
                skips[state] = passing
            self._require_few(len(flat.paths))

        def onward(state: DiagramState, before: Sequence[tuple[int, tuple[Use, ...]]]) -> list[Path]:
            block, targets = self.transitions[state]
            self._require_few(len(flat.paths) + len(before) * sum(len(arrivals[target]) for target in targets))
            return [
                (source, reached, (*leaving, (block, entry), *entering))
                for source, leaving in before
                for entry, target in enumerate(targets)
                for reached, entering in arrivals[target]
            ]

        try:
            order = list(
                TopologicalSorter(
                    {each: skips.keys() & self.transitions[each].outcomes for each in skips}
                ).static_order()
            )
        except CycleError as error:
            raise ModelError(f"'{self.name}' can go round without emitting: " + " -> ".join(error.args[1])) from None
        for skipped in order:
            arrivals[skipped] += [path[1:] for path in onward(skipped, [(-1, uses) for uses in skips[skipped]])]
        for source in self.transitions:
            flat.paths.extend(onward(source, departures[source]))
        return flat

    @cached_property
    def plates(self) -> dict[str, Variable]:
        """Over time, a sequence that has ended stays in one more state, and emits one more symbol."""
        plates = {}
        for name, variable in self.variables.items():
            ending = ["(end)" if "end" in variable.positions else "end"] * (self.has_end and bool(variable.states))
            plates[name] = replace(variable, states=(*variable.states, *ending), index=STEPS)
        return plates

    @cached_property
    def model(self) -> Model:
        """The same as full tables, in exact fractions."""
        states, symbols = (len(plate.states) for plate in self.plates.values())
        if states * (states + symbols) > MAX_TABLE_ENTRIES // 10:
            raise TooLarge(f"'{self.name}' has too many states to be unrolled; filter, smooth or decode it instead")
        transitions, origin = np.zeros((states + 1, states), object), Origin(unknown=[0] * bool(self.unlearned))
        transitions[states - 1, -1] = int(self.has_end)
        for source, target, uses in self.flat.paths:
            transitions[source, target] += math.prod(_fractions(block)[entry] for block, entry in uses)
        transitions, cases = transitions * Fraction(1), np.arange(states)
        emitted: TabularCPD | DensityCPD
        if symbols:
            rows = np.full((states, symbols), Fraction(0))
            rows[-1, -1] = Fraction(self.has_end)
            for row, (block, outcomes) in zip(rows, self.flat.emissions, strict=False):
                row[[self.symbol.positions[outcome or ""] for outcome in outcomes]] = _fractions(block)
            emitted = TabularCPD((states,), cases, CategoricalRows(rows, origin))
        else:
            block = replace(stacked([choice.block for choice in self.flat.emissions]), origin=origin)
            assert not isinstance(block, CategoricalRows)
            emitted = (_SilentAtTheEnd if self.has_end else DensityCPD)((states,), cases % len(block), block)
        families = {
            f"{STATE}[0]": Family((), TabularCPD((), cases[:1], CategoricalRows(transitions[-1:], origin))),
            STATE: Family((STATE,), TabularCPD((states,), cases, CategoricalRows(transitions[:-1], origin)), lags=(1,)),
            SYMBOL: Family((STATE,), emitted, lags=(0,)),
        }
        return Model(self.name, self.plates, families, {})

    def _require_few(self, paths: int) -> None:
        if paths > MAX_PATHS:
            raise ModelError(f"'{self.name}' has over {MAX_PATHS:,} transitions")


class _SilentAtTheEnd(DensityCPD):
    """No reading can come from the last state."""

    def log_densities(self, reading: Reading) -> Array:
        return np.append(super().log_densities(reading)[:-1], -np.inf)

    def log_density(self, parent_states: Sequence[int], reading: Reading) -> float:
        return float(self.log_densities(reading)[parent_states[0]])


def _fractions(block: Parameters) -> Array:
    assert isinstance(block, CategoricalRows)
    return np.asarray(block.fractions[0])
