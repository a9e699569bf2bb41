"""Sequences of observations, as programs give them, as people type them, and as tables hold them."""

import os
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from datetime import date, timedelta
from itertools import groupby
from typing import TYPE_CHECKING, Any

import numpy as np

from bnet.api.evidence import Likelihood, is_listed, observed_state, reading, virtual_evidence
from bnet.arrays import Array
from bnet.data.records import Records, concatenated, sequence_records
from bnet.data.sheet_paths import workbook_and_sheet
from bnet.data.spelling import cell_text
from bnet.errors import DataError, QueryError, did_you_mean, warn
from bnet.language.document import Document
from bnet.model.builder import declarations_only
from bnet.model.dag import Template
from bnet.model.findings import VirtualEvidence
from bnet.notation import listing, printable
from bnet.variables import LARGEST_REAL, STEPS, Variable

if TYPE_CHECKING:
    from bnet.data.sequence_reading import SequenceReader

_TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".parquet", ".pq", ".gz")
# The column of a table that tells its sequences apart.
SEQUENCE = "sequence"
_TIMES = (date, timedelta, np.datetime64, np.timedelta64)


def one_sequence(template: Template, sequence: Any) -> Iterable[Records]:
    """Return a sequence that is text, a mapping or a table. One in a table comes in several pieces."""
    if _is_text(sequence):
        return [_from_text(template, sequence)]
    if isinstance(sequence, Mapping):
        return list(_with_constant_columns(template, [_from_mapping(template, sequence)]))
    if isinstance(sequence, list | tuple | np.ndarray):
        example = list(template.variables)[-1]
        raise QueryError(f"a sequence maps variables to their steps, as in {{'{example}': [...]}}")
    return _with_constant_columns(template, _only_one(template, sequence))


def whole_sequence(template: Template, sequence: Any) -> Records:
    """Return the same in one piece."""
    return concatenated(list(one_sequence(template, sequence)))


def sequences_by(template: Template, table: Any, by: str) -> tuple[dict[Any, Records], list[str]]:
    """Return the sequence of each subject that the column `by` of a table names, and the table's unused columns."""
    if not isinstance(by, str):
        raise QueryError(f"by= takes the name of one column, not {by!r}")
    if _is_text(table) and ("=" in table or not table):
        raise QueryError(f"by= and --by need a table with the column '{by}', and not a typed sequence")
    if isinstance(table, list | tuple) and not all(isinstance(row, Mapping) for row in table):
        raise QueryError("by= takes one table; join the tables into one, or give a list of sequences without by=")
    reader = _reader(template, table, by)
    found = reader.by_subject()
    for note in reader.notes:
        warn(note)
    if template.outside:
        for subject, records in found.items():
            (found[subject],) = _with_constant_columns(template, [records], subject_title(by, subject))
    return found, reader.unused


def subject_title(by: str, subject: object) -> str:
    """Return the name that messages use for a subject's sequence, such as `patient '17'`."""
    return printable(f"{by} '{cell_text(subject)}'")


def many_sequences(template: Template, sequences: Any, by: str | None = None) -> tuple[dict[str, Records], list[str]]:
    """Return sequences by the names that messages use for them and, if they are one table, its unused columns.

    A list has one in each item, and a table has one for each run of equal labels in its column `sequence`,
    or for each value in its column `by`.
    """
    if by is not None:
        by_subject, unused = sequences_by(template, sequences, by)
        return {subject_title(by, subject): records for subject, records in by_subject.items()}, unused
    if isinstance(sequences, list | tuple | Iterator):
        listed = {f"sequence {number}": whole_sequence(template, each) for number, each in enumerate(sequences)}
        return _held_alike(template, listed), []
    if isinstance(sequences, Mapping) or _is_text(sequences):
        return {"the sequence": whole_sequence(template, sequences)}, []
    reader = _reader(template, sequences)
    found = {}
    for label, pieces in groupby(_table_pieces(reader), lambda pair: pair[0]):
        name = f"sequence '{label}'"
        if name in found:
            raise DataError(
                f"the rows of the {name} must stand together, in the order of time; "
                f"or else give by='{SEQUENCE}' or --by"
            )
        whole = concatenated([records for _, records in pieces])
        (found[name],) = _with_constant_columns(template, [whole], name)
    return found, reader.unused


