"""The constants, index sets and variables of a model, declared in any order."""

from collections import ChainMap
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from fractions import Fraction
from typing import Literal, NamedTuple, TypeVar

import networkx as nx

from bnet.diagnostics import AlreadyReported, Diagnostics, SourceError, Span
from bnet.errors import did_you_mean
from bnet.language import syntax
from bnet.language.context import Context, running_over
from bnet.language.definitions import Definition, read_definition
from bnet.language.formulas import is_surely_an_event
from bnet.language.literals import names_in
from bnet.language.lone_states import StateOwners
from bnet.language.row_tables import with_rows_gathered
from bnet.language.scopes import Expansion, Scope, defined_names
from bnet.model.validation import SizeBudget, first_cycle
from bnet.variables import BOOLEAN_DOMAIN, Domain, Index, Real, Role, Variable, binned_domain, discrete_domain

MAX_VARIABLES = 1_000_000
MAX_DIMENSIONS = 10_000
_MOST_GATES_SEARCHED = 100
_ENTRIES_PER_STATE_OF_A_RANGE = 20

_Statement = TypeVar("_Statement", bound=syntax.Statement)


class Symbol(NamedTuple):
    """A name that a model defines, with the prefix of its instance or template, and the place of its definition."""

    name: str
    kind: Literal["variable", "constant", "index", "instance", "component", "template"]
    span: Span


