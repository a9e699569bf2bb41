"""Reads and writes GeNIe's XDSL, with its deterministic, noisy-MAX, decision and utility nodes."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from fractions import Fraction
from itertools import islice
from typing import cast

import numpy as np

from bnet.arrays import Array
from bnet.cpds.base import TabularCPD
from bnet.cpds.categorical import CategoricalRows
from bnet.cpds.noisy_max import NoisyMaxCPD
from bnet.cpds.parameters import Origin
from bnet.diagnostics import Source, SourceError, Span
from bnet.formats.assembly import Assembly, configurations_of, deterministic_rows
from bnet.formats.export import Node, nodes_of, parents_first
from bnet.formats.name_lists import regrouped
from bnet.formats.naming import IDENTIFIER, NAMES_PROPERTY, fitting
from bnet.formats.number_lists import numbers, row_texts
from bnet.formats.properties import about_from
from bnet.formats.xdsl_weights import utility_weights
from bnet.formats.xml import Element, escaped, parse_xml
from bnet.language.document import Document
from bnet.language.syntax import Name
from bnet.model.dag import Model
from bnet.variables import Role, Variable

_ROLES = dict.fromkeys(["cpt", "deterministic", "noisymax"], Role.CHANCE) | {
    "decision": Role.DECISION,
    "utility": Role.UTILITY,
}
# GeNIe places a node by the corners of a rectangle, and bnet by its centre.
_HALF_WIDTH, _HALF_HEIGHT = 50, 20


def read(source: Source) -> Document:
    """Return the model in an XDSL text, or raise ModelError."""
    root = parse_xml(source)
    assembly = Assembly(source)
    with assembly.diagnostics.gathering():
        if root.tag != "smile":
            raise SourceError(root.span, "an XDSL file begins with <smile>")
        if dynamic := root.all("dynamic"):
            raise SourceError(dynamic[0].span, "a dynamic network cannot be read; unroll it in GeNIe first")

        name = root.attributes.get("id", "")
        display_properties = {}
        is_from_pyagrum = False
        for genie in root.descendants("genie"):
            name = genie.attributes.get("name", name)
            is_from_pyagrum = genie.attributes.get("app", "").startswith("aGrUM")
            assembly.about = about_from(_display_properties(genie))
            display_properties = {
                node.attributes.get("id"): _display_properties(node) for node in genie.descendants("node")
            }
        assembly.name = "" if name == "unknown" else name

        nodes = root.one("nodes").children
        for node in nodes:
            if node.tag != "mau":
                with assembly.diagnostics.gathering():
                    _read_variable(assembly, node, display_properties.get(node.attributes.get("id"), {}))
        weights = utility_weights(nodes, assembly.diagnostics)
        for node in nodes:
            if node.tag in _ROLES:
                with assembly.diagnostics.gathering():
                    _read_distribution(assembly, node, weights, is_from_pyagrum=is_from_pyagrum)
    return assembly.document()


def write(model: Model) -> Iterator[str]:
    """Yield the lines of an XDSL file for the model, with parents before their children."""
    is_id = IDENTIFIER.fullmatch
    nodes = parents_first(nodes_of(model, "XDSL", is_id, is_id, is_compact=_is_noisy_max, holds_decisions=True))
    name = model.name or "unknown"
    yield '<?xml version="1.0" encoding="UTF-8"?>'
    yield f'<smile version="1.0" id="{fitting([name], is_id)[0]}" numsamples="10000">\n  <nodes>'
    for node in nodes:
        kind, elements = _definition(node)
        yield f'    <{kind} id="{node.name}">'
        if node.role is not Role.UTILITY:
            yield from (f'      <state id="{state}" />' for state in node.states)
        if node.parents:
            yield f"      <parents>{' '.join(parent.name for parent in node.parents)}</parents>"
        for tag, text in elements.items():
            yield f"      <{tag}>{text}</{tag}>"
        if node.originals:
            yield f'      <property id="{NAMES_PROPERTY}">{node.originals}</property>'
        yield f"    </{kind}>"
    yield f'  </nodes>\n  <extensions>\n    <genie version="1.0" app="bnet" name="{escaped(name)}">'
    if model.about.comment:
        yield _comment_line(model.about.comment)
    for node, (x, y) in zip(nodes, _positions(nodes), strict=True):
        yield f'      <node id="{node.name}">\n        <name>{escaped(node.about.label or node.name)}</name>'
        yield '        <interior color="e5f6f7" />\n        <outline color="000080" />'
        yield '        <font color="000000" name="Arial" size="8" />'
        yield f"        <position>{x - _HALF_WIDTH} {y - _HALF_HEIGHT} {x + _HALF_WIDTH} {y + _HALF_HEIGHT}</position>"
        if node.about.comment:
            yield _comment_line(node.about.comment)
        yield "      </node>"
    yield "    </genie>\n  </extensions>\n</smile>"


def _display_properties(element: Element) -> dict[str, str]:
    """Return the label, comment and position that an element of the <genie> extension gives."""
    label = element.text_of("name")
    properties = {
        "label": "" if label == element.attributes.get("id") else label,
        "comment": element.text_of("comment").replace("\\n", "\n"),
    }
    with suppress(ValueError):
        left, top, right, bottom = map(int, element.text_of("position").split())
        properties["position"] = f"{(left + right) // 2} {(top + bottom) // 2}"
    return properties


def _read_variable(assembly: Assembly, node: Element, display_properties: dict[str, str]) -> None:
    """Declare the variable of a node, or report that its kind cannot be read."""
    if node.tag not in _ROLES:
        assembly.refuse(node.named("id"), f"of the kind <{node.tag}>")
        return
    states = [state.named("id").text for state in node.all("state")]
    properties = {element.attributes.get("id", ""): element.text for element in node.all("property")}
    assembly.declare(node.named("id"), states, properties | display_properties, _ROLES[node.tag])


def _read_distribution(
    assembly: Assembly, node: Element, weights: Mapping[str, Fraction], *, is_from_pyagrum: bool
) -> None:
    """Add the parents and the table of a node. That of a utility is multiplied by its one of the `weights`."""
    words = [Name(element.span, word) for element in node.all("parents") for word in element.text.split()]
    parent_names = regrouped(words, assembly.declared_at)
    variables = assembly.heading(node.named("id"), parent_names, is_compact=node.tag == "noisymax")
    *parents, child = variables
    if node.tag == "cpt":
        probabilities = node.one("probabilities")
        assembly.add_numbers(variables, probabilities.text, probabilities.span)
        if is_from_pyagrum:
            assembly.doubt_order_of_parents(variables, node.span)
    elif node.tag == "decision":
        assembly.add_decision(variables, node.span)
    elif node.tag == "utility":
        table = node.one("utilities")
        values = numbers(table.text, configurations_of(variables), table.span, child.name)
        assembly.add_utilities(variables, values, table.span, weights.get(child.name, Fraction(1)))
    elif node.tag == "noisymax":
        assembly.add(variables, _read_noisy_max(assembly, node, parents, child), node.span)
    else:
        assembly.add(variables, _read_deterministic(node, parents, child), node.span)


def _read_deterministic(node: Element, parents: Sequence[Variable], child: Variable) -> TabularCPD:
    """Return the CPT of a node that lists the child's state for each parent configuration."""
    results = node.one("resultingstates")
    rows, row_of = deterministic_rows([*parents, child], results.text.split(), child.positions.get, results.span)
    return TabularCPD(tuple(len(parent.states) for parent in parents), row_of, CategoricalRows(rows))


