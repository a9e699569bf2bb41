"""The worked solution of a d-separation query."""

from collections.abc import Iterator
from contextlib import suppress

from bnet.analysis.document import Block, Grid, Heading, line
from bnet.analysis.independence import judge
from bnet.analysis.paths import Paths
from bnet.errors import TooLarge
from bnet.inference.engine import Engine
from bnet.model.queries import (
    Independent,
)


def independence_working(engine: Engine, query: Independent) -> Iterator[Block]:
    """Yield the rules of d-separation, and an open path if there is one."""
    path, reason = judge(engine, query)
    yield Heading("Look for an open path")
    yield line("A path is blocked at a chain (-> X ->) or a fork (<- X ->) if X is observed.")
    yield line("It is blocked at a collider (-> X <-) unless X or a descendant of X is observed.")
    if reason:
        yield line("A joint table has no arrows, so a path through it is tested by the numbers: P(a, b) = P(a) × P(b).")
    # The verdict needs no list, so it is given even where the graph is too large for one.
    with suppress(TooLarge):
        yield from _path_table(Paths(engine.model, query))
    yield Heading("Answer")
    if reason:
        yield line(reason[0].upper(), reason[1:], ".")
    elif path:
        yield line(f"Nothing blocks {path}, so the graph does not make them independent.")
    else:
        yield line(f"Every path between {query.first} and {query.second} is blocked, so they are independent.")


def _path_table(found: Paths) -> Iterator[Block]:
    """Yield the shortest paths, each with the reason why it is open or blocked."""
    rows = [[found.text(path), path.status, "; ".join(found.reasons(path))] for path in found.paths]
    yield Grid(["path", "is", "since"], rows) if rows else line("No path joins them.")
    yield from map(line, found.omissions())
