"""Reads a table twice: to choose its variables, and then to encode its rows for counting."""

import functools
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np

from bnet.arrays import Array
from bnet.data import spelling
from bnet.data.partitions import Partitions, partitions_of
from bnet.data.raw_tables import RawTable, open_raw_table
from bnet.data.reading import Reader, require_column
from bnet.errors import DataError, QueryError, TooLarge
from bnet.learning import categories
from bnet.model.builder import declarations_only
from bnet.notation import counted, listing
from bnet.structure.cases import Batch, row_count
from bnet.structure.columns import IGNORED, Treatment, treatments_of
from bnet.structure.schema import Schema
from bnet.structure.summaries import Summary, summarise, with_words_coded

MAX_COLUMNS = 2000
_SMALLEST_SCALE = 1e-140


class EncodedTable(NamedTuple):
    """A table's schema, and the rows that have any value."""

    schema: Schema
    batches: Partitions[list[Batch]]
    rows: int
    # The number of missing values of each variable that has any, and of rows that have nothing else.
    gaps: dict[str, int]
    empty_rows: int
    # The table in a form that `Reader` reads for the schema's variables.
    source: Any


def encode(table: Any, kinds: Mapping[str, str], named: Sequence[str]) -> EncodedTable:
    """Choose the variables of a table, and encode its rows.

    `kinds` has the kind that the user asks for, or IGNORED, by the title of the column. `named` has any other titles
    that the user has given, which help to find the header.
    """
    parts = partitions_of(table)
    if parts.is_distributed:
        titles = [table.name] if table.ndim == 1 else table.columns
        heading = open_raw_table({title: [] for title in titles}, ())
    else:
        heading = open_raw_table(table, [*kinds, *named])
    wanted = _wanted_columns(heading, kinds)
    if not parts.is_distributed:
        heading = with_words_coded(heading, list(wanted))
        parts = Partitions([heading])

    counts, summaries = _summarised(parts, wanted)
    _require_two_rows(heading.name, sum(counts), "")
    treatments = treatments_of(heading.header, wanted, summaries, sum(counts))
    _warn_of_merged_spellings(treatments, summaries)
    schema = _schema(heading, treatments)

    firsts = [0, *accumulate(counts)][:-1]
    batches = parts.map(functools.partial(_encoded_partition, schema), range(len(parts)), firsts)
    if len(schema.scales):
        schema = _with_scales(schema, batches)
    source = table if parts.is_distributed else _renamed(heading, schema)
    return _standardised_table(schema, batches, sum(counts), source)


def encode_as(schema: Schema, raw_table: RawTable) -> EncodedTable:
    """Encode some rows whose columns are named after the variables of a schema that is known."""
    batches = _encoded(schema, raw_table, 0)
    return _standardised_table(schema, Partitions([batches]), row_count(batches), raw_table)


def _standardised_table(schema: Schema, batches: Partitions[list[Batch]], all_rows: int, source: Any) -> EncodedTable:
    if len(schema.scales):
        batches = batches.map(functools.partial(_standardised, schema.centres, schema.scales))
    rows, *counts = batches.sum(functools.partial(_rows_and_gaps, len(schema.variables))).tolist()
    _require_two_rows(schema.table_name, rows, " with a value")
    by_name = {variable.name: count for variable, count in zip(schema.variables, counts, strict=True) if count}
    gaps = {variable.name: by_name[variable.name] for variable in schema.in_table_order if variable.name in by_name}
    return EncodedTable(schema, batches, rows, gaps, all_rows - rows, source)


def _require_two_rows(table_name: str, rows: int, qualifier: str) -> None:
    if rows < 2:
        raise DataError(f"{table_name} has {counted(rows, 'row')}{qualifier}; learning a structure needs at least 2")


def _with_scales(schema: Schema, batches: Partitions[list[Batch]]) -> Schema:
    """Return the schema with each continuous variable's mean and deviation, so that sums of products lose no digits."""
    counts, sums, _ = batches.sum(functools.partial(_moments_about, np.zeros(len(schema.scales))))
    centres = sums / counts
    _, residuals, squares = batches.sum(functools.partial(_moments_about, centres))
    scales = np.sqrt((squares / counts - (residuals / counts) ** 2).clip(0))
    for variable, scale in zip(schema.variables[len(schema.sizes) :], scales, strict=True):
        if not scale >= _SMALLEST_SCALE:
            raise DataError(f"the numbers of '{variable.name}' do not vary enough to be gaussian; ignore it")
    return replace(schema, centres=centres, scales=scales)


