"""Reads and writes Hugin's NET language."""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from lark import Token, Tree

from bnet.diagnostics import Source, SourceError, Span
from bnet.formats.assembly import Assembly
from bnet.formats.export import Node, nodes_of
from bnet.formats.name_lists import joined, regrouped
from bnet.formats.naming import IDENTIFIER
from bnet.formats.net_normals import normal_texts, read_normals
from bnet.formats.net_states import domain_of
from bnet.formats.number_lists import row_texts
from bnet.formats.parsing import parse, without_comments
from bnet.formats.properties import about_from, properties_of
from bnet.formats.recall import with_recall_arcs
from bnet.language.document import Document
from bnet.language.syntax import Name
from bnet.language.tokens import span_of
from bnet.model.dag import Model
from bnet.notation import quoted
from bnet.variables import Real, Role, Variable

_STRING = re.compile(r'"((?:[^"\\]++|\\.)*+)"', re.DOTALL)
_STRING_OR_WORD = re.compile(rf'{_STRING.pattern}|[^\s"]+', re.DOTALL)
# pyAgrum writes a node's states on one line without quotes, and a `%` among them starts no comment.
_STRING_OR_COMMENT = re.compile(r'"(?:[^"\\]++|\\.)*+"?|states = \([^"\n;=]*+(?<= \));|(%[^\n]*)', re.DOTALL)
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
_READABLE = "discrete and continuous chance nodes, decisions and utilities"
_KEYWORD_OF = {Role.CHANCE: "node", Role.DECISION: "decision"}


def read(source: Source) -> Document:
    """Return the model in a NET text, or raise ModelError."""
    tree = parse("net", source, without_comments(source.text, _STRING_OR_COMMENT), "NET")
    items: list[Any] = list(tree.iter_subtrees_topdown())
    assembly = Assembly(source)
    # The nodes come first, since a potential may come before those that it names.
    unquoted_nodes: set[str] = set()
    for item in items:
        with assembly.diagnostics.gathering():
            if item.data == "block":
                _read_block(assembly, item, unquoted_nodes)
            elif item.data == "instance":
                assembly.refuse(_name(source, item.children[0]), "an instance of a class", readable=_READABLE)
    for item in items:
        if item.data == "potential":
            with assembly.diagnostics.gathering():
                _read_potential(assembly, item, unquoted_nodes)
    return assembly.document(may_forget=True)


def write(model: Model) -> Iterator[str]:
    """Yield the lines of a NET file for the model."""
    yield "net\n{"
    yield from attribute_lines_of(model)
    yield "}"
    yield from node_lines_of(model)


def attribute_lines_of(model: Model) -> Iterator[str]:
    """Yield the attributes of the network as a whole."""
    if model.name:
        yield from _attribute_lines({"name": model.name})
    yield from _attribute_lines(properties_of(model.about))


def node_lines_of(model: Model) -> Iterator[str]:
    """Yield the nodes, and then their potentials."""
    nodes = nodes_of(with_recall_arcs(model), "NET", is_name, holds_normals=True, holds_decisions=True)
    for node in nodes:
        if node.role is Role.UTILITY:
            yield f"utility {node.name}\n{{"
        elif node.states:
            yield f"{_KEYWORD_OF[node.role]} {node.name}\n{{\n  states = ({' '.join(map(quoted, node.states))});"
        else:
            yield f"continuous node {node.name}\n{{"
        yield from _attribute_lines(node.properties)
        yield "}"
    for node in nodes:
        # Hugin lists the discrete parents first.
        parents = " ".join(parent.name for parent in sorted(node.parents, key=lambda parent: not parent.states))
        heading = f"{node.name} | {parents}" if parents else node.name
        yield f"potential ({heading})\n{{"
        if node.role is not Role.DECISION:
            yield f"  data = {_nested_rows(node)};"
        yield "}"


def is_name(name: str) -> bool:
    """Return whether Hugin reads this as the name of a node or a class."""
    return bool(IDENTIFIER.fullmatch(name)) and name not in _KEYWORDS


def _nested_rows(node: Node) -> str:
    """Return the rows of a CPT, the utilities or the normals, with a level of parentheses for each discrete parent."""
    if node.role is Role.UTILITY and node.parents:
        groups = list(row_texts(node.rows))
    elif node.states:
        groups = [f"({row})" for row in row_texts(node.rows)]
    else:
        continuous = [parent.name for parent in node.parents if not parent.states]
        groups = list(normal_texts(node.regressions("NET"), continuous))
    for size in [len(parent.states) for parent in reversed(node.parents) if parent.states]:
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
        if attribute in ("position", "name") and '"' not in value:
            text = value.strip()
        key = "comment" if attribute == _COMMENT_ATTRIBUTE else attribute
        properties[key] = text
    return properties


