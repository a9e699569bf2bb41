"""The payloads of variables and models in format 2. They say what a model is, and hold nothing that can be worked out.

What several parts of a model can share is listed once, and referred to by its position in one of three lists:

- `sources`: the name and text of each file. A place in one is (source, start, end).
- `parameters`: the arrays of one family of distributions, with where their rows were written and how they were learned.
- `diagrams`: the state diagrams, each after its parts.

A kind of distribution is known by its keyword in the language, so one that is registered needs nothing here.
"""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby
from typing import Any, cast

from bnet.collector import without_garbage_collection
from bnet.compat.expect_lines import ExpectLines
from bnet.compat.format2_expressions import read_expression, read_number, too_new, write_expression, write_number
from bnet.compat.format2_parameters import read_parameters, registered, write_parameters
from bnet.compat.format2_rows import (
    Payload,
    read_formula,
    read_formula_row,
    read_log_odds,
    write_formula,
    write_formula_row,
    write_log_odds,
)
from bnet.cpds.base import CPD, RowCPD, TabularCPD
from bnet.cpds.basis import BasisFunctionCPD
from bnet.cpds.categorical import CategoricalRows
from bnet.cpds.causal import CausalCPD
from bnet.cpds.decisions import DecisionCPD, UtilityCPD
from bnet.cpds.deterministic import DeterministicCPD
from bnet.cpds.formula import FormulaCPD
from bnet.cpds.hybrid import LinearGaussianCPD
from bnet.cpds.linear_gaussian import LinearGaussian
from bnet.cpds.parameters import Origin, Parameters
from bnet.cpds.real_definitions import RealDefinitionCPD, ThresholdCPD, definition_cpd
from bnet.cpds.real_formulas import RealFormulaCPD
from bnet.cpds.real_logistic import LogisticCoefficients, LogisticRegressionCPD
from bnet.cpds.registry import CAUSAL_KINDS
from bnet.cpds.sparse import Choice
from bnet.cpds.unknown import UnknownCPD
from bnet.diagnostics import Matches, Source, Span
from bnet.expressions.decomposition import Decomposition, Step
from bnet.language.document import Document
from bnet.model.builder import ModelBuilder
from bnet.model.dag import Family, Model, Template
from bnet.model.state_diagrams import StateDiagram
from bnet.model.templates import diagram_template
from bnet.variables import About, Categorical, Domain, Index, Real, Role, Variable, discrete_domain

_Place = tuple[int, int, int]

_NOTHING_ABOUT = About()


@without_garbage_collection()
def write_document(document: Document) -> Payload:
    """Return the payload of a model with its constants and text. Its warnings were for whoever read that text."""
    writer = _Writer()
    return {
        "model": writer.model(document.model),
        "latent": sorted(document.model.latent),
        "undirected": sorted(document.model.undirected),
        "strengths": dict(document.model.strengths),
        "constants": {name: write_number(value) for name, value in document.constants.items()},
        "text": [writer.place(piece) for piece in document.pieces],
        "diagrams": writer.diagrams,
        "parameters": writer.parameters,
        "sources": [(source.name, source.text) for source in writer.source_numbers],
    }


@without_garbage_collection()
def read_document(payload: Payload) -> Document:
    """Return the document that a payload describes."""
    reader = _Reader(payload)
    pieces = [cast(Span, reader.span(place)) for place in payload["text"]]
    model = reader.model(payload["model"])
    # Older pickles lack these keys.
    model = replace(
        model,
        latent=frozenset(payload.get("latent", ())),
        undirected=frozenset(payload.get("undirected", ())),
        strengths=payload.get("strengths", {}),
    )
    constants = {name: read_number(value) for name, value in payload["constants"].items()}
    return Document(model, constants=constants, expectations=ExpectLines(pieces), pieces=pieces)


def write_variable(variable: Variable) -> Payload:
    """Return the payload of a variable. It has `states` or `dimensions`, and other keys only where they apply."""
    payload: Payload = {"name": variable.name}
    if variable.is_discrete:
        payload["states"] = variable.states
    else:
        payload["dimensions"] = variable.dimensions
    if variable.edges:
        payload["edges"] = variable.edges
    if isinstance(variable.domain, Categorical) and variable.domain.values:
        payload["values"] = [write_number(value) for value in variable.domain.values]
    if variable.index:
        payload["index"] = (variable.index.size, variable.index.names)
    if variable.about != _NOTHING_ABOUT:
        payload["about"] = _write_about(variable.about)
    if variable.role is not Role.CHANCE:
        payload["role"] = variable.role.value
    return payload


