"""The counts of a discrete variable's family, and the scores of the families that have one parent more or fewer.

The discrete variables come first, in ascending order of their `sizes`. A *cell* is a configuration of the parents with
a state of the child, which changes fastest. A family's counts have the shape (cells, columns). Column 0 counts the
cell's rows, and column `offsets[other] + state - 1` those among them in which another variable has that state. State 0
has no column, since it is what the others leave. Only the variables that are small enough to add have columns.
"""

import math
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types

from bnet.arrays import Array
from bnet.kernels.compiling import element_pointer, inlined, intrinsic, kernel

# Indicators are added to the counts so many at a time.
LANES = 32
_CACHE_LINE = 64


@intrinsic
def _add_indicators(typing_context: Any, counts: Any, position: Any, indicators: Any, source: Any) -> Any:
    """Add `LANES` bytes from `indicators.flat[source]` on to as many 16-bit numbers from `counts.flat[position]` on."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        narrow, wide = ir.VectorType(ir.IntType(8), LANES), ir.VectorType(ir.IntType(16), LANES)
        target = builder.bitcast(element_pointer(context, builder, signature, arguments), wide.as_pointer())
        origin = element_pointer(context, builder, signature.replace(args=signature.args[2:]), arguments[2:])
        addend = builder.zext(builder.load(builder.bitcast(origin, narrow.as_pointer()), align=1), wide)
        builder.store(builder.add(builder.load(target, align=2), addend), target, align=2)

    return types.none(counts, types.int64, indicators, types.int64), generate


@kernel(allocates=True, internal=True)
def aligned(padded: Array, first_position: int) -> Array:
    """Return all but one cache line of an array, placed as if it were an aligned array from `first_position` on.

    A vector that straddles two lines is several times slower to add to.
    """
    line = _CACHE_LINE // padded.itemsize
    skipped = (first_position - np.int64(padded.ctypes.data) // padded.itemsize) % line
    return padded[skipped : skipped + len(padded) - line]


@kernel(allocates=False, internal=True)
def configuration_count(sizes: Array, is_parent: Array) -> int:
    """Return the number of configurations of the discrete parents."""
    count = 1
    for variable in range(len(sizes)):
        if is_parent[variable]:
            count *= sizes[variable]
    return count


@kernel(allocates=False, internal=True)
def addable_count(sizes: Array, entries: int, most_entries: int) -> int:
    """Return how many discrete variables have so few states that a table of `entries` could take one as a parent."""
    count = len(sizes)
    while count > 0 and entries * sizes[count - 1] > most_entries:
        count -= 1
    return count


@kernel(allocates=False, internal=True)
def find_configurations(codes: Array, sizes: Array, is_parent: Array, configurations: Array) -> None:
    """Write the configuration of the discrete parents in each row of `codes`, which is (variables, rows)."""
    for row in range(len(configurations)):
        configurations[row] = 0
    for variable in range(len(sizes)):
        if is_parent[variable]:
            _append_digit(configurations, codes[variable], sizes[variable])


@kernel(allocates=False, internal=True)
def _append_digit(numbers: Array, digits: Array, base: int) -> None:
    for row in range(len(numbers)):
        numbers[row] = numbers[row] * base + digits[row]


@kernel(allocates=False, internal=True)
def _add_rows(cells: Array, indicators: Array, vectors: int, counts: Array) -> None:
    for row in range(len(cells)):
        position, source = cells[row] * vectors * LANES, row * indicators.shape[1]
        for vector in range(vectors):
            _add_indicators(counts, position + vector * LANES, indicators, source + vector * LANES)


@kernel(allocates=True, internal=True)
def add_counts(
    codes: Array, indicators: Array, sizes: Array, offsets: Array, child: int, cells: Array, addable: int, counts: Array
) -> None:
    """Add the rows to a family's counts. `cells` has each row's configuration of the parents, and is overwritten.

    `indicators` (rows, a multiple of `LANES`) has a 1 in each column in which the row counts, as far as it reaches.
    There must be fewer than 2**16 rows.
    """
    _append_digit(cells, codes[child], sizes[child])
    stride, columns = indicators.shape[1], counts.shape[1]
    width = min(stride, (columns + LANES - 1) // LANES * LANES)
    short_counts = aligned(np.zeros(len(counts) * width + LANES, np.uint16), 0)
    _add_rows(cells, indicators, width // LANES, short_counts)
    for cell in range(len(counts)):
        target, addend = counts[cell], short_counts[cell * width :]
        if addend[0]:
            for column in range(min(width, columns)):
                target[column] += addend[column]

    # The variables with the most states have no indicators, which would take much memory.
    for other in range(addable):
        if offsets[other + 1] > stride:
            for row in range(len(cells)):
                column = offsets[other] + codes[other, row] - 1
                if column >= max(stride, offsets[other]):
                    counts[cells[row], column] += 1


@inlined
def _times_log(count: float, n_log_n: Array) -> float:
    """Return `count * log(count)`, from the table `n_log_n` if it is long enough."""
    if count < len(n_log_n):
        return float(n_log_n[np.uint64(np.int64(count))])
    return count * math.log(count)


@kernel(allocates=False, internal=True)
def _add_terms(counts: Array, prior: Array, weight: float, sign: float, n_log_n: Array, terms: Array) -> None:
    """Add to `terms` each count's part of a score: `n log n` or, with a `prior`, a ratio of gamma functions."""
    if prior[0] == 0:
        for column in range(len(counts)):
            terms[column] += sign * weight * _times_log(counts[column], n_log_n)
        return
    for column in range(len(counts)):
        if counts[column] > 0:
            terms[column] += sign * (math.lgamma(prior[column] + weight * counts[column]) - math.lgamma(prior[column]))


