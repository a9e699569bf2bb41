"""Checks on a whole model, whatever it was read from."""

from collections.abc import Sequence
from graphlib import CycleError, TopologicalSorter

import numpy as np

from bnet.arrays import configuration_at
from bnet.diagnostics import Diagnostics, SourceError, Span
from bnet.model.dag import Cycle, Family, Model
from bnet.model.tables import RowIndex
from bnet.notation import listing

MAX_TABLE_ENTRIES = 50_000_000
_SHOWN_IN_A_CYCLE = 30


def report_cycle(model: Model, diagnostics: Diagnostics, *, is_complete: bool = True) -> None:
    """The model may lack tables, and so its cycles can be reported beside its other errors."""
    parents: dict[str, set[str]] = {}
    for child, family in model.families.items():
        parents.setdefault(model.declared_name(child), set()).update(map(model.declared_name, family.parents))
    try:
        TopologicalSorter(parents).prepare()
    except CycleError as error:
        path = error.args[1]
        if any(model.variables[name].index for name in path):
            # A plate may depend on itself, as long as no member does.
            path = _cycle_of_members(model) if is_complete and not diagnostics.errors else []
        if path:
            _report(path, model.family(path[-1]), diagnostics)


def _cycle_of_members(model: Model) -> list[str]:
    try:
        model.ancestry(model.names)
    except Cycle as cycle:
        return cycle.path
    return []


def _report(path: list[str], closing: Family, diagnostics: Diagnostics) -> None:
    assert closing.span
    if len(path) > _SHOWN_IN_A_CYCLE:
        path = [*path[: _SHOWN_IN_A_CYCLE - 3], "...", *path[-2:]]
    diagnostics.error(closing.span, "the model has a cycle: " + " -> ".join(path))


def require_covered(cases: RowIndex, columns: Sequence[tuple[str, Sequence[str]]], span: Span) -> None:
    """`columns` has the name and states of each parent. A case without a row is marked -1."""
    missing = np.flatnonzero(cases.row_of < 0)
    texts = [
        listing(f"{name} = {states[state]}" for (name, states), state in zip(columns, case, strict=True))
        for case in (configuration_at(int(position), cases.sizes) for position in missing[:3])
    ]
    if len(missing) > len(texts):
        texts.append(f"{len(missing) - len(texts):,} more")
    if texts:
        raise SourceError(span, "no row for " + "; nor for ".join(texts))


class SizeBudget:
    """A limit on the entries of a model's tables, since a short text can describe a vast one."""

    def __init__(self) -> None:
        self._left = MAX_TABLE_ENTRIES

    def spend(self, entries: int, span: Span) -> None:
        if entries > self._left:
            raise SourceError(span, f"this table takes the model over its limit of {MAX_TABLE_ENTRIES:,} entries")
        self._left -= entries
