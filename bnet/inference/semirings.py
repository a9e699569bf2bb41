"""The kinds of number that elimination runs on: scaled floats, logarithms in floats or decimals, and fractions."""

import functools
import math
import sys
from collections.abc import Collection, Iterator, Mapping, Sequence
from decimal import Decimal
from fractions import Fraction
from typing import NamedTuple, Protocol

import numpy as np

from bnet.arrays import Array
from bnet.cpds.decimals import as_decimals, as_floats, less_largest, log_sum, long_decimals
from bnet.expressions.arithmetic import exponential
from bnet.inference.factors import Factor, Scope, aligned, smallest_positive, sum_product
from bnet.inference.functions import Block, Function, Terms
from bnet.notation import logarithm

# Floats keep their full precision between the exponentials of minus and plus this.
SAFE_LOG_RANGE = 670.0
# This much of the range is left free, because a sum of many terms exceeds the largest of them.
_LOG_HEADROOM = 40
# It stands for any logarithm that is lower still, since `-inf` would mean impossible.
LOWEST_FLOAT = -sys.float_info.max


class Underflow(Exception):
    """Floats might lose a small number. The work has to be done in logarithms."""


class Tensor(NamedTuple):
    """A tensor stands for `values * exp(scale) / denominator`.

    The logarithms of its positive values lie from `low` to `high`.
    """

    scope: Scope
    values: Array
    scale: float = 0
    low: float = 0
    high: float = 0
    denominator: int = 1


class Products:
    """The products of some tensors' values that functions allow, each of which goes to one entry of a result.

    The result has the `scope` of the variables in `keep`. `times` is `np.multiply`, or `np.add` for logarithms.
    """

    def __init__(
        self,
        tensors: Sequence[Tensor],
        functions: Sequence[Function],
        keep: Collection[int],
        times: np.ufunc,
        fixed: Mapping[int, int] | None = None,
    ) -> None:
        self._tensors, self._times = tensors, times
        sizes = {each: size for tensor in tensors for each, size in zip(tensor.scope, tensor.values.shape, strict=True)}
        self.terms = Terms(sizes, functions, fixed)
        self.scope = self.terms.scope(keep)
        self.shape = self.terms.shape(self.scope)

    def of(self, block: Block) -> Array:
        """Return the products of a block of the terms, as a flat array."""
        entries = [block.read(tensor.scope, tensor.values) for tensor in self._tensors]
        return block.flat(np.asarray(functools.reduce(self._times, entries), entries[0].dtype))

    def __iter__(self) -> Iterator[tuple[Array, Array]]:
        """Yield, for each block, the places of its products in the flat result, and the products."""
        for block in self.terms.blocks():
            yield block.places(self.scope, self.shape), self.of(block)

    def reduced(self, plus: np.ufunc, initial: float | Decimal) -> Array:
        """Return the result in which `plus` gathers the products of each entry, starting from `initial`."""
        result = np.full(math.prod(self.shape), initial, self._tensors[0].values.dtype)
        for places, products in self:
            plus.at(result, places, products)
        return result.reshape(self.shape)

    def log_sums_over(self, shifts: Array) -> Array:
        """Return in floats the log-sum-exp of each entry's logarithms less its shift, which is their largest."""
        sums, flat_shifts = np.zeros(shifts.size), shifts.ravel()
        for places, logs in self:
            np.add.at(sums, places, np.exp((logs - flat_shifts[places]).astype(float, copy=False)))
        with np.errstate(divide="ignore"):
            return np.log(sums).reshape(self.shape)


