"""Running a function over all the records of a table, here or on the workers of a Dask cluster."""

import functools
from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar

from bnet.data.reading import Reader
from bnet.data.records import FaultyRow, Records
from bnet.errors import DataError
from bnet.model.dag import Model

_Result = TypeVar("_Result")


class RecordSource:
    def __init__(self, table: Any, model: Model, **options: Any) -> None:
        self.reader = Reader(table, model, **options)
        self._records: Iterable[Records] = self.reader

    @property
    def notes(self) -> list[str]:
        return self.reader.notes

    def keep(self) -> None:
        """Hold the coded records in memory, for many passes."""
        self._records = list(self._records)

    def map(self, function: Callable[[Records], _Result]) -> Iterator[_Result]:
        try:
            yield from map(function, self._records)
        except FaultyRow as fault:
            raise type(fault.error)(f"{self.reader.sheet.place(fault.row)}: {fault.error}") from None


class DaskRecordSource(RecordSource):
    """Each partition is read, and worked on, by the worker that has it."""

    def __init__(self, frame: Any, model: Model, **options: Any) -> None:
        import dask

        if not isinstance(options.get("weights"), str | None):
            raise DataError("the weights of a Dask frame must be one of its columns")
        super().__init__({title: [] for title in frame.columns}, model, **options)
        open_partition = functools.partial(_open_partition, model, options)
        self._parts = [dask.delayed(open_partition)(part, number) for number, part in enumerate(frame.to_delayed())]
        self._notes: list[str] = []

    @property
    def notes(self) -> list[str]:
        return list(dict.fromkeys(self._notes))

    def keep(self) -> None:
        import dask

        self._parts = list(dask.persist(*self._parts))

    def map(self, function: Callable[[Records], _Result]) -> Iterator[_Result]:
        import dask

        # As one opaque value, so that Dask sends the model once and does not search it for collections.
        task = dask.delayed([function], traverse=False)
        outcomes = dask.compute(*(dask.delayed(_run_partition)(task, part) for part in self._parts))
        self._notes = [note for _, notes in outcomes for note in notes]
        return (result for results, _ in outcomes for result in results)


def open_source(table: Any, model: Model, **options: Any) -> RecordSource:
    return (DaskRecordSource if hasattr(table, "to_delayed") else RecordSource)(table, model, **options)


def _open_partition(
    model: Model, options: dict[str, Any], part: Any, number: int
) -> tuple[str, list[Records], list[str]]:
    reader = Reader(part, model, name=f"partition {number}", **options)
    return reader.sheet.name, list(reader), reader.notes


def _run_partition(
    task: list[Callable[[Records], _Result]], part: tuple[str, list[Records], list[str]]
) -> tuple[list[_Result], list[str]]:
    name, records, notes = part
    try:
        return [*map(task[0], records)], notes
    except FaultyRow as fault:
        raise type(fault.error)(f"{name}, row {fault.row:,}: {fault.error}") from None
