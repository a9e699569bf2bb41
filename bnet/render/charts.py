"""Matplotlib figures as SVG, PNG or PDF, and the charts of a sampler's convergence and of a sweep."""

import io
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from bnet.arrays import Array
from bnet.errors import BnetError
from bnet.files import write_file
from bnet.inference.sampling.quality import Trace
from bnet.notation import multiline
from bnet.render.colours import BLUE, COLOURS, INK

_MAX_PANELS = 6
# With the colours, these tell the curves of one chart apart.
_LINE_STYLES = ("-", "--", ":", "-.")
_MARKERS = "os^Dv"
# An axis is logarithmic if its numbers are positive, and the largest is so many times the smallest.
_WIDE_RATIO = 1000
_INCHES_PER_CHARACTER = 0.08
_WIDEST_LABEL = 20
# A 95% confidence interval reaches this many standard errors to either side.
_Z_95 = 1.96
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


def plot_convergence(path: Path, title: str, names: Sequence[str], trace: Trace, exact: Array | None) -> None:
    """Write a chart of estimates against the number of samples, with a panel for each of the likeliest outcomes.

    `names` has an entry for each outcome, and so has `exact` if the exact answer is known.
    """
    likeliest_first = trace.values[-1].argsort()[::-1]
    shown = sorted(likeliest_first[:_MAX_PANELS])
    height = 2.6 if len(shown) == 1 else 1.7
    with figure(path, len(shown), height) as panels:
        for axes, outcome in zip(panels, shown, strict=True):
            values = trace.values[:, outcome]
            margin = _Z_95 * trace.stderr[:, outcome]
            low = (values - margin).clip(0, 1)
            high = (values + margin).clip(0, 1)
            axes.fill_between(trace.samples, low, high, color=BLUE, alpha=0.2, lw=0, label="95% interval")
            axes.plot(trace.samples, values, color=BLUE, marker=".", label="estimate")
            if exact is not None:
                axes.axhline(exact[outcome], color=INK, linestyle="--", linewidth=1, label="exact")
            axes.set(xscale="log", ylabel="probability")
            if len(names) > 1:
                axes.set_title(names[outcome], wrap=True)
        heading = [title, str(trace.quality)]
        if len(shown) < len(names):
            heading.append(f"the {len(shown)} likeliest of {len(names):,} outcomes")
        panels[0].figure.suptitle("\n".join(heading), x=0.02, ha="left", fontsize="medium", wrap=True)
        panels[0].legend(frameon=False, ncols=3)
        panels[-1].set_xlabel("samples")
        panels[-1].xaxis.set_major_formatter("{x:,.0f}")
        panels[-1].xaxis.set_minor_formatter("")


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
                margin = _Z_95 * errors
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
