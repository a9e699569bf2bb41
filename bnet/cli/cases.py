"""The answers of a sweep, or of a query with `each`, side by side: as text, as JSON and as curves."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from bnet.api.cases import Case, Cases, Cell
from bnet.api.results import Assignment, Distribution, Estimate, as_float
from bnet.cli.replies import finite, reply_fields
from bnet.language.constants import values_text
from bnet.notation import columns, listing
from bnet.render import charts
from bnet.render.text import answer_text, joint_state_text

_IMPOSSIBLE = "impossible evidence"


def cases_text(query: str, cases: Cases) -> str:
    """Return a table with a row for each case. One number has the query above it, and outcomes have it as a title."""
    query = " ".join(query.splitlines()).strip()
    states, numbers = cases.likeliest_states(), cases.numbers()
    has_title = bool(states) or "" not in numbers
    headings = [name or ("probability" if has_title else query) for name in numbers]
    rows = [[*cases.constants, *cases.variables, *states, *headings]]
    for position, case in enumerate(cases.rows):
        cells = [cell for column in numbers.values() if (cell := column[position])]
        answers = [answer_text(cell.value, cell.is_exact, cell.stderr) for cell in cells]
        answers = [*(column[position] for column in states.values()), *answers] if cells else [_IMPOSSIBLE]
        doubt = [] if _is_trusted(case) else ["not to be trusted"]
        rows.append([*(value.text for value in case.values.values()), *case.states.values(), *answers, *doubt])
    lines = [*columns(rows), *_footer(cases)]
    return "\n  ".join([query, *lines]) if has_title else "\n".join(lines)


def _is_trusted(case: Case) -> bool:
    return not isinstance(case.answer, Estimate | Distribution | Assignment) or case.answer.trusted


def _footer(cases: Cases) -> list[str]:
    """Return the line that says how a sampler made the estimates. Exact answers have none."""
    answers = [case.answer for case in cases.rows if isinstance(case.answer, Estimate | Distribution | Assignment)]
    counts = [answer.samples for answer in answers if answer.samples]
    if not counts:
        return []
    samples = f"{min(counts):,}" if min(counts) == max(counts) else f"{min(counts):,} to {max(counts):,}"
    return [f"by {cases.options.method}: {samples} samples for each case"]


def cases_fields(cases: Cases) -> dict[str, Any]:
    """Return the JSON fields of the cases. Each has those of a single answer, unless it is impossible."""
    rows = []
    for values, states, answer in cases.rows:
        row: dict[str, Any] = {}
        if values:
            row["constants"] = {name: finite(as_float(value.number)) for name, value in values.items()}
        if states:
            row["each"] = dict(states)
        row["impossible"] = answer is None
        rows.append(row if answer is None else row | reply_fields(answer, cases.options.exact))
    return {"cases": rows}


def plot_cases(path: Path, query: str, given_line: str, cases: Cases) -> None:
    """Plot the answers against the first constant, with a curve for each outcome and each case of the rest."""
    swept, numbers = cases.constants[0], cases.numbers()
    points: dict[str, list[tuple[float, float, float]]] = {}
    for position, case in enumerate(cases.rows):
        others = {name: value for name, value in case.values.items() if name != swept}
        conditions = [values_text(others), joint_state_text(case.states, case.states.values())]
        for outcome, cells in numbers.items():
            point = (as_float(case.values[swept].number), *_height(cells[position]))
            points.setdefault(_label(outcome, conditions), []).append(point)
    title = "\n".join(line for line in [" ".join(query.split()), given_line, *_footer(cases)] if line)
    charts.plot_curves(path, title, swept, points)


def _height(cell: Cell | None) -> tuple[float, float]:
    return (as_float(cell.value), cell.stderr) if cell else (math.nan, 0)


def _label(outcome: str, conditions: Sequence[str]) -> str:
    return " | ".join(filter(None, [outcome, listing(filter(None, conditions))]))
