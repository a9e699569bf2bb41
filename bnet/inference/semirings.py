"""The kinds of number that elimination runs on: scaled floats, logarithms and fractions."""

import math
from collections.abc import Collection
from fractions import Fraction
from typing import NamedTuple, Protocol

import numpy as np

from bnet.arrays import Array
from bnet.expressions.arithmetic import exponential
from bnet.inference.factors import Factor, Scope, aligned, smallest_positive, sum_product
from bnet.notation import logarithm

# Floats keep their full precision between the exponentials of minus and plus this.
SAFE_LOG_RANGE = 670.0


class Underflow(Exception):
    """Floats might lose a small number. The work has to be done in logarithms."""


class Tensor(NamedTuple):
    """The values times `exp(scale)`. The logarithms of the positive values lie between `low` and `high`."""

    scope: Scope
    values: Array
    scale: float = 0
    low: float = 0
    high: float = 0


class EvidenceProbability(NamedTuple):
    """The probability of some findings, or their density if there are readings among them."""

    log: float
    exact: Fraction | None = None

    @classmethod
    def of(cls, value: Fraction) -> "EvidenceProbability":
        return cls(logarithm(value), value)

    @property
    def is_zero(self) -> bool:
        return self.log == -math.inf

    def over(self, other: "EvidenceProbability") -> Fraction:
        if self.exact is not None and other.exact is not None:
            return self.exact / other.exact
        return exponential(self.log - other.log)


class Semiring(Protocol):
    # Whether a step holds its whole product in memory.
    dense: bool
    bytes_per_entry: int

    def load(self, factor: Factor) -> Tensor: ...

    def contract(self, a: Tensor, b: Tensor, keep: Collection[int]) -> Tensor: ...

    def normalise(self, tensor: Tensor) -> tuple[Array, EvidenceProbability]:
        """The values divided by their sum, if that is positive, and the sum."""


class Scaled:
    """Floats, with bounds that prove that nothing is lost. The bounds are tightened only when they fail."""

    dense = False
    bytes_per_entry = 8

    def load(self, factor: Factor) -> Tensor:
        if factor.floor is not None:
            return Tensor(factor.scope, factor.values, 0, factor.floor)
        logs, scale = _shifted(factor.values)
        low = float(logs.min(where=logs > -math.inf, initial=0))
        if low < -SAFE_LOG_RANGE:
            raise Underflow
        return Tensor(factor.scope, np.asarray(np.exp(logs)), scale, low)

    def contract(self, a: Tensor, b: Tensor, keep: Collection[int]) -> Tensor:
        if a.high + b.high - a.low - b.low > SAFE_LOG_RANGE - 40:
            a, b = self.tightened(a), self.tightened(b)
            if a.low + b.low < -SAFE_LOG_RANGE:
                raise Underflow
        scope, values = sum_product(a.scope, a.values, b.scope, b.values, keep)
        terms = a.values.size * b.values.size / values.size
        return Tensor(scope, values, a.scale + b.scale, a.low + b.low, a.high + b.high + math.log(terms))

    def normalise(self, tensor: Tensor) -> tuple[Array, EvidenceProbability]:
        total = float(tensor.values.sum())
        if total == 0:
            return tensor.values, EvidenceProbability(-math.inf)
        return np.asarray(tensor.values / total), EvidenceProbability(math.log(total) + tensor.scale)

    def tightened(self, tensor: Tensor) -> Tensor:
        largest = float(tensor.values.max())
        if largest == 0:
            return Tensor(tensor.scope, tensor.values)
        values = np.asarray(tensor.values / largest)
        return Tensor(tensor.scope, values, tensor.scale + math.log(largest), math.log(smallest_positive(values)))


class Logarithmic:
    """Slower, but no number is too small."""

    dense = True
    bytes_per_entry = 8

    def load(self, factor: Factor) -> Tensor:
        return Tensor(factor.scope, *_shifted(factor.logarithms()))

    def contract(self, a: Tensor, b: Tensor, keep: Collection[int]) -> Tensor:
        joined = dict.fromkeys(a.scope + b.scope)
        scope = tuple([variable for variable in joined if variable in keep])
        axes = [*(variable for variable in joined if variable not in keep), *scope]
        terms = np.add(aligned(a.scope, a.values, axes), aligned(b.scope, b.values, axes), order="C")
        if len(axes) > len(scope):
            terms = self.reduce(terms.reshape(-1, *terms.shape[len(axes) - len(scope) :]))
        values, shift = _shifted(terms)
        return Tensor(scope, values, a.scale + b.scale + shift)

    def reduce(self, terms: Array) -> Array:
        return np.asarray(np.logaddexp.reduce(terms))

    def normalise(self, tensor: Tensor) -> tuple[Array, EvidenceProbability]:
        """Where floats cannot hold a probability, the array has fractions."""
        total = float(np.logaddexp.reduce(tensor.values.ravel()))
        if total == -math.inf:
            return np.zeros(tensor.values.shape), EvidenceProbability(total)
        logs = np.asarray(tensor.values - total)
        if logs.min(where=logs > -math.inf, initial=0) > -SAFE_LOG_RANGE:
            return np.asarray(np.exp(logs)), EvidenceProbability(total + tensor.scale)
        return np.vectorize(exponential, [object])(logs), EvidenceProbability(total + tensor.scale)


class Maximising(Logarithmic):
    """Takes the largest term in place of the sum."""

    def reduce(self, terms: Array) -> Array:
        return np.asarray(terms.max(axis=0))


class Exact:
    dense = False
    bytes_per_entry = 400

    def load(self, factor: Factor) -> Tensor:
        return Tensor(factor.scope, factor.values)

    def contract(self, a: Tensor, b: Tensor, keep: Collection[int]) -> Tensor:
        return Tensor(*sum_product(a.scope, a.values, b.scope, b.values, keep))

    def normalise(self, tensor: Tensor) -> tuple[Array, EvidenceProbability]:
        total = Fraction(tensor.values.sum())
        return np.asarray(tensor.values / (total or Fraction(1)), object), EvidenceProbability.of(total)


SCALED, LOGARITHMIC, MAXIMISING, EXACT = Scaled(), Logarithmic(), Maximising(), Exact()


def _shifted(logs: Array) -> tuple[Array, float]:
    """Logarithms are most precise near 0, so move the largest there."""
    largest = float(logs.max())
    return (np.asarray(logs - largest), largest) if largest > -math.inf else (np.asarray(logs), 0)
