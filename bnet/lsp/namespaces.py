"""Where each name of a snapshot is defined, and which names each statement can see."""

from collections import ChainMap
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal, NamedTuple, TypeVar

from bnet.diagnostics import Diagnostics, Span
from bnet.language import syntax
from bnet.language.context import Context
from bnet.language.declarations import Declarations
from bnet.language.families import Families
from bnet.language.lone_states import StateOwners
from bnet.language.nodes import unquoted
from bnet.language.scopes import Expansion, Scope, defined_names
from bnet.language.templates import LINES_OF_A_STEP
from bnet.lsp.snapshot import Snapshot
from bnet.model.state_diagrams import STATE, SYMBOL
from bnet.model.templates import MAX_EARLY_STEPS
from bnet.variables import Index, Variable

Kind = Literal["variable", "constant", "index", "instance", "component", "parameter", "template", "state", "label"]
_Block = TypeVar("_Block", syntax.Component, syntax.Hmm)
# No text can hold this name, so it can stand for an instance or an argument that is not there.
_NOBODY = "\0"
_KINDS: dict[type, Kind] = {syntax.Const: "constant", syntax.IndexSet: "index", syntax.Use: "instance"}


class Definition(NamedTuple):
    """A name at the place that introduces it. All instances of a component share the definitions in it."""

    kind: Kind
    name: str
    span: Span
    # Why it cannot be renamed, if that is so.
    fixed_because: str = ""


def definition_of(kind: Kind, name: syntax.Name, fixed_because: str = "") -> Definition:
    """Return the definition that stands at a name."""
    return Definition(kind, name.text, name.span.origin, fixed_because)


@dataclass
class Namespace:
    """The names outside all templates, or those inside one. Each has the prefix of its instance."""

    declarations: Declarations
    template: str = ""
    definitions: dict[str, Definition] = field(default_factory=dict)
    # The states of each variable, and the labels of each index set, that are listed by name.
    lists: dict[str, Mapping[str, syntax.Name]] = field(default_factory=dict)
    diagram_states: dict[str, Definition] = field(default_factory=dict)


class Site(NamedTuple):
    """What a statement sees: in a component, that is from one of its instances."""

    context: Context
    namespace: Namespace


class _Ignored(Diagnostics):
    """The compiler has reported these errors already."""

    def error(self, span: Span, message: str) -> None:
        pass


class Namespaces:
    """Unlike the compiler, this also reads the components that are broken or that nothing uses."""

    def __init__(self, snapshot: Snapshot) -> None:
        self.model, self._missing_rows = snapshot.document.model, snapshot.document.missing_rows
        self._components = _by_name(snapshot.statements, syntax.Component)
        self._blocks = _by_name(snapshot.statements, syntax.Hmm)
        self.components = {name: definition_of("component", each.name) for name, each in self._components.items()}
        self.templates = {name: definition_of("template", each.name) for name, each in self._blocks.items()}

        expansion = _expansion(snapshot.statements)
        # The scope of each instance, by its prefix, for each component.
        self._scopes: dict[str, dict[str, Scope]] = {"": {"": Scope()}}
        for _, scope in expansion.statements:
            self._scopes.setdefault(scope.component, {})[scope.prefix] = scope
        self.outer = _namespace(Declarations(expansion, _Ignored()))
        self._define_instances(snapshot.statements)
        self._inner: dict[str, Namespace] = {}

    def sites(self, statement: syntax.Statement | None) -> list[Site]:
        """Return what the lines of a component or a template see or, for any other statement, what that sees."""
        if isinstance(statement, syntax.Hmm):
            namespace = self._of_template(statement.name.text)
            return [Site(namespace.declarations.context(Scope()), namespace)]
        scopes = self._scopes.get(statement.name.text if isinstance(statement, syntax.Component) else "", {})
        return [Site(self.outer.declarations.context(scope), self.outer) for scope in scopes.values() or [Scope()]]

    def in_query(self, site: Site) -> Site:
        """Return what an `expect` line sees, which includes the variables of the templates."""
        if not self.model.template_variables or site.namespace is not self.outer:
            return site
        variables, owners = self._in_queries
        context = replace(
            site.context, variables=variables, template_variables=self.model.template_variables, state_owners=owners
        )
        return Site(context, site.namespace)

    def home(self, variable: Variable, site: Site) -> tuple[Namespace, str]:
        """Return the namespace that declares a variable which is seen at a site, and its name there."""
        if in_template := site.context.template_variables.get(variable.name):
            return self._of_template(in_template.template.name), in_template.local_name
        is_own = variable.name in site.namespace.declarations.variables
        return (site.namespace if is_own else self.outer), variable.name

    def name_in_model(self, variable: Variable, site: Site) -> str:
        """Return what a query calls a variable. Unless the model has it, that is a name which the model lacks."""
        namespace, name = self.home(variable, site)
        if not namespace.template:
            return name
        in_template = self.model.template_variables.get(name)
        is_unambiguous = in_template is not None and in_template.template.name == namespace.template
        return name if is_unambiguous else f"{namespace.template}.{name}"

    def state(self, variable: Variable, text: str, site: Site) -> Definition | None:
        """Return the definition of a state, or None unless it is listed by name."""
        namespace, name = self.home(variable, site)
        if namespace.diagram_states:
            return namespace.diagram_states.get(text) if name == STATE else None
        is_boolean = variable.true_position is not None
        reason = "'true' and 'false' are what makes a variable Boolean" if is_boolean else ""
        return _listed("state", text, namespace.lists.get(name, {}), reason)

    def label(self, index: Index, text: str) -> Definition | None:
        """Return the definition of the label of a plate's member, or None unless it is listed by name."""
        for name, declared in self.outer.declarations.indices.items():
            if declared is index:
                return _listed("label", text, self.outer.lists[name])
        return None

    def parameter(self, name: str, site: Site) -> Definition | None:
        """Return the definition of a parameter of the component that a site lies in, if it has that one."""
        component = self._components.get(site.context.scope.component)
        return _listed("parameter", name, _by_text(component.parameters)) if component else None

    def missing_statements(self, block: syntax.Statement | None) -> Iterator[tuple[Sequence[Span], Sequence[str]]]:
        """Yield the rows of each table that lacks some statements, and their headings, in a template or outside all."""
        families, missing = self.model.families, self._missing_rows
        if isinstance(block, syntax.Hmm):
            # The model has no template that is unfinished.
            read = Families(self._of_template(block.name.text).declarations, _Ignored())
            families, missing = read.families, read.missing_rows
        yield from ((families[name].places, headings) for name, headings in missing.items())

    @cached_property
    def _in_queries(self) -> tuple[Mapping[str, Variable], StateOwners]:
        over_time = {name: self.model.declarations[name] for name in self.model.template_variables}
        variables = ChainMap(self.outer.declarations.variables, over_time)
        return variables, StateOwners(variables)

    def _define_instances(self, statements: Sequence[syntax.Statement]) -> None:
        bodies = {"": statements, **{name: component.body for name, component in self._components.items()}}
        for component, body in bodies.items():
            names = [name for use in body if isinstance(use, syntax.Use) for name in use.instances]
            for prefix in self._scopes.get(component, {}):
                for name in names:
                    self.outer.definitions.setdefault(prefix + name.text, definition_of("instance", name))

    def _of_template(self, name: str) -> Namespace:
        if name not in self._inner:
            block = self._blocks[name]
            moves = [line for line in block.body if isinstance(line, syntax.Move)]
            lines = [line for line in block.body if isinstance(line, LINES_OF_A_STEP)]
            time = None if moves else Index(MAX_EARLY_STEPS)
            declarations = Declarations(Expansion(lines, _Ignored()), _Ignored(), self.outer.declarations, time)
            namespace = self._inner[name] = _namespace(declarations, name)
            if moves:
                _define_diagram(namespace, block, moves)
        return self._inner[name]


