"""Values that are worked on where they lie: in this process, or on the workers that hold a Dask frame."""

import functools
import operator
from collections.abc import Callable, Sequence
from typing import Any, Generic, TypeVar

_Part = TypeVar("_Part")
_Result = TypeVar("_Result")

_SUMMED_IN_A_TASK = 8


class Partitions(Generic[_Part]):
    """One value for each partition of a table. A table that is not a Dask frame has one partition."""

    is_distributed = False

    def __init__(self, parts: Sequence[Any]) -> None:
        self._parts = parts

    def map(self, function: Callable[..., _Result], *arguments: Sequence[Any]) -> "Partitions[_Result]":
        """Return and keep the function's result for each partition. Each of `arguments` has an item for each."""
        return Partitions(list(map(function, self._parts, *arguments)))

    def collect(self, function: Callable[..., _Result], *arguments: Sequence[Any]) -> list[_Result]:
        """Return the same results as `map`, in this process."""
        return list(map(function, self._parts, *arguments))

    def sum(self, function: Callable[[_Part], _Result]) -> _Result:
        """Return the sum of the function's results."""
        return _total(*map(function, self._parts))

    def __len__(self) -> int:
        return len(self._parts)


class DaskPartitions(Partitions[_Part]):
    """Partitions that are Dask's delayed values."""

    is_distributed = True

    def map(self, function: Callable[..., _Result], *arguments: Sequence[Any]) -> "Partitions[_Result]":
        return self.lazily(function, *arguments).kept()

    def lazily(self, function: Callable[..., _Result], *arguments: Sequence[Any]) -> "DaskPartitions[_Result]":
        """Return the same results as `map`, to be worked out again whenever they are needed."""
        return DaskPartitions(self._tasks(function, *arguments))

    def kept(self) -> "DaskPartitions[_Part]":
        """Return the same values, held by the workers."""
        import dask

        return DaskPartitions(dask.persist(*self._parts))

    def collect(self, function: Callable[..., _Result], *arguments: Sequence[Any]) -> list[_Result]:
        import dask

        return list(dask.compute(*self._tasks(function, *arguments)))

    def sum(self, function: Callable[[_Part], _Result]) -> _Result:
        import dask

        # The workers add the results up as they come, so that no process holds them all.
        terms = self._tasks(function)
        while len(terms) > 1:
            firsts = range(0, len(terms), _SUMMED_IN_A_TASK)
            terms = [dask.delayed(_total)(*terms[first : first + _SUMMED_IN_A_TASK]) for first in firsts]
        total: _Result = terms[0].compute()
        return total

    def _tasks(self, function: Callable[..., Any], *arguments: Sequence[Any]) -> list[Any]:
        import dask

        # As one opaque value, so that Dask sends the function once and does not search it for collections.
        wrapped = dask.delayed([function], traverse=False)
        return [dask.delayed(_call)(wrapped, *each) for each in zip(self._parts, *arguments, strict=True)]


def partitions_of(table: Any) -> Partitions[Any]:
    """Return the frames that a Dask frame consists of, or else the table itself."""
    if not hasattr(table, "to_delayed"):
        return Partitions([table])
    frame = table.to_frame() if table.ndim == 1 else table
    return DaskPartitions(frame.to_delayed())


def _call(wrapped: list[Callable[..., _Result]], *arguments: Any) -> _Result:
    (function,) = wrapped
    return function(*arguments)


def _total(*terms: _Result) -> _Result:
    return functools.reduce(operator.add, terms)
