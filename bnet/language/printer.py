"""A model as `.bn` statements, written from the model alone."""

import textwrap
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import compress, product

import numpy as np

from bnet.cpds.base import TabularCPD
from bnet.cpds.causal import CausalCPD
from bnet.cpds.decisions import UtilityCPD
from bnet.cpds.logistic import Curve, LogisticRows
from bnet.cpds.parameters import Parameters
from bnet.expressions.arithmetic import exact_text
from bnet.language.about import about_lines
from bnet.language.edge_comments import edge_comment_lines
from bnet.language.entries import choice_text, diagram_state_text, entry_texts
from bnet.model.dag import Family, Model, Template
from bnet.model.state_diagrams import StateDiagram
from bnet.model.texts import definition_text, membership_text
from bnet.notation import columns, decimal_text, heading_text, lagged_text, quoted, spell
from bnet.variables import BOOLEAN, STEPS, Index, Integer, Role, Variable

# Larger tables and models list their numbers without the names of the states, which is also far faster to read.
_MOST_NAMED_ROWS, _MOST_NAMED_STATES, _MOST_NAMED_VARIABLES = 32, 8, 100
_MOST_CAUSES_ON_A_LINE = 3
_LARGEST_JOINT_DENOMINATOR = 10**9


def model_text(model: Model) -> str:
    """Return a whole file."""
    lines = [f"network {spell(model.name)}"] if model.name else []
    lines += about_lines("", model.about)
    lines += _variable_lines(model, model.variables)
    for template in model.templates.values():
        lines += ["", template_text(template)]
    return "\n".join(lines).lstrip() + "\n"


def template_text(template: Template) -> str:
    """Return the `hmm` block of a template."""
    if template.diagram:
        return diagram_text(template.diagram)
    return _block_text(template.name, _variable_lines(template.model, template.plates))


def diagram_text(diagram: StateDiagram) -> str:
    """Return the `hmm` block of a state diagram, without those of its parts."""
    return _block_text(diagram.name, _diagram_lines(diagram))


def declaration_text(variable: Variable, size: str = "") -> str:
    """Return a `var` statement, or the start of a `decision`. `size` is what stands in the brackets of a plate."""
    keyword = "decision" if variable.role is Role.DECISION else "var"
    words = [keyword, f"{spell(variable.name)}[{size}]" if size else spell(variable.name)]
    if not variable.is_discrete:
        words.append(f"real[{variable.dimensions}]" if variable.dimensions else "real")
    elif variable.edges:
        words.append(f"bins({', '.join(map(decimal_text, variable.edges))})")
    elif isinstance(variable.domain, Integer) and len(variable.states) > _MOST_NAMED_STATES:
        words.append(f"{{{variable.domain.low}..{variable.domain.high}}}")
    elif variable.states != BOOLEAN:
        words.append("{" + ", ".join(map(spell, variable.states)) + "}")
    return " ".join(words)


def statement_text(model: Model, name: str) -> str:
    """Return the table or gate of a single variable or of a whole plate."""
    family, letter = model.families[name], _running_letter(model, name)
    is_plate = name in model.variables and model.variables[name].index is not None
    child = lagged_text(spell(name), letter, 0) if is_plate else model.spell(name)
    variable = model.declaration(name)
    if variable.role is Role.DECISION:
        declaration = declaration_text(variable, str(variable.index.size) if variable.index else "")
        known = parent_texts(model, family, letter)
        return f"{declaration} knowing {', '.join(known)}" if known else declaration
    if isinstance(family.distribution, UtilityCPD):
        return f"utility {child}{_utility_text(model, family, family.distribution, letter)}"
    if (expression := family.distribution.definition) is not None:
        # The text of the statement may name constants, which the model does not have.
        parents = zip(map(model.declaration, family.parents), parent_texts(model, family, letter), strict=True)
        keyword = "utility" if variable.role is Role.UTILITY else "let"
        return f"{keyword} {child} = {definition_text(expression, list(parents))}"
    return heading_text(child, _column_texts(model, name)) + body_text(model, name)


def _utility_text(model: Model, family: Family, cpd: UtilityCPD, letter: str) -> str:
    """Return all that follows the name of a table of utilities."""
    texts = [exact_text(value) for value in cpd.values]
    configurations = _configurations([model.declaration(parent).states for parent in family.parents])
    body = rows_text([(states, texts[row]) for states, row in zip(configurations, cpd.results.tolist(), strict=True)])
    return f"({', '.join(parent_texts(model, family, letter))}){body}" if family.parents else body


