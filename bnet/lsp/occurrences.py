"""Finding the names in the statements and comments of a snapshot, each with its definition."""

import re
from collections.abc import Callable, Iterator, Sequence

from bnet.diagnostics import Source, SourceError, Span
from bnet.language import syntax
from bnet.language.about import names_in_records
from bnet.language.nodes import unquoted
from bnet.language.tokens import is_word, span_of
from bnet.lsp.meanings import (
    Column,
    ExpressionFinder,
    Occurrence,
    alone,
    columns_of,
    under_heading,
    variable_named,
    whole,
)
from bnet.lsp.namespaces import Namespaces, Site
from bnet.lsp.recovery import Unread, names_among, tokens_in
from bnet.lsp.snapshot import Snapshot
from bnet.model.queries import MapQuery
from bnet.variables import Variable

_LINE_WITH_A_ROW = re.compile(r"^.*->.*", re.MULTILINE)
# For the name under the cursor, only so many instances of its component are looked at.
_MOST_INSTANCES = 100


class Occurrences:
    """Finds the names in a snapshot. One in a component is found once for each instance, where it may differ."""

    def __init__(self, snapshot: Snapshot) -> None:
        self.snapshot = snapshot
        self.namespaces = Namespaces(snapshot)
        # The pairs of variables that the statements walked so far compare by the names of their states.
        self.compared: list[tuple[Variable, Variable, Site]] = []

    def at(self, offset: int) -> list[Occurrence]:
        """Return the meanings of the name that an offset in the document lies in, or else just after."""
        statement = self.snapshot.statement_before(offset)
        found: list[Occurrence] = []
        if statement and offset <= statement.span.origin.end:
            sites = self.namespaces.sites(statement)[:_MOST_INSTANCES]
            found += self._statement(statement, sites, lambda rows: rows.origin.start <= offset <= rows.origin.end)
        found += self._comments(self.snapshot.source)
        inside = [each for each in found if each.span.start <= offset < each.span.end]
        return inside or [each for each in found if each.span.end == offset]

    def of(self, *texts: str) -> list[Occurrence]:
        """Return every occurrence of some names in all the files."""
        # A name with an escape is not in the text as it is.
        parts = ["\\" if '"' in text or "\\" in text else text for text in texts]
        found: list[Occurrence] = []
        for source, statements in self.snapshot.statements_by_file.items():
            for statement in statements:
                sites = self.namespaces.sites(statement)
                found += self._statement(statement, sites, lambda rows: any(part in rows.text for part in parts))
            found += self._comments(source)
        return [each for each in found if each.text in texts]

    def _statement(
        self, statement: syntax.Statement, sites: Sequence[Site], is_wanted: Callable[[Span], bool]
    ) -> Iterator[Occurrence]:
        for site in sites:
            finder = _Finder(self, site, is_wanted)
            finder.statement(statement)
            self.compared += finder.compared
            is_unread = isinstance(statement, Unread)
            yield from (each._replace(is_guess=True) if is_unread else each for each in finder.found)

    def _comments(self, source: Source) -> list[Occurrence]:
        finder = _Finder(self, self.namespaces.in_query(self.namespaces.sites(None)[0]), bool)
        for span in names_in_records(source):
            # It is a name, and perhaps a label in brackets. A comment takes no word for a keyword.
            words = [token for token in tokens_in(span) if is_word(token)]
            names = [syntax.Label(span_of(source, word), str(unquoted(word))) for word in words]
            if names:
                finder.variable(syntax.Reference(span, names[0], names[1] if len(names) > 1 else None))
        return finder.found