def read_variable(payload: Payload) -> Variable:
    """Return the variable that a payload describes."""
    domain: Domain
    if "dimensions" in payload:
        domain = Real(payload["dimensions"])
    elif "edges" in payload:
        domain = Categorical(payload["states"], payload["edges"])
    elif "values" in payload:
        domain = Categorical(payload["states"], values=tuple(map(read_number, payload["values"])))
    else:
        domain = discrete_domain(payload["states"])
    index = Index(*payload["index"]) if "index" in payload else None
    about = About(*payload["about"]) if "about" in payload else _NOTHING_ABOUT
    role = Role(payload["role"]) if "role" in payload else Role.CHANCE
    return Variable(payload["name"], domain, index, about, role)


class _Writer:
    """Makes the payloads of the parts of one document, and gathers the lists that they refer to."""

    def __init__(self) -> None:
        self.source_numbers: dict[Source, int] = {}
        self.parameters: list[Payload] = []
        self.diagrams: list[Payload] = []
        self._numbers: dict[Parameters | StateDiagram, int] = {}

    def model(self, model: Model) -> Payload:
        return {
            "name": model.name,
            "about": _write_about(model.about),
            "variables": [write_variable(variable) for variable in model.variables.values()],
            "families": {name: self._family(model, name) for name in model.families},
            "instances": dict(model.instances),
            "templates": {name: self._template(template) for name, template in model.templates.items()},
        }

    def place(self, span: Span | None) -> _Place | None:
        if span is None:
            return None
        return self.source_numbers.setdefault(span.source, len(self.source_numbers)), span.start, span.end

    def _places(self, spans: Sequence[Span | None]) -> Payload | list[tuple[_Place | None, int]]:
        """Return the places of some rows: as a pattern that finds them, or as runs of rows with the same place."""
        if isinstance(spans, Matches):
            pattern = (spans._pattern.pattern, spans._pattern.flags)
            return {"within": self.place(spans._within), "pattern": pattern, "group": spans._group}
        return [(self.place(span), len(list(run))) for span, run in groupby(spans)]

    def _family(self, model: Model, name: str) -> Payload:
        family = model.families[name]
        return {
            "parents": family.parents,
            "distribution": self._cpd(family.distribution, model.declaration(name)),
            "lags": family.lags,
            "index_axis": family.index_axis,
            "joint_with": family.joint_with,
            "tie": family.tie,
            "statement": self.place(family.span),
            "body": self.place(family.body),
            "heading": family.heading,
            "places": [self.place(span) for span in family.places],
        }

    def _cpd(self, cpd: CPD, child: Variable) -> tuple[Any, ...]:
        """Return the form of a CPD, followed by what that form is made of."""
        match cpd:
            case RowCPD():
                return "rows", *self._table(cpd)
            case CausalCPD():
                # The members of a plate share one link.
                numbers = {link: number for number, link in enumerate(dict.fromkeys(cpd.links))}
                links, link_of = [self._table(link) for link in numbers], [numbers[link] for link in cpd.links]
                return "causes", cpd.keyword(child), self._table(cpd.leak), links, link_of
            case DeterministicCPD():
                return "event", cpd.sizes, write_expression(cpd.expression, self.place)
            case FormulaCPD():
                steps = [(step.inputs, step.results, step.size) for step in cpd.row_chooser.steps]
                return "formula", cpd.sizes, steps, self._parameters_number(cpd.rows)
            case LinearGaussianCPD():
                return "linear Gaussian", *self._table(cpd)
            case BasisFunctionCPD():
                functions = [write_formula(function, self.place) for function in cpd.functions]
                return "basis functions", *self._table(cpd), cpd.names, functions, cpd.is_used, dict(cpd.fixed)
            case RealFormulaCPD():
                rows = [write_formula_row(row, self.place) for row in cpd.rows]
                return "real formulas", cpd.sizes, cpd.names, cpd.row_of, rows, dict(cpd.fixed)
            case LogisticRegressionCPD():
                curves = [write_log_odds(curve, self.place) for curve in cpd.curves]
                return "logistic regression", self._cpd(cpd.known, child), curves, self._parameters_number(cpd.rows)
            case RealDefinitionCPD():
                return "real definition", cpd.sizes, write_expression(cpd.expression, self.place), self.place(cpd.span)
            case ThresholdCPD():
                return "real definition", cpd.sizes, write_expression(cpd.expression, self.place), None
            case DecisionCPD():
                return "decision", cpd.sizes
            case UtilityCPD():
                return "utilities", cpd.sizes, cpd.results, [write_number(value) for value in cpd.values]
            case UnknownCPD():
                return ("unknown regression", cpd.sizes, cpd.spellings) if cpd.spellings else ("unknown", cpd.sizes)
            case _:
                raise TypeError(f"cannot pickle the {type(cpd).__name__} of '{child.name}'")

    def _table(self, table: RowCPD | LinearGaussianCPD | BasisFunctionCPD) -> tuple[Any, ...]:
        return table.sizes, table.row_of, self._parameters_number(table.rows)

    def _parameters_number(self, parameters: Parameters) -> int:
        if parameters not in self._numbers:
            origin = parameters.origin
            self._numbers[parameters] = len(self.parameters)
            self.parameters.append(
                {
                    **write_parameters(parameters, self.place),
                    "rows": self._places(origin.spans),
                    "entries": self._places(origin.entries),
                    "unknown": origin.unknown,
                    "fitted": origin.fitted,
                    "worth": origin.equivalent_sample_size,
                    "inexact": origin.inexact,
                }
            )
        return self._numbers[parameters]

    def _template(self, template: Template) -> Payload:
        if template.diagram:
            return {"diagram": self._diagram_number(template.diagram)}
        return {"model": self.model(template.model)}

    def _diagram_number(self, diagram: StateDiagram) -> int:
        if diagram not in self._numbers:
            payload = {
                "name": diagram.name,
                "symbol": write_variable(diagram.symbol),
                "transitions": {state: self._choice(choice) for state, choice in diagram.transitions.items()},
                "emissions": {state: self._choice(choice) for state, choice in diagram.emissions.items()},
                "parts": {state: self._diagram_number(part) for state, part in diagram.parts.items()},
            }
            self._numbers[diagram] = len(self.diagrams)
            self.diagrams.append(payload)
        return self._numbers[diagram]

    def _choice(self, choice: Choice) -> tuple[Any, ...]:
        return self._parameters_number(choice.parameters), choice.outcomes