def _held_alike(template: Template, sequences: dict[str, Records]) -> dict[str, Records]:
    """Return sequences that can be joined: a variable with virtual evidence in one has log-weights in all."""
    weighted = {name for records in sequences.values() for name in weighted_variables(template.variables, records)}
    if not weighted:
        return sequences
    alike = {}
    for title, records in sequences.items():
        columns = dict(records.columns)
        for name in weighted & columns.keys():
            if columns[name].ndim == 1:
                columns[name] = _log_weights(template.variables[name], columns[name], {})
        alike[title] = replace(records, columns=columns)
    return alike


def weighted_variables(variables: Mapping[str, Variable], records: Records) -> list[str]:
    """Return the discrete variables that have virtual evidence in a sequence, and so are held as log-weights."""
    return [name for name, values in records.columns.items() if values.ndim > 1 and variables[name].is_discrete]


def _is_text(sequence: object) -> bool:
    """Return whether a sequence is written in the language, as opposed to being the path of a table or no string."""
    if not isinstance(sequence, str):
        return False
    return not (sequence.lower().endswith(_TABLE_SUFFIXES) or workbook_and_sheet(sequence) or os.path.isfile(sequence))


def _from_mapping(template: Template, sequence: Mapping[str, Any]) -> Records:
    columns, constants = {}, {}
    for name, values in sequence.items():
        if name not in template.variables:
            hint = did_you_mean(str(name), template.variables) or f"; it has {listing(template.variables)}"
            raise QueryError(f"'{template.name}' has no variable '{name}'{hint}")
        if name in template.outside and not is_listed(values):
            constants[name] = _column(template.variables[name], [values])
            continue
        if not is_listed(values):
            raise QueryError(f"'{name}' takes a list with an item for each step, and None for a gap")
        if _has_several_sequences(values):
            warn(
                f"the Series for '{name}' is read as one sequence, though its index '{SEQUENCE}' tells several apart; "
                "give the data frame in place of a dict"
            )
        columns[name] = _column(template.variables[name], values)
    lengths = {len(values) for values in columns.values()}
    if len(lengths) > 1:
        raise QueryError(f"the lists differ in length, from {min(lengths):,} to {max(lengths):,}; write None for a gap")
    return _with_constants(template, Records(max(lengths, default=0), columns), constants)


def _column(variable: Variable, values: Any) -> Array:
    return _discrete_column(variable, values) if variable.is_discrete else _real_column(variable, values)


def _with_constants(template: Template, records: Records, constants: Mapping[str, Array]) -> Records:
    """Return the steps with a column for each outside variable, from its evidence as a column of one step."""
    columns = dict(records.columns)
    for name, evidence in constants.items():
        if records.count == 0:
            raise QueryError(f"'{name}' is given, but no step is; add one, in which every value may be missing")
        columns[name] = evidence.repeat(records.count, axis=0)
        if template.variables[name].is_discrete and evidence.ndim > 1:
            # A likelihood is one piece of evidence, however many steps there are.
            columns[name][1:] = np.nan
    return replace(records, columns=columns)


def _with_constant_columns(
    template: Template, pieces: Iterable[Records], title: str = "the sequence"
) -> Iterator[Records]:
    """Yield the pieces of one sequence, and refuse an outside variable that has two values in it."""
    first_values: dict[str, Array] = {}
    for records in pieces:
        weighted = weighted_variables(template.variables, records)
        for name in template.outside:
            steps = np.flatnonzero(records.present(name))
            if name in weighted or not len(steps):
                continue
            values = records.columns[name][steps].ravel()
            differs = values != first_values.setdefault(name, values[0])
            if differs.any():
                step = records.first + steps[differs.argmax()]
                raise DataError(
                    f"'{name}' does not change in time, but in {title} it has another value at step {step:,}"
                )
        yield records


def _has_several_sequences(values: Any) -> bool:
    """Return whether values are a pandas Series whose index tells sequences apart."""
    if not hasattr(values, "iloc") or SEQUENCE not in values.index.names:
        return False
    return bool(1 < values.index.get_level_values(SEQUENCE).nunique() < len(values))


