"""Fitting a network to a table: by counting where that is enough, and else by EM."""

import functools
from collections.abc import Collection, Set
from dataclasses import replace
from typing import Any

import numpy as np

from bnet.arrays import Array, for_numpy
from bnet.cpds.base import Replacements
from bnet.cpds.gaussian import GaussianMixture
from bnet.cpds.linear_gaussian import LinearGaussian
from bnet.cpds.parameters import Parameters
from bnet.cpds.statistics import Moments
from bnet.data.sources import RecordSource
from bnet.errors import DataError, warn
from bnet.inference.engine import Engine
from bnet.learning.cases import open_cases
from bnet.learning.counting import CompleteCaseStatistics, complete_case_statistics, expected_statistics, states_in
from bnet.learning.diagrams import idle_decisions
from bnet.learning.em import EMOptions, EMRun, count_once, run_em
from bnet.learning.latent import latent_after_fit
from bnet.learning.outcome import Coverage, Fit, finish
from bnet.learning.report import Report
from bnet.learning.scales import starting_moments
from bnet.learning.selection import Selection
from bnet.learning.statistics import Statistics, all_parameters, by_parameters
from bnet.model.dag import Model
from bnet.notation import counted, listing


def fit_network(
    selection: Selection, table: Any, weights: Any, options: EMOptions, engine: Engine, *, warns_of_unseen: bool = True
) -> tuple[Model, Report]:
    """Return the model with the selected numbers fitted to a table, and the report."""
    model, groups, parameters = selection.model, selection.groups, all_parameters(selection.model)
    source = open_cases(table, model, weights=_row_weights(weights))
    complete = count_complete_cases(source, model, set(selection.names))
    if complete.rows == 0:
        raise DataError(f"{source.reader.raw_table.name} has no rows to learn from")
    for note in source.notes:
        warn(note)

    def e_step(current: Replacements) -> Statistics[Parameters]:
        total = Statistics[int]()
        of_records = functools.partial(
            expected_statistics, engine.on(model.with_parameters(current)), set(selection.names)
        )
        for statistics in source.map(of_records):
            total.absorb(statistics)
        return by_parameters(total, parameters)

    counts = by_parameters(complete.statistics, parameters)
    if complete.needs_em:
        source.keep()
        overall = by_parameters(complete.overall, parameters)
        constant = _constant_parents(selection, complete)
        overall.update(starting_moments(model, complete.of_variables, set(constant.values())))
        run = run_em(groups, counts, overall, e_step, options, constant.keys())
        for group, fitted in zip(groups, run.fitted, strict=True):
            if name := constant.get(group.original):
                _warn_if_collapsed(name, complete.of_variables[name], fitted, overall[group.original])
    else:
        run = count_once(groups, counts)
    coverage = _coverage(model, source, complete)
    fit = finish(selection, run, options, coverage, warns_of_unseen=warns_of_unseen)
    idle = idle_decisions(model, _value_counts(source, complete))
    unobserved = _unobserved(model, source, complete, coverage) - idle - set(map(model.declared_name, idle))
    fitted_model = replace(model.with_parameters(fit.new), latent=latent_after_fit(selection, model.latent, unobserved))
    return fitted_model, _report(selection, source, complete, run, fit, idle)


def _constant_parents(selection: Selection, complete: CompleteCaseStatistics) -> dict[Parameters, str]:
    """Return the learned continuous parents that have gaps and only one value, by their parameters."""
    model, constant = selection.model, dict[Parameters, str]()
    parents = {parent for family in model.ancestry(complete.of_variables).values() for parent in family.parents}
    for name, moments in complete.of_variables.items():
        is_learned = name in selection.names or model.declared_name(name) in selection.names
        is_constant = 0 < complete.seen[name] < complete.rows and not moments.variance_floor.any()
        if name in parents and is_learned and is_constant:
            constant |= dict.fromkeys(model.family(name).distribution.parameters, name)
    # Other members of a plate may give the table that they share a scale.
    for name, moments in complete.of_variables.items():
        if moments.variance_floor.any():
            for parameters in model.family(name).distribution.parameters:
                constant.pop(parameters, None)
    return constant