def parent_texts(model: Model, family: Family, letter: str) -> list[str]:
    """Return each parent as a heading writes it, with `letter` as the running index."""
    has_formulas = family.distribution.is_hybrid or family.distribution.definition is not None

    def single_text(parent: str) -> str:
        # A formula would take these names for a number and a keyword.
        is_mistaken = has_formulas and (parent.isdecimal() or parent == "rest")
        return quoted(parent) if is_mistaken else model.spell(parent)

    return [
        single_text(parent) if lag is None else lagged_text(spell(parent), letter, lag)
        for parent, lag in family.lagged_parents
    ]


def body_text(model: Model, name: str, *, as_written: bool = False) -> str:
    """Return all that follows the heading of a family's table. With `as_written`, that is the heading in its file."""
    family, variable = model.families[name], model.declaration(name)
    cpd = family.distribution
    if isinstance(cpd, CausalCPD):
        return " = " + causal_text(model, name, family, cpd)
    if cpd.is_unlearned and not cpd.parameters:
        return " = ?"
    parents = _column_variables(model, name)
    axes = [parent.states for parent in parents if parent.is_discrete]
    if cpd.is_hybrid:
        from bnet.language.real_entries import WrittenHybridCPD, hybrid_lines  # Few models need it.

        assert isinstance(cpd, WrittenHybridCPD)
        spelt = list(zip(parents, _column_texts(model, name), strict=True))
        return rows_text(hybrid_lines(cpd, variable, spelt, list(_configurations(axes)), as_written=as_written))
    table = cpd.table
    is_named = has_room_for_names(table.rows, variable) and len(model.variables) <= _MOST_NAMED_VARIABLES
    curves = table.rows.curves if isinstance(table.rows, LogisticRows) else ()
    is_plain = table.row_of < len(table.rows) - sum(map(len, curves))
    rows = table.row_of[is_plain].tolist()
    entries = entry_texts(table.rows, rows, variable, named=is_named)
    if unknown := set(table.rows.origin.unknown):
        entries = ["?" if row in unknown else entry for row, entry in zip(rows, entries, strict=True)]
    lines = list(zip(compress(_configurations(axes), is_plain), entries, strict=True))
    # The first row that matches counts, so the patterns of the curves take only what the others leave.
    lines += [(curve.wording.patterns, _curve_text(curve, _column_texts(model, name))) for curve in curves]
    return rows_text(lines)


def joint_body_text(model: Model, name: str) -> str:
    """Return the rows of the joint table that a family was derived from, by the chain rule."""
    last = max((name, *model.families[name].joint_with), key=lambda each: len(model.families[each].parents))
    names = (*model.families[last].parents, last)
    joint = np.ones(1, object)
    for each in names:
        cpt = model.families[each].distribution.cpt
        joint = (joint[:, None] * cpt.rows.fractions[cpt.row_of]).ravel()
    entries = [
        exact_text(value) if value.denominator < _LARGEST_JOINT_DENOMINATOR else decimal_text(value) for value in joint
    ]
    return rows_text(list(zip(_configurations([model.states(each) for each in names]), entries, strict=True)))


def rows_text(rows: Sequence[tuple[Sequence[str], str]]) -> str:
    """Return what follows a heading. Each row has its patterns and its entry, as they are to be written."""
    first_patterns, first_entry = rows[0]
    if not first_patterns:
        return f" = {first_entry}"
    cells = [[*(pattern + "," for pattern in patterns[:-1]), patterns[-1], "->"] for patterns, _ in rows]
    lines = [f"{start} {entry}" for start, (_, entry) in zip(columns(cells, gap=" "), rows, strict=True)]
    return "\n  ".join([" {", *lines]) + "\n}"


def causal_text(model: Model, name: str, family: Family, cpd: CausalCPD) -> str:
    """Return a call such as `noisy_or(A: 0.9, leak: 0.01)`."""
    keyword, causes = cpd.keyword(model.declaration(name)), cause_texts(model, name, family, cpd)
    if len(causes) <= _MOST_CAUSES_ON_A_LINE:
        return f"{keyword}({', '.join(causes)})"
    return f"{keyword}(\n  " + ",\n  ".join(causes) + "\n)"