class Declarations:
    """In a template, the constants of the `outer` declarations are known, and every variable has the index `time`.

    With a `time`, the outer variables can be named too, unless the template declares the same names.
    """

    def __init__(
        self,
        expansion: Expansion,
        diagnostics: Diagnostics,
        outer: "Declarations | None" = None,
        time: Index | None = None,
    ) -> None:
        self.expansion, self._diagnostics, self._time = expansion, diagnostics, time
        self.doubtful: set[str] = set(expansion.doubtful)
        self.constants: dict[str, Fraction] = {}
        if outer:
            self.doubtful |= outer.doubtful
            self.constants |= outer.constants
        self.outside = outer.variables if outer and time else {}
        self.indices: dict[str, Index] = {}
        self.variables: dict[str, Variable] = {}
        # Where each name is first declared, in the order of the text.
        self.spans: dict[str, Span] = {}
        # The `let` statements that had to be read in order to know their states.
        self.definitions: dict[str, Definition] = {}
        self._single_variables = 0
        self._budget = SizeBudget()
        self.state_owners = StateOwners({})
        self._in_templates = {
            name.text: block.name.text
            for block, _ in self.each(syntax.Hmm)
            for line in block.body
            if isinstance(line, syntax.Var | syntax.Let)
            for name in defined_names(line)
        }

        self._locate_names()
        self.outside = {name: variable for name, variable in self.outside.items() if name not in self.spans}
        self._define_constants()
        self._define_indices()
        self._declare_variables()
        self.state_owners = StateOwners(self._all_variables(), outer.state_owners.uses if outer else None)
        lets = self._declare_lets()
        self._declare_utilities()
        self._find_states({name: each for name, each in lets.items() if not is_surely_an_event(each[0].value)})
        self.variables = {name: self.variables[name] for name in self.spans if name in self.variables}
        expansion.statements, faulty = with_rows_gathered(expansion.statements, self.context, diagnostics)
        self.doubtful |= faulty

    def each(self, kind: type[_Statement]) -> Iterator[tuple[_Statement, Scope]]:
        """Yield the statements of one kind, with their scopes."""
        return ((statement, scope) for statement, scope in self.expansion.statements if isinstance(statement, kind))

    def context(self, scope: Scope) -> Context:
        """Return the names that a statement in this scope can use."""
        return Context(
            self._all_variables(),
            self.constants,
            self.doubtful,
            scope,
            allows_utilities=False,
            out_of_reach=self._in_templates,
            state_owners=self.state_owners,
            warn=self._diagnostics.warn,
        )

    def symbols(self) -> Iterator[Symbol]:
        """Yield each name that was defined without a fault."""
        for name, span in self.spans.items():
            if name in self.variables:
                yield Symbol(name, "variable", span)
            elif name in self.constants:
                yield Symbol(name, "constant", span)
            elif name in self.indices:
                yield Symbol(name, "index", span)
        for name, component in self.expansion.components.items():
            yield Symbol(name, "component", component.name.span)
        for name, written in self.expansion.instance_names.items():
            yield Symbol(name, "instance", written.span)

    def _all_variables(self) -> Mapping[str, Variable]:
        return ChainMap(self.variables, self.outside) if self.outside else self.variables

    def _locate_names(self) -> None:
        for statement, scope in self.expansion.statements:
            for name in defined_names(statement):
                full_name = scope.prefix + name.text
                if earlier := self.spans.get(full_name):
                    self._diagnostics.error(name.span, f"'{name.text}' is already declared, at {earlier.place}")
                    self.doubtful.add(full_name)
                else:
                    self.spans[full_name] = name.span

    def _define_constants(self) -> None:
        """Evaluate each constant after those that it uses."""
        definitions = {scope.prefix + const.name.text: (const, scope) for const, scope in self.each(syntax.Const)}
        if not definitions:
            return
        uses: nx.DiGraph[str] = nx.DiGraph()
        readable = set()
        for name, (const, scope) in definitions.items():
            with self._diagnostics.gathering():
                used = [
                    scope.resolve(reference).name.text for reference in self.context(scope).references_in(const.value)
                ]
                uses.add_node(name)
                uses.add_edges_from((other, name) for other in used)
                readable.add(name)
        if cycle := first_cycle(uses, list(uses)):
            self._diagnostics.error(self.spans[cycle[0]], "this constant depends on itself: " + " -> ".join(cycle[:30]))
        else:
            for name in filter(readable.__contains__, nx.topological_sort(uses)):
                self._define_constant(name, *definitions[name])
        self.doubtful |= definitions.keys() - self.constants.keys()

    def _define_constant(self, name: str, const: syntax.Const, scope: Scope) -> None:
        with self._diagnostics.gathering():
            self.constants[name] = self.context(scope).number(const.value)
        if name not in self.constants:
            self.doubtful.add(name)

    def _define_indices(self) -> None:
        for statement, scope in self.each(syntax.IndexSet):
            name = scope.prefix + statement.name.text
            with self._diagnostics.gathering():
                labels = self._distinct(self._expanded(statement.labels, self.context(scope)), "label")
                self.indices[name] = Index(len(labels), labels)
            if name not in self.indices:
                self.doubtful.add(name)

    def _declare_variables(self) -> None:
        for var, scope in self.each(syntax.Var):
            domain = None
            role = Role.DECISION if isinstance(var, syntax.Decision) else Role.CHANCE
            for name, size in var.declared:
                with self._diagnostics.gathering():
                    domain = domain or self._domain(var, self.context(scope))
                    index = self._index(size, scope) if size else self._time
                    self._declare(name, scope, domain, index, role)
                if scope.prefix + name.text not in self.variables:
                    self.doubtful.add(scope.prefix + name.text)

    def _domain(self, var: syntax.Var, context: Context) -> Domain:
        match var.states:
            case None:
                return BOOLEAN_DOMAIN
            case syntax.Real(dimensions=written):
                if written is None:
                    return Real()
                length = context.number(written)
                if not (length.denominator == 1 and 1 <= length <= MAX_DIMENSIONS):
                    message = f"the length of a vector is a whole number, up to {MAX_DIMENSIONS:,}"
                    raise SourceError(written.span, message)
                return Real(length.numerator)
            case syntax.Bins():
                edges = [context.real(edge) for edge in var.states.edges]
                if edges != sorted(set(edges)):
                    raise SourceError(var.states.span, "each edge must be above the one before it")
                return binned_domain(edges)
            case _:
                return discrete_domain(self._distinct(self._expanded(var.states, context), "state"))

    def _expanded(self, written: Sequence[syntax.Name | syntax.Range], context: Context) -> list[syntax.Name]:
        """Return a list of states or labels, with the numbers of each range in its place."""
        names: list[syntax.Name] = []
        for each in written:
            new_names = names_in(each, context.number)
            if isinstance(each, syntax.Range):
                self._budget.spend(len(new_names) * _ENTRIES_PER_STATE_OF_A_RANGE, each.span)
            names += new_names
        return names

    def _declare_lets(self) -> dict[str, tuple[syntax.Let, Scope]]:
        """Declare each `let` as Boolean, and return those that have no fault so far."""
        lets = {scope.prefix + let.target.name.text: (let, scope) for let, scope in self.each(syntax.Let)}
        for name, (let, scope) in lets.items():
            with self._diagnostics.gathering():
                self._declare(let.target.name, scope, BOOLEAN_DOMAIN, self._index_of_let(name, lets))
            if name not in self.variables:
                self.doubtful.add(name)
        return {name: each for name, each in lets.items() if name in self.variables}

    def _declare_utilities(self) -> None:
        """Declare each utility as continuous, until its values are read."""
        for utility, scope in self.each(syntax.Utility):
            target, index = utility.target, None
            with self._diagnostics.gathering():
                if target.subscript:
                    plates = _references_by_the_running_index(utility)
                    if not plates:
                        raise _no_plate_by_the_same_index(target)
                    index = self.context(scope).declared(plates[0]).index
                self._declare(target.name, scope, Real(), index, Role.UTILITY)
            if scope.prefix + target.name.text not in self.variables:
                self.doubtful.add(scope.prefix + target.name.text)

    def _find_states(self, lets: dict[str, tuple[syntax.Let, Scope]]) -> None:
        """Read each `let` that may be a number after those that it uses. Until then, it is declared as Boolean."""
        uses: nx.DiGraph[str] = nx.DiGraph()
        uses.add_nodes_from(lets)
        for name, (let, scope) in lets.items():
            with self._diagnostics.gathering():
                references = self.context(scope).references_in(let.value)
                used = [scope.resolve(reference).name.text for reference in references]
                uses.add_edges_from((other, name) for other in used if other in lets)
        for group in _components_in_order(uses):
            names = sorted(group, key=lambda name: self.spans[name].start)
            for name in names:
                self._define_states(name, *lets[name], is_circular=len(names) > 1 or uses.has_edge(name, name))

    def _define_states(self, name: str, let: syntax.Let, scope: Scope, *, is_circular: bool) -> None:
        with self._diagnostics.gathering():
            definition = read_definition(let.value, running_over(let.target, self.context(scope)))
            if is_circular and definition.cpd.domain != BOOLEAN_DOMAIN:
                declared = "its states with 'var'" if definition.cpd.domain.states else "it with 'var' as 'real'"
                advice = f"declare {declared}, and write P({let.target.span.text} | ...) = exactly(...)"
                raise SourceError(let.target.span, f"a 'let' that is a number cannot depend on itself; {advice}")
            self.variables[name] = replace(self.variables[name], domain=definition.cpd.domain)
            self.definitions[name] = definition
        if name not in self.definitions:
            del self.variables[name]
            self.doubtful.add(name)

    def _index_of_let(self, name: str, lets: dict[str, tuple[syntax.Let, Scope]]) -> Index | None:
        """Return the index of `let A[i]`, which is that of a plate in its expression.

        That plate may be another such `let`, so this is a breadth-first search for one that is declared already.
        """
        target = lets[name][0].target
        if target.subscript is None:
            return None
        reached = [name]
        for gate in reached:
            let, scope = lets[gate]
            for reference in _references_by_the_running_index(let):
                plate = scope.resolve(reference).name.text
                if plate not in lets or plate in self.variables:
                    return self.context(scope).declared(reference).index
                if plate not in reached and len(reached) <= _MOST_GATES_SEARCHED:
                    reached.append(plate)
        raise _no_plate_by_the_same_index(target)

    def _declare(
        self, name: syntax.Name, scope: Scope, domain: Domain, index: Index | None, role: Role = Role.CHANCE
    ) -> None:
        plate, bracket, _ = name.text.partition("[")
        looks_like_member = name.text.endswith("]") and scope.prefix + plate in self.spans
        if bracket and (index or looks_like_member):
            raise SourceError(name.span, f"the name '{name.text}' would be taken for the member of a plate")
        count = index.size if index else 1
        if self._single_variables + count > MAX_VARIABLES:
            message = f"a model can have {MAX_VARIABLES:,} variables, with the members of its plates"
            raise SourceError(name.span, message)
        self._single_variables += count
        full_name = scope.prefix + name.text
        self.variables.setdefault(full_name, Variable(full_name, domain, index, role=role))

    def _index(self, size: syntax.Expression, scope: Scope) -> Index:
        """Return the index of a plate, from the name of an index set or from its size."""
        context = self.context(scope)
        if self._time:
            raise SourceError(size.span, "a template has no plates; for a vector of readings, write: var X real[3]")
        if isinstance(size, syntax.Reference) and (name := scope.resolve(size).name.text) not in self.constants:
            if name in self.indices:
                return self.indices[name]
            if context.is_doubtful(name):
                raise AlreadyReported
            hint = did_you_mean(name, [*self.indices, *self.constants])
            raise SourceError(size.span, f"there is no index set or constant '{name}'{hint}")
        count = context.number(size)
        if count.denominator != 1 or count < 1:
            raise SourceError(size.span, "the size of a plate is a whole number, 1 or more")
        return Index(count.numerator)

    def _distinct(self, names: Sequence[syntax.Name], kind: str) -> tuple[str, ...]:
        texts: dict[str, None] = {}
        for name in names:
            if name.text in texts:
                self._diagnostics.error(name.span, f"the {kind} '{name.text}' is listed twice")
            texts[name.text] = None
        return tuple(texts)


def _components_in_order(graph: "nx.DiGraph[str]") -> list[set[str]]:
    """Return the strongly connected components in a topological order."""
    with suppress(nx.NetworkXUnfeasible):
        return [{node} for node in nx.topological_sort(graph)]
    components = nx.condensation(graph)
    return [components.nodes[component]["members"] for component in nx.topological_sort(components)]


def _references_by_the_running_index(statement: syntax.Let | syntax.Utility) -> list[syntax.Reference]:
    """Return the references after the name that a statement defines, which have the same subscript as that name."""
    letter = statement.target.subscript
    if letter is None:
        return []
    _, *references = syntax.references_in(statement)
    return [each for each in references if each.subscript and each.subscript.text == letter.text]


def _no_plate_by_the_same_index(target: syntax.Reference) -> SourceError:
    assert target.subscript
    return SourceError(target.span, f"the expression must mention a plate by the same index, '{target.subscript.text}'")
