"""A matrix as the second argument of a normal, as in `normal([0, 0], [[1, 0.5], [0.5, 1]])`: its covariance."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from bnet.arrays import Array
from bnet.cpds.covariances import covariance_fault, symmetrised, variances_of
from bnet.cpds.gaussian import GaussianMixture
from bnet.cpds.linear_gaussian import MAX_DIMENSIONS
from bnet.cpds.multivariate import CorrelatedMixture
from bnet.diagnostics import SourceError
from bnet.language import syntax
from bnet.language.context import Context
from bnet.variables import Variable


def matrices_in(call: syntax.Parametric) -> dict[int, syntax.Matrix]:
    """Return the covariance matrix of each normal of a row that has one, by its position among the components."""
    lasts = (normal.arguments[-1] for normal in _components(call))
    return {position: last for position, last in enumerate(lasts) if isinstance(last, syntax.Matrix)}


def require_matrices_in_place(call: syntax.Parametric, variable: Variable) -> None:
    """Refuse a matrix that is not the covariance of a vector's normal."""
    for component in _components(call):
        for position, argument in enumerate(component.arguments):
            if not isinstance(argument, syntax.Matrix):
                continue
            if component.keyword != "normal" or position != 1:
                raise SourceError(argument.span, "only the second argument of a normal can be a matrix")
            if variable.dimensions < 2:
                raise SourceError(argument.span, f"'{variable.name}' is one number; give its deviation, not a matrix")
            if variable.dimensions > MAX_DIMENSIONS:
                message = f"a vector with a covariance matrix can have {MAX_DIMENSIONS:,} numbers"
                raise SourceError(argument.span, message)


def without_matrices(call: syntax.Parametric) -> syntax.Parametric:
    """Return a row in which a deviation of 1 stands in for each matrix."""
    arguments = list(call.arguments)
    for position, argument in enumerate(arguments):
        if isinstance(argument, syntax.Matrix):
            arguments[position] = syntax.Number(argument.span, "1")
        elif isinstance(argument, syntax.Share) and isinstance(argument.component, syntax.Parametric):
            arguments[position] = replace(argument, component=without_matrices(argument.component))
    return replace(call, arguments=arguments)


def with_matrices(
    row: GaussianMixture, call: syntax.Parametric, variable: Variable, context: Context, *, is_unknown: bool
) -> CorrelatedMixture:
    """Return a row that was read `without_matrices`, with its matrices."""
    weights, means, covariances = row.as_normals()
    deviations, is_full = row.deviations.copy(), np.zeros(weights.shape, bool)
    for component, matrix in matrices_in(call).items():
        is_full[0, component] = True
        if not is_unknown:
            covariances[0, component] = read_covariance(matrix, variable, context)
            deviations[0, component] = np.sqrt(variances_of(covariances[0, component]))
    return CorrelatedMixture(weights, means, deviations, covariances, is_full)


def read_covariance(matrix: syntax.Matrix, variable: Variable, context: Context) -> Array:
    """Return the numbers of a matrix, if it is a covariance of the variable."""
    size = variable.dimensions
    wanted = f"the covariance of '{variable.name}' has {size} rows of {size} numbers"
    if len(matrix.rows) != size:
        raise SourceError(matrix.span, wanted)
    for row in matrix.rows:
        if len(row.cells) != size or any(isinstance(cell, syntax.Keyword) for cell in row.cells):
            raise SourceError(row.span, wanted)
    numbers = np.array([[context.real(cell) for cell in row.cells] for row in matrix.rows])
    if fault := covariance_fault(numbers):
        raise SourceError(matrix.span, fault)
    return symmetrised(numbers)


def _components(call: syntax.Parametric) -> Iterator[syntax.Parametric]:
    """Yield the components of a mixture, or else the call itself."""
    shares = [argument for argument in call.arguments if isinstance(argument, syntax.Share)]
    if not shares:
        yield call
    yield from (share.component for share in shares if isinstance(share.component, syntax.Parametric))
