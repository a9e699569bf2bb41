"""Sequences of observations, as programs give them, as people type them, and as tables hold them."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sized
from dataclasses import replace
from itertools import groupby
from typing import Any

import numpy as np

from bnet.api.evidence import state_position
from bnet.arrays import Array
from bnet.data.records import Records, concatenated
from bnet.errors import DataError, QueryError, did_you_mean, warn
from bnet.language.document import Document
from bnet.model.dag import Model
from bnet.model.densities import Reading, reading_array
from bnet.model.templates import Template
from bnet.notation import listing
from bnet.variables import STEPS, Variable

_TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".parquet", ".pq", ".gz")
# The column of a table that tells its sequences apart.
SEQUENCE = "sequence"


def one_sequence(template: Template, sequence: Any) -> Iterable[Records]:
    """In pieces, if it is in a table."""
    if _is_typed(sequence):
        return [_typed(template, sequence)]
    if isinstance(sequence, Mapping):
        return [_from_mapping(template, sequence)]
    if isinstance(sequence, list | tuple | np.ndarray):
        raise QueryError(f"a sequence maps variables to their steps, as in {{'{list(template.variables)[-1]}': [...]}}")
    return _only_one(_table_pieces(template, sequence))


def whole_sequence(template: Template, sequence: Any) -> Records:
    return concatenated(list(one_sequence(template, sequence)))


def many_sequences(template: Template, sequences: Any) -> dict[str, Records]:
    """By names for messages. A list has one in each item, and a table one for each run of its column `sequence`."""
    if isinstance(sequences, list | tuple | Iterator):
        return {f"sequence {number}": whole_sequence(template, each) for number, each in enumerate(sequences)}
    if isinstance(sequences, Mapping) or _is_typed(sequences):
        return {"the sequence": whole_sequence(template, sequences)}
    found = {}
    for label, pieces in groupby(_table_pieces(template, sequences), lambda pair: pair[0]):
        if f"sequence '{label}'" in found:
            raise DataError(f"the rows of the sequence '{label}' must stand together, in the order of time")
        found[f"sequence '{label}'"] = concatenated([records for _, records in pieces])
    return found


def _is_typed(sequence: object) -> bool:
    return isinstance(sequence, str) and not (sequence.lower().endswith(_TABLE_SUFFIXES) or os.path.isfile(sequence))


def _from_mapping(template: Template, sequence: Mapping[str, Any]) -> Records:
    columns = {}
    for name, values in sequence.items():
        if name not in template.variables:
            hint = did_you_mean(str(name), template.variables) or f"; it has {listing(template.variables)}"
            raise QueryError(f"'{template.name}' has no variable '{name}'{hint}")
        if isinstance(values, str | Mapping | set) or not isinstance(values, Sized):
            raise QueryError(f"'{name}' takes a list with an item for each step, and None for a gap")
        variable = template.variables[name]
        columns[name] = _codes(variable, values) if variable.states else _readings(variable, values)
    lengths = {len(values) for values in columns.values()} or {0}
    if len(lengths) > 1:
        raise QueryError(f"the lists differ in length, from {min(lengths):,} to {max(lengths):,}; write None for a gap")
    return Records(lengths.pop(), columns)


def _codes(variable: Variable, values: Any) -> Array:
    if isinstance(values, np.ndarray) and values.shape[1:] in ((), (1,)):
        values = values.ravel() if values.ndim > 1 else values
        if values.dtype.kind in "iu" and not variable.edges:
            if len(values) and not -1 <= values.min() <= values.max() < len(variable.states):
                limit = len(variable.states) - 1
                raise QueryError(f"an integer array for '{variable.name}' holds positions from 0 to {limit}, or -1")
            return np.asarray(values, None if values.dtype.kind == "i" else np.int32)
    cells = values.tolist() if hasattr(values, "tolist") else values
    try:
        # True and 1 are equal, but spell different states.
        keys = list(zip(map(type, cells), cells, strict=True))
        positions = {key: -1 if _is_gap(variable, key[1]) else state_position(variable, key[1]) for key in set(keys)}
    except TypeError:
        raise QueryError(f"'{variable.name}' takes one state for each step") from None
    return np.fromiter(map(positions.__getitem__, keys), np.int32, len(keys))


def _is_gap(variable: Variable, cell: object) -> bool:
    return (
        cell is None or (isinstance(cell, float) and np.isnan(cell)) or (cell == "?" and "?" not in variable.positions)
    )


def _readings(variable: Variable, values: Any) -> Array:
    width = variable.dimensions or 1
    wanted = f"'{variable.name}' takes {f'{width} numbers' if width > 1 else 'a number'} for each step, or None or NaN"
    if variable.dimensions and not isinstance(values, np.ndarray):
        values = [[np.nan] * width if item is None else item for item in values]
    try:
        readings = np.asarray(values, float).reshape(len(values), width)
    except (TypeError, ValueError):
        raise QueryError(wanted) from None
    extremes = (np.fmin.reduce(readings, None, initial=0), np.fmax.reduce(readings, None, initial=0))
    if max(map(abs, extremes)) > 1e150 or (width > 1 and (np.isnan(readings) != np.isnan(readings[:, :1])).any()):
        raise QueryError(f"{wanted}; none may be infinite, and no vector may lack a part")
    return readings


def _typed(template: Template, text: str) -> Records:
    """Such as `Umbrella = [true, ?, false], Rain[0]`."""
    plates = {name: replace(variable, index=STEPS) for name, variable in template.variables.items()}
    model = Model("", plates, {}, {})
    findings, steps = Document(model).sequence(text)
    columns: dict[str, Array] = {}
    for name, finding in findings.items():
        plate, step = model.locate(name)
        if plate.name not in columns:
            columns[plate.name] = (
                np.full(steps, -1) if plate.states else np.full((steps, plate.dimensions or 1), np.nan)
            )
        columns[plate.name][step] = reading_array(finding) if isinstance(finding, Reading) else finding
    return Records(steps, columns)


def _table_pieces(template: Template, table: Any) -> Iterator[tuple[str, Records]]:
    """Each piece with the label of its sequence."""
    from bnet.data.reading import Reader  # It loads Arrow.

    model = Model("", template.variables, {}, {})
    reader = Reader(table, model, label=None if SEQUENCE in map(str.lower, template.variables) else SEQUENCE)
    yield from reader.labelled()
    for note in reader.notes:
        warn(note)


def _only_one(pieces: Iterable[tuple[str, Records]]) -> Iterator[Records]:
    labels = set()
    for label, records in pieces:
        labels.add(label)
        if len(labels) > 1:
            raise DataError(f"the column '{SEQUENCE}' tells several sequences apart, and this takes one")
        yield records
    if not labels:
        yield Records(0, {})