def _warn_if_collapsed(name: str, values: Moments, fitted: Parameters, overall: Moments) -> None:
    """Warn if EM has shrunk the normal of a constant parent onto its value. Its children may have kept it wide."""
    if (
        isinstance(fitted, GaussianMixture | LinearGaussian)
        and fitted.deviations.min() ** 2 < 2 * overall.variance_floor[-1]
    ):
        warn(
            f"{name} is {values.means.item():g} wherever it has a value, so its deviation is only the variance floor, "
            "and the data say nothing of its effect on others"
        )


def _row_weights(weights: Any) -> str | Array | None:
    """Return the name of a column of weights, or the weights as an array."""
    if weights is None or isinstance(weights, str):
        return weights
    try:
        return np.array(for_numpy(weights), float).reshape(len(weights))
    except (TypeError, ValueError):
        raise DataError("the weights are the name of a column, or a number for each row") from None


def count_complete_cases(source: RecordSource, model: Model, learned: Collection[str]) -> CompleteCaseStatistics:
    """Return the sum of `complete_case_statistics` over all the records of a table."""
    total = CompleteCaseStatistics()
    for each in source.map(functools.partial(complete_case_statistics, model, learned)):
        total.absorb(each)
    return total


def latent_variables(model: Model, source: RecordSource, complete: CompleteCaseStatistics) -> list[str]:
    """Return the variables that have no value in any row, other than definitions."""
    never_seen = dict.fromkeys([*source.reader.absent, *(name for name, count in complete.seen.items() if count == 0)])
    return [name for name in never_seen if model.family(name).distribution.definition is None]


def _report(
    selection: Selection, source: RecordSource, complete: CompleteCaseStatistics, run: EMRun, fit: Fit, idle: Set[str]
) -> Report:
    """Return the report of a fit, which does not count the `idle` decisions as missing."""
    left_out, rows = {*source.reader.absent, *idle}, complete.rows
    missing = {name: rows - count for name, count in complete.seen.items() if 0 < count < rows and name not in left_out}
    latent = [name for name in latent_variables(selection.model, source, complete) if name not in idle]
    notes = fit.notes + [f"{listing(names)} share one table, learned from them all" for names in selection.shared]
    if source.reader.unused:
        notes.append(f"columns not used: {listing(source.reader.unused)}")
    if complete.empty_rows:
        notes.append(f"left out {counted(complete.empty_rows, 'row')} with nothing in them")
    return Report(rows, missing, latent, fit.unseen, run.history, run.converged, notes)


def _value_counts(source: RecordSource, complete: CompleteCaseStatistics) -> dict[str, int]:
    """Return how many values each single variable has in the data."""
    return dict.fromkeys(source.reader.absent, 0) | dict(complete.seen)


def _unobserved(model: Model, source: RecordSource, complete: CompleteCaseStatistics, coverage: Coverage) -> set[str]:
    """Return the declarations that have no value in the data, and such members of the other plates."""
    never_seen = (name for name, count in _value_counts(source, complete).items() if count == 0)
    members = {name for name in never_seen if model.declared_name(name) in coverage.observed}
    return members | (model.variables.keys() - coverage.observed)


def _coverage(model: Model, source: RecordSource, complete: CompleteCaseStatistics) -> Coverage:
    counts = _value_counts(source, complete)
    incomplete = dict.fromkeys(model.declared_name(name) for name, count in counts.items() if count < complete.rows)
    # A plate that is a sparse matrix has no counts, and is observed throughout.
    observed = model.variables.keys() - incomplete
    observed.update(model.declared_name(name) for name, count in counts.items() if count)

    def states_seen(name: str) -> set[int]:
        members = list(model.variables[name].members())
        return set().union(*source.map(functools.partial(states_in, members)))

    return Coverage(observed, list(incomplete), states_seen)
