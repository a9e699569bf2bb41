"""Format 2: the kinds of object that a pickle can hold, and the payload of each.

A payload has only built-in values, fractions and NumPy arrays. `format2_models` has those of variables and models.
Users keep these payloads, so a key can be added, if its reader has a default for it, but never renamed or removed.
"""

from collections.abc import Callable
from dataclasses import fields
from typing import TYPE_CHECKING, Any, NamedTuple

from bnet import errors
from bnet.analysis.classification import Classification, Verdict
from bnet.analysis.influence import Influence
from bnet.analysis.information import Suggestion
from bnet.analysis.planning import Plan
from bnet.analysis.ranking import Ranking
from bnet.analysis.sensitivity import Sensitivity
from bnet.analysis.sizes import ParameterCount
from bnet.api import results
from bnet.api.builder import Builder
from bnet.api.density import Density, density_of
from bnet.api.dynamic import HMM
from bnet.api.evidence import Likelihood
from bnet.api.results import Assignment, Distribution, Estimate, Independence, with_probability
from bnet.api.solutions import Policy, Solution
from bnet.api.static import Network
from bnet.api.table import Table, columns_of
from bnet.compat.format2_models import read_document, read_variable, write_document, write_variable
from bnet.compat.format2_rows import Payload
from bnet.cpds.statistics import Moments
from bnet.data.columns import Column
from bnet.inference.sampling.quality import Quality, Trace
from bnet.language.document import Document
from bnet.learning.naive_bayes import Feature
from bnet.learning.report import Report
from bnet.learning.statistics import Statistics
from bnet.learning.validation_results import CrossValidatedAccuracy, CrossValidatedError
from bnet.model.templates import model_of_template
from bnet.variables import About, Index

# Importing `bnet.api.scanning` takes time, so it waits until one of its objects is read.
if TYPE_CHECKING:
    from bnet.api.real_steps import RealSteps
    from bnet.api.scanning import StatePath, Tracker


class Kind(NamedTuple):
    """How the objects of one class become payloads, and payloads become such objects."""

    write: Callable[[Any], Any]
    read: Callable[[Any], Any]


def _by_fields(result_class: Any) -> Kind:
    """Return the kind of a dataclass of plain values. Its payload has each field, without any leading underscore."""
    field_of = {field.name.removeprefix("_"): field.name for field in fields(result_class)}

    def write(result: object) -> Payload:
        return {key: getattr(result, field) for key, field in field_of.items()}

    def read(payload: Payload) -> object:
        return result_class(**{field_of[key]: value for key, value in payload.items()})

    return Kind(write, read)


def _by_arguments(error_class: Callable[..., BaseException]) -> Kind:
    """Return the kind of an error or a warning, whose payload is its arguments."""
    return Kind(lambda error: error.args, lambda arguments: error_class(*arguments))


_REPORT = _by_fields(Report)
_QUALITY = _by_fields(Quality)
_VERDICT = _by_fields(Verdict)


# Models.


def _write_network(network: Network) -> Payload:
    return {
        "document": write_document(network._document),
        "memory_limit": network._engine.memory_limit,
        "report": _write_report(network.report),
    }


def _read_network(payload: Payload) -> Network:
    return Network(read_document(payload["document"]), payload["memory_limit"], _read_report(payload["report"]))


def _write_hmm(hmm: HMM) -> Payload:
    return {
        "document": write_document(hmm._document),
        "template": hmm.name,
        "memory_limit": hmm._memory_limit,
        "report": _write_report(hmm.report),
    }


def _read_hmm(payload: Payload) -> HMM:
    document = read_document(payload["document"])
    return HMM(document, payload["template"], payload["memory_limit"], _read_report(payload["report"]))


def _write_report(report: Report | None) -> Any:
    return None if report is None else _REPORT.write(report)


def _read_report(payload: Payload | None) -> Any:
    return None if payload is None else _REPORT.read(payload)


def _write_builder(builder: Builder) -> Payload:
    return {"statements": builder._statements, "states": builder._states}


def _read_builder(payload: Payload) -> Builder:
    builder = Builder()
    builder._statements, builder._states = list(payload["statements"]), dict(payload["states"])
    return builder


def _write_tracker(tracker: "Tracker") -> Payload:
    from bnet.compat.trackers import progress_of

    template = tracker._template
    # Only a template with parents outside it needs the rest of its model.
    document = tracker._document if template.outside else Document(model_of_template(template))
    return {"document": write_document(document), "template": template.name, **progress_of(tracker)}


def _read_tracker(payload: Payload) -> "Tracker":
    from bnet.compat.trackers import resumed_tracker

    return resumed_tracker(read_document(payload["document"]), payload.get("template"), payload)


def _write_real_steps(steps: "RealSteps") -> Payload:
    return {"mean": steps.mean, "sd": steps.sd, "has_steps": steps._has_steps, "mixtures": steps._listed_mixtures()}


