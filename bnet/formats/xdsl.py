"""GeNIe's XDSL, with its deterministic and noisy-MAX nodes."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice

import numpy as np

from bnet.arrays import Array
from bnet.diagnostics import Source, SourceError
from bnet.formats.assembly import Assembly, about_from, numbers
from bnet.formats.export import Node, nodes_of, parents_first, row_texts
from bnet.formats.naming import IDENTIFIER, NAMES_PROPERTY, fitting
from bnet.formats.xml import Element, escaped, parse_xml
from bnet.language.document import Document
from bnet.language.syntax import Name
from bnet.model.dag import Model
from bnet.model.noisy import NoisyMaxCPD
from bnet.model.tables import CategoricalRows, Origin, TabularCPD
from bnet.notation import counted
from bnet.variables import Variable

_KINDS = ("cpt", "deterministic", "noisymax")
_HALF_WIDTH, _HALF_HEIGHT = 50, 20


def read(source: Source) -> Document:
    root, assembly = parse_xml(source), Assembly(source)
    with assembly.diagnostics.gathering():
        if root.tag != "smile":
            raise SourceError(root.span, "an XDSL file begins with <smile>")
        for dynamic in root.all("dynamic"):
            raise SourceError(dynamic.span, "a dynamic network cannot be read; unroll it in GeNIe first")
        assembly.name, looks = root.attributes.get("id", ""), {}
        for genie in root.descendants("genie"):
            assembly.name, assembly.about = genie.attributes.get("name", assembly.name), about_from(_look(genie))
            looks = {each.attributes.get("id"): _look(each) for each in genie.descendants("node")}
        assembly.name *= assembly.name != "unknown"
        nodes = root.one("nodes").children
        for node in nodes:
            with assembly.diagnostics.gathering():
                _read_variable(assembly, node, looks.get(node.attributes.get("id"), {}))
        for node in (each for each in nodes if each.tag in _KINDS):
            with assembly.diagnostics.gathering():
                _read_table(assembly, node)
    return assembly.document()


def write(model: Model) -> Iterator[str]:
    nodes, name = (
        parents_first(nodes_of(model, "XDSL", IDENTIFIER.fullmatch, IDENTIFIER.fullmatch)),
        model.name or "unknown",
    )
    yield '<?xml version="1.0" encoding="UTF-8"?>'
    yield f'<smile version="1.0" id="{fitting([name], IDENTIFIER.fullmatch)[0]}" numsamples="10000">\n  <nodes>'
    for node in nodes:
        kind, parts = _definition(node)
        yield f'    <{kind} id="{node.name}">'
        yield from (f'      <state id="{state}" />' for state in node.states)
        parts = {"parents": " ".join(parent.name for parent in node.parents), **parts}
        yield from (f"      <{tag}>{text}</{tag}>" for tag, text in parts.items() if text)
        yield from [f'      <property id="{NAMES_PROPERTY}">{node.originals}</property>'] * bool(node.originals)
        yield f"    </{kind}>"
    yield f'  </nodes>\n  <extensions>\n    <genie version="1.0" app="bnet" name="{escaped(name)}">'
    yield from _comment_lines(model.about.comment)
    for node, (x, y) in zip(nodes, _positions(nodes), strict=True):
        yield f'      <node id="{node.name}">\n        <name>{escaped(node.about.label or node.name)}</name>'
        yield '        <interior color="e5f6f7" />\n        <outline color="000080" />'
        yield '        <font color="000000" name="Arial" size="8" />'
        yield f"        <position>{x - _HALF_WIDTH} {y - _HALF_HEIGHT} {x + _HALF_WIDTH} {y + _HALF_HEIGHT}</position>"
        yield from _comment_lines(node.about.comment)
        yield "      </node>"
    yield "    </genie>\n  </extensions>\n</smile>"


def _look(element: Element) -> dict[str, str]:
    """A position is the centre of a rectangle."""
    corners, label = element.text_of("position").split(), element.text_of("name")
    look = {
        "label": label * (label != element.attributes.get("id")),
        "comment": element.text_of("comment").replace("\\n", "\n"),
    }
    with suppress(ValueError):
        left, top, right, bottom = map(int, corners)
        look["position"] = f"{(left + right) // 2} {(top + bottom) // 2}"
    return look


def _read_variable(assembly: Assembly, node: Element, look: dict[str, str]) -> None:
    if node.tag not in _KINDS:
        assembly.refuse(node.named("id"), f"of the kind <{node.tag}>")
        return
    properties = {each.attributes.get("id", ""): each.text for each in node.all("property")}
    assembly.declare(node.named("id"), [state.named("id").text for state in node.all("state")], properties | look)


def _read_table(assembly: Assembly, node: Element) -> None:
    parents = [Name(each.span, word) for each in node.all("parents") for word in each.text.split()]
    variables = assembly.heading(node.named("id"), parents, is_compact=node.tag == "noisymax")
    *causes, child = variables
    if node.tag == "cpt":
        assembly.add_numbers(variables, node.one("probabilities").text, node.one("probabilities").span)
    elif node.tag == "noisymax":
        assembly.add(variables, _noisy(assembly, node, causes, child), node.span)
    else:
        results, cases = node.one("resultingstates"), math.prod(len(each.states) for each in causes)
        states = results.text.split()
        if len(states) != cases:
            raise SourceError(
                results.span, f"expected {counted(cases, 'state')} here for '{child.name}', not {len(states):,}"
            )
        for state in set(states) - child.positions.keys():
            raise SourceError(results.span, child.no_such_state(state))
        used, row_of = np.unique([child.positions[state] for state in states], return_inverse=True)
        rows = CategoricalRows((used[:, None] == np.arange(len(child.states))).astype(float))
        assembly.add(variables, TabularCPD(tuple(len(each.states) for each in causes), row_of, rows), node.span)


def _noisy(assembly: Assembly, node: Element, causes: Sequence[Variable], child: Variable) -> NoisyMaxCPD:
    """The child's last state is "off". The rows follow each parent's states by strength, and the leak is last."""
    given, size, strengths = node.one("parameters"), len(child.states), iter(node.text_of("strengths").split())
    count = sum(len(cause.states) for cause in causes) + 1
    rows = iter(
        assembly.checked(
            child, numbers(given.text, count * size, given.span, child.name).reshape(count, size), [given.span] * count
        ).written
    )
    idle = (np.arange(size) == size - 1).astype(float)

    def link(states: Sequence[int], sizes: tuple[int, ...]) -> TabularCPD:
        pushes = {state: next(rows) for state in states}
        acting = [state for state in states if pushes[state][:-1].any()] or list(states[: len(sizes)])
        row_of = np.full(len(states), len(acting))
        row_of[acting] = range(len(acting))
        return TabularCPD(
            sizes,
            row_of,
            CategoricalRows(np.array([*map(pushes.get, acting), idle]), Origin([given.span] * len(acting))),
        )

    links = []
    for cause in causes:
        order = list(islice(strengths, len(cause.states)))
        if sorted(order) != sorted(map(str, range(len(cause.states)))):
            raise SourceError(
                node.span, f"the <strengths> of '{child.name}' must list each state of '{cause.name}' once"
            )
        links.append(link([*map(int, order)], (len(order),)))
    return NoisyMaxCPD(tuple(reversed(range(size))), link([0], ()), tuple(links))


def _definition(node: Node) -> tuple[str, dict[str, str]]:
    """A noisy-MAX stays one if its last state is "off", and each parent has a state that does nothing."""
    noisy = node.distribution
    if isinstance(noisy, NoisyMaxCPD) and noisy.weakest_first[0] == len(node.states) - 1 and noisy.links:
        pushes: list[Array] = [link.rows.floats[link.row_of] for link in noisy.links]
        if not any(rows[:, :-1].any(axis=1).all() for rows in pushes):
            orders = [np.argsort(-rows[:, :-1].sum(axis=1), kind="stable") for rows in pushes]
            rows = np.concatenate(
                [*map(np.ndarray.__getitem__, pushes, orders), noisy.leak.rows.floats[noisy.leak.row_of]]
            )
            return "noisymax", {
                "strengths": " ".join(map(str, np.concatenate(orders))),
                "parameters": " ".join(row_texts(rows)),
            }
    # A table that was written as numbers stays a table, which more tools can read.
    if node.parents and node.table.is_deterministic and not node.table.rows.origin.spans:
        return "deterministic", {"resultingstates": " ".join(node.states[state] for state in node.rows.argmax(axis=1))}
    return "cpt", {"probabilities": " ".join(row_texts(node.rows))}


def _positions(nodes: Sequence[Node]) -> Iterator[tuple[int, int]]:
    """GeNIe needs one for each node. Those without go in rows, below their parents."""
    depths: dict[Node, int] = {}
    filled: Counter[int] = Counter()
    for node in nodes:
        depth = depths[node] = max((depths[parent] + 1 for parent in node.parents), default=0)
        x, y = node.about.position or (80 + 130 * filled[depth], 50 + 90 * depth)
        filled[depth] += 1
        yield round(x), round(y)


def _comment_lines(comment: str) -> list[str]:
    return ["        <comment>" + escaped(comment).replace("\n", "\\n") + "</comment>"] * bool(comment)