def _discrete_column(variable: Variable, values: Any) -> Array:
    """Return the position of the state at each step, or -1 where it is missing. A `Likelihood` makes it log-weights."""
    if isinstance(values, np.ndarray) and values.shape[1:] in ((), (1,)):
        values = values.ravel() if values.ndim > 1 else values
        if values.dtype.kind in "iu" and not variable.edges:
            from bnet.data.positions import checked_positions

            return checked_positions(variable, values)
        if values.dtype.kind in "iuf":
            return _from_numbers(variable, values)
    cells = _cells(values)
    # True and 1 are equal, but may spell different states.
    typed_cells = list(zip(map(type, cells), cells, strict=True))
    try:
        distinct = set(typed_cells)
    except TypeError:
        return _step_by_step(variable, cells)
    positions = {}
    for kind, cell in distinct:
        if kind is Likelihood:
            return _step_by_step(variable, cells)
        positions[kind, cell] = _position(variable, cell)
    return np.fromiter(map(positions.__getitem__, typed_cells), np.int32, len(typed_cells))


def _from_numbers(variable: Variable, array: Array) -> Array:
    """Return the same for an array of numbers that spell states or fall in bins."""
    from bnet.data.values import bins_of, edges_for

    floats = _filled(array if array.dtype.kind == "f" else array.astype(float))
    if variable.edges and not np.isinf(floats).any():
        return bins_of(edges_for(variable, floats.dtype.type), floats.astype(float))
    distinct, places = np.unique(floats, return_inverse=True)
    return np.array([_position(variable, number) for number in distinct], np.int32)[places]


def _step_by_step(variable: Variable, cells: list[Any]) -> Array:
    """Return the same for cells that cannot be put in a set, as a `Likelihood` cannot."""
    codes, virtual = np.full(len(cells), -1, np.int32), {}
    for step, cell in enumerate(cells):
        if isinstance(cell, Likelihood):
            virtual[step] = virtual_evidence(variable, cell)
        elif isinstance(cell, Mapping | set) or is_listed(cell):
            raise QueryError(f"'{variable.name}' takes one state for each step, or a Likelihood, or None for a gap")
        else:
            codes[step] = _position(variable, cell)
    return _log_weights(variable, codes, virtual) if virtual else codes


def _position(variable: Variable, cell: object) -> int:
    state = None if cell is None else observed_state(variable, cell)
    return -1 if state is None else state


def _log_weights(variable: Variable, codes: Array, virtual: Mapping[int, VirtualEvidence]) -> Array:
    from bnet.inference.temporal.soft_evidence import as_log_weights

    return as_log_weights(codes, len(variable.states), virtual)


def _cells(values: Any) -> list[Any]:
    if isinstance(values, list):
        return values

    from bnet.data.values import cells_of

    return cells_of(values)


def _filled(numbers: Array) -> Array:
    """Return an array of floats with NaN where it is masked."""
    return np.ma.filled(numbers, np.nan) if hasattr(numbers, "mask") else numbers


def _real_column(variable: Variable, values: Any) -> Array:
    """Return the observations as (steps, dimensions), with NaN where one is missing."""
    width = max(variable.dimensions, 1)
    numbers = f"{width} numbers" if width > 1 else "a number"
    wanted = f"'{variable.name}' takes {numbers} for each step, or None or NaN"
    column = _plain_numbers(variable, values)
    if column is None or column.size != len(values) * width:
        try:
            column = np.array([reading(variable, cell) or [np.nan] * width for cell in _cells(values)], float)
        except QueryError as error:
            raise QueryError(f"{wanted}; {error}") from None
    column = column.reshape(len(values), width)
    # The sum of the squares is one quick pass, which shows that most columns have neither gaps nor vast numbers.
    with np.errstate(all="ignore"):
        if np.vdot(column, column) <= LARGEST_REAL**2:
            return column
    # These reductions pass over NaN.
    lowest, highest = np.fmin.reduce(column, None, initial=0), np.fmax.reduce(column, None, initial=0)
    if max(-lowest, highest) > LARGEST_REAL:
        raise QueryError(f"{wanted}; none may be infinite, or over the limit of 1e150 in size")
    if width > 1 and (np.isnan(column) != np.isnan(column[:, :1])).any():
        raise QueryError(f"{wanted}; no vector may lack a part; declare its parts as separate real variables")
    return column