def _read_real_steps(payload: Payload) -> "RealSteps":
    from bnet.api.real_steps import RealSteps

    mixture = None if payload["mixtures"] is None else payload["mixtures"].__getitem__
    return RealSteps(payload["mean"], payload["sd"], mixture, has_steps=payload["has_steps"])


def _write_naive_bayes(attributes: dict[str, Any]) -> Payload:
    """Return what `partial_fit` goes on from, given an estimator's attributes. Statistics are listed by variable."""
    statistics = {}
    for position, statistic in attributes["_statistics"].items():
        is_moments = isinstance(statistic, Moments)
        statistics[position] = (statistic.counts, statistic.means, statistic.squares) if is_moments else statistic
    return {
        "target": write_variable(attributes["_target"]),
        "features": [(write_variable(variable), kind) for variable, kind in attributes["_features"]],
        "statistics": statistics,
    }


def _read_naive_bayes(payload: Payload) -> dict[str, Any]:
    statistics = Statistics[int]()
    for position, statistic in payload["statistics"].items():
        statistics[position] = Moments(*statistic) if isinstance(statistic, tuple) else statistic
    return {
        "_target": read_variable(payload["target"]),
        "_features": [Feature(read_variable(variable), kind) for variable, kind in payload["features"]],
        "_statistics": statistics,
    }


# Results.


def _write_trace(trace: Trace | None) -> Payload | None:
    if trace is None:
        return None
    quality = _QUALITY.write(trace.quality)
    return {"quality": quality, "samples": trace.samples, "values": trace.values, "stderr": trace.stderr}


def _read_trace(payload: Payload | None) -> Any:
    if payload is None:
        return None
    return Trace(_QUALITY.read(payload["quality"]), payload["samples"], payload["values"], payload["stderr"])


def _write_distribution(distribution: Distribution) -> Payload:
    return {
        "names": distribution.variables,
        "variables": [write_variable(variable) for variable in distribution._declarations],
        "values": distribution._values,
        "exact": distribution._exact,
        "trace": _write_trace(distribution._trace),
    }


def _read_distribution(payload: Payload) -> Distribution:
    variables = tuple(map(read_variable, payload["variables"]))
    return Distribution(payload["names"], variables, payload["values"], payload["exact"], _read_trace(payload["trace"]))


def _write_density(density: Density) -> Payload:
    from bnet.compat.format2_densities import write_posterior

    if density._stored is None:
        return {"variables": density.variables, "mean": density.mean, "sd": density.sd}
    return {
        "variables": density.variables,
        "labels": density._labels,
        "posterior": write_posterior(density._stored),
        "trace": _write_trace(density._trace),
    }


def _read_density(payload: Payload) -> Density:
    from bnet.compat.format2_densities import read_posterior

    variables = payload["variables"]
    if "posterior" not in payload:
        return Density(variables, payload["mean"], payload["sd"])
    posterior, trace = read_posterior(payload["posterior"]), _read_trace(payload["trace"])
    if not payload["labels"]:
        return density_of(variables, [0], posterior, trace)
    return Density(
        variables, posterior.mean, posterior.covariance.diagonal() ** 0.5, posterior, payload["labels"], trace
    )


def _write_assignment(assignment: Assignment) -> Payload:
    assignment = with_probability(assignment)
    return {
        "states": assignment.states,
        "value": assignment._value,
        "exact": assignment._exact,
        "measure": assignment._measure,
        "trace": _write_trace(assignment._trace),
    }


def _read_assignment(payload: Payload) -> Assignment:
    trace = _read_trace(payload["trace"])
    return Assignment(payload["states"], payload["value"], payload["exact"], payload["measure"], trace)


def _write_classification(classification: Classification) -> Payload:
    return {field.name: _VERDICT.write(getattr(classification, field.name)) for field in fields(classification)}


def _read_classification(payload: Payload) -> Classification:
    return Classification(**{rule: _VERDICT.read(verdict) for rule, verdict in payload.items()})


def _write_ranking(ranking: Ranking[Any]) -> Payload:
    kinds = [type(item).__name__ for item in ranking]
    items = [(kind, KINDS[kind].write(item)) for kind, item in zip(kinds, ranking, strict=True)]
    return {"items": items, "header": ranking._header, "title": ranking._title}


def _read_ranking(payload: Payload) -> Ranking[Any]:
    items = [KINDS[kind].read(item) for kind, item in payload["items"]]
    return Ranking(items, payload["header"], payload["title"])


def _write_table(table: Table) -> Payload:
    """A column of a user's data has a third item, which is its cells as a stream in Arrow's IPC format."""
    payload: Payload = {}
    for column in columns_of(table):
        typed = () if column.arrow is None else (_write_arrow(column.arrow),)
        payload[column.name] = (column.states, column.values, *typed)
    return payload


def _read_table(payload: Payload) -> Table:
    columns = []
    for name, (states, values, *typed) in payload.items():
        columns.append(Column(name, states, values, _read_arrow(typed[0]) if typed else None))
    return Table(columns)


