"""Turns the <mau> nodes of GeNIe's XDSL, which are weighted sums of utilities, into a weight for each utility.

GeNIe maximises the sum of the utility and <mau> nodes that feed no other, and bnet the sum of all its utilities. So the
weight of a utility is the sum, over its paths to such a node, of the product of the weights along the path.
"""

from collections.abc import Mapping, Sequence
from fractions import Fraction

import networkx as nx
import numpy as np

from bnet.diagnostics import Diagnostics, SourceError
from bnet.errors import did_you_mean
from bnet.formats.number_lists import numbers
from bnet.formats.xml import Element
from bnet.model.validation import first_cycle
from bnet.notation import listing

# The digits of an exact product grow with every level of nesting.
_MOST_BITS = 2000


def utility_weights(nodes: Sequence[Element], diagnostics: Diagnostics) -> dict[str, Fraction]:
    """Return the weight of each utility for which it is not 1, and record the faults of the <mau> nodes."""
    by_name = {node.named("id").text: node for node in reversed(nodes)}
    sums = [node for node in nodes if node.tag == "mau"]
    # An edge leads from a sum to one of its terms.
    graph: nx.DiGraph[str] = nx.DiGraph()
    for node in sums:
        name = node.named("id").text
        with diagnostics.gathering():
            if by_name[name] is not node:
                raise SourceError(node.span, f"'{name}' is already declared, at {by_name[name].span.place}")
            for term, weight in _terms(node, by_name).items():
                graph.add_edge(name, term, weight=weight)
    for node in nodes:
        if node.tag != "mau":
            _refuse_sums_as_parents(node, by_name, diagnostics)

    weights: dict[str, Fraction] = {}
    with diagnostics.gathering():
        weights = _path_weights(graph, by_name)
    scaled = {name: weight for name, weight in weights.items() if weight != 1 and by_name[name].tag == "utility"}
    if scaled:
        names = listing(f"'{name}'" for name in scaled)
        diagnostics.warn(sums[-1].span, f"bnet adds utilities up, so the weights are multiplied into {names}")
    return scaled


def _terms(node: Element, by_name: Mapping[str, Element]) -> dict[str, Fraction]:
    """Return the weight of each parent of a <mau> node, or raise SourceError if it is no plain weighted sum."""
    name, parents = node.named("id").text, node.text_of("parents").split()
    for parent in parents:
        if parent not in by_name:
            raise SourceError(node.span, f"'{name}' has the unknown parent '{parent}'{did_you_mean(parent, by_name)}")
        if by_name[parent].tag not in ("utility", "mau", "maux"):
            problem = f"the weights of '{name}' depend on '{parent}'; only a sum with fixed weights can be read"
            raise SourceError(node.span, problem)
    if len(set(parents)) < len(parents):
        raise SourceError(node.span, f"a parent of '{name}' is listed twice")
    if any(child.tag not in ("parents", "weights", "property") for child in node.children):
        raise SourceError(node.span, f"'{name}' is given by an expression; only a sum with fixed weights can be read")
    weights = numbers(node.text_of("weights"), len(parents), node.span, name)
    if not np.isfinite(weights).all():
        raise SourceError(node.span, f"'{name}' has a weight that is not finite")
    return {parent: Fraction(repr(weight)) for parent, weight in zip(parents, weights.tolist(), strict=True)}


def _refuse_sums_as_parents(node: Element, by_name: Mapping[str, Element], diagnostics: Diagnostics) -> None:
    for element in node.all("parents"):
        for parent in element.text.split():
            if parent in by_name and by_name[parent].tag == "mau":
                problem = f"'{parent}' is a sum of utilities, so it cannot be a parent of '{node.named('id').text}'"
                diagnostics.error(element.span, problem)


def _path_weights(graph: "nx.DiGraph[str]", by_name: Mapping[str, Element]) -> dict[str, Fraction]:
    if cycle := first_cycle(graph, list(graph)):
        raise SourceError(by_name[cycle[0]].span, f"'{cycle[0]}' is a term of its own sum")
    weights: dict[str, Fraction] = {}
    for name in nx.topological_sort(graph):
        shares = [weights[total] * edge["weight"] for total, edge in graph.pred[name].items()]
        weight = weights[name] = sum(shares, Fraction(0)) if shares else Fraction(1)
        if max(weight.numerator.bit_length(), weight.denominator.bit_length()) > _MOST_BITS:
            raise SourceError(by_name[name].span, f"the sums above '{name}' are nested too deep to weigh it exactly")
    return weights
