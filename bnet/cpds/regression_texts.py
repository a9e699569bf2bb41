"""Regressions on continuous parents, as the language writes them."""

import math
from collections.abc import Callable, Mapping, Sequence

import numpy as np

from bnet.arrays import Array
from bnet.cpds.linear_gaussian import LinearGaussian
from bnet.cpds.real_logistic import LogisticCoefficients
from bnet.cpds.regression import Regression
from bnet.diagnostics import Span
from bnet.notation import decimal_text
from bnet.variables import Variable


def linear_text(
    rows: LinearGaussian,
    row: int,
    child: Variable,
    parents: Sequence[str],
    number_text: Callable[[float], str] = decimal_text,
    in_means: Callable[[float], str] | None = None,
) -> str:
    """Return one row, such as `normal(10 - 0.5 * Harvest, 1)`. `parents` has the spelling of each continuous parent.

    `in_means` writes the coefficients, if they need more digits than the other numbers.
    """
    components = []
    for component in rows.weights[row].nonzero()[0]:
        pairs = zip(rows.intercepts[row, component], rows.coefficients[row, component], strict=True)
        means = [
            _mean_text(intercept, coefficients, parents, in_means or number_text) for intercept, coefficients in pairs
        ]
        normal = (
            f"normal({vector_text(means, child)}, {_spread_text(rows.covariances[row, component], child, number_text)})"
        )
        components.append((number_text(float(rows.weights[row, component])), normal))
    return components[0][1] if len(components) == 1 else mixture_text(components)


def unknown_text(rows: LinearGaussian, row: int) -> str:
    """Return a row that is still to be learned as a whole."""
    covariances = rows.covariances[row, rows.weights[row] > 0]
    spreads = [_matrix_text(each, lambda _: "?") if _is_full(each) else "?" for each in covariances]
    normals = [f"normal(?, {spread})" for spread in spreads]
    if len(normals) > 1:
        return mixture_text([("?", normal) for normal in normals])
    return "?" if spreads == ["?"] else normals[0]


def curve_text(
    rows: LogisticCoefficients,
    row: int,
    parents: Sequence[str],
    names: Mapping[Span, str],
    number_text: Callable[[float], str] = decimal_text,
) -> str:
    """Return one logistic of continuous parents, with `names` in the places of those in its wording."""
    wording, coefficients = rows.wordings[row], rows.coefficients[row]
    if row in rows.origin.unknown:
        return wording.text(names)
    if not wording.blanks:
        return f"logistic({_mean_text(coefficients[0], coefficients[1:], parents, number_text)})"
    return wording.text({**names, **wording.filled_blanks(coefficients, number_text)})


def filled_blanks(
    rows: LinearGaussian,
    regression: Regression,
    parents: Sequence[str],
    number_text: Callable[[float], str] = decimal_text,
    in_means: Callable[[float], str] | None = None,
) -> dict[Span, str]:
    """Return the text that takes the place of each `?` of a row that is known in part, once it is fitted."""
    row, texts = regression.rows[0], dict[Span, str]()
    in_means = in_means or number_text
    for component, normal in enumerate(regression.normals):
        if normal.coefficients is None:
            continue
        if normal.whole_mean:
            texts[normal.whole_mean] = _mean_text(normal.coefficients[0], normal.coefficients[1:], parents, in_means)
        for blank, value in zip(normal.blanks, normal.coefficients.tolist(), strict=False):
            texts[blank.span] = blank.filled(value, in_means)
        if normal.deviation:
            texts[normal.deviation] = number_text(math.sqrt(rows.covariances[row, component, 0, 0]))
        if normal.weight:
            texts[normal.weight] = number_text(float(rows.weights[row, component]))
    return texts


def vector_text(numbers: Sequence[str], child: Variable) -> str:
    return f"[{', '.join(numbers)}]" if child.dimensions else numbers[0]


def mixture_text(components: Sequence[tuple[str, str]]) -> str:
    return f"mixture({', '.join(f'{weight}: {normal}' for weight, normal in components)})"


def _mean_text(
    intercept: float, coefficients: Array, parents: Sequence[str], number_text: Callable[[float], str]
) -> str:
    """Return a linear function of the parents, such as `10 - 0.5 * Harvest`, without the terms that are 0."""
    terms = [(intercept, number_text(abs(float(intercept))))] if intercept or not coefficients.any() else []
    for coefficient, parent in zip(coefficients.tolist(), parents, strict=False):
        if coefficient:
            terms.append(
                (coefficient, parent if abs(coefficient) == 1 else f"{number_text(abs(coefficient))} * {parent}")
            )
    (first, first_text), *others = terms
    start = f"-{first_text}" if first < 0 else first_text
    return " ".join([start, *(f"{'-' if number < 0 else '+'} {text}" for number, text in others)])


def _spread_text(covariance: Array, child: Variable, number_text: Callable[[float], str]) -> str:
    if _is_full(covariance):
        return _matrix_text(covariance, number_text)
    return vector_text(list(map(number_text, np.sqrt(covariance.diagonal()).tolist())), child)


def _is_full(covariance: Array) -> bool:
    return bool(np.count_nonzero(covariance) > np.count_nonzero(covariance.diagonal()))


def _matrix_text(matrix: Array, number_text: Callable[[float], str]) -> str:
    return "[" + ", ".join(f"[{', '.join(map(number_text, row))}]" for row in matrix.tolist()) + "]"
