"""Systems of linear equations with normal noise, which is what a Gaussian network is once its evidence is known."""

import math
from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np

from bnet.arrays import Array
from bnet.cpds.decimals import LOWEST_LOG
from bnet.cpds.linear_gaussian import AGREEMENT
from bnet.expressions.rounding import nearest_decimals
from bnet.graph.fronts import minimum_degree_fronts
from bnet.kernels.loading import FRONTS
from bnet.kernels.numpy_fronts import EXACT, NOISY, Equations, Fronts, Results, Workspace

_SECONDS_PER_PRODUCT_UNCOMPILED = 5e-7
# Terms of up to so many deviations cancel with no loss that matters, so their solution needs no refinement.
_LARGEST_HARMLESS_TERM = 1e4
_SIDES_AT_ONCE = 64


class Numbers(NamedTuple):
    """The numbers of several systems of one structure.

    `coefficients` is (systems, terms), `deviations` (systems, equations), and `constants` (systems, equations, right
    sides). `magnitudes` has the size of the terms that made each constant.
    """

    coefficients: Array
    constants: Array
    deviations: Array
    magnitudes: Array


class Solutions(NamedTuple):
    """The solutions of several systems, for each right side.

    Attributes:
        log_densities: The log-density of the constants, as (systems, right sides). It is `-inf` where exact equations
            contradict each other, and NaN where floats are out of range.
        redundant: For each system, how many exact equations follow from the others, and so have no density.
        means: The means of the unknowns, as (systems, unknowns, right sides).
        covariances: The covariance matrix of each group in turn, flattened, as (systems, entries).
    """

    log_densities: Array
    redundant: Array
    means: Array
    covariances: Array