def _read_noisy_max(assembly: Assembly, node: Element, parents: Sequence[Variable], child: Variable) -> NoisyMaxCPD:
    """Return the distribution of a <noisymax> node, in which the child's last state means "off".

    <strengths> lists the states of each parent in turn, strongest first. <parameters> has a row for each of those, in
    the same order, and then one for the leak.
    """
    parameters = node.one("parameters")
    span = parameters.span
    size = len(child.states)
    row_count = sum(len(parent.states) for parent in parents) + 1
    values = numbers(parameters.text, row_count * size, span, child.name).reshape(row_count, size)
    rows = iter(assembly.checked(child, values, [span] * row_count).written)
    strengths = iter(node.text_of("strengths").split())

    links = []
    for parent in parents:
        state_count = len(parent.states)
        order = list(islice(strengths, state_count))
        if sorted(order) != sorted(map(str, range(state_count))):
            message = f"the <strengths> of '{child.name}' must list each state of '{parent.name}' once"
            raise SourceError(node.span, message)
        effects = {int(state): next(rows) for state in order}
        # A link keeps at least one row of its own, even if its parent has no effect.
        active = [state for state, row in effects.items() if _has_effect(row)] or [int(order[0])]
        links.append(_link((state_count,), effects, active, span))

    leak_row = next(rows)
    leak = _link((), {0: leak_row}, [0] if _has_effect(leak_row) else [], span)
    return NoisyMaxCPD.of(range(size)[::-1], leak, links)


