"""The sizes of a page's nodes, and their places and edges as Graphviz lays them out. Lengths are in CSS pixels."""

import math
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from bnet.notation import display_width
from bnet.render.digraphs import node_ids, styled_digraph
from bnet.render.images import image
from bnet.variables import Role, Variable

_PIXELS_PER_INCH = 72
_TITLE_HEIGHT, _ROW_HEIGHT, _BOTTOM_MARGIN = 28, 24, 6
_CURVE_HEIGHT, _CURVE_WIDTH = 122, 184
# What a row needs beside its state's name, and what an option needs for its expected utility.
_ROW_WIDTH, _UTILITY_WIDTH = 148, 66
_TITLE_MARGINS = 24
_LONGEST_TITLE, _LONGEST_STATE = 440, 260
# A node with more leaves than this under it has them in several layers.
_MOST_LEAVES_IN_A_LAYER, _MOST_LAYERS_OF_LEAVES = 6, 5
# A layout that is wider than this, and than so many times its height, is tried from left to right as well.
_WIDE, _FLAT = 2500, 2.5
# The width of a typical window's stage over its height.
_ASPECT = 1.4
# A node with more states than this has them in several columns.
_MOST_ROWS = 24


class Size(NamedTuple):
    """A node's size, the rows in each of its columns, and the width of its states' names."""

    width: int
    height: int
    rows: int = 0
    name_width: int = 0


def node_size(title: str, variable: Variable) -> Size:
    """Return the room that a variable's node needs."""
    title_width = min(_text_width(title, 14), _LONGEST_TITLE) + _TITLE_MARGINS
    if variable.role is Role.UTILITY:
        return Size(max(title_width, _ROW_WIDTH + _TITLE_MARGINS), _TITLE_HEIGHT + _ROW_HEIGHT + _BOTTOM_MARGIN)
    if not variable.is_discrete:
        return Size(max(title_width, _CURVE_WIDTH), _TITLE_HEIGHT + _CURVE_HEIGHT)
    count = len(variable.states)
    # A row is about eight times as wide as it is high, so this keeps a node of very many states square.
    columns = math.ceil(count / max(_MOST_ROWS, math.sqrt(8 * count)))
    rows = math.ceil(count / columns)
    name_width = min(max(_text_width(state, 12) for state in variable.states), _LONGEST_STATE)
    row_width = name_width + _ROW_WIDTH
    if variable.role is Role.DECISION:
        row_width += _UTILITY_WIDTH
        title_width += _UTILITY_WIDTH
    height = _TITLE_HEIGHT + rows * _ROW_HEIGHT + _BOTTOM_MARGIN
    return Size(max(title_width, columns * row_width), height, rows, name_width)


def _text_width(text: str, font_size: int) -> int:
    """Estimate the width of some text, generously, since the reader's font is not known."""
    wide_letters = sum(1 for letter in text if letter.isupper() or letter in "mw<>=+%&@#~")
    return math.ceil(font_size * (0.6 * display_width(text) + 0.16 * wide_letters + 0.4))


class Layout(NamedTuple):
    """The whole size, the top left corner of each node, and the points of each edge's Bézier spline as x, y, x, y."""

    width: int
    height: int
    corners: dict[str, tuple[int, int]]
    splines: dict[tuple[str, str], list[int]]


def laid_out(sizes: Mapping[str, Size], edges: Sequence[tuple[str, str]]) -> Layout:
    """Lay out boxes of these sizes. Each spline stops short of its child by the length of an arrowhead."""
    if not sizes:
        return Layout(0, 0, {}, {})
    downwards = _in_direction("TB", sizes, edges)
    if downwards.width <= max(_WIDE, _FLAT * downwards.height):
        return downwards
    across = _in_direction("LR", sizes, edges)
    return min(downwards, across, key=lambda layout: max(layout.width, _ASPECT * layout.height))


def _in_direction(direction: str, sizes: Mapping[str, Size], edges: Sequence[tuple[str, str]]) -> Layout:
    ids, digraph = node_ids(sizes), styled_digraph()
    digraph.attr(rankdir=direction, nodesep="0.3", ranksep="0.6")
    for name, size in sizes.items():
        width, height = (f"{pixels / _PIXELS_PER_INCH:.4f}" for pixels in (size.width, size.height))
        digraph.node(ids[name], "", width=width, height=height, fixedsize="true", style="solid")
    lengths = _staggered_lengths(edges)
    for parent, child in edges:
        digraph.edge(ids[parent], ids[child], arrowsize="0.9", minlen=str(lengths.get(child, 1)))
    return _read_plain(image(str(digraph.source), "plain").decode(), {node: name for name, node in ids.items()})


def _staggered_lengths(edges: Sequence[tuple[str, str]]) -> dict[str, int]:
    """Return how many layers under its only parent a leaf goes, so that naive Bayes is no single endless row."""
    degrees = Counter(name for edge in edges for name in edge)
    leaves_of = defaultdict(list)
    for parent, child in edges:
        if degrees[child] == 1:
            leaves_of[parent].append(child)
    lengths = {}
    for leaves in leaves_of.values():
        if len(leaves) > _MOST_LEAVES_IN_A_LAYER:
            layers = min(round(math.sqrt(len(leaves) / 2)), _MOST_LAYERS_OF_LEAVES)
            lengths.update({leaf: 1 + position % layers for position, leaf in enumerate(leaves)})
    return lengths


def _read_plain(text: str, names: Mapping[str, str]) -> Layout:
    """Read Graphviz's "plain" format, whose lengths are in inches and whose y axis points up."""
    header, *lines = (line.split() for line in text.replace("\\\n", "").splitlines())
    whole_width, whole_height = _pixels(header[2:4])
    layout = Layout(whole_width, whole_height, {}, {})
    for kind, *fields in lines:
        if kind == "node":
            x, y, width, height = _pixels(fields[1:5])
            layout.corners[names[fields[0]]] = (x - width // 2, layout.height - y - height // 2)
        elif kind == "edge":
            tail, head, count, *numbers = fields
            points = _pixels(numbers[: 2 * int(count)])
            points[1::2] = [layout.height - y for y in points[1::2]]
            layout.splines[names[tail], names[head]] = points
    return layout


def _pixels(inches: Sequence[str]) -> list[int]:
    return [round(float(each) * _PIXELS_PER_INCH) for each in inches]
