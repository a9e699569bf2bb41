"""A program as `.bn` text."""

import textwrap
from collections.abc import Iterator, Sequence
from itertools import product

import numpy as np

from bnet.diagnostics import Source, Span
from bnet.language.about import about_lines
from bnet.language.document import Document
from bnet.language.entries import choice_text, entry_texts, exact_text, state_text
from bnet.language.formatter import formatted
from bnet.model.blocks import Parameters, blocks_of
from bnet.model.dag import Family, Model
from bnet.model.densities import DensityCPD
from bnet.model.evidence import test_text
from bnet.model.gates import DeterministicCPD
from bnet.model.noisy import NoisyMaxCPD
from bnet.model.state_diagrams import StateDiagram
from bnet.model.tables import TabularCPD
from bnet.model.templates import Slices, Template
from bnet.notation import columns, decimal_text, quoted, spell
from bnet.variables import BOOLEAN, STEPS, Index, Variable

# Larger tables and models list their numbers without the names of the states, which is also far faster to read.
_MOST_NAMED_ROWS, _MOST_NAMED_STATES, _MOST_NAMED_VARIABLES = 32, 8, 100


def document_source(document: Document) -> str:
    text = unformatted_text(document)
    return formatted(Source("model", text)) if document.pieces else text


def unformatted_text(document: Document) -> str:
    """Its own text if it has one, which keeps fractions, compact forms and comments, with what was learned."""
    if not document.pieces:
        return "\n".join(_model_lines(document.model)).lstrip() + "\n"
    edits, parts = sorted(dict(_edits(document.model)).items(), key=lambda edit: edit[0].start), []
    for piece in document.pieces:
        copied = piece.start
        for span, text in edits:
            if span.source is piece.source and piece.start <= span.start < piece.end:
                parts += [piece.source.text[copied : span.start], text]
                copied = span.end
        parts.append(piece.source.text[copied : piece.end])
    return "".join(parts)


def declaration_text(variable: Variable, size: str = "") -> str:
    if variable.edges:
        kind = f" bins({', '.join(map(decimal_text, variable.edges))})"
    elif variable.states:
        kind = "" if variable.states == BOOLEAN else f" {{{', '.join(map(spell, variable.states))}}}"
    else:
        kind = f" real[{variable.dimensions}]" if variable.dimensions else " real"
    return f"var {spell(variable.name)}{f'[{size}]' if size else ''}{kind}"


def heading_text(child: str, parents: Sequence[str]) -> str:
    return f"P({child}{' | ' if parents else ''}{', '.join(parents)})"


def rows_text(rows: Sequence[tuple[Sequence[str], str]]) -> str:
    """What follows a heading. Each row has its patterns and its entry, as they are to be written."""
    if not rows[0][0]:
        return f" = {rows[0][1]}"
    cells = [[*(pattern + "," for pattern in patterns[:-1]), patterns[-1], "->"] for patterns, _ in rows]
    lines = [f"{start} {entry}" for start, (_, entry) in zip(columns(cells, gap=" "), rows, strict=True)]
    return "\n  ".join([" {", *lines]) + "\n}"


def causes(model: Model, name: str, family: Family) -> list[str]:
    """Each cause of a noisy table, with its strength. A whole plate is one."""
    noisy, variable = family.distribution, model.declarations[model.declared_name(name)]
    assert isinstance(noisy, NoisyMaxCPD)
    parents: dict[TabularCPD, tuple[str, Variable | None]] = {}
    for link, parent, text in zip(
        noisy.links, family.parents, parent_texts(model, family, _letter(model, name)), strict=True
    ):
        declared = model.declarations[model.declared_name(parent)]
        parents[link] = spell(declared.name) if link in parents else text, declared
    texts = []
    for link, (text, cause) in (*parents.items(), (noisy.leak, ("leak", None))):
        acting = range(len(link.rows) - 1)
        for row, entry in zip(acting, entry_texts(link.rows, acting, variable, named=True), strict=True):
            event = test_text(cause, text, frozenset(np.flatnonzero(link.row_of == row).tolist())) if cause else text
            texts.append(f"{event}: {'?' if row in link.rows.origin.unknown else entry}")
    return texts


def _letter(model: Model, name: str) -> str:
    return "t" if model.declarations[model.declared_name(name)].index == STEPS else "i"


def parent_texts(model: Model, family: Family, letter: str) -> list[str]:
    return [
        model.spell(parent) if lag is None else f"{spell(parent)}[{letter}{f'-{lag}' if lag else ''}]"
        for parent, lag in zip(family.parents, family.lags or [None] * len(family.parents), strict=True)
    ]


def statement_text(model: Model, name: str) -> str:
    """The table of a single variable or of a whole plate, from the model alone."""
    family, letter = model.families[name], _letter(model, name)
    if isinstance(family.distribution, DeterministicCPD) and family.span:
        return family.span.text
    parents = parent_texts(model, family, letter)
    if family.index_axis is not None:
        parents.insert(family.index_axis, letter)
    is_plate = name in model.variables and model.variables[name].index
    return heading_text(f"{spell(name)}[{letter}]" if is_plate else model.spell(name), parents) + _body_text(
        model, name
    )