class EvidenceProbability(NamedTuple):
    """The probability of some findings, or their density if any of them is a continuous observation."""

    log: float
    exact: Fraction | None = None
    # The same logarithm in full, where outliers make it too long for a float.
    long_log: Decimal | None = None
    # How many numbers among the readings have a probability, for want of variance. With fewer, this is as nothing.
    atoms: int = 0

    @classmethod
    def of(cls, value: Fraction) -> "EvidenceProbability":
        """Return the probability that is exactly `value`."""
        return cls(logarithm(value), value)

    @property
    def is_zero(self) -> bool:
        return self.log == -math.inf

    @property
    def fraction(self) -> Fraction:
        """The probability as a fraction, which cannot underflow."""
        return self.over(EvidenceProbability.of(Fraction(1)))

    def times_exp(self, log_factor: Decimal) -> "EvidenceProbability":
        """Return this probability times `exp(log_factor)`, with no digits lost."""
        if self.is_zero or log_factor == 0:
            return self
        with long_decimals():
            long_log = self._decimal_log + log_factor
        return EvidenceProbability(max(float(long_log), LOWEST_FLOAT), long_log=long_log, atoms=self.atoms)

    def log_over(self, other: "EvidenceProbability") -> float:
        """Return the logarithm of this probability divided by another."""
        if self.atoms < other.atoms:
            return -math.inf
        if self.long_log is None and other.long_log is None:
            return self.log - other.log
        if self.is_zero:
            return -math.inf
        with long_decimals():
            return max(float(self._decimal_log - other._decimal_log), LOWEST_FLOAT)

    def over(self, other: "EvidenceProbability") -> Fraction:
        """Return this probability divided by another. The ratio is exact if both of them are."""
        if self.exact is not None and other.exact is not None:
            return self.exact / other.exact
        return exponential(self.log_over(other))

    @property
    def _decimal_log(self) -> Decimal:
        return Decimal(self.log) if self.long_log is None else self.long_log


class Semiring(Protocol):
    """A semiring holds numbers in one form, and supplies the product and the sum that elimination applies to them."""

    # Whether a step holds its whole product in memory.
    dense: bool
    bytes_per_entry: int

    def load(self, factor: Factor) -> Tensor:
        """Return a factor in this semiring's form."""

    def contract(self, a: Tensor, b: Tensor, keep: Collection[int]) -> Tensor:
        """Return the product of two tensors, summed over the variables that are not in `keep`."""

    def contract_through(
        self, tensors: Sequence[Tensor], functions: Sequence[Function], keep: Collection[int]
    ) -> Tensor:
        """Return the product of one or more tensors and some functions, summed as in `contract`."""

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

    def contract_through(
        self, tensors: Sequence[Tensor], functions: Sequence[Function], keep: Collection[int]
    ) -> Tensor:
        if sum(tensor.high - tensor.low for tensor in tensors) > SAFE_LOG_RANGE - _LOG_HEADROOM:
            tensors = [self.tightened(tensor) for tensor in tensors]
            if sum(tensor.low for tensor in tensors) < -SAFE_LOG_RANGE:
                raise Underflow
        products = Products(tensors, functions, keep, np.multiply)
        high = sum(tensor.high for tensor in tensors) + math.log(products.terms.count)
        scale, low = sum(tensor.scale for tensor in tensors), sum(tensor.low for tensor in tensors)
        return Tensor(products.scope, products.reduced(np.add, 0.0), scale, low, high)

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
    log_of_zero: float | Decimal = -math.inf

    def load(self, factor: Factor) -> Tensor:
        return Tensor(factor.scope, *_shifted(factor.logarithms()))

    def contract(self, a: Tensor, b: Tensor, keep: Collection[int]) -> Tensor:
        scope, logs = self.log_sum_product(a, b, keep)
        values, shift = _shifted(logs)
        return Tensor(scope, values, a.scale + b.scale + shift)

    def contract_through(
        self, tensors: Sequence[Tensor], functions: Sequence[Function], keep: Collection[int]
    ) -> Tensor:
        products = Products(tensors, functions, keep, np.add)
        values, shift = _shifted(self.reduce_products(products))
        return Tensor(products.scope, values, sum(tensor.scale for tensor in tensors) + shift)

    def reduce_products(self, products: "Products") -> Array:
        """Sum the products of each entry of the result, by log-sum-exp."""
        largest = products.reduced(np.maximum, LOWEST_FLOAT)
        return np.asarray(largest + products.log_sums_over(largest))

    def log_sum_product(self, a: Tensor, b: Tensor, keep: Collection[int]) -> tuple[Scope, Array]:
        """Return the scope and the logarithms of what `contract` gives, without the tensors' scales."""
        joined = dict.fromkeys(a.scope + b.scope)
        scope = tuple([variable for variable in joined if variable in keep])
        eliminated = [variable for variable in joined if variable not in keep]
        axes = [*eliminated, *scope]
        terms = np.add(aligned(a.scope, a.values, axes), aligned(b.scope, b.values, axes), order="C")
        if eliminated:
            kept_shape = terms.shape[len(eliminated) :]
            terms = self.reduce(terms.reshape(-1, *kept_shape))
        return scope, np.asarray(terms)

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

    def reduce_products(self, products: "Products") -> Array:
        return products.reduced(np.maximum, self.log_of_zero)


