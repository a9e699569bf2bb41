"""A ranked list that prints as a table."""

from collections.abc import Iterable, Sequence
from typing import Protocol, Self, TypeVar

from bnet.notation import columns
from bnet.pickling import Pickled

_MAX_PRINTED = 15


class Ranked(Protocol):
    """An item of a ranking."""

    def _cells(self) -> Sequence[str]:
        """Return the item's row of the printed table."""


_Item = TypeVar("_Item", bound=Ranked)


class Ranking(Pickled, tuple[_Item, ...]):
    """A tuple of items, best first, that prints as a title and a table of the first few.

    The table also has a few of the later items that are `_is_notable`.
    """

    _header: Sequence[str]
    _title: str

    def __new__(cls, items: Iterable[_Item], header: Sequence[str] = (), title: str = "") -> Self:
        ranking = super().__new__(cls, items)
        ranking._header = header
        ranking._title = title
        return ranking

    def __repr__(self) -> str:
        notable = [item for item in self[_MAX_PRINTED:] if getattr(item, "_is_notable", False)]
        rows = [item._cells() for item in (*self[:_MAX_PRINTED], *notable[:_MAX_PRINTED])]
        lines = columns([self._header, *rows]) if rows else ["there is nothing to rank"]
        if len(self) > len(rows):
            lines.append(f"and {len(self) - len(rows):,} more")
        return "\n  ".join([self._title, *lines])


def rank_key(value: float) -> float:
    """Return a sort key that puts large values first, and under which values that differ only by rounding tie."""
    return -float(f"{value:.10e}")
