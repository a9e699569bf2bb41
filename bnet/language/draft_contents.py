"""The compiled parts of a draft, into which statements that were compiled alone are merged."""

import re
from collections.abc import Iterator, Mapping, Set

import networkx as nx

from bnet.cpds.base import RowCPD
from bnet.diagnostics import Diagnostics, Source, Span
from bnet.expressions.arithmetic import is_inexact
from bnet.language.about import about_lines, with_records
from bnet.language.context import Context
from bnet.language.declarations import MAX_VARIABLES
from bnet.language.document import Document
from bnet.language.edge_comments import has_edge_comment
from bnet.language.expectations import Expectation
from bnet.language.lone_states import StateOwners
from bnet.language.nodes import unquoted
from bnet.language.printer import declaration_text
from bnet.model.builder import ModelBuilder
from bnet.model.dag import Family, Model, has_tables
from bnet.model.queries import MapQuery
from bnet.model.validation import MAX_TABLE_ENTRIES
from bnet.notation import fraction_text, quoted, spell
from bnet.variables import Categorical, Variable, member_count

# Entries are counted only roughly here, so a model that is this near their limit is left to the compiler.
_MOST_MERGED_ENTRIES = MAX_TABLE_ENTRIES // 4


class DraftContents:
    """The parts of a compiled document, in containers that can grow."""

    def __init__(self, document: Document) -> None:
        self._name, self._about = document.model.name, document.model.about
        self._variables: dict[str, Variable] = {}
        self._families: dict[str, Family] = {}
        self._constants = dict(document.constants)
        self._instances: dict[str, str] = {}
        self._expectations: list[Expectation] = []
        self._has_mpe = False
        self._entry_count = 0
        # The variables and constants by their names, and by the names of the instances that they lie in.
        self._by_prefix: dict[str, set[str]] = {}
        self.templates: set[str] = set()
        self.has_edge_comments = any(has_edge_comment(piece.text) for piece in document.pieces)
        self.is_influence_diagram = document.model.is_influence_diagram
        self.has_implied_parts = has_implied_parts(document)
        self.missing_rows = document.missing_rows
        # The variable of each state that stands alone somewhere.
        self.lone_states = {unquoted(span.text): name for span, name in document.lone_states.items()}
        self.variable_count = 0
        # In the order of declaration.
        self.unfinished = dict.fromkeys(document.unfinished)
        self._take(document, document.model.variables)
        # It may keep the edges of a table that is gone, which at worst sends a statement to the compiler.
        self._graph: nx.DiGraph[str] = nx.DiGraph(list(_edges(document.model)))
        # Plates that depend on each other are sound only if their members have no cycle.
        self._has_cycle_of_plates = not nx.is_directed_acyclic_graph(self._graph)

    @property
    def context(self) -> Context:
        """The names that a statement outside any template can use."""
        return Context(self._variables, self._constants, state_owners=StateOwners(self._variables))

    def names_under(self, words: Set[str]) -> set[str]:
        """Return the variables and constants that these words name, or whose instance or plate they name."""
        prefixes = {*words, *(word.partition("[")[0] for word in words)}
        return {name for prefix in prefixes for name in self._by_prefix.get(prefix, ())}

    def has_approximations(self, names: Set[str]) -> bool:
        """Return whether any of these constants, or of these variables' states, is a number that no text can give."""
        domains = [self._variables[name].domain for name in names if name in self._variables]
        has_long_states = any(isinstance(domain, Categorical) and domain.values for domain in domains)
        return has_long_states or is_inexact(*(self._constants.get(name) for name in names))

    def declarations_text(self, names: Set[str]) -> str:
        """Return statements that declare these variables and constants as they are, without any tables."""
        lines = []
        for name in sorted(names):
            if name in self._constants:
                lines.append(f"const {spell(name)} = {fraction_text(self._constants[name])}")
                continue
            variable = self._variables[name]
            size = str(variable.index.size) if variable.index else ""
            if variable.index and variable.index.names:
                size = quoted(f"the index of {name}")
                lines.append(f"index {size} {{{', '.join(map(spell, variable.index.names))}}}")
            lines += [declaration_text(variable, size), *about_lines(spell(name), variable.about)]
        return "\n".join(lines)

    def merge(self, part: Document, known: Set[str], redeclared: Set[str], replaced: Set[tuple[str, int]]) -> bool:
        """Take in some statements that were compiled alone, and return True, if the whole is sure to be sound.

        `known` has the names that were declared only for them to use, and `replaced` has the `start_of` of each old
        statement that goes.
        """
        model = part.model
        if model.is_influence_diagram:
            return False
        declared = {name: variable for name, variable in model.variables.items() if name not in known}
        if any(declared.get(name) != self._variables[name] for name in redeclared):
            return False
        old_families = {name: self._families[name] for name in (*model.families, *redeclared) if name in self._families}
        gone = {name for name, family in old_families.items() if family.span and start_of(family.span) in replaced}
        has_second_table = any(name not in gone for name in old_families.keys() & model.families.keys())
        # A longer lag leaves more of a plate's first members without a table.
        has_longer_lag = any(
            model.families[name].longest_lag > old_families[name].longest_lag for name in gone & model.families.keys()
        )
        if has_second_table or has_longer_lag or self._is_near_a_limit(model, declared):
            return False
        if self._changes_expectations(part) or not self._add_edges(model):
            return False

        for name in gone:
            del self._families[name]
        for name in redeclared:
            self.variable_count -= member_count(self._variables.pop(name))
            self.unfinished.pop(name, None)
        self._take(part, declared)
        self.unfinished.update(dict.fromkeys(declared))
        for name, variable in model.variables.items():
            if name in self.unfinished and has_tables(variable, self._families):
                del self.unfinished[name]
        return True

    def document(self, source: Source) -> Document:
        """Return the document of a model without templates, whose whole text is `source`."""
        builder = ModelBuilder(self._name).add(self._variables.values(), self._families)
        builder.about, builder.instances = self._about, dict(self._instances)
        model = builder.build(is_complete=not self.unfinished, check_members=False)
        model = with_records(model, [source.whole], Diagnostics())
        constants, expectations = dict(self._constants), list(self._expectations)
        return Document(model, (), constants, expectations, [source.whole], list(self.unfinished), self.missing_rows)

    def _take(self, document: Document, declared: Mapping[str, Variable]) -> None:
        """Add all that a document has. Of its variables, only those that are `declared` are new."""
        model = document.model
        self._variables.update(model.variables)
        self._families.update(model.families)
        self._constants.update(document.constants)
        self._instances.update(model.instances)
        self._expectations += document.expectations
        self._has_mpe = self._has_mpe or any(map(_is_mpe, document.expectations))
        self._entry_count += _entry_count(model)
        self.templates.update(model.templates)
        self.variable_count += sum(map(member_count, declared.values()))
        for name in (*declared, *document.constants):
            for boundary in re.finditer(r"[.\[]|\Z", name):
                self._by_prefix.setdefault(name[: boundary.start()], set()).add(name)

    def _is_near_a_limit(self, model: Model, declared: Mapping[str, Variable]) -> bool:
        variable_count = self.variable_count + sum(map(member_count, declared.values()))
        return variable_count > MAX_VARIABLES or self._entry_count + _entry_count(model) > _MOST_MERGED_ENTRIES

    def _changes_expectations(self, part: Document) -> bool:
        """Return whether the meaning of an `expect` line may depend on statements that it does not mention.

        `mpe` is about every variable, and a template's variable is renamed when another takes its name.
        """
        has_expectations = bool(self._expectations or part.expectations)
        has_templates = bool(self.templates or part.model.templates)
        return self._has_mpe or any(map(_is_mpe, part.expectations)) or (has_expectations and has_templates)

    def _add_edges(self, model: Model) -> bool:
        """Add a model's edges to the graph, and return True, unless they might close a cycle."""
        if self._has_cycle_of_plates:
            return False
        for parent, child in _edges(model):
            self._graph.add_nodes_from([parent, child])
            if not self._graph.has_edge(parent, child) and nx.has_path(self._graph, child, parent):
                return False
            self._graph.add_edge(parent, child)
        return True


