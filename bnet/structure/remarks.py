"""What the report says about the columns of a table and about the graph that was learned from it."""

import math
from collections.abc import Sequence

import numpy as np

from bnet.arrays import Array
from bnet.cpds.statistics import VARIANCE_FLOOR
from bnet.errors import warn
from bnet.learning.criteria import SCORE_TITLES
from bnet.model.dag import Model
from bnet.notation import columns, counted, listing
from bnet.structure.cases import Batch, Families
from bnet.structure.columns import AS_ASKED
from bnet.structure.constraints import Constraints
from bnet.structure.encoding import EncodedTable
from bnet.structure.options import SearchOptions
from bnet.structure.schema import Schema
from bnet.structure.searching import Search
from bnet.structure.tables import Tables

# That of a normal distribution is 3, and that of an exponential one 9.
_HIGHEST_KURTOSIS = 8


def warn_of_columns_left_out(schema: Schema) -> None:
    """Warn once of the columns that are left out although the user did not ask for that."""
    left_out = [
        f"'{title}' ({treatment.remark})"
        for title, treatment in schema.described_columns
        if treatment.variable is None and treatment.remark != AS_ASKED
    ]
    if left_out:
        warn(f"left out {counted(len(left_out), 'column')}: {listing(left_out)}; to keep a column, give its kind")


def of_graph(
    table: EncodedTable, search: Search, tables: Tables, constraints: Constraints, options: SearchOptions, model: Model
) -> list[str]:
    """Return the lines of the report, and warn of what makes the network doubtful."""
    schema = table.schema
    notes = (
        [f"left out {counted(table.empty_rows, 'row')} with nothing in the columns used"] if table.empty_rows else []
    )
    notes += columns([["column", "treatment"], *([title, str(each)] for title, each in schema.described_columns)])

    summary = counted(model.graph.number_of_edges(), "edge")
    if model.undirected:
        summary += f", {len(model.undirected):,} of them in a direction that the data do not determine"
    notes.append(summary)
    discrete_count = len(schema.sizes)
    is_forced = search.are_parents & ~constraints.has_known_direction
    if is_forced[discrete_count:, :discrete_count].any():
        notes.append("an edge between a categorical and a gaussian column always points to the gaussian one")
    if table.gaps:
        notes.append("the gaps were estimated by structural EM")
    else:
        score = search.scorer(options.score, math.inf).of_statistics(tables) + schema.change_of_units(table.rows)
        notes.append(f"{SCORE_TITLES[options.score]} {score:,.3f}")

    for doubt in (
        *_too_few_rows(table, model),
        *_far_from_normal(table, tables),
        *_exact_fits(schema, tables),
        *_lost_dependences(schema, search, constraints, options),
    ):
        warn(doubt)
        notes.append(doubt)
    return notes


def _too_few_rows(table: EncodedTable, model: Model) -> list[str]:
    if table.rows >= len(model.variables) or not model.graph.number_of_edges():
        return []
    size = f"{table.rows:,} rows for {len(model.variables):,} columns"
    return [f"with {size}, many edges are due to chance; 'bootstrap' shows which of them hold"]


def _far_from_normal(table: EncodedTable, tables: Tables) -> list[str]:
    """Describe the variables with outliers or a long tail, whose variance differs between any groups by chance."""
    schema, discrete_count = table.schema, len(table.schema.sizes)
    has_discrete_parent = tables.are_parents[discrete_count:, :discrete_count].any(axis=1)
    if not has_discrete_parent.any():
        return []
    counts, fourth_powers = table.batches.sum(_fourth_powers)
    is_doubtful = has_discrete_parent & (fourth_powers > _HIGHEST_KURTOSIS * counts)
    if not is_doubtful.any():
        return []
    names = listing(schema.variables[discrete_count + each].name for each in np.flatnonzero(is_doubtful))
    return [
        f"the values of {names} are far from normal, with outliers or a long tail, so their edges may be false; "
        "give such a column the kind 'binned', or take its logarithm"
    ]


def _fourth_powers(batches: Sequence[Batch]) -> Array:
    """Return the count and the sum of the fourth powers of each standardised variable."""
    squares = (batch.reals[:, 1:] ** 2 for batch in batches)
    return np.asarray(sum(np.array([(each >= 0).sum(axis=0), np.nansum(each**2, axis=0)]) for each in squares))


def _exact_fits(schema: Schema, tables: Tables) -> list[str]:
    continuous = range(len(schema.sizes), len(schema.variables))
    exact = [
        schema.variables[each].name for each in continuous if tables.regressions(each)[:, -1].min() <= VARIANCE_FLOOR
    ]
    if not exact:
        return []
    return [
        f"the parents of {listing(exact)} give the value exactly, at least for some states, so the deviation there is "
        "only the variance floor; if such a column is computed from others, ignore it"
    ]


def _lost_dependences(schema: Schema, search: Search, constraints: Constraints, options: SearchOptions) -> list[str]:
    """Describe the related pairs in which the user lets only the continuous variable be the parent, which it cannot."""
    discrete_count = len(schema.sizes)
    is_one_way = constraints.forbidden & ~constraints.forbidden.T
    is_one_way[:discrete_count] = is_one_way[:, discrete_count:] = False
    children = np.flatnonzero(is_one_way.any(axis=1))
    if len(children) == 0:
        return []
    scores = search.scorer(options.score, math.inf).unconstrained(Families(children, search.are_parents[children]))
    would_gain = is_one_way[children] & (scores > scores[np.arange(len(children)), children][:, None])
    names = [variable.name for variable in schema.variables]
    edges = [f"{names[children[row]]} -> {names[other]}" for row, other in np.argwhere(would_gain)]
    if not edges:
        return []
    return [
        f"the data may call for {listing(edges)}, but a gaussian column cannot be the parent of a categorical one, and "
        "the other direction is ruled out; give the gaussian one the kind 'binned'"
    ]
