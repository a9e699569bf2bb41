"""Which parts of a file with errors still give the numbers that its text means.

A partial model alone cannot tell. It keeps one of two tables for a variable, and serves a member of a plate from the
plate's table if the member's own is broken. So whatever a faulty statement may define is in doubt, and so is whatever
is defined from that.
"""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from difflib import get_close_matches
from itertools import pairwise, takewhile

import networkx as nx

from bnet.cpds.unknown import UnknownCPD
from bnet.language import syntax
from bnet.language.expectations import Expectation
from bnet.language.scopes import defined_names
from bnet.language.tokens import STATEMENT_WORDS
from bnet.lsp.recovery import Unread, names_among, tokens_in
from bnet.lsp.snapshot import Snapshot
from bnet.model.builder import ModelBuilder
from bnet.model.dag import Family, Model, has_tables
from bnet.model.queries import MapQuery, MaximumExpectedUtility, single_queries, variables_in
from bnet.variables import Role, Variable

_OPERATORS = {*"+-*/^%∧∨", "and", "or", "xor", "then", "else", "worth"}
_REMARKS = {"expect": syntax.Expect, "about": syntax.About, "network": syntax.Network}


class Soundness:
    """Says which tables and answers of a snapshot no error can have changed."""

    def __init__(self, snapshot: Snapshot) -> None:
        self._snapshot, self._model = snapshot, snapshot.document.model
        self._is_whole = snapshot.is_whole
        # The statements that have an error, or use what such a one declares.
        self._suspects = _with_dependants(_faulty_statements(snapshot), snapshot.statements)
        # The names whose values or tables are missing, or may change when the errors are mended.
        self._doubtful = {*snapshot.document.unfinished, *_without_tables(self._model)}
        # An error in an `expect` line, for one, is no fault of the model.
        self._has_faults = bool(self._doubtful) or not all(map(_is_remark, self._suspects))
        given_tables: set[str] = set()
        for statement in self._suspects:
            self._doubtful.update(_declared_by(statement))
            given_tables |= _given_tables_by(statement, self._model)
        given_tables |= _likely_meant(given_tables, self._model)
        states = given_tables - self._model.variables.keys()
        owners = [name for name, each in self._model.variables.items() if states and _has_state_among(each, states)]
        self._doubtful.update(given_tables, owners)

    def has_constant(self, name: str) -> bool:
        """Return whether the value of a constant is the one that was meant."""
        return self._is_whole and self._doubtful.isdisjoint(_prefixes(name))

    def has_table(self, name: str) -> bool:
        """Return whether a declared variable has all its tables, as they were meant."""
        if not self._is_whole or name not in self._model.declarations:
            return False
        if name in self._model.template_variables:
            return self._model.template_variables[name].template.name not in self._doubtful
        return self._doubtful.isdisjoint(_prefixes(name))

    def are_ancestors_sound(self, names: Iterable[str]) -> bool:
        """Return whether all is complete that the joint distribution of some single variables depends on."""
        model = self._model
        if not (self._is_whole and self._has_faults):
            return self._is_whole
        declared = {model.declared_name(name) for name in names}
        ancestors = nx.multi_source_dijkstra_path_length(model.graph.reverse(copy=False), declared) if declared else {}
        # The best policy depends on the whole model.
        return all(self.has_table(name) and model.declarations[name].role is not Role.DECISION for name in ancestors)

    def can_check(self, expectation: Expectation) -> bool:
        """Return whether an `expect` line will come out the same once the errors are mended."""
        place = expectation.span.origin
        if self._snapshot.statement_before(place.start, place.source) in self._suspects:
            return False
        queries = [expectation.query, *expectation.numbers]
        if self._has_faults and any(_is_about_all(part) for query in queries for part in single_queries(query)):
            return False
        return self.are_ancestors_sound(name for query in queries for name in variables_in(query))

    def queryable_model(self) -> Model:
        """Return a valid model in which each table that is in doubt is `?`. Raise `ModelError` if there is none."""
        model = self._model
        if not self._snapshot.diagnostics.errors:
            return model
        builder = ModelBuilder(model.name)
        builder.instances, builder.templates = dict(model.instances), dict(model.templates)
        kept = set()
        for name, variable in model.variables.items():
            if self._has_faults and (variable.role is Role.DECISION or not self.has_table(name)):
                builder.add([replace(variable, role=Role.CHANCE)], {name: Family((), UnknownCPD(()))})
            else:
                builder.declare(variable)
                kept.add(name)
        builder.add([], {name: family for name, family in model.families.items() if model.declared_name(name) in kept})
        return builder.build()


def _likely_meant(names: set[str], model: Model) -> set[str]:
    """Return the plates, and the states in rows, that some unknown names may misspell.

    The model has a table for those even without the misspelt statement, and so gives no sign that it is lacking.
    """
    by_rows = [model.declaration(name) for name, family in model.families.items() if family.heading]
    candidates = [*model.graph.graph["plates"], *(state for variable in by_rows for state in variable.states)]
    unknown = [name for name in names if name.isidentifier() and name not in model.declarations]
    return {near for name in unknown for near in get_close_matches(name, candidates)}