def noisy_text(model: Model, name: str, family: Family) -> str:
    assert isinstance(family.distribution, NoisyMaxCPD)
    true, off = model.declarations[model.declared_name(name)].true_position, family.distribution.weakest_first[0]
    kind = "noisy_or" if true not in (None, off) else "noisy_min" if off else "noisy_max"
    listed = causes(model, name, family)
    return f"{kind}(" + (", ".join(listed) if len(listed) < 4 else "\n  " + ",\n  ".join(listed) + "\n") + ")"


def _model_lines(model: Model) -> Iterator[str]:
    if model.name:
        yield f"network {spell(model.name)}"
    yield from about_lines("", model.about)
    yield from _variable_lines(model)
    yield from ("\n" + template_text(template) for template in model.templates.values())


def template_text(template: Template) -> str:
    lines = _diagram_lines(template) if isinstance(template, StateDiagram) else _variable_lines(template.model)
    body = textwrap.indent("\n".join(lines).lstrip(), "  ")
    return f"hmm {_word(template.name)} {{\n{body}\n}}"


def _variable_lines(model: Model) -> Iterator[str]:
    indices: dict[Index, str] = {STEPS: ""}
    tables: dict[str, list[str]] = {name: [] for name in model.variables}
    for name in model.families:
        tables[model.declared_name(name)].append(name)
    for name, variable in model.variables.items():
        yield ""
        index = variable.index
        if index and index not in indices:
            indices[index] = _word(f"{name}Index") if index.names else str(index.size)
            yield from [f"index {indices[index]} {{{', '.join(map(spell, index.names))}}}"][: len(index.names)]
        if not all(isinstance(model.families[each].distribution, DeterministicCPD) for each in tables[name]):
            yield declaration_text(variable, indices[index] if index else "")
        yield from about_lines(spell(name), variable.about)
        yield from (statement_text(model, each) for each in tables[name])


def _diagram_lines(diagram: StateDiagram) -> Iterator[str]:
    if diagram.emissions:
        yield declaration_text(diagram.symbol)
    for state, choice in diagram.transitions.items():
        yield f"{state_text(state, 'start')} -> {choice_text(choice, diagram.symbol)}"
    for emitting, choice in diagram.emissions.items():
        yield f"{state_text(emitting, '')} emits {choice_text(choice, diagram.symbol)}"
    for name, part in diagram.parts.items():
        yield f"use {quoted(name) if name in ('start', 'end') else _word(name)} = {_word(part.name)}"


def _word(name: str) -> str:
    """A name where the grammar allows no bare number."""
    return quoted(name) if name.isdecimal() else spell(name)


def _edits(model: Model) -> Iterator[tuple[Span, str]]:
    """The new text of each row that was learned or, if it has no row of its own, of its whole table."""
    for template in model.templates.values():
        if isinstance(template, Slices):
            yield from _edits(template.model)
            continue
        for _, choice in template.choices():
            if choice.block.origin.fitted and (entry := choice.block.origin.entries[0]):
                yield entry, choice_text(choice, template.symbol)
    for name, family in model.families.items():
        variable = model.variables[model.declared_name(name)]
        for block in blocks_of(family.distribution):
            rows, entries = list(block.origin.fitted), block.origin.entries
            if rows and entries:
                texts = entry_texts(block, rows, variable, named=_is_small(block, variable))
                yield from ((span, text) for row, text in zip(rows, texts, strict=True) if (span := entries[row]))
            elif rows and family.body:
                yield family.body, _joint_text(model, name) if family.joint_with else _body_text(model, name)


def _body_text(model: Model, name: str) -> str:
    family, variable = model.families[name], model.variables[model.declared_name(name)]
    table = family.distribution
    if isinstance(table, NoisyMaxCPD):
        return " = " + noisy_text(model, name, family)
    if not isinstance(table, TabularCPD | DensityCPD):
        return " = ?"
    axes = [model.variables[model.declared_name(parent)].states for parent in family.parents]
    if family.index_axis is not None and variable.index:
        axes.insert(family.index_axis, tuple(map(variable.index.label, range(variable.index.size))))
    is_named = _is_small(table.rows, variable) and len(model.variables) <= _MOST_NAMED_VARIABLES
    entries = entry_texts(table.rows, table.row_of.tolist(), variable, named=is_named)
    if unknown := set(table.rows.origin.unknown):
        entries = ["?" if row in unknown else entry for row, entry in zip(table.row_of.tolist(), entries, strict=True)]
    return rows_text(list(zip(product(*([*map(spell, states)] for states in axes)), entries, strict=True)))


def _joint_text(model: Model, name: str) -> str:
    last = max((name, *model.families[name].joint_with), key=lambda each: len(model.families[each].parents))
    names, masses = (*model.families[last].parents, last), np.ones(1, object)
    for each in names:
        table = model.families[each].distribution
        assert isinstance(table, TabularCPD)
        masses = (masses[:, None] * table.rows.fractions[table.row_of]).ravel()
    cases = product(*([*map(spell, model.states(each))] for each in names))
    texts = [exact_text(mass) if mass.denominator < 10**9 else decimal_text(mass) for mass in masses]
    return rows_text(list(zip(cases, texts, strict=True)))


def _is_small(block: Parameters, variable: Variable) -> bool:
    return len(block) <= _MOST_NAMED_ROWS and len(variable.states) <= _MOST_NAMED_STATES
