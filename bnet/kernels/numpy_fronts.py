"""Sparse least squares with equality constraints, by multifrontal QR decomposition with Givens rotations.

A noisy equation is scaled to a deviation of 1. An exact one is a pivot of Gaussian elimination, and is never rotated.
These functions run as they are for a small job, and `fronts` compiles them for a large one.
"""

import math
from typing import NamedTuple

from bnet.arrays import Array

EMPTY, NOISY, EXACT = 0, 1, 2
# What is left of terms that cancel to within this share is rounding. In an exact equation it would be taken for a
# constraint, so there the margin is wider.
_ROUNDING, _ROUNDING_IF_EXACT = 4e-15, 1e-11


class Fronts(NamedTuple):
    """The cliques of an elimination order, children first. Each eliminates its first unknowns, the pivots.

    Attributes:
        starts: Where each front's unknowns begin in the next two arrays, and where the last ends.
        unknowns: The number of each unknown.
        places: For an unknown that is no pivot, its position in the parent front.
        pivots: The number of pivots in each front.
        parents: The front to which each hands the equations that it leaves.
        squares: The sum of the squared widths of the fronts before each, and of all.
    """

    starts: Array
    unknowns: Array
    places: Array
    pivots: Array
    parents: Array
    squares: Array


class Equations(NamedTuple):
    """The structure of the equations, as compressed sparse rows. `places` are positions in an equation's front."""

    starts: Array
    places: Array
    fronts: Array


class Workspace(NamedTuple):
    """Each front's triangular matrix with its constants, the kind of each row, and one row with its largest terms."""

    triangles: Array
    constants: Array
    kinds: Array
    row: Array
    row_constants: Array
    largest: Array


def factorise(
    fronts: Fronts,
    equations: Equations,
    coefficients: Array,
    constants: Array,
    kinds: Array,
    space: Workspace,
    squares: Array,
) -> None:
    """Triangularise one system, whose `constants` are (equations, right sides).

    Add the squared residuals of each right side to `squares`. An exact equation that repeats others is dropped.
    """
    space.kinds[:] = EMPTY
    space.row[:] = 0
    for equation in range(len(kinds)):
        for term in range(equations.starts[equation], equations.starts[equation + 1]):
            space.row[equations.places[term]] = coefficients[term]
        for side in range(len(squares)):
            space.row_constants[side] = constants[equation, side]
        absorb(fronts, equations.fronts[equation], kinds[equation], space, squares)
    for front in range(len(fronts.pivots)):
        start = fronts.starts[front]
        width = fronts.starts[front + 1] - start
        for row in range(fronts.pivots[front], width):
            if space.kinds[start + row] == EMPTY:
                continue
            for column in range(row, width):
                space.row[fronts.places[start + column]] = space.triangles[fronts.squares[front] + row * width + column]
            for side in range(len(squares)):
                space.row_constants[side] = space.constants[start + row, side]
            absorb(fronts, fronts.parents[front], space.kinds[start + row], space, squares)


def absorb(fronts: Fronts, front: int, kind: int, space: Workspace, squares: Array) -> None:
    """Merge the workspace's row into a front's triangle, and leave that row zero."""
    row, row_constants, triangles, largest = space.row, space.row_constants, space.triangles, space.largest
    start = fronts.starts[front]
    width = fronts.starts[front + 1] - start
    for column in range(width):
        largest[column] = 0.0
    for position in range(width):
        if row[position] == 0:
            continue
        slot, first = start + position, fronts.squares[front] + position * width
        held = space.kinds[slot]
        if held == EMPTY or (held == NOISY and kind == EXACT):
            for column in range(position, width):
                displaced = 0.0 if held == EMPTY else triangles[first + column]
                triangles[first + column], row[column] = row[column], displaced
            for side in range(len(squares)):
                space.constants[slot, side], row_constants[side] = row_constants[side], space.constants[slot, side]
            space.kinds[slot], kind = kind, held
            if kind == EMPTY:
                return

        is_rotation = space.kinds[slot] == NOISY
        if is_rotation:
            length = math.hypot(triangles[first + position], row[position])
            cosine, sine = triangles[first + position] / length, row[position] / length
            triangles[first + position] = length
        else:
            cosine, sine = 1.0, row[position] / triangles[first + position]
        row[position] = 0.0
        for column in range(position + 1, width):
            above, below = triangles[first + column], row[column]
            if is_rotation:
                triangles[first + column] = cosine * above + sine * below
            left = cosine * below - sine * above
            rounding = _ROUNDING * abs(sine * above)
            if kind == EXACT:
                largest[column] = max(largest[column], abs(sine * above))
                rounding = _ROUNDING_IF_EXACT * largest[column]
            row[column] = 0.0 if abs(left) < rounding else left
        for side in range(len(squares)):
            above, below = space.constants[slot, side], row_constants[side]
            if is_rotation:
                space.constants[slot, side] = cosine * above + sine * below
            row_constants[side] = cosine * below - sine * above
    if kind == NOISY:
        for side in range(len(squares)):
            squares[side] += row_constants[side] * row_constants[side]