def _read_block(assembly: Assembly, block: Any, unquoted_nodes: set[str]) -> None:
    """Read a block such as `net {...}`, `class C {...}` or `discrete node A {...}`.

    A node whose states are not in quotes is added to `unquoted_nodes`.
    """
    words = [child for child in block.children if isinstance(child, Token)]
    # pgmpy writes names that hold spaces, so all that follows `node` is the name.
    keywords = [str(word) for word in words[:-1]]
    if "node" in keywords:
        del keywords[keywords.index("node") + 1 :]
    name = joined([_name(assembly.source, word) for word in words[len(keywords) :]])
    attributes = _attributes(block)
    properties = _properties(attributes)
    if words[0] in ("net", "class"):
        class_name = name.text if keywords and name.text != "unknown" else ""
        assembly.name = properties.get("name", class_name)
        assembly.about = about_from(properties)
    elif keywords in (["node"], ["discrete", "node"], ["decision"], ["discrete", "decision"]):
        if _has_unquoted_states(attributes):
            unquoted_nodes.add(name.text)
        _read_node(assembly, name, attributes, properties, Role.DECISION if "decision" in keywords else Role.CHANCE)
    elif keywords == ["utility"]:
        assembly.declare(name, (), properties, Role.UTILITY)
    elif keywords == ["continuous", "node"]:
        assembly.declare_with_domain(name, Real(), properties)
        if _items(attributes.get("states", "")):
            raise SourceError(name.span, f"'{name.text}' is a continuous node, so it cannot have states")
    else:
        kind = " ".join(keyword for keyword in keywords if keyword != "node") or "strange"
        assembly.refuse(name, f"a {kind} node", readable=_READABLE)


def _has_unquoted_states(attributes: Mapping[str, Token]) -> bool:
    return "states" in attributes and '"' not in attributes["states"]


def _read_node(
    assembly: Assembly, name: Name, attributes: Mapping[str, Token], properties: Mapping[str, str], role: Role
) -> None:
    """Declare the variable of a discrete chance node or a decision."""
    labels = _items(attributes.get("states", ""))
    subtype = attributes.get("subtype", "").strip().lower()
    values = attributes.get("state_values")
    values_span = span_of(assembly.source, values) if values else name.span
    with assembly.reading_states(name):
        if _has_unquoted_states(attributes) and len(set(labels)) < len(labels):
            raise SourceError(name.span, f"'{name.text}' lists a state twice; {_quoting_hint([name.text])}")
        domain = domain_of(labels, subtype, _items(values or ""), values_span)
    assembly.declare_with_domain(name, domain, properties, role)


def _read_potential(assembly: Assembly, potential: Any, unquoted_nodes: set[str]) -> None:
    """Add the distribution of a `potential (Child | Parents) {...}`."""
    source = assembly.source
    children, parents = (_words(source, names) for names in potential.children[:2])
    if children and joined(children).text in assembly.declared_at:
        children = [joined(children)]
    if len(children) != 1:
        names = [*children, *parents]
        raise SourceError(names[0].span if names else Span(source, 0, 0), "a potential is for one node")
    child = children[0]
    variables = assembly.heading(child, regrouped(parents, assembly.declared_at))
    if variables[-1].role is Role.DECISION:
        # Any data is a stored policy.
        assembly.add_decision(variables, child.span)
        return
    attributes = _attributes(potential)
    is_continuous = not variables[-1].is_discrete
    if is_continuous and not attributes.keys() & {"data", "model_data"}:
        assembly.add_unknown(variables, child.span)
        return
    if "data" not in attributes:
        reason = "is given by an equation" if "model_data" in attributes else "has no data"
        raise SourceError(child.span, f"the table of '{child.text}' {reason}; save it with its numbers")
    span = span_of(source, attributes["data"])
    if is_continuous:
        assembly.add_regressions(variables, *read_normals(variables, attributes["data"], span), span)
        return
    text = attributes["data"].replace("(", " ").replace(")", " ")
    if unquoted := [variable.name for variable in variables if variable.name in unquoted_nodes]:
        _require_whole_states(variables, unquoted, len(text.split()), span)
    assembly.add_numbers(variables, text, span)


def _require_whole_states(variables: Sequence[Variable], unquoted: Sequence[str], count: int, span: Span) -> None:
    """Refuse a table of `count` numbers that is too short, as it is if unquoted states were split at their spaces."""
    expected = math.prod(len(variable.states) for variable in variables)
    if count < expected:
        problem = f"expected {expected:,} numbers here, not {count:,}, for '{variables[-1].name}'"
        raise SourceError(span, f"{problem}; {_quoting_hint(unquoted)}")


def _quoting_hint(unquoted: Sequence[str]) -> str:
    names = " or ".join(f"'{name}'" for name in unquoted)
    return f"if a state of {names} holds a space, put it in quotes"


def _words(source: Source, names: Any) -> list[Name]:
    """Return the words on one side of a potential's bar."""
    return [_name(source, token) for token in names.children] if names else []


def _items(text: str) -> list[str]:
    """Return the strings and the bare words in a list such as `("very low" high)`."""
    listed = text.strip().removeprefix("(").removesuffix(")")
    items = []
    for match in _STRING_OR_WORD.finditer(listed):
        if match[1] is not None:
            items.append(_unescaped(match[1]))
        elif match[0].strip(",()"):
            items.append(match[0].strip(","))
    return items


def _name(source: Source, token: Token) -> Name:
    return Name(span_of(source, token), str(token))


def _strings(text: str) -> list[str]:
    """Return the quoted strings in the text, with their escapes undone."""
    return [_unescaped(body) for body in _STRING.findall(text)]


def _unescaped(body: str) -> str:
    escapes = {"n": "\n", "t": "\t", '"': '"', "\\": "\\"}
    return re.sub(r"\\(.)", lambda match: escapes.get(match[1], match[0]), body)
