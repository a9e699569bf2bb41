"""Linear Gaussian rows as the language writes them."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from bnet.arrays import Array
from bnet.cpds.linear_gaussian import LinearGaussian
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
) -> str:
    """Return one row, such as `normal(10 - 0.5 * Harvest, 1)`. `parents` has the spelling of each continuous parent."""
    components = []
    for component in rows.weights[row].nonzero()[0]:
        pairs = zip(rows.intercepts[row, component], rows.coefficients[row, component], strict=True)
        means = [_mean_text(intercept, coefficients, parents, number_text) for intercept, coefficients in pairs]
        deviations = list(map(number_text, np.sqrt(rows.covariances[row, component].diagonal()).tolist()))
        normal = f"normal({vector_text(means, child)}, {vector_text(deviations, child)})"
        components.append((number_text(float(rows.weights[row, component])), normal))
    return components[0][1] if len(components) == 1 else mixture_text(components)


def unknown_text(rows: LinearGaussian, row: int) -> str:
    """Return a row that is still to be learned as a whole."""
    components = np.count_nonzero(rows.weights[row])
    return "?" if components == 1 else mixture_text([("?", "normal(?, ?)")] * components)


def filled_blanks(
    rows: LinearGaussian,
    regression: Regression,
    parents: Sequence[str],
    number_text: Callable[[float], str] = decimal_text,
) -> dict[Span, str]:
    """Return the text that takes the place of each `?` of a row that is known in part, once it is fitted."""
    row, texts = regression.rows[0], dict[Span, str]()
    for component, normal in enumerate(regression.normals):
        if normal.coefficients is None:
            continue
        if normal.whole_mean:
            texts[normal.whole_mean] = _mean_text(normal.coefficients[0], normal.coefficients[1:], parents, number_text)
        for blank, value in zip(normal.blanks, normal.coefficients.tolist(), strict=False):
            texts[blank.span] = blank.filled(value, number_text)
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