@kernel(allocates=True, internal=True)
def _column_terms(counts: Array, size: int, row_priors: Array, weight: float, n_log_n: Array) -> Array:
    """Return for each column of `counts` (cells, columns) its log-likelihood or, with priors, its marginal likelihood.

    `row_priors` has, for each column, the pseudo-count of one configuration.
    """
    columns = counts.shape[1]
    terms, totals, cell_priors = np.zeros(columns), np.empty(columns), np.empty(columns)
    for column in range(columns):
        cell_priors[column] = row_priors[column] / size
    for first in range(0, len(counts), size):
        for column in range(columns):
            totals[column] = 0
        for cell in range(first, first + size):
            if counts[cell, 0] > 0:
                own = counts[cell]
                _add_terms(own, cell_priors, weight, 1.0, n_log_n, terms)
                for column in range(columns):
                    totals[column] += own[column]
        if totals[0] > 0:
            _add_terms(totals, row_priors, weight, -1.0, n_log_n, terms)
    return terms


@kernel(allocates=True, internal=True)
def score_counts(
    counts: Array,
    sizes: Array,
    offsets: Array,
    child: int,
    is_parent: Array,
    addable: int,
    penalty: float,
    ess: float,
    weight: float,
    n_log_n: Array,
    scores: Array,
) -> None:
    """Write the score of the family with each variable added or removed, and at `child` that of the family itself.

    A score is the log-likelihood less a `penalty` for each parameter or, if `ess` is positive, the BDeu score. Each
    counted row stands for `weight` cases.
    """
    size, columns = sizes[child], counts.shape[1]
    configurations = len(counts) // size
    # After the counted columns comes one for the state 0 of each variable.
    whole = np.empty((len(counts), columns + addable))
    for cell in range(len(counts)):
        source, target = counts[cell], whole[cell]
        if source[0] == 0:
            target[0] = 0
            continue
        for column in range(columns):
            target[column] = source[column]
        for other in range(addable):
            remainder = source[0]
            for column in range(offsets[other], offsets[other + 1]):
                remainder -= source[column]
            target[columns + other] = remainder
    priors = np.empty(columns + addable)
    priors[0] = ess / configurations
    for other in range(addable):
        priors[columns + other] = priors[0] / sizes[other]
        for column in range(offsets[other], offsets[other + 1]):
            priors[column] = priors[columns + other]

    terms = _column_terms(whole, size, priors, weight, n_log_n)
    cost = penalty * configurations * (size - 1)
    for other in range(addable):
        scores[other] = terms[columns + other] - cost * sizes[other]
        for column in range(offsets[other], offsets[other + 1]):
            scores[other] += terms[column]
    scores[child] = terms[0] - cost

    stride = len(counts)
    for parent in range(len(sizes)):
        if is_parent[parent]:
            stride //= sizes[parent]
            merged = np.zeros((len(counts) // sizes[parent], 1))
            for cell in range(len(counts)):
                merged[cell // (stride * sizes[parent]) * stride + cell % stride, 0] += counts[cell, 0]
            priors[0] = ess / configurations * sizes[parent]
            scores[parent] = _column_terms(merged, size, priors, weight, n_log_n)[0] - cost / sizes[parent]
