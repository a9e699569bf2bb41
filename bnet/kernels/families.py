"""The statistics and scores of many families at once, for structure learning.

Family `i` has the child `children[i]`, and the parents that row `i` of the Boolean matrix `are_parents` marks. The
statistics of all of them are one flat array, so those of different rows simply add up. `family_counts` and
`family_moments` describe a family's part of it.
"""

import numpy as np

from bnet.arrays import Array
from bnet.kernels.compiling import kernel
from bnet.kernels.family_counts import (
    add_counts,
    addable_count,
    aligned,
    configuration_count,
    find_configurations,
    score_counts,
)
from bnet.kernels.family_moments import (
    add_moments,
    in_whole_vectors,
    moment_columns,
    score_moments,
    terms_of,
    unpacked_grams,
)
from bnet.kernels.gram_regressions import fit_regressions
from bnet.kernels.lanes import WIDTH

# The columns of a layout: where a family's statistics start and end, their rows, and how many variables they can add.
START, END, ROWS, ADDABLE = range(4)


@kernel(allocates=False)
def set_indicators(codes: Array, offsets: Array, indicators: Array) -> None:
    """Put a 1 in each column of the zeros `indicators` (rows, columns) in which a row of `codes` counts."""
    columns = indicators.shape[1]
    for row in range(len(indicators)):
        indicators[row, 0] = 1
        for variable in range(len(codes)):
            column = offsets[variable] + codes[variable, row] - 1
            has_column = (column >= offsets[variable]) & (column < columns)
            # Writing to column 0 again is faster than a branch that cannot be predicted.
            indicators[row, column if has_column else 0] = 1


@kernel(allocates=True)
def lay_out(sizes: Array, offsets: Array, children: Array, are_parents: Array, most_entries: int) -> Array:
    """Return the layout of the statistics, of shape (families, 4). With no `most_entries`, no parent can be added."""
    layout, start = np.empty((len(children), 4), np.int64), 0
    for family in range(len(children)):
        child, is_parent = children[family], are_parents[family]
        rows = configuration_count(sizes, is_parent)
        if child < len(sizes):
            rows *= sizes[child]
            addable = addable_count(sizes, rows, most_entries)
            columns = offsets[addable]
        else:
            start = in_whole_vectors(start)
            term_count = len(terms_of(is_parent, child, len(sizes)))
            addable = addable_count(sizes, rows * term_count, most_entries)
            with_cross_products = 1 + len(is_parent) - len(sizes) if rows > 1 and most_entries else 0
            columns = moment_columns(offsets, addable, term_count, with_cross_products)
        layout[family, START], layout[family, END] = start, start + rows * columns
        layout[family, ROWS], layout[family, ADDABLE] = rows, addable
        start += rows * columns
    return layout


@kernel(allocates=True)
def no_statistics(layout: Array) -> Array:
    """Return the statistics of no rows."""
    return aligned(np.zeros(layout[-1, END] - layout[0, START] + WIDTH), layout[0, START])


@kernel(allocates=True, internal=True)
def _part(statistics: Array, layout: Array, family: int) -> Array:
    """Return one family's statistics, as a matrix."""
    first, rows = layout[family, START] - layout[0, START], layout[family, ROWS]
    length = layout[family, END] - layout[family, START]
    return statistics[first : first + length].reshape((rows, length // rows))


@kernel(allocates=True)
def add_statistics(
    codes: Array,
    indicators: Array,
    reals: Array,
    gram: Array,
    sizes: Array,
    offsets: Array,
    children: Array,
    are_parents: Array,
    layout: Array,
    statistics: Array,
) -> None:
    """Add some rows to the statistics. `gram` is their `reals.T @ reals`."""
    configurations = np.empty(len(reals), np.int32)
    for family in range(len(children)):
        child, is_parent, addable = children[family], are_parents[family], layout[family, ADDABLE]
        own = _part(statistics, layout, family)
        if child < len(sizes):
            find_configurations(codes, sizes, is_parent, configurations)
            add_counts(codes, indicators, sizes, offsets, child, configurations, addable, own)
            continue
        terms = terms_of(is_parent, child, len(sizes))
        if len(own) == 1 and addable == 0:
            position = 0
            for row in range(len(terms)):
                for column in range(row + 1):
                    own[0, position] += gram[terms[row], terms[column]]
                    position += 1
        else:
            find_configurations(codes, sizes, is_parent, configurations)
            add_moments(codes, reals, offsets, terms, configurations, addable, own)


@kernel(allocates=True)
def score_families(
    statistics: Array,
    gram: Array,
    sizes: Array,
    offsets: Array,
    children: Array,
    are_parents: Array,
    layout: Array,
    penalty: float,
    ess: float,
    weight: float,
    n_log_n: Array,
    scores: Array,
) -> None:
    """Fill `scores` (families, variables) with the score of each family once that variable is added or removed.

    The child's own column gets the score of the family as it is. A change that is not possible scores minus infinity.
    """
    for family in range(len(children)):
        child, is_parent, addable = children[family], are_parents[family], layout[family, ADDABLE]
        own, result = _part(statistics, layout, family), scores[family]
        for other in range(len(result)):
            result[other] = -np.inf
        if child < len(sizes):
            score_counts(own, sizes, offsets, child, is_parent, addable, penalty, ess, weight, n_log_n, result)
        else:
            score_moments(own, gram, sizes, offsets, child, is_parent, addable, penalty, weight, result)


@kernel(allocates=True)
def regressions(moments: Array, term_count: int) -> Array:
    """Return the intercept, the coefficients and the variance for each row of a continuous family's moments."""
    fitted, scratch = np.empty((len(moments), term_count)), np.empty((2, term_count, term_count))
    fit_regressions(unpacked_grams(moments, term_count, 1.0), term_count, scratch, fitted)
    return fitted
