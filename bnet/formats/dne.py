"""Reads Netica's DNET format, with its deterministic, discretized, decision and utility nodes."""

from collections.abc import Container, Sequence

import numpy as np

from bnet.arrays import Array
from bnet.diagnostics import Source, SourceError
from bnet.formats.assembly import Assembly, configurations_of, deterministic_rows
from bnet.formats.dne_states import States, states_of
from bnet.formats.dne_syntax import Block, Field, parse_network
from bnet.formats.number_lists import numbers
from bnet.formats.properties import about_from
from bnet.language.document import Document
from bnet.language.syntax import Name
from bnet.variables import MAX_STATES, Role, Variable

_ROLES = {"NATURE": Role.CHANCE, "DECISION": Role.DECISION, "UTILITY": Role.UTILITY}
_FINDINGS = ("evidence", "value", "likelihood")
# The entries that stand in a table where a case is impossible, or has not been filled in.
_BLANKS = frozenset(["@imposs", "@undef", "*"])


def read(source: Source) -> Document:
    """Return the model in a DNET text, or raise ModelError."""
    assembly = Assembly(source)
    assembly.allows_empty_rows = True
    with assembly.diagnostics.gathering():
        network, blocks = parse_network(source)
        assembly.name = network.name.text
        assembly.about = about_from(_properties(network))
        # A constant is a caption, or a number in equations whose tables have been worked out already.
        constants = {node.name.text for node in blocks if _kind(node) == "CONSTANT"}
        nodes = [node for node in blocks if _kind(node) != "CONSTANT"]
        for node, states in _declared(assembly, nodes):
            with assembly.diagnostics.gathering():
                _read_family(assembly, node, states, constants)
    return assembly.document()


def _kind(node: Block) -> str:
    return node.text_of("kind").upper() or "NATURE"


def _properties(block: Block) -> dict[str, str]:
    title = block.text_of("title")
    label = "" if title == block.name.text else title
    return {"label": label, "comment": block.text_of("comment"), "position": block.text_of("center")}


def _declared(assembly: Assembly, nodes: Sequence[Block]) -> list[tuple[Block, States | None]]:
    """Declare the nodes, and return those that have no fault, each with its states unless it is a utility."""
    declared: list[tuple[Block, States | None]] = []
    # `numstates` takes a few characters to ask for any number of states.
    states_left = len(assembly.source.text) + MAX_STATES
    for node in nodes:
        role = _ROLES.get(_kind(node))
        if role is None:
            assembly.refuse(node.name, f"of the kind {_kind(node)}", readable="nature, decision and utility nodes")
            continue
        with assembly.diagnostics.gathering(), assembly.reading_states(node.name):
            if role is Role.UTILITY:
                assembly.declare(node.name, (), _properties(node), role)
                declared.append((node, None))
                continue
            states = states_of(node)
            states_left -= len(states.domain.states)
            if states_left < 0:
                raise SourceError(node.name.span, f"'{node.name.text}' has too many states for a file of this length")
            assembly.declare_with_domain(node.name, states.domain, _properties(node), role)
            declared.append((node, states))
    return declared


def _read_family(assembly: Assembly, node: Block, states: States | None, constants: Container[str]) -> None:
    """Add the parents of a node, and its table if it is no decision. That of a decision is a stored solution."""
    name = node.name
    with assembly.reading_states(name):
        parents = _parents(node, constants)
    variables = assembly.heading(name, parents)
    if finding := next((node.fields[key] for key in _FINDINGS if key in node.fields), None):
        message = f"the finding that is stored for '{name.text}' is not applied; give it as evidence in a query"
        assembly.diagnostics.warn(finding.span, message)

    function, probabilities = node.fields.get("functable"), node.fields.get("probs")
    if variables[-1].role is Role.DECISION:
        assembly.add_decision(variables, name.span)
    elif states is None and function:
        _read_utilities(assembly, variables, function)
    elif states and function and (not probabilities or node.text_of("chance").upper() == "DETERMIN"):
        _read_function(assembly, variables, function, states)
    elif states and probabilities and "#" in probabilities.value:
        _read_function(assembly, variables, probabilities, states)
    elif states and probabilities:
        _read_probabilities(assembly, variables, probabilities)
    elif node.text_of("equation"):
        problem = f"the table of '{name.text}' is given by an equation; use Equation to Table in Netica"
        raise SourceError(name.span, problem)
    elif states:
        assembly.add_unknown(variables, name.span)
    else:
        raise SourceError(name.span, f"the utility '{name.text}' has no functable")


def _parents(node: Block, constants: Container[str]) -> list[Name]:
    name = node.name
    delays = node.fields.get("delays")
    if delays and any(delay.strip("0.") for delay in delays.words):
        raise SourceError(delays.span, f"'{name.text}' has a link with a time delay; expand the net in Netica first")
    parents = [Name(node.fields["parents"].span, parent) for parent in node.entries_of("parents")]
    for parent in parents:
        if not parent.text:
            raise SourceError(parent.span, f"'{name.text}' has a link that is connected to no parent")
        if parent.text in constants:
            raise SourceError(parent.span, f"'{parent.text}' is a constant, so it cannot be a parent of '{name.text}'")
    return parents


def _read_probabilities(assembly: Assembly, variables: Sequence[Variable], table: Field) -> None:
    """Add a CPT. In a row that has numbers too, `@imposs` is the probability 0."""
    child = variables[-1]
    values, is_blank = _numbers(variables, table, len(child.states))
    if is_blank.any():
        is_undefined = is_blank & (np.array(table.words, object) != "@imposs").reshape(values.shape)
        if (is_undefined.any(axis=1) & ~is_blank.all(axis=1)).any():
            raise SourceError(table.span, f"a row of '{child.name}' is only partly defined")
    assembly.add_table(variables, values, [table.span] * len(values), np.arange(len(values)), table.span)


def _read_utilities(assembly: Assembly, variables: Sequence[Variable], table: Field) -> None:
    values, is_blank = _numbers(variables, table, 1)
    assembly.add_utilities(variables, values.ravel(), table.span)
    assembly.note_empty_rows(variables[-1], is_blank.ravel(), table.span)


def _numbers(variables: Sequence[Variable], table: Field, size: int) -> tuple[Array, Array]:
    """Return a table's rows of `size` numbers, with 0 for each blank, and where the blanks are."""
    if '"' in table.value:
        raise SourceError(table.span, f"the table of '{variables[-1].name}' has something that is not a number")
    words = table.words
    is_blank = np.fromiter(map(_BLANKS.__contains__, words), bool, len(words))
    text = " ".join(["0" if word in _BLANKS else word for word in words])
    values = numbers(text, configurations_of(variables) * size, table.span, variables[-1].name)
    return values.reshape(-1, size), is_blank.reshape(-1, size)


def _read_function(assembly: Assembly, variables: Sequence[Variable], table: Field, states: States) -> None:
    """Add the CPT of a node whose table has its state for each configuration of its parents."""

    def position_of(word: str) -> int | None:
        return -1 if word in _BLANKS else states.position(word)

    rows, row_of = deterministic_rows(variables, table.words, position_of, table.span)
    assembly.add_table(variables, rows, [table.span] * len(rows), row_of, table.span)
