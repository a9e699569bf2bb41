"""Reads UnBBayes's two XML schemas, which share the name XMLBIF but little else with XMLBIF 0.3.

The oldest has <VAR>, <DECISION>, <UTILITY> and <POT> under <BIF>. Versions 0.5 and 0.6 have <variable> and
<conditionalDistribution> under <XMLBIF>. In the tables of both, the child's state changes fastest, then the first
parent's, and then the second's.
"""

import math
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from bnet.diagnostics import SourceError, Span
from bnet.formats.assembly import Assembly
from bnet.formats.number_lists import numbers
from bnet.formats.xml import Element
from bnet.language.syntax import Name
from bnet.variables import Role, Variable

# The role for each type of variable, in any of the schemas that are called XMLBIF.
ROLES = dict.fromkeys(["", "nature", "discrete", "chance", "discreteprobabilistic"], Role.CHANCE) | {
    "decision": Role.DECISION,
    "utility": Role.UTILITY,
}


def read_variable(assembly: Assembly, element: Element) -> None:
    """Declare a variable of either schema, which has its name, type and position in attributes."""
    name = element.named("name")
    kind = _kind(element)
    if kind not in ROLES:
        assembly.refuse(name, f"a {kind.removesuffix('probabilistic')} node")
        return
    if element.tag != "variable":
        label = element.text_of("label")
        states = [state.name.text for state in element.all("statename")]
    else:
        label = element.text_of("description")
        states = [state.named("name").text for state in element.all("state")]
    position = " ".join(element.attributes.get(key, "") for key in ("xpos", "ypos"))
    assembly.declare(name, states, {"label": label, "position": position}, ROLES[kind])


def read_information_arcs(assembly: Assembly, network: Element) -> None:
    """Add what the decisions of versions 0.5 and 0.6 know, which UnBBayes takes from each <edge>."""
    known: dict[str, list[Name]] = defaultdict(list)
    for edge in network.descendants("edge"):
        known[edge.named("child").text].append(edge.named("parent"))
    for element in network.descendants("variable"):
        name = element.named("name")
        if assembly.is_decision(name):
            with assembly.diagnostics.gathering():
                assembly.add_decision(assembly.heading(name, known[name.text]), name.span)


def read_potential(assembly: Assembly, element: Element) -> None:
    """Add the CPT of a <POT>, which has a <DPI> for each number, with the index of its row."""
    parent_names = [parent.named("name") for parent in element.descendants("condlem")]
    variables = assembly.heading(element.one("private").named("name"), parent_names)
    child = variables[-1]
    if child.role is Role.DECISION:
        assembly.add_decision(variables, element.span)
        return
    cells = list(element.descendants("dpi"))
    expected_indexes = [str(position // len(child.states)) for position in range(len(cells))]
    if [cell.attributes.get("indexes") for cell in cells] != expected_indexes:
        raise SourceError(element.span, f"the numbers of '{child.name}' must come in the order of their INDEXES")
    _add_table(assembly, variables, cells, element.span)


def read_distribution(assembly: Assembly, element: Element) -> None:
    """Add the CPT of a <conditionalDistribution>, in which each parent and each number has its own index."""
    owner = element.one("owner").named("name")
    if assembly.is_decision(owner):
        return
    parent_names = [parent.named("name") for parent in _by_index(list(element.descendants("parent")))]
    variables = assembly.heading(owner, parent_names)
    table = element.one("cpt")
    _add_table(assembly, variables, _by_index(table.all("dependentparentindex")), table.span)


def _kind(element: Element) -> str:
    return element.tag if element.tag in ("decision", "utility") else element.attributes.get("type", "").lower()


def _by_index(elements: Sequence[Element]) -> list[Element]:
    """Return the elements in the order of their `index` attributes, which must count from 0."""
    unused = {str(index) for index in range(len(elements))}
    for element in elements:
        index = element.attributes.get("index", "")
        if index not in unused:
            raise SourceError(element.span, f"this needs an index of its own, from 0 to {len(elements) - 1}")
        unused.remove(index)
    return sorted(elements, key=lambda element: int(element.attributes["index"]))


def _add_table(assembly: Assembly, variables: Sequence[Variable], cells: Sequence[Element], span: Span) -> None:
    """Add a CPT from an element for each number."""
    *parent_sizes, size = [len(variable.states) for variable in variables]
    row_count = math.prod(parent_sizes)
    text = " ".join(cell.text for cell in cells)
    rows = numbers(text, row_count * size, span, variables[-1].name).reshape(row_count, size)
    # Transposing makes the first parent the fastest. Axes of length 1 are left out, since NumPy limits their number.
    shape = [parent_size for parent_size in reversed(parent_sizes) if parent_size > 1]
    row_of = np.arange(row_count).reshape(shape).T.ravel()
    assembly.add_table(variables, rows, [span] * row_count, row_of, span)
