"""From the lines of a state diagram to its template."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from bnet.diagnostics import Diagnostics, SourceError, Span
from bnet.errors import ModelError, did_you_mean
from bnet.language import syntax
from bnet.language.context import Context
from bnet.language.declarations import Declarations
from bnet.language.distributions import read_block
from bnet.language.scopes import Scope
from bnet.model.state_diagrams import SYMBOL, Choice, DiagramState, StateDiagram
from bnet.model.tables import CategoricalRows
from bnet.variables import Variable


def read_diagram(
    block: syntax.Hmm,
    declarations: Declarations,
    find_part: Callable[[syntax.Name], StateDiagram],
    diagnostics: Diagnostics,
) -> StateDiagram:
    context, declared, errors = (
        declarations.context(Scope()),
        declarations.variables.get(SYMBOL),
        len(diagnostics.errors),
    )
    for name in declarations.variables.keys() - {SYMBOL}:
        diagnostics.error(declarations.spans[name], "a diagram can declare only Symbol, to say what its states emit")
    lines = [line for line in block.body if isinstance(line, syntax.Move)]
    states = {_node(name, "start"): name for line in lines for name in line.sources}
    transitions: dict[DiagramState, Choice] = {}
    roles: dict[DiagramState, Choice | StateDiagram] = {}
    for line in block.body:
        with diagnostics.gathering():
            if isinstance(line, syntax.Move):
                _assign(transitions, line.sources, _move(line, states, context), states, "already has its moves")
            elif isinstance(line, syntax.Emission):
                _assign(roles, line.states, _emission(line.entry, declared, context), states, "already emits")
            elif isinstance(line, syntax.Use):
                if line.arguments:
                    raise SourceError(line.span, "a template takes no arguments")
                _assign(roles, line.instances, find_part(line.component), states, "already emits")
    if None not in states or None in roles:
        raise SourceError(block.name.span, "a diagram begins with a line such as 'start -> a', and start emits nothing")
    parts = {state: role for state in states if state and isinstance(role := roles.get(state), StateDiagram)}
    emissions = {state: roles.get(state) or _certain(state) for state in states if state and state not in parts}
    symbol = _symbol(block.name.span, declared, emissions, parts)  # type: ignore[arg-type]
    diagram = StateDiagram(block.name.text, symbol, transitions, emissions, parts)  # type: ignore[arg-type]
    try:
        names = diagram.flat.names if len(diagnostics.errors) == errors else ()
    except ModelError as error:
        raise SourceError(block.name.span, str(error)) from None
    if len(set(names)) < len(names) or not (diagram.size or diagnostics.errors):
        raise SourceError(block.name.span, "a diagram needs one or more states, each with a name of its own")
    return diagram


def _node(name: syntax.Name, silent: str) -> DiagramState:
    """In quotes, `start` and `end` are ordinary names."""
    if name.is_quoted or name.text not in ("start", "end"):
        return name.text
    if name.text != silent:
        raise SourceError(name.span, "nothing leads to 'start', and nothing leaves 'end'")
    return None


def _assign(
    found: dict[DiagramState, Any],
    names: list[syntax.Name],
    value: object,
    states: Mapping[DiagramState, syntax.Name],
    fault: str,
) -> None:
    for name in names:
        node = _known(name, "start", states)
        if node in found:
            raise SourceError(name.span, f"'{name.text}' {fault}; list all its choices on one line")
        found[node] = value


def _known(name: syntax.Name, silent: str, states: Mapping[DiagramState, syntax.Name]) -> DiagramState:
    node = _node(name, silent)
    if node and node not in states:
        hint = did_you_mean(node, filter(None, states)) or f"; add a line such as: {name.span.text} -> end"
        raise SourceError(name.span, f"no line says where '{node}' leads{hint}")
    return node


def _move(line: syntax.Move, states: Mapping[DiagramState, syntax.Name], context: Context) -> Choice:
    if isinstance(line.targets, syntax.Name):
        return _certain(_known(line.targets, "end", states))
    targets = tuple(_known(name, "end", states) for name, _ in line.targets.cells)
    # The end is told from a state called "end" by its lack of a name.
    cells = [
        (replace(name, text=target or ""), cell)
        for target, (name, cell) in zip(targets, line.targets.cells, strict=True)
    ]
    entry: syntax.Entry = syntax.Named(line.targets.span, cells)
    if line.worth:
        entry = syntax.Weighed(
            Span(line.span.source, entry.span.start, line.span.end), syntax.Named(entry.span, cells), line.worth
        )
    variable = Variable("the next state", tuple(dict.fromkeys(target or "" for target in targets)))
    return Choice(read_block([entry], [line.span], variable, context), targets)


def _emission(entry: syntax.Entry, declared: Variable | None, context: Context) -> Choice:
    core = entry.distribution if isinstance(entry, syntax.Weighed) else entry
    if isinstance(core, syntax.Reference | syntax.Number):
        return _certain(core.name.text if isinstance(core, syntax.Reference) else core.span.text)
    if isinstance(core, syntax.Named):
        variable = Variable(SYMBOL, tuple(dict.fromkeys(name.text for name, _ in core.cells)))
    elif isinstance(core, syntax.Normal | syntax.Mixture | syntax.Poisson):
        variable = declared or Variable(SYMBOL, ())
    elif declared:
        variable = declared
    else:
        raise SourceError(
            entry.span, "say what can be emitted, with a line such as 'var Symbol {a, b}' or 'var Symbol real'"
        )
    return Choice(read_block([entry], [entry.span], variable, context), variable.states)


def _certain(outcome: DiagramState) -> Choice:
    return Choice(CategoricalRows(np.ones((1, 1))), (outcome,))


def _symbol(
    span: Span, declared: Variable | None, emissions: Mapping[str, Choice], parts: Mapping[str, StateDiagram]
) -> Variable:
    """The declared one, or else one with every symbol that a state emits."""
    inner = list(dict.fromkeys(parts.values()))
    found = [outcome for choice in emissions.values() for outcome in choice.outcomes if outcome]
    found += [state for part in inner for state in part.symbol.states]
    kinds = {(type(choice.block), (declared.dimensions if declared else 0)) for choice in emissions.values()}
    kinds |= {(type(part.flat.emissions[0].block), part.symbol.dimensions) for part in inner}
    symbol = declared or Variable(
        SYMBOL, tuple(dict.fromkeys(found)), dimensions=max((size for _, size in kinds), default=0)
    )
    if len(kinds) > 1 or bool(found) != bool(symbol.states) or any(size != symbol.dimensions for _, size in kinds):
        raise SourceError(
            span, "its states must all emit one kind of thing; a state without 'emits' emits its own name"
        )
    for name in found:
        if name not in symbol.positions:
            raise SourceError(span, symbol.no_such_state(name))
    return symbol
