"""The state diagram of a template: a node for each hidden state, and an arrow for each possible transition."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from bnet.errors import QueryError, TooLarge
from bnet.model.dag import Template
from bnet.model.state_diagrams import DiagramState, StateDiagram
from bnet.render import labels
from bnet.render.chains import state_names
from bnet.render.colours import GREY, PALE_BLUE
from bnet.render.digraphs import node_ids, plain_label, styled_digraph
from bnet.render.distributions import emission_text, probability_texts

if TYPE_CHECKING:
    from graphviz import Digraph

MAX_ARROWS = 2000

# For each state, the lines of small print under its name.
_Notes = dict[str, list[str]]


class _Arrow(NamedTuple):
    """A transition. As a source, None is the start; as a target, it is the end."""

    source: DiagramState
    target: DiagramState
    label: str


def states_digraph(template: Template) -> "Digraph":
    """Return the state diagram of a template. A state that is a diagram itself has a double outline."""
    if diagram := template.diagram:
        notes, arrows = _declared_states(diagram), _declared_arrows(diagram)
        nested = set(diagram.parts)
    else:
        notes, arrows = _joint_states_and_arrows(template)
        nested = set()
    if len(arrows) > MAX_ARROWS:
        raise TooLarge(f"a state diagram can have {MAX_ARROWS:,} arrows; draw the slices, or one of its parts")

    digraph = styled_digraph()
    digraph.attr(rankdir="LR")
    terminals = ["start", "end"] if template.has_end else ["start"]
    for terminal in terminals:
        digraph.node(terminal, terminal, shape="plaintext", style="", fontcolor=GREY, width="0.4")

    ids = node_ids(notes)
    for state, lines in notes.items():
        outlines = "2" if state in nested else None
        digraph.node(ids[state], labels.node_label(state, lines), fillcolor=PALE_BLUE, peripheries=outlines)
    for source, target, label in arrows:
        tail = "start" if source is None else ids[source]
        head = "end" if target is None else ids[target]
        digraph.edge(tail, head, plain_label(label))
    return digraph


def _declared_states(diagram: StateDiagram) -> _Notes:
    """Return each state of a diagram, with what it emits or the name of the diagram that it stands for."""
    notes: _Notes = {state: [] for state in diagram.transitions if state is not None}
    for state, part in diagram.parts.items():
        notes[state] = [part.name]
    for state, (parameters, outcomes) in diagram.emissions.items():
        emits_own_name = outcomes == (state,)
        if not emits_own_name:
            symbols = [outcome or "" for outcome in outcomes]
            notes[state] = ["emits " + emission_text(parameters, 0, diagram.symbol, symbols)]
    return notes


def _declared_arrows(diagram: StateDiagram) -> list[_Arrow]:
    """Return the transitions of a diagram. The only way out of a state needs no label."""
    arrows = []
    for source, choice in diagram.transitions.items():
        for target, probability in zip(choice.outcomes, probability_texts(choice.probabilities.floats[0]), strict=True):
            if len(choice.outcomes) == 1:
                label = ""
            elif choice.parameters.origin.unknown:
                label = "?"
            else:
                label = probability
            arrows.append(_Arrow(source, target, label))
    return arrows


def _joint_states_and_arrows(template: Template) -> tuple[_Notes, list[_Arrow]]:
    """Return the joint states of a template's hidden variables, and the transitions between them.

    Both stop at one more than `MAX_ARROWS`, which is enough to tell that there are too many.
    """
    from bnet.inference.temporal.chain import Chain
    from bnet.inference.temporal.unrolling import state_space_of

    if template.unlearned:
        raise QueryError("the states of this template can be drawn once it is fitted; draw its slices")
    chain = Chain(state_space_of(template))
    if driven := [name for name in chain.hybrid if name in chain.state_space.hidden]:
        raise QueryError(
            f"the states of this template cannot be drawn, since '{driven[0]}' has a real parent; draw its slices"
        )
    limit = MAX_ARROWS + 1

    notes: _Notes = {}
    for state, name in enumerate(state_names(chain.state_space, limit)):
        # A label is the key of its node, so trailing spaces keep it from being empty or repeated.
        while name in notes or not name:
            name += " "
        notes[name] = []
        for emitted, cpd in chain.emissions.items():
            variable = template.variables[emitted]
            notes[name].append(f"{emitted}: {emission_text(cpd.rows, cpd.row_of[state], variable, variable.states)}")

    # The numbers of the start and the end are not among these, so `get` gives None for them.
    names = dict(enumerate(notes))
    sources, targets, probabilities = chain.sources[:limit], chain.targets[:limit], np.exp(chain.logs[:limit])
    arrows = []
    for source in np.unique(sources):
        is_leaving = sources == source
        for target, label in zip(targets[is_leaving], probability_texts(probabilities[is_leaving]), strict=True):
            arrows.append(_Arrow(names.get(source), names.get(target), label))
    return notes, arrows
