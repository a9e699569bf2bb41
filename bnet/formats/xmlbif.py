"""Reads and writes XMLBIF 0.3. It also reads JavaBayes's older form, and UnBBayes's schemas of the same name."""

from collections.abc import Iterator, Mapping

from bnet.diagnostics import Source, SourceError
from bnet.formats import unbbayes
from bnet.formats.assembly import Assembly
from bnet.formats.export import nodes_of
from bnet.formats.number_lists import row_texts
from bnet.formats.properties import about_from, properties_from, properties_of
from bnet.formats.recall import with_recall_arcs
from bnet.formats.xml import Element, escaped, parse_xml
from bnet.language.document import Document
from bnet.model.dag import Model
from bnet.variables import Role

_TYPE_OF = {Role.CHANCE: "nature", Role.DECISION: "decision", Role.UTILITY: "utility"}


def read(source: Source) -> Document:
    """Return the model in an XMLBIF text, or raise ModelError."""
    root = parse_xml(source)
    assembly = Assembly(source)
    with assembly.diagnostics.gathering():
        if root.tag not in ("bif", "xmlbif"):
            hint = "; this one is .xdsl" if root.tag == "smile" else ""
            raise SourceError(root.span, f"an XMLBIF file begins with <BIF> or <XMLBIF>{hint}")
        network = root.one("network")
        headers = root.all("header")
        name = headers[0].text_of("name") if headers else network.text_of("name")
        assembly.name = "" if name == "unknown" else name
        assembly.about = about_from(_properties(network))
        for element in network.descendants("variable", "var", "decision", "utility"):
            with assembly.diagnostics.gathering():
                if element.tag != "variable" or (root.tag == "xmlbif" and "name" in element.attributes):
                    unbbayes.read_variable(assembly, element)
                else:
                    _read_variable(assembly, element)
        for element in network.descendants("definition", "probability", "pot", "conditionaldistribution"):
            with assembly.diagnostics.gathering():
                if element.tag == "pot":
                    unbbayes.read_potential(assembly, element)
                elif element.tag == "conditionaldistribution":
                    unbbayes.read_distribution(assembly, element)
                else:
                    _read_table(assembly, element, root.attributes.get("version", ""))
        unbbayes.read_information_arcs(assembly, network)
    return assembly.document(may_forget=True)


def write(model: Model) -> Iterator[str]:
    """Yield the lines of an XMLBIF 0.3 file for the model."""
    yield '<?xml version="1.0" encoding="UTF-8"?>\n<BIF VERSION="0.3">\n<NETWORK>'
    yield f"<NAME>{escaped(model.name or 'unknown')}</NAME>"
    yield from _property_lines(properties_of(model.about))
    nodes = nodes_of(with_recall_arcs(model), "XMLBIF", _is_unpadded, _is_unpadded, holds_decisions=True)
    for node in nodes:
        yield f'<VARIABLE TYPE="{_TYPE_OF[node.role]}">\n  <NAME>{escaped(node.name)}</NAME>'
        yield from (f"  <OUTCOME>{escaped(state)}</OUTCOME>" for state in node.states)
        yield from _property_lines(node.properties)
        yield "</VARIABLE>"
    for node in nodes:
        yield f"<DEFINITION>\n  <FOR>{escaped(node.name)}</FOR>"
        yield from (f"  <GIVEN>{escaped(parent.name)}</GIVEN>" for parent in node.parents)
        if node.role is not Role.DECISION:
            yield "\n    ".join(["  <TABLE>", *row_texts(node.rows)]) + "\n  </TABLE>"
        yield "</DEFINITION>"
    yield "</NETWORK>\n</BIF>"


def _is_unpadded(name: str) -> bool:
    """Return whether the name survives reading, which strips white space from the ends of a text."""
    return bool(name) and name == name.strip()


def _property_lines(properties: Mapping[str, str]) -> Iterator[str]:
    for key, text in properties.items():
        value = text if key == "position" else f'"{text}"'
        yield f"  <PROPERTY>{key} = {escaped(value)}</PROPERTY>"


def _properties(element: Element) -> dict[str, str]:
    return properties_from([child.text for child in element.all("property")])


def _read_variable(assembly: Assembly, element: Element) -> None:
    """Declare a <VARIABLE>."""
    name = element.one("name").name
    kind = (element.attributes.get("type") or element.text_of("type")).lower()
    if kind not in unbbayes.ROLES:
        assembly.refuse(name, f"a {kind} node")
        return
    states = [state.name.text for state in element.all("outcome", "value", "statename")]
    assembly.declare(name, states, _properties(element), unbbayes.ROLES[kind])


def _read_table(assembly: Assembly, element: Element, version: str) -> None:
    """Add the CPT of a <DEFINITION> or a <PROBABILITY>. In the latter, before version 0.3, the child is slowest."""
    variables = assembly.heading(element.one("for").name, [given.name for given in element.all("given")])
    if variables[-1].role is Role.DECISION:
        # Any table is a stored policy.
        assembly.add_decision(variables, element.span)
        return
    if partial_entries := element.all("entry", "default"):
        message = f"the table of '{variables[-1].name}' must be one <TABLE>, with all its numbers"
        raise SourceError(partial_entries[0].span, message)
    table = element.one("table")
    child_first = element.tag == "probability" and version < "0.3"
    assembly.add_numbers(variables, table.text.replace(",", " "), table.span, child_first=child_first)
