"""Variables, with their domains, their roles, and the index sets that turn one into a plate."""

import math
import re
from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import Enum
from fractions import Fraction
from functools import cached_property
from itertools import pairwise

from bnet.errors import QueryError, did_you_mean
from bnet.notation import decimal_text, listing
from bnet.pickling import Pickled

BOOLEAN = ("true", "false")
# The most states that a range or a `let` can give a variable.
MAX_STATES = 100_000
_WHOLE_NUMBER = re.compile(r"-?[0-9]{1,15}")
_NUMBER = re.compile(r"[-+]?(?:[0-9]+/0*[1-9][0-9]*|(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]{1,3})?)")
# The largest number that a continuous distribution can be written with. It is small enough to be squared.
LARGEST_REAL = 1e150
# A longer name is not read as a number.
LONGEST_NUMBER = 400


@dataclass(frozen=True)
class Index(Pickled):
    """The labels of a plate's members: names, or else the numbers from 0."""

    size: int
    names: tuple[str, ...] = ()

    def label(self, position: int) -> str:
        """Return what stands in the brackets of the member at this position."""
        return self.names[position] if self.names else str(position)

    @property
    def labels(self) -> tuple[str, ...]:
        """The label of every member."""
        return self.names or tuple(map(str, range(self.size)))

    def position(self, label: str) -> int | None:
        """Return the position of the member with this label, or None if there is none."""
        if self.names:
            return self._positions.get(label)
        is_number = label.isdecimal() and len(label) < 10 and str(int(label)) == label
        if is_number and int(label) < self.size:
            return int(label)
        return None

    @cached_property
    def _positions(self) -> dict[str, int]:
        return {name: position for position, name in enumerate(self.names)}


# The time steps that a query can name. No plate can be so long, so this is never taken for one's index.
STEPS = Index(1_000_001)


@dataclass(frozen=True)
class About(Pickled):
    """What people and editors keep beside a variable or a network. No answer depends on it."""

    label: str = ""
    comment: str = ""
    position: tuple[float, float] | None = None


@dataclass(frozen=True)
class Categorical:
    """The domain of a variable with named states."""

    states: tuple[str, ...]
    # Where the states are bins of a number, the bounds between them. Each belongs to the bin above it.
    edges: tuple[float, ...] = ()
    # Where the states are numbers that their names only approximate, those numbers.
    values: tuple[Fraction, ...] = ()

    @cached_property
    def numbers(self) -> tuple[Fraction, ...]:
        """The number that each state stands for, or nothing unless all of them are numbers."""
        if self.values:
            return self.values
        numbers = tuple(number for state in self.states if (number := number_named(state)) is not None)
        return numbers if len(numbers) == len(self.states) else ()


@dataclass(frozen=True)
class Integer:
    """The domain of a variable whose states are the whole numbers from `low` to `high`, both included."""

    low: int
    high: int

    @cached_property
    def states(self) -> tuple[str, ...]:
        return tuple(map(str, range(self.low, self.high + 1)))

    @cached_property
    def numbers(self) -> tuple[Fraction, ...]:
        return tuple(map(Fraction, range(self.low, self.high + 1)))


@dataclass(frozen=True)
class Real:
    """The domain of a continuous variable: a number or, with `dimensions`, a vector of that length."""

    dimensions: int = 0

    @property
    def states(self) -> tuple[str, ...]:
        return ()

    @property
    def numbers(self) -> tuple[Fraction, ...]:
        return ()


Domain = Categorical | Integer | Real
BOOLEAN_DOMAIN = Categorical(BOOLEAN)


def discrete_domain(states: Sequence[str]) -> Categorical | Integer:
    """Return `Integer` for states that are consecutive whole numbers, and else `Categorical`."""
    states = tuple(states)
    if states and _WHOLE_NUMBER.fullmatch(states[0]):
        low = int(states[0])
        integers = Integer(low, low + len(states) - 1)
        if integers.states == states:
            return integers
    return Categorical(states)


def number_named(text: str) -> Fraction | None:
    """Return the number that the name of a state spells, such as 7, -0.5 or 1/3, or None if it is no number."""
    return Fraction(text) if len(text) <= LONGEST_NUMBER and _NUMBER.fullmatch(text) else None


