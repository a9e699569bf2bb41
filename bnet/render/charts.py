"""Matplotlib figures as SVG, PNG or PDF, and the chart of a sweep."""

import io
import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from bnet.arrays import Array
from bnet.errors import BnetError
from bnet.files import write_file
from bnet.notation import multiline
from bnet.render.colours import COLOURS

# With the colours, these tell the curves of one chart apart.
_LINE_STYLES = ("-", "--", ":", "-.")
_MARKERS = "os^Dv"
# An axis is logarithmic if its numbers are positive, and the largest is so many times the smallest.
_WIDE_RATIO = 1000
_INCHES_PER_CHARACTER = 0.08
_WIDEST_LABEL = 20
# A longer sequence is summarised in this many windows.
_MOST_POINTS = 2000
# A 95% confidence interval reaches this many standard errors to either side.
Z_95 = 1.96
_STYLE = {
    # A name with dollar signs stays text.
    "text.parse_math": False,
    "svg.fonttype": "none",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlelocation": "left",
    "axes.titlesize": "medium",
}


def chart_format(path: Path) -> str:
    """Return the format that a file's extension names, or raise `BnetError` if a chart cannot have it."""
    format = path.suffix.lower().removeprefix(".")
    if format not in ("svg", "png", "pdf"):
        raise BnetError(f"cannot plot to {path}; its name must end in .svg, .png or .pdf")
    return format


@contextmanager
def figure(path: Path, panels: int, height: float, label_length: int = 0, *, share_x: bool = True) -> Iterator[Any]:
    """Yield `panels` axes, one above the other and each `height` inches high, and then write them to a file.

    The figure is wider if it needs room for labels of `label_length` characters beside the axes.
    """
    format = chart_format(path)
    import matplotlib
    from matplotlib.figure import Figure

    with matplotlib.rc_context(_STYLE):
        label_width = min(label_length * _INCHES_PER_CHARACTER, _WIDEST_LABEL)
        chart = Figure((max(7, 5 + label_width), 0.9 + height * panels), layout="constrained")
        yield chart.subplots(panels, sharex=share_x, squeeze=False)[:, 0]
        output = io.BytesIO()
        chart.savefig(output, format=format, dpi=144)
    write_file(path, output.getvalue())


def windows(values: Array) -> tuple[Array, Array, Array]:
    """Split the steps on the first axis into few enough windows to draw, and return their starts, lengths and means."""
    starts = np.arange(0, len(values), math.ceil(len(values) / _MOST_POINTS))
    lengths = np.diff(starts, append=len(values))
    return starts, lengths, (np.add.reduceat(values, starts).T / lengths).T


def plot_curves(path: Path, title: str, name: str, curves: Mapping[str, Sequence[tuple[float, float, float]]]) -> None:
    """Write a chart of answers against the constant `name`, with a curve for each label.

    A point is a value of the constant, the answer or NaN, and the answer's standard error.
    """
    most_curves = len(COLOURS) * len(_LINE_STYLES)
    if len(curves) > most_curves:
        raise BnetError(f"a chart can have {most_curves} curves, and this has {len(curves):,}; ask about one event")
    has_legend = any(curves)
    height = max(3.2, 0.22 * len(curves))
    with figure(path, 1, height, max(map(len, curves)) + 12 if has_legend else 0) as (axes,):
        lines = []
        for number, points in enumerate(curves.values()):
            values, answers, errors = np.array(sorted(points)).T
            style, colour = divmod(number, len(COLOURS))
            look = {"linestyle": _LINE_STYLES[style], "marker": _MARKERS[number % len(_MARKERS)], "markersize": 3.5}
            lines += axes.plot(values, answers, color=COLOURS[colour], **look)
            if errors.any():
                margin = Z_95 * errors
                axes.fill_between(values, answers - margin, answers + margin, color=COLOURS[colour], alpha=0.2, lw=0)
        values, answers, _ = np.concatenate([np.array(points) for points in curves.values()]).T
        _scale_axes(axes, values, answers[np.isfinite(answers)])
        axes.set_xlabel(name)
        axes.grid(alpha=0.25)
        axes.set_title(multiline(title), wrap=True)
        if has_legend:
            legend = axes.figure.legend(lines, ["?"] * len(lines), loc="outside right center", frameon=False)
            # Given as labels, names that begin with an underscore would be left out.
            for text, label in zip(legend.get_texts(), curves, strict=True):
                text.set_text(label)


def _scale_axes(axes: Any, values: Array, answers: Array) -> None:
    """Make an axis logarithmic where its numbers span several decades, and keep whole values on whole ticks."""
    for axis, set_scale, numbers in (axes.xaxis, axes.set_xscale, values), (axes.yaxis, axes.set_yscale, answers):
        if numbers.size and 0 < numbers.min() <= numbers.max() / _WIDE_RATIO * (1 + 1e-9):
            set_scale("log")
            # The usual labels of such an axis are formulas, which are turned off.
            axis.set_major_formatter("{x:g}")
            axis.set_minor_formatter("")
        elif axis is axes.xaxis:
            axis.get_major_locator().set_params(nbins=6, integer=bool((values == values.round()).all()))
