"""Fitting a network to a table: by counting where that is enough, and else by EM."""

import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from bnet.arrays import Array, configuration_at
from bnet.cpds.base import Replacements, RowCPD
from bnet.cpds.parameters import Parameters
from bnet.data.sources import RecordSource, open_source
from bnet.errors import DataError, warn
from bnet.learning.counting import CompleteCaseStatistics, complete_case_statistics, expected_statistics
from bnet.learning.em import EMOptions, EMRun, replacements, run_em
from bnet.learning.report import Report
from bnet.learning.selection import Selection
from bnet.learning.statistics import Statistics, all_parameters, by_parameters
from bnet.learning.tied import TiedParameters, stated_sample_sizes
from bnet.model.dag import Model
from bnet.model.evidence import state_text
from bnet.notation import counted, listing


class Fit(NamedTuple):
    """The fitted parameters, how many rows of each table the data never reached, and notes for the report."""

    new: dict[Parameters, Parameters]
    unseen: dict[str, int]
    notes: list[str]


def fit_network(
    selection: Selection, table: Any, weights: Any, options: EMOptions, memory_limit: int
) -> tuple[Model, Report]:
    """Return the model with the selected numbers fitted to a table, and the report."""
    model, groups, parameters = selection.model, selection.groups, all_parameters(selection.model)
    source = open_source(table, model, weights=_row_weights(weights))
    complete = _count_complete_cases(source, selection)
    for note in source.notes:
        warn(note)

    def e_step(current: Replacements) -> Statistics[Parameters]:
        total = Statistics[int]()
        of_records = functools.partial(expected_statistics, model.with_parameters(current), memory_limit)
        for statistics in source.map(of_records):
            total.absorb(statistics)
        return by_parameters(total, parameters)

    counts = by_parameters(complete.statistics, parameters)
    if complete.needs_em:
        source.keep()
        run = run_em(groups, counts, by_parameters(complete.overall, parameters), e_step, options)
    else:
        run = EMRun([group.m_step(group.gather(counts)) for group in groups], [], converged=True)
    fit = finish(groups, run, options, functools.partial(_example, model))
    return model.with_parameters(fit.new), _report(selection, source, complete, run, fit)


def finish(
    groups: Sequence[TiedParameters], run: EMRun, options: EMOptions, example: Callable[[str, Array], str] | None = None
) -> Fit:
    """Return the outcome of a run, and warn of what it could not settle. `example` describes rows of a family."""
    if not run.converged and options.iterations is None:
        warn(f"EM was still improving after {len(run.history):,} iterations; allow more")
    fitted = [new.with_exact_rows(group.original, group.rows) for group, new in zip(groups, run.fitted, strict=True)]
    unseen: dict[str, int] = {}
    descriptions, is_guessed = [], False
    for group, new in zip(groups, fitted, strict=True):
        prior_sizes = new.sample_sizes(group.prior)
        rows = np.flatnonzero(group.rows & (stated_sample_sizes(new) <= prior_sizes * (1 + 1e-12)))
        if not len(rows):
            continue
        unseen[group.name] = unseen.get(group.name, 0) + len(rows)
        descriptions.append(f"{len(rows):,} of {group.name}{example(group.name, rows) if example else ''}")
        keeps_its_numbers = group.previous is group.original
        is_guessed |= not keeps_its_numbers and not prior_sizes[rows].all()
    notes = []
    if descriptions:
        guess = "are uniform, or for a density that of all the data"
        outcome = guess if is_guessed else "keep their prior, or their numbers"
        notes.append(f"rows for combinations that never occur {outcome}: {listing(descriptions, 5)}")
    if is_guessed:
        warn(notes[0])
    return Fit(replacements(groups, fitted), unseen, notes)


def _row_weights(weights: Any) -> str | Array | None:
    """Return the name of a column of weights, or the weights as an array."""
    if weights is None or isinstance(weights, str):
        return weights
    try:
        return np.array(weights, float).reshape(len(weights))
    except (TypeError, ValueError):
        raise DataError("the weights are the name of a column, or a number for each row") from None


def _count_complete_cases(source: RecordSource, selection: Selection) -> CompleteCaseStatistics:
    total = CompleteCaseStatistics()
    for each in source.map(functools.partial(complete_case_statistics, selection.model, set(selection.names))):
        total.absorb(each)
    if total.rows == 0:
        raise DataError(f"{source.reader.raw_table.name} has no rows to learn from")
    return total


def _report(
    selection: Selection, source: RecordSource, complete: CompleteCaseStatistics, run: EMRun, fit: Fit
) -> Report:
    absent, rows = source.reader.absent, complete.rows
    missing = {name: rows - count for name, count in complete.seen.items() if 0 < count < rows and name not in absent}
    never_seen = dict.fromkeys([*absent, *(name for name, count in complete.seen.items() if count == 0)])
    latent = [name for name in never_seen if selection.model.family(name).distribution.definition is None]
    notes = fit.notes + [f"{listing(names)} share one table, learned from them all" for names in selection.shared]
    if source.reader.unused:
        notes.append(f"columns not used: {listing(source.reader.unused)}")
    if complete.empty_rows:
        notes.append(f"left out {counted(complete.empty_rows, 'row')} with nothing in them")
    return Report(rows, missing, latent, fit.unseen, run.history, run.converged, notes)


def _example(model: Model, name: str, rows: Array) -> str:
    """Return the first configuration that these rows serve, in words, if the family's parents can say it."""
    family = model.families[name]
    cpd = family.distribution
    has_plain_parents = bool(family.parents) and not family.lags and family.index_axis is None
    if not (has_plain_parents and isinstance(cpd, RowCPD)):
        return ""
    states = configuration_at(int(np.isin(cpd.row_of, rows).argmax()), cpd.sizes)
    texts = [state_text(model, parent, state) for parent, state in zip(family.parents, states, strict=True)]
    return f" (as for {listing(texts)})"