def binned_domain(edges: Sequence[float]) -> Categorical:
    """Return the domain whose states are the intervals below, between and above these edges."""
    texts = [decimal_text(edge) for edge in edges]
    inner = [f"{low}..{high}" for low, high in pairwise(texts)]
    return Categorical((f"<{texts[0]}", *inner, f">={texts[-1]}"), tuple(edges))


class Role(Enum):
    """What a variable stands for. The states of a decision are its options, and those of a utility are its values."""

    CHANCE = "chance"
    DECISION = "decision"
    UTILITY = "utility"
    # It stands for an event during one query, and its label is that event's text.
    AUXILIARY = "auxiliary"


@dataclass(frozen=True)
class Variable(Pickled):
    """A declared variable, which is a plate if it has an index. A continuous one has no `states`."""

    name: str
    domain: Domain
    index: Index | None = None
    about: About = About()
    role: Role = Role.CHANCE

    @classmethod
    def discrete(cls, name: str, states: Sequence[str], index: Index | None = None) -> "Variable":
        """Return a chance variable with these states."""
        return cls(name, discrete_domain(states), index)

    @classmethod
    def binned(cls, name: str, edges: Sequence[float]) -> "Variable":
        """Return a variable whose states are bins of a number, with these edges."""
        return cls(name, binned_domain(edges))

    @property
    def states(self) -> tuple[str, ...]:
        return self.domain.states

    @property
    def is_discrete(self) -> bool:
        return not isinstance(self.domain, Real)

    @property
    def dimensions(self) -> int:
        """The length of a continuous variable that is a vector, and else 0."""
        return self.domain.dimensions if isinstance(self.domain, Real) else 0

    @property
    def edges(self) -> tuple[float, ...]:
        """The bounds between the states, if they are bins of a number."""
        return self.domain.edges if isinstance(self.domain, Categorical) else ()

    @cached_property
    def positions(self) -> dict[str, int]:
        """The position of each state, by its name."""
        return {state: position for position, state in enumerate(self.states)}

    @cached_property
    def true_position(self) -> int | None:
        """The position of `true`, if the states are `true` and `false` in any order and letter case."""
        if len(self.states) != 2:
            return None
        lowercase = [state.lower() for state in self.states]
        return lowercase.index("true") if set(lowercase) == set(BOOLEAN) else None

    def position(self, text: str) -> int | None:
        """Return the position of the state with this name, or of the bin that holds this number."""
        if text in self.positions or not self.edges:
            return self.positions.get(text)
        try:
            number = float(text)
        except ValueError:
            return None
        return bisect_right(self.edges, number) if math.isfinite(number) else None

    def with_states(self, states: Sequence[str]) -> "Variable":
        """Return the same variable with other states. Bins keep their edges."""
        domain = Categorical(tuple(states), self.edges) if self.edges else discrete_domain(states)
        return replace(self, domain=domain)

    def member(self, position: int) -> str:
        """Return the name of one member of this plate, such as `Toss[3]`."""
        assert self.index
        return f"{self.name}[{self.index.label(position)}]"

    def members(self) -> list[str]:
        """Return the names of the single variables that this declaration stands for."""
        if self.index is None:
            return [self.name]
        if self.index == STEPS:
            raise QueryError(f"'{self.name}' runs over time; name one step, such as {self.member(0)}")
        return [self.member(position) for position in range(self.index.size)]

    def no_such_state(self, state: str) -> str:
        """Return the message for a state that this variable lacks."""
        if isinstance(self.domain, Integer) and len(self.states) > 2:
            hint = f"; its states run from {self.domain.low} to {self.domain.high}"
        else:
            # The nearest spelling of a number means nothing.
            nearest = "" if self.domain.numbers else did_you_mean(state, self.states)
            hint = nearest or f"; its states are {listing(self.states)}"
        return f"'{self.name}' has no state '{state}'{hint}"

    def no_such_member(self, label: str) -> str:
        """Return the message for a member that this plate lacks."""
        assert self.index
        first, last = self.member(0), self.member(self.index.size - 1)
        hint = did_you_mean(label, self.index.names) or f"; it runs from {first} to {last}"
        return f"'{self.name}' has no member '{label}'{hint}"


def member_count(variable: Variable) -> int:
    """Return the number of single variables that a declaration stands for."""
    return variable.index.size if variable.index else 1