def _by_name(statements: Sequence[syntax.Statement], kind: type[_Block]) -> dict[str, _Block]:
    """Return the first component or template of each name."""
    return {each.name.text: each for each in reversed(statements) if isinstance(each, kind)}


def _expansion(statements: Sequence[syntax.Statement]) -> Expansion:
    """Return the declaring statements, with at least one instance of each component, and one statement in each."""
    kept = list(_declaring(statements))
    expansion = Expansion(kept, _Ignored())
    used = set(expansion.instances.values())
    for name, component in expansion.components.items():
        if name not in used:
            nobody = syntax.Reference(component.span, syntax.Name(component.span, _NOBODY))
            instance = syntax.Name(component.span, _NOBODY + str(len(kept)))
            kept.append(syntax.Use(component.span, [instance], component.name, [nobody] * len(component.parameters)))
    return expansion if used.issuperset(expansion.components) else Expansion(kept, _Ignored())


def _declaring(statements: Sequence[syntax.Statement]) -> Iterator[syntax.Statement]:
    for statement in statements:
        if isinstance(statement, syntax.Component):
            # An expansion tells the scope of an instance only with a statement of it.
            yield replace(statement, body=[*_declaring(statement.body), syntax.Broken(statement.span, [])])
        elif defined_names(statement) or isinstance(statement, syntax.Graph):
            yield statement


def _namespace(declarations: Declarations, template: str = "") -> Namespace:
    namespace = Namespace(declarations, template)
    for statement, scope in declarations.expansion.statements:
        listed = {}
        if isinstance(statement, syntax.IndexSet):
            listed = _by_text(statement.labels)
        elif isinstance(statement, syntax.Var) and isinstance(statement.states, list):
            listed = _by_text(statement.states)
        for name in defined_names(statement):
            definition = definition_of(_KINDS.get(type(statement), "variable"), name)
            if (written := unquoted(name.span.text)) != name.text and definition.kind == "constant":
                # An argument that is a number has become a constant of its instance.
                definition = Definition("parameter", written, definition.span)
            namespace.definitions.setdefault(scope.prefix + name.text, definition)
            namespace.lists.setdefault(scope.prefix + name.text, listed)
    return namespace


def _define_diagram(namespace: Namespace, block: syntax.Hmm, moves: Sequence[syntax.Move]) -> None:
    for name in (STATE, SYMBOL):
        declared = namespace.definitions.get(name)
        span = declared.span if declared else block.name.span.origin
        namespace.definitions[name] = Definition("variable", name, span, f"every diagram has the variable {name}")
    reason = "the state of a diagram may also be a symbol, and a part of the names of other diagrams' states"
    for source in (source for move in moves for source in move.sources):
        namespace.diagram_states.setdefault(source.text, definition_of("state", source, reason))


def _by_text(written: Sequence[syntax.Node]) -> dict[str, syntax.Name]:
    """Return the first name with each text."""
    return {each.text: each for each in reversed(written) if isinstance(each, syntax.Name)}


def _listed(kind: Kind, text: str, names: Mapping[str, syntax.Name], fixed_because: str = "") -> Definition | None:
    return definition_of(kind, names[text], fixed_because) if text in names else None
