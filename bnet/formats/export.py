"""A model as the single discrete variables and full tables that other tools know."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from graphlib import TopologicalSorter

from bnet.arrays import Array
from bnet.errors import ModelError, TooLarge, warn
from bnet.formats.naming import NAMES_PROPERTY, Rule, fitting, record
from bnet.model.dag import Model
from bnet.model.gates import DeterministicCPD
from bnet.model.noisy import NoisyMaxCPD
from bnet.model.tables import TabularCPD
from bnet.notation import counted, decimal_text, listing, number_text
from bnet.variables import About

MAX_ENTRIES = 10_000_000


@dataclass(frozen=True, eq=False)
class Node:
    name: str
    states: Sequence[str]
    parents: Sequence["Node"]
    distribution: TabularCPD | NoisyMaxCPD | DeterministicCPD
    about: About
    # If its names had to be changed, the record of the originals.
    originals: str

    @property
    def table(self) -> TabularCPD:
        if isinstance(self.distribution, TabularCPD):
            return self.distribution
        if self.distribution.entries > MAX_ENTRIES:
            entries = number_text(self.distribution.entries)
            raise TooLarge(f"as a full table, '{self.name}' would have {entries} entries; save it as .bn")
        return self.distribution.table

    @property
    def rows(self) -> Array:
        """The last parent changes fastest."""
        return self.table.rows.floats[self.table.row_of]

    @property
    def properties(self) -> dict[str, str]:
        return properties_of(self.about) | ({NAMES_PROPERTY: self.originals} if self.originals else {})


def properties_of(about: About) -> dict[str, str]:
    position = f"({', '.join(map(decimal_text, about.position))})" if about.position else ""
    return {
        key: text for key, text in (("label", about.label), ("comment", about.comment), ("position", position)) if text
    }


def row_texts(rows: Array, separator: str = " ") -> Iterator[str]:
    return (separator.join(map(repr, row)) for row in (rows + 0.0).tolist())


def nodes_of(model: Model, target: str, holds_name: Rule = bool, holds_state: Rule = bool) -> list[Node]:
    """In the order of declaration. A name that the target cannot hold is changed, with a warning."""
    if model.templates:
        raise ModelError(f"{target} cannot hold an hmm template; unroll it, or save it as .bn")
    names, nodes, changes = dict(zip(model.names, fitting(model.names, holds_name), strict=True)), dict[str, Node](), []
    for name, family in model.ancestry(model.names).items():
        variable, distribution = model.variable(name), family.learned(name)
        if not isinstance(distribution, TabularCPD | NoisyMaxCPD | DeterministicCPD):
            raise ModelError(f"{target} cannot hold the continuous variable '{name}'; save it as .bn")
        old, new = [name, *variable.states], [names[name], *fitting(variable.states, holds_state)]
        changes += [f"'{a}' is {b}" for a, b in zip(old, new, strict=True) if a != b]
        about = replace(variable.about, label=variable.about.label or name * (name != new[0]))
        parents = [nodes[parent] for parent in family.parents]
        nodes[name] = Node(new[0], new[1:], parents, distribution, about, record(new, old) if new != old else "")
    if changes := list(dict.fromkeys(changes)):
        warn(f"{target} cannot hold {counted(len(changes), 'name')}, so for other tools {listing(changes)}")
    return [nodes[name] for name in model.names]


def parents_first(nodes: Sequence[Node]) -> list[Node]:
    return list(TopologicalSorter({node: node.parents for node in nodes}).static_order())
