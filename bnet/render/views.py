"""The views in which a network can be drawn, and the choice of the module that draws each."""

import re
from collections.abc import Sequence

from bnet.errors import QueryError, did_you_mean
from bnet.inference.engine import Engine
from bnet.model.evidence import Evidence
from bnet.notation import listing

ORDERED_VIEWS = ("triangulated", "junction-tree")
UNDIRECTED_VIEWS = ("moral", *ORDERED_VIEWS)
VIEWS = ("structure", "tables", "posteriors", "policy", "tree", *UNDIRECTED_VIEWS)


def is_query(view: str | None) -> bool:
    """Return whether what is to be shown is a query, such as `independent(A, B | C)`, and not the name of a view."""
    return isinstance(view, str) and re.match(r"\s*\w+\s*\(", view) is not None


def no_such_view(view: object) -> QueryError:
    """Return the error for something that no diagram shows."""
    hint = did_you_mean(str(view), VIEWS)
    return QueryError(f"a diagram can show {listing(VIEWS)} or independent(A, B | C), but not '{view}'{hint}")


def view_dot(
    engine: Engine, evidence: Evidence, view: str | None, around: Sequence[str], radius: int, order: Sequence[str]
) -> str:
    """Return one of the `VIEWS` in the DOT language. Each imports what only it needs."""
    if view in UNDIRECTED_VIEWS:
        from bnet.render.undirected import UndirectedViews

        views = UndirectedViews(engine.model, evidence, around, radius)
        if view == "moral":
            return views.moral()
        return views.triangulated(order) if view == "triangulated" else views.junction_tree(order)
    if view == "tree":
        from bnet.render.decision_trees import decision_tree_dot

        if around:
            raise QueryError("a decision tree is drawn whole; to draw a branch of it, give evidence")
        return decision_tree_dot(engine, evidence)

    from bnet.render.diagram import Diagram

    return Diagram(engine, evidence, view, around, radius).dot()