class _Finder(ExpressionFinder):
    """Walks statements. In a table that is one token, which may be vast, it reads only a line that `is_wanted`."""

    def __init__(self, occurrences: Occurrences, site: Site, is_wanted: Callable[[Span], bool]) -> None:
        super().__init__(occurrences.namespaces, site)
        self._document, self._is_wanted = occurrences.snapshot.document, is_wanted

    def statement(self, statement: syntax.Node) -> None:
        site = self._site
        try:
            self._statement(statement)
        except SourceError:
            # A parameter has a subscript that its argument forbids.
            self.found += [whole(node, None) for node in syntax.walk(statement) if isinstance(node, syntax.Name)]
        self._site = site

    def _statement(self, statement: syntax.Node) -> None:
        match statement:
            case syntax.Component():
                self.found.append(whole(statement.name, self._namespaces.components[statement.name.text]))
                for name in statement.parameters:
                    self.found.append(whole(name, self._namespaces.parameter(name.text, self._site)))
                self._lines(statement.body)
            case syntax.Hmm():
                self.found.append(whole(statement.name, self._namespaces.templates[statement.name.text]))
                self._lines(statement.body)
            case syntax.Use():
                self._use(statement)
            case syntax.Var():
                self._var(statement)
            case syntax.Const():
                self._other_name(alone(statement.name))
                self._expression(statement.value)
            case syntax.IndexSet():
                self._other_name(alone(statement.name))
                index = self._site.namespace.declarations.indices.get(self._full_name(alone(statement.name)))
                self._patterns([index] * len(statement.labels), statement.labels)
            case syntax.Let():
                self._table([statement.target], [], statement.value)
            case syntax.Utility():
                self._table([statement.target], statement.parents, statement.body)
            case syntax.Table():
                self._table(statement.children, statement.parents, statement.body)
            case syntax.RowStatement():
                self._row_statement(statement)
            case syntax.Graph():
                self._variables(statement.names)
            case syntax.About():
                self._variables([statement.subject] if statement.subject else [])
                self._expressions([value for _, value in statement.facts if isinstance(value, syntax.Node)])
            case syntax.Expect():
                self._expect(statement)
            case syntax.Move() | syntax.Emission():
                self._line_of_diagram(statement)
            case syntax.Broken():
                self._broken(statement)

    def _lines(self, lines: Sequence[syntax.Node]) -> None:
        for line in lines:
            self.statement(line)

    def _variables(self, names: Sequence[syntax.Name]) -> None:
        for name in names:
            self.variable(alone(name))

    def _use(self, use: syntax.Use) -> None:
        namespace = self._site.namespace
        blocks = self._namespaces.templates if namespace.template else self._namespaces.components
        self.found.append(whole(use.component, blocks.get(use.component.text)))
        for name in use.instances:
            if namespace.template:
                self.found.append(whole(name, namespace.diagram_states.get(name.text)))
            else:
                self._other_name(alone(name))
        for argument in use.arguments:
            self._argument(argument)

    def _argument(self, argument: syntax.Expression) -> None:
        """Take in an argument or the size of a plate, which may name an instance or an index set, but no state."""
        if isinstance(argument, syntax.Reference) and self._site.context.find(argument) is None:
            self._other_name(argument)
        else:
            self._expression(argument)

    def _var(self, var: syntax.Var) -> None:
        for name, size in var.declared:
            self.variable(alone(name))
            if size:
                self._argument(size)
        if isinstance(var.states, list):
            for name, _ in var.declared:
                self._patterns([self._site.context.find(alone(name))] * len(var.states), var.states)
        elif var.states:
            self._expression(var.states)
        if isinstance(var, syntax.Decision):
            for reference in var.known:
                self.variable(reference)

    def _table(
        self,
        children: Sequence[syntax.Reference],
        parents: Sequence[syntax.Reference],
        body: syntax.Node | list[syntax.Row],
    ) -> None:
        self._site = under_heading(children[0], self._site)
        for reference in (*children, *parents):
            self.variable(reference)
        child = variable_named(children[0], self._site)
        columns = columns_of(children if len(children) > 1 else parents, self._site)
        if isinstance(body, list):
            for row in body:
                self._patterns(columns, row.patterns)
                self._expression(row.entry, child)
        elif isinstance(body, syntax.NumericRows):
            self._numeric_rows(body.span, columns)
        else:
            self._expression(body, child)

    def _numeric_rows(self, body: Span, columns: Sequence[Column]) -> None:
        if not self._is_wanted(body):
            return
        for match in _LINE_WITH_A_ROW.finditer(body.text):
            line = Span(body.source, body.start + match.start(), body.start + match.end())
            if self._is_wanted(line):
                for patterns in _patterns_in(line):
                    self._patterns(columns, patterns)

    def _row_statement(self, row: syntax.RowStatement) -> None:
        child, _ = syntax.test_of(row.child)
        self._site = under_heading(child.reference, self._site)
        self._expressions([row.child, *row.parents])
        self._expression(row.body, variable_named(child.reference, self._site))

    def _expect(self, expect: syntax.Expect) -> None:
        self._site = self._namespaces.in_query(self._site)
        self._expression(expect.query)
        if expect.expected is None:
            return
        if not (isinstance(expect.query, syntax.Call) and expect.query.function in ("map", "mpe", "ml")):
            self._expression(expect.expected)
            return
        cells = expect.expected.cells if isinstance(expect.expected, syntax.Listed) else [expect.expected]
        names = [cell.name if isinstance(cell, syntax.Reference) else cell for cell in cells]
        for columns in list(self._likeliest_targets(expect)) or [[]]:
            self._patterns(columns, names)

    def _likeliest_targets(self, expect: syntax.Expect) -> Iterator[list[Column]]:
        """Yield the variable of each state that a line expects, if the compiler has read the line."""
        for expectation in self._document.expectations:
            if expectation.span == expect.span and isinstance(expectation.query, MapQuery):
                names = map(self._document.model.declared_name, expectation.query.targets)
                yield [self._site.context.variables.get(name) for name in names]

    def _line_of_diagram(self, line: syntax.Move | syntax.Emission) -> None:
        if isinstance(line, syntax.Emission):
            states = line.states
        elif isinstance(line.targets, syntax.Name):
            states = [*line.sources, line.targets]
        else:
            states = [*line.sources, *(name for name, _ in line.targets.cells)]
        defined = self._site.namespace.diagram_states
        self.found += [whole(name, defined[name.text]) for name in states if name.text in defined]
        references = syntax.references_in(line)
        if isinstance(line, syntax.Emission):
            # An emission that is one name is a symbol.
            entry = line.entry.distribution if isinstance(line.entry, syntax.Weighed) else line.entry
            references = [reference for reference in references if reference is not entry]
        self._expressions(references)

    def _broken(self, broken: syntax.Broken) -> None:
        if broken.names[0] == "expect":
            self._site = self._namespaces.in_query(self._site)
        for name in names_among(tokens_in(broken.span), broken.span.source):
            if name.text in self._namespaces.components and not self._site.context.find(alone(name)):
                self.found.append(whole(name, self._namespaces.components[name.text]))
            else:
                self.variable(alone(name))


def _patterns_in(line: Span) -> Iterator[list[syntax.Name]]:
    """Yield the states before each arrow in one line of `NumericRows`."""
    names: list[syntax.Name] = []
    for token in tokens_in(line):
        if token == "->":
            yield names
        if is_word(token):
            names.append(syntax.Name(span_of(line.source, token), str(unquoted(token))))
        elif token != ",":
            names = []
