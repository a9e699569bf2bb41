"""Charts of what a template infers from a sequence: beliefs over time, and the trellis with its Viterbi path."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from bnet.arrays import Array
from bnet.data.columns import number_names
from bnet.data.records import Records
from bnet.errors import QueryError
from bnet.notation import listing
from bnet.render.bands import bands_of, draw_bands
from bnet.render.chains import row_names
from bnet.render.charts import figure, windows
from bnet.render.colours import BLUE, COLOURS, INK, ORANGE, PALE_GREY
from bnet.variables import Variable

if TYPE_CHECKING:
    from bnet.inference.temporal.chain import Chain

_MAX_PANELS = 8
# Up to this many steps or states each get a marker or a label.
_MAX_LABELLED = 40
# Of more states, only so many are named.
_LABELS_OF_MANY_STATES = 10
# A trellis of up to so many steps shows so many observations under each.
_MAX_STEPS_WITH_OBSERVATIONS = 16
_MAX_OBSERVATIONS = 3
_LINE_STYLES = ("-", "--", ":")


def plot_beliefs(
    path: Path,
    title: str,
    variables: Mapping[str, Variable],
    beliefs: Mapping[str, Any],
    *,
    is_forecast: bool = False,
    history: Mapping[str, Any] | None = None,
) -> None:
    """Write a chart of posteriors over time, with a panel for each variable, from its array or its `Summary`.

    A panel has lines for a few states, a heat map for more, and bands for a real number. Steps count from 0, but those
    of a forecast count from 1, the first step after the sequence. `history` has real variables up to that step.
    """
    # Each panel has a title, a variable, and a dimension if that is a vector.
    all_panels = [
        (number, name, dimension if variables[name].dimensions else None)
        for name in beliefs
        for dimension, number in enumerate(number_names(name, variables[name]))
    ]
    first_step, axis_title = (1, "steps ahead") if is_forecast else (0, "step")
    if not all_panels or _step_count(beliefs[all_panels[0][1]]) == 0:
        raise QueryError("there is nothing to plot: it takes a discrete or hidden variable, and a step")
    with figure(path, min(len(all_panels), _MAX_PANELS), 2.2) as panels:
        for axes, (number, name, dimension) in zip(panels, all_panels, strict=False):
            steps = range(first_step, first_step + _step_count(beliefs[name]))
            states = variables[name].states
            if not states:
                before = history.get(name) if history else None
                earlier = bands_of(before, 1 - _step_count(before), dimension) if before else None
                draw_bands(axes, bands_of(beliefs[name], first_step, dimension), earlier)
            elif len(states) > len(COLOURS):
                _draw_heat_map(axes, steps, beliefs[name], states)
            else:
                _draw_lines(axes, steps, beliefs[name], states)
            axes.set_title(f"{number}, {title}")
        panels[-1].set_xlabel(axis_title)
        if left_out := [number for number, _, _ in all_panels[_MAX_PANELS:]]:
            panels[-1].figure.supxlabel(f"Not shown: {listing(left_out, 5)}", fontsize="small")
        _tick_whole_steps(panels[-1])


def plot_trellis(path: Path, chain: "Chain", records: Records, beliefs: Array, best: Array) -> None:
    """Write a chart of the Viterbi path `best` over the smoothed `beliefs`, which have shape (steps, states).

    The beliefs are dots in a trellis if there are few steps and states, and a heat map otherwise.
    """
    if not records.count:
        raise QueryError("there is nothing to plot: the sequence has no steps")
    hidden = chain.state_space.hidden
    states = row_names(chain.state_space)
    is_small = max(records.count, chain.size) <= _MAX_LABELLED
    height = 1 + 0.28 * min(chain.size, 30)
    with figure(path, 1, height, label_length=max(map(len, states))) as (axes,):
        if is_small:
            _draw_trellis(axes, chain, records, beliefs, states)
        else:
            _draw_heat_map(axes, range(records.count), beliefs, states)
            _tick_whole_steps(axes)
        axes.plot(best, color=ORANGE, linewidth=3 if is_small else 1, zorder=2, label="best path")
        axes.legend(frameon=False, ncols=2, loc="lower right", bbox_to_anchor=(1, 1))
        axes.set(xlabel=_step_axis_title(records) if is_small else "step", title=listing(hidden))


def _draw_trellis(axes: Any, chain: "Chain", records: Records, beliefs: Array, states: Sequence[str]) -> None:
    """Draw a dot for each possible state at each step, as large as its belief, and the transitions between them."""
    sources, targets = chain.sources[chain.is_inner], chain.targets[chain.is_inner]
    for step in range(records.count - 1):
        is_possible = (beliefs[step, sources] > 0) & (beliefs[step + 1, targets] > 0)
        ends = [sources[is_possible], targets[is_possible]]
        axes.plot([step, step + 1], ends, color=PALE_GREY, linewidth=1, zorder=1)

    dot_steps, dot_states = np.nonzero(beliefs)
    areas = 10 + 190 * beliefs[dot_steps, dot_states]
    axes.scatter(dot_steps, dot_states, areas, BLUE, zorder=3, label="smoothed belief")

    step_labels = [_step_label(chain.state_space.variables, records, step) for step in range(records.count)]
    axes.set_xticks(range(records.count), step_labels, color=INK)
    axes.set(yticks=range(chain.size), yticklabels=states, ylim=(chain.size - 0.5, -0.5))


def _step_count(posteriors: Any) -> int:
    return len(posteriors if isinstance(posteriors, np.ndarray) else posteriors.means)


def _tick_whole_steps(axes: Any) -> None:
    # By default, Matplotlib falls back on fractions if only one whole number is in view.
    axes.locator_params(axis="x", integer=True, min_n_ticks=1)


def _step_axis_title(records: Records) -> str:
    """Return what the lines of each `_step_label` are."""
    if records.count > _MAX_STEPS_WITH_OBSERVATIONS or not records.columns:
        return "step"
    return f"step, and under it {', '.join(list(records.columns)[:_MAX_OBSERVATIONS])}"


def _step_label(variables: Mapping[str, Variable], records: Records, step: int) -> str:
    """Return a step's number and, where there is room, the observations at that step."""
    if records.count > _MAX_STEPS_WITH_OBSERVATIONS:
        return str(step)
    observations = [_observation_text(variables[name], values[step]) for name, values in records.columns.items()]
    return "\n".join([str(step), *observations[:_MAX_OBSERVATIONS]])


