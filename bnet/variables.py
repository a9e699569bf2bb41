"""Variables, and the index sets that turn one into a plate."""

import math
from bisect import bisect_right
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

from bnet.errors import QueryError, did_you_mean
from bnet.notation import decimal_text, listing

BOOLEAN = ("true", "false")


@dataclass(frozen=True)
class Index:
    """The labels of a plate's members: names, or else the numbers from 0."""

    size: int
    names: tuple[str, ...] = ()

    def label(self, position: int) -> str:
        return self.names[position] if self.names else str(position)

    def position(self, label: str) -> int | None:
        if self.names:
            return self._positions.get(label)
        is_number = label.isdecimal() and len(label) < 10 and str(int(label)) == label
        return int(label) if is_number and int(label) < self.size else None

    @cached_property
    def _positions(self) -> dict[str, int]:
        return {name: position for position, name in enumerate(self.names)}


# The steps that a question can name. No plate can be so long, so this is never taken for one's index.
STEPS = Index(1_000_001)


@dataclass(frozen=True)
class About:
    """What people and editors keep beside a variable or a network. No answer depends on it."""

    label: str = ""
    comment: str = ""
    position: tuple[float, float] | None = None


@dataclass(frozen=True)
class Variable:
    """A declared variable. It is continuous if it has no states, and a plate if it has an index."""

    name: str
    states: tuple[str, ...]
    index: Index | None = None
    # The length of a continuous variable that is a vector.
    dimensions: int = 0
    # Where the states are bins of a number, the bounds between them. Each belongs to the bin above it.
    edges: tuple[float, ...] = ()
    about: About = About()

    @classmethod
    def binned(cls, name: str, edges: Sequence[float]) -> "Variable":
        texts = [*map(decimal_text, edges)]
        states = (f"<{texts[0]}", *(f"{low}..{high}" for low, high in pairwise(texts)), f">={texts[-1]}")
        return cls(name, states, edges=tuple(edges))

    def position(self, text: str) -> int | None:
        """Of the state with this name, or of the bin with this number."""
        if self.edges and text not in self.positions:
            with suppress(ValueError):
                return bisect_right(self.edges, float(text)) if math.isfinite(float(text)) else None
        return self.positions.get(text)

    @cached_property
    def positions(self) -> dict[str, int]:
        return {state: position for position, state in enumerate(self.states)}

    @cached_property
    def true_position(self) -> int | None:
        """Where `true` is, if the states are `true` and `false` in any order and letter case."""
        lowercase = [state.lower() for state in self.states]
        return lowercase.index("true") if sorted(lowercase) == sorted(BOOLEAN) else None

    def member(self, position: int) -> str:
        assert self.index
        return f"{self.name}[{self.index.label(position)}]"

    def members(self) -> list[str]:
        """The names of the single variables that this declaration stands for."""
        if self.index == STEPS:
            raise QueryError(f"'{self.name}' runs over time; name one step, such as {self.member(0)}")
        return [self.member(position) for position in range(self.index.size)] if self.index else [self.name]

    def no_such_state(self, state: str) -> str:
        hint = did_you_mean(state, self.states) or f"; its states are {listing(self.states)}"
        return f"'{self.name}' has no state '{state}'{hint}"

    def no_such_member(self, label: str) -> str:
        assert self.index
        first, last = self.member(0), self.member(self.index.size - 1)
        hint = did_you_mean(label, self.index.names) or f"; it runs from {first} to {last}"
        return f"'{self.name}' has no member '{label}'{hint}"
