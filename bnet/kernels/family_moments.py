"""The moments of a continuous variable's family, and the scores of the families that have one parent more or fewer.

The continuous variables are standardised, and are numbered after the discrete ones. A family's *terms* are the constant
1, its continuous parents, and last the child. Its moments have a row for each configuration of the discrete parents:

- first come the sums of the products of each pair of terms, as a lower triangle that is padded to whole vectors;
- then the same for the rows with each state of each discrete variable that could be added;
- and, if there is a discrete parent, the sums of each continuous variable times each term, and times itself.

Without a discrete parent those last sums are in the Gram matrix of the constant and all the continuous variables.
"""

import numpy as np

from bnet.arrays import Array
from bnet.kernels import lanes
from bnet.kernels.compiling import inlined, kernel
from bnet.kernels.family_counts import aligned
from bnet.kernels.gram_regressions import fit_regressions

# The products of so many rows stay in the fastest cache.
_ROWS_IN_A_BLOCK = 256
_VARIABLES_IN_TURN = 16


@kernel(allocates=True, internal=True)
def terms_of(is_parent: Array, child: int, discrete_count: int) -> Array:
    """Return the position of each term in the Gram matrix, in which the constant is first."""
    terms, count = np.zeros(len(is_parent) - discrete_count + 1, np.int64), 1
    for variable in range(discrete_count, len(is_parent)):
        if is_parent[variable]:
            terms[count] = 1 + variable - discrete_count
            count += 1
    terms[count] = 1 + child - discrete_count
    return terms[: count + 1]


@inlined
def in_whole_vectors(length: int) -> int:
    """Return the length rounded up to a multiple of that of a vector."""
    return (length + lanes.WIDTH - 1) // lanes.WIDTH * lanes.WIDTH


