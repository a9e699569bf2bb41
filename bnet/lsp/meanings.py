"""What each name in an expression stands for.

The compiler decides that as it reads, and keeps no record. So the choices between a variable, a constant and a state
are made here once more, as `language/formulas.py` makes them.
"""

from collections.abc import Sequence
from contextlib import suppress
from itertools import repeat, zip_longest
from typing import NamedTuple

from bnet.diagnostics import AlreadyReported, SourceError, Span
from bnet.language import syntax
from bnet.language.context import running_over
from bnet.language.literals import find_state
from bnet.lsp.namespaces import Definition, Namespace, Namespaces, Site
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
        return site.context.find(site.context.variable_meant_by(reference))
    return None


def under_heading(target: syntax.Reference, site: Site) -> Site:
    """Return the site of the rest of a statement that defines `target`, where a letter may run over a plate."""
    with suppress(SourceError, AlreadyReported):
        target = site.context.variable_meant_by(target)
        return site._replace(context=running_over(target, site.context))
    return site


def alone(name: syntax.Name) -> syntax.Reference:
    """Return a name as a reference with no subscript."""
    return syntax.Reference(name.span, name)


class ExpressionFinder:
    """Walks expressions at one site, and collects what it has `found`. `occurrences.py` extends it to statements."""

    def __init__(self, namespaces: Namespaces, site: Site) -> None:
        self._namespaces, self._site = namespaces, site
        self.found: list[Occurrence] = []
        # Each pair of variables that is compared by the names of their states, as in `A == B`.
        self.compared: list[tuple[Variable, Variable, Site]] = []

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
            self._value(alone(reference.subscript))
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
                self.compared.append((variable, other_variable, self._site))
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
                self.found.append(whole(pattern, None))

    def _state(self, variable: Variable, name: syntax.Name) -> None:
        definition = self._namespaces.state(variable, name.text, self._site)
        if definition or find_state(variable, name.text) is None:
            self.found.append(whole(name, definition, self._namespaces.name_in_model(variable, self._site)))

    def _label(self, index: Index, name: syntax.Name) -> None:
        definition = self._namespaces.label(index, name.text)
        if definition or index.position(name.text) is None:
            self.found.append(whole(name, definition))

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
            self.found.append(whole(label, None))
        return None

    def _other_name(self, reference: syntax.Reference) -> None:
        """Take in the name of anything but a variable that is declared without a fault."""
        name, namespace = self._full_name(reference), self._site.namespace
        if number_named(name) is not None and name not in namespace.definitions:
            return
        is_own = name in namespace.definitions and name not in self._site.context.constants
        self._path(reference, namespace if is_own else self._namespaces.outer, name, name)
        if reference.subscript and not self._site.context.is_running(reference.subscript):
            self.found.append(whole(reference.subscript, None))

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


def whole(name: syntax.Name, definition: Definition | None, subject: str = "") -> Occurrence:
    """Return the occurrence that is all of a name."""
    return Occurrence(name, 0, len(name.text), definition, subject)
