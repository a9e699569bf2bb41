"""The panel of a chart that shows a real variable over time: its mean, within bands."""

from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np

from bnet.arrays import Array
from bnet.render.charts import windows
from bnet.render.colours import BLUE, INK, ORANGE

# The quantiles at the edges of the bands: the outer one's, and between them the inner one's.
BAND_LEVELS = (0.05, 0.25, 0.75, 0.95)
_MAX_MARKED = 40


class Summary(NamedTuple):
    """A real variable at each step. `quantiles` has a first axis for the `BAND_LEVELS`, and NaN for an unknown one."""

    means: Array
    deviations: Array
    quantiles: Array


class Bands(NamedTuple):
    """One number at consecutive steps. `edges` has the shape (`BAND_LEVELS`, steps)."""

    first_step: int
    means: Array
    edges: Array
    # Whether the edges are only those of a normal with the right mean and deviation.
    is_approximate: bool


def bands_of(summary: Summary, first_step: int, dimension: int | None) -> Bands:
    """Return the bands of a real variable's posteriors, or of one dimension if it is a vector."""
    means, edges = summary.means, summary.quantiles
    is_approximate = bool(np.isnan(edges).any())
    if is_approximate:
        # A change from one kind of band to the other would look like a jump in the variable.
        edges = np.array([means + NormalDist().inv_cdf(level) * summary.deviations for level in BAND_LEVELS])
    if dimension is not None:
        means, edges = means[:, dimension], edges[:, :, dimension]
    return Bands(first_step, means, edges, is_approximate)


def draw_bands(axes: Any, bands: Bands, history: Bands | None) -> None:
    """Draw the bands and a legend. With a `history` before them, they are a forecast, and have another colour."""
    if history is not None:
        _draw(axes, history, BLUE, "filtered", with_legend_of_bands=False)
        axes.axvline(0.5, color=INK, linewidth=0.6, linestyle=":")
    colour, label = (BLUE, "mean") if history is None else (ORANGE, "forecast")
    _draw(axes, bands, colour, label, with_legend_of_bands=True)
    axes.legend(frameon=False, loc="center left", bbox_to_anchor=(1, 0.5))


def _draw(axes: Any, bands: Bands, colour: str, label: str, *, with_legend_of_bands: bool) -> None:
    count = len(bands.means)
    starts, lengths, means = windows(bands.means)
    steps = bands.first_step + starts + (lengths - 1) / 2
    # A window's bands cover those of all its steps.
    lows, highs = (
        np.minimum.reduceat(bands.edges[:2], starts, axis=1),
        np.maximum.reduceat(bands.edges[2:], starts, axis=1),
    )
    is_certain = np.logical_and.reduceat(bands.edges[0] == bands.edges[-1], starts)
    if len(starts) < count:
        is_certain[:] = False

    if is_certain.any():
        size = 5 if count <= _MAX_MARKED else 3
        axes.plot(steps[is_certain], means[is_certain], ".", color=INK, markersize=size, zorder=3, label="known")
    if (is_certain | np.isnan(means)).all():
        axes.plot(steps, means, color=INK, linewidth=0.5, alpha=0.5)
        return
    axes.plot(steps, means, color=colour, linewidth=1.3, marker="." if count <= _MAX_MARKED else "", label=label)
    if count == 1:
        # A band needs some width.
        steps, lows, highs = steps + np.array([-0.3, 0.3]), lows.repeat(2, axis=1), highs.repeat(2, axis=1)
    suffix = " if normal" if bands.is_approximate else ""
    for name, low, high, alpha in ("50%", lows[1], highs[0], 0.3), ("90%", lows[0], highs[1], 0.15):
        axes.fill_between(
            steps,
            low,
            high,
            color=colour,
            alpha=alpha,
            linewidth=0,
            label=f"{name}{suffix}" if with_legend_of_bands else None,
        )
