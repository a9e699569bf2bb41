"""From the lines of an `hmm` block to a state diagram."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import TypeVar

import numpy as np

from bnet.cpds.categorical import CategoricalRows
from bnet.cpds.sparse import Choice
from bnet.diagnostics import AlreadyReported, Diagnostics, SourceError, Span
from bnet.errors import ModelError, did_you_mean
from bnet.language import syntax
from bnet.language.context import Context
from bnet.language.declarations import Declarations
from bnet.language.distributions import read_parameters
from bnet.language.scopes import Scope
from bnet.model.state_diagrams import SYMBOL, DiagramState, StateDiagram
from bnet.variables import Real, Variable

_Value = TypeVar("_Value")
# The states that have a line of transitions, in order, with None for `start`.
_States = Mapping[DiagramState, syntax.Name]


def read_diagram(
    block: syntax.Hmm,
    declarations: Declarations,
    find_part: Callable[[syntax.Name], StateDiagram],
    diagnostics: Diagnostics,
) -> StateDiagram:
    """Return a diagram that can be flattened. `find_part` returns the diagram that a `use` line names."""
    earlier_errors = len(diagnostics.errors)
    context, declared = declarations.context(Scope()), declarations.variables.get(SYMBOL)
    for name in declarations.variables.keys() - {SYMBOL}:
        diagnostics.error(declarations.spans[name], "a diagram can declare only Symbol, to say what its states emit")

    moves = [line for line in block.body if isinstance(line, syntax.Move)]
    states = {_state(name, "start"): name for move in moves for name in move.sources}
    transitions: dict[DiagramState, Choice] = {}
    # What each state does: it emits, or it is another diagram.
    contents: dict[DiagramState, Choice | StateDiagram] = {}
    for line in block.body:
        with diagnostics.gathering():
            if isinstance(line, syntax.Move):
                _assign(transitions, line.sources, _transitions(line, states, context), states, "already has its moves")
            elif isinstance(line, syntax.Emission):
                _assign(contents, line.states, _emissions(line.entry, declared, context), states, "already emits")
            elif isinstance(line, syntax.Use):
                if line.arguments:
                    raise SourceError(line.span, "a template takes no arguments")
                _assign(contents, line.instances, find_part(line.component), states, "already emits")
    span = block.name.span
    if None not in states or None in contents:
        raise SourceError(span, "a diagram begins with a line such as 'start -> a', and start emits nothing")

    emissions: dict[str, Choice] = {}
    parts: dict[str, StateDiagram] = {}
    for state in filter(None, states):
        content = contents.get(state, _certain(state))
        if isinstance(content, StateDiagram):
            parts[state] = content
        else:
            emissions[state] = content
    diagram = StateDiagram(block.name.text, _symbol(span, declared, emissions, parts), transitions, emissions, parts)
    # Some states lack their transitions only after a fault, which may have been reported elsewhere.
    if len(diagnostics.errors) > earlier_errors or len(transitions) < len(states):
        raise AlreadyReported
    _require_distinct_states(diagram, span)
    return diagram


def _require_distinct_states(diagram: StateDiagram, span: Span) -> None:
    try:
        names = diagram.flat.names
    except ModelError as error:
        raise SourceError(span, str(error)) from None
    if not names or len(set(names)) < len(names):
        raise SourceError(span, "a diagram needs one or more states, each with a name of its own")


def _state(name: syntax.Name, boundary: str) -> DiagramState:
    """Return None for the word `boundary`, which is `start` or `end`. In quotes, those are ordinary names."""
    if name.is_quoted or name.text not in ("start", "end"):
        return name.text
    if name.text != boundary:
        raise SourceError(name.span, "nothing leads to 'start', and nothing leaves 'end'")
    return None


def _known_state(name: syntax.Name, boundary: str, states: _States) -> DiagramState:
    state = _state(name, boundary)
    if state is not None and state not in states:
        hint = did_you_mean(state, filter(None, states)) or f"; add a line such as: {name.span.text} -> end"
        raise SourceError(name.span, f"no line says where '{state}' leads{hint}")
    return state


def _assign(
    values: dict[DiagramState, _Value], names: Sequence[syntax.Name], value: _Value, states: _States, fault: str
) -> None:
    """Give the named states one value, which ties their parameters."""
    for name in names:
        state = _known_state(name, "start", states)
        if state in values:
            raise SourceError(name.span, f"'{name.text}' {fault}; list all its choices on one line")
        values[state] = value


def _transitions(line: syntax.Move, states: _States, context: Context) -> Choice:
    if isinstance(line.targets, syntax.Name):
        return _certain(_known_state(line.targets, "end", states))
    targets = tuple(_known_state(name, "end", states) for name, _ in line.targets.cells)
    # The end is told from a state called "end" by its lack of a name.
    texts = [target or "" for target in targets]
    cells = [(replace(name, text=text), cell) for text, (name, cell) in zip(texts, line.targets.cells, strict=True)]
    named = syntax.Named(line.targets.span, cells)
    entry = syntax.Weighed(named.span.through(line.span), named, line.worth) if line.worth else named
    next_state = Variable.discrete("the next state", list(dict.fromkeys(texts)))
    return Choice(read_parameters([entry], [line.span], next_state, context), targets)


def _emissions(entry: syntax.Entry, declared: Variable | None, context: Context) -> Choice:
    distribution = entry.distribution if isinstance(entry, syntax.Weighed) else entry
    match distribution:
        # The grammar reads a single symbol as a constant or as a number.
        case syntax.Reference():
            return _certain(distribution.name.text)
        case syntax.Number():
            return _certain(distribution.span.text)
        case syntax.Named():
            symbols = dict.fromkeys(name.text for name, _ in distribution.cells)
            variable = Variable.discrete(SYMBOL, list(symbols))
        case _ if declared:
            variable = declared
        case syntax.Parametric():
            variable = Variable(SYMBOL, Real())
        case _:
            message = "say what can be emitted, with a line such as 'var Symbol {a, b}' or 'var Symbol real'"
            raise SourceError(entry.span, message)
    return Choice(read_parameters([entry], [entry.span], variable, context), variable.states)


def _certain(outcome: DiagramState) -> Choice:
    return Choice(CategoricalRows(np.ones((1, 1))), (outcome,))


def _symbol(
    span: Span, declared: Variable | None, emissions: Mapping[str, Choice], parts: Mapping[str, StateDiagram]
) -> Variable:
    """Return the variable that the states emit: the declared one, or else one with every symbol that they name."""
    distinct_parts = list(dict.fromkeys(parts.values()))
    emitted = [outcome for choice in emissions.values() for outcome in choice.outcomes if outcome]
    emitted += [symbol for part in distinct_parts for symbol in part.symbol.states]
    families = {choice.parameters.family_name for choice in emissions.values()}
    families |= {part.flat.emissions[0].parameters.family_name for part in distinct_parts}
    lengths = {part.symbol.dimensions for part in distinct_parts}
    if emissions:
        lengths.add(declared.dimensions if declared else 0)

    if declared:
        symbol = declared
    elif emitted:
        symbol = Variable.discrete(SYMBOL, list(dict.fromkeys(emitted)))
    else:
        symbol = Variable(SYMBOL, Real(max(lengths, default=0)))
    if len(families) > 1 or bool(emitted) != symbol.is_discrete or not lengths <= {symbol.dimensions}:
        message = "its states must all emit one kind of thing; a state without 'emits' emits its own name"
        raise SourceError(span, message)
    for name in emitted:
        if name not in symbol.positions:
            raise SourceError(span, symbol.no_such_state(name))
    return symbol
