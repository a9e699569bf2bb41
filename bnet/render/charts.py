"""Charts of numbers against samples or time, as SVG, PNG or PDF."""

import io
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from bnet.arrays import Array
from bnet.errors import BnetError
from bnet.files import write_file
from bnet.inference.sampling.quality import Trace
from bnet.render.labels import BLUE, INK, ORANGE

# The palette of Okabe and Ito. Each line is named beside it as well.
COLOURS = (BLUE, ORANGE, "#009E73", "#CC79A7", "#56B4E9", "#D55E00")
_STYLE = {
    "text.parse_math": False,
    "svg.fonttype": "none",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlelocation": "left",
    "axes.titlesize": "medium",
}


@contextmanager
def figure(path: Path, panels: int, height: float) -> Iterator[Any]:
    """Axes one above the other, which are written to the file afterwards."""
    format = path.suffix.lower().removeprefix(".")
    if format not in ("svg", "png", "pdf"):
        raise BnetError(f"cannot plot to {path}; its name must end in .svg, .png or .pdf")
    import matplotlib
    from matplotlib.figure import Figure

    with matplotlib.rc_context(_STYLE):
        whole, output = Figure((7, 0.9 + height * panels), layout="constrained"), io.BytesIO()
        yield whole.subplots(panels, sharex=True, squeeze=False)[:, 0]
        whole.savefig(output, format=format, dpi=144)
    write_file(path, output.getvalue())


def plot_convergence(path: Path, title: str, names: Sequence[str], trace: Trace, exact: Array | None) -> None:
    """A panel for each of the likeliest outcomes."""
    shown = sorted(trace.values[-1].argsort()[::-1][: len(COLOURS)])
    with figure(path, len(shown), 2.6 if len(shown) == 1 else 1.5) as panels:
        for axes, outcome in zip(panels, shown, strict=True):
            values, margin = trace.values[:, outcome], 1.96 * trace.stderr[:, outcome]
            low, high = (values - margin).clip(0, 1), (values + margin).clip(0, 1)
            axes.fill_between(trace.samples, low, high, color=BLUE, alpha=0.2, lw=0, label="95% interval")
            axes.plot(trace.samples, values, color=BLUE, marker=".", label="estimate")
            if exact is not None:
                axes.axhline(exact[outcome], color=INK, linestyle="--", linewidth=1, label="exact")
            axes.set(xscale="log", ylabel=names[outcome])
        panels[0].set_title(f"{title}\n{trace.quality}", wrap=True)
        panels[0].legend(frameon=False, ncols=3)
        panels[-1].set_xlabel("samples")
        panels[-1].xaxis.set_major_formatter("{x:,.0f}")
        panels[-1].xaxis.set_minor_formatter("")
