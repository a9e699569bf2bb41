"""`graph` statements, which give a model's structure without its numbers."""

from collections.abc import Iterable, Iterator, Set
from itertools import pairwise

from bnet.diagnostics import Diagnostics, SourceError, Span
from bnet.language import syntax
from bnet.language.tokens import end_of_line
from bnet.model.dag import Family
from bnet.notation import listing

# Each name in a list points to each in the next, so a short text can have a vast number of arrows.
MAX_ARROWS = 1_000_000


def implied_declaration(graph: syntax.Graph, declared: Set[str]) -> syntax.Var:
    """Return the `var` statement of the names in a graph that are not `declared`. They are Boolean."""
    new: dict[str, syntax.Name] = {}
    for name in graph.names:
        if name.text not in declared:
            new.setdefault(name.text, name)
    return syntax.Var(graph.span, [(name, None) for name in new.values()], None)


class Arrows:
    """What all the `graph` statements of a model say together. Each name keeps the place that first has it."""

    def __init__(self) -> None:
        self.nodes: dict[str, syntax.Name] = {}
        # For each child, its parents in the order in which they are written.
        self.parents: dict[str, dict[str, syntax.Name]] = {}
        self._count = 0
        self._last: syntax.Graph | None = None

    def add(self, graph: syntax.Graph) -> None:
        """Take in one more statement."""
        self._last = graph
        for name in graph.names:
            self.nodes.setdefault(name.text, name)
            self.parents.setdefault(name.text, {})
        self._count += sum(len(parents) * len(children) for parents, children in pairwise(graph.lists))
        if self._count > MAX_ARROWS:
            raise SourceError(graph.span, f"a model can have {MAX_ARROWS:,} arrows in its 'graph' statements")
        for parent, child in arrows_of(graph):
            self.parents[child.text].setdefault(parent.text, parent)

    def implied_table(self, name: str) -> syntax.ImpliedTable:
        """Return the table `P(name | its parents) = ?`. Once it is learned, it is written after the last statement."""
        assert self._last
        child, parents = self.nodes[name], self.parents[name].values()
        unknown = syntax.ImpliedKeyword(child.span, "?")
        end = end_of_line(self._last.span)
        places = [Span(self._last.span.source, end, end)]
        return syntax.ImpliedTable(child.span, _references([child]), _references(parents), unknown, places)

    def check(self, name: str, family: Family, diagnostics: Diagnostics) -> None:
        """Report where the parents in a node's own statement differ from those that its arrows give."""
        assert family.span
        for parent, written in self.parents[name].items():
            if parent not in family.parents:
                problem = f"the graph has an arrow from '{parent}' to '{name}'"
                diagnostics.error(
                    written.span, f"{problem}, but the statement at {family.span.place} lacks that parent"
                )
        extra = [parent for parent in family.parents if parent in self.nodes and parent not in self.parents[name]]
        if extra:
            diagnostics.warn(family.span, f"the graph has no arrow to '{name}' from {listing(extra)}, but this adds it")


def arrows_of(graph: syntax.Graph) -> Iterator[tuple[syntax.Name, syntax.Name]]:
    """Yield the parent and the child of each arrow in a statement."""
    for parents, children in pairwise(graph.lists):
        yield from ((parent, child) for child in children for parent in parents)


def _references(names: Iterable[syntax.Name]) -> list[syntax.Reference]:
    return [syntax.Reference(name.span, name) for name in names]
