"""Components, expanded into one flat list of statements that each have a scope."""

from collections.abc import Container, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from bnet.diagnostics import AlreadyReported, Diagnostics, SourceError
from bnet.errors import did_you_mean
from bnet.language import syntax
from bnet.language.graphs import implied_declaration

# How deep imports, components and templates can each be nested.
MAX_DEPTH = 50
MAX_EXPANDED_CHARACTERS = 20_000_000
_OUTERMOST = syntax.Network | syntax.Import | syntax.Component | syntax.Hmm | syntax.Graph


@dataclass(frozen=True)
class Scope:
    """What names mean in one instance of a component. Any other name is the file's own."""

    # The name of the instance and a dot, which go before each of the `local` names.
    prefix: str = ""
    local: frozenset[str] = frozenset()
    arguments: Mapping[str, syntax.Reference] = field(default_factory=dict)
    component: str = ""

    def resolve(self, reference: syntax.Reference) -> syntax.Reference:
        """Return the reference with the name that it has in the whole model."""
        text = reference.name.text
        head, dot, tail = text.partition(".")
        if text in self.local or head in self.local:
            return replace(reference, name=replace(reference.name, text=self.prefix + text))
        if text in self.arguments:
            argument = self.arguments[text]
            name = argument.name
        elif head in self.arguments:
            # The argument is an instance, and the reference names something inside it.
            argument = self.arguments[head]
            name = replace(argument.name, text=argument.name.text + dot + tail)
        else:
            return reference
        if not argument.subscript:
            return replace(reference, name=name)
        if reference.subscript:
            raise SourceError(reference.span, f"'{text}' stands for {argument.span.text}, which is not a plate")
        return replace(argument, name=name)


class _Size(NamedTuple):
    """How many characters a component expands to, and how deep the components in it are nested."""

    characters: int
    depth: int


