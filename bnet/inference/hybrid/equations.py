"""The linear equations of a Gaussian network's families, in every case of its discrete parents and mixtures."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from bnet.arrays import Array
from bnet.cpds.linear_gaussian import LinearGaussian
from bnet.inference.hybrid.systems import LinearSystem, Numbers, sums_by_equation

# A longer sum is taken in parts, since one equation joins all its unknowns in a clique.
_LONGEST_SUM, _TERMS_IN_A_PART = 200, 16

# A float, or an array that broadcasts to (rows, cases).
_Entry = float | Array
# A continuous variable, and one of its dimensions.
_Number = tuple[str, int]


class _Terms(NamedTuple):
    """The columns of each equation's terms, and all their coefficients in turn."""

    scopes: list[list[int]]
    coefficients: list[_Entry]


class EquationBuilder:
    """Collects equations over the `hidden` variables, given with their lengths. Those in `known` go to the constants.

    Each array of `known` has the shape (rows, dimensions).
    """

    def __init__(self, hidden: Mapping[str, int], known: Mapping[str, Array]) -> None:
        self.unknowns: dict[str, range] = {}
        self._count = 0
        for name, length in hidden.items():
            self.unknowns[name] = range(self._count, self._count + length)
            self._count += length
        self._known = known
        self._known_columns: dict[_Number, int] = {}
        self._of_unknowns, self._of_knowns = _Terms([], []), _Terms([], [])
        self._constants: list[_Entry] = []
        self._deviations: list[_Entry] = []
        self._plain_rows: dict[tuple[LinearGaussian, int], tuple[list[float], float, float]] = {}

    def add(
        self, name: str, parents: Sequence[str], rows: LinearGaussian, row: int | Array, component: int | Array
    ) -> None:
        """Add a variable's equations, one for each dimension. `row` and `component` choose its normal in each case."""
        inputs = [(parent, 0) for parent in parents]
        if isinstance(row, int) and rows.intercepts.shape[1:] == (1, 1):
            # Floats are far quicker than arrays for a long chain.
            if (rows, row) not in self._plain_rows:
                slopes, intercept = (-rows.coefficients[row, 0, 0]).tolist(), rows.intercepts.item(row)
                self._plain_rows[rows, row] = ([1.0, *slopes], intercept, rows.covariances.item(row) ** 0.5)
            self._add_equation([(name, 0), *inputs], *self._plain_rows[rows, row])
            return
        transforms, variances = rows.decorrelation
        intercepts = np.einsum("rcij,rcj->rci", transforms, rows.intercepts)
        negated_slopes = -(transforms @ rows.coefficients)
        for dimension in range(intercepts.shape[2]):
            own = np.flatnonzero(transforms[:, :, dimension].any(axis=(0, 1))).tolist()
            coefficients = [transforms[row, component, dimension, each] for each in own]
            coefficients += [negated_slopes[row, component, dimension, each] for each in range(len(parents))]
            constant, deviation = intercepts[row, component, dimension], np.sqrt(variances[row, component, dimension])
            self._add_equation([*((name, each) for each in own), *inputs], coefficients, constant, deviation)

    def system(self, groups: Sequence[Sequence[int]]) -> LinearSystem:
        """Return the structure of the equations, planned to give the covariances of some groups of unknowns."""
        return LinearSystem(self._count, self._of_unknowns.scopes, groups)

    def numbers(self, rows: int, cases: int, *, varies_by_row: bool = False) -> Numbers:
        """Return the numbers, with a system for each case and a right side for each row.

        If the coefficients or deviations are such that it `varies_by_row`, there is a system for each row and case.
        """
        shape = (rows if varies_by_row else 1, cases)
        constants, deviations = _stacked(self._constants, shape)[..., None], _stacked(self._deviations, shape)
        readings = np.array([self._known[name][:, part] for name, part in self._known_columns]).reshape(-1, rows)
        readings = readings[[column for scope in self._of_knowns.scopes for column in scope]]
        readings = readings.T.repeat(cases, axis=0)[..., None] if varies_by_row else readings[None]
        known_terms = _stacked(self._of_knowns.coefficients, shape)[..., None] * readings
        starts = np.cumsum([0, *map(len, self._of_knowns.scopes)])
        magnitudes = abs(constants) + sums_by_equation(abs(known_terms), starts)
        constants = constants - sums_by_equation(known_terms, starts)
        return Numbers(_stacked(self._of_unknowns.coefficients, shape), constants, deviations, magnitudes)

    def _add_equation(
        self, numbers: Sequence[_Number], coefficients: Sequence[_Entry], constant: _Entry, deviation: _Entry
    ) -> None:
        terms, known_scope = [], []
        for number, coefficient in zip(numbers, coefficients, strict=True):
            name, part = number
            if name in self.unknowns:
                terms.append((self.unknowns[name][part], coefficient))
            else:
                known_scope.append(self._known_columns.setdefault(number, len(self._known_columns)))
                self._of_knowns.coefficients.append(coefficient)
        while len(terms) > _LONGEST_SUM:
            starts = range(0, len(terms), _TERMS_IN_A_PART)
            terms = [(self._partial_sum(terms[start : start + _TERMS_IN_A_PART]), 1.0) for start in starts]
        self._append(terms, known_scope, constant, deviation)

    def _partial_sum(self, terms: Sequence[tuple[int, _Entry]]) -> int:
        """Return a new unknown that equals the sum of some terms."""
        self._count += 1
        self._append([*terms, (self._count - 1, -1.0)], [], 0.0, 0.0)
        return self._count - 1

    def _append(
        self, terms: Sequence[tuple[int, _Entry]], known_scope: list[int], constant: _Entry, deviation: _Entry
    ) -> None:
        self._of_unknowns.scopes.append([unknown for unknown, _ in terms])
        self._of_unknowns.coefficients.extend([coefficient for _, coefficient in terms])
        self._of_knowns.scopes.append(known_scope)
        self._constants.append(constant)
        self._deviations.append(deviation)


def _stacked(entries: Sequence[_Entry], shape: tuple[int, int]) -> Array:
    """Return the entries in each row and case, as (rows * cases, entries)."""
    stacked = np.empty((*shape, len(entries)))
    stacked[:] = [entry if isinstance(entry, float) else 0.0 for entry in entries]
    for position, entry in enumerate(entries):
        if not isinstance(entry, float):
            stacked[..., position] = entry
    return stacked.reshape(shape[0] * shape[1], len(entries))
