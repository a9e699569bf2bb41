"""The posterior of a continuous variable as text, as HTML, as a curve in a diagram, and as a chart."""

import html
import math
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path

import numpy as np

from bnet.arrays import Array
from bnet.inference.hybrid.posteriors import ContinuousPosterior, quantiles_of
from bnet.notation import columns, listing, measured_text
from bnet.render import charts, labels
from bnet.render.colours import BLUE, GREY, INK
from bnet.render.text import bar

# A picture leaves out this much probability on each side.
_TAIL = 0.001
_MOST_INTERVALS = 12
_MOST_PANELS = 6
_POINTS_IN_A_CURVE, _COLUMNS_IN_A_NODE = 300, 66
_SVG_WIDTH, _SVG_HEIGHT = 360, 90


def moment_texts(posterior: ContinuousPosterior) -> tuple[str, str]:
    """Return the mean and the deviation of one number, each to the digits that the deviation gives a meaning."""
    deviation = _deviation(posterior)
    return measured_text(float(posterior.mean[0]), deviation), measured_text(deviation, deviation)


def range_texts(posteriors: Sequence[ContinuousPosterior]) -> list[str]:
    """Return the words for the central 90% of each of some numbers."""
    texts = []
    for posterior, (low, high) in zip(posteriors, quantiles_of(posteriors, [0.05, 0.95]).tolist(), strict=True):
        scale = min(_deviation(posterior), high - low)
        texts.append(f"90% between {measured_text(low, scale)} and {measured_text(high, scale)}")
    return texts


def summary_lines(posterior: ContinuousPosterior, moments: tuple[str, str]) -> list[str]:
    """Return the sentences on one number, given the texts of its mean and deviation."""
    mean, deviation = moments
    if not _deviation(posterior):
        return [f"exactly {mean}"]
    median = measured_text(float(posterior.quantile(np.array([0.5]))[0]), _deviation(posterior))
    lines = [
        f"mean {mean}, sd {deviation} ({posterior.description})",
        f"median {median}, {range_texts([posterior])[0]}",
    ]
    if atoms := posterior.atoms:
        likeliest_first = sorted(atoms, key=atoms.__getitem__, reverse=True)
        lines.append(
            listing((f"exactly {value:.6g} with probability {atoms[value]:.4g}" for value in likeliest_first), 3)
        )
    return lines


def histogram_lines(name: str, posterior: ContinuousPosterior) -> list[str]:
    """Return the probabilities of some round intervals, with bars. Each interval includes its upper end."""
    low, high = _extent(posterior, tail=0.01)
    if low == high or math.isclose(sum(posterior.atoms.values()), 1):
        return []
    magnitude = 10 ** math.floor(math.log10((high - low) / _MOST_INTERVALS))
    step = next(each * magnitude for each in (1, 2, 5, 10, 20) if each * magnitude * _MOST_INTERVALS >= high - low)
    edges = np.unique(step * np.arange(math.ceil(low / step), math.floor(high / step) + 1, dtype=float))
    probabilities = np.diff(posterior.cdf(edges), prepend=0, append=1).clip(0)
    texts = [measured_text(edge, step) for edge in edges.tolist()]
    intervals = [f"up to {texts[0]}", *(f"{start} to {end}" for start, end in pairwise(texts)), f"over {texts[-1]}"]
    shares = probabilities / probabilities.max()
    rows = [
        [text, f"{each:.3f}", bar(share)] for text, each, share in zip(intervals, probabilities, shares, strict=True)
    ]
    return columns([[name], *rows])


def joint_rows(names: Sequence[str], posterior: ContinuousPosterior) -> list[list[str]]:
    """Return a table with the mean and the deviation of each number, and its correlations with the first few."""
    deviations = np.sqrt(posterior.covariance.diagonal())
    rows = [["", "mean", "sd", *(f"correlation with {name}" for name in names[:-1][:3])]]
    for position, name in enumerate(names):
        scales = deviations[position] * deviations[: min(position, 3)]
        pairs = zip(posterior.covariance[position], scales, strict=False)
        correlations = [f"{covariance / scale:.3f}" if scale else "-" for covariance, scale in pairs]
        rows.append([name, *moment_texts(posterior.marginal(position)), *correlations])
    return rows


def html_table(rows: Sequence[Sequence[str]]) -> str:
    """Return rows of text as an HTML table."""
    cells = ("".join(f"<td>{html.escape(text)}</td>" for text in row) for row in rows)
    return "<table>" + "".join(f"<tr>{row}</tr>" for row in cells) + "</table>"