def _observation_text(variable: Variable, value: Any) -> str:
    """Return an observed state, the first number of a continuous observation, or "?" for a missing value."""
    if variable.states:
        return "?" if value < 0 else str(variable.states[value])
    return "?" if math.isnan(value[0]) else f"{value[0]:.3g}"


def _draw_lines(axes: Any, steps: range, beliefs: Array, states: Sequence[str]) -> None:
    """Draw a line for each state, from beliefs of shape (steps, states)."""
    starts, _, values = windows(beliefs)
    marker = "." if len(steps) <= _MAX_LABELLED else ""
    for position, (state, line) in enumerate(zip(states, values.T, strict=False)):
        style = _LINE_STYLES[position % len(_LINE_STYLES)]
        # Without the space, Matplotlib would leave a name that starts with "_" out of the legend.
        axes.plot(steps.start + starts, line, style, color=COLOURS[position], marker=marker, label=f" {state}")
    axes.set_ylim(-0.03, 1.03)
    axes.legend(frameon=False, loc="center left", bbox_to_anchor=(1, 0.5))


def _draw_heat_map(axes: Any, steps: range, beliefs: Array, states: Sequence[str]) -> None:
    """Draw a shaded row for each state, from beliefs of shape (steps, states)."""
    _, _, values = windows(beliefs)
    extent = steps[0] - 0.5, steps[-1] + 0.5, len(states) - 0.5, -0.5
    axes.imshow(values.T, "Blues", aspect="auto", interpolation="nearest", vmin=0, vmax=1, extent=extent)
    if len(states) <= _MAX_LABELLED:
        axes.set_yticks(range(len(states)), states, fontsize=8)
    else:
        labelled = range(0, len(states), math.ceil(len(states) / _LABELS_OF_MANY_STATES))
        axes.set_yticks(labelled, [states[position] for position in labelled], fontsize=8)