def _write_policy(policy: Policy) -> Payload:
    about = {"decision": policy._decision, "options": policy._options, "is_total": policy._is_total}
    return {"table": _write_table(policy), "best": policy._best, **about}


def _read_policy(payload: Payload) -> Policy:
    content = columns_of(_read_table(payload["table"]))
    return Policy(content, payload["decision"], payload["options"], payload["best"], is_total=payload["is_total"])


def _write_solution(solution: Solution) -> Payload:
    """The distribution is the kind and the payload of a result or, if there is none, of the error that says why."""
    total: object
    try:
        total = solution.distribution
    except errors.TooLarge as error:
        total = error
    except errors.QueryError as error:
        total = errors.QueryError(*error.args)
    kind = type(total).__name__
    return {
        "expected_utility": solution.expected_utility,
        "policy": {name: _write_policy(policy) for name, policy in solution.policy.items()},
        "distribution": (kind, KINDS[kind].write(total)),
    }


def _read_solution(payload: Payload) -> Solution:
    policies = {name: _read_policy(policy) for name, policy in payload["policy"].items()}
    kind, written = payload["distribution"]

    def distribution() -> Any:
        total = KINDS[kind].read(written)
        if isinstance(total, errors.BnetError):
            raise total
        return total

    return Solution(payload["expected_utility"], lambda: policies, distribution)


def _write_arrow(cells: Any) -> bytes:
    import pyarrow as pa

    table, stream = pa.table({"cells": cells}), pa.BufferOutputStream()
    with pa.ipc.new_stream(stream, table.schema) as writer:
        writer.write_table(table)
    return bytes(stream.getvalue())


def _read_arrow(stream: bytes) -> Any:
    import pyarrow as pa

    return pa.ipc.open_stream(stream).read_all().column(0)


def _write_path(path: "StatePath") -> Payload:
    return {"states": dict(path.states), "positions": dict(path.positions), "log_probability": path.log_probability}


def _read_path(payload: Payload) -> "StatePath":
    from bnet.api.scanning import StatePath

    return StatePath(payload["states"], payload["positions"], payload["log_probability"])


def _no_such_variable(*arguments: object) -> BaseException:
    from bnet.api.by_variable import _NoSuchVariable

    return _NoSuchVariable(*arguments)


# Each has the name of its class. If a class is renamed, both names must be listed.
KINDS: dict[str, Kind] = {
    "Network": Kind(_write_network, _read_network),
    "HMM": Kind(_write_hmm, _read_hmm),
    "Builder": Kind(_write_builder, _read_builder),
    "Tracker": Kind(_write_tracker, _read_tracker),
    "Variable": Kind(write_variable, read_variable),
    "About": _by_fields(About),
    "Index": _by_fields(Index),
    "Likelihood": _by_fields(Likelihood),
    "Distribution": Kind(_write_distribution, _read_distribution),
    "Density": Kind(_write_density, _read_density),
    "Assignment": Kind(_write_assignment, _read_assignment),
    "Estimate": Kind(lambda estimate: _write_trace(estimate._trace), lambda trace: Estimate(_read_trace(trace))),
    "Independence": _by_fields(Independence),
    "Table": Kind(_write_table, _read_table),
    "Policy": Kind(_write_policy, _read_policy),
    "Solution": Kind(_write_solution, _read_solution),
    "RealSteps": Kind(_write_real_steps, _read_real_steps),
    "StatePath": Kind(_write_path, _read_path),
    "Report": _REPORT,
    "CrossValidatedAccuracy": _by_fields(CrossValidatedAccuracy),
    "CrossValidatedError": _by_fields(CrossValidatedError),
    "Plan": _by_fields(Plan),
    "ParameterCount": _by_fields(ParameterCount),
    "Ranking": Kind(_write_ranking, _read_ranking),
    "Influence": _by_fields(Influence),
    "Suggestion": _by_fields(Suggestion),
    "Sensitivity": _by_fields(Sensitivity),
    "Classification": Kind(_write_classification, _read_classification),
    "Verdict": _VERDICT,
    "BnetError": _by_arguments(errors.BnetError),
    "ModelError": _by_arguments(errors.ModelError),
    "QueryError": _by_arguments(errors.QueryError),
    "DataError": _by_arguments(errors.DataError),
    "ImpossibleEvidence": _by_arguments(errors.ImpossibleEvidence),
    "TooLarge": _by_arguments(errors.TooLarge),
    "BnetWarning": _by_arguments(errors.BnetWarning),
    "_NoSuchOutcome": _by_arguments(results._NoSuchOutcome),
    "_NoSuchVariable": _by_arguments(_no_such_variable),
    # An estimator is pickled under its own class, which may be a user's. This kind is its private attributes.
    "NaiveBayes statistics": Kind(_write_naive_bayes, _read_naive_bayes),
}
