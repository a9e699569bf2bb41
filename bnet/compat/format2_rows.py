"""The payloads in format 2 of rows that keep their formulas: curves, regressions and formulas in continuous parents.

A writer's `place` gives the payload of a place in the text, and a reader's `span` reads one.
"""

from collections.abc import Callable
from typing import Any

from bnet.compat.format2_expressions import read_expression, read_number, too_new, write_expression, write_number
from bnet.cpds.counts import COUNT_DISTRIBUTIONS
from bnet.cpds.logistic import Blank, Curve, Wording
from bnet.cpds.real_formulas import NORMAL_KEYWORDS, PROBABILITIES, Formula, FormulaRow
from bnet.cpds.real_logistic import LogOdds
from bnet.cpds.registry import ROW_KINDS
from bnet.cpds.regression import Normal, Regression
from bnet.diagnostics import Span

Payload = dict[str, Any]
WritePlace = Callable[[Span | None], Any]
ReadPlace = Callable[[Any], Any]


def write_curve(curve: Curve, place: WritePlace) -> Payload:
    """Return the payload of a logistic curve."""
    numbers = {"predictors": curve.predictors, "offsets": curve.offsets, "coefficients": curve.coefficients}
    return numbers | write_wording(curve.wording, place)


def read_curve(payload: Payload, span: ReadPlace) -> Curve:
    """Return the curve that a payload describes."""
    return Curve(payload["predictors"], payload["offsets"], read_wording(payload, span), payload["coefficients"])


def write_regression(regression: Regression, place: WritePlace) -> Payload:
    """Return the payload of a row of normals that has `?` for some of its numbers."""
    normals = [
        {
            "offsets": normal.offsets,
            "predictors": normal.predictors,
            "coefficients": normal.coefficients,
            "blanks": _write_blanks(normal.blanks, place),
            "whole_mean": place(normal.whole_mean),
            "deviation": place(normal.deviation),
            "weight": place(normal.weight),
        }
        for normal in regression.normals
    ]
    return {"rows": regression.rows, "normals": normals} | write_wording(regression.wording, place)


def read_regression(payload: Payload, span: ReadPlace) -> Regression:
    """Return the row that a payload describes."""
    normals = tuple(
        Normal(
            offsets=normal["offsets"],
            predictors=normal["predictors"],
            coefficients=normal["coefficients"],
            blanks=_read_blanks(normal["blanks"], span),
            whole_mean=span(normal["whole_mean"]),
            deviation=span(normal["deviation"]),
            weight=span(normal["weight"]),
        )
        for normal in payload["normals"]
    )
    return Regression(payload["rows"], normals, read_wording(payload, span))


def write_formula(formula: Formula, place: WritePlace) -> tuple[list[Any], Any]:
    """Return the payload of one argument of a row."""
    return [write_expression(quantity, place) for quantity in formula.quantities], place(formula.span)


def read_formula(payload: tuple[list[Any], Any], span: ReadPlace) -> Formula:
    """Return the argument that a payload describes."""
    written, place = payload
    quantities: list[Any] = [read_expression(quantity, span) for quantity in written]
    return Formula(tuple(quantities), span(place))


def write_formula_row(row: FormulaRow, place: WritePlace) -> Payload:
    """Return the payload of a row whose arguments are formulas."""
    arguments = [write_formula(argument, place) for argument in row.arguments]
    components = [(write_number(weight), write_formula_row(component, place)) for weight, component in row.components]
    return {"keyword": row.keyword, "arguments": arguments, "components": components, "place": place(row.span)}


def read_formula_row(payload: Payload, span: ReadPlace) -> FormulaRow:
    """Return the row that a payload describes."""
    keyword = payload["keyword"]
    if keyword not in (PROBABILITIES, *NORMAL_KEYWORDS, *ROW_KINDS, *COUNT_DISTRIBUTIONS):
        raise too_new(keyword)
    arguments = tuple(read_formula(argument, span) for argument in payload["arguments"])
    components = tuple((read_number(weight), read_formula_row(row, span)) for weight, row in payload["components"])
    return FormulaRow(keyword, arguments, span(payload["place"]), components)


def write_log_odds(curve: LogOdds, place: WritePlace) -> tuple[int, list[Any]]:
    """Return the payload of a logistic of continuous parents: its row, and its offset followed by its predictors."""
    return curve.row, [write_expression(quantity, place) for quantity in (curve.offset, *curve.predictors)]


def read_log_odds(payload: tuple[int, list[Any]], span: ReadPlace) -> LogOdds:
    """Return the logistic that a payload describes."""
    row, written = payload
    quantities: list[Any] = [read_expression(quantity, span) for quantity in written]
    return LogOdds(row, quantities[0], tuple(quantities[1:]))


def write_wording(wording: Wording, place: WritePlace) -> Payload:
    """Return the keys that say how a row with `?` is written."""
    return {
        "patterns": wording.patterns,
        "call": place(wording.span),
        "blanks": _write_blanks(wording.blanks, place),
        "names": [(place(where), meaning) for where, meaning in wording.names.items()],
    }


def read_wording(payload: Payload, span: ReadPlace) -> Wording:
    """Return how a row is written, from the keys of its payload."""
    names = {span(place): meaning for place, meaning in payload["names"]}
    return Wording(payload["patterns"], span(payload["call"]), _read_blanks(payload["blanks"], span), names)


def _write_blanks(blanks: tuple[Blank, ...], place: WritePlace) -> list[tuple[Any, str, Any]]:
    return [(place(blank.span), blank.sign, place(blank.term)) for blank in blanks]


def _read_blanks(payload: list[tuple[Any, str, Any]], span: ReadPlace) -> tuple[Blank, ...]:
    return tuple(Blank(span(place), sign, span(term)) for place, sign, term in payload)
