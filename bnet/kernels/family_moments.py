"""The moments of a continuous variable's family, and the scores of the families that have one parent more or fewer.

The continuous variables are standardised, and are numbered after the discrete ones. A family's *terms* are the constant
1, its continuous parents, and last the child. Its moments have a row for each configuration of the discrete parents:

- first come the sums of the products of each pair of terms, as a lower triangle that is padded to whole vectors;
- then the same for the rows with each state of each discrete variable that could be added;
- and, if there is a discrete parent, the sums of each continuous variable times each term, and times itself.

Without a discrete parent those last sums are in the Gram matrix of the constant and all the continuous variables.
"""

import math

import numpy as np

from bnet.arrays import Array
from bnet.kernels import lanes
from bnet.kernels.compiling import inlined, kernel

# As a share of a variable's variance, the least variance of its residual.
VARIANCE_FLOOR = 1e-9
# A smaller variance is only the rounding of the sums of products, which must not decide between families.
_ROUNDING = 1e-12
# A configuration needs so many more cases than coefficients for a regression of its own.
SPARE_CASES = 4
# It needs so many if that regression is exact, since a few equal values may be chance, or one case that is repeated.
_CASES_FOR_AN_EXACT_FIT = 30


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
def triangle_size(term_count: int) -> int:
    """Return the room that the products of so many terms take."""
    return (term_count * (term_count + 1) // 2 + lanes.WIDTH - 1) // lanes.WIDTH * lanes.WIDTH


@inlined
def _triangle_of_state(offsets: Array, variable: int, state: int) -> int:
    """Return the position of a state's triangle among those of a configuration."""
    return int(offsets[variable] + variable + state)


@inlined
def moment_columns(offsets: Array, addable: int, term_count: int, crossed_variables: int) -> int:
    """Return the length of one configuration's moments."""
    return _triangle_of_state(offsets, addable, 0) * triangle_size(term_count) + (term_count + 1) * crossed_variables


@kernel(allocates=True, internal=True)
def add_moments(
    codes: Array, reals: Array, offsets: Array, terms: Array, configurations: Array, addable: int, moments: Array
) -> None:
    """Add the rows to a family's moments. `reals` is (rows, 1 + continuous variables), with ones first."""
    room, columns, width = triangle_size(len(terms)), moments.shape[1], reals.shape[1]
    first_crossed = _triangle_of_state(offsets, addable, 0) * room
    products = np.zeros(room)
    for row in range(len(reals)):
        values, position = reals[row], 0
        for first in range(len(terms)):
            for second in range(first + 1):
                products[position] = values[terms[first]] * values[terms[second]]
                position += 1
        start = configurations[row] * columns
        for lane in range(0, room, lanes.WIDTH):
            vector = lanes.load(products, lane)
            lanes.store(moments, start + lane, lanes.add_product(lanes.load(moments, start + lane), vector, 1.0))
            for other in range(addable):
                position = start + _triangle_of_state(offsets, other, codes[other, row]) * room + lane
                lanes.store(moments, position, lanes.add_product(lanes.load(moments, position), vector, 1.0))
        if columns > first_crossed:
            crossed = moments[configurations[row], first_crossed:]
            for term in range(len(terms)):
                sums, factor = crossed[term * width :], values[terms[term]]
                for other in range(width):
                    sums[other] += factor * values[other]
            sums = crossed[len(terms) * width :]
            for other in range(width):
                sums[other] += values[other] * values[other]


@kernel(allocates=False, internal=True)
def _least_squares(gram: Array, size: int, work: Array, coefficients: Array) -> float:
    """Regress the last of `size` terms on the others by an LDL decomposition, and return the residual sum of squares.

    Only the lower triangle of `gram` is read. A term that is collinear with earlier ones gets the coefficient 0.
    """
    for row in range(size):
        for column in range(row + 1):
            remainder = gram[row, column]
            for earlier in range(column):
                remainder -= work[row, earlier] * work[earlier, column]
            # The upper triangle holds L's transpose times D.
            work[column, row] = remainder
            if column < row:
                is_collinear = work[column, column] <= VARIANCE_FLOOR * gram[0, 0]
                work[row, column] = 0.0 if is_collinear else remainder / work[column, column]
    for term in range(size - 2, -1, -1):
        coefficients[term] = work[size - 1, term]
        for later in range(term + 1, size - 1):
            coefficients[term] -= work[later, term] * coefficients[later]
    return float(work[size - 1, size - 1])


@kernel(allocates=False, internal=True)
def _squared_residuals(gram: Array, size: int, coefficients: Array) -> float:
    """Return the sum of the squared residuals under coefficients that were fitted to other cases."""
    total = gram[size - 1, size - 1]
    for row in range(size - 1):
        total += coefficients[row] * (coefficients[row] * gram[row, row] - 2 * gram[size - 1, row])
        for column in range(row):
            total += 2 * coefficients[row] * coefficients[column] * gram[row, column]
    return float(total)


@kernel(allocates=False, internal=True)
def fit_regressions(grams: Array, size: int, pooled: Array, work: Array, fitted: Array) -> float:
    """Fit a regression to each of `grams` (configurations, terms, terms), and return the log-likelihood.

    Each row of `fitted` gets `size - 1` coefficients and a variance. A configuration with too few cases would fit
    almost perfectly by chance, so it gets the regression of all the cases. `pooled` and `work` are scratch matrices.
    """
    log_likelihood, first_pooled = 0.0, -1
    for configuration in range(len(grams)):
        gram, own = grams[configuration], fitted[configuration]
        cases = gram[0, 0]
        has_own, squares = len(grams) == 1, 0.0
        if has_own or cases >= size - 1 + SPARE_CASES:
            squares = _least_squares(gram, size, work, own)
            has_own = has_own or squares > VARIANCE_FLOOR * cases or cases >= _CASES_FOR_AN_EXACT_FIT
        if has_own:
            own[size - 1] = max(squares / cases, VARIANCE_FLOOR)
        else:
            if first_pooled < 0:
                first_pooled = configuration
                for row in range(size):
                    for column in range(row + 1):
                        pooled[row, column] = 0
                        for each in range(len(grams)):
                            pooled[row, column] += grams[each, row, column]
                own[size - 1] = max(_least_squares(pooled, size, work, own) / pooled[0, 0], VARIANCE_FLOOR)
            for term in range(size):
                own[term] = fitted[first_pooled, term]
            squares = _squared_residuals(gram, size, own)
        if squares < _ROUNDING * cases:
            squares = 0.0
        log_likelihood -= (cases * math.log(2 * math.pi * own[size - 1]) + squares / own[size - 1]) / 2
    return log_likelihood


@kernel(allocates=False, internal=True)
def add_triangle(triangle: Array, size: int, without: int, weight: float, gram: Array) -> None:
    """Add a packed triangle of `size` terms to the lower triangle of `gram`, leaving out the term `without`."""
    position = 0
    for row in range(size):
        for column in range(row + 1):
            if row != without and column != without:
                new_row = row - 1 if row > without else row
                new_column = column - 1 if column > without else column
                gram[new_row, new_column] += weight * triangle[position]
            position += 1


@kernel(allocates=False, internal=True)
def _insert_term(gram: Array, size: int, products: Array, square: float) -> None:
    """Put a new term before the last of `size`. `products` has its sum of products with each of them."""
    child = size - 1
    for term in range(child):
        gram[size, term] = gram[child, term]
        gram[child, term] = products[term]
    gram[size, size] = gram[child, child]
    gram[size, child] = products[child]
    gram[child, child] = square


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
    size, configurations, width = len(terms), len(moments), len(overall)
    room = triangle_size(size)
    first_crossed = _triangle_of_state(offsets, addable, 0) * room
    most_configurations = configurations * sizes[addable - 1] if addable else configurations
    grams, fitted = np.empty((most_configurations, size + 1, size + 1)), np.empty((most_configurations, size + 1))
    pooled, work, products = np.empty((size + 1, size + 1)), np.empty((size + 1, size + 1)), np.empty(size)

    stride, next_term = configurations, 1
    for other in range(len(is_parent)):
        is_discrete = other < len(sizes)
        count, new_size = configurations, size
        if is_discrete and is_parent[other]:
            count //= sizes[other]
            stride //= sizes[other]
        elif is_discrete and other < addable:
            count *= sizes[other]
        elif is_discrete:
            continue
        for each in range(count):
            for row in range(size):
                for column in range(row + 1):
                    grams[each, row, column] = 0

        for configuration in range(configurations):
            own = moments[configuration]
            if is_discrete and is_parent[other]:
                merged = configuration // (stride * sizes[other]) * stride + configuration % stride
                add_triangle(own, size, size, weight, grams[merged])
            elif is_discrete:
                for state in range(sizes[other]):
                    triangle = own[_triangle_of_state(offsets, other, state) * room :]
                    add_triangle(triangle, size, size, weight, grams[configuration * sizes[other] + state])
            elif is_parent[other]:
                new_size = size - 1
                add_triangle(own, size, next_term, weight, grams[configuration])
            else:
                add_triangle(own, size, size, weight, grams[configuration])
            if not is_discrete and not is_parent[other] and other != child:
                new_size, position = size + 1, 1 + other - len(sizes)
                is_crossed = len(own) > first_crossed
                for term in range(size):
                    crossed = (
                        own[first_crossed + term * width + position] if is_crossed else overall[terms[term], position]
                    )
                    products[term] = weight * crossed
                square = own[first_crossed + size * width + position] if is_crossed else overall[position, position]
                _insert_term(grams[configuration], size, products, weight * square)
        if not is_discrete and is_parent[other]:
            next_term += 1

        leaves_too_few_cases = new_size > size and weight * overall[0, 0] < new_size - 1 + SPARE_CASES
        if not leaves_too_few_cases:
            scores[other] = fit_regressions(grams[:count], new_size, pooled, work, fitted) - penalty * count * new_size
