"""Sequences of observations, as programs give them, as people type them, and as tables hold them."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sized
from dataclasses import replace
from itertools import groupby
from typing import Any

import numpy as np

from bnet.api.evidence import state_position
from bnet.arrays import Array
from bnet.data.records import Records, concatenated, sequence_records
from bnet.errors import DataError, QueryError, did_you_mean, warn
from bnet.language.document import Document
from bnet.model.builder import ModelBuilder
from bnet.model.dag import Model, Template
from bnet.notation import listing
from bnet.variables import STEPS, Variable

_TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".parquet", ".pq", ".gz")
# The column of a table that tells its sequences apart.
SEQUENCE = "sequence"
_LARGEST_OBSERVATION = 1e150


def one_sequence(template: Template, sequence: Any) -> Iterable[Records]:
    """Return a sequence that is text, a mapping or a table. One in a table comes in several pieces."""
    if _is_text(sequence):
        return [_from_text(template, sequence)]
    if isinstance(sequence, Mapping):
        return [_from_mapping(template, sequence)]
    if isinstance(sequence, list | tuple | np.ndarray):
        example = list(template.variables)[-1]
        raise QueryError(f"a sequence maps variables to their steps, as in {{'{example}': [...]}}")
    return _only_one(_table_pieces(template, sequence))


def whole_sequence(template: Template, sequence: Any) -> Records:
    """Return the same in one piece."""
    return concatenated(list(one_sequence(template, sequence)))


def many_sequences(template: Template, sequences: Any) -> dict[str, Records]:
    """Return sequences by the names that messages use for them.

    A list has one in each item, and a table has one for each run of equal labels in its column `sequence`.
    """
    if isinstance(sequences, list | tuple | Iterator):
        return {f"sequence {number}": whole_sequence(template, each) for number, each in enumerate(sequences)}
    if isinstance(sequences, Mapping) or _is_text(sequences):
        return {"the sequence": whole_sequence(template, sequences)}
    found = {}
    for label, pieces in groupby(_table_pieces(template, sequences), lambda pair: pair[0]):
        name = f"sequence '{label}'"
        if name in found:
            raise DataError(f"the rows of the {name} must stand together, in the order of time")
        found[name] = concatenated([records for _, records in pieces])
    return found


def _is_text(sequence: object) -> bool:
    """Return whether a sequence is written in the language, as opposed to being the path of a table or no string."""
    if not isinstance(sequence, str):
        return False
    return not (sequence.lower().endswith(_TABLE_SUFFIXES) or os.path.isfile(sequence))


def _from_mapping(template: Template, sequence: Mapping[str, Any]) -> Records:
    columns = {}
    for name, values in sequence.items():
        if name not in template.variables:
            hint = did_you_mean(str(name), template.variables) or f"; it has {listing(template.variables)}"
            raise QueryError(f"'{template.name}' has no variable '{name}'{hint}")
        if isinstance(values, str | Mapping | set) or not isinstance(values, Sized):
            raise QueryError(f"'{name}' takes a list with an item for each step, and None for a gap")
        variable = template.variables[name]
        columns[name] = _discrete_column(variable, values) if variable.is_discrete else _real_column(variable, values)
    lengths = {len(values) for values in columns.values()}
    if len(lengths) > 1:
        raise QueryError(f"the lists differ in length, from {min(lengths):,} to {max(lengths):,}; write None for a gap")
    return Records(max(lengths, default=0), columns)


def _discrete_column(variable: Variable, values: Any) -> Array:
    """Return the position of the state at each step, or -1 where it is missing."""
    if isinstance(values, np.ndarray) and values.shape[1:] in ((), (1,)):
        if values.ndim > 1:
            values = values.ravel()
        if values.dtype.kind in "iu" and not variable.edges:
            return _checked_positions(variable, values)
    cells = values.tolist() if hasattr(values, "tolist") else values
    try:
        # True and 1 are equal, but spell different states.
        typed_cells = list(zip(map(type, cells), cells, strict=True))
        positions = {(kind, cell): _position(variable, cell) for kind, cell in set(typed_cells)}
    except TypeError:
        raise QueryError(f"'{variable.name}' takes one state for each step") from None
    return np.fromiter(map(positions.__getitem__, typed_cells), np.int32, len(typed_cells))


def _checked_positions(variable: Variable, positions: Array) -> Array:
    last = len(variable.states) - 1
    if len(positions) > 0 and not -1 <= positions.min() <= positions.max() <= last:
        raise QueryError(f"an integer array for '{variable.name}' holds positions from 0 to {last}, or -1")
    is_signed = positions.dtype.kind == "i"
    return np.asarray(positions) if is_signed else np.asarray(positions, np.int32)


def _position(variable: Variable, cell: object) -> int:
    is_nan = isinstance(cell, float) and np.isnan(cell)
    is_question_mark = cell == "?" and "?" not in variable.positions
    if cell is None or is_nan or is_question_mark:
        return -1
    return state_position(variable, cell)


def _real_column(variable: Variable, values: Any) -> Array:
    """Return the observations as (steps, dimensions), with NaN where one is missing."""
    width = max(variable.dimensions, 1)
    numbers = f"{width} numbers" if width > 1 else "a number"
    wanted = f"'{variable.name}' takes {numbers} for each step, or None or NaN"
    if variable.dimensions and not isinstance(values, np.ndarray):
        values = [[np.nan] * width if item is None else item for item in values]
    try:
        column = np.asarray(values, float).reshape(len(values), width)
    except (TypeError, ValueError):
        raise QueryError(wanted) from None
    # These reductions pass over NaN.
    lowest, highest = np.fmin.reduce(column, None, initial=0), np.fmax.reduce(column, None, initial=0)
    is_partly_missing = width > 1 and (np.isnan(column) != np.isnan(column[:, :1])).any()
    if max(-lowest, highest) > _LARGEST_OBSERVATION or is_partly_missing:
        raise QueryError(f"{wanted}; none may be infinite, and no vector may lack a part")
    return column


def _from_text(template: Template, text: str) -> Records:
    """Read a sequence such as `Umbrella = [true, ?, false], Rain[0]`."""
    model = _declarations_only(replace(variable, index=STEPS) for variable in template.variables.values())
    findings, steps = Document(model).sequence(text)
    places = {}
    for name in findings:
        plate, step = model.locate(name)
        places[name] = (plate.name, step or 0)
    return sequence_records(template.variables, places, findings, steps)


def _table_pieces(template: Template, table: Any) -> Iterator[tuple[str, Records]]:
    """Yield each piece of a table, with the label of its sequence."""
    from bnet.data.reading import Reader  # It loads Arrow.

    is_name_taken = SEQUENCE in map(str.lower, template.variables)
    reader = Reader(table, _declarations_only(template.variables.values()), label=None if is_name_taken else SEQUENCE)
    yield from reader.labelled()
    for note in reader.notes:
        warn(note)


def _declarations_only(variables: Iterable[Variable]) -> Model:
    """Return a model without tables, against which names and states can be read."""
    return ModelBuilder().add(variables, {}).build(is_complete=False)


def _only_one(pieces: Iterable[tuple[str, Records]]) -> Iterator[Records]:
    """Yield the pieces of a table that has one sequence, of which there is always at least one."""
    labels = set()
    for label, records in pieces:
        labels.add(label)
        if len(labels) > 1:
            raise DataError(f"the column '{SEQUENCE}' tells several sequences apart, and this takes one")
        yield records
    if not labels:
        yield Records(0, {})
