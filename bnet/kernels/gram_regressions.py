"""Linear regressions from Gram matrices, whose terms are the constant 1, the regressors, and last the response."""

import math

from bnet.arrays import Array
from bnet.cpds.statistics import VARIANCE_FLOOR
from bnet.kernels.compiling import kernel

# A variance below this is only the rounding of the sums of products, which must not decide between families.
_ROUNDING = 1e-12
# A configuration needs so many more cases than coefficients for a regression of its own.
SPARE_CASES = 4
# It needs so many if that regression is exact, since a few equal values may be chance, or one case that is repeated.
_CASES_FOR_AN_EXACT_FIT = 30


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
def fit_regressions(grams: Array, size: int, scratch: Array, fitted: Array) -> float:
    """Fit a regression to each of `grams` (configurations, terms, terms), and return the log-likelihood.

    Each row of `fitted` gets `size - 1` coefficients and a variance. A configuration with too few cases would fit
    almost perfectly by chance, so it gets the regression of all the cases. `scratch` is two square matrices.
    """
    pooled, work = scratch[0], scratch[1]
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
