"""Hugin's NET language."""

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
_COMMENT = "HR_Desc"


@functools.cache
def _grammar() -> Lark:
    return load_grammar("net")


def read(source: Source) -> Document:
    tree = parse(_grammar(), source, without_comments(source.text, _STRING_OR_COMMENT), "NET")
    assembly, items = Assembly(source), list[Any](tree.iter_subtrees_topdown())
    for kind, read_item in ("block", _read_block), ("instance", _read_instance), ("potential", _read_potential):
        for item in items:
            if item.data == kind:
                pairs: Any = (
                    each.children for each in item.children if isinstance(each, Tree) and each.data == "attribute"
                )
                with assembly.diagnostics.gathering():
                    read_item(assembly, item, {str(key): value for key, value in pairs})
    return assembly.document()


def write(model: Model) -> Iterator[str]:
    yield "net\n{"
    yield from _attribute_lines(({"name": model.name} if model.name else {}) | properties_of(model.about))
    yield "}"
    nodes = nodes_of(model, "NET", lambda name: IDENTIFIER.fullmatch(name) and name not in _KEYWORDS)
    for node in nodes:
        yield f"node {node.name}\n{{\n  states = ({' '.join(map(quoted, node.states))});"
        yield from _attribute_lines(node.properties)
        yield "}"
    for node in nodes:
        yield f"potential ({node.name}{' | ' * bool(node.parents)}{' '.join(each.name for each in node.parents)})\n{{"
        yield f"  data = {_nested(node)};\n}}"


def _nested(node: Node) -> str:
    parts = [f"({row})" for row in row_texts(node.rows)]
    for size in (len(parent.states) for parent in reversed(node.parents)):
        parts = ["(" + "\n    ".join(parts[first : first + size]) + ")" for first in range(0, len(parts), size)]
    return parts[0]


def _attribute_lines(properties: Mapping[str, str]) -> Iterator[str]:
    for key, text in properties.items():
        if key == "position":
            yield f"  position = ({' '.join(str(round(float(number))) for number in text[1:-1].split(','))});"
        else:
            yield f"  {_COMMENT if key == 'comment' else key} = " + quoted(text).replace("\n", "\\n") + ";"


def _read_block(assembly: Assembly, block: Any, attributes: Mapping[str, Token]) -> None:
    *kinds, last = words = [child for child in block.children if isinstance(child, Token)]
    properties = {
        "comment" if key == _COMMENT else key: "".join(_strings(text)) or text * (key == "position")
        for key, text in attributes.items()
    }
    name = Name(span_of(assembly.source, last), str(last))
    if words[0] in ("net", "class"):
        assembly.name, assembly.about = properties.get("name", name.text * bool(kinds)), about_from(properties)
    elif kinds not in (["node"], ["discrete", "node"]):
        assembly.refuse(name, f"a {' '.join(kind for kind in kinds if kind != 'node') or 'strange'} node")
    else:
        # Hugin may leave the states of a numbered node unnamed.
        states = _strings(attributes.get("states", ""))
        values = re.findall(r"[^\s()]+", attributes.get("state_values", ""))
        values = values if len(values) == len(states) else [*map(str, range(len(states)))]
        names = [re.sub(r"\s*[\n\t]\s*", " ", state) or value for state, value in zip(states, values, strict=True)]
        assembly.declare(name, names, properties)


def _read_instance(assembly: Assembly, instance: Any, _: Mapping[str, Token]) -> None:
    assembly.refuse(
        Name(span_of(assembly.source, instance.children[0]), instance.children[0]), "an instance of a class"
    )


def _read_potential(assembly: Assembly, potential: Any, attributes: Mapping[str, Token]) -> None:
    children, parents = (
        [Name(span_of(assembly.source, token), str(token)) for token in names.children] if names else []
        for names in potential.children[:2]
    )
    if len(children) != 1:
        raise SourceError(
            (children + parents)[0].span if children + parents else Span(assembly.source, 0, 0),
            "a potential is for one node",
        )
    variables = assembly.heading(children[0], parents)
    if "data" not in attributes:
        reason = "is given by an equation" if "model_data" in attributes else "has no data"
        raise SourceError(children[0].span, f"the table of '{children[0].text}' {reason}; save it with its numbers")
    data = attributes["data"]
    assembly.add_numbers(variables, data.replace("(", " ").replace(")", " "), span_of(assembly.source, data))


def _strings(text: str) -> list[str]:
    escapes = {"n": "\n", "t": "\t", '"': '"', "\\": "\\"}
    return [re.sub(r"\\(.)", lambda match: escapes.get(match[1], match[0]), each) for each in _STRING.findall(text)]
