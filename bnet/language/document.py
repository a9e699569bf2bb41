"""A loaded model with what else its file said, and the way from text to it."""

import gc
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from fractions import Fraction
from typing import NamedTuple

from bnet.diagnostics import Diagnostics, Source, SourceError, Span, diagnostic
from bnet.errors import QueryError
from bnet.files import text_source
from bnet.language import syntax
from bnet.language.about import read_about
from bnet.language.conditions import read_given, read_names
from bnet.language.context import Context
from bnet.language.declarations import Declarations
from bnet.language.expectations import Expectation, read_expectation
from bnet.language.families import Families
from bnet.language.parser import parse_conditions, parse_query, parse_request
from bnet.language.queries import QueryReader
from bnet.language.scopes import Expansion, Imports
from bnet.language.templates import Templates
from bnet.model.dag import Model
from bnet.model.evidence import Evidence, Findings, is_observed
from bnet.model.queries import Query
from bnet.model.validation import report_cycle


class Request(NamedTuple):
    question: Query
    over: list[str]
    among: list[str]
    costs: dict[str, float]


@dataclass(frozen=True)
class Document:
    model: Model
    warnings: Sequence[str] = ()
    constants: Mapping[str, Fraction] = field(default_factory=dict)
    expectations: Sequence[Expectation] = ()
    # The model's `.bn` text with its imports written out, if it was read from one.
    pieces: Sequence[Span] = ()
    # In a draft, the variables that have no table yet.
    unfinished: Sequence[str] = ()

    @property
    def context(self) -> Context:
        return Context(self.model.declarations, self.constants, timed=self.model.timed)

    def question(self, text: str, standing: Evidence | None = None) -> Query:
        with as_query_errors():
            return QueryReader(self.context, standing or Evidence()).question(parse_query(text_source("query", text)))

    def request(self, text: str, standing: Evidence, *, clauses: Sequence[str] = ()) -> Request:
        """Such as `A | B among C, D costs C: 5`, with only the clauses that are named."""
        context = self.context
        with as_query_errors():
            request = parse_request(text_source("query", text))
            for clause in "over", "among", "costs":
                if getattr(request, clause) and clause not in clauses:
                    raise QueryError(f"'{clause}' does not belong to this command")
            over, among = (
                [each.name for each in read_names(part or [], context)] for part in (request.over, request.among)
            )
            costs = {context.mention(name, whole_plates=True).name: context.real(cost) for name, cost in request.costs}
            return Request(QueryReader(context, standing).question(request.query), over, among, costs)

    def names(self, text: str) -> list[str]:
        """Variables, members and whole plates, from a list such as `A, Toss[3], "B c"`."""
        with as_query_errors():
            conditions = parse_conditions(text_source("variables", text))
            return [mention.name for mention in read_names(conditions, self.context)]

    def given(self, text: str) -> Evidence:
        with as_query_errors():
            return read_given(parse_conditions(text_source("evidence", text)), self.context)

    def sequence(self, text: str) -> tuple[Findings, int]:
        """Observed steps, and how many steps the text spans: a list may end in gaps."""
        with as_query_errors():
            conditions = parse_conditions(text_source("sequence", text))
            given = read_given(conditions, self.context)
        if given.events or given.interventions or not all(map(is_observed, given.findings.values())):
            raise QueryError("a sequence has one state or reading for a step; for other evidence, ask with P(...)")
        lists = [
            len(each.observations)
            for each in conditions
            if isinstance(each, syntax.Series) and not each.reference.subscript
        ]
        return given.findings, max([*lists, *((self.model.locate(name)[1] or 0) + 1 for name in given.findings)])


@contextmanager
def _without_garbage_collection() -> Iterator[None]:
    """Pause the cyclic collector, whose passes over a growing syntax tree free nothing and take a third of the time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


@_without_garbage_collection()
def compile_source(source: Source, *, is_draft: bool = False) -> Document:
    diagnostics = Diagnostics()
    imports = Imports(source, diagnostics)
    if not imports.is_complete:
        diagnostics.raise_errors()  # Every name from the missing file would be an error too.
    expansion = Expansion(imports.statements, diagnostics)
    declarations = Declarations(expansion, diagnostics)
    about = read_about(declarations, diagnostics)
    reader = Families(declarations, diagnostics)
    unfinished = reader.missing()
    for name, message in () if is_draft else unfinished.items():
        diagnostics.error(declarations.spans[name], message)
    names = [statement.name for statement, _ in declarations.each(syntax.Network)]
    for extra in names[1:]:
        diagnostics.error(extra.span, f"the network already has a name, at {names[0].span.place}")
    if not imports.statements:
        diagnostics.error(Span(source, 0, 0), "the model is empty; begin with a variable, as in: var Rain")
    model = Model(names[0].text if names else "", declarations.variables, reader.families, expansion.instances)
    report_cycle(model, diagnostics, is_complete=not unfinished)
    templates = Templates(declarations, diagnostics)
    model = replace(model, templates=templates.templates, about=about)
    expectations = []
    for expect, scope in declarations.each(syntax.Expect) if templates.are_sound else ():
        with diagnostics.gathering():
            context = replace(declarations.context(scope), variables=model.declarations, timed=model.timed)
            expectations.append(read_expectation(expect, context))
    diagnostics.raise_errors()
    return Document(
        model, diagnostics.warning_texts(), declarations.constants, expectations, imports.pieces, list(unfinished)
    )


@contextmanager
def as_query_errors() -> Iterator[None]:
    try:
        yield
    except SourceError as error:
        raise QueryError(diagnostic(error.span, "error", str(error))) from None