class LinearSystem:
    """The structure of `coefficients @ unknowns = constants + noise`, with its plan of elimination.

    Args:
        count: The number of unknowns.
        scopes: The unknowns of each equation.
        groups: The sets of unknowns whose covariances are wanted.
    """

    def __init__(self, count: int, scopes: Sequence[Sequence[int]], groups: Sequence[Sequence[int]]) -> None:
        found = list(minimum_degree_fronts(count, [*scopes, *(group for group in groups if len(group) > 1)]))
        # A last front with no unknowns takes the equations that have none, and is the parent of every root.
        members = [*(front.pivots + front.separator for front in found), []]
        positions = [{unknown: position for position, unknown in enumerate(each)} for each in members]
        front_of = [0] * count
        for number, front in enumerate(found):
            for pivot in front.pivots:
                front_of[pivot] = number

        def home(unknowns: Sequence[int]) -> int:
            return min(map(front_of.__getitem__, unknowns), default=len(found))

        parents = [home(front.separator) for front in found]
        widths = np.array([len(each) for each in members])
        places = [
            positions[parent].get(each, -1) for own, parent in zip(members, parents, strict=False) for each in own
        ]
        self._fronts = Fronts(
            starts=_offsets(widths),
            unknowns=_integers([unknown for each in members for unknown in each]),
            places=_integers(places),
            pivots=_integers([*(len(front.pivots) for front in found), 0]),
            parents=_integers([*parents, len(found)]),
            squares=_offsets(widths**2),
        )
        homes = [home(scope) for scope in scopes]
        self._equations = Equations(
            starts=_integers([0, *accumulate(map(len, scopes))]),
            places=_integers(
                [positions[front][each] for scope, front in zip(scopes, homes, strict=True) for each in scope]
            ),
            fronts=_integers(homes),
        )
        pairs = []
        for group in groups:
            number = home(group)
            pairs += [(number, positions[number][one], positions[number][other]) for one in group for other in group]
        self._pairs = _integers(pairs).reshape(-1, 3)
        self._unknown_of_term = _integers([unknown for scope in scopes for unknown in scope])
        self._equation_of_term = np.arange(len(scopes)).repeat(np.diff(self._equations.starts))
        self._count, self._widest = count, int(widths.max())
        self.order = [pivot for front in found for pivot in front.pivots]
        # The multiplications and the bytes for one system with one right side, and the bytes that all of them share.
        self.work = int((widths.astype(float) ** 3).sum() + ((widths[homes] + 1) ** 2).sum())
        self.memory_each = 8 * (4 * len(self._unknown_of_term) + 8 * len(scopes) + 3 * count + len(pairs))
        self.memory_shared = 16 * int(self._fronts.squares[-1])

    def solve(self, coefficients: Array, constants: Array, deviations: Array, magnitudes: Array) -> Solutions:
        """Solve the systems that have these `Numbers`."""
        is_exact = deviations == 0
        scales = np.where(is_exact, 1, deviations)
        kinds = np.where(is_exact, EXACT, NOISY)
        with np.errstate(all="ignore"):
            coefficients, constants = coefficients / scales[:, self._equation_of_term], constants / scales[..., None]
            first = self._run(coefficients, constants, kinds, self._pairs)
            means, squares = first.means, first.squares
            terms = coefficients[..., None] * means[:, self._unknown_of_term]
            if terms.size and (is_exact.any() or not abs(terms).max() < _LARGEST_HARMLESS_TERM):
                # A small unknown may have been found as the difference of large ones. Iterative refinement mends that.
                second = self._run(coefficients, constants - self._sums(terms), kinds, self._pairs[:0])
                means, squares = means + second.means, second.squares
                terms = coefficients[..., None] * means[:, self._unknown_of_term]

            density_count = np.count_nonzero(~is_exact, axis=1) - (self._count - first.exact_pivots)
            log_peaks = -np.log(scales).sum(axis=1) - first.log_determinants - density_count * math.log(math.tau) / 2
            logs = np.maximum(log_peaks[:, None] - squares / 2, LOWEST_LOG)
            redundant = np.count_nonzero(is_exact, axis=1) - first.exact_pivots
            if redundant.any():
                disagrees = abs(constants - self._sums(terms)) > AGREEMENT * (magnitudes + self._sums(abs(terms)))
                is_checked = is_exact & (redundant > 0)[:, None]
                logs[(disagrees & is_checked[..., None]).any(axis=1)] = -np.inf
        is_in_range = np.isfinite(means).all(axis=1) & np.isfinite(first.covariances).all(axis=1, keepdims=True)
        return Solutions(np.where(is_in_range, logs, np.nan), redundant, means, first.covariances)

    def rounded_where_certain(self, numbers: Numbers, solutions: Solutions) -> Array:
        """Return the means, with those of a group's unknowns that have no variance rid of their rounding errors."""
        (coefficients, _, _, magnitudes), means = numbers, solutions.means
        fronts, ones, others = self._pairs.T
        is_certain = (solutions.covariances == 0) & (ones == others)
        if not is_certain.any():
            return means
        terms = abs(coefficients[..., None] * means[:, self._unknown_of_term])
        of_equations = (magnitudes + self._sums(terms))[:, self._equation_of_term]
        is_exact = (numbers.deviations[:, self._equation_of_term] == 0) & (coefficients != 0)
        scales = np.divide(1, abs(coefficients), out=np.zeros(coefficients.shape), where=is_exact)
        of_unknowns = np.zeros(means.shape)
        of_terms = of_equations * scales[..., None]
        np.maximum.at(of_unknowns.swapaxes(0, 1), self._unknown_of_term, of_terms.swapaxes(0, 1))
        systems, pairs = is_certain.nonzero()
        certain = (systems, self._fronts.unknowns[self._fronts.starts[fronts[pairs]] + ones[pairs]])
        rounded = means.copy()
        rounded[certain] = nearest_decimals(means[certain], of_unknowns[certain])
        return rounded

    def _sums(self, terms: Array) -> Array:
        """Return the sum of each equation's terms, from (systems, terms, right sides)."""
        return sums_by_equation(terms, self._equations.starts)

    def _run(self, coefficients: Array, constants: Array, kinds: Array, pairs: Array) -> Results:
        systems, _, sides = constants.shape
        work = systems * self.work * (1 + sides / max(self._widest, 1))
        solve = FRONTS.functions(work * _SECONDS_PER_PRODUCT_UNCOMPILED).solve
        fronts, slots = self._fronts, len(self._fronts.unknowns)
        triangles, roots = np.empty(fronts.squares[-1]), np.empty(fronts.squares[-1] if len(pairs) else 0)
        coefficients, kinds = np.ascontiguousarray(coefficients), np.ascontiguousarray(kinds)
        parts = []
        for start, end in pairwise([*range(0, sides, _SIDES_AT_ONCE), sides]):
            count, wanted = end - start, pairs if start == 0 else pairs[:0]
            rows = (np.empty(self._widest), np.empty(count), np.empty(self._widest))
            space = Workspace(triangles, np.zeros((slots, count)), np.empty(slots, np.int64), *rows)
            results = Results(
                log_determinants=np.empty(systems),
                exact_pivots=np.empty(systems, np.int64),
                squares=np.zeros((systems, count)),
                means=np.zeros((systems, self._count, count)),
                covariances=np.zeros((systems, len(wanted))),
            )
            own_constants = np.ascontiguousarray(constants[..., start:end])
            solve(fronts, self._equations, wanted, coefficients, own_constants, kinds, space, roots, results)
            parts.append(results)
        return parts[0]._replace(
            squares=np.concatenate([part.squares for part in parts], axis=1),
            means=np.concatenate([part.means for part in parts], axis=2),
        )


def sums_by_equation(terms: Array, starts: Array) -> Array:
    """Add up the second axis of `terms` between each two neighbouring `starts`. An empty range gives 0."""
    sums = np.zeros((len(terms), len(starts) - 1, *terms.shape[2:]))
    has_terms = starts[1:] > starts[:-1]
    if has_terms.any():
        sums[:, has_terms] = np.add.reduceat(terms, starts[:-1][has_terms], axis=1)
    return sums


def _integers(numbers: Sequence[object]) -> Array:
    return np.array(numbers, np.int64)


def _offsets(sizes: Array) -> Array:
    return np.concatenate([[0], sizes.cumsum()]).astype(np.int64)