def html_curve(name: str, posterior: ContinuousPosterior, lines: Sequence[str]) -> str:
    """Return the name, the curve as inline SVG, and some lines of text below it."""
    heights, low, high = _profile(posterior, _POINTS_IN_A_CURVE)
    xs, ys = np.linspace(0, _SVG_WIDTH, len(heights)), _SVG_HEIGHT - heights * (_SVG_HEIGHT - 2)
    points = " ".join(f"{x:.1f},{y:.1f}" for x, y in zip(xs, ys, strict=True))
    style = f'y="{_SVG_HEIGHT + 14}" font-size="11" fill="{GREY}"'
    picture = (
        f'<svg width="{_SVG_WIDTH}" height="{_SVG_HEIGHT + 18}" role="img" aria-label="density">'
        f'<polygon points="0,{_SVG_HEIGHT} {points} {_SVG_WIDTH},{_SVG_HEIGHT}" '
        f'fill="{BLUE}" fill-opacity="0.3" stroke="{BLUE}"/>'
        f'<text x="0" {style}>{low}</text><text x="{_SVG_WIDTH}" text-anchor="end" {style}>{high}</text></svg>'
    )
    parts = [f"<b>{html.escape(name)}</b>", *([picture] if _deviation(posterior) else []), *map(html.escape, lines)]
    return f"<div>{'<br>'.join(parts)}</div>"


def curve_markup(posterior: ContinuousPosterior) -> str:
    """Return the body of a diagram's node: the curve of one number, with its mean and deviation."""
    mean, deviation = moment_texts(posterior)
    if not _deviation(posterior):
        return labels.lines([f"exactly {mean}"])
    heights, low, high = _profile(posterior, _COLUMNS_IN_A_NODE)
    return labels.curve(heights, (low, high), f"mean {mean}, sd {deviation}", BLUE)


def _profile(posterior: ContinuousPosterior, count: int) -> tuple[Array, str, str]:
    """Return the probabilities of `count` equal intervals, as shares of the largest, and the texts of the two ends."""
    low, high = _extent(posterior)
    margin = (high - low) / count or max(_deviation(posterior), abs(low)) or 1.0
    edges = np.linspace(low - margin, high + margin, count + 1)
    probabilities = np.diff(posterior.cdf(edges))
    # A single value reaches the top, and does not flatten the curve beside it.
    has_atom = np.isin(np.arange(count), edges.searchsorted(list(posterior.atoms)) - 1)
    peak = probabilities.max(where=~has_atom, initial=0) or probabilities.max() or 1
    # Three digits of the width are all that a small picture can show.
    scale = 10 * (high - low)
    return (probabilities / peak).clip(0, 1), measured_text(low, scale), measured_text(high, scale)


def plot(path: Path, title: str, names: Sequence[str], posterior: ContinuousPosterior) -> None:
    """Write a chart with the density of each of the first numbers, its mean and its central 90%."""
    shown = names[:_MOST_PANELS]
    with charts.figure(path, len(shown), 2.8 if len(shown) == 1 else 1.9, share_x=False) as panels:
        for position, (name, axes) in enumerate(zip(shown, panels, strict=True)):
            marginal = posterior.marginal(position)
            # Quantiles put points under a narrow peak, which an even grid could miss.
            under_peaks = marginal.quantile(np.linspace(_TAIL, 1 - _TAIL, _POINTS_IN_A_CURVE // 5))
            values = np.union1d(np.linspace(*_extent(marginal), _POINTS_IN_A_CURVE), under_peaks)
            values = np.setdiff1d(values, list(marginal.atoms))
            densities = marginal.pdf(values[:, None])
            low, high = marginal.quantile(np.array([0.05, 0.95]))
            is_central = (low <= values) & (values <= high)
            axes.plot(values, densities, color=BLUE)
            axes.fill_between(values, densities, where=is_central, color=BLUE, alpha=0.2, lw=0, label="central 90%")
            axes.axvline(marginal.mean[0], color=INK, linestyle="--", linewidth=1, label="mean")
            for value, probability in list(marginal.atoms.items())[:_MOST_INTERVALS]:
                axes.axvline(value, ymax=probability, color=BLUE, linewidth=3)
                label = f" probability {probability:.3g}"
                axes.annotate(label, (value, min(probability, 0.95)), xycoords=("data", "axes fraction"))
            axes.set(xlabel=name, ylabel="density", ylim=(0, None))
            axes.set_title("mean {}, sd {}".format(*moment_texts(marginal)))
        panels[0].legend(frameon=False)
        heading = title if len(shown) == len(names) else f"{title}\nthe first {len(shown)} of {len(names):,}"
        panels[0].figure.suptitle(heading, x=0.02, ha="left", fontsize="medium", wrap=True)


def _extent(posterior: ContinuousPosterior, tail: float = _TAIL) -> tuple[float, float]:
    low, high = posterior.quantile(np.array([tail, 1 - tail])).tolist()
    return low, high


def _deviation(posterior: ContinuousPosterior) -> float:
    return math.sqrt(posterior.covariance[0, 0])
