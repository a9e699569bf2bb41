"""The score of a whole table under a network: its log-likelihood, BIC, AIC or BDeu."""

import functools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from bnet.arrays import Array, configuration_of
from bnet.cpds.base import TabularCPD
from bnet.cpds.categorical import CategoricalRows
from bnet.cpds.decisions import NO_PROBABILITIES
from bnet.cpds.parameters import Parameters
from bnet.data.records import Records
from bnet.data.sources import RecordSource
from bnet.errors import DataError, QueryError, TooLarge, warn
from bnet.inference.engine import Engine
from bnet.learning.cases import open_cases
from bnet.learning.counting import CompleteCaseStatistics, with_gates_filled
from bnet.learning.criteria import AIC, BDEU, BIC, LOG_LIKELIHOOD, free_parameters, penalised, require_score
from bnet.learning.em import EMOptions
from bnet.learning.fitting import count_complete_cases, fit_network, latent_variables
from bnet.learning.prediction import rows_text, score_records
from bnet.learning.priors import Prior
from bnet.learning.selection import MAX_LEARNED_ENTRIES, Selection
from bnet.learning.statistics import all_parameters, by_parameters
from bnet.learning.tied import stated_sample_sizes
from bnet.model.dag import Model, not_learned, require_variables
from bnet.notation import counted, listing

# A saved probability, or a worth as a share of itself, may have been rounded by this much.
_ROUNDING = 1e-6


@dataclass
class TableScores:
    """Some scores of a table, by name, with what they were made from."""

    scores: dict[str, float]
    parameters: int
    # The rows that have any value, and those that have none.
    rows: int
    empty_rows: int
    unused_columns: Sequence[str]
    # The variables that have no value in any row, other than definitions.
    latent: Sequence[str] = ()
    # The log-likelihood in BIC and AIC, if either was asked for.
    maximised_log_likelihood: float | None = None
    # Which rows make a score -inf, as a message says it.
    impossible_rows: str = ""


def table_scores(engine: Engine, table: Any, names: Sequence[str], ess: float = 1) -> TableScores:
    """Return the named scores of a table. An unknown state is an error, since leaving it out would flatter."""
    model = require_variables(engine.model)
    if model.decisions:
        raise QueryError(NO_PROBABILITIES)
    for name in names:
        require_score(name)
    if BDEU in names:
        _require_bdeu(model, ess)
    if LOG_LIKELIHOOD in names and model.unlearned:
        raise not_learned(model.unlearned[0])
    source = open_cases(table, model)
    is_penalised = BIC in names or AIC in names
    with_worth = _tables_with_worth(model) if is_penalised else []
    counts = count_complete_cases(source, model, set(with_worth))
    for note in source.notes:
        warn(note)
    if counts.rows == 0:
        raise DataError(f"{source.reader.raw_table.name} has no rows to score")

    latent = latent_variables(model, source, counts)
    result = TableScores({}, free_parameters(model), counts.rows, counts.empty_rows, source.reader.unused, latent)
    if BDEU in names:
        result.scores[BDEU] = _bdeu(model, source, counts, ess)
    own_log_likelihood = None
    if LOG_LIKELIHOOD in names:
        own_log_likelihood, result.impossible_rows = _log_likelihood(engine, source)
        result.scores[LOG_LIKELIHOOD] = own_log_likelihood
    if is_penalised:
        best = _without_priors(model, with_worth, counts)
        if model.unlearned:
            best, _ = fit_network(
                Selection(best, None, Prior()), table, None, EMOptions(), engine, warns_of_unseen=False
            )
        if best is model and own_log_likelihood is not None:
            maximised = own_log_likelihood
        else:
            maximised, result.impossible_rows = _log_likelihood(engine.on(best), source)
        result.maximised_log_likelihood = maximised
        for name in (BIC, AIC):
            result.scores[name] = penalised(name, maximised, result.parameters, result.rows)
    return result


def _log_likelihood(engine: Engine, source: RecordSource) -> tuple[float, str]:
    """Return the sum over all rows, and the text that names the impossible ones."""
    total, first, impossible = 0.0, 0, []
    for logs in source.map(functools.partial(score_records, engine, None)):
        total += float(logs.sum())
        impossible.append(first + np.flatnonzero(logs[:, 0] == -np.inf))
        first += len(logs)
    rows = np.concatenate(impossible)
    if not len(rows):
        return total, ""
    return total, f"{counted(len(rows), 'impossible row')}: {rows_text(source.reader.raw_table, rows)}"


def _tables_with_worth(model: Model) -> list[str]:
    """Return the families whose CPT says what some row is worth."""
    return [
        name
        for name, family in model.families.items()
        if isinstance(cpd := family.distribution, TabularCPD) and (stated_sample_sizes(cpd.rows) > 0).any()
    ]


