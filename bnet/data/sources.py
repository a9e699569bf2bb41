"""Maps a function over all the records of a table, in this process or on the workers of a Dask cluster."""

import functools
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple, TypeVar

from bnet.data.partitions import DaskPartitions
from bnet.data.plain_states import CELLS_FOR_THREADS
from bnet.data.reading import Reader
from bnet.data.records import FaultyRow, Records
from bnet.errors import DataError
from bnet.kernels.threads import one_ahead
from bnet.model.dag import Model

_Result = TypeVar("_Result")


class RecordSource:
    """A table that is read in this process. The `options` are those of `Reader`."""

    def __init__(self, table: Any, model: Model, **options: Any) -> None:
        self.reader = Reader(table, model, **options)
        self._records: Iterable[Records] = self.reader

    @property
    def notes(self) -> list[str]:
        """Return the warnings about the rows that have been read."""
        return self.reader.notes

    def keep(self) -> None:
        """Hold the encoded records in memory, so that further passes do not read the table again."""
        self._records = list(self._records)

    def map(self, function: Callable[[Records], _Result]) -> Iterator[_Result]:
        """Yield the function's result for each batch. The error in a FaultyRow is raised with its row number."""
        try:
            yield from map(function, self._batches())
        except FaultyRow as fault:
            raise type(fault.error)(f"{self.reader.raw_table.place(fault.row)}: {fault.error}") from None

    def _batches(self) -> Iterable[Records]:
        """Return the records. While a large batch is in use, the next is being read."""
        if isinstance(self._records, list):
            return self._records
        return one_ahead(iter(self._records), lambda batch: batch.count * len(batch.columns) >= CELLS_FOR_THREADS)


class DaskRecordSource(RecordSource):
    """A Dask frame, each partition of which is read and processed by the worker that holds it."""

    def __init__(self, frame: Any, model: Model, **options: Any) -> None:
        if not isinstance(options.get("weights"), str | None):
            raise DataError("the weights of a Dask frame must be one of its columns")
        if frame.ndim == 1:
            frame = frame.to_frame()
        # This reader sees no rows. It checks the header, and knows which columns are unused or absent.
        super().__init__({title: [] for title in frame.columns}, model, **options)
        frames = DaskPartitions[Any](frame.to_delayed())
        self._parts = frames.lazily(functools.partial(_open_partition, model, options), range(len(frames)))
        self._notes: list[str] = []

    @property
    def notes(self) -> list[str]:
        return list(dict.fromkeys(self._notes))

    def keep(self) -> None:
        self._parts = self._parts.kept()

    def map(self, function: Callable[[Records], _Result]) -> Iterator[_Result]:
        outcomes = self._parts.collect(functools.partial(_run_partition, function))
        self._notes = [note for _, notes in outcomes for note in notes]
        return (result for results, _ in outcomes for result in results)


def open_source(table: Any, model: Model, **options: Any) -> RecordSource:
    """Return the kind of source that suits the table."""
    if hasattr(table, "to_delayed"):
        return DaskRecordSource(table, model, **options)
    return RecordSource(table, model, **options)


class _Partition(NamedTuple):
    """One partition of a Dask frame, encoded, with the reader's warnings about it."""

    name: str
    batches: list[Records]
    notes: list[str]


def _open_partition(model: Model, options: dict[str, Any], frame: Any, number: int) -> _Partition:
    """Read one partition, on a worker."""
    reader = Reader(frame, model, name=f"partition {number}", **options)
    batches = list(reader)
    return _Partition(reader.raw_table.name, batches, reader.notes)


def _run_partition(function: Callable[[Records], _Result], partition: _Partition) -> tuple[list[_Result], list[str]]:
    """Apply the function to each batch, on a worker, and return the results and the warnings."""
    try:
        return [function(batch) for batch in partition.batches], partition.notes
    except FaultyRow as fault:
        raise type(fault.error)(f"{partition.name}, row {fault.row:,}: {fault.error}") from None
