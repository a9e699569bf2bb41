"""From `hmm` blocks to templates."""

from dataclasses import replace

from bnet.diagnostics import AlreadyReported, Diagnostics, SourceError
from bnet.errors import did_you_mean
from bnet.language import syntax
from bnet.language.declarations import Declarations
from bnet.language.diagrams import read_diagram
from bnet.language.families import Families
from bnet.language.scopes import MAX_DEPTH, Expansion
from bnet.model.dag import Model
from bnet.model.state_diagrams import StateDiagram
from bnet.model.templates import Slices, Template
from bnet.model.validation import report_cycle
from bnet.variables import STEPS, Index

# Slices are read as plates of this length, which bounds their lags and the steps with tables of their own.
_FIRST_STEPS = Index(32)


class Templates:
    """They may come in any order, and use each other."""

    def __init__(self, outer: Declarations, diagnostics: Diagnostics) -> None:
        self._outer, self._report = outer, diagnostics
        self._blocks: dict[str, syntax.Hmm] = {}
        self._read: dict[str, Template | None] = {}
        self._trail: list[str] = []
        self._depths: dict[str, int] = {}
        for block, _ in outer.each(syntax.Hmm):
            if self._blocks.setdefault(block.name.text, block) is not block:
                diagnostics.error(block.name.span, f"the template '{block.name.text}' is defined twice")
        self.templates = {name: template for name in self._blocks if (template := self._template(name))}
        self.are_sound = len(self.templates) == len(self._blocks)

    def _template(self, name: str) -> Template | None:
        if name not in self._read:
            self._trail.append(name)
            template, errors = None, len(self._report.errors)
            with self._report.gathering():
                template = self._read_block(self._blocks[name])
            self._read[self._trail.pop()] = template if len(self._report.errors) == errors else None
        return self._read[name]

    def _read_block(self, block: syntax.Hmm) -> Template:
        is_diagram = any(isinstance(line, syntax.Move) for line in block.body)
        allowed = (
            (syntax.Var, syntax.Move, syntax.Emission, syntax.Use)
            if is_diagram
            else (syntax.Var, syntax.Table, syntax.Let)
        )
        for line in block.body:
            if not isinstance(line, allowed):
                raise SourceError(
                    line.span, "a template has var, P and let lines, or else is a diagram of ->, emits and use"
                )
        statements = [line for line in block.body if isinstance(line, syntax.Var | syntax.Table | syntax.Let)]
        time = None if is_diagram else _FIRST_STEPS
        declarations = Declarations(Expansion(statements, self._report), self._report, self._outer, time)
        if is_diagram:
            return read_diagram(block, declarations, self._part, self._report)
        return self._slices(block, declarations)

    def _part(self, name: syntax.Name) -> StateDiagram:
        if name.text in self._trail:
            raise SourceError(name.span, "this template uses itself: " + " -> ".join([*self._trail, name.text]))
        if name.text not in self._blocks:
            raise SourceError(name.span, f"there is no template '{name.text}'{did_you_mean(name.text, self._blocks)}")
        part = self._template(name.text) if len(self._trail) < MAX_DEPTH else None
        depth = self._depths.get(name.text, 1) + 1
        self._depths[self._trail[-1]] = max(self._depths.get(self._trail[-1], 1), depth)
        if max(depth, len(self._trail) + 1) > MAX_DEPTH:
            raise SourceError(name.span, f"templates are nested more than {MAX_DEPTH} deep")
        if part is None:
            raise AlreadyReported
        if not (isinstance(part, StateDiagram) and part.has_end):
            raise SourceError(name.span, f"only a diagram with an 'end' can be a state, and '{name.text}' is not one")
        return part

    def _slices(self, block: syntax.Hmm, declarations: Declarations) -> Slices:
        reader, errors = Families(declarations, self._report), len(self._report.errors)
        model, missing = Model(block.name.text, declarations.variables, reader.families, {}), reader.missing()
        for name in model.variables:
            if name in missing or not (name in model.families or self._report.errors):
                message = missing.get(name, f"no table for '{name}' at any step; add P({name}[t]) = ...")
                self._report.error(declarations.spans[name], message.replace("[i]", "[t]"))
        for name, family in model.families.items():
            if name in model.variables:
                is_sound = (
                    family.index_axis is None and len(family.parents) == len(family.lags) and None not in family.lags
                )
            else:
                step = model.locate(name)[1] or 0
                is_sound = all((model.locate(parent)[1] or 0) <= step for parent in family.parents)
            if not (is_sound and model.variables[model.declared_name(name)].index) and family.span:
                self._report.error(family.span, "a step depends on itself and on earlier steps, as in P(X[t] | X[t-1])")
        report_cycle(model, self._report, is_complete=len(self._report.errors) == errors)
        plates = {name: replace(variable, index=STEPS) for name, variable in model.variables.items()}
        return Slices(block.name.text, replace(model, variables=plates))
