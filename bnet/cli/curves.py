"""The answers of a sweep as curves."""

import math
from collections.abc import Sequence
from pathlib import Path

from bnet.api.cases import Cases, Cell
from bnet.cli.replies import cases_footer
from bnet.language.constants import values_text
from bnet.notation import as_float, listing
from bnet.render import charts
from bnet.render.text import joint_state_text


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
    title = "\n".join(line for line in [" ".join(query.split()), given_line, *cases_footer(cases)] if line)
    charts.plot_curves(path, title, swept, points)


def _height(cell: Cell | None) -> tuple[float, float]:
    return (as_float(cell.value), cell.stderr) if cell else (math.nan, 0)


def _label(outcome: str, conditions: Sequence[str]) -> str:
    return " | ".join(filter(None, [outcome, listing(filter(None, conditions))]))
