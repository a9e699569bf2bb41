"""Deterministic CPTs as functions, and sums of products that visit only the terms which those allow.

The CPT of `C = A + B` has an entry for each A, B and C, but a 1 only for each A and B. So a sum of products with it
runs over the free variables A and B alone, and looks C up.
"""

import math
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from bnet.arrays import Array
from bnet.cpds.base import LARGEST_DENSE_FUNCTION, TabularCPD
from bnet.graph.contraction import TERMS_IN_A_BLOCK
from bnet.inference.factors import Factor, Scope, sliced

# The result of a function where its child would be in a state that is ruled out.
RULED_OUT = -1


def with_determined_variables(
    variables: Iterable[int], families: Iterable[tuple[TabularCPD | None, Sequence[int]]]
) -> set[int]:
    """Return some variables together with all those that are deterministic functions of them.

    `families` has the CPT, if there is one, and the parents of each variable in turn. Parents come before children.
    """
    determined = set(variables)
    for variable, (table, parents) in enumerate(families):
        if table and variable not in determined and determined.issuperset(parents) and table.is_deterministic:
            determined.add(variable)
    return determined


class Function(NamedTuple):
    """A factor that is 1 where the `child`, of `size` states, is at the position `results[parents]`, and else 0."""

    parents: Scope
    child: int
    size: int
    results: Array
    # Whether any of the results may be `RULED_OUT`.
    is_partial: bool = False

    @property
    def scope(self) -> Scope:
        return (*self.parents, self.child)

    def keeping(self, states: Mapping[int, Array]) -> "Function":
        """Return the function with the axis of each variable in `states` cut down to the listed positions."""
        results = Factor(self.parents, self.results, 0).keeping(states).values
        if self.child not in states:
            return self._replace(results=results)
        kept = states[self.child]
        # `RULED_OUT` selects the extra entry at the end.
        positions = np.full(self.size + 1, RULED_OUT, np.int32)
        positions[kept] = np.arange(len(kept))
        return Function(self.parents, self.child, len(kept), np.asarray(positions[results]), is_partial=True)

    def fixing(self, states: Mapping[int, int], dtype: type) -> "Function | Factor":
        """Return what is left when each variable in `states` is held at a position.

        That is a plain factor, with values of this type, if the child is held or the table has become small.
        """
        parents, results = sliced(self.parents, self.results, states)
        if self.child in states:
            return _indicator(parents, results == states[self.child], dtype)
        if not parents or results.size * self.size <= LARGEST_DENSE_FUNCTION:
            return _indicator((*parents, self.child), results[..., None] == np.arange(self.size), dtype)
        return self._replace(parents=parents, results=results)

    def stand_in(self, dtype: type) -> Factor:
        """Return a factor of ones on the child, which takes the place of its CPT among the plain factors."""
        return Factor((self.child,), np.ones(self.size, dtype), 0)

    def fill(self, states: Array, rng: "np.random.Generator") -> None:
        """Set the child in a batch of samples, of shape (variables, samples), that has the parents' states."""
        states[self.child] = self.results[tuple([states[parent] for parent in self.parents])]


class Block(NamedTuple):
    """Some terms of a sum. `positions` has an array for each variable, and all of them broadcast to `shape`."""

    positions: dict[int, Array]
    shape: tuple[int, ...]
    # Which terms the functions allow, or None if they allow all.
    is_allowed: Array | None

    def read(self, scope: Scope, values: Array) -> Array:
        """Return a table's entry for each term, as an array that broadcasts to `shape`."""
        return np.asarray(values[tuple([self.positions[variable] for variable in scope])], values.dtype)

    def places(self, scope: Scope, shape: Sequence[int]) -> Array:
        """Return the index of each allowed term in a flat table with this scope and shape."""
        places = np.zeros((), np.intp)
        for variable, size in zip(scope, shape, strict=True):
            places = places * np.intp(size) + self.positions[variable]
        return self.flat(places)

    def flat(self, values: Array) -> Array:
        """Return the allowed terms of an array that broadcasts to `shape`, as a flat one."""
        values = np.broadcast_to(values, self.shape)
        return values.ravel() if self.is_allowed is None else values[self.is_allowed]


class Terms:
    """The joint states of some variables that functions allow: one for each joint state of the free variables.

    Args:
        sizes: The number of states of the variables, apart from those of the functions.
        functions: Each comes after any whose child is its parent.
        fixed: The positions at which some variables are held.
    """

    def __init__(
        self, sizes: Mapping[int, int], functions: Sequence[Function], fixed: Mapping[int, int] | None = None
    ) -> None:
        self.sizes = dict(sizes)
        for function in functions:
            self.sizes.update(zip(function.scope, (*function.results.shape, function.size), strict=True))
        self._functions = functions
        self._fixed = {variable: fixed[variable] for variable in self.sizes if variable in fixed} if fixed else {}
        bound = {function.child for function in functions}.union(self._fixed)
        self._free = sorted(self.sizes.keys() - bound)
        self.count = math.prod(self.shape(self._free))

    def scope(self, keep: Collection[int]) -> Scope:
        """Return those of the variables that are in `keep`."""
        return tuple([variable for variable in self.sizes if variable in keep])

    def shape(self, scope: Sequence[int]) -> list[int]:
        """Return the shape of a table over some of the variables."""
        return [self.sizes[variable] for variable in scope]

    def blocks(self) -> Iterator[Block]:
        """Yield all the terms, cut along the longest axis into blocks that fit in the cache."""
        axes = [np.arange(size) for size in self.shape(self._free)]
        if self.count <= TERMS_IN_A_BLOCK:
            yield self._block(axes)
            return
        longest = max(range(len(axes)), key=lambda axis: len(axes[axis]))
        pieces = min(math.ceil(self.count / TERMS_IN_A_BLOCK), len(axes[longest]))
        for piece in np.array_split(axes[longest], pieces):
            yield self._block([*axes[:longest], piece, *axes[longest + 1 :]])

    def _block(self, axes: Sequence[Array]) -> Block:
        """Return the terms in which each free variable is at one of the positions that are listed for it."""
        shape = tuple(map(len, axes))
        positions = {variable: np.array(position) for variable, position in self._fixed.items()}
        positions.update(zip(self._free, np.ix_(*axes), strict=True))
        is_allowed = None
        for function in self._functions:
            results = np.asarray(function.results[tuple([positions[parent] for parent in function.parents])])
            if function.child in self._fixed:
                agrees = results == self._fixed[function.child]
            else:
                positions[function.child] = results
                agrees = results != RULED_OUT if function.is_partial else None
            if agrees is not None:
                is_allowed = agrees if is_allowed is None else is_allowed & agrees
        return Block(positions, shape, None if is_allowed is None else np.broadcast_to(is_allowed, shape))


def _indicator(scope: Scope, holds: Array, dtype: type) -> Factor:
    return Factor(scope, np.asarray(holds).astype(np.int8).astype(dtype), 0)
