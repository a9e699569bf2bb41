"""Imports and components, expanded into one flat list of statements."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from bnet.diagnostics import AlreadyReported, Diagnostics, Source, SourceError, Span
from bnet.errors import ModelError, did_you_mean
from bnet.files import read_source
from bnet.language import syntax
from bnet.language.parser import parse_model

MAX_DEPTH = 50
MAX_EXPANDED_CHARACTERS = 20_000_000


@dataclass(frozen=True)
class Scope:
    """What names mean in one instance of a component. Any other name is the file's own."""

    prefix: str = ""
    local: frozenset[str] = frozenset()
    arguments: Mapping[str, syntax.Reference] = field(default_factory=dict)

    def resolve(self, reference: syntax.Reference) -> syntax.Reference:
        text = reference.name.text
        head = text.partition(".")[0]
        if text in self.local or head in self.local:
            return replace(reference, name=replace(reference.name, text=self.prefix + text))
        argument = self.arguments.get(text) or self.arguments.get(head)
        if argument is None:
            return reference
        name = replace(argument.name, text=argument.name.text + ("" if text in self.arguments else text[len(head) :]))
        if argument.subscript and reference.subscript:
            raise SourceError(reference.span, f"'{text}' stands for {argument.span.text}, which is not a plate")
        return replace(argument if argument.subscript else reference, name=name)


class Imports:
    """Reads a file and all that it imports, each file once."""

    def __init__(self, source: Source, diagnostics: Diagnostics) -> None:
        self.diagnostics = diagnostics
        self.is_complete = True
        self._seen: set[Path] = set()
        self._trail: list[Path] = []
        self.statements: list[syntax.Statement] = []
        # The text of all the files as one, with each in the place of its first import.
        self.pieces = self._include(source)

    def _include(self, source: Source) -> list[Span]:
        self._trail.append(Path(source.name).resolve())
        self._seen.add(self._trail[-1])
        pieces: list[Span] = []
        copied = 0
        for statement in parse_model(source, self.diagnostics):
            if isinstance(statement, syntax.Import) or (isinstance(statement, syntax.Network) and self._trail[1:]):
                pieces.append(Span(source, copied, statement.span.start))
                copied = statement.span.end
                if isinstance(statement, syntax.Import):
                    pieces += self._follow(statement.path, Path(source.name).parent)
            else:
                self.statements.append(statement)
        self._trail.pop()
        return [*pieces, Span(source, copied, len(source.text))]

    def _follow(self, name: syntax.Name, folder: Path) -> list[Span]:
        path = folder / name.text.replace("\\", "/")
        try:
            if path.suffix.lower() != ".bn":
                raise ModelError('only .bn files can be imported, as in: import "parts.bn"')
            if not path.is_file():
                raise ModelError(f"there is no file {path}")
            if path.resolve() in self._trail:
                trail = [*self._trail[self._trail.index(path.resolve()) :], path]
                raise ModelError("this file imports itself: " + " -> ".join(each.name for each in trail))
            if len(self._trail) >= MAX_DEPTH:
                raise ModelError(f"imports are nested more than {MAX_DEPTH} deep")
            source = None if path.resolve() in self._seen else read_source(path)
        except (ModelError, OSError) as error:
            self.diagnostics.error(name.span, str(error))
            self.is_complete = False
            return []
        return [*self._include(source), Span(Source("", "\n"), 0, 1)] if source else []


