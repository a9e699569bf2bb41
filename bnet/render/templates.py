"""Pictures of a template: its states, its slices, and what it makes of a sequence."""

from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from bnet.arrays import Array
from bnet.data.records import Records
from bnet.errors import QueryError, TooLarge
from bnet.model.blocks import Parameters
from bnet.model.state_diagrams import DiagramState, StateDiagram
from bnet.model.tables import CategoricalRows
from bnet.model.templates import Template
from bnet.notation import listing, number_text
from bnet.render import labels
from bnet.render.charts import COLOURS, figure
from bnet.render.diagram import STYLE
from bnet.render.labels import BLUE, GREY, INK, ORANGE, PALE_BLUE, PALE_GREY
from bnet.variables import Variable

if TYPE_CHECKING:
    from bnet.inference.temporal.chain import Chain

TEMPLATE_VIEWS = ("states", "slices", "posteriors", "trellis")
MAX_ARROWS = 2000
_MOST_LABELLED, _MOST_POINTS = 40, 2000
# A source, a target and a label. None is the start or the end.
_Arrow = tuple[DiagramState, DiagramState, str]


def template_dot(template: Template, view: str | None) -> str:
    is_diagram = isinstance(template, StateDiagram)
    lines = _slices(template) if view == "slices" or not (view or is_diagram) else _states(template)
    return "digraph {\n" + "".join(f"  {line}\n" for line in (*STYLE, *lines)) + "}\n"


def _states(template: Template) -> Iterator[str]:
    notes, arrows = _own_states(template) if isinstance(template, StateDiagram) else _joint_states(template)
    if len(arrows) > MAX_ARROWS:
        raise TooLarge(f"a state diagram can have {MAX_ARROWS:,} arrows; draw the slices, or one of its parts")
    nodes: dict[DiagramState, str] = {state: f"n{number}" for number, state in enumerate(notes)}
    yield "rankdir=LR"
    for silent in ["start", "end"][: 1 + template.has_end]:
        yield f'{silent} [label={silent} shape=plaintext style="" fontcolor="{GREY}" width=0.4]'
    for state, lines in notes.items():
        border = " peripheries=2" * (isinstance(template, StateDiagram) and state in template.parts)
        yield f'{nodes[state]} [label={labels.label(state, lines)} fillcolor="{PALE_BLUE}"{border}]'
    for source, target, text in arrows:
        yield f'{nodes.get(source, "start")} -> {nodes.get(target, "end")} [label="{text}"]'


def _own_states(diagram: StateDiagram) -> tuple[dict[str, list[str]], list[_Arrow]]:
    notes = {
        state: [diagram.parts[state].name] if state in diagram.parts else [] for state in diagram.transitions if state
    }
    for state, (block, outcomes) in diagram.emissions.items():
        notes[state] = (
            [] if outcomes == (state,) else ["emits " + _emitted(block, 0, [each or "" for each in outcomes])]
        )
    arrows = [
        (source, target, "" if len(targets) == 1 else "?" if block.origin.unknown else number_text(share))
        for source, (block, targets) in diagram.transitions.items()
        if isinstance(block, CategoricalRows)
        for target, share in zip(targets, block.floats[0], strict=True)
    ]
    return notes, arrows


def _joint_states(template: Template) -> tuple[dict[str, list[str]], list[_Arrow]]:
    from bnet.inference.temporal.chain import (
        Chain,  # It loads the kernels.
        state_space_of,
    )

    if template.unlearned:
        raise QueryError("the states of this template can be drawn once it is fitted; draw its slices")
    chain = Chain(state_space_of(template))
    # States that differ only in their past have the same label, so spaces tell them apart.
    notes: dict[str, list[str]] = {}
    for state, name in enumerate(chain.state_space.labels()[: MAX_ARROWS + 1]):
        while name in notes or not name:
            name += " "
        notes[name] = [
            f"{title}: {_emitted(chain.emitted[title], emitter.rows[state], template.variables[title].states)}"
            for title, emitter in chain.state_space.emission_models.items()
        ]
    names, edges = dict(enumerate(notes)), slice(MAX_ARROWS + 1)
    pairs = zip(chain.sources[edges], chain.targets[edges], np.exp(chain.logs[edges]), strict=True)
    return notes, [(names.get(source), names.get(target), number_text(share)) for source, target, share in pairs]


def _emitted(block: Parameters, row: int, symbols: Collection[str]) -> str:
    if block.origin.unknown or not isinstance(block, CategoricalRows):
        return "?" if isinstance(block, CategoricalRows) or block.origin.unknown else block.text(row)
    shares = [(symbol, share) for symbol, share in zip(symbols, block.floats[row], strict=True) if share]
    return listing((f"{symbol} {number_text(share)}" if share < 1 else symbol for symbol, share in shares), 6)