def _has_effect(row: Array) -> bool:
    """Return whether this row of a noisy-MAX can move the child out of its last state."""
    return bool(row[:-1].any())


def _link(sizes: tuple[int, ...], effects: Mapping[int, Array], active: Sequence[int], span: Span) -> TabularCPD:
    """Return the CPT of one cause's effect: a row for each `active` state, and a last row, "off", for the others."""
    off = np.zeros(len(effects[0]))
    off[-1] = 1
    rows = np.array([*(effects[state] for state in active), off])
    row_of = np.full(len(effects), len(active))
    row_of[list(active)] = range(len(active))
    return TabularCPD(sizes, row_of, CategoricalRows(rows, origin=Origin([span] * len(active))))


def _definition(node: Node) -> tuple[str, dict[str, str]]:
    """Return the tag for a node's distribution, and the text of each element that holds its parameters."""
    if node.role is Role.DECISION:
        return "decision", {}
    if node.role is Role.UTILITY:
        return "utility", {"utilities": " ".join(row_texts(node.rows))}
    if _is_noisy_max(node):
        return "noisymax", _noisy_max_elements(cast(NoisyMaxCPD, node.distribution))
    # A table that was written as numbers stays a table, which more tools can read.
    if node.parents and node.table.is_deterministic and not node.table.rows.origin.spans:
        return "deterministic", {"resultingstates": " ".join(node.states[state] for state in node.rows.argmax(axis=1))}
    return "cpt", {"probabilities": " ".join(row_texts(node.rows))}


def _is_noisy_max(node: Node) -> bool:
    """Return whether XDSL can hold the node as a noisy-MAX.

    The child's last state must be "off", and each parent must have a state with no effect.
    """
    noisy = node.distribution
    if not isinstance(noisy, NoisyMaxCPD) or noisy.weakest_first[0] != len(node.states) - 1 or not noisy.links:
        return False
    return not any(all(map(_has_effect, link.rows.floats[link.row_of])) for link in noisy.links)


def _noisy_max_elements(noisy: NoisyMaxCPD) -> dict[str, str]:
    """Return the <strengths> and <parameters> of a noisy-MAX."""
    strengths = []
    parameters = []
    for link in noisy.links:
        rows = link.rows.floats[link.row_of]
        strongest_first = np.argsort(-rows[:, :-1].sum(axis=1), kind="stable")
        strengths += strongest_first.tolist()
        parameters.append(rows[strongest_first])
    parameters.append(noisy.leak.rows.floats[noisy.leak.row_of])
    return {"strengths": " ".join(map(str, strengths)), "parameters": " ".join(row_texts(np.concatenate(parameters)))}


def _positions(nodes: Sequence[Node]) -> Iterator[tuple[int, int]]:
    """Yield a position for each node, as GeNIe requires. Those that have none go in rows, below their parents."""
    depths: dict[Node, int] = {}
    nodes_at_depth: Counter[int] = Counter()
    for node in nodes:
        depth = max((depths[parent] + 1 for parent in node.parents), default=0)
        depths[node] = depth
        x, y = node.about.position or (80 + 130 * nodes_at_depth[depth], 50 + 90 * depth)
        nodes_at_depth[depth] += 1
        yield round(x), round(y)


def _comment_line(comment: str) -> str:
    return "        <comment>" + escaped(comment).replace("\n", "\\n") + "</comment>"
