"""XMLBIF: version 0.3, JavaBayes's older form, and the schema that UnBBayes gives the same name."""

import math
from collections.abc import Iterator, Mapping

import numpy as np

from bnet.diagnostics import Source, SourceError
from bnet.formats.assembly import Assembly, about_from, numbers, properties_from
from bnet.formats.export import nodes_of, properties_of, row_texts
from bnet.formats.xml import Element, escaped, parse_xml
from bnet.language.document import Document
from bnet.model.dag import Model


def read(source: Source) -> Document:
    root, assembly = parse_xml(source), Assembly(source)
    with assembly.diagnostics.gathering():
        if root.tag != "bif":
            raise SourceError(
                root.span, "an XMLBIF file begins with <BIF>" + "; this one is .xdsl" * (root.tag == "smile")
            )
        network = root.one("network")
        assembly.name = next((each.text_of("name") for each in root.all("header")), network.text_of("name"))
        assembly.name, assembly.about = assembly.name * (assembly.name != "unknown"), about_from(_properties(network))
        for element in network.descendants("variable", "var"):
            with assembly.diagnostics.gathering():
                _read_variable(assembly, element)
        for element in network.descendants("definition", "probability", "pot"):
            with assembly.diagnostics.gathering():
                if element.tag == "pot":
                    _read_potential(assembly, element)
                else:
                    _read_table(assembly, element, root.attributes.get("version", ""))
    return assembly.document()


def write(model: Model) -> Iterator[str]:
    yield '<?xml version="1.0" encoding="UTF-8"?>\n<BIF VERSION="0.3">\n<NETWORK>'
    yield f"<NAME>{escaped(model.name or 'unknown')}</NAME>"
    yield from _property_lines(properties_of(model.about))
    nodes = nodes_of(model, "XMLBIF", _is_unpadded, _is_unpadded)
    for node in nodes:
        yield f'<VARIABLE TYPE="nature">\n  <NAME>{escaped(node.name)}</NAME>'
        yield from (f"  <OUTCOME>{escaped(state)}</OUTCOME>" for state in node.states)
        yield from _property_lines(node.properties)
        yield "</VARIABLE>"
    for node in nodes:
        yield f"<DEFINITION>\n  <FOR>{escaped(node.name)}</FOR>"
        yield from (f"  <GIVEN>{escaped(parent.name)}</GIVEN>" for parent in node.parents)
        yield "\n    ".join(["  <TABLE>", *row_texts(node.rows)]) + "\n  </TABLE>\n</DEFINITION>"
    yield "</NETWORK>\n</BIF>"


def _is_unpadded(name: str) -> bool:
    return bool(name) and name == name.strip()


def _property_lines(properties: Mapping[str, str]) -> Iterator[str]:
    for key, text in properties.items():
        yield f"  <PROPERTY>{key} = {escaped(text if key == 'position' else chr(34) + text + chr(34))}</PROPERTY>"


def _properties(element: Element) -> dict[str, str]:
    return properties_from([each.text for each in element.all("property")])


def _read_variable(assembly: Assembly, element: Element) -> None:
    name = element.named("name") if element.tag == "var" else element.one("name").name
    kind = (element.attributes.get("type") or element.text_of("type")).lower()
    if kind not in ("", "nature", "discrete", "chance"):
        assembly.refuse(name, f"a {kind} node")
        return
    position = " ".join(element.attributes.get(key, "") for key in ("xpos", "ypos"))
    properties = (
        {"label": element.text_of("label"), "position": position} if element.tag == "var" else _properties(element)
    )
    assembly.declare(name, [each.name.text for each in element.all("outcome", "value", "statename")], properties)


def _read_table(assembly: Assembly, element: Element, version: str) -> None:
    variables = assembly.heading(element.one("for").name, [each.name for each in element.all("given")])
    for other in element.all("entry", "default"):
        raise SourceError(other.span, f"the table of '{variables[-1].name}' must be one <TABLE>, with all its numbers")
    table, is_old = element.one("table"), element.tag == "probability" and version < "0.3"
    assembly.add_numbers(variables, table.text.replace(",", " "), table.span, child_first=is_old)


def _read_potential(assembly: Assembly, element: Element) -> None:
    parents = [each.named("name") for each in element.descendants("condlem")]
    variables, cells = assembly.heading(element.one("private").named("name"), parents), list(element.descendants("dpi"))
    *sizes, size = [len(variable.states) for variable in variables]
    cases, name = math.prod(sizes), variables[-1].name
    rows = numbers(" ".join(cell.text for cell in cells), cases * size, element.span, name).reshape(cases, size)
    if [cell.attributes.get("indexes") for cell in cells] != [str(case) for case in range(cases) for _ in range(size)]:
        raise SourceError(element.span, f"the numbers of '{name}' must come in the order of their INDEXES")
    row_of = np.arange(cases).reshape([count for count in reversed(sizes) if count > 1]).T.ravel()
    if (rows[row_of] != rows).any():
        assembly.diagnostics.warn(
            element.span, f"the file does not say which parent of '{name}' changes fastest; taking the first"
        )
    assembly.add_table(variables, rows, [element.span] * cases, row_of, element.span)