def _renamed(raw_table: RawTable, schema: Schema) -> RawTable:
    """Return the table with each variable's exact name as the title of its column, and no title on the others."""
    return replace(raw_table, header=[each.variable.name if each.variable else "" for each in schema.treatments])


def _opened(part: Any, number: int) -> RawTable:
    return part if isinstance(part, RawTable) else open_raw_table(part, (), f"partition {number}")


def _of_partition(kinds: Mapping[int, str], part: Any, number: int) -> tuple[int, dict[int, Summary]]:
    return summarise(_opened(part, number), kinds)


def _wanted_columns(heading: RawTable, kinds: Mapping[str, str]) -> dict[int, str]:
    """Return the position of each column that is not ignored, with the kind that is asked for or else ""."""
    stated: dict[int, str] = {}
    for title, kind in kinds.items():
        if stated.setdefault(require_column(heading, title), kind) != kind:
            raise QueryError(f"the column '{title}' is given two different treatments")
    wanted = {at: stated.get(at, "") for at in range(len(heading.header)) if stated.get(at) != IGNORED}
    if len(wanted) > MAX_COLUMNS:
        problem = f"{heading.name} has {len(wanted):,} columns, and the most to learn from is {MAX_COLUMNS:,}"
        raise TooLarge(f"{problem}; empty columns to the right of a table count too")
    if not wanted:
        raise DataError(f"{heading.name} has no column to learn from")
    return wanted


def _summarised(parts: Partitions[Any], wanted: Mapping[int, str]) -> tuple[list[int], dict[int, Summary]]:
    """Return the number of rows in each partition, and the summary of each wanted column."""
    of_partitions = parts.collect(functools.partial(_of_partition, wanted), range(len(parts)))
    counts, (summaries, *later) = zip(*of_partitions, strict=True)
    for partition in later:
        for position, summary in partition.items():
            summaries[position].absorb(summary)
    return list(counts), summaries


def _schema(heading: RawTable, treatments: list[Treatment]) -> Schema:
    titles = [spelling.tidy(title) or f"column {at + 1}" for at, title in enumerate(heading.header)]
    variables = [treatment.variable for treatment in treatments if treatment.variable]
    if not variables:
        reasons = (f"'{title}' is {treatment}" for title, treatment in zip(titles, treatments, strict=True))
        raise DataError(f"no column of {heading.name} is left to learn from; {listing(reasons, 5)}")
    variables.sort(key=lambda variable: (not variable.is_discrete, len(variable.states), variable.name))
    sizes = np.array([len(variable.states) for variable in variables if variable.is_discrete], np.int64)
    real_count = len(variables) - len(sizes)
    return Schema(heading.name, titles, treatments, variables, sizes, np.zeros(real_count), np.ones(real_count))


def _warn_of_merged_spellings(treatments: Sequence[Treatment], summaries: Mapping[int, Summary]) -> None:
    merged = {}
    for position, (variable, _) in enumerate(treatments):
        if variable and not variable.edges and len(summaries[position].texts) > len(variable.states) > 0:
            merged[variable.name] = categories.merged_spellings(summaries[position].texts, variable.states)
    categories.warn_of_merged_spellings(merged)


def _encoded_partition(schema: Schema, part: Any, number: int, first: int) -> list[Batch]:
    try:
        return _encoded(schema, _renamed(_opened(part, number), schema), first)
    except DataError as error:
        raise DataError(f"{error}; correct the cell, or write ? for a missing value, or ignore the column") from None


def _encoded(schema: Schema, raw_table: RawTable, first: int) -> list[Batch]:
    reader = Reader(raw_table, declarations_only(schema.variables))
    return [batch for records in reader for batch in schema.batches(records, first)]


def _rows_and_gaps(variable_count: int, batches: Sequence[Batch]) -> Array:
    """Return the number of rows, and then that of each variable's gaps."""
    totals = np.zeros(1 + variable_count, int)
    for batch in batches:
        totals[0] += len(batch)
        if (gaps := batch.gaps).any():
            totals[1:] += gaps.sum(axis=1)
    return totals


def _moments_about(centres: Array, batches: Sequence[Batch]) -> Array:
    """Return the count, the sum and the sum of squares of each continuous variable less its centre."""
    total = np.zeros((3, len(centres)))
    for batch in batches:
        deviations = batch.reals[:, 1:] - centres
        total += [(~np.isnan(deviations)).sum(axis=0), np.nansum(deviations, axis=0), np.nansum(deviations**2, axis=0)]
    return total


def _standardised(centres: Array, scales: Array, batches: Sequence[Batch]) -> list[Batch]:
    shift, divisor = np.append(0, centres), np.append(1, scales)
    return [replace(batch, reals=(batch.reals - shift) / divisor) for batch in batches]