def _plain_numbers(variable: Variable, values: Any) -> Array | None:
    """Return the values as floats if NumPy can read them all at once, and else None."""
    if isinstance(values, list | tuple):
        kinds = set(map(type, values))
        if kinds == {float}:
            return np.fromiter(values, float, len(values))
        # NumPy would drop the masks of the items.
        if any(hasattr(kind, "mask") for kind in kinds):
            return None
        if variable.dimensions and type(None) in kinds:
            values = [[np.nan] * variable.dimensions if item is None else item for item in values]
    try:
        cells = np.asanyarray(values)
        if _would_be_misread(cells):
            return None
        # A series converts its own gaps, and among texts `True` would have become a text.
        are_numbers = cells.dtype.kind in "biuf" and isinstance(values, list | tuple)
        floats = _filled(np.asanyarray(cells if are_numbers else values, float)).view(np.ndarray)
    except (TypeError, ValueError, OverflowError):
        return None
    return _durations(variable, cells, floats) if cells.dtype.kind == "m" else floats


def _would_be_misread(cells: Array) -> bool:
    """Return whether NumPy would make floats of what are no readings: dates, complex numbers, or a text like `1_0`."""
    if cells.dtype.kind not in "OUT":
        return cells.dtype.kind in "Mc"
    items = cells.ravel().tolist()
    kinds = set(map(type, items))
    if any(issubclass(kind, _TIMES) for kind in kinds):
        return True
    has_texts = any(issubclass(kind, str) for kind in kinds)
    return has_texts and any(isinstance(item, str) and "_" in item for item in items)


def _durations(variable: Variable, cells: Array, floats: Array) -> Array:
    """Return the floats of some durations with NaN for NaT, and warn that they depend on the array's unit."""
    is_gap = np.isnat(np.asarray(cells))
    if not is_gap.all():
        unit, _ = np.datetime_data(cells.dtype)
        warn(
            f"the durations of '{variable.name}' are read as numbers in the unit '{unit}'; to choose the unit, "
            "divide them by one such as np.timedelta64(1, 's')"
        )
    return np.where(is_gap, np.nan, floats)


def _from_text(template: Template, text: str) -> Records:
    """Read a sequence such as `Umbrella = [true, ?, false], Rain[0]`."""
    model = declarations_only(
        variable if name in template.outside else replace(variable, index=STEPS)
        for name, variable in template.variables.items()
    )
    findings, steps = Document(model).sequence(text)
    places = {}
    for name in findings:
        plate, step = model.locate(name)
        places[name] = (plate.name, step or 0)
    records = sequence_records(template.variables, places, findings, steps)
    virtual: dict[str, dict[int, VirtualEvidence]] = {}
    for member, finding in findings.items():
        if isinstance(finding, VirtualEvidence):
            name, step = places[member]
            virtual.setdefault(name, {})[step] = finding
    weighted = {name: _log_weights(template.variables[name], records.columns[name], virtual[name]) for name in virtual}
    columns = {**records.columns, **weighted}
    constants = {name: columns[name][:1] for name in template.outside if name in columns}
    names_no_step = "[" not in text
    if constants and names_no_step:
        records = Records(0, {})
    return _with_constants(template, replace(records, columns=columns), constants)


def _reader(template: Template, table: Any, by: str | None = None) -> "SequenceReader":
    from bnet.data.sequence_reading import SequenceReader  # It loads Arrow.

    is_name_taken = SEQUENCE in map(str.lower, template.variables)
    model = declarations_only(template.variables.values())
    if by is not None:
        return SequenceReader(table, model, by, is_required=True)
    return SequenceReader(table, model, None if is_name_taken else SEQUENCE)


def _table_pieces(reader: "SequenceReader") -> Iterator[tuple[str, Records]]:
    """Yield each piece of a table, with the label of its sequence."""
    yield from reader.labelled()
    for note in reader.notes:
        warn(note)


def _only_one(template: Template, table: Any) -> Iterator[Records]:
    """Yield the pieces of a table that has one sequence, of which there is always at least one."""
    labels = set()
    for label, records in _table_pieces(_reader(template, table)):
        labels.add(label)
        if len(labels) > 1:
            raise DataError(
                f"the column '{SEQUENCE}' tells several sequences apart, and this takes one; "
                f"to run each, give by='{SEQUENCE}' or --by"
            )
        yield records
    if not labels:
        yield Records(0, {})