class Expansion:
    """Each statement outside a component, and each inside one once for every instance."""

    def __init__(self, statements: Sequence[syntax.Statement], diagnostics: Diagnostics) -> None:
        self.diagnostics = diagnostics
        self.components: dict[str, syntax.Component] = {}
        self.instances: dict[str, str] = {}
        # Names that a faulty statement might have defined.
        self.doubtful = {name for each in statements if isinstance(each, syntax.Broken) for name in each.names}
        self._sizes: dict[str, tuple[int, int]] = {}
        self._characters = 0
        for component in (each for each in statements if isinstance(each, syntax.Component)):
            if self.components.setdefault(component.name.text, component) is not component:
                diagnostics.error(component.name.span, f"the component '{component.name.text}' is defined twice")
        self.statements = list(self._expand(statements, Scope()))

    def _expand(self, statements: Sequence[syntax.Statement], scope: Scope) -> Iterator[tuple[syntax.Statement, Scope]]:
        for statement in statements:
            if scope.prefix and isinstance(statement, syntax.Network | syntax.Import | syntax.Component | syntax.Hmm):
                self.diagnostics.error(statement.span, "this statement belongs outside any component")
            elif isinstance(statement, syntax.Use):
                names = {scope.prefix + instance.text for instance in statement.instances} - self.doubtful
                self.doubtful |= names
                with self.diagnostics.gathering():
                    yield from self._instantiate(statement, scope)
                    self.doubtful -= names
            else:
                yield statement, scope

    def _instantiate(self, use: syntax.Use, outer: Scope) -> Iterator[tuple[syntax.Statement, Scope]]:
        if not outer.prefix:
            characters = self._size(use, ())[0]
            if self._characters + characters > MAX_EXPANDED_CHARACTERS:
                raise SourceError(use.span, f"the components expand to over {MAX_EXPANDED_CHARACTERS:,} characters")
            self._characters += characters
        component = self.components[use.component.text]
        if len(use.arguments) != len(component.parameters):
            wanted = ", ".join(parameter.text for parameter in component.parameters)
            raise SourceError(use.span, f"this does not match {component.name.text}({wanted})")
        own = [name for statement in component.body for name in defined_names(statement)]
        _require_distinct(component.parameters, own)
        pairs = list(zip(component.parameters, use.arguments, strict=True))
        arguments = {name.text: outer.resolve(value) for name, value in pairs if isinstance(value, syntax.Reference)}
        numbers = [(name, value) for name, value in pairs if name.text not in arguments]
        local = frozenset(name.text for name in own) | {name.text for name, _ in numbers}
        for instance in use.instances:
            if outer.prefix + instance.text in self.instances:
                raise SourceError(instance.span, f"the instance '{instance.text}' is defined twice")
            self.instances[outer.prefix + instance.text] = component.name.text
            for name, value in numbers:
                yield (syntax.Const(value.span, replace(name, text=f"{instance.text}.{name.text}"), value), outer)
            yield from self._expand(component.body, Scope(f"{outer.prefix}{instance.text}.", local, arguments))

    def _size(self, use: syntax.Use, trail: tuple[str, ...]) -> tuple[int, int]:
        """The characters and the depth that a `use` expands to, found without expanding it."""
        name = use.component.text
        if name in trail:
            raise SourceError(
                use.span, "this component uses itself: " + " -> ".join([*trail[trail.index(name) :], name])
            )
        if name not in self.components:
            if name in self.doubtful:
                raise AlreadyReported
            raise SourceError(
                use.component.span, f"there is no component '{name}'{did_you_mean(name, self.components)}"
            )
        if name not in self._sizes and len(trail) < MAX_DEPTH:
            component = self.components[name]
            inner = [self._size(each, (*trail, name)) for each in component.body if isinstance(each, syntax.Use)]
            characters = len(component.span.text) + sum(characters for characters, _ in inner)
            self._sizes[name] = characters, 1 + max((depth for _, depth in inner), default=0)
        characters, depth = self._sizes.get(name, (0, 1))
        if len(trail) + depth > MAX_DEPTH:
            raise SourceError(use.span, f"components are nested more than {MAX_DEPTH} deep")
        return characters * len(use.instances), depth


def defined_names(statement: syntax.Statement) -> list[syntax.Name]:
    match statement:
        case syntax.Var():
            return [name for name, _ in statement.declared]
        case syntax.Let():
            return [statement.target.name]
        case syntax.Const() | syntax.IndexSet():
            return [statement.name]
        case syntax.Use():
            return statement.instances
        case _:
            return []


def _require_distinct(parameters: Sequence[syntax.Name], own: Sequence[syntax.Name]) -> None:
    taken = {name.text for name in own}
    for parameter in parameters:
        if parameter.text in taken:
            raise SourceError(parameter.span, f"'{parameter.text}' has two meanings in this component")
        taken.add(parameter.text)