def cause_texts(model: Model, name: str, family: Family, cpd: CausalCPD) -> list[str]:
    """Return each cause with the distribution of its effect. The members of a plate that share a link are one cause."""
    child, written_parents = model.declaration(name), parent_texts(model, family, _running_letter(model, name))
    causes: dict[TabularCPD, tuple[str, Variable]] = {}
    for link, parent, written in zip(cpd.links, family.parents, written_parents, strict=True):
        declared = model.declaration(parent)
        is_whole_plate = link in causes
        causes[link] = (spell(declared.name) if is_whole_plate else written, declared)
    texts = []
    for link, (written, declared) in causes.items():
        for row, effect in enumerate(_effect_texts(link, child)):
            states = frozenset(np.flatnonzero(link.row_of == row).tolist())
            texts.append(f"{membership_text(declared, written, states)}: {effect}")
    return texts + [f"leak: {effect}" for effect in _effect_texts(cpd.leak, child)]


def has_room_for_names(parameters: Parameters, variable: Variable) -> bool:
    """Return whether a table is small enough to name the state beside each probability."""
    return len(parameters) <= _MOST_NAMED_ROWS and len(variable.states) <= _MOST_NAMED_STATES


def _column_texts(model: Model, name: str) -> list[str]:
    """Return what stands after the bar in the heading of a family: its parents, and any running index."""
    family, letter = model.families[name], _running_letter(model, name)
    texts = parent_texts(model, family, letter)
    if family.index_axis is not None:
        texts.insert(family.index_axis, letter)
    return texts


def _column_variables(model: Model, name: str) -> list[Variable]:
    """Return the declarations of the same, with the running index as a variable whose states are its labels."""
    family, index = model.families[name], model.declaration(name).index
    variables = [model.declaration(parent) for parent in family.parents]
    if family.index_axis is not None and index:
        variables.insert(family.index_axis, Variable.discrete(_running_letter(model, name), index.labels))
    return variables


def _curve_text(curve: Curve, parents: Sequence[str]) -> str:
    """Return a logistic with the values of its constants, and with its parents spelt like these."""
    return curve.wording.text(curve.wording.meanings(parents) | curve.filled_blanks(decimal_text))


def _effect_texts(link: TabularCPD, child: Variable) -> list[str]:
    """Return the entry of each row of a link but the last, in which the cause does nothing."""
    entries = entry_texts(link.rows, range(len(link.rows) - 1), child, named=True)
    return ["?" if row in link.rows.origin.unknown else entry for row, entry in enumerate(entries)]


def _configurations(axes: Sequence[Sequence[str]]) -> Iterator[tuple[str, ...]]:
    """Yield each combination of states as a row writes it, with the last changing fastest."""
    return product(*([spell(state) for state in states] for states in axes))


def _running_letter(model: Model, name: str) -> str:
    return "t" if model.declaration(name).index == STEPS else "i"


def _variable_lines(model: Model, variables: Mapping[str, Variable]) -> Iterator[str]:
    """Yield the declaration and tables of each of some variables of a model, after an empty line."""
    # What stands in the brackets of a plate with each index.
    sizes: dict[Index | None, str] = {None: "", STEPS: ""}
    family_names: dict[str, list[str]] = {name: [] for name in model.variables}
    for name in model.families:
        family_names[model.declared_name(name)].append(name)
    for name, variable in variables.items():
        yield ""
        index = variable.index
        if index and index not in sizes:
            sizes[index] = _word(f"{name}Index") if index.names else str(index.size)
            if index.names:
                yield f"index {sizes[index]} {{{', '.join(map(spell, index.names))}}}"
        is_declared_by_let = any(model.families[each].distribution.definition for each in family_names[name])
        if variable.role is Role.CHANCE and not is_declared_by_let:
            yield declaration_text(variable, sizes[index])
        yield from about_lines(spell(name), variable.about)
        for each in family_names[name]:
            yield from edge_comment_lines(model, each)
            yield statement_text(model, each)


def _diagram_lines(diagram: StateDiagram) -> Iterator[str]:
    if diagram.emissions:
        yield declaration_text(diagram.symbol)
    for source, choice in diagram.transitions.items():
        yield f"{diagram_state_text(source, 'start')} -> {choice_text(choice, diagram.symbol)}"
    for state, choice in diagram.emissions.items():
        yield f"{diagram_state_text(state, 'start')} emits {choice_text(choice, diagram.symbol)}"
    for state, part in diagram.parts.items():
        instance = quoted(state) if state in ("start", "end") else _word(state)
        yield f"use {instance} = {_word(part.name)}"


def _block_text(name: str, lines: Iterable[str]) -> str:
    body = textwrap.indent("\n".join(lines).lstrip(), "  ")
    return f"hmm {_word(name)} {{\n{body}\n}}"


def _word(name: str) -> str:
    """Return a name for a place where the grammar allows no bare number."""
    return quoted(name) if name.isdecimal() else spell(name)