class Precise(Logarithmic):
    """Computes in logarithms that are long decimals, for outliers whose log-densities are huge and yet cancel."""

    bytes_per_entry = 600
    log_of_zero = Decimal("-inf")

    def load(self, factor: Factor) -> Tensor:
        return Tensor(factor.scope, as_decimals(factor.logarithms()))

    def contract(self, a: Tensor, b: Tensor, keep: Collection[int]) -> Tensor:
        with long_decimals():
            return Tensor(*self.log_sum_product(a, b, keep))

    def reduce(self, terms: Array) -> Array:
        return log_sum(terms)

    def contract_through(
        self, tensors: Sequence[Tensor], functions: Sequence[Function], keep: Collection[int]
    ) -> Tensor:
        products = Products(tensors, functions, keep, np.add)
        with long_decimals():
            return Tensor(products.scope, self.reduce_products(products))

    def reduce_products(self, products: "Products") -> Array:
        largest = products.reduced(np.maximum, self.log_of_zero)
        shifts = np.where(largest == -np.inf, 0, largest)
        return np.asarray(shifts + as_decimals(products.log_sums_over(shifts)), object)

    def normalise(self, tensor: Tensor) -> tuple[Array, EvidenceProbability]:
        logs, largest = less_largest(tensor.values)
        values, total = super().normalise(Tensor(tensor.scope, as_floats(logs)))
        return values, total.times_exp(largest)


class PreciseMaximising(Maximising, Precise):
    """Takes the largest term, as `Maximising` does, among the long decimals of `Precise`."""


class Exact:
    """Computes in Python's integers over one denominator for each table, which is far faster than in fractions."""

    dense = False
    bytes_per_entry = 400

    def load(self, factor: Factor) -> Tensor:
        fractions = factor.values.ravel().tolist()
        denominator = math.lcm(*{each.denominator for each in fractions})
        numerators = np.array([each.numerator * (denominator // each.denominator) for each in fractions], object)
        return Tensor(factor.scope, numerators.reshape(factor.values.shape), denominator=denominator)

    def contract(self, a: Tensor, b: Tensor, keep: Collection[int]) -> Tensor:
        scope, numerators = sum_product(a.scope, a.values, b.scope, b.values, keep)
        return self._over(scope, numerators, [a.denominator, b.denominator])

    def contract_through(
        self, tensors: Sequence[Tensor], functions: Sequence[Function], keep: Collection[int]
    ) -> Tensor:
        products = Products(tensors, functions, keep, np.multiply)
        return self._over(products.scope, products.reduced(np.add, 0), [tensor.denominator for tensor in tensors])

    def _over(self, scope: Scope, numerators: Array, denominators: Sequence[int]) -> Tensor:
        """Return the tensor of some numerators over the product of the denominators."""
        denominator = math.prod(denominators)
        # Cancelling is slow, so it waits until the length of the denominator passes another power of 2.
        if denominator.bit_length().bit_length() > max(denominators).bit_length().bit_length():
            common = math.gcd(denominator, *numerators.ravel().tolist())
            numerators, denominator = np.asarray(numerators // common, object), denominator // common
        return Tensor(scope, numerators, denominator=denominator)

    def normalise(self, tensor: Tensor) -> tuple[Array, EvidenceProbability]:
        numerators = tensor.values.ravel().tolist()
        total = sum(numerators)
        shares = np.array([Fraction(numerator, total or 1) for numerator in numerators], object)
        return shares.reshape(tensor.values.shape), EvidenceProbability.of(Fraction(total, tensor.denominator))


SCALED, LOGARITHMIC, MAXIMISING, EXACT = Scaled(), Logarithmic(), Maximising(), Exact()
PRECISE, PRECISE_MAXIMISING = Precise(), PreciseMaximising()


def _shifted(logs: Array) -> tuple[Array, float]:
    """Return the logarithms less their largest, and that shift, since they are most precise near 0."""
    largest = float(logs.max())
    if largest > -math.inf:
        return np.asarray(logs - largest), largest
    return np.asarray(logs), 0
