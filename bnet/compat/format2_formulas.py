"""The payloads of rows that are formulas in continuous parents, in format 2."""

from collections.abc import Callable
from typing import Any

from bnet.compat.format2_expressions import read_expression, read_number, too_new, write_expression, write_number
from bnet.cpds.counts import COUNT_DISTRIBUTIONS
from bnet.cpds.real_formulas import NORMAL_KEYWORDS, PROBABILITIES, Formula, FormulaRow
from bnet.cpds.registry import ROW_KINDS
from bnet.diagnostics import Span


def write_formula_row(row: FormulaRow, place: Callable[[Span], Any]) -> dict[str, Any]:
    """Return the payload of a row. `place` gives that of a place in the text."""
    arguments = [
        ([write_expression(quantity, place) for quantity in argument.quantities], place(argument.span))
        for argument in row.arguments
    ]
    components = [(write_number(weight), write_formula_row(component, place)) for weight, component in row.components]
    return {"keyword": row.keyword, "arguments": arguments, "components": components, "place": place(row.span)}


def read_formula_row(payload: dict[str, Any], span: Callable[[Any], Any]) -> FormulaRow:
    """Return the row that a payload describes. `span` reads a place in the text."""

    def argument(quantities: list[Any], place: Any) -> Formula:
        read: list[Any] = [read_expression(quantity, span) for quantity in quantities]
        return Formula(tuple(read), span(place))

    keyword = payload["keyword"]
    if keyword not in (PROBABILITIES, *NORMAL_KEYWORDS, *ROW_KINDS, *COUNT_DISTRIBUTIONS):
        raise too_new(keyword)
    arguments = tuple(argument(*each) for each in payload["arguments"])
    components = tuple((read_number(weight), read_formula_row(row, span)) for weight, row in payload["components"])
    return FormulaRow(keyword, arguments, span(payload["place"]), components)
