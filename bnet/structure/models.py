"""Makes a model of a learned graph. Its numbers are rounded to about a millionth, so that people can read its file."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from bnet.arrays import Array
from bnet.cpds.base import CPD, TabularCPD
from bnet.cpds.categorical import CategoricalRows
from bnet.cpds.parameters import Origin
from bnet.formats.regressions import Regressions, cpd_of_regressions
from bnet.kernels.families import ROWS
from bnet.model.builder import ModelBuilder
from bnet.model.dag import Family, Model
from bnet.structure.schema import Schema
from bnet.structure.tables import Tables

_DECIMALS = 6


def model_of(tables: Tables, schema: Schema, ess: float) -> Model:
    """Return the network, with its variables in the order of the table's columns, and a BDeu prior in its CPTs."""
    variables, cpts = schema.variables, _categorical_rows(tables, ess)
    by_name = {}
    for child, parents in enumerate(tables.parents):
        sizes = tuple(len(variables[parent].states) for parent in parents)
        cpd: CPD
        if child < len(schema.sizes):
            rows = next(cpts)
            cpd = TabularCPD(sizes, np.arange(len(rows)), rows)
        else:
            regressions = _regressions(tables, child, schema)
            cpd = cpd_of_regressions(sizes, regressions, Origin(fitted=range(len(regressions.deviations))))
        by_name[variables[child].name] = Family(tuple(variables[parent].name for parent in parents), cpd)
    ordered = schema.in_table_order
    return ModelBuilder().add(ordered, {variable.name: by_name[variable.name] for variable in ordered}).build()


def _categorical_rows(tables: Tables, ess: float) -> Iterator[CategoricalRows]:
    """Yield the rows of each CPT. All are worked out as one flat array, which takes far less time than one by one."""
    sizes, entry_counts = tables.sizes, tables.layout[: len(tables.sizes), ROWS]
    counts = tables.statistics[: entry_counts.sum()] + np.repeat(ess / entry_counts, entry_counts)
    row_lengths = np.repeat(sizes, entry_counts // sizes)
    row_starts = row_lengths.cumsum() - row_lengths
    worths = np.add.reduceat(counts, row_starts)
    # Without a prior, a configuration that never occurs gets a uniform row.
    counts[np.repeat(worths == 0, row_lengths)] = 1
    is_exact = ess == 0 and (counts == np.rint(counts)).all()
    numbers = counts if is_exact else _rounded_probabilities(counts, row_starts, row_lengths)
    worths = _rounded(worths, _DECIMALS - np.floor(np.log10(np.where(worths > 0, worths, 1))))

    row_bounds = pairwise([0, *(entry_counts // sizes).cumsum().tolist()])
    for size, (first, end) in zip(sizes.tolist(), row_bounds, strict=True):
        start = row_starts[first]
        origin = Origin(fitted=range(end - first), equivalent_sample_size=worths[first:end])
        yield CategoricalRows(numbers[start : start + size * (end - first)].reshape(-1, size), origin=origin)


def _rounded_probabilities(counts: Array, row_starts: Array, row_lengths: Array) -> Array:
    """Return each row's shares, with enough decimals for two digits of the smallest, and with a sum of exactly 1."""
    shares = counts / np.repeat(np.add.reduceat(counts, row_starts), row_lengths)
    smallest = np.minimum.reduceat(np.where(shares > 0, shares, 1), row_starts)
    units_in_a_row = 10.0 ** np.clip(1 - np.floor(np.log10(smallest)), _DECIMALS, 15)
    units = np.repeat(units_in_a_row, row_lengths)
    whole = np.where(shares > 0, np.rint(shares * units).clip(1), 0)
    # The first of a row's greatest shares makes up the difference.
    greatest = np.flatnonzero(shares == np.repeat(np.maximum.reduceat(shares, row_starts), row_lengths))
    whole[greatest[greatest.searchsorted(row_starts)]] += units_in_a_row - np.add.reduceat(whole, row_starts)
    return np.asarray(whole / units)


def _regressions(tables: Tables, child: int, schema: Schema) -> Regressions:
    """Return regressions in the units of the table. Rounding moves a mean by about a millionth of its deviation."""
    discrete_count = len(schema.sizes)
    fitted, own = tables.regressions(child), child - discrete_count
    parents = [parent - discrete_count for parent in tables.parents[child] if parent >= discrete_count]
    scale, parent_scales = schema.scales[own], schema.scales[parents]
    deviations = scale * np.sqrt(fitted[:, -1])
    decimals = _DECIMALS - np.floor(np.log10(deviations))
    slopes = _rounded(fitted[:, 1:-1] * scale / parent_scales, decimals[:, None] + np.ceil(np.log10(parent_scales)))
    intercepts = schema.centres[own] + scale * fitted[:, 0] - slopes @ schema.centres[parents]
    return Regressions(np.column_stack([_rounded(intercepts, decimals), slopes]), _rounded(deviations, decimals))


def _rounded(numbers: Array, decimals: Array) -> Array:
    """Return the numbers rounded, each to its own number of decimals, which may be negative."""
    # Powers of ten are exact as floats, and their reciprocals are not.
    powers = 10.0 ** abs(decimals)
    # Adding 0 turns a negative zero into a plain one.
    return np.where(decimals >= 0, np.rint(numbers * powers) / powers, np.rint(numbers / powers) * powers) + 0.0
