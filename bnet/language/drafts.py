"""A model that is typed a statement at a time, at a cost that does not grow with the statements before it.

New statements are compiled alone, with declarations of the names that they mention, and the result is merged into the
model. Where that cannot show that the whole model is sound, the whole text is compiled.
"""

import re
from collections.abc import Iterator, Mapping, Sequence, Set

import networkx as nx

from bnet.cpds.base import RowCPD
from bnet.diagnostics import Diagnostics, Source, Span
from bnet.expressions.arithmetic import is_inexact
from bnet.language import syntax
from bnet.language.about import about_lines, has_record, with_records
from bnet.language.compiler import analyse, compile_source
from bnet.language.context import Context
from bnet.language.declarations import MAX_VARIABLES
from bnet.language.document import Document
from bnet.language.edge_comments import has_edge_comment
from bnet.language.editing import ModelText, Piece, typed_pieces
from bnet.language.expectations import Expectation
from bnet.language.lone_states import StateOwners
from bnet.language.nodes import unquoted
from bnet.language.printer import declaration_text
from bnet.language.replacing import is_for_one_child, replaced_tables, with_rows_put_into_tables
from bnet.language.scopes import defined_names
from bnet.language.tokens import significant_tokens
from bnet.model.builder import ModelBuilder
from bnet.model.dag import Family, Model
from bnet.model.queries import MapQuery
from bnet.model.validation import MAX_TABLE_ENTRIES
from bnet.notation import fraction_text, quoted, spell
from bnet.variables import Categorical, Variable

# Entries are counted only roughly here, so a model that is this near their limit is left to the compiler.
_MOST_MERGED_ENTRIES = MAX_TABLE_ENTRIES // 4


class Draft:
    """A model to which statements can be added. Some of its variables may lack tables."""

    def __init__(self, document: Document | None) -> None:
        self._text = ModelText(document)
        # The warnings that the model had when it was read, and the places and messages of those given since.
        self._first_warnings = set(document.warnings if document else ())
        self._warned: set[tuple[str, int, str]] = set()
        self._document = document
        # It is None until the first statement is added.
        self._contents: _Contents | None = None
        # Whether the last statements are sure to have left every variable its name and its states.
        self.keeps_names = False

    def add(self, statements: str) -> list[str]:
        """Add statements, and return the warnings that they cause. If they raise `ModelError`, nothing changes."""
        new: Sequence[Piece] = typed_pieces(statements)
        # If this is interrupted, the contents may be half merged, so the next statement makes them anew.
        contents, self._contents = self._contents, None
        document, replaced = None, self._text.replaced_by(new)
        diagnostics = self._merge(contents, new, replaced) if contents else None
        is_merged = diagnostics is not None
        if diagnostics is None:
            if any(map(is_for_one_child, new)) and (contents or self._document):
                context = contents.context if contents else self.document.context
                new = with_rows_put_into_tables(self._text.pieces, new, context)
                replaced = self._replaced_with_rows(new, context)
            diagnostics, _, document = analyse(self._text.source(new, replaced), is_draft=True)
        if diagnostics.errors:
            self._contents = contents
            diagnostics.raise_errors()
        if document:
            contents = _Contents(document)
        assert contents
        self.keeps_names = is_merged and not contents.templates
        self._document = document
        if any(isinstance(piece.statement, syntax.Import) for piece in new):
            # The imported statements become part of the text, so that they can be replaced too.
            self._text = ModelText(document)
        else:
            self._text.add(new, replaced)
        self._contents = contents
        return self._new_warnings(diagnostics)

    @property
    def document(self) -> Document:
        """The model so far."""
        if self._document is None:
            source = self._text.source()
            if self._contents is None or self._contents.templates:
                # What a template learns is saved into its text, so it must be read from the very text that is saved.
                self._document = compile_source(source, is_draft=True)
            else:
                self._document = self._contents.document(source)
        return self._document

    @property
    def spans(self) -> Sequence[Span]:
        """The stretches of the whole text as it is now, which later statements leave as they are."""
        return self._text.spans

    @property
    def size(self) -> tuple[int, int]:
        """The number of single variables and the number of templates, once a statement has been added."""
        assert self._contents
        return self._contents.variable_count, len(self._contents.templates)

    @property
    def unfinished(self) -> Sequence[str]:
        """The variables that have no table yet, once a statement has been added."""
        assert self._contents
        return list(self._contents.unfinished)

    @property
    def missing_rows(self) -> Mapping[str, Sequence[str]]:
        """The headings of the statements that each table of rows still lacks, once a statement has been added."""
        assert self._contents
        return self._contents.missing_rows

    def _replaced_with_rows(self, new: Sequence[Piece], context: Context) -> list[Piece]:
        """Return the statements that must go, where only the variables' states can tell which rows are the same."""
        others = self._text.replaced_by([piece for piece in new if not is_for_one_child(piece)])
        joint = [old for old in self._text.replaced_by(new) if not is_for_one_child(old)]
        tables = replaced_tables(self._text.pieces, new, context)
        return list({old.span: old for old in (*others, *joint, *tables)}.values())

    def _merge(self, contents: "_Contents", new: Sequence[Piece], replaced: Sequence[Piece]) -> Diagnostics | None:
        """Compile new statements alone, and merge them unless they have errors.

        Return None if only the whole text can tell whether they are sound, or what is wrong with them.
        """
        if any(_is_about_the_whole(piece.statement) or has_record(piece.span.text) for piece in new):
            return None
        # The order of the decisions, and the values of a utility, depend on statements that these need not mention.
        if contents.is_influence_diagram or contents.has_implied_parts:
            return None
        # A table that is replaced, or that comes late, may lack an edge that a comment is about.
        if contents.has_edge_comments and (replaced or contents.unfinished):
            return None
        if not all(isinstance(old.statement, syntax.Var | syntax.Let | syntax.Table) for old in replaced):
            return None
        redeclared = {name.text for old in replaced if old.statement for name in defined_names(old.statement)}
        spans = [piece.span for piece in new]
        definitions, mentioned = self._mentioned(spans)
        known = contents.names_under(mentioned) - redeclared
        if contents.has_approximations(known):
            return None
        declarations = Source("", contents.declarations_text(known)).whole
        source = Source.joined("model", [*spans, *definitions, declarations])
        diagnostics, _, part = analyse(source, is_draft=True)
        if diagnostics.errors:
            return diagnostics if all(_is_plainly_wrong(span, new) for span in diagnostics.errors) else None
        if _has_implied_parts(part):
            return None
        is_merged = contents.merge(part, known, redeclared, {_start(old.span) for old in replaced})
        return diagnostics if is_merged else None

    def _mentioned(self, spans: Sequence[Span]) -> tuple[list[Span], set[str]]:
        """Return the index sets, components and templates that some text may need, and every word of them all."""
        definitions: list[Span] = []
        words: set[str] = set()
        unread = [span.text for span in spans]
        while unread:
            for word in {unquoted(token) for token in significant_tokens(unread.pop())} - words:
                words.add(word)
                for kind in "name", "component", "hmm":
                    piece = self._text.defining((kind, word))
                    if piece and isinstance(piece.statement, syntax.IndexSet | syntax.Component | syntax.Hmm):
                        definitions += [piece.span, Source("", "\n").whole]
                        unread.append(piece.span.text)
        return definitions, words

    def _new_warnings(self, diagnostics: Diagnostics) -> list[str]:
        texts = []
        for warning in diagnostics:
            key = (*_start(warning.span), warning.message)
            if key not in self._warned and warning.text not in self._first_warnings:
                texts.append(warning.text)
            self._warned.add(key)
        return texts


