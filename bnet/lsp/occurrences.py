"""What each name in a statement stands for.

The compiler decides that as it reads, and keeps no record. So the choices between a variable, a constant and a state
are made here once more, as `language/formulas.py` makes them.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from itertools import repeat, zip_longest
from typing import NamedTuple

from bnet.diagnostics import AlreadyReported, Source, SourceError, Span
from bnet.language import syntax
from bnet.language.about import names_in_records
from bnet.language.context import running_over
from bnet.language.literals import find_state
from bnet.language.nodes import unquoted
from bnet.language.numeric_rows import with_ordinary_body
from bnet.language.tokens import is_word, span_of
from bnet.lsp.namespaces import Definition, Namespace, Namespaces, Site
from bnet.lsp.recovery import Unread, names_among, tokens_in
from bnet.lsp.snapshot import Snapshot
from bnet.model.queries import MapQuery
from bnet.variables import Index, Variable, number_named

# What the patterns in one column of a table are: states, labels, or unknown because of a fault.
Column = Variable | Index | None
_MOST_COLUMNS = 1000


class Occurrence(NamedTuple):
    """The characters from `start` to `end` of a name's text. `Left.Fail` has one for each side of its dot."""

    within: syntax.Name
    start: int
    end: int
    # It is None if nothing defines the name, or if a fault hides what does.
    definition: Definition | None
    # What the model calls the constant or the variable, which for a state is the one that has it.
    subject: str = ""
    # The label in the brackets after a plate, unless that is the running index.
    member: str | None = None
    # Whether it lies in a statement with a syntax error.
    is_guess: bool = False

    @property
    def text(self) -> str:
        return self.within.text[self.start : self.end]

    @property
    def span(self) -> Span:
        """Its place in the file. Where the name has escapes, or this is all of it, that includes any quotes."""
        whole = self.within.span.origin
        shift = whole.text.find(self.within.text)
        if shift < 0 or self.text == self.within.text:
            return whole
        return Span(whole.source, whole.start + shift + self.start, whole.start + shift + self.end)


class Occurrences:
    """Finds the names in a snapshot. One in a component is found once for each instance, where it may differ."""

    def __init__(self, snapshot: Snapshot) -> None:
        self.snapshot = snapshot
        self.namespaces = Namespaces(snapshot)
        # Each pair of variables that a statement compares by the names of their states, as in `A == B`.
        self.compared: list[tuple[Variable, Variable, Site]] = []

    def at(self, offset: int) -> list[Occurrence]:
        """Return the meanings of the name that an offset in the document lies in, or else just after."""
        statement = self.snapshot.statement_before(offset)
        found: list[Occurrence] = []
        if statement and offset <= statement.span.origin.end:
            found += self._statement(statement, lambda body: body.origin.start <= offset)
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
                found += self._statement(statement, lambda body: any(part in body.text for part in parts))
            found += self._comments(source)
        return [each for each in found if each.text in texts]

    def _statement(self, statement: syntax.Statement, is_wanted: Callable[[Span], bool]) -> Iterator[Occurrence]:
        """Yield the occurrences in a statement. A body that is one token is parsed only if it `is_wanted`."""
        for site in self.namespaces.sites(statement):
            finder = _Finder(self, site, is_wanted)
            finder.statement(statement)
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


def columns_of(references: Sequence[syntax.Reference], site: Site) -> list[Column]:
    """Return the columns of a table with these parents. A continuous one has none, and a whole plate has many."""
    context = site.context
    columns: list[Column] = []
    for reference in references:
        variable = variable_named(reference, site)
        if context.running and context.is_index(reference):
            columns.append(context.running.plate.index)
        elif variable is None:
            columns.append(None)
        elif variable.is_discrete:
            is_whole_plate = variable.index and not context.scope.resolve(reference).subscript
            count = min(variable.index.size, _MOST_COLUMNS) if variable.index and is_whole_plate else 1
            columns += repeat(variable, count)
    return columns


