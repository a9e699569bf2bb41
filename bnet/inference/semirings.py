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
# This much of the range is left free, because a sum of many terms exceeds the largest of them.
_LOG_HEADROOM = 40


class Underflow(Exception):
    """Floats might lose a small number. The work has to be done in logarithms."""


class Tensor(NamedTuple):
    """A tensor stands for `values * exp(scale)`. The logarithms of its positive values lie from `low` to `high`."""

    scope: Scope
    values: Array
    scale: float = 0
    low: float = 0
    high: float = 0


class EvidenceProbability(NamedTuple):
    """The probability of some findings, or their density if any of them is a continuous observation."""

    log: float
    exact: Fraction | None = None

    @classmethod
    def of(cls, value: Fraction) -> "EvidenceProbability":
        """Return the probability that is exactly `value`."""
        return cls(logarithm(value), value)

    @property
    def is_zero(self) -> bool:
        return self.log == -math.inf

    def over(self, other: "EvidenceProbability") -> Fraction:
        """Return this probability divided by another. The ratio is exact if both of them are."""
        if self.exact is not None and other.exact is not None:
            return self.exact / other.exact
        return exponential(self.log - other.log)


class Semiring(Protocol):
    """A semiring holds numbers in one form, and supplies the product and the sum that elimination applies to them."""

    # Whether a step holds its whole product in memory.
    dense: bool
    bytes_per_entry: int

    def load(self, factor: Factor) -> Tensor:
        """Return a factor in this semiring's form."""

    def contract(self, a: Tensor, b: Tensor, keep: Collection[int]) -> Tensor:
        """Return the product of two tensors, summed over the variables that are not in `keep`."""

    def normalise(self, tensor: Tensor) -> tuple[Array, EvidenceProbability]:
        """Return the values divided by their sum, if that is positive, and the sum."""


class Scaled:
    """Computes in floats, with bounds that prove that nothing is lost, and raises Underflow where they cannot.

    The bounds are tightened only when they fail, since that takes a pass over the values.
    """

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
        log_range = a.high + b.high - a.low - b.low
        if log_range > SAFE_LOG_RANGE - _LOG_HEADROOM:
            a, b = self.tightened(a), self.tightened(b)
            if a.low + b.low < -SAFE_LOG_RANGE:
                raise Underflow
        scope, values = sum_product(a.scope, a.values, b.scope, b.values, keep)
        most_terms_per_sum = a.values.size * b.values.size / values.size
        high = a.high + b.high + math.log(most_terms_per_sum)
        return Tensor(scope, values, a.scale + b.scale, a.low + b.low, high)

    def normalise(self, tensor: Tensor) -> tuple[Array, EvidenceProbability]:
        total = float(tensor.values.sum())
        if total == 0:
            return tensor.values, EvidenceProbability(-math.inf)
        return np.asarray(tensor.values / total), EvidenceProbability(math.log(total) + tensor.scale)

    def tightened(self, tensor: Tensor) -> Tensor:
        """Return the same tensor, rescaled so that its largest value is 1, and with exact bounds."""
        largest = float(tensor.values.max())
        if largest == 0:
            return Tensor(tensor.scope, tensor.values)
        values = np.asarray(tensor.values / largest)
        return Tensor(tensor.scope, values, tensor.scale + math.log(largest), math.log(smallest_positive(values)))


class Logarithmic:
    """Computes in logarithms. This is slower than `Scaled`, but no number is too small."""

    dense = True
    bytes_per_entry = 8

    def load(self, factor: Factor) -> Tensor:
        return Tensor(factor.scope, *_shifted(factor.logarithms()))

    def contract(self, a: Tensor, b: Tensor, keep: Collection[int]) -> Tensor:
        joined = dict.fromkeys(a.scope + b.scope)
        scope = tuple([variable for variable in joined if variable in keep])
        eliminated = [variable for variable in joined if variable not in keep]
        axes = [*eliminated, *scope]
        terms = np.add(aligned(a.scope, a.values, axes), aligned(b.scope, b.values, axes), order="C")
        if eliminated:
            kept_shape = terms.shape[len(eliminated) :]
            terms = self.reduce(terms.reshape(-1, *kept_shape))
        values, shift = _shifted(terms)
        return Tensor(scope, values, a.scale + b.scale + shift)

    def reduce(self, terms: Array) -> Array:
        """Sum out the first axis, by log-sum-exp."""
        return np.asarray(np.logaddexp.reduce(terms))

    def normalise(self, tensor: Tensor) -> tuple[Array, EvidenceProbability]:
        """Return the probabilities and their former sum. If floats cannot hold one of them, the array has fractions."""
        total = float(np.logaddexp.reduce(tensor.values.ravel()))
        if total == -math.inf:
            return np.zeros(tensor.values.shape), EvidenceProbability(total)
        logs = np.asarray(tensor.values - total)
        if logs.min(where=logs > -math.inf, initial=0) > -SAFE_LOG_RANGE:
            return np.asarray(np.exp(logs)), EvidenceProbability(total + tensor.scale)
        return np.vectorize(exponential, [object])(logs), EvidenceProbability(total + tensor.scale)


class Maximising(Logarithmic):
    """Takes the largest term in place of the sum, which makes it the max-sum semiring of MAP queries."""

    def reduce(self, terms: Array) -> Array:
        return np.asarray(terms.max(axis=0))


class Exact:
    """Computes in fractions, which are held in arrays of Python objects."""

    dense = False
    bytes_per_entry = 400

    def load(self, factor: Factor) -> Tensor:
        return Tensor(factor.scope, factor.values)

    def contract(self, a: Tensor, b: Tensor, keep: Collection[int]) -> Tensor:
        return Tensor(*sum_product(a.scope, a.values, b.scope, b.values, keep))

    def normalise(self, tensor: Tensor) -> tuple[Array, EvidenceProbability]:
        total = Fraction(tensor.values.sum())
        divisor = total if total else Fraction(1)
        return np.asarray(tensor.values / divisor, object), EvidenceProbability.of(total)


SCALED, LOGARITHMIC, MAXIMISING, EXACT = Scaled(), Logarithmic(), Maximising(), Exact()


def _shifted(logs: Array) -> tuple[Array, float]:
    """Return the logarithms less their largest, and that shift, since they are most precise near 0."""
    largest = float(logs.max())
    if largest > -math.inf:
        return np.asarray(logs - largest), largest
    return np.asarray(logs), 0
