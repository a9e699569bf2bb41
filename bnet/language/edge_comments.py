"""The comments that say which edges of a learned structure are undirected, and how strong each edge is.

A comment names both ends of its edge, in either order, so it holds anywhere and whichever way the edge points.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from fractions import Fraction

import networkx as nx

from bnet.diagnostics import Diagnostics, Source, SourceError, Span
from bnet.graph.equivalence import settled
from bnet.language.nodes import unquoted
from bnet.model.dag import Model
from bnet.notation import percent_text, spell

_Edge = tuple[str, str]

# Stored files have these words, so they can never change.
_UNDIRECTED = "The data did not determine the direction of the edge between"
_STRENGTH = "Bootstrap samples that have an edge between"

# Any spaces and either case will do, since people retype and paste.
_SPACE = r"[^\S\n]"
_UNDIRECTED_WORDS, _STRENGTH_WORDS = (f"(?i:{words})".replace(" ", f"{_SPACE}+") for words in (_UNDIRECTED, _STRENGTH))
_STRING = r'"(?:[^"\\\n]|\\.)*+"'
# A comment may follow a statement, whose strings may hold a `#`.
_CODE = rf'(?:[^#"\n]|{_STRING})*+'
_COMMENT = re.compile(
    rf"^(?P<code>{_CODE})#{_SPACE}*(?P<sentence>(?:{_UNDIRECTED_WORDS}|(?P<strength>{_STRENGTH_WORDS})).*)\n?",
    re.MULTILINE,
)

_NAME = rf'{_STRING}|[^\s":]+?'
_ENDS = rf"\s+(?P<one>{_NAME})\s+and\s+(?P<other>{_NAME})"
_PERCENT = r"\s*:\s*(?P<percent>[0-9]{1,3}(?:\.[0-9]{1,20})?)\s*%"
# A remark may follow the full stop.
_STOP = r"(?:\.\s.*|\.?\s*)"
_UNDIRECTED_SENTENCE = re.compile(_UNDIRECTED_WORDS + _ENDS + _STOP)
_STRENGTH_SENTENCE = re.compile(_STRENGTH_WORDS + _ENDS + _PERCENT + _STOP)


def has_edge_comment(text: str) -> bool:
    """Return whether a text has a comment about an edge."""
    # Looking for one word of both sentences spares most files the slower search.
    return "between" in text and _COMMENT.search(text) is not None


def edge_ends(source: Source) -> Iterator[Span]:
    """Yield the place of each name in the comments about edges."""
    for comment in _COMMENT.finditer(source.text) if has_edge_comment(source.text) else ():
        pattern = _STRENGTH_SENTENCE if comment["strength"] else _UNDIRECTED_SENTENCE
        if sentence := pattern.fullmatch(source.text, *comment.span("sentence")):
            yield from (Span(source, *sentence.span(end)) for end in ("one", "other"))


def edge_comment_lines(model: Model, child: str) -> Iterator[str]:
    """Yield the comments about the edges into a variable."""
    for parent in model.families[child].parents:
        if (parent, child) in model.strengths:
            yield f"# {_STRENGTH} {spell(parent)} and {spell(child)}: {percent_text(model.strengths[parent, child])}."
    for parent in model.families[child].parents:
        if (parent, child) in model.undirected:
            yield f"# {_UNDIRECTED} {spell(parent)} and {spell(child)}."


def with_edge_marks(model: Model, pieces: Sequence[Span], diagnostics: Diagnostics) -> Model:
    """Return the model with the undirected edges and the strengths that the comments in its files give."""
    sources = [source for source in dict.fromkeys(piece.source for piece in pieces) if has_edge_comment(source.text)]
    if not sources:
        return model
    marked: set[_Edge] = set()
    strengths: dict[_Edge, float] = {}
    for source in sources:
        for comment in _COMMENT.finditer(source.text):
            try:
                edge, strength = _read(model, source, comment)
            except SourceError as fault:
                diagnostics.warn(fault.span, f"{fault}; correct this comment, or delete it")
                continue
            if edge is None:
                continue
            if strength is None:
                marked.add(edge)
            elif strengths.setdefault(edge, strength) != strength:
                message = "an earlier comment gives this edge another strength; delete one of the two"
                diagnostics.warn(Span(source, *comment.span("sentence")), message)
    return replace(model, undirected=_still_undirected(model, marked), strengths=strengths)


def without_stale_edge_comments(text: str, model: Model) -> str:
    """Return a model's text without the comments about edges that it no longer has."""
    if not has_edge_comment(text):
        return text
    source = Source("model", text)

    def replacement(comment: re.Match[str]) -> str:
        try:
            _read(model, source, comment)
        except _NoSuchEdge:
            code = comment["code"].rstrip()
            return f"{code}\n" if code else ""
        except SourceError:
            pass  # The user may yet correct it.
        return comment[0]

    return _COMMENT.sub(replacement, text)


class _NoSuchEdge(SourceError):
    """A comment is about two variables that no edge joins."""


def _read(model: Model, source: Source, comment: re.Match[str]) -> tuple[_Edge | None, float | None]:
    """Return a comment's edge, and the strength if it gives one. A table that a draft still lacks has no edges yet."""
    span = Span(source, *comment.span("sentence"))
    pattern = _STRENGTH_SENTENCE if comment["strength"] else _UNDIRECTED_SENTENCE
    sentence = pattern.fullmatch(source.text, span.start, span.end)
    if sentence is None:
        example = f"{_STRENGTH} A and B: 87.5%." if comment["strength"] else f"{_UNDIRECTED} A and B."
        raise SourceError(span, f"expected a sentence such as '{example}'")
    strength = None
    if comment["strength"]:
        strength = float(Fraction(sentence["percent"]) / 100)
        if strength > 1:
            raise SourceError(Span(source, *sentence.span("percent")), "a strength is at most 100%")

    one_span, other_span = Span(source, *sentence.span("one")), Span(source, *sentence.span("other"))
    one, other = _variable(model, one_span), _variable(model, other_span)
    for edge in (one, other), (other, one):
        if model.graph.has_edge(*edge):
            return edge, strength
    if one in model.families and other in model.families:
        raise _NoSuchEdge(one_span.through(other_span), f"there is no edge between {spell(one)} and {spell(other)}")
    return None, strength


def _variable(model: Model, span: Span) -> str:
    name = unquoted(span.text)
    if name in model.variables and not model.variables[name].index:
        return name
    if name.partition("[")[0] in model.graph.graph["plates"]:
        raise SourceError(span, "such a comment cannot be about a plate or a template")
    raise SourceError(span, f"there is no variable {span.text}")


def _still_undirected(model: Model, marked: set[_Edge]) -> frozenset[_Edge]:
    """Return the marked edges, less those whose direction follows from that of the unmarked ones."""
    children = {child for _, child in marked}
    ancestors = set(nx.multi_source_dijkstra_path_length(model.graph.reverse(copy=False), children)) if marked else ()
    dag = nx.DiGraph(list(model.graph.in_edges(ancestors)))
    # A plate's node does not tell how its members are joined, and a faulty file may have a cycle.
    if not model.graph.graph["plates"].isdisjoint(dag) or not nx.is_directed_acyclic_graph(dag):
        return frozenset(marked)
    undirected = settled(dag, marked)
    return frozenset(marked if undirected is None else undirected)
