"""Reads a table whose rows are steps in time, and tells its sequences apart."""

from collections.abc import Iterator, Mapping
from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow as pa

from bnet.data.cells import BadCell, distinct
from bnet.data.frames import with_index_as_columns
from bnet.data.joined_sequences import JoinedSequences
from bnet.data.layouts import layout_of
from bnet.data.reading import Reader, column_positions, require_column
from bnet.data.records import Records, concatenated
from bnet.data.subjects import Subjects
from bnet.errors import DataError, warn
from bnet.model.dag import Model
from bnet.notation import printable


class SequenceReader(Reader):
    """A reader that groups the rows by the column `label`. The index of a pandas table counts among the columns.

    If the label `is_required`, a table without it is an error.
    """

    def __init__(self, table: Any, model: Model, label: str | None, *, is_required: bool = False) -> None:
        # An index that is asked for by name tells sequences apart even if its values all differ.
        optional_label = None if is_required else label
        table, self._index_levels = with_index_as_columns(table, layout_of(model).all_titles, optional_label)
        super().__init__(table, model)
        self._label = label
        self._label_position = column_positions(self.raw_table, [label]).get(label) if label else None
        if label is not None and is_required:
            self._label_position = require_column(self.raw_table, label)
        self._unused_positions = [at for at in self._unused_positions if at != self._label_position]
        self.unused = [self.raw_table.header[at] for at in self._unused_positions if at >= self._index_levels]
        self._note_on_sequences: str | None = None

    @property
    def notes(self) -> list[str]:
        """Return the warnings of any reader, and those about empty rows and about sequences that seem to be joined."""
        notes = super().notes
        if self.raw_table.skips_empty_rows:
            notes.append(f"the empty rows of {self.raw_table.name} are skipped; if they are steps, write ? in them")
        if self._note_on_sequences:
            notes.append(self._note_on_sequences)
        return notes

    def labelled(self) -> Iterator[tuple[str, Records]]:
        """Yield each run of a chunk's rows that share a label, with that label. It is empty if there is no column.

        Afterwards `notes` names any unused column which suggests that a run is several sequences.
        """
        joined = JoinedSequences(self.raw_table, self._unused_positions, self._index_levels)
        label_positions = [] if self._label_position is None else [self._label_position]
        last_label, number = None, 0
        for records, columns in self._chunks([*joined.positions, *label_positions]):
            sequence_numbers = np.empty(records.count, int)
            for label, first, end in self._label_runs(columns, records.count):
                if label != last_label:
                    last_label, number = label, number + 1
                sequence_numbers[first:end] = number
                yield label, records.part(first, end) if label_positions else records
            joined.add(columns, sequence_numbers)
        if sign := joined.sign():
            self._note_on_sequences = self._describe_joined_sequences(sign)

    def by_subject(self) -> dict[Any, Records]:
        """Return the rows of each value of the label, wherever they stand, with the values in order of appearance.

        Afterwards `notes` names any unused column which suggests that a subject's rows are not one sequence.
        """
        assert self._label_position is not None
        joined = JoinedSequences(self.raw_table, self._unused_positions, self._index_levels)
        subjects, batches, watched = Subjects(), [], []
        for records, columns in self._chunks([*joined.positions, self._label_position]):
            try:
                subjects.add(columns[self._label_position])
            except BadCell as error:
                place = self.raw_table.place(records.first + error.row)
                title = self.raw_table.header[self._label_position]
                raise DataError(printable(f"{place}, column '{title}': {error}")) from None
            except (pa.ArrowException, OverflowError) as error:
                raise self._unreadable(self._label_position, error) from None
            batches.append(records)
            watched.append(columns)
        if not batches:
            return {}
        if alike := subjects.alike():
            pair = f"'{alike[0]}' and '{alike[1]}' in the column '{self._label}'"
            warn(printable(f"{pair} are taken for different sequences; if they are one, spell them alike"))
        order, sequence_numbers = subjects.sorted_rows()
        in_order = {at: pa.concat_arrays([columns[at] for columns in watched]).take(order) for at in joined.positions}
        joined.add(in_order, sequence_numbers)
        if sign := joined.sign():
            self._note_on_sequences = self._describe_joined_sequences(sign)
        return subjects.split(concatenated(batches))

    def _label_runs(self, columns: Mapping[int, Any], count: int) -> list[tuple[str, int, int]]:
        """Return the label, the first row and the end of each run in a chunk of `count` rows."""
        if self._label_position is None:
            return [("", 0, count)]
        try:
            texts, codes = distinct(columns[self._label_position])
        except (BadCell, pa.ArrowException, OverflowError) as error:
            raise self._unreadable(self._label_position, error) from None
        run_starts = np.flatnonzero(np.diff(codes)) + 1
        return [(texts[codes[first]].strip(), first, end) for first, end in pairwise([0, *run_starts.tolist(), count])]

    def _describe_joined_sequences(self, sign: str) -> str:
        if self._label_position is None:
            rows = self.raw_table.name
            way_out = "name the column that tells them apart with by= or --by"
        else:
            rows = f"each '{self._label}' of {self.raw_table.name}"
            way_out = f"give each a value of its own in the column '{self._label}'"
        return printable(
            f"{rows} is read as one sequence in the order of its rows, but {sign}; "
            f"if there are several sequences, {way_out}, and otherwise sort the rows or drop what is unused"
        )
