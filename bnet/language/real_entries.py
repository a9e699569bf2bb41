"""The rows of a hybrid CPD as the language writes them."""

from collections.abc import Callable, Mapping, Sequence

from bnet.arrays import Array
from bnet.cpds.linear_gaussian import LinearGaussian
from bnet.cpds.real_formulas import PROBABILITIES, Formula, FormulaRow
from bnet.expressions.arithmetic import exact_text
from bnet.model.texts import formula_text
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
        deviations = list(map(number_text, rows.deviations[row, component].tolist()))
        normal = f"normal({_vector_text(means, child)}, {_vector_text(deviations, child)})"
        components.append((number_text(float(rows.weights[row, component])), normal))
    return components[0][1] if len(components) == 1 else _mixture_text(components)


def formula_row_text(row: FormulaRow, child: Variable, parents: Mapping[str, tuple[Variable, str]]) -> str:
    """Return one row, given the declaration and the spelling of each parent by the name that it has there."""

    def texts(argument: Formula) -> list[str]:
        return [formula_text(quantity, parents) for quantity in argument.quantities]

    if row.components:
        components = [(exact_text(weight), formula_row_text(each, child, parents)) for weight, each in row.components]
        return _mixture_text(components)
    if row.keyword != PROBABILITIES:
        return f"{row.keyword}({', '.join(_vector_text(texts(argument), child) for argument in row.arguments)})"
    cells = [texts(argument)[0] if argument.quantities else "rest" for argument in row.arguments]
    if child.true_position is not None and cells[1 - child.true_position] == "rest":
        return cells[child.true_position]
    return f"[{', '.join(cells)}]"


def _mean_text(
    intercept: float, coefficients: Array, parents: Sequence[str], number_text: Callable[[float], str]
) -> str:
    terms = [(intercept, number_text(abs(float(intercept))))] if intercept or not coefficients.any() else []
    for coefficient, parent in zip(coefficients.tolist(), parents, strict=True):
        if coefficient:
            terms.append(
                (coefficient, parent if abs(coefficient) == 1 else f"{number_text(abs(coefficient))} * {parent}")
            )
    (first, first_text), *others = terms
    start = f"-{first_text}" if first < 0 else first_text
    return " ".join([start, *(f"{'-' if number < 0 else '+'} {text}" for number, text in others)])


def _vector_text(numbers: Sequence[str], child: Variable) -> str:
    return f"[{', '.join(numbers)}]" if child.dimensions else numbers[0]


def _mixture_text(components: Sequence[tuple[str, str]]) -> str:
    return f"mixture({', '.join(f'{weight}: {normal}' for weight, normal in components)})"
