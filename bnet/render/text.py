"""Plain text for the terminal. Colour is added afterwards, where there is a terminal."""

import html
import math
from collections.abc import Sequence
from fractions import Fraction
from itertools import islice, product
from typing import NamedTuple

from bnet.language.printer import heading_text, noisy_text, parent_texts
from bnet.model.dag import Model
from bnet.model.densities import DensityCPD
from bnet.model.noisy import NoisyMaxCPD
from bnet.model.tables import TabularCPD
from bnet.model.templates import Slices
from bnet.notation import columns, counted, fraction_text, listing, number_text
from bnet.variables import Variable

BAR_CHARACTERS = "█▏▎▍▌▋▊▉"
_BAR_WIDTH = 24


class Outcome(NamedTuple):
    states: Sequence[str]
    value: Fraction
    stderr: float


def bar(probability: Fraction | float) -> str:
    full, eighths = divmod(round(probability * _BAR_WIDTH * 8), 8)
    return BAR_CHARACTERS[0] * full + (BAR_CHARACTERS[eighths] if eighths else "")


def answer_text(value: Fraction, exact: bool, stderr: float = 0) -> str:
    """An estimate goes to the second digit of its error."""
    if stderr:
        places = 1 - math.floor(math.log10(stderr))
        if 0 <= places < 9:
            return f"{float(value):.{places}f} ± {stderr:.{places}f}"
        return f"{number_text(value)} ± {stderr:.2g}"
    if exact and value.denominator > 1:
        return f"{fraction_text(value)} ({number_text(value)})"
    return number_text(value)


def outcome_cells(outcomes: Sequence[Outcome], exact: bool) -> list[list[str]]:
    return [[*states, answer_text(value, exact, stderr), bar(value)] for states, value, stderr in outcomes]


def bars(names: Sequence[str], outcomes: Sequence[Outcome], exact: bool) -> str:
    return "\n".join(columns([names, *outcome_cells(outcomes, exact)]))


def html_bars(names: Sequence[str], outcomes: Sequence[Outcome], exact: bool) -> str:
    def row(states: Sequence[str], value: Fraction, stderr: float) -> str:
        cells = "".join(f"<td>{html.escape(text)}</td>" for text in (*states, answer_text(value, exact, stderr)))
        fill = f'<div style="width:{float(value) * 10:.2f}em;height:0.9em;background:#0072B2"></div>'
        return f'<tr>{cells}<td style="width:10em">{fill}</td></tr>'

    header = "".join(f"<th>{html.escape(name)}</th>" for name in (*names, "probability", ""))
    return f"<table><tr>{header}</tr>{''.join(row(*outcome) for outcome in outcomes)}</table>"


def summary(model: Model) -> str:
    count = sum(variable.index.size if variable.index else 1 for variable in model.variables.values())
    parts = [counted(count, "variable")] * bool(count or not model.templates)
    return " and ".join(parts + [counted(len(model.templates), "template")] * bool(model.templates))


def overview(model: Model) -> str:
    """A line for each variable, with its states and parents."""
    graph = model.graph()
    rows = [
        [declaration(variable), listing(variable.states) or "real", listing(graph.predecessors(name))]
        for name, variable in model.variables.items()
    ]
    for name, (template, prefix) in model.timed.items():
        family = template.model.families[name[len(prefix) :]] if isinstance(template, Slices) else None
        parents = listing(parent_texts(template.model, family, "t")) if family else f"in the diagram {template.name}"
        rows.append([f"{name}[t]", listing(template.variables[name[len(prefix) :]].states) or "real", parents])
    return "\n".join(columns([["variable", "states", "parents"], *rows], gap="   "))


def declaration(variable: Variable) -> str:
    return f"{variable.name}[{variable.index.size}]" if variable.index else variable.name


def family_text(model: Model, name: str, limit: int = 200) -> str:
    """A table in full, or a compact distribution as it was written."""
    family = model.family(name)
    if isinstance(family.distribution, NoisyMaxCPD):
        return f"{heading_text(name, [listing(family.parents, 50)])} = {noisy_text(model, name, family)}"
    if not isinstance(family.distribution, TabularCPD | DensityCPD):
        assert family.span
        return family.span.text
    heading = heading_text(name, family.parents)
    cases = len(family.distribution.row_of)
    more = [f"and {counted(cases - limit, 'more row')}"] if cases > limit else []
    return "\n".join([heading, *columns(table_cells(model, name, limit)), *more])


def table_cells(model: Model, name: str, limit: int) -> list[list[str]]:
    """A header and the first rows of a table or density: the parents' states, then the numbers."""
    family = model.family(name)
    table = family.distribution
    assert isinstance(table, TabularCPD | DensityCPD)
    cases = islice(product(*map(model.states, family.parents)), limit)
    rows = [[*family.parents, *(model.states(name) or ["density"])]]
    for states, row in zip(cases, table.row_of, strict=False):
        values = (
            map(number_text, table.rows.fractions[row]) if isinstance(table, TabularCPD) else [table.rows.text(row)]
        )
        rows.append(
            [*states, *(["?"] * (len(model.states(name)) or 1) if row in table.rows.origin.unknown else values)]
        )
    return rows
