"""Completing the rows of a table: the jointly likeliest states of their gaps, and the means of missing numbers."""

import functools
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from bnet.arrays import Array
from bnet.data.records import Records
from bnet.graph.orders import good_order
from bnet.inference.engine import Engine
from bnet.inference.factor_graph import FactorGraph
from bnet.inference.rows.buckets import RowBuckets
from bnet.inference.rows.hybrid import RowReduction, reduced_pieces
from bnet.inference.rows.mixtures import RowMixtures
from bnet.inference.rows.pieces import in_pieces
from bnet.inference.rows.task import Task


class Completion(NamedTuple):
    """The likeliest states of some variables in each row, with masks of the rows in which they mean nothing."""

    states: dict[str, Array]
    is_impossible: Array
    # The rows that are left to a query of their own, and may yet turn out to be impossible.
    is_deferred: Array


def likeliest_in_rows(engine: Engine, records: Records, wanted: Mapping[str, Array]) -> Completion:
    """Return the marginal MAP of each row. `wanted` has a mask of the rows in which a discrete variable is maximised.

    Whatever else a row lacks is summed out.
    """

    def wanted_in(piece: Records) -> dict[str, Array]:
        first = piece.first - records.first
        return {name: mask[first : first + piece.count] for name, mask in wanted.items()}

    def of_piece(piece: Records) -> Completion:
        return _by_buckets(engine, piece, wanted_in(piece))

    def of_reduction(reduction: RowReduction) -> Completion:
        reduction.solve({}, leaves_out_inexact=True)
        # Evaluating also settles which atoms count, and scores the factors that have no discrete variable.
        logs = np.concatenate([piece.logs[:, 0] for piece in reduction.evaluations(counting=False)])
        completion = _by_buckets(*reduction.discrete(), wanted_in(reduction.records))
        return Completion(completion.states, logs == -np.inf, completion.is_deferred | reduction.is_inexact)

    if engine.model.is_hybrid:
        parts = list(reduced_pieces(of_reduction, engine, records, None, list(wanted)))
    else:
        parts = list(in_pieces(of_piece, records, len(engine.model.names)))
    return Completion(
        {name: np.concatenate([part.states[name] for part in parts]) for name in wanted},
        np.concatenate([part.is_impossible for part in parts]),
        np.concatenate([part.is_deferred for part in parts]),
    )


def _by_buckets(engine: Engine, records: Records, wanted: Mapping[str, Array]) -> Completion:
    """Return the completion of rows on a network that is not hybrid."""
    task, nowhere = Task(engine, records), np.zeros(records.count, bool)
    graph = FactorGraph(engine.model, [*task.discrete, *task.needed], {}, tabulating=True)
    if graph.needs_functions:
        return Completion({name: records.columns[name] for name in wanted}, nowhere, ~nowhere)
    states = np.full((len(graph.sizes), records.count), -1, np.int32)
    for name in task.discrete:
        states[graph.numbers[name]] = records.columns[name]
    states[list(graph.known)] = 0  # These have only one state.

    buckets = RowBuckets(graph.sizes, states, engine.memory_limit)
    scopes = [graph.scope([*parents, variable]) for variable, parents in enumerate(graph.parents)]
    for scope, table in zip(scopes, graph.tables, strict=True):
        buckets.add(scope, table.logs)
    for parents, logs in zip(task.leaves.values(), task.likelihoods(records).scaled, strict=True):
        scopes.append(graph.scope(graph.numbers[parent] for parent in parents))
        buckets.add(scopes[-1], logs, is_by_row=True)

    order = _order(tuple(scopes), tuple(graph.sizes))
    is_maximised = {graph.numbers[name]: mask for name, mask in wanted.items()}
    # A sum and a maximum do not commute, so all of a row's sums come first.
    for variable in order:
        buckets.eliminate(variable, (states[variable] < 0) & ~is_maximised.get(variable, nowhere), maximising=False)
    for variable in order:
        buckets.eliminate(variable, (states[variable] < 0) & is_maximised.get(variable, nowhere), maximising=True)
    best = buckets.likeliest()
    return Completion(
        {name: best[graph.numbers[name]] for name in wanted}, buckets.logs == -np.inf, buckets.is_too_large
    )


@functools.lru_cache(maxsize=4)
def _order(scopes: tuple[tuple[int, ...], ...], sizes: tuple[int, ...]) -> Sequence[int]:
    """Return a greedy elimination order, which each piece of a long table asks for again."""
    return good_order(scopes, sizes, runs=0).variables


def means_in_rows(engine: Engine, records: Records, names: Sequence[str]) -> dict[str, Array]:
    """Return the columns of some continuous variables with posterior means in their gaps, as (rows, dimensions).

    A gap stays in a row that is impossible, or in which a table that matters is not linear Gaussian.
    """
    families = {name: engine.model.family(name) for name in names}
    groups = {name: (*family.continuous_parents, name) for name, family in families.items()}

    def of_reduction(reduction: RowReduction) -> dict[str, Array]:
        solved = RowMixtures(reduction, groups)
        columns = {name: reduction.records.columns[name].copy() for name in names}
        for name, column in columns.items():
            for mixtures in solved.of(name):
                column[mixtures.rows, mixtures.dimension], _ = mixtures.moments()
        return columns

    parts = list(reduced_pieces(of_reduction, engine, records, None, names))
    return {name: np.concatenate([part[name] for part in parts]) for name in names}
