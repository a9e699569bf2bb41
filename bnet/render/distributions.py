"""What a CPD shows in text and in diagrams: its table or, for a compact one, its definition."""

import re
import textwrap
from collections.abc import Iterable, Sequence
from itertools import islice, product
from typing import cast

from bnet.cpds.base import RowCPD
from bnet.cpds.categorical import CategoricalRows
from bnet.cpds.causal import CausalCPD
from bnet.cpds.decisions import DecisionCPD, UtilityCPD
from bnet.cpds.logistic import LogisticRows
from bnet.cpds.parameters import Density, Parameters
from bnet.expressions.arithmetic import exact_text
from bnet.language.printer import body_text, causal_text, cause_texts, statement_text
from bnet.model.dag import Family, Model
from bnet.notation import as_fractions, heading_text, listing, number_text
from bnet.render.gates import gate_text
from bnet.variables import Role, Variable

_LINE_WIDTH = 30
_LONG_DECIMAL = re.compile(r"(?<![\w.\"])[0-9]+\.[0-9]{7,}(?:e[-+]?[0-9]+)?")


def kind_text(model: Model, variable: Variable, family: Family) -> str:
    """Return a few words for the kind of a variable's CPD, or "" for an ordinary CPT."""
    if variable.role is not Role.CHANCE:
        return ""
    if family.distribution.is_unlearned:
        return "to be learned"
    if family.joint_with:
        return "joint table"
    if family.distribution.definition is not None:
        # The family of a whole plate still tells the parents at the running index from the fixed ones.
        return gate_text(model, model.families.get(variable.name, family))
    return family.distribution.label(variable)


def is_gate(family: Family) -> bool:
    """Return whether the variable is a function of its parents."""
    return family.distribution.definition is not None


def table_of(family: Family) -> RowCPD | UtilityCPD | None:
    """Return the CPD if it has a row for each parent configuration, or None if it is shown by its definition."""
    return family.distribution if isinstance(family.distribution, RowCPD | UtilityCPD) else None


def table_cells(model: Model, name: str, limit: int) -> list[list[str]]:
    """Return a header and the first rows of a variable's table: the parents' states, then the parameters."""
    family = model.family(name)
    table = table_of(family)
    assert table is not None
    configurations = product(*(model.states(parent) for parent in family.parents))
    if isinstance(table, UtilityCPD):
        utilities = (exact_text(table.values[result]) for result in table.results[:limit])
        return [
            [*family.parents, "utility"],
            *([*states, text] for text, states in zip(utilities, configurations, strict=False)),
        ]
    headings = model.states(name) or ("density",)
    cells = [[*family.parents, *headings]]
    for parent_states, row in zip(islice(configurations, limit), table.row_of, strict=False):
        is_unknown = row in table.rows.origin.unknown
        values = ["?"] * len(headings) if is_unknown else _row_cells(table, row, model.variable(name))
        cells.append([*parent_states, *values])
    return cells


def _row_cells(table: RowCPD, row: int, variable: Variable) -> list[str]:
    """Return the probability of each state, or else one cell that names a density."""
    if isinstance(table.rows, LogisticRows):
        # Working out all the rows in fractions would take long.
        return [number_text(probability) for probability in table.rows.exact_row(row)]
    if variable.is_discrete:
        return [number_text(probability) for probability in table.cpt.rows.fractions[row]]
    return [table.densities.rows.text(row, variable)]


def definition_text(model: Model, name: str) -> str:
    """Return the whole statement that defines a CPD without a table."""
    family = model.family(name)
    if isinstance(family.distribution, CausalCPD):
        heading = heading_text(name, [listing(family.parents, 50)])
        return f"{heading} = {causal_text(model, name, family, family.distribution)}"
    if family.span and _is_as_written(family) and not isinstance(family.distribution, DecisionCPD):
        return family.span.text
    return statement_text(model, name if name in model.families else model.declared_name(name))


def _is_as_written(family: Family) -> bool:
    """Return whether one statement in the model's text still says all of a family."""
    return not (family.heading or any(each.origin.fitted for each in family.distribution.parameters))


def definition_lines(model: Model, name: str) -> list[str]:
    """Return the right-hand side of that statement, as lines that are short enough for a node."""
    family = model.family(name)
    if isinstance(family.distribution, CausalCPD):
        return cause_texts(model, name, family, family.distribution)
    if isinstance(family.distribution, DecisionCPD):
        return textwrap.wrap(listing(model.states(name), 16), _LINE_WIDTH)
    if model.variable(name).role is Role.UTILITY and family.span and family.span.text.endswith("}"):
        return [row.strip() for row in re.split(r"[;\n]", family.span.text.partition("{")[2][:-1]) if row.strip()]
    if family.distribution.is_hybrid and family.distribution.definition is None:
        if family.body and _is_as_written(family):
            rows = family.body.text
        else:
            printed = body_text(model, name if name in model.families else model.declared_name(name))
            rows = _LONG_DECIMAL.sub(lambda number: f"{float(number[0]):.5g}", printed)
        return [line for row in rows.strip(" {}\n").splitlines() for line in textwrap.wrap(row, 2 * _LINE_WIDTH)]
    written = None if family.heading else family.body or family.span
    statement = written.text if written else definition_text(model, name)
    _, _, right_side = statement.partition("=")
    return textwrap.wrap("= " + right_side.strip(), _LINE_WIDTH)


def probability_texts(distribution: Iterable[float]) -> list[str]:
    """Return each probability of a distribution in floats. The others tell how far a nearly certain one is from 1."""
    return [number_text(probability) for probability in as_fractions(distribution)]


def emission_text(parameters: Parameters, row: int, variable: Variable, symbols: Sequence[str]) -> str:
    """Return one row of an emission model in brief: a density, or the possible symbols with their probabilities."""
    if parameters.origin.unknown:
        return "?"
    if not variable.is_discrete:
        return cast(Density, parameters).text(row, variable)
    probabilities = probability_texts(cast(CategoricalRows, parameters).floats[row])
    texts = []
    for symbol, probability in zip(symbols, probabilities, strict=True):
        if probability == "1":
            texts.append(symbol)
        elif probability != "0":
            texts.append(f"{symbol} {probability}")
    return listing(texts, 6)
