"""What the textbook's families of densities of one number have in common."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import TYPE_CHECKING, ClassVar, Self

import numpy as np

from bnet.arrays import Array
from bnet.cpds.arguments import Arguments, Call
from bnet.cpds.parameters import Density, Learnable
from bnet.variables import Variable

# The least positive float that has all its digits.
TINY = float(np.finfo(float).tiny)
# No positive number is drawn smaller than this, so that 1 over its square root is within the language's limit.
LEAST_DRAW = 1e-290
_LARGEST_SHAPE = 1e15


class ScalarDensity(Density):
    """A family with one keyword, whose fields are its arguments in order, each of the shape (rows,).

    Its own methods take values whose last axis broadcasts with the rows.
    """

    # The arguments of the row that stands in for one that is written as `?`.
    stand_in: ClassVar[Sequence[float]] = ()

    @classmethod
    @abstractmethod
    def read(cls, arguments: Arguments) -> Self:
        """Return the rows that some known arguments describe, or refuse those."""

    @abstractmethod
    def log_density(self, values: Array) -> Array:
        """Return the log-density of the values."""

    @abstractmethod
    def draw(self, rng: "np.random.Generator") -> Array:
        """Return a random value from each row."""

    @abstractmethod
    def tails(self, values: Array) -> tuple[Array, Array] | None:
        """Return the logarithms of P(X <= value) and of P(X > value), unless floats cannot give them well."""

    @classmethod
    def from_arguments(cls, arguments: Arguments, child: Variable) -> Self:
        if not arguments.is_unknown:
            return cls.read(arguments)
        is_learnable = np.array(issubclass(cls, Learnable))
        arguments.require(0, is_learnable, f"{arguments.keyword} cannot be learned; give it numbers")
        return cls(*(np.array([number], float) for number in cls.stand_in))

    def to_arguments(self, row: int, child: Variable) -> Call:
        return Call(self.family_name, [float(numbers[row]) for numbers in self.arrays.values()])

    def log_prob(self, values: Array, rows: Array) -> Array:
        with np.errstate(all="ignore"):
            return self._chosen(rows).log_density(values)

    def log_density_of_each(self, values: Array) -> Array:
        with np.errstate(all="ignore"):
            return self.log_density(values[:, 0])

    def log_tails(self, values: Array, rows: Array) -> tuple[Array, Array] | None:
        with np.errstate(all="ignore"):
            return self._chosen(rows).tails(np.asarray(values, float).reshape(-1, 1))

    def sample(self, rows: Array, rng: "np.random.Generator") -> Array:
        with np.errstate(over="ignore"):
            return self._chosen(rows).draw(rng)[:, None]

    def _chosen(self, rows: Array) -> Self:
        return type(self)(*(numbers[rows] for numbers in self.arrays.values()))

    if TYPE_CHECKING:

        def __init__(self, *arguments: Array) -> None: ...


def positive(arguments: Arguments, position: int, name: str) -> Array:
    """Return an argument that must be positive, as (rows,). Messages call it by `name`."""
    numbers = arguments.numbers(position)[:, 0]
    arguments.require(position, numbers >= TINY, f"the {name} of {arguments.keyword} is positive")
    return numbers


def shape(arguments: Arguments, position: int, name: str = "shape") -> Array:
    """Return a positive argument that is an exponent, and so cannot be as large as others."""
    numbers = positive(arguments, position, name)
    arguments.require(position, numbers <= _LARGEST_SHAPE, f"the {name} of {arguments.keyword} is at most 1e15")
    return numbers


def is_outside(distances: Array, shapes: Array) -> Array:
    """Return where a density is 0 that goes as `distance ** (shape - 1)` near one end of its range.

    For a shape under 1 it is infinite at the end itself, where it is taken at the nearest float.
    """
    return np.asarray((distances < 0) | ((distances == 0) & (shapes > 1)))
