"""Reads and writes Hugin's NET language."""

import functools
import re
from collections.abc import Iterator, Mapping
from typing import Any

from lark import Lark, Token, Tree

from bnet.diagnostics import Source, SourceError, Span
from bnet.formats.assembly import Assembly, about_from, parse, without_comments
from bnet.formats.export import Node, nodes_of, properties_of, row_texts
from bnet.formats.naming import IDENTIFIER
from bnet.language.document import Document
from bnet.language.grammar import load_grammar
from bnet.language.syntax import Name
from bnet.language.tokens import span_of
from bnet.model.dag import Model
from bnet.notation import quoted

_STRING = re.compile(r'"((?:[^"\\]++|\\.)*+)"', re.DOTALL)
_STRING_OR_COMMENT = re.compile(r'"(?:[^"\\]++|\\.)*+"?|(%[^\n]*)', re.DOTALL)
_KEYWORDS = frozenset(
    [
        "net",
        "node",
        "potential",
        "class",
        "instance",
        "discrete",
        "continuous",
        "decision",
        "utility",
        "function",
        "temporal",
    ]
)
_COMMENT_ATTRIBUTE = "HR_Desc"


@functools.cache
def _grammar() -> Lark:
    return load_grammar("net")


def read(source: Source) -> Document:
    """Return the model in a NET text, or raise ModelError."""
    tree = parse(_grammar(), source, without_comments(source.text, _STRING_OR_COMMENT), "NET")
    items: list[Any] = list(tree.iter_subtrees_topdown())
    assembly = Assembly(source)
    # One pass for each kind of item, since a potential may come before the nodes that it names.
    for kind, read_item in ("block", _read_block), ("instance", _read_instance), ("potential", _read_potential):
        for item in items:
            if item.data == kind:
                with assembly.diagnostics.gathering():
                    read_item(assembly, item)
    return assembly.document()


def write(model: Model) -> Iterator[str]:
    """Yield the lines of a NET file for the model."""
    yield "net\n{"
    if model.name:
        yield from _attribute_lines({"name": model.name})
    yield from _attribute_lines(properties_of(model.about))
    yield "}"
    nodes = nodes_of(model, "NET", _is_name)
    for node in nodes:
        yield f"node {node.name}\n{{\n  states = ({' '.join(map(quoted, node.states))});"
        yield from _attribute_lines(node.properties)
        yield "}"
    for node in nodes:
        parents = " ".join(parent.name for parent in node.parents)
        heading = f"{node.name} | {parents}" if parents else node.name
        yield f"potential ({heading})\n{{"
        yield f"  data = {_nested_rows(node)};\n}}"


def _is_name(name: str) -> bool:
    return bool(IDENTIFIER.fullmatch(name)) and name not in _KEYWORDS


def _nested_rows(node: Node) -> str:
    """Return the CPT as text, with one level of parentheses for each parent and one for the child."""
    groups = [f"({row})" for row in row_texts(node.rows)]
    for parent in reversed(node.parents):
        size = len(parent.states)
        groups = ["(" + "\n    ".join(groups[first : first + size]) + ")" for first in range(0, len(groups), size)]
    return groups[0]


def _attribute_lines(properties: Mapping[str, str]) -> Iterator[str]:
    """Yield a line for each property. A position is rounded to whole numbers."""
    for key, text in properties.items():
        if key == "position":
            x, y = (round(float(number)) for number in text.strip("()").split(","))
            yield f"  position = ({x} {y});"
        else:
            attribute = _COMMENT_ATTRIBUTE if key == "comment" else key
            value = quoted(text).replace("\n", "\\n")
            yield f"  {attribute} = {value};"


def _attributes(item: Any) -> dict[str, Token]:
    """Return the unparsed value of each `name = value;` that stands directly in a block or potential."""
    attributes: dict[str, Any] = {}
    for child in item.children:
        if isinstance(child, Tree) and child.data == "attribute":
            name, value = child.children
            attributes[str(name)] = value
    return attributes


def _properties(attributes: Mapping[str, Token]) -> dict[str, str]:
    """Return the text of each attribute, under the keys that `about_from` knows."""
    properties = {}
    for attribute, value in attributes.items():
        text = "".join(_strings(value))
        if attribute == "position" and not text:
            text = value
        key = "comment" if attribute == _COMMENT_ATTRIBUTE else attribute
        properties[key] = text
    return properties


def _read_block(assembly: Assembly, block: Any) -> None:
    """Read a block such as `net {...}`, `class C {...}` or `discrete node A {...}`."""
    words = [child for child in block.children if isinstance(child, Token)]
    keywords = words[:-1]
    name = _name(assembly.source, words[-1])
    attributes = _attributes(block)
    properties = _properties(attributes)
    if words[0] in ("net", "class"):
        assembly.name = properties.get("name", name.text if keywords else "")
        assembly.about = about_from(properties)
    elif keywords in (["node"], ["discrete", "node"]):
        assembly.declare(name, _states(attributes), properties)
    else:
        kind = " ".join(keyword for keyword in keywords if keyword != "node") or "strange"
        assembly.refuse(name, f"a {kind} node")


def _states(attributes: Mapping[str, Token]) -> list[str]:
    """Return a node's states. One that Hugin left unnamed is called by its value or, failing that, its index."""
    names = _strings(attributes.get("states", ""))
    values = re.findall(r"[^\s()]+", attributes.get("state_values", ""))
    if len(values) != len(names):
        values = [str(index) for index in range(len(names))]
    return [re.sub(r"\s*[\n\t]\s*", " ", name) if name else value for name, value in zip(names, values, strict=True)]


def _read_instance(assembly: Assembly, instance: Any) -> None:
    assembly.refuse(_name(assembly.source, instance.children[0]), "an instance of a class")


def _read_potential(assembly: Assembly, potential: Any) -> None:
    """Add the CPT of a `potential (Child | Parents) {...}`."""
    source = assembly.source
    before_bar, after_bar = potential.children[:2]
    children = [_name(source, token) for token in before_bar.children]
    parents = [_name(source, token) for token in after_bar.children] if after_bar else []
    if len(children) != 1:
        names = children + parents
        raise SourceError(names[0].span if names else Span(source, 0, 0), "a potential is for one node")
    child = children[0]
    variables = assembly.heading(child, parents)
    attributes = _attributes(potential)
    if "data" not in attributes:
        reason = "is given by an equation" if "model_data" in attributes else "has no data"
        raise SourceError(child.span, f"the table of '{child.text}' {reason}; save it with its numbers")
    data = attributes["data"]
    assembly.add_numbers(variables, data.replace("(", " ").replace(")", " "), span_of(source, data))


def _name(source: Source, token: Token) -> Name:
    return Name(span_of(source, token), str(token))


def _strings(text: str) -> list[str]:
    """Return the quoted strings in the text, with their escapes undone."""
    escapes = {"n": "\n", "t": "\t", '"': '"', "\\": "\\"}
    return [re.sub(r"\\(.)", lambda match: escapes.get(match[1], match[0]), body) for body in _STRING.findall(text)]