class Expansion:
    """`statements` has each statement outside a component, and each inside one once for every instance."""

    def __init__(self, statements: Sequence[syntax.Statement], diagnostics: Diagnostics) -> None:
        self._diagnostics = diagnostics
        self.components: dict[str, syntax.Component] = {}
        # The component of each instance.
        self.instances: dict[str, str] = {}
        # The names of the instances, at the places where they are defined.
        self.instance_names: dict[str, syntax.Name] = {}
        # Names that a faulty statement might have defined.
        self.doubtful = {name for each in statements if isinstance(each, syntax.Broken) for name in each.names}
        self._sizes: dict[str, _Size] = {}
        self._characters = 0
        for statement in statements:
            if isinstance(statement, syntax.Component):
                self._define(statement)
        self.statements: Sequence[tuple[syntax.Statement, Scope]] = list(
            self._with_graph_variables(list(self._expand(statements, Scope())))
        )

    def _define(self, component: syntax.Component) -> None:
        name = component.name
        if name.text in self.components:
            self._diagnostics.error(name.span, f"the component '{name.text}' is defined twice")
        else:
            self.components[name.text] = component

    def _expand(self, statements: Sequence[syntax.Statement], scope: Scope) -> Iterator[tuple[syntax.Statement, Scope]]:
        for statement in statements:
            if scope.prefix and isinstance(statement, _OUTERMOST):
                self._diagnostics.error(statement.span, "this statement belongs outside any component")
            elif isinstance(statement, syntax.Use):
                # The instances stay doubtful unless all goes well.
                names = {scope.prefix + instance.text for instance in statement.instances} - self.doubtful
                self.doubtful |= names
                with self._diagnostics.gathering():
                    yield from self._instantiate(statement, scope)
                    self.doubtful -= names
            else:
                yield statement, scope

    def _with_graph_variables(
        self, statements: Sequence[tuple[syntax.Statement, Scope]]
    ) -> Iterator[tuple[syntax.Statement, Scope]]:
        """Yield the statements, and after each `graph` a `var` for the names that nothing else declares."""
        declared = {scope.prefix + name.text for statement, scope in statements for name in defined_names(statement)}
        broken = [statement for statement, _ in statements if isinstance(statement, syntax.Broken)]
        declared.update(name for statement in broken if statement.names[:1] != ["P"] for name in statement.names)
        instances = self.doubtful | self.instances.keys()
        for statement, scope in statements:
            yield statement, scope
            if isinstance(statement, syntax.Graph):
                declared.update(name.text for name in statement.names if _lies_in(name.text, instances))
                yield implied_declaration(statement, declared), scope
                declared.update(name.text for name in statement.names)

    def _instantiate(self, use: syntax.Use, outer: Scope) -> Iterator[tuple[syntax.Statement, Scope]]:
        """Yield the statements of each instance. An argument that is a number becomes a constant of the instance."""
        if not outer.prefix:
            self._spend(use)
        component = self.components[use.component.text]
        if len(use.arguments) != len(component.parameters):
            wanted = ", ".join(parameter.text for parameter in component.parameters)
            raise SourceError(use.span, f"this does not match {component.name.text}({wanted})")
        own_names = [name for statement in component.body for name in defined_names(statement)]
        _require_distinct(component.parameters, own_names)
        pairs = list(zip(component.parameters, use.arguments, strict=True))
        arguments = {name.text: outer.resolve(value) for name, value in pairs if isinstance(value, syntax.Reference)}
        numbers = [(name, value) for name, value in pairs if name.text not in arguments]
        local = frozenset(name.text for name in own_names) | {name.text for name, _ in numbers}
        for instance in use.instances:
            full_name = outer.prefix + instance.text
            if full_name in self.instances:
                raise SourceError(instance.span, f"the instance '{instance.text}' is defined twice")
            self.instances[full_name] = component.name.text
            for name, value in numbers:
                yield syntax.Const(value.span, replace(name, text=f"{instance.text}.{name.text}"), value), outer
            self.instance_names[full_name] = instance
            yield from self._expand(component.body, Scope(f"{full_name}.", local, arguments, component.name.text))

    def _spend(self, use: syntax.Use) -> None:
        """Count what an outermost `use` expands to, or refuse it before any of that is made."""
        characters = self._size(use, ()).characters
        if self._characters + characters > MAX_EXPANDED_CHARACTERS:
            raise SourceError(use.span, f"the components expand to over {MAX_EXPANDED_CHARACTERS:,} characters")
        self._characters += characters

    def _size(self, use: syntax.Use, trail: tuple[str, ...]) -> _Size:
        """Return the size of all the instances of a `use`, which stands inside the components of the `trail`."""
        name = use.component.text
        if name in trail:
            circle = [*trail[trail.index(name) :], name]
            raise SourceError(use.span, "this component uses itself: " + " -> ".join(circle))
        if name not in self.components:
            if name in self.doubtful:
                raise AlreadyReported
            hint = did_you_mean(name, self.components)
            raise SourceError(use.component.span, f"there is no component '{name}'{hint}")
        if name not in self._sizes and len(trail) < MAX_DEPTH:
            component = self.components[name]
            inner = [self._size(each, (*trail, name)) for each in component.body if isinstance(each, syntax.Use)]
            characters = len(component.span.text) + sum(size.characters for size in inner)
            self._sizes[name] = _Size(characters, 1 + max((size.depth for size in inner), default=0))
        size = self._sizes.get(name, _Size(0, 1))
        if len(trail) + size.depth > MAX_DEPTH:
            raise SourceError(use.span, f"components are nested more than {MAX_DEPTH} deep")
        return _Size(size.characters * len(use.instances), size.depth)


def defined_names(statement: syntax.Statement) -> list[syntax.Name]:
    """Return the variables, constants, index sets or instances that a statement defines."""
    match statement:
        case syntax.Var():
            return [name for name, _ in statement.declared]
        case syntax.Let() | syntax.Utility():
            return [statement.target.name]
        case syntax.Const() | syntax.IndexSet():
            return [statement.name]
        case syntax.Use():
            return statement.instances
        case _:
            return []


def _lies_in(name: str, instances: Container[str]) -> bool:
    """Return whether a name begins with that of an instance and a dot, so that only its component can declare it."""
    instance, dot, _ = name.partition(".")
    return bool(dot) and instance in instances


def _require_distinct(parameters: Sequence[syntax.Name], own_names: Sequence[syntax.Name]) -> None:
    taken = {name.text for name in own_names}
    for parameter in parameters:
        if parameter.text in taken:
            raise SourceError(parameter.span, f"'{parameter.text}' has two meanings in this component")
        taken.add(parameter.text)
