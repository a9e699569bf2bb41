"""Answers and models as plain text for the terminal, and answers as HTML for notebooks."""

import html
import math
from collections.abc import Iterable, Sequence
from fractions import Fraction
from itertools import compress
from typing import NamedTuple

from bnet.expressions.arithmetic import is_inexact
from bnet.language.printer import parent_texts
from bnet.model.dag import Model, Template
from bnet.notation import (
    Measured,
    columns,
    counted,
    fraction_text,
    heading_text,
    listing,
    measured_text,
    number_text,
    options_text,
)
from bnet.render import distributions
from bnet.render.colours import BLUE
from bnet.variables import Integer, Role, Variable, member_count

# A full block, and then blocks that are one to seven eighths wide.
BAR_CHARACTERS = "█▏▎▍▌▋▊▉"
_BAR_WIDTH = 24
_UTILITY_DIGITS = 6
# A number that is so many times its deviation needs more than four digits, to reach the deviation's third.
_LEAST_RATIO_FOR_MORE_DIGITS = 10


class Outcome(NamedTuple):
    """One row of a posterior: a state of each target, their probability, and its standard error (0 if exact)."""

    states: Sequence[str]
    value: Fraction
    stderr: float


def bar(probability: Fraction | float) -> str:
    """Return a bar of block characters, to the nearest eighth of a character."""
    full, eighths = divmod(round(probability * _BAR_WIDTH * 8), 8)
    partial = BAR_CHARACTERS[eighths] if eighths else ""
    return BAR_CHARACTERS[0] * full + partial


def answer_text(value: Fraction, exact: bool, stderr: float = 0) -> str:
    """Return a number as an answer. An estimate is rounded at the second digit of its standard error."""
    if stderr:
        places = 1 - math.floor(math.log10(stderr))
        if 0 <= places < 9:
            return f"{float(value):.{places}f} ± {stderr:.{places}f}"
        return f"{number_text(value)} ± {stderr:.2g}"
    if exact and value.denominator > 1 and not is_inexact(value):
        return f"{fraction_text(value)} ({number_text(value)})"
    if isinstance(value, Measured) and 0 < _LEAST_RATIO_FOR_MORE_DIGITS * value.deviation < abs(value) < 1e300:
        return measured_text(float(value), _LEAST_RATIO_FOR_MORE_DIGITS * value.deviation)
    return number_text(value)


def utility_texts(utilities: Sequence[float | Fraction], best: Sequence[bool]) -> list[str]:
    """Return the expected utilities of some options, with enough digits to tell the best ones from the others."""
    if isinstance(utilities[0], Fraction):
        return [answer_text(Fraction(utility), exact=True) for utility in utilities]
    for digits in range(_UTILITY_DIGITS, 18):
        texts = [f"{utility + 0.0:.{max(digits, _whole_digits(utility) + 2)}g}" for utility in utilities]
        of_the_best = set(compress(texts, best))
        if of_the_best.isdisjoint(text for text, is_best in zip(texts, best, strict=True) if not is_best):
            break
    return texts


def utility_text(utility: float | Fraction) -> str:
    """Return one expected utility. A float keeps six digits, or else its hundredths."""
    return utility_texts([utility], [True])[0]


def _whole_digits(number: float | Fraction) -> int:
    """Return how many digits a number has before its point, or 0 if they are too many to write out."""
    return len(f"{abs(float(number)):.0f}") if abs(float(number)) < 1e13 else 0


def choice_text(options: Sequence[str], is_chosen: Sequence[bool]) -> str:
    """Return the same with a mark on a tie."""
    return options_text(options, is_chosen) + (" (tie)" if sum(is_chosen) > 1 else "")


def joint_state_text(variables: Iterable[str], states: Iterable[str]) -> str:
    """Return a state of each of some variables, as in "Burglary = true, Earthquake = false"."""
    return ", ".join(f"{variable} = {state}" for variable, state in zip(variables, states, strict=True))


def outcome_cells(outcomes: Sequence[Outcome], exact: bool) -> list[list[str]]:
    """Return a row for each outcome: its states, its probability and a bar."""
    return [[*states, answer_text(value, exact, stderr), bar(value)] for states, value, stderr in outcomes]


def bars(names: Sequence[str], outcomes: Sequence[Outcome], exact: bool) -> str:
    """Return a posterior over the variables `names` as a table of text with bars."""
    return "\n".join(columns([names, *outcome_cells(outcomes, exact)]))


def html_bars(names: Sequence[str], outcomes: Sequence[Outcome], exact: bool) -> str:
    """Return a posterior over the variables `names` as an HTML table with bars."""
    header = "".join(f"<th>{html.escape(name)}</th>" for name in (*names, "probability", ""))
    rows = [f"<tr>{header}</tr>"]
    for states, value, stderr in outcomes:
        texts = [*states, answer_text(value, exact, stderr)]
        cells = "".join(f"<td>{html.escape(text)}</td>" for text in texts)
        fill = f'<div style="width:{float(value) * 10:.2f}em;height:0.9em;background:{BLUE}"></div>'
        rows.append(f'<tr>{cells}<td style="width:10em">{fill}</td></tr>')
    return f"<table>{''.join(rows)}</table>"


def summary(model: Model) -> str:
    """Return the size of a model in words, such as "5 variables and 1 template"."""
    count = sum(map(member_count, model.variables.values()))
    return size_text(count, len(model.templates))


def size_text(variable_count: int, template_count: int) -> str:
    """Return the same words for these counts."""
    variables = counted(variable_count, "variable")
    if not template_count:
        return variables
    templates = counted(template_count, "template")
    return f"{variables} and {templates}" if variable_count else templates


def overview(model: Model) -> str:
    """Return a table with a line for each variable: its name, its states and its parents."""
    rows = [["variable", "states", "parents"]]
    for name, variable in model.variables.items():
        declaration = f"{name}[{variable.index.size}]" if variable.index else name
        rows.append([declaration, _states_text(variable), listing(model.graph.predecessors(name))])
    for name, (template, _, local_name) in model.template_variables.items():
        states = _states_text(template.variables[local_name])
        rows.append([f"{name}[t]", states, _template_parents_text(template, local_name)])
    return "\n".join(columns(rows, gap="   "))


def _states_text(variable: Variable) -> str:
    role = "" if variable.role is Role.CHANCE else f"{variable.role.value}: "
    if isinstance(variable.domain, Integer) and len(variable.states) > 2:
        return f"{role}{variable.domain.low}..{variable.domain.high}"
    return role + (listing(variable.states) or "real")


def _template_parents_text(template: Template, name: str) -> str:
    """Return the parents of a template's variable at step `t`, or the state diagram that defines it."""
    if template.diagram:
        return f"in the diagram {template.name}"
    return listing(parent_texts(template.model, template.model.families[name], "t"))


def family_text(model: Model, name: str, limit: int = 200) -> str:
    """Return a variable's CPD: the first `limit` rows of its table, or the definition of a compact distribution."""
    family = model.family(name)
    table = distributions.table_of(family)
    if table is None:
        return distributions.definition_text(model, name)
    is_utility = model.variable(name).role is Role.UTILITY
    heading = f"utility {name}" if is_utility else heading_text(name, family.parents)
    lines = [heading, *columns(distributions.table_cells(model, name, limit))]
    if table.configurations > limit:
        lines.append(f"and {counted(table.configurations - limit, 'more row')}")
    return "\n".join(lines)
