"""What passes between the language and a kind of distribution, so that neither knows the other."""

from collections.abc import Sequence
from fractions import Fraction
from typing import NamedTuple, Protocol

from bnet.arrays import Array


class Arguments(Protocol):
    """The arguments of `keyword(...)` in one or more rows of a table. Faults are raised with their place."""

    @property
    def keyword(self) -> str:
        """The word before the bracket."""

    @property
    def is_unknown(self) -> bool:
        """Whether the numbers are written as `?`, and so cannot be read."""

    def numbers(self, position: int) -> Array:
        """Return one argument, with the shape (rows, dimensions of the variable)."""

    def require(self, position: int, is_valid: Array, message: str) -> None:
        """Refuse the argument with this message, unless `is_valid` is true throughout."""

    def components(self) -> "Sequence[Arguments]":
        """Return the arguments of each component, for a single row of the form `keyword(weight: call, ...)`."""

    def weights(self) -> Sequence[Fraction]:
        """Return the weights of those components, which sum to 1."""


class Call(NamedTuple):
    """One row as the language writes it."""

    keyword: str
    arguments: "Sequence[Argument]"


# A number, a vector, a matrix, or a weight with a component of a mixture.
Argument = float | list[float] | list[list[float]] | tuple[float, Call]
