"""The chart of how a sampler's estimates converge."""

from collections.abc import Sequence
from pathlib import Path

from bnet.arrays import Array
from bnet.inference.sampling.quality import Trace
from bnet.render.charts import Z_95, figure
from bnet.render.colours import BLUE, INK

_MAX_PANELS = 6


def plot_convergence(
    path: Path, title: str, names: Sequence[str], trace: Trace, exact: Array | None, *, are_probabilities: bool
) -> None:
    """Write a chart of estimates against the number of samples, with a panel for each, or for the likeliest outcomes.

    `names` has an entry for each estimate, and so has `exact` if the exact answer is known.
    """
    order = trace.values[-1].argsort()[::-1].tolist() if are_probabilities else range(len(names))
    shown = sorted(order[:_MAX_PANELS])
    height = 2.6 if len(shown) == 1 else 1.7
    with figure(path, len(shown), height) as panels:
        for axes, outcome in zip(panels, shown, strict=True):
            values = trace.values[:, outcome]
            margin = Z_95 * trace.stderr[:, outcome]
            low, high = values - margin, values + margin
            if are_probabilities:
                low, high = low.clip(0, 1), high.clip(0, 1)
            axes.fill_between(trace.samples, low, high, color=BLUE, alpha=0.2, lw=0, label="95% interval")
            axes.plot(trace.samples, values, color=BLUE, marker=".", label="estimate")
            if exact is not None:
                axes.axhline(exact[outcome], color=INK, linestyle="--", linewidth=1, label="exact")
            axes.set(xscale="log", ylabel="probability" if are_probabilities else "value")
            if len(names) > 1:
                axes.set_title(names[outcome], wrap=True)
        heading = [title, str(trace.quality)]
        if len(shown) < len(names):
            which = "likeliest of {:,} outcomes" if are_probabilities else "first of {:,} numbers"
            heading.append(f"the {len(shown)} {which.format(len(names))}")
        panels[0].figure.suptitle("\n".join(heading), x=0.02, ha="left", fontsize="medium", wrap=True)
        panels[0].legend(frameon=False, ncols=3)
        panels[-1].set_xlabel("samples")
        panels[-1].xaxis.set_major_formatter("{x:,.0f}")
        panels[-1].xaxis.set_minor_formatter("")