def _without_priors(model: Model, names: Sequence[str], complete: CompleteCaseStatistics) -> Model:
    """Return the model with maximum-likelihood rows in each CPT that was fitted to just these counts with a prior."""
    seen = by_parameters(complete.statistics, all_parameters(model))
    tied: dict[str, list[CategoricalRows]] = {}
    for name in names:
        family = model.families[name]
        tied.setdefault(family.tie or name, []).append(family.distribution.cpt.rows)
    new: dict[Parameters, Parameters] = {}
    for members in tied.values():
        counts = sum((seen[each] for each in members if each in seen), members[0].empty_statistics())
        for rows in members:
            has_worth = stated_sample_sizes(rows) > 0
            if _adds_a_constant(rows, counts, has_worth):
                maximised = rows.maximise(counts, has_worth, pooling=False, variance_floor=0)
                new[rows] = maximised.with_origin(rows.origin)
    return model.with_parameters(new) if new else model


def _adds_a_constant(rows: CategoricalRows, counts: Array, has_worth: Array) -> bool:
    """Return whether some rows are the counts plus one pseudo-count, 0 or more, in every entry that they allow."""
    worths, probabilities, counts = (
        stated_sample_sizes(rows)[has_worth, None],
        rows.floats[has_worth],
        counts[has_worth],
    )
    is_allowed = probabilities > 0
    if counts[~is_allowed].any():
        return False
    # So that a rounded row adds up to 1, one entry may have taken the rounding of all the others.
    errors = _ROUNDING * worths * probabilities.shape[1]
    pseudo_counts = probabilities * worths - counts
    least, most = (pseudo_counts - errors)[is_allowed].max(), (pseudo_counts + errors)[is_allowed].min()
    return bool(max(least, 0) <= most)


def _require_bdeu(model: Model, ess: float) -> None:
    if not (isinstance(ess, Real) and 0 < ess < math.inf):
        raise QueryError(f"ess must be a number above 0, not {ess!r}")
    if continuous := [name for name, variable in model.variables.items() if not variable.is_discrete]:
        raise QueryError(f"BDeu is for discrete networks, and this has real variables: {listing(continuous)}; use BIC")


def _bdeu(model: Model, source: RecordSource, complete: CompleteCaseStatistics, ess: float) -> float:
    """Return the log marginal likelihood of the graph under a BDeu prior (Heckerman, Geiger and Chickering, 1995)."""
    # A `let` without a column is worked out, and has no term of its own.
    absent = set(source.reader.absent)
    names = [name for name in model.names if name not in absent or model.family(name).distribution.definition is None]
    if latent := [name for name in names if complete.seen[name] == 0]:
        raise DataError(f"BDeu needs a value of every variable, and the table has none of {listing(latent)}; use BIC")
    if gaps := [
        f"{complete.rows - complete.seen[name]:,} in {name}" for name in names if complete.seen[name] < complete.rows
    ]:
        raise DataError(f"BDeu needs complete rows, and the table has gaps: {listing(gaps)}; use BIC")
    for name in names:
        if model.family(name).distribution.configurations * len(model.states(name)) > MAX_LEARNED_ENTRIES:
            raise TooLarge(f"BDeu counts full tables, and that of '{name}' has over {MAX_LEARNED_ENTRIES:,} entries")

    totals: dict[str, Array] = {}
    for part in source.map(functools.partial(_family_counts, model, names)):
        totals = {name: totals.get(name, 0) + counts for name, counts in part.items()}
    of_entries = (_log_rising_factorials(ess / counts.size, counts) for counts in totals.values())
    of_rows = (_log_rising_factorials(ess / len(counts), counts.sum(axis=1)) for counts in totals.values())
    return math.fsum(of_entries) - math.fsum(of_rows)


def _family_counts(model: Model, names: Sequence[str], records: Records) -> Mapping[str, Array]:
    """Return each variable's counts, as (configurations, states), from rows that are either complete or empty."""
    filled = with_gates_filled(model, records)
    complete = filled.take(np.flatnonzero(filled.present(names[0])))
    counts = {}
    for name in names:
        members = [*model.family(name).parents, name]
        sizes = [len(model.states(member)) for member in members]
        entries = configuration_of([complete.columns[member] for member in members], sizes, complete.count)
        counts[name] = np.bincount(entries, minlength=math.prod(sizes)).reshape(-1, sizes[-1])
    return counts


def _log_rising_factorials(start: float, counts: Array) -> float:
    """Return the sum of log Γ(start + count) - log Γ(start) over some counts."""
    values, repeats = np.unique(counts, return_counts=True)
    return float(repeats @ np.array([math.lgamma(start + value) - math.lgamma(start) for value in values.tolist()]))
