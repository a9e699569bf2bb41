"""What an editor shows for the name under the cursor."""

import re
from typing import NamedTuple

from bnet.diagnostics import Span
from bnet.errors import BnetError
from bnet.language import syntax
from bnet.language.constants import constant_text
from bnet.lsp.meanings import Occurrence
from bnet.lsp.occurrences import Occurrences
from bnet.lsp.soundness import Soundness
from bnet.model.dag import Model
from bnet.notation import counted, multiline
from bnet.render.text import family_text

_MOST_ROWS = 32
_LONGEST_LINE = 200


class Description(NamedTuple):
    """Paragraphs of plain text, and the single variable whose marginal is to follow them, if there is one."""

    paragraphs: list[str]
    variable: str | None = None


def describe(occurrence: Occurrence, occurrences: Occurrences) -> Description:
    """Return what can be said of a name without inference. It must have a definition."""
    assert occurrence.definition
    snapshot, name = occurrences.snapshot, occurrence.subject
    model, soundness = snapshot.document.model, Soundness(snapshot)
    if name in snapshot.document.constants and soundness.has_constant(name):
        return Description([f"{name} = {constant_text(snapshot.document.constants[name])}"])
    declaration = _line_at(occurrence.definition.span, occurrences)
    if name not in model.declarations:
        return Description([declaration])

    about = model.declarations[name].about
    paragraphs = ["\n".join(line for line in (declaration, about.label, about.comment) if line)]
    single = _single_variable(model, name, occurrence.member)
    if soundness.has_table(name):
        try:
            paragraphs.append(family_text(model, single, _MOST_ROWS))
        except BnetError as error:
            paragraphs.append(str(error))
        return Description(paragraphs, single)
    # The text claims no more than the user has written.
    family = model.families.get(single) or model.families.get(name)
    if family and family.span and (written := "\n".join(span.text for span in family.places or [family.span])):
        paragraphs.append(written)
    return Description([*paragraphs, "no marginal yet: its table is unfinished, or has an error"])


def as_text(paragraphs: list[str]) -> str:
    """Return paragraphs as one text, cut to a size that a pop-up window can show."""
    return "\n\n".join(map(_abridged, paragraphs))


def as_markdown(text: str) -> str:
    """Return a text as a block of code, whose fence is longer than any that a name or a label could hold."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}text\n{text}\n{fence}"


def _abridged(paragraph: str) -> str:
    lines = multiline(paragraph).split("\n")
    most = _MOST_ROWS + 3  # A table has a heading, a header and a last line too.
    shown = [line if len(line) <= _LONGEST_LINE else line[:_LONGEST_LINE] + "..." for line in lines[:most]]
    if len(lines) > most:
        shown.append(f"and {counted(len(lines) - most, 'more line')}")
    return "\n".join(shown)


def _single_variable(model: Model, name: str, label: str | None) -> str:
    """Return a variable, or the member of a plate with this label, or else the first that the plate's table serves."""
    variable = model.declarations[name]
    if variable.index is None:
        return name
    position = None if label is None else variable.index.position(label)
    if position is None:
        lags = [lag for lags in model.lags_into(name).values() for lag in lags]
        served = (
            each
            for each in range(max(lags, default=0), variable.index.size)
            if variable.member(each) not in model.families
        )
        position = next(served, 0)
    return variable.member(position)


def _line_at(span: Span, occurrences: Occurrences) -> str:
    """Return the statement that holds a definition or, for the heading of a block, its first line."""
    statement: syntax.Node | None = occurrences.snapshot.statement_before(span.start, span.source)
    assert statement
    if isinstance(statement, syntax.Component | syntax.Hmm):
        lines = [line for line in statement.body if line.span.origin.start <= span.start]
        if not lines:
            return statement.span.text.partition("{")[0].strip()
        statement = lines[-1]
    return statement.span.text.strip()