def _slices(template: Template) -> Iterator[str]:
    """Enough steps to show every lag twice. Each has a column."""
    model = template.model
    steps = 2 + max([1, *(lag or 0 for family in model.families.values() for lag in family.lags)])
    members = [plate.member(step) for step in range(steps) for plate in model.variables.values()]
    nodes, families = {name: f"n{number}" for number, name in enumerate(members)}, model.ancestry(members)
    parents = {model.declared_name(parent) for family in families.values() for parent in family.parents}
    yield "rankdir=LR"
    for step in range(steps):
        yield "{ rank=same"
        for name, plate in model.variables.items():
            style = f'fillcolor="{PALE_BLUE if name in parents else PALE_GREY}"' + " peripheries=2" * (not plate.states)
            yield f"  {nodes[plate.member(step)]} [label={labels.label(plate.member(step), [])} {style}]"
        yield "}"
    # Each variable keeps to its row by a heavy edge from the step before, which is unseen if the model lacks it.
    for name, before in zip(members, [None] * len(model.variables) + members, strict=False):
        if before:
            style = "solid" if before in families[name].parents else "invis"
            yield f"{nodes[before]} -> {nodes[name]} [weight=100 style={style}]"
        yield from (f"{nodes[parent]} -> {nodes[name]}" for parent in families[name].parents if parent != before)


def plot_beliefs(
    path: Path, title: str, variables: Mapping[str, Variable], beliefs: Mapping[str, Array], hidden: Collection[str]
) -> None:
    """Lines for a few states, and a heat map for more. A long sequence is averaged over stretches."""
    names = list(hidden or beliefs)[:8]
    if not (names and len(beliefs[names[0]])):
        raise QueryError("there is nothing to plot: it takes a discrete variable and a step")
    with figure(path, len(names), 2.2) as panels:
        for axes, name in zip(panels, names, strict=True):
            steps, values = _thinned(beliefs[name])
            states = variables[name].states
            if len(states) > len(COLOURS):
                _heat(axes, steps, values, states)
            for state, line, colour in zip(
                states if len(states) <= len(COLOURS) else (), values.T, COLOURS, strict=False
            ):
                dashes = ("-", "--", ":")[states.index(state) % 3]
                axes.plot(
                    steps, line, dashes, color=colour, marker="." * (len(steps) <= _MOST_LABELLED), label=f" {state}"
                )
                axes.set_ylim(-0.03, 1.03)
                axes.legend(frameon=False, loc="center left", bbox_to_anchor=(1, 0.5))
            axes.set_title(f"{name}, {title}")
        panels[-1].set_xlabel("step")
        panels[-1].locator_params(axis="x", integer=True)


def plot_trellis(path: Path, chain: "Chain", records: Records, beliefs: Array, best: Array) -> None:
    """The best path over the possible moves, with dots as large as the smoothed beliefs."""
    if not records.count:
        raise QueryError("there is nothing to plot: the sequence has no steps")
    names, is_small = chain.state_space.labels(), max(records.count, chain.size) <= _MOST_LABELLED
    with figure(path, 1, 1 + 0.28 * min(chain.size, 30)) as (axes,):
        if is_small:
            steps, states = np.nonzero(beliefs)
            for step in range(records.count - 1):
                sources, targets = chain.sources[chain.is_inner], chain.targets[chain.is_inner]
                live = (beliefs[step, sources] > 0) & (beliefs[step + 1, targets] > 0)
                axes.plot([step, step + 1], [sources[live], targets[live]], color=PALE_GREY, linewidth=1, zorder=1)
            axes.scatter(steps, states, 10 + 190 * beliefs[steps, states], BLUE, zorder=3, label="smoothed belief")
            axes.set_xticks(range(records.count), [*_step_labels(chain.state_space.variables, records)], color=INK)
            axes.set(yticks=range(chain.size), yticklabels=names, ylim=(chain.size - 0.5, -0.5))
        else:
            _heat(axes, *_thinned(beliefs), names)
        axes.plot(best, color=ORANGE, linewidth=3 if is_small else 1, zorder=2, label="best path")
        axes.legend(frameon=False, ncols=2, loc="lower right", bbox_to_anchor=(1, 1))
        axes.set(xlabel="step", title=listing(chain.state_space.hidden))


def _step_labels(variables: Mapping[str, Variable], records: Records) -> Iterator[str]:
    for step in range(records.count):
        seen = [(variables[name].states, values[step]) for name, values in records.columns.items()]
        cells = [(*states, "?")[cell] if states else f"{cell[0]:.3g}".replace("nan", "?") for states, cell in seen]
        yield "\n".join([str(step), *cells[: 3 * (records.count <= 16)]])


def _thinned(beliefs: Array) -> tuple[Array, Array]:
    firsts = np.arange(0, len(beliefs), -(-len(beliefs) // _MOST_POINTS))
    return firsts, np.add.reduceat(beliefs, firsts) / np.diff(firsts, append=len(beliefs))[:, None]


def _heat(axes: Any, steps: Array, values: Array, states: Collection[str]) -> None:
    extent = -0.5, steps[-1] + 0.5, len(states) - 0.5, -0.5
    axes.imshow(values.T, "Blues", aspect="auto", interpolation="nearest", vmin=0, vmax=1, extent=extent)
    if len(states) <= _MOST_LABELLED:
        axes.set_yticks(range(len(states)), states, fontsize=8)