def _without_tables(model: Model) -> Iterator[str]:
    """Return the variables and plates that lack a table. The compiler names none that a broken statement mentions."""
    return (name for name, variable in model.variables.items() if not has_tables(variable, model.families))


def _faulty_statements(snapshot: Snapshot) -> set[syntax.Statement]:
    # The error for a missing table stands at the variable's name, but says nothing against the declaration.
    unfinished = set(snapshot.document.unfinished)
    without_table = {symbol.span for symbol in snapshot.symbols if symbol.name in unfinished}
    faulty: set[syntax.Statement] = {each for each in snapshot.statements if isinstance(each, Unread)}
    for place in (span.origin for span in snapshot.diagnostics.errors if span not in without_table):
        if statement := snapshot.statement_before(place.start, place.source):
            faulty.add(statement)
    # A line that begins with an operator may be meant to continue the one before it.
    for before, statement in pairwise(snapshot.statements):
        if isinstance(statement, syntax.Broken) and statement.names[0] in _OPERATORS:
            faulty.add(before)
    return faulty.union(_with_dropped_tables(snapshot)) if faulty else faulty


def _with_dropped_tables(snapshot: Snapshot) -> Iterator[syntax.Statement]:
    """Yield the statements with a table that the compiler left out in silence, since it rests on another fault."""
    model = snapshot.document.model
    read = {span for family in model.families.values() for span in (family.span, *family.places)}
    used = set(model.instances.values())
    for statement in snapshot.statements:
        lines = (
            statement.body if isinstance(statement, syntax.Component) and statement.name.text in used else [statement]
        )
        if any(isinstance(line, syntax.Table | syntax.RowStatement) and line.span not in read for line in lines):
            yield statement


def _with_dependants(faulty: set[syntax.Statement], statements: Iterable[syntax.Statement]) -> set[syntax.Statement]:
    """Return the faulty statements, with all that use a name which one of them declares, directly or not."""
    if not any(_declared_by(statement) for statement in faulty):
        return faulty
    uses: nx.DiGraph[syntax.Statement | str] = nx.DiGraph()
    uses.add_nodes_from(faulty)
    for statement in statements:
        uses.add_edges_from((name, statement) for name in _mentioned_by(statement))
        uses.add_edges_from((statement, name) for name in _declared_by(statement))
    return {node for node in nx.multi_source_dijkstra_path_length(uses, faulty) if not isinstance(node, str)}


def _declared_by(statement: syntax.Statement) -> list[str]:
    match statement:
        case syntax.Broken(names=[word, *others]) if word in STATEMENT_WORDS and word not in _REMARKS:
            return list(takewhile(lambda token: token not in ("=", "{", "(", "knowing"), others))
        case syntax.Component() | syntax.Hmm():
            return [statement.name.text]
        case _:
            return [name.text for name in defined_names(statement)]


def _given_tables_by(statement: syntax.Statement, model: Model) -> set[str]:
    """Return the variables to which a statement may give a table without declaring them, or one of their states."""
    match statement:
        case syntax.Table():
            return {child.name.text for child in statement.children}
        case syntax.RowStatement():
            return {syntax.test_of(statement.child)[0].reference.name.text}
        case syntax.Graph():
            return {name.text for name in statement.names}
        case syntax.Broken(names=[word, *others]) if word not in STATEMENT_WORDS:
            return {*takewhile(lambda token: token != ")", others), *_plates_in(statement, model)}
        case syntax.Use() | syntax.Component() | syntax.Broken() if not _is_remark(statement):
            return _plates_in(statement, model)
        case _:
            return set()


def _plates_in(statement: syntax.Statement, model: Model) -> set[str]:
    """Return the plates that a statement mentions, since it may hold the table of a member."""
    mentioned, plates = _mentioned_by(statement), model.graph.graph["plates"]
    return {name for name in plates if name in mentioned or _has_state_among(model.declarations[name], mentioned)}


def _has_state_among(variable: Variable, names: set[str]) -> bool:
    """Return whether one of some names may stand alone for a state of a variable."""
    return variable.true_position is None and not variable.domain.numbers and not names.isdisjoint(variable.states)


def _mentioned_by(statement: syntax.Statement) -> set[str]:
    """Return the names in a statement, with the instances to which they belong."""
    if isinstance(statement, Unread):
        names = names_among(tokens_in(statement.span), statement.span.source)
    else:
        names = [node for node in syntax.walk(statement) if isinstance(node, syntax.Name)]
    return {prefix for text in {name.text for name in names} for prefix in _prefixes(text)}


def _prefixes(name: str) -> list[str]:
    """Return `A`, `A.B` and `A.B.C` for `A.B.C`."""
    parts = name.split(".", 100)
    return [".".join(parts[:length]) for length in range(1, len(parts) + 1)]


def _is_remark(statement: syntax.Statement) -> bool:
    """Return whether no answer depends on a statement."""
    if isinstance(statement, syntax.Broken):
        return statement.names[0] in _REMARKS
    return isinstance(statement, tuple(_REMARKS.values()))


def _is_about_all(query: object) -> bool:
    """Return whether a query depends on variables that it does not name."""
    return isinstance(query, MaximumExpectedUtility) or (isinstance(query, MapQuery) and query.kind == "mpe")