def substitute(fronts: Fronts, space: Workspace, means: Array) -> tuple[float, int]:
    """Fill `means`, of shape (unknowns, right sides), by back substitution.

    Return the logarithm of the determinant and the number of exact pivots. It is NaN if a pivot has underflowed.
    """
    log_determinant, exact_pivots = 0.0, 0
    for front in range(len(fronts.pivots) - 1, -1, -1):
        start = fronts.starts[front]
        width = fronts.starts[front + 1] - start
        for row in range(fronts.pivots[front] - 1, -1, -1):
            if space.kinds[start + row] == EMPTY:
                return math.nan, 0
            first = fronts.squares[front] + row * width
            log_determinant += math.log(abs(space.triangles[first + row]))
            if space.kinds[start + row] == EXACT:
                exact_pivots += 1
            for side in range(means.shape[1]):
                total = space.constants[start + row, side]
                for column in range(row + 1, width):
                    total -= space.triangles[first + column] * means[fronts.unknowns[start + column], side]
                means[fronts.unknowns[start + row], side] = total / space.triangles[first + row]
    return log_determinant, exact_pivots


def fill_roots(fronts: Fronts, space: Workspace, roots: Array) -> None:
    """Give each front an upper triangular root of its covariance, so that every variance is a sum of squares."""
    for front in range(len(fronts.pivots) - 1, -1, -1):
        start, first = fronts.starts[front], fronts.squares[front]
        width = fronts.starts[front + 1] - start
        roots[first : first + width * width] = 0
        if fronts.pivots[front] < width:
            inherit_root(fronts, front, space.row, roots)
        for row in range(fronts.pivots[front] - 1, -1, -1):
            own, diagonal = first + row * width, space.triangles[first + row * width + row]
            if space.kinds[start + row] == NOISY:
                roots[own + row] = 1 / diagonal
            for column in range(width):
                space.largest[column] = 0.0
            for later in range(row + 1, width):
                coefficient = space.triangles[own + later] / diagonal
                if coefficient == 0:
                    continue
                for column in range(later, width):
                    term = coefficient * roots[first + later * width + column]
                    roots[own + column] -= term
                    space.largest[column] += abs(term)
            for column in range(row + 1, width):
                if abs(roots[own + column]) < _ROUNDING * space.largest[column]:
                    roots[own + column] = 0.0


def inherit_root(fronts: Fronts, front: int, column: Array, roots: Array) -> None:
    """Fill the root for the unknowns that a front shares with its parent, by rotating in the parent's columns."""
    start, first, pivots = fronts.starts[front], fronts.squares[front], fronts.pivots[front]
    width, parent = fronts.starts[front + 1] - start, fronts.parents[front]
    parent_width = fronts.starts[parent + 1] - fronts.starts[parent]
    for source in range(parent_width):
        for row in range(pivots, width):
            column[row] = roots[fronts.squares[parent] + fronts.places[start + row] * parent_width + source]
        for last in range(width - 1, pivots - 1, -1):
            if column[last] == 0:
                continue
            length = math.hypot(roots[first + last * width + last], column[last])
            cosine, sine = roots[first + last * width + last] / length, column[last] / length
            for row in range(pivots, last + 1):
                held = roots[first + row * width + last]
                roots[first + row * width + last] = cosine * held + sine * column[row]
                left = cosine * column[row] - sine * held
                column[row] = 0.0 if abs(left) < _ROUNDING * abs(sine * held) else left


class Results(NamedTuple):
    """What `solve` fills for each system.

    `squares` has the shape (systems, right sides), `means` (systems, unknowns, right sides), and `covariances`
    (systems, pairs).
    """

    log_determinants: Array
    exact_pivots: Array
    squares: Array
    means: Array
    covariances: Array


def solve(
    fronts: Fronts,
    equations: Equations,
    pairs: Array,
    coefficients: Array,
    constants: Array,
    kinds: Array,
    space: Workspace,
    roots: Array,
    results: Results,
) -> None:
    """Solve systems of one structure. Each row of `pairs` is a front and two positions, whose covariance is wanted."""
    for system in range(len(kinds)):
        squares = results.squares[system]
        factorise(fronts, equations, coefficients[system], constants[system], kinds[system], space, squares)
        log_determinant, exact_pivots = substitute(fronts, space, results.means[system])
        results.log_determinants[system], results.exact_pivots[system] = log_determinant, exact_pivots
        if len(pairs) == 0 or math.isnan(log_determinant):
            continue
        fill_roots(fronts, space, roots)
        for pair in range(len(pairs)):
            front = pairs[pair, 0]
            width = fronts.starts[front + 1] - fronts.starts[front]
            one, other = fronts.squares[front] + pairs[pair, 1] * width, fronts.squares[front] + pairs[pair, 2] * width
            total = 0.0
            for column in range(width):
                total += roots[one + column] * roots[other + column]
            results.covariances[system, pair] = total