class _Reader:
    """Makes the parts of one document from their payloads, beginning with the lists that those refer to."""

    def __init__(self, document: Payload) -> None:
        self._sources = [Source(name, text) for name, text in document["sources"]]
        self._parameters = [self._read_parameters(payload) for payload in document["parameters"]]
        self._diagrams: list[StateDiagram] = []
        for payload in document["diagrams"]:
            self._diagrams.append(self._diagram(payload))

    def model(self, payload: Payload) -> Model:
        builder = ModelBuilder(payload["name"])
        builder.about = About(*payload["about"])
        builder.instances = payload["instances"]
        builder.templates = {name: self._template(name, each) for name, each in payload["templates"].items()}
        for variable in payload["variables"]:
            builder.declare(read_variable(variable))
        for name, family in payload["families"].items():
            # A member of a plate can have a family of its own.
            child = builder.variables.get(name) or builder.variables[name.partition("[")[0]]
            builder.define(name, self._family(family, child))
        return builder.build(check_members=False)

    def span(self, place: _Place | None) -> Span | None:
        if place is None:
            return None
        source, start, end = place
        return Span(self._sources[source], start, end)

    def _spans(self, places: Payload | list[tuple[_Place | None, int]]) -> Sequence[Span | None]:
        if isinstance(places, dict):
            return Matches(cast(Span, self.span(places["within"])), re.compile(*places["pattern"]), places["group"])
        spans: list[Span | None] = []
        for place, count in places:
            spans += [self.span(place)] * count
        return spans

    def _family(self, payload: Payload, child: Variable) -> Family:
        return Family(
            payload["parents"],
            self._cpd(payload["distribution"], child),
            span=self.span(payload["statement"]),
            lags=payload["lags"],
            index_axis=payload["index_axis"],
            joint_with=payload["joint_with"],
            body=self.span(payload["body"]),
            tie=payload["tie"],
            heading=payload.get("heading", ""),
            places=tuple(filter(None, map(self.span, payload.get("places", ())))),
        )

    def _cpd(self, payload: tuple[Any, ...], child: Variable) -> CPD:
        match payload:
            case "rows", sizes, row_of, number:
                return RowCPD.of(sizes, row_of, self._parameters[number])
            case "causes", keyword, leak, links, link_of:
                distinct = [self._cpt(*link) for link in links]
                kind = registered(CAUSAL_KINDS, keyword)
                return kind.from_causes(keyword, child, self._cpt(*leak), [distinct[number] for number in link_of])
            case "event", sizes, event:
                return DeterministicCPD(sizes, read_expression(event, self.span))
            case "formula", sizes, steps, number:
                rows = cast(CategoricalRows, self._parameters[number])
                return FormulaCPD(sizes, Decomposition(sizes, [Step(*step) for step in steps], range(len(rows))), rows)
            case "linear Gaussian", sizes, row_of, number:
                return LinearGaussianCPD(sizes, row_of, cast(LinearGaussian, self._parameters[number]))
            case "basis functions", sizes, row_of, number, names, written, is_used, fixed:
                normals = cast(LinearGaussian, self._parameters[number])
                functions = tuple(read_formula(function, self.span) for function in written)
                return BasisFunctionCPD(sizes, names, row_of, normals, functions, is_used, fixed)
            case "real formulas", sizes, names, row_of, written, fixed:
                formulas = tuple(read_formula_row(row, self.span) for row in written)
                return RealFormulaCPD(sizes, child, names, row_of, formulas, fixed)
            case "logistic regression", table, written, number:
                known = cast(RealFormulaCPD, self._cpd(table, child))
                curves = tuple(read_log_odds(curve, self.span) for curve in written)
                coefficients = cast(LogisticCoefficients, self._parameters[number])
                return LogisticRegressionCPD(known.sizes, known, curves, coefficients)
            case "real definition", sizes, expression, place:
                return definition_cpd(sizes, read_expression(expression, self.span), cast(Span, self.span(place)))
            case "decision", sizes:
                return DecisionCPD(sizes)
            case "utilities", sizes, results, values:
                return UtilityCPD(sizes, results, tuple(map(read_number, values)))
            case "unknown", sizes:
                return UnknownCPD(sizes)
            case "unknown regression", sizes, spellings:
                return UnknownCPD(sizes, spellings)
            case _:
                raise too_new(payload[0])

    def _cpt(self, sizes: tuple[int, ...], row_of: Any, number: int) -> TabularCPD:
        return TabularCPD(sizes, row_of, cast(CategoricalRows, self._parameters[number]))

    def _read_parameters(self, payload: Payload) -> Parameters:
        spans, entries = self._spans(payload["rows"]), self._spans(payload["entries"])
        origin = Origin(
            spans, entries, payload["unknown"], payload["fitted"], payload["worth"], payload.get("inexact", ())
        )
        return read_parameters(payload, origin, self.span)

    def _template(self, name: str, payload: Payload) -> Template:
        if "diagram" in payload:
            return diagram_template(self._diagrams[payload["diagram"]])
        return Template(name, self.model(payload["model"]))

    def _diagram(self, payload: Payload) -> StateDiagram:
        return StateDiagram(
            payload["name"],
            read_variable(payload["symbol"]),
            transitions={state: self._choice(*choice) for state, choice in payload["transitions"].items()},
            emissions={state: self._choice(*choice) for state, choice in payload["emissions"].items()},
            parts={state: self._diagrams[number] for state, number in payload["parts"].items()},
        )

    def _choice(self, number: int, outcomes: tuple[str | None, ...]) -> Choice:
        return Choice(self._parameters[number], outcomes)


def _write_about(about: About) -> tuple[Any, ...]:
    return about.label, about.comment, about.position
