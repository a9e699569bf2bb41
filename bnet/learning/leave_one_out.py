"""Leaving one cell out of a row: what the rest of the row expects of that cell, and the row without it."""

import functools
import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from bnet.arrays import Array
from bnet.data.records import Records
from bnet.data.values import MISSING
from bnet.inference.rows.blankets import Blankets, Neighbourhood
from bnet.inference.rows.hybrid import RowReduction, reduced_pieces
from bnet.inference.rows.mixtures import RowMixtures
from bnet.learning.prediction import log_scores

# Logarithms that differ by less than this are equal but for rounding.
LOG_TIE = 1e-9


@dataclass
class Expectations:
    """The posterior of one variable given the rest of each row. Its arrays have NaN where it was not found.

    All but `entropies` have the shape (rows, dimensions), with one dimension for a discrete variable.
    """

    # The position of the likeliest state, or the mean.
    expected: Array
    deviations: Array
    # The log-probability of a value that is at most as expected as the row's own, which is the logarithm of a p-value.
    log_tails: Array
    # The log-probability of the row's own state. For a number, it is `log_tails` again.
    log_probabilities: Array
    # The entropy of each row's posterior. For a number it is that of a normal with the same variance.
    entropies: Array
    # Whether some row has no answer since a table is not linear Gaussian.
    is_inexact: bool = False


def expectations(
    blankets: Blankets, name: str, records: Records, is_chosen: Array, is_impossible: Array | None = None
) -> Expectations:
    """Return what the chosen rows expect of a column. In an impossible row, only the cells near it count."""
    values = records.columns[name]
    shape = values.reshape(records.count, -1).shape
    expected, deviations, log_tails, log_probabilities = np.full((4, *shape), np.nan)
    result = Expectations(expected, deviations, log_tails, log_probabilities, np.zeros(records.count))
    enter = _enter_states if values.ndim == 1 else _enter_numbers
    for neighbourhood in blankets.around(name, records, is_chosen, is_impossible):
        with records.numbering_faults(neighbourhood.rows):
            enter(result, name, values, neighbourhood)
    return result


def _enter_states(result: Expectations, name: str, values: Array, neighbourhood: Neighbourhood) -> None:
    # NumPy reduces far faster along the long axis, so this is (states, rows).
    logs = log_scores(neighbourhood.engine, name, neighbourhood.records).T.copy()
    peaks = logs.max(axis=0)
    is_possible = peaks > -np.inf
    rows, logs = neighbourhood.rows[is_possible], logs.compress(is_possible, axis=1) - peaks[is_possible]
    states, is_likeliest = values[rows], logs >= -LOG_TIE
    own_places, is_observed = (states, np.arange(len(rows))), states != MISSING
    # Of several likeliest states, the row's own or else the first is expected, whatever rounding makes of the tie.
    result.expected[rows, 0] = np.where(is_observed & is_likeliest[own_places], states, is_likeliest.argmax(axis=0))
    logs -= np.log(np.exp(logs).sum(axis=0))
    probabilities = np.exp(logs)
    result.entropies[rows] = -(probabilities * np.where(probabilities > 0, logs, 0)).sum(axis=0)

    own = logs[own_places]
    # Measured from the row's own probability, the tail cannot underflow.
    anchors = np.where(own > -np.inf, own, 0)
    ratios = np.exp(np.where(logs <= own + LOG_TIE, logs - anchors, -np.inf)).sum(axis=0)
    result.log_tails[rows, 0] = np.where(is_observed, own + np.log(np.maximum(ratios, 1)), np.nan)
    result.log_probabilities[rows, 0] = np.where(is_observed, own, np.nan)


def _enter_numbers(result: Expectations, name: str, values: Array, neighbourhood: Neighbourhood) -> None:
    enter = functools.partial(_enter_piece, result, name, values, neighbourhood.rows)
    is_inexact = list(reduced_pieces(enter, neighbourhood.engine, neighbourhood.records, name))
    result.is_inexact |= any(is_inexact)
    variances = result.deviations[neighbourhood.rows] ** 2
    # A value that is certain holds no surprise.
    of_dimensions = np.log(math.tau * math.e * variances, where=variances > 0, out=np.zeros(variances.shape)) / 2
    result.entropies[neighbourhood.rows] = of_dimensions.sum(axis=1)


def _enter_piece(result: Expectations, name: str, values: Array, all_rows: Array, reduction: RowReduction) -> bool:
    """Enter the posteriors of a number in one piece of the rows, and return whether any of those is inexact."""
    for mixtures in RowMixtures(reduction, {name: (name,)}).of(name):
        place = all_rows[reduction.records.first + mixtures.rows], mixtures.dimension
        result.expected[place], result.deviations[place] = mixtures.moments()
        if not np.isnan(values[place]).any():
            result.log_tails[place] = result.log_probabilities[place] = mixtures.log_tails(values[place])
    return bool(reduction.is_inexact.any())


def retracted(records: Records, rows: Mapping[str, Array]) -> Records:
    """Return, for each variable in turn, copies of some rows in which it is missing."""
    copies, first = records.take(np.concatenate(list(rows.values()))), 0
    for name, own_rows in rows.items():
        values = copies.columns[name]
        values[first : first + len(own_rows)] = MISSING if values.ndim == 1 else np.nan
        first += len(own_rows)
    return copies
