"""The rows of a hybrid CPD, as the language writes them."""

from collections.abc import Mapping, Sequence

import numpy as np

from bnet.cpds.basis import BasisFunctionCPD
from bnet.cpds.hybrid import LinearGaussianCPD
from bnet.cpds.real_formulas import PROBABILITIES, Formula, FormulaRow, RealFormulaCPD
from bnet.cpds.real_logistic import LogisticRegressionCPD
from bnet.cpds.regression_texts import curve_text, filled_blanks, linear_text, mixture_text, unknown_text, vector_text
from bnet.expressions.arithmetic import exact_text
from bnet.model.texts import formula_text
from bnet.variables import Variable

WrittenHybridCPD = LinearGaussianCPD | BasisFunctionCPD | RealFormulaCPD | LogisticRegressionCPD
# The patterns of a row, and its entry.
_Line = tuple[Sequence[str], str]


def hybrid_lines(
    cpd: WrittenHybridCPD,
    child: Variable,
    parents: Sequence[tuple[Variable, str]],
    configurations: Sequence[Sequence[str]],
    *,
    as_written: bool,
) -> list[_Line]:
    """Return the rows of a table, given the declaration and the spelling of each parent.

    With `as_written`, a learned row spells the continuous parents as the heading in its file does.
    """
    spellings = [text for _, text in parents]
    continuous: Sequence[str] = [spellings[axis] for axis in cpd.continuous_axes]
    if as_written and not isinstance(cpd, RealFormulaCPD):
        continuous = cpd.rows.spellings or continuous
    # The rows that are known in part keep their own patterns, so that each stays one row.
    worded: list[_Line] = []
    if isinstance(cpd, RealFormulaCPD | LogisticRegressionCPD):
        formulas = cpd if isinstance(cpd, RealFormulaCPD) else cpd.known
        row_of, by_name = formulas.row_of, dict(zip(formulas.names, parents, strict=True))
        entries = {
            at: formula_row_text(row, child, by_name)
            for at, row in enumerate(formulas.rows)
            if row.arguments or row.components
        }
    else:
        row_of, entries = cpd.row_of, _whole_regressions(cpd, child, parents, continuous)
        for regression in cpd.rows.regressions:
            wording = regression.wording
            text = wording.text(wording.meanings(spellings) | filled_blanks(cpd.rows, regression, continuous))
            worded.append((wording.patterns, text))
    if isinstance(cpd, LogisticRegressionCPD):
        for position, (curve, wording) in enumerate(zip(cpd.curves, cpd.rows.wordings, strict=True)):
            text = curve_text(cpd.rows, position, continuous, wording.meanings(spellings))
            if wording.blanks:
                worded.append((wording.patterns, text))
            else:
                entries[curve.row] = text
    if len(entries) == 1 and not worded:
        return [(["*"] * len(configurations[0]), next(iter(entries.values())))]
    # The first row that matches counts, so the patterns of the last take only what the others leave.
    pairs = zip(configurations, row_of.tolist(), strict=True)
    return [*((states, entries[row]) for states, row in pairs if row in entries), *worded]


def _whole_regressions(
    cpd: LinearGaussianCPD | BasisFunctionCPD,
    child: Variable,
    parents: Sequence[tuple[Variable, str]],
    continuous: Sequence[str],
) -> dict[int, str]:
    """Return the entry of each row that is not known in part."""
    rows, terms = cpd.rows, list(continuous)
    if isinstance(cpd, BasisFunctionCPD):
        by_name = dict(zip(cpd.names, parents, strict=True))
        terms += [f"({formula_text(function.quantities[0], by_name)})" for function in cpd.functions]
    whole, unknown = np.flatnonzero(~rows.is_on_curve).tolist(), set(rows.origin.unknown)
    return {row: unknown_text(rows, row) if row in unknown else linear_text(rows, row, child, terms) for row in whole}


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
