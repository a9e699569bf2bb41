"""The front end: from `.bn` text to its diagnostics, its symbols and its model."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

from bnet.collector import without_garbage_collection
from bnet.diagnostics import Diagnostics, Source, Span
from bnet.errors import ModelError
from bnet.language import syntax
from bnet.language.about import read_about, with_records
from bnet.language.declarations import Declarations, Symbol
from bnet.language.document import Document
from bnet.language.expectations import Expectation, read_expectation
from bnet.language.families import Families
from bnet.language.imports import ImportReader, Imports, Parser, read_from_disk
from bnet.language.lone_states import StateOwners
from bnet.language.parser import parse_model
from bnet.language.rows import TableReader
from bnet.language.scopes import Expansion
from bnet.language.templates import Templates
from bnet.model.builder import ModelBuilder, declarations_only
from bnet.model.dag import Model


class Analysis(NamedTuple):
    """All that a text says. If there are errors, the document has the parts of the model that could be read.

    Such a partial model has its variables and graph, but may lack tables, and must not be queried.
    """

    diagnostics: Diagnostics
    symbols: Sequence[Symbol]
    document: Document


class Stages(NamedTuple):
    """The stages that take most of the time. An editor passes its own, which remember what an edit left unchanged."""

    parse: Parser = parse_model
    declare: Callable[[Expansion, Diagnostics], Declarations] = Declarations
    table_reader: Callable[[Diagnostics], TableReader] = TableReader


def compile_source(source: Source, *, is_draft: bool = False) -> Document:
    """Return the document of a text, or raise `ModelError` with all its errors. A draft may lack tables."""
    analysis = analyse(source, is_draft=is_draft)
    analysis.diagnostics.raise_errors()
    return analysis.document


def analyse(
    source: Source, read_import: ImportReader = read_from_disk, *, is_draft: bool = False, stages: Stages | None = None
) -> Analysis:
    """Read as much of a text as can be read, and raise nothing for its faults.

    `read_import` supplies each imported file, so an editor can pass the ones that are not saved yet.
    """
    compiler = _Compiler(is_draft, stages or Stages())
    try:
        with without_garbage_collection():
            document = compiler.read(source, read_import)
    except ModelError as error:
        # Reading stops at too many errors, which are all among the diagnostics.
        if not compiler.diagnostics.errors:
            compiler.diagnostics.error(Span(source, 0, 0), str(error))
        document = compiler.declared_only()
    return Analysis(compiler.diagnostics, compiler.symbols, document)


class _Compiler:
    """Runs the stages in turn, and keeps what each has found in case a later one stops at too many errors."""

    def __init__(self, is_draft: bool, stages: Stages) -> None:
        self._is_draft, self._stages = is_draft, stages
        self.diagnostics = Diagnostics()
        self.symbols: list[Symbol] = []
        self._declarations: Declarations | None = None

    def read(self, source: Source, read_import: ImportReader) -> Document:
        imports = Imports(source, self.diagnostics, read_import, self._stages.parse)
        # After a file could not be imported, every name from it would be an error too, so later errors are dropped.
        diagnostics = self.diagnostics if imports.is_complete else Diagnostics()
        if not imports.statements:
            diagnostics.error(Span(source, 0, 0), "the model is empty; begin with a variable, as in: var Rain")

        declarations = self._declarations = self._stages.declare(
            Expansion(imports.statements, diagnostics), diagnostics
        )
        self.symbols += declarations.symbols()
        builder = ModelBuilder(_network_name(declarations, diagnostics), diagnostics)
        builder.about = read_about(declarations, diagnostics)
        builder.instances = declarations.expansion.instances

        families = Families(declarations, diagnostics, self._stages.table_reader(diagnostics))
        unfinished = families.missing()
        if not self._is_draft:
            for span, message in unfinished.values():
                diagnostics.error(span, message)
        builder.add(declarations.variables.values(), families.families)

        templates = Templates(declarations, diagnostics)
        self.symbols += templates.symbols
        builder.templates = templates.templates
        model = with_records(builder.build(is_complete=not unfinished), imports.pieces, diagnostics)

        expectations = _expectations(declarations, model, diagnostics) if templates.are_sound else []
        warnings = diagnostics.warning_texts()
        return Document(
            model,
            warnings,
            declarations.constants,
            expectations,
            imports.pieces,
            unfinished=list(unfinished),
            missing_rows=families.missing_rows,
            lone_states=declarations.state_owners.uses,
            has_graph=any(declarations.each(syntax.Graph)),
        )

    def declared_only(self) -> Document:
        """Return a document with the variables that were declared before reading stopped, and no tables."""
        variables = self._declarations.variables if self._declarations else {}
        return Document(declarations_only(variables.values()), unfinished=list(variables))


def _network_name(declarations: Declarations, diagnostics: Diagnostics) -> str:
    names = [statement.name for statement, _ in declarations.each(syntax.Network)]
    for extra in names[1:]:
        diagnostics.error(extra.span, f"the network already has a name, at {names[0].span.place}")
    return names[0].text if names else ""


def _expectations(declarations: Declarations, model: Model, diagnostics: Diagnostics) -> list[Expectation]:
    expectations = []
    state_owners = StateOwners(model.declarations, declarations.state_owners.uses)
    for expect, scope in declarations.each(syntax.Expect):
        with diagnostics.gathering():
            context = replace(
                declarations.context(scope),
                variables=model.declarations,
                template_variables=model.template_variables,
                allows_utilities=True,
                out_of_reach={},
                state_owners=state_owners,
            )
            expectations.append(read_expectation(expect, context))
    return expectations