def has_implied_parts(document: Document) -> bool:
    """Return whether a text has a `graph`, a row or a state on its own, whose meaning any statement may change."""
    has_rows = any(family.heading for family in document.model.families.values())
    return has_rows or document.has_graph or bool(document.lone_states)


def _is_mpe(expectation: Expectation) -> bool:
    return isinstance(expectation.query, MapQuery) and expectation.query.kind == "mpe"


def start_of(span: Span) -> tuple[str, int]:
    """Return the text in which something was first written, and its position there."""
    origin = span.origin
    return origin.source.text, origin.start


def _edges(model: Model) -> Iterator[tuple[str, str]]:
    """Yield the edges between declarations, but for those from a plate's member to a later one, which make no cycle."""
    for name, family in model.families.items():
        child = model.declared_name(name)
        for parent, lag in family.lagged_parents:
            source = model.declared_name(parent)
            if source != child or not (lag or _is_earlier_member(model, parent, name)):
                yield source, child


def _is_earlier_member(model: Model, first: str, second: str) -> bool:
    """Return whether two names are those of members of a plate, in this order."""
    if first in model.variables or second in model.variables:
        return False
    return (model.locate(first)[1] or 0) < (model.locate(second)[1] or 0)


def _entry_count(model: Model) -> int:
    """Return roughly how many entries a model's tables have."""
    count = 0
    for name, family in model.families.items():
        rows = len(family.distribution.row_of) if isinstance(family.distribution, RowCPD) else len(family.parents)
        count += rows * max(1, len(model.declaration(name).states))
    return count
