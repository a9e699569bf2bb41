"""Reads and writes XMLBIF 0.3. It also reads JavaBayes's older form, and UnBBayes's schema of the same name."""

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
    """Return the model in an XMLBIF text, or raise ModelError."""
    root = parse_xml(source)
    assembly = Assembly(source)
    with assembly.diagnostics.gathering():
        if root.tag != "bif":
            hint = "; this one is .xdsl" if root.tag == "smile" else ""
            raise SourceError(root.span, f"an XMLBIF file begins with <BIF>{hint}")
        network = root.one("network")
        headers = root.all("header")
        name = headers[0].text_of("name") if headers else network.text_of("name")
        assembly.name = "" if name == "unknown" else name
        assembly.about = about_from(_properties(network))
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
    """Yield the lines of an XMLBIF 0.3 file for the model."""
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
    """Return whether the name survives reading, which strips white space from the ends of a text."""
    return bool(name) and name == name.strip()


def _property_lines(properties: Mapping[str, str]) -> Iterator[str]:
    for key, text in properties.items():
        value = text if key == "position" else f'"{text}"'
        yield f"  <PROPERTY>{key} = {escaped(value)}</PROPERTY>"


def _properties(element: Element) -> dict[str, str]:
    return properties_from([child.text for child in element.all("property")])


def _read_variable(assembly: Assembly, element: Element) -> None:
    """Declare a <VARIABLE>, or UnBBayes's <VAR>, which has its name and position in attributes."""
    if element.tag == "var":
        name = element.named("name")
        position = " ".join(element.attributes.get(key, "") for key in ("xpos", "ypos"))
        properties = {"label": element.text_of("label"), "position": position}
    else:
        name = element.one("name").name
        properties = _properties(element)
    kind = (element.attributes.get("type") or element.text_of("type")).lower()
    if kind not in ("", "nature", "discrete", "chance"):
        assembly.refuse(name, f"a {kind} node")
        return
    states = [state.name.text for state in element.all("outcome", "value", "statename")]
    assembly.declare(name, states, properties)


def _read_table(assembly: Assembly, element: Element, version: str) -> None:
    """Add the CPT of a <DEFINITION> or a <PROBABILITY>. In the latter, before version 0.3, the child is slowest."""
    variables = assembly.heading(element.one("for").name, [given.name for given in element.all("given")])
    if partial_entries := element.all("entry", "default"):
        message = f"the table of '{variables[-1].name}' must be one <TABLE>, with all its numbers"
        raise SourceError(partial_entries[0].span, message)
    table = element.one("table")
    child_first = element.tag == "probability" and version < "0.3"
    assembly.add_numbers(variables, table.text.replace(",", " "), table.span, child_first=child_first)


def _read_potential(assembly: Assembly, element: Element) -> None:
    """Add the CPT of UnBBayes's <POT>, which has a <DPI> for each number, with the index of its row."""
    parent_names = [parent.named("name") for parent in element.descendants("condlem")]
    variables = assembly.heading(element.one("private").named("name"), parent_names)
    name = variables[-1].name
    *parent_sizes, size = [len(variable.states) for variable in variables]
    row_count = math.prod(parent_sizes)

    cells = list(element.descendants("dpi"))
    text = " ".join(cell.text for cell in cells)
    rows = numbers(text, row_count * size, element.span, name).reshape(row_count, size)
    expected_indexes = [str(row) for row in range(row_count) for _ in range(size)]
    if [cell.attributes.get("indexes") for cell in cells] != expected_indexes:
        raise SourceError(element.span, f"the numbers of '{name}' must come in the order of their INDEXES")

    # Transposing makes the first parent the fastest. Axes of length 1 are left out, since NumPy limits their number.
    shape = [parent_size for parent_size in reversed(parent_sizes) if parent_size > 1]
    row_of = np.arange(row_count).reshape(shape).T.ravel()
    if (rows[row_of] != rows).any():
        message = f"the file does not say which parent of '{name}' changes fastest; taking the first"
        assembly.diagnostics.warn(element.span, message)
    assembly.add_table(variables, rows, [element.span] * row_count, row_of, element.span)
