"""The rows that are formulas in continuous parents, as the language writes them."""

from collections.abc import Mapping

from bnet.cpds.real_formulas import PROBABILITIES, Formula, FormulaRow
from bnet.cpds.regression_texts import mixture_text, vector_text
from bnet.expressions.arithmetic import exact_text
from bnet.model.texts import formula_text
from bnet.variables import Variable


def formula_row_text(row: FormulaRow, child: Variable, parents: Mapping[str, tuple[Variable, str]]) -> str:
    """Return one row, given the declaration and the spelling of each parent by the name that it has there."""

    def texts(argument: Formula) -> list[str]:
        return [formula_text(quantity, parents) for quantity in argument.quantities]

    if row.components:
        components = [(exact_text(weight), formula_row_text(each, child, parents)) for weight, each in row.components]
        return mixture_text(components)
    if row.keyword != PROBABILITIES:
        return f"{row.keyword}({', '.join(vector_text(texts(argument), child) for argument in row.arguments)})"
    cells = [texts(argument)[0] if argument.quantities else "rest" for argument in row.arguments]
    if child.true_position is not None and cells[1 - child.true_position] == "rest":
        return cells[child.true_position]
    return f"[{', '.join(cells)}]"