def variable_named(reference: syntax.Reference, site: Site) -> Variable | None:
    """Return the variable that a reference names, or else the one variable that has it as a state."""
    with suppress(SourceError):
        return site.context.find(site.context.spelt_out(syntax.Test(reference.span, reference, [])).reference)
    return None


def under_heading(target: syntax.Reference, site: Site) -> Site:
    """Return the site of the rest of a statement that defines `target`, where a letter may run over a plate."""
    with suppress(SourceError, AlreadyReported):
        target = site.context.spelt_out(syntax.Test(target.span, target, [])).reference
        return site._replace(context=running_over(target, site.context))
    return site


def _alone(name: syntax.Name) -> syntax.Reference:
    return syntax.Reference(name.span, name)


class _Finder:
    """Walks statements at one site, and collects what it has `found`."""

    def __init__(self, occurrences: Occurrences, site: Site, is_wanted: Callable[[Span], bool]) -> None:
        self._occurrences, self._namespaces = occurrences, occurrences.namespaces
        self._site, self._is_wanted = site, is_wanted
        self.found: list[Occurrence] = []

    def statement(self, statement: syntax.Node) -> None:
        site = self._site
        try:
            self._statement(statement)
        except SourceError:
            # A parameter has a subscript that its argument forbids.
            self.found += [_whole(node, None) for node in syntax.walk(statement) if isinstance(node, syntax.Name)]
        self._site = site

    def variable(self, reference: syntax.Reference) -> None:
        """Take in a name that stands where a variable does."""
        context = self._site.context
        if context.is_index(reference):
            return
        variable = variable_named(reference, self._site)
        if variable is None:
            self._other_name(reference)
        elif context.may_be_a_state(reference):
            self._state(variable, reference.name)
            self._subscript(reference, variable)
        else:
            namespace, name = self._namespaces.home(variable, self._site)
            member = self._subscript(reference, variable)
            self._path(reference, namespace, name, self._namespaces.name_in_model(variable, self._site), member)

    # Statements.

    def _statement(self, statement: syntax.Node) -> None:
        match statement:
            case syntax.Component():
                self.found.append(_whole(statement.name, self._namespaces.components[statement.name.text]))
                for name in statement.parameters:
                    self.found.append(_whole(name, self._namespaces.parameter(name.text, self._site)))
                self._lines(statement.body)
            case syntax.Hmm():
                self.found.append(_whole(statement.name, self._namespaces.templates[statement.name.text]))
                self._lines(statement.body)
            case syntax.Use():
                self._use(statement)
            case syntax.Var():
                self._var(statement)
            case syntax.Const():
                self._other_name(_alone(statement.name))
                self._expression(statement.value)
            case syntax.IndexSet():
                self._other_name(_alone(statement.name))
                index = self._site.namespace.declarations.indices.get(self._full_name(_alone(statement.name)))
                self._patterns([index] * len(statement.labels), statement.labels)
            case syntax.Let():
                self._table([statement.target], [], statement.value)
            case syntax.Utility():
                self._table([statement.target], statement.parents, statement.body)
            case syntax.Table():
                is_wanted = isinstance(statement.body, syntax.NumericRows) and self._is_wanted(statement.body.span)
                table = with_ordinary_body(statement) if is_wanted else statement
                self._table(table.children, table.parents, table.body)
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
            self.variable(_alone(name))

    def _use(self, use: syntax.Use) -> None:
        namespace = self._site.namespace
        blocks = self._namespaces.templates if namespace.template else self._namespaces.components
        self.found.append(_whole(use.component, blocks.get(use.component.text)))
        for name in use.instances:
            if namespace.template:
                self.found.append(_whole(name, namespace.diagram_states.get(name.text)))
            else:
                self._other_name(_alone(name))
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
            self.variable(_alone(name))
            if size:
                self._argument(size)
        if isinstance(var.states, list):
            for name, _ in var.declared:
                self._patterns([self._site.context.find(_alone(name))] * len(var.states), var.states)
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
        if not isinstance(body, list):
            self._expression(body, child)
            return
        columns = columns_of(children if len(children) > 1 else parents, self._site)
        for row in body:
            self._patterns(columns, row.patterns)
            self._expression(row.entry, child)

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
        document = self._occurrences.snapshot.document
        for expectation in document.expectations:
            if expectation.span == expect.span and isinstance(expectation.query, MapQuery):
                names = map(document.model.declared_name, expectation.query.targets)
                yield [self._site.context.variables.get(name) for name in names]

    def _line_of_diagram(self, line: syntax.Move | syntax.Emission) -> None:
        if isinstance(line, syntax.Emission):
            states = line.states
        elif isinstance(line.targets, syntax.Name):
            states = [*line.sources, line.targets]
        else:
            states = [*line.sources, *(name for name, _ in line.targets.cells)]
        defined = self._site.namespace.diagram_states
        self.found += [_whole(name, defined[name.text]) for name in states if name.text in defined]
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
            if name.text in self._namespaces.components and not self._site.context.find(_alone(name)):
                self.found.append(_whole(name, self._namespaces.components[name.text]))
            else:
                self.variable(_alone(name))

    # Expressions.

    def _expressions(self, nodes: Sequence[syntax.Node], child: Variable | None = None) -> None:
        for node in nodes:
            self._expression(node, child)

    def _expression(self, node: syntax.Node, child: Variable | None = None) -> None:
        """Take in an event, a number, or a distribution of the `child`."""
        match node:
            case syntax.Reference():
                self._value(node)
            case syntax.Test():
                self._test(node)
            case syntax.Comparison():
                self._comparison(node.left, node.right)
            case syntax.Series():
                self.variable(node.reference)
                self._values_of(node.reference, node.observations)
            case syntax.Likelihood():
                self.variable(node.reference)
                self._expression(node.weights, self._site.context.find(node.reference))
            case syntax.Each():
                self.variable(node.reference)
            case syntax.Named():
                self._patterns([child] * len(node.cells), [name for name, _ in node.cells])
                self._expressions([cell for _, cell in node.cells])
            case _:
                self._expressions(syntax.parts_of(node), child)

    def _value(self, reference: syntax.Reference) -> None:
        """Take in a name that stands where a number does. A constant comes before a template's variable there."""
        context = self._site.context
        if context.constant(reference) is not None and not context.is_index(reference):
            self._other_name(reference)
        elif reference.name.text == "E" and reference.subscript and not self._is_member(reference):
            self._value(_alone(reference.subscript))
        elif reference.span.text not in ("true", "false") or context.find(reference):
            self.variable(reference)

    def _is_member(self, reference: syntax.Reference) -> bool:
        """Return whether `E[X]` is the member of a plate, and no expectation."""
        assert reference.subscript
        context, plate = self._site.context, self._site.context.find(reference)
        if plate is None or plate.index is None:
            return False
        return context.is_running(reference.subscript) or plate.index.position(reference.subscript.text) is not None

    def _test(self, test: syntax.Test) -> None:
        context, reference = self._site.context, test.reference
        if context.running and context.is_index(reference) and context.running.plate.index:
            index = context.running.plate.index
            if index.names:
                self._patterns([index] * len(test.states), test.states)
                return
        variable = context.find(reference)
        match test.states:
            case [syntax.Name() as name] if variable is None or find_state(variable, name.text) is None:
                self._comparison(reference, syntax.expression_spelt_by(name))
            case _:
                self.variable(reference)
                self._values_of(reference, test.states)

    def _values_of(self, reference: syntax.Reference, values: Sequence[syntax.Node]) -> None:
        """Take in the states of a variable or, if it is continuous, its readings."""
        variable = self._site.context.find(reference)
        if variable is None or variable.is_discrete:
            self._patterns([variable] * len(values), values)
        else:
            self._expressions([syntax.expression_spelt_by(each) for each in values if isinstance(each, syntax.Name)])

    def _comparison(self, left: syntax.Expression, right: syntax.Expression) -> None:
        """Take in two sides. Beside a variable whose states are no numbers, the name of one of them is that state."""
        for subject, other in (left, right), (right, left):
            variable, name = self._with_named_states(subject), syntax.name_spelt_by(other)
            if variable and name and name.text in variable.positions:
                self._expression(subject)
                self._state(variable, name)
                return
            other_variable = self._with_named_states(other)
            if variable and other_variable and variable.true_position is None and other_variable.true_position is None:
                self._occurrences.compared.append((variable, other_variable, self._site))
                break
        self._expressions([left, right])

    def _with_named_states(self, node: syntax.Expression) -> Variable | None:
        context = self._site.context
        if not isinstance(node, syntax.Reference) or context.constant(node) is not None:
            return None
        variable = context.find(node)
        return variable if variable and variable.is_discrete and not variable.domain.numbers else None

    # Names.

    def _patterns(self, columns: Sequence[Column], patterns: Sequence[syntax.Node]) -> None:
        for column, pattern in zip_longest(columns[: len(patterns)], patterns):
            if not isinstance(pattern, syntax.Name):
                self._expression(pattern)
            elif isinstance(column, Variable):
                self._state(column, pattern)
            elif isinstance(column, Index):
                self._label(column, pattern)
            else:
                self.found.append(_whole(pattern, None))

    def _state(self, variable: Variable, name: syntax.Name) -> None:
        definition = self._namespaces.state(variable, name.text, self._site)
        if definition or find_state(variable, name.text) is None:
            self.found.append(_whole(name, definition, self._namespaces.name_in_model(variable, self._site)))

    def _label(self, index: Index, name: syntax.Name) -> None:
        definition = self._namespaces.label(index, name.text)
        if definition or index.position(name.text) is None:
            self.found.append(_whole(name, definition))

    def _subscript(self, reference: syntax.Reference, plate: Variable) -> str | None:
        """Take in what stands in the brackets after a plate, and return it if it is a label."""
        label = reference.subscript
        if label is None or self._site.context.is_running(label):
            return None
        if plate.index and plate.index.position(label.text) is not None:
            self._label(plate.index, label)
            return label.text
        # A decision has no target whose subscript would say which letter runs.
        if len(label.text) > 1:
            self.found.append(_whole(label, None))
        return None

    def _other_name(self, reference: syntax.Reference) -> None:
        """Take in the name of anything but a variable that is declared without a fault."""
        name, namespace = self._full_name(reference), self._site.namespace
        if number_named(name) is not None and name not in namespace.definitions:
            return
        is_own = name in namespace.definitions and name not in self._site.context.constants
        self._path(reference, namespace if is_own else self._namespaces.outer, name, name)
        if reference.subscript and not self._site.context.is_running(reference.subscript):
            self.found.append(_whole(reference.subscript, None))

    def _full_name(self, reference: syntax.Reference) -> str:
        return self._site.context.scope.resolve(reference).name.text

    def _path(
        self, reference: syntax.Reference, namespace: Namespace, name: str, subject: str, member: str | None = None
    ) -> None:
        """Take in the parts of a reference, from the last to the first. `name` is what its namespace calls it."""
        written, end = reference.name, len(reference.name.text)
        while end > 0:
            text = written.text[:end]
            if parameter := self._namespaces.parameter(text, self._site):
                definition: Definition | None = parameter
            elif name:
                definition = namespace.definitions.get(name)
            else:
                definition = self._namespaces.templates.get(namespace.template)
            is_written = definition is not None and text.endswith(definition.name)
            part = definition.name if definition and is_written else text.rpartition(".")[2]
            self.found.append(Occurrence(written, end - len(part), end, definition, subject, member))
            end -= len(part) + 1
            name, subject, member = name[: -len(part) - 1], "", None


def _whole(name: syntax.Name, definition: Definition | None, subject: str = "") -> Occurrence:
    return Occurrence(name, 0, len(name.text), definition, subject)
