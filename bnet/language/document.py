"""A loaded model with what else its file said, and the reading of queries and evidence about it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from fractions import Fraction
from typing import NamedTuple

from bnet.diagnostics import Span
from bnet.diagnostics import as_query_errors as as_query_errors
from bnet.errors import QueryError
from bnet.files import text_source
from bnet.language import syntax
from bnet.language.conditions import read_evidence, read_names
from bnet.language.context import Context
from bnet.language.expectations import Expectation
from bnet.language.lone_states import StateOwners
from bnet.language.parser import parse_conditions, parse_query, parse_request
from bnet.language.queries import QueryReader
from bnet.model.dag import Model
from bnet.model.evidence import Evidence
from bnet.model.findings import Findings
from bnet.model.queries import Query


class Request(NamedTuple):
    """The arguments of a command: a query, and what its clauses name."""

    query: Query
    over: list[str]
    among: list[str]
    costs: dict[str, float]


@dataclass(frozen=True)
class Document:
    """A model, with the constants, `expect` lines and text of its file. Its methods raise `QueryError`."""

    model: Model
    warnings: Sequence[str] = ()
    constants: Mapping[str, Fraction] = field(default_factory=dict)
    expectations: Sequence[Expectation] = ()
    # The model's `.bn` text with its imports written out, if it was read from one.
    pieces: Sequence[Span] = ()
    # In a draft, the variables that have no table yet.
    unfinished: Sequence[str] = ()
    # For each table that is given row by row and is not complete, the headings of the statements that it lacks.
    missing_rows: Mapping[str, Sequence[str]] = field(default_factory=dict)
    # Each place in the text where a state stands alone, with the name of its variable.
    lone_states: Mapping[Span, str] = field(default_factory=dict)
    # Whether the text has a `graph` statement, with which every table must agree.
    has_graph: bool = False

    @property
    def context(self) -> Context:
        """The names that a query can use."""
        variables, in_templates = self.model.declarations, self.model.template_variables
        return Context(variables, self.constants, template_variables=in_templates, state_owners=StateOwners(variables))

    def query(self, text: str, standing: Evidence | None = None) -> Query:
        """Read a query such as `P(A | B)`, which takes the `standing` evidence as given too."""
        with as_query_errors():
            expression = parse_query(text_source("query", text))
            return QueryReader(self.context, standing or Evidence()).query(expression)

    def request(self, text: str, standing: Evidence, *, clauses: Sequence[str] = ()) -> Request:
        """Read arguments such as `A | B among C, D costs C: 5`, which may have only the named clauses."""
        context = self.context
        with as_query_errors():
            request = parse_request(text_source("query", text))
            written_clauses = {"over": request.over, "among": request.among, "costs": request.costs}
            for clause, written in written_clauses.items():
                if written and clause not in clauses:
                    raise QueryError(f"'{clause}' does not belong to this command")
            over = read_names(request.over or [], context)
            among = read_names(request.among or [], context)
            costs = {context.mention(name, whole_plates=True).name: context.real(cost) for name, cost in request.costs}
            return Request(QueryReader(context, standing).query(request.query), over, among, costs)

    def names(self, text: str) -> list[str]:
        """Read a list of variables, members and whole plates, such as `A, Toss[3], "B c"`."""
        with as_query_errors():
            return read_names(parse_conditions(text_source("variables", text)), self.context)

    def subjects(self, text: str) -> list[str]:
        """Read the same, where a state on its own stands for its variable."""
        context = self.context
        with as_query_errors():
            conditions = parse_conditions(text_source("variables", text))
            for position, test in enumerate(conditions):
                if isinstance(test, syntax.Test) and not test.states:
                    conditions[position] = replace(context.spelt_out(test), states=[])
            return read_names(conditions, context)

    def evidence(self, text: str) -> Evidence:
        """Read what would stand after the bar."""
        with as_query_errors():
            return read_evidence(parse_conditions(text_source("evidence", text)), self.context)

    def sequence(self, text: str) -> tuple[Findings, int]:
        """Read observed steps, and return them with the number of steps, since a list may end in missing values."""
        with as_query_errors():
            conditions = parse_conditions(text_source("sequence", text))
            evidence = read_evidence(conditions, self.context)
        if evidence.events or evidence.interventions:
            raise QueryError("a step has one state, reading or likelihood; for other evidence, ask with P(...)")
        lists = [each for each in conditions if isinstance(each, syntax.Series) and not each.reference.subscript]
        lengths = [len(series.observations) for series in lists]
        for name in evidence.findings:
            _, step = self.model.locate(name)
            lengths.append((step or 0) + 1)
        return evidence.findings, max(lengths)