@inlined
def triangle_size(term_count: int) -> int:
    """Return the padded length of the triangle of the products of so many terms."""
    return in_whole_vectors(term_count * (term_count + 1) // 2)


@inlined
def _triangle_of_state(offsets: Array, variable: int, state: int) -> int:
    """Return the position of a state's triangle among those of a configuration."""
    return int(offsets[variable] + variable + state)


@inlined
def moment_columns(offsets: Array, addable: int, term_count: int, variable_count: int) -> int:
    """Return the length of one configuration's moments, with the cross products of so many variables."""
    return _triangle_of_state(offsets, addable, 0) * triangle_size(term_count) + in_whole_vectors(
        (term_count + 1) * variable_count
    )


@kernel(allocates=True, internal=True)
def add_moments(
    codes: Array, reals: Array, offsets: Array, terms: Array, configurations: Array, addable: int, moments: Array
) -> None:
    """Add the rows to a family's moments. `reals` is (rows, 1 + continuous variables), with ones first."""
    length, columns = triangle_size(len(terms)), moments.shape[1]
    first_cross_product = _triangle_of_state(offsets, addable, 0) * length
    triangles = aligned(np.zeros(_ROWS_IN_A_BLOCK * length + lanes.WIDTH), 0)
    starts = np.empty(addable, np.int64)
    for other in range(addable):
        starts[other] = _triangle_of_state(offsets, other, 0) * length
    # One configuration's moments fit in the cache, where those of all may not.
    order, ends = _sorted_rows(configurations, len(moments))
    for configuration in range(len(moments)):
        own = moments[configuration]
        for first in range(ends[configuration - 1] if configuration else 0, ends[configuration], _ROWS_IN_A_BLOCK):
            rows = order[first : min(first + _ROWS_IN_A_BLOCK, ends[configuration])]
            for at in range(len(rows)):
                _write_triangle(reals[rows[at]], terms, triangles[at * length :])
                if columns > first_cross_product:
                    _add_cross_products(reals[rows[at]], terms, own[first_cross_product:])
                for lane in range(0, length, lanes.WIDTH):
                    _add_vector(own, lane, triangles, at * length + lane)
            for other in range(0, addable, _VARIABLES_IN_TURN):
                end = min(other + _VARIABLES_IN_TURN, addable)
                _add_by_states(codes[other:end], starts[other:end], rows, triangles, length, own)


@kernel(allocates=False, internal=True)
def _add_by_states(codes: Array, starts: Array, rows: Array, triangles: Array, length: int, moments: Array) -> None:
    """Add each row's triangle to that of its state, for a few variables in turn, so that no sum waits for the last."""
    for lane in range(0, length, lanes.WIDTH):
        for at in range(len(rows)):
            row, addend = rows[at], lanes.load(triangles, at * length + lane)
            for variable in range(len(starts)):
                position = starts[variable] + codes[variable, row] * length + lane
                lanes.store(moments, position, lanes.add_product(lanes.load(moments, position), addend, 1.0))


@kernel(allocates=True, internal=True)
def _sorted_rows(configurations: Array, count: int) -> tuple[Array, Array]:
    """Return the rows in order of their configurations, and where those of each end, by counting sort."""
    ends, order = np.zeros(count + 1, np.int64), np.empty(len(configurations), np.uint32)
    for row in range(len(configurations)):
        ends[configurations[row] + 1] += 1
    for configuration in range(count):
        ends[configuration + 1] += ends[configuration]
    for row in range(len(configurations)):
        order[ends[configurations[row]]] = row
        ends[configurations[row]] += 1
    return order, ends


@inlined
def _write_triangle(values: Array, terms: Array, triangle: Array) -> None:
    position = 0
    for first in range(len(terms)):
        for second in range(first + 1):
            triangle[position] = values[terms[first]] * values[terms[second]]
            position += 1


@inlined
def _add_vector(target: Array, position: int, source: Array, start: int) -> None:
    lanes.store(target, position, lanes.add_product(lanes.load(target, position), lanes.load(source, start), 1.0))


@kernel(allocates=False, internal=True)
def _add_cross_products(values: Array, terms: Array, cross_products: Array) -> None:
    """Add each value times each term, and then times itself."""
    for term in range(len(terms)):
        sums, factor = cross_products[term * len(values) :], values[terms[term]]
        for other in range(len(values)):
            sums[other] += factor * values[other]
    sums = cross_products[len(terms) * len(values) :]
    for other in range(len(values)):
        sums[other] += values[other] * values[other]


@kernel(allocates=True, internal=True)
def unpacked_grams(moments: Array, size: int, weight: float) -> Array:
    """Return the first triangle in each row of the moments as a matrix, of shape (configurations, size, size)."""
    grams = np.empty((len(moments), size, size))
    for configuration in range(len(moments)):
        _unpack(moments[configuration], size, weight, grams[configuration])
    return grams


@inlined
def _unpack(triangle: Array, size: int, weight: float, gram: Array) -> None:
    position = 0
    for row in range(size):
        for column in range(row + 1):
            gram[row, column] = weight * triangle[position]
            position += 1


@kernel(allocates=False, internal=True)
def _split_by_states(moments: Array, start: int, states: int, size: int, weight: float, grams: Array) -> None:
    """Write the Gram matrices with one more discrete parent, whose triangles begin at `start`."""
    for configuration in range(len(moments)):
        for state in range(states):
            triangle = moments[configuration, start + state * triangle_size(size) :]
            _unpack(triangle, size, weight, grams[configuration * states + state])


@kernel(allocates=False, internal=True)
def _merge_states(own: Array, stride: int, states: int, grams: Array) -> None:
    """Write the Gram matrices without a discrete parent, whose state changes every `stride` configurations."""
    for merged in range(len(own) // states):
        first = merged // stride * stride * states + merged % stride
        for row in range(own.shape[1]):
            for column in range(row + 1):
                grams[merged, row, column] = 0
                for state in range(states):
                    grams[merged, row, column] += own[first + state * stride, row, column]


@kernel(allocates=False, internal=True)
def _remove_term(own: Array, place: int, grams: Array) -> None:
    """Write the Gram matrices without the term at `place`."""
    for configuration in range(len(own)):
        for row in range(own.shape[1] - 1):
            for column in range(row + 1):
                old_row, old_column = row if row < place else row + 1, column if column < place else column + 1
                grams[configuration, row, column] = own[configuration, old_row, old_column]


@kernel(allocates=False, internal=True)
def _insert_term(own: Array, place: int, cross_products: Array, grams: Array) -> None:
    """Write the Gram matrices with a new term at `place`. It has `cross_products` with each term, and last with itself.

    The place matters, since the last of some collinear terms is dropped, and a family must always score the same.
    """
    size = own.shape[1]
    for configuration in range(len(own)):
        gram, new = grams[configuration], cross_products[configuration]
        for row in range(size):
            new_row = row if row < place else row + 1
            for column in range(row + 1):
                gram[new_row, column if column < place else column + 1] = own[configuration, row, column]
            gram[max(new_row, place), min(new_row, place)] = new[row]
        gram[place, place] = new[size]


@kernel(allocates=False, internal=True)
def _gather_cross_products(
    moments: Array, start: int, overall: Array, terms: Array, new_term: int, weight: float, gathered: Array
) -> None:
    """Write each configuration's sums of a new term times each term and itself, which begin at `start`."""
    for configuration in range(len(moments)):
        for term in range(len(terms) + 1):
            if moments.shape[1] > start:
                total = moments[configuration, start + term * len(overall) + new_term]
            else:
                total = overall[terms[term] if term < len(terms) else new_term, new_term]
            gathered[configuration, term] = weight * total


@kernel(allocates=True, internal=True)
def score_moments(
    moments: Array,
    overall: Array,
    sizes: Array,
    offsets: Array,
    child: int,
    is_parent: Array,
    addable: int,
    penalty: float,
    weight: float,
    scores: Array,
) -> None:
    """Write the score of the family with each variable added or removed, and at `child` that of the family itself.

    `overall` is the Gram matrix of all the rows, each of which stands for `weight` cases. A score is the log-likelihood
    less a `penalty` for each parameter.
    """
    terms = terms_of(is_parent, child, len(sizes))
    size, configurations = len(terms), len(moments)
    own = unpacked_grams(moments, size, weight)
    most_configurations = configurations * sizes[addable - 1] if addable else configurations
    grams, fitted = np.empty((most_configurations, size + 1, size + 1)), np.empty((most_configurations, size + 1))
    scratch, cross_products = np.empty((2, size + 1, size + 1)), np.empty((configurations, size + 1))

    stride = configurations
    for other in range(len(sizes)):
        if is_parent[other]:
            count, stride = configurations // sizes[other], stride // sizes[other]
            _merge_states(own, stride, sizes[other], grams)
        elif other < addable:
            count, start = configurations * sizes[other], _triangle_of_state(offsets, other, 0) * triangle_size(size)
            _split_by_states(moments, start, sizes[other], size, weight, grams)
        else:
            continue
        scores[other] = fit_regressions(grams[:count], size, scratch, fitted) - penalty * count * size

    place, start = 1, _triangle_of_state(offsets, addable, 0) * triangle_size(size)
    for other in range(len(sizes), len(is_parent)):
        if is_parent[other]:
            _remove_term(own, place, grams)
            new_size, place = size - 1, place + 1
        elif other != child:
            _gather_cross_products(moments, start, overall, terms, 1 + other - len(sizes), weight, cross_products)
            _insert_term(own, place, cross_products, grams)
            new_size = size + 1
        else:
            continue
        log_likelihood = fit_regressions(grams[:configurations], new_size, scratch, fitted)
        scores[other] = log_likelihood - penalty * configurations * new_size
    scores[child] = fit_regressions(own, size, scratch, fitted) - penalty * configurations * size
