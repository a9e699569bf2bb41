"""Fitting a network to a table: by counting where that is enough, and else by EM."""

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from bnet.arrays import Array, configuration_at
from bnet.data.sources import RecordSource, open_source
from bnet.errors import DataError, warn
from bnet.learning.counting import CompleteCaseStatistics, all_blocks, complete_case_statistics, expected_statistics
from bnet.learning.em import EMOptions, EMRun, gathered, replacements, run_em
from bnet.learning.report import Report
from bnet.learning.selection import Selection
from bnet.learning.statistics import Statistics
from bnet.learning.tied import TiedParameters
from bnet.model.blocks import Parameters
from bnet.model.dag import Model
from bnet.model.densities import DensityCPD
from bnet.model.evidence import finding_text
from bnet.model.gates import DeterministicCPD
from bnet.model.tables import CategoricalRows, TabularCPD
from bnet.notation import counted, listing


def fit_network(
    selection: Selection, table: Any, weights: Any, search: EMOptions, memory_limit: int
) -> tuple[Model, Report]:
    model, parts = selection.model, selection.parts
    source = open_source(table, model, weights=row_weights(weights))
    census = count_source(source, selection)
    for note in source.notes:
        warn(note)
    originals = all_blocks(model)

    def by_block(statistics: Statistics[int]) -> Statistics[Parameters]:
        named = Statistics({originals[number]: statistic for number, statistic in statistics.items()})
        named.log_likelihood = statistics.log_likelihood
        return named

    def expect(blocks: Mapping[Parameters, Parameters]) -> Statistics[Parameters]:
        total = Statistics[int]()
        for statistics in source.map(
            functools.partial(expected_statistics, model.with_parameters(blocks), memory_limit)
        ):
            total.absorb(statistics)
        return by_block(total)

    if census.needs_em:
        source.keep()
        climb = run_em(parts, by_block(census.statistics), by_block(census.scales), expect, search)
    else:
        seen = gathered(parts, by_block(census.statistics))
        climb = EMRun([part.m_step(each) for part, each in zip(parts, seen, strict=True)], [], True)
    new, unseen, notes = finish(parts, climb, search, functools.partial(_example, model))
    notes += [f"{listing(names)} share one table, learned from them all" for names in selection.shared]
    counts = {name: count for name, count in census.seen.items() if count and name not in source.reader.absent}
    hidden = [*source.reader.absent, *(name for name, count in census.seen.items() if not count)]
    hidden = [
        name for name in dict.fromkeys(hidden) if not isinstance(model.family(name).distribution, DeterministicCPD)
    ]
    notes += [f"columns not used: {listing(source.reader.unused)}"] * bool(source.reader.unused)
    notes += [f"left out {counted(census.empty_rows, 'row')} with nothing in them"] * bool(census.empty_rows)
    gaps = {name: census.rows - count for name, count in counts.items() if count < census.rows}
    return model.with_parameters(new), Report(census.rows, gaps, hidden, unseen, climb.history, climb.converged, notes)


def row_weights(weights: Any) -> Any:
    """The name of a column, or an array."""
    if weights is None or isinstance(weights, str):
        return weights
    try:
        return np.array(weights, float).reshape(len(weights))
    except (TypeError, ValueError):
        raise DataError("the weights are the name of a column, or a number for each row") from None


def count_source(source: RecordSource, selection: Selection) -> CompleteCaseStatistics:
    census = CompleteCaseStatistics()
    for each in source.map(functools.partial(complete_case_statistics, selection.model, set(selection.names))):
        census.absorb(each)
    if not census.rows:
        raise DataError(f"{source.reader.sheet.name} has no rows to learn from")
    return census


def finish(
    parts: Sequence[TiedParameters], climb: EMRun, search: EMOptions, example: Callable[[str, Array], str]
) -> tuple[dict[Parameters, Parameters], dict[str, int], list[str]]:
    """The fitted blocks, how many rows of each table the data never reached, and notes for the report."""
    if not (climb.converged or search.iterations):
        warn(f"EM was still improving after {len(climb.history):,} iterations; allow more")
    blocks = [part.finished(block) for part, block in zip(parts, climb.blocks, strict=True)]
    unseen, examples, is_guessed = dict[str, int](), list[str](), False
    for part, block in zip(parts, blocks, strict=True):
        assert block.origin.worth is not None
        before = (part.prior if isinstance(block, CategoricalRows) else part.prior.counts).sum(axis=1)
        rows = np.flatnonzero(part.rows & (block.origin.worth <= before * (1 + 1e-12)))
        if len(rows):
            unseen[part.name] = unseen.get(part.name, 0) + len(rows)
            examples.append(f"{len(rows):,} of {part.name}{example(part.name, rows)}")
            is_guessed |= part.previous is not part.template and not before[rows].all()
    notes = []
    if examples:
        fallback = (
            "are uniform, or for a density that of all the data" if is_guessed else "keep their prior, or their numbers"
        )
        notes.append(f"rows for combinations that never occur {fallback}: {listing(examples, 5)}")
        if is_guessed:
            warn(notes[-1])
    return replacements(parts, blocks), unseen, notes


def _example(model: Model, name: str, rows: Array) -> str:
    family = model.families[name]
    table = family.distribution
    if (
        not (isinstance(table, TabularCPD | DensityCPD) and family.parents)
        or family.lags
        or family.index_axis is not None
    ):
        return ""
    states = configuration_at(int(np.isin(table.row_of, rows).argmax()), table.sizes)
    return f" (as for {listing(map(functools.partial(finding_text, model), family.parents, states))})"
