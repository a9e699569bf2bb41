"""The constants, index sets and variables of a model, declared in any order."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from fractions import Fraction
from graphlib import CycleError, TopologicalSorter
from typing import TypeVar

from bnet.diagnostics import AlreadyReported, Diagnostics, SourceError, Span
from bnet.errors import did_you_mean
from bnet.language import syntax
from bnet.language.context import Context
from bnet.language.scopes import Expansion, Scope, defined_names
from bnet.variables import BOOLEAN, Index, Variable

MAX_VARIABLES = 1_000_000
MAX_DIMENSIONS = 10_000

_Statement = TypeVar("_Statement", bound=syntax.Statement)


class Declarations:
    """In a template, the constants of the `outer` declarations are known, and every variable has the index `time`."""

    def __init__(
        self,
        expansion: Expansion,
        diagnostics: Diagnostics,
        outer: "Declarations | None" = None,
        time: Index | None = None,
    ) -> None:
        self.expansion, self.diagnostics, self._time = expansion, diagnostics, time
        self.doubtful: set[str] = expansion.doubtful | (outer.doubtful if outer else set())
        self.constants: dict[str, Fraction] = dict(outer.constants) if outer else {}
        self.indices: dict[str, Index] = {}
        self.variables: dict[str, Variable] = {}
        self.spans: dict[str, Span] = {}
        self._members = 0
        self._refuse_repeats()
        self._define_constants()
        for statement, scope in self.each(syntax.IndexSet):
            labels = self._distinct(statement.labels, "label")
            self.indices[scope.prefix + statement.name.text] = Index(len(labels), labels)
        self._declare_variables()
        self._declare_gates()
        self.variables = {name: self.variables[name] for name in self.spans if name in self.variables}

    def each(self, kind: type[_Statement]) -> Iterator[tuple[_Statement, Scope]]:
        return ((statement, scope) for statement, scope in self.expansion.statements if isinstance(statement, kind))

    def context(self, scope: Scope) -> Context:
        return Context(self.variables, self.constants, self.doubtful, scope)

    def _refuse_repeats(self) -> None:
        for statement, scope in self.expansion.statements:
            for name in defined_names(statement):
                if earlier := self.spans.get(scope.prefix + name.text):
                    self.diagnostics.error(name.span, f"'{name.text}' is already declared, at {earlier.place}")
                    self.doubtful.add(scope.prefix + name.text)
                self.spans.setdefault(scope.prefix + name.text, name.span)

    def _define_constants(self) -> None:
        definitions = {scope.prefix + const.name.text: (const, scope) for const, scope in self.each(syntax.Const)}
        needs: dict[str, list[str]] = {}
        for name, (const, scope) in definitions.items():
            with self.diagnostics.gathering():
                needs[name] = [scope.resolve(reference).name.text for reference in references(const.value)]
        try:
            order = [name for name in TopologicalSorter(needs).static_order() if name in needs]
        except CycleError as error:
            path = error.args[1]
            self.diagnostics.error(self.spans[path[0]], "this constant depends on itself: " + " -> ".join(path[:30]))
            order = []
        for name in order:
            const, scope = definitions[name]
            with self.diagnostics.gathering():
                self.constants[name] = self.context(scope).number(const.value)
            if name not in self.constants:
                self.doubtful.add(name)
        self.doubtful |= definitions.keys() - self.constants.keys()

    def _declare_variables(self) -> None:
        for var, scope in self.each(syntax.Var):
            for name, size in var.declared:
                with self.diagnostics.gathering():
                    self._declare(name, scope, self._kind(var, scope), self._index(size, scope) if size else self._time)
                if scope.prefix + name.text not in self.variables:
                    self.doubtful.add(scope.prefix + name.text)

    def _kind(self, var: syntax.Var, scope: Scope) -> Variable:
        """A variable without a name, which has what the statement says after the names."""
        match var.states:
            case syntax.Real(dimensions=size):
                count = self.context(scope).number(size) if size else Fraction(0)
                if size and not (count.denominator == 1 and 1 <= count <= MAX_DIMENSIONS):
                    raise SourceError(size.span, f"the length of a vector is a whole number, up to {MAX_DIMENSIONS:,}")
                return Variable("", (), dimensions=count.numerator)
            case syntax.Bins():
                edges = [*map(self.context(scope).real, var.states.edges)]
                if edges != sorted(set(edges)):
                    raise SourceError(var.states.span, "each edge must be above the one before it")
                return Variable.binned("", edges)
            case _:
                return Variable("", self._distinct(var.states, "state") if var.states else BOOLEAN)

    def _declare_gates(self) -> None:
        """A `let` over a plate has the members of the plates in its event, which may be others like it."""
        lets = {scope.prefix + let.target.name.text: (let, scope) for let, scope in self.each(syntax.Let)}
        for name in lets:
            with self.diagnostics.gathering():
                let, scope = lets[name]
                self._declare(let.target.name, scope, Variable("", BOOLEAN), self._index_of_gate(name, lets))
            if name not in self.variables:
                self.doubtful.add(name)

    def _index_of_gate(self, name: str, lets: dict[str, tuple[syntax.Let, Scope]]) -> Index | None:
        target = lets[name][0].target
        if target.subscript is None:
            return None
        reached = [name]
        for gate in reached:
            let, scope = lets[gate]
            for reference in references(let.event):
                if (
                    reference.subscript
                    and let.target.subscript
                    and reference.subscript.text == let.target.subscript.text
                ):
                    plate = scope.resolve(reference).name.text
                    if plate not in lets or plate in self.variables:
                        return self.context(scope).declared(reference).index
                    reached += [] if plate in reached or len(reached) > 100 else [plate]
        raise SourceError(target.span, f"the event must mention a plate by the same index, '{target.subscript.text}'")

    def _declare(self, name: syntax.Name, scope: Scope, kind: Variable, index: Index | None) -> None:
        plate = name.text.partition("[")[0]
        if "[" in name.text and (index or (name.text.endswith("]") and scope.prefix + plate in self.spans)):
            raise SourceError(name.span, f"the name '{name.text}' would be taken for the member of a plate")
        if self._members + (index.size if index else 1) > MAX_VARIABLES:
            raise SourceError(
                name.span, f"a model can have {MAX_VARIABLES:,} variables, with the members of its plates"
            )
        self._members += index.size if index else 1
        self.variables.setdefault(scope.prefix + name.text, replace(kind, name=scope.prefix + name.text, index=index))

    def _index(self, size: syntax.Expression, scope: Scope) -> Index:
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
        first: dict[str, syntax.Name] = {}
        for name in names:
            if first.setdefault(name.text, name) is not name:
                self.diagnostics.error(name.span, f"the {kind} '{name.text}' is listed twice")
        return tuple(first)


def references(node: syntax.Expression | syntax.Condition) -> Iterator[syntax.Reference]:
    match node:
        case syntax.Reference():
            yield node
        case syntax.Test() | syntax.Series() | syntax.Likelihood():
            yield node.reference
        case syntax.Negated():
            yield from references(node.operand)
        case syntax.Conjunction() | syntax.Disjunction():
            for operand in node.operands:
                yield from references(operand)
        case syntax.Operations():
            for term in (node.first, *(term for _, term in node.rest)):
                yield from references(term)