class _Contents:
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
        self.has_implied_parts = _has_implied_parts(document)
        self.missing_rows = document.missing_rows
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

        `known` has the names that were declared only for them to use, and `replaced` has the `_start` of each old
        statement that goes.
        """
        model = part.model
        if model.is_influence_diagram:
            return False
        declared = {name: variable for name, variable in model.variables.items() if name not in known}
        if any(declared.get(name) != self._variables[name] for name in redeclared):
            return False
        old_families = {name: self._families[name] for name in (*model.families, *redeclared) if name in self._families}
        gone = {name for name, family in old_families.items() if family.span and _start(family.span) in replaced}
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
            self.variable_count -= _member_count(self._variables.pop(name))
            self.unfinished.pop(name, None)
        self._take(part, declared)
        self.unfinished.update(dict.fromkeys(declared))
        for name, variable in model.variables.items():
            if name in self.unfinished and self._has_tables(variable):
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
        self.variable_count += sum(map(_member_count, declared.values()))
        for name in (*declared, *document.constants):
            for boundary in re.finditer(r"[.\[]|\Z", name):
                self._by_prefix.setdefault(name[: boundary.start()], set()).add(name)

    def _is_near_a_limit(self, model: Model, declared: Mapping[str, Variable]) -> bool:
        variable_count = self.variable_count + sum(map(_member_count, declared.values()))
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

    def _has_tables(self, variable: Variable) -> bool:
        """Return whether a variable has a table or, for a plate, whether every member has."""
        family = self._families.get(variable.name)
        if variable.index is None:
            return family is not None
        # The table of a whole plate cannot serve the members before its longest lag.
        needing_their_own = family.longest_lag if family else variable.index.size
        return all(variable.member(position) in self._families for position in range(needing_their_own))


def _is_about_the_whole(statement: syntax.Statement | None) -> bool:
    if isinstance(statement, syntax.About):
        return statement.subject is None
    return isinstance(statement, syntax.Network | syntax.Import | syntax.Graph | syntax.RowStatement)


def _has_implied_parts(document: Document) -> bool:
    """Return whether a text has a `graph`, a row or a state on its own, whose meaning any statement may change."""
    has_rows = any(family.heading for family in document.model.families.values())
    return has_rows or document.has_graph or bool(document.lone_states)


def _is_plainly_wrong(error: Span, new: Sequence[Piece]) -> bool:
    """Return whether an error lies in new statements, and would be the same with all the others around them.

    One at a name is not, since its message suggests the nearest of all names, and an `expect` line can be about more
    than it names.
    """
    if error.origin.source is not new[0].span.source:
        return False
    is_at_a_name = [token.type for token in significant_tokens(error.text)] in (["NAME"], ["STRING"])
    return not is_at_a_name and not any(isinstance(piece.statement, syntax.Expect) for piece in new)


def _is_mpe(expectation: Expectation) -> bool:
    return isinstance(expectation.query, MapQuery) and expectation.query.kind == "mpe"


def _start(span: Span) -> tuple[str, int]:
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


def _member_count(variable: Variable) -> int:
    return variable.index.size if variable.index else 1


def _entry_count(model: Model) -> int:
    """Return roughly how many entries a model's tables have."""
    count = 0
    for name, family in model.families.items():
        rows = len(family.distribution.row_of) if isinstance(family.distribution, RowCPD) else len(family.parents)
        count += rows * max(1, len(model.declaration(name).states))
    return count
