"""Drawing a network for `Network.draw`: in one of the views, or with the paths of a d-separation query."""

from collections.abc import Sequence
from pathlib import Path

from bnet.api import asking
from bnet.errors import QueryError
from bnet.inference.engine import Engine
from bnet.language.document import Document
from bnet.model.evidence import Evidence
from bnet.model.queries import Independent
from bnet.render.images import write_image
from bnet.render.views import ORDERED_VIEWS, VIEWS, is_query, no_such_view, view_dot


def draw(
    document: Document,
    engine: Engine,
    path: Path,
    evidence: Evidence,
    show: str | None,
    *,
    around: Sequence[str],
    radius: int,
    order: Sequence[str],
) -> None:
    """Write the diagram that `show` names."""
    if show and show not in VIEWS and not is_query(show):
        raise no_such_view(show)
    if order and show not in ORDERED_VIEWS:
        raise QueryError(f"an order is for the views {' and '.join(ORDERED_VIEWS)}")
    if not show or show in VIEWS:
        write_image(path, view_dot(engine, evidence, show, around, radius, order))
        return

    from bnet.render.paths import PathDiagram  # Few diagrams need it.

    query = document.query(show, evidence)
    if not isinstance(query, Independent):
        raise no_such_view(show)
    asking.check_query(engine, query)
    write_image(path, PathDiagram(engine, query, around, radius).dot())
