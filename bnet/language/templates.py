"""From `hmm` blocks to templates."""

from collections.abc import Mapping
from dataclasses import replace

from bnet.cpds.unknown import UnknownCPD
from bnet.diagnostics import AlreadyReported, Diagnostics, SourceError
from bnet.errors import did_you_mean
from bnet.language import syntax
from bnet.language.declarations import Declarations, Symbol
from bnet.language.diagrams import read_diagram
from bnet.language.families import Families
from bnet.language.scopes import MAX_DEPTH, Expansion, Scope
from bnet.model.builder import ModelBuilder
from bnet.model.dag import Family, Template
from bnet.model.state_diagrams import StateDiagram
from bnet.model.templates import MAX_EARLY_STEPS, diagram_template, looks_back
from bnet.variables import STEPS, Index, Role, Variable

# A time step is read as plates of this length, which bounds its lags and the steps with tables of their own.
_FIRST_STEPS = Index(MAX_EARLY_STEPS)
_LINES_OF_A_DIAGRAM = (syntax.Var, syntax.Move, syntax.Emission, syntax.Use)
LINES_OF_A_STEP = (syntax.Var, syntax.Table, syntax.RowStatement, syntax.Let)


class Templates:
    """Reads the templates, which may come in any order and use each other. They `are_sound` if none has a fault."""

    def __init__(self, outer: Declarations, diagnostics: Diagnostics) -> None:
        self._outer, self._diagnostics = outer, diagnostics
        self._blocks: dict[str, syntax.Hmm] = {}
        # Each template that has been read, or None if it has faults.
        self._finished: dict[str, Template | None] = {}
        # The templates that are being read, each of which uses the next.
        self._trail: list[str] = []
        self._depths: dict[str, int] = {}
        self.symbols: list[Symbol] = []
        for block, _ in outer.each(syntax.Hmm):
            name = block.name
            if name.text in self._blocks:
                diagnostics.error(name.span, f"the template '{name.text}' is defined twice")
            else:
                self._blocks[name.text] = block
                self.symbols.append(Symbol(name.text, "template", name.span))
        self.templates = {name: template for name in self._blocks if (template := self._template(name))}
        self.are_sound = len(self.templates) == len(self._blocks)

    def _template(self, name: str) -> Template | None:
        if name not in self._finished:
            self._trail.append(name)
            self._finished[name] = None
            earlier_errors = len(self._diagnostics.errors)
            with self._diagnostics.gathering():
                template = self._read_block(self._blocks[name])
                if len(self._diagnostics.errors) == earlier_errors:
                    self._finished[name] = template
            self._trail.pop()
        return self._finished[name]

    def _read_block(self, block: syntax.Hmm) -> Template:
        is_diagram = any(isinstance(line, syntax.Move) for line in block.body)
        allowed = _LINES_OF_A_DIAGRAM if is_diagram else LINES_OF_A_STEP
        for line in block.body:
            if isinstance(line, syntax.Decision | syntax.Utility):
                advice = "for a decision at each step, use plates of a fixed size outside any template"
                raise SourceError(line.span, f"a template has no end, so it has no decisions or utilities; {advice}")
            if not isinstance(line, allowed):
                message = "a template has var, P and let lines, or else is a diagram of ->, emits and use"
                raise SourceError(line.span, message)
        statements = [line for line in block.body if isinstance(line, LINES_OF_A_STEP)]
        expansion = Expansion(statements, self._diagnostics)
        declarations = Declarations(expansion, self._diagnostics, self._outer, None if is_diagram else _FIRST_STEPS)
        self.symbols += [each._replace(name=f"{block.name.text}.{each.name}") for each in declarations.symbols()]
        if is_diagram:
            return diagram_template(read_diagram(block, declarations, self._part, self._diagnostics))
        return self._dynamic_network(block.name.text, declarations)

    def _part(self, name: syntax.Name) -> StateDiagram:
        """Return the diagram that the one being read uses as a state."""
        if name.text in self._trail:
            raise SourceError(name.span, "this template uses itself: " + " -> ".join([*self._trail, name.text]))
        if name.text not in self._blocks:
            raise SourceError(name.span, f"there is no template '{name.text}'{did_you_mean(name.text, self._blocks)}")
        part = self._template(name.text) if len(self._trail) < MAX_DEPTH else None
        user, depth = self._trail[-1], self._depths.get(name.text, 1) + 1
        self._depths[user] = max(self._depths.get(user, 1), depth)
        if max(depth, len(self._trail) + 1) > MAX_DEPTH:
            raise SourceError(name.span, f"templates are nested more than {MAX_DEPTH} deep")
        if part is None:
            raise AlreadyReported
        if part.diagram is None or not part.has_end:
            raise SourceError(name.span, f"only a diagram with an 'end' can be a state, and '{name.text}' is not one")
        return part.diagram

    def _dynamic_network(self, name: str, declarations: Declarations) -> Template:
        """Return the template of a block that describes one time step."""
        diagnostics, variables = self._diagnostics, declarations.variables.values()
        families = Families(declarations, diagnostics)
        earlier_errors = len(diagnostics.errors)
        self._report_missing_tables(declarations, families)
        for family in families.families.values():
            if family.index_axis is not None and family.span:
                advice = "for a table that changes with time, use plates of a fixed size outside any template"
                diagnostics.error(family.span, f"all the steps of a template share their table; {advice}")
        outside = self._outside_parents(declarations, families.families)
        plates = [replace(variable, index=STEPS) if variable.index else variable for variable in variables]
        model = ModelBuilder(name, diagnostics).add([*outside, *plates], families.families).build(check_members=False)
        for child, family in model.families.items():
            runs_over_time = model.declaration(child).index is not None
            if family.span and not (runs_over_time and looks_back(model, child, family)):
                diagnostics.error(family.span, "a step depends on itself and on earlier steps, as in P(X[t] | X[t-1])")
        if len(diagnostics.errors) == earlier_errors:
            # A cycle within a step shows among the members of the first steps.
            roots = {variable.name: Family((), UnknownCPD(())) for variable in outside}
            ModelBuilder(name, diagnostics).add([*outside, *variables], roots | families.families).build()
        return Template(name, model)

    def _outside_parents(self, declarations: Declarations, families: Mapping[str, Family]) -> list[Variable]:
        """Return the declarations outside a template that its tables have as parents."""
        context, outside = declarations.context(Scope()), {}
        for child, family in families.items():
            assert family.span
            if context.single(child).variable.name in declarations.outside:
                raise SourceError(family.span, f"'{child}' is declared outside this template, so its table goes there")
            for parent, lag in family.lagged_parents:
                variable = context.single(parent).variable
                if variable.name not in declarations.outside:
                    continue
                if lag is not None:
                    message = f"'{parent}' is outside this template; name one member, such as {variable.member(0)}"
                    raise SourceError(family.span, message)
                # To the template a decision is a parent like any other; the whole model puts decisions in order.
                outside[variable.name] = replace(variable, role=Role.CHANCE)
        return list(outside.values())

    def _report_missing_tables(self, declarations: Declarations, families: Families) -> None:
        missing = families.missing()
        for name in declarations.variables:
            if name in missing:
                span, message = missing[name]
                self._diagnostics.error(span, message.replace("[i]", "[t]"))
            elif name not in families.families and not self._diagnostics.errors:
                span = declarations.spans[name]
                self._diagnostics.error(span, f"no table for '{name}' at any step; add P({name}[t]) = ...")
